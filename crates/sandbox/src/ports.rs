//! Opening ports of a sandbox's loopback on the host's.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;

use crate::Port;
use crate::network::relay::relay;
use crate::sandbox::Init;

/// Those of one sandbox.
#[derive(Default)]
pub struct Ports {
    pub open: Vec<Published>,
    /// Each is open only while a server listens, so that it is otherwise free for other programs.
    pub on_demand: Vec<Port>,
}

/// The host's port closes when this is dropped.
pub struct Published {
    pub port: Port,
    listener: TcpListener,
}

impl Published {
    /// Without `init` there is only one loopback.
    pub fn open(port: Port, init: Option<Arc<Init>>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.outside))?;
        let published = Self { port, listener: listener.try_clone()? };
        let is_open = |client: &io::Result<_>| !matches!(client, Err(error) if error.kind() == io::ErrorKind::InvalidInput);
        std::thread::Builder::new().spawn(move || {
            for client in listener.incoming().take_while(is_open).flatten() {
                if let Some(server) = connect_inside(port.inside, init.as_deref()) {
                    std::thread::spawn(move || relay(&client, &client, &server));
                }
            }
        })?;
        Ok(published)
    }
}

impl Drop for Published {
    fn drop(&mut self) {
        let _ = rustix::net::shutdown(&self.listener, rustix::net::Shutdown::Both);
    }
}

fn connect_inside(port: u16, init: Option<&Init>) -> Option<TcpStream> {
    [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()].into_iter().find_map(|ip| {
        let address = SocketAddr::new(ip, port);
        init.map_or_else(|| TcpStream::connect(address), |init| init.connect(address)).ok()
    })
}

/// What became of a port on which a server of the sandbox has begun to listen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Forwarding {
    Opened(u16),
    Busy(u16),
    NeedsGrant(u16),
}

impl Forwarding {
    pub fn port(self) -> u16 {
        let (Self::Opened(port) | Self::Busy(port) | Self::NeedsGrant(port)) = self;
        port
    }
}

impl std::fmt::Display for Forwarding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Opened(port) => write!(f, "a server in the sandbox is open at 127.0.0.1:{port}"),
            Self::Busy(port) => write!(
                f,
                "port {port} is in use on the host, so the sandbox's server opens there only once it is free"
            ),
            Self::NeedsGrant(port) => write!(
                f,
                "port {port} belongs to a well-known service, so only the sandbox reaches its server. To open it: glassbox allow --save --port {port}"
            ),
        }
    }
}

impl From<Forwarding> for crate::Observation {
    fn from(forwarding: Forwarding) -> Self {
        match forwarding {
            Forwarding::Opened(port) => Self::Connected(glassbox_model::Connection {
                address: format!("listening on 127.0.0.1:{port}"),
            }),
            other => Self::Warning(other.to_string()),
        }
    }
}
