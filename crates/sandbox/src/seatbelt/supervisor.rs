//! The process that starts a command under Seatbelt, runs its proxy, and ends what it leaves behind.

use std::io::{self, BufRead, BufReader};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use glassbox_model::{Level, random, wire};
use glassbox_sys::channel::Channel;
use glassbox_sys::family::Family;
use glassbox_sys::{presence, spawn};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::env_files::EnvFiles;
use super::log::{self, Refusal};
use super::servers::{self, Holder, Servers};
use super::{
    Profile, Surroundings, lacking, patterns, proxy, system, system_tool, tools, user_folders,
};
use crate::environment::Variables;
use crate::guarding::Guarding;
use crate::masked_output::MaskedOutput;
use crate::network::gate::Gate;
use crate::plan::{self, Failure, Message, Plan};
use crate::protected::{Guard, ReadOnly};
use crate::reporter::Reporter;
use crate::{CacheStore, Network, Observation, Sandbox, SandboxHandle, scratch, tool_files};

const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 10_000_000 };
const TICKS_BETWEEN_LOOKS: u32 = 10;
/// How long the log may take to start, and to catch up with a command that has ended.
const LOG_PATIENCE: Duration = Duration::from_secs(2);
/// Closed to every command. Once its refusal is in the log, so is all that came before.
const LAST_WORD: &str = "/private/var/root";

pub fn run(caller: &Channel) -> io::Result<()> {
    let (mut plan, mut descriptors) =
        wire::receive::<Plan>(caller)?.ok_or(io::ErrorKind::UnexpectedEof)?;
    let gate = match plan.gate(&mut descriptors) {
        Ok(gate) => gate,
        Err(failure) => return wire::send(caller, &Message::Failed(failure), &[]),
    };
    let _in_use = plan.layout.cache_store.as_ref().map(CacheStore::hold);
    plan.redirect_caches(|_| true);
    let reporter = Reporter::new(Channel(caller.0.try_clone()?), plan.audit, plan.spans_steps);
    let (reporter, mut running) = (Arc::new(reporter), None);
    let Some(scratch) = plan.shared_scratch.clone() else {
        let sandbox = Sandbox::create(&plan.workspace)?;
        let _trust_files = plan.write_trust_files(&gate, sandbox.handle())?;
        for warning in sandbox.publish_all(&plan.ports, plan.has_saved_ports) {
            reporter.report(Observation::Warning(warning));
        }
        let outcome =
            supervise(&mut plan, &gate, sandbox.handle(), caller, &reporter, &mut running);
        if let Some(running) = &mut running {
            running.finish();
        }
        drop(sandbox);
        reporter.conclude(outcome);
        return Ok(());
    };
    let sandbox = SandboxHandle::received(scratch, descriptors)?;
    let _trust_files = plan.write_trust_files(&gate, &sandbox)?;
    let outcome = supervise(&mut plan, &gate, &sandbox, caller, &reporter, &mut running);
    let came_to_its_end = outcome.as_ref().is_ok_and(|status| !plan::was_cut_short(*status));
    let Some(mut running) = running.take_if(|it| came_to_its_end && it.has_processes()) else {
        if let Some(running) = &mut running {
            running.finish();
        }
        reporter.conclude(outcome);
        return Ok(());
    };
    running.guarding.linger();
    reporter.conclude(outcome);
    // The command's servers need the proxy until they, or the session, end.
    while running.has_processes() && !has_closed(&[sandbox.lifeline.as_fd()]) {
        std::thread::sleep(Duration::from_millis(250));
    }
    running.finish();
    Ok(())
}

struct Running {
    family: Family,
    /// It finds the processes that left their parents between two looks.
    tag: String,
    guarding: Arc<Guarding>,
}

impl Running {
    fn has_processes(&mut self) -> bool {
        if self.family.members().is_empty() {
            self.family.adopt(system::marked(&self.tag));
        }
        !self.family.members().is_empty()
    }

    fn finish(&mut self) {
        self.family.adopt(system::marked(&self.tag));
        self.family.end();
        self.guarding.finish();
    }
}

fn has_closed(ends: &[BorrowedFd]) -> bool {
    let mut events: Vec<_> = ends.iter().map(|end| PollFd::new(end, PollFlags::IN)).collect();
    rustix::io::retry_on_intr(|| poll(&mut events, Some(&TICK))) != Ok(0)
}

/// How one command is started.
struct Confinement {
    tag: String,
    profile: Profile,
    variables: Variables,
}

impl Confinement {
    /// Also starts the proxy, and writes what the command is to find in its temporary folder.
    fn prepare(
        plan: &mut Plan,
        gate: &Arc<Gate>,
        sandbox: &SandboxHandle,
        reporter: &Arc<Reporter>,
    ) -> Result<Self, Failure> {
        let tag = format!("glassbox-{}", hex::encode(random::<12>()?));
        let mark = user_folders::name_of(&sandbox.scratch);
        let temporary = sandbox.scratch.join(scratch::TEMPORARY);
        let mut own_ports =
            own_ports(plan, gate.servers.get_or_init(|| Servers(mark.clone())), reporter);
        let proxy =
            plan.has_proxy().then(|| proxy::start(&plan.network, gate, reporter)).transpose()?;
        own_ports.extend(proxy.map(|address| address.port()));

        let env_files = EnvFiles::close(plan, &gate.secrets);
        plan.layout.links.extend(user_folders::link(&sandbox.scratch));
        plan.tool_files.extend(tools::files(&plan.layout));
        tool_files::write_all(plan, &temporary);
        let mut variables = tools::variables(plan, &sandbox.scratch, proxy);
        for (name, value) in env_files.variables {
            variables.entry(name.into()).or_insert(value);
        }
        let surroundings = Surroundings {
            network: &plan.network,
            own_ports: &own_ports,
            secret_ports: &servers::secret_ports(&plan.secrets)?,
            api_ports: &presence::api_ports(),
            scratch: &temporary,
            open_env_files: env_files.open.as_deref(),
            tag: &tag,
            sandbox: &mark,
        };
        let profile = Profile::new(&plan.layout, &plan.patterns, &surroundings);
        Ok(Self { tag, profile, variables })
    }

    fn command(&self, plan: &Plan) -> Command {
        let mut command = Command::new(system_tool("sandbox-exec"));
        command.args(self.profile.arguments()).current_dir(&*plan.current_dir);
        command.env_clear().envs(&self.variables);
        command
    }
}

/// Those of `sandbox.ports` on which a command would not reach a server of the host's.
fn own_ports(plan: &Plan, servers: &Servers, reporter: &Reporter) -> Vec<u16> {
    let mut own = Vec::new();
    for port in plan.ports.iter().map(|port| port.inside).filter(|_| plan.network != Network::Open)
    {
        if matches!(servers.holder(port), Holder::Host | Holder::Both) {
            let text = format!("port {port} is in use on the host, so the command cannot have it");
            reporter.report(Observation::Warning(text));
        } else {
            own.push(port);
        }
    }
    own
}

fn supervise(
    plan: &mut Plan,
    gate: &Arc<Gate>,
    sandbox: &SandboxHandle,
    caller: &Channel,
    reporter: &Arc<Reporter>,
    running: &mut Option<Running>,
) -> Result<i32, Failure> {
    let confined = Confinement::prepare(plan, gate, sandbox, reporter)?;
    spawn::hide_descriptors()?;
    check_profile(confined.command(plan))?;
    let program = find_program(plan, &confined.variables)
        .map_err(|errno| Failure::Start(errno.raw_os_error()))?;
    let log = plan.audit.then(|| Log::start(plan, &confined.tag, reporter).ok()).flatten();
    plan::await_go(caller)?;
    let (guarding, caller_is_gone) = Guarding::start(guard(plan), caller, reporter.clone())?;

    let (output, streams) = MaskedOutput::new(&gate.secrets.revealed())?.unzip();
    let mut command = confined.command(plan);
    if let Some([output, errors]) = streams {
        command.stdout(output).stderr(errors);
    }
    let mut child = command.arg(program).args(&plan.argv[1..]).spawn()?;
    drop(command);
    let (family, tag) = (Family::of(child.id()), confined.tag.clone());
    let family = &mut running.insert(Running { family, tag, guarding }).family;
    output.iter().try_for_each(MaskedOutput::start)?;
    // The terminal's signals are for the command, and its output must end when the command does.
    let _ = rustix::process::setsid();
    spawn::release_standard_streams()?;
    let described = lacking::describe(plan, log.is_some());
    wire::send(caller, &Message::Started { confined: described, pid: child.id() }, &[])?;
    let status = wait_for(&mut child, family, &[caller_is_gone.as_fd(), sandbox.lifeline.as_fd()])?;
    output.iter().for_each(MaskedOutput::drain);
    for denial in gate.unanswered() {
        reporter.report(Observation::Denied(denial));
    }
    if has_closed(&[sandbox.lifeline.as_fd()]) {
        let why = "this command was stopped, because its session has ended";
        reporter.report(Observation::Warning(why.into()));
    }
    if log.is_some_and(|log| !log.drain(confined.command(plan))) {
        reporter.report(Observation::Overflow);
    }
    Ok(status.into_raw())
}

/// It answers for each protected path that the profile alone does not keep as it is.
fn guard(plan: &Plan) -> Guard {
    let areas = plan.layout.protected.clone();
    let mut by_name = plan.patterns.held.clone();
    by_name.extend(areas.named.iter().filter(|path| patterns::has_its_folder(path)).cloned());
    let read_only = ReadOnly::at(Level::Seatbelt, &plan.layout, &by_name);
    Guard::of_every_path(areas, plan.journals.clone(), read_only)
}

/// Keeps track of the command's descendants, and kills it if one of the `lifelines` closes.
fn wait_for(
    child: &mut Child,
    family: &mut Family,
    lifelines: &[BorrowedFd],
) -> io::Result<ExitStatus> {
    loop {
        family.members();
        for _ in 0..TICKS_BETWEEN_LOOKS {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            } else if has_closed(lifelines) {
                child.kill()?;
            }
        }
    }
}

/// Proves that the profile loads, which the command's own status could not.
fn check_profile(mut confined: Command) -> Result<(), Failure> {
    confined.args(["/bin/sh", "-c", ":"]);
    let output = confined.stdin(Stdio::null()).output().map_err(|error| {
        Failure::Unavailable(format!("{}: {error}", system_tool("sandbox-exec").display()))
    })?;
    let said = || Failure::Unavailable(String::from_utf8_lossy(&output.stderr).trim().into());
    output.status.success().then_some(()).ok_or_else(said)
}

/// `sandbox-exec` would report a program that cannot be started with a status of its own.
fn find_program(plan: &Plan, variables: &Variables) -> Result<PathBuf, rustix::io::Errno> {
    let name = plan.argv.first().ok_or(rustix::io::Errno::NOENT)?;
    let folders: Vec<_> = match variables.get(std::ffi::OsStr::new("PATH")) {
        Some(path) if !name.as_encoded_bytes().contains(&b'/') => {
            std::env::split_paths(path).collect()
        }
        _ => vec![PathBuf::new()],
    };
    let found: Vec<_> = folders
        .iter()
        .map(|it| plan.current_dir.join(it).join(name))
        .filter(|it| it.exists())
        .collect();
    let is_runnable = |file: &&PathBuf| {
        file.is_file() && rustix::fs::access(*file, rustix::fs::Access::EXEC_OK).is_ok()
    };
    let missing =
        if found.is_empty() { rustix::io::Errno::NOENT } else { rustix::io::Errno::ACCESS };
    found.iter().find(is_runnable).cloned().ok_or(missing)
}

/// A running `log stream`.
struct Log {
    process: Child,
    /// Hears once when the stream has begun, and again at each [`LAST_WORD`].
    progress: mpsc::Receiver<()>,
}

impl Log {
    fn start(plan: &Plan, tag: &str, reporter: &Arc<Reporter>) -> io::Result<Self> {
        let mut stream = Command::new(system_tool("log"));
        stream.args(log::stream_arguments(tag)).process_group(0);
        let mut process =
            stream.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let lines =
            BufReader::new(process.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?).split(b'\n');
        let ((tell, progress), layout) = (mpsc::channel(), plan.layout.clone());
        let (tag, reporter) = (tag.to_owned(), reporter.clone());
        std::thread::spawn(move || {
            // Its first line repeats the predicate.
            for (number, line) in lines.map_while(Result::ok).enumerate() {
                match Refusal::parse(&line, &tag) {
                    Some(refusal) if refusal.target != LAST_WORD => {
                        reporter.report_as(format!("{refusal:?}"), refusal.observation(&layout));
                    }
                    None if number > 0 => {}
                    _ => tell.send(()).unwrap_or(()),
                }
            }
        });
        let log = Self { process, progress };
        log.progress.recv_timeout(LOG_PATIENCE).map_err(io::Error::other).map(|()| log)
    }

    /// Returns whether the log caught up.
    fn drain(self, mut confined: Command) -> bool {
        self.progress.try_iter().for_each(drop);
        let provoked = confined.args(["/bin/ls", LAST_WORD]).stdin(Stdio::null()).output();
        provoked.is_ok() && self.progress.recv_timeout(LOG_PATIENCE).is_ok()
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
