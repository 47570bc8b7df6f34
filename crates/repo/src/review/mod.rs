//! The net change of some steps, by file and hunk, for a person to keep or undo.

mod choice;
mod kept;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::ControlFlow::{Break, Continue};

use glassbox_history::net::{Hunk, Mark, NetChange, Since};
use glassbox_history::{Change, Ignored, Store, git};
use glassbox_ledger::Entry;
use glassbox_model::{Body, ReceiptId, RelPath};
use glassbox_sys::dir::Dir;

pub(crate) use self::choice::Chosen;
pub use self::choice::{Choice, HunkId};
use self::kept::{ChangeKey, Kept};
use crate::inspect::{changes_of, check_readable};
use crate::paths::{is_within, spelled_as_stored};
use crate::secrets::{follow_late_values, vault};
use crate::select::workspace_of;
use crate::sequence::stat_at;
use crate::{Error, Repo, Result, Selected};

#[derive(Clone, Debug, Default)]
pub struct ReviewRequest {
    /// Only these paths and what is under them. If there are none, all.
    pub paths: Vec<RelPath>,
    /// What has been kept is shown again.
    pub with_kept: bool,
}

pub struct Review {
    pub selected: Selected,
    /// In order of path, with those that git ignores last.
    pub files: Vec<ReviewedFile>,
    /// How many hunks are left out because they have been kept.
    pub kept: usize,
    /// Files that the steps changed and that have been moved or deleted since. Their lines may live on elsewhere.
    pub gone: Vec<RelPath>,
    /// Files in which someone has rewritten lines of the steps' that no hunk shows.
    pub rewritten: Vec<RelPath>,
    pub(crate) has_kept: bool,
    /// The changes of each step that is not wholly undone, by its place among the selected.
    pub(crate) changes: BTreeMap<usize, Vec<Change>>,
}

pub struct ReviewedFile {
    pub net: NetChange,
    pub is_ignored: bool,
    /// A process that a step left running has it open for writing.
    pub is_open: bool,
    /// For each change of its run, the step's place among the selected.
    pub(crate) steps: Vec<usize>,
    keys: Vec<ChangeKey>,
    span: (ReceiptId, ReceiptId),
}

/// One file's changes in order of time, each with its step's place among the selected.
type Run = Vec<(usize, Change)>;

/// Of one file's run.
struct Standing<'s> {
    kept: &'s Kept,
    keys: &'s [ChangeKey],
    undone: Vec<bool>,
}

impl Since for Standing<'_> {
    fn is_kept(&self, mark: Mark) -> bool {
        self.kept.contains(&self.keys[mark.change], mark.part)
    }

    fn was_undone(&self, change: usize) -> bool {
        self.undone[change]
    }
}

impl Review {
    /// The steps that made a hunk, oldest first.
    pub fn steps_of(&self, file: &ReviewedFile, hunk: &Hunk) -> Vec<&Entry> {
        let mut steps: Vec<_> = hunk.marks.iter().map(|mark| file.steps[mark.change]).collect();
        steps.sort_unstable();
        steps.dedup();
        steps.into_iter().map(|at| &self.selected.entries[at]).collect()
    }

    pub fn hunk_ids(&self) -> impl Iterator<Item = HunkId> {
        self.files.iter().flat_map(|file| file.net.hunks.iter().map(|hunk| file.id_of(hunk)))
    }
}

impl Repo<'_> {
    /// Steps that are undone, or whose content is gone, are passed over.
    pub fn review(&self, selected: Selected, request: &ReviewRequest) -> Result<Review> {
        let store = self.store()?;
        let changes = standing_changes(&store, &selected.entries);
        let paths = spelled_as_stored(&request.paths, changes.values().flatten());
        let mut runs = runs_of(&changes, &paths);
        let key =
            |(at, change): &(usize, Change)| ChangeKey::of(&selected.entries[*at].receipt, change);
        let keys: Vec<Vec<_>> = runs.iter().map(|run| run.iter().map(key).collect()).collect();
        let root = selected.workspace.as_ref().and_then(|it| Dir::open_resolved(it).ok());
        let mut open_files = Vec::new();
        if let Some((workspace, root)) = selected.workspace.as_ref().zip(root.as_ref()) {
            let changes = runs.iter_mut().flatten().map(|(_, change)| change);
            follow_late_values(&vault(&self.data, workspace), &store, root, changes);
            self.hold_secrets_of(workspace);
            open_files = self.held_by_servers(workspace)?;
        }

        let (kept, nothing) = (Kept::read(self), Kept::default());
        let undone = self.ever_undone(&selected.entries)?;
        let net_of = |files: &[usize], kept: &Kept| {
            let of_file = |&at: &usize| {
                let (steps, changes): (Vec<_>, _) = runs[at].iter().cloned().unzip();
                let is_undone = |at: usize| undone.contains(&selected.entries[at].receipt.id);
                (
                    changes,
                    Standing {
                        kept,
                        keys: &keys[at],
                        undone: steps.into_iter().map(is_undone).collect(),
                    },
                )
            };
            NetChange::of_each(&store, root.as_ref(), files.iter().map(of_file).collect())
        };
        let kept = if request.with_kept { &nothing } else { &kept };
        let mut all = Vec::from_iter(0..runs.len());
        let nets = net_of(&all, kept)?;

        all.retain(|&at| keys[at].iter().any(|key| kept.has_any_of(key)));
        let hunks = |net: &Option<NetChange>| net.as_ref().map_or(0, |net| net.hunks.len());
        let left_out = |(&at, whole)| hunks(&whole).saturating_sub(hunks(&nets[at]));
        let kept_hunks = all.iter().zip(net_of(&all, &nothing)?).map(left_out).sum();

        let (mut files, mut ignored) = (Vec::new(), root.as_ref().map(Ignored::new));
        let (mut gone, mut rewritten) = (Vec::new(), Vec::new());
        for ((net, run), keys) in nets.into_iter().zip(runs).zip(keys) {
            let is_kept = keys.iter().any(|key| kept.has_any_of(key));
            let last =
                run.last().map(|(_, change)| change).filter(|it| it.after.is_file() && !is_kept);
            let is_missing = |path| root.as_ref().is_some_and(|root| stat_at(root, path).is_none());
            match (&net, last) {
                (None, Some(last)) if is_missing(&last.path) => gone.push(last.path.clone()),
                (Some(net), Some(_)) if net.is_rewritten() => rewritten.push(net.path.clone()),
                _ => {}
            }
            let Some(net) = net.filter(|net| !net.hunks.is_empty()) else { continue };
            let steps: Vec<_> = run.into_iter().map(|(at, _)| at).collect();
            let ids = || steps.iter().map(|&at| selected.entries[at].receipt.id);
            let Some(span) = ids().min().zip(ids().max()) else { continue };
            let is_ignored = ignored.as_mut().is_some_and(|it| it.contains(&net.path));
            let is_open = open_files.contains(&net.path);
            files.push(ReviewedFile { net, is_ignored, is_open, steps, keys, span });
        }
        files.sort_by_key(|file| file.is_ignored);
        let undone = self.undone_paths(selected.entries.iter())?;
        let undone: HashSet<_> = undone.values().flatten().map(|it| &it.path).collect();
        for paths in [&mut gone, &mut rewritten] {
            paths.retain(|path| {
                !undone.contains(path) && !ignored.as_mut().is_some_and(|it| it.contains(path))
            });
        }
        Ok(Review {
            selected,
            files,
            kept: kept_hunks,
            gone,
            rewritten,
            has_kept: !all.is_empty(),
            changes,
        })
    }

    /// The review that these hunks are from. With nothing `selected`, their ids tell which steps.
    pub fn review_with(&self, selected: Option<Selected>, choices: &[Choice]) -> Result<Review> {
        let mut failure = Error::EmptySelection("made those hunks");
        for selected in selected.map_or_else(|| self.selections_for(choices), |it| Ok(vec![it]))? {
            for with_kept in [false, true] {
                let request = ReviewRequest { with_kept, ..ReviewRequest::default() };
                let review = self.review(selected.clone(), &request)?;
                match review.resolve(choices) {
                    Ok(_) => return Ok(review),
                    Err(error @ Error::NoSuchLine(..)) => return Err(error),
                    Err(error) => failure = error,
                }
            }
        }
        Err(failure)
    }

    /// The steps that the ids span: those of one session, of one turn, and all in the workspace.
    fn selections_for(&self, choices: &[Choice]) -> Result<Vec<Selected>> {
        let ids = || choices.iter().map(|choice| choice.id);
        let Some((first, last)) = ids().map(|it| it.first).min().zip(ids().map(|it| it.last).max())
        else {
            return Ok(Vec::new());
        };
        let oldest = self.authentic(first)?;
        let (anchor, mut all) = (&oldest.receipt.body, vec![oldest.clone()]);
        let workspace = workspace_of(anchor);
        let later = self.steps_since(first, |body| workspace_of(body) == workspace)?;
        all.extend(later.into_iter().filter(|it| first < it.receipt.id && it.receipt.id <= last));
        let conditions: [&dyn Fn(&Body) -> bool; 3] =
            [&|body| body.session() == anchor.session(), &|body| body.turn == anchor.turn, &|_| {
                true
            }];
        let of = |holds: &dyn Fn(&Body) -> bool| {
            let entries = all.iter().filter(|entry| holds(&entry.receipt.body)).cloned().collect();
            Selected::new(entries, workspace.cloned())
        };
        let mut selections = Vec::from(conditions.map(of));
        selections.dedup_by_key(|selected| selected.entries.len());
        Ok(selections)
    }

    /// What was asked in the turns of these steps, as their prompts' receipts hold it.
    pub fn prompts_of(&self, entries: &[Entry]) -> Result<HashMap<ReceiptId, String>> {
        let turns = entries.iter().filter_map(|entry| entry.receipt.body.turn);
        let mut prompts: HashMap<_, _> = turns.map(|turn| (turn.id, String::new())).collect();
        let Some(&oldest) = prompts.keys().min() else { return Ok(prompts) };
        self.visit_backward(|Entry { receipt, authentic, .. }| {
            if let Some(prompt) = prompts.get_mut(&receipt.id).filter(|_| authentic) {
                *prompt = receipt.body.summary;
            }
            if authentic && receipt.id <= oldest { Break(()) } else { Continue(()) }
        })?;
        Ok(prompts)
    }
}

fn standing_changes(store: &Store, entries: &[Entry]) -> BTreeMap<usize, Vec<Change>> {
    let read = |(at, entry): (usize, &Entry)| {
        let stands = entry.standing.wholly_undone_by().is_none();
        check_readable(entry).ok().filter(|()| stands && entry.receipt.body.step.is_some())?;
        Some((at, changes_of(store, &entry.receipt).ok()?))
    };
    entries.iter().enumerate().filter_map(read).collect()
}

/// Without git's own files, and without folders that only came or went with their contents.
fn runs_of(changes: &BTreeMap<usize, Vec<Change>>, paths: &[RelPath]) -> Vec<Run> {
    let mut by_path = BTreeMap::<_, Run>::new();
    for (&at, changes) in changes {
        for change in changes.iter().filter(|change| is_within(change, paths)) {
            by_path.entry(&change.path).or_default().push((at, change.clone()));
        }
    }
    let mut runs = Vec::new();
    // The nearest path after this one that has come or gone.
    let mut next: Option<&RelPath> = None;
    for (path, mut run) in by_path.into_iter().rev() {
        run.sort_by_key(|(_, change)| change.moment);
        let Some(((_, first), (_, last))) = run.first().zip(run.last()) else { continue };
        let comes_or_goes = first.before.is_absent() != last.after.is_absent();
        let is_implied = comes_or_goes
            && run.iter().all(|(_, change)| change.is_of_folder())
            && next.is_some_and(|next| next.starts_with(path));
        next = if comes_or_goes { Some(path) } else { next };
        if !is_implied && !git::is_gits_own(path) {
            runs.push(run);
        }
    }
    runs.reverse();
    runs
}
