use std::path::PathBuf;
use std::process::ExitCode;

use glassbox_model::{Workspace, text};
use serde_json::json;

use crate::args::{PathArgs, SelectionArgs};
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::ui::receipt::{remark, section};
use crate::ui::{self, say};

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// A folder that is new or empty
    #[arg(long, value_name = "DIR")]
    to: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    paths: PathArgs,
}

pub fn run(context: &Context, args: &RestoreArgs) -> Outcome {
    let glassbox = context.open()?;
    // The workspace that is named may be the very one that is gone.
    let gone = context.workspace.as_ref().and_then(|named| glassbox.known_workspace_at(named));
    let here = gone.map_or_else(|| context.settled_here(&glassbox), |known| Ok(Some(known)))?;
    let selected = glassbox.select(&args.selection.selection(), here.as_ref())?;
    let paths = args.paths.within(selected.workspace.as_ref().map(Workspace::recorded).as_ref())?;
    let restored = glassbox.restore(&selected, &paths, &args.to)?;

    let uncovered: Vec<_> =
        restored.uncovered.iter().map(|(path, why)| (path.to_string(), why.to_string())).collect();
    let failed: Vec<_> =
        restored.failed.iter().map(|(path, why)| (path.to_string(), why.to_string())).collect();
    if args.json {
        let list = |items: &[(String, String)]| {
            items
                .iter()
                .map(|(path, reason)| json!({"path": path, "reason": reason}))
                .collect::<Vec<_>>()
        };
        ui::json(
            &json!({"to": args.to.to_string_lossy(), "files": restored.files, "uncovered": list(&uncovered), "failed": list(&failed)}),
        );
    } else {
        say!(
            "Wrote {} to {}",
            text::count(restored.files, "file"),
            ui::text::safe(args.to.display())
        );
        section(
            "Not captured, so not restored",
            uncovered.iter().map(|(path, why)| remark(path, why)),
        );
        section("Could not be restored", failed.iter().map(|(path, why)| remark(path, why)));
    }
    match failed.len() {
        0 => Ok(ExitCode::SUCCESS),
        count => Err(Failure::new(format!("{} could not be restored", text::count(count, "path")))),
    }
}
