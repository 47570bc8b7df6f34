//! Running a program on a terminal of its own, so that neither it nor the person can tell.
//!
//! ```text
//! the shell's job:   this process     copies bytes, sizes and signals between the two terminals
//! a new session:     the monitor      leads it, and reports when the program stops or ends
//!                     └─ the program  in the foreground
//! ```
//!
//! The kernel discards Ctrl-Z for a job whose parent is in another session, hence the monitor.

pub(crate) mod echo;
pub(crate) mod keys;
pub mod monitor;
mod outer;
mod overlay;
mod relay;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::mpsc;

use glassbox_model::wire;
use glassbox_sys::channel::Channel;
use glassbox_sys::spawn;
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, OptionalActions};
use signal_hook::consts::{
    SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2, SIGWINCH,
};
use signal_hook::iterator::Signals;

use self::monitor::Report;
use self::outer::Outer;
pub use self::overlay::{Prompt, Prompter};
use self::relay::Relay;

/// Hears what passes through the terminal.
pub trait Watcher: Sync {
    fn output(&self, bytes: &[u8]);
    fn resized(&self, columns: u16, rows: u16);
    /// A line is being submitted. The program gets the Enter once this has returned.
    fn submitting(&self);
    /// The line last submitted, if the terminal echoed it or the program drew it back.
    fn submitted(&self, line: &str);
    /// A moment after a line, the job that read it has the terminal again.
    fn back_at_prompt(&self);
}

#[derive(Debug)]
pub enum StartError {
    /// No terminal could be made. The program has not been started.
    Terminal(io::Error),
    Program(io::Error),
}

/// A program that is running on its terminal.
pub struct Wrapped {
    pub pid: Pid,
    monitor: Child,
    reports: Channel,
    master: File,
    outer: Outer,
    signals: Signals,
}

enum Wake {
    Signal(i32),
    Report(Report),
}

/// Pipes are left as they are, so a program that is given one gets no terminal from us.
pub fn is_wanted() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

fn open_pair() -> io::Result<(OwnedFd, OwnedFd)> {
    let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC)?;
    pty::grantpt(&master)?;
    pty::unlockpt(&master)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let slave = rustix::fs::open(pty::ptsname(&master, Vec::new())?, flags, Mode::empty())?;
    Ok((master, slave))
}

impl Wrapped {
    /// `monitor` must reach [`monitor::run`] with the argument that is added here. The program
    /// inherits its environment and descriptors.
    pub fn start(monitor: Command, argv: &[OsString]) -> Result<Self, StartError> {
        Self::try_start(monitor, argv).map_err(StartError::Terminal)?.map_err(StartError::Program)
    }

    fn try_start(mut command: Command, argv: &[OsString]) -> io::Result<io::Result<Self>> {
        let outer = Outer::new()?;
        let (master, slave) = open_pair()?;
        termios::tcsetattr(&slave, OptionalActions::Now, &outer.original())?;
        termios::tcsetwinsize(&slave, outer.size()?)?;
        rustix::io::ioctl_fionbio(&master, true)?;

        let relayed = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGTSTP];
        let signals = Signals::new(
            relayed
                .into_iter()
                .filter(|&signal| !spawn::is_ignored(signal))
                .chain([SIGWINCH, SIGCONT]),
        )?;
        let (reports, theirs) = Channel::pair()?;
        let number = spawn::pass_descriptor(&mut command, theirs.as_fd());
        command.arg(number.to_string()).stdin(slave.try_clone()?).stdout(slave.try_clone()?);
        if io::stderr().is_terminal() {
            command.stderr(slave);
        }
        let mut monitor = command.spawn()?;
        drop((command, theirs));
        wire::send(&reports, &argv, &[io::stdin().as_fd()])?;
        match wire::receive(&reports)?.map(|(report, _)| report) {
            Some(Report::Started(pid)) => {
                let pid = Pid::from_raw(pid).ok_or(io::ErrorKind::InvalidData)?;
                Ok(Ok(Self { pid, monitor, reports, master: master.into(), outer, signals }))
            }
            Some(Report::NotStarted(errno)) => {
                monitor.wait().map(|_| Err(io::Error::from_raw_os_error(errno)))
            }
            _ => Err(io::Error::other("its monitor did not start")),
        }
    }

    /// Stands between the two terminals until the program ends. Call it from the main thread.
    pub fn attend(
        self,
        watcher: &dyn Watcher,
        prompter: Option<&dyn Prompter>,
    ) -> io::Result<ExitStatus> {
        let Self { pid, mut monitor, reports, master, outer, mut signals } = self;
        let (relay, (wake, wakes)) =
            (Relay::new(&master, &outer, watcher, prompter)?, mpsc::channel());
        let (signal_handle, wake_too, reports) = (signals.handle(), wake.clone(), &reports);
        let provisional = (!outer.is_ours()).then(|| outer.original());
        outer.enter_raw_mode();
        relay.copy_size();
        let ended = std::thread::scope(|scope| {
            scope.spawn(|| relay.copy_input(provisional));
            scope.spawn(|| relay.copy_output());
            let signals = &mut signals;
            scope.spawn(move || {
                signals.forever().try_for_each(|signal| wake.send(Wake::Signal(signal)))
            });
            scope.spawn(move || {
                while let Ok(Some((report, _))) = wire::receive(reports) {
                    let _ = wake_too.send(Wake::Report(report));
                }
                let _ = wake_too.send(Wake::Report(Report::Lost));
            });
            let ended = wakes.iter().find_map(|wake| react(wake, pid, &relay, &outer));
            relay.stop();
            signal_handle.close();
            ended
        });
        drop(outer);
        let monitors = monitor.wait()?;
        Ok(ended.flatten().map_or(monitors, ExitStatus::from_raw))
    }
}

/// Once the program is gone, returns its wait status, if that is known.
fn react(wake: Wake, program: Pid, relay: &Relay, outer: &Outer) -> Option<Option<i32>> {
    match wake {
        Wake::Report(Report::Ended(status)) => return Some(Some(status)),
        Wake::Report(Report::Stopped) => {
            relay.drain();
            outer.restore();
            glassbox_sys::terminal::suspend_own_job();
            outer.enter_raw_mode();
            relay.copy_size();
            // As for any stopped job whose window closes, the hang-up comes before it can read.
            if outer.size().is_err() {
                let _ = kill_process_group(program, Signal::HUP);
            }
            let _ = kill_process_group(program, Signal::CONT);
        }
        Wake::Report(_) => return Some(None),
        Wake::Signal(SIGWINCH) => relay.copy_size(),
        Wake::Signal(SIGCONT) => {
            outer.enter_raw_mode();
            relay.copy_size();
        }
        Wake::Signal(signal) => {
            // A shell sends these two to the whole job.
            let send =
                if matches!(signal, SIGHUP | SIGTSTP) { kill_process_group } else { kill_process };
            let _ = Signal::from_named_raw(signal).map(|signal| send(program, signal));
        }
    }
    None
}
