//! Knowing what protected paths held, and putting back what a command may not leave there.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use glassbox_sys::dir::Kind;
use glassbox_sys::lock::Lock;

use super::areas::{Areas, Concern, Depth, is_git_dir, is_named};
use super::commits::Commits;
use super::entry::{Entry, LARGEST_FILE, locate};
use super::journal::{Baseline, Journal, Journals, PutBack};
use super::judge::{Change, Originals};
use super::read_only::ReadOnly;
use super::set_aside::{self, Correction, Unlocked};

/// Past this, further originals are known by their inode and time alone.
const MOST_BYTES: u64 = 128 << 20;
/// Git changes the files first, and only then says which commit they are from.
const TIME_TO_MOVE_HEAD: Duration = Duration::from_secs(1);

pub struct Guard {
    pub(super) areas: Areas,
    pub(super) journals: Option<Journals>,
    journal: Option<Journal>,
    pub(super) baseline: Baseline,
    bytes_held: u64,
    /// In nanoseconds since the epoch.
    began: i128,
    read_only: ReadOnly,
    pub(super) commits: RefCell<Option<Commits>>,
    #[cfg(target_os = "linux")]
    pub(super) drafts: super::drafts::Drafts,
    /// Told before the guard changes a file, so that no one else is blamed. `false` if that could
    /// not be undone.
    pub announce: Box<dyn Fn(&Path) -> bool + Send>,
    /// When git was last let remove a file.
    pub(super) last_removal: Option<Instant>,
}

impl Guard {
    /// For a command whose every write is announced to the guard first.
    pub fn of_touched_paths(areas: Areas, journals: Option<Journals>) -> Self {
        let (baseline, read_only) = Default::default();
        let commits = journals.as_ref().and_then(|it| Commits::of(&areas, &it.commits));
        Self {
            areas,
            journals,
            journal: None,
            baseline,
            bytes_held: 0,
            began: jiff::Timestamp::now().as_nanosecond(),
            read_only,
            commits: commits.into(),
            #[cfg(target_os = "linux")]
            drafts: Default::default(),
            announce: Box::new(|_| true),
            last_removal: None,
        }
    }

    /// For a command whose writes cannot be followed. It answers for every change to a protected
    /// path that is not `read_only`.
    pub fn of_every_path(areas: Areas, journals: Option<Journals>, read_only: ReadOnly) -> Self {
        let mut guard = Self { read_only, ..Self::of_touched_paths(areas, journals) };
        guard.baseline.is_complete = true;
        if let Some(commits) = guard.commits.get_mut() {
            commits.begin(&guard.areas);
        }
        let (_turn, mut unlocked) = (guard.take_turn(), Unlocked::default());
        let mut paths = guard.areas.find_all(Depth::All, &mut unlocked);
        for (_, other) in guard.others() {
            paths.extend(other.originals.into_keys());
        }
        guard.remember(paths, true);
        guard
    }

    /// Does what guards that were killed had left undone.
    pub fn recover(journals: &Journals) {
        let abandoned = journals.take_turn().map(|_turn| journals.abandoned());
        for (journal, areas, baseline) in abandoned.unwrap_or_default() {
            let fresh = Self::of_touched_paths(areas, Some(journals.clone()));
            Self { journal: Some(journal), baseline, ..fresh }.finish(true);
        }
    }

    pub(super) fn take_turn(&self) -> Option<Lock> {
        self.journals.as_ref()?.take_turn().ok()
    }

    fn others(&self) -> Vec<(Areas, Baseline)> {
        self.journals.iter().flat_map(|all| all.others(self.journal.as_ref())).collect()
    }

    /// Notes what each path holds now or, if it is not `is_original`, that it held nothing.
    pub(super) fn remember(&mut self, paths: Vec<PathBuf>, is_original: bool) {
        let (others, mut new) = (self.others(), Vec::new());
        for path in paths {
            if self.baseline.originals.contains_key(&path) {
                continue;
            }
            let room = MOST_BYTES.saturating_sub(self.bytes_held).min(LARGEST_FILE);
            let entry = match known_to(&others, &path) {
                Some(entry) => entry,
                None if is_original => self.read(&path, room, &mut Unlocked::default()),
                None => Entry::Absent,
            };
            self.bytes_held += entry.bytes().len() as u64;
            self.baseline.originals.insert(path.clone(), entry.clone());
            new.push((path, entry));
        }
        // Without the journal the guard still works, for as long as it lives.
        let _ = self.write_to_journal(&new);
    }

    fn write_to_journal(&mut self, originals: &[(PathBuf, Entry)]) -> io::Result<()> {
        let Some(journals) = &self.journals else { return Ok(()) };
        if originals.is_empty() && !self.baseline.is_complete {
            return Ok(());
        }
        let journal = match self.journal.take() {
            Some(journal) => journal,
            None => journals.start(&self.areas, self.baseline.is_complete)?,
        };
        self.journal.insert(journal).note(originals)
    }

    fn read(&self, path: &Path, largest: u64, unlocked: &mut Unlocked) -> Entry {
        let read = Entry::read(path, largest).or_else(|_| {
            if let Some(area) = self.areas.area_of(path) {
                unlocked.reach(&area.root, path);
            }
            Entry::read(path, largest)
        });
        read.unwrap_or(Entry::Unread { inode: 0, changed: 0 })
    }

    /// Whether a check could find anything.
    pub fn has_work(&self) -> bool {
        self.baseline.is_complete || !self.baseline.originals.is_empty()
    }

    /// Puts back what may not stay. `is_late` says that no step is there to show the result.
    ///
    /// A check of the top alone is made while the command is at work, so it accepts nothing.
    pub fn check(&mut self, depth: Depth, is_late: bool) -> Vec<PutBack> {
        if !self.has_work() {
            return Vec::new();
        }
        let (_turn, mut unlocked) = (self.take_turn(), Unlocked::default());
        let mut paths: BTreeSet<_> = self.baseline.originals.keys().cloned().collect();
        if self.baseline.is_complete {
            paths.extend(self.areas.find_all(depth, &mut unlocked));
        }
        let originals = Known { guard: self, files: OnceCell::new() };
        let (mut corrections, mut accepted) = (Vec::new(), Vec::new());
        for head in self.stray_heads(&paths) {
            let Some(area) = self.areas.area_of(&head) else { continue };
            (self.announce)(&head);
            corrections.push(Correction::make(area, &head, &Entry::Absent, &mut unlocked));
        }
        // In order, so that a link in a folder's place is gone before the folder's files return.
        for path in paths {
            let Some(area) = self.areas.area_of(&path) else { continue };
            let before = self.baseline.originals.get(&path).unwrap_or(&Entry::Absent);
            let largest = if matches!(before, Entry::Unread { .. }) { 0 } else { LARGEST_FILE };
            let now = self.read(&path, largest, &mut unlocked);
            let protection = self.areas.protection(&path);
            if depth == Depth::Top && !protection.is_some_and(|it| it.is_at_top) {
                continue;
            }
            let is_git_at_work =
                self.last_removal.is_some_and(|it| it.elapsed() < TIME_TO_MOVE_HEAD);
            if depth == Depth::Top && now == Entry::Absent && is_git_at_work {
                continue;
            }
            let correction = protection.filter(|_| !now.is_like(before)).and_then(|protection| {
                let change =
                    Change { areas: &self.areas, path: &path, protection, before, now: &now };
                change.correction(&originals).filter(|_| !self.is_the_persons(&path, &now))
            });
            match correction {
                Some(wanted) => {
                    (self.announce)(&path);
                    corrections.push(Correction::make(area, &path, &wanted, &mut unlocked));
                    accepted.push((path, wanted));
                }
                None => accepted.push((path, now)),
            }
        }
        let put_back = set_aside::conclude(corrections, self.journals.as_ref(), is_late);
        if depth == Depth::All {
            self.accept(accepted);
        }
        put_back
    }

    /// A new `HEAD` makes git's files of a `hooks` or `config` beside it. If those were there before
    /// the command, it is the `HEAD` that has to go.
    fn stray_heads(&self, protected: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
        let is_older = |path: &Path| {
            let stat = locate(path).and_then(|(folder, name)| folder.stat(name));
            matches!(stat, Ok(Some(stat)) if stat.kind != Kind::Dir && stat.changed < self.began)
        };
        let head_of = |path: &PathBuf| {
            let before = self.baseline.originals.get(path).unwrap_or(&Entry::Absent);
            let concern = self.areas.protection(path)?.concern;
            if *before != Entry::Absent
                || !matches!(concern, Concern::GitHook | Concern::GitConfig)
                || !is_older(path)
            {
                return None;
            }
            let folder = path.ancestors().skip(1).find(|above| is_git_dir(above))?;
            let is_repository =
                |it: &Path| is_named(it, ".git") || (is_git_dir(it) && it.join("objects").is_dir());
            (!folder.ancestors().any(is_repository)).then(|| folder.join("HEAD"))
        };
        protected.iter().filter_map(head_of).filter(|head| !is_older(head)).collect()
    }

    pub(super) fn is_the_persons(&self, path: &Path, now: &Entry) -> bool {
        self.read_only.holds(path)
            || self.journals.as_ref().is_some_and(|journals| journals.is_approved(path, now))
            || self.commits.borrow_mut().as_mut().is_some_and(|it| {
                it.is_as_in_main_worktree(path, now, &self.areas)
                    || it.holds(path, now, &self.areas)
            })
    }

    /// Starts afresh from what a check has left in place.
    fn accept(&mut self, mut entries: Vec<(PathBuf, Entry)>) {
        if self.baseline.is_complete {
            entries.retain(|(_, entry)| *entry != Entry::Absent);
        } else {
            // From here on a path is the person's again, unless it can change with no further call.
            entries.retain(|(path, entry)| matches!(entry, Entry::File { .. }) && is_open(path));
        }
        if self.baseline.originals.iter().eq(entries.iter().map(|(path, entry)| (path, entry))) {
            return;
        }
        let old = self.journal.take();
        let _ = self.write_to_journal(&entries);
        if let Some(journal) = old {
            journal.finish();
        }
        self.bytes_held = entries.iter().map(|(_, entry)| entry.bytes().len() as u64).sum();
        self.baseline.originals = entries.into_iter().collect();
    }

    /// The last check, once the command's processes have ended.
    pub fn finish(&mut self, is_late: bool) -> Vec<PutBack> {
        let put_back = self.check(Depth::All, is_late);
        let Baseline { originals, is_complete } = std::mem::take(&mut self.baseline);
        // Another command may have these open, or know them by another name. A copy is beyond both.
        for (path, entry) in originals.iter().filter(|_| !is_complete) {
            let _ = locate(path).and_then(|(folder, name)| entry.write(&folder, name));
        }
        if let Some(journal) = self.journal.take() {
            journal.finish();
        }
        self.adopt_committed();
        if let Some(commits) = self.commits.get_mut() {
            commits.end();
        }
        put_back
    }

    /// Call it after a check, when the files at the top are the person's.
    fn adopt_committed(&self) {
        let mut commits = self.commits.borrow_mut();
        let Some(commits) = commits.as_mut().filter(|it| it.has_begun()) else { return };
        let (_turn, others) = (self.take_turn(), self.others());
        let with_original = |path: PathBuf| {
            let entry =
                known_to(&others, &path).or_else(|| Entry::read(&path, LARGEST_FILE).ok())?;
            Some((path, entry))
        };
        let paths = self.areas.find_all(Depth::Top, &mut Unlocked::default());
        commits.adopt_committed(paths.into_iter().filter_map(with_original).collect(), &self.areas);
    }
}

/// Whether the file can be written without naming it: through a descriptor, or another name.
fn is_open(path: &Path) -> bool {
    let opened = locate(path).and_then(|(folder, name)| folder.open_file(name));
    !opened.is_ok_and(|(file, stat)| stat.links == 1 && !glassbox_sys::writers::any(&file))
}

fn known_to(others: &[(Areas, Baseline)], path: &Path) -> Option<Entry> {
    others.iter().find_map(|(areas, baseline)| {
        let was_absent = baseline.is_complete && areas.area_of(path).is_some();
        baseline.originals.get(path).cloned().or(was_absent.then_some(Entry::Absent))
    })
}

/// The originals of every protected file, which are read only if a copy of one may have been made.
struct Known<'k> {
    guard: &'k Guard,
    files: OnceCell<Vec<PathBuf>>,
}

impl Originals for Known<'_> {
    fn had(&self, concern: Concern, name: &OsStr, entry: &Entry) -> bool {
        let Guard { areas, baseline, .. } = self.guard;
        let files = self.files.get_or_init(|| {
            let untouched = if baseline.is_complete {
                Vec::new()
            } else {
                areas.find_all(Depth::All, &mut Unlocked::default())
            };
            baseline.originals.keys().cloned().chain(untouched).collect()
        });
        let others = self.guard.others();
        // A git folder that has moved away no longer shows what its files were.
        let is_alike = |path: &&PathBuf| {
            path.file_name() == Some(name)
                && areas.protection(path).is_none_or(|it| it.concern == concern)
        };
        files.iter().filter(is_alike).any(|path| {
            let original = baseline.originals.get(path).cloned();
            let original = original.or_else(|| known_to(&others, path));
            let original = original.or_else(|| Entry::read(path, LARGEST_FILE).ok());
            match (original, entry) {
                (Some(Entry::File { bytes: had, .. }), Entry::File { bytes, .. }) => had == *bytes,
                (original, link) => original.as_ref() == Some(link),
            }
        })
    }

    fn moved_configs(&self) -> Vec<u8> {
        let mut text = Vec::new();
        for (path, entry) in &self.guard.baseline.originals {
            let is_config = path.ends_with("config") || path.ends_with("config.worktree");
            if is_config && path.symlink_metadata().is_err() {
                text.extend([entry.bytes(), b"\n"].concat());
            }
        }
        text
    }
}
