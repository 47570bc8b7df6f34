//! Undoing on a volume that is full.

use glassbox_model::{Attribution, RelPath};
use glassbox_rescue::FileId;
use glassbox_sys::dir::Dir;

use super::UndoError;
use super::plan::{Item, Plan, Verdict};
use super::stage::save;
use crate::{Change, Node, Store, git, materialize};

/// On a full volume nothing can be staged. This removes the files that the plan would, each once it
/// is saved, and returns those changes. A crash leaves some of them gone, as an undo would have.
pub fn make_room(plan: &Plan, store: &Store, root: &Dir) -> Result<Vec<Change>, UndoError> {
    let is_plain_removal = |(path, item, _): &(&RelPath, &Item, &Node)| {
        item.verdict == Verdict::Restore(Node::Absent)
            && item.now().is_file()
            && item.live.stat.is_some_and(|stat| stat.links == 1)
            && git::locate(path).is_none()
    };
    let removals: Vec<_> = plan.actions().filter(is_plain_removal).collect();
    let batch = store.distrustful_batch();
    removals.iter().try_for_each(|(path, item, _)| save(path, item, &batch, root))?;
    batch.commit()?;
    let mut changes = Vec::new();
    for (path, item, _) in removals {
        let parent = root.descend(path.parent().as_bytes()).map_err(UndoError::at(path))?;
        let now = parent.stat(path.name()).map_err(UndoError::at(path))?;
        if now.as_ref().map(FileId::of) == item.live.stat.as_ref().map(FileId::of)
            && parent.remove_file(path.name()).is_ok()
        {
            changes.push(Change::new(path, item.now().clone(), Node::Absent, Attribution::Exact));
        }
    }
    Ok(changes)
}

/// Brings back what `make_room` removed, if the undo then fails.
pub fn put_back(removed: &[Change], store: &Store, root: &Dir) -> Result<(), UndoError> {
    for Change { path, before, .. } in removed {
        let parent = root.descend(path.parent().as_bytes()).map_err(UndoError::at(path))?;
        materialize::create(store, &parent, path.name(), &before.defused(&Node::Absent))
            .map_err(|cause| UndoError::Failed { path: path.clone(), cause })?;
    }
    store.rescue.release(removed.iter().filter_map(|change| change.before.unread_id()));
    Ok(())
}
