//! Making a command's sockets for it, where the supervisor cannot borrow them, as in Docker.
//!
//! It needs a copy of a socket to connect it. A copy also keeps the socket open after the command has
//! closed it, so each is dropped as soon as no call can need it.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use glassbox_sys::family::Family;
use glassbox_sys::lock::locked;
use glassbox_sys::seccomp::{Answer, Call, Listener};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{self, AddressFamily, Protocol, SocketFlags, SocketType, sockopt};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::tracee::Tracee;

const BETWEEN_SWEEPS: Duration = Duration::from_secs(1);
const TO_CLOSE: Duration = Duration::from_millis(10);
const FLAGS: i32 = libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK;

/// Past so many, closed ones are looked for at once.
const MANY: usize = 512;

/// By inode.
pub struct KeptSockets(Mutex<HashMap<u64, OwnedFd>>);

impl KeptSockets {
    /// Call it once the command has been forked, which keeps its own limit on open files.
    pub fn new() -> Self {
        let limit = getrlimit(Resource::Nofile);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
        Self(Mutex::default())
    }

    fn all(&self) -> MutexGuard<'_, HashMap<u64, OwnedFd>> {
        locked(&self.0)
    }

    /// Answers a `socket` call that the filter allows.
    pub fn create(&self, listener: &Listener, call: Call) {
        let [family, kind, protocol, ..] = call.arguments.map(|argument| argument as i32);
        // The supervisor may have a right to raw sockets that the command lacks.
        if ![libc::SOCK_STREAM, libc::SOCK_SEQPACKET, libc::SOCK_DGRAM].contains(&(kind & !FLAGS)) {
            return listener.answer(&call, Answer::Continue);
        }
        let create = || {
            let socket = net::socket_with(
                AddressFamily::from_raw(family as _),
                SocketType::from_raw((kind & !FLAGS).cast_unsigned()),
                SocketFlags::from_bits_retain((kind & FLAGS).cast_unsigned())
                    | SocketFlags::CLOEXEC,
                protocol.cast_unsigned().try_into().ok().map(Protocol::from_raw),
            )?;
            io::Result::Ok((rustix::fs::fstat(&socket)?.st_ino, socket.try_clone()?, socket))
        };
        if self.all().len() % MANY == MANY - 1 {
            self.drop_closed();
        }
        let created = create();
        // Held until the command has the socket, or a sweep would take it for closed.
        let mut all = self.all();
        let answer = match created {
            Ok((inode, copy, file)) => {
                all.insert(inode, copy);
                Answer::Descriptor { file, closes_on_exec: kind & libc::SOCK_CLOEXEC != 0 }
            }
            Err(error) => Answer::Return(Err(error)),
        };
        listener.answer(&call, answer);
    }

    /// The socket that is the call's first argument.
    pub fn named_by(&self, tracee: &Tracee) -> io::Result<OwnedFd> {
        let link = tracee.proc(format!("fd/{}", tracee.number(0)));
        let inode = fs::metadata(link).map_err(|_| Errno::BADF)?.ino();
        // With no copy it is connected or listening, or else one of a pair.
        self.all().get(&inode).ok_or(Errno::ISCONN)?.try_clone()
    }

    /// For one that listens, or whose connection is made or under way. It waits for the outcome,
    /// since a second `connect` may ask for that.
    pub fn drop_when_settled(&self, socket: impl AsFd) {
        // A datagram socket can be connected again.
        if sockopt::socket_type(&socket) == Ok(SocketType::DGRAM) {
            return;
        } else if sockopt::socket_acceptconn(&socket) == Ok(false) {
            let mut event = [PollFd::new(&socket, PollFlags::OUT)];
            let _ = retry_on_intr(|| poll(&mut event, None));
            // The command is about to close it, and expects that to take it out of its `epoll` set.
            if net::getpeername(&socket).is_err() {
                drop(socket);
                std::thread::sleep(TO_CLOSE);
                return self.drop_closed();
            }
        }
        if let Ok(stat) = rustix::fs::fstat(&socket) {
            self.all().remove(&stat.st_ino);
        }
    }

    /// Frees the addresses of those that none of the command's processes has open.
    pub fn drop_closed(&self) {
        let mut all = self.all();
        let mut closed: HashSet<_> = all.keys().copied().collect();
        // Twice, since a socket can pass to a new process during a look.
        for _ in 0..2 {
            if closed.is_empty() {
                return;
            }
            let Ok(open) = open_sockets() else { return };
            closed.retain(|inode| !open.contains(inode));
        }
        all.retain(|inode, _| !closed.contains(inode));
    }

    pub fn keep_dropping_closed(&self) {
        loop {
            std::thread::sleep(BETWEEN_SWEEPS);
            self.drop_closed();
        }
    }
}

/// Those of all the supervisor's descendants.
fn open_sockets() -> io::Result<HashSet<u64>> {
    let (own, mut open) = (std::process::id(), HashSet::new());
    // With no descriptor to spare, the processes would seem to have ended.
    drop([File::open("/")?, File::open("/")?]);
    for pid in Family::of(own).members().into_iter().filter(|pid| *pid != own) {
        let table = match fs::read_dir(descriptors_of(pid)) {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::MFILE) => return Err(error),
            table => table.into_iter().flatten().flatten(),
        };
        let inode = |link: PathBuf| {
            link.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
        };
        open.extend(table.flat_map(|entry| entry.path().read_link()).filter_map::<u64, _>(inode));
    }
    Ok(open)
}

/// A process's own folder shows none once its first thread has ended.
fn descriptors_of(pid: u32) -> PathBuf {
    let process = PathBuf::from(format!("/proc/{pid}"));
    let has_ended = process.join("cwd").read_link().is_err();
    let threads = has_ended.then(|| fs::read_dir(process.join("task")).ok()).flatten();
    let last = threads.into_iter().flatten().flatten().last();
    last.map_or(process, |thread| thread.path()).join("fd")
}
