//! The filtering proxy: plain HTTP and CONNECT, one request to a connection.

use std::io::{self, Read, Write};
use std::net::{IpAddr, Shutdown, SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

use glassbox_model::{Connection, Denial};
use rustix::event::{PollFd, PollFlags, poll};

use super::gate::{Gate, HostRequest, Program};
use super::opened::{self, Opened};
use super::relay::{copy, pass_on, relay};
use super::upstream::Upstream;
use super::{HostRule, denial, final_denial, is_public, server_name, split_authority};
use crate::Observation;
use crate::seatbelt::Route;

const LONGEST_HEAD: usize = 64 << 10;
const ESTABLISHED: &[u8] = b"HTTP/1.1 200 Connection established\r\n\r\n";
pub const PATIENCE: Duration = Duration::from_secs(30);

struct ProxyRequest {
    host: String,
    port: u16,
    /// `None` for CONNECT.
    plain: Option<Plain>,
    /// What was read beyond the head.
    early: Vec<u8>,
    /// All that was read.
    raw: Vec<u8>,
    /// Node's proxy library, which npm uses, is known by its two headers.
    is_from_node: bool,
}

struct Plain {
    method: String,
    path: String,
    headers: Vec<u8>,
    /// `None` if the body is chunked.
    length: Option<u64>,
}

enum Failure {
    Malformed,
    LengthRequired,
    Refused(Denial),
    Unreachable(io::Error),
}

/// What one connection is checked against, and who hears of it.
pub struct Checks<'c> {
    pub gate: &'c Gate,
    pub program: Option<Program>,
    pub report: &'c dyn Fn(Observation),
}

impl Checks<'_> {
    fn admit(&self, wanted: HostRule, name: Option<&str>) -> Result<(), Denial> {
        let (name, program) = (name.map(String::from), self.program.clone());
        self.gate.admit(&HostRequest { wanted, name, program })
    }
}

pub fn serve(mut client: &TcpStream, checks: &Checks) {
    let _ = client.set_read_timeout(Some(PATIENCE));
    let request = read_request(client);
    let _ = client.set_read_timeout(None);
    let is_from_node = request.as_ref().is_ok_and(|request| request.is_from_node);
    let Err(failure) = request.and_then(|request| forward(client, request, checks)) else {
        return;
    };
    let (status, text) = match failure {
        Failure::Malformed => {
            ("400 Bad Request", "this is a proxy, and could not read the request".into())
        }
        Failure::LengthRequired => {
            ("411 Length Required", "a chunked body cannot go through the upstream proxy".into())
        }
        Failure::Unreachable(error) => ("502 Bad Gateway", error.to_string()),
        Failure::Refused(denial) => {
            let text =
                format!("the sandbox refused {}. To allow it: {}", denial.target, denial.hint);
            (checks.report)(Observation::Denied(denial));
            ("403 Forbidden", text)
        }
    };
    // Given an error status for many tunnels, npm spins for ever. A closed connection stops it.
    if is_from_node {
        return;
    }
    let body = format!("glassbox: {text}\n");
    let _ = write!(
        client,
        "HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
        body.len()
    );
}

/// For fuzzing: the host that a request would be checked against, and the head that would be sent on.
pub fn preview(bytes: &[u8]) -> Option<(String, Vec<u8>)> {
    let request = read_request(bytes).ok()?;
    Some((request.host, request.plain.map(|plain| plain.headers).unwrap_or_default()))
}

fn read_request(mut client: impl Read) -> Result<ProxyRequest, Failure> {
    let (mut bytes, mut block) = (Vec::new(), [0; 4096]);
    while bytes.len() < LONGEST_HEAD
        && let Ok(read @ 1..) = client.read(&mut block)
    {
        bytes.extend(&block[..read]);
        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut head = httparse::Request::new(&mut headers);
        if let httparse::Status::Complete(end) =
            head.parse(&bytes).map_err(|_| Failure::Malformed)?
        {
            return interpret(&head, &bytes, end).ok_or(Failure::Malformed);
        }
    }
    Err(Failure::Malformed)
}

fn interpret(head: &httparse::Request, bytes: &[u8], end: usize) -> Option<ProxyRequest> {
    let (early, raw) = (bytes[end..].to_vec(), bytes.to_vec());
    let (method, target) = head.method.zip(head.path)?;
    if method == "CONNECT" {
        let (host, port) = split_authority(target)?;
        let names = head.headers.iter().map(|header| header.name);
        let is_from_node = names.eq(["Host", "Proxy-Connection"]);
        return Some(ProxyRequest { host, port: port?, plain: None, early, raw, is_from_node });
    }
    let rest = target.strip_prefix("http://")?;
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let (host, port) = split_authority(authority)?;
    // The checked name, whatever the client wrote: a shared server would go by this header.
    let mut headers = format!("Host: {authority}\r\nConnection: close\r\n").into_bytes();
    let (mut lengths, mut is_chunked) = (Vec::new(), false);
    for header in head.headers.iter() {
        match header.name.to_ascii_lowercase().as_str() {
            "host" | "connection" | "keep-alive" | "proxy-connection" | "proxy-authorization" => {
                continue;
            }
            "content-length" => lengths.push(std::str::from_utf8(header.value).ok()?.parse().ok()?),
            "transfer-encoding" => is_chunked = true,
            _ => {}
        }
        headers.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
    }
    let length = match (&lengths[..], is_chunked) {
        ([], true) => None,
        ([], false) => Some(0),
        ([length], false) => Some(*length),
        _ => return None,
    };
    let path = format!("/{}", path.strip_prefix('/').unwrap_or(path));
    Some(ProxyRequest {
        host,
        port: port.unwrap_or(80),
        plain: Some(Plain { method: method.into(), path, headers, length }),
        early,
        raw,
        is_from_node: false,
    })
}

/// The addresses that may be used for a host. The name is resolved once, so that it cannot lead
/// somewhere else by the time of connecting.
fn checked_addresses(
    host: &str,
    port: u16,
    checks: &Checks,
) -> Result<io::Result<Vec<SocketAddr>>, Failure> {
    let named = HostRule { host: host.into(), port: Some(port) };
    let literal = host.parse::<IpAddr>().ok().map(|ip| SocketAddr::new(ip, port));
    if let Some(denial) = literal.and_then(super::api_denial) {
        return Err(Failure::Refused(denial));
    }
    // Before the name is resolved, since even that would send it out.
    checks.admit(named.clone(), None).map_err(Failure::Refused)?;
    let mut usable = match (host, port).to_socket_addrs() {
        Ok(resolved) => Vec::from_iter(resolved),
        Err(error) => return Ok(Err(error)),
    };
    let at = |address: &SocketAddr| format!("{named} at {address}");
    if let Some(denied) =
        usable.iter().find(|it| checks.gate.is_denied(&HostRule::of_address(**it)))
    {
        return Err(Failure::Refused(final_denial(at(denied))));
    } else if let Some(denial) = usable.iter().find_map(|address| super::api_denial(*address)) {
        return Err(Failure::Refused(denial));
    }
    // Of the addresses of one name, a server is likeliest to listen on the IPv4 one.
    let first = usable.iter().copied().min_by_key(SocketAddr::is_ipv6);
    usable.retain(|it| is_public(it.ip()) || checks.gate.allows(&HostRule::of_address(*it)));
    if let Some(private) = first.filter(|_| usable.is_empty()) {
        if literal.is_none() {
            let refuse = |denial| Failure::Refused(Denial { target: at(&private), ..denial });
            checks.admit(HostRule::of_address(private), Some(host)).map_err(refuse)?;
        }
        usable.push(private);
    }
    Ok(Ok(usable))
}

fn forward(mut client: &TcpStream, request: ProxyRequest, checks: &Checks) -> Result<(), Failure> {
    let ProxyRequest { host, port, plain, early, raw, .. } = request;
    let named = HostRule { host: host.clone(), port: Some(port) };
    let authority = named.to_string();
    let servers = checks.gate.servers.get().filter(|_| named.is_loopback());
    let addresses = match servers.map_or(Route::Usual, |it| it.route(&named, checks.gate)) {
        Route::Usual => checked_addresses(&host, port, checks)?,
        Route::Own(address) => Ok(vec![address]),
        Route::Vacant => return Ok(()),
        Route::Refused(denial) => return Err(Failure::Refused(denial)),
    };
    let upstream = match servers {
        Some(_) => None,
        None => Upstream::for_host(&host, port, plain.is_none()).map_err(Failure::Unreachable)?,
    };
    // Behind a proxy a name often cannot be resolved at all, and is left to that proxy.
    let addresses = upstream.as_ref().map_or(addresses, |via| {
        (via.host.as_str(), via.port).to_socket_addrs().map(Vec::from_iter)
    });
    let mut server =
        addresses.and_then(|addresses| connect_to_any(&addresses)).map_err(Failure::Unreachable)?;

    let login = upstream.as_ref().map_or("", |via| &via.authorization);
    let is_opened = checks.gate.opens(&named);
    let (sent, limit) = match (&plain, &upstream) {
        (Some(_), None) if is_opened => (Ok(()), None),
        (Some(_), Some(_)) if is_opened => (open_tunnel(&server, &authority, login), None),
        (None, None) => (client.write_all(ESTABLISHED), None),
        (None, Some(_)) => {
            let opened = open_tunnel(&server, &authority, login);
            (opened.and_then(|()| client.write_all(ESTABLISHED)), None)
        }
        // More than one request must not reach an upstream proxy, which would take it to any host.
        (Some(Plain { length: None, .. }), Some(_)) => return Err(Failure::LengthRequired),
        (Some(Plain { method, path, headers, length }), _) => {
            let origin = upstream.as_ref().map_or(String::new(), |_| format!("http://{authority}"));
            let line = format!("{method} {origin}{path} HTTP/1.1\r\n{login}");
            (server.write_all(&[line.as_bytes(), headers, b"\r\n"].concat()), *length)
        }
    };
    sent.map_err(Failure::Unreachable)?;
    (checks.report)(Observation::Connected(Connection { address: authority }));
    if plain.is_none() || is_opened {
        let (early, is_direct) = (if plain.is_none() { &early } else { &raw }, upstream.is_none());
        Tunnel { host: &host, port, checks }.relay(early, client, &server, is_direct);
    } else {
        let allowed = early.as_slice().chain(client).take(limit.unwrap_or(u64::MAX));
        relay(allowed.chain(Discarded(client)), client, &server);
    }
    Ok(())
}

/// A connection to an allowed host, in any protocol.
pub struct Tunnel<'t> {
    pub host: &'t str,
    pub port: u16,
    pub checks: &'t Checks<'t>,
}

impl Tunnel<'_> {
    /// For a client that knows of no proxy. Outside the sandbox it would have connected directly, so
    /// the host's own proxy is used only if that fails.
    #[cfg(target_os = "linux")]
    pub fn serve(&self, client: &TcpStream) {
        let authority = self.on_its_port(self.host).to_string();
        let addresses = match checked_addresses(self.host, self.port, self.checks) {
            Ok(addresses) => addresses,
            Err(Failure::Refused(denial)) => {
                return (self.checks.report)(Observation::Denied(denial));
            }
            Err(_) => return,
        };
        let direct = addresses.and_then(|addresses| connect_to_any(&addresses));
        let is_direct = direct.is_ok();
        let server = direct.or_else(|error| {
            let via = Upstream::for_host(self.host, self.port, true)?.ok_or(error)?;
            let server =
                connect_to_any(&Vec::from_iter((&*via.host, via.port).to_socket_addrs()?))?;
            open_tunnel(&server, &authority, &via.authorization).map(|()| server)
        });
        if let Ok(server) = server {
            (self.checks.report)(Observation::Connected(Connection { address: authority }));
            self.relay(&[], client, &server, is_direct);
        }
    }

    fn on_its_port(&self, host: &str) -> HostRule {
        HostRule { host: host.into(), port: Some(self.port) }
    }

    fn relay(&self, early: &[u8], mut client: &TcpStream, mut server: &TcpStream, is_direct: bool) {
        let (gate, host) = (self.checks.gate, self.on_its_port(self.host));
        let mut opening = None;
        if gate.opens(&host)
            && (gate.is_limited(&host) || !early.is_empty() || speaks_first(client, server))
        {
            let Ok((names, bytes)) = self.checked_opening(&mut early.chain(client)) else { return };
            let bytes = if bytes.len() < early.len() { early.to_vec() } else { bytes };
            if let Some(protocol) = opened::protocol_of(&bytes) {
                // A client that has looked `localhost` up itself has a certificate for that in mind.
                let named = names
                    .first()
                    .filter(|name| *name == "localhost" && self.on_its_port(name).includes(&host));
                let host = named.map_or(host, |name| self.on_its_port(name));
                let is_local = is_direct
                    && server.peer_addr().is_ok_and(|it| it.ip().to_canonical().is_loopback());
                let _ = Opened { host, protocol, is_local, checks: self.checks }
                    .serve(bytes, client, server);
                return;
            } else if gate.is_limited(&host) {
                let hint =
                    "only some HTTP/1.1 requests are allowed there, and this is another protocol";
                return (self.checks.report)(Observation::Denied(Denial {
                    hint: hint.into(),
                    ..denial(host.to_string())
                }));
            }
            opening = Some(bytes);
        }
        std::thread::scope(|scope| {
            // In some protocols the server speaks first.
            scope.spawn(move || {
                let ended = pass_on(server, client);
                let _ =
                    client.shutdown(if ended.is_ok() { Shutdown::Write } else { Shutdown::Both });
            });
            let mut early = if opening.is_some() { &[][..] } else { early };
            let is_address = self.host.parse::<IpAddr>().is_ok();
            let opening = match opening {
                Some(bytes) => Ok(bytes),
                None if is_address => Ok(Vec::new()),
                None => self
                    .checked_opening(&mut (&mut early).chain(&mut client))
                    .map(|(_, bytes)| bytes),
            };
            let sent = opening.and_then(|opening| {
                server.write_all(&[&opening, early].concat())?;
                copy(client, server)
            });
            let _ = server.shutdown(if sent.is_ok() { Shutdown::Write } else { Shutdown::Both });
        });
    }

    /// The names that the client asks for and its first bytes, unless a name is not allowed.
    fn checked_opening(&self, request: &mut impl Read) -> io::Result<(Vec<String>, Vec<u8>)> {
        let (names, opening) = server_name::read(request)?;
        let is_name = |name: &str| name.parse::<IpAddr>().is_err();
        // A rule for an address covers every name on it.
        for name in
            names.iter().filter(|name| is_name(self.host) && is_name(name) && *name != self.host)
        {
            let named = self.on_its_port(name);
            let is_whole = || {
                if self.checks.gate.is_limited(&named) {
                    Err(denial(named.to_string()))
                } else {
                    Ok(())
                }
            };
            if let Err(denial) = is_whole().and_then(|()| self.checks.admit(named.clone(), None)) {
                (self.checks.report)(Observation::Denied(denial));
                return Err(io::ErrorKind::PermissionDenied.into());
            }
        }
        Ok((names, opening))
    }
}

/// Whether the client does, and not the server.
fn speaks_first(client: &TcpStream, server: &TcpStream) -> bool {
    let mut events = [PollFd::new(client, PollFlags::IN), PollFd::new(server, PollFlags::IN)];
    rustix::io::retry_on_intr(|| poll(&mut events, None)).is_ok() && !events[0].revents().is_empty()
}

/// Ends when the client does, and passes on nothing that it sends.
struct Discarded<'d>(&'d TcpStream);

impl Read for Discarded<'_> {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        io::copy(&mut self.0, &mut io::sink()).map(|_| 0)
    }
}

/// Nothing from the client is passed on until the upstream proxy has stopped speaking HTTP.
fn open_tunnel(mut server: &TcpStream, authority: &str, login: &str) -> io::Result<()> {
    write!(server, "CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n{login}\r\n")?;
    let (mut head, mut byte) = (Vec::new(), [0]);
    while !head.ends_with(b"\r\n\r\n") && head.len() < LONGEST_HEAD {
        server.read_exact(&mut byte)?;
        head.extend(byte);
    }
    match head.split(|&byte| byte == b' ').nth(1) {
        Some(status) if status.starts_with(b"2") => Ok(()),
        _ => Err(io::Error::other("the upstream proxy refused the connection")),
    }
}

fn connect_to_any(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let none = Err(io::ErrorKind::AddrNotAvailable.into());
    addresses.iter().fold(none, |earlier, address| {
        earlier.or_else(|_| TcpStream::connect_timeout(address, PATIENCE))
    })
}
