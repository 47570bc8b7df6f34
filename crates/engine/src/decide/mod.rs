//! What to do about a hook's event. Nothing here reads a file or a clock.

use glassbox_agents::Agent;
use glassbox_model::ReceiptId;
use glassbox_protocol::{Call, Confinement, Effect, EventKind, HookCall, Reach};

#[cfg(test)]
mod tests;

/// All that is known of a session when one of its hooks is called.
#[derive(Clone)]
pub struct State {
    pub agent: &'static dyn Agent,
    /// What the `run` that started the agent confines.
    pub run: Confinement,
    pub has_sandbox_flag: bool,
    /// The settings ask for the sandbox.
    pub is_enabled: bool,
    /// Whether commands go through the wrapper now, if the agent's plugin can tell.
    pub is_wrapped: Option<bool>,
    /// The wrapper was set up when the conversation began.
    pub began_wrapped: bool,
    /// The step that has escaped the sandbox, if one has. The error is why there is no telling.
    pub breach: Result<Option<ReceiptId>, String>,
    /// A setting of the project's that gives hooks an environment which they cannot rely on.
    pub steering: Option<String>,
    /// Why the `run` that started the agent cannot be told.
    pub run_problem: Option<String>,
    /// Why there is no workspace.
    pub workspace_problem: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Situation<'s> {
    Event(&'s EventKind),
    /// The hook has failed, crashed or run out of time.
    Failure(Stage),
}

/// How far a hook has come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// Its input is not understood yet, so it may be a call that waits for a check.
    Reading,
    Checking,
    Recording,
}

#[derive(Debug, PartialEq)]
pub enum Decision {
    /// Record the event, or the failure, and let the agent go on.
    Record,
    /// The hook is inside the sandbox, so only `run` can record for it.
    LeaveToRun,
    /// The call goes ahead if the policy allows its paths and hosts.
    CheckPolicy,
    /// With the reason.
    Deny(String),
}

impl State {
    /// As far as the hook's own process knows. What is stored can only switch the sandbox on.
    pub fn of(agent: &'static dyn Agent, call: &HookCall) -> Self {
        Self {
            agent,
            run: call.run().map_or(Confinement::None, |run| run.confinement),
            has_sandbox_flag: call.has_sandbox_flag,
            is_enabled: false,
            is_wrapped: call.input.is_wrapped,
            began_wrapped: false,
            breach: Err("its history has not been read".into()),
            steering: call.steering.clone(),
            run_problem: call.run.as_ref().err().cloned(),
            workspace_problem: call.workspace_problem.clone(),
        }
    }

    pub fn confinement(&self) -> Confinement {
        // A project that sets variables could pretend that a `run` confines the whole agent.
        let may_be_forged = self.has_sandbox_flag && self.steering.is_some();
        if self.run == Confinement::Whole && !may_be_forged {
            Confinement::Whole
        } else if self.run != Confinement::None
            || self.has_sandbox_flag
            || self.is_enabled
            || self.began_wrapped
            || self.is_wrapped == Some(true)
        {
            Confinement::Commands
        } else {
            Confinement::None
        }
    }
}

pub fn decide(state: &State, situation: Situation) -> Decision {
    match (state.confinement(), situation) {
        (Confinement::Whole, _) => Decision::LeaveToRun,
        (Confinement::None, _) => Decision::Record,
        (_, Situation::Event(EventKind::Before(call))) => decide_call(state, call),
        (_, Situation::Failure(Stage::Reading | Stage::Checking)) => {
            Decision::Deny("Glassbox could not check this call, so it did not run".into())
        }
        (_, Situation::Event(_) | Situation::Failure(Stage::Recording)) => Decision::Record,
    }
}

fn decide_call(state: &State, call: &Call) -> Decision {
    if let Some(why) = why_nothing_can_run(state) {
        return Decision::Deny(why);
    }
    let is_wrapped =
        state.is_wrapped.unwrap_or(state.began_wrapped || state.run == Confinement::Commands);
    match (&call.reach, &call.effect, &state.workspace_problem) {
        (Reach::Nothing, Effect::Nothing | Effect::Anything, _) => Decision::Record,
        (.., Some(problem)) => {
            Decision::Deny(format!("{problem}; start the agent in a project's folder"))
        }
        // The wrapper holds it to the policy.
        (Reach::Runs(_), ..) if is_wrapped => Decision::Record,
        (Reach::Runs(_), ..) => Decision::Deny(
            "this session began without the sandbox's wrapper; start a new one".into(),
        ),
        _ => Decision::CheckPolicy,
    }
}

fn why_nothing_can_run(state: &State) -> Option<String> {
    if state.agent.wrapper().is_none() {
        return Some(format!(
            "the sandbox is on, and holds this agent only if it is started with `glassbox run --sandbox -- {}`",
            state.agent.program()
        ));
    }
    if let Some(problem) = &state.run_problem {
        return Some(format!("{problem}; the user should start a new session"));
    }
    match (&state.breach, &state.steering) {
        (Ok(Some(step)), _) => Some(format!(
            "step {step} of this session ran outside the sandbox; the user should look at it, and start a new session"
        )),
        (Err(error), _) => Some(format!(
            "there is no telling whether this session has kept to the sandbox ({error}); if that lasts, the user should run `glassbox doctor` and start a new one"
        )),
        (_, Some(steering)) => {
            Some(format!("{steering}, which could undo the sandbox; the user has to remove that"))
        }
        (Ok(None), None) => None,
    }
}
