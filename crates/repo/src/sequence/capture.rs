//! Adding a capture to the sequence.

use std::collections::BTreeSet;
use std::io;
use std::time::Instant;

use glassbox_history::capture::{Capture, Captured, Reading, StatCache, has_deferred};
use glassbox_history::{Baseline, Batch, Change, Node, Omission, Snapshot};
use glassbox_model::{IoContext, RelPath, Uncovered};
use glassbox_sys::dir::Dir;
use jiff::{SignedDuration, Timestamp};

use super::sharing::once_each;
use super::state::WatchPosition;
use super::{Sequence, left_out, uncovered_in};
use crate::secrets::is_env_file;
use crate::{Project, Result};

const STAT_CACHE: &str = "stat-cache";
/// Some changes reach no watch, such as those made through a hard link elsewhere.
const SCAN_EVERY: SignedDuration = SignedDuration::from_mins(5);
/// File times lag the clock by up to this many nanoseconds.
pub const CLOCK_STEP: i128 = 20_000_000;

/// A whole capture that is under way.
struct Scan<'s> {
    project: &'s Project,
    deadline: Instant,
    began: i64,
    outside: Vec<RelPath>,
    /// Write logs that had ended before it began.
    ended: Vec<String>,
}

fn now() -> i64 {
    Timestamp::now().as_nanosecond() as i64
}

impl Sequence<'_> {
    /// Captures the whole workspace: what a watcher says has changed, or else by a scan.
    pub fn scan(&mut self, project: &Project, deadline: Instant) -> Result<()> {
        let watched = self.baseline.as_ref().map(|baseline| baseline.watched.clone());
        match self.try_scan(project, deadline) {
            // The step that fills a disk is one that people will want to undo.
            Err(error) if error.is_for_lack_of_room() => {
                self.store.release_reserve();
                self.state.watched = watched.map_or(self.state.watched.clone(), Vec::from_iter);
                self.baseline = None;
                self.try_scan(&project.for_a_full_disk(), deadline)
            }
            scanned => scanned,
        }
    }

    fn try_scan(&mut self, project: &Project, deadline: Instant) -> Result<()> {
        let ended = self.ended_logs();
        let outside = self.outside().into_iter().filter(|root| project.can_capture(root)).collect();
        let scan = Scan { project, deadline, began: now(), outside, ended };
        let watch = self.state.watch.take().filter(|watch| {
            // With a step open, what a scan found late would be blamed on it.
            let is_due = self.state.open.is_empty()
                && Timestamp::now().duration_since(watch.scanned) > SCAN_EVERY;
            watch.rules == project.rules.fingerprint && !self.state.suspect && !is_due
        });
        let since = watch.as_ref().map(|watch| &watch.cursor);
        let reported = self.repo.ask_watcher(&self.state_dir, since);
        let (cursor, changed) = reported.map(|it| (it.cursor, it.changed)).unzip();
        let scanned = match watch.zip(changed.flatten()) {
            Some((watch, changed)) if self.capture_changes(&scan, &changed)? => watch.scanned,
            _ => self.capture_everything(&scan).map(|()| Timestamp::now())?,
        };
        let rules = project.rules.fingerprint.clone();
        self.state.watch = cursor.map(|cursor| WatchPosition { cursor, rules, scanned });
        Ok(())
    }

    fn capture<'c>(
        &self,
        project: &'c Project,
        root: &'c Dir,
        batch: &'c Batch,
        outside: &'c [RelPath],
    ) -> Capture<'c> {
        let (rules, git) = (&project.rules, &project.git);
        let since = i128::from(self.state.scanned_at.0) - CLOCK_STEP;
        let reading = if self.repo.can_defer() { project.reading } else { Reading::All };
        Capture { root, rules, batch, git, outside, since, reading }
    }

    /// Returns whether that was enough.
    fn capture_changes(&mut self, scan: &Scan, changed: &[RelPath]) -> Result<bool> {
        let (baseline, batch) = (self.take_baseline(false)?, self.store.batch());
        let load_cache =
            || StatCache::load(&self.state_dir.file(STAT_CACHE), self.repo.data.keys());
        let progress = |done, total| self.repo.listener.progress("Capturing", "files", done, total);
        let changed = [changed, &self.state.open_files].concat();
        let later = match (&baseline.snapshot, Dir::open_resolved(&self.workspace)) {
            (Some(previous), Ok(root)) => self
                .capture(scan.project, &root, &batch, &scan.outside)
                .changes(previous, changed, load_cache, scan.deadline, &progress)?,
            _ => None,
        };
        let Some(mut later) = later else {
            self.baseline = Some(baseline);
            return Ok(false);
        };
        let cache = later.cache.take();
        self.move_on(scan, baseline, batch, later)?;
        // Without it the next whole capture is only slower.
        let _ = cache.map(|cache| cache.save(&self.state_dir.file(STAT_CACHE)));
        Ok(true)
    }

    fn capture_everything(&mut self, scan: &Scan) -> Result<()> {
        let (baseline, cache_file) = (self.take_baseline(true)?, self.state_dir.file(STAT_CACHE));
        let mut cache = StatCache::load(&cache_file, self.repo.data.keys());
        if self.state.suspect {
            cache.forget();
        }
        let batch =
            if self.state.suspect { self.store.distrustful_batch() } else { self.store.batch() };
        let (nothing, listener) = (Snapshot::default(), self.repo.listener);
        let previous = baseline.snapshot.as_ref().unwrap_or(&nothing);
        let progress = |done, total| listener.progress("Capturing", "files", done, total);
        let later = match Dir::open_resolved(&self.workspace) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Captured { snapshot: Snapshot::default(), open_files: Vec::new(), cache: None }
            }
            root => self
                .capture(scan.project, &root.at("open", &*self.workspace)?, &batch, &scan.outside)
                .everything(previous, &mut cache, scan.deadline, &progress)?,
        };
        if previous.check().is_err() {
            // A page has only now proved unreadable, which the next attempt reports as a loss.
            self.baseline = Some(baseline);
            return self.capture_everything(scan);
        }
        self.move_on(scan, baseline, batch, later)?;
        self.state.suspect = false;
        // Without it the next capture is only slower.
        let _ = cache.save(&cache_file);
        Ok(())
    }

    fn move_on(
        &mut self,
        scan: &Scan,
        mut baseline: Baseline,
        batch: Batch,
        later: Captured,
    ) -> Result<()> {
        let (earlier, end) = (baseline.snapshot.clone().unwrap_or_default(), now());
        self.announce_omissions(&earlier, &later.snapshot);
        self.repo.note_deferred(has_deferred(&later.snapshot));
        let uncovered = once_each(uncovered_in(&earlier).chain(uncovered_in(&later.snapshot)));
        let changes = baseline.advance(later.snapshot);
        earlier.check()?;
        if changes.iter().any(|it| is_env_file(&it.path)) {
            // Failing that, the search that is made each minute finds it.
            let _ = crate::vault(&self.repo.data, &self.workspace).expect_new_files();
        }
        let logged = self.read_logs();
        self.note_state_of_logs(&logged);
        let logged_since = (&logged[..], scan.began.into());
        let owned =
            self.find_owners(scan.project, &batch, (&earlier, &baseline), logged_since, changes)?;
        self.conclude(baseline, batch, owned, uncovered)?;
        (self.state.scanned_at, self.state.open_files) = ((scan.began, end), later.open_files);
        self.has_scanned = true;
        self.advance_logs(&logged, scan.began.into(), &scan.ended)
    }

    /// Captures only `paths`. Returns those that could not be captured.
    pub fn look_at(&mut self, project: &Project, paths: &[RelPath]) -> Result<Vec<Uncovered>> {
        if self.logs_mention(paths) {
            self.scan(project, project.deadline())?;
        }
        let mut baseline = self.take_baseline_for(paths)?;
        let root = Dir::open_resolved(&self.workspace).at("open", &*self.workspace)?;
        let batch = self.store.distrustful_batch();
        let changes = self.capture(project, &root, &batch, &[]).paths(&mut baseline, paths)?;
        let uncovered = paths.iter().filter_map(|path| match baseline.watched.get(path)? {
            Node::Uncovered(why) => {
                Some(Uncovered { path: path.to_string(), reason: why.to_string() })
            }
            _ => None,
        });
        let uncovered = uncovered.collect();
        self.note_state_of_logs(&self.read_logs());
        let ends = (&Snapshot::default(), &baseline);
        let owned = self.find_owners(project, &batch, ends, (&[], 0), changes)?;
        self.conclude(baseline, batch, owned, BTreeSet::new())?;
        Ok(uncovered)
    }

    /// Moves the baseline past changes that have a receipt already.
    pub fn absorb(&mut self, changes: &[Change]) -> Result<()> {
        let paths: Vec<_> = changes.iter().map(|change| change.path.clone()).collect();
        let mut baseline = self.take_baseline_for(&paths)?;
        baseline.advance_paths(
            changes.iter().map(|change| (change.path.clone(), change.after.clone())).collect(),
            &[],
        );
        self.conclude(baseline, self.store.batch(), Vec::new(), BTreeSet::new())
    }

    /// Tells of paths that a person would expect to be covered, the first time that they are not.
    fn announce_omissions(&self, previous: &Snapshot, snapshot: &Snapshot) {
        use Omission::{BusyDatabase, OutOfTime, TooDeep, Unreadable};
        // A file that is only unread is saved when it has to be.
        let is_new = |(path, why, _): &(RelPath, Omission, usize)| match why {
            OutOfTime => !snapshot.get(path).is_known(),
            BusyDatabase | TooDeep | Unreadable => {
                previous.listed(path).is_none_or(Node::is_covered)
            }
            _ => false,
        };
        let newly_left_out: Vec<_> =
            left_out::outline(snapshot).into_iter().filter(is_new).collect();
        for (path, why, _) in newly_left_out.iter().take(3) {
            self.repo.listener.warn(&format!("undo does not cover {path}: {why}"));
        }
        if let Some(more) = newly_left_out.len().checked_sub(3).filter(|more| *more > 0) {
            self.repo.listener.warn(&format!("nor {more} more; `glassbox status` lists them"));
        }
    }
}
