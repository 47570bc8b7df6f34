//! What any agent's hooks report.

use std::path::PathBuf;

use glassbox_model::Metadata;

#[derive(Debug)]
pub struct Event {
    pub agent: String,
    pub session: Option<String>,
    pub subagent: Option<String>,
    /// The agent's process.
    pub pid: Option<u32>,
    pub metadata: Metadata,
    /// What was wrong with the report, short of making it unreadable.
    pub gaps: Vec<String>,
    pub kind: EventKind,
}

#[derive(Debug)]
pub enum EventKind {
    SessionStart,
    SessionEnd,
    Prompt(String),
    Before(Call),
    After(Call, Outcome),
    /// A call for which there will be no other report.
    Alone(Call),
    /// These calls have ended, been denied or been interrupted.
    CallsOver(Vec<String>),
    /// The agent or subagent has stopped. If it says, these background tasks are still running.
    Stopped {
        running: Option<Vec<String>>,
    },
    BackgroundEnd {
        call: String,
        exit_code: Option<i32>,
        failed: bool,
    },
}

#[derive(Debug)]
pub struct Call {
    pub id: String,
    pub action: String,
    pub target: String,
    pub summary: String,
    pub metadata: Metadata,
    pub effect: Effect,
}

/// What a call can change in the workspace.
#[derive(Debug, PartialEq)]
pub enum Effect {
    Nothing,
    /// Only this absolute path.
    File(PathBuf),
    Anything,
}

#[derive(Debug, Default)]
pub struct Outcome {
    pub failed: bool,
    pub interrupted: bool,
    pub exit_code: Option<i32>,
    /// Kept only as a size, a hash and findings.
    pub output: String,
    /// The call goes on in the background, as this task.
    pub background: Option<String>,
}
