//! The git refs that a plan moves, for people.

use std::collections::{BTreeMap, BTreeSet};

use glassbox_history::undo::Planner;
use glassbox_history::{Snapshot, git};
use glassbox_model::{RefMove, RelPath};

use super::Undo;
use crate::sequence::summary;

/// Each ref once. Unless its repository has been used since, that is from where the last step left
/// it to where the first found it.
pub fn to_move_back(planner: &Planner, undo: &Undo) -> Vec<RefMove> {
    let is_ref =
        |path: &RelPath| git::locate(path).is_some_and(|place| place.role == git::Role::Ref);
    let changed: BTreeSet<_> = undo
        .plan
        .actions()
        .map(|(path, ..)| path)
        .filter(|it| is_ref(it))
        .filter_map(git::locate)
        .map(|place| place.git_dir.to_string())
        .collect();
    let mut moves = BTreeMap::<_, RefMove>::new();
    let steps = undo.entries.iter().rev().filter_map(|entry| entry.receipt.body.step.as_ref());
    for step in steps.filter(|_| !changed.is_empty()) {
        let changes = summary::read_changes(planner.store, step.changes).unwrap_or_default();
        let start =
            || step.start.map_or(Ok(Snapshot::default()), |it| Snapshot::open(planner.store, it));
        for RefMove { repository, name, from, to } in
            git::moves(planner.git, planner.store, &changes, start).unwrap_or_default()
        {
            let back =
                RefMove { repository: repository.clone(), name: name.clone(), from: to, to: None };
            moves.entry((repository, name)).or_insert(back).to = from;
        }
    }
    for (git_dir, worked_out) in &undo.plan.worked_out_refs {
        moves.retain(|(repository, _), _| *repository != git_dir.to_string());
        moves.extend(
            worked_out.iter().map(|it| ((it.repository.clone(), it.name.clone()), it.clone())),
        );
    }
    moves.into_values().filter(|it| it.from != it.to && changed.contains(&it.repository)).collect()
}
