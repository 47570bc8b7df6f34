//! A ref is a value, not a file: git may have packed it since, or checked it out.

use std::collections::BTreeMap;

use glassbox_model::RelPath;

use super::plan::{Conflict, Item, Planner, Verdict};
use crate::git::{self, Role};
use crate::store::Sink;
use crate::{Change, Meta, Node, Snapshot, StoreError, live};

const LARGEST_REF_FILE: u64 = 64 << 20;

/// Corrects the verdicts on loose refs that were reached by looking at their files alone.
pub fn mind<'s>(
    planner: &Planner,
    items: &mut BTreeMap<RelPath, Item>,
    runs: &BTreeMap<RelPath, Vec<Change>>,
    start: &dyn Fn() -> Option<&'s Snapshot>,
) -> Result<(), StoreError> {
    let live_text = |path: &RelPath| {
        String::from_utf8_lossy(
            &live::read_start(planner.root, path, LARGEST_REF_FILE).unwrap_or_default(),
        )
        .into_owned()
    };
    let saved_text = |node: &Node| {
        Some(String::from_utf8_lossy(&planner.store.read(node.content()?).ok()?).into_owned())
    };
    let text_at_start =
        |path: &RelPath| start().and_then(|start| saved_text(start.get(path))).unwrap_or_default();
    for (path, item) in items.iter_mut() {
        let Some(git_dir) =
            git::locate(path).filter(|place| place.role == Role::Ref).map(|place| place.git_dir)
        else {
            continue;
        };
        let name =
            path.as_path().strip_prefix(&git_dir).unwrap_or(path.as_path()).to_string_lossy();
        let (packed, head) = (git_dir.join(b"packed-refs"), git_dir.join(b"HEAD"));
        // If the step itself changed the packed refs, they go back with the loose ones, as a unit.
        let Some(last) = runs.get(path).and_then(|run| run.last()).filter(|last| {
            name.starts_with("refs/") && !last.is_of_folder() && !runs.contains_key(&packed)
        }) else {
            continue;
        };
        let packed_in = |text: &str| {
            git::packed_refs(text).find(|entry| entry.0 == name).map(|entry| entry.1.to_owned())
        };
        let loose = |node: &Node| saved_text(node).map(|text| text.trim().to_owned());
        let before = loose(&item.original).or_else(|| packed_in(&text_at_start(&packed)));
        let is_checked_out = |text: String| text.trim().strip_prefix("ref: ") == Some(&name);

        match packed_in(&live_text(&packed)).filter(|_| item.now().is_absent()) {
            Some(now) if Some(&now) == before.as_ref() => item.verdict = Verdict::AlreadyUndone,
            Some(now) => {
                item.verdict = Verdict::Conflict(Conflict::RefMoved);
                if let Some(before) = before.filter(|_| loose(&last.after) == Some(now)) {
                    let text = format!("{before}\n").into_bytes();
                    let node = Node::File {
                        content: planner.store.take(&text)?,
                        meta: Meta::plain(0o644),
                        link_group: None,
                    };
                    item.verdict = Verdict::Merge { node, text: Some(text) };
                }
            }
            None if before.is_none()
                && item.target().is_some()
                && !runs.contains_key(&head)
                && is_checked_out(live_text(&head))
                && !is_checked_out(text_at_start(&head)) =>
            {
                item.verdict = Verdict::Conflict(Conflict::RepositoryInUse);
            }
            None => {}
        }
    }
    Ok(())
}
