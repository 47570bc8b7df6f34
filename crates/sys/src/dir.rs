//! Directory handles. Every operation is relative to a handle and follows no symbolic link.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

use crate::os::files;

const AS_DIR: OFlags =
    OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// Whether one call can tell that an absolute path has neither a link nor a `..`, as far as it exists.
pub fn has_no_link(path: &Path) -> bool {
    let is_plain = path.is_absolute() && path.iter().all(|name| name != "..");
    // As a folder, so that no device or FIFO is opened.
    let open = || files::open_without_links(fs::CWD, path, AS_DIR.difference(OFlags::NOFOLLOW));
    is_plain && matches!(open(), Ok(_) | Err(Errno::NOENT | Errno::NOTDIR))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Dir,
    Symlink,
    /// A FIFO, socket or device.
    Special,
}

/// What makes a file the same file, whatever its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Inode {
    pub device: u64,
    pub number: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stat {
    pub kind: Kind,
    pub inode: Inode,
    /// Permission bits, with setuid, setgid and sticky.
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub links: u64,
    pub size: u64,
    /// Nanoseconds since the epoch.
    pub modified: i128,
    /// Nanoseconds since the epoch. Unlike `modified`, a program cannot set it.
    pub changed: i128,
}

impl Stat {
    pub fn of(file: impl AsFd) -> io::Result<Self> {
        Ok(fs::fstat(file)?.into())
    }
}

impl From<fs::Stat> for Stat {
    #[allow(clippy::unnecessary_cast, reason = "the widths differ between targets")]
    fn from(raw: fs::Stat) -> Self {
        let nanos = |seconds: i128, nanos: i128| seconds * 1_000_000_000 + nanos;
        Self {
            kind: match FileType::from_raw_mode(raw.st_mode) {
                FileType::RegularFile => Kind::File,
                FileType::Directory => Kind::Dir,
                FileType::Symlink => Kind::Symlink,
                _ => Kind::Special,
            },
            inode: Inode { device: raw.st_dev as u64, number: raw.st_ino as u64 },
            mode: raw.st_mode as u32 & 0o7777,
            uid: raw.st_uid,
            gid: raw.st_gid,
            links: raw.st_nlink as u64,
            size: raw.st_size as u64,
            modified: nanos(raw.st_mtime.into(), raw.st_mtime_nsec.into()),
            changed: nanos(raw.st_ctime.into(), raw.st_ctime_nsec.into()),
        }
    }
}

/// Renames only work between folders whose volumes are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Volume {
    device: u64,
    mount: u64,
}

#[derive(Debug)]
pub struct Dir(OwnedFd);

impl AsFd for Dir {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl From<OwnedFd> for Dir {
    fn from(handle: OwnedFd) -> Self {
        Self(handle)
    }
}

impl Dir {
    /// Opens `path`, whose last component must not be a link.
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(fs::open(path, AS_DIR, Mode::empty())?))
    }

    /// Opens a path that was resolved earlier, and refuses if any part of it has become a link.
    pub fn open_resolved(path: &Path) -> io::Result<Self> {
        match files::open_without_links(fs::CWD, path, AS_DIR) {
            Err(Errno::NOSYS | Errno::PERM) if path.canonicalize()? == path => Self::open(path),
            opened => Ok(Self(opened?)),
        }
    }

    pub fn child(&self, name: &[u8]) -> io::Result<Self> {
        Ok(Self(fs::openat(self, name, AS_DIR, Mode::empty())?))
    }

    /// Opens a folder any number of levels down, or by its absolute path. The empty path opens this
    /// one again.
    pub fn descend(&self, path: &[u8]) -> io::Result<Self> {
        if path.is_empty() {
            return self.child(b".");
        }
        if let Some(from_top) = path.strip_prefix(b"/") {
            return Self::open("/".as_ref())?.descend(from_top);
        }
        match files::open_without_links(
            self.as_fd(),
            std::ffi::OsStr::from_bytes(path).as_ref(),
            AS_DIR,
        ) {
            Err(Errno::NOSYS | Errno::PERM | Errno::NAMETOOLONG | Errno::AGAIN) => path
                .split(|&byte| byte == b'/')
                .try_fold(self.child(b".")?, |dir, name| match name {
                    b".." => Err(Errno::XDEV.into()),
                    _ => dir.child(name),
                }),
            opened => Ok(Self(opened?)),
        }
    }

    pub fn names(&self) -> io::Result<Vec<Vec<u8>>> {
        let mut names = Vec::new();
        for entry in fs::Dir::read_from(self)? {
            let entry = entry?;
            let name = entry.file_name().to_bytes();
            if name != b"." && name != b".." {
                names.push(name.to_vec());
            }
        }
        Ok(names)
    }

    /// `None` if there is no such name.
    pub fn stat(&self, name: &[u8]) -> io::Result<Option<Stat>> {
        match fs::statat(self, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => Ok(None),
            stat => Ok(Some(stat?.into())),
        }
    }

    /// Whether the entry that `name` finds has that very name. On APFS it may differ in case or in
    /// Unicode form.
    pub fn is_spelled(&self, name: &[u8]) -> io::Result<bool> {
        let swapped: Vec<_> =
            name.iter().map(|it| if it.is_ascii_alphabetic() { it ^ 0x20 } else { *it }).collect();
        let may_differ = !name.is_ascii() || (swapped != name && self.stat(&swapped)?.is_some());
        Ok(!may_differ || self.names()?.iter().any(|listed| listed == name))
    }

    pub fn volume(&self) -> io::Result<Volume> {
        let device = Stat::of(self)?.inode.device;
        Ok(Volume { device, mount: files::mount_of(self.as_fd()) })
    }

    /// Opens a regular file. It does not block if a FIFO has taken the name.
    pub fn open_file(&self, name: &[u8]) -> io::Result<(File, Stat)> {
        let flags =
            OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let file = File::from(fs::openat(self, name, flags, Mode::empty())?);
        match Stat::of(&file)? {
            stat if stat.kind == Kind::File => Ok((file, stat)),
            _ => Err(io::Error::new(io::ErrorKind::InvalidInput, "not a regular file")),
        }
    }

    /// Creates a new file that only its owner can read.
    pub fn create_file(&self, name: &[u8]) -> io::Result<File> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        Ok(fs::openat(self, name, flags, Mode::RUSR | Mode::WUSR)?.into())
    }

    /// Creates a new folder that only its owner can enter.
    pub fn create_dir(&self, name: &[u8]) -> io::Result<()> {
        Ok(fs::mkdirat(self, name, Mode::RWXU)?)
    }

    pub fn read_link(&self, name: &[u8]) -> io::Result<Vec<u8>> {
        Ok(fs::readlinkat(self, name, Vec::new())?.into_bytes())
    }

    pub fn create_symlink(&self, name: &[u8], target: &[u8]) -> io::Result<()> {
        Ok(fs::symlinkat(target, self, name)?)
    }

    pub fn hard_link(&self, name: &[u8], to: &Self, new_name: &[u8]) -> io::Result<()> {
        Ok(fs::linkat(self, name, to, new_name, AtFlags::empty())?)
    }

    pub fn set_owner(&self, name: &[u8], uid: u32, gid: u32) -> io::Result<()> {
        let (uid, gid) = (fs::Uid::from_raw(uid), fs::Gid::from_raw(gid));
        Ok(fs::chownat(self, name, Some(uid), Some(gid), AtFlags::SYMLINK_NOFOLLOW)?)
    }

    /// Works on a file or folder that cannot be opened, and never through a link.
    pub fn set_mode_of(&self, name: &[u8], mode: u32) -> io::Result<()> {
        Ok(files::set_mode_of(self.as_fd(), name, Mode::from_raw_mode(mode as _))?)
    }

    /// Whether something is mounted on `name`, which then cannot be renamed.
    pub fn is_mount_point(&self, name: &[u8]) -> bool {
        files::is_mount_point(self.as_fd(), name)
    }

    /// Fails with the reason why this user could not write to `name`.
    pub fn check_writable(&self, name: &[u8]) -> io::Result<()> {
        Ok(fs::accessat(self, name, fs::Access::WRITE_OK, AtFlags::empty())?)
    }

    /// The bytes that are free on its volume, and the volume's size.
    pub fn space(&self) -> io::Result<(u64, u64)> {
        let volume = fs::fstatvfs(self)?;
        Ok((volume.f_bavail * volume.f_frsize, volume.f_blocks * volume.f_frsize))
    }

    /// Renames, replacing whatever has the new name.
    pub fn rename(&self, name: &[u8], to: &Self, new_name: &[u8]) -> io::Result<()> {
        Ok(fs::renameat(self, name, to, new_name)?)
    }

    /// Renames, and fails if the new name is taken.
    pub fn rename_to_vacant(&self, name: &[u8], to: &Self, new_name: &[u8]) -> io::Result<()> {
        Ok(fs::renameat_with(self, name, to, new_name, RenameFlags::NOREPLACE)?)
    }

    /// Swaps two names atomically: `renameat2` on Linux, `renameatx_np` on macOS.
    pub fn exchange(&self, name: &[u8], other: &Self, other_name: &[u8]) -> io::Result<()> {
        Ok(fs::renameat_with(self, name, other, other_name, RenameFlags::EXCHANGE)?)
    }

    pub fn remove_file(&self, name: &[u8]) -> io::Result<()> {
        Ok(fs::unlinkat(self, name, AtFlags::empty())?)
    }

    /// Removes an empty folder.
    pub fn remove_dir(&self, name: &[u8]) -> io::Result<()> {
        Ok(fs::unlinkat(self, name, AtFlags::REMOVEDIR)?)
    }

    pub fn sync(&self) -> io::Result<()> {
        Ok(files::sync(self)?)
    }

    /// Flushes the whole filesystem: cheaper than syncing hundreds of files in turn.
    pub fn sync_filesystem(&self) -> io::Result<()> {
        Ok(files::sync_filesystem(self)?)
    }
}

/// Whether opening a folder failed because it, or a folder above it, is missing or is no folder.
pub fn is_missing(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP))
}

/// A nameless copy of a file as it is at one instant, where APFS can make that for nothing.
pub fn frozen_copy(file: &File) -> Option<File> {
    files::frozen_copy(file)
}

pub fn set_mode(file: impl AsFd, mode: u32) -> io::Result<()> {
    Ok(fs::fchmod(file, Mode::from_raw_mode(mode as _))?)
}

/// A path that leads to exactly what the handle holds.
#[cfg(target_os = "linux")]
pub fn through(handle: &impl AsFd) -> std::path::PathBuf {
    use std::os::fd::AsRawFd;
    format!("/proc/self/fd/{}", handle.as_fd().as_raw_fd()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn descending_follows_no_link_and_never_climbs() {
        let scratch = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(scratch.path().join("real/inner")).unwrap();
        std::os::unix::fs::symlink("real", scratch.path().join("link")).unwrap();
        let root = Dir::open(scratch.path()).unwrap();

        assert!(root.descend(b"real/inner").is_ok());
        assert!(is_missing(&root.descend(b"link/inner").unwrap_err()));
        assert!(is_missing(&root.descend(b"link").unwrap_err()));
        assert!(root.descend(b"real/../..").is_err());
    }

    #[test]
    fn opening_a_fifo_fails_at_once() {
        let scratch = tempfile::tempdir().unwrap();
        let root = Dir::open(scratch.path()).unwrap();
        fs::mknodat(&root, "pipe", FileType::Fifo, Mode::RWXU, 0).unwrap();

        assert_eq!(root.open_file(b"pipe").unwrap_err().kind(), io::ErrorKind::InvalidInput);
    }
}
