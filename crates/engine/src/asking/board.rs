//! A session's open questions: joining those that belong together, and turning away a flood.

use std::collections::HashSet;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};

use glassbox_protocol::{Answer, Question, Subject, Wanted};
use glassbox_sandbox::Grant;
use glassbox_sys::lock::locked;
use jiff::Timestamp;
use uuid::Uuid;

/// As many as a person takes in at a glance.
pub const MOST_WANTED: usize = 5;
const MOST_OPEN: usize = 4;
/// After so many refusals in a row, nothing is asked for a while.
const MOST_REFUSED: u32 = 3;
const PAUSE_AFTER_REFUSALS: Duration = Duration::from_secs(60);
/// After a question that nobody answered, unless the person comes back sooner.
const ABSENCE: Duration = Duration::from_secs(5 * 60);
/// How long a new question takes in others before it is shown.
const GATHERING: Duration = Duration::from_millis(250);
/// The dashboard and `allow` look more often than this.
const WATCHER_GONE: Duration = Duration::from_secs(4);
const RECHECK: Duration = Duration::from_millis(250);

/// Who could answer.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    /// The person at the terminal of a `run`.
    Terminal,
    /// Anyone who has the dashboard or `glassbox allow` open.
    Watchers,
    Nobody,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Answered(Answer),
    Unanswered,
    NotAsked,
}

pub struct Posting {
    pub command: Option<String>,
    pub program: Option<String>,
    pub subject: Subject,
    pub patience: Duration,
    /// If not, it can still share the answer to an open question.
    pub may_ask: bool,
}

pub struct Open {
    pub question: Question,
    posted: Instant,
    deadline: Instant,
    /// From then on it never changes, so a yes is to what was seen.
    is_shown: bool,
    /// Each who waits for it holds this too.
    outcome: Arc<OnceLock<Outcome>>,
}

pub struct Board {
    audience: Audience,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    open: Vec<Open>,
    /// Those whose answers are being carried out.
    answering: Vec<(Subject, Arc<OnceLock<Outcome>>)>,
    refused: HashSet<Grant>,
    /// How many questions in a row were refused, and when the last was.
    refusals: Option<(u32, Instant)>,
    unanswered_at: Option<Instant>,
    watched_at: Option<Instant>,
    is_closed: bool,
}

impl Outcome {
    pub fn is_yes(self) -> bool {
        matches!(self, Self::Answered(Answer::Yes | Answer::Always))
    }
}

impl Board {
    pub(super) fn new(audience: Audience) -> Self {
        Self { audience, state: Mutex::default(), changed: Condvar::new() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }

    pub fn has_terminal(&self) -> bool {
        self.audience == Audience::Terminal
    }

    fn has_audience(&self, state: &State) -> bool {
        match self.audience {
            Audience::Terminal => true,
            Audience::Watchers => state.watched_at.is_some_and(|it| it.elapsed() < WATCHER_GONE),
            Audience::Nobody => false,
        }
    }

    pub(super) fn is_attended(&self) -> bool {
        let state = self.state();
        self.has_audience(&state) && state.unanswered_at.is_none_or(|it| it.elapsed() > ABSENCE)
    }

    /// The person has pressed a key.
    pub fn note_presence(&self) {
        self.state().unanswered_at = None;
    }

    /// As [`Self::show`], for the dashboard or `allow`.
    pub fn watch(&self) -> Vec<Question> {
        let mut state = self.state();
        if state.watched_at.replace(Instant::now()).is_none_or(|it| it.elapsed() > WATCHER_GONE) {
            state.unanswered_at = None;
        }
        drop(state);
        self.show()
    }

    /// The open questions, oldest first.
    pub fn show(&self) -> Vec<Question> {
        let mut shown = Vec::new();
        for open in self.state().open.iter_mut().filter(|it| it.posted.elapsed() >= GATHERING) {
            open.is_shown = true;
            shown.push(open.question.clone());
        }
        shown
    }

    /// The session is ending, so nothing may wait any longer.
    pub fn close(&self) {
        let mut state = self.state();
        state.is_closed = true;
        for open in state.open.drain(..) {
            let _ = open.outcome.set(Outcome::NotAsked);
        }
        self.changed.notify_all();
    }

    /// Takes a question off the board, to be [settled](Self::settle).
    pub(super) fn take(&self, id: Uuid, answer: Answer) -> Option<Open> {
        let mut state = self.state();
        let takes_it = |open: &Open| {
            let mut choices = open.question.choices().iter();
            open.question.id == id && choices.any(|(choice, _)| *choice == answer)
        };
        let at = state.open.iter().position(takes_it)?;
        let open = state.open.remove(at);
        state.answering.push((open.question.subject.clone(), open.outcome.clone()));
        Some(open)
    }

    pub(super) fn settle(&self, Open { question, outcome, .. }: Open, answer: Answer) {
        let mut state = self.state();
        let _ = outcome.set(Outcome::Answered(answer));
        state.answering.retain(|(_, outcome)| outcome.get().is_none());
        state.refusals =
            (answer == Answer::No).then(|| (state.refusals_in_a_row() + 1, Instant::now()));
        if answer == Answer::No {
            state.refused.extend(question.subject.grants());
        }
        if state.refusals_in_a_row() >= MOST_REFUSED {
            for open in state.open.drain(..) {
                let _ = open.outcome.set(Outcome::NotAsked);
            }
        }
        self.changed.notify_all();
    }

    /// Waits for the outcome. One of those who waited in vain also gets the question, to record.
    pub(super) fn post(
        &self,
        posting: Posting,
        is_granted: &dyn Fn() -> bool,
    ) -> (Outcome, Option<Question>) {
        // The question that it joins may have longer to go.
        let own_deadline = Instant::now() + posting.patience + RECHECK;
        let outcome = match self.state().place(posting) {
            Ok(outcome) => outcome,
            Err(outcome) => return (outcome, None),
        };
        loop {
            let waited =
                self.changed.wait_timeout_while(self.state(), RECHECK, |_| outcome.get().is_none());
            drop(waited);
            let is_moot = outcome.get().is_none() && is_granted();
            let mut state = self.state();
            if let Some(outcome) = outcome.get() {
                return (*outcome, None);
            }
            let Some(at) = state.open.iter().position(|it| Arc::ptr_eq(&it.outcome, &outcome))
            else {
                continue;
            };
            if is_moot {
                drop(outcome);
                if Arc::strong_count(&state.open[at].outcome) == 1 {
                    state.open.remove(at);
                }
                return (Outcome::Answered(Answer::Yes), None);
            } else if Instant::now() >= state.open[at].deadline || !self.has_audience(&state) {
                let _ = outcome.set(Outcome::Unanswered);
                state.unanswered_at = Some(Instant::now());
                self.changed.notify_all();
                return (Outcome::Unanswered, Some(state.open.remove(at).question));
            } else if Instant::now() >= own_deadline {
                return (Outcome::Unanswered, None);
            }
        }
    }
}

impl State {
    fn refusals_in_a_row(&self) -> u32 {
        let recent = self.refusals.filter(|(_, last)| last.elapsed() < PAUSE_AFTER_REFUSALS);
        recent.map_or(0, |(count, _)| count)
    }

    /// Where the outcome will be. The error is one that needs no wait.
    fn place(&mut self, mut posting: Posting) -> Result<Arc<OnceLock<Outcome>>, Outcome> {
        if let Subject::Grants { wanted, .. } = &mut posting.subject {
            wanted.retain(|it| !self.refused.contains(&it.grant));
            if wanted.is_empty() {
                return Err(Outcome::Answered(Answer::No));
            }
        }
        let Posting { command, program, subject, patience, may_ask } = posting;
        let open = self.open.iter().map(|it| (&it.question.subject, &it.outcome));
        let mut all =
            open.chain(self.answering.iter().map(|(subject, outcome)| (subject, outcome)));
        if let Some((_, outcome)) = all.find(|(known, _)| includes(known, &subject)) {
            return Ok(outcome.clone());
        }
        if !may_ask || self.refusals_in_a_row() >= MOST_REFUSED || self.is_closed {
            return Err(Outcome::NotAsked);
        }
        for open in self.open.iter_mut().filter(|it| !it.is_shown && it.question.command == command)
        {
            if merge(&mut open.question.subject, &subject) {
                open.question.program.take_if(|known| Some(&*known) != program.as_ref());
                return Ok(open.outcome.clone());
            }
        }
        if self.open.len() >= MOST_OPEN {
            return Err(Outcome::NotAsked);
        }
        let (posted, outcome) = (Instant::now(), Arc::new(OnceLock::new()));
        let expires = Timestamp::now().saturating_add(patience).unwrap_or(Timestamp::MAX);
        let question = Question { id: Uuid::new_v4(), command, program, subject, expires };
        let deadline = posted + patience;
        self.open.push(Open {
            question,
            posted,
            deadline,
            is_shown: false,
            outcome: outcome.clone(),
        });
        Ok(outcome)
    }
}

fn includes(known: &Subject, new: &Subject) -> bool {
    let is_known = |Wanted { grant, .. }: &Wanted| known.grants().contains(grant);
    known == new || (!new.wanted().is_empty() && new.wanted().iter().all(is_known))
}

/// Whether `more` could be made part of `subject`.
fn merge(subject: &mut Subject, more: &Subject) -> bool {
    match (subject, more) {
        (
            Subject::Grants { wanted, needs_restart },
            Subject::Grants { wanted: new, needs_restart: also },
        ) if needs_restart == also && wanted.len() + new.len() <= MOST_WANTED => {
            wanted.extend(new.iter().cloned());
            true
        }
        _ => false,
    }
}
