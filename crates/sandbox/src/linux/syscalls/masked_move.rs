//! Renaming a masked file, as a move to another volume is made: by a copy and a removal.
//!
//! The real file must not get a name that is not masked, so it is the masked text that is copied.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;

use glassbox_sys::dir;
use glassbox_sys::seccomp::Answer;
use rustix::fs::{AtFlags, Mode, OFlags};
use rustix::io::Errno;

use super::SyscallHandler;
use super::broker::{Broker, Outcome};
use super::file_change::FileChange;
use super::resolve::Target;
use super::tracee::Tracee;
use crate::secrets::Masked;

impl SyscallHandler {
    /// Each part is judged and recorded as if the command had asked for it.
    pub(super) fn move_masked(
        &self,
        (broker, tracee): (&mut Broker, &Tracee),
        file: &Masked,
        (from, to): (&Target, &Target),
        replaces: bool,
    ) -> io::Result<()> {
        let mut make = |change| match self.answer_change(broker, tracee, &change) {
            Outcome::Answered(Answer::Descriptor { file, .. }) => Ok(Some(File::from(file))),
            Outcome::Answered(Answer::Return(outcome)) => outcome.map(|()| None),
            _ => Err(Errno::XDEV.into()),
        };
        let original = file.path.symlink_metadata()?;
        if replaces {
            make(FileChange::Remove(to.try_clone()?, AtFlags::empty()))?;
        }
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        let create = FileChange::Open(to.try_clone()?, flags, Mode::RUSR | Mode::WUSR);
        let mut copy = make(create)?.ok_or(Errno::XDEV)?;
        copy.write_all(&self.secrets().text_of(file))?;
        dir::set_mode(&copy, original.mode() & 0o777)?;
        copy.set_modified(original.modified()?)?;
        self.edits().being_moved = Some(file.path.clone());
        make(FileChange::Remove(from.try_clone()?, AtFlags::empty())).map(drop)
    }
}
