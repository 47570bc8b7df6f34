//! The content store: encrypted, compressed, and addressed by a keyed hash of the content.
//! `docs/store.md` has the format.

mod batch;
mod chunks;
mod object;
mod sweep;
#[cfg(test)]
mod tests;

use std::io::{self, Read};
use std::path::PathBuf;
use std::time::Instant;

use glassbox_model::{Blob, DataDir, Digest, FileError, IoContext};
use glassbox_sys::dir::Dir;
use glassbox_sys::durable;
use glassbox_sys::lock::{Access, Lock};
use serde::de::DeserializeOwned;

pub use batch::Batch;
pub(crate) use batch::MOST_SINGLE_SYNCS;
pub use object::Cipher;
pub use sweep::{Census, Marks, usage};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("saved content {0:.12} is missing from the store")]
    Missing(Digest),
    #[error("saved content {0:.12} is damaged")]
    Damaged(Digest),
    /// The caller's own reader or writer failed.
    #[error(transparent)]
    Stream(io::Error),
    #[error(transparent)]
    File(#[from] FileError),
}

impl StoreError {
    pub fn is_loss(&self) -> bool {
        matches!(self, Self::Missing(_) | Self::Damaged(_))
    }
}

/// Where bytes go as they are read: into the store, or nowhere if only their name is wanted.
pub trait Sink: Sync {
    fn take_object(&self, bytes: &[u8]) -> Result<Digest, StoreError>;

    fn take_stream(&self, source: &mut dyn Read, size_hint: u64) -> Result<Blob, StoreError> {
        chunks::split(source, size_hint, |bytes| self.take_object(bytes))
    }

    fn take(&self, mut bytes: &[u8]) -> Result<Blob, StoreError> {
        let size = bytes.len() as u64;
        self.take_stream(&mut bytes, size)
    }
}

/// While one is open nothing is swept away, so what it has seen in the store stays there.
pub struct Store {
    root: PathBuf,
    objects: Dir,
    cipher: Cipher,
    _lock: Lock,
}

impl Store {
    pub fn open(data: &DataDir, deadline: Instant) -> Result<Self, FileError> {
        Self::with(data, Access::Shared, deadline)
    }

    /// Waits for every other user of the store to finish, as a sweep must.
    pub fn open_alone(data: &DataDir, deadline: Instant) -> Result<Self, FileError> {
        Self::with(data, Access::Exclusive, deadline)
    }

    fn with(data: &DataDir, access: Access, deadline: Instant) -> Result<Self, FileError> {
        let root = data.path().join("store");
        let objects = root.join("objects");
        durable::create_dir(&objects).at("create", &objects)?;
        let lock =
            |name| Lock::acquire(&data.path().join(name), access, deadline).at("lock", &root);
        // A sweep holds the gate while it waits, so that a stream of captures cannot starve it.
        let _gate = lock("store.gate")?;
        let _lock = lock("store.lock")?;
        let objects = Dir::open(&objects).at("open", &objects)?;
        Ok(Self { root, objects, cipher: Cipher::new(data.keys()), _lock })
    }

    pub fn cipher(&self) -> &Cipher {
        &self.cipher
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

    fn pieces(&self, blob: Blob) -> Result<Vec<Digest>, StoreError> {
        if !chunks::is_split(blob) {
            return Ok(vec![blob.id]);
        }
        Ok(self.object(blob.id)?.as_chunks().0.iter().copied().map(Digest).collect())
    }

    fn object(&self, id: Digest) -> Result<Vec<u8>, StoreError> {
        let name = object_name(id);
        let read = || {
            let (file, stat) = self.objects.open_file(name.as_bytes())?;
            let mut sealed = Vec::with_capacity(stat.size.min(object::LARGEST) as usize + 1);
            file.take(object::LARGEST).read_to_end(&mut sealed).map(|_| sealed)
        };
        let sealed = durable::if_found(read()).at("read", self.root.join("objects").join(&name))?;
        self.cipher
            .open_object(id, &sealed.ok_or(StoreError::Missing(id))?)
            .ok_or(StoreError::Damaged(id))
    }

    fn has(&self, id: Digest) -> bool {
        matches!(self.objects.stat(object_name(id).as_bytes()), Ok(Some(_)))
    }
}

/// Names content without storing it.
impl Sink for Store {
    fn take_object(&self, bytes: &[u8]) -> Result<Digest, StoreError> {
        Ok(self.cipher.id(bytes))
    }
}

fn object_name(id: Digest) -> String {
    let mut name = id.to_string();
    name.insert(2, '/');
    name
}
