//! Keeping the inode of a masked file that a command removes while others run.
//!
//! A file that comes back, as after `mv .env .env.off; mv .env.off .env`, holds placeholders. Its real
//! values cannot go into it while a dev server runs, which may have it open. But a mount follows its
//! file through a rename, so the old inode is still masked for every command that had it masked.
//! It is emptied and moved to the data folder, and later filled and moved back.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use glassbox_sys::dir::{self, Dir};
use glassbox_sys::durable;
use glassbox_sys::lock::{Access, Lock};

use super::Masked;
use super::shared::Identity;
use super::vault::{DAYS_KEPT, Vault};
use crate::protected::locate;

const PATIENCE: Duration = Duration::from_secs(2);

pub struct RemovedFiles {
    vault: Vault,
    /// The names of those that would come back to a place which the command cannot reach.
    out_of_reach: HashSet<OsString>,
    /// Held until the command's masks are in place, so that no file comes back meanwhile.
    starting: Option<Lock>,
    /// On the files that had been removed by then, over which this command has no mask.
    unmasked: Vec<Lock>,
}

fn name_for(path: &Path) -> String {
    blake3::hash(path.as_os_str().as_bytes()).to_hex().to_string()
}

/// Its values have been forgotten by then.
fn has_expired(file: &File) -> bool {
    let age = file.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
    age.is_some_and(|age| age > Duration::from_hours(24 * DAYS_KEPT.unsigned_abs()))
}

impl RemovedFiles {
    /// Call it before the command's `.env` files are looked for.
    pub fn new(vault: Vault, is_open: &dyn Fn(&Path) -> bool) -> Self {
        let starting = vault.shared().lock("starting", Access::Shared, PATIENCE * 5).ok();
        let mut files = vault.shared().known_files();
        files.retain(|file| !is_open(file) && !file.parent().is_some_and(is_open));
        let out_of_reach = files.iter().map(|file| name_for(file).into()).collect();
        Self { vault, out_of_reach, starting, unmasked: Vec::new() }
    }

    fn folder(&self) -> PathBuf {
        self.vault.shared_folder.join("removed")
    }

    /// Call it once the command's masks are in place, and before it runs.
    pub fn note_masks_are_in_place(&mut self) {
        for entry in fs::read_dir(self.folder()).into_iter().flatten().flatten() {
            let lock = |file| Lock::on(file, Access::Shared, Instant::now());
            match File::open(entry.path()).and_then(lock).ok().filter(|it| !has_expired(it.file()))
            {
                Some(_) if self.out_of_reach.contains(&entry.file_name()) => {}
                Some(lock) => self.unmasked.push(lock),
                None => drop(fs::remove_file(entry.path())),
            }
        }
        self.starting = None;
    }

    /// Removes `path`, which has to be a file that is always masked. It fails on another volume.
    pub fn remove(&self, path: &Path) -> io::Result<()> {
        Identity::of(path).ok_or(io::ErrorKind::TooManyLinks)?;
        durable::create_dir(&self.folder())?;
        let ((folder, name), kept) = (locate(path)?, name_for(path));
        folder.rename(name, &Dir::open(&self.folder())?, kept.as_bytes())?;
        if self.open(&kept).and_then(|file| file.set_len(0)).is_err() {
            let _ = fs::remove_file(self.folder().join(kept));
        }
        Ok(())
    }

    /// Only if it is still a file that no command can have open.
    fn open(&self, name: &str) -> io::Result<File> {
        let path = self.folder().join(name);
        let is_masked = |it: &Identity| self.vault.shared().always_masked().contains(it);
        Identity::of(&path).filter(is_masked).ok_or(io::ErrorKind::NotFound)?;
        File::options().write(true).open(path)
    }

    /// Puts the file that was removed in the place of `copy`, with `bytes` in it. Call it once the
    /// command's processes have ended. It fails while a command runs that can reach the place, and
    /// began after the removal.
    pub fn bring_back(&mut self, copy: &Masked, bytes: &[u8]) -> io::Result<()> {
        let path = &copy.path;
        let (kept, (folder, name)) = (name_for(path), locate(path)?);
        let old = self.open(&kept)?;
        self.unmasked.clear();
        let _no_one_starts = self.vault.shared().lock("starting", Access::Exclusive, PATIENCE)?;
        let lock = Lock::on(old, Access::Exclusive, Instant::now())?;
        let mut file = lock.file();
        let mode = folder.stat(name)?.ok_or(io::ErrorKind::NotFound)?.mode;
        let mut fill_and_move = || {
            file.write_all(bytes)?;
            dir::set_mode(file, mode & 0o777)?;
            file.sync_data()?;
            if !copy.is_unchanged() {
                return Err(io::Error::other("the file was changed meanwhile"));
            }
            Dir::open(&self.folder())?.rename(kept.as_bytes(), &folder, name)
        };
        fill_and_move().inspect_err(|_| drop(fs::remove_file(self.folder().join(&kept))))
    }
}
