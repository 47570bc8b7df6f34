//! Connecting, binding and listening on a command's behalf.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use glassbox_model::{Connection, Denial, Operation, resolve_existing_part, text};
use glassbox_sys::dir::through;
use glassbox_sys::lock::locked;
use glassbox_sys::seccomp::{Answer, Call, Listener};
use glassbox_sys::socket::connect;
use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketType, sockopt};

use super::SyscallHandler;
use super::egress::Destination;
use super::tracee::{Tracee, location};
use crate::linux::{Level, listeners, name_service};
use crate::network::gate::{HostRequest, Program};
use crate::routine;
use crate::{Access, Grant, HostRule, Network, Observation, Reason, network, scratch};

const LONGEST_ADDRESS: usize = 128;
const BETWEEN_LOOKS: Duration = Duration::from_millis(200);

fn copied_address(tracee: &Tracee) -> io::Result<Vec<u8>> {
    let length = usize::try_from(tracee.number(2))
        .ok()
        .filter(|length| (2..=LONGEST_ADDRESS).contains(length));
    tracee.bytes(tracee.call.arguments[1], length.ok_or(Errno::INVAL)?)
}

fn family(address: &[u8]) -> i32 {
    address.first_chunk().copied().map_or(0, u16::from_ne_bytes).into()
}

fn internet_address(address: &[u8]) -> Option<SocketAddr> {
    let port = u16::from_be_bytes(*address.get(2..)?.first_chunk()?);
    match family(address) {
        libc::AF_INET => Some((*address.get(4..)?.first_chunk::<4>()?, port).into()),
        libc::AF_INET6 => Some((*address.get(8..)?.first_chunk::<16>()?, port).into()),
        _ => None,
    }
}

/// The unspecified address as the loopback one, which is what connecting to it means.
fn specified(mut address: SocketAddr) -> SocketAddr {
    match (address.ip().to_canonical(), address.is_ipv6()) {
        (IpAddr::V4(Ipv4Addr::UNSPECIFIED), false) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        (IpAddr::V4(Ipv4Addr::UNSPECIFIED), true) => {
            address.set_ip(Ipv4Addr::LOCALHOST.to_ipv6_mapped().into())
        }
        (IpAddr::V6(Ipv6Addr::UNSPECIFIED), _) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    address
}

/// Of IPv4 and IPv6, on the host.
fn listens_only_on_the_other_loopback(to: SocketAddr) -> bool {
    let other: IpAddr =
        if to.is_ipv6() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() };
    let listens = |address| !listeners::on_loopback(Path::new(listeners::HOST), address).is_empty();
    !listens(to) && listens(SocketAddr::new(other, to.port()))
}

/// Whether processes in the caller's own namespace have all these sockets open.
fn are_held(tracee: &Tracee, inodes: &[String]) -> bool {
    let processes = std::fs::read_dir(tracee.proc("root/proc")).into_iter().flatten().flatten();
    let is_process =
        |it: &std::fs::DirEntry| it.file_name().as_bytes().iter().all(u8::is_ascii_digit);
    let tables =
        processes.filter(is_process).flat_map(|it| std::fs::read_dir(it.path().join("fd")));
    let open: HashSet<_> =
        tables.flatten().flatten().flat_map(|it| it.path().read_link()).collect();
    inodes.iter().all(|inode| open.contains(Path::new(&format!("socket:[{inode}]"))))
}

/// A dead host takes minutes. As POSIX has it, the connection goes on being made after `EINTR`.
fn interrupt_on_signal(listener: &Listener, call: Call, ended: &mpsc::Receiver<()>) {
    while ended.recv_timeout(BETWEEN_LOOKS) == Err(mpsc::RecvTimeoutError::Timeout) {
        if Tracee::new(listener, call).is_interrupted() {
            return listener.answer(&call, Answer::Return(Err(Errno::INTR.into())));
        }
    }
}

impl SyscallHandler {
    pub(super) fn has_own_network(&self) -> bool {
        self.level == Level::Namespaces && self.plan.network != Network::Open
    }

    /// The socket that is the call's first argument.
    fn socket_of(&self, tracee: &Tracee) -> io::Result<OwnedFd> {
        self.kept.as_ref().map_or_else(|| tracee.descriptor(), |kept| kept.named_by(tracee))
    }

    pub(super) fn answer_connect(&self, listener: &Listener, call: Call) {
        let tracee = Tracee::new(listener, call);
        let socket = match self.socket_of(&tracee) {
            Ok(socket) => socket,
            Err(error) => return listener.answer(&call, Answer::Return(Err(error))),
        };
        let blocks =
            rustix::fs::fcntl_getfl(&socket).is_ok_and(|it| !it.contains(OFlags::NONBLOCK));
        std::thread::scope(|scope| {
            let (_connecting, ended) = mpsc::channel();
            if blocks {
                let watch = move || interrupt_on_signal(listener, call, &ended);
                let _ = std::thread::Builder::new().spawn_scoped(scope, watch);
            }
            listener.answer(&call, Answer::Return(self.connect(&tracee, &socket)));
        });
        if let Some(kept) = &self.kept {
            kept.drop_when_settled(socket);
        }
    }

    fn connect(&self, tracee: &Tracee, socket: &OwnedFd) -> io::Result<()> {
        let address = copied_address(tracee)?;
        match (family(&address), internet_address(&address)) {
            (libc::AF_UNIX, _) => self.connect_locally(tracee, socket, &address),
            (_, Some(to)) => self.connect_to_host(tracee, socket, &address, specified(to)),
            (libc::AF_UNSPEC, _) => connect(socket, &address),
            // Not a bound netlink group, which would be joined with our privileges.
            (libc::AF_NETLINK, _) if address[2..].iter().all(|&byte| byte == 0) => {
                connect(socket, &address)
            }
            _ => Err(Errno::AFNOSUPPORT.into()),
        }
    }

    /// A socket with a path is open to a command exactly where files are writable to it.
    fn connect_locally(&self, tracee: &Tracee, socket: &OwnedFd, address: &[u8]) -> io::Result<()> {
        let name = &address[2..];
        if let Some(name) = name.strip_prefix(b"\0").filter(|_| !self.has_own_network()) {
            let listening = listeners::at_abstract(name);
            if listening.is_empty() {
                return Err(Errno::CONNREFUSED.into());
            } else if !(self.are_own(&listening) || self.is_traced && are_held(tracee, &listening))
            {
                let (target, hint) = (
                    format!("@{}", text::from_bytes(name)),
                    "the host's abstract sockets are never opened",
                );
                self.reporter.report(Observation::Denied(Denial::new(
                    Operation::Network,
                    target,
                    hint,
                )));
                return Err(Errno::ACCESS.into());
            }
        }
        if name.first().is_none_or(|&byte| byte == 0) {
            return connect(socket, address);
        }
        let path = tracee.absolute(
            libc::AT_FDCWD,
            OsStr::from_bytes(name.split(|&byte| byte == 0).next().unwrap_or(name)).as_ref(),
        )?;
        let pinned = tracee.pin(&path, OFlags::empty());
        if let Ok(file) = &pinned
            && self.is_writable(&location(file)?)
        {
            // A daemon of the host's may be listening, and write for the command.
            let is_hook = || self.plan.hook_socket.as_ref().is_some_and(|it| **it == *path);
            let rule = self.plan.layout.rule(&location(file)?);
            if rule.access == Access::Write && rule.reason != Reason::KeyAgent && !is_hook() {
                self.authorship.doubt();
            }
            return Ok(net::connect(socket, &SocketAddrUnix::new(through(file))?)?);
        }
        let on_host = resolve_existing_part(&path);
        if routine::is_probed_socket(&on_host) && on_host.exists() {
            self.reporter.report_as(on_host.to_string_lossy().into(), Observation::RoutineDenial);
        } else if on_host.exists() {
            self.deny(Operation::Network, &on_host, self.hint(&on_host, Operation::Write));
        }
        pinned.and(Err(Errno::ACCESS.into()))
    }

    fn connect_to_host(
        &self,
        tracee: &Tracee,
        socket: &OwnedFd,
        raw: &[u8],
        to: SocketAddr,
    ) -> io::Result<()> {
        let plain = SocketAddr::new(to.ip().to_canonical(), to.port());
        let is_stream = sockopt::socket_type(socket)? == SocketType::STREAM;
        let noted = |outcome: io::Result<()>| {
            let is_under_way = outcome
                .as_ref()
                .map_or_else(|error| error.raw_os_error() == Some(libc::EINPROGRESS), |()| true);
            if is_stream && is_under_way {
                self.reporter
                    .report(Observation::Connected(Connection { address: plain.to_string() }));
            }
            outcome
        };
        let program = self.plan.consults_session.then(|| tracee.program()).flatten();
        let divert = |destination| self.divert(socket, to, (destination, program.clone()));
        let admit =
            |wanted| self.gate.admit(&HostRequest { wanted, name: None, program: program.clone() });
        let refuse = |denial, errno: Errno| {
            self.reporter.report(Observation::Denied(denial));
            Err(errno.into())
        };
        let on_host = || listeners::on_loopback(Path::new(listeners::HOST), plain);
        let (wanted, is_loopback) = (HostRule::of_address(plain), plain.ip().is_loopback());
        let to_host = || {
            if is_loopback {
                self.authorship.doubt();
            }
            // Once diverted, it would seem to connect, and not go on to the name's other address.
            if is_stream && is_loopback && listens_only_on_the_other_loopback(plain) {
                return Err(Errno::CONNREFUSED.into());
            } else if is_stream && self.gate.opens(&wanted) {
                return divert(Destination::Name(wanted.host.clone(), to.port()));
            }
            noted(if self.has_own_network() && is_stream {
                divert(Destination::Address(to))
            } else {
                connect(socket, raw)
            })
        };
        if Some(plain) == self.proxy {
            return if is_stream { divert(Destination::Proxy) } else { connect(socket, raw) };
        } else if plain == name_service::OVER_TCP && is_stream {
            return divert(Destination::Resolver);
        } else if let Some(name) = self.resolver.name_at(plain.ip()).filter(|_| is_stream) {
            return match admit(HostRule { host: name.clone(), port: Some(to.port()) }) {
                Ok(()) => divert(Destination::Name(name, to.port())),
                Err(denial) => refuse(denial, Errno::CONNREFUSED),
            };
        } else if self.gate.allows(&wanted) && (is_stream || !self.gate.is_limited(&wanted)) {
            return network::api_denial(plain)
                .map_or_else(to_host, |it| refuse(it, Errno::CONNREFUSED));
        } else if is_loopback {
            let is_own = match self.level {
                Level::Namespaces => {
                    !is_stream || !listeners::on_loopback(&tracee.proc("net"), plain).is_empty()
                }
                Level::Landlock => self.are_own(&on_host()),
            };
            // A server that asked for every address was given the IPv4 loopback alone.
            let twin = SocketAddr::new(Ipv4Addr::LOCALHOST.to_ipv6_mapped().into(), to.port());
            if is_own {
                return noted(connect(socket, raw));
            } else if plain.is_ipv6()
                && self.level == Level::Landlock
                && self.are_own(&listeners::on_loopback(Path::new(listeners::HOST), twin))
            {
                return noted(net::connect(socket, &twin).map_err(Into::into));
            } else if on_host().is_empty() {
                return Err(Errno::CONNREFUSED.into());
            }
        }
        if is_stream {
            let check_api = || network::api_denial(plain).map_or(Ok(()), Err);
            // Again afterwards, since the API may have been started while the person was asked.
            return match check_api().and_then(|()| admit(wanted.clone())).and_then(|()| check_api())
            {
                Ok(()) => to_host(),
                Err(denial) if is_loopback => refuse(denial, Errno::CONNREFUSED),
                Err(denial) => refuse(denial, Errno::NETUNREACH),
            };
        } else if plain.port() == 53 {
            let hint = format!(
                "a program asked a name server of its own choosing: {}",
                Grant::Network.hint()
            );
            self.reporter
                .report(Observation::Denied(Denial { hint, ..network::denial(plain.to_string()) }));
        } else {
            // Programs connect a datagram socket just to learn which address is theirs.
            self.reporter.report_as(plain.to_string(), Observation::RoutineDenial);
        }
        Err(Errno::NETUNREACH.into())
    }

    /// Connects the socket to the proxy, in place of `to`. The proxy carries it on from there.
    fn divert(
        &self,
        socket: &OwnedFd,
        to: SocketAddr,
        destination: (Destination, Option<Program>),
    ) -> io::Result<()> {
        let mut proxy = self.proxy.ok_or(Errno::NETUNREACH)?;
        if to.is_ipv6() {
            let _ = sockopt::set_ipv6_v6only(socket, false);
            if let IpAddr::V4(ip) = proxy.ip() {
                proxy.set_ip(ip.to_ipv6_mapped().into());
            }
        }
        // Held until the entry is made, so that the proxy cannot look for it sooner.
        let mut diverted = locked(&self.diverted);
        let outcome = net::connect(socket, &proxy);
        if matches!(outcome, Ok(()) | Err(Errno::INPROGRESS)) {
            diverted.insert(SocketAddr::try_from(net::getsockname(socket)?)?.port(), destination);
        }
        Ok(outcome?)
    }

    /// On the host's network, a server that asks for every address gets loopback alone.
    pub(super) fn bind(&self, tracee: &Tracee) -> Answer {
        let wanted = copied_address(tracee).ok().and_then(|address| internet_address(&address));
        // Programs find a free port by binding it and closing it again.
        if let Some(kept) = self.kept.as_ref().filter(|_| wanted.is_some_and(|it| it.port() != 0)) {
            kept.drop_closed();
        }
        match wanted
            .filter(|address| self.plan.network != Network::Open && address.ip().is_unspecified())
        {
            Some(address) => Answer::Return(self.socket_of(tracee).and_then(|socket| {
                let takes_both = address.is_ipv6() && sockopt::ipv6_v6only(&socket) == Ok(false);
                let ip = if takes_both {
                    Ipv4Addr::LOCALHOST.to_ipv6_mapped().into()
                } else {
                    specified(address).ip()
                };
                Ok(net::bind(socket, &SocketAddr::new(ip, address.port()))?)
            })),
            // The boundary is `listen`, which looks at what the socket really is bound to.
            None => Answer::Continue,
        }
    }

    pub(super) fn listen_for(&self, tracee: &Tracee) -> io::Result<()> {
        let socket = match self.socket_of(tracee) {
            // It is listening already, and only its backlog was to change.
            Err(error) if Errno::from_io_error(&error) == Some(Errno::ISCONN) => {
                let link = tracee.proc(format!("fd/{}", tracee.number(0)));
                let is_listening = self.are_own(&[std::fs::metadata(link)?.ino().to_string()]);
                return if is_listening { Ok(()) } else { Err(Errno::INVAL.into()) };
            }
            socket => socket?,
        };
        let bound = net::getsockname(&socket)?;
        if self.level == Level::Landlock
            && self.plan.network != Network::Open
            && bound.address_family() != AddressFamily::UNIX
        {
            let mut address = SocketAddr::try_from(bound)?;
            if address.port() == 0 {
                address = specified(address);
                net::bind(&socket, &address)?;
            }
            if !address.ip().to_canonical().is_loopback() {
                let hint = Grant::Network.hint();
                self.reporter.report(Observation::Denied(Denial {
                    hint,
                    ..network::denial(format!("listening on {address}"))
                }));
                return Err(Errno::ACCESS.into());
            }
        }
        if !self.has_own_network() {
            std::fs::File::create(
                self.scratch
                    .join(scratch::LISTENERS)
                    .join(rustix::fs::fstat(&socket)?.st_ino.to_string()),
            )?;
        }
        net::listen(&socket, tracee.number(1))?;
        if let Some(kept) = &self.kept {
            kept.drop_when_settled(&socket);
        }
        if self.has_own_network()
            && let Ok(address) = SocketAddr::try_from(net::getsockname(&socket)?)
            && (self.plan.forwards_servers
                || self.plan.ports.iter().any(|it| it.inside == address.port()))
        {
            let _ = rustix::io::write(&self.servers, &address.port().to_ne_bytes());
        }
        Ok(())
    }

    /// For a supervisor that does not hear of `listen`, since WSL2's own filter takes that call.
    pub(super) fn keep_announcing_servers(&self) -> io::Result<()> {
        let init = std::fs::read_to_string(self.scratch.join(scratch::INIT))?;
        let (tables, mut known) = (Path::new("/proc").join(init).join("net"), HashSet::new());
        loop {
            let listening = listeners::all(&tables);
            let ports: HashSet<_> = listening.iter().map(|it| it.address.port()).collect();
            for port in ports.difference(&known) {
                rustix::io::write(&self.servers, &port.to_ne_bytes())?;
            }
            known = ports;
            std::thread::sleep(BETWEEN_LOOKS);
        }
    }

    /// Whether there are listeners, and commands of this sandbox made them all.
    fn are_own(&self, inodes: &[String]) -> bool {
        !inodes.is_empty()
            && inodes.iter().all(|inode| self.scratch.join(scratch::LISTENERS).join(inode).exists())
    }
}
