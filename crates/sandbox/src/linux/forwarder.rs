//! Opening each server of a session on the host's loopback, for as long as it listens.

use std::collections::{BTreeMap, HashSet};
use std::io::{PipeReader, Read};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use glassbox_sys::lock::locked;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{Init, listeners};
use crate::Port;
use crate::ports::{Forwarding, Ports, Published};

const INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };
const MOST_SERVERS: usize = 64;
/// The kernel picks ports from here on. Most such servers belong to a test, and are soon gone.
const FIRST_EPHEMERAL: u16 = 32768;
const EPHEMERAL_DELAY: Duration = Duration::from_secs(1);

/// The person's programs would take whatever listens on these for the real service, and send it
/// their passwords, tokens or code. So too on every port below 1024.
#[rustfmt::skip]
const WELL_KNOWN: &[u16] = &[
    // Databases and queues.
    1433, 1521, 2181, 2379, 2380, 3306, 4222, 5432, 5433, 5672, 5984, 6379, 6432, 7687, 8086, 8123,
    9042, 9092, 9200, 11211, 15672, 26257, 27017, 33060,
    // Debuggers, browsers' drivers and remote screens.
    1234, 2345, 3389, 4444, 4723, 5005, 5037, 5678, 5858, 5900, 6000, 6010, 9003, 9222, 9229, 9230,
    9515,
    // Containers, clusters and stores of secrets.
    2375, 2376, 2377, 4646, 6443, 8200, 8500, 10250, 16443,
    // Proxies, local models, telemetry, and where agents' logins return to.
    1080, 1455, 3128, 4317, 4318, 8118, 9050, 11434, 54545,
    // Glassbox's own dashboard.
    8765,
];

pub struct Forwarder {
    pub init: Arc<Init>,
    /// Supervisors write each port here.
    pub announced: PipeReader,
    pub ports: Weak<Mutex<Ports>>,
}

struct Server {
    since: Instant,
    forwarded: Option<Port>,
}

impl Forwarder {
    /// Returns when the sandbox has ended. `tell` hears of each outcome once.
    pub fn run(mut self, tell: impl Fn(Forwarding)) {
        let (mut servers, mut told) = (BTreeMap::<u16, Server>::new(), HashSet::new());
        loop {
            let mut event = [PollFd::new(&self.announced, PollFlags::IN)];
            if poll(&mut event, (!servers.is_empty()).then_some(&INTERVAL)) == Ok(1) {
                let mut bytes = [0; 4096];
                let Ok(count @ 1..) = self.announced.read(&mut bytes) else { return };
                for port in bytes[..count].as_chunks().0 {
                    let server = Server { since: Instant::now(), forwarded: None };
                    servers.entry(u16::from_ne_bytes(*port)).or_insert(server);
                }
            }
            let Some(outcomes) = self.update(&mut servers, &told) else { return };
            for outcome in outcomes {
                if told.insert(outcome) {
                    tell(outcome);
                }
            }
        }
    }

    fn update(
        &self,
        servers: &mut BTreeMap<u16, Server>,
        told: &HashSet<Forwarding>,
    ) -> Option<Vec<Forwarding>> {
        let shared = self.ports.upgrade()?;
        let Ports { open, on_demand } = &mut *locked(&shared);
        let (inside, mut outcomes) = (listeners::all(&self.init.network_tables()), Vec::new());
        servers.retain(|&port, server| {
            let granted = on_demand.iter().find(|it| it.inside == port).copied();
            if !is_served(&inside, port) {
                let forwarded = server.forwarded.take();
                open.retain(|it| Some(it.port) != forwarded);
                // With no supervisor, no one would announce its next server.
                return granted.is_some();
            }
            let is_too_new = granted.is_none()
                && !told.contains(&Forwarding::Opened(port))
                && port >= FIRST_EPHEMERAL
                && server.since.elapsed() < EPHEMERAL_DELAY;
            if server.forwarded.is_some() || is_too_new || open.len() >= MOST_SERVERS {
                return true;
            } else if open.iter().any(|it| it.port.inside == port) {
                return false;
            } else if granted.is_none() && (port < 1024 || WELL_KNOWN.contains(&port)) {
                outcomes.push(Forwarding::NeedsGrant(port));
                return false;
            }
            let wanted = granted.unwrap_or(Port { outside: port, inside: port });
            // A server on the host's `::1` alone would otherwise lose some of its clients to ours.
            let is_free = !is_served(&listeners::all(Path::new(listeners::HOST)), wanted.outside);
            match is_free.then(|| Published::open(wanted, Some(self.init.clone()))) {
                Some(Ok(published)) => {
                    server.forwarded = Some(wanted);
                    open.push(published);
                    outcomes.push(Forwarding::Opened(wanted.outside));
                }
                _ => outcomes.push(Forwarding::Busy(wanted.outside)),
            }
            true
        });
        Some(outcomes)
    }
}

fn is_served(all: &[listeners::Listening], port: u16) -> bool {
    let loopbacks = [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()];
    all.iter().any(|socket| loopbacks.iter().any(|ip| socket.accepts(SocketAddr::new(*ip, port))))
}
