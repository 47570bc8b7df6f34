//! An undo's plan, for a person.

use std::collections::BTreeMap;

use glassbox_history::git;
use glassbox_history::undo::{Item, Left, Verdict};
use glassbox_model::{Attribution, RelPath, Uncovered, text};
use glassbox_repo::{Elsewhere, PlannedAction, Undo};

use super::receipt::{ref_move, remark, section};
use super::text::{fit, safe};
use super::{BOLD, DIM, GREEN, RED, YELLOW, say};

const MOST_LISTED: usize = 5;

pub fn show(undo: &Undo) {
    let heading = match undo.is_redo() {
        true => "Take back the undo",
        false if undo.is_of_some_hunks => "Undo part of",
        false => "Undo",
    };
    match &undo.entries[..] {
        [only] => {
            let (id, body) = (only.receipt.id, &only.receipt.body);
            say!(
                "{BOLD}{heading} {id}{BOLD:#}  {DIM}{}{DIM:#}  {}",
                safe(&body.action),
                fit(&safe(&body.target), 70)
            );
        }
        all => {
            let ids: Vec<_> = all.iter().map(|entry| entry.receipt.id.to_string()).collect();
            say!(
                "{BOLD}{heading} {}{BOLD:#}  {}",
                text::count(all.len(), "step"),
                fit(&ids.join(" "), 70)
            );
        }
    }
    let (them, they) = if undo.entries.len() == 1 { ("it", "it") } else { ("them", "they") };
    let actions = undo.actions();
    for (attribution, heading) in [
        (Attribution::Exact, format!("Changed by {them}")),
        (Attribution::During, format!("Changed while {they} ran")),
        (Attribution::Uncertain, format!("Changed by {them}, or by you")),
    ] {
        let of_kind = actions.iter().filter(|action| action.item.attribution == attribution);
        section(&heading, action_lines(&of_kind.copied().collect::<Vec<_>>()));
    }
    section("Git refs", undo.refs.iter().map(ref_move));
    let (in_git, doubtful): (Vec<_>, Vec<_>) =
        undo.plan.uncertain.iter().partition(|it| git::is_inside(it));
    let in_git =
        (!in_git.is_empty()).then(|| format!("{} inside .git", text::count(in_git.len(), "file")));
    section(
        "Left, because the change may be yours (--uncertain takes it back)",
        doubtful.into_iter().map(safe).chain(in_git),
    );
    section(
        "Conflicts",
        undo.plan.conflicts().map(|(path, why)| {
            format!("{RED}{}{RED:#}  {}", safe(path), safe(undo.explain(path, why)))
        }),
    );

    let is_back = |(path, item): &(&RelPath, &Item)| {
        item.verdict == Verdict::AlreadyUndone && !git::is_inside(path) && !item.now().is_dir()
    };
    let back: Vec<_> = undo.plan.items.iter().filter(is_back).map(|(path, _)| safe(path)).collect();
    let more = back
        .len()
        .checked_sub(MOST_LISTED)
        .filter(|it| *it > 0)
        .map(|more| format!("and {more} more"));
    section(
        "Already as before here (the change may be stashed, moved or on another branch)",
        back.into_iter().take(MOST_LISTED).chain(more),
    );

    let is_routine = |why: &Left| matches!(why, Left::GitObject);
    let objects = undo
        .left()
        .filter(|(path, why)| is_routine(why) && undo.plan.items[*path].now().content().is_some())
        .count();
    let kept_objects =
        (objects > 0).then(|| remark(text::count(objects, "git object"), Left::GitObject));
    section(
        "Left as it is",
        undo.left()
            .filter(|(_, why)| !is_routine(why))
            .map(|(path, why)| remark(path, why))
            .chain(kept_objects),
    );

    let connected = undo.network_users.iter().map(|(id, addresses)| {
        remark(format!("network effects of {id}"), format!("connected to {}", addresses.join(", ")))
    });
    let unobserved: Vec<_> = undo.unobserved.iter().map(ToString::to_string).collect();
    let unknown = (!unobserved.is_empty()).then(|| {
        remark(
            format!("any network effects of {}", fit(&unobserved.join(" "), 40)),
            "not observed, like anything else outside the workspace",
        )
    });
    let uncovered = uncovered_lines(&undo.uncovered);
    let pruned = undo.pruned.iter().map(|id| remark(id, "its content was pruned"));
    section("Not undone", pruned.chain(connected).chain(unknown).chain(uncovered));
    say!();
}

/// A Python project has a cache in every folder, so many with one reason share a line.
fn uncovered_lines(all: &[Uncovered]) -> Vec<String> {
    const MOST_NAMED: usize = 3;
    let mut by_reason = BTreeMap::<_, Vec<&str>>::new();
    for Uncovered { path, reason } in all {
        by_reason.entry(reason).or_default().push(path);
    }
    let mut lines = Vec::new();
    for (reason, mut paths) in by_reason {
        if paths.len() <= MOST_NAMED {
            lines.extend(paths.iter().map(|path| remark(format!("any change to {path}"), reason)));
            continue;
        }
        paths.sort_by_key(|path| path.ends_with("__pycache__"));
        let (named, more) = (paths[..MOST_NAMED].join(", "), paths.len() - MOST_NAMED);
        lines.push(remark(format!("any change to {named} and {more} more"), reason));
    }
    lines
}

pub fn mention_elsewhere(others: &[Elsewhere]) {
    for Elsewhere { workspace, steps } in others {
        super::warn(&format!(
            "this leaves out {} in {workspace}; pass that folder as --workspace",
            text::count(steps.len(), "step")
        ));
    }
}

/// A repository's own files are summed up in one line.
fn action_lines(actions: &[PlannedAction]) -> Vec<String> {
    let (mut lines, mut in_git) = (Vec::new(), BTreeMap::<_, usize>::new());
    for action @ PlannedAction { path, item, target } in actions {
        let style = match action.verb() {
            "restore" => GREEN,
            "merge" => YELLOW,
            _ => RED,
        };
        let verb = format!("{style}{:<9}{style:#}", action.verb());
        let slash =
            if target.is_dir() || (target.is_absent() && item.now().is_dir()) { "/" } else { "" };
        match git::locate(path)
            .filter(|_| actions.len() > 3 && !matches!(item.verdict, Verdict::Force(_)))
        {
            Some(place) => *in_git.entry((place.git_dir, verb)).or_default() += 1,
            None => lines.push(format!("{verb} {}{slash}", safe(path))),
        }
    }
    let summed = in_git.into_iter().map(|((folder, verb), files)| {
        format!("{verb} {}", remark(format!("{folder}/…"), text::count(files, "file")))
    });
    lines.into_iter().chain(summed).collect()
}
