//! The programs and connections of this process's descendants, as the kernel reports them.
//!
//! Tracing takes `cap_bpf` and `cap_perfmon` on Linux, and root on macOS. The privilege goes to a
//! helper that does nothing else.

#[cfg(any(target_os = "macos", test))]
mod eslogger;
#[cfg_attr(target_os = "macos", path = "helper_macos.rs")]
pub mod helper;
pub mod privilege;
#[cfg(target_os = "linux")]
mod probes;

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use glassbox_model::wire;
use glassbox_model::{Connection, Process};
use glassbox_sys::channel::Channel;
use glassbox_sys::lock::locked;
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

const PATIENCE: Duration = Duration::from_secs(10);

/// Nanoseconds on the clock that [`TraceEvent::born`] uses.
pub fn now() -> u64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec.unsigned_abs() * 1_000_000_000 + time.tv_nsec.unsigned_abs()
}

/// Its text is not redacted.
#[derive(Debug, Serialize, Deserialize)]
pub struct TraceEvent {
    /// When the process that did it was forked.
    pub born: u64,
    pub what: Traced,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Traced {
    Started(Process),
    Connected(Connection),
}

#[derive(Serialize, Deserialize)]
enum Message {
    Ready,
    Failed(String),
    Seen(TraceEvent),
    /// Everything up to the request has been sent. So many events have been lost in all.
    Flushed {
        lost: u64,
    },
}

/// A helper that is loading its programs.
pub struct Starting {
    helper: Child,
    channel: Channel,
}

/// Tracing ends when this is dropped.
pub struct Tracer {
    helper: Child,
    channel: Channel,
    flushes: Mutex<Flushes>,
}

/// The helper answers each request for a flush in turn, even one that was given up on.
struct Flushes {
    answers: mpsc::Receiver<u64>,
    unanswered: usize,
}

impl Flushes {
    /// The answer to a request that has just been sent.
    fn await_newest(&mut self, patience: Duration) -> Option<u64> {
        self.unanswered += 1;
        loop {
            let lost = self.answers.recv_timeout(patience).ok()?;
            self.unanswered -= 1;
            if self.unanswered == 0 {
                return Some(lost);
            }
        }
    }
}

impl Starting {
    pub fn new(helper: &Path) -> io::Result<Self> {
        let (channel, theirs) = Channel::pair()?;
        let mut command = Command::new(helper);
        // Out of reach of the terminal's signals.
        command.process_group(0).env_clear().current_dir("/");
        let helper = command
            .stdin(OwnedFd::from(theirs.0))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { helper, channel })
    }

    /// Every process that is started after this has returned is traced.
    pub fn ready(
        mut self,
        mut take: impl FnMut(TraceEvent) + Send + 'static,
    ) -> io::Result<Tracer> {
        self.channel.0.set_read_timeout(Some(PATIENCE))?;
        let greeting = wire::receive(&self.channel);
        if !matches!(greeting, Ok(Some((Message::Ready, _)))) {
            let _ = self.helper.kill().and_then(|()| self.helper.wait());
            return Err(match greeting? {
                Some((Message::Failed(why), _)) => io::Error::other(why),
                _ => io::Error::other("the helper ended unexpectedly"),
            });
        }
        self.channel.0.set_read_timeout(None)?;
        let (incoming, (flush, answers)) = (Channel(self.channel.0.try_clone()?), mpsc::channel());
        std::thread::spawn(move || {
            while let Ok(Some((message, _))) = wire::receive(&incoming) {
                match message {
                    Message::Seen(event) => take(event),
                    Message::Flushed { lost } => drop(flush.send(lost)),
                    _ => {}
                }
            }
        });
        let flushes = Mutex::new(Flushes { answers, unanswered: 0 });
        Ok(Tracer { helper: self.helper, channel: self.channel, flushes })
    }
}

impl Tracer {
    /// Waits until all that has happened has been handed over. Returns how many events have been
    /// lost since tracing began, or `None` if the helper has gone.
    pub fn flush(&self) -> Option<u64> {
        let mut flushes = locked(&self.flushes);
        self.channel.send(&[], &[]).ok()?;
        flushes.await_newest(PATIENCE)
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        let _ = self.channel.0.shutdown(std::net::Shutdown::Both);
        // Unloading takes the kernel a while, which no one need wait for.
        let _ = self.helper.try_wait();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_answer_does_not_pass_for_the_next() {
        let (helper, answers) = mpsc::channel();
        let mut flushes = Flushes { answers, unanswered: 0 };
        assert_eq!(flushes.await_newest(Duration::ZERO), None);
        helper.send(1).unwrap();
        helper.send(2).unwrap();
        assert_eq!(flushes.await_newest(Duration::ZERO), Some(2));
    }
}
