//! Taking changes back. A [`Plan`] is built and shown, and that same plan is then staged beside
//! the workspace and swapped in under a [`Journal`], each precondition being checked again.

mod build;
mod decide;
mod displaced;
mod folders;
mod journal;
mod obstacles;
mod plan;
mod repository;
mod room;
mod stage;
mod staging_folder;
mod swap;
mod uncertain;
mod units;
mod verdict;

use std::io;

use glassbox_model::{FileError, RelPath};

pub use displaced::{collect_displaced, displaced_files};
pub use journal::Journal;
pub use plan::{Options, Plan, Planner, StepChanges};
pub use room::{make_room, put_back};
pub use verdict::{Conflict, Item, Left, Verdict};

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
    pub fn is_for_lack_of_room(&self) -> bool {
        match self {
            Self::Failed { cause, .. } | Self::Store(cause) => cause.is_for_lack_of_room(),
            Self::File(error) => matches!(
                error.cause.kind(),
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded
            ),
            Self::Raced(_) | Self::BadJournal => false,
        }
    }

    fn at(path: &RelPath) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Failed { path: path.clone(), cause: StoreError::Stream(cause) }
    }
}
