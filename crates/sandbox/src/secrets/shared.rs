//! What the supervisors of all workspaces have to agree on, since a command can reach the `.env`
//! files of another worktree or of a granted folder.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use glassbox_model::{AbsPath, Encryption};
use glassbox_sys::durable;
use glassbox_sys::lock::{Access, Lock};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::files::is_gone;
use super::vault::{LOCK_WAIT, MOST_KEPT};
use crate::frames;

const ALWAYS_MASKED: &str = "always-masked";
const KNOWN_FILES: &str = "known-files";

#[derive(Clone, Copy)]
pub struct Shared<'v> {
    pub folder: &'v Path,
    pub key: &'v [u8; 32],
}

/// An inode's number can be used again, but not with the same time of birth.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Identity(u64, SystemTime);

impl Identity {
    pub fn of(path: &Path) -> Option<Self> {
        Self::in_metadata(&path.symlink_metadata().ok()?)
    }

    /// `None` for a file with a second name, by which it could be opened.
    pub fn in_metadata(found: &std::fs::Metadata) -> Option<Self> {
        Some(Self(found.ino(), found.created().ok()?)).filter(|_| found.nlink() == 1)
    }
}

impl Shared<'_> {
    pub fn lock(&self, name: &str, access: Access, wait: Duration) -> io::Result<Lock> {
        durable::create_dir(self.folder)?;
        Lock::acquire(&self.folder.join(name), access, Instant::now() + wait)
    }

    fn lock_name_of(&self, folder: &Path) -> String {
        blake3::keyed_hash(
            &blake3::derive_key("glassbox folder lock", self.key),
            folder.as_os_str().as_bytes(),
        )
        .to_string()
    }

    /// Tells that a command can open the files in `folder`, for as long as the lock is held.
    pub fn announce(&self, folder: &Path) -> io::Result<Lock> {
        self.lock(&self.lock_name_of(folder), Access::Shared, LOCK_WAIT)
    }

    /// While these are held, no command of any workspace can open `file`.
    pub fn keep_commands_from(&self, file: &Path, wait: Duration) -> io::Result<Vec<Lock>> {
        let names = file.ancestors().map(|above| self.lock_name_of(above));
        let announced = names.filter(|name| self.folder.join(name).exists());
        announced.map(|name| self.lock(&name, Access::Exclusive, wait)).collect()
    }

    fn list<T: DeserializeOwned>(&self, name: &str) -> Vec<T> {
        let bytes = std::fs::read(self.folder.join(name)).unwrap_or_default();
        let (mut lists, _) = frames::decode(&Encryption::new(self.key), name.as_bytes(), &bytes);
        lists.pop().unwrap_or_default()
    }

    fn add<T: Serialize + DeserializeOwned + PartialEq>(
        &self,
        name: &str,
        item: T,
        make_room: impl Fn(&mut Vec<T>),
    ) -> io::Result<()> {
        if self.list(name).contains(&item) {
            return Ok(());
        }
        let _lock = self.lock("lock", Access::Exclusive, LOCK_WAIT)?;
        let mut all = self.list(name);
        if all.len() >= MOST_KEPT {
            make_room(&mut all);
        }
        all.push(item);
        let bytes = frames::encode(&Encryption::new(self.key), name.as_bytes(), &[&all])?;
        durable::replace(&self.folder.join(name), &bytes)
    }

    /// Those in which a command of their own workspace has found secrets, and copies that wait for theirs.
    pub fn known_files(&self) -> Vec<AbsPath> {
        self.list(KNOWN_FILES)
    }

    pub fn add_known_file(&self, file: &Path) -> io::Result<()> {
        // Were the oldest dropped, a command could open other projects' files by making many.
        self.add(KNOWN_FILES, AbsPath(file.into()), |all| all.retain(|it| !is_gone(it)))
    }

    /// The very files that held secrets at a time when no command could open them. Every command
    /// since has masked these, whatever they held, so none has one open and its values can go back
    /// at any time.
    pub fn always_masked(&self) -> Vec<Identity> {
        self.list(ALWAYS_MASKED)
    }

    /// It fails while a command runs that can open `file`.
    pub fn mask_always(&self, file: &Path) -> io::Result<()> {
        let _no_commands = self.keep_commands_from(file, Duration::ZERO)?;
        let identity = Identity::of(file).ok_or(io::ErrorKind::TooManyLinks)?;
        self.add(ALWAYS_MASKED, identity, |all| drop(all.drain(..=all.len() - MOST_KEPT)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_known_file_is_forgotten_only_once_it_is_gone() {
        let folder = tempfile::tempdir().unwrap();
        let shared = Shared { folder: folder.path(), key: &[7; 32] };
        let file = |number: usize| AbsPath(folder.path().join(format!(".env.{number}")));
        let files: Vec<_> = (0..MOST_KEPT + 10).map(file).collect();
        let kept = [&files[..1], &files[2..]].concat();
        kept.iter().for_each(|file| std::fs::write(&**file, "").unwrap());
        let (last, earlier) = files.split_last().unwrap();
        let list =
            frames::encode(&Encryption::new(shared.key), KNOWN_FILES.as_bytes(), &[&earlier]);
        std::fs::write(folder.path().join(KNOWN_FILES), list.unwrap()).unwrap();

        shared.add_known_file(last).unwrap();
        assert_eq!(shared.known_files(), kept);
    }
}
