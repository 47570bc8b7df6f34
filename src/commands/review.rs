use std::io::IsTerminal;
use std::process::ExitCode;

use glassbox_model::{Workspace, text};
use glassbox_repo::{Choice, Repo, Review, ReviewRequest, Selection, UndoRequest};
use glassbox_reports as reports;

use super::undo::{self, ApplyArgs};
use crate::args::{PathArgs, SelectionArgs};
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::ui::{self, GREEN, say};

#[derive(clap::Args)]
pub struct ReviewArgs {
    /// Also show what you have kept before
    #[arg(long)]
    all: bool,
    /// Keep this hunk, or ID:1,3-4 for some of its lines, and show nothing
    #[arg(long, value_name = "ID", conflicts_with = "keep_all")]
    keep: Vec<Choice>,
    /// Keep everything, and show nothing
    #[arg(long)]
    keep_all: bool,
    /// Print JSON, with secrets redacted
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = "Selection (by default, the newest session)")]
    selection: SelectionArgs,
    #[command(flatten)]
    paths: PathArgs,
}

pub fn run(context: &Context, args: &ReviewArgs) -> Outcome {
    let repo = context.open()?;
    let here = context.here(&repo)?;
    here.iter().try_for_each(|it| repo.settle(&undo::project_at(context, &repo, it)))?;
    let given = args.selection.given();
    if !args.keep.is_empty() {
        let selected = given.map(|it| repo.select(&it, here.as_ref())).transpose()?;
        return keep(&repo, &repo.review_with(selected, &args.keep)?, &args.keep, args.json);
    }
    let selection = given.unwrap_or(Selection::NewestSession);
    repo.warn_if_broken()?;
    let selected = repo.select(&selection, here.as_ref())?;
    let paths = args
        .paths
        .within(selected.workspace.as_ref().map(Workspace::recorded).or(here).as_ref())?;
    let review = repo.review(selected, &ReviewRequest { paths, with_kept: args.all })?;
    if args.keep_all {
        return keep(
            &repo,
            &review,
            &review.hunk_ids().map(Choice::from).collect::<Vec<_>>(),
            args.json,
        );
    }

    let mut view = reports::Review::outline(&repo, &review, &selection)?;
    if !args.json {
        ui::plan::mention_elsewhere(&review.selected.elsewhere);
    }
    if !args.json
        && !view.files.is_empty()
        && ui::is_interactive()
        && std::io::stdout().is_terminal()
    {
        return choose(context, &repo, &review, view, &title(&review, &selection));
    }
    view.fill(&repo, &review)?;
    if args.json {
        ui::json(&view);
    } else {
        ui::review::show(&view, &title(&review, &selection));
    }
    Ok(ExitCode::SUCCESS)
}

fn choose(
    context: &Context,
    repo: &Repo,
    review: &Review,
    view: reports::Review,
    title: &str,
) -> Outcome {
    // The store is opened for each file, since a prune would otherwise wait for the person.
    let fill = |at: usize, file: &mut reports::ReviewFile| {
        file.fill(&review.files[at], &|node| {
            repo.text_reader().map(|read| read(node)).unwrap_or_default()
        })
    };
    let Some(chosen) = glassbox_tui::review(title, view, &fill)? else {
        return Ok(ExitCode::SUCCESS);
    };
    let parse = |ids: &[String]| -> Outcome<Vec<Choice>> {
        ids.iter().map(|id| id.parse().map_err(Failure::new)).collect()
    };
    let request = UndoRequest {
        hunks: parse(&chosen.undo)?,
        uncertain: chosen.has_uncertain,
        ..UndoRequest::default()
    };
    // Keeping comes second, since it may change the ids of what is to be undone.
    let undone = match review.selected.workspace.as_ref().filter(|_| !request.hunks.is_empty()) {
        Some(root) => {
            let project = undo::project_at(context, repo, &Workspace::recorded(root));
            undo::carry_out(repo, &project, review.selected.clone(), request, &ApplyArgs::default())
        }
        None => Ok(ExitCode::SUCCESS),
    };
    if !chosen.keep.is_empty() {
        keep(repo, review, &parse(&chosen.keep)?, false)?;
    }
    undone
}

fn keep(repo: &Repo, review: &Review, choices: &[Choice], json: bool) -> Outcome {
    repo.keep(review, choices)?;
    if json {
        ui::json(&serde_json::json!({"kept": choices.len()}));
    } else {
        let hunks = text::count(choices.len(), "hunk");
        say!("{GREEN}Kept{GREEN:#}: {hunks}, which only `glassbox review --all` shows again.");
    }
    Ok(ExitCode::SUCCESS)
}

fn title(review: &Review, selection: &Selection) -> String {
    let steps = &review.selected.entries;
    let Some(first) = steps.first().map(|entry| &entry.receipt) else { return String::new() };
    let what = match (selection, first.body.session(), first.body.turn) {
        (Selection::Session(_) | Selection::NewestSession, Some(name), _) => {
            format!("session {}", name.chars().take(8).collect::<String>())
        }
        (Selection::Turn(_), _, Some(turn)) => format!("turn {}", turn.id),
        _ if steps.len() == 1 => format!("step {}", first.id),
        _ => format!("{} since {}", text::count(steps.len(), "step"), first.id),
    };
    let project = review.selected.workspace.as_ref().and_then(|root| root.file_name());
    format!("{}: {what}, {}", project.unwrap_or_default().display(), first.body.agent)
}
