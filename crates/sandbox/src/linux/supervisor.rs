//! Staying with a command from its start until the last of its processes has ended.

use std::collections::HashSet;
use std::io::{self, PipeReader};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use glassbox_model::Enforcement;
use glassbox_model::wire;
use glassbox_sys::channel::Channel;
use glassbox_sys::presence::Presence;
use glassbox_sys::spawn;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::process::{self, Pid, Signal, WaitOptions};

use super::caches::Overlays;
use super::closed_folders::ClosedFolders;
use super::enter::Progress;
use super::lacking;
use super::launch::{Launched, terminal};
use super::masked_copies::MaskedCopies;
use super::processes::Processes;
use super::relays::Relays;
use super::syscalls::{Authorship, Parts, SyscallHandler};
use crate::guarding::Guarding;
use crate::masked_output::MaskedOutput;
use crate::network::gate::Gate;
use crate::network::opened::trust::TrustFiles;
use crate::plan::{self, Failure, Go, Message, Plan};
use crate::protected::{Guard, ReadOnly};
use crate::reporter::Reporter;
use crate::{Confined, Observation, SandboxHandle};

/// How often a supervisor with nothing to wake it looks for processes that have ended or stopped.
const REAPING_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 250_000_000 };

pub struct Supervisor<'a> {
    caller: &'a Channel,
    pub reporter: Arc<Reporter>,
    pub gate: Arc<Gate>,
    pub trust_files: Option<TrustFiles>,
    pub output: Option<MaskedOutput>,
    pub copies: MaskedCopies,
    pub closed_folders: Option<ClosedFolders>,
    pub processes: Processes,
    pub relays: Relays,
    unwatched: Option<Presence>,
    running: Option<Running>,
    /// Held for as long as any of the command's processes may use them.
    overlays: Overlays,
}

struct Running {
    handler: Arc<SyscallHandler>,
    guarding: Arc<Guarding>,
    caller_is_gone: PipeReader,
    /// With no supervisor to count them, any orphan but these may be the command's.
    earlier_orphans: HashSet<u32>,
}

impl<'a> Supervisor<'a> {
    pub fn new(
        caller: &'a Channel,
        reporter: Arc<Reporter>,
        gate: Arc<Gate>,
        unwatched: Option<Presence>,
    ) -> Self {
        let (processes, overlays, trust_files, output, copies, closed_folders) = Default::default();
        Self {
            caller,
            reporter,
            gate,
            trust_files,
            output,
            copies,
            closed_folders,
            processes,
            relays: Relays::default(),
            unwatched,
            running: None,
            overlays,
        }
    }

    /// Supervises the command until it ends, and returns its wait status.
    pub fn supervise(
        &mut self,
        plan: Plan,
        sandbox: &SandboxHandle,
        command: Launched,
    ) -> Result<i32, Failure> {
        let Launched { pid, process, needs, sockets, relays, overlays, server, watch, progress } =
            command;
        self.overlays = overlays;
        plan::await_go(self.caller)?;
        let job = terminal()
            .and_then(|terminal| rustix::termios::tcgetpgrp(terminal).ok())
            .filter(|group| *group == process::getpgrp());
        self.unwatched.take_if(|_| needs.supervises_sockets());
        let sees_writes = needs.supervised && needs.watches_files;
        let authorship = if sees_writes {
            Authorship::start(&plan, self.processes.clone())
        } else {
            Authorship::default()
        };
        // The terminal's signals are for the command, and its output must end when the command does.
        let _ = process::setsid();
        spawn::release_standard_streams()?;
        let enforcement = Enforcement {
            level: needs.level.into(),
            landlock_abi: needs.landlock_abi,
            network_open: needs.network_open,
            lacking: lacking(needs),
        };
        let confined = Confined::new(enforcement, needs.supervised && plan.audit);
        let started = Message::Started { confined, pid: pid.as_raw_nonzero().get().unsigned_abs() };
        wire::send(self.caller, &started, &[process.as_fd()])?;

        let (areas, journals) = (plan.layout.protected.clone(), plan.journals.clone());
        let guard = if needs.brokered {
            let (mut guard, authorship) =
                (Guard::of_touched_paths(areas, journals), authorship.clone());
            guard.announce = Box::new(move |path| authorship.before_replacing(path));
            guard
        } else {
            let read_only = ReadOnly::at(needs.level.into(), &plan.layout, &[]);
            Guard::of_every_path(areas, journals, read_only)
        };
        let (guarding, caller_is_gone) =
            Guarding::start(guard, self.caller, self.reporter.clone())?;
        authorship.keep_letting_go(guarding.clone());
        let earlier_orphans =
            if needs.supervised { HashSet::new() } else { self.processes.orphans() };
        let handler = SyscallHandler::start(
            plan,
            needs,
            sandbox,
            sockets,
            Parts {
                reporter: self.reporter.clone(),
                gate: self.gate.clone(),
                guarding: guarding.clone(),
                authorship,
                copies: std::mem::take(&mut self.copies),
                closed_folders: self.closed_folders.take(),
                server,
                watch,
            },
        )?;
        for relay in relays {
            let handler = handler.clone();
            self.relays.start(relay, self.gate.clone(), move |seen| handler.note_proxied(seen))?;
        }
        let running = Running { handler, guarding, caller_is_gone, earlier_orphans };
        let running = self.running.insert(running);
        self.output.iter().try_for_each(MaskedOutput::start)?;
        wire::send(&progress, &Go, &[])?;
        if let Some((Progress::Failed(failure), _)) = wire::receive(&progress)? {
            return Err(failure);
        }
        let status = running.wait_for(pid, &process, sandbox, job)?;
        self.output.iter().for_each(MaskedOutput::drain);
        running.handler.report_misses();
        for denial in self.gate.unanswered() {
            self.reporter.report(Observation::Denied(denial));
        }
        let mut lifeline = [PollFd::new(&sandbox.lifeline, PollFlags::IN)];
        if poll(&mut lifeline, Some(&Timespec::default())) == Ok(1) {
            let why = "this command was stopped, because its session has ended";
            self.reporter.report(Observation::Warning(why.into()));
        }
        Ok(status)
    }

    pub fn has_servers(&self) -> bool {
        let has_children = Processes::has_children();
        let has_orphans = |running: &Running| {
            let unknown = || !self.processes.orphans().is_subset(&running.earlier_orphans);
            running.handler.has_processes().unwrap_or_else(unknown)
        };
        has_children || self.running.as_ref().is_some_and(has_orphans)
    }

    /// In a session: goes on answering for the command's servers until they, or the session, end.
    pub fn linger(&self, sandbox: &SandboxHandle, outcome: Result<i32, Failure>) {
        if let Some(running) = &self.running {
            running.handler.settle_drafts(false);
            running.guarding.linger();
            running.handler.linger();
        }
        self.reporter.conclude(outcome);
        // Often it is only git's maintenance, which ends at once.
        let mut interval = Timespec { tv_sec: 0, tv_nsec: 5_000_000 };
        while self.has_servers() && !self.running.iter().any(|it| it.handler.must_stop()) {
            let mut lifeline = [PollFd::new(&sandbox.lifeline, PollFlags::IN)];
            if retry_on_intr(|| poll(&mut lifeline, Some(&interval))) != Ok(0) {
                break;
            }
            interval = REAPING_INTERVAL.min(interval + interval);
        }
        self.finish();
    }

    /// Ends what is left of the command, and then puts protected files back for the last time.
    pub fn finish(&self) {
        if self.has_servers() {
            self.processes.end();
        }
        if let Some(running) = &self.running {
            running.handler.settle_drafts(true);
            running.handler.restore_placeholders();
            running.handler.closed_folders.iter().for_each(ClosedFolders::remove_spares);
            running.handler.copies.remove();
            running.guarding.finish();
            running.handler.authorship.finish(running.guarding.is_late());
        }
    }
}

impl Running {
    fn wait_for(
        &self,
        pid: Pid,
        command: &OwnedFd,
        sandbox: &SandboxHandle,
        job: Option<Pid>,
    ) -> io::Result<i32> {
        loop {
            let mut events =
                [command.as_fd(), self.caller_is_gone.as_fd(), sandbox.lifeline.as_fd()]
                    .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
            retry_on_intr(|| poll(&mut events, Some(&REAPING_INTERVAL)))?;
            if events[1..].iter().any(|it| !it.revents().is_empty()) || self.handler.must_stop() {
                let _ = process::pidfd_send_signal(command, Signal::KILL);
            }
            while let Ok(Some((ended, status))) =
                process::wait(WaitOptions::NOHANG | WaitOptions::UNTRACED)
            {
                match (status.stopping_signal(), job) {
                    _ if ended != pid => {}
                    (None, _) => return Ok(status.as_raw()),
                    // An editor suspends its own group, of which it can reach only the confined part.
                    (Some(libc::SIGTSTP | libc::SIGSTOP), Some(job)) => {
                        process::kill_process_group(job, Signal::TSTP).unwrap_or(())
                    }
                    _ => {}
                }
            }
        }
    }
}
