//! The ledger and the history joined: steps and turns, undo and prune.

mod blame;
mod commands;
mod conversation;
mod deferred;
mod error;
mod grants;
mod inspect;
mod lost_content;
mod notice;
mod paths;
mod private_files;
mod project;
mod prune;
mod raw_receipt;
mod recording;
mod repair;
mod restore;
mod review;
mod rotate;
mod scope;
mod search;
mod secrets;
mod select;
mod sequence;
mod set_aside;
mod staged;
mod status;
mod steps;
mod submit;
pub mod timer;
pub mod transcript;
mod undo;
pub mod watch;
mod wrapping;

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use glassbox_history::Store;
use glassbox_ledger::{Index, Ledger, LedgerError};
use glassbox_model::{DataDir, Draft, Receipt, Risk, action};
use glassbox_protocol::{
    Call, CallResult, Confinement, Edit, Effect, Event, EventKind, Listener, Observed, Owner,
    Reach, Recorded, Source,
};

pub use blame::{BlamedLine, Origin};
pub use error::Error;
pub use grants::{Decision, Verdict};
pub use inspect::{Contents, DiffStyle, Inspection, has_changes};
pub use project::Project;
pub use prune::{Pruned, Retention};
pub use raw_receipt::RawReceipt;
pub use review::{Choice, HunkId, Review, ReviewRequest, ReviewedFile};
pub use rotate::rotate;
pub use scope::Scope;
pub use secrets::vault;
pub use select::{Elsewhere, Selected, Selection};
pub use set_aside::{FileVersion, SetAside};
pub use status::{Coverage, RunningStep};
pub use steps::{Ending, Opening};
pub use submit::{Submission, parse_metadata};
pub use undo::{Cause, PlannedAction, Undo, UndoRequest, Undone, UndonePath};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// One data folder, ready to be recorded in and read from.
pub struct Repo<'g> {
    data: DataDir,
    ledger: Ledger,
    listener: &'g dyn Listener,
    starts_helpers: bool,
    watch: Option<Arc<watch::Watch>>,
}

impl<'g> Repo<'g> {
    pub fn new(data: DataDir, listener: &'g dyn Listener) -> Self {
        Self { ledger: Ledger::new(&data), data, listener, starts_helpers: false, watch: None }
    }

    /// Lets it start this program again, for the helpers of an unconfined step.
    pub fn with_helpers(self) -> Self {
        Self { starts_helpers: true, ..self }
    }

    /// Has captures ask this process's own watcher, while that is the workspace's.
    pub fn set_watch(&mut self, watch: Option<Arc<watch::Watch>>) {
        self.watch = watch;
    }

    pub fn data(&self) -> &DataDir {
        &self.data
    }

    pub fn listener(&self) -> &dyn Listener {
        self.listener
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub fn index(&self) -> Result<Index<'_>, LedgerError> {
        Index::open(&self.ledger, &|done, all| {
            self.listener.progress("Indexing", "receipts", done, all)
        })
    }

    /// Records that something could not be recorded.
    pub fn record_gap(&self, source: &str, what: &str) -> Result<Receipt> {
        Ok(self.ledger.append(gap_receipt(source, what))?)
    }

    fn store(&self) -> Result<Store> {
        Ok(Store::open(&self.data, patiently())?)
    }
}

pub fn gap_receipt(source: &str, what: &str) -> Draft {
    let summary = glassbox_model::text::clip(&glassbox_triage::redact(what), 400).into_owned();
    let mut draft = Draft::own(
        action::LEDGER_GAP,
        source,
        summary.clone(),
        Risk::Medium,
        "something went unrecorded",
    );
    draft.body.gaps.push(summary);
    draft
}

/// How long a person's own command waits for another process.
pub fn patiently() -> Instant {
    Instant::now() + Duration::from_secs(120)
}

fn system_time(time: jiff::Timestamp) -> SystemTime {
    SystemTime::UNIX_EPOCH + time.as_duration().unsigned_abs()
}
