//! Capturing a workspace. A capture only reads: it writes nothing there, and runs no program.

pub(crate) mod database;
mod rules;
mod stat_cache;
#[cfg(test)]
mod tests;
mod walk;

use std::cmp::Reverse;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use glassbox_model::RelPath;
use glassbox_sys::dir::{Dir, Kind};
use rayon::prelude::*;

pub(crate) use rules::HOLDING_PREFIX;
pub use rules::Rules;
pub use stat_cache::StatCache;

use self::walk::{Found, Walk};
use crate::ignored::Ignored;
use crate::live::{self, Live};
use crate::{Baseline, Batch, Change, Node, Omission, Progress, Snapshot, StoreError};

pub struct Capture<'c> {
    pub root: &'c Dir,
    pub rules: &'c Rules,
    pub batch: &'c Batch<'c>,
}

impl Capture<'_> {
    /// Captures the whole workspace, reading only what `cache` cannot vouch for. What is still
    /// unread at `deadline` is left out, and the next capture goes on from there.
    pub fn everything(
        &self,
        previous: &Snapshot,
        cache: &mut StatCache,
        deadline: Instant,
        progress: Progress,
    ) -> Result<Snapshot, StoreError> {
        let mut found = Walk { rules: self.rules, previous, deadline }
            .from(self.root)
            .map_err(StoreError::Stream)?;
        self.fit_budget(&mut found);

        let known: Vec<Option<Live>> = found
            .par_iter()
            .with_min_len(1024)
            .map(|entry| entry.without_reading(previous, cache))
            .collect();
        let mut unread: Vec<usize> = (0..found.len()).filter(|&at| known[at].is_none()).collect();
        // If time runs out, let it be on what has never been captured and not on this step's work.
        unread.sort_by_cached_key(|&at| !previous.get(&found[at].path).is_covered());

        let (done, total) = (AtomicU64::new(0), unread.len() as u64);
        let read = unread.iter().par_bridge().map(|&at| {
            progress(done.fetch_add(1, Ordering::Relaxed), total);
            Ok((at, self.read(&found[at], deadline)?))
        });
        let mut lives = known;
        for (at, live) in read.collect::<Result<Vec<_>, StoreError>>()? {
            lives[at] = Some(live);
        }
        progress(total, total);

        let paths = found.into_iter().map(|entry| entry.path);
        let mut entries: Vec<(RelPath, Live)> = paths.zip(lives.into_iter().flatten()).collect();
        database::settle(self, &mut entries)?;
        cache.replace(&entries);
        Ok(without_orphans(entries))
    }

    fn read(&self, entry: &Found, deadline: Instant) -> Result<Live, StoreError> {
        if entry.stat.kind == Kind::File && Instant::now() >= deadline {
            return Ok(entry.as_live(Node::Uncovered(Omission::OutOfTime)));
        }
        self.read_path(&entry.path)
    }

    fn read_path(&self, path: &RelPath) -> Result<Live, StoreError> {
        live::read_path(self.root, path, self.batch, self.rules.largest_file)
    }

    /// Leaves files out until the rest fits: those that git ignores first, the largest first.
    fn fit_budget(&self, found: &mut [Found]) {
        let mut files: Vec<_> =
            found.iter_mut().filter(|f| f.omitted.is_none() && f.stat.kind == Kind::File).collect();
        let mut total: u64 = files.iter().map(|file| file.stat.size).sum();
        if total <= self.rules.largest_workspace {
            return;
        }
        let mut ignored = Ignored::new(self.root);
        files.sort_by_cached_key(|file| Reverse((ignored.contains(&file.path), file.stat.size)));
        for file in files.into_iter().filter(|file| file.stat.size > 0) {
            if total > self.rules.largest_workspace {
                total -= file.stat.size;
                file.omitted = Some(Omission::OverBudget);
            }
        }
    }

    /// Captures only `paths` and the folders above them, and moves the baseline on.
    pub fn paths(
        &self,
        baseline: &mut Baseline,
        paths: &[RelPath],
    ) -> Result<Vec<Change>, StoreError> {
        let wanted: std::collections::BTreeSet<_> =
            paths.iter().flat_map(|path| path.ancestors().chain([path.clone()])).collect();
        let (mut seen, mut rebuildable) = (Vec::new(), Vec::new());
        for path in wanted {
            let omitted = self.rules.omits_named(self.root, &path);
            let node = match omitted {
                Some(why) => Node::Uncovered(why),
                None => self.read_path(&path)?.node,
            };
            if node.is_dir() && rules::is_rebuildable_at(self.root, &path) {
                rebuildable.push(path.clone());
            }
            seen.push((path, node));
        }
        Ok(baseline.advance_paths(seen, &rebuildable))
    }
}

/// Drops entries whose folder turned into something else between the walk and the read.
fn without_orphans(entries: Vec<(RelPath, Live)>) -> Snapshot {
    let mut last_leaf: Option<RelPath> = None;
    let kept = entries.into_iter().filter_map(|(path, live)| {
        if last_leaf.as_ref().is_some_and(|leaf| path.starts_with(leaf)) {
            return None;
        }
        last_leaf = (!live.node.is_dir()).then(|| path.clone());
        Some((path, live.node))
    });
    kept.collect()
}
