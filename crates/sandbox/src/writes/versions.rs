//! Reading what stands at a path, and rescuing it.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use glassbox_model::RelPath;
use glassbox_rescue::{FileId, Rescue};
use glassbox_sys::dir::{Dir, Kind, Stat, through};
use glassbox_sys::writers;

use super::Version;

/// Larger files are rarely text that two writers' lines could be merged in.
const LARGEST_IN_A_LOG: u64 = 1 << 20;

/// What a call is about to do to the file at a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Harm {
    /// Its content stays as it is.
    None,
    /// It loses its name, and its inode is not written to.
    Removal,
    Overwrite,
    /// Most likely its old content stays, so a copy is not worth failing the call for.
    Append,
}

/// An entry of a folder, as it was when it was looked at.
pub struct Place<'p> {
    folder: Option<Dir>,
    name: &'p [u8],
    pub stat: Option<Stat>,
}

impl<'p> Place<'p> {
    pub fn at(root: &Dir, path: &'p RelPath) -> Self {
        let folder = root.descend(path.parent().as_bytes()).ok();
        let stat = folder.as_ref().and_then(|folder| folder.stat(path.name()).ok()?);
        Self { folder, name: path.name(), stat }
    }

    pub fn file_id(&self) -> Option<FileId> {
        self.stat.as_ref().filter(|stat| stat.kind == Kind::File).map(FileId::of)
    }

    pub fn is_folder(&self) -> bool {
        self.stat.is_some_and(|stat| stat.kind == Kind::Dir)
    }

    pub fn is_open_for_writing(&self) -> bool {
        self.open().is_some_and(|file| writers::any(&file))
    }

    /// Quick, but it says no for another user's file.
    pub fn is_known_to_be_open_for_writing(&self) -> bool {
        self.open().is_some_and(|file| writers::is_open(&file))
    }

    fn open(&self) -> Option<File> {
        Some(self.file_id().and(self.folder.as_ref())?.open_file(self.name).ok()?.0)
    }

    /// For calls that take no folder's descriptor.
    pub fn path_through_folder(&self) -> Option<PathBuf> {
        Some(through(self.folder.as_ref()?).join(OsStr::from_bytes(self.name)))
    }

    /// With a file's bytes if they fit in `room`, which is then that much less.
    pub fn version(&self, room: &mut u64) -> Option<Version> {
        let Some((folder, stat)) = self.folder.as_ref().zip(self.stat) else {
            return Some(Version::Absent);
        };
        Some(match stat.kind {
            Kind::Special => return None,
            Kind::Dir => Version::Folder { mode: stat.mode },
            Kind::Symlink => Version::Link(folder.read_link(self.name).ok()?),
            Kind::File => {
                let fits = stat.size <= LARGEST_IN_A_LOG.min(*room) && *room > 0;
                let bytes = fits.then(|| read(folder, self.name, stat.size).ok()).flatten();
                *room -= bytes.as_ref().map_or(0, |bytes| bytes.len() as u64);
                Version::File { id: FileId::of(&stat), mode: stat.mode, bytes }
            }
        })
    }

    pub fn rescue(&self, rescue: &Rescue, harm: Harm) -> io::Result<()> {
        let Some((folder, id)) = self.folder.as_ref().zip(self.file_id()) else { return Ok(()) };
        let copy = || rescue.copy(&folder.open_file(self.name)?.0, id);
        match harm {
            Harm::None => Ok(()),
            Harm::Removal => rescue.keep(folder, self.name, id),
            Harm::Overwrite => copy(),
            Harm::Append => copy().or(Ok(())),
        }
    }
}

fn read(folder: &Dir, name: &[u8], size: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    folder.open_file(name)?.0.take(size).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The files at or under `top`.
pub fn files_under(root: &Dir, top: &RelPath) -> Vec<RelPath> {
    let (mut files, mut pending) = (Vec::new(), vec![top.clone()]);
    while let Some(path) = pending.pop() {
        match root.descend(path.as_bytes()).and_then(|folder| folder.names()) {
            Ok(names) => pending.extend(names.iter().map(|name| path.join(name))),
            Err(_) => files.push(path),
        }
    }
    files
}
