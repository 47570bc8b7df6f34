//! Looking into the thread that is waiting in a trapped call.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::OsString;
use std::fs;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::network::gate::Program;
use glassbox_sys::dir::through;
use glassbox_sys::seccomp::{Call, Listener};
use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::process::{self, Pid, PidfdFlags, PidfdGetfdFlags};
use rustix::time::{ClockId, clock_gettime};

const LONGEST_TEXT: usize = 4096;
/// It divides a page, so a block is mapped wholly or not at all.
const BLOCK: u64 = 2048;
const MOST_ARGUMENTS: u64 = 64;

pub struct Tracee<'t> {
    listener: Option<&'t Listener>,
    pub call: Call,
    /// The blocks of its memory that have been read, by address. Arguments tend to share a few.
    blocks: RefCell<BTreeMap<u64, Vec<u8>>>,
}

impl<'t> Tracee<'t> {
    pub fn new(listener: &'t Listener, call: Call) -> Self {
        Self { listener: Some(listener), call, blocks: RefCell::default() }
    }

    /// For a thread that waits for the cover. Its memory can be read, but nothing can be pinned.
    pub fn untrapped(call: Call) -> Self {
        Self { listener: None, call, blocks: RefCell::default() }
    }

    /// Whether a signal waits that would end a slow call. Once a call has been received, the kernel
    /// wakes its thread only for a fatal one.
    pub fn is_interrupted(&self) -> bool {
        /// `SIGHUP`, `SIGINT`, `SIGQUIT`, `SIGALRM` and `SIGTERM`.
        const INTERRUPTING: u64 = 0b110_0000_0000_0111;
        let mask = |name| self.status(name, 16).unwrap_or(0);
        let pending = (mask("SigPnd:") | mask("ShdPnd:")) & INTERRUPTING;
        pending != 0 && pending & !(mask("SigBlk:") | mask("SigIgn:")) != 0
    }

    /// If it is not, its id may have gone to another process before we used it.
    pub fn is_waiting(&self) -> bool {
        self.listener.is_some_and(|listener| listener.is_waiting(&self.call))
    }

    /// An `int` argument. The upper half of its register may hold anything.
    pub fn number(&self, argument: usize) -> i32 {
        self.call.arguments[argument] as i32
    }

    pub fn proc(&self, name: impl AsRef<Path>) -> PathBuf {
        Path::new("/proc").join(self.call.thread.to_string()).join(name)
    }

    pub fn bytes(&self, address: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        if self.call.read(address, &mut bytes)? == length {
            Ok(bytes)
        } else {
            Err(Errno::FAULT.into())
        }
    }

    /// Reads on from `address` until `end_of` finds where the bytes end.
    fn read_until(
        &self,
        address: u64,
        end_of: impl Fn(&[u8]) -> Option<usize>,
    ) -> io::Result<Vec<u8>> {
        let (mut bytes, mut blocks) = (Vec::new(), self.blocks.borrow_mut());
        loop {
            let at = address.wrapping_add(bytes.len() as u64);
            let block = match blocks.entry(at - at % BLOCK) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let block = self.bytes(*new.key(), BLOCK as usize)?;
                    new.insert(block)
                }
            };
            bytes.extend_from_slice(&block[(at % BLOCK) as usize..]);
            if let Some(end) = end_of(&bytes) {
                return Ok(bytes[..end].into());
            }
        }
    }

    pub fn word(&self, address: u64) -> io::Result<u64> {
        let bytes = self.read_until(address, |bytes| (bytes.len() >= 8).then_some(8))?;
        Ok(bytes.first_chunk().copied().map_or(0, u64::from_ne_bytes))
    }

    /// A C string, cut at the length of a path.
    pub fn text(&self, address: u64) -> io::Result<Vec<u8>> {
        self.read_until(address, |bytes| {
            let end = bytes.iter().take(LONGEST_TEXT).position(|&byte| byte == 0);
            end.or((bytes.len() >= LONGEST_TEXT).then_some(LONGEST_TEXT))
        })
    }

    pub fn argv(&self, argument: usize) -> Vec<Vec<u8>> {
        let pointer = |at: u64| {
            self.word(self.call.arguments[argument].wrapping_add(8 * at))
                .ok()
                .filter(|&pointer| pointer != 0)
        };
        (0..MOST_ARGUMENTS)
            .map_while(pointer)
            .map_while(|pointer| self.text(pointer).ok())
            .collect()
    }

    pub fn path(&self, folder: Option<usize>, text: usize) -> io::Result<PathBuf> {
        let path = OsString::from_vec(self.text(self.call.arguments[text])?);
        self.absolute(
            folder.map_or(libc::AT_FDCWD, |argument| self.number(argument)),
            path.as_ref(),
        )
    }

    /// The path as an absolute one in the caller's view, with its links not yet followed.
    pub fn absolute(&self, folder: i32, path: &Path) -> io::Result<PathBuf> {
        // To us, `self` would be the supervisor.
        if let Ok(through_descriptor) =
            path.strip_prefix("/proc/self/fd").or(path.strip_prefix("/dev/fd"))
        {
            let mut rest = through_descriptor.components();
            let target = fs::read_link(self.proc("fd").join(rest.next().ok_or(Errno::NOENT)?))?;
            return Ok(target.components().chain(rest).collect());
        }
        if path.is_absolute() {
            return Ok(path.into());
        }
        let base = fs::read_link(self.proc(if folder == libc::AT_FDCWD {
            "cwd".into()
        } else {
            format!("fd/{folder}")
        }))?;
        Ok(base.join(path).components().collect())
    }

    /// A handle on what an absolute path leads to for the caller.
    pub fn pin(&self, path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
        let root =
            rustix::fs::open(self.proc("root"), OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        let resolve = ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS;
        let open = || {
            rustix::fs::openat2(
                &root,
                path,
                OFlags::PATH | OFlags::CLOEXEC | flags,
                Mode::empty(),
                resolve,
            )
        };
        // The kernel gives up on `..` if anything at all is renamed meanwhile.
        let opened = std::iter::repeat_with(open)
            .take(8)
            .find(|opened| !matches!(opened, Err(Errno::AGAIN)));
        self.if_still_waiting(opened.unwrap_or(Err(Errno::AGAIN))?)
    }

    /// A number from the caller's `status` file.
    pub fn status(&self, label: &str, radix: u32) -> Option<u64> {
        // One read takes all of it, but for a user in thousands of groups.
        let mut status = [0; 16 << 10];
        let length = fs::File::open(self.proc("status")).ok()?.read(&mut status).ok()?;
        let mut lines = status[..length].split(|&byte| byte == b'\n');
        let number = lines.find_map(|line| line.strip_prefix(label.as_bytes()))?;
        u64::from_str_radix(std::str::from_utf8(number).ok()?.trim(), radix).ok()
    }

    /// A copy of the descriptor that is the call's first argument.
    pub fn descriptor(&self) -> io::Result<OwnedFd> {
        let group = self.status("Tgid:", 10).and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let process = process::pidfd_open(group.ok_or(Errno::SRCH)?, PidfdFlags::empty())?;
        self.if_still_waiting(process::pidfd_getfd(
            process,
            self.number(0),
            PidfdGetfdFlags::empty(),
        )?)
    }

    /// A handle on what the call's first argument stands for.
    pub fn pin_descriptor(&self) -> io::Result<OwnedFd> {
        let link = self.proc(format!("fd/{}", self.number(0)));
        let opened = rustix::fs::open(link, OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
        self.if_still_waiting(opened.map_err(|_| Errno::BADF)?)
    }

    /// `None` if it is gone.
    pub fn program(&self) -> Option<Program> {
        let stat = fs::read(format!("/proc/{}/stat", self.status("Tgid:", 10)?)).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let start: u64 = rest.split(' ').nth(19)?.parse().ok()?;
        let start = Duration::from_millis(start * 1000 / rustix::param::clock_ticks_per_second());
        let now = Duration::try_from(clock_gettime(ClockId::Boottime)).ok()?;
        // Some programs put their arguments there too, cut short.
        Some(Program { name: name.split(' ').next()?.into(), age: now.saturating_sub(start) })
    }

    fn if_still_waiting<T>(&self, taken: T) -> io::Result<T> {
        if self.is_waiting() { Ok(taken) } else { Err(Errno::SRCH.into()) }
    }
}

/// The program that made a call.
pub struct Caller {
    pub program: PathBuf,
    /// With a NUL after each.
    pub arguments: Vec<u8>,
}

impl Caller {
    pub fn of(thread: u32) -> Self {
        let process = Path::new("/proc").join(thread.to_string());
        let program = fs::read_link(process.join("exe")).unwrap_or_default();
        Self { program, arguments: fs::read(process.join("cmdline")).unwrap_or_default() }
    }

    pub fn names(&self, text: &std::ffi::OsStr) -> bool {
        !text.is_empty() && memchr::memmem::find(&self.arguments, text.as_encoded_bytes()).is_some()
    }
}

/// Where the kernel says that a handle's file is.
pub fn location(handle: &impl AsFd) -> io::Result<PathBuf> {
    fs::read_link(through(handle))
}

/// As [`Path::canonicalize`], which makes a call for each component.
pub fn resolve_on_host(path: &Path) -> Option<PathBuf> {
    match rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()) {
        Err(Errno::MFILE | Errno::NFILE) => path.canonicalize().ok(),
        opened => location(&opened.ok()?).ok(),
    }
}
