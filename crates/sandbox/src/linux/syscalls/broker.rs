//! Making a command's changes to the workspace and to granted folders for it.
//!
//! Landlock gives the command no right to change anything there. A call that is let continue can
//! therefore be raced to no effect, and the calls made here are all that the command did.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use glassbox_model::Operation;
use glassbox_sys::dir::Stat;
use glassbox_sys::seccomp::Answer;
use rustix::fs::{
    self, AtFlags, FileType, Mode, OFlags, RenameFlags, Statx, StatxAttributes, StatxFlags,
};
use rustix::io::{Errno, fcntl_dupfd_cloexec};

use super::SyscallHandler;
use super::file_change::FileChange;
use super::package_files;
use super::perform::{self, perform};
use super::resolve::Target;
use super::staging;
use super::tracee::{Caller, Tracee, location};
use crate::linux::Level;
use crate::protected::{self, Aliases};
use crate::{Access, Reason};

pub struct Broker {
    folders: Vec<PathBuf>,
    /// Mounts that are known to be part of the command's view.
    mounts: HashSet<u64>,
    aliases: Aliases,
}

pub enum Outcome {
    /// The kernel is to judge the call.
    NotBrokered,
    Answered(Answer),
    /// The call opens this FIFO, which has no reader yet.
    Waits(OwnedFd, OFlags),
}

/// Where a target lies, and what is there now.
struct Place {
    path: PathBuf,
    found: Option<Statx>,
    is_brokered: bool,
}

impl Broker {
    pub fn new(folders: Vec<PathBuf>) -> Self {
        Self { folders, mounts: HashSet::new(), aliases: Aliases::default() }
    }

    /// A descriptor that the command inherited belongs to the host's view, where its path means
    /// something else.
    fn is_in_view(&mut self, tracee: &Tracee, handle: &OwnedFd, path: &Path) -> bool {
        let Some(mount) = look(handle, b"").map(|found| found.stx_mnt_id) else { return false };
        let is_mounted_above = || {
            let pinned = path.ancestors().find_map(|it| tracee.pin(it, OFlags::NOFOLLOW).ok());
            pinned.and_then(|it| look(it, b"")).is_some_and(|it| it.stx_mnt_id == mount)
        };
        self.mounts.contains(&mount) || (is_mounted_above() && self.mounts.insert(mount))
    }
}

fn look(folder: impl AsFd, name: &[u8]) -> Option<Statx> {
    let wanted = StatxFlags::TYPE | StatxFlags::NLINK | StatxFlags::INO | StatxFlags::MNT_ID;
    fs::statx(folder, name, AtFlags::SYMLINK_NOFOLLOW | AtFlags::EMPTY_PATH, wanted).ok()
}

impl Target {
    fn bare_name(&self) -> &[u8] {
        self.name.as_deref().and_then(|it| it.split(|&byte| byte == b'/').next()).unwrap_or(&[])
    }

    /// The kernel cannot spell a path of over 4 kB. The nearest folder that it can spell stands in.
    fn folder_path(&self) -> Option<PathBuf> {
        let mut above = None::<OwnedFd>;
        loop {
            let handle = above.as_ref().unwrap_or(&self.handle);
            match location(handle) {
                Err(error) if error.kind() == std::io::ErrorKind::InvalidFilename => {
                    let flags = OFlags::PATH | OFlags::CLOEXEC;
                    above = Some(fs::openat(handle, "..", flags, Mode::empty()).ok()?);
                }
                found => return found.ok(),
            }
        }
    }

    /// The same entry of the same folder, reached through the host's mounts.
    fn on_host(&self, place: &Place) -> Option<Self> {
        let (folder, _) = protected::locate(&place.path).ok().filter(|_| place.is_brokered)?;
        let is_same = Stat::of(&folder).ok()?.inode == Stat::of(&self.handle).ok()?.inode;
        let handle = fcntl_dupfd_cloexec(&folder, 0).ok().filter(|_| is_same)?;
        Some(Self { handle, name: self.name.clone() })
    }

    fn path_in(&self, folder: &Path) -> PathBuf {
        folder.join(OsStr::from_bytes(self.bare_name())).components().collect()
    }
}

impl Place {
    fn has_another_name(&self) -> bool {
        self.path.as_os_str().as_bytes().ends_with(b" (deleted)")
            && self.found.is_some_and(|found| found.stx_nlink > 0)
    }

    fn is(&self, kind: FileType) -> bool {
        self.found.is_some_and(|found| FileType::from_raw_mode(found.stx_mode.into()) == kind)
    }
}

impl SyscallHandler {
    fn place(&self, broker: &mut Broker, tracee: &Tracee, target: &Target) -> Option<Place> {
        let folder = target.folder_path()?;
        let path = target.path_in(&folder);
        let is_open = |path: &Path| {
            let rule = self.plan.layout.rule(path);
            matches!(rule.access, Access::Write | Access::Private)
                && broker.folders.iter().any(|folder| *folder == *rule.path)
        };
        // The top of a grant can hold a nameless file, though its own folder is closed.
        let is_brokered = is_open(&path)
            && (is_open(&folder) || *self.plan.layout.rule(&path).path == *path)
            && target.bare_name() != b".."
            && broker.is_in_view(tracee, &target.handle, &folder);
        let found = is_brokered.then(|| look(&target.handle, target.bare_name())).flatten();
        Some(Place { path, found, is_brokered })
    }

    pub(super) fn broker(&self, broker: &mut Broker, tracee: &Tracee) -> Outcome {
        match FileChange::of(tracee) {
            Ok(change) => self.answer_change(broker, tracee, &change),
            // Another thread could make the folder before the kernel looks, and Landlock would
            // then refuse a call that the policy allows.
            Err(Some(missing)) if self.plan.layout.rule(&missing).access == Access::Write => {
                Outcome::Answered(perform::answer(Err(Errno::NOENT), false))
            }
            Err(_) => Outcome::NotBrokered,
        }
    }

    pub(super) fn answer_change(
        &self,
        broker: &mut Broker,
        tracee: &Tracee,
        change: &FileChange,
    ) -> Outcome {
        let places: Option<Vec<_>> =
            change.targets().into_iter().map(|it| self.place(broker, tracee, it)).collect();
        // Its id may have gone to another process, whose memory and folders we have read.
        let Some(places) = places.filter(|_| tracee.is_waiting()) else {
            return Outcome::NotBrokered;
        };
        let closes_on_exec =
            matches!(change, FileChange::Open(_, flags, _) if flags.contains(OFlags::CLOEXEC));
        let paths: Vec<_> = places.iter().map(|place| &*place.path).collect();
        paths.iter().for_each(|path| self.forget_temporary_file(path));
        if let (FileChange::Rename(from, to, flags), [old, new]) = (change, &places[..])
            && (*flags - RenameFlags::NOREPLACE).is_empty()
            && old.is_brokered
            && new.is_brokered
            && let Some(file) = self.masked_to_move(&old.path, &new.path)
        {
            let moved = self.move_masked((broker, tracee), &file, (from, to), *flags);
            return Outcome::Answered(Answer::Return(moved));
        }
        self.mention_passing_change(change, &paths);
        if let Some(outcome) =
            self.draft(tracee, change, &paths).or_else(|| self.change_masked(change, &paths))
        {
            let outcome = outcome.map_err(|it| Errno::from_io_error(&it).unwrap_or(Errno::ACCESS));
            return Outcome::Answered(perform::answer(outcome, closes_on_exec));
        } else if !places.iter().any(|place| place.is_brokered) {
            return Outcome::NotBrokered;
        }
        let fail = |errno| Outcome::Answered(perform::answer(Err(errno), false));
        match (change, places.as_slice()) {
            // The descriptor does not tell what name the file has by now, and it may be protected.
            (_, [place, ..]) if change.targets()[0].name.is_none() && place.has_another_name() => {
                return fail(Errno::ACCESS);
            }
            // Git tries this on the folders above each file that it removes.
            (FileChange::Remove(_, AtFlags::REMOVEDIR), [place])
                if self.stays_in_place(place)
                    && std::fs::read_dir(&place.path).is_ok_and(|mut it| it.next().is_some()) =>
            {
                return fail(Errno::NOTEMPTY);
            }
            // It stays, which `git worktree remove` would take for a failure when all else is done.
            // A script has to know, since `cp -r` and `mv` treat a folder that exists differently.
            (FileChange::Remove(_, AtFlags::REMOVEDIR), [place])
                if self.is_granted_folder(&place.path)
                    && Caller::of(tracee.call.thread).program.ends_with("git")
                    && std::fs::read_dir(&place.path).is_ok() =>
            {
                return Outcome::Answered(Answer::Return(Ok(())));
            }
            (FileChange::Rename(..) | FileChange::Remove(..), all)
                if all.iter().any(|place| self.stays_in_place(place)) =>
            {
                self.watch(tracee);
                return fail(Errno::BUSY);
            }
            (FileChange::Rename(_, _, flags), [from, to])
                if self.level == Level::Landlock
                    && !flags.contains(RenameFlags::EXCHANGE)
                    && from.path.starts_with(self.temporary())
                    && from.path != self.temporary()
                    && to.is_brokered => {}
            (FileChange::Link(source, new), [from, to])
                if to.is_brokered
                    && package_files::is_installed(&to.path)
                    && self.plan.layout.rule(&from.path).reason == Reason::Cache =>
            {
                let create = |flags, mode| {
                    let new = new.try_clone()?;
                    self.change(broker, tracee, &FileChange::Open(new, flags, mode), &places[1..])
                };
                let copied = package_files::copy_for_link(source, new, create);
                return Outcome::Answered(Answer::Return(copied));
            }
            // A name outside the brokered folders would be a way to write unseen.
            (_, [from, to]) if from.is_brokered != to.is_brokered => {
                self.watch(tracee);
                let is_link = matches!(change, FileChange::Link(..));
                let can_copy =
                    self.is_writable(&to.path) && (is_link || self.is_writable(&from.path));
                return if can_copy { fail(Errno::XDEV) } else { Outcome::NotBrokered };
            }
            (FileChange::Open(target, flags, _), [place])
                if place.is(FileType::Fifo)
                    && !flags.intersects(OFlags::NONBLOCK | OFlags::EXCL | OFlags::RDWR) =>
            {
                return pin_fifo(target).map_or(fail(Errno::NXIO), |it| Outcome::Waits(it, *flags));
            }
            _ => {}
        }
        let outcome = self.change(broker, tracee, change, &places);
        Outcome::Answered(perform::answer(outcome, closes_on_exec))
    }

    /// The kernel would refuse to move a mount, but it knows the command's mounts only for the
    /// command's own calls.
    fn stays_in_place(&self, place: &Place) -> bool {
        let is_mount = |found: Statx| found.stx_attributes.contains(StatxAttributes::MOUNT_ROOT);
        place.is_brokered
            && (place.found.is_some_and(is_mount)
                || *self.plan.layout.rule(&place.path).path == *place.path)
    }

    fn change(
        &self,
        broker: &mut Broker,
        tracee: &Tracee,
        change: &FileChange,
        places: &[Place],
    ) -> Result<Option<OwnedFd>, Errno> {
        let is_move = matches!(change, FileChange::Rename(..));
        let is_taken = places.last().is_some_and(|place| place.found.is_some());
        let mut guard = self.guarding.guard();
        match (change, places) {
            (FileChange::MakeFolder(..), _) if is_taken => return Err(Errno::EXIST),
            (FileChange::Remove(..), _) if !is_taken => return perform(tracee, change),
            _ => {}
        }
        if let Some(place) =
            places.iter().find(|place| self.plan.layout.is_main_worktrees(&place.path))
        {
            self.deny(
                Operation::Write,
                &place.path,
                "it belongs to the repository's main worktree; run this there".into(),
            );
            return Err(Errno::ACCESS);
        }
        let paths: Vec<_> = places.iter().map(|place| &*place.path).collect();
        for path in &paths {
            guard.note_commits_before(path);
        }
        let reverted = match paths[..] {
            [from, _] if is_move => guard.reverted_by(from),
            _ => Vec::new(),
        };
        if !reverted.is_empty() {
            let hint = "this commit would revert a version of it that was pulled; leave it out, with `git restore --staged`";
            reverted.iter().for_each(|file| self.deny(Operation::Write, file, hint.into()));
            return Err(Errno::ACCESS);
        }
        if let [new, index] = paths[..]
            && is_move
            && staging::is_index(index)
            && places.iter().all(|place| place.is_brokered)
        {
            self.unstage_secrets(new, index)?;
        }
        self.authorship.before_brokered(change, &paths).map_err(|it| self.refuse(it))?;
        match (change, places) {
            (FileChange::Rename(_, _, flags), [from, to])
                if flags.is_empty()
                    && from.is_brokered
                    && guard.replace_git_config(&from.path, &to.path).is_some() =>
            {
                broker.aliases.forget(&from.path);
                return Ok(None);
            }
            _ => {}
        }
        let mut touches = Vec::new();
        for place in places {
            let mut touch = guard.touch(&place.path, is_move, &mut broker.aliases);
            let may_write = !matches!(change, FileChange::Remove(..) | FileChange::Rename(..));
            if let Some(found) = place.found.filter(|found| may_write && found.stx_nlink > 1)
                && place.is(FileType::RegularFile)
            {
                let device = fs::makedev(found.stx_dev_major, found.stx_dev_minor);
                touch
                    .protected
                    .extend(guard.linked_to((device, found.stx_ino), &mut broker.aliases));
            }
            if let Some(path) = guard.forbidden(&touch, self.guarding.is_lingering()) {
                self.deny(Operation::Write, path, protected::HINT.into());
                return Err(Errno::ACCESS);
            }
            touches.push(touch);
        }
        for touch in &touches {
            guard.before(touch);
        }
        if let Some(place) = shared_package_at_risk(change, places) {
            let parted = package_files::part_from_store(&place.path);
            parted.map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::ACCESS))?;
            // A descriptor still leads to the store's inode.
            if change.targets()[0].name.is_none() {
                return Err(Errno::ACCESS);
            }
        }
        let outcome = match (perform(tracee, change), change, places) {
            // Each folder above a protected or denied file is a mount in the command's view.
            (Err(Errno::XDEV), FileChange::Rename(from, to, flags), [old, new]) => {
                let (from, to) = from.on_host(old).zip(to.on_host(new)).ok_or(Errno::XDEV)?;
                perform(tracee, &FileChange::Rename(from, to, *flags))?
            }
            (outcome, ..) => outcome?,
        };
        match (change, places, &self.closed_folders) {
            (FileChange::MakeFolder(..), [new], Some(closed)) => {
                closed.replace_new_folder(&new.path);
            }
            (FileChange::Rename(..), [from, to], _) if from.is(FileType::Directory) => {
                self.gate.secrets.files.note_move(&from.path, &to.path);
            }
            _ => {}
        }
        if is_move && places.last().is_some_and(|place| place.path.ends_with("index")) {
            guard.carry_out_removals();
        }
        for ((target, place), touch) in change.targets().into_iter().zip(places).zip(&touches) {
            let path = target.folder_path().map_or(place.path.clone(), |it| target.path_in(&it));
            guard.after(touch, &path, is_move);
            broker.aliases.forget(&path);
        }
        Ok(outcome)
    }
}

/// The installed package, or its file, that a change would write to or give a name elsewhere.
fn shared_package_at_risk<'p>(change: &FileChange, places: &'p [Place]) -> Option<&'p Place> {
    let is_linked = |place: &Place| {
        place.is(FileType::RegularFile) && place.found.is_some_and(|found| found.stx_nlink > 1)
    };
    let is_installed = |place: &Place| package_files::is_installed(&place.path);
    match (change, places) {
        (FileChange::Open(..) | FileChange::Truncate(..), [file]) => {
            (is_installed(file) && is_linked(file)).then_some(file)
        }
        (FileChange::Rename(..) | FileChange::Link(..), [one, other])
            if is_installed(one) != is_installed(other) =>
        {
            let is_swap = matches!(change, FileChange::Rename(.., flags) if flags.contains(RenameFlags::EXCHANGE));
            let installed = if is_installed(one) { one } else { other };
            (is_installed(one) || is_swap).then_some(installed)
        }
        _ => None,
    }
}

fn pin_fifo(target: &Target) -> Option<OwnedFd> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let pinned = match &target.name {
        Some(name) => fs::openat(&target.handle, &**name, flags, Mode::empty()).ok()?,
        None => target.handle.try_clone().ok()?,
    };
    let kind = FileType::from_raw_mode(fs::fstat(&pinned).ok()?.st_mode);
    (kind == FileType::Fifo).then_some(pinned)
}
