use std::cell::Cell;
use std::path::PathBuf;
use std::process::ExitCode;

use glassbox_ledger::rotation;
use glassbox_model::{DataDir, Workspace, text};
use glassbox_repo::{Error, Repo, Selected};
use serde_json::json;

use crate::args::{NEWEST_STEP, PathArgs, SelectionArgs};
use crate::context::{CONSOLE, Context};
use crate::failure::{Failure, Outcome};
use crate::ui::receipt::{remark, section};
use crate::ui::{self, say};

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// A folder that is new or empty
    #[arg(long, value_name = "DIR")]
    to: PathBuf,
    /// Look only in this archived chain, such as 0001 [default: the live one, then the archives]
    #[arg(long, value_name = "NAME")]
    archive: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = NEWEST_STEP)]
    selection: SelectionArgs,
    #[command(flatten)]
    paths: PathArgs,
}

pub fn run(context: &Context, args: &RestoreArgs) -> Outcome {
    let (repo, selected) = find(context, args)?;
    repo.warn_if_broken()?;
    ui::plan::mention_elsewhere(&selected.elsewhere);
    let paths = args.paths.within(selected.workspace.as_ref().map(Workspace::recorded).as_ref())?;
    let restored = repo.restore(&selected, &paths, &args.to)?;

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

/// Ids start again in each chain, so a receipt that captured nothing does not end the search. A
/// damaged one does: an archive's receipt of that id is another step.
fn find(context: &Context, args: &RestoreArgs) -> Outcome<(Repo<'static>, Selected)> {
    let is_damaged = Cell::new(false);
    let select = |repo: Repo<'static>, is_live: bool| {
        // The workspace that is named may be the very one that is gone.
        let here = match context.workspace.as_ref().and_then(|named| repo.known_workspace_at(named))
        {
            None if is_live => context.settled_here(&repo)?,
            None => context.here(&repo)?,
            known => known,
        };
        let selected = repo.select(&args.selection.selection(), here.as_ref());
        is_damaged.set(matches!(selected, Err(Error::Tampered(_) | Error::Broken(_))));
        let selected = selected?;
        selected.workspace.as_ref().ok_or(Error::EmptySelection("was captured"))?;
        Outcome::Ok((repo, selected))
    };
    let mut found = match &args.archive {
        None => select(context.open()?, true),
        Some(name) => Err(Failure::new(format!("there is no archive {}", name.display()))),
    };
    if is_damaged.get() {
        return found;
    }
    for archive in rotation::archives(&context.data_path()?) {
        if found.is_ok() || args.archive.as_ref().is_some_and(|name| !archive.ends_with(name)) {
            continue;
        }
        let salvaged = DataDir::open(&archive)
            .map_err(Failure::from)
            .and_then(|data| select(Repo::new(data, &CONSOLE), false));
        if salvaged.is_ok() {
            ui::warn(&format!(
                "this comes from the archived chain in {}. Each receipt and file used is authentic, but that chain may be incomplete",
                archive.display()
            ));
        }
        if salvaged.is_ok() || args.archive.is_some() {
            found = salvaged;
        }
    }
    found
}
