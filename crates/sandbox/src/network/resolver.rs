//! The sandbox's name server, which asks no other.
//!
//! A name that is allowed, or that a person could be asked about, gets a placeholder address. A
//! connection to that address is carried to the name, so the real address, which other names may
//! share, is never opened.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Mutex;

use glassbox_model::Denial;
use glassbox_sys::lock::locked;

use super::{HostRule, Network, split_authority};
use crate::Observation;

/// 198.18.0.0/15 is set aside for benchmarks, so no real host has these.
const FIRST_PLACEHOLDER: u32 = Ipv4Addr::new(198, 18, 0, 1).to_bits();
const MOST_NAMES: usize = 65_000;

const HEADER: usize = 12;
const TYPE_A: u16 = 1;
const TYPE_AAAA: u16 = 28;
const NO_ERROR: u8 = 0;
const SERVER_FAILURE: u8 = 2;
const NO_SUCH_NAME: u8 = 3;

#[derive(Default)]
pub struct Resolver {
    /// In the order of their placeholders.
    names: Mutex<Vec<String>>,
}

struct Question {
    name: String,
    record_type: u16,
    /// Where it ends in the message.
    end: usize,
}

impl Resolver {
    pub fn name_at(&self, address: IpAddr) -> Option<String> {
        let IpAddr::V4(address) = address else { return None };
        let index = address.to_bits().checked_sub(FIRST_PLACEHOLDER)?;
        locked(&self.names).get(index as usize).cloned()
    }

    fn placeholder(&self, name: &str) -> Option<Ipv4Addr> {
        let mut names = locked(&self.names);
        let index = names.iter().position(|known| known == name).unwrap_or(names.len());
        if index == MOST_NAMES {
            return None;
        } else if index == names.len() {
            names.push(name.into());
        }
        Some(Ipv4Addr::from_bits(FIRST_PLACEHOLDER + index as u32))
    }

    /// The reply to a DNS message, or `None` if that is no query.
    pub fn answer(
        &self,
        query: &[u8],
        admit: &dyn Fn(HostRule) -> Result<(), Denial>,
        report: &dyn Fn(Observation),
    ) -> Option<Vec<u8>> {
        let Question { name, record_type, end } = question(query)?;
        // A reverse look-up, or one for a service's records, leads to no connection by itself.
        let is_for_a_host = matches!(record_type, TYPE_A | TYPE_AAAA)
            && split_authority(&name).is_some_and(|(host, _)| host == name)
            && !name.starts_with('*');
        let wanted = HostRule { host: name.clone(), port: None };
        let (code, address) = if is_this_machine(&name) {
            (NO_ERROR, Some(Ipv4Addr::LOCALHOST))
        } else if !is_for_a_host {
            report(Observation::RoutineDenial);
            // The name may well exist, and have an address.
            (NO_ERROR, None)
        } else if let Err(denial) = admit(wanted) {
            report(Observation::Denied(denial));
            (NO_SUCH_NAME, None)
        } else {
            self.placeholder(&name).map_or((SERVER_FAILURE, None), |it| (NO_ERROR, Some(it)))
        };
        let address = address.filter(|_| record_type == TYPE_A);

        let mut reply = query[..2].to_vec();
        // An authoritative reply from a recursive server, with one question.
        reply.extend([0x85, 0x80 | code, 0, 1, 0, u8::from(address.is_some()), 0, 0, 0, 0]);
        reply.extend(&query[HEADER..end]);
        if let Some(address) = address {
            // The question's name, type A, class IN, a life of one minute, and four bytes.
            reply.extend([0xc0, HEADER as u8, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4]);
            reply.extend(address.octets());
        }
        Some(reply)
    }
}

fn is_this_machine(name: &str) -> bool {
    name == "localhost"
        || name.ends_with(".localhost")
        || rustix::system::uname().nodename().to_bytes().eq_ignore_ascii_case(name.as_bytes())
}

fn question(message: &[u8]) -> Option<Question> {
    let (mut labels, mut at) = (Vec::new(), HEADER);
    loop {
        let length = usize::from(*message.get(at).filter(|length| **length < 64)?);
        let label = message.get(at + 1..at + 1 + length)?;
        at += 1 + length;
        if label.is_empty() {
            break;
        }
        labels.push(str::from_utf8(label).ok()?.to_ascii_lowercase());
    }
    let [high, low, _, _] = *message.get(at..)?.first_chunk()?;
    let record_type = u16::from_be_bytes([high, low]);
    Some(Question { name: labels.join("."), record_type, end: at + 4 })
}

/// `/etc/hosts` without the allowed names, so that these are asked of the resolver.
pub fn hosts_without_allowed(hosts: &str, network: &Network) -> String {
    let mut kept = String::new();
    for line in hosts.lines() {
        let mut words = line.split('#').next().unwrap_or_default().split_whitespace();
        let Some(address) = words.next() else { continue };
        let is_local = address.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        let is_kept =
            |name: &&str| is_local || !network.allows_name_on_any_port(&name.to_lowercase());
        let names: Vec<_> = words.filter(is_kept).collect();
        if !names.is_empty() {
            kept += &format!("{address} {}\n", names.join(" "));
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    fn query(name: &str, record_type: u8) -> Vec<u8> {
        let mut message = vec![7, 7, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0];
        for label in name.split('.') {
            message.push(label.len() as u8);
            message.extend(label.bytes());
        }
        message.extend([0, 0, record_type, 0, 1]);
        message
    }

    #[test]
    fn only_an_allowed_name_gets_an_address() {
        let network = Network::Hosts(vec!["*.example.test:443".parse().unwrap()]);
        let admit = |wanted: HostRule| {
            if network.allows(&wanted) {
                Ok(())
            } else {
                Err(super::super::denial(wanted.to_string()))
            }
        };
        let (resolver, seen) = (Resolver::default(), RefCell::new(Vec::new()));
        let ask = |query: &[u8]| resolver.answer(query, &admit, &|it| seen.borrow_mut().push(it));

        let address = *ask(&query("A.Example.test", 1)).unwrap().last_chunk::<4>().unwrap();
        assert_eq!(resolver.name_at(address.into()).unwrap(), "a.example.test");
        assert_eq!(ask(&query("a.example.test", 28)).unwrap()[3..8], [0x80, 0, 1, 0, 0]);
        assert!(seen.borrow().is_empty());

        assert_eq!(ask(&query("other.test", 1)).unwrap()[3], 0x80 | NO_SUCH_NAME);
        assert!(
            matches!(&seen.borrow()[..], [Observation::Denied(it)] if it.target == "other.test")
        );

        let whole = query("a.example.test", 1);
        assert!((0..whole.len()).all(|length| ask(&whole[..length]).is_none()));
    }
}
