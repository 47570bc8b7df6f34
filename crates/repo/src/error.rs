use std::path::PathBuf;

use glassbox_history::StoreError;
use glassbox_history::undo::UndoError;
use glassbox_ledger::{Break, LedgerError};
use glassbox_model::{AbsPath, FileError, ReceiptId, RelPath};

use crate::HunkId;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("`{field}` {problem}")]
    Invalid { field: &'static str, problem: String },
    #[error("there is no receipt {0}")]
    NoSuchReceipt(ReceiptId),
    #[error("there is no session `{0}`")]
    NoSuchSession(String),
    #[error("`{0}` could be any of the sessions {list}", list = .1.join(", "))]
    AmbiguousSession(String, Vec<String>),
    #[error("{0} belongs to no {1}")]
    NotPartOf(ReceiptId, &'static str),
    #[error("{0} has no step that changed files and is not undone")]
    NoStepInForce(AbsPath),
    #[error("there is no undo to redo in {0}")]
    NothingToRedo(AbsPath),
    #[error("no new change to a protected file is waiting to be accepted here")]
    NothingToAccept { older: Vec<ReceiptId> },
    #[error("{0} put back no protected file in this workspace")]
    NotARepair(ReceiptId),
    #[error("the selection holds no step that {0}")]
    EmptySelection(&'static str),
    #[error("the selection changed nothing at {0}")]
    PathNotChanged(RelPath),
    #[error("there is no hunk {0}: it has been undone, or its lines have changed")]
    NoSuchHunk(HunkId),
    #[error("the hunk {0} has no changed line {1}")]
    NoSuchLine(HunkId, usize),
    #[error("the session `{0}` has no undo to redo")]
    NothingToRedoOf(String),
    #[error("{0} was not there, or was not captured")]
    NotCaptured(RelPath),
    #[error("this folder is no workspace")]
    NoWorkspace,
    #[error("the selection spans several workspaces, the last of them {0}")]
    SeveralWorkspaces(AbsPath),
    #[error("{id} belongs to the workspace {recorded}, not to {given}")]
    WrongWorkspace { id: ReceiptId, recorded: String, given: AbsPath },
    #[error("the workspace {0} is gone, or has been replaced by a link")]
    WorkspaceGone(AbsPath),
    #[error("{0} saved nothing that could be undone")]
    NotReversible(ReceiptId),
    #[error("{id} has already been undone, by {by}")]
    AlreadyUndone { id: ReceiptId, by: ReceiptId },
    #[error("the session that {0} ends did not keep its screen")]
    NoScreen(ReceiptId),
    #[error("the content of {0} was pruned")]
    Pruned(ReceiptId),
    #[error("cannot read what {id} saved: {cause}")]
    ContentLost { id: ReceiptId, cause: StoreError },
    #[error("the target of {0} is not a path inside the workspace")]
    BadTarget(ReceiptId),
    #[error("receipt {0} has been tampered with, so it cannot be relied on")]
    Tampered(ReceiptId),
    #[error("the ledger is broken: {0}")]
    Broken(Break),
    #[error("{} cannot be taken back, so nothing was changed", glassbox_model::text::count(*.0, "path"))]
    Conflicts(usize),
    #[error("{cause}. {}", aftermath(.kept))]
    RolledBack { cause: Box<Error>, kept: Vec<PathBuf> },
    #[error(
        "{cause}. Putting the workspace back failed too, and the next command will try again: {second}"
    )]
    Stranded { cause: Box<Error>, second: UndoError },
    #[error("{} already exists and is not an empty folder", .0.display())]
    Occupied(PathBuf),
    #[error("{0} is not a text file")]
    NotText(RelPath),
    #[error("{}: {problem}", path.display())]
    BadFile { path: PathBuf, problem: String },
    #[error(transparent)]
    Undo(#[from] UndoError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Ledger(#[from] LedgerError),
    #[error(transparent)]
    File(#[from] FileError),
}

impl Error {
    /// Whether a file changed between a plan and its undo, which then left everything as it was.
    pub fn is_a_race(&self) -> bool {
        matches!(self, Self::RolledBack { cause, kept } if kept.is_empty() && matches!(**cause, Self::Undo(UndoError::Raced(_))))
    }

    pub(crate) fn is_for_lack_of_room(&self) -> bool {
        match self {
            Self::RolledBack { cause, kept } => kept.is_empty() && cause.is_for_lack_of_room(),
            Self::Undo(error) => error.is_for_lack_of_room(),
            Self::Store(error) => error.is_for_lack_of_room(),
            Self::File(error) | Self::Ledger(LedgerError::File(error)) => {
                error.cause.kind() == std::io::ErrorKind::StorageFull
            }
            _ => false,
        }
    }
}

pub fn aftermath(kept: &[PathBuf]) -> String {
    if kept.is_empty() {
        return "Nothing was undone".into();
    }
    let kept: Vec<_> = kept.iter().map(|path| path.display().to_string()).collect();
    format!(
        "The undo was taken back except where there is newer work, and nothing was discarded. Look at {}",
        kept.join(", ")
    )
}
