//! The calls on files that Linux has and macOS spells differently.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, ResolveFlags, StatxFlags};
use rustix::io::{Errno, Result};

pub const NO_SUCH_ATTRIBUTE: Errno = Errno::NODATA;

/// Fails if any part of the path is a link. `NOSYS` and `PERM` mean that the call is not allowed.
pub fn open_without_links(from: BorrowedFd, path: &Path, flags: OFlags) -> Result<OwnedFd> {
    let beneath = if path.is_absolute() { ResolveFlags::empty() } else { ResolveFlags::BENEATH };
    fs::openat2(from, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS | beneath)
}

/// Tells apart two mounts of one filesystem.
pub fn mount_of(folder: BorrowedFd) -> u64 {
    fs::statx(folder, "", AtFlags::EMPTY_PATH, StatxFlags::MNT_ID).map_or(0, |stat| stat.stx_mnt_id)
}

pub use fs::{fsync as sync, syncfs as sync_filesystem};

/// `security.*` and `trusted.*` grant privileges or belong to the system.
pub fn is_attribute_to_keep(name: &[u8]) -> bool {
    name.starts_with(b"user.") || name.starts_with(b"system.posix_acl_")
}

/// A clone must be on the file's own filesystem, where we may have no private folder.
pub fn frozen_copy(_: &std::fs::File) -> Option<std::fs::File> {
    None
}

/// `fchmodat` would follow a link.
pub fn set_mode_of(folder: BorrowedFd, name: &[u8], mode: Mode) -> Result<()> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let pinned = fs::openat(folder, name, flags, Mode::empty())?;
    if FileType::from_raw_mode(fs::fstat(&pinned)?.st_mode) == FileType::Symlink {
        return Err(Errno::LOOP);
    }
    fs::chmod(crate::dir::through(&pinned), mode)
}

pub fn is_mount_point(folder: BorrowedFd, name: &[u8]) -> bool {
    let found = fs::statx(folder, name, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty());
    found.is_ok_and(|found| found.stx_attributes.contains(fs::StatxAttributes::MOUNT_ROOT))
}

/// Makes `name` share the blocks of `file`, as Btrfs and XFS can.
pub fn clone_into(file: &std::fs::File, folder: BorrowedFd, name: &[u8]) -> Result<()> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let copy = fs::openat(folder, name, flags, Mode::RUSR | Mode::WUSR)?;
    fs::ioctl_ficlone(copy, file).inspect_err(|_| _ = fs::unlinkat(folder, name, AtFlags::empty()))
}
