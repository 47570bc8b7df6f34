//! The engine's side of a hook: gather the state, decide, and carry that out.

use std::path::{Path, PathBuf};
use std::time::Duration;

use glassbox_model::{Denial, Details, Operation, text};
use glassbox_protocol::{
    Answer, Call, CallResult, Confinement, Effect, Event, EventKind, HookCall, Notice, Observed,
    PolicySource, Recorded, Reply, Subject, Wanted,
};
use glassbox_repo::Repo;
use glassbox_sandbox::vm::Register;
use glassbox_sandbox::{Grant, Policy, presets, secrets};
use glassbox_settings::{Settings, key};

use super::guest::GuestFiles;
use super::masked::MaskedFiles;
use super::protected_edit::ProtectedEdit;
use super::routing::Routing;
use super::{queries, temporary};
use crate::asking::{HOOK_PATIENCE, Origin, Outcome};
use crate::decide::{Decision, Situation, State, decide};
use crate::tool_check::ToolCheck;
use crate::{Engine, Error, Result, enables_sandbox};

/// Leaves time, within the hook's own limit, to save what a capture has read.
const CAPTURE_LIMIT: Duration = Duration::from_secs(40);

/// Adds to `state` what the settings and the data folder say.
pub fn look_up(state: &mut State, call: &HookCall, repo: Result<&Repo, String>) {
    state.is_enabled = enables_sandbox(&Settings::load(&call.places), &call.places);
    let event = call.input.event.as_ref();
    let conversation = event.map(Event::conversation).unwrap_or_default();
    // A conversation that is resumed starts afresh.
    let is_start = matches!(event, Some(Event { kind: EventKind::SessionStart, .. }));
    state.began_wrapped =
        !is_start && repo.as_ref().is_ok_and(|repo| repo.wrapped_in(conversation).is_some());
    state.breach = repo.and_then(|repo| repo.breach(conversation).map_err(|it| it.to_string()));
}

pub fn respond(engine: &Engine, mut call: HookCall) -> Result<Recorded> {
    let agent = glassbox_agents::named(&call.agent).ok_or(Error::new("that agent is not known"))?;
    let mut state = State::of(agent, &call);
    look_up(&mut state, &call, engine.repo.clone());
    queries::answer(engine, &call, &state)?;
    if let Some((repo, workspace)) = engine.repo().ok().zip(call.places.workspace.as_ref()) {
        glassbox_repo::vault(repo.data(), workspace.root()).hold();
    }
    let Some(mut event) = call.input.event.take() else { return Ok(Recorded::default()) };
    event.run = call.run().map(|run| run.session.clone());
    event.confinement = state.confinement();
    event.gaps.extend(state.run_problem.clone());

    let responder = Responder { engine, call: &call, event: &event };
    let changed = match (decide(&state, Situation::Event(&event.kind)), &event.kind) {
        (Decision::LeaveToRun, _) => return Err(Error::new("only its run can record this event")),
        (Decision::Deny(why), EventKind::Before(tool)) => {
            let denial = Denial::new(Operation::Exec, text::clip(&tool.target, 200), why);
            Some(responder.refuse(tool.clone(), denial, Outcome::NotAsked))
        }
        (Decision::CheckPolicy, EventKind::Before(tool)) => Some(responder.check(tool.clone())?),
        (_, EventKind::SessionStart) => {
            queries::begin_session(engine, &call, &state, event.conversation())?;
            responder.brief_the_model(&state);
            None
        }
        (_, EventKind::After(tool, result)) if temporary::holds(tool, engine.temporary) => {
            Some(EventKind::After(Call { effect: Effect::Nothing, ..tool.clone() }, result.clone()))
        }
        (_, EventKind::After(tool, result))
            if event.confinement == Confinement::Commands && names_env_file(tool) =>
        {
            responder.carry_over(tool.clone(), result.clone())?
        }
        _ if event.confinement == Confinement::Commands => responder.keep_guest_in_step()?,
        _ => None,
    };
    engine.context.listener.notify(Notice::Checked);
    event.kind = changed.unwrap_or(event.kind);
    match engine.run {
        Some(run) => run.record(event),
        None => record(engine, &call, &event),
    }
}

fn record(engine: &Engine, call: &HookCall, event: &Event) -> Result<Recorded> {
    let (repo, settings) = (engine.repo()?, Settings::load(&call.places));
    let is_start = matches!(event.kind, EventKind::SessionStart);
    if is_start {
        engine.context.warn_of_withheld(&settings);
    }
    if let Some(problem) = &call.workspace_problem
        && (is_start || matches!(event.kind, EventKind::Before(_)))
    {
        engine.context.listener.warn(&format!("recording without captures: {problem}. Start the agent in a project's folder to be able to undo"));
    }
    let project = call.places.workspace.clone().map(|workspace| {
        repo.project_with_warnings(workspace, &settings).waiting_at_most(CAPTURE_LIMIT)
    });
    Ok(repo.record_event(project.as_ref(), event, Observed::default)?)
}

fn names_env_file(tool: &Call) -> bool {
    let is_one = |path: &PathBuf| {
        secrets::has_env_name(path) || path.ancestors().any(|it| it.ends_with("secrets/copies"))
    };
    matches!(&tool.effect, Effect::Files(paths) if paths.iter().any(is_one))
}

struct Responder<'r> {
    engine: &'r Engine<'r>,
    call: &'r HookCall,
    event: &'r Event,
}

impl Responder<'_> {
    fn reply(&self, reply: Reply) {
        self.engine.context.listener.reply(reply);
    }

    fn source(&self) -> PolicySource {
        let flags = self.call.run().map(|run| run.flags.clone()).unwrap_or_default();
        PolicySource {
            places: self.call.places.clone(),
            flags,
            agent_type: self.event.agent_type.clone(),
        }
    }

    fn settings(&self) -> Settings {
        let found = self.engine.repo().ok().zip(self.call.places.workspace.as_ref());
        let grants = found.map(|(repo, workspace)| repo.grants(self.event.session(), workspace));
        self.source().settings(&grants.unwrap_or_default())
    }

    fn policy(&self, settings: &mut Settings) -> Result<Policy> {
        let (event, places) = (self.event, &self.call.places);
        let workspace = places.workspace.as_ref().ok_or(glassbox_repo::Error::NoWorkspace)?;
        let mut policy = self.engine.context.policy(workspace, settings)?;
        policy.ours.extend(places.user_dir.clone());
        let session = event.run.as_deref().or(event.conversation_id.as_deref());
        Ok(policy.in_session(session, self.call.run().map(|run| run.pid).or(event.pid)))
    }

    /// The backend comes first, because working out a policy can mean running a preset's tool.
    fn vm_policy(&self) -> Option<Policy> {
        let mut settings = self.settings();
        // One of the user's own presets may choose the backend.
        settings.expand_presets(&presets::NAMES).ok()?;
        (settings.text(key::BACKEND)? == "vm").then(|| self.policy(&mut settings).ok())?
    }

    fn refuse(&self, tool: Call, denial: Denial, outcome: Outcome) -> EventKind {
        self.reply(Reply::Deny(match outcome {
            Outcome::Answered(Answer::No) => {
                format!("{}\nThe user was asked, and said no. Do not try again.", denial.headline())
            }
            Outcome::Unanswered => {
                format!("{}\nThe user was asked, and did not answer.", denial.for_a_model())
            }
            _ => denial.for_a_model(),
        }));
        EventKind::Refused(tool, denial)
    }

    /// Holds a file tool or a fetch to the policy. A call on a VM's file is changed to say so.
    fn check(&self, mut tool: Call) -> Result<EventKind> {
        let mut settings = self.settings();
        let policy = self.policy(&mut settings)?;
        let routing = match GuestFiles::of(&policy, &self.call.input) {
            Some(files) => files.route(&mut tool)?,
            None => {
                let masked = MaskedFiles::of(&policy)?;
                match masked.route(&mut tool, &self.call.input)? {
                    Some(routing) => routing,
                    None => {
                        masked.note_written(&tool);
                        temporary::route(
                            &mut tool,
                            &policy,
                            &self.call.input,
                            self.engine.temporary,
                        )?
                    }
                }
            }
        };
        let redirect = match routing {
            Routing::Proceed(redirect) => redirect,
            Routing::Refused(denial) => return Ok(self.refuse(tool, denial, Outcome::NotAsked)),
        };
        let check = |policy: &Policy, accepted: Option<&Path>| {
            let (agents_places, checks_fetches) =
                (&self.call.input.own_places, settings.is_on(key::CHECK_FETCHES));
            ToolCheck { policy, agents_places, checks_fetches, accepted }.check(&tool)
        };
        if let Some(denial) = check(&policy, None)? {
            let is_harmless_but_for = |path: &Path| matches!(check(&policy, Some(path)), Ok(None));
            let edit = ProtectedEdit::of(&tool, &policy).filter(|it| is_harmless_but_for(&it.path));
            let outcome = self.ask(&tool, &denial, edit.as_ref());
            if !outcome.is_yes() {
                return Ok(self.refuse(tool, denial, outcome));
            }
            // Anew, since a command may have moved things while the person was asked.
            let accepted = edit.filter(|it| ProtectedEdit::of(&tool, &policy).as_ref() == Some(it));
            let policy = self.policy(&mut self.settings())?;
            if let Some(denial) = check(&policy, accepted.as_ref().map(|it| &*it.path))? {
                return Ok(self.refuse(tool, denial, outcome));
            } else if let Some(edit) = accepted {
                self.engine
                    .repo()?
                    .journals(policy.workspace.root())
                    .approve(&edit.path, &edit.new)?;
            }
        }
        if let Some(redirect) = redirect {
            self.reply(redirect);
        }
        Ok(EventKind::Before(tool))
    }

    fn ask(&self, tool: &Call, denial: &Denial, edit: Option<&ProtectedEdit>) -> Outcome {
        let subject = edit.map_or_else(
            || {
                let details = Details { denied: Some(vec![denial.clone()]), ..Details::default() };
                let grant = Grant::offered_for(&details).pop()?;
                Some(Subject::Grants {
                    wanted: vec![Wanted { grant, note: None }],
                    needs_restart: false,
                })
            },
            ProtectedEdit::subject,
        );
        let Some((asker, subject)) = self.engine.asker.zip(subject) else {
            return Outcome::NotAsked;
        };
        let origin =
            Origin { command: Some(format!("{} {}", tool.tool, tool.target)), program: None };
        asker.ask(&self.source(), origin, subject, HOOK_PATIENCE)
    }

    /// Writes the edit of a masked copy back to its file.
    fn carry_over(&self, mut tool: Call, mut result: CallResult) -> Result<Option<EventKind>> {
        let policy = self.policy(&mut self.settings())?;
        if policy.vm.is_some() {
            return self.keep_guest_in_step();
        } else if let Err(error) = MaskedFiles::of(&policy)?.write_back(&mut tool) {
            self.reply(Reply::Block(format!("Glassbox: {error}")));
            result.failed = true;
        }
        Ok(Some(EventKind::After(tool, result)))
    }

    /// Also starts the session's machine, so that the first command need not wait for it.
    fn brief_the_model(&self, state: &State) {
        if state.confinement() == Confinement::Commands
            && state.agent.wrapper().is_some_and(|wrapper| wrapper.takes_briefing())
            && let Some(policy) = self.vm_policy()
            && let Some(files) = GuestFiles::of(&policy, &self.call.input)
        {
            match files.briefing() {
                Ok(briefing) => self.reply(Reply::Briefing(briefing)),
                Err(error) => {
                    self.engine.context.listener.alarm(&format!("no command can run: {error}"));
                }
            }
        }
    }

    /// Writes back the copy of a VM's file that a tool has changed, and removes the copies when
    /// the turn ends. Returns the event, if that has changed it.
    fn keep_guest_in_step(&self) -> Result<Option<EventKind>> {
        match &self.event.kind {
            EventKind::After(tool, result) if self.call.input.redirectable.is_some() => {
                let Some(policy) = self.vm_policy() else { return Ok(None) };
                let (mut tool, mut result) = (tool.clone(), result.clone());
                if let Some(files) = GuestFiles::of(&policy, &self.call.input)
                    && let Err(error) = files.write_back(&mut tool, result.failed)
                {
                    self.reply(Reply::Block(format!("Glassbox: {error}")));
                    result.failed = true;
                }
                return Ok(Some(EventKind::After(tool, result)));
            }
            EventKind::Stopped { .. } if self.event.subagent.is_none() => {
                Register::of(&self.engine.context.data_path()?).remove_copies(self.event.session());
            }
            _ => {}
        }
        Ok(None)
    }
}
