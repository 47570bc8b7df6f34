//! Copying bytes between the two terminals.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use glassbox_sys::lock::locked;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, read, retry_on_intr, write};
use rustix::process::Pid;
use rustix::stdio::stdin;
use rustix::termios::{self, LocalModes, OptionalActions, Termios};

use super::Watcher;
use super::echo::Echo;
use super::keys::Keys;
use super::outer::Outer;
use super::overlay::{Overlay, Prompter};

const ECHO_WAIT: Duration = Duration::from_millis(100);
/// By then a shell has started the line's job, or has done the work itself.
const JOB_START: Duration = Duration::from_millis(300);
const BUFFER: usize = 32 << 10;
/// More than a terminal holds. It bounds the wait if something left behind goes on writing.
const MOST_DRAINED: usize = 1 << 20;
/// Some shells give a running job the foreground with no signal.
const FOREGROUND_CHECK: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

pub struct Relay<'r> {
    master: &'r File,
    outer: &'r Outer,
    watcher: &'r dyn Watcher,
    overlay: Option<Overlay<'r>>,
    /// When the last line was submitted and which job read it, until that job is back.
    last_line: Mutex<Option<(Instant, Pid)>>,
    echo: Mutex<Echo>,
    /// Held while output is on its way, so that two readers cannot reorder it.
    output: Mutex<Vec<u8>>,
    stopping: (PipeReader, PipeWriter),
}

impl<'r> Relay<'r> {
    pub fn new(
        master: &'r File,
        outer: &'r Outer,
        watcher: &'r dyn Watcher,
        prompter: Option<&'r dyn Prompter>,
    ) -> io::Result<Self> {
        let (echo, output) = (Mutex::default(), Mutex::new(vec![0; BUFFER]));
        let (overlay, last_line) = (prompter.map(Overlay::new), Mutex::default());
        Ok(Self { master, outer, watcher, overlay, last_line, echo, output, stopping: io::pipe()? })
    }

    pub fn stop(&self) {
        let _ = (&self.stopping.1).write_all(b".");
    }

    /// Whether `descriptor` became ready, or `None` if it is time to stop.
    fn wait(
        &self,
        descriptor: BorrowedFd,
        wanted: PollFlags,
        limit: Option<&Timespec>,
    ) -> Option<bool> {
        let mut events =
            [PollFd::new(&self.stopping.0, PollFlags::IN), PollFd::new(&descriptor, wanted)];
        retry_on_intr(|| poll(&mut events, limit)).ok()?;
        events[0].revents().is_empty().then(|| !events[1].revents().is_empty())
    }

    pub fn copy_size(&self) {
        if let Ok(size) = self.outer.size()
            && self.overlay.as_ref().is_none_or(|overlay| overlay.takes_size(size))
        {
            let _ = termios::tcsetwinsize(self.master, size);
            if locked(&self.echo).resize(size.ws_col, size.ws_row) {
                self.watcher.resized(size.ws_col, size.ws_row);
            }
        }
    }

    pub fn copy_output(&self) {
        while self.wait(self.master.as_fd(), PollFlags::IN, None).is_some()
            && self.pass_output().is_some()
        {}
        self.drain();
    }

    pub fn drain(&self) {
        let mut drained = 0;
        while let Some(count @ 1..) = self.pass_output().filter(|_| drained < MOST_DRAINED) {
            drained += count;
        }
    }

    /// How much there was to pass on, or `None` once nothing has the program's terminal open.
    fn pass_output(&self) -> Option<usize> {
        let (mut buffer, mut screen) =
            (locked(&self.output), self.overlay.as_ref().map(Overlay::screen));
        // A terminal hands over 4 KiB at a time. Passing on all that is ready spares wake-ups.
        let mut filled = 0;
        while filled < buffer.len() {
            match retry_on_intr(|| read(self.master, &mut buffer[filled..])) {
                Ok(count @ 1..) => filled += count,
                _ if filled > 0 => break,
                Err(Errno::AGAIN) => return Some(0),
                _ => return None,
            }
        }
        let bytes = &buffer[..filled];
        // With the window gone the program must still not be left blocked, so this goes on reading.
        self.outer.write(bytes);
        if let Some(mut screen) = screen.take() {
            screen.follow(bytes);
        }
        self.watcher.output(bytes);
        self.announce(|echo| echo.drawn(bytes));
        Some(bytes.len())
    }

    /// Under the lock, so that a line is never announced after the next one's step has begun.
    fn announce(&self, find: impl FnOnce(&mut Echo) -> Option<String>) {
        let mut echo = locked(&self.echo);
        if let Some(line) = find(&mut echo) {
            self.watcher.submitted(&line);
        }
    }

    /// `provisional` holds the modes that the program was given, if they were a prompt's.
    pub fn copy_input(&self, mut provisional: Option<Termios>) -> Option<()> {
        let (mut keys, mut buffer) = (Keys::default(), vec![0; BUFFER]);
        loop {
            if !self.outer.is_raw() {
                self.outer.enter_raw_mode();
            }
            self.look_for_prompt();
            if let Some(overlay) = self.overlay.as_ref().filter(|_| self.outer.is_ours())
                && let Some(replies) = overlay
                    .ask_if_due(self.outer, &|limit| self.wait(stdin(), PollFlags::IN, Some(limit)))
            {
                self.copy_size();
                self.write(&replies)?;
            }
            // Reading from the background would stop the job, though the program may want no input.
            let wanted = if self.outer.is_ours() { PollFlags::IN } else { PollFlags::empty() };
            // Never for ever: bash's `fg` of a running job sends no signal.
            if !self.wait(stdin(), wanted, Some(&FOREGROUND_CHECK))? || !self.outer.is_ours() {
                continue;
            }
            if let Some(given) = provisional.take_if(|_| self.outer.is_raw())
                && termios::tcgetattr(self.master)
                    .is_ok_and(|now| now.local_modes == given.local_modes)
            {
                let _ =
                    termios::tcsetattr(self.master, OptionalActions::Now, &self.outer.original());
            }
            match retry_on_intr(|| read(stdin(), &mut buffer[..])) {
                Ok(count @ 1..) => self.pass_input(&mut keys, &buffer[..count])?,
                Err(Errno::AGAIN) => {}
                _ if termios::tcgetattr(stdin()).is_err() => return self.hang_up(),
                _ => return None,
            }
        }
    }

    fn look_for_prompt(&self) {
        let is_back = |(time, job): &mut (Instant, Pid)| {
            time.elapsed() >= JOB_START && termios::tcgetpgrp(self.master) == Ok(*job)
        };
        if locked(&self.last_line).take_if(is_back).is_some() {
            self.watcher.back_at_prompt();
        }
    }

    /// The window is gone. A program that outlives SIGHUP learns it only from its reads failing.
    fn hang_up(&self) -> Option<()> {
        self.drain();
        self.stop();
        glassbox_sys::spawn::close_in_place(self.master.as_fd()).ok()
    }

    fn pass_input(&self, keys: &mut Keys, mut bytes: &[u8]) -> Option<()> {
        if let Some(overlay) = &self.overlay {
            overlay.follow_input(bytes);
        }
        while !bytes.is_empty() {
            let was_blank = keys.is_blank();
            let submission = keys.read(bytes);
            if was_blank && submission.is_some() {
                // Of several lines that arrive at once, each gets a moment to be echoed.
                self.await_echo(Echo::is_waiting);
            }
            if was_blank && (submission.is_some() || !keys.is_blank()) {
                locked(&self.echo).begin_line();
            }
            let Some(submission) = submission else { return self.write(bytes) };
            let is_secret = termios::tcgetattr(self.master).is_ok_and(|mode| {
                mode.local_modes.contains(LocalModes::ICANON)
                    && !mode.local_modes.contains(LocalModes::ECHO)
            });
            self.write(&bytes[..submission.enter.start])?;
            self.await_echo(|echo| !is_secret && echo.doubts(&submission.line));
            locked(&self.echo).give_up();
            self.watcher.submitting();
            *locked(&self.last_line) =
                termios::tcgetpgrp(self.master).ok().map(|job| (Instant::now(), job));
            self.announce(|echo| {
                echo.submit(if is_secret { String::new() } else { submission.line })
            });
            self.write(&bytes[submission.enter.clone()])?;
            bytes = &bytes[submission.enter.end..];
        }
        Some(())
    }

    fn await_echo(&self, is_awaited: impl Fn(&Echo) -> bool) {
        let deadline = Instant::now() + ECHO_WAIT;
        while is_awaited(&locked(&self.echo)) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn write(&self, mut bytes: &[u8]) -> Option<()> {
        while !bytes.is_empty() {
            match retry_on_intr(|| write(self.master, bytes)) {
                Ok(count) => bytes = &bytes[count..],
                Err(Errno::AGAIN) => drop(self.wait(self.master.as_fd(), PollFlags::OUT, None)?),
                Err(_) => return None,
            }
        }
        Some(())
    }
}
