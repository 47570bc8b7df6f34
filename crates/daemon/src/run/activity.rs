//! What the kernel or the sandbox has seen of an agent, until a step takes it.

use std::collections::HashSet;
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use glassbox_model::Process;
use glassbox_observe::kernel::{self, TraceEvent, Traced, Tracer};
use glassbox_protocol::Observed;
use glassbox_sandbox::{Confined, Observation};
use glassbox_sys::channel::Channel;
use glassbox_sys::lock::locked;

const MOST_HELD: usize = 50_000;
/// Under a hook's own limit.
const CHECK_WAIT: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct Activity {
    own_program: String,
    /// The shell command by which the agent calls its hook.
    hook_line: Option<String>,
    tracer: OnceLock<Tracer>,
    /// With the channel on which its sandbox is asked to check protected files.
    confined: OnceLock<(Confined, Channel)>,
    checked: Condvar,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    /// Each with the birth of the process that did it or, failing that, the time of the report.
    unclaimed: Vec<(u64, Observation)>,
    /// How many checks of protected files have been asked for, and how many made.
    checks_asked: u64,
    checks_made: u64,
    has_overflowed: bool,
    dropped: u64,
    lost_so_far: u64,
}

impl Activity {
    pub fn new(own_program: String, hook_line: Option<String>) -> Self {
        Self { own_program, hook_line, ..Self::default() }
    }

    fn held(&self) -> MutexGuard<'_, Held> {
        locked(&self.held)
    }

    pub fn traced_by(&self, tracer: Tracer) {
        let _ = self.tracer.set(tracer);
    }

    pub fn confined_as(&self, confined: Confined, sandbox: Channel) {
        let _ = self.confined.set((confined, sandbox));
    }

    /// Has the sandbox put back protected files now, so that the step which changed them shows it.
    pub(super) fn check_protected_files(&self) {
        let Some((_, sandbox)) = self.confined.get() else { return };
        let mut held = self.held();
        if sandbox.send(&[], &[]).is_ok() {
            held.checks_asked += 1;
            let own = held.checks_asked;
            drop(self.checked.wait_timeout_while(held, CHECK_WAIT, |held| held.checks_made < own));
        }
    }

    pub fn is_watching(&self) -> bool {
        self.tracer.get().is_some()
    }

    pub fn note_traced(&self, TraceEvent { born, what }: TraceEvent) {
        self.note(
            born,
            match what {
                Traced::Started(process) => Observation::Started(process),
                Traced::Connected(connection) => Observation::Connected(connection),
            },
        );
    }

    pub fn note_confined(&self, observation: Observation) {
        self.note(kernel::now(), observation);
    }

    fn note(&self, time: u64, observation: Observation) {
        let mut held = self.held();
        match observation {
            Observation::Started(process) if self.is_our_own(&process) => {}
            Observation::Checked => {
                held.checks_made += 1;
                self.checked.notify_all();
            }
            Observation::ReadPlaceholders(_) => {}
            Observation::Overflow => held.has_overflowed = true,
            _ if held.unclaimed.len() >= MOST_HELD => held.dropped += 1,
            _ => held.unclaimed.push((time, observation)),
        }
    }

    fn is_our_own(&self, Process { program, argv }: &Process) -> bool {
        let mut words = argv.get(1..).unwrap_or_default();
        while let [flag, _, rest @ ..] = words
            && ["--data-dir", "--workspace"].contains(&flag.as_str())
        {
            words = rest;
        }
        let is_plumbing =
            matches!(words.first().map(String::as_str), Some("hook" | "internal" | "shell"))
                && std::fs::canonicalize(program)
                    .is_ok_and(|file| file == std::path::Path::new(&self.own_program));
        let is_hook_line = |line: &str| {
            Some(line.trim_end_matches(" || true").trim_end_matches(" || exit 2"))
                == self.hook_line.as_deref()
        };
        is_plumbing
            || matches!(&argv[..], [shell, flag, line] if shell.ends_with("sh") && matches!(&**flag, "-c" | "-lc") && is_hook_line(line))
    }

    /// As [`Self::take_since`], leaving it to be taken.
    pub fn peek_since(&self, time: u64) -> Observed {
        let mut observed = Observed::default();
        for (_, observation) in self.held().unclaimed.iter().filter(|(born, _)| *born >= time) {
            observed.note(observation.clone());
        }
        observed
    }

    /// Takes what processes born since `time` have done. Older ones are the agent and its servers.
    pub fn take_since(&self, time: u64) -> Observed {
        let lost = self.tracer.get().map(Tracer::flush);
        let mut observed = match (self.confined.get(), lost) {
            (Some((confined, _)), _) => Observed::of(confined),
            (None, Some(_)) => Observed::traced(),
            (None, None) => return Observed::default(),
        };
        let (mut held, mut addresses, mut denials) = (self.held(), HashSet::new(), HashSet::new());
        let taken: Vec<_> = held.unclaimed.extract_if(.., |(born, _)| *born >= time).collect();
        for (_, observation) in taken {
            let is_new = match &observation {
                Observation::Connected(connection) => addresses.insert(connection.clone()),
                Observation::Denied(denial) => denials.insert(denial.clone()),
                _ => true,
            };
            if is_new {
                observed.note(observation);
            }
        }
        observed.is_partial |= lost == Some(None) || held.has_overflowed;
        let lost = lost.flatten().unwrap_or(held.lost_so_far);
        observed.lost = std::mem::take(&mut held.dropped)
            + lost.saturating_sub(std::mem::replace(&mut held.lost_so_far, lost));
        observed
    }
}
