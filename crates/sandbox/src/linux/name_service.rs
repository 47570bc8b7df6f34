//! Leading a command's look-ups to the sandbox's own resolver.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use glassbox_model::AbsPath;

use crate::network::resolver::hosts_without_allowed;
use crate::plan::Plan;
use crate::{Access, Layout, Network};

const PORT: u16 = 53;
/// Nothing listens here. Without namespaces, the supervisor diverts connections to it.
pub const OVER_TCP: SocketAddr =
    SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::new(127, 53, 0, 0)), PORT);

/// In the sandbox's network. A session's commands share that, so each takes an address of its own,
/// made from the port of its proxy.
pub fn listen(proxy_port: u16) -> io::Result<UdpSocket> {
    let [high, low] = proxy_port.to_be_bytes();
    UdpSocket::bind((Ipv4Addr::new(127, 53, high, low), PORT))
}

/// Has `layout` show the command settings that name `server`.
pub fn point_at(server: SocketAddr, plan: &Plan, layout: &mut Layout) {
    let options = if server == OVER_TCP { "options use-vc\n" } else { "" };
    let settings = format!("nameserver {}\nsearch .\n{options}", server.ip());
    let mut reached = plan.network.clone();
    if let Network::Hosts(hosts) = &mut reached {
        hosts.extend(plan.requests.iter().map(|rule| rule.host.clone()));
    }
    let hosts = std::fs::read_to_string("/etc/hosts").ok().filter(|_| !reached.is_closed());
    let hosts = hosts.map(|text| ("/etc/hosts", hosts_without_allowed(&text, &reached)));
    for (file, text) in [("/etc/resolv.conf", settings)].into_iter().chain(hosts) {
        if let Ok(file) = Path::new(file).canonicalize()
            && layout.rule(&file).access == Access::Read
            // Nothing can be mounted over a mount of a file that has been deleted.
            && file.metadata().is_ok_and(|found| found.nlink() > 0)
        {
            layout.substitutes.push((AbsPath(file), text));
        }
    }
}
