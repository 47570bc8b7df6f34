//! `chmod`, which Landlock does not govern. With no read-only mount to stop it, we make the call.

use std::io;
use std::path::PathBuf;

use glassbox_model::{Operation, resolve_existing_part};
use glassbox_sys::dir::through;
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::SyscallHandler;
use super::calls::PATH_CALLS;
use super::tracee::{Tracee, location};

impl SyscallHandler {
    /// The file and the mode that a call names.
    pub(super) fn mode_change(tracee: &Tracee) -> io::Result<(std::os::fd::OwnedFd, Mode)> {
        let number = tracee.call.number;
        let named = PATH_CALLS
            .iter()
            .find(|call| call.number == number)
            .and_then(|call| call.operands.first());
        let (file, mode) = match named {
            Some(&(folder, text, _)) => {
                let has_flags = folder.is_some() && number != libc::SYS_fchmodat;
                let stops_at_link = has_flags && tracee.number(3) & libc::AT_SYMLINK_NOFOLLOW != 0;
                let flags = if stops_at_link { OFlags::NOFOLLOW } else { OFlags::empty() };
                (tracee.pin(&tracee.path(folder, text)?, flags)?, tracee.number(text + 1))
            }
            None => (tracee.pin_descriptor()?, tracee.number(1)),
        };
        Ok((file, Mode::from_raw_mode(mode.cast_unsigned() & 0o7777)))
    }

    /// The path as it was written, which may lead to nothing in the command's own view.
    pub(super) fn named_mode_change(tracee: &Tracee) -> Option<(PathBuf, u32)> {
        let call = PATH_CALLS.iter().find(|call| call.number == tracee.call.number)?;
        let &(folder, text, _) = call.operands.first()?;
        let path = resolve_existing_part(&tracee.path(folder, text).ok()?);
        Some((path, tracee.number(text + 1).cast_unsigned()))
    }

    pub(super) fn change_mode(&self, tracee: &Tracee) -> io::Result<()> {
        let (file, mode) = Self::mode_change(tracee)?;
        let (path, stat) = (location(&file)?, rustix::fs::fstat(&file)?);
        // No one else can reach a file that has no name.
        let is_its_own = stat.st_nlink == 0 || !path.is_absolute();
        if !is_its_own && !self.is_writable(&path) {
            self.deny(Operation::Write, &path, self.hint(&path, Operation::Write));
            return Err(Errno::ACCESS.into());
        }
        Ok(rustix::fs::chmod(through(&file), mode)?)
    }
}
