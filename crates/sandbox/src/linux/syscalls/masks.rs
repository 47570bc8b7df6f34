//! Answering the calls on `.env` files. A command reads a masked copy, and writes to one.
//!
//! A mount or Landlock keeps it from each file that was masked when it began. A file that comes later
//! has only this module, which a command could race, until `mask_watch` has mounted over it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::MutexGuard;
use std::time::{Duration, SystemTime};

use glassbox_model::Operation;
use glassbox_sys::dir::through;
use glassbox_sys::lock::locked;
use glassbox_sys::seccomp::Answer;
use glassbox_sys::{dir, writers};
use rustix::fs::{self, AtFlags, MemfdFlags, OFlags, RenameFlags, Timespec};
use rustix::io::Errno;

use super::SyscallHandler;
use super::file_change::FileChange;
use super::tracee::{Caller, Tracee, resolve_on_host};
use crate::linux::Level;
use crate::linux::masked_copies::MaskedCopy;
use crate::protected::{Entry, locate};
use crate::secrets::{self, LARGEST_FILE, Masked, Secrets};
use crate::{Access, Observation};

/// Closing a file is not trapped. What is written later than this after its opening may be the person's.
const TIME_TO_WRITE: Duration = Duration::from_secs(2);
pub(super) const CLOSED_HINT: &str =
    "it may hold secrets, and cannot be masked: it is not UTF-8 text, or is too large";
const OPEN_HINT: &str = "it holds secrets, so it cannot be renamed while it is open for writing";
const LINK_HINT: &str = "it holds secrets, so it cannot be linked; copy it";

#[derive(Default)]
pub struct Edits {
    /// Copies of masked files, which the command may still be writing to.
    drafts: BTreeMap<PathBuf, Draft>,
    /// Files that are not masked, and that it may still be writing to, with when it began.
    writing: BTreeMap<PathBuf, SystemTime>,
    pub(super) written: BTreeSet<PathBuf>,
    /// Those that it has read, and so may have copied.
    pub(super) read: BTreeSet<PathBuf>,
    /// Those of them that held secrets and that it has then removed, as they were.
    pub(super) moved: BTreeMap<PathBuf, Masked>,
    /// When those that hold nothing but its own text were last modified.
    own: BTreeMap<PathBuf, SystemTime>,
}

struct Draft {
    file: File,
    /// The masked text that it was made from.
    base: Vec<u8>,
}

type Outcome = io::Result<Option<OwnedFd>>;

/// With the mode of the file at `path`.
fn copy_of(path: &Path, text: &[u8]) -> io::Result<File> {
    let copy = File::from(fs::memfd_create("masked", MemfdFlags::CLOEXEC)?);
    copy.write_all_at(text, 0)?;
    dir::set_mode(
        &copy,
        dir::Stat::of(locate(path).and_then(|(folder, name)| folder.open_file(name))?.0)?.mode
            | 0o600,
    )?;
    Ok(copy)
}

/// Not so one that only holds placeholders and replaces a masked file, which is an edit of that.
fn moves_by_copy(file: &Masked, replaced: &Option<Masked>) -> bool {
    file.hides_anything() || replaced.is_none()
}

pub(super) fn small_text(path: &Path) -> Option<Vec<u8>> {
    match Entry::read(path, LARGEST_FILE) {
        Ok(Entry::File { bytes, .. }) => Some(bytes),
        _ => None,
    }
}

impl SyscallHandler {
    pub(super) fn secrets(&self) -> &Secrets {
        &self.gate.secrets
    }

    pub(super) fn edits(&self) -> MutexGuard<'_, Edits> {
        locked(&self.edits)
    }

    pub(super) fn masked(&self, path: &Path) -> Option<Masked> {
        let is_worth_a_look =
            self.secrets().files.may_mask(path) && !self.edits().writing.contains_key(path);
        let is_open = || self.plan.layout.rule(path).access >= Access::Read;
        (is_worth_a_look && is_open()).then(|| self.secrets().masked_at(path))?
    }

    /// For a call that opens the resolved `path` to read it. `None` leaves that to the kernel.
    pub(super) fn open_masked(&self, tracee: &Tracee, path: &Path, flags: i32) -> Option<Answer> {
        if flags & (libc::O_PATH | libc::O_DIRECTORY) != 0 {
            return None;
        }
        let masked = self.masked(path);
        if masked.as_ref().is_some_and(Masked::is_closed) {
            self.deny(Operation::Read, path, CLOSED_HINT.into());
            return Some(Answer::Return(Err(Errno::ACCESS.into())));
        } else if let Some(masked) = &masked {
            self.edits().read.insert(path.into());
            self.reporter.report(Observation::ReadPlaceholders(self.secrets().unbound_in(masked)));
        }
        let is_mounted =
            |copy: &MaskedCopy| tracee.pin(path, OFlags::NOFOLLOW).is_ok_and(|it| copy.is(it));
        if self.copies.of(path).filter(is_mounted).is_some() {
            // Programs such as `cp` check that they have opened the file that they saw.
            return self.update_copy(path).err().map(|error| Answer::Return(Err(error)));
        }
        let masked = masked.filter(Masked::hides_anything);
        // GNU's finds that it has opened another file than it saw, and blames a race.
        if masked.is_some() && Caller::of(tracee.call.thread).program.ends_with("cp") {
            let warning = format!("{} is masked; if `cp` skips it, use `cat`", path.display());
            self.reporter.report(Observation::Warning(warning));
        }
        let file = match masked {
            Some(masked) => match copy_of(path, &self.secrets().text_of(&masked))
                .and_then(|it| File::open(through(&it)))
            {
                Ok(copy) => copy,
                Err(error) => return Some(Answer::Return(Err(error))),
            },
            None => self.open_closed(path, flags)?,
        };
        Some(Answer::Descriptor { file: file.into(), closes_on_exec: flags & libc::O_CLOEXEC != 0 })
    }

    fn open_closed(&self, path: &Path, flags: i32) -> Option<File> {
        let closed = self.closed_folders.as_ref()?;
        let is_closed = closed.is_closed(path) || self.secrets().files.may_mask(path);
        let is_allowed = is_closed && self.plan.layout.rule(path).access >= Access::Read;
        let (folder, name) = is_allowed.then(|| locate(path).ok())??;
        let (file, _) = folder.open_file(name).ok()?;
        fs::fcntl_setfl(&file, OFlags::from_bits_retain(flags.cast_unsigned()) & OFlags::NONBLOCK)
            .ok()?;
        Some(file)
    }

    pub(super) fn update_copy(&self, path: &Path) -> io::Result<()> {
        let is_being_edited = self.edits().drafts.contains_key(path);
        let Some(copy) = self.copies.of(path).filter(|_| !is_being_edited) else { return Ok(()) };
        let masked = self.secrets().masked_at(path).map(|file| self.secrets().text_of(&file));
        copy.update(&masked.unwrap_or_default())
    }

    /// The file at `from`, if renaming it to `to` takes a copy.
    pub(super) fn masked_to_move(&self, from: &Path, to: &Path) -> Option<Masked> {
        let file = self.masked(from).filter(|file| !file.is_closed() && from != to)?;
        let is_being_edited = self.edits().drafts.contains_key(from);
        (!is_being_edited && moves_by_copy(&file, &self.masked(to))).then_some(file)
    }

    /// `paths` are where the change's targets lie. `None` if the broker is to make it as usual.
    pub(super) fn change_masked(&self, change: &FileChange, paths: &[&Path]) -> Option<Outcome> {
        let is_move = matches!(change, FileChange::Rename(..));
        let files = &self.secrets().files;
        let holds_masked = |folder: &&Path| is_move && !files.known_under(folder).is_empty();
        if !paths.iter().any(|path| files.may_mask(path) || holds_masked(path)) {
            return None;
        }
        // No change is judged while this is held.
        let _guard = self.guarding.guard();
        let masked: Vec<_> = paths.iter().map(|path| self.masked(path)).collect();
        let is_writable =
            paths.iter().all(|path| self.plan.layout.rule(path).access == Access::Write);
        Some(match (change, paths, &masked[..]) {
            (FileChange::Link(..) | FileChange::Rename(..), _, [Some(file), _])
                if file.is_closed() =>
            {
                self.deny(Operation::Write, &file.path, CLOSED_HINT.into());
                Err(Errno::ACCESS.into())
            }
            (FileChange::Link(..), _, [Some(file), _]) => {
                self.deny(Operation::Write, &file.path, LINK_HINT.into());
                Err(Errno::XDEV.into())
            }
            (FileChange::Rename(..), &[from, to], [Some(_), _]) if from == to => Ok(None),
            // One that `move_masked` cannot make, as to another volume. `mv` then copies what it can
            // read, which is the masked text.
            (FileChange::Rename(..), _, [Some(file), other]) if moves_by_copy(file, other) => {
                let is_open = self.edits().drafts.contains_key(&file.path);
                if is_open {
                    self.deny(Operation::Write, &file.path, OPEN_HINT.into());
                }
                Err(Errno::XDEV.into())
            }
            (FileChange::Rename(.., flags), &[from, to], _)
                if paths.iter().any(|it| it.is_dir() && holds_masked(it)) =>
            {
                if self.level == Level::Landlock || flags.contains(RenameFlags::EXCHANGE) {
                    return Some(Err(Errno::XDEV.into()));
                }
                files.note_move(from, to);
                return None;
            }
            (FileChange::Remove(..), _, [None]) => return None,
            (_, _, [None] | [None, None]) => {
                let written = paths.last().filter(|path| files.may_mask(path) && is_writable)?;
                self.edits().writing.insert(written.into(), SystemTime::now());
                return None;
            }
            (FileChange::Open(_, flags, _), ..)
                if flags.contains(OFlags::CREATE | OFlags::EXCL) =>
            {
                Err(Errno::EXIST.into())
            }
            (FileChange::Rename(.., flags), ..) if !flags.is_empty() => Err(Errno::EXIST.into()),
            (FileChange::Remove(_, AtFlags::REMOVEDIR), ..) => Err(Errno::NOTDIR.into()),
            // From the command's own `/tmp`, which is another file system.
            (FileChange::Rename(..), ..) if !is_writable => Err(Errno::XDEV.into()),
            _ if !is_writable => Err(Errno::ACCESS.into()),
            (FileChange::Open(_, flags, _), _, [Some(file)]) => {
                self.open_masked_draft(file, *flags)
            }
            (FileChange::Truncate(_, length), _, [Some(file)]) => {
                let mut text = self.secrets().text_of(file);
                text.resize((*length).min(LARGEST_FILE + 1) as usize, 0);
                self.carry_over(file, &text).map(|()| None)
            }
            (FileChange::Rename(..), &[from, _], [_, Some(file)]) => {
                self.replace_masked(from, file)
            }
            (FileChange::Remove(..), &[path], _) => self.remove_on_host(path),
            _ => Err(Errno::EXIST.into()),
        })
    }

    fn open_masked_draft(&self, file: &Masked, flags: OFlags) -> Outcome {
        fs::access(&file.path, fs::Access::WRITE_OK)?;
        let mut edits = self.edits();
        if !edits.drafts.contains_key(&file.path) {
            let base = self.secrets().text_of(file);
            // In the copy that is mounted, the command can read at once what it has written.
            let copy = match self.copies.of(&file.path) {
                Some(copy) => copy.update(&base).and_then(|()| File::open(&copy.at))?,
                None => File::open(through(&copy_of(&file.path, &base)?))?,
            };
            edits.drafts.insert(file.path.clone(), Draft { file: copy, base });
        }
        let flags = (flags & (OFlags::RWMODE | OFlags::APPEND | OFlags::TRUNC)) | OFlags::CLOEXEC;
        Ok(Some(fs::open(through(&edits.drafts[&file.path].file), flags, fs::Mode::empty())?))
    }

    /// The mount over it is read-only.
    pub(super) fn set_mode_of_masked(&self, path: &Path, mode: u32) -> Option<io::Result<()>> {
        self.masked(path).filter(|_| self.plan.layout.rule(path).access == Access::Write)?;
        let _guard = self.guarding.guard();
        self.authorship.before_replacing(path);
        Some(locate(path).and_then(|(folder, name)| folder.set_mode_of(name, mode & 0o777)))
    }

    /// For `utimensat`, with which Python's `shutil.move` ends when it has had to copy.
    pub(super) fn set_times_of_masked(&self, tracee: &Tracee) -> Option<io::Result<()>> {
        let path = tracee.path(Some(0), 1).ok().filter(|it| secrets::has_env_name(it))?;
        let follows = tracee.number(3) & libc::AT_SYMLINK_NOFOLLOW == 0;
        let path = resolve_on_host(&path).filter(|_| follows || !path.is_symlink())?;
        self.masked(&path).filter(|_| self.plan.layout.rule(&path).access == Access::Write)?;
        let time = |offset: u64| match tracee.call.arguments[2] {
            0 => Ok(Timespec { tv_sec: 0, tv_nsec: fs::UTIME_NOW }),
            address => io::Result::Ok(Timespec {
                tv_sec: tracee.word(address.wrapping_add(offset))?.cast_signed(),
                tv_nsec: tracee.word(address.wrapping_add(offset + 8))?.cast_signed(),
            }),
        };
        let set = || {
            let times = fs::Timestamps { last_access: time(0)?, last_modification: time(16)? };
            let (folder, name) = locate(&path)?;
            fs::utimensat(&folder, name, &times, AtFlags::SYMLINK_NOFOLLOW)?;
            self.update_copy(&path)
        };
        Some(set())
    }

    /// As `sed -i` and editors save a file.
    fn replace_masked(&self, from: &Path, file: &Masked) -> Outcome {
        let is_protected = self.plan.layout.protected.protection(from).is_some();
        if from.is_symlink() && !is_protected {
            return self.replace_with_link(from, &file.path);
        }
        self.carry_over(file, &small_text(from).filter(|_| !is_protected).ok_or(Errno::XDEV)?)?;
        self.remove_on_host(from)
    }

    /// As `ln -sf .env.dev .env` does.
    fn replace_with_link(&self, link: &Path, path: &Path) -> Outcome {
        let ((from, old), (to, new)) = (locate(link)?, locate(path)?);
        if !(self.authorship.before_replacing(link) && self.authorship.before_replacing(path)) {
            return Err(Errno::ACCESS.into());
        }
        self.edits().drafts.remove(path);
        from.rename(old, &to, new).map(|()| None)
    }

    /// In the command's own view it may be a mount, which cannot be removed.
    fn remove_on_host(&self, path: &Path) -> Outcome {
        self.edits().drafts.remove(path);
        let (folder, name) = locate(path)?;
        if !self.authorship.before_replacing(path) {
            return Err(Errno::ACCESS.into());
        }
        let masked = self.masked(path);
        let is_moved = self.edits().read.remove(path);
        if let Some(file) = masked.as_ref().filter(|file| is_moved && !file.secrets.is_empty()) {
            self.edits().moved.insert(path.into(), file.clone());
        }
        let is_always_masked = masked.is_some_and(|file| file.always_masked.is_some());
        let removed = self.secrets().removed.as_ref().filter(|_| is_always_masked);
        if removed.is_some_and(|removed| locked(removed).remove(path).is_ok()) {
            return Ok(None);
        }
        folder.remove_file(name).map(|()| None)
    }

    fn carry_over(&self, file: &Masked, edited: &[u8]) -> io::Result<()> {
        let files = &self.secrets().files;
        let real = files.carried_over(file, edited).map_err(|hint| {
            self.deny(Operation::Write, &file.path, hint);
            Errno::ACCESS
        })?;
        files.note_written(edited);
        self.edits().written.insert(file.path.clone());
        if small_text(&file.path).is_some_and(|old| old == real) {
            return Ok(());
        } else if !self.authorship.before_replacing(&file.path) {
            return Err(Errno::ACCESS.into());
        }
        let is_own = self.is_as_written(&file.path);
        self.overwrite(file, &real)?;
        if is_own {
            self.edits().own.insert(file.path.clone(), file.path.metadata()?.modified()?);
        }
        Ok(())
    }

    pub(super) fn overwrite(&self, file: &Masked, bytes: &[u8]) -> io::Result<()> {
        secrets::overwrite(&file.path, bytes, file.always_masked)?;
        self.update_copy(&file.path)
    }

    /// Takes in the edits whose files have been closed or, if `is_over`, all of them.
    pub(super) fn settle_edits(&self, is_over: bool) {
        let mut edits = self.edits();
        if edits.drafts.is_empty() && edits.writing.is_empty() {
            return;
        }
        let is_closed = |file: &File| is_over || !writers::any(file);
        let drafts: Vec<_> = edits.drafts.extract_if(.., |_, it| is_closed(&it.file)).collect();
        let is_open = |path: &Path| {
            locate(path)
                .and_then(|(folder, name)| folder.open_file(name))
                .is_ok_and(|(it, _)| !is_closed(&it))
        };
        let written: Vec<_> = edits.writing.extract_if(.., |path, _| !is_open(path)).collect();
        edits.written.extend(written.iter().map(|(path, _)| path.clone()));
        drop(edits);

        let _guard = self.guarding.guard();
        for (path, began) in written {
            let (text, modified) =
                (small_text(&path), path.metadata().and_then(|it| it.modified()));
            if let Some(modified) = modified.ok().filter(|it| *it <= began + TIME_TO_WRITE) {
                text.inspect(|text| self.secrets().files.note_written(text));
                self.edits().own.insert(path, modified);
            }
        }
        for (path, draft) in drafts {
            let carried = self.take_in_draft(&path, draft);
            // An edit that is refused must not seem to have been made.
            let _ = self.update_copy(&path);
            if let Some(error) =
                carried.err().filter(|it| it.kind() != io::ErrorKind::PermissionDenied)
            {
                self.deny(Operation::Write, &path, format!("{}: {error}", secrets::EDIT_HINT));
            }
        }
    }

    /// Whether the command wrote the file, and nobody has since.
    pub(super) fn is_as_written(&self, path: &Path) -> bool {
        let modified = path.metadata().and_then(|it| it.modified());
        modified.is_ok_and(|modified| self.edits().own.get(path) == Some(&modified))
    }

    fn take_in_draft(&self, path: &Path, Draft { mut file, base }: Draft) -> io::Result<()> {
        let mut edited = Vec::new();
        file.rewind()?;
        file.take(LARGEST_FILE + 1).read_to_end(&mut edited)?;
        if edited == base {
            return Ok(());
        }
        let changed = || io::Error::other("the file was changed meanwhile");
        let masked = self.masked(path).ok_or_else(changed)?;
        let text = self.secrets().text_of(&masked);
        match edited.strip_prefix(&base[..]) {
            Some(added) => self.carry_over(&masked, &[&text, added].concat()),
            None if text == base => self.carry_over(&masked, &edited),
            None => Err(changed()),
        }
    }
}
