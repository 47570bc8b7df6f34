//! A session's grants, and the receipts of what a person allows, refuses and takes back.

use glassbox_model::{AbsPath, Draft, Receipt, Risk, Workspace, action, text};
use glassbox_protocol::{Owner, Via};
use glassbox_sandbox::Grant;
use glassbox_triage::redact;
use serde::{Deserialize, Serialize};

use crate::sequence::StateDir;
use crate::{Repo, Result};

const LONGEST_COMMAND: usize = 400;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SessionGrant {
    grant: Grant,
    workspace: AbsPath,
    /// It ends with this process, since the session's name can be used again.
    owner: Owner,
}

/// What a person has decided about some things that commands might do.
pub struct Decision<'d> {
    pub verdict: Verdict,
    /// Each as in "read /srv/data".
    pub about: Vec<String>,
    pub via: Option<Via>,
    pub session: Option<&'d str>,
    pub workspace: &'d Workspace,
    /// The command that led to the question.
    pub command: Option<&'d str>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Session,
    Saved,
    /// Of one change to protected files.
    Accepted,
    Refused,
    Unanswered,
    Revoked,
}

impl Repo<'_> {
    /// Empty if they cannot be read.
    pub fn grants(&self, session: &str, workspace: &Workspace) -> Vec<Grant> {
        let all = self.conversation(session).map(|known| known.grants).unwrap_or_default();
        let holds = |it: &SessionGrant| {
            it.workspace == *workspace.root() && it.owner.is_alive() == Some(true)
        };
        all.into_iter().filter(holds).map(|it| it.grant).collect()
    }

    pub fn add_grants(
        &self,
        session: &str,
        workspace: &Workspace,
        grants: &[Grant],
        owner: &Owner,
    ) -> Result<()> {
        self.remove_grants(session, workspace, grants)?;
        let (workspace, owner) = (workspace.root(), owner.clone());
        let new = grants.iter().map(|grant| SessionGrant {
            grant: grant.clone(),
            workspace: workspace.clone(),
            owner: owner.clone(),
        });
        Ok(self.with_conversation(session, |known| known.grants.extend(new))?)
    }

    pub fn remove_grants(
        &self,
        session: &str,
        workspace: &Workspace,
        grants: &[Grant],
    ) -> Result<()> {
        let goes = |it: &SessionGrant| {
            it.owner.is_alive() == Some(false)
                || (it.workspace == *workspace.root() && grants.contains(&it.grant))
        };
        Ok(self.with_conversation(session, |known| known.grants.retain(|it| !goes(it)))?)
    }

    pub fn record_decision(&self, decision: &Decision) -> Result<Receipt> {
        let (action, what, risk) = match decision.verdict {
            Verdict::Session => (action::GRANT, "Allowed for the session", Risk::Medium),
            Verdict::Saved => (action::GRANT, "Allowed in this workspace", Risk::Medium),
            Verdict::Accepted => (action::GRANT, "Accepted", Risk::High),
            Verdict::Refused => (action::DECLINE, "Refused", Risk::Low),
            Verdict::Unanswered => (action::DECLINE, "Refused for want of an answer", Risk::Low),
            Verdict::Revoked => (action::REVOKE, "No longer allowed", Risk::Low),
        };
        let reason =
            if action == action::GRANT { "the sandbox was widened" } else { "nothing was opened" };
        let about: Vec<_> = decision.about.iter().map(|it| redact(it)).collect();
        let target = about.join(", ");
        let mut draft = Draft::own(action, &target, format!("{what}: {target}"), risk, reason);
        file_under(&mut draft, decision.session, Some(decision.workspace));
        let metadata = &mut draft.body.metadata;
        metadata.set("about", about);
        metadata.set("verdict", serde_json::json!(decision.verdict));
        metadata.set("via", serde_json::json!(decision.via));
        if let Some(command) = decision.command {
            metadata.set("command", &*text::clip(&redact(command), LONGEST_COMMAND));
        }
        Ok(self.ledger.append(draft)?)
    }

    /// True once for each workspace.
    pub fn is_first_confined_run(&self, workspace: &Workspace) -> bool {
        let state = StateDir::of(&self.data, workspace.root());
        let marker = state.file("has-been-confined");
        !marker.exists()
            && state.create().is_ok()
            && glassbox_sys::durable::private().create_new(true).write(true).open(marker).is_ok()
    }
}

pub(crate) fn file_under(draft: &mut Draft, session: Option<&str>, workspace: Option<&Workspace>) {
    if let Some(session) = session {
        draft.body.metadata.set("session_id", redact(session));
    }
    if let Some(workspace) = workspace {
        draft.body.metadata.set("workspace", workspace.root().to_string());
    }
}
