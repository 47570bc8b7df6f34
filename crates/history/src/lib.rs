//! The content store, workspace captures, diffs and the undo engine. It knows files, not receipts.

mod baseline;
pub mod blame;
pub mod capture;
mod changed_paths;
pub mod git;
mod ignored;
mod lines;
mod live;
mod materialize;
pub mod net;
mod node;
mod parallel;
pub mod patch;
pub mod restore;
mod snapshot;
pub mod store;
pub mod undo;
#[cfg(target_os = "linux")]
pub mod watch;

pub use baseline::Baseline;
pub use changed_paths::{Beginning, ChangedPaths, Cursor};
pub use ignored::Ignored;
pub use live::{read_listed, read_path, read_start};
pub use node::{Change, Meta, Node, Omission, by_path};
pub use snapshot::Snapshot;
pub use store::{Batch, Store, StoreError};

/// Told how many items of a long job are done, and how many there are.
pub type Progress<'p> = &'p (dyn Fn(u64, u64) + Sync);

/// Parsers that `fuzz/` reaches directly. They are no part of this crate's interface.
#[doc(hidden)]
pub mod parsers {
    pub use crate::git::index::stage_the_same;
    pub use crate::lines::merge;
}
