//! A workspace's captures form one sequence, and each change between two of them has one owner.

mod attribution;
mod capture;
mod edits;
mod ending;
mod left_out;
mod logs;
mod moves;
mod open_step;
mod ownership;
mod receipts;
mod rescue;
mod sharing;
mod state;
pub mod summary;
mod timing;
mod unfinished;

use std::time::Instant;

use glassbox_history::{Baseline, Snapshot, Store};
use glassbox_model::{AbsPath, IoContext, Receipt, RelPath};
use glassbox_rescue::FileId;
use glassbox_sys::lock::{Access, Lock};

pub use attribution::stat_at;
pub use edits::EditReport;
pub use left_out::{left_out_of, outermost, uncovered_in};
pub use open_step::OpenStep;
pub use rescue::loss_warning;
pub use state::{State, StateDir};
pub use timing::End;

use crate::{Repo, Result, gap_receipt};

/// A workspace's state, locked. Nothing done to it lasts until [`Sequence::commit`].
pub struct Sequence<'s> {
    pub repo: &'s Repo<'s>,
    pub store: &'s Store,
    pub workspace: AbsPath,
    pub state_dir: StateDir,
    pub state: State,
    /// Folders outside the workspace to capture, beside those of the open steps.
    pub also_outside: Vec<RelPath>,
    has_scanned: bool,
    /// Write logs that the state no longer follows.
    spent_logs: Vec<String>,
    /// The keys of steps that have been closed. Their timers go once that is saved.
    closed: Vec<String>,
    /// Rescued files that are in the store by now.
    stored: Vec<FileId>,
    offset: u64,
    baseline: Option<Baseline>,
    _lock: Lock,
}

impl<'s> Sequence<'s> {
    /// Takes the lock, and completes whatever its last holder left undone.
    pub fn open(
        repo: &'s Repo,
        store: &'s Store,
        workspace: &AbsPath,
        deadline: Instant,
    ) -> Result<Self> {
        let state_dir = StateDir::of(&repo.data, workspace);
        state_dir.create()?;
        let _lock = Lock::acquire(&state_dir.file("lock"), Access::Exclusive, deadline)
            .at("lock", &**workspace)?;
        let (mut state, offset) = state_dir.read()?;
        state.workspace = Some(workspace.clone());
        let mut sequence = Self {
            repo,
            store,
            workspace: workspace.clone(),
            state_dir,
            state,
            also_outside: Vec::new(),
            has_scanned: false,
            spent_logs: Vec::new(),
            closed: Vec::new(),
            stored: Vec::new(),
            offset,
            baseline: None,
            _lock,
        };
        if sequence.state.is_lost {
            sequence.record_lost_state()?;
        }
        sequence.deliver(true)?;
        sequence.identify_folder(deadline)?;
        sequence.recover_undo()?;
        sequence.record_repairs()?;
        Ok(sequence)
    }

    /// The receipt goes through the state that replaces the lost one, so there is exactly one.
    fn record_lost_state(&mut self) -> Result<()> {
        let gap = format!(
            "the saved state of {} could not be read, so its open steps, any receipts still owed and the changes since its last capture are not recorded",
            self.workspace
        );
        self.repo.listener.warn(&gap);
        self.state.outbox.push(gap_receipt("capture", &gap));
        // A prune may have taken what the lost state referred to, and the stat cache still does.
        (self.state.is_lost, self.state.suspect) = (false, true);
        self.commit().map(drop)
    }

    /// Saves the state, and then appends the receipts that it accounts for.
    pub fn commit(&mut self) -> Result<Vec<Receipt>> {
        if let Some(baseline) = &mut self.baseline {
            self.state.watched = baseline.watched.clone().into_iter().collect();
        }
        let open = &self.state.open;
        self.state.watched.retain(|(path, _)| open.iter().any(|step| step.names(path)));
        if let Some(baseline) = &mut self.baseline {
            baseline.watched = self.state.watched.iter().cloned().collect();
        }
        if !self.state.outbox.is_empty() && self.state.mark.is_none() {
            self.state.mark = Some(self.repo.ledger.mark()?);
        }
        self.store.flush()?;
        self.offset = self.state_dir.write(&self.state, self.offset, true)?;
        self.update_logs();
        self.stored.drain(..).for_each(|id| self.store.rescue.remove(id));
        for key in self.closed.drain(..) {
            self.repo.forget_timer(&self.state_dir, &key);
        }
        self.deliver(false)
    }

    fn deliver(&mut self, may_be_there: bool) -> Result<Vec<Receipt>> {
        let (ledger, mut receipts) = (&self.repo.ledger, Vec::new());
        while let Some(draft) = self.state.outbox.first() {
            let earlier = self
                .state
                .mark
                .filter(|_| may_be_there)
                .map(|mark| ledger.find_since(mark, draft.record_id));
            receipts.push(
                earlier.transpose()?.flatten().map_or_else(|| ledger.append(draft.clone()), Ok)?,
            );
            self.state.outbox.remove(0);
        }
        if self.state.mark.take().is_some() {
            // If this is lost, the next holder looks the receipts up and finds them.
            self.offset =
                self.state_dir.write(&self.state, self.offset, false).unwrap_or(self.offset);
        }
        Ok(receipts)
    }

    /// The latest capture of the whole workspace, once one has been made under this lock.
    pub fn snapshot(&self) -> Option<&Snapshot> {
        self.baseline.as_ref()?.snapshot.as_ref()
    }

    /// Microseconds since the epoch, except that it never goes back.
    pub fn next_moment(&mut self) -> u64 {
        self.state.clock =
            jiff::Timestamp::now().as_microsecond().unsigned_abs().max(self.state.clock + 1);
        self.state.clock
    }

    /// With the pages that hold `paths` read, so that a lost one is found now.
    fn take_baseline_for(&mut self, paths: &[RelPath]) -> Result<Baseline> {
        let baseline = self.take_baseline(false)?;
        let Some(snapshot) = &baseline.snapshot else { return Ok(baseline) };
        for path in paths {
            _ = (snapshot.get(path), snapshot.under(path).count());
        }
        let is_damaged = snapshot.check().is_err();
        self.baseline = Some(baseline);
        self.take_baseline(is_damaged)
    }

    fn take_baseline(&mut self, whole: bool) -> Result<Baseline> {
        let watched = || self.state.watched.iter().cloned().collect();
        let (watched, opened) = match self.baseline.take() {
            Some(Baseline { snapshot, watched }) => (watched, Ok(snapshot)),
            None => (
                watched(),
                self.state.snapshot.map(|blob| Snapshot::open(self.store, blob)).transpose(),
            ),
        };
        let read = |snapshot: Option<Snapshot>| {
            snapshot
                .iter()
                .filter(|_| whole)
                .try_for_each(Snapshot::authenticate)
                .map(|()| snapshot)
        };
        let snapshot = match opened.and_then(read) {
            Err(error) if error.is_loss() => {
                let gap = format!(
                    "the last capture was lost, so changes since then are unknown: {error}"
                );
                self.repo.listener.warn(&gap);
                for step in &mut self.state.open {
                    step.draft.body.gaps.push(gap.clone());
                    step.uncaptured = true;
                }
                (self.state.snapshot, self.state.suspect) = (None, true);
                None
            }
            loaded => loaded?,
        };
        Ok(Baseline { snapshot, watched })
    }

    /// In order, and none under another.
    fn outside(&self) -> Vec<RelPath> {
        let steps = self.state.open.iter().chain(self.state.logs.iter().map(|log| &log.rest));
        outermost(steps.flat_map(|step| &step.outside).chain(&self.also_outside).cloned().collect())
    }
}
