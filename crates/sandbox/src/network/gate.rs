//! Deciding on each connection: by the command's policy, and failing that by asking its session.

use std::collections::HashMap;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use glassbox_model::{Denial, wire};
use glassbox_sys::channel::Channel;
use glassbox_sys::lock::locked;
use serde::{Deserialize, Serialize};

use super::opened::Authority;
use super::{HostRule, Network, denial, final_denial};
use crate::plan::Plan;
use crate::seatbelt::Servers;
use crate::secrets::Secrets;
use crate::{RequestRule, SandboxError};

/// Each costs the session process a thread. Further hosts are refused.
const MOST_WAITING: usize = 32;

/// From a supervisor to its session process, with a channel for the answer, which is a `bool`.
#[derive(Clone, Serialize, Deserialize)]
pub struct HostRequest {
    /// With no port it is a look-up, which is answered at once: could a connection be allowed?
    pub wanted: HostRule,
    /// The allowed name that leads to `wanted`, which is then a private address.
    pub name: Option<String>,
    pub program: Option<Program>,
}

/// The process that is connecting, by its own account.
#[derive(Clone, Serialize, Deserialize)]
pub struct Program {
    pub name: String,
    pub age: Duration,
}

pub struct Gate {
    allowed: Network,
    denied: Vec<HostRule>,
    pub requests: Vec<RequestRule>,
    pub secrets: Secrets,
    /// Set if any connection may have to be opened.
    pub authority: Option<Authority>,
    /// Set on macOS, where the proxy is the way to a sandbox's own servers.
    pub servers: OnceLock<Servers>,
    session: Option<Mutex<Channel>>,
    /// Connections to one host share an answer.
    waiting: Mutex<HashMap<HostRule, Arc<OnceLock<bool>>>>,
}

impl Gate {
    /// Also gives the command its placeholders.
    pub fn new(plan: &mut Plan, session: Option<Channel>) -> Result<Self, SandboxError> {
        let secrets = Secrets::gather(plan)?;
        plan.opens_connections = secrets.is_any_bound() || !plan.requests.is_empty();
        Ok(Self {
            allowed: plan.network.clone(),
            denied: plan.deny_hosts.clone(),
            requests: plan.requests.clone(),
            secrets,
            authority: plan.opens_connections.then(Authority::new).transpose()?,
            servers: OnceLock::new(),
            session: session.map(Mutex::new),
            waiting: Mutex::default(),
        })
    }

    fn has_request_rule(&self, wanted: &HostRule) -> bool {
        // A look-up has no port yet.
        let mut hosts = self.requests.iter().map(|rule| rule.host.clone());
        hosts.any(|rule| HostRule { port: wanted.port.and(rule.port), ..rule }.includes(wanted))
    }

    /// Whether only some requests may go there.
    pub fn is_limited(&self, wanted: &HostRule) -> bool {
        self.has_request_rule(wanted) && !self.allowed.allows(wanted)
    }

    /// Whether the proxy has to read the requests that go there.
    pub fn opens(&self, wanted: &HostRule) -> bool {
        let has_secret =
            !self.secrets.bound_to(wanted).is_empty() || self.secrets.login_for(wanted).is_some();
        self.authority.is_some() && (has_secret || self.is_limited(wanted))
    }

    pub fn is_denied(&self, wanted: &HostRule) -> bool {
        self.denied.iter().any(|rule| rule.includes(wanted))
    }

    /// Without asking.
    pub fn allows(&self, wanted: &HostRule) -> bool {
        (self.allowed.allows(wanted) || self.has_request_rule(wanted)) && !self.is_denied(wanted)
    }

    /// It waits for as long as a person is being asked.
    pub fn admit(&self, request: &HostRequest) -> Result<(), Denial> {
        let wanted = &request.wanted;
        if self.is_denied(wanted) {
            Err(final_denial(wanted.to_string()))
        } else if self.allows(wanted) || self.session_admits(request) {
            Ok(())
        } else {
            Err(denial(wanted.to_string()))
        }
    }

    /// The refusals of connections that are still waiting, for a command that has ended.
    pub fn unanswered(&self) -> Vec<Denial> {
        let waiting = self.waiting();
        waiting.keys().filter(|it| it.has_port()).map(|it| denial(it.to_string())).collect()
    }

    fn waiting(&self) -> MutexGuard<'_, HashMap<HostRule, Arc<OnceLock<bool>>>> {
        locked(&self.waiting)
    }

    fn session_admits(&self, request: &HostRequest) -> bool {
        let (Some(session), mut waiting) = (&self.session, self.waiting()) else { return false };
        if waiting.len() >= MOST_WAITING && !waiting.contains_key(&request.wanted) {
            return false;
        }
        let answer = waiting.entry(request.wanted.clone()).or_default().clone();
        drop(waiting);
        *answer.get_or_init(|| {
            let is_admitted = ask(session, request).unwrap_or(false);
            self.waiting().remove(&request.wanted);
            is_admitted
        })
    }
}

fn ask(session: &Mutex<Channel>, request: &HostRequest) -> Option<bool> {
    let (ours, theirs) = Channel::pair().ok()?;
    wire::send(&*session.lock().ok()?, request, &[theirs.as_fd()]).ok()?;
    drop(theirs);
    Some(wire::receive(&ours).ok()??.0)
}
