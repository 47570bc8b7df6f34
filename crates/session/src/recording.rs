//! How each event of an agent is recorded.

use std::time::{Duration, Instant};

use glassbox_history::Store;
use glassbox_history::store::{Cipher, Sink};
use glassbox_model::{Draft, Output, RelPath, Risk, Status, action, resolve_existing_part, text};
use glassbox_triage::Label;

use crate::report::{LONGEST_SUMMARY, MOST_SCANNED};
use crate::sequence::{Home, OpenStep};
use crate::{
    Call, Effect, Ending, Event, EventKind, Glassbox, Observed, Opening, Outcome, Project, Report,
    Result,
};

const ADAPTER: &str = "hook";
/// A prompt is not held up for longer by a prune.
const STORE_WAIT: Duration = Duration::from_secs(2);

/// What to capture for a call.
struct Scope<'s> {
    project: &'s Project,
    /// The paths that it names, or `None` for everything.
    named: Option<Vec<RelPath>>,
}

struct Recording<'r> {
    glassbox: &'r Glassbox<'r>,
    project: Option<&'r Project>,
    event: &'r Event,
}

impl Glassbox<'_> {
    /// Without a project, calls are recorded and nothing is captured.
    pub fn record_event(&self, project: Option<&Project>, event: &Event) -> Result<()> {
        let recording = Recording { glassbox: self, project, event };
        match &event.kind {
            EventKind::SessionStart => recording.session_start(),
            EventKind::SessionEnd => recording.session_end(),
            EventKind::Prompt(text) => recording.prompt(text),
            EventKind::Before(call) => {
                recording.before(call);
                Ok(())
            }
            EventKind::After(call, outcome) => recording.after(call, outcome),
            EventKind::Alone(call) => recording.append(recording.describe(call, None).0),
            EventKind::CallsOver(calls) => recording.close(|step| {
                step.awaits_agent() && calls.iter().any(|call| recording.key(call) == step.key)
            }),
            EventKind::Stopped { running } => {
                recording.close(|step| match (&step.background, running) {
                    (Some(task), Some(running)) => !running.contains(task),
                    _ => step.awaits_agent() && step.subagent == event.subagent,
                })
            }
            EventKind::BackgroundEnd { call, exit_code, failed } => {
                recording.background_end(call, *exit_code, *failed)
            }
        }
    }
}

impl Recording<'_> {
    fn session(&self) -> &str {
        self.event.session.as_deref().unwrap_or_default()
    }

    fn key(&self, call: &str) -> String {
        let both = format!("{}\0{call}", self.session());
        format!("{:.32}", Cipher::new(self.glassbox.data.keys()).fingerprint(both.as_bytes()))
    }

    fn report(&self, action: &str, target: &str, summary: &str) -> Report {
        let mut metadata = self.event.metadata.clone();
        self.event.session.iter().for_each(|session| metadata.set("session_id", &**session));
        self.project
            .iter()
            .for_each(|project| metadata.set("workspace", project.workspace.root().to_string()));
        let agent = self.event.agent.clone();
        Report {
            agent,
            action: action.into(),
            target: target.into(),
            summary: summary.into(),
            metadata,
            ..Report::default()
        }
    }

    fn draft(&self, report: Report) -> Draft {
        let mut draft = report.into_draft(ADAPTER);
        draft.body.gaps.clone_from(&self.event.gaps);
        draft
    }

    /// Something that the agent was told or went through, rather than did.
    fn note(&self, action: &str, target: &str, summary: &str) -> Draft {
        let label = Some(Label { risk: Risk::Low, reason: "not an action" });
        self.draft(Report { label, ..self.report(action, target, summary) })
    }

    fn append(&self, draft: Draft) -> Result<()> {
        Ok(self.glassbox.ledger.append(draft).map(drop)?)
    }

    /// Closes this session's steps for which `is_over` holds.
    fn close(&self, is_over: impl Fn(&OpenStep) -> bool) -> Result<()> {
        let session = self.event.session.as_deref();
        let is_over = |step: &OpenStep| {
            !step.supervised && step.draft.body.session() == session && is_over(step)
        };
        self.project.map_or(Ok(()), |project| self.glassbox.close_steps(project, is_over))
    }

    fn place(&self) -> String {
        self.project.map_or("(no workspace)".into(), |project| project.workspace.root().to_string())
    }

    fn session_start(&self) -> Result<()> {
        let captured = self.project.map_or(Ok(()), |project| {
            self.glassbox.with_sequence(project, |sequence, deadline| {
                sequence.close_where(project, deadline, OpenStep::is_abandoned)?;
                sequence.scan(project, deadline)?;
                sequence.commit().map(drop)
            })
        });
        self.append(self.note(action::SESSION_START, &self.place(), "The session began"))
            .and(captured)
    }

    fn session_end(&self) -> Result<()> {
        let closed = self.close(|_| true);
        self.glassbox.forget_turn(self.session());
        self.append(self.note(action::SESSION_END, &self.place(), "The session ended")).and(closed)
    }

    fn prompt(&self, prompt: &str) -> Result<()> {
        let closed = self.close(|step| step.awaits_agent() && step.subagent.is_none());
        self.project.iter().for_each(|project| self.glassbox.catch_up(project));
        let mut draft = self.note(
            action::PROMPT,
            "",
            if prompt.trim().is_empty() { "(empty)" } else { prompt },
        );
        draft.body.target = text::first_line(&draft.body.summary).into();
        // Open until the receipt is in the ledger, or a prune could take the text for a leftover.
        let is_long = prompt.chars().nth(LONGEST_SUMMARY).is_some();
        let store = is_long.then(|| Store::open(&self.glassbox.data, Instant::now() + STORE_WAIT));
        let saved = store.as_ref().map(|store| {
            let batch = store.as_ref().map_err(ToString::to_string)?.batch();
            let blob = batch.take(prompt.as_bytes()).map_err(|error| error.to_string())?;
            batch.commit().map(|()| blob).map_err(|error| error.to_string())
        });
        match saved.transpose() {
            Ok(blob) => draft.body.text = blob,
            Err(error) => {
                draft.body.gaps.push(format!("the whole prompt could not be saved: {error}"))
            }
        }
        let receipt = self.glassbox.ledger.append(draft)?;
        self.glassbox.start_turn(self.session(), &receipt)?;
        closed
    }

    /// The call's receipt, and what to capture for it.
    fn describe(&self, call: &Call, outcome: Option<&Outcome>) -> (Draft, Option<Scope<'_>>) {
        let mut report = self.report(&call.action, &call.target, &call.summary);
        report.metadata.0.extend(call.metadata.0.clone());
        let mut gaps = Vec::new();
        let capture = match (&call.effect, self.project) {
            (Effect::Nothing, _) => None,
            (_, None) => {
                gaps.push("there is no workspace, so nothing was captured".into());
                None
            }
            (Effect::Anything, Some(project)) => Some(Scope { project, named: None }),
            (Effect::File(path), Some(project)) => {
                let path = resolve_existing_part(path);
                let inside = project.workspace.relative(&path).filter(|path| !path.is_root());
                report.target =
                    inside.as_ref().map_or(path.to_string_lossy().into(), RelPath::to_string);
                if inside.is_none() {
                    report.metadata.set("outside_workspace", true);
                }
                inside.map(|path| Scope { project, named: Some(vec![path]) })
            }
        };
        if let Some(outcome) = outcome {
            for (name, value) in [("failed", outcome.failed), ("interrupted", outcome.interrupted)]
            {
                if value || call.action == action::SHELL_EXEC {
                    report.metadata.set(name, value);
                }
            }
            report
                .redactor
                .text(&outcome.output[..outcome.output.floor_char_boundary(MOST_SCANNED)]);
            if outcome.output.len() > MOST_SCANNED {
                gaps.push(format!(
                    "only the first {} of its output was read for secrets",
                    text::size(MOST_SCANNED as u64)
                ));
            }
        }
        let mut draft = self.draft(report);
        let body = &mut draft.body;
        body.gaps.extend(gaps);
        body.turn = self.glassbox.current_turn(self.session());
        if let Some(outcome) = outcome.filter(|outcome| outcome.background.is_none()) {
            let keyed_hash =
                Cipher::new(self.glassbox.data.keys()).fingerprint(outcome.output.as_bytes());
            body.output = Some(Output { bytes: outcome.output.len() as u64, keyed_hash });
            body.status = Some(if outcome.failed { Status::Error } else { Status::Ok });
            body.exit_code = outcome.exit_code;
        }
        (draft, capture)
    }

    fn before(&self, call: &Call) {
        if call.effect != Effect::Nothing
            && let (draft, Some(Scope { project, named })) = self.describe(call, None)
        {
            let (owner, subagent) = (self.event.pid, self.event.subagent.clone());
            self.glassbox.begin(
                project,
                Opening { key: self.key(&call.id), draft, named, owner, confined: false, subagent },
            );
        }
    }

    fn after(&self, call: &Call, outcome: &Outcome) -> Result<()> {
        let (draft, capture) = self.describe(call, Some(outcome));
        let Some(Scope { project, named }) = capture else { return self.append(draft) };
        let key = self.key(&call.id);
        if outcome.background.is_some() {
            let moved = self.glassbox.with_sequence(project, |sequence, _| {
                let Some(step) = sequence.state.open.iter_mut().find(|step| step.key == key) else {
                    return Ok(false);
                };
                step.background.clone_from(&outcome.background);
                step.draft.body.metadata.set("background", true);
                sequence.commit().map(|_| true)
            });
            if moved? {
                return Ok(());
            }
        }
        self.glassbox
            .end(project, Ending { key, draft, named, observed: Observed::default() })
            .map(drop)
    }

    fn background_end(&self, call: &str, exit_code: Option<i32>, failed: bool) -> Result<()> {
        let (Some(project), key) = (self.project, self.key(call)) else { return Ok(()) };
        let (state, _) = Home::of(&self.glassbox.data, project.workspace.root()).read()?;
        let Some(OpenStep { mut draft, .. }) = state.open.into_iter().find(|step| step.key == key)
        else {
            return Ok(());
        };
        (draft.record_id, draft.body.exit_code) = (uuid::Uuid::new_v4(), exit_code);
        draft.body.status = Some(if failed { Status::Error } else { Status::Ok });
        draft.body.metadata.set("failed", failed);
        self.glassbox
            .end(project, Ending { key, draft, named: None, observed: Observed::default() })
            .map(drop)
    }
}
