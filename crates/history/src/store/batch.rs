//! Writing to the store. An object gets its name only once it is on disk, there or in the log, so a
//! name that exists can be relied on even after a power cut.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use glassbox_model::{Blob, Digest, FileError, IoContext, random};
use glassbox_sys::dir::Dir;
use glassbox_sys::lock::locked;
use glassbox_sys::lock::{Access, Lock};
use glassbox_sys::{durable, fault};
use serde::Serialize;

use super::objects::{Sealed, create_folder, folder_name};
use super::unsynced::Unsynced;
use super::{Sink, Store, StoreError, object_name, sweep};

/// Past this many files, flushing the filesystem is quicker than syncing each.
pub(crate) const MOST_SINGLE_SYNCS: usize = 64;

/// A batch that stays under this size, and that count, goes through the log.
const MOST_LOGGED_BYTES: u64 = 1 << 20;

/// Objects that become part of the store together, or not at all.
pub struct Batch<'s> {
    store: &'s Store,
    distrustful: bool,
    staged: Mutex<Staged>,
    bytes: AtomicU64,
}

#[derive(Default)]
struct Staged {
    area: Option<Arc<Area>>,
    ids: BTreeSet<Digest>,
    /// Those that were sealed, and written or held.
    written: usize,
    /// The first few, which need no file if there are no more.
    held: Sealed,
}

/// A folder of unfinished objects, locked for as long as its owner lives.
pub(crate) struct Area {
    pub path: PathBuf,
    dir: Dir,
    _lock: Lock,
}

impl Store {
    pub fn batch(&self) -> Batch<'_> {
        Batch {
            store: self,
            distrustful: false,
            staged: Mutex::default(),
            bytes: AtomicU64::new(0),
        }
    }

    /// A batch that reads back any object it would reuse, and replaces a damaged one. For content
    /// whose only other copy is about to go.
    pub fn distrustful_batch(&self) -> Batch<'_> {
        Batch { distrustful: true, ..self.batch() }
    }

    /// Removes what killed writers left behind. Returns the folder that holds staging areas.
    pub(super) fn clear_staging(&self) -> io::Result<PathBuf> {
        let staging = self.root.join("staging");
        durable::create_dir(&staging)?;
        for area in fs::read_dir(&staging)?.flatten() {
            let lock = File::open(area.path())
                .and_then(|dir| Lock::on(dir, Access::Exclusive, Instant::now()));
            if lock.is_ok() {
                let _ = fs::remove_dir_all(area.path());
            }
        }
        Ok(staging)
    }
}

impl Area {
    pub fn create(store: &Store) -> io::Result<Self> {
        // So that no one takes the new folder for a leftover before it is locked.
        let _turn = sweep::lock_usage(&store.root)?;
        let path = store.clear_staging()?.join(hex::encode(random::<8>()?));
        std::os::unix::fs::DirBuilderExt::mode(&mut fs::DirBuilder::new(), 0o700).create(&path)?;
        let _lock = Lock::on(File::open(&path)?, Access::Exclusive, Instant::now())?;
        Ok(Self { dir: Dir::open(&path)?, path, _lock })
    }

    /// In folders as `objects` has them, so that threads do not queue for one folder's lock.
    fn write(&self, id: Digest, sealed: &[u8]) -> io::Result<()> {
        let name = object_name(id);
        let create = || self.dir.create_file(name.as_bytes());
        fault::point("write an object")?;
        create()
            .or_else(|_| create_folder(&self.dir, id).and_then(|()| create()))?
            .write_all(sealed)
    }
}

impl Drop for Area {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.path);
    }
}

impl Sink for Batch<'_> {
    fn take_object(&self, bytes: &[u8]) -> Result<Digest, StoreError> {
        let id = self.store.cipher.id(bytes);
        let is_there =
            if self.distrustful { self.store.object(id).is_ok() } else { self.store.has(id) };
        if !is_there {
            self.stage(id, bytes).at("write to", &self.store.root)?;
        }
        Ok(id)
    }
}

impl Batch<'_> {
    pub(crate) fn store(&self) -> &Store {
        self.store
    }

    pub fn put_value(&self, value: &impl Serialize) -> Result<Blob, StoreError> {
        self.take(
            &postcard::to_stdvec(value).map_err(io::Error::other).map_err(StoreError::Stream)?,
        )
    }

    pub(crate) fn flushing_meanwhile<T>(&self, files: usize, work: impl FnOnce() -> T) -> T {
        crate::parallel::flushing_meanwhile(&self.store.dir, files, work)
    }

    fn staged(&self) -> MutexGuard<'_, Staged> {
        locked(&self.staged)
    }

    fn stage(&self, id: Digest, bytes: &[u8]) -> io::Result<()> {
        if !self.staged().ids.insert(id) {
            return Ok(());
        }
        let sealed = self.store.cipher.seal_object(id, bytes)?;
        let size = sweep::on_disk(sealed.len() as u64);
        let total = size + self.bytes.fetch_add(size, Ordering::Relaxed);
        let mut staged = self.staged();
        if staged.area.is_none()
            && staged.ids.len() <= MOST_SINGLE_SYNCS
            && total <= MOST_LOGGED_BYTES
        {
            staged.held.insert(id, sealed);
            staged.written += 1;
            return Ok(());
        }
        let area =
            staged.area.clone().map_or_else(|| Area::create(self.store).map(Arc::new), Ok)?;
        staged.area = Some(area.clone());
        drop(staged);
        area.write(id, &sealed).map(|()| self.staged().written += 1)
    }

    /// Makes everything in the batch durable and readable, and all that was deferred too.
    pub fn commit(self) -> Result<(), FileError> {
        let store = self.store;
        self.defer().and_then(|()| store.flush())
    }

    /// Makes it readable through this store. Nothing may refer to it until [`Store::flush`].
    pub fn defer(self) -> Result<(), FileError> {
        let Staged { area, ids, written, held } = std::mem::take(&mut *self.staged());
        let published = match area {
            // Another file with that content may have been told that it was stored.
            _ if written < ids.len() => Err(io::Error::other("an object could not be written")),
            Some(area) => held
                .iter()
                .try_for_each(|(id, sealed)| area.write(*id, sealed))
                .and_then(|()| self.publish(&area, &ids)),

            None => {
                self.store.deferred().extend(held);
                Ok(())
            }
        };
        published.at("write to", &self.store.root)
    }

    fn publish(&self, area: &Area, ids: &BTreeSet<Digest>) -> io::Result<()> {
        let (objects, in_bulk) = (&self.store.dir, ids.len() > MOST_SINGLE_SYNCS);
        let sync = |&id: &Digest| area.dir.open_file(object_name(id).as_bytes())?.0.sync_all();
        fault::point("sync objects")?;
        if in_bulk {
            area.dir.sync_filesystem()?
        } else {
            ids.iter().try_for_each(sync)?
        }
        // Counted first: after a crash the figure may be too high, which a sweep puts right.
        sweep::add_usage(&self.store.root, self.bytes.load(Ordering::Relaxed))?;

        let unsynced = Unsynced::begin(&self.store.root)?;
        fault::point("name objects")?;
        for siblings in Vec::from_iter(ids.iter().copied()).chunk_by(|a, b| a.0[0] == b.0[0]) {
            let folder = folder_name(siblings[0]);
            let move_in = |name: &str| area.dir.rename(name.as_bytes(), objects, name.as_bytes());
            // A folder that the store lacks goes in whole, which spares a first capture most renames.
            if area.dir.rename_to_vacant(folder.as_bytes(), objects, folder.as_bytes()).is_err() {
                create_folder(objects, siblings[0])?;
                siblings.iter().try_for_each(|&id| move_in(&object_name(id)))?;
            }
            if !in_bulk {
                objects.child(folder.as_bytes())?.sync()?;
            }
        }
        fault::point("sync the names of objects")?;
        if in_bulk {
            objects.sync_filesystem()?
        } else {
            objects.sync()?
        }
        unsynced.end()
    }
}
