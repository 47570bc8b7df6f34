//! Capturing a workspace. A capture only reads: it writes nothing there, and runs nothing from there.

pub(crate) mod database;
mod deferral;
mod priority;
mod roots;
pub(crate) mod rules;
mod stat_cache;
#[cfg(test)]
mod tests;
mod tracked;
mod unchanged;
mod walk;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use glassbox_model::RelPath;
use glassbox_sys::dir::{Dir, Kind};
use rayon::prelude::*;

pub use deferral::{Reading, has_deferred};
pub use rules::Rules;
pub(crate) use rules::STAGING_PREFIX;
pub use stat_cache::StatCache;

use self::tracked::Tracked;
#[cfg(target_os = "linux")]
pub(crate) use self::walk::DEEPEST;
use self::walk::{Found, Walk};
use crate::git::Git;
use crate::live::{self, Live};
use crate::parallel::map_all;
use crate::{Baseline, Batch, Change, Node, Omission, Progress, Snapshot, StoreError};

/// So many entries, or bytes, take longer to read than the stat cache does to load.
const WORTH_THE_CACHE: (usize, u64) = (64, 4 << 20);
const WORTH_THREADS: usize = 16;

pub struct Capture<'c> {
    pub root: &'c Dir,
    pub rules: &'c Rules,
    pub batch: &'c Batch<'c>,
    pub git: &'c Git,
    /// Folders and files outside the workspace to capture too. In order, and none under another.
    pub outside: &'c [RelPath],
    /// Just before the previous capture began, in nanoseconds since the epoch.
    pub since: i128,
    pub reading: Reading,
}

pub struct Captured {
    pub snapshot: Snapshot,
    /// The next capture has to read these again, whatever a watcher says.
    pub open_files: Vec<RelPath>,
    /// Set if a capture of some paths has added to it.
    pub cache: Option<StatCache>,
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
    ) -> Result<Captured, StoreError> {
        let tracked = Tracked::new(self.root, self.batch.store(), self.git, self.since);
        let walk = Walk { rules: self.rules, previous, tracked: &tracked, deadline };
        let mut found = self.walk_outside(&walk);
        found.extend(walk.from(self.root).map_err(StoreError::Stream)?);
        priority::thin_crowds(self.root, previous, &mut found);
        priority::fit_budget(self.root, self.rules.largest_workspace, &mut found);
        // With no watcher, each part would cost a walk of everything.
        if self.reading == Reading::Changes {
            deferral::defer(previous, self.reading, &mut found);
        }
        // A folder that is not looked at this time is not taken to have gone.
        let is_unseen = |path: &RelPath| !self.outside.iter().any(|root| path.starts_with(root));
        let mut unseen: Vec<_> = previous.outside().filter(|(path, _)| is_unseen(path)).collect();
        let closed = closed_folders(&found);
        unseen.extend(closed.iter().flat_map(|folder| previous.under(folder)));

        // Renewing the cache takes a look at every entry.
        let is_renewal = cache.is_bloated_for(found.len() + unseen.len());
        let kept =
            if is_renewal { Vec::new() } else { unchanged::take(previous, &mut found, cache) };
        let entries = self.read_all(found, previous, Some(cache), deadline, progress)?;
        cache.update(&entries, is_renewal);
        let open_files = open_files(&entries);
        let snapshot = Snapshot::after(previous, kept, without_orphans(entries).collect());
        Ok(Captured { snapshot: with_entries(snapshot, unseen), open_files, cache: None })
    }

    /// As [`Self::everything`], given that nothing in the workspace has changed but at and under
    /// `changed`. `None` if that takes a look at everything.
    pub fn changes(
        &self,
        previous: &Snapshot,
        mut changed: Vec<RelPath>,
        load_cache: impl FnOnce() -> StatCache,
        deadline: Instant,
        progress: Progress,
    ) -> Result<Option<Captured>, StoreError> {
        // A new outside folder gets a whole capture, so that its files enter the stat cache.
        if self.outside.iter().any(|root| previous.listed(root).is_none()) {
            return Ok(None);
        }
        if self.reading == Reading::All && has_deferred(previous) {
            return Ok(None);
        }
        changed.extend(deferral::next_part(previous, self.reading));
        let Some(inside) = roots::of(previous, changed) else { return Ok(None) };
        let tracked = Tracked::new(self.root, self.batch.store(), self.git, self.since);
        let walk = Walk { rules: self.rules, previous, tracked: &tracked, deadline };
        let Ok(found_inside) = walk.only(self.root, &inside) else { return Ok(None) };
        let mut found = self.walk_outside(&walk);
        found.extend(found_inside);
        priority::thin_crowds(self.root, previous, &mut found);
        deferral::defer(previous, self.reading, &mut found);
        let bytes: u64 =
            found.iter().filter(|it| it.is_file_to_read()).map(|it| it.stat.size).sum();
        if previous.bytes() + bytes > self.rules.largest_workspace {
            return Ok(None);
        }
        let closed = closed_folders(&found);
        let cache = (found.len() > WORTH_THE_CACHE.0 || bytes > WORTH_THE_CACHE.1).then(load_cache);
        let entries = self.read_all(found, previous, cache.as_ref(), deadline, progress)?;
        let mut cache = cache.filter(|_| self.reading == Reading::NextPart);
        cache.iter_mut().for_each(|cache| cache.update(&entries, false));
        let (mut later, open_files) = (previous.clone(), open_files(&entries));
        later.replace(&[self.outside, &inside].concat(), without_orphans(entries).collect());
        let snapshot =
            with_entries(later, closed.iter().flat_map(|it| previous.under(it)).collect());
        Ok(previous.check().is_ok().then_some(Captured { snapshot, open_files, cache }))
    }

    /// One that cannot be reached is simply not captured.
    fn walk_outside(&self, walk: &Walk) -> Vec<Found> {
        let each = self.outside.iter().map(|root| walk.only(self.root, std::slice::from_ref(root)));
        each.flatten().flatten().collect()
    }

    fn read_all(
        &self,
        found: Vec<Found>,
        previous: &Snapshot,
        cache: Option<&StatCache>,
        deadline: Instant,
        progress: Progress,
    ) -> Result<Vec<(RelPath, Live)>, StoreError> {
        let mut lives = map_all(&found, 1024, |entry| entry.without_reading(previous, cache));
        let mut unread: Vec<usize> = (0..found.len()).filter(|&at| lives[at].is_none()).collect();
        priority::order(self.root, previous, &found, &mut unread);
        let (done, total) = (AtomicU64::new(0), unread.len() as u64);
        let read = |&at: &usize| {
            progress(done.fetch_add(1, Ordering::Relaxed), total);
            Ok((at, self.read(&found[at], deadline)?))
        };
        let read: Result<Vec<_>, StoreError> = if unread.len() < WORTH_THREADS {
            unread.iter().map(read).collect()
        } else {
            self.batch
                .flushing_meanwhile(unread.len(), || unread.iter().par_bridge().map(read).collect())
        };
        read?.into_iter().for_each(|(at, live)| lives[at] = Some(live));
        progress(total, total);

        let paths = found.into_iter().map(|entry| entry.path);
        let mut entries: Vec<(RelPath, Live)> = paths.zip(lives.into_iter().flatten()).collect();
        database::settle(self, &mut entries)?;
        Ok(entries)
    }

    fn read(&self, entry: &Found, deadline: Instant) -> Result<Live, StoreError> {
        if entry.stat.kind == Kind::File && Instant::now() >= deadline {
            return Ok(entry.as_live(entry.left_out(Omission::OutOfTime)));
        }
        self.read_path(&entry.path)
    }

    fn read_path(&self, path: &RelPath) -> Result<Live, StoreError> {
        live::read_listed(self.root, path, self.batch, self.rules.largest_file)
    }

    /// Captures only `paths` and the folders above them, and moves the baseline on.
    pub fn paths(
        &self,
        baseline: &mut Baseline,
        paths: &[RelPath],
    ) -> Result<Vec<Change>, StoreError> {
        let mut wanted = BTreeSet::new();
        for path in paths {
            // The folders above one that is there are there too.
            for folder in path.ancestors() {
                if !wanted.insert(folder) {
                    break;
                }
            }
        }
        wanted.extend(paths.iter().cloned());
        let look = |path: &RelPath| {
            let node = match self.rules.omits_named(self.root, path) {
                Some(why) => Node::Uncovered(why),
                None => live::read_path(self.root, path, self.batch, self.rules.largest_file)?.node,
            };
            Ok((path.clone(), node))
        };
        let seen = map_all(&Vec::from_iter(wanted), 64, look)
            .into_iter()
            .collect::<Result<Vec<_>, StoreError>>()?;
        let folders = seen.iter().filter(|(_, node)| node.is_dir()).map(|(path, _)| path.clone());
        let rebuildable: Vec<_> =
            folders.filter(|path| rules::is_rebuildable_at(self.root, path)).collect();
        Ok(baseline.advance_paths(seen, &rebuildable))
    }
}

/// Drops the changes that only come of one capture having read a file, and the other not.
/// `since` is just before the earlier of the two began.
pub fn confirm(root: &Dir, changes: &mut Vec<Change>, since: i128) {
    let stat =
        |path: &RelPath| root.descend(path.parent().as_bytes()).ok()?.stat(path.name()).ok()?;
    changes.retain(|Change { path, before, after, .. }| match (before, after) {
        (Node::Unread { why, .. }, Node::File { .. }) => {
            stat(path).is_none_or(|now| Node::unread(&now, *why) != *before)
        }
        (Node::File { content, meta, .. }, Node::Unread { id, mode, .. }) => {
            (content.size, meta.mode) != (id.size, *mode)
                || stat(path).is_none_or(|now| now.changed >= since)
        }
        _ => true,
    });
}

fn closed_folders(found: &[Found]) -> Vec<RelPath> {
    found.iter().filter(|entry| entry.is_closed).map(|entry| entry.path.clone()).collect()
}

fn open_files(entries: &[(RelPath, Live)]) -> Vec<RelPath> {
    entries.iter().filter(|(_, live)| live.is_open).map(|(path, _)| path.clone()).collect()
}

fn with_entries(mut snapshot: Snapshot, mut entries: Vec<(&RelPath, &Node)>) -> Snapshot {
    if !entries.is_empty() {
        entries.sort_by_key(|(path, _)| *path);
        snapshot.replace(
            &[],
            entries.into_iter().map(|(path, node)| (path.clone(), node.clone())).collect(),
        );
    }
    snapshot
}

/// Drops entries whose folder turned into something else between the walk and the read.
fn without_orphans(entries: Vec<(RelPath, Live)>) -> impl Iterator<Item = (RelPath, Node)> {
    let mut last_leaf: Option<RelPath> = None;
    entries.into_iter().filter_map(move |(path, live)| {
        if last_leaf.as_ref().is_some_and(|leaf| path.starts_with(leaf)) {
            return None;
        }
        last_leaf = (!live.node.is_dir()).then(|| path.clone());
        Some((path, live.node))
    })
}
