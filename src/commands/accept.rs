use std::process::ExitCode;

use glassbox_engine::asking::change_to;
use glassbox_model::{ReceiptId, text};
use glassbox_protocol::Subject;
use glassbox_repo::SetAside;

use super::undo::project_at;
use crate::context::Context;
use crate::failure::Outcome;
use crate::ui::text::{safe, source_line};
use crate::ui::{self, BOLD, GREEN, RED, say};

#[derive(clap::Args)]
pub struct AcceptArgs {
    /// The receipt that put it back [default: the newest]
    id: Option<ReceiptId>,
    /// Show the change and stop
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

pub fn run(context: &Context, args: &AcceptArgs) -> Outcome {
    super::allow::refuse_in_sandbox()?;
    let repo = context.open()?;
    let project = project_at(context, &repo, &context.workspace()?);
    let repair = args.id.map_or_else(|| repo.newest_repair(&project), Ok)?;
    let set_aside = repo.set_aside(&project, repair)?;
    if set_aside.files.is_empty() {
        say!("The files already have the change that {repair} put back.");
        return Ok(ExitCode::SUCCESS);
    }
    show(&set_aside, repair);
    if args.dry_run {
        return Ok(ExitCode::SUCCESS);
    }
    ui::confirm("Accept it?", args.yes)?;
    let id = repo.accept(&project, &set_aside)?;
    say!(
        "{GREEN}Accepted{GREEN:#}: {} changed, as {id}. `glassbox undo {}` takes it back.",
        text::count(set_aside.files.len(), "file"),
        id.0
    );
    Ok(ExitCode::SUCCESS)
}

fn show(set_aside: &SetAside, repair: ReceiptId) {
    say!("{BOLD}{repair} put back this change, which can run code outside the sandbox{BOLD:#}");
    let files = set_aside.files.iter().map(|(path, now, new)| (path.to_string(), now, new));
    let Some(Subject::Change { diff, .. }) = change_to(files) else {
        set_aside.files.iter().for_each(|(path, ..)| say!("  {}", safe(path)));
        return say!(
            "It is too long to show here, and may overwrite later edits, which are saved first. `glassbox show {} --diff` shows it being taken out.",
            repair.0
        );
    };
    for line in diff.lines() {
        let style = match line.chars().next() {
            Some('+') => GREEN,
            Some('-') => RED,
            _ => anstyle::Style::new(),
        };
        say!("  {style}{}{style:#}", source_line(line.as_bytes()));
    }
}
