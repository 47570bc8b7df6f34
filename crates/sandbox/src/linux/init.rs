//! The process that holds a sandbox's user, network and process namespaces.

use std::fs::{self, File};
use std::io;
use std::net::{SocketAddr, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::sync::Mutex;

use glassbox_sys::channel::Channel;
use glassbox_sys::lock::locked;
use glassbox_sys::process::{group_id, user_id};
use glassbox_sys::{confine, spawn};
use rustix::net::{AddressFamily, SocketType};
use rustix::process::{Pid, PidfdFlags, Signal, WaitOptions};

/// The first process of the namespaces. When it ends, the kernel ends the others.
pub struct Init {
    pid: Pid,
    process: OwnedFd,
    channel: Mutex<Channel>,
}

impl Init {
    pub fn start(scratch: &Path) -> io::Result<(Self, [OwnedFd; 3])> {
        let (channel, theirs) = Channel::pair()?;
        let pid = spawn::fork_init(
            libc::CLONE_NEWUSER | libc::CLONE_NEWNET | libc::CLONE_NEWPID,
            &theirs,
            serve,
        )?;
        drop(theirs);
        let init = Self {
            pid,
            process: rustix::process::pidfd_open(pid, PidfdFlags::empty())?,
            channel: Mutex::new(channel),
        };
        let process = Path::new("/proc").join(pid.as_raw_nonzero().to_string());
        let open = |name| File::open(process.join("ns").join(name)).map(OwnedFd::from);
        let is_ready = || init.channel.lock().is_ok_and(|it| matches!(it.receive(), Ok(Some(_))));
        let set_up = || {
            map_ids(&process)?;
            fs::write(scratch.join(crate::scratch::INIT), pid.as_raw_nonzero().to_string())?;
            let namespaces = [open("user")?, open("net")?, open("pid")?];
            if is_ready() { Ok(namespaces) } else { Err(io::ErrorKind::PermissionDenied.into()) }
        };
        let namespaces = set_up().inspect_err(|_: &io::Error| init.end())?;
        Ok((init, namespaces))
    }

    pub fn network_tables(&self) -> std::path::PathBuf {
        format!("/proc/{}/net", self.pid.as_raw_nonzero()).into()
    }

    /// Connects to an address of the namespaces' own loopback.
    pub fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        let channel = locked(&self.channel);
        channel.send(&[u8::from(address.is_ipv6())], &[])?;
        let socket = channel.receive()?.and_then(|(_, mut sockets)| sockets.pop());
        let socket = socket.ok_or(io::ErrorKind::Unsupported)?;
        drop(channel);
        rustix::net::connect(&socket, &address)?;
        Ok(socket.into())
    }
}

/// Root keeps every id, so that it can work in a project that belongs to someone else.
pub(super) fn map_ids(process: &Path) -> io::Result<()> {
    fs::write(process.join("setgroups"), "deny")?;
    for (file, own) in [("uid_map", user_id()), ("gid_map", group_id())] {
        let ranges = fs::read_to_string(Path::new("/proc/self").join(file))?;
        let identity =
            ranges.lines().filter_map(
                |line| match line.split_whitespace().collect::<Vec<_>>()[..] {
                    [first, _, count] => Some(format!("{first} {first} {count}\n")),
                    _ => None,
                },
            );
        if user_id() != 0 || fs::write(process.join(file), identity.collect::<String>()).is_err() {
            fs::write(process.join(file), format!("{own} {own} 1"))?;
        }
    }
    Ok(())
}

/// The whole life of init: it hands out sockets of its network until its owner is gone.
fn serve(owner: &Channel) {
    // Commands can read its command line, which would otherwise be its owner's.
    let _ = glassbox_sys::process::retitle("glassbox init");
    // Out of reach of the terminal's Ctrl-C and Ctrl-Z.
    let _ = rustix::process::setsid();
    if confine::raise_loopback().and_then(|()| owner.send(&[], &[])).is_err() {
        return;
    }
    while let Ok(Some((request, _))) = owner.receive() {
        let family = if request == [1] { AddressFamily::INET6 } else { AddressFamily::INET };
        let socket = rustix::net::socket(family, SocketType::STREAM, None).ok();
        let _ = owner.send(&[], socket.as_ref().map(AsFd::as_fd).as_slice());
    }
}

impl Init {
    pub fn end(&self) {
        // Not by its id, which is free again if it has been reaped already.
        let _ = rustix::process::pidfd_send_signal(&self.process, Signal::KILL);
        // It can be reaped only after all the others, some of which may be our own children.
        let reap = || rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::empty()));
        while matches!(reap(), Ok(Some((ended, _))) if ended != self.pid) {}
    }
}
