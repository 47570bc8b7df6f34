//! Making a command's call for it.

use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use glassbox_sys::dir::through;
use glassbox_sys::seccomp::{Answer, Call, Listener};
use rustix::fs::{self, AtFlags, CWD, FileType, Mode, OFlags};
use rustix::io::{Errno, Result};

use super::file_change::FileChange;
use super::resolve::Target;
use super::tracee::Tracee;

const PAUSE: Duration = Duration::from_millis(1);
/// How many pauses a file's lease may last. Glassbox's own take microseconds.
const MOST_PAUSES: usize = 2000;

impl Target {
    fn name(&self) -> Result<&[u8]> {
        self.name.as_deref().ok_or(Errno::INVAL)
    }

    /// It never blocks, since the guard waits meanwhile.
    fn open(&self, flags: OFlags, mode: Mode) -> Result<OwnedFd> {
        let ours = flags | OFlags::CLOEXEC | OFlags::NOCTTY | OFlags::NONBLOCK;
        let open = || match &self.name {
            Some(name) => fs::openat(&self.handle, &**name, ours | OFlags::NOFOLLOW, mode),
            None => fs::open(through(&self.handle), ours - OFlags::NOFOLLOW, mode),
        };
        let mut opened = open();
        for _ in 0..MOST_PAUSES {
            if flags.contains(OFlags::NONBLOCK) || !matches!(opened, Err(Errno::AGAIN)) {
                break;
            }
            std::thread::sleep(PAUSE);
            opened = open();
        }
        let file = opened?;
        fs::fcntl_setfl(&file, flags)?;
        Ok(file)
    }
}

/// Gives the descriptor that an open results in.
pub fn perform(tracee: &Tracee, change: &FileChange) -> Result<Option<OwnedFd>> {
    match change {
        FileChange::Open(file, flags, mode) => {
            let open = || file.open(*flags, *mode).map(Some);
            let creates = flags.contains(OFlags::CREATE) || flags.contains(OFlags::TMPFILE);
            return if creates { with_umask(tracee, open) } else { open() };
        }
        FileChange::Truncate(file, length) => {
            fs::ftruncate(file.open(OFlags::WRONLY, Mode::empty())?, *length)
        }
        FileChange::MakeFolder(new, mode) => {
            with_umask(tracee, || fs::mkdirat(&new.handle, new.name()?, *mode))
        }
        FileChange::MakeNode(new, mode) => {
            let is_typed = mode & libc::S_IFMT != 0;
            let kind =
                if is_typed { FileType::from_raw_mode(*mode) } else { FileType::RegularFile };
            let mode = Mode::from_raw_mode(mode & 0o7777);
            with_umask(tracee, || fs::mknodat(&new.handle, new.name()?, kind, mode, 0))
        }
        FileChange::MakeSymlink(new, text) => fs::symlinkat(&**text, &new.handle, new.name()?),
        FileChange::Link(Target { handle, name: Some(name) }, new) => {
            fs::linkat(handle, &**name, &new.handle, new.name()?, AtFlags::empty())
        }
        FileChange::Link(Target { handle, name: None }, new) => {
            fs::linkat(CWD, through(handle), &new.handle, new.name()?, AtFlags::SYMLINK_FOLLOW)
        }
        FileChange::Rename(from, to, flags) => {
            fs::renameat_with(&from.handle, from.name()?, &to.handle, to.name()?, *flags)
        }
        FileChange::Remove(old, flags) => fs::unlinkat(&old.handle, old.name()?, *flags),
    }
    .map(|()| None)
}

/// The kernel applies it, since a folder's default ACL may take its place.
fn with_umask<T>(tracee: &Tracee, create: impl FnOnce() -> Result<T>) -> Result<T> {
    let theirs = tracee.status("Umask:", 8).ok_or(Errno::SRCH)?;
    let ours = rustix::process::umask(Mode::from_raw_mode(theirs as u32));
    let created = create();
    rustix::process::umask(ours);
    created
}

/// Opening a FIFO for writing waits for a reader, so call this on a thread of its own.
pub fn open_fifo(listener: &Listener, call: Call, fifo: impl AsFd, flags: OFlags) -> Answer {
    let tracee = Tracee::new(listener, call);
    loop {
        let ours = (flags - OFlags::NOFOLLOW) | OFlags::CLOEXEC | OFlags::NONBLOCK;
        let opened = fs::open(through(&fifo), ours, Mode::empty());
        if !matches!(opened, Err(Errno::NXIO)) || !listener.is_waiting(&call) {
            let opened = opened.and_then(|file| fs::fcntl_setfl(&file, flags).map(|()| Some(file)));
            return answer(opened, flags.contains(OFlags::CLOEXEC));
        }
        if tracee.is_interrupted() {
            return answer(Err(Errno::INTR), false);
        }
        std::thread::sleep(PAUSE * 5);
    }
}

pub fn answer(outcome: Result<Option<OwnedFd>>, closes_on_exec: bool) -> Answer {
    match outcome {
        Ok(Some(file)) => Answer::Descriptor { file, closes_on_exec },
        other => Answer::Return(other.map(drop).map_err(Into::into)),
    }
}
