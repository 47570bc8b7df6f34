//! Running a command as a step. `exec` and the wrapper of an agent's shell differ only in how they
//! learn what the step is.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::process::{Command, ExitStatus};

use glassbox_agents::{Agent, Wrapper};
use glassbox_model::{Details, ReceiptId, Workspace};
use glassbox_protocol::{
    Address, Author, Begun, CommandEnd, CommandStart, CommandText, Confinement, Join, Observed,
    Owner, PolicyFlags, PolicySource, Refused, Request, Response, Run, Told,
};
use glassbox_repo::Repo;
use glassbox_sandbox::{Grant, Network, Policy, SupervisorProcess, backend};
use glassbox_settings::{Places, Settings, key};
use uuid::Uuid;

use crate::client::Membership;
use crate::refusals::Refusals;
use crate::{Client, Context, Error, Result, child, enables_sandbox, grants, policy};

pub struct Exec<'e> {
    pub argv: &'e [OsString],
    /// `AGENT` or `AGENT/TYPE`.
    pub agent: &'e str,
    pub session: Option<&'e str>,
    /// `None` to record without confining.
    pub flags: Option<PolicyFlags>,
}

pub struct Finished {
    status: Result<ExitStatus>,
    pub details: Details,
    pub receipt: Option<ReceiptId>,
    /// What would mend its refusals.
    pub missing: Vec<Grant>,
    /// Kept so that the caller can report while the sandbox is being cleared away.
    _confined: Option<child::Confined>,
}

impl Finished {
    pub fn has_succeeded(&self) -> bool {
        self.status.as_ref().is_ok_and(ExitStatus::success)
    }

    /// Waits until the sandbox has been cleared away.
    pub fn into_status(self) -> Result<ExitStatus> {
        self.status
    }
}

struct Step<'s> {
    argv: &'s [OsString],
    start: CommandStart,
    workspace: Workspace,
    settings: Settings,
    is_recorded: bool,
    wrapper: Option<&'s dyn Wrapper>,
    agent_pid: Option<u32>,
    run_pid: Option<u32>,
    /// Forked before any key was read.
    supervisor: Option<SupervisorProcess>,
}

/// Call it before the process has threads.
pub fn exec(context: &Context, exec: Exec) -> Result<Finished> {
    let (workspace, is_confined) = (context.workspace()?, exec.flags.is_some());
    let (flags, places) = (exec.flags.unwrap_or_default(), Places::of(Some(&workspace)));
    let mut settings = context.settings(Some(&workspace), &flags);
    settings.agent_type = exec.agent.split_once('/').map(|(_, agent_type)| agent_type.into());
    if !is_confined && enables_sandbox(&settings, &places) {
        return Err(must_be_confined(&settings));
    }
    let backend = backend::chosen_by(settings.text(key::BACKEND).as_deref());
    let alone_in = exec.session.is_none().then_some(&*workspace.root().0);
    let may_fork = is_confined && backend.uses_shared_sandbox();
    let supervisor = may_fork.then(|| SupervisorProcess::fork(alone_in)).flatten();
    let start = CommandStart {
        id: Uuid::new_v4(),
        agent: exec.agent.into(),
        text: CommandText::Arguments(exec.argv.to_vec()),
        session: exec.session.map(String::from),
        conversation: None,
        call: None,
        author: Author::Model,
        is_confined,
        owner: Owner::of(std::process::id()),
        places,
        flags,
        secrets: Vec::new(),
    };
    let step = Step {
        argv: exec.argv,
        start,
        workspace,
        settings,
        is_recorded: true,
        wrapper: None,
        agent_pid: None,
        run_pid: None,
        supervisor,
    };
    let repo = open_repo(context);
    // A script's output is not the place for it.
    if let Some(repo) = repo.as_ref().filter(|_| is_confined && std::io::stderr().is_terminal()) {
        crate::grants::mention_init(repo, &step.workspace, &step.settings, context.listener);
    }
    run(context, repo.as_ref(), step)
}

/// Confines a shell that an agent starts. Call it before the process has threads.
pub fn shell(
    context: &Context,
    agent: &dyn Agent,
    argv: &[OsString],
    is_recorded: bool,
) -> Result<Finished> {
    let supervisor = SupervisorProcess::fork(None);
    let wrapper = agent.wrapper().ok_or(Error::new("that agent has no wrapper"))?;
    let run_of_agent = Run::inherited().map_err(Error::new)?;
    let context = context.under(run_of_agent.as_ref());
    let command = wrapper.identify(&argv.last().cloned().unwrap_or_default().to_string_lossy());
    let repo = open_repo(&context);
    let of_run =
        run_of_agent.as_ref().and_then(|run| Some((run.workspace.clone()?, run.confinement)));
    let of_hooks = || workspace_from_hooks(agent, repo.as_ref(), command.conversation.as_deref());
    let workspace = match of_run {
        _ if context.workspace.is_some() => context.workspace()?,
        // Under a run that only records, it is the hooks that confine, and they choose the workspace.
        Some((workspace, Confinement::None)) => of_hooks().unwrap_or(workspace),
        Some((workspace, _)) => workspace,
        None => of_hooks()?,
    };
    let flags = run_of_agent.as_ref().map(|run| run.flags.clone()).unwrap_or_default();
    let step = Step {
        argv,
        settings: context.settings(Some(&workspace), &flags),
        start: CommandStart {
            id: Uuid::new_v4(),
            agent: agent.name().into(),
            text: CommandText::Script(command.command),
            session: run_of_agent.as_ref().map(|run| run.session.clone()),
            conversation: command.conversation,
            call: command.call,
            author: command.author,
            is_confined: true,
            owner: Owner::of(std::process::id()),
            places: Places::of(Some(&workspace)),
            flags,
            secrets: Vec::new(),
        },
        workspace,
        is_recorded,
        wrapper: Some(wrapper),
        agent_pid: command.agent_pid,
        run_pid: run_of_agent.map(|run| run.pid),
        supervisor,
    };
    run(&context, repo.as_ref(), step)
}

/// The command runs under the whole policy or not at all, whatever becomes of its recording.
fn run(context: &Context, repo: Option<&Repo>, mut step: Step) -> Result<Finished> {
    let session = step.start.session.clone().or(step.start.conversation.clone());
    if let Some((repo, session)) = repo.zip(session.as_ref()).filter(|_| step.start.is_confined) {
        let grants = repo.grants(session, &step.workspace);
        PolicyFlags::default().with(&grants).apply(&mut step.settings);
        step.start.flags = std::mem::take(&mut step.start.flags).with(&grants);
    }
    step.start.secrets = policy::secrets_in_environment(&step.settings);
    let workspace = Some(step.workspace.clone());
    let client = Client {
        context,
        repo: repo.ok_or(String::new()),
        address: session.map(|session| Address { session, workspace }),
        agent_pid: step.agent_pid.or(step.run_pid),
    };
    // A wrapper begins first, since its call says which subagent's policy applies. `exec` begins
    // later, so that its sandbox is built while the workspace is captured.
    let is_wrapped = step.wrapper.is_some();
    let mut begun = if is_wrapped { step.begin(&client) } else { None };
    if let Some(Begun::Claimed { agent_type, .. }) = &begun {
        step.settings.agent_type.clone_from(agent_type);
    }
    let (mut membership, mut prepared, mut made_folders) = (None, None, None);
    if step.start.is_confined {
        prepared = Some(match step.policy(&client) {
            Ok(policy) => {
                made_folders = Some(policy.make_granted_folders());
                step.prepare(&client, policy, &mut membership)
            }
            Err(error) if is_wrapped => Err(error),
            Err(error) => return Err(error),
        });
    }
    if !is_wrapped {
        begun = step.begin(&client);
    }
    if membership.is_none() {
        client.start_for_a_watcher();
    }

    let (mut observed, mut confined) = (Observed::default(), None);
    let mut refusals = Refusals::default();
    let repo_of_session = repo.filter(|_| client.address.is_some());
    refusals.vault =
        repo_of_session.map(|it| glassbox_repo::vault(it.data(), step.workspace.root()));
    let status = match prepared {
        Some(prepared) => prepared.and_then(child::Prepared::start).and_then(|started| {
            observed = Observed::of(&started.running.confined);
            // Its supervisor has read the `.env` files by now.
            repo.inspect(|repo| policy::hold_secrets(repo, &step.workspace, &step.settings));
            let status = confined.insert(started).wait(|observation| {
                observed.note(observation.clone());
                refusals.tell(&observation, &observed, context.listener);
            })?;
            let told = step.ask_about(&client, &observed, status);
            Ok(refusals.conclude(status, &observed, &told, context.listener))
        }),
        None => child::run_unconfined(Command::new(&step.argv[0]).args(&step.argv[1..]), drop),
    };
    let details = observed.details.clone();
    let missing = grants::missing_for(&details, &step.settings);
    let receipt = begun.and_then(|begun| step.end(&client, begun, &status, observed));
    drop(made_folders);
    Ok(Finished { status, details, receipt, missing, _confined: confined })
}

impl Step<'_> {
    fn begin(&self, client: &Client) -> Option<Begun> {
        if !self.is_recorded || client.repo.is_err() {
            return None;
        }
        match client.call(Request::BeginCommand(self.start.clone().into())) {
            Response::Begun(begun) => Some(begun),
            _ => Some(Begun::Uncaptured),
        }
    }

    fn policy(&mut self, client: &Client) -> Result<Policy> {
        let session = client.address.as_ref().map(|address| &*address.session);
        let policy = client.context.policy(&self.workspace, &mut self.settings)?;
        let mut policy = policy.in_session(session, self.run_pid.or(self.agent_pid));
        policy.secrets.masks_output = self.wrapper.is_some() && self.is_recorded;
        // Without a data folder nothing is logged, and what the sandbox puts back is renamed.
        if let Ok(repo) = &client.repo {
            let (root, name) = (self.workspace.root(), self.start.id.to_string());
            policy.journals = Some(repo.journals(root));
            policy.write_log = self.is_recorded.then(|| repo.write_log(root, &name));
        }
        Ok(policy)
    }

    fn prepare(
        &mut self,
        client: &Client,
        mut policy: Policy,
        membership: &mut Option<Membership>,
    ) -> Result<child::Prepared> {
        let listener = client.context.listener;
        let argv = match self.wrapper {
            Some(wrapper) => wrapper.adapt(self.argv, &mut policy)?,
            None => self.argv.to_vec(),
        };
        if client.address.is_some() && client.repo.is_ok() && policy.backend().uses_shared_sandbox()
        {
            let ports = if policy.network == Network::Open { &[][..] } else { &policy.ports };
            let command = self.start.text.to_string();
            let (ports, has_saved_ports) = (ports.to_vec(), policy.has_saved_ports);
            match client.join(Join { ports, has_saved_ports, source: self.source(), command }) {
                Ok(joined) => *membership = Some(joined),
                Err(error) => listener
                    .warn(&format!("this command runs apart from its session's others: {error}")),
            }
        }
        let sandbox = membership.as_ref().map(|membership| &membership.sandbox);
        let session = membership.as_ref().map(|membership| &membership.session);
        child::prepare(&policy, &argv, sandbox, session, self.supervisor.take(), listener)
    }

    fn source(&self) -> PolicySource {
        let (places, flags) = (self.start.places.clone(), self.start.flags.clone());
        PolicySource { places, flags, agent_type: self.settings.agent_type.clone() }
    }

    /// Not for the agent's housekeeping, or for a command that somebody has stopped.
    fn ask_about(&self, client: &Client, observed: &Observed, status: ExitStatus) -> Told {
        let (offers, repaired) = (Grant::offered_for(&observed.details), observed.repaired.clone());
        let has_nothing = offers.is_empty() && repaired.is_empty();
        if has_nothing || !self.is_recorded || status.code().is_none() || client.address.is_none() {
            return Told::default();
        }
        let command = Some(self.start.text.to_string());
        let refused = Refused { source: self.source(), command, offers, repaired };
        match client.call(Request::Ask(refused.into())) {
            Response::Told(told) => told,
            _ => Told::default(),
        }
    }

    fn end(
        self,
        client: &Client,
        begun: Begun,
        status: &Result<ExitStatus>,
        observed: Observed,
    ) -> Option<ReceiptId> {
        let end = CommandEnd {
            start: self.start,
            begun,
            exit_code: child::exit_code(status),
            error: status.as_ref().err().map(ToString::to_string),
            observed,
            is_retry: false,
        };
        match client.call(Request::EndCommand(end.into())) {
            Response::Ended(receipt) => return receipt,
            Response::Failed(why) => {
                client.context.listener.warn(&format!("this step is not recorded: {why}"));
            }
            _ => {}
        }
        None
    }
}

fn open_repo<'c>(context: &Context<'c>) -> Option<Repo<'c>> {
    let warn =
        |error: &Error| context.listener.warn(&format!("this step is not recorded: {error}"));
    context.create().inspect_err(warn).ok()
}

fn must_be_confined(settings: &Settings) -> Error {
    let name = key::ENABLED.name;
    let message = match settings.problems.first() {
        Some(problem) => format!("{name} may be on, so nothing runs unconfined: {problem}"),
        None => format!(
            "the {} settings have {name} on, so nothing runs unconfined",
            settings.get(key::ENABLED).1
        ),
    };
    Error::with_hint(
        message,
        "Use `glassbox exec`, or `glassbox config set sandbox.enabled false`.",
    )
}

/// An installed wrapper is named in the user's settings, and outlasts a project that silences hooks.
fn workspace_from_hooks(
    agent: &dyn Agent,
    repo: Option<&Repo>,
    conversation: Option<&str>,
) -> Result<Workspace> {
    const WHY: &str = "Glassbox's hooks have not run in this session, so its file tools are unchecked and no command runs";
    if let Some(repo) = repo {
        if let Some(workspace) = conversation.and_then(|id| repo.wrapped_in(id)) {
            return Ok(workspace);
        }
        let _ = repo.record_switched_off(Workspace::around(".".as_ref()).ok().as_ref(), WHY);
    }
    if agent.own_sandbox(".".as_ref()).is_some() {
        return Err(Error::with_hint(
            "the agent's own `sandbox.enabled` keeps Glassbox from confining this command, so it does not run",
            "The user should start the agent through its shim, or `glassbox run --sandbox`.",
        ));
    }
    let hint = "The user should run `glassbox doctor` in the project, and start a new session.";
    Err(Error::with_hint(WHY, hint))
}
