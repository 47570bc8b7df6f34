//! Keeping a command's write log, and saving what it is about to destroy.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use glassbox_model::{Encryption, RelPath, Workspace};
use glassbox_rescue::FileId;
use glassbox_sys::dir::{Dir, Kind, Stat};
use glassbox_sys::durable;
use glassbox_sys::lock::{Access, Lock};

use super::open_files::{IsOwn, OpenFiles, Opening};
use super::versions::{Harm, Place, files_under};
use super::{COVERAGE, Coverage, Entry, Event, LABEL, Version, WriteLog};
use crate::frames;

/// How many bytes of files a log takes in between two captures.
const ROOM: u64 = 32 << 20;
/// File times move in steps of up to this many nanoseconds.
const CLOCK_STEP: i128 = 20_000_000;

/// The longest that the command's calls wait while closed files are looked at.
const TURN: Duration = Duration::from_millis(4);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    Routine,
    /// It has left other processes running.
    CommandEnded,
    LastProcessEnded,
}

/// A file that could not be saved, so the call that would destroy it has to be refused.
pub struct Unsaved {
    pub path: RelPath,
    pub cause: io::Error,
}

/// A path that the command may still be writing to.
struct Held {
    found: Option<Stat>,
    /// It is not looked at before then, since a call that was let continue may not have been made.
    due: Instant,
    since: Instant,
    opening: Opening,
    /// It is one of the command's standard streams, which its caller has open too.
    is_inherited: bool,
    /// The log has a later version than `found`, so it needs the last one even if that is the same.
    is_logged_anew: bool,
}

impl Held {
    /// The command has only just made it, so no one else knows of it.
    fn is_temporary(&self) -> bool {
        self.found.is_none() && self.since.elapsed() < Duration::from_millis(250)
    }
}

pub struct Recorder {
    log: WriteLog,
    file: Lock,
    workspace: Workspace,
    root: Dir,
    /// The command is a whole agent, so what it made in one step matters in the next.
    spans_steps: bool,
    folder: Dir,
    /// When the folder of logs had last changed, if that is long enough ago to rely on.
    folder_time: Option<i128>,
    coverage: Coverage,
    coverage_file: Option<Stat>,
    has_company: bool,
    has_doubted: bool,
    room: u64,
    held: HashMap<RelPath, Held>,
    open_files: OpenFiles,
    /// How the command left the paths that it is done with.
    left: HashMap<RelPath, Stat>,
    /// Files that no capture holds, and folders with such files, that it has moved.
    moved_files: HashSet<FileId>,
    moved_folders: Vec<RelPath>,
    /// Folders for packages or builds that it has made since the latest capture. All in them is its own.
    new_packages: Vec<RelPath>,
    /// Each as where it is now, and where it came from.
    moved_in: Vec<(RelPath, RelPath)>,
}

/// Whether a folder is for a project's Node packages, or for a virtual environment's.
fn will_be_skipped(folder: &Path) -> bool {
    let has_marker = |levels_up, name| {
        folder.ancestors().nth(levels_up).is_some_and(|above| above.join(name).is_file())
    };
    (folder.ends_with("node_modules") && has_marker(1, "package.json"))
        || (folder.ends_with("site-packages") && has_marker(3, "pyvenv.cfg"))
}

fn now() -> i128 {
    jiff::Timestamp::now().as_nanosecond()
}

impl Recorder {
    pub fn start(
        log: WriteLog,
        workspace: Workspace,
        spans_steps: bool,
        is_own: IsOwn,
    ) -> io::Result<Self> {
        durable::create_dir(&log.logs.folder)?;
        let file = durable::private().create(true).append(true).open(log.logs.file(&log.name))?;
        let mut recorder = Self {
            file: Lock::on(file, Access::Exclusive, Instant::now() + Duration::from_secs(1))?,
            root: Dir::open_resolved(workspace.root())?,
            folder: Dir::open(&log.logs.folder)?,
            log,
            workspace,
            spans_steps,
            folder_time: None,
            coverage: Coverage::default(),
            coverage_file: None,
            has_company: false,
            has_doubted: false,
            room: ROOM,
            held: HashMap::new(),
            open_files: OpenFiles::new(is_own),
            left: HashMap::new(),
            moved_files: HashSet::new(),
            moved_folders: Vec::new(),
            new_packages: Vec::new(),
            moved_in: Vec::new(),
        };
        recorder.append(Event::Started);
        recorder.refresh();
        Ok(recorder)
    }

    /// A log with an entry missing would pass for a whole one. With no log, a step is taken to have
    /// made all changes while it ran.
    fn append(&self, event: Event) {
        let bytes = self.log.logs.encode(&[Entry { time: now(), event }]);
        if bytes.and_then(|bytes| self.file.file().write_all(&bytes)).is_err() {
            self.log.logs.remove(&self.log.name);
        }
    }

    /// Learns of a newer capture, and of other commands.
    fn refresh(&mut self) {
        let time = Stat::of(&self.folder).ok().map(|stat| stat.modified);
        if time.is_some() && time == self.folder_time {
            return;
        }
        self.folder_time = time.filter(|time| now() - time > CLOCK_STEP);
        let names = self.folder.names().unwrap_or_default();
        self.has_company = names.iter().filter(|name| name.ends_with(b".log")).count() > 1;
        let file = self.folder.stat(COVERAGE.as_bytes()).ok().flatten();
        if std::mem::replace(&mut self.coverage_file, file) != file {
            let bytes = fs::read(self.log.logs.folder.join(COVERAGE)).unwrap_or_default();
            let (mut all, _) = frames::decode(&Encryption::new(&self.log.logs.key), LABEL, &bytes);
            self.coverage = all.pop().unwrap_or_default();
            (self.room, self.has_doubted) = (ROOM, false);
            self.new_packages.clear();
        }
    }

    pub fn doubt(&mut self) {
        self.refresh();
        if !std::mem::replace(&mut self.has_doubted, true) {
            self.append(Event::Doubt);
        }
    }

    /// Readers then take the log to be whole, though this process may live a little longer.
    pub fn finish(&mut self) {
        self.note_other_writers();
        self.held.clear();
        let _ = self.file.file().unlock();
    }

    pub fn has_held_paths(&self) -> bool {
        !self.held.is_empty()
    }

    /// Call it before a change to `path`, which will have been made once `delay` has passed.
    pub fn before_change(
        &mut self,
        path: &Path,
        harm: Harm,
        delay: Duration,
    ) -> Result<(), Unsaved> {
        self.refresh();
        match self.workspace.locate(path).filter(|path| self.follows(path)) {
            Some(path) => self.take(&path, harm, delay),
            None => Ok(()),
        }
    }

    /// For a standard stream that is open for writing.
    pub fn inherit(&mut self, stream: &Path, delay: Duration) -> Result<(), Unsaved> {
        self.before_change(stream, Harm::None, delay)?;
        if let Some(held) = self.workspace.locate(stream).and_then(|it| self.held.get_mut(&it)) {
            held.is_inherited = true;
        }
        Ok(())
    }

    /// An install makes thousands of files, which the next capture is going to skip.
    pub fn before_new_folder(&mut self, path: &Path, delay: Duration) -> Result<(), Unsaved> {
        self.before_change(path, Harm::None, delay)?;
        if will_be_skipped(path)
            && let Some(folder) = self.workspace.locate(path).filter(|path| self.follows(path))
        {
            self.append(Event::TookTree(folder.clone()));
            self.new_packages.push(folder);
        }
        Ok(())
    }

    fn follows(&self, path: &RelPath) -> bool {
        self.coverage.follows(path) && !self.new_packages.iter().any(|it| path.starts_with(it))
    }

    /// With `is_swap`, what is at `to` goes to `from`.
    pub fn before_move(
        &mut self,
        (from, to): (&Path, &Path),
        is_swap: bool,
        delay: Duration,
    ) -> Result<(), Unsaved> {
        self.before_change(to, if is_swap { Harm::None } else { Harm::Removal }, delay)?;
        let Some((from, to)) = self.workspace.locate(from).zip(self.workspace.locate(to)) else {
            return Ok(());
        };
        self.carry(&from, &to, delay)?;
        // Cargo makes `target` under another name, marks it as a cache, and moves it into place.
        let names = || self.root.descend(from.as_bytes()).and_then(|folder| folder.names());
        let is_new = || self.follows(&to) && Place::at(&self.root, &to).stat.is_none();
        if !is_swap && names().is_ok_and(|names| names == [b"CACHEDIR.TAG"]) && is_new() {
            self.new_packages.push(to.clone());
        }
        if is_swap { self.carry(&to, &from, delay) } else { Ok(()) }
    }

    /// Under its new name, a file that no capture holds has to be rescued as under its old.
    pub fn before_link(
        &mut self,
        (from, to): (&Path, &Path),
        delay: Duration,
    ) -> Result<(), Unsaved> {
        self.before_change(to, Harm::None, delay)?;
        let Some(source) = self.workspace.locate(from) else { return Ok(()) };
        let place = Place::at(&self.root, &source);
        let is_lacking = self.lacks(&source, &place);
        self.moved_files.extend(place.file_id().filter(|_| is_lacking));
        // Out of sight, it could be written to at any time.
        let is_followed = self.workspace.locate(to).is_some_and(|to| self.follows(&to));
        self.before_change(from, if is_followed { Harm::None } else { Harm::Append }, delay)
    }

    fn carry(&mut self, from: &RelPath, to: &RelPath, delay: Duration) -> Result<(), Unsaved> {
        let (place, is_followed) = (Place::at(&self.root, from), self.follows(to));
        let Some(stat) = place.stat else { return Ok(()) };
        self.open_files.forget(from);
        let is_old = stat.changed < self.coverage.since;
        let origin =
            self.origin_of(from).or((is_old && self.coverage.skips(from)).then(|| from.clone()));
        let is_others = !is_old && !place.is_folder() && !self.is_own(from, place.stat);
        let is_unread = origin.is_some() || is_others || self.lacks(from, &place);
        let has_unread = is_unread || (place.is_folder() && self.has_unread_in(from));
        if self.follows(from) {
            if place.is_folder() {
                self.take_others_work_in(from, is_followed, delay)?;
            }
            // Out of sight, it could be written to at any time.
            self.take(from, if is_followed { Harm::None } else { Harm::Overwrite }, delay)?;
            if place.is_folder() && has_unread && !is_followed {
                self.rescue_all_in(from)?;
            }
        }
        if place.is_folder() {
            for end in [from, to].into_iter().filter(|end| self.follows(end)) {
                self.append(Event::TookTree(end.clone()));
            }
        }
        if is_followed && has_unread {
            self.moved_files.extend(place.file_id());
            self.moved_folders.extend(place.is_folder().then(|| to.clone()));
        }
        if let Some(origin) = origin.filter(|_| is_followed) {
            self.moved_in.push((to.clone(), origin.clone()));
            self.append(Event::MovedIn { from: origin, to: to.clone() });
        }
        Ok(())
    }

    /// A folder that is moved takes with it what others have saved there since the latest capture.
    fn take_others_work_in(
        &mut self,
        top: &RelPath,
        stays_in_sight: bool,
        delay: Duration,
    ) -> Result<(), Unsaved> {
        let harm = if stays_in_sight { Harm::None } else { Harm::Overwrite };
        let mut folders = vec![top.clone()];
        while let Some(path) = folders.pop() {
            let Ok(folder) = self.root.descend(path.as_bytes()) else { continue };
            // It may be new, and the files in it could not come back without it.
            if let Some(stat) =
                Stat::of(&folder).ok().filter(|it| it.changed >= self.coverage.since)
            {
                let found = Some(Version::Folder { mode: stat.mode });
                self.append(Event::Took { path: path.clone(), found });
                self.take(&path, Harm::None, delay)?;
            }
            for name in folder.names().unwrap_or_default() {
                let entry = path.join(&name);
                let Ok(Some(stat)) = folder.stat(&name) else { continue };
                if !self.follows(&entry) {
                    continue;
                } else if stat.kind == Kind::Dir {
                    folders.push(entry);
                } else if stat.changed >= self.coverage.since && !self.is_own(&entry, Some(stat)) {
                    self.take(&entry, harm, delay)?;
                }
            }
        }
        Ok(())
    }

    fn origin_of(&self, path: &RelPath) -> Option<RelPath> {
        self.moved_in.iter().rev().find_map(|(to, from)| {
            let inside = path.below(to)?;
            Some(if inside.is_root() { from.clone() } else { from.join(inside.as_bytes()) })
        })
    }

    fn has_unread_in(&self, folder: &RelPath) -> bool {
        self.coverage.has_unread_in(folder)
            || self.moved_folders.iter().any(|moved| moved.starts_with(folder))
    }

    fn rescue_all_in(&self, folder: &RelPath) -> Result<(), Unsaved> {
        for path in files_under(&self.root, folder) {
            let place = Place::at(&self.root, &path);
            if self.lacks(&path, &place) {
                place.rescue(&self.log.logs.rescue, Harm::Overwrite).map_err(unsaved(&path))?;
            }
        }
        Ok(())
    }

    /// Whether the command made what is there, with no capture between then and now.
    fn is_own(&self, path: &RelPath, stat: Option<Stat>) -> bool {
        let is_of_this_step =
            stat.is_none_or(|it| !self.spans_steps || it.changed >= self.coverage.since);
        let is_made = match self.held.get(path) {
            Some(held) => held.found.as_ref().map(FileId::of) != stat.as_ref().map(FileId::of),
            None => stat.is_some() && self.left.get(path) == stat.as_ref(),
        };
        is_made && is_of_this_step
    }

    /// Whether the latest capture knew that it had not read what is there.
    fn lacks(&self, path: &RelPath, place: &Place) -> bool {
        let is_listed = self.coverage.is_unread(path)
            || self.moved_folders.iter().any(|folder| path.starts_with(folder));
        place.file_id().is_some_and(|id| self.moved_files.contains(&id))
            || (is_listed && !self.is_own(path, place.stat))
    }

    fn take(&mut self, path: &RelPath, harm: Harm, delay: Duration) -> Result<(), Unsaved> {
        let place = Place::at(&self.root, path);
        let (is_held, is_lacking) = (self.held.contains_key(path), self.lacks(path, &place));
        let is_newer = place.stat.is_some_and(|stat| stat.changed >= self.coverage.since)
            && !place.is_folder();
        let is_others = is_newer && !self.is_own(path, place.stat);
        // While it holds the path, another command may have written there too.
        let is_shared = is_newer
            && self.has_company
            && self.held.get(path).is_some_and(|held| !held.is_temporary());
        let found = (is_lacking || is_others || is_shared).then(|| place.version(&mut self.room));
        let found = found.flatten();
        let is_in_log = matches!(found, Some(Version::File { bytes: Some(_), .. }));
        if is_lacking || (is_others && !is_in_log) {
            place.rescue(&self.log.logs.rescue, harm).map_err(unsaved(path))?;
        }
        let is_logged_anew = is_held && found.is_some();
        if !is_held || found.is_some() {
            self.append(Event::Took { path: path.clone(), found });
        }
        let is_opening = matches!(harm, Harm::Overwrite | Harm::Append);
        if is_held && is_opening {
            self.open_files.expect_open(path, &place);
        } else if is_held {
            self.open_files.forget(path);
        }
        let since = Instant::now();
        let held = self.held.entry(path.clone()).or_insert_with(|| Held {
            found: place.stat,
            due: since,
            since,
            opening: Opening {
                had_writer: is_opening && place.is_known_to_be_open_for_writing(),
                times: 0,
            },
            is_inherited: false,
            is_logged_anew: false,
        });
        held.due = since + delay;
        // A call that does no harm may be one that creates the file.
        held.opening.times += u32::from(is_opening || place.stat.is_none());
        held.is_logged_anew |= is_logged_anew;
        Ok(())
    }

    fn note_other_writers(&mut self) {
        for (path, stat) in self.open_files.changed_by_others(&self.root) {
            self.append(Event::Shared { path, changed: stat.changed });
        }
    }

    /// Notes how the command has left the paths that it has closed, so that what a person does to
    /// them from now on is not taken for its work.
    pub fn let_go(&mut self, occasion: Occasion) {
        let (began, is_final) = (Instant::now(), occasion == Occasion::LastProcessEnded);
        let is_routine = occasion == Occasion::Routine;
        self.note_other_writers();
        let due = self.held.iter().filter(|(_, held)| !is_routine || held.due <= began);
        for path in due.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            if is_routine && began.elapsed() > TURN {
                break;
            }
            let (place, Some(held)) = (Place::at(&self.root, &path), self.held.get_mut(&path))
            else {
                continue;
            };
            // Under a name that it has given the file, the command can write to it unseen.
            let has_new_name = held.found.zip(place.stat).is_some_and(|(old, new)| {
                place.file_id().is_some() && old.inode == new.inode && new.links > old.links
            });
            let mut is_in_use = || {
                place.is_open_for_writing()
                    && (held.is_inherited || self.open_files.look_at(&path, &place, held.opening))
            };
            if !is_final && (has_new_name || is_in_use()) {
                // A server's log stays open all day, and need not be asked after so often.
                held.due = began + (held.since.elapsed() / 10).min(Duration::from_secs(1));
                continue;
            }
            let is_changed = held.found != place.stat || held.is_logged_anew;
            let left = if is_changed { place.version(&mut self.room) } else { None };
            self.held.remove(&path);
            self.open_files.forget(&path);
            match place.stat.filter(|_| is_changed) {
                Some(stat) => drop(self.left.insert(path.clone(), stat)),
                None if is_changed => drop(self.left.remove(&path)),
                None => {}
            }
            self.append(Event::Left { path: path.clone(), left });
        }
    }
}

fn unsaved(path: &RelPath) -> impl FnOnce(io::Error) -> Unsaved {
    move |cause| Unsaved { path: path.clone(), cause }
}
