//! Asking on behalf of an agent that is confined whole, whose commands no wrapper tells apart.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use glassbox_engine::MOST_REFUSALS_SHOWN;
use glassbox_engine::asking::Origin;
use glassbox_model::Denial;
use glassbox_observe::kernel;
use glassbox_protocol::{Confinement, Refused};
use glassbox_sandbox::{Grant, Program};
use glassbox_sys::lock::locked;

use super::recorder::Recorder;

const MOST_REMEMBERED: usize = 200;
/// The kernel gives a process's age in steps of this size.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// The calls that the agent has made, or the lines typed at a shell.
#[derive(Default)]
pub struct Commands {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Each with the time at which it began, oldest first.
    recent: VecDeque<(u64, Option<String>)>,
    /// The newest is a typed line, and the shell is back at its prompt.
    has_ended: bool,
    is_stopped: bool,
}

impl Commands {
    pub fn begin(&self, text: Option<String>) {
        let mut state = locked(&self.state);
        if state.recent.len() == MOST_REMEMBERED {
            state.recent.pop_front();
        }
        state.recent.push_back((kernel::now(), text));
    }

    /// A typed line is known only once it has been shown.
    pub fn name_newest(&self, text: &str) {
        if let Some((_, name)) = locked(&self.state).recent.back_mut() {
            name.get_or_insert(text.into());
        }
    }

    pub fn end_newest(&self) {
        locked(&self.state).has_ended = true;
        self.changed.notify_all();
    }

    pub fn stop(&self) {
        locked(&self.state).is_stopped = true;
        self.changed.notify_all();
    }

    fn at(&self, time: u64) -> Option<(u64, Option<String>)> {
        locked(&self.state).recent.iter().rfind(|(began, _)| *began <= time).cloned()
    }

    /// `false` if the session has ended instead.
    fn await_end(&self) -> bool {
        let waited =
            self.changed.wait_while(locked(&self.state), |it| !it.has_ended && !it.is_stopped);
        let mut state = waited.unwrap_or_else(PoisonError::into_inner);
        state.has_ended = false;
        !state.is_stopped
    }
}

impl Recorder<'_> {
    /// `None` for the agent's own traffic, such as its telemetry, which is worth no question.
    pub(super) fn origin_of(&self, program: Option<&Program>) -> Option<Origin> {
        let age = program.map_or(Duration::ZERO, |it| it.age.saturating_sub(CLOCK_TICK));
        let program = program.map(|it| it.name.clone());
        match self.commands.at(kernel::now().saturating_sub(age.as_nanos() as u64)) {
            None if self.is_wired => None,
            found => Some(Origin { command: found.and_then(|(_, text)| text), program }),
        }
    }

    /// For a shell. Returns when the session ends.
    pub(super) fn ask_after_typed_commands(&self) {
        while self.commands.await_end() {
            self.activity.check_protected_files();
            if let Some((began, text)) = self.commands.at(u64::MAX) {
                self.ask(self.refused_since(began, text), Duration::MAX);
            }
        }
    }

    pub(super) fn refused_since(&self, time: u64, command: Option<String>) -> Option<Refused> {
        let seen =
            (self.confinement == Confinement::Whole).then(|| self.activity.peek_since(time))?;
        let offers = Grant::offered_for(&seen.details);
        Some(Refused { source: self.source.clone(), command, offers, repaired: seen.repaired })
    }

    /// The command's own error says nothing of the sandbox, and the model would look for a way round.
    pub(super) fn hints_since(&self, time: u64) -> Option<String> {
        let seen =
            (self.confinement == Confinement::Whole).then(|| self.activity.peek_since(time))?;
        let denied = seen.details.denied.unwrap_or_default();
        let hints: Vec<_> =
            denied.iter().take(MOST_REFUSALS_SHOWN).map(Denial::for_a_model).collect();
        (!hints.is_empty()).then(|| hints.join("\n"))
    }

    /// Returns what to tell the model.
    pub(super) fn ask(&self, refused: Option<Refused>, most: Duration) -> Option<String> {
        let notes = self.asker?.ask_about(&refused?, most).notes;
        (!notes.is_empty()).then(|| format!("Glassbox: {}", notes.join(" ")))
    }
}
