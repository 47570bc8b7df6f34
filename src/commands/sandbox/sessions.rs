use std::process::ExitCode;

use glassbox_host::Live;
use glassbox_model::{DataDir, DataDirError};
use serde_json::json;

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::ui::text::{local, safe};
use crate::ui::{self, DIM, say};

#[derive(clap::Args)]
pub struct ListArgs {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct RmArgs {
    /// Sessions, by their id or by the name that `list` gives
    #[arg(required_unless_present = "all", value_name = "SESSION")]
    sessions: Vec<String>,
    /// Every session
    #[arg(long, conflicts_with = "sessions")]
    all: bool,
}

fn alive(context: &Context) -> Outcome<Vec<Live>> {
    match DataDir::open(&context.data_path()?) {
        Err(DataDirError::Missing(_)) => Ok(Vec::new()),
        data => Ok(glassbox_host::list(&data?)?),
    }
}

pub fn list(context: &Context, args: &ListArgs) -> Outcome {
    let sessions = alive(context)?;
    if args.json {
        ui::json(&json!({"sandboxes": sessions}));
    } else if sessions.is_empty() {
        say!("No session's sandbox is alive");
    }
    for live in sessions.iter().filter(|_| !args.json) {
        let ports: String = live
            .ports
            .iter()
            .map(|port| format!("  127.0.0.1:{} → {}", port.outside, port.inside))
            .collect();
        say!(
            "{}  {}  {DIM}since {}  {}{DIM:#}{ports}",
            live.name,
            safe(&live.session),
            local(live.since, "%T"),
            safe(&live.workspace)
        );
    }
    Ok(ExitCode::SUCCESS)
}

pub fn remove(context: &Context, args: &RmArgs) -> Outcome {
    let sessions = alive(context)?;
    let is_called = |live: &Live, name: &String| live.name == *name || live.session == *name;
    if let Some(unknown) =
        args.sessions.iter().find(|name| !sessions.iter().any(|live| is_called(live, name)))
    {
        return Err(Failure::new(format!("no sandbox is alive for `{unknown}`"))
            .hint("`glassbox sandbox list` shows those that are."));
    }
    for live in sessions
        .iter()
        .filter(|live| args.all || args.sessions.iter().any(|name| is_called(live, name)))
    {
        glassbox_host::end(&DataDir::open(&context.data_path()?)?, live)?;
        say!("Ended {}", safe(&live.session));
    }
    Ok(ExitCode::SUCCESS)
}
