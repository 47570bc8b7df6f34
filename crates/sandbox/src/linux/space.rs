//! A space: the namespaces and scratch folder that one command, or one session, lives in.

use std::fs::{self, File};
use std::io::{self, PipeReader, PipeWriter};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use glassbox_model::AbsPath;
use glassbox_sys::channel::Channel;
use glassbox_sys::process::{group_id, user_id};
use glassbox_sys::{confine, spawn};
use rustix::net::{AddressFamily, SocketType};
use rustix::process::{Pid, PidfdFlags, Signal, WaitOptions};

use crate::Port;
use crate::network::relay::relay;
use crate::scratch::{self, Scratch};

/// Everything in a space ends when it is dropped, or when its owner dies.
pub struct Space {
    init: Option<Init>,
    lease: Lease,
    published: Vec<Port>,
    _lifeline: PipeWriter,
    _scratch: Scratch,
}

/// The first process of the namespaces. When it ends, the kernel ends the others.
struct Init {
    pid: Pid,
    process: OwnedFd,
    channel: Arc<Mutex<Channel>>,
}

/// What a warden needs in order to start a command in a space.
pub struct Lease {
    pub scratch: AbsPath,
    /// Reads as closed once the space has ended.
    pub(super) lifeline: PipeReader,
    /// User, network and process namespaces. `None` where the machine allows none.
    pub(super) namespaces: Option<[OwnedFd; 3]>,
}

impl Lease {
    pub fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        [self.lifeline.as_fd()]
            .into_iter()
            .chain(self.namespaces.iter().flatten().map(AsFd::as_fd))
            .collect()
    }

    /// The reverse of [`Self::descriptors`], in another process.
    pub fn received(scratch: AbsPath, descriptors: Vec<OwnedFd>) -> io::Result<Self> {
        let mut descriptors = descriptors.into_iter();
        let lifeline = descriptors.next().ok_or(io::ErrorKind::InvalidData)?.into();
        Ok(Self { scratch, lifeline, namespaces: descriptors.collect::<Vec<_>>().try_into().ok() })
    }
}

impl Space {
    /// Call it before this process has threads.
    pub fn create(workspace: &Path) -> io::Result<Self> {
        let scratch = Scratch::create(&scratch::base(workspace))?;
        let (init, namespaces) = Init::start().ok().unzip();
        let (lifeline, _lifeline) = io::pipe()?;
        let lease = Lease { scratch: AbsPath(scratch.path.clone()), lifeline, namespaces };
        Ok(Self { init, lease, published: Vec::new(), _lifeline, _scratch: scratch })
    }

    pub fn lease(&self) -> &Lease {
        &self.lease
    }

    pub fn published(&self) -> &[Port] {
        &self.published
    }

    pub(super) fn end_processes(&mut self) {
        self.init = None;
    }

    /// Makes a port of the space's loopback reachable on the host's, until the process ends.
    pub fn publish(&mut self, port: Port) -> io::Result<()> {
        let init = self.init.as_ref().map(|init| init.channel.clone());
        // Without namespaces there is only one loopback.
        if self.published.contains(&port) || (init.is_none() && port.inside == port.outside) {
            return Ok(());
        }
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.outside)).map_err(|error| {
            io::Error::other(format!("cannot publish port {}: {error}", port.outside))
        })?;
        self.published.push(port);
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let loopbacks = [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()];
                let connect =
                    |ip| connect_inside(init.as_deref(), SocketAddr::new(ip, port.inside)).ok();
                if let Some(server) = loopbacks.into_iter().find_map(connect) {
                    std::thread::spawn(move || relay(&client, &client, &server));
                }
            }
        });
        Ok(())
    }
}

fn connect_inside(init: Option<&Mutex<Channel>>, address: SocketAddr) -> io::Result<TcpStream> {
    let Some(init) = init else { return TcpStream::connect(address) };
    let channel = init.lock().unwrap_or_else(PoisonError::into_inner);
    channel.send(&[u8::from(address.is_ipv6())], &[])?;
    let socket = channel
        .receive()?
        .and_then(|(_, mut sockets)| sockets.pop())
        .ok_or(io::ErrorKind::Unsupported)?;
    drop(channel);
    rustix::net::connect(&socket, &address)?;
    Ok(socket.into())
}

impl Init {
    fn start() -> io::Result<(Self, [OwnedFd; 3])> {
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
            channel: Arc::new(Mutex::new(channel)),
        };
        let process = Path::new("/proc").join(pid.as_raw_nonzero().to_string());
        map_ids(&process)?;
        let open = |name| File::open(process.join("ns").join(name)).map(OwnedFd::from);
        let namespaces = [open("user")?, open("net")?, open("pid")?];
        let is_ready =
            init.channel.lock().is_ok_and(|channel| matches!(channel.receive(), Ok(Some(_))));
        if is_ready { Ok((init, namespaces)) } else { Err(io::ErrorKind::PermissionDenied.into()) }
    }
}

/// Root keeps every id, so that it can work in a project that belongs to someone else.
fn map_ids(process: &Path) -> io::Result<()> {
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

impl Drop for Init {
    fn drop(&mut self) {
        // Not by its id, which is free again if it has been reaped already.
        let _ = rustix::process::pidfd_send_signal(&self.process, Signal::KILL);
        // It can be reaped only after all the others, some of which may be our own children.
        let reap = || rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::empty()));
        while matches!(reap(), Ok(Some((ended, _))) if ended != self.pid) {}
    }
}
