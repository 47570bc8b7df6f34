//! The private folder that stands in for `/tmp` and for tools' caches.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use glassbox_model::random;
use glassbox_sys::dir::{self, Dir, Kind};
use glassbox_sys::lock::{Access, Lock};
use glassbox_sys::process::user_id;

use crate::seatbelt::{places, user_folders};

/// The part that commands can write to.
pub const TEMPORARY: &str = "tmp";
/// Where supervisors note the sockets on which their commands listen.
pub const LISTENERS: &str = "listeners";
/// Holds the id of the first process of the namespaces, if there are any.
#[cfg(target_os = "linux")]
pub const INIT: &str = "init";

/// Removed when dropped, or by the next one to be created if its owner was killed.
pub struct Scratch {
    pub path: PathBuf,
    _lock: Lock,
}

/// Holds every scratch folder of this user.
pub fn base(workspace: &Path) -> PathBuf {
    let temporary =
        std::env::temp_dir().canonicalize().ok().filter(|folder| !folder.starts_with(workspace));
    let short = cfg!(target_os = "macos").then(|| places::SHORT_TEMPORARY.into());
    short.or(temporary).unwrap_or("/tmp".into()).join(format!("glassbox-{}", user_id()))
}

impl Scratch {
    pub fn create(base: &Path) -> io::Result<Self> {
        let private = |path: &Path| DirBuilder::new().mode(0o700).create(path);
        let _ = private(base);
        let found = fs::symlink_metadata(base)?;
        if !found.is_dir() || found.uid() != user_id() || found.mode() & 0o077 != 0 {
            return Err(io::Error::other(format!(
                "{} is not a private folder of this user",
                base.display()
            )));
        }
        let lock = |path: &Path, patience| {
            Lock::on(File::open(path)?, Access::Exclusive, Instant::now() + patience)
        };
        // So that no one takes the new folder for a leftover before it is locked.
        let _turn = lock(base, Duration::from_secs(20))?;
        for leftover in fs::read_dir(base)?
            .flatten()
            .filter(|entry| lock(&entry.path(), Duration::ZERO).is_ok())
        {
            user_folders::unlink(&leftover.path());
            remove(&leftover.path());
        }
        let path = base.join(hex::encode(random::<4>()?));
        [path.clone(), path.join(TEMPORARY), path.join(LISTENERS)]
            .iter()
            .try_for_each(|folder| private(folder))?;
        Ok(Self { _lock: lock(&path, Duration::ZERO)?, path })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        user_folders::unlink(&self.path);
        remove(&self.path);
    }
}

pub fn remove(path: &Path) {
    /// Go's module cache, for one, is made of read-only folders.
    fn unlock(folder: &Dir, depth: u8) {
        let _ = dir::set_mode(folder, 0o700);
        for name in folder.names().unwrap_or_default().iter().filter(|_| depth < 100) {
            if matches!(folder.stat(name), Ok(Some(stat)) if stat.kind == Kind::Dir)
                && folder.set_mode_of(name, 0o700).is_ok()
                && let Ok(child) = folder.child(name)
            {
                unlock(&child, depth + 1);
            }
        }
    }
    if fs::remove_dir_all(path).is_err()
        && let Ok(folder) = Dir::open(path)
    {
        unlock(&folder, 0);
        let _ = fs::remove_dir_all(path);
    }
}
