//! The hook's own process: it reads the input, says where it belongs, and passes it on.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use glassbox_agents::{Agent, Payload};
use glassbox_model::{Workspace, WorkspaceError, resolve_existing_part};
use glassbox_protocol::{
    Address, Confinement, Connection, Effect, Event, EventKind, HookCall, HookInput, Listener,
    Notice, Query, Recorded, Reply, Request, Response, Run, Source,
};
use glassbox_repo::Repo;
use glassbox_settings::{Places, Settings};

use super::respond::look_up;
use crate::decide::{Decision, Situation, Stage, State, decide};
use crate::{Client, Context, Error, Result, sessions};

pub struct Hook<'h> {
    context: Context<'h>,
    agent: &'static dyn Agent,
    has_sandbox_flag: bool,
    run: Result<Option<Run>, String>,
    /// Set once the input is understood.
    call: OnceLock<HookCall>,
    is_checked: AtomicBool,
}

impl Listener for Hook<'_> {
    fn notify(&self, notice: Notice) {
        match notice {
            Notice::Checked => self.is_checked.store(true, Ordering::SeqCst),
            other => self.context.listener.notify(other),
        }
    }
}

impl<'h> Hook<'h> {
    /// The context's listener gets the replies for the agent.
    pub fn new(context: &Context<'h>, agent: &'static dyn Agent, has_sandbox_flag: bool) -> Self {
        let run = Run::inherited();
        let context = context.under(run.as_ref().ok().and_then(Option::as_ref));
        Self {
            context,
            agent,
            has_sandbox_flag,
            run,
            call: OnceLock::new(),
            is_checked: false.into(),
        }
    }

    /// `name` goes on the receipts. After an error, call [`Self::fail`].
    pub fn read(&self, payload: impl std::io::Read, name: &str) -> Result<()> {
        let input = Payload::read(payload).and_then(|payload| self.agent.read(payload, name));
        self.handle(input.map_err(Error::new)?)
    }

    /// The shell that started this hook has its permission, and is about to run `script` unconfined.
    pub fn starting(&self, script: &str) -> Result<()> {
        let Some(wrapper) = self.agent.wrapper() else { return Ok(()) };
        let command = wrapper.identify(script);
        let pid = Some(std::os::unix::process::parent_id());
        let kind = EventKind::Starting { call: command.call, command: Some(command.command), pid };
        let event = Event {
            conversation_id: command.conversation,
            pid: command.agent_pid,
            ..Event::new(Source::Hook, self.agent.name(), kind)
        };
        self.handle(HookInput { event: Some(event), ..HookInput::default() })
    }

    fn run(&self) -> Option<&Run> {
        self.run.as_ref().ok()?.as_ref()
    }

    fn handle(&self, input: HookInput) -> Result<()> {
        let is_before = is_before(&input);
        if input.event.is_none() && input.query.is_none() {
            return Ok(());
        }
        // A call is checked whatever the variable says, since a project can set variables too.
        if let Some(run) = self.run().filter(|run| run.is_probe && !is_before) {
            let _ = Connection::reach(&run.socket);
            return Ok(());
        }
        let call = self.call.get_or_init(|| self.describe(input));
        if let (Some(run), Confinement::Whole) =
            (self.run(), State::of(self.agent, call).confinement())
        {
            let Some(event) = call.input.event.clone() else { return Ok(()) };
            let connection = Connection::send_on(
                Connection::reach(&run.socket)?,
                None,
                &Request::Event(event.into()),
            )?;
            return self.tell(connection.response(self)?.0);
        }
        let context = self.context.telling(self);
        let repo = context.create().map_err(|error| error.to_string());
        let mut call = call.clone();
        self.locate(&mut call, repo.as_ref().ok());
        match &call.input.query {
            Some(Query::Command(arguments)) => self.run_for_the_person(&call, arguments),
            _ => self.pass_on(&context, repo.as_ref().map_err(Clone::clone), call),
        }
    }

    fn pass_on(
        &self,
        context: &Context,
        repo: Result<&Repo, String>,
        call: HookCall,
    ) -> Result<()> {
        let (event, run) = (call.input.event.as_ref(), self.run());
        let kind = event.map(|event| &event.kind);
        let is_last = run.is_none() && matches!(kind, Some(EventKind::SessionEnd));
        let may_scan = matches!(kind, Some(EventKind::Before(it)) if it.effect == Effect::Anything);
        let session = run.map(|run| &*run.session).or(event.map(Event::conversation));
        let (session, places) = (session.map(String::from), call.places.clone());
        let client = Client {
            context,
            repo,
            address: session
                .clone()
                .map(|session| Address { session, workspace: places.workspace.clone() }),
            agent_pid: event.and_then(|it| it.pid).or(run.map(|run| run.pid)).filter(|_| !is_last),
        };
        let told = self.tell(client.call(Request::Hook(call.into())));
        if may_scan && client.agent_pid.is_none() {
            client.start_for_a_watcher();
        }
        if let Some((repo, session)) = client.repo.ok().zip(session).filter(|_| is_last) {
            sessions::end(repo, &session, &Settings::load(&places), self);
        }
        told
    }

    /// All but the workspace, which only [`Self::locate`] adds.
    fn describe(&self, input: HookInput) -> HookCall {
        let project = input.project_dir.as_deref();
        let objections = project.map(|it| self.agent.project_objections(it)).unwrap_or_default();
        HookCall {
            agent: self.agent.name().into(),
            input,
            has_sandbox_flag: self.has_sandbox_flag,
            run: self.run.clone(),
            places: Places::of(None),
            workspace_problem: None,
            steering: objections.iter().find(|it| it.steers_hooks).map(ToString::to_string),
            wiring: None,
        }
    }

    fn locate(&self, call: &mut HookCall, repo: Option<&Repo>) {
        match self.workspace(&call.input, repo) {
            Ok(workspace) => call.places.workspace = Some(workspace),
            Err(error) => call.workspace_problem = Some(error.to_string()),
        }
        let workspace = call.places.workspace.as_ref().map(|it| it.root().to_path_buf());
        call.wiring = Context { workspace, ..self.context.clone() }.wiring(false).ok();
    }

    fn workspace(
        &self,
        input: &HookInput,
        repo: Option<&Repo>,
    ) -> Result<Workspace, WorkspaceError> {
        let current = input.current_dir.as_deref().unwrap_or(Path::new("."));
        // Under a shell that `run` only records, an agent may be started in another project.
        if let Some(Run { workspace: Some(workspace), confinement, .. }) = self.run() {
            let folder = std::path::absolute(input.project_dir.as_deref().unwrap_or(current));
            let is_inside =
                folder.is_ok_and(|it| workspace.relative(&resolve_existing_part(&it)).is_some());
            if is_inside || *confinement != Confinement::None {
                return Ok(workspace.clone());
            }
        }
        match self.context.workspace.as_ref().or(input.project_dir.as_ref()) {
            // The folder may be gone. Its stored identity lets the deletion be recorded.
            Some(named) => Workspace::at(named)
                .or_else(|error| repo.and_then(|repo| repo.known_workspace_at(named)).ok_or(error)),
            None => match repo.and_then(|repo| repo.known_workspace_around(current)) {
                Some(known) => Ok(known),
                None => Workspace::around(current),
            },
        }
    }

    fn tell(&self, response: Response) -> Result<()> {
        let Recorded { notice, remark, breach, loss } = match response {
            Response::Recorded(recorded) => recorded,
            Response::Failed(why) => return Err(Error::new(why)),
            _ => return Err(Error::new("the session process answered something else")),
        };
        if let Some(step) = breach {
            self.alarm(&format!("step {step} ran OUTSIDE the sandbox. Further calls in this session are refused. `glassbox show {}` says what it changed.", step.0));
        }
        if let Some(step) = loss {
            self.reply(Reply::Alarm(format!(
                "Glassbox: step {step} destroyed files that undo cannot bring back. `glassbox show {}` lists them.",
                step.0
            )));
        }
        if let Some(remark) = remark {
            self.reply(Reply::Remark(remark));
        }
        if let Some(notice) = notice {
            self.reply(Reply::Notice(notice));
        }
        Ok(())
    }

    /// A slash command's own shell would be confined, so the hook runs it. The model sees nothing.
    fn run_for_the_person(&self, call: &HookCall, arguments: &[String]) -> Result<()> {
        let wiring = super::queries::wiring_of(call)?;
        let is_unconfirmed = arguments[0] == "undo"
            && !arguments.iter().any(|word| matches!(&**word, "--yes" | "-y" | "--dry-run"));
        let mut command = Command::new(wiring.program);
        command.args(wiring.options).arg(&arguments[0]);
        command.args(is_unconfirmed.then_some("--dry-run")).args(&arguments[1..]);
        let output = command.env("NO_COLOR", "1").stdin(Stdio::null()).output()?;
        let mut text =
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        if is_unconfirmed && output.status.success() {
            text += "Add --yes to go ahead.";
        }
        self.reply(Reply::Block(text));
        Ok(())
    }

    /// After an error, a panic or too long a wait: denies the call if it was still to be checked,
    /// and records the gap. Another thread may be stuck in [`Self::read`] meanwhile.
    pub fn fail(&self, what: &str) {
        let redacted = glassbox_triage::redact(what);
        self.warn(&redacted);
        let (call, stage) = match self.call.get() {
            None => (&self.describe(HookInput::default()), Stage::Reading),
            Some(call) if is_before(&call.input) && !self.is_checked.load(Ordering::SeqCst) => {
                (call, Stage::Checking)
            }
            Some(call) => (call, Stage::Recording),
        };
        let mut state = State::of(self.agent, call);
        // The data folder may be the very thing that is stuck, so it is asked only if need be.
        if state.confinement() == Confinement::None && stage != Stage::Recording {
            let repo = self.context.open().map_err(|error| error.to_string());
            let mut call = call.clone();
            self.locate(&mut call, repo.as_ref().ok());
            look_up(&mut state, &call, repo.as_ref().map_err(Clone::clone));
        }
        match decide(&state, Situation::Failure(stage)) {
            Decision::LeaveToRun => return,
            Decision::Deny(why) => self.reply(Reply::Deny(format!("{why}: {redacted}"))),
            Decision::Record | Decision::CheckPolicy => {}
        }
        let source = format!("hook {}", self.agent.name());
        let is_noted = self.context.create().is_ok_and(|it| it.record_gap(&source, what).is_ok());
        // Agents hide a hook's stderr. Once for each turn is enough.
        if !is_noted && matches!(call.input.event, Some(Event { kind: EventKind::Prompt(_), .. })) {
            self.reply(Reply::Alarm(format!("Glassbox is not recording: {redacted}")));
        }
    }
}

fn is_before(input: &HookInput) -> bool {
    matches!(input.event, Some(Event { kind: EventKind::Before(_), .. }))
}
