//! The folder of rescued files.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant, SystemTime};

use glassbox_model::{AbsPath, DataDir, random, text};
use glassbox_sys::dir::{self, Dir, Stat};
use glassbox_sys::lock::{Access, Lock};
use glassbox_sys::{copy, durable, fault, xattr};
use serde::{Deserialize, Serialize};

use crate::FileId;

/// Starts the name of a copy that is not whole yet.
pub(crate) const DRAFT: &str = "draft-";
/// A file that was rescued this recently may be all that the running step has.
const FRESH: Duration = Duration::from_secs(600);

/// For more files than this, one sync of the whole filesystem is quicker.
const MOST_SINGLE_SYNCS: usize = 16;
const MOST_COPIES: usize = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rescue(AbsPath);

impl Rescue {
    pub fn of(data: &DataDir) -> Self {
        Self(AbsPath(data.path().join("rescued")))
    }

    pub fn path(&self) -> &AbsPath {
        &self.0
    }

    fn create(&self) -> io::Result<Dir> {
        durable::create_dir(&self.0)?;
        Dir::open(&self.0)
    }

    /// A kept inode may have been written to since, through another name or an open descriptor.
    fn find(&self, id: FileId) -> Option<(Dir, Stat)> {
        let folder = Dir::open(&self.0).ok()?;
        let stat = folder.stat(id.to_string().as_bytes()).ok()??;
        FileId::of(&stat).is_like(&id).then_some((folder, stat))
    }

    /// The id under which a file is known now. It has another once it has come back as a copy.
    pub fn latest_id(&self, id: FileId) -> FileId {
        let next = |id: &FileId| {
            let inode = fs::read_link(self.0.join(id.to_string())).ok()?.to_str()?.parse().ok()?;
            Some(FileId { inode, ..*id })
        };
        std::iter::successors(Some(id), next).take(MOST_COPIES).last().unwrap_or(id)
    }

    pub fn has(&self, id: FileId) -> bool {
        self.find(id).is_some()
    }

    /// If this fails, it goes when its time is up.
    pub fn remove(&self, id: FileId) {
        let _ = fs::remove_file(self.0.join(id.to_string()));
    }

    /// For a file that is about to lose its name. On the same volume this copies nothing.
    pub fn keep(&self, parent: &Dir, name: &[u8], id: FileId) -> io::Result<()> {
        if self.has(id) {
            return Ok(());
        }
        let (folder, own_name) = (self.create()?, id.to_string().into_bytes());
        let _ = folder.remove_file(&own_name);
        fault::point("link a rescued file")?;
        if parent.hard_link(name, &folder, &own_name).is_ok() && self.has(id) {
            return Ok(());
        }
        self.copy(&parent.open_file(name)?.0, id)
    }

    /// For a file that is about to be written to, or that has no name any more.
    pub fn copy(&self, file: &File, id: FileId) -> io::Result<()> {
        self.copy_all(&[(file, id)])
    }

    /// Goes on after a file that fails, and returns the first such error.
    pub fn copy_all(&self, files: &[(&File, FileId)]) -> io::Result<()> {
        let is_copied = |(file, id): &&(&File, FileId)| {
            let inode = Stat::of(file).ok().map(|stat| stat.inode);
            self.find(*id).is_some_and(|(_, kept)| Some(kept.inode) != inode)
        };
        let files: Vec<_> = files.iter().filter(|it| !is_copied(it)).collect();
        if files.is_empty() {
            return Ok(());
        }
        let folder = self.create()?;
        // Shared, so that a draft is taken for a leftover only while no one is copying.
        let soon = Instant::now() + Duration::from_secs(20);
        let _copying = Lock::on(File::open(&*self.0)?, Access::Shared, soon)?;
        let (prefix, in_bulk) = (hex::encode(random::<8>()?), files.len() > MOST_SINGLE_SYNCS);
        let (mut outcome, mut drafts) = (Ok(()), Vec::new());
        for (number, (file, id)) in files.into_iter().enumerate() {
            let draft = format!("{DRAFT}{prefix}-{number}").into_bytes();
            match self.write_draft(file, *id, &folder, &draft, !in_bulk) {
                Ok(()) => drafts.push((draft, id.to_string())),
                Err(error) => {
                    let _ = folder.remove_file(&draft);
                    outcome = outcome.and(Err(error));
                }
            }
        }
        let name_all = || {
            if in_bulk {
                folder.sync_filesystem()?;
            }
            for (draft, name) in &drafts {
                fault::point("name a rescued file")?;
                folder.rename(draft, &folder, name.as_bytes())?;
            }
            folder.sync()
        };
        let discard =
            |_: &io::Error| drafts.iter().for_each(|(it, _)| drop(folder.remove_file(it)));
        name_all().inspect_err(discard).and(outcome)
    }

    fn write_draft(
        &self,
        file: &File,
        id: FileId,
        folder: &Dir,
        name: &[u8],
        sync: bool,
    ) -> io::Result<()> {
        let check = || match FileId::of(&Stat::of(file)?) {
            now if now == id => Ok(()),
            _ => Err(io::Error::other("another process is writing to it")),
        };
        check()?;
        let copy = duplicate(file, folder, name, |size| self.make_room(folder, size))?;
        check()?;
        fault::point("sync a rescued file")?;
        if sync { copy.sync_all() } else { Ok(()) }
    }

    fn make_room(&self, folder: &Dir, size: u64) -> io::Result<()> {
        let lacking = || {
            let (free, total) = folder.space()?;
            io::Result::Ok((size + crate::tidy::least_free(total)).saturating_sub(free))
        };
        self.free_up(lacking()?, SystemTime::now() - FRESH);
        match lacking()? {
            0 => Ok(()),
            more => {
                let why =
                    format!("its copy needs {} more on the data folder's disk", text::size(more));
                Err(io::Error::new(io::ErrorKind::StorageFull, why))
            }
        }
    }

    /// Creates `name` as the rescued file. On the same volume this copies nothing.
    pub fn bring_back(&self, id: FileId, parent: &Dir, name: &[u8]) -> io::Result<()> {
        let (folder, _) = self.find(id).ok_or(io::ErrorKind::NotFound)?;
        let own_name = id.to_string().into_bytes();
        folder.hard_link(&own_name, parent, name).or_else(|_| self.copy_back(id, parent, name))
    }

    /// As [`Self::bring_back`], for a file that must not share its inode.
    pub fn copy_back(&self, id: FileId, parent: &Dir, name: &[u8]) -> io::Result<()> {
        let (folder, _) = self.find(id).ok_or(io::ErrorKind::NotFound)?;
        duplicate(&folder.open_file(id.to_string().as_bytes())?.0, parent, name, |_| Ok(()))?
            .sync_all()
    }

    /// For files that are in a workspace again. With a second name here they would not be as they were.
    pub fn release(&self, files: impl Iterator<Item = FileId>) {
        let files: HashMap<_, _> = files.map(|id| (id.inode, id)).collect();
        let listing = (!files.is_empty()).then(|| fs::read_dir(&*self.0).ok()).flatten();
        for entry in listing.into_iter().flatten().flatten() {
            let found = entry.metadata().ok().filter(|it| it.is_file() && it.nlink() > 1);
            let Some(id) = found.and_then(|found| files.get(&found.ino())) else { continue };
            let (kept, own) = (entry.path(), self.0.join(id.to_string()));
            let _ = (fs::remove_file(&kept), fs::remove_file(&own));
            // A copy was kept under the id of its original, by which older steps still know it.
            if kept != own {
                let _ = std::os::unix::fs::symlink(id.inode.to_string(), kept);
            }
        }
    }
}

/// `make_room` is asked only if blocks have to be copied.
fn duplicate(
    file: &File,
    folder: &Dir,
    name: &[u8],
    make_room: impl FnOnce(u64) -> io::Result<()>,
) -> io::Result<File> {
    let original = file.metadata()?;
    let copy = copy::clone(file, folder, name).or_else(|_| {
        make_room(original.blocks() * 512)?;
        copy::sparse(file, folder, name)
    })?;
    // Only root can give a file away, and not every filesystem has attributes.
    let _ = folder.set_owner(name, original.uid(), original.gid());
    let _ = xattr::read(file).and_then(|attributes| xattr::replace(&copy, &attributes));
    dir::set_mode(&copy, original.mode() & 0o777)?;
    copy.set_modified(original.modified()?)?;
    Ok(copy)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Limits;

    fn rescue_and_file(text: &str) -> (tempfile::TempDir, Rescue, Dir, FileId) {
        let scratch = tempfile::tempdir().unwrap();
        let rescue = Rescue::of(&DataDir::create(&scratch.path().join("data")).unwrap());
        fs::write(scratch.path().join("file"), text).unwrap();
        let folder = Dir::open(scratch.path()).unwrap();
        let id = FileId::of(&folder.stat(b"file").unwrap().unwrap());
        (scratch, rescue, folder, id)
    }

    #[test]
    fn a_kept_inode_that_is_written_to_no_longer_counts_and_a_copy_does() {
        let (scratch, rescue, folder, id) = rescue_and_file("old");
        rescue.keep(&folder, b"file", id).unwrap();
        rescue.copy(&folder.open_file(b"file").unwrap().0, id).unwrap();
        fs::write(scratch.path().join("file"), "newer").unwrap();
        rescue.bring_back(id, &folder, b"back").unwrap();
        assert_eq!(fs::read(scratch.path().join("back")).unwrap(), b"old");

        fs::write(scratch.path().join("back"), "newer").unwrap();
        assert!(!rescue.has(id));
    }

    #[test]
    fn files_are_given_up_only_for_a_copy_that_then_fits() {
        let (_scratch, rescue, folder, id) = rescue_and_file("old");
        rescue.copy(&folder.open_file(b"file").unwrap().0, id).unwrap();
        for (bytes, stays) in [(1 << 30, true), (1, false)] {
            rescue.free_up(bytes, SystemTime::now() + Duration::from_secs(60));
            assert_eq!(rescue.has(id), stays);
        }
    }

    #[test]
    fn files_go_by_age_but_the_newest_not_at_once_by_budget() {
        let (_scratch, rescue, folder, id) = rescue_and_file("old");
        let (hour, long_ago) = (Duration::from_secs(3600), SystemTime::UNIX_EPOCH);
        for (bytes, age, stays) in
            [(1 << 20, hour, true), (0, hour, true), (1 << 20, Duration::ZERO, false)]
        {
            rescue.copy(&folder.open_file(b"file").unwrap().0, id).unwrap();
            rescue.tidy(Limits { bytes, age }, long_ago);
            assert!(rescue.has(id));
            rescue.tidy(Limits { bytes, age }, SystemTime::now() + hour);
            assert_eq!(rescue.has(id), stays);
        }
    }
}
