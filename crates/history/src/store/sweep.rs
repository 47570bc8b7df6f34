//! Measuring the store, and removing what nothing refers to.

use std::collections::{HashMap, HashSet};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use glassbox_model::{Blob, DataDir, Digest, FileError, IoContext, RelPath};
use glassbox_sys::fault;
use glassbox_sys::lock::{Access, Lock};
use rayon::prelude::*;

use super::{Store, StoreError, chunks, object_name};
use crate::snapshot::{Entry, Listing};
use crate::{Change, Node};

const RESERVE: &str = "reserve";
const RESERVE_SIZE: usize = 256 << 10;

/// What a file takes up on a filesystem with the usual block size.
pub fn on_disk(length: u64) -> u64 {
    length.next_multiple_of(4096)
}

/// The store's size from a running count, without looking at its objects.
pub fn usage(data: &DataDir) -> u64 {
    std::fs::File::open(data.path().join("store/usage")).map_or(0, |file| read_count(&file))
}

fn read_count(file: &std::fs::File) -> u64 {
    let mut count = [0; 8];
    file.read_exact_at(&mut count, 0).map_or(0, |()| u64::from_le_bytes(count))
}

pub fn lock_usage(root: &Path) -> io::Result<Lock> {
    Lock::acquire(&root.join("usage"), Access::Exclusive, Instant::now() + Duration::from_secs(20))
}

pub fn add_usage(root: &Path, bytes: u64) -> io::Result<()> {
    let lock = lock_usage(root)?;
    lock.file().write_all_at(&read_count(lock.file()).saturating_add(bytes).to_le_bytes(), 0)
}

/// The size of every object in the store.
#[derive(Default)]
pub struct Census(HashMap<Digest, u64>);

/// How much of what a list refers to is kept.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Keeping {
    All,
    Part,
}

/// Says of a file, by its path and size, whether it can be done without.
pub type IsBulk<'b> = &'b mut dyn FnMut(&RelPath, u64) -> bool;

/// The objects to keep, and how much room they take.
pub struct Marks<'s> {
    store: &'s Store,
    census: &'s Census,
    objects: HashSet<Digest>,
    /// Lists whose entries have been marked. Kept apart from `objects`, because a file in a
    /// workspace could have the very bytes of a list.
    followed: HashSet<(Blob, Keeping)>,
    /// The same, in order.
    trail: Vec<(Blob, Keeping)>,
    bytes: u64,
    /// Marked since the last call of [`Self::authenticate`].
    unread: Vec<Digest>,
}

impl Store {
    pub fn census(&self) -> Result<Census, FileError> {
        let mut sizes = HashMap::new();
        let mut count = || {
            for prefix in self.dir.names()?.into_iter().filter(|name| name.len() == 2) {
                let folder = self.dir.child(&prefix)?;
                for name in folder.names()? {
                    let id = Digest::from_hex(&[&prefix[..], &name].concat());
                    sizes.extend(id.zip(folder.stat(&name)?.map(|stat| on_disk(stat.size))));
                }
            }
            io::Result::Ok(())
        };
        count().at("list", &self.root)?;
        Ok(Census(sizes))
    }

    /// Gives up the space that is kept so that a prune, a capture or an undo can write on a full disk.
    pub fn release_reserve(&self) {
        let _ = std::fs::remove_file(self.root.join(RESERVE));
    }

    /// Where there is no room for it, a prune may have to wait until some is made.
    pub(super) fn keep_reserve(&self) {
        let created =
            glassbox_sys::durable::private().create_new(true).open(self.root.join(RESERVE));
        if created.is_ok_and(|file| file.write_all_at(&vec![0; RESERVE_SIZE], 0).is_err()) {
            self.release_reserve();
        }
    }

    pub fn marks<'s>(&'s self, census: &'s Census) -> Marks<'s> {
        Marks {
            store: self,
            census,
            objects: HashSet::new(),
            followed: HashSet::new(),
            trail: Vec::new(),
            bytes: 0,
            unread: Vec::new(),
        }
    }
}

impl Marks<'_> {
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Keeps what `mark` marks, unless that takes the total past `limit`. Returns whether it did.
    pub fn keep_within(
        &mut self,
        limit: u64,
        mark: impl FnOnce(&mut Self) -> Result<(), StoreError>,
    ) -> Result<bool, StoreError> {
        let (bytes, objects, lists) = (self.bytes, self.unread.len(), self.trail.len());
        mark(self)?;
        if self.bytes <= limit.max(bytes) {
            return Ok(true);
        }
        self.unread.drain(objects..).for_each(|id| _ = self.objects.remove(&id));
        self.trail.drain(lists..).for_each(|list| _ = self.followed.remove(&list));
        self.bytes = bytes;
        Ok(false)
    }

    fn keep_object(&mut self, id: Digest) {
        if self.objects.insert(id) {
            self.bytes += self.census.0.get(&id).unwrap_or(&0);
            self.unread.push(id);
        }
    }

    /// Reads back each marked object that has not been read back before.
    pub fn authenticate(&mut self) -> Result<(), StoreError> {
        let store = self.store;
        std::mem::take(&mut self.unread)
            .into_par_iter()
            .with_min_len(16)
            .try_for_each(|id| store.object(id).map(drop))
    }

    /// As [`Self::authenticate`], where some objects may have been pruned.
    pub fn authenticate_those_left(&mut self) -> Result<(), StoreError> {
        let (store, unread) = (self.store, std::mem::take(&mut self.unread));
        let read = |id: Digest| match store.object(id) {
            Err(StoreError::Missing(id)) => Ok(Some(id)),
            read => read.map(|_| None),
        };
        let missing: Vec<_> = unread.into_par_iter().map(read).collect::<Result<_, _>>()?;
        missing.iter().flatten().for_each(|id| _ = self.objects.remove(id));
        Ok(())
    }

    pub fn keep(&mut self, blob: Blob) -> Result<(), StoreError> {
        self.keep_object(blob.id);
        if chunks::is_split(blob) {
            unless_lost(self.store.pieces(blob))?.into_iter().for_each(|id| self.keep_object(id));
        }
        Ok(())
    }

    pub fn keep_node(&mut self, node: &Node) -> Result<(), StoreError> {
        node.content().map_or(Ok(()), |content| self.keep(content))
    }

    /// With `is_bulk`, the content of those files is not kept.
    pub fn keep_changes(
        &mut self,
        changes: Blob,
        mut is_bulk: Option<IsBulk>,
    ) -> Result<(), StoreError> {
        for change in self.follow::<Vec<Change>>(changes, is_bulk.is_some())? {
            self.keep_entry(&change.path, &change.before, &mut is_bulk)?;
            self.keep_entry(&change.path, &change.after, &mut is_bulk)?;
        }
        Ok(())
    }

    pub fn keep_snapshot(
        &mut self,
        snapshot: Blob,
        mut is_bulk: Option<IsBulk>,
    ) -> Result<(), StoreError> {
        for page in self.follow::<Vec<Listing>>(snapshot, is_bulk.is_some())? {
            for (path, node) in self.follow::<Vec<Entry>>(page.blob, is_bulk.is_some())? {
                self.keep_entry(&path, &node, &mut is_bulk)?;
            }
        }
        Ok(())
    }

    fn keep_entry(
        &mut self,
        path: &RelPath,
        node: &Node,
        is_bulk: &mut Option<IsBulk>,
    ) -> Result<(), StoreError> {
        let Some(content) = node.content() else { return Ok(()) };
        let is_left = is_bulk.as_mut().is_some_and(|is_bulk| is_bulk(path, content.size));
        if is_left { Ok(()) } else { self.keep(content) }
    }

    /// Keeps a list, and returns its entries the first time.
    fn follow<T: serde::de::DeserializeOwned + Default>(
        &mut self,
        list: Blob,
        is_partial: bool,
    ) -> Result<T, StoreError> {
        let keeping = if is_partial { Keeping::Part } else { Keeping::All };
        if self.followed.contains(&(list, Keeping::All)) || !self.followed.insert((list, keeping)) {
            return Ok(T::default());
        }
        self.trail.push((list, keeping));
        self.keep(list)?;
        unless_lost(self.store.read_value(list))
    }

    /// Removes every other object, and returns the bytes freed. The store must be open alone.
    pub fn sweep(self) -> Result<u64, FileError> {
        let sweep = || {
            self.store.clear_staging()?;
            self.store.empty_the_log()?;
            let mut freed = 0;
            for (&id, size) in self.census.0.iter().filter(|(id, _)| !self.objects.contains(id)) {
                fault::point("remove an object")?;
                self.store.dir.remove_file(object_name(id).as_bytes())?;
                freed += size;
            }
            lock_usage(&self.store.root)?.file().write_all_at(&self.bytes.to_le_bytes(), 0)?;
            self.store.keep_reserve();
            io::Result::Ok(freed)
        };
        sweep().at("sweep", &self.store.root)
    }
}

/// What a lost list referred to cannot be reached any more. Any other error stops the sweep.
fn unless_lost<T: Default>(read: Result<T, StoreError>) -> Result<T, StoreError> {
    read.or_else(|error| if error.is_loss() { Ok(T::default()) } else { Err(error) })
}
