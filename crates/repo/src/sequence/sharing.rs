//! Sharing out a capture's changes among the open steps.

use std::collections::{BTreeMap, BTreeSet};

use glassbox_history::capture::{confirm, has_deferred};
use glassbox_history::{Baseline, Batch, Change, Snapshot, by_path};
use glassbox_model::Uncovered;
use glassbox_sandbox::writes::NewEntries;
use glassbox_sys::dir::Dir;

use super::attribution::{Interval, Mentions};
use super::capture::CLOCK_STEP;
use super::ownership::{self, Heir};
use super::{Sequence, rescue, summary};
use crate::secrets::{only_fills_in, vault};
use crate::{Project, Result};

impl Sequence<'_> {
    /// `logged` is what the write logs say, and the capture began at `began`.
    pub(super) fn find_owners(
        &mut self,
        project: &Project,
        batch: &Batch,
        (earlier, baseline): (&Snapshot, &Baseline),
        (logged, began): (&[NewEntries], i128),
        mut changes: Vec<Change>,
    ) -> Result<Vec<(Heir, Change)>> {
        let (root, (since, earlier_end)) =
            (Dir::open_resolved(&self.workspace).ok(), self.state.scanned_at);
        let mut parts = match &root {
            Some(root) => {
                confirm(root, &mut changes, i128::from(since) - CLOCK_STEP);
                let later = baseline.snapshot.as_ref().unwrap_or(earlier);
                let (earlier_end, largest_file) = (earlier_end.into(), project.rules.largest_file);
                let interval = Interval { root, batch, earlier, later, earlier_end, largest_file };
                let mut parts =
                    Mentions::of(&self.state.logs, logged, began).cut(&interval, changes)?;
                rescue::find_moved(root, parts.iter_mut().map(|(_, change)| change));
                self.store_rescued(batch, parts.iter_mut().map(|(_, change)| change))?;
                if has_deferred(earlier) {
                    self.drop_needless_rescues(earlier, logged);
                }
                parts.retain(|(_, change)| change.before != change.after);
                parts
            }
            None => changes.into_iter().map(|change| (None, change)).collect(),
        };
        let vault = vault(&self.repo.data, &self.workspace);
        parts.retain(|(writer, change)| {
            writer.is_some() || !only_fills_in(&vault, self.store, change)
        });
        // The parts of one path's change have to be told apart in time.
        let (mut moment, mut last) = (self.next_moment(), None);
        let first = moment;
        for (_, change) in &mut parts {
            let is_same_path = last.replace(change.path.clone()).as_ref() == Some(&change.path);
            moment = if is_same_path { moment + 1 } else { first };
            (change.moment, self.state.clock) = (moment, self.state.clock.max(moment));
        }
        Ok(ownership::assign(&self.state, &project.workspace, root.as_ref(), parts))
    }

    /// The state changes only once all that it will refer to can be read from the store.
    pub(super) fn conclude(
        &mut self,
        baseline: Baseline,
        batch: Batch,
        changes: Vec<(Heir, Change)>,
        uncovered: BTreeSet<Uncovered>,
    ) -> Result<()> {
        let (mut open, mut logs) = (self.state.open.clone(), self.state.logs.clone());
        let mut shares: BTreeMap<Heir, Vec<Change>> = BTreeMap::new();
        for (heir, change) in changes {
            shares.entry(heir).or_default().push(change);
        }
        let outside = shares.remove(&Heir::Nobody).unwrap_or_default();
        for (heir, more) in shares {
            let step = match heir {
                Heir::Step(at) => &mut open[at],
                Heir::Rest(at) => &mut logs[at].rest,
                Heir::Nobody => continue,
            };
            if step.changes.is_none() && matches!(heir, Heir::Rest(_)) {
                step.start = self.state.snapshot;
            }
            // If what it had gathered is lost, its receipt will say so.
            if let Ok(earlier) = summary::read_changes(self.store, step.changes) {
                let has_both_ends = !earlier.is_empty();
                let mut all = in_order(earlier.into_iter().chain(more));
                // A capture that ran during a move saw only its start, and this one its end.
                if let Some(root) =
                    Dir::open_resolved(&self.workspace).ok().filter(|_| has_both_ends)
                {
                    rescue::find_moved(&root, all.iter_mut());
                }
                step.changes = (!all.is_empty()).then(|| batch.put_value(&all)).transpose()?;
            }
        }
        for step in open.iter_mut().filter(|step| step.named.is_none() && !uncovered.is_empty()) {
            let mut details = summary::read_details(self.store, step.details).unwrap_or_default();
            let all = once_each(details.uncovered.drain(..).chain(uncovered.iter().cloned()));
            details.uncovered.extend(all);
            step.details = summary::put_details(&batch, &details)?;
        }
        let save = |snapshot: &Snapshot| snapshot.check().and_then(|()| snapshot.save(&batch));
        let snapshot = baseline.snapshot.as_ref().map(save).transpose()?;
        batch.defer()?;
        self.record_outside(&in_order(outside), uncovered, self.state.snapshot)?;
        self.state.entries = baseline.snapshot.as_ref().map_or(0, Snapshot::count);
        (self.state.open, self.state.logs) = (open, logs);
        (self.state.snapshot, self.baseline) = (snapshot, Some(baseline));
        Ok(())
    }
}

/// With the last reason that is given for each path.
pub fn once_each(all: impl Iterator<Item = Uncovered>) -> BTreeSet<Uncovered> {
    let by_path: BTreeMap<_, _> = all.map(|left_out| (left_out.path.clone(), left_out)).collect();
    by_path.into_values().collect()
}

fn in_order(changes: impl IntoIterator<Item = Change>) -> Vec<Change> {
    by_path(changes).into_values().flatten().collect()
}
