//! Beginning and ending steps. Recording fails open: what goes wrong here becomes a gap on the
//! receipt and a warning, and only a ledger that cannot be written is an error.

use std::time::{Duration, Instant, SystemTime};

use glassbox_history::Store;
use glassbox_history::capture::Reading;
use glassbox_model::{Details, Draft, Receipt, RelPath, Step};
use jiff::Timestamp;

use crate::sequence::{EditReport, OpenStep, Sequence, StateDir, summary};
use crate::wrapping::Wrapping;
use crate::{Edit, Observed, Owner, Project, Repo, Result};

/// Even with no time for a capture, another process's brief turn at the lock is worth waiting for.
const LEAST_LOCK_WAIT: Duration = Duration::from_secs(1);

pub struct Opening {
    pub key: String,
    pub draft: Draft,
    /// The only paths that the step can change, if a tool has named them.
    pub named: Option<Vec<RelPath>>,
    /// What that tool is going to make of the first.
    pub edit: Option<Edit>,
    /// The process whose end ends the step.
    pub owner: Option<Owner>,
    /// That is the `glassbox` process that will end it, and not an agent that may not say.
    pub supervised: bool,
    /// The conversation whose hook opens it, and that agent's `run`.
    pub conversation: Option<String>,
    pub run: Option<String>,
    /// A name for the sandbox that it runs in, as given to [`Repo::write_log`].
    pub sandbox: Option<String>,
    pub subagent: Option<String>,
    pub agent_type: Option<String>,
    /// The text of its shell command.
    pub command: Option<String>,
    /// That command has to go through the sandbox's wrapper.
    pub must_be_wrapped: bool,
    /// No tool call marks its end, so an undo may cut it.
    pub is_standing: bool,
}

impl Opening {
    /// A step that can change anything, and that this process will end.
    pub fn own(draft: Draft, sandbox: Option<String>) -> Self {
        let (key, owner) = (draft.record_id.to_string(), Owner::of(std::process::id()));
        Self {
            key,
            draft,
            named: None,
            edit: None,
            owner,
            supervised: true,
            conversation: None,
            run: None,
            sandbox,
            subagent: None,
            agent_type: None,
            command: None,
            must_be_wrapped: false,
            is_standing: false,
        }
    }
}

pub struct Ending {
    pub key: String,
    pub draft: Draft,
    pub named: Option<Vec<RelPath>>,
    pub observed: Observed,
    /// It gets no receipt if it changed nothing and nothing was seen of it.
    pub is_optional: bool,
    /// When its command started, going by the duration that the agent reports.
    pub started: Option<Timestamp>,
    pub edit: EditReport,
}

impl Ending {
    pub fn new(key: String, draft: Draft) -> Self {
        Self {
            key,
            draft,
            named: None,
            observed: Observed::default(),
            is_optional: false,
            started: None,
            edit: EditReport::default(),
        }
    }
}

impl Repo<'_> {
    pub(crate) fn with_sequence<T>(
        &self,
        project: &Project,
        work: impl FnOnce(&mut Sequence, Instant) -> Result<T>,
    ) -> Result<T> {
        let deadline = project.deadline();
        let lock_deadline = deadline.max(Instant::now() + LEAST_LOCK_WAIT);
        let store = Store::open(&self.data, lock_deadline)?;
        work(&mut Sequence::open(self, &store, project.workspace.root(), lock_deadline)?, deadline)
    }

    /// Captures what the step may change. If that fails, the step's receipt will say so.
    /// Returns whether the step is open.
    pub fn begin(&self, project: &Project, mut opening: Opening) -> bool {
        let (key, is_confined) = (opening.key.clone(), opening.sandbox.is_some());
        let began = SystemTime::now();
        let (supervised, pid) = (opening.supervised, opening.owner.as_ref().map(|it| it.pid));
        let is_logged = (is_confined || opening.must_be_wrapped) && project.logs_writes;
        let outside = project.outside(is_confined || opening.must_be_wrapped);
        let begun = self.with_sequence(project, |sequence, deadline| {
            sequence.close_where(project, deadline, |step| {
                step.is_abandoned() || step.key == opening.key
            })?;
            sequence.also_outside.clone_from(&outside);
            let uncovered = match &mut opening.named {
                Some(paths) => {
                    let uncovered = sequence.look_at(project, paths)?;
                    // A write in place changes the file under its other names too.
                    let others = sequence
                        .snapshot()
                        .map(|snapshot| snapshot.other_names(paths))
                        .unwrap_or_default();
                    if !others.is_empty() {
                        sequence.look_at(project, &others)?;
                    }
                    paths.extend(others);
                    sequence.rescue_named(paths);
                    uncovered
                }
                None if is_logged => sequence.scan(project, deadline).map(|()| Vec::new())?,
                // No supervisor is going to rescue what has not been read.
                None => {
                    sequence.scan(&project.reading(Reading::All), deadline).map(|()| Vec::new())?
                }
            };
            let batch = sequence.store.batch();
            let details =
                summary::put_details(&batch, &Details { uncovered, ..Details::default() })?;
            batch.defer()?;
            let command = opening.command.map(|command| self.command_token(&command));
            let edit = opening.edit.as_ref().zip(opening.named.iter().flatten().next());
            let mut step = OpenStep {
                expected: edit.and_then(|(edit, path)| sequence.expected_of(edit, path)),
                start: sequence.state.snapshot,
                named: opening.named,
                details,
                owner: opening.owner,
                conversation: opening.conversation.map(|id| self.token(id.as_bytes())),
                run: opening.run.map(|session| self.token(session.as_bytes())),
                supervised,
                has_started: supervised,
                log: opening.sandbox.map(|sandbox| self.token(sandbox.as_bytes())),
                outside,
                subagent: opening.subagent,
                agent_type: opening.agent_type,
                is_standing: opening.is_standing,
                wrapping: command
                    .clone()
                    .filter(|_| opening.must_be_wrapped)
                    .map(Wrapping::Awaited),
                command,
                ..OpenStep::new(opening.key, opening.draft)
            };
            sequence.follow_log_of(&step);
            if step.named.is_none() && !is_logged {
                sequence.start_keeper(&mut step);
            }
            sequence.state.open.push(step);
            sequence.commit()
        });
        if let Err(error) = &begun {
            let warning =
                format!("this step cannot be undone, because its capture failed: {error}");
            self.listener.warn(&warning);
        } else if let Some(pid) = pid.filter(|_| supervised && !is_logged) {
            self.time_the_end(project, &key, pid);
        }
        self.keep_to_budget(project, began);
        begun.is_ok()
    }

    /// The steps that are open now. It takes no lock.
    pub(crate) fn open_steps(&self, project: &Project) -> Vec<OpenStep> {
        let state = StateDir::of(&self.data, project.workspace.root()).read();
        state.map(|(state, _)| state.open).unwrap_or_default()
    }

    /// Writes the step's receipt. An edit that changed nothing gets none.
    pub fn end(&self, project: &Project, mut ending: Ending) -> Result<Option<Receipt>> {
        ending.draft.body.gaps.extend(ending.observed.gaps());
        let (mut fallback, mut is_queued) = (ending.draft.clone(), false);
        let mut bare_step = Step { uncaptured: true, ..Step::empty(project.workspace.root()) };
        bare_step.sandbox = ending.observed.sandbox.clone();
        bare_step.counts.denied = ending.observed.details.denied.as_ref().map(Vec::len);
        let ended = self.with_sequence(project, |sequence, deadline| {
            let record_id = ending.draft.record_id;
            let receipt = sequence.end(project, deadline, ending)?;
            sequence.state.outbox.extend(receipt);
            let receipts = sequence.commit();
            is_queued = sequence
                .state_dir
                .read()
                .is_ok_and(|(saved, _)| saved.outbox.iter().any(|d| d.record_id == record_id));
            Ok(receipts?.into_iter().find(|receipt| receipt.record_id == record_id))
        });
        let receipt = match ended {
            Err(error) if !is_queued => {
                let gap = format!("what it changed could not be captured: {error}");
                self.listener.warn(&gap);
                fallback.body.gaps.push(glassbox_triage::redact(&gap));
                // The step may still be open, and its own id goes to the receipt that closes it.
                (fallback.record_id, fallback.body.step) = (uuid::Uuid::new_v4(), Some(bare_step));
                Some(self.ledger.append(fallback)?)
            }
            ended => ended?,
        };
        let began = receipt.as_ref().and_then(|receipt| receipt.body.step.as_ref()?.began);
        // File times lag the clock.
        let began = began.map_or(SystemTime::now(), crate::system_time) - Duration::from_secs(1);
        self.keep_to_budget(project, began);
        Ok(receipt)
    }

    /// Rewrites the receipt that an open step gets if its end never comes.
    pub fn amend(&self, project: &Project, key: &str, draft: &Draft) -> Result<()> {
        self.with_sequence(project, |sequence, _| {
            for step in sequence.state.open.iter_mut().filter(|step| step.key == key) {
                step.draft = draft.clone();
            }
            sequence.commit().map(drop)
        })
    }

    /// A receipt for what was seen with nothing captured: a refused call, or an idle agent's work.
    pub fn record_observed(
        &self,
        project: Option<&Project>,
        mut draft: Draft,
        observed: Observed,
    ) -> Result<Receipt> {
        draft.body.gaps.extend(observed.gaps());
        if let Some(project) = project {
            // Open until the receipt is in the ledger, or a prune could take the lists for leftovers.
            let store = Store::open(&self.data, project.deadline())?;
            let batch = store.batch();
            let step = summary::describe(
                &store,
                &batch,
                project.workspace.root(),
                &[],
                &observed.details,
            )?;
            batch.commit()?;
            draft.body.step = Some(Step { sandbox: observed.sandbox, ..step });
            return Ok(self.ledger.append(draft)?);
        }
        Ok(self.ledger.append(draft)?)
    }

    /// Closes the open steps for which `is_over` holds. It takes no lock if there are none.
    pub(crate) fn close_steps(
        &self,
        project: &Project,
        is_over: impl Fn(&OpenStep) -> bool,
    ) -> Result<()> {
        let is_over = |step: &OpenStep| is_over(step) || step.is_abandoned();
        let (state, _) = StateDir::of(&self.data, project.workspace.root()).read()?;
        let has_repairs = || self.journals(project.workspace.root()).has_work();
        let has_ended_logs = self.has_ended_logs(project.workspace.root(), &state.logs);
        if !state.is_lost && !state.open.iter().any(is_over) && !has_ended_logs && !has_repairs() {
            return Ok(());
        }
        self.with_sequence(project, |sequence, deadline| {
            sequence.close_where(project, deadline, is_over)?;
            if !sequence.ended_logs().is_empty() {
                sequence.scan(project, deadline)?;
            }
            sequence.commit().map(drop)
        })
    }

    /// Captures what people have done since the last capture, unless another one is under way.
    /// A turn that only uses edit tools would otherwise start from a stale snapshot.
    pub fn catch_up(&self, project: &Project) {
        let attempt = || {
            let Some(known) = StateDir::of(&self.data, project.workspace.root()).read()?.0.snapshot
            else {
                return Ok(());
            };
            let store = Store::open(&self.data, Instant::now())?;
            let mut sequence =
                Sequence::open(self, &store, project.workspace.root(), Instant::now())?;
            sequence.scan(project, project.deadline())?;
            if sequence.state.snapshot == Some(known) && sequence.state.outbox.is_empty() {
                Ok(())
            } else {
                sequence.commit().map(drop)
            }
        };
        // The next step's capture finds the same changes.
        let _: Result<()> = attempt();
    }

    /// Closes steps whose process has died, so that they can be seen.
    pub fn close_abandoned(&self, project: &Project) -> Result<()> {
        self.close_steps(project, |_| false)
    }
}
