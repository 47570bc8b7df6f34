//! The person's own terminal, which is raw only while the program's job is in its foreground.

use std::io;
use std::sync::{Mutex, MutexGuard};

use glassbox_sys::lock::locked;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr, write};
use rustix::stdio::{stdin, stdout};
use rustix::termios::{self, OptionalActions, Termios, Winsize};

/// Restores the terminal when dropped.
pub struct Outer(Mutex<State>);

struct State {
    original: Termios,
    is_raw: bool,
}

impl Outer {
    pub fn new() -> io::Result<Self> {
        Ok(Self(Mutex::new(State { original: termios::tcgetattr(stdin())?, is_raw: false })))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.0)
    }

    pub fn original(&self) -> Termios {
        self.state().original.clone()
    }

    pub fn size(&self) -> io::Result<Winsize> {
        Ok(termios::tcgetwinsize(stdin())?)
    }

    /// A terminal that does not control this process has no background.
    pub fn is_ours(&self) -> bool {
        termios::tcgetpgrp(stdin()).map_or(true, |group| group == rustix::process::getpgrp())
    }

    /// With the window gone, it drops the bytes.
    pub fn write(&self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            match retry_on_intr(|| write(stdout(), bytes)) {
                Ok(count) => bytes = &bytes[count..],
                Err(Errno::AGAIN) => {
                    let _ = poll(&mut [PollFd::new(&stdout(), PollFlags::OUT)], None);
                }
                Err(_) => break,
            }
        }
    }

    pub fn is_raw(&self) -> bool {
        self.state().is_raw
    }

    pub fn enter_raw_mode(&self) {
        let mut state = self.state();
        if let Some(mut mode) = termios::tcgetattr(stdin()).ok().filter(|_| self.is_ours()) {
            if !state.is_raw {
                state.original = mode.clone();
            }
            mode.make_raw();
            state.is_raw = termios::tcsetattr(stdin(), OptionalActions::Drain, &mode).is_ok();
        }
    }

    pub fn restore(&self) {
        let mut state = self.state();
        if std::mem::take(&mut state.is_raw) && self.is_ours() {
            let _ = termios::tcsetattr(stdin(), OptionalActions::Drain, &state.original);
        }
    }
}

impl Drop for Outer {
    fn drop(&mut self) {
        self.restore();
    }
}
