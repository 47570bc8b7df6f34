//! Tells the caller what was seen: each thing once, and only so many.

use std::collections::HashSet;
use std::sync::Mutex;

use glassbox_model::wire;
use glassbox_sys::channel::Channel;
use glassbox_sys::lock::locked;

use crate::Observation;
use crate::plan::{Failure, Message};

/// Counted apart, so that a flood of programs cannot crowd out a refusal.
const MOST_PROGRAMS: usize = 10_000;
const MOST_OTHERS: usize = 1_000;

pub struct Reporter {
    audit: bool,
    spans_steps: bool,
    state: Mutex<State>,
}

struct State {
    caller: Option<Channel>,
    programs: usize,
    seen: [HashSet<String>; 3],
    warnings: HashSet<String>,
    overflowed: bool,
}

impl State {
    fn send(&self, observation: Observation) {
        if let Some(caller) = &self.caller {
            let _ = wire::send(caller, &Message::Observed(observation), &[]);
        }
    }
}

impl Reporter {
    pub fn new(caller: Channel, audit: bool, spans_steps: bool) -> Self {
        Self {
            audit,
            spans_steps,
            state: Mutex::new(State {
                caller: Some(caller),
                programs: 0,
                seen: Default::default(),
                warnings: Default::default(),
                overflowed: false,
            }),
        }
    }

    pub fn report(&self, observation: Observation) {
        let is_unique = matches!(observation, Observation::Started(_));
        self.report_as(
            if is_unique { String::new() } else { format!("{observation:?}") },
            observation,
        );
    }

    /// Observations with the same `key` are reported once.
    pub fn report_as(&self, key: String, mut observation: Observation) {
        let mut state = locked(&self.state);
        let kind = match observation {
            Observation::Started(_) | Observation::Overflow => None,
            Observation::Denied(_) => Some(0),
            Observation::RoutineDenial => Some(1),
            Observation::Connected(_)
            | Observation::Requested(_)
            | Observation::ReadPlaceholders(_) => Some(2),
            Observation::Warning(_) if !self.spans_steps && !state.warnings.insert(key.clone()) => {
                return;
            }
            // These tell of enforcement, which neither a limit nor `audit` may hide.
            Observation::PutBack { .. } | Observation::Warning(_) | Observation::Checked => {
                return state.send(observation);
            }
        };
        state.programs += usize::from(kind.is_none());
        let is_of_a_step = matches!(
            observation,
            Observation::Started(_)
                | Observation::Denied(_)
                | Observation::Connected(_)
                | Observation::Requested(_)
        );
        if self.spans_steps && is_of_a_step {
            // The caller sorts these into steps, and has limits of its own.
        } else if kind
            .map_or(state.programs > MOST_PROGRAMS, |kind| state.seen[kind].len() >= MOST_OTHERS)
        {
            if std::mem::replace(&mut state.overflowed, true) {
                return;
            }
            observation = Observation::Overflow;
        } else if kind.is_some_and(|kind| !state.seen[kind].insert(key)) {
            return;
        }
        // The command cannot see that such an edit was refused, so the caller has to fail it.
        let fails_command = matches!(&observation, Observation::Denied(it) if it.hint.starts_with(crate::secrets::EDIT_HINT));
        if self.audit || fails_command {
            state.send(observation);
        }
    }

    /// Sends the last message.
    pub fn conclude(&self, outcome: Result<i32, Failure>) {
        if let Some(caller) = locked(&self.state).caller.take() {
            let _ = wire::send(&caller, &outcome.map_or_else(Message::Failed, Message::Ended), &[]);
        }
    }
}
