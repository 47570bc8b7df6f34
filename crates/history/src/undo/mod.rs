//! Taking changes back. A [`Plan`] is built and shown, and that same plan is then staged beside
//! the workspace and swapped in under a [`Journal`], each precondition being checked again.

mod decide;
mod folders;
mod holding;
mod journal;
mod plan;
mod refs;
mod stage;
mod swap;
mod units;

use std::io;

use glassbox_model::{FileError, RelPath};

pub use holding::{collect_displaced, displaced_files};
pub use journal::Journal;
pub use plan::{Conflict, Item, Left, Options, Plan, Verdict};

use crate::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum UndoError {
    #[error("{0} changed while the undo was being applied")]
    Raced(RelPath),
    #[error("cannot restore {path}: {cause}")]
    Failed { path: RelPath, cause: StoreError },
    #[error(
        "its journal was damaged, so it may be half done; `glassbox status` lists what it displaced"
    )]
    BadJournal,
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    File(#[from] FileError),
}

impl UndoError {
    fn at(path: &RelPath) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Failed { path: path.clone(), cause: StoreError::Stream(cause) }
    }
}
