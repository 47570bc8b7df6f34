//! How a step went, as both a timeline and the details tell it.

use glassbox_history::git;
use glassbox_ledger::Entry;
use glassbox_model::{Body, Finding, ReceiptId, RelPath, Risk, Step, action};
use glassbox_repo::Contents;
use glassbox_triage::label;
use schemars::JsonSchema;
use serde::Serialize;

/// What both a row and the details add to an event.
#[derive(Serialize, JsonSchema)]
pub struct Outcome {
    turn: Option<ReceiptId>,
    exit_code: Option<i32>,
    unfinished: bool,
    pub gaps: Vec<String>,
    findings: Vec<Finding>,
    authentic: bool,
    /// How many lines its command has after the first.
    more_lines: usize,
    /// The line of the command that earned its risk label, if `target` does not show it.
    pub risky_line: Option<String>,
    /// The call was refused, and did nothing.
    blocked: bool,
    /// The newest undo that took back only some of it.
    partly_undone_by: Option<ReceiptId>,
    /// How many files it changed, apart from git's own and those that were put back.
    project_files: usize,
    /// What it did to repositories, in git's words.
    commits: Vec<String>,
    /// Protected files that the sandbox put back.
    repaired: Vec<String>,
}

impl Outcome {
    pub fn of(entry: &Entry) -> Self {
        let body = &entry.receipt.body;
        Self {
            turn: body.turn.map(|turn| turn.id),
            exit_code: body.exit_code,
            unfinished: body.step.as_ref().is_some_and(|step| step.unfinished),
            gaps: body.gaps.clone(),
            findings: entry.receipt.findings.clone(),
            authentic: entry.authentic,
            more_lines: command_lines(body).count().saturating_sub(1),
            risky_line: risky_line(body).map(String::from),
            blocked: body.was_blocked(),
            project_files: body.step.as_ref().map_or(0, project_files_by_receipt),
            commits: Vec::new(),
            partly_undone_by: entry.standing.partly_undone_by(),
            repaired: body
                .step
                .iter()
                .flat_map(|it| &it.repaired)
                .map(ToString::to_string)
                .collect(),
        }
    }

    /// Adds what only the store knows, for a step that may have used git.
    pub fn complete(
        &mut self,
        entry: &Entry,
        read: &dyn Fn(&Entry) -> glassbox_repo::Result<Contents>,
    ) {
        let step = entry.receipt.body.step.as_ref();
        let is_plain = |step: &&Step| {
            step.files.len() == step.counts.changed() && step.files.len() == self.project_files
        };
        let Some(step) = step.filter(|step| !is_plain(step)) else { return };
        if let Ok(Contents { changes, git, .. }) = read(entry) {
            self.project_files =
                changes.iter().filter(|it| is_project_file(step, &it.path)).count();
            self.commits = git.into_iter().map(|(_, message)| message).collect();
        }
    }
}

pub(crate) fn is_project_file(step: &Step, path: &RelPath) -> bool {
    !step.repaired.contains(path) && !git::is_gits_own(path)
}

/// A receipt names git's files last, so if it names one, it names all the others.
fn project_files_by_receipt(step: &Step) -> usize {
    let paths = step.files.iter().map(|file| RelPath::ROOT.join(file.path.as_bytes()));
    let named = paths.clone().filter(|path| is_project_file(step, path)).count();
    if paths.clone().any(|path| git::is_inside(&path)) {
        named
    } else {
        step.counts.changed().saturating_sub(step.files.len() - named)
    }
}

fn command_lines(body: &Body) -> impl Iterator<Item = &str> {
    let lines = body.metadata.text("command").unwrap_or_default().lines();
    lines.map(str::trim).filter(|line| !line.is_empty())
}

/// The line of a command that earned its high risk, if that is not the first.
pub fn risky_line(body: &Body) -> Option<&str> {
    if body.risk != Risk::High || command_lines(body).nth(1).is_none() {
        return None;
    }
    // A script that is one quoted argument has the closing quote on its last line.
    let is_risky = |line: &str| {
        let readings = [line, line.trim_end_matches(['\'', '"', '\\'])];
        readings.iter().any(|it| label(action::SHELL_EXEC, it, None).reason == body.risk_reason)
    };
    let (at, line) = command_lines(body).enumerate().find(|(_, line)| is_risky(line))?;
    (at > 0).then_some(line)
}
