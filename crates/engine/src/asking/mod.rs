//! Asking the person, in a session process.
//!
//! Whatever needs an answer posts a question on the [`Board`] and waits. The terminal, the dashboard
//! and `glassbox allow` each show what is there, and the first answer stands.

mod board;
mod changes;
mod hosts;
mod refusals;

use std::time::Duration;

use glassbox_model::Workspace;
use glassbox_protocol::{Answer, PolicySource, Question, Subject, Via};
use glassbox_repo::{Decision, Repo, Verdict};
use glassbox_settings::{Settings, key};
use uuid::Uuid;

pub(crate) use self::board::Outcome;
use self::board::Posting;
pub use self::board::{Audience, Board};
pub use self::changes::change_to;
use self::hosts::Hosts;
pub use self::hosts::Origin;
use crate::grants::Granting;
use crate::{Context, Error, Result};

/// An agent gives a hook a minute, in which it also has to capture.
pub const HOOK_PATIENCE: Duration = Duration::from_secs(40);

pub struct Asker<'a> {
    context: &'a Context<'a>,
    session: String,
    workspace: Workspace,
    pub board: Board,
    /// The agent's own sandbox cannot be given another path while it runs.
    is_whole: bool,
    hosts: Hosts,
}

impl<'a> Asker<'a> {
    pub fn new(
        context: &'a Context<'a>,
        session: &str,
        workspace: Workspace,
        audience: Audience,
        is_whole: bool,
    ) -> Self {
        let is_in_ci = std::env::var_os("CI")
            .is_some_and(|it| !["", "0", "false"].map(Into::into).contains(&it));
        let board = Board::new(if is_in_ci { Audience::Nobody } else { audience });
        Self {
            context,
            session: session.into(),
            workspace,
            board,
            is_whole,
            hosts: Hosts::default(),
        }
    }

    /// Carries out an answer. If that fails, the question ends as a refusal.
    pub fn answer(&self, id: Uuid, answer: Answer, via: Via) -> Result<()> {
        let gone = || Error::new("that question is no longer open, or takes no such answer");
        let taken = self.board.take(id, answer).ok_or_else(gone)?;
        let done = self.carry_out(&taken.question, answer, via);
        self.board.settle(taken, if done.is_ok() { answer } else { Answer::No });
        done
    }

    fn carry_out(&self, question: &Question, answer: Answer, via: Via) -> Result<()> {
        let (repo, grants) = (self.context.open()?, question.subject.grants());
        let granting = Granting {
            context: self.context,
            repo: &repo,
            workspace: &self.workspace,
            via,
            session: Some(&self.session),
            command: question.command.as_deref(),
        };
        match (answer, &question.subject) {
            (Answer::No, _) => self.record(&repo, question, Verdict::Refused, Some(via)),
            (_, Subject::Change { .. }) => {
                self.record(&repo, question, Verdict::Accepted, Some(via))
            }
            (Answer::Yes, _) => granting.for_session(&grants, std::process::id()),
            (Answer::Always, _) => granting.save(&grants),
        }
    }

    fn record(
        &self,
        repo: &Repo,
        question: &Question,
        verdict: Verdict,
        via: Option<Via>,
    ) -> Result<()> {
        let about = match &question.subject {
            Subject::Change { .. } => question.lines(),
            grants => grants.grants().iter().map(ToString::to_string).collect(),
        };
        let (session, command) = (Some(&*self.session), question.command.as_deref());
        let workspace = &self.workspace;
        repo.record_decision(&Decision { verdict, about, via, session, workspace, command })?;
        Ok(())
    }

    /// As they are now, with the session's grants.
    fn settings(&self, source: &PolicySource) -> Settings {
        let repo = self.context.open();
        source
            .settings(&repo.map(|it| it.grants(&self.session, &self.workspace)).unwrap_or_default())
    }

    fn may_ask(&self, settings: &Settings) -> bool {
        settings.is_on(key::ASK) && settings.is_on(key::GRANTS) && self.board.is_attended()
    }

    /// Waits for the answer, for `most` at the longest. What has been granted in some other way
    /// meanwhile counts as a yes.
    pub(crate) fn ask(
        &self,
        source: &PolicySource,
        origin: Origin,
        subject: Subject,
        most: Duration,
    ) -> Outcome {
        let grants = subject.grants();
        let is_granted = || {
            let settings = self.settings(source);
            !grants.is_empty() && grants.iter().all(|it| crate::grants::is_in(&settings, it))
        };
        // It was refused in spite of the grant, so another would not help.
        if is_granted() {
            return Outcome::NotAsked;
        }
        self.post(&self.settings(source), origin, subject, most, &is_granted)
    }

    fn post(
        &self,
        settings: &Settings,
        Origin { command, program }: Origin,
        subject: Subject,
        most: Duration,
        is_granted: &dyn Fn() -> bool,
    ) -> Outcome {
        let patience = settings.duration(key::ASK_TIMEOUT).min(most);
        let posting =
            Posting { command, program, subject, patience, may_ask: self.may_ask(settings) };
        let (outcome, expired) = self.board.post(posting, is_granted);
        if let Some((question, repo)) = expired.and_then(|it| Some((it, self.context.open().ok()?)))
        {
            let _ = self.record(&repo, &question, Verdict::Unanswered, None);
        }
        outcome
    }
}
