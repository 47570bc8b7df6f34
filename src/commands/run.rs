use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use glassbox_agents::claude_code;
use glassbox_session::{Observed, Report};

use super::{exec, hook};
use crate::context::{self, Context};
use crate::failure::Outcome;
use crate::step::Step;
use crate::{supervise, ui};

#[derive(clap::Args)]
pub struct RunArgs {
    /// The agent and its arguments. Claude Code is recorded call by call, any other as one step
    #[arg(required = true, trailing_var_arg = true, value_name = "AGENT")]
    command: Vec<OsString>,
}

pub fn run(context: &Context, args: &RunArgs) -> Outcome {
    let workspace = context.workspace().inspect_err(|failure| {
        ui::warn(&format!(
            "recording without captures, so nothing can be undone: {}",
            failure.message()
        ));
        ui::suggest("Change into a project's folder, or pass --workspace DIR.");
    });
    let workspace = workspace.ok();
    let settings = context::settings(workspace.as_ref());
    exec::refuse_if_enabled(&settings)?;

    let (program, arguments) = (&args.command[0], &args.command[1..]);
    let name = Path::new(program).file_name().unwrap_or(program).to_string_lossy();
    if name == "claude" {
        let wiring = claude_code::hook_settings(&hook::command_line(context, None)?).to_string();
        let error = Command::new(program).arg("--settings").arg(wiring).args(arguments).exec();
        return Err(supervise::not_started(program, &error));
    }

    let glassbox = context
        .create()
        .inspect_err(|failure| {
            ui::warn(&format!("this run is not recorded: {}", failure.message()))
        })
        .ok();
    let mut report =
        Report::of_command(&exec::agent_name(&name).unwrap_or("run".into()), &args.command);
    report.metadata.set("session_id", uuid::Uuid::new_v4().to_string());
    report.metadata.set("sandboxed", false);
    let step = glassbox
        .as_ref()
        .map(|glassbox| Step::begin(glassbox, workspace.as_ref(), &settings, report, false));
    let status = supervise::run_unconfined(&args.command);
    step.and_then(|step| step.end(&status, Observed::default()));
    status.map(supervise::mirror)
}
