mod accept;
mod allow;
mod anchor;
mod blame;
mod completions;
mod config;
mod demo;
mod diff;
mod doctor;
mod exec;
mod export;
mod head;
mod hook;
mod import;
mod init;
mod install;
mod internal;
mod key;
mod log;
mod mcp;
mod prune;
mod record;
mod replay;
mod restore;
mod review;
mod rollback;
mod rotate;
mod run;
mod sandbox;
mod serve;
mod sessions;
mod shell;
mod show;
mod status;
mod trust;
mod undo;
mod verify;
mod view;

use std::ffi::OsString;

use clap::{Parser, Subcommand};

pub use self::hook::{
    after_bad_usage as after_bad_hook_usage, is_fed_a_payload as is_fed_a_hook_payload,
};
use crate::context::{Context, GlobalArgs};
use crate::failure::{Failure, Outcome};

const EXIT_STATUSES: &str = "\
Exit status: 0 on success, 1 for a refusal or a failed check, 2 for bad usage.
`exec` and `run` end as their child did, or with 125 if Glassbox itself failed. `hook` always exits 0.";

/// See what a coding agent did, contain what it may do, and undo what it changed.
#[derive(Parser)]
#[command(version, after_help = EXIT_STATUSES, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: GlobalArgs,
}

// Deferred, so that a hook does not pay for setting up every other command's arguments.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Run a command as one confined, recorded, undoable step
    Exec(exec::ExecArgs),
    /// Run an agent and record its whole session; also `glassbox -- AGENT`
    Run(run::RunArgs),
    /// Make plain `claude`, `codex` and the other known agents do the same
    Install(install::InstallArgs),
    /// Take back what `install` did, to the byte
    Uninstall(install::PlaceArgs),
    /// List sessions
    Sessions(sessions::SessionsArgs),
    /// Play back a session's screen
    Replay(replay::ReplayArgs),
    /// List receipts, grouped by turn
    Log(log::LogArgs),
    /// Show one receipt with its files, refusals, programs and connections
    Show(show::ShowArgs),
    /// Show what steps changed, as a patch that `git apply` accepts
    Diff(diff::DiffArgs),
    /// Show which step, agent and prompt wrote each line of a file
    Blame(blame::BlameArgs),
    /// Show the ledger, the store, and what undo covers here
    Status(status::StatusArgs),
    /// Serve the dashboard and the HTTP API on loopback
    Serve(serve::ServeArgs),
    /// Write the timeline as one HTML file, and open it
    View(view::ViewArgs),
    /// Go through a session's change, and keep or undo it hunk by hunk
    Review(review::ReviewArgs),
    /// Take back what steps changed, keeping later work
    Undo(undo::UndoArgs),
    /// Take back the newest undo
    Redo(undo::ApplyArgs),
    /// Write the workspace, as it was before a selection, into a new folder
    Restore(restore::RestoreArgs),
    /// Undo one receipt strictly: no merge, and the whole chain must verify
    Rollback(rollback::RollbackArgs),
    /// Add a receipt by hand
    Record(record::RecordArgs),
    /// Check that no receipt has been changed, removed or reordered
    Verify(verify::VerifyArgs),
    /// Print the hash of the newest receipt
    Head(head::HeadArgs),
    /// Print the public key, with which anyone can check the ledger
    Key(key::KeyArgs),
    /// Note the head in a witness file, so that a rewritten history shows
    Anchor(anchor::AnchorArgs),
    /// Write the receipts for others to check, or send them to an OpenTelemetry collector
    Export(export::ExportArgs),
    /// Add other tools' logs to the ledger
    Import(import::ImportArgs),
    /// Archive the chain and start a new one, after damage or a lost key
    Rotate(rotate::RotateArgs),
    /// Remove old saved content; its receipts stay
    Prune(prune::PruneArgs),
    /// Let confined commands do more, or answer their open questions
    Allow(allow::AllowArgs),
    /// Show a change to a protected file that was put back, and let it stand
    Accept(accept::AcceptArgs),
    /// Read what this project will need from outside the sandbox, and offer to allow it
    Init(init::InitArgs),
    /// Inspect and test the sandbox
    #[command(subcommand)]
    Sandbox(sandbox::SandboxCommand),
    /// Read and change settings
    #[command(subcommand)]
    Config(config::ConfigCommand),
    /// Accept this project's .glassbox.toml as it is now
    Trust(trust::TrustArgs),
    /// Check what works on this machine, and how to mend the rest
    Doctor(doctor::DoctorArgs),
    /// Record one event of an agent, read from stdin
    Hook(hook::HookArgs),
    /// See the main job done, in a folder of its own
    Demo,
    /// Serve read-only tools to an agent, over the Model Context Protocol
    Mcp(mcp::McpArgs),
    /// Print shell completions, or write the manual pages
    Completions(completions::CompletionsArgs),
    #[command(hide = true)]
    Shell(shell::ShellArgs),
    #[command(hide = true, subcommand)]
    Internal(internal::Job),
}

impl Cli {
    pub fn run(self) -> Outcome {
        let context = &Context::from(self.global);
        match self.command {
            Command::Exec(args) => exec::run(context, &args).map_err(Failure::into_our_fault),
            Command::Run(args) => run::run(context, &args).map_err(Failure::into_our_fault),
            Command::Install(args) => install::install(context, &args),
            Command::Uninstall(args) => install::uninstall(context, &args),
            Command::Sessions(args) => sessions::run(context, &args),
            Command::Replay(args) => replay::run(context, &args),
            Command::Mcp(args) => mcp::run(context, &args),
            Command::Shell(args) => shell::run(context, &args).map_err(Failure::into_our_fault),
            Command::Log(args) => log::run(context, args),
            Command::Show(args) => show::run(context, &args),
            Command::Diff(args) => diff::run(context, &args),
            Command::Blame(args) => blame::run(context, &args),
            Command::Status(args) => status::run(context, &args),
            Command::Review(args) => review::run(context, &args),
            Command::Undo(args) => undo::undo(context, &args),
            Command::Redo(args) => undo::redo(context, &args),
            Command::Restore(args) => restore::run(context, &args),
            Command::Rollback(args) => rollback::run(context, &args),
            Command::Record(args) => record::run(context, args),
            Command::Verify(args) => verify::run(context, &args),
            Command::Head(args) => head::run(context, &args),
            Command::Prune(args) => prune::run(context, &args),
            Command::Allow(args) => allow::run(context, &args),
            Command::Accept(args) => accept::run(context, &args),
            Command::Init(args) => init::run(context, &args),
            Command::Sandbox(command) => sandbox::run(context, &command),
            Command::Config(command) => config::run(context, command),
            Command::Trust(args) => trust::run(context, &args),
            Command::Doctor(args) => doctor::run(context, &args),
            Command::Hook(args) => hook::run(context, &args),
            Command::Serve(args) => serve::run(context, &args),
            Command::View(args) => view::run(context, &args),
            Command::Key(args) => key::run(context, &args),
            Command::Anchor(args) => anchor::run(context, &args),
            Command::Export(args) => export::run(context, &args),
            Command::Import(args) => import::run(context, &args),
            Command::Rotate(args) => rotate::run(context, &args),
            Command::Completions(args) => completions::run(&args),
            Command::Demo => demo::run(context),
            Command::Internal(job) => internal::run(context, job),
        }
    }
}

/// The subcommand that a command line names, even if the line cannot be parsed.
pub fn named_in(arguments: &[OsString]) -> Option<&str> {
    let mut words = arguments.iter().skip(1).map(|word| word.to_str().unwrap_or_default());
    let mut is_value = false;
    words.find(|word| {
        !std::mem::replace(&mut is_value, matches!(*word, "--data-dir" | "--workspace"))
            && Command::has_subcommand(word)
    })
}
