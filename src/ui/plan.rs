//! An undo's plan, for a person and for a program.

use std::collections::BTreeMap;

use glassbox_history::undo::{Item, Left, Verdict};
use glassbox_history::{Node, git};
use glassbox_model::{Attribution, RelPath, text};
use glassbox_session::Undo;
use serde_json::{Value, json};

use super::receipt::{remark, section};
use super::text::{fit, safe};
use super::{BOLD, DIM, GREEN, RED, YELLOW, say};

fn verb(item: &Item, target: &Node) -> &'static str {
    match item.verdict {
        Verdict::Merge { .. } => "merge",
        Verdict::Force(_) if !item.now().is_absent() && !target.is_absent() => "overwrite",
        _ if target.is_absent() => "remove",
        _ => "restore",
    }
}

/// The actions, without folders that only come or go with their contents.
fn actions(undo: &Undo) -> Vec<(&RelPath, &Item, &Node)> {
    let all: Vec<_> = undo.plan.actions().collect();
    let is_implied = |at: usize, (path, item, target): &(&RelPath, &Item, &Node)| {
        let is_folder = (item.now().is_absent() && target.is_dir())
            || (item.now().is_dir() && target.is_absent());
        is_folder && all.get(at + 1).is_some_and(|next| next.0.starts_with(path))
    };
    all.iter()
        .enumerate()
        .filter(|(at, action)| !is_implied(*at, action))
        .map(|(_, action)| *action)
        .collect()
}

pub fn action_count(undo: &Undo) -> usize {
    actions(undo).len()
}

fn left(undo: &Undo) -> impl Iterator<Item = (&RelPath, &Left)> {
    undo.plan.items.iter().filter_map(|(path, item)| {
        if let Verdict::Leave(why) = &item.verdict { Some((path, why)) } else { None }
    })
}

pub fn show(undo: &Undo) {
    let heading = if undo.is_redo() { "Take back the undo" } else { "Undo" };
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
    let (exact, during): (Vec<_>, Vec<_>) =
        actions(undo).into_iter().partition(|action| action.1.attribution == Attribution::Exact);
    section("Changed by it", action_lines(&exact));
    section("Changed while it ran", action_lines(&during));
    section(
        "Conflicts",
        undo.plan
            .conflicts()
            .map(|(path, why)| format!("{RED}{}{RED:#}  {}", safe(path), safe(why))),
    );

    let is_routine = |why: &Left| matches!(why, Left::GitObject);
    let objects = left(undo)
        .filter(|(path, why)| is_routine(why) && undo.plan.items[*path].now().content().is_some())
        .count();
    let kept_objects =
        (objects > 0).then(|| remark(text::count(objects, "git object"), Left::GitObject));
    section(
        "Left as it is",
        left(undo)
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
    let uncovered = undo.uncovered.iter().map(|left_out| remark(&left_out.path, &left_out.reason));
    section("Not undone", connected.chain(unknown).chain(uncovered));
    say!();
}

/// A repository's own files are summed up in one line.
fn action_lines(actions: &[(&RelPath, &Item, &Node)]) -> Vec<String> {
    let (mut lines, mut in_git) = (Vec::new(), BTreeMap::<_, usize>::new());
    for (path, item, target) in actions {
        let style = match verb(item, target) {
            "restore" => GREEN,
            "merge" => YELLOW,
            _ => RED,
        };
        let verb = format!("{style}{:<9}{style:#}", verb(item, target));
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

pub fn to_json(undo: &Undo, status: &str) -> Value {
    let reasoned = |path: &RelPath, why: &dyn ToString| json!({"path": path.to_string(), "reason": why.to_string()});
    let action = |(path, item, target): (&RelPath, &Item, &Node)| json!({"path": path.to_string(), "action": verb(item, target), "attribution": item.attribution});
    let used =
        undo.network_users.iter().map(|(id, addresses)| json!({"id": id, "addresses": addresses}));
    let unobserved = undo.unobserved.iter().map(|id| json!({"id": id, "addresses": null}));
    json!({
        "status": status,
        "event_ids": undo.entries.iter().map(|entry| entry.receipt.id).collect::<Vec<_>>(),
        "actions": actions(undo).into_iter().map(action).collect::<Vec<_>>(),
        "conflicts": undo.plan.conflicts().map(|(path, why)| reasoned(path, why)).collect::<Vec<_>>(),
        "left": left(undo).map(|(path, why)| reasoned(path, why)).collect::<Vec<_>>(),
        "uncovered": undo.uncovered,
        "network": used.chain(unobserved).collect::<Vec<_>>(),
        "receipt_id": null,
    })
}
