//! The process that stands in on the host for a command in a VM. It takes the command's signals,
//! and cleans up even if its caller is killed.

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use glassbox_model::wire;
use glassbox_model::{Enforcement, Level};
use glassbox_sys::channel::Channel;
use glassbox_sys::fault;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal};
use rustix::termios::{self, OptionalActions};
use signal_hook::consts::{SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::Signals;
use signal_hook::low_level::signal_name;

use super::guest::{self, GuestCommand};
use super::log::Log;
use super::machine::Machine;
use super::plan::VmPlan;
use super::{Record, Scope, Vm, is_shared};
use crate::guarding::Guarding;
use crate::plan::{self, Message};
use crate::protected::{Guard, ReadOnly};
use crate::reporter::Reporter;
use crate::{Confined, Network, Observation, Policy, SandboxError};

/// How often a guest is asked whether what a command left running is still there.
const LINGERING_INTERVAL: Duration = Duration::from_secs(3);
const CHECK_INTERVAL: Duration = Duration::from_millis(250);
/// On a busy machine, `msb` has been seen never to return from a command that had ended.
const MSB_ENDS_IN: Duration = Duration::from_secs(60);
const MSB_STOPPED: &str =
    "msb did not return when the command ended, and was stopped. Output may be missing";

enum Event {
    Signalled(i32),
    Ended(io::Result<ExitStatus>),
}

pub fn run(caller: &Channel) -> io::Result<()> {
    let (plan, _) = wire::receive::<VmPlan>(caller)?.ok_or(io::ErrorKind::UnexpectedEof)?;
    let vm = plan.policy.vm.as_ref().ok_or(io::ErrorKind::InvalidInput)?;
    // A machine would keep them open for as long as it runs.
    glassbox_sys::spawn::hide_descriptors()?;
    plan::await_go(caller)?;
    let (sender, events) = mpsc::channel();
    listen_for_signals(sender.clone())?;
    let reporter =
        Arc::new(Reporter::new(Channel(caller.0.try_clone()?), plan.policy.audit, false));
    let (machine, guarding) = match start(&plan, vm, caller, &reporter, sender.clone()) {
        Ok(started) => started,
        Err(error) => {
            reporter.conclude(Err(error.into()));
            return Ok(());
        }
    };
    let status = supervise(&plan, vm, &machine, caller, &reporter, sender, &events);
    let outcome = status.map(ExitStatus::into_raw).map_err(Into::into);
    let record = machine.record.clone();
    drop(machine);
    if record.scope == Scope::PerRun || !guest::has_processes(&record) {
        guarding.finish();
        reporter.conclude(outcome);
        return Ok(());
    }
    guarding.linger();
    reporter.conclude(outcome);
    let _ = linger(caller, &record);
    guarding.finish();
    Ok(())
}

fn listen_for_signals(events: Sender<Event>) -> io::Result<()> {
    let wanted = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2].into_iter();
    let mut signals = Signals::new(wanted.filter(|&it| !glassbox_sys::spawn::is_ignored(it)))?;
    std::thread::spawn(move || {
        signals.forever().try_for_each(|it| events.send(Event::Signalled(it)))
    });
    Ok(())
}

/// A caller that is gone counts as a kill.
fn start<'s>(
    plan: &VmPlan,
    vm: &'s Vm,
    caller: &Channel,
    reporter: &Arc<Reporter>,
    events: Sender<Event>,
) -> Result<(Machine<'s>, Arc<Guarding>), SandboxError> {
    let machine = Machine::obtain(&plan.policy, vm, &plan.layout)?;
    let mut areas = plan.layout.protected.clone();
    areas.areas.retain(|area| is_shared(&plan.layout, vm, &area.root));
    let read_only = ReadOnly::at(Level::Vm, &plan.layout, &[]);
    let guard = Guard::of_every_path(areas, plan.policy.journals.clone(), read_only);
    let (guarding, mut caller_is_gone) = Guarding::start(guard, caller, reporter.clone())?;
    std::thread::spawn(move || {
        let _ = io::copy(&mut caller_is_gone, &mut io::sink());
        events.send(Event::Signalled(SIGKILL))
    });
    Ok((machine, guarding))
}

/// Lets the caller go, and waits for the end of what the command left running.
fn linger(caller: &Channel, record: &Record) -> io::Result<()> {
    let _ = rustix::process::setsid();
    glassbox_sys::spawn::release_standard_streams()?;
    let _ = caller.0.shutdown(std::net::Shutdown::Both);
    loop {
        std::thread::sleep(LINGERING_INTERVAL);
        if !guest::has_processes(record) {
            return Ok(());
        }
    }
}

fn supervise(
    plan: &VmPlan,
    vm: &Vm,
    machine: &Machine,
    caller: &Channel,
    reporter: &Reporter,
    sender: Sender<Event>,
    events: &Receiver<Event>,
) -> Result<ExitStatus, SandboxError> {
    let guest_command = GuestCommand::prepare(machine, vm, plan)?;
    let started =
        Message::Started { confined: confined(&plan.policy, machine), pid: std::process::id() };
    wire::send(caller, &started, &[])?;
    if let Ok(Event::Signalled(signal)) = events.try_recv() {
        return Ok(ExitStatus::from_raw(signal));
    }
    // On the command's own stream, since that is what an agent shows its model.
    if let Some(restart_notice) = &machine.restart_notice {
        let _ = writeln!(io::stderr(), "glassbox: {restart_notice}");
    }

    let log = Log::of(&machine.record);
    let terminal = termios::tcgetattr(io::stdin()).ok();
    let mut child = guest_command.command(plan).spawn()?;
    let pid = Pid::from_child(&child);
    std::thread::spawn(move || sender.send(Event::Ended(child.wait())));
    let (mut last_signal, mut last_busy) = (None, Instant::now());
    let status = loop {
        match events.recv_timeout(CHECK_INTERVAL) {
            Err(RecvTimeoutError::Timeout) => {
                match guest_command.exit_code().filter(|_| output_is_taken()) {
                    None => last_busy = Instant::now(),
                    Some(_) if last_busy.elapsed() < fault::shortened(MSB_ENDS_IN) => {}
                    Some(code) => {
                        let _ = rustix::process::kill_process(pid, Signal::KILL);
                        // It may have had the terminal in raw mode.
                        if let Some(settings) = &terminal {
                            let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, settings);
                        }
                        let _ = writeln!(io::stderr(), "glassbox: {MSB_STOPPED}");
                        break ExitStatus::from_raw(i32::from(code) << 8);
                    }
                }
            }
            Err(error) => return Err(io::Error::other(error).into()),
            Ok(Event::Ended(status)) => break status?,
            Ok(Event::Signalled(signal)) => {
                last_signal = Some(signal);
                let name = signal_name(signal).unwrap_or("SIGKILL").trim_start_matches("SIG");
                if !guest_command.signal(name) && signal == SIGKILL {
                    let _ = rustix::process::kill_process(pid, Signal::KILL);
                }
            }
        }
    };
    // Its reader may have left first, and the command would run on unrecorded.
    if status.code().is_none_or(|code| code == 1) && guest_command.is_running() {
        guest_command.signal("KILL");
    }
    for denial in log.refusals().unwrap_or_default() {
        reporter.report(Observation::Denied(denial));
    }
    let _ = guest_command.hand_back_folder();
    match (status.code(), last_signal) {
        (Some(1 | 2), None) if !guest_command.has_started() => {
            Err(SandboxError::Vm(format!("the command did not start in {}", machine.record.name)))
        }
        (Some(code), Some(signal)) if code == 128 + signal => Ok(ExitStatus::from_raw(signal)),
        _ => Ok(status),
    }
}

/// If not, `msb` may only be waiting for a slow reader, such as a pager.
fn output_is_taken() -> bool {
    let mut streams = [rustix::stdio::stdout(), rustix::stdio::stderr()]
        .map(|stream| PollFd::from_borrowed_fd(stream, PollFlags::OUT));
    poll(&mut streams, Some(&Timespec::default())) == Ok(streams.len())
}

fn confined(policy: &Policy, machine: &Machine) -> Confined {
    let mut lacking =
        vec!["programs, connections and most refusals inside a VM cannot be seen".into()];
    for path in machine.unmounted_protected_files() {
        lacking.push(format!("{path} is repaired, not refused, until the VM restarts"));
    }
    let network_open = policy.network == Network::Open;
    let enforcement = Enforcement { level: Level::Vm, landlock_abi: 0, network_open, lacking };
    Confined { enforcement, is_watched: false, sees_refusals: false }
}
