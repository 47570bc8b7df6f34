//! What stands at a protected path.

use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use glassbox_model::random;
use glassbox_sys::dir::{self, Dir, Kind, Stat};
use serde::{Deserialize, Serialize};

pub const LARGEST_FILE: u64 = 16 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Entry {
    Absent,
    File {
        bytes: Vec<u8>,
        mode: u32,
        uid: u32,
        gid: u32,
    },
    Link(Vec<u8>),
    Folder,
    /// Too large, unreadable or no plain file. A change to it can be told, but not taken back.
    Unread {
        inode: u64,
        changed: i128,
    },
}

/// Opens the folder that holds `path`, following no link, and gives the name in it.
pub fn locate(path: &Path) -> io::Result<(Dir, &[u8])> {
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    Ok((Dir::open_resolved(folder)?, name.as_bytes()))
}

impl Entry {
    /// Fails only if there is no telling whether anything is there.
    pub fn read(path: &Path, largest: u64) -> io::Result<Self> {
        let (folder, name) = match locate(path) {
            Err(error) if dir::is_missing(&error) => return Ok(Self::Absent),
            located => located?,
        };
        let Some(stat) = folder.stat(name)? else { return Ok(Self::Absent) };
        let read = match stat.kind {
            Kind::Dir => Some(Self::Folder),
            Kind::Symlink => Some(Self::Link(folder.read_link(name)?)),
            Kind::File if stat.size <= largest => Self::read_file(&folder, name, largest).ok(),
            Kind::File | Kind::Special => None,
        };
        Ok(read.unwrap_or(Self::Unread { inode: stat.inode.number, changed: stat.changed }))
    }

    pub fn read_file(folder: &Dir, name: &[u8], largest: u64) -> io::Result<Self> {
        let (file, stat) = folder.open_file(name)?;
        Self::of_file(&file, stat, largest)
    }

    pub fn of_file(file: &std::fs::File, stat: Stat, largest: u64) -> io::Result<Self> {
        let Stat { mode, uid, gid, .. } = stat;
        let mut bytes = Vec::new();
        if file.take(largest + 1).read_to_end(&mut bytes)? as u64 > largest {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        Ok(Self::File { bytes, mode, uid, gid })
    }

    /// A file's content, and nothing for any other entry.
    pub fn bytes(&self) -> &[u8] {
        if let Self::File { bytes, .. } = self { bytes } else { &[] }
    }

    pub fn is_executable(&self) -> bool {
        matches!(self, Self::File { mode, .. } if mode & 0o111 != 0)
    }

    /// Whether it would run, or load, just as `other` does.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File { bytes, .. }, Self::File { bytes: others, .. }) => {
                bytes == others && self.is_executable() == other.is_executable()
            }
            _ => self == other,
        }
    }

    pub fn is_copied(&self) -> bool {
        matches!(self, Self::File { .. } | Self::Link(_))
    }

    /// Puts a file or link at `name` in one move. It is a new inode, which no command has open.
    pub fn write(&self, folder: &Dir, name: &[u8]) -> io::Result<()> {
        let draft = format!(".glassbox-{}", hex::encode(random::<8>()?)).into_bytes();
        let written =
            self.create(folder, &draft).and_then(|()| folder.rename(&draft, folder, name));
        written.inspect_err(|_| drop(folder.remove_file(&draft)))
    }

    fn create(&self, folder: &Dir, name: &[u8]) -> io::Result<()> {
        match self {
            Self::File { bytes, mode, uid, gid } => {
                let mut file = folder.create_file(name)?;
                file.write_all(bytes)?;
                // Only root can, and only root's files would otherwise change hands.
                let _ = folder.set_owner(name, *uid, *gid);
                dir::set_mode(&file, mode & 0o777)
            }
            Self::Link(target) => folder.create_symlink(name, target),
            _ => Err(io::ErrorKind::InvalidInput.into()),
        }
    }
}
