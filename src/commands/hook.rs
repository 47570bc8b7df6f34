use std::io::IsTerminal;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::Duration;

use glassbox_agents::{Hooked, Payload, claude_code};
use glassbox_model::{Workspace, WorkspaceError};
use glassbox_session::{EventKind, Glassbox};
use glassbox_settings::{Places, Settings};

use crate::context::{self, Context};
use crate::failure::{Failure, Outcome};
use crate::ui;

/// Under the timeout that the printed configuration gives the agent.
const TIME_LIMIT: Duration = Duration::from_secs(55);
/// Leaves time to save what a capture has read.
const CAPTURE_LIMIT: Duration = Duration::from_secs(40);

#[derive(Clone, Copy, clap::ValueEnum)]
enum Agent {
    ClaudeCode,
}

#[derive(clap::Args)]
pub struct HookArgs {
    /// The agent that is calling
    #[arg(value_name = "AGENT")]
    caller: Agent,
    /// Print the settings that make the agent call this command
    #[arg(long)]
    print_config: bool,
    /// The agent to name on receipts
    #[arg(long, value_name = "NAME", value_parser = super::exec::agent_name)]
    agent: Option<String>,
}

/// Whatever happens here, the agent goes on.
pub fn run(context: &Context, args: &HookArgs) -> Outcome {
    let Agent::ClaudeCode = args.caller;
    if args.print_config {
        match command_line(context, args.agent.as_deref()) {
            Ok(command) => ui::json(&claude_code::hook_settings(&command)),
            Err(failure) => ui::warn(failure.message()),
        }
    } else if std::io::stdin().is_terminal() {
        ui::complain(
            "an agent calls this command, with an event on stdin",
            Some("--print-config shows how to set that up."),
        );
    } else if let Err(what) = within_time_limit(context, || record(context, args)) {
        note_gap(context, &what);
    }
    Ok(ExitCode::SUCCESS)
}

/// The command that an agent has to run, which works from any folder and with any `PATH`.
pub fn command_line(context: &Context, agent: Option<&str>) -> Outcome<Vec<String>> {
    let text = |path: &Path| {
        path.to_str()
            .map(String::from)
            .ok_or(Failure::new("a path in an agent's settings must be UTF-8"))
    };
    let mut command =
        vec![text(&std::env::current_exe()?)?, "hook".into(), claude_code::NAME.into()];
    if context.data_dir.is_some() || std::env::var_os("GLASSBOX_DATA_DIR").is_some() {
        command.extend(["--data-dir".into(), text(&context.data_path()?)?]);
    }
    if let Some(workspace) = &context.workspace {
        command.extend(["--workspace".into(), text(&std::path::absolute(workspace)?)?]);
    }
    command.extend(agent.into_iter().flat_map(|agent| ["--agent".into(), agent.into()]));
    Ok(command)
}

fn within_time_limit(context: &Context, work: impl FnOnce() -> Outcome<()>) -> Result<(), String> {
    let (_finished, has_finished) = mpsc::channel::<()>();
    let context = Context { data_dir: context.data_dir.clone(), workspace: None };
    std::thread::spawn(move || {
        if has_finished.recv_timeout(glassbox_sys::fault::shortened(TIME_LIMIT))
            == Err(mpsc::RecvTimeoutError::Timeout)
        {
            // The ledger may be the very thing that is stuck. Ending at any point is safe.
            let (noting, is_noted) = mpsc::channel::<()>();
            std::thread::spawn(move || {
                note_gap(&context, "a hook ran out of time");
                drop(noting);
            });
            let _ = is_noted.recv_timeout(Duration::from_secs(4));
            std::process::exit(0);
        }
    });
    let outcome = catch_unwind(AssertUnwindSafe(work)).map_err(|_| "a hook crashed".to_owned())?;
    outcome.map_err(|failure| failure.message().into())
}

fn note_gap(context: &Context, what: &str) {
    ui::warn(&glassbox_triage::redact(what));
    let _ = catch_unwind(AssertUnwindSafe(|| {
        context.create().map(|glassbox| glassbox.record_gap("hook claude-code", what))
    }));
}

fn record(context: &Context, args: &HookArgs) -> Outcome<()> {
    let payload = Payload::read(std::io::stdin().lock()).map_err(Failure::new)?;
    let agent = args.agent.as_deref().unwrap_or(claude_code::NAME);
    let hooked = claude_code::interpret(payload, agent, |name| std::env::var_os(name))
        .map_err(Failure::new)?;
    let Some(event) = &hooked.event else { return Ok(()) };
    let glassbox = context.create()?;
    let is_start = matches!(event.kind, EventKind::SessionStart);
    let workspace = workspace(context, &glassbox, &hooked).inspect_err(|error| {
        if is_start || matches!(event.kind, EventKind::Before(_)) {
            ui::warn(&format!("recording without captures: {error}. Start the agent in a project's folder to be able to undo"));
        }
    });
    let project = workspace.ok().map(|workspace| {
        let settings = if is_start {
            context::settings(Some(&workspace))
        } else {
            Settings::load(&Places::of(Some(&workspace)))
        };
        context::project(&glassbox, &workspace, &settings).waiting_at_most(CAPTURE_LIMIT)
    });
    Ok(glassbox.record_event(project.as_ref(), event)?)
}

fn workspace(
    context: &Context,
    glassbox: &Glassbox,
    hooked: &Hooked,
) -> Result<Workspace, WorkspaceError> {
    let current = hooked.current_dir.as_deref().unwrap_or(Path::new("."));
    match context.workspace.as_ref().or(hooked.project_dir.as_ref()) {
        // A step may just have deleted it, and that has to be recorded too.
        Some(named) => {
            Workspace::at(named).or_else(|error| glassbox.known_workspace_at(named).ok_or(error))
        }
        None => {
            glassbox.known_workspace_around(current).map_or_else(|| Workspace::around(current), Ok)
        }
    }
}
