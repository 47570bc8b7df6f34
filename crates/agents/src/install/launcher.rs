//! The copy of Glassbox that installed hooks and shims call.
//!
//! Package managers put each version in a folder of its own, and an agent skips a hook whose program
//! is gone. The copy stays where it is, and follows the program that it was made from. A script could
//! not do this job: a project can steer a shell, and plant a program on `PATH`.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use glassbox_model::{AbsPath, home_dir, resolve_existing_part};
use glassbox_sys::durable;
use glassbox_sys::lock::{Access, Lock};
use serde::{Deserialize, Serialize};

use crate::find_program;

const FOLDER: &str = ".local/lib/glassbox";
const PROGRAM: &str = "glassbox";
/// The kernel tier looks for it beside the program.
const HELPER: &str = "glassbox-trace";
const ORIGIN: &str = "origin.json";
const DRAFT: &str = "draft";
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Launcher {
    folder: PathBuf,
}

/// The program that was copied.
#[derive(PartialEq, Serialize, Deserialize)]
struct Origin {
    path: AbsPath,
    inode: u64,
    size: u64,
    /// Some package managers give every file the same time of change, so also that of its birth.
    times: [Option<SystemTime>; 2],
}

/// What a process that is starting has to do.
pub enum Start {
    GoOn,
    /// It is the copy, and this program is newer.
    Become(PathBuf),
    /// It is the copy, and Glassbox has been removed.
    Refuse,
}

impl Origin {
    fn of(path: &Path) -> io::Result<Self> {
        let found = fs::metadata(path)?;
        let times = [found.modified().ok(), found.created().ok()];
        Ok(Self { path: AbsPath(path.into()), inode: found.ino(), size: found.len(), times })
    }
}

/// `own` is this process's program. Keeps the copy up to date.
pub fn at_start(own: &Path) -> Start {
    let beside = Launcher { folder: own.parent().unwrap_or(own).into() };
    let is_the_copy = beside.origin().is_some();
    let launcher = if is_the_copy { Some(beside) } else { Launcher::of_user() };
    let Some((launcher, known)) = launcher.and_then(|it| it.origin().map(|known| (it, known)))
    else {
        return Start::GoOn;
    };
    match Origin::of(&known.path) {
        Ok(now) if is_the_copy && now != known => {
            // If this fails, each start goes by way of the old copy.
            let _ = launcher.copy(&now.path);
            Start::Become(now.path.0)
        }
        Ok(_) => Start::GoOn,
        // The one on `PATH` is not started, since a project may have put it there.
        Err(_) if is_the_copy && find_program(PROGRAM.as_ref()).is_none() => Start::Refuse,
        Err(_) if is_the_copy => Start::GoOn,
        Err(_) => {
            let _ = launcher.copy(&lasting_path(own));
            Start::GoOn
        }
    }
}

/// The link on `PATH` that leads to `program` if there is one, since an upgrade points that at the
/// new version.
pub fn lasting_path(program: &Path) -> PathBuf {
    let leads_there =
        |link: &PathBuf| link.is_absolute() && link.canonicalize().is_ok_and(|it| it == program);
    find_program(PROGRAM.as_ref()).filter(leads_there).unwrap_or(program.into())
}

impl Launcher {
    pub fn of_user() -> Option<Self> {
        Some(Self { folder: resolve_existing_part(&home_dir()?.join(FOLDER)) })
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join(PROGRAM)
    }

    /// Those that it has, or would have as a copy of `program`.
    pub fn files(&self, program: &Path) -> Vec<PathBuf> {
        let helper = program.canonicalize().map(|file| file.with_file_name(HELPER));
        let has_helper = self.folder.join(HELPER).exists() || helper.is_ok_and(|it| it.is_file());
        let names = [PROGRAM, ORIGIN].into_iter().chain(has_helper.then_some(HELPER));
        names.map(|name| self.folder.join(name)).collect()
    }

    fn origin(&self) -> Option<Origin> {
        serde_json::from_slice(&fs::read(self.folder.join(ORIGIN)).ok()?).ok()
    }

    /// The program that it takes over whenever that changes.
    pub fn followed(&self) -> Option<PathBuf> {
        Some(self.origin()?.path.0)
    }

    /// Whether it is `program`, or a copy of that as it is now.
    pub fn stands_for(&self, program: &Path) -> bool {
        let is_of = |known: Origin| {
            known.path.canonicalize().ok() == program.canonicalize().ok()
                && Origin::of(&known.path).is_ok_and(|now| now == known)
        };
        self.path().is_file() && (self.path() == program || self.origin().is_some_and(is_of))
    }

    /// Returns whether the copy can be started, which it cannot in a home that allows no programs.
    pub fn install(&self, program: &Path) -> io::Result<bool> {
        durable::create_dir(&self.folder)?;
        self.copy(program)?;
        let mut command = Command::new(self.path());
        match command.arg("--version").stdin(Stdio::null()).stdout(Stdio::null()).status() {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(false),
            started => started.map(|_| true),
        }
    }

    fn copy(&self, program: &Path) -> io::Result<()> {
        let (origin, file) = (Origin::of(program)?, program.canonicalize()?);
        let (helper, draft) = (file.with_file_name(HELPER), self.folder.join(DRAFT));
        // Hooks run side by side, and each may find the copy out of date.
        let _turn =
            Lock::on(File::open(&self.folder)?, Access::Exclusive, Instant::now() + PATIENCE)?;
        for (source, name) in [(helper, HELPER), (file, PROGRAM)] {
            if name == PROGRAM || source.is_file() {
                durable::if_found(fs::remove_file(&draft))?;
                // On one volume, a link takes no room.
                if fs::hard_link(&source, &draft).is_err() {
                    fs::copy(&source, &draft)?;
                }
                File::open(&draft)?.sync_all()?;
                fs::rename(&draft, self.folder.join(name))?;
            }
        }
        // A rename does nothing if both names are links to one file.
        durable::if_found(fs::remove_file(&draft))?;
        durable::sync_parent(&draft)?;
        durable::replace(&self.folder.join(ORIGIN), &serde_json::to_vec(&origin)?)
    }

    pub fn remove(&self) -> io::Result<()> {
        for name in [DRAFT, HELPER, ORIGIN, PROGRAM] {
            durable::if_found(fs::remove_file(self.folder.join(name)))?;
        }
        durable::sync_parent(&self.path())?;
        // Only while they are empty.
        for folder in self.folder.ancestors().take(Path::new(FOLDER).iter().count()) {
            let _ = fs::remove_dir(folder);
        }
        Ok(())
    }
}
