//! The pieces in which receipts are shown.

use anstyle::Style;
use glassbox_ledger::Entry;
use glassbox_model::{ChangeKind, Counts, Extent, RefMove, Risk, Status, text};
use glassbox_sandbox::Grant;

use super::text::safe;
use super::{CYAN, DIM, GREEN, RED, YELLOW, say};

/// Longer lists are cut here. `--json` has them whole.
const LONGEST_LIST: usize = 40;

pub fn risk_style(risk: Risk) -> Style {
    match risk {
        Risk::Low => DIM,
        Risk::Medium => YELLOW,
        Risk::High => RED.bold(),
    }
}

pub fn change_mark(kind: ChangeKind) -> String {
    match kind {
        ChangeKind::Created => format!("{GREEN}+{GREEN:#}"),
        ChangeKind::Modified => format!("{YELLOW}~{YELLOW:#}"),
        ChangeKind::Deleted => format!("{RED}-{RED:#}"),
    }
}

/// Such as "+2 ~1".
fn counts(counts: &Counts) -> String {
    let parts =
        [(GREEN, '+', counts.created), (YELLOW, '~', counts.modified), (RED, '-', counts.deleted)];
    let shown = parts
        .iter()
        .filter(|part| part.2 > 0)
        .map(|(style, sign, count)| format!("{style}{sign}{count}{style:#}"));
    shown.collect::<Vec<_>>().join(" ")
}

/// Whether it can be undone, or why not.
pub fn undo_state(entry: &Entry) -> Option<String> {
    match entry.standing.undone {
        Some((by, Extent::Whole)) => Some(format!("{DIM}undone by {by}{DIM:#}")),
        _ if entry.standing.pruned && entry.receipt.body.is_reversible() => {
            Some(format!("{DIM}pruned{DIM:#}"))
        }
        Some((by, _)) => Some(format!("{CYAN}partly undone by {by}{CYAN:#}")),
        None => entry.is_reversible().then(|| format!("{CYAN}undoable{CYAN:#}")),
    }
}

/// What stands out about a receipt, in a few words.
pub fn marks(entry: &Entry) -> String {
    let (body, step) = (&entry.receipt.body, entry.receipt.body.step.as_ref());
    let alarm = |applies: bool, text: &str| applies.then(|| format!("{RED}{text}{RED:#}"));
    let aside = |applies: bool, text: &str| applies.then(|| format!("{YELLOW}{text}{YELLOW:#}"));
    let refused = step.and_then(|step| step.counts.denied).unwrap_or(0);
    let unsaved = step.map_or(0, |step| step.counts.unsaved);
    let failure = body.exit_code.map_or("failed".into(), |code| format!("exit {code}"));
    let marks = [
        alarm(!entry.authentic, "TAMPERED"),
        step.map(|step| counts(&step.counts)).filter(|counts| !counts.is_empty()),
        alarm(unsaved > 0, &format!("{unsaved} not saved")),
        aside(step.is_some_and(|step| step.files.iter().any(|file| file.uncertain)), "uncertain"),
        alarm(refused > 0, &format!("{refused} refused")),
        alarm(
            body.reversal.is_none() && step.is_some_and(|step| !step.repaired.is_empty()),
            "repaired",
        ),
        alarm(body.status == Some(Status::Error), &failure),
        aside(step.is_some_and(|step| step.unfinished), "unfinished"),
        aside(!body.gaps.is_empty(), "gap"),
        aside(body.metadata.is_true("synthetic"), "synthetic"),
        undo_state(entry),
    ];
    marks.into_iter().flatten().collect::<Vec<_>>().join("  ")
}

/// A registry often serves its files from a second host, so allowing the refused one is not enough.
pub fn preset_hints(missing: &[Grant]) -> Vec<String> {
    let hint = |grant: &Grant| match grant {
        Grant::Preset(name) => Some(format!(
            "to open all of {name}'s registry: --preset {name}, or glassbox allow --save --preset {name}"
        )),
        _ => None,
    };
    missing.iter().filter_map(hint).collect()
}

/// A heading and its indented lines. Nothing is shown for no lines.
pub fn section(heading: &str, lines: impl IntoIterator<Item = String>) {
    let lines: Vec<_> = lines.into_iter().collect();
    if lines.is_empty() {
        return;
    }
    say!("\n{}{heading}{0:#}", super::BOLD);
    for line in lines.iter().take(LONGEST_LIST) {
        say!("  {line}");
    }
    if let Some(more) = lines.len().checked_sub(LONGEST_LIST).filter(|more| *more > 0) {
        say!("  {DIM}and {}; --json lists all{DIM:#}", text::count(more, "more line"));
    }
}

/// A path or other recorded text, followed by a remark.
pub fn remark(subject: impl std::fmt::Display, remark: impl std::fmt::Display) -> String {
    format!("{}  {DIM}{}{DIM:#}", safe(subject), safe(remark))
}

pub fn ref_move(moved: &RefMove) -> String {
    let short = |value: &Option<String>| match value {
        Some(name) if name.starts_with("refs/") => safe(name),
        Some(hash) => safe(hash.chars().take(10).collect::<String>()),
        None => "(none)".into(),
    };
    let repository = if moved.repository == ".git" {
        String::new()
    } else {
        format!("  {DIM}in {}{DIM:#}", safe(&moved.repository))
    };
    format!("{}  {} → {}{repository}", safe(&moved.name), short(&moved.from), short(&moved.to))
}
