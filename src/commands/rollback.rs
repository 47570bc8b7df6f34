use std::process::ExitCode;

use glassbox_model::ReceiptId;
use glassbox_session::{Error, Selection, UndoRequest, api};

use crate::context::{self, Context};
use crate::failure::Outcome;
use crate::ui::{self, GREEN, say};

#[derive(clap::Args)]
pub struct RollbackArgs {
    /// The receipt
    id: ReceiptId,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(context: &Context, args: &RollbackArgs) -> Outcome {
    let glassbox = context.open()?;
    let selected = glassbox.select(&Selection::Receipt(args.id), None)?;
    // A submitted target counts from the current folder, as it did for whoever submitted it.
    let workspace = match (&context.workspace, &selected.workspace) {
        (None, None) => glassbox_model::Workspace::at(".".as_ref())?,
        _ => context.here(&glassbox)?.ok_or(Error::NoWorkspace)?,
    };
    let project = context::project(&glassbox, &workspace, &context::settings(Some(&workspace)));
    let undo = glassbox.plan_undo(
        &project,
        selected,
        &UndoRequest { strict: true, ..UndoRequest::default() },
    )?;
    if !args.json {
        ui::plan::show(&undo);
    }
    if undo.plan.conflicts().next().is_some() {
        return Err(super::undo::refusal(&undo));
    }
    ui::confirm(&format!("Roll back {}?", args.id), args.yes)?;
    let undone = glassbox.apply_undo(&project, &undo, false)?;
    if args.json {
        ui::json(&api::rolled_back(args.id, &undone));
    } else {
        say!("{GREEN}Rolled back{GREEN:#} {}, as {}.", args.id, undone.receipt.id);
        undone.displaced.iter().for_each(|path| {
            say!(
                "What it replaced is kept, for a day or until a prune, at {}",
                ui::text::safe(path.display())
            )
        });
    }
    Ok(ExitCode::SUCCESS)
}
