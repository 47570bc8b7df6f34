//! Renaming a masked file, as a move to another volume is made: by a copy and a removal.
//!
//! The real file must not get a name that is not masked, so it is the masked text that is copied.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;

use glassbox_model::random;
use glassbox_sys::dir::{self, through};
use glassbox_sys::seccomp::Answer;
use rustix::fs::{self, Access, AtFlags, Mode, OFlags, RenameFlags};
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
        flags: RenameFlags,
    ) -> io::Result<()> {
        let mut make = |change| match self.answer_change(broker, tracee, &change) {
            Outcome::Answered(Answer::Descriptor { file, .. }) => Ok(Some(File::from(file))),
            Outcome::Answered(Answer::Return(outcome)) => outcome.map(|()| None),
            _ => Err(Errno::XDEV.into()),
        };
        // The removal comes last, and must not fail once the new name has been taken.
        if from.name.as_ref().is_some_and(|name| name.ends_with(b"/")) {
            return Err(Errno::NOTDIR.into());
        }
        fs::access(through(&from.handle), Access::WRITE_OK | Access::EXEC_OK)?;

        let name = format!(".glassbox-{}", hex::encode(random::<8>()?));
        let temporary = Target { name: Some(name.into()), ..to.try_clone()? };
        let new = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        let create = FileChange::Open(temporary.try_clone()?, new, Mode::RUSR | Mode::WUSR);
        let copy = make(create)?.ok_or(Errno::XDEV)?;
        let rename = FileChange::Rename(temporary.try_clone()?, to.try_clone()?, flags);
        if let Err(error) = self.fill(copy, file).and_then(|()| make(rename)) {
            let _ = make(FileChange::Remove(temporary, AtFlags::empty()));
            return Err(error);
        }
        self.edits().read.insert(file.path.clone());
        make(FileChange::Remove(from.try_clone()?, AtFlags::empty())).map(drop)
    }

    fn fill(&self, mut copy: File, file: &Masked) -> io::Result<()> {
        let original = file.path.symlink_metadata()?;
        copy.write_all(&self.secrets().text_of(file))?;
        dir::set_mode(&copy, original.mode() & 0o777)?;
        copy.set_modified(original.modified()?)
    }
}
