//! Keeping a command's changes to the project's protected files out of sight until they are judged.
//!
//! The person's agent and editor reload these files as they change. So a command writes to a file
//! with no name, which takes the real one's place only if the person already had that version.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::time::Instant;

use glassbox_model::random;
use glassbox_sys::dir::through;
use glassbox_sys::dir::{self, Stat};
use rustix::fs::{self, AtFlags, CWD, MemfdFlags, Mode, OFlags};
use rustix::io::Errno;

use super::Guard;
use super::areas::{AreaKind, Concern};
use super::entry::{Entry, LARGEST_FILE, locate};
use super::list::When;
use super::set_aside::Correction;

/// Each holds a descriptor.
const MOST_DRAFTS: usize = 500;

#[derive(Default)]
pub struct Drafts(BTreeMap<PathBuf, Draft>);

pub enum Draft {
    /// The command may still be writing to it.
    Open(File),
    /// It has been judged, and waits for the person.
    Rejected(File),
    Link(Vec<u8>),
    /// The command has been told that the file is gone. Git and others remove before they write.
    Removal,
}

fn entry_of(mut file: &File) -> io::Result<Entry> {
    file.rewind()?;
    Entry::of_file(file, Stat::of(file)?, LARGEST_FILE)
}

impl Guard {
    pub fn takes_drafts_of(&self, path: &Path) -> bool {
        let is_state = |area: &super::Area| matches!(area.kind, AreaKind::AgentState(_));
        !self.areas.area_of(path).is_some_and(is_state)
            && self.areas.protection(path).is_some_and(|it| {
                it.is_at_top
                    && matches!(it.concern, Concern::Listed(When::Always) | Concern::GitHook)
            })
    }

    pub fn has_open_drafts(&self) -> bool {
        self.drafts.0.values().any(|draft| matches!(draft, Draft::Open(_)))
    }

    /// The file that the command believes to be at `path`.
    fn current(&self, path: &Path) -> io::Result<Option<File>> {
        match self.drafts.0.get(path) {
            Some(Draft::Open(file) | Draft::Rejected(file)) => File::open(through(file)).map(Some),
            Some(Draft::Link(_)) => Err(Errno::LOOP.into()),
            Some(Draft::Removal) => Ok(None),
            None => {
                let (folder, name) = locate(path)?;
                folder.stat(name)?.map(|_| Ok(folder.open_file(name)?.0)).transpose()
            }
        }
    }

    /// Stands in for opening `path` to write. `mode` has the command's umask applied.
    pub fn open_draft(&mut self, path: &Path, flags: OFlags, mode: Mode) -> io::Result<File> {
        if flags.contains(OFlags::CREATE | OFlags::EXCL) && self.seems_to_exist(path) {
            return Err(Errno::EXIST.into());
        }
        let old = self.current(path)?;
        if old.is_none() && !flags.contains(OFlags::CREATE) {
            return Err(Errno::NOENT.into());
        }
        let nameless = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let new = fs::openat(locate(path)?.0, ".", nameless, Mode::RWXU)
            .or_else(|_| fs::memfd_create("draft", MemfdFlags::CLOEXEC));
        let mut new = File::from(new?);
        let held = File::open(through(&new))?;
        let mode = old.as_ref().map_or(Ok(mode.bits()), |old| Stat::of(old).map(|it| it.mode))?;
        dir::set_mode(&new, mode & 0o777)?;
        if let Some(mut old) = old.filter(|_| !flags.contains(OFlags::TRUNC)) {
            io::copy(&mut old, &mut new)?;
            new.rewind()?;
        }
        fs::fcntl_setfl(&new, flags & OFlags::APPEND)?;
        self.propose(path, Draft::Open(held))?;
        Ok(new)
    }

    /// `None` unless `path` has a draft that is a file.
    pub fn set_mode_of_draft(&self, path: &Path, mode: u32) -> Option<io::Result<()>> {
        match self.drafts.0.get(path)? {
            Draft::Open(file) | Draft::Rejected(file) => Some(dir::set_mode(file, mode & 0o777)),
            Draft::Link(_) | Draft::Removal => None,
        }
    }

    pub fn seems_to_exist(&self, path: &Path) -> bool {
        self.drafts
            .0
            .get(path)
            .map_or_else(|| path.symlink_metadata().is_ok(), |it| !matches!(it, Draft::Removal))
    }

    pub fn propose(&mut self, path: &Path, draft: Draft) -> io::Result<()> {
        if matches!(draft, Draft::Removal) && path.symlink_metadata().is_err() {
            self.drafts.0.remove(path);
        } else {
            self.check_room_for(path)?;
            self.drafts.0.insert(path.into(), draft);
        }
        Ok(())
    }

    pub fn check_room_for(&self, path: &Path) -> io::Result<()> {
        let has_room = self.drafts.0.len() < MOST_DRAFTS || self.drafts.0.contains_key(path);
        if has_room { Ok(()) } else { Err(Errno::ACCESS.into()) }
    }

    /// For a rename of a file that exists only as a draft.
    pub fn take_draft(&mut self, path: &Path) -> Option<File> {
        let file = self.current(path).ok().flatten().filter(|_| path.symlink_metadata().is_err());
        self.drafts.0.remove(path).and(file)
    }

    pub fn has_removals_under(&self, folder: &Path) -> bool {
        self.drafts
            .0
            .iter()
            .any(|(path, it)| matches!(it, Draft::Removal) && path.starts_with(folder))
    }

    /// Judges the drafts that are finished.
    pub fn publish_drafts(&mut self) {
        for (path, draft) in std::mem::take(&mut self.drafts.0) {
            let left = match draft {
                Draft::Open(file) if !glassbox_sys::writers::any(&file) => {
                    let is_published = entry_of(&file).is_ok_and(|entry| {
                        self.may_replace(&path, &entry)
                            && (self.announce)(&path)
                            && publish(&path, &file, &entry).is_ok()
                    });
                    (!is_published).then_some(Draft::Rejected(file))
                }
                Draft::Link(target) => {
                    let entry = Entry::Link(target.clone());
                    let write =
                        || locate(&path).and_then(|(folder, name)| entry.write(&folder, name));
                    let is_published = self.may_replace(&path, &entry)
                        && (self.announce)(&path)
                        && write().is_ok();
                    (!is_published).then_some(Draft::Link(target))
                }
                other => Some(other),
            };
            self.drafts.0.extend(left.map(|draft| (path, draft)));
        }
    }

    fn may_replace(&mut self, path: &Path, entry: &Entry) -> bool {
        let _turn = self.take_turn();
        self.remember(vec![path.into()], true);
        let original = self.baseline.originals.get(path).cloned().unwrap_or(Entry::Absent);
        if entry.is_like(&original) {
            return true;
        }
        let is_the_persons = self.is_the_persons(path, entry);
        if let Some(commits) = self.commits.get_mut().as_mut().filter(|_| is_the_persons) {
            commits.keep(path, &original, &self.areas);
        }
        is_the_persons
    }

    /// Git has saved its index, so it is not about to write again what it has removed. Whether a
    /// commit accounts for the removal is checked once git has moved `HEAD` too.
    pub fn carry_out_removals(&mut self) {
        let removals = self.drafts.0.iter().filter(|(_, draft)| matches!(draft, Draft::Removal));
        for path in removals.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            let mut commits = self.commits.get_mut().as_mut();
            if let Some((commits, journals)) = commits.as_mut().zip(self.journals.as_ref())
                && let Ok(entry) = Entry::read(&path, LARGEST_FILE)
                && journals.is_approved(&path, &entry)
            {
                commits.adopt(&path, &entry, &self.areas);
            }
            if !commits.is_some_and(|it| it.has_ever_held(&path, &self.areas)) {
                continue;
            }
            let _turn = self.take_turn();
            self.remember(vec![path.clone()], true);
            if (self.announce)(&path)
                && locate(&path).and_then(|(folder, name)| folder.remove_file(name)).is_ok()
            {
                self.drafts.0.remove(&path);
                self.last_removal = Some(Instant::now());
                for folder in path.ancestors().skip(1).take_while(|it| self.takes_drafts_of(it)) {
                    let is_empty =
                        std::fs::read_dir(folder).is_ok_and(|mut it| it.next().is_none());
                    if is_empty && (self.announce)(folder) {
                        let _ = locate(folder).and_then(|(above, name)| above.remove_dir(name));
                    }
                }
            }
        }
    }

    /// The protected files that a branch would lose a version of, if git renamed this lock file.
    pub fn reverted_by(&mut self, lock_file: &Path) -> Vec<PathBuf> {
        let drafted: Vec<_> = self.drafts.0.keys().map(PathBuf::as_path).collect();
        let commits = self.commits.get_mut().as_ref();
        let is_accepted = |path: &Path, entry: &Entry| {
            self.journals.as_ref().is_some_and(|journals| journals.is_approved(path, entry))
        };
        commits.and_then(|it| it.reverted_by(lock_file, &drafted, is_accepted)).unwrap_or_default()
    }

    /// Hands the drafts that are left to the person. While the command `is_running`, those that it
    /// has open stay.
    pub fn reject_drafts(&mut self, is_running: bool, is_late: bool) -> Vec<super::PutBack> {
        let mut corrections = Vec::new();
        let is_over =
            |_: &PathBuf, draft: &mut Draft| !(is_running && matches!(draft, Draft::Open(_)));
        for (path, draft) in self.drafts.0.extract_if(.., is_over) {
            let Some(area) = self.areas.area_of(&path) else { continue };
            self.commits.get_mut().iter().for_each(|commits| commits.note_rejected(&path));
            let is_hook =
                self.areas.protection(&path).is_some_and(|it| it.concern == Concern::GitHook);
            let is_new_hook = is_hook && !path.exists();
            corrections.push(Correction::of_draft(area, &path, |folder, name| match &draft {
                Draft::Open(file) | Draft::Rejected(file) => {
                    let mut copy = folder.create_file(name)?;
                    io::copy(&mut File::open(through(file))?, &mut copy)?;
                    let mode = Stat::of(file)?.mode & 0o777;
                    // An installer that could not `stat` its new hook never came to its `chmod`.
                    let is_script = is_new_hook && entry_of(file)?.bytes().starts_with(b"#!");
                    let to_run = if is_script { (mode & 0o444) >> 2 } else { 0 };
                    dir::set_mode(&copy, mode | to_run).map(|()| true)
                }
                Draft::Link(target) => folder.create_symlink(name, target).map(|()| true),
                Draft::Removal => Ok(false),
            }));
        }
        let _turn = (!corrections.is_empty()).then(|| self.take_turn());
        super::set_aside::conclude(corrections, self.journals.as_ref(), is_late)
    }
}

/// The very inode if that can be done, because git has noted it in its index.
fn publish(path: &Path, draft: &File, entry: &Entry) -> io::Result<()> {
    let (folder, name) = locate(path)?;
    let temporary = format!(".glassbox-{}", hex::encode(random::<8>()?));
    let is_linked = Stat::of(draft)?.links == 0
        && fs::linkat(CWD, through(draft), &folder, &temporary, AtFlags::SYMLINK_FOLLOW).is_ok();
    // From here on it has a name, and no command can open it by its descriptor.
    let is_intact = is_linked
        && Stat::of(draft)?.links == 1
        && !glassbox_sys::writers::any(draft)
        && entry_of(draft)? == *entry;
    if is_intact && folder.rename(temporary.as_bytes(), &folder, name).is_ok() {
        return Ok(());
    }
    let _ = folder.remove_file(temporary.as_bytes());
    entry.write(&folder, name)
}
