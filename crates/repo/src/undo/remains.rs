//! What earlier undos have left behind, and a plan must not take for someone's later work.

use std::collections::HashSet;
use std::ops::ControlFlow::{Break, Continue};

use glassbox_history::git::{self, Role};
use glassbox_history::{Change, Store};
use glassbox_ledger::Entry;
use glassbox_model::{AbsPath, ReceiptId, RelPath};

use crate::inspect::changes_of;
use crate::select::{is_undo_in_force, workspace_of};
use crate::{Repo, Result};

#[derive(Default)]
pub struct Remains {
    /// By undos that took back a part of the selection, and nothing else. Oldest first.
    partial_undos: Vec<Change>,
    /// Git's objects and their folders, which later steps made and their undos left.
    objects: Vec<Change>,
}

impl Repo<'_> {
    pub(super) fn remains_since(
        &self,
        store: &Store,
        workspace: &AbsPath,
        selected: &[Entry],
    ) -> Result<Remains> {
        let ids: HashSet<ReceiptId> = selected.iter().map(|entry| entry.receipt.id).collect();
        let (oldest, mut remains) = (ids.iter().min().copied(), Remains::default());
        self.visit_backward(|entry| {
            let (id, body) = (entry.receipt.id, &entry.receipt.body);
            if entry.authentic && Some(id) <= oldest {
                return Break(());
            } else if !entry.authentic || ids.contains(&id) || workspace_of(body) != Some(workspace)
            {
                return Continue(());
            }
            let changes = || changes_of(store, &entry.receipt).unwrap_or_default().into_iter();
            match &body.reversal {
                Some(it)
                    if is_undo_in_force(&entry)
                        && it.undone.iter().all(|it| ids.contains(&it.id)) =>
                {
                    remains.partial_undos.extend(changes());
                }
                None if entry.standing.wholly_undone_by().is_some() => {
                    remains.objects.extend(changes().filter(is_new_object));
                }
                _ => {}
            }
            Continue(())
        })?;
        remains.partial_undos.reverse();
        Ok(remains)
    }
}

fn is_new_object(change: &Change) -> bool {
    change.before.is_absent() && git::locate(&change.path).is_some_and(|it| it.role == Role::Object)
}

impl Remains {
    /// Has each change end as the undos of some of its lines have left the file.
    pub fn follow_partial_undos<'c>(&self, changes: impl Iterator<Item = &'c mut Change>) {
        let mut changes: Vec<_> = changes.filter(|it| git::locate(&it.path).is_none()).collect();
        changes.sort_by(|one, other| (&one.path, one.moment).cmp(&(&other.path, other.moment)));
        for undo in &self.partial_undos {
            let later =
                changes.partition_point(|it| (&it.path, it.moment) < (&undo.path, undo.moment));
            if let Some(change) = changes[..later].last_mut()
                && (&change.path, &change.after) == (&undo.path, &undo.before)
                && change.after.is_file()
                && undo.after != change.before
            {
                change.after = undo.after.clone();
            }
        }
    }

    /// Those in a repository that `changes` made. They would otherwise show that it is in use.
    pub fn objects_in_repositories_of<'c>(
        self,
        changes: impl Iterator<Item = &'c Change>,
    ) -> Vec<Change> {
        let made = changes.filter(|it| it.before.is_absent() && it.after.is_dir());
        let made: HashSet<&RelPath> = made.map(|change| &change.path).collect();
        let is_in_one =
            |it: &Change| git::locate(&it.path).is_some_and(|it| made.contains(&it.git_dir));
        self.objects.into_iter().filter(is_in_one).collect()
    }
}
