//! Giving grants and taking them back. Each begins with its receipt, so none is off the record.

use std::ops::ControlFlow::{Break, Continue};

use glassbox_ledger::Entry;
use glassbox_model::{Details, Workspace};
use glassbox_protocol::{Listener, Owner, PolicyFlags, Via};
use glassbox_repo::{Decision, Repo, Verdict};
use glassbox_sandbox::secrets::Secret;
use glassbox_sandbox::{Grant, HostRule, Network, needs, presets};
use glassbox_settings::{Edit, Places, Scope, Settings, Value, key};

use crate::{Context, Error, Result, policy};

const MOST_RECEIPTS_READ: usize = 200;
const MOST_OFFERS: usize = 15;

/// A person's way of changing what commands may do in one workspace.
pub struct Granting<'g> {
    pub context: &'g Context<'g>,
    pub repo: &'g Repo<'g>,
    pub workspace: &'g Workspace,
    pub via: Via,
    /// The session and the command that led to it, if any did.
    pub session: Option<&'g str>,
    pub command: Option<&'g str>,
}

impl Granting<'_> {
    /// They hold for as long as the process `owner` lives.
    pub fn for_session(&self, grants: &[Grant], owner: u32) -> Result<()> {
        let (session, owner) = (self.session, Owner::of(owner));
        let (session, owner) = session.zip(owner).ok_or(Error::new("that session has ended"))?;
        self.check(grants)?;
        self.record(Verdict::Session, grants)?;
        self.mention_closed_hosts(grants)?;
        Ok(self.repo.add_grants(session, self.workspace, grants, &owner)?)
    }

    pub fn save(&self, grants: &[Grant]) -> Result<()> {
        self.check(grants)?;
        self.record(Verdict::Saved, grants)?;
        self.mention_closed_hosts(grants)?;
        self.edit(grants, Edit::Add, Edit::Set(Value::Switch(true)))
    }

    /// From the session, and if `is_saved` from the workspace's settings.
    pub fn revoke(&self, grants: &[Grant], is_saved: bool) -> Result<()> {
        if let Some(session) = self.session {
            self.repo.remove_grants(session, self.workspace, grants)?;
        }
        if is_saved {
            self.edit(grants, Edit::Remove, Edit::Unset)?;
        }
        self.record(Verdict::Revoked, grants)
    }

    /// A grant that cannot be enforced would stop every later command.
    pub fn check(&self, grants: &[Grant]) -> Result<()> {
        let flags = PolicyFlags::default().with(grants);
        let mut settings = policy::settings(&Places::of(Some(self.workspace)), &flags);
        if let (Value::Switch(false), origin) = settings.get(key::GRANTS) {
            let name = key::GRANTS.name;
            return Err(Error::new(format!(
                "nothing can be granted: the {origin} settings have {name} off"
            )));
        }
        let policy = self.context.policy(self.workspace, &mut settings)?;
        for grant in grants {
            let denial = match grant {
                Grant::Host(host) => {
                    policy.denies_host(&host.parse::<HostRule>()?).then_some(key::DENY_HOSTS)
                }
                Grant::Read(path) | Grant::Write(path) => {
                    let path = glassbox_model::resolve_existing_part(&self.workspace.expand(path));
                    policy.denies(&path).then_some(key::DENY_PATHS)
                }
                _ => None,
            };
            if let Some(key) = denial {
                return Err(Error::new(format!(
                    "commands cannot be allowed to {grant}: it is closed by {}",
                    key.name
                )));
            }
        }
        if !flags.read.is_empty() || !flags.write.is_empty() {
            policy.backend().check(&policy)?;
        }
        Ok(())
    }

    /// Binding a secret to a host does not open that host.
    fn mention_closed_hosts(&self, grants: &[Grant]) -> Result<()> {
        for grant in grants {
            let Grant::Secret(binding) = grant else { continue };
            let earlier = self.session.map(|session| self.repo.grants(session, self.workspace));
            let flags = PolicyFlags::default().with(&earlier.unwrap_or_default()).with(grants);
            let mut settings = policy::settings(&Places::of(Some(self.workspace)), &flags);
            let policy = self.context.policy(self.workspace, &mut settings)?;
            let Network::Hosts(allowed) = &policy.network else { continue };
            for host in binding.parse::<Secret>()?.hosts {
                let rule = host.parse::<HostRule>()?;
                let mut open = allowed.iter().chain(policy.requests.iter().map(|it| &it.host));
                if !open.any(|it| it.includes(&rule) || rule.includes(it)) {
                    let how = Grant::Host(host.clone()).hint();
                    self.context.listener.warn(&format!("commands cannot reach {host} yet: {how}"));
                }
            }
        }
        Ok(())
    }

    fn record(&self, verdict: Verdict, grants: &[Grant]) -> Result<()> {
        let Self { workspace, session, command, .. } = *self;
        let (about, via) = (grants.iter().map(Grant::to_string).collect(), Some(self.via));
        self.repo.record_decision(&Decision {
            verdict,
            about,
            via,
            session,
            workspace,
            command,
        })?;
        Ok(())
    }

    fn edit(
        &self,
        grants: &[Grant],
        of_list: fn(Vec<String>) -> Edit,
        of_switch: Edit,
    ) -> Result<()> {
        let (places, flags) =
            (Places::of(Some(self.workspace)), PolicyFlags::default().with(grants));
        let lists = flags.lists().into_iter().filter(|(_, items)| !items.is_empty());
        let edits = lists.map(|(key, items)| (key, of_list(items.clone())));
        for (key, edit) in edits.chain(flags.net.then_some((key::NETWORK, of_switch))) {
            glassbox_settings::edit(&places, Scope::Workspace, key, edit)?;
        }
        Ok(())
    }
}

/// Whether the settings name this very grant.
pub fn is_in(settings: &Settings, grant: &Grant) -> bool {
    let flags = PolicyFlags::default().with(std::slice::from_ref(grant));
    let is_listed =
        |(key, items): (_, &Vec<String>)| items.iter().any(|it| settings.list(key).contains(it));
    flags.lists().into_iter().any(is_listed) || (flags.net && settings.is_on(key::NETWORK))
}

/// What would mend the workspace's latest refusals, newest first, each with the command refused.
pub fn for_recent_refusals(
    repo: &Repo,
    workspace: &Workspace,
    session: Option<&str>,
) -> Result<Vec<(Grant, String)>> {
    let settings = settings_with_grants(repo, workspace, session);
    let (mut offers, mut read) = (Vec::new(), 0);
    repo.visit_backward(|entry| {
        let body = &entry.receipt.body;
        let step = body.step.as_ref().filter(|step| step.workspace == *workspace.root());
        let is_meant = entry.authentic && session.is_none_or(|_| body.session() == session);
        if let Some(details) = step.filter(|_| is_meant).and_then(|it| repo.details(it).ok()) {
            for grant in missing_for(&details, &settings) {
                if offers.iter().all(|(known, _)| *known != grant) {
                    offers.push((grant, body.target.clone()));
                }
            }
        }
        read += 1;
        if read == MOST_RECEIPTS_READ || offers.len() >= MOST_OFFERS {
            Break(())
        } else {
            Continue(())
        }
    })?;
    offers.truncate(MOST_OFFERS);
    Ok(offers)
}

/// What would mend one receipt's refusals, and is not allowed yet.
pub fn for_refusals_of(repo: &Repo, entry: &Entry, details: &Details) -> Vec<Grant> {
    let body = &entry.receipt.body;
    let Some(step) = body.step.as_ref().filter(|_| entry.authentic && body.refusals() > 0) else {
        return Vec::new();
    };
    let workspace = Workspace::recorded(&step.workspace);
    missing_for(details, &settings_with_grants(repo, &workspace, body.session()))
}

fn settings_with_grants(repo: &Repo, workspace: &Workspace, session: Option<&str>) -> Settings {
    let granted = session.map(|session| repo.grants(session, workspace)).unwrap_or_default();
    policy::settings(&Places::of(Some(workspace)), &PolicyFlags::default().with(&granted))
}

pub(crate) fn missing_for(details: &Details, settings: &Settings) -> Vec<Grant> {
    let presets = presets::suggested_for(details).into_iter().map(|it| Grant::Preset(it.into()));
    presets.chain(Grant::offered_for(details)).filter(|grant| !is_in(settings, grant)).collect()
}

/// Once for each project, and only if `init` would have something to read.
pub fn mention_init(
    repo: &Repo,
    workspace: &Workspace,
    settings: &Settings,
    listener: &dyn Listener,
) {
    let has_been_set_up = !settings.list(key::PRESETS).is_empty();
    if needs::may_have_any(workspace)
        && repo.is_first_confined_run(workspace)
        && !has_been_set_up
        && settings.is_on(key::GRANTS)
    {
        listener
            .warn("`glassbox init` can allow what this project will need, such as its registry");
    }
}
