//! The net change of a selection by file and hunk, each hunk with the step and prompt that made it.

mod lines;

use std::collections::{BTreeMap, HashMap};

use glassbox_history::Node;
use glassbox_history::net::{self, NetChange, Part};
use glassbox_ledger::Filter;
use glassbox_model::{Attribution, ChangeKind, ReceiptId, Risk, Uncovered, text};
use glassbox_repo::{Repo, Result, ReviewedFile, Selection};
use glassbox_triage::redact;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

pub use self::lines::{Line, LineKind};
use crate::{Elsewhere, Remark, Summary};

const MOST_RISKS: u64 = 500;

/// Measured against the files as they are now, without anyone else's edits.
#[derive(Default, Serialize, JsonSchema)]
pub struct Review {
    pub workspace: Option<String>,
    /// The selection's steps in other workspaces, which are reviewed there.
    pub elsewhere: Vec<Elsewhere>,
    pub event_ids: Vec<ReceiptId>,
    pub summary: Summary,
    /// How many hunks are left out because they have been kept.
    pub kept: usize,
    pub lines_added: usize,
    pub lines_removed: usize,
    /// What was not captured, and so cannot be reviewed.
    pub uncovered: Vec<Uncovered>,
    /// Files that the steps changed, and that have been moved or deleted since.
    pub gone: Vec<String>,
    /// Files with lines of the steps' that have been rewritten since, as by a formatter, and are in no hunk.
    pub rewritten: Vec<String>,
    /// Those that made a hunk.
    pub steps: Vec<ReviewStep>,
    pub files: Vec<ReviewFile>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub struct ReviewStep {
    pub id: ReceiptId,
    pub agent: String,
    pub action: String,
    pub target: String,
    /// All its lines, of which `target` is the first.
    command: Option<String>,
    turn: Option<ReceiptId>,
    pub prompt: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub struct ReviewFile {
    pub path: String,
    pub change: ChangeKind,
    /// Git ignores it. Such files come last.
    pub ignored: bool,
    /// Of a new file that can be run.
    pub mode: Option<String>,
    pub lines_added: usize,
    pub lines_removed: usize,
    pub hunks: Vec<Hunk>,
}

#[derive(Serialize, JsonSchema)]
pub struct Hunk {
    /// To keep or undo only some of its lines, add their `index`es: `ID:1,3-4`.
    pub id: String,
    pub event_ids: Vec<ReceiptId>,
    /// The newest of those.
    pub event_id: Option<ReceiptId>,
    pub prompt: Option<String>,
    /// What the change is, if it has no lines.
    pub note: Option<String>,
    /// The number of its first line, in the file as it is now.
    pub start: usize,
    /// Someone else has changed these lines since.
    pub edited: bool,
    /// A process that a step left running is still writing to the file.
    pub open: bool,
    /// The change may be the person's.
    pub uncertain: bool,
    /// Redacted. Empty where saved content is not served.
    pub lines: Vec<Line>,
    /// How many of its lines are changed. It is 1 if it has none.
    #[serde(skip)]
    pub size: usize,
}

impl Review {
    /// Its hunks have no lines yet, since redacting them is most of the work.
    pub fn outline(
        repo: &Repo,
        review: &glassbox_repo::Review,
        selection: &Selection,
    ) -> Result<Self> {
        let selected = &review.selected;
        let prompts = repo.prompts_of(&selected.entries)?;
        let files: Vec<_> =
            review.files.par_iter().map(|it| ReviewFile::of(review, it, &prompts)).collect();
        let mut steps = BTreeMap::new();
        for (file, hunk) in
            review.files.iter().flat_map(|it| it.net.hunks.iter().map(move |hunk| (it, hunk)))
        {
            steps.extend(
                review.steps_of(file, hunk).into_iter().map(|it| (it.receipt.id, &it.receipt.body)),
            );
        }
        let steps = steps.into_iter().map(|(id, body)| ReviewStep {
            id,
            agent: body.agent.clone(),
            action: body.action.clone(),
            target: body.target.clone(),
            command: body.metadata.text("command").map(String::from),
            turn: body.turn.map(|turn| turn.id),
            prompt: body.turn.and_then(|turn| prompts.get(&turn.id).cloned()),
        });
        Ok(Self {
            workspace: selected.workspace.as_ref().map(ToString::to_string),
            elsewhere: selected.elsewhere.iter().map(Elsewhere::of).collect(),
            event_ids: selected.entries.iter().map(|entry| entry.receipt.id).collect(),
            summary: summary_of(repo, review, selection)?,
            kept: review.kept,
            rewritten: review.rewritten.iter().map(|path| redact(&path.to_string())).collect(),
            gone: review.gone.iter().map(|path| redact(&path.to_string())).collect(),
            uncovered: uncovered_in(repo, review),
            lines_added: files.iter().map(|file| file.lines_added).sum(),
            lines_removed: files.iter().map(|file| file.lines_removed).sum(),
            steps: steps.collect(),
            files,
        })
    }

    pub fn fill(&mut self, repo: &Repo, review: &glassbox_repo::Review) -> Result<()> {
        let read = repo.text_reader()?;
        self.files
            .par_iter_mut()
            .zip(&review.files)
            .for_each(|(view, file)| view.fill(file, &read));
        Ok(())
    }

    /// The summary's remarks, and then what cannot be shown.
    pub fn remarks(&self) -> Vec<Remark> {
        let left_out = self.uncovered.iter().map(Remark::of_uncovered);
        let unshown = [
            Remark::of_unshown("gone", &self.gone, "moved or deleted since"),
            Remark::of_unshown("rewritten", &self.rewritten, "some lines were rewritten since"),
        ];
        self.summary
            .attention()
            .into_iter()
            .chain(unshown.into_iter().flatten())
            .chain(left_out)
            .collect()
    }

    pub fn step(&self, id: ReceiptId) -> Option<&ReviewStep> {
        self.steps.get(self.steps.binary_search_by_key(&id, |step| step.id).ok()?)
    }
}

/// As of the last step that left anything out.
fn uncovered_in(repo: &Repo, review: &glassbox_repo::Review) -> Vec<Uncovered> {
    let mut steps =
        review.selected.entries.iter().filter_map(|entry| entry.receipt.body.step.as_ref());
    let last = steps.rfind(|step| step.counts.uncovered > 0);
    last.and_then(|step| repo.details(step).ok()).unwrap_or_default().uncovered
}

/// Of the steps, and of the risky calls among them that were no step, such as sending a message.
fn summary_of(
    repo: &Repo,
    review: &glassbox_repo::Review,
    selection: &Selection,
) -> Result<Summary> {
    let steps = &review.selected.entries;
    let Some(first) = steps.first().map(|entry| &entry.receipt) else {
        return Ok(Summary::default());
    };
    let filter = Filter {
        risk: Some(Risk::High),
        workspace: first.body.metadata.text("workspace").map(String::from),
        ..Filter::default()
    };
    let mut risky = repo.index()?.page(&filter, MOST_RISKS)?.entries;
    risky.retain(|entry| {
        let (id, body) = (entry.receipt.id, &entry.receipt.body);
        body.step.is_none()
            && match selection {
                Selection::Turn(_) => body.turn == first.body.turn,
                Selection::Session(_) | Selection::NewestSession => {
                    body.session().is_some() && body.session() == first.body.session()
                }
                Selection::Since(since) => id >= *since,
                Selection::SinceTime(time) => entry.receipt.created_at >= *time,
                _ => false,
            }
    });
    let mut entries: Vec<_> = steps.iter().chain(&risky).collect();
    entries.sort_by_key(|entry| entry.receipt.id);
    Ok(Summary::of(entries.iter().copied(), Some(repo)))
}

impl ReviewFile {
    /// Its path, and what else a reader should know of it.
    pub fn heading(&self) -> String {
        let mode = self.mode.as_ref().map(|mode| format!(" (mode {mode})")).unwrap_or_default();
        format!("{}{mode}{}", self.path, if self.ignored { " (ignored by git)" } else { "" })
    }

    fn of(
        review: &glassbox_repo::Review,
        file: &ReviewedFile,
        prompts: &HashMap<ReceiptId, String>,
    ) -> Self {
        let net = &file.net;
        let parts = || net.hunks.iter().flat_map(|hunk| &hunk.marks).map(|mark| mark.part);
        let view = |hunk: &net::Hunk| {
            let steps = review.steps_of(file, hunk);
            let newest = steps.last().map(|entry| &entry.receipt);
            Hunk {
                id: file.id_of(hunk).to_string(),
                event_ids: steps.iter().map(|entry| entry.receipt.id).collect(),
                event_id: newest.map(|receipt| receipt.id),
                prompt: newest.and_then(|it| prompts.get(&it.body.turn?.id).cloned()),
                note: hunk.lines.is_empty().then(|| note(net, hunk)),
                start: hunk.lines.iter().find_map(|line| line.now).map_or(1, |at| at + 1),
                edited: hunk.is_edited,
                open: file.is_open,
                uncertain: net.attribution_of(&hunk.marks) == Attribution::Uncertain,
                lines: Vec::new(),
                size: if hunk.lines.is_empty() { 1 } else { hunk.marks.len() },
            }
        };
        Self {
            path: redact(&net.path.to_string()),
            change: net.kind(),
            ignored: file.is_ignored,
            mode: match (net.original(), &net.now) {
                (Node::Absent, Node::File { meta, .. }) if meta.mode & 0o111 != 0 => {
                    Some(format!("{:o}", meta.mode & 0o7777))
                }
                _ => None,
            },
            lines_added: parts().filter(|part| matches!(part, Part::Added(_))).count(),
            lines_removed: parts().filter(|part| matches!(part, Part::Removed(_))).count(),
            hunks: net.hunks.iter().map(view).collect(),
        }
    }
}

impl ReviewStep {
    pub fn in_one_line(&self) -> String {
        let lines = self.command.as_ref().unwrap_or(&self.target).lines().map(str::trim);
        lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ⏎ ")
    }
}

impl Hunk {
    pub fn warnings(&self) -> impl Iterator<Item = &'static str> {
        let edited = self.edited.then_some(if self.open {
            "This has changed since, and a process that a step left running still writes to it."
        } else if self.note.is_some() {
            "You, or another session, have edited this since. Only --force undoes it, after saving yours."
        } else {
            "You, or another session, have edited this since. An undo puts the old lines beside the new."
        });
        edited.into_iter().chain(self.uncertain.then_some("This change may be yours."))
    }
}

fn note(net: &NetChange, hunk: &net::Hunk) -> String {
    let describe = |node: &Node| match node {
        Node::Absent => "nothing".into(),
        Node::File { content, .. } if content.size == 0 => "an empty file".into(),
        Node::File { content, .. } => format!("a file of {}", text::size(content.size)),
        Node::Dir { .. } => "a folder".into(),
        Node::Symlink { target, .. } => format!("a link to {}", redact(&text::from_bytes(target))),
        Node::Unread { id, .. } => format!("a file of {}", text::size(id.size)),
        Node::Uncovered(why) => format!("something not captured ({why})"),
    };
    let is_of_attributes = hunk.marks.iter().any(|mark| mark.part == Part::Attributes);
    match (net.original(), &net.now) {
        (Node::File { meta: old, content: a, .. }, Node::File { meta: new, content: b, .. })
            if is_of_attributes || a == b =>
        {
            describe_attributes(old.mode, new.mode)
        }
        (Node::Dir { meta: old }, Node::Dir { meta: new }) => {
            describe_attributes(old.mode, new.mode)
        }
        (Node::Absent, now) => format!("created {}", describe(now)),
        (old, Node::Absent) => format!("deleted {}", describe(old)),
        (old, now) => format!("{} became {}", describe(old), describe(now)),
    }
}

fn describe_attributes(old_mode: u32, new_mode: u32) -> String {
    if old_mode == new_mode {
        "its owner or attributes changed".into()
    } else {
        format!("mode {:o} → {:o}", old_mode & 0o7777, new_mode & 0o7777)
    }
}
