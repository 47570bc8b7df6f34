//! The process that starts a confined command, supervises it, and ends what it leaves behind.

use std::io;
use std::net::{TcpListener, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use glassbox_model::wire;
use glassbox_sys::channel::Channel;
use glassbox_sys::presence::Presence;
use glassbox_sys::seccomp::Listener;
use glassbox_sys::tracer::Tracer;
use glassbox_sys::{confine, spawn};
use rustix::io::retry_on_intr;
use rustix::process::{self, Pid, PidfdFlags, WaitOptions};

use super::caches::Overlays;
use super::closed_folders::ClosedFolders;
use super::cover::{Cover, Server};
use super::enter::{Masks, Progress, enter};
use super::filter::Needs;
use super::masked_copies::MaskedCopies;
use super::processes::Processes;
use super::supervisor::Supervisor;
use super::syscalls::{MaskWatch, Sockets};
use super::{name_service, relays, supervision};
use crate::caches::CacheStore;
use crate::linux::Level;
use crate::masked_output::MaskedOutput;
use crate::plan::{self, Failure, Message, Plan};
use crate::reporter::Reporter;
use crate::secrets::Masked;
use crate::{Network, Observation, Sandbox, SandboxHandle, scratch, tool_files};

pub struct Launched {
    pub pid: Pid,
    pub process: OwnedFd,
    pub needs: Needs,
    pub sockets: Sockets,
    pub relays: Vec<(relays::Target, TcpListener)>,
    pub overlays: Overlays,
    pub server: Option<Server>,
    pub watch: Option<MaskWatch>,
    /// Closes when the exec succeeds, and says why if it does not.
    pub progress: Channel,
}

/// The supervisor's whole life. `sandbox` was made in advance, for a command that is in no session.
pub fn run(caller: &Channel, sandbox: Option<Sandbox>) -> io::Result<()> {
    let (plan, descriptors) = wire::receive::<Plan>(caller)?.ok_or(io::ErrorKind::UnexpectedEof)?;
    // Dropped last, so that no one waits while the caches are measured.
    let _in_use = plan.layout.cache_store.as_ref().map(CacheStore::hold);
    run_plan(caller, plan, descriptors, sandbox)
}

fn run_plan(
    caller: &Channel,
    mut plan: Plan,
    mut descriptors: Vec<OwnedFd>,
    sandbox: Option<Sandbox>,
) -> io::Result<()> {
    let reporter =
        Arc::new(Reporter::new(Channel(caller.0.try_clone()?), plan.audit, plan.spans_steps));
    let gate = match plan.gate(&mut descriptors) {
        Ok(gate) => gate,
        Err(failure) => return wire::send(caller, &Message::Failed(failure), &[]),
    };
    process::set_child_subreaper(Some(process::getpid()))?;

    // Raised before the command starts, and lowered once it is known to have a supervisor.
    let presence =
        (plan.network == Network::Open).then(Presence::for_unwatched_command).transpose()?;
    let mut supervisor = Supervisor::new(caller, reporter, gate, presence);
    let Some(scratch) = plan.shared_scratch.clone() else {
        let mut sandbox =
            sandbox.map_or_else(|| Sandbox::create(&plan.workspace), Ok).map_err(Failure::from);
        let outcome = match &mut sandbox {
            Ok(sandbox) => alone(plan, sandbox, &mut supervisor),
            Err(failure) => Err(failure.clone()),
        };
        supervisor.finish();
        supervisor.reporter.conclude(outcome);
        // The caller goes on meanwhile, and waits for this only before it ends.
        drop(sandbox);
        return caller.0.shutdown(std::net::Shutdown::Both);
    };
    let sandbox = SandboxHandle::received(scratch, descriptors)?;
    let outcome = launch(&mut plan, &sandbox, &mut supervisor).and_then(|command| {
        if command.needs.level == Level::Namespaces {
            supervisor.processes = Processes::in_session(&sandbox, command.pid);
        }
        supervisor.supervise(plan, &sandbox, command)
    });
    // What a command has started is a server only if the command came to its own end.
    if outcome.as_ref().is_ok_and(|status| !plan::was_cut_short(*status))
        && supervisor.has_servers()
    {
        supervisor.linger(&sandbox, outcome);
    } else {
        supervisor.finish();
        supervisor.reporter.conclude(outcome);
    }
    supervisor.relays.drain(&sandbox.lifeline);
    Ok(())
}

fn alone(
    mut plan: Plan,
    sandbox: &mut Sandbox,
    supervisor: &mut Supervisor,
) -> Result<i32, Failure> {
    let command = launch(&mut plan, sandbox.handle(), supervisor);
    let outcome = command.and_then(|command| {
        let reporter = supervisor.reporter.clone();
        if plan.network != Network::Open {
            for warning in sandbox.publish_all(&plan.ports, plan.has_saved_ports) {
                reporter.report(Observation::Warning(warning));
            }
        }
        // A whole agent is a session by itself.
        plan.forwards_servers &= plan.spans_steps;
        if plan.spans_steps || !plan.ports.is_empty() {
            sandbox.forward_servers(move |forwarding| reporter.report(forwarding.into()));
        }
        supervisor.supervise(plan, sandbox.handle(), command)
    });
    sandbox.end_processes();
    outcome
}

/// Starts the command at the highest level that this machine allows.
fn launch(
    plan: &mut Plan,
    sandbox: &SandboxHandle,
    supervisor: &mut Supervisor,
) -> Result<Launched, Failure> {
    supervisor.trust_files = plan.write_trust_files(&supervisor.gate, sandbox)?;
    let (output, streams) = MaskedOutput::new(&supervisor.gate.secrets.revealed())?.unzip();
    supervisor.output = output;
    supervisor.copies = MaskedCopies::write(plan, &sandbox.scratch)?;
    let masks = Masks { copies: &supervisor.copies, streams: streams.as_ref() };
    let (has_masks, spans_steps) = (!plan.masked.is_empty(), plan.spans_steps);
    let landlock_abi = confine::landlock_abi();
    let (is_shared, network_open, audit) =
        (plan.shared_scratch.is_some(), plan.network == Network::Open, plan.audit);
    let supervised = !supervision::is_forbidden_by_yama();
    let can_borrow = supervision::can_borrow_descriptors();
    if let Network::Hosts(hosts) = &plan.network
        && hosts.iter().any(|rule| rule.is_loopback() && !rule.has_port())
    {
        plan.host_ports = relays::host_ports();
    }
    let watches_files = audit || is_shared || plan.consults_session || has_masks;
    let needs = |level| Needs {
        level,
        landlock_abi,
        // Commands of a session must be able to stop each other's servers. Their process
        // namespace keeps them from all others.
        scopes_signals: landlock_abi >= 6 && (level == Level::Landlock || !is_shared),
        network_open,
        supervised,
        is_traced: false,
        can_borrow,
        has_terminal: terminal().is_some(),
        watches_files,
        traps_every_read: spans_steps || (has_masks && level == Level::Landlock),
        has_cover: false,
        brokered: supervised && watches_files && landlock_abi > 0,
    };
    let in_namespaces = sandbox.namespaces.as_ref().map(|_| {
        let mut mounted = plan.clone();
        let overlays = Overlays::mount(&mut mounted);
        let needs = needs(Level::Namespaces);
        let secrets = &supervisor.gate.secrets;
        let can_watch =
            needs.brokered && !needs.traps_every_read && !secrets.hidden().any(Masked::is_closed);
        let watch = can_watch.then(|| MaskWatch::new(plan, masks.copies).ok()).flatten();
        // A server would read a `.env` file that has just been saved before a mount could cover it.
        let has_cover =
            watch.is_some() && !secrets.files.are_in_use() && Cover::suits(&mounted.layout);
        let needs = Needs { has_cover, ..needs };
        let launched = launch_at(&mounted, sandbox, needs, overlays, masks, watch)?;
        *plan = mounted;
        Ok(launched)
    });
    match in_namespaces {
        None | Some(Err(Failure::Unavailable(_))) if landlock_abi > 0 => {
            let mut layout = plan.layout.clone();
            // Version 2 came with Linux 5.19, as did what the broker needs.
            if !needs(Level::Landlock).brokered || landlock_abi < 2 {
                layout.close_shared_repository();
            }
            if !network_open {
                name_service::point_at(name_service::OVER_TCP, plan, &mut layout);
            }
            plan.layout = layout;
            plan.redirect_caches(|_| true);
            supervisor.closed_folders = has_masks.then(|| ClosedFolders::new(plan));
            launch_at(plan, sandbox, needs(Level::Landlock), Overlays::default(), masks, None)
        }
        None => Err(Failure::Unavailable(
            "it allows neither user namespaces nor Landlock, so the home folder cannot be hidden"
                .into(),
        )),
        Some(launched) => launched,
    }
}

pub fn terminal() -> Option<std::fs::File> {
    std::fs::File::open("/dev/tty").ok()
}

fn launch_at(
    plan: &Plan,
    sandbox: &SandboxHandle,
    needs: Needs,
    overlays: Overlays,
    masks: Masks,
    mut watch: Option<MaskWatch>,
) -> Result<Launched, Failure> {
    tool_files::write_all(plan, &sandbox.scratch.join(scratch::TEMPORARY));
    // Only another filter can have the listener. WSL2's also takes `listen`, which without
    // namespaces only the supervisor can judge.
    let may_need_tracer = needs.level == Level::Namespaces
        && needs.supervises_sockets()
        && glassbox_sys::process::has_seccomp_filter();
    let tracer = may_need_tracer.then(Tracer::start).and_then(Result::ok);
    let (progress, theirs) = Channel::pair()?;
    let fail = |failure| wire::send(&theirs, &Progress::Failed(failure), &[]).map_or(126, |()| 125);
    // Joining a process namespace moves only one's children, hence the process in between.
    let go_between = spawn::fork(0, || {
        let joined = join(sandbox, needs)
            .map_err(|error| Failure::Unavailable(format!("namespaces are refused: {error}")));
        // Where FUSE is missing or closed to this user, reads are trapped.
        let cover = (needs.has_cover && joined.is_ok()).then(|| Cover::create().ok()).flatten();
        let command = || match wire::receive(&theirs) {
            Ok(Some((is_traced, _))) => {
                let needs = Needs { is_traced, ..needs };
                enter(plan, sandbox, needs, &overlays, masks, cover, &theirs)
                    .map_or_else(fail, |never| match never {})
            }
            _ => 125,
        };
        let forked = joined.and_then(|()| Ok(spawn::fork(0, command)?));
        let told = forked.and_then(|pid| {
            Ok(wire::send(&theirs, &Progress::Forked(pid.as_raw_nonzero().get()), &[])?)
        });
        told.map_or_else(fail, |()| 0)
    })?;
    drop(theirs);
    let next = || match wire::receive(&progress)? {
        Some((Progress::Failed(failure), _)) => Err(failure),
        other => {
            other.ok_or(Failure::Broken("the command's process ended during its set-up".into()))
        }
    };
    let forked = next();
    retry_on_intr(|| process::waitpid(Some(go_between), WaitOptions::empty()))
        .map_err(io::Error::from)?;
    let pid = if let (Progress::Forked(pid), _) = forked? { Pid::from_raw(pid) } else { None };
    let pid = pid.ok_or(io::Error::from(io::ErrorKind::InvalidData))?;
    let process = process::pidfd_open(pid, PidfdFlags::empty()).map_err(io::Error::from)?;
    let traced = tracer.and_then(|tracer| tracer.attach(pid));
    let is_traced = traced.is_some();
    wire::send(&progress, &is_traced, &[])?;

    let (mut message, mut server) = (next(), None);
    if let Ok((Progress::Covering(places), device)) = &mut message {
        let device = device.pop().ok_or(io::Error::from(io::ErrorKind::InvalidData))?;
        server = Some(Server::start(device, std::mem::take(places))?);
        message = next();
    }
    let mut relays = Vec::new();
    while let Ok((Progress::Relay(target), socket)) = &mut message {
        relays.extend(socket.pop().map(|socket| (target.clone(), socket.into())));
        message = next();
    }
    let (confined, mut descriptors) = message.inspect_err(|_| {
        let _ = process::waitpid(Some(pid), WaitOptions::empty());
        server.take().into_iter().for_each(Server::wait);
    })?;
    if let Some(watch) = &mut watch {
        watch.attach(format!("/proc/{}", pid.as_raw_nonzero()).as_ref())?;
    }
    let Progress::Confined { supervised, brokered } = confined else {
        return Err(io::Error::from(io::ErrorKind::InvalidData).into());
    };
    let listener = traced.or_else(|| descriptors.pop_if(|_| supervised).map(Listener::Kernel));
    let mut descriptors = descriptors.into_iter();
    let proxy = descriptors.next().map(TcpListener::from);
    let resolver = descriptors.next().map(UdpSocket::from);
    Ok(Launched {
        pid,
        process,
        needs: Needs { supervised, is_traced, brokered, has_cover: server.is_some(), ..needs },
        server,
        watch,
        relays,
        sockets: Sockets { listener, proxy, resolver },
        overlays,
        progress,
    })
}

fn join(sandbox: &SandboxHandle, needs: Needs) -> io::Result<()> {
    let Some([user, network, processes]) =
        sandbox.namespaces.as_ref().filter(|_| needs.level == Level::Namespaces)
    else {
        return Ok(());
    };
    let wanted = [Some(user), (!needs.network_open).then_some(network), Some(processes)];
    for namespace in wanted.into_iter().flatten() {
        rustix::thread::move_into_link_name_space(namespace.as_fd(), None)?;
    }
    confine::unshare_mounts()
}
