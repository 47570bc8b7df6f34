//! Answering a supervisor, whose command waits to reach a host that its policy does not allow.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use glassbox_model::wire;
use glassbox_protocol::{PolicySource, Subject, Wanted};
use glassbox_sandbox::presets::{self, Registries};
use glassbox_sandbox::{Grant, HostRequest, Policy, Program};
use glassbox_settings::{Settings, Value, key};
use glassbox_sys::channel::Channel;
use glassbox_sys::lock::locked;

use super::{Asker, Outcome};

const MOST_REMEMBERED: usize = 1000;

/// What a question is about.
#[derive(Clone, Default)]
pub struct Origin {
    pub command: Option<String>,
    pub program: Option<String>,
}

type Asked = Arc<OnceLock<(Grant, Outcome)>>;

#[derive(Default)]
pub struct Hosts {
    /// With the settings that it was made of, since a preset takes a while to work out.
    policy: Mutex<Option<(Vec<Value>, Arc<Policy>)>>,
    registries: OnceLock<Registries>,
    /// The latest question about each host.
    asked: Mutex<HashMap<String, Asked>>,
}

impl Hosts {
    /// If that question is still open, it waits for `most` at the longest.
    pub fn outcome_for(&self, host: &str, most: Duration) -> Option<(Grant, Outcome)> {
        let asked = locked(&self.asked).get(host).cloned()?;
        let began = Instant::now();
        while asked.get().is_none() && began.elapsed() < most {
            std::thread::sleep(Duration::from_millis(20));
        }
        asked.get().cloned()
    }

    fn begin_asking(&self, host: String) -> Asked {
        let mut asked = locked(&self.asked);
        if asked.len() >= MOST_REMEMBERED {
            asked.clear();
        }
        asked.entry(host).insert_entry(Asked::default()).get().clone()
    }
}

impl Asker<'_> {
    /// Returns once the supervisor has closed its end. `command_of` tells which command a program
    /// belongs to, or nothing if the person is not to be asked on its behalf.
    pub fn serve_hosts(
        &self,
        supervisor: &Channel,
        source: &PolicySource,
        command_of: &(dyn Fn(Option<&Program>) -> Option<Origin> + Sync),
    ) {
        std::thread::scope(|scope| {
            while let Ok(Some((request, mut descriptors))) =
                wire::receive::<HostRequest>(supervisor)
            {
                let Some(reply) = descriptors.pop().map(|it| Channel(it.into())) else { continue };
                // With no thread, the supervisor finds the channel closed and refuses.
                let _ = std::thread::Builder::new().spawn_scoped(scope, move || {
                    let origin = command_of(request.program.as_ref());
                    wire::send(&reply, &self.admits(source, &request, origin), &[])
                });
            }
        });
    }

    fn admits(&self, source: &PolicySource, request: &HostRequest, origin: Option<Origin>) -> bool {
        let wanted = &request.wanted;
        let policy = || self.network_policy(self.settings(source));
        let is_allowed = || policy().is_some_and(|it| it.network.allows(wanted));
        let (settings, host) = (self.settings(source), Grant::Host(wanted.to_string()));
        if is_allowed() {
            return true;
        }
        let usable = |policy: &Arc<Policy>| host.can_be_offered() && !policy.denies_host(wanted);
        let Some((origin, policy)) = origin.zip(policy().filter(usable)) else { return false };
        let may_ask = self.may_ask(&settings);
        if !wanted.has_port() {
            return may_ask;
        }
        let asked = self.hosts.begin_asking(wanted.to_string());
        let registries = match may_ask {
            true => Some(self.hosts.registries.get_or_init(|| Registries::find(&policy))),
            false => self.hosts.registries.get(),
        };
        let command = origin.command.as_deref().unwrap_or_default();
        let preset = registries.and_then(|it| it.preset_for(wanted, command));
        // One of the user's own, by the same name, could open more than is shown.
        let offer = match preset.filter(|(name, _)| !settings.defines_preset(name)) {
            Some((preset, hosts)) => {
                Wanted { grant: Grant::Preset(preset.into()), note: Some(hosts.join(", ")) }
            }
            None => {
                let note = |name| format!("{name} leads to this private address");
                Wanted { grant: host, note: request.name.as_ref().map(note) }
            }
        };
        let grant = offer.grant.clone();
        let subject = Subject::Grants { wanted: vec![offer], needs_restart: false };
        let outcome = self.post(&settings, origin, subject, Duration::MAX, &is_allowed);
        let _ = asked.set((grant, outcome));
        is_allowed()
    }

    /// Only what it says of the network is up to date. `None` if the settings cannot be read.
    fn network_policy(&self, mut settings: Settings) -> Option<Arc<Policy>> {
        settings.expand_presets(&presets::NAMES).ok().filter(|_| settings.problems.is_empty())?;
        let keys = [key::NETWORK, key::ALLOW_HOSTS, key::DENY_HOSTS, key::PRESETS, key::GIT_LOGINS];
        let values = Vec::from(keys.map(|key| settings.get(key).0));
        let mut known = locked(&self.hosts.policy);
        if known.as_ref().is_none_or(|(made_of, _)| *made_of != values) {
            *known =
                Some((values, self.context.policy(&self.workspace, &mut settings).ok()?.into()));
        }
        known.as_ref().map(|(_, policy)| policy.clone())
    }
}
