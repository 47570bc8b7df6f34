use std::process::ExitCode;

use glassbox_engine::{Error, sessions};
use glassbox_model::{AbsPath, DataDirError};
use glassbox_protocol::SessionStatus;
use glassbox_sandbox::vm::{Record, Register};
use glassbox_sandbox::{CacheStore, Port};
use serde::Serialize;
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
    /// Sandboxes, by their session's id or by the name that `list` gives
    #[arg(required_unless_present_any = ["all", "caches"], value_name = "NAME")]
    sessions: Vec<String>,
    /// Every sandbox
    #[arg(long, conflicts_with = "sessions")]
    all: bool,
    /// What commands have added to package caches, in every project
    #[arg(long)]
    caches: bool,
}

enum Sandbox {
    Native(SessionStatus),
    Vm(Box<Record>),
}

#[derive(Serialize)]
struct Row<'r> {
    name: &'r str,
    backend: &'static str,
    scope: &'static str,
    running: bool,
    session: Option<&'r str>,
    workspace: Option<&'r AbsPath>,
    /// Of the session process.
    pid: Option<u32>,
    since: jiff::Timestamp,
    ports: &'r [Port],
}

impl Sandbox {
    fn row(&self) -> Row<'_> {
        match self {
            Self::Native(SessionStatus {
                name,
                session,
                workspace,
                pid,
                since,
                ports,
                confines,
                ..
            }) => Row {
                name,
                backend: if *confines { "native" } else { "none" },
                scope: "session",
                running: true,
                session: Some(session),
                workspace: workspace.as_ref(),
                pid: Some(*pid),
                since: *since,
                ports,
            },
            Self::Vm(record) => Row {
                name: &record.name,
                backend: "vm",
                scope: record.scope.name(),
                running: record.is_running(),
                session: record.session.as_deref(),
                workspace: Some(&record.workspace),
                pid: None,
                since: record.since,
                ports: &record.ports,
            },
        }
    }
}

impl Row<'_> {
    /// A machine that is kept belongs to no one session, so only its own name removes it.
    fn is_called(&self, name: &str) -> bool {
        self.name == name
            || (self.session == Some(name) && !matches!(self.scope, "named" | "directory"))
    }
}

fn all(context: &Context) -> Outcome<Vec<Sandbox>> {
    let mut processes = match context.open() {
        Err(Error::DataDir(DataDirError::Missing(_))) => Vec::new(),
        repo => sessions::list(&repo?, "", context.listener)?,
    };
    let register = Register::of(&context.data_path()?);
    register.sweep();
    let records = register.records();
    // With no command confined, a `run` has nothing to end, and a VM's row stands for its session.
    processes.retain(|process| {
        let has_machine = records.iter().any(|it| it.session.as_ref() == Some(&process.session));
        process.confines || !(process.is_run || has_machine)
    });
    let machines = records.into_iter().map(|record| Sandbox::Vm(record.into()));
    Ok(processes.into_iter().map(Sandbox::Native).chain(machines).collect())
}

pub fn list(context: &Context, args: &ListArgs) -> Outcome {
    let sandboxes = all(context)?;
    let rows: Vec<_> = sandboxes.iter().map(Sandbox::row).collect();
    if args.json {
        ui::json(&json!({"sandboxes": rows}));
        return Ok(ExitCode::SUCCESS);
    } else if rows.is_empty() {
        say!("No session's sandbox is alive");
    }
    for row in rows {
        let ports: String = row
            .ports
            .iter()
            .map(|port| format!("  127.0.0.1:{} → {}", port.outside, port.inside))
            .collect();
        let state = if row.running { "running" } else { "stopped" };
        let vm = match row.backend {
            "vm" => format!("  {} VM, {state}", row.scope),
            "none" => "  only watching".into(),
            _ => String::new(),
        };
        let (session, since) = (safe(row.session.unwrap_or("-")), local(row.since, "%T"));
        say!(
            "{}  {session}{vm}  {DIM}since {since}  {}{DIM:#}{ports}",
            row.name,
            row.workspace.map(safe).unwrap_or_default()
        );
    }
    Ok(ExitCode::SUCCESS)
}

pub fn remove(context: &Context, args: &RmArgs) -> Outcome {
    let sandboxes = all(context)?;
    let rows: Vec<_> = sandboxes.iter().map(Sandbox::row).collect();
    if let Some(unknown) =
        args.sessions.iter().find(|name| !rows.iter().any(|row| row.is_called(name)))
    {
        return Err(Failure::new(format!("no sandbox is alive for `{unknown}`"))
            .hint("`glassbox sandbox list` shows those that are."));
    }
    // Two projects can each have a session of one name.
    let here = context.workspace().ok();
    let is_here = |row: &Row| here.as_ref().is_some_and(|it| row.workspace == Some(it.root()));
    let is_called = |row: &Row, name: &str| {
        row.is_called(name)
            && (is_here(row) || !rows.iter().any(|it| it.is_called(name) && is_here(it)))
    };
    let is_meant = |row: &Row| args.all || args.sessions.iter().any(|name| is_called(row, name));
    for (sandbox, _) in sandboxes.iter().zip(&rows).filter(|(_, row)| is_meant(row)) {
        match sandbox {
            Sandbox::Native(status) => {
                sessions::stop(&context.open()?, status)?;
                let part = if status.is_run { "the commands and servers of " } else { "" };
                say!("Ended {part}{}", safe(&status.session));
            }
            Sandbox::Vm(record) => {
                Register::of(&context.data_path()?).remove(record)?;
                say!("Removed {}", record.name);
            }
        }
    }
    if args.caches {
        if let in_use @ 1.. = CacheStore::clear_all(&context.data_path()?) {
            let projects = glassbox_model::text::count(in_use, "project");
            return Err(Failure::new(format!("commands are still using the caches of {projects}"))
                .hint("`glassbox sandbox rm --all` ends them."));
        }
        say!("Emptied the sandbox's package caches");
    }
    Ok(ExitCode::SUCCESS)
}
