//! The leader of the program's session, which plays the part of its shell.

use std::ffi::OsString;
use std::io;
use std::os::fd::{OwnedFd, RawFd};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use glassbox_model::wire;
use glassbox_sys::channel::Channel;
use glassbox_sys::{spawn, terminal};
use rustix::io::retry_on_intr;
use rustix::process::{self, Pid, Signal, WaitOptions};
use rustix::stdio::stdin;
use rustix::termios::{self, LocalModes, OptionalActions, Termios};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(super) enum Report {
    Started(i32),
    /// The `errno` of `exec`.
    NotStarted(i32),
    Stopped,
    /// The raw wait status.
    Ended(i32),
    Lost,
}

/// The monitor's whole life. `descriptor` is its channel to the process that started it.
pub fn run(descriptor: RawFd) -> io::Result<()> {
    let caller = Channel(spawn::adopt_descriptor(descriptor)?.into());
    let (request, mut descriptors) = caller.receive()?.ok_or(io::ErrorKind::UnexpectedEof)?;
    let argv: Vec<OsString> = serde_json::from_slice(&request)?;
    let (program, arguments) = argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let outer = descriptors.pop().ok_or(io::ErrorKind::InvalidInput)?;
    let original = termios::tcgetattr(&outer)?;
    process::setsid()?;
    process::ioctl_tiocsctty(stdin())?;
    if !spawn::is_ignored(libc::SIGHUP) {
        // A hang-up is for the program, and this process has to outlive it.
        signal_hook::flag::register(libc::SIGHUP, Arc::new(AtomicBool::new(false)))?;
    }

    let report = |report| wire::send(&caller, &report, &[]);
    let pid = match terminal::as_foreground_job(Command::new(program).args(arguments)).spawn() {
        Ok(child) => Pid::from_child(&child),
        Err(error) => {
            return report(Report::NotStarted(error.raw_os_error().unwrap_or(libc::EINVAL)));
        }
    };
    report(Report::Started(pid.as_raw_nonzero().get()))?;
    let lifeline = Channel(caller.0.try_clone()?);
    let orphaned = std::thread::spawn(move || {
        let _ = lifeline.receive();
        hang_up(pid, &outer, &original);
    });
    while let Some((_, status)) =
        retry_on_intr(|| process::waitpid(Some(pid), WaitOptions::UNTRACED))?
    {
        if status.stopped() {
            let _ = report(Report::Stopped);
            continue;
        }
        // Or the end of this session would hang up on what the program left running.
        let _ = terminal::take_foreground(stdin());
        if report(Report::Ended(status.as_raw())).is_err() {
            let _ = orphaned.join();
        }
        break;
    }
    Ok(())
}

/// The caller was killed: the program has lost its terminal, and the person's may still be raw.
fn hang_up(program: Pid, outer: &OwnedFd, original: &Termios) {
    // A shell that has taken the terminal back keeps its signals on.
    if termios::tcgetattr(outer).is_ok_and(|mode| !mode.local_modes.contains(LocalModes::ISIG)) {
        let _ = termios::tcsetattr(outer, OptionalActions::Now, original);
    }
    for signal in [Signal::HUP, Signal::CONT] {
        let _ = process::kill_process_group(program, signal);
    }
}
