use std::process::ExitCode;

use glassbox_history::undo::Conflict;
use glassbox_model::{Workspace, text};
use glassbox_repo::{Choice, Error, Project, Repo, Selected, Selection, Undo, UndoRequest};
use glassbox_reports as reports;

use crate::args::{NEWEST_STEP, PathArgs, SelectionArgs};
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::ui::{self, GREEN, plan, say};

#[derive(clap::Args)]
pub struct UndoArgs {
    #[command(flatten)]
    apply: ApplyArgs,
    /// Only this hunk of `glassbox review`, or ID:1,3-4 for some of its lines
    #[arg(long, value_name = "ID", conflicts_with_all = ["paths", "no_merge"])]
    hunk: Vec<Choice>,
    #[command(flatten, next_help_heading = NEWEST_STEP)]
    selection: SelectionArgs,
    #[command(flatten)]
    paths: PathArgs,
}

#[derive(Default, clap::Args)]
pub struct ApplyArgs {
    /// Show the plan and stop
    #[arg(long)]
    dry_run: bool,
    /// Treat any later edit of a file as a conflict
    #[arg(long)]
    no_merge: bool,
    /// Leave the conflicts as they are, and do the rest
    #[arg(long)]
    skip_conflicts: bool,
    /// Overwrite conflicts, after saving what is there
    #[arg(long)]
    force: bool,
    /// Also take back changes that may be yours, such as those made while a call waited
    #[arg(long)]
    uncertain: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn undo(context: &Context, args: &UndoArgs) -> Outcome {
    run(context, args.selection.given(), &args.hunk, Some(&args.paths), &args.apply)
}

pub fn redo(context: &Context, args: &ApplyArgs) -> Outcome {
    run(context, Some(Selection::NewestUndo), &[], None, args)
}

pub fn project_at(context: &Context, repo: &Repo, workspace: &Workspace) -> Project {
    repo.project_with_warnings(
        workspace.clone(),
        &context.settings(Some(workspace), &Default::default()),
    )
}

fn run(
    context: &Context,
    selection: Option<Selection>,
    hunks: &[Choice],
    paths: Option<&PathArgs>,
    args: &ApplyArgs,
) -> Outcome {
    let repo = context.open()?;
    let project_at = |workspace: &Workspace| project_at(context, &repo, workspace);
    let here = context.here(&repo)?.as_ref().map(project_at);
    here.iter().try_for_each(|project| repo.settle(project))?;
    let select = |selection| repo.select(selection, here.as_ref().map(|it| &it.workspace));
    let selected = match &selection {
        Some(selection) => select(selection)?,
        None if !hunks.is_empty() => repo.review_with(None, hunks)?.selected,
        None => select(&Selection::Newest).inspect(|it| warn_of_passed_step(&repo, it))?,
    };
    // A step is undone where it ran, wherever the person is now, unless they have said where.
    let elsewhere = selected.workspace.as_ref().map(Workspace::recorded).filter(|recorded| {
        context.workspace.is_none()
            && here.as_ref().is_none_or(|project| project.workspace != *recorded)
    });
    let project = elsewhere.as_ref().map(project_at).or(here).ok_or(Error::NoWorkspace)?;

    let paths =
        paths.map(|paths| paths.within(Some(&project.workspace))).transpose()?.unwrap_or_default();
    let ApplyArgs { no_merge, force, uncertain, .. } = *args;
    if let Some(workspace) = elsewhere.filter(|_| !args.json) {
        say!("In {}", ui::text::safe(workspace.root()));
    }
    let request =
        UndoRequest { paths, hunks: hunks.into(), no_merge, force, uncertain, strict: false };
    carry_out(&repo, &project, selected, request, args)
}

/// Shows the plan, asks, and applies it.
pub fn carry_out(
    repo: &Repo,
    project: &Project,
    selected: Selected,
    mut request: UndoRequest,
    args: &ApplyArgs,
) -> Outcome {
    let mut undo = repo.plan_undo(project, selected.clone(), &request)?;
    if !args.json {
        plan::show(&undo);
        if wants_uncertain_too(&undo, args) {
            request.uncertain = true;
            undo = repo.plan_undo(project, selected.clone(), &request)?;
            plan::show(&undo);
        }
    }
    plan::mention_elsewhere(&undo.elsewhere);
    for step in repo.running_steps(&project.workspace)? {
        ui::warn(&format!(
            "`{}` is still running, and may change files again",
            text::clip(&step.target, 60)
        ));
    }
    let agreed = agree(&undo, args);
    if args.json && (args.dry_run || agreed.is_err()) {
        ui::json(&reports::Plan::of(&undo, if agreed.is_ok() { "planned" } else { "refused" }));
    }
    agreed?;
    if args.dry_run {
        ui::warn("this was a dry run, so nothing was changed");
        return Ok(ExitCode::SUCCESS);
    }

    let id = match repo.apply_undo(project, &undo, true) {
        // An editor may have saved while the person was reading. They are asked again.
        Err(error) if error.is_a_race() && !args.yes => {
            ui::warn(&format!("{error}; here is a fresh plan"));
            return carry_out(repo, project, selected, request, args);
        }
        applied => applied?.receipt.id,
    };
    if args.json {
        ui::json(&reports::Plan::applied(&undo, id));
    } else if undo.actions().is_empty() && undo.plan.conflicts().next().is_none() && !undo.is_redo()
    {
        say!("Nothing needed to change, so {id} only marks it as undone.");
        say!(
            "If the change is only stashed, or on another branch, `glassbox redo` takes the mark back."
        );
    } else {
        let (done, back) = if undo.is_redo() {
            ("Redone", format!("undo {}", id.0))
        } else {
            ("Undone", "redo".into())
        };
        say!(
            "{GREEN}{done}{GREEN:#}: {} changed, as {id}. `glassbox {back}` takes it back.",
            text::count(undo.actions().len(), "path")
        );
    }
    Ok(ExitCode::SUCCESS)
}

fn wants_uncertain_too(undo: &Undo, args: &ApplyArgs) -> bool {
    let count = text::count(undo.plan.uncertain.len(), "uncertain change");
    let may_ask = !undo.plan.uncertain.is_empty() && !args.yes && !args.dry_run;
    may_ask
        && ui::confirm(&format!("Take back the {count} too, which may be yours?"), false).is_ok()
}

/// A person who has just made a virtual environment, or emptied `node_modules`, would expect that to be what is undone.
fn warn_of_passed_step(repo: &Repo, selected: &Selected) {
    let chosen = selected.entries.last().and_then(|entry| entry.receipt.body.step.as_ref());
    if let Ok(Some(newest)) = repo.ledger().head()
        && let Some((step, chosen)) = newest.body.step.as_ref().zip(chosen)
        && step.workspace == chosen.workspace
        && step.counts.changed() == 0
        && (step.counts.uncovered != chosen.counts.uncovered
            || (step.counts.uncovered > 0 && newest.body.risk == glassbox_model::Risk::High))
    {
        ui::warn(&format!(
            "{} is newer, but changed nothing that undo covers; `glassbox show {}` lists what is left out",
            newest.id, newest.id.0
        ));
    }
}

/// Succeeds if the plan, with any conflicts left out, is what the person wants.
fn agree(undo: &Undo, args: &ApplyArgs) -> Outcome<()> {
    let (conflicts, actions) = (undo.plan.conflicts().count(), undo.actions().len());
    let may_offer = !args.yes && !args.dry_run && actions > 0 && ui::is_interactive();
    if conflicts > 0 && !args.skip_conflicts && !may_offer {
        return Err(refusal(undo));
    }
    if let Some(&pruned) = undo.pruned.first().filter(|_| !args.skip_conflicts && !may_offer) {
        return Err(Failure::from(Error::Pruned(pruned))
            .hint("`glassbox undo` with --skip-conflicts does the rest."));
    }
    let question = match (conflicts, actions) {
        (0, 0) => "Nothing needs to change. Mark it as undone?".into(),
        (0, _) => format!("Change {}?", text::count(actions, "path")),
        _ => format!(
            "Leave the conflicts as they are, and change the other {}?",
            text::count(actions, "path")
        ),
    };
    ui::confirm(&question, args.yes || args.dry_run)
}

pub fn refusal(undo: &Undo) -> Failure {
    let mut conflicts =
        undo.plan.conflicts().filter(|(_, why)| !matches!(why, Conflict::BoundTo(_)));
    let Some((path, why)) = conflicts.next() else {
        return Error::Conflicts(undo.plan.conflicts().count()).into();
    };
    let others = Some(conflicts.count())
        .filter(|more| *more > 0)
        .map(|more| format!(" (and {})", text::count(more, "more conflict")));
    let explained = undo.explain(path, why);
    let failure = Failure::new(format!(
        "{path}: {explained}{}. Nothing was changed",
        others.unwrap_or_default()
    ));
    failure.hint(if matches!(why, Conflict::RefMoved | Conflict::BuiltOn) {
        "`git revert` takes back a commit that has been built on. `glassbox undo` with --skip-conflicts leaves the repository as it is, and takes back only the files."
    } else if matches!(why, Conflict::OpenForWriting(_)) {
        "Stop that program, and undo again. After --force it would go on with the old file, and what it wrote there would be out of sight."
    } else if why.yields_to_force() {
        "`glassbox undo` with --skip-conflicts does the rest; with --force it overwrites conflicts, after saving them."
    } else {
        "`glassbox undo` with --skip-conflicts does the rest. `glassbox restore ID --to DIR` writes the old files elsewhere."
    })
}
