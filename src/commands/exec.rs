use std::ffi::OsString;

use glassbox_engine::step::{self, Exec, Finished};
use glassbox_engine::{MOST_REFUSALS_SHOWN, child};
use glassbox_model::text;
use glassbox_protocol::PolicyFlags;
use glassbox_sandbox::{Grant, presets};

use crate::args::{PolicyArgs, agent_name};
use crate::context::Context;
use crate::failure::{BAD_USAGE, Failure, Outcome};
use crate::ui;

#[derive(clap::Args)]
pub struct ExecArgs {
    /// Record without confining
    #[arg(long)]
    no_sandbox: bool,
    /// Group steps; a session's commands share a loopback and /tmp, and its servers live on
    #[arg(long, value_name = "S")]
    session: Option<String>,
    /// The agent to name on the receipt; AGENT/TYPE also selects a type of subagent's settings
    #[arg(long, value_name = "NAME", default_value = "exec", value_parser = agent_name)]
    agent: String,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(flatten)]
    policy: PolicyArgs,
}

pub fn run(context: &Context, args: &ExecArgs) -> Outcome {
    let flags = args.policy.flags()?;
    if args.no_sandbox && flags != PolicyFlags::default() {
        return Err(Failure::new("--no-sandbox would ignore the policy that was given with it")
            .status(BAD_USAGE));
    }
    let exec = Exec {
        argv: &args.command,
        agent: &args.agent,
        session: args.session.as_deref(),
        flags: (!args.no_sandbox).then_some(flags),
    };
    conclude(step::exec(context, exec)?)
}

/// Sums up what a step was refused, and ends as its command did.
pub fn conclude(finished: Finished) -> Outcome {
    let denied = finished.details.denied.as_deref().unwrap_or_default();
    if let more @ 1.. = denied.len().saturating_sub(MOST_REFUSALS_SHOWN) {
        let list = finished.receipt.map_or("sandbox report".into(), |id| format!("show {}", id.0));
        ui::warn(&format!("`glassbox {list}` lists {}", text::count(more, "more refusal")));
    }
    let has_failed = !finished.has_succeeded();
    if let Some(host) = presets::pushed_to(&finished.details)
        .filter(|_| has_failed && finished.details.requests.is_empty())
    {
        ui::suggest(&format!(
            "to push with the user's own git login: {}",
            Grant::GitLogin(host.to_string()).hint()
        ));
    }
    for hint in ui::receipt::preset_hints(&finished.missing) {
        ui::suggest(&hint);
    }
    Ok(child::mirror(finished.into_status()?))
}
