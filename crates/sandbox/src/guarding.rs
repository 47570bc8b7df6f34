//! A supervisor's use of its [`Guard`]: checks while the command runs, on request, and at its end.

use std::io::{self, PipeReader, PipeWriter};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use glassbox_sys::channel::Channel;
use glassbox_sys::lock::locked;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::Observation;
use crate::protected::{Depth, Guard, PutBack};
use crate::reporter::Reporter;

/// How long a planted file can stay where the person's running tools would load it.
const INTERVAL: Duration = Duration::from_secs(1);
/// Between commands, every folder is looked through once in so many intervals.
const INTERVALS_BETWEEN_WALKS: u32 = 10;

pub struct Guarding {
    guard: Mutex<Guard>,
    reporter: Arc<Reporter>,
    /// The command has ended, and what it left running goes on.
    is_lingering: AtomicBool,
    caller_is_gone: AtomicBool,
}

impl Guarding {
    /// Takes over reading from `caller`. The pipe closes when the caller is gone.
    pub fn start(
        guard: Guard,
        caller: &Channel,
        reporter: Arc<Reporter>,
    ) -> io::Result<(Arc<Self>, PipeReader)> {
        let (is_lingering, caller_is_gone) = Default::default();
        let this = Arc::new(Self { guard: guard.into(), reporter, is_lingering, caller_is_gone });
        let (caller, (is_gone, is_there)) = (Channel(caller.0.try_clone()?), io::pipe()?);
        let shared = this.clone();
        std::thread::Builder::new().spawn(move || shared.watch(&caller, is_there))?;
        Ok((this, is_gone))
    }

    fn watch(&self, caller: &Channel, is_there: PipeWriter) {
        let (interval, mut is_there) = (Timespec::try_from(INTERVAL).ok(), Some(is_there));
        for round in 1.. {
            let mut requests =
                Vec::from_iter(is_there.as_ref().map(|_| PollFd::new(caller, PollFlags::IN)));
            if poll(&mut requests, interval.as_ref()) != Ok(1) {
                let is_due = self.is_lingering() && round % INTERVALS_BETWEEN_WALKS == 0;
                self.check(if is_due { Depth::All } else { Depth::Top });
            } else if let Ok(Some(_)) = caller.receive() {
                #[cfg(target_os = "linux")]
                self.judge_finished_drafts();
                self.check(Depth::All);
                self.reporter.report(Observation::Checked);
            } else {
                self.caller_is_gone.store(true, Ordering::SeqCst);
                is_there = None;
            }
        }
    }

    #[cfg(target_os = "linux")]
    fn judge_finished_drafts(&self) {
        let mut guard = self.guard();
        guard.publish_drafts();
        self.report(guard.reject_drafts(true, self.is_late()));
    }

    /// No brokered write happens while this is held.
    pub fn guard(&self) -> MutexGuard<'_, Guard> {
        locked(&self.guard)
    }

    pub fn is_lingering(&self) -> bool {
        self.is_lingering.load(Ordering::SeqCst)
    }

    /// Whether no step is there to show what is put back.
    pub fn is_late(&self) -> bool {
        self.is_lingering() || self.caller_is_gone.load(Ordering::SeqCst)
    }

    fn check(&self, depth: Depth) {
        let mut guard = self.guard();
        self.report(guard.check(depth, self.is_late()));
    }

    /// The command has ended, and has left processes running.
    pub fn linger(&self) {
        let mut guard = self.guard();
        self.is_lingering.store(true, Ordering::SeqCst);
        self.report(guard.check(Depth::All, false));
    }

    /// The last of the command's processes has ended.
    pub fn finish(&self) {
        let mut guard = self.guard();
        self.report(guard.finish(self.is_late()));
    }

    pub fn report(&self, put_back: Vec<PutBack>) {
        for PutBack { path, remark, removed } in put_back {
            if let Some(warning) = crate::protected::lost_git_settings(&path, &removed) {
                self.reporter.report(Observation::Warning(warning));
            }
            self.reporter.report(Observation::PutBack { path, remark });
        }
    }
}
