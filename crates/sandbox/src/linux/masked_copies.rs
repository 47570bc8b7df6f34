//! The files that are mounted over a command's `.env` files.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use glassbox_sys::dir::{self, Stat};
use glassbox_sys::durable;
use glassbox_sys::lock::locked;
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW};

use crate::plan::Plan;

/// Longer than chokidar's, which Vite and nodemon use.
const WATCHERS_REST: Duration = Duration::from_millis(80);

#[derive(Default)]
pub struct MaskedCopies(Mutex<Vec<MaskedCopy>>);

/// It is not kept open, so that a command's open for writing can be told.
#[derive(Clone)]
pub struct MaskedCopy {
    pub of: PathBuf,
    pub at: PathBuf,
}

impl MaskedCopies {
    pub fn write(plan: &Plan, scratch: &Path) -> io::Result<Self> {
        let all = Self::default();
        for (path, text) in &plan.masked {
            all.add(path, text, scratch)?;
        }
        Ok(all)
    }

    pub fn add(&self, of: &Path, text: &[u8], scratch: &Path) -> io::Result<MaskedCopy> {
        let at = scratch.join(format!("masked-{}", hex::encode(glassbox_model::random::<8>()?)));
        durable::private().create_new(true).open(&at)?;
        let copy = MaskedCopy { of: of.into(), at };
        self.all().push(copy.clone());
        copy.update(text).map(|()| copy)
    }

    pub fn all(&self) -> MutexGuard<'_, Vec<MaskedCopy>> {
        locked(&self.0)
    }

    pub fn of(&self, path: &Path) -> Option<MaskedCopy> {
        self.all().iter().find(|copy| copy.of == path).cloned()
    }

    /// Another file has taken the name, and the mount has not stayed.
    pub fn forget(&self, path: &Path) {
        for copy in self.all().iter_mut().filter(|copy| copy.of == path) {
            copy.of = PathBuf::new();
        }
    }

    /// Once the command's processes have ended. Until then their mounts need them.
    pub fn remove(&self) {
        for copy in self.all().iter() {
            let _ = fs::remove_file(&copy.at);
        }
    }
}

impl MaskedCopy {
    /// A server's file watcher hears of an edit to the real file before this one has it. Some then
    /// pass over the next few milliseconds' events, so they are told once more.
    pub fn notify_watchers_later(&self) {
        let at = self.at.clone();
        let _ = std::thread::Builder::new().spawn(move || {
            std::thread::sleep(WATCHERS_REST);
            let (last_access, found) = (Timespec { tv_sec: 0, tv_nsec: UTIME_NOW }, at.metadata()?);
            let last_modification = Timespec { tv_sec: found.mtime(), tv_nsec: found.mtime_nsec() };
            let times = Timestamps { last_access, last_modification };
            io::Result::Ok(rustix::fs::utimensat(CWD, &at, &times, AtFlags::empty())?)
        });
    }

    /// Gives it this text, and the real file's mode and time.
    pub fn update(&self, text: &[u8]) -> io::Result<()> {
        let (real, own) = (self.of.symlink_metadata()?, self.at.metadata()?);
        let is_alike =
            own.permissions() == real.permissions() && own.modified()? == real.modified()?;
        if is_alike && fs::read(&self.at).is_ok_and(|old| old == text) {
            return Ok(());
        }
        fs::set_permissions(&self.at, fs::Permissions::from_mode(own.mode() | 0o200))?;
        let file = File::options().write(true).open(&self.at)?;
        file.write_all_at(text, 0)?;
        file.set_len(text.len() as u64)?;
        dir::set_mode(&file, real.mode() & 0o777)?;
        file.set_modified(real.modified()?)
    }

    pub fn is(&self, file: impl std::os::fd::AsFd) -> bool {
        let (Ok(found), Ok(own)) = (Stat::of(file), self.at.metadata()) else { return false };
        (found.inode.device, found.inode.number) == (own.dev(), own.ino())
    }
}
