use std::io::IsTerminal;
use std::ops::ControlFlow;
use std::process::ExitCode;

use glassbox_model::{Workspace, action, text};
use glassbox_repo::{DiffStyle, Error, Repo, Selected, Selection};
use glassbox_reports as reports;

use crate::args::{NEWEST_STEP, PathArgs, SelectionArgs};
use crate::context::Context;
use crate::failure::Outcome;
use crate::ui;

#[derive(clap::Args)]
pub struct DiffArgs {
    /// Redact secrets, as is done on a terminal. Otherwise the patch is exact
    #[arg(long)]
    redact: bool,
    /// List the files, each with how many lines changed
    #[arg(long)]
    stat: bool,
    /// Print JSON, with secrets redacted
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = NEWEST_STEP)]
    selection: SelectionArgs,
    #[command(flatten)]
    paths: PathArgs,
}

pub fn run(context: &Context, args: &DiffArgs) -> Outcome {
    let repo = context.open()?;
    let here = context.settled_here(&repo)?;
    repo.warn_if_broken()?;
    let selected = select(&repo, args, here.as_ref())?;
    ui::plan::mention_elsewhere(&selected.elsewhere);
    let paths = args
        .paths
        .within(selected.workspace.as_ref().map(Workspace::recorded).or(here).as_ref())?;
    let is_for_reading = args.json || args.stat || std::io::stdout().is_terminal();
    let patch = repo.diff(
        &selected.entries,
        &paths,
        DiffStyle {
            for_git: !is_for_reading,
            redacted: !args.stat && (is_for_reading || args.redact),
        },
    )?;

    repo.warn_of_uncaptured(&selected.uncaptured);
    let undone = selected.entries.iter().filter(|it| it.standing.undone.is_some()).count();
    if undone > 0 && selected.entries.len() > 1 {
        let steps = text::count(undone, "undone step");
        ui::warn(&format!("this includes {steps}; `glassbox review` shows what is left"));
    }
    let steps = || selected.entries.iter().filter_map(|entry| entry.receipt.body.step.as_ref());
    if patch.text.is_empty() && !args.json {
        let is_partial = steps().any(|step| step.counts.uncovered > 0)
            || selected.entries.iter().any(|entry| !entry.receipt.body.gaps.is_empty());
        ui::warn(if is_partial {
            "no captured file differs; `glassbox show` lists what was not captured"
        } else {
            "taken together, these steps changed nothing that a patch can show; `glassbox diff ID` shows one of them"
        });
    }
    match (args.json, is_for_reading) {
        (true, _) if args.stat => ui::json(&reports::DiffStat::of(&patch)),
        _ if args.stat => ui::patch::show_stat(&reports::DiffStat::of(&patch)),
        (true, _) => ui::json(&reports::Patch::of(&patch)),
        (_, true) => ui::patch::show(&patch.text),
        _ => {
            ui::raw(&patch.text);
            for path in &patch.unshown {
                ui::warn(&format!(
                    "the patch lacks a change to {path}, and has a note in its place"
                ));
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// A session that changed nothing has an empty patch, and is not passed over for an earlier one.
fn select(repo: &Repo, args: &DiffArgs, here: Option<&Workspace>) -> Outcome<Selected> {
    let selection = args.selection.selection();
    if selection != Selection::Session(None) {
        return Ok(repo.select(&selection, here)?);
    }
    let selection = newest_start(repo, here)?
        .map_or(Selection::NewestSession, |name| Selection::Session(Some(name)));
    match repo.select(&selection, here) {
        Err(Error::NoStepInForce(_) | Error::EmptySelection(_)) => {
            Ok(Selected::new(Vec::new(), None))
        }
        selected => Ok(selected?),
    }
}

/// The session that has started here since the workspace's newest step, if one has.
fn newest_start(repo: &Repo, here: Option<&Workspace>) -> Outcome<Option<String>> {
    let Some(root) = here.map(Workspace::root) else { return Ok(None) };
    let name = root.to_string();
    let found = repo.visit_backward(|entry| {
        let body = &entry.receipt.body;
        let is_step = body.step.as_ref().is_some_and(|step| step.workspace == *root);
        let is_start =
            body.action == action::SESSION_START && body.metadata.text("workspace") == Some(&name);
        if is_step && body.reversal.is_none() && !body.is_users() {
            ControlFlow::Break(None)
        } else if is_start && entry.authentic {
            ControlFlow::Break(body.session().map(String::from))
        } else {
            ControlFlow::Continue(())
        }
    })?;
    Ok(found.flatten())
}
