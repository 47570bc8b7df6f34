//! Resolving a path as the kernel would for the caller, into handles that cannot change under us.

use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{self, Mode, OFlags, PROC_SUPER_MAGIC, ResolveFlags};
use rustix::io::{Errno, Result, fcntl_dupfd_cloexec};

use super::tracee::Tracee;

const HANDLE: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);
const MOST_LINKS: u8 = 40;

/// A name in a folder, which need not exist. With no name, `handle` is the file itself.
pub struct Target {
    pub handle: OwnedFd,
    pub name: Option<Vec<u8>>,
}

impl Target {
    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self { handle: fcntl_dupfd_cloexec(&self.handle, 0)?, name: self.name.clone() })
    }
}

pub struct Resolver<'r> {
    tracee: &'r Tracee<'r>,
    links_left: u8,
}

/// The folders of a path, and its last name with any slashes after it.
fn split(path: &[u8]) -> (&[u8], &[u8]) {
    let end = path.iter().rposition(|&byte| byte != b'/').map_or(0, |last| last + 1);
    path.split_at(path[..end].iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1))
}

impl<'r> Resolver<'r> {
    pub fn new(tracee: &'r Tracee) -> Self {
        Self { tracee, links_left: MOST_LINKS }
    }

    /// What the caller's descriptor, or its current folder, stands for.
    pub fn descriptor(&self, number: i32) -> Result<OwnedFd> {
        let name = if number == libc::AT_FDCWD { "cwd".into() } else { format!("fd/{number}") };
        fs::open(self.tracee.proc(name), HANDLE, Mode::empty())
    }

    fn root(&self) -> Result<OwnedFd> {
        fs::open(self.tracee.proc("root"), HANDLE, Mode::empty())
    }

    fn start(&self, folder: i32, path: &[u8]) -> Result<OwnedFd> {
        if path.starts_with(b"/") { self.root() } else { self.descriptor(folder) }
    }

    /// The entry that `path` names, even if it is a link.
    pub fn entry(&mut self, folder: i32, path: &[u8]) -> Result<Target> {
        let (folders, name) = split(path);
        if name.is_empty() || name.starts_with(b"/") {
            return Err(Errno::NOENT);
        }
        let handle = self.folder(self.start(folder, path)?, folders)?;
        Ok(Target { handle, name: Some(name.into()) })
    }

    /// What `path` leads to, or would create.
    pub fn target(&mut self, folder: i32, path: &[u8]) -> Result<Target> {
        self.follow(self.start(folder, path)?, path)
    }

    /// As [`Self::target`], under the restrictions that the caller gave to `openat2`.
    pub fn restricted(&self, folder: i32, path: &[u8], mut how: ResolveFlags) -> Result<Target> {
        let stays_inside = how.intersects(ResolveFlags::BENEATH | ResolveFlags::IN_ROOT);
        let start = if stays_inside { self.descriptor(folder)? } else { self.start(folder, path)? };
        // Or an absolute link would start from our own root.
        if !stays_inside {
            how |=
                if path.starts_with(b"/") { ResolveFlags::IN_ROOT } else { ResolveFlags::BENEATH };
        }
        let (folders, name) = split(path);
        let folders = if folders.is_empty() { b"." } else { folders };
        let open = |path: &[u8]| fs::openat2(&start, path, HANDLE, Mode::empty(), how);
        let handle = open(folders)?;
        match fs::readlinkat(&handle, name, Vec::new()) {
            Ok(_) => Ok(Target { handle: open(path)?, name: None }),
            Err(_) => Ok(Target { handle, name: Some(name.into()) }),
        }
    }

    fn follow(&mut self, start: OwnedFd, path: &[u8]) -> Result<Target> {
        let (folders, name) = split(path);
        if name.ends_with(b"/") || name == b".." || name == b"." {
            return Ok(Target { handle: self.folder(start, path)?, name: None });
        }
        let folder = self.folder(start, folders)?;
        let Ok(link) = fs::readlinkat(&folder, name, Vec::new()) else {
            let is_own_process = is_self(name) && is_in_proc(&folder)?;
            return if is_own_process { self.own_process() } else { Ok(named(folder, name)) };
        };
        self.links_left = self.links_left.checked_sub(1).ok_or(Errno::LOOP)?;
        match link.as_bytes() {
            _ if is_self(name) && is_in_proc(&folder)? => self.own_process(),
            // Such a link leads to an open file, whatever its text says.
            _ if is_in_proc(&folder)? => {
                Ok(Target { handle: fs::openat(&folder, name, HANDLE, Mode::empty())?, name: None })
            }
            link if link.starts_with(b"/") => self.follow(self.root()?, link),
            link => self.follow(folder, link),
        }
    }

    /// To us, `/proc/self` would be the supervisor, or nothing.
    fn own_process(&self) -> Result<Target> {
        Ok(Target { handle: fs::open(self.tracee.proc(""), HANDLE, Mode::empty())?, name: None })
    }

    fn folder(&mut self, mut folder: OwnedFd, path: &[u8]) -> Result<OwnedFd> {
        let path = &path[path.iter().take_while(|&&byte| byte == b'/').count()..];
        let open = |folder: &OwnedFd, path: &[u8]| {
            let flags = HANDLE | OFlags::DIRECTORY;
            fs::openat2(folder, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
        };
        match if path.is_empty() { return Ok(folder) } else { open(&folder, path) } {
            Err(Errno::LOOP) => {}
            opened => return opened,
        }
        for name in path.split(|&byte| byte == b'/').filter(|name| !name.is_empty()) {
            folder = match open(&folder, name) {
                Err(Errno::LOOP) => match self.follow(folder, name)? {
                    Target { handle, name: Some(name) } => open(&handle, &name)?,
                    Target { handle, name: None } => handle,
                },
                opened => opened?,
            };
        }
        Ok(folder)
    }
}

fn named(handle: OwnedFd, name: &[u8]) -> Target {
    Target { handle, name: Some(name.into()) }
}

fn is_self(name: &[u8]) -> bool {
    name == b"self" || name == b"thread-self"
}

fn is_in_proc(folder: impl AsFd) -> Result<bool> {
    Ok(fs::fstatfs(folder)?.f_type == PROC_SUPER_MAGIC)
}
