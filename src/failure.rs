//! Errors as people read them: the cause, the next step, and the exit status.

use std::fmt::Display;
use std::io;
use std::process::ExitCode;

pub use glassbox_engine::{CHOOSE_A_PROJECT, OUR_FAULT};
use glassbox_history::undo::UndoError;
use glassbox_ledger::LedgerError;
use glassbox_model::{DataDirError, FileError, WorkspaceError};
use glassbox_repo::Error;
use glassbox_sandbox::SandboxError;
use glassbox_settings::SettingsError;

use crate::ui;

pub const REFUSED: u8 = 1;
pub const BAD_USAGE: u8 = 2;

pub type Outcome<T = ExitCode> = Result<T, Failure>;

#[derive(Debug)]
pub struct Failure {
    message: String,
    hint: Option<String>,
    status: u8,
}

impl Failure {
    pub fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), hint: None, status: REFUSED }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn status(self, status: u8) -> Self {
        Self { status, ..self }
    }

    /// Keeps a refusal of ours apart from a child's own status 1.
    pub fn into_our_fault(self) -> Self {
        if self.status == REFUSED { self.status(OUR_FAULT) } else { self }
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    pub fn report(self) -> ExitCode {
        ui::complain(&self.message, self.hint.as_deref());
        self.status.into()
    }
}

impl From<glassbox_engine::Error> for Failure {
    fn from(error: glassbox_engine::Error) -> Self {
        use glassbox_engine::Error;
        match error {
            Error::Refused { message, hint } => {
                Self { hint: hint.map(String::from), ..Self::new(message) }
            }
            Error::Usage(message) => Self::new(message).status(BAD_USAGE),
            Error::NotFound(_) | Error::NotStarted(..) => {
                Self::new(&error).status(error.exit_code())
            }
            Error::DataDir(error) => error.into(),
            Error::Workspace(error) => error.into(),
            Error::Settings(error) => error.into(),
            Error::Sandbox(error) => error.into(),
            Error::Repo(error) => error.into(),
            Error::File(error) => error.into(),
            Error::Io(error) => error.into(),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let hint: String = match error {
            Error::File(error) => return error.into(),
            Error::NoSuchReceipt(_) | Error::NoSuchSession(_) | Error::NoStepInForce(_) | Error::EmptySelection(_) => {
                "`glassbox log` lists what has been recorded.".into()
            }
            Error::NothingToAccept { ref older } if !older.is_empty() => {
                let ids: Vec<_> = older.iter().take(5).map(|id| id.0.to_string()).collect();
                format!("Older ones were not accepted. `glassbox accept N` shows each: {}", ids.join(", "))
            }
            Error::NotPartOf(id, _) => format!("Select it by its id, {}, or with --since.", id.0),
            Error::NoWorkspace | Error::SeveralWorkspaces(_) => CHOOSE_A_PROJECT.into(),
            Error::WrongWorkspace { .. } => "Pass that folder as --workspace.".into(),
            Error::WorkspaceGone(_) => "`glassbox restore ID --to DIR` writes its files into a new folder.".into(),
            Error::AlreadyUndone { by, .. } => format!("`glassbox undo {}` takes that undo back.", by.0),
            Error::NoSuchHunk(_) | Error::NoSuchLine(..) => "`glassbox review --json` lists the hunks as they are now.".into(),
            Error::PathNotChanged(_) => "`glassbox log -- PATH` lists the steps that changed it, and `glassbox show ID` a step's files.".into(),
            Error::Tampered(_) | Error::Broken(_) => {
                "`glassbox verify` shows the damage. `glassbox undo ID` still works on intact receipts, and `glassbox rotate` starts a new chain.".into()
            }
            Error::RolledBack { ref cause, .. } if matches!(**cause, Error::Undo(UndoError::Raced(_))) => {
                "Run it again for a fresh plan.".into()
            }
            Error::Occupied(_) => "Name a new folder: a restore never overwrites.".into(),
            _ => return Self::new(error),
        };
        Self::new(error).hint(hint)
    }
}

impl From<DataDirError> for Failure {
    fn from(error: DataDirError) -> Self {
        let hint = match error {
            DataDirError::Missing(_) => {
                "Record a first step with `glassbox -- AGENT` or `glassbox exec -- COMMAND`, or check --data-dir."
            }
            DataDirError::BadKey { .. } => {
                "Put the key back from a backup, or start a new chain with `glassbox rotate`."
            }
            _ => "Choose another folder with --data-dir or $GLASSBOX_DATA_DIR.",
        };
        Self::new(error).hint(hint)
    }
}

impl From<WorkspaceError> for Failure {
    fn from(error: WorkspaceError) -> Self {
        Self::new(error).hint(CHOOSE_A_PROJECT)
    }
}

impl From<SandboxError> for Failure {
    fn from(error: SandboxError) -> Self {
        match error {
            SandboxError::Unavailable(_) if glassbox_sandbox::is_confined() => {
                Self::new("this command is confined already, and sandboxes do not nest")
                    .hint("Run it without `glassbox exec`.")
            }
            SandboxError::Unavailable(_) | SandboxError::Unenforceable(_) => {
                Self::new(error).hint("`glassbox doctor` says what this machine allows. `exec --no-sandbox` records without confining.")
            }
            SandboxError::NeedsVm => Self::new(error).hint("Add --backend vm, with a scope other than `host`."),
            SandboxError::NoVm(_) => Self::new(error).hint(glassbox_sandbox::vm::HOW_TO_GET),
            SandboxError::VmChanged { ref name, .. } => {
                let hint = format!("`glassbox sandbox rm {name}` removes it, with its own files. sandbox.auto_recreate keeps them, unless the image has changed.");
                Self::new(error).hint(hint)
            }
            _ => Self::new(error),
        }
    }
}

impl From<SettingsError> for Failure {
    fn from(error: SettingsError) -> Self {
        match error {
            SettingsError::NoWorkspace => {
                Self::new(error).hint("Change into a project's folder, or pass --global.")
            }
            SettingsError::Unknown { what: "setting", .. } => {
                Self::new(error).hint("`glassbox config list` shows every setting.")
            }
            _ => Self::new(error),
        }
    }
}

impl From<FileError> for Failure {
    fn from(error: FileError) -> Self {
        match error.cause.kind() {
            io::ErrorKind::StorageFull => {
                Self::new(error).hint("Free some space; `glassbox prune` removes saved content.")
            }
            _ => Self::new(error),
        }
    }
}

impl From<LedgerError> for Failure {
    fn from(error: LedgerError) -> Self {
        Self::new(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::new(error)
    }
}
