//! Serving the connections that reach the proxy's socket, and the resolver's queries.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream, UdpSocket};
use std::sync::Arc;

use super::SyscallHandler;
use crate::Observation;
use crate::network::gate::HostRequest;
use crate::network::proxy::{self, Checks, Tunnel};
use crate::network::relay::relay;
use glassbox_sys::lock::locked;

pub enum Destination {
    /// The client knows of the proxy, and will say.
    Proxy,
    Address(SocketAddr),
    Name(String, u16),
    Resolver,
}

impl SyscallHandler {
    pub(super) fn welcome(self: Arc<Self>, client: TcpStream) {
        let _ = std::thread::Builder::new().spawn(move || self.serve(&client));
    }

    fn serve(&self, client: &TcpStream) {
        let source = client.peer_addr().map_or(0, |address| address.port());
        let diverted = locked(&self.diverted).remove(&source);
        let (destination, program) = diverted.unwrap_or((Destination::Proxy, None));
        let checks = &Checks { gate: &self.gate, program, report: &|seen| self.note_proxied(seen) };
        match destination {
            Destination::Proxy => proxy::serve(client, checks),
            Destination::Name(host, port) => Tunnel { host: &host, port, checks }.serve(client),
            Destination::Address(address) => {
                if let Ok(server) = TcpStream::connect_timeout(&address, proxy::PATIENCE) {
                    relay(client, client, &server);
                }
            }
            Destination::Resolver => while self.resolve_over_tcp(client).is_ok() {},
        }
    }

    fn resolve(&self, query: &[u8]) -> Option<Vec<u8>> {
        let admit = |wanted| self.gate.admit(&HostRequest { wanted, name: None, program: None });
        self.resolver.answer(query, &admit, &|seen| self.reporter.report(seen))
    }

    pub(super) fn resolve_over_udp(&self, socket: &UdpSocket) {
        let mut query = [0; 1500];
        while let Ok((length, client)) = socket.recv_from(&mut query) {
            if let Some(reply) = self.resolve(&query[..length]) {
                let _ = socket.send_to(&reply, client);
            }
        }
    }

    fn resolve_over_tcp(&self, mut client: &TcpStream) -> io::Result<()> {
        let mut length = [0; 2];
        client.read_exact(&mut length)?;
        let mut query = vec![0; u16::from_be_bytes(length).into()];
        client.read_exact(&mut query)?;
        let reply = self.resolve(&query).ok_or(io::ErrorKind::InvalidData)?;
        client.write_all(&[&(reply.len() as u16).to_be_bytes()[..], &reply].concat())
    }

    pub fn note_proxied(&self, observation: Observation) {
        let is_local = |address: &str| {
            address.starts_with("localhost:")
                || address.parse().is_ok_and(|it: SocketAddr| it.ip().is_loopback())
        };
        // A server on the host could write for the command.
        if matches!(&observation, Observation::Connected(made) if is_local(&made.address)) {
            self.authorship.doubt();
        }
        self.reporter.report(observation)
    }
}
