//! Noticing that another program writes to a file which the command keeps open for writing.
//!
//! Writes through a descriptor are not trapped, so the two programs' cannot be told apart. Inotify
//! shows a writer that comes and goes, and `/proc` one that stays.

use std::collections::HashMap;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use glassbox_model::RelPath;
use glassbox_sys::dir::{Dir, Stat};
use glassbox_sys::writers;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use super::versions::Place;

/// A command that opens a running server's database most likely does so to write at once.
const OWN_WRITES_AFTER_OPENING: Duration = Duration::from_secs(1);

/// Tells whether a process is one of the command's.
pub type IsOwn = Box<dyn Fn(u32) -> bool + Send>;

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
    /// The command's opens for writing, whose events are yet to be read.
    own_opens: u32,
    /// Other opens that have not been closed. Inotify does not tell readers from writers.
    other_opens: u32,
    other_opens_at_look: u32,
    needs_search: bool,
    has_other_writer: bool,
    has_lost_a_writer: bool,
    /// A writer has come since the last look.
    had_new_writer: bool,
    may_be_replaced: bool,
}

impl OpenFiles {
    pub fn new(is_own: IsOwn) -> Self {
        Self { events: None, files: HashMap::new(), is_own }
    }

    /// Call it from time to time for a file that has a writer. Returns whether the command may be
    /// one. With `had_writer`, the file was open for writing before the command opened it.
    pub fn look_at(&mut self, path: &RelPath, place: &Place, had_writer: bool) -> bool {
        let Some(stat) = place.stat else { return false };
        if !self.files.contains_key(path) {
            let Some(watch) = self.watch(place) else { return true };
            self.files.insert(path.clone(), OpenFile::new(watch, stat, had_writer));
        }
        let Some(file) = self.files.get_mut(path) else { return true };
        let before = std::mem::replace(&mut file.seen, stat);
        // A search reads all of `/proc`, so it is made only when who has the file has changed.
        let has_new_open = file.other_opens > file.other_opens_at_look;
        file.other_opens_at_look = file.other_opens;
        if !(std::mem::take(&mut file.needs_search) || has_new_open) {
            return true;
        }
        let writers = writers::processes(stat.inode);
        let own = writers.iter().filter(|pid| (self.is_own)(**pid)).count();
        // The writer that was there first may be another user's, or in a container, and not be listed.
        let is_first_still_there = had_writer && !file.has_lost_a_writer;
        file.has_other_writer = own < writers.len() || is_first_still_there;
        if file.has_other_writer && has_new_open {
            // It may have written before it was found.
            (file.seen, file.had_new_writer) = (before, true);
        }
        own > 0 || (writers.is_empty() && !had_writer)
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

    /// Call it before the command opens what is at `place` for writing.
    pub fn expect_open(&mut self, path: &RelPath, place: &Place) {
        match (self.files.get_mut(path), place.stat) {
            (Some(file), Some(stat)) if stat.inode == file.seen.inode => file.own_opens += 1,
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
        let mut changed = Vec::new();
        for (path, file) in &mut self.files {
            file.own_opens = 0;
            let had_new_writer = std::mem::take(&mut file.had_new_writer);
            if !(had_new_writer || file.has_other_writer || file.may_be_replaced) {
                continue;
            }
            let place = Place::at(root, path);
            let Some(now) = place.stat else { continue };
            // With no writer left, it was the command that closed it while a reader had it.
            let is_shared = (had_new_writer && place.is_open_for_writing())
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
    fn new(watch: i32, seen: Stat, had_writer: bool) -> Self {
        Self {
            watch,
            since: Instant::now(),
            seen,
            own_opens: 0,
            other_opens: 0,
            other_opens_at_look: 0,
            needs_search: had_writer,
            has_other_writer: false,
            has_lost_a_writer: false,
            had_new_writer: false,
            may_be_replaced: false,
        }
    }

    fn note(&mut self, event: ReadFlags) {
        if event.contains(ReadFlags::OPEN) && self.own_opens > 0 {
            self.own_opens -= 1;
        } else if event.contains(ReadFlags::OPEN) {
            self.other_opens += 1;
        } else if event.contains(ReadFlags::CLOSE_NOWRITE) {
            self.other_opens = self.other_opens.saturating_sub(1);
        } else if event.contains(ReadFlags::CLOSE_WRITE) {
            self.had_new_writer |= self.other_opens > 0;
            self.other_opens = self.other_opens.saturating_sub(1);
            self.needs_search |= self.has_other_writer;
            self.has_lost_a_writer = true;
        } else {
            self.may_be_replaced = true;
        }
    }
}
