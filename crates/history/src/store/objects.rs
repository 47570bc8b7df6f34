//! Reading from the store.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};

use glassbox_model::{Blob, Digest, IoContext};
use glassbox_sys::dir::Dir;
use glassbox_sys::durable;
use glassbox_sys::lock::locked;
use serde::de::DeserializeOwned;

use super::{Cipher, StoreError, chunks, object};

/// Sealed objects, by id.
pub(super) type Sealed = BTreeMap<Digest, Vec<u8>>;

pub struct Objects {
    pub(super) root: PathBuf,
    pub(super) dir: Dir,
    pub(super) cipher: Cipher,
    /// Those that this process can read already, and that the next flush writes.
    pub(super) deferred: Mutex<Sealed>,
}

impl Objects {
    pub fn cipher(&self) -> &Cipher {
        &self.cipher
    }

    pub(super) fn deferred(&self) -> MutexGuard<'_, Sealed> {
        locked(&self.deferred)
    }

    /// Hands out the content piece by piece, each authenticated first.
    pub fn stream(
        &self,
        blob: Blob,
        mut take: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> Result<(), StoreError> {
        for id in self.pieces(blob)? {
            take(&self.object(id)?).map_err(StoreError::Stream)?;
        }
        Ok(())
    }

    pub fn read(&self, blob: Blob) -> Result<Vec<u8>, StoreError> {
        let mut bytes = Vec::new();
        self.stream(blob, |piece| io::Write::write_all(&mut bytes, piece))?;
        Ok(bytes)
    }

    /// Reads what [`Batch::put_value`] wrote.
    pub fn read_value<T: DeserializeOwned>(&self, blob: Blob) -> Result<T, StoreError> {
        postcard::from_bytes(&self.read(blob)?).map_err(|_| StoreError::Damaged(blob.id))
    }

    /// The whole content if it is small, or else its first chunk.
    pub fn read_start(&self, blob: Blob) -> Result<Vec<u8>, StoreError> {
        self.pieces(blob)?.first().map_or(Ok(Vec::new()), |&id| self.object(id))
    }

    pub fn check(&self, blob: Blob) -> Result<(), StoreError> {
        self.stream(blob, |_| Ok(()))
    }

    /// Quicker than [`Self::check`]: it trusts that what was sealed under an id has that id.
    pub fn authenticate(&self, blob: Blob) -> Result<(), StoreError> {
        self.pieces(blob)?.into_iter().try_for_each(|id| {
            self.cipher.unseal(&id.0, &self.sealed(id)?).map(drop).ok_or(StoreError::Damaged(id))
        })
    }

    pub(super) fn pieces(&self, blob: Blob) -> Result<Vec<Digest>, StoreError> {
        if !chunks::is_split(blob) {
            return Ok(vec![blob.id]);
        }
        Ok(self.object(blob.id)?.as_chunks().0.iter().copied().map(Digest).collect())
    }

    pub(super) fn object(&self, id: Digest) -> Result<Vec<u8>, StoreError> {
        self.cipher.open_object(id, &self.sealed(id)?).ok_or(StoreError::Damaged(id))
    }

    fn sealed(&self, id: Digest) -> Result<Vec<u8>, StoreError> {
        let name = object_name(id);
        let read = || {
            let (file, stat) = self.dir.open_file(name.as_bytes())?;
            let mut sealed = Vec::with_capacity(stat.size.min(object::LARGEST) as usize + 1);
            file.take(object::LARGEST).read_to_end(&mut sealed).map(|_| sealed)
        };
        let deferred = self.deferred().get(&id).cloned();
        let sealed = durable::if_found(deferred.map_or_else(read, Ok))
            .at("read", self.root.join("objects").join(&name))?;
        sealed.ok_or(StoreError::Missing(id))
    }

    pub(crate) fn has(&self, id: Digest) -> bool {
        self.deferred().contains_key(&id)
            || matches!(self.dir.stat(object_name(id).as_bytes()), Ok(Some(_)))
    }
}

pub fn object_name(id: Digest) -> String {
    let mut name = id.to_string();
    name.insert(2, '/');
    name
}

pub fn folder_name(id: Digest) -> String {
    format!("{id:.2}")
}

/// Makes sure of the folder in `parent` that the object belongs in.
pub fn create_folder(parent: &Dir, id: Digest) -> io::Result<()> {
    match parent.create_dir(folder_name(id).as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        created => created,
    }
}
