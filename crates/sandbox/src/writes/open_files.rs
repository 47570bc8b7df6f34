//! Noticing that another program writes to a file which the command keeps open for writing.
//!
//! Writes through a descriptor are not trapped, so the two programs' cannot be told apart. A writer
//! that stays shows in `/proc`. One that comes and goes shows in inotify, as a close that none of the
//! command's descriptors accounts for.

use std::collections::{HashMap, HashSet};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use glassbox_model::RelPath;
use glassbox_sys::dir::{Dir, Stat};
use glassbox_sys::writers::{self, Descriptor};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use super::versions::Place;

/// A command that opens a running server's database most likely does so to write at once.
const OWN_WRITES_AFTER_OPENING: Duration = Duration::from_secs(1);

/// Tells whether a process is one of the command's.
pub type IsOwn = Box<dyn Fn(u32) -> bool + Send>;

/// How the command came to have a file open.
#[derive(Clone, Copy)]
pub struct Opening {
    /// It was open for writing before the command first opened it.
    pub had_writer: bool,
    pub times: u32,
}

pub struct OpenFiles {
    /// Made on first use, as most commands keep no file open.
    events: Option<OwnedFd>,
    files: HashMap<RelPath, OpenFile>,
    is_own: IsOwn,
}

struct OpenFile {
    watch: i32,
    since: Instant,
    /// As it was when no other program was known to have written.
    seen: Stat,
    /// The command's, at the last search of `/proc`. `None` while it has opened the file only once.
    descriptors: Option<HashSet<Descriptor>>,
    /// Since then: the command's opens for writing, less all closes after writing.
    unclosed: i32,
    /// Since the last look: anyone's opens, less their closes.
    new_opens: i32,
    /// The writer that was there first may be another user's, or in a container, and not be listed.
    has_first_writer: bool,
    has_other_writer: bool,
    had_new_writer: bool,
    is_closed: bool,
    may_be_replaced: bool,
}

impl OpenFiles {
    pub fn new(is_own: IsOwn) -> Self {
        Self { events: None, files: HashMap::new(), is_own }
    }

    /// Call it from time to time for a file that has a writer. Returns whether the command may be one.
    pub fn look_at(&mut self, path: &RelPath, place: &Place, opening: Opening) -> bool {
        let Some(stat) = place.stat else { return false };
        let is_new = !self.files.contains_key(path);
        if is_new && let Some(watch) = self.watch(place) {
            self.files.insert(path.clone(), OpenFile::new(watch, stat, opening));
        }
        let Some(file) = self.files.get_mut(path) else { return true };
        let has_new_open = std::mem::take(&mut file.new_opens) > 0;
        // A search reads all of `/proc`, so it is made only when who has the file may have changed.
        if has_new_open || (is_new && (opening.had_writer || opening.times > 1)) {
            self.search(path, !is_new);
        }
        let Some(file) = self.files.get_mut(path) else { return true };
        if !file.had_new_writer {
            file.seen = stat;
        }
        !file.is_closed
    }

    fn watch(&mut self, place: &Place) -> Option<i32> {
        if self.events.is_none() {
            self.events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        }
        let wanted =
            WatchFlags::OPEN | WatchFlags::CLOSE | WatchFlags::ATTRIB | WatchFlags::MOVE_SELF;
        let (events, path) = (self.events.as_ref()?, place.path_through_folder()?);
        inotify::add_watch(events, path, wanted | WatchFlags::DONT_FOLLOW).ok()
    }

    /// With `is_news`, a writer that was not there before may have written already.
    fn search(&mut self, path: &RelPath, is_news: bool) {
        let Some(file) = self.files.get_mut(path) else { return };
        let all = writers::descriptors(file.seen.inode).into_iter();
        let (own, mut others): (HashSet<_>, HashSet<_>) = all.partition(|it| (self.is_own)(it.pid));
        // A child of the command's that has ended since the search is no longer known as one.
        let ended = others.extract_if(|it| !it.still_writes_to(file.seen.inode)).count();
        let has_kept_all = file.descriptors.as_ref().is_none_or(|known| known.is_subset(&own));
        let has_come_and_gone = file.unclosed < 0 && has_kept_all && !own.is_empty();
        let has_come = is_news && !others.is_empty() && !file.has_other_writer;
        file.had_new_writer |= has_come_and_gone || has_come;
        file.has_first_writer &= !has_come_and_gone;
        file.has_other_writer = !others.is_empty() || file.has_first_writer;
        // With no descriptor at all, the command may have the file mapped.
        file.is_closed = own.is_empty() && file.has_other_writer;
        file.descriptors = Some(own);
        file.unclosed = file.unclosed.max(0);
        // What the command has closed meanwhile is missing from those already. But if a writer that
        // has ended was another's after all, its close is the only sign of it.
        self.read_events();
        if let Some(file) = self.files.get_mut(path) {
            file.unclosed = if ended > 0 { file.unclosed.min(0) } else { 0 };
        }
    }

    /// Call it before the command opens what is at `place` for writing.
    pub fn expect_open(&mut self, path: &RelPath, place: &Place) {
        match (self.files.get_mut(path), place.stat) {
            (Some(file), Some(stat)) if stat.inode == file.seen.inode => {
                file.unclosed += 1;
                file.is_closed = false;
            }
            _ => self.forget(path),
        }
    }

    /// Stops watching all that is at or under `top`.
    pub fn forget(&mut self, top: &RelPath) {
        for (_, file) in self.files.extract_if(|path, _| path.starts_with(top)) {
            self.events.iter().for_each(|events| _ = inotify::remove_watch(events, file.watch));
        }
    }

    /// The files that another program may have changed since the last call, each as it is now.
    pub fn changed_by_others(&mut self, root: &Dir) -> Vec<(RelPath, Stat)> {
        self.read_events();
        let closed = self.files.iter().filter(|(_, file)| file.unclosed < 0);
        for path in closed.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            if Place::at(root, &path).is_open_for_writing() {
                self.search(&path, true);
            }
        }
        let mut changed = Vec::new();
        for (path, file) in &mut self.files {
            let had_new_writer = std::mem::take(&mut file.had_new_writer);
            if !(had_new_writer || file.has_other_writer || file.may_be_replaced) {
                continue;
            }
            let Some(now) = Place::at(root, path).stat else { continue };
            let is_shared = had_new_writer
                || (file.has_other_writer && file.since.elapsed() > OWN_WRITES_AFTER_OPENING);
            if now.inode != file.seen.inode || (is_shared && now != file.seen) {
                changed.push((path.clone(), now));
            }
            (file.seen, file.may_be_replaced) = (now, false);
        }
        changed
    }

    fn read_events(&mut self) {
        let Some(events) = self.events.as_ref() else { return };
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(events, &mut buffer);
        while let Ok(event) = reader.next() {
            for file in self.files.values_mut().filter(|file| file.watch == event.wd()) {
                file.note(event.events());
            }
        }
    }
}

impl OpenFile {
    fn new(watch: i32, seen: Stat, opening: Opening) -> Self {
        Self {
            watch,
            since: Instant::now(),
            seen,
            descriptors: None,
            unclosed: 0,
            new_opens: 0,
            has_first_writer: opening.had_writer,
            has_other_writer: false,
            had_new_writer: false,
            is_closed: false,
            may_be_replaced: false,
        }
    }

    fn note(&mut self, event: ReadFlags) {
        if event.contains(ReadFlags::OPEN) {
            self.new_opens += 1;
        } else if event.intersects(ReadFlags::CLOSE_WRITE | ReadFlags::CLOSE_NOWRITE) {
            self.new_opens -= 1;
            self.unclosed -= i32::from(event.contains(ReadFlags::CLOSE_WRITE));
        } else {
            self.may_be_replaced = true;
        }
    }
}
