//! Answering the calls that would change one of the project's protected files. They go to drafts.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use glassbox_model::Operation;
use glassbox_sys::dir::Dir;
use glassbox_sys::seccomp::Answer;
use rustix::fs::{self, AtFlags, Mode};
use rustix::io::Errno;

use super::SyscallHandler;
use super::calls::MODE_CALLS;
use super::file_change::FileChange;
use super::package_files;
use super::tracee::{Caller, Tracee, location};
use crate::protected::{self, Draft, Guard, HUSKYS_OWN, locate};
use crate::{Access, Observation, Reason};

type Outcome = io::Result<Option<OwnedFd>>;

/// `git clean -x` removes all that is ignored, and should not fail for these.
fn is_cleaning_huskys(tracee: &Tracee, path: &Path) -> bool {
    let is_cleaning = |caller: Caller| {
        let mut arguments = caller.arguments.split(|byte| *byte == 0);
        caller.program.ends_with("git") && arguments.any(|it| it == b"clean")
    };
    let own = path.with_file_name(HUSKYS_OWN);
    let holds_them = own.parent() == Some(path) && own.is_dir();
    (holds_them || path.ancestors().any(|it| it.ends_with(HUSKYS_OWN)))
        && is_cleaning(Caller::of(tracee.call.thread))
}

impl SyscallHandler {
    /// Whether the policy would let the command write there, if the path were not protected.
    fn is_guarded(&self, path: &Path) -> bool {
        let rule = self.plan.layout.rule(path);
        rule.access == Access::Write || rule.reason == Reason::Protected
    }

    fn is_drafted(&self, guard: &Guard, path: &Path) -> bool {
        guard.takes_drafts_of(path) && self.is_guarded(path)
    }

    /// `paths` are where the change's targets lie. `None` if it is not this module's to answer.
    pub(super) fn draft(
        &self,
        tracee: &Tracee,
        change: &FileChange,
        paths: &[&Path],
    ) -> Option<Outcome> {
        let mut guard = self.guarding.guard();
        if let (FileChange::Rename(_, _, flags), &[from, to]) = (change, paths)
            && flags.is_empty()
            && self.plan.layout.rule(to).reason == Reason::Protected
            && self.plan.layout.rule(from).access == Access::Write
            && guard.replace_git_config(from, to).is_some()
        {
            return Some(Ok(None));
        }
        let path = *paths.iter().rfind(|path| self.is_drafted(&guard, path))?;
        let umask = || Mode::from_raw_mode(tracee.status("Umask:", 8).unwrap_or(0o22) as u32);
        let is_folder = path.symlink_metadata().is_ok_and(|found| found.is_dir());
        let outcome = match (change, paths) {
            (FileChange::MakeFolder(..), _) if is_folder => Err(Errno::EXIST.into()),
            // No step is there to show the person the result.
            _ if self.guarding.is_lingering() => Err(Errno::ACCESS.into()),
            (FileChange::MakeFolder(_, mode), _) => {
                self.in_folder(path, |folder, name| fs::mkdirat(folder, name, *mode & !umask()))
            }
            (FileChange::Remove(..), _) if is_cleaning_huskys(tracee, path) => {
                let warning = format!("{HUSKYS_OWN} stays, so that your hooks still run");
                self.reporter.report(Observation::Warning(warning));
                Ok(None)
            }
            (FileChange::Remove(_, AtFlags::REMOVEDIR), _) if guard.has_removals_under(path) => {
                Ok(None)
            }
            (FileChange::Remove(_, AtFlags::REMOVEDIR), _) => {
                self.in_folder(path, |folder, name| fs::unlinkat(folder, name, AtFlags::REMOVEDIR))
            }
            (FileChange::Remove(..) | FileChange::Open(..), _) if is_folder => {
                Err(Errno::ISDIR.into())
            }
            (FileChange::Remove(..), _) if !guard.seems_to_exist(path) => Err(Errno::NOENT.into()),
            (FileChange::Remove(..), _) => guard.propose(path, Draft::Removal).map(|()| None),
            (FileChange::Open(_, flags, mode), _) => {
                guard.open_draft(path, *flags, *mode & !umask()).map(|file| Some(file.into()))
            }
            (FileChange::MakeSymlink(..), _) if guard.seems_to_exist(path) => {
                Err(Errno::EXIST.into())
            }
            (FileChange::MakeSymlink(_, target), _) => {
                guard.propose(path, Draft::Link(target.clone())).map(|()| None)
            }
            (FileChange::Rename(_, _, flags), &[from, to])
                if to == path && !is_folder && !flags.contains(fs::RenameFlags::EXCHANGE) =>
            {
                let is_taken = !flags.is_empty() && guard.seems_to_exist(to);
                if is_taken {
                    Err(Errno::EXIST.into())
                } else {
                    self.move_to_draft(&mut guard, from, to)
                }
            }
            _ => Err(Errno::ACCESS.into()),
        };
        if outcome.as_ref().is_err_and(|error| error.raw_os_error() == Some(libc::EACCES)) {
            self.deny(Operation::Write, path, protected::HINT.into());
        }
        guard.publish_drafts();
        Some(outcome)
    }

    /// By the host's path, since the command's own view of it is read-only.
    fn in_folder(&self, path: &Path, change: impl Fn(&Dir, &[u8]) -> Result<(), Errno>) -> Outcome {
        let (folder, name) = locate(path)?;
        if !self.authorship.before_replacing(path) {
            return Err(Errno::ACCESS.into());
        }
        Ok(change(&folder, name).map(|()| None)?)
    }

    fn move_to_draft(&self, guard: &mut Guard, from: &Path, to: &Path) -> Outcome {
        guard.check_room_for(to)?;
        let file: File = if self.is_drafted(guard, from) {
            guard.take_draft(from).ok_or(Errno::ACCESS)?
        } else if self.plan.layout.rule(from).access != Access::Write {
            // `mv` then copies it, with the command's own rights.
            return Err(Errno::XDEV.into());
        } else if !guard.touch(from, true, &mut Default::default()).protected.is_empty() {
            return Err(Errno::ACCESS.into());
        } else {
            let (folder, name) = locate(from)?;
            folder.stat(name)?.ok_or(Errno::NOENT)?;
            let (file, _) = folder.open_file(name).map_err(|_| Errno::ACCESS)?;
            if !self.authorship.before_replacing(from) {
                return Err(Errno::ACCESS.into());
            }
            folder.remove_file(name)?;
            file
        };
        guard.propose(to, Draft::Open(file)).map(|()| None)
    }

    /// Closing a file is not trapped, so this runs before every call that is.
    pub(super) fn publish_drafts(&self) {
        let mut guard = self.guarding.guard();
        if guard.has_open_drafts() {
            guard.publish_drafts();
        }
    }

    /// The command has ended and, if `is_over`, so have all its processes.
    pub fn settle_drafts(&self, is_over: bool) {
        let _answering = self.answering.lock();
        self.publish_drafts();
        self.settle_edits(is_over);
        if let Some(mut watch) = self.mask_watch().filter(|_| !self.copies.all().is_empty()) {
            self.take_in_events(&mut watch);
        }
        let rejected = self.guarding.guard().reject_drafts(false, self.guarding.is_late());
        for put_back in rejected.iter().filter(|it| it.remark.is_none() && it.path.exists()) {
            self.deny(Operation::Write, &put_back.path, protected::HINT.into());
        }
        self.guarding.report(rejected);
    }

    /// A mode decides whether a hook runs. Setting the one that it has already is no change. A file
    /// that is linked from a package store gets its mode on a copy.
    pub(super) fn guard_mode(&self, tracee: &Tracee) -> Option<Answer> {
        if !MODE_CALLS.contains(&tracee.call.number) {
            return None;
        }
        if let Some((path, mode)) = Self::named_mode_change(tracee) {
            let of_draft = self.guarding.guard().set_mode_of_draft(&path, mode);
            if let Some(outcome) = of_draft.or_else(|| self.set_mode_of_masked(&path, mode)) {
                return Some(Answer::Return(outcome));
            }
        }
        let (file, mode) = Self::mode_change(tracee).ok()?;
        let (path, found) = (location(&file).ok()?, fs::fstat(&file).ok()?);
        let is_file = fs::FileType::from_raw_mode(found.st_mode) == fs::FileType::RegularFile;
        let is_shared = is_file && found.st_nlink > 1 && package_files::is_installed(&path);
        if is_shared && self.plan.layout.rule(&path).access == Access::Write {
            let changed = package_files::part_from_store(&path).and_then(|()| {
                let (folder, name) = locate(&path)?;
                folder.set_mode_of(name, mode.bits() & 0o777)
            });
            return Some(Answer::Return(changed));
        }
        if found.st_nlink == 0 || !is_file || !self.is_drafted(&self.guarding.guard(), &path) {
            return None;
        }
        let (old, new) = (found.st_mode & 0o777, mode.bits() & 0o777);
        if (old ^ new) & 0o100 == 0 {
            // No one is given a new right to write or to run it.
            let new = new & (old | 0o644);
            let set = |(folder, name): (Dir, &[u8])| folder.set_mode_of(name, new);
            let is_wanted = new != old && self.authorship.before_replacing(&path);
            return Some(Answer::Return(if is_wanted {
                locate(&path).and_then(set)
            } else {
                Ok(())
            }));
        }
        self.deny(Operation::Write, &path, protected::HINT.into());
        Some(Answer::Return(Err(Errno::ACCESS.into())))
    }
}
