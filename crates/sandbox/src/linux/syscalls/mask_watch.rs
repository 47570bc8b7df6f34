//! Keeping mounts over `.env` files while a command runs.
//!
//! The person may add, edit or replace one while it runs. Inotify tells of that, and its events are
//! taken in before any trapped call, so a program that starts afterwards finds the mask in place.

use std::collections::{HashMap, VecDeque};
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use glassbox_sys::spawn::pass_descriptor;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::SyscallHandler;
use super::masks::CLOSED_HINT;
use crate::host_tools::HostTools;
use crate::linux::masked_copies::{MaskedCopies, MaskedCopy};
use crate::plan::Plan;
use crate::secrets::Masked;
use crate::secrets::search::{Listing, is_searched};
use crate::{Access, Observation, helper};

/// Most commands are over by then, and the workspace was searched just before they began.
const BEFORE_WATCHING_ALL: Duration = Duration::from_millis(100);
/// Where there is no room for more watches, folders are listed this often.
const BETWEEN_LISTINGS: Duration = Duration::from_secs(1);

pub struct MaskWatch {
    pub events: OwnedFd,
    root: PathBuf,
    folders: HashMap<i32, PathBuf>,
    /// The files whose copies are watched for being opened.
    copies: HashMap<i32, PathBuf>,
    /// Folders to list and watch, each from a time on.
    unwatched: VecDeque<(Instant, PathBuf)>,
    /// The command's user and mount namespaces.
    namespaces: Vec<File>,
}

enum Event {
    /// With whether it is a new entry, which no mount covers.
    File(PathBuf, bool),
    Folder(PathBuf),
    CopyOpened(PathBuf),
}

impl MaskWatch {
    /// Call it before the copies are mounted.
    pub fn new(plan: &Plan, copies: &MaskedCopies) -> io::Result<Self> {
        let root = &*plan.workspace;
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        let (folders, unwatched, namespaces) = Default::default();
        let mut this = Self {
            events,
            root: root.into(),
            folders,
            copies: HashMap::new(),
            unwatched,
            namespaces,
        };
        this.watch_folder(root)?;
        for top in
            plan.env_elsewhere.folders().filter(|it| plan.layout.rule(it).access >= Access::Read)
        {
            // It may be another user's. A new file there is still masked when it is opened.
            let _ = this.watch_folder(top);
        }
        for copy in copies.all().iter() {
            this.watch_folder(copy.of.parent().unwrap_or(root))?;
            for folder in copy.of.ancestors().skip(2).take_while(|it| it.starts_with(root)) {
                this.watch_folder(folder)?;
            }
            this.watch_copy(copy)?;
        }
        Ok(this)
    }

    /// `process` is the command's first.
    pub fn attach(&mut self, process: &Path) -> io::Result<()> {
        for name in ["ns/user", "ns/mnt"] {
            self.namespaces.push(File::open(process.join(name))?);
        }
        Ok(())
    }

    /// How long it is until a folder is to be listed.
    pub fn next_due(&self) -> Option<Duration> {
        Some(self.unwatched.front()?.0.saturating_duration_since(Instant::now()))
    }

    fn watch_folder(&mut self, folder: &Path) -> Result<(), Errno> {
        let wanted = WatchFlags::CREATE | WatchFlags::MOVED_TO | WatchFlags::CLOSE_WRITE;
        let flags = wanted | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW;
        self.folders.insert(inotify::add_watch(&self.events, folder, flags)?, folder.into());
        Ok(())
    }

    fn watch_copy(&mut self, copy: &MaskedCopy) -> Result<(), Errno> {
        let watch = inotify::add_watch(&self.events, &copy.at, WatchFlags::OPEN)?;
        self.copies.insert(watch, copy.of.clone());
        Ok(())
    }

    fn read_events(&self, may_mask: impl Fn(&Path) -> bool) -> Vec<Event> {
        let (mut buffer, mut events) = ([MaybeUninit::uninit(); 4096], Vec::new());
        let mut reader = inotify::Reader::new(&self.events, &mut buffer);
        while let Ok(event) = reader.next() {
            let (what, name) = (event.events(), event.file_name().unwrap_or_default());
            let name = OsStr::from_bytes(name.to_bytes());
            if what.contains(ReadFlags::QUEUE_OVERFLOW) {
                events.push(Event::Folder(self.root.clone()));
            } else if let Some(file) = self.copies.get(&event.wd()) {
                events.push(Event::CopyOpened(file.clone()));
            } else if let Some(path) = self.folders.get(&event.wd()).map(|it| it.join(name)) {
                if what.contains(ReadFlags::ISDIR) && is_searched(name) {
                    events.extend(path.starts_with(&self.root).then_some(Event::Folder(path)));
                } else if may_mask(&path) {
                    events.push(Event::File(path, !what.contains(ReadFlags::CLOSE_WRITE)));
                }
            }
        }
        events
    }

    /// Only a process with no threads can enter the namespaces.
    fn mount(&self, source: &Path, over: &Path) -> io::Result<()> {
        let mut command = helper::command("mask");
        for namespace in &self.namespaces {
            let number = pass_descriptor(&mut command, namespace.as_fd());
            command.arg(number.to_string());
        }
        let said = HostTools::run(command.arg(source).arg(over), &[]);
        said.filter(|said| !said.is_empty()).map(drop).ok_or(io::Error::other("the mount failed"))
    }
}

impl SyscallHandler {
    /// Call it before the command starts.
    pub(super) fn begin_watching(&self, watch: &mut MaskWatch) {
        watch.unwatched.push_back((Instant::now() + BEFORE_WATCHING_ALL, watch.root.clone()));
        let files = &self.gate.secrets.files;
        if files.may_have_missed_one() {
            files.find().iter().for_each(|file| self.keep_masked(watch, &file.path, false));
        }
    }

    pub(super) fn take_in_events(&self, watch: &mut MaskWatch) {
        for event in watch.read_events(|path| self.gate.secrets.files.may_mask(path)) {
            match event {
                Event::File(path, is_new) => {
                    self.keep_masked(watch, &path, is_new);
                    if let Some(copy) = self.copies.of(&path).filter(|_| !is_new) {
                        copy.notify_watchers_later();
                    }
                }
                Event::Folder(path) => {
                    let mut folders = vec![path];
                    while let Some(folder) = folders.pop() {
                        folders.extend(self.list_and_watch(watch, &folder, true));
                    }
                }
                Event::CopyOpened(path) => {
                    if let Some(file) = self.masked(&path) {
                        let unbound = self.gate.secrets.unbound_in(&file);
                        self.reporter.report(Observation::ReadPlaceholders(unbound));
                    }
                }
            }
        }
    }

    /// One folder at a time, so that no trapped call waits for a large workspace.
    pub(super) fn watch_next_folder(&self, watch: &mut MaskWatch) {
        if let Some((due, folder)) = watch.unwatched.pop_front_if(|it| it.0 <= Instant::now()) {
            for below in self.list_and_watch(watch, &folder, false) {
                watch.unwatched.push_front((due, below));
            }
        }
    }

    /// Returns the folders in it.
    fn list_and_watch(&self, watch: &mut MaskWatch, folder: &Path, is_new: bool) -> Vec<PathBuf> {
        let is_full = watch.watch_folder(folder) == Err(Errno::NOSPC);
        let mut listing = Listing::of(folder, &watch.root);
        for file in &listing.env_files {
            self.keep_masked(watch, file, is_new);
        }
        if is_full {
            let is_listed = |below: &PathBuf| watch.unwatched.iter().any(|it| it.1 == *below);
            listing.folders.retain(|below| !is_listed(below));
            watch.unwatched.push_back((Instant::now() + BETWEEN_LISTINGS, folder.into()));
        }
        listing.folders
    }

    /// For a file that cannot be masked. An empty copy would pass for its content.
    fn close(&self, watch: &MaskWatch, path: &Path) -> io::Result<()> {
        if self.is_as_written(path) {
            return Ok(());
        }
        self.copies.forget(path);
        let warning = format!("{} is closed: {CLOSED_HINT}", path.display());
        self.reporter.report(Observation::Warning(warning));
        watch.mount("/dev/null".as_ref(), path)
    }

    fn keep_masked(&self, watch: &mut MaskWatch, path: &Path, is_new: bool) {
        // What the command has written itself is no secret from it.
        self.settle_edits(false);
        self.gate.secrets.files.note_link(path);
        let Ok(path) = path.canonicalize() else { return };
        if is_new {
            self.copies.forget(&path);
        }
        let mut mask = || {
            let masked = self.masked(&path);
            if masked.as_ref().is_some_and(Masked::is_closed) {
                return self.close(watch, &path);
            } else if self.copies.of(&path).is_some() {
                return self.update_copy(&path);
            }
            let Some(file) = masked.filter(Masked::hides_anything) else { return Ok(()) };
            let copy = self.copies.add(&path, &self.gate.secrets.text_of(&file), &self.scratch)?;
            watch.mount(&copy.at, &path)?;
            // Without it, only a hint is lost.
            let _ = watch.watch_copy(&copy);
            Ok(())
        };
        if let Some(error) = mask().err().filter(|_| path.exists()) {
            let path = path.display();
            let why =
                format!("this command was stopped, because {path} could not be masked: {error}");
            self.reporter.report(Observation::Warning(why));
            self.must_stop.store(true, Ordering::SeqCst);
        }
    }
}
