//! The verdict on one path, from its changes and what stands there now.

use std::collections::{BTreeMap, HashSet};

use glassbox_model::{Attribution, Blob, RelPath};
use glassbox_rescue::FileId;
use glassbox_sys::writers;
use rayon::prelude::*;

use super::plan::{Conflict, Item, Left, Planner, Verdict};
use super::units::Units;
use crate::git::{self, Role};
use crate::ignored::Ignored;
use crate::lines::{self, LARGEST_TEXT};
use crate::live::Live;
use crate::store::Sink;
use crate::{Change, Node, StoreError, live};

/// A path part of the way back through its changes.
struct Rewind {
    node: Node,
    /// The node's content, if it came from a merge.
    text: Option<Vec<u8>>,
    merged: bool,
}

impl Planner<'_> {
    pub(super) fn decide(
        &self,
        path: &RelPath,
        run: &[Change],
        units: &Units,
    ) -> Result<Item, StoreError> {
        let live = self.read_beside(path, run)?;
        let original = run.first().map_or(Node::Absent, |change| change.before.clone());
        let place = git::locate(path);
        let may_merge = self.options.merge
            && (place.is_none() || git::is_config(path))
            && !units.is_database(path);

        let verdict = match &live.node {
            Node::Uncovered(why) => Verdict::Conflict(Conflict::CannotSave(*why)),
            now => self.rewind(path, now, run, may_merge).unwrap_or_else(Verdict::Conflict),
        };
        let verdict = match units.uncaptured_database_of(path) {
            Some(main) if verdict != Verdict::AlreadyUndone => {
                Verdict::Conflict(Conflict::BoundTo(main.clone()))
            }
            _ => verdict,
        };
        let attribution = run.iter().map(|it| it.attribution).max().unwrap_or(Attribution::Exact);
        let mut item = Item { verdict, attribution, live, original };
        if let Some(place) = place {
            // A submodule at `DIR/logs` keeps its refs where one at `DIR` has its reflogs.
            let objects = place.git_dir.join(b"logs").join(b"objects");
            let is_ref = place.role == Role::Bookkeeping
                && path.starts_with(&objects.parent())
                && self.root.descend(objects.as_bytes()).is_ok();
            let role = if is_ref { Role::Ref } else { place.role };
            self.mind_git(path, &mut item, run, role, units.is_in_removed_repository(path));
        }
        Ok(item)
    }

    /// Reads `path` in the way that lets it be compared with the nodes of its run.
    fn read_beside(&self, path: &RelPath, run: &[Change]) -> Result<Live, StoreError> {
        let nodes = || run.iter().flat_map(|change| [&change.before, &change.after]);
        if nodes().any(|node| node.unread_id().is_some()) {
            let live = live::read_path(self.root, path, self.store, 0)?;
            let is_alike =
                |id: FileId| nodes().filter_map(Node::unread_id).any(|it| it.is_like(&id));
            if live.node.unread_id().is_some_and(is_alike) {
                return Ok(live);
            }
        }
        self.read(path, nodes().filter_map(Node::content).map(|it| it.size).max().unwrap_or(0))
    }

    fn rewind(
        &self,
        path: &RelPath,
        now: &Node,
        run: &[Change],
        may_merge: bool,
    ) -> Result<Verdict, Conflict> {
        let mut state = Rewind { node: now.clone(), text: None, merged: false };
        for change in run.iter().rev() {
            let before = change.before.defused(&state.node);
            // Two files can be alike in size and time, so only the very one counts here.
            let is_as_before = state.node == before
                || state.node == change.before
                || (state.node.is_like(&change.before) && !state.node.is_like(&change.after));
            match (&state.node, &change.after) {
                (now, after) if now.is_like(after) && !is_as_before => {
                    (state.node, state.text) = (before, None)
                }
                (now, after) if is_as_before && (!self.options.strict || now == after) => {}
                // A folder's mode is no reason to keep it, nor to replace one that was made again.
                (Node::Dir { .. }, Node::Dir { .. }) if !before.is_dir() => state.node = before,
                (Node::Dir { .. }, Node::Absent) if before.is_dir() && !self.options.strict => {}
                (Node::Absent, _) => return Err(Conflict::Deleted),
                (_, Node::Absent) => return Err(Conflict::Occupied),
                _ if may_merge => state = self.merge(path, state, &change.after, &before)?,
                _ => return Err(edited()),
            }
        }
        Ok(match state {
            Rewind { node, .. } if node == *now => Verdict::AlreadyUndone,
            Rewind { node, text, merged: true } => Verdict::Merge { node, text },
            Rewind { node, .. } => Verdict::Restore(node),
        })
    }

    /// Takes the change from `before` to `after` out of a file that has been edited since.
    fn merge(
        &self,
        path: &RelPath,
        state: Rewind,
        after: &Node,
        before: &Node,
    ) -> Result<Rewind, Conflict> {
        let (
            Node::File { content: ours, meta: our_meta, .. },
            Node::File { content: base, meta: base_meta, .. },
            Node::File { content: theirs, meta: their_meta, .. },
        ) = (&state.node, after, before)
        else {
            return Err(edited());
        };
        let meta = three_way(base_meta, our_meta, their_meta).ok_or_else(edited)?.clone();
        let lost = |error: StoreError| Conflict::ContentLost(error.to_string());
        let our_text =
            || state.text.clone().or_else(|| self.current_text(path, *ours)).ok_or_else(edited);
        let text = match three_way(base, ours, theirs) {
            Some(content) if content == theirs => None,
            Some(_) => Some(our_text()?),
            None if [base, ours, theirs].iter().any(|blob| blob.size > LARGEST_TEXT) => {
                return Err(edited());
            }
            None => {
                let (base, theirs) = (
                    self.store.read(*base).map_err(lost)?,
                    self.store.read(*theirs).map_err(lost)?,
                );
                // The order of a configuration's sections says nothing.
                let is_heading = |line: &[u8]| line.starts_with(b"[") && git::is_config(path);
                let merged = lines::merge_or_locate(&base, &our_text()?, &theirs, &is_heading);
                Some(merged.map_err(Conflict::Edited)?)
            }
        };
        let content =
            text.as_ref().map_or(Ok(*theirs), |text| self.store.take(text)).map_err(lost)?;
        let node = Node::File { content, meta, link_group: state.node.link_group() }
            .defused(&Node::Absent);
        Ok(Rewind { node, text, merged: true })
    }

    /// The bytes of `content`, from the workspace if it is still there, or else from the store.
    fn current_text(&self, path: &RelPath, content: Blob) -> Option<Vec<u8>> {
        let on_disk = live::read_start(self.root, path, content.size).ok();
        let on_disk =
            on_disk.filter(|bytes| self.store.take(bytes).is_ok_and(|found| found == content));
        on_disk.or_else(|| self.store.read(content).ok())
    }

    fn mind_git(
        &self,
        path: &RelPath,
        item: &mut Item,
        run: &[Change],
        role: Role,
        repository_goes: bool,
    ) {
        if item.verdict == Verdict::AlreadyUndone {
            return;
        }
        let is_conflict = item.conflict().is_some();
        let only_refreshed = || {
            let now = self.current_text(path, item.now().content()?)?;
            let read = |node: &Node| self.store.read(node.content()?).ok();
            let is_refresh = |pair: &[Change]| {
                let texts = read(&pair[0].after).zip(read(&pair[1].before));
                texts.is_some_and(|(left, found)| git::stage_the_same(&left, &found))
            };
            let last = read(&run.last()?.after)?;
            Some(run.windows(2).all(is_refresh) && git::stage_the_same(&now, &last))
        };
        item.verdict = match role {
            Role::Index if is_conflict && only_refreshed() == Some(true) => {
                Verdict::Restore(item.original.defused(item.now()))
            }
            Role::Bookkeeping if is_conflict && repository_goes && item.now().is_covered() => {
                Verdict::Restore(Node::Absent)
            }
            _ if is_conflict && repository_goes => Verdict::Conflict(Conflict::RepositoryInUse),
            Role::Object if !repository_goes && item.original.is_absent() => {
                Verdict::Leave(Left::GitObject)
            }
            Role::Object | Role::Index | Role::Bookkeeping if is_conflict => {
                Verdict::Leave(Left::GitBookkeeping)
            }
            Role::Ref if is_conflict => Verdict::Conflict(Conflict::RefMoved),
            _ => return,
        };
    }

    /// A file that a running process has open for writing is left if it is a log, and is otherwise
    /// a conflict.
    pub(super) fn mind_writers(&self, items: &mut BTreeMap<RelPath, Item>, units: &Units) {
        let at_stake = |path: &RelPath, item: &Item| {
            let matters =
                item.target().is_some() || item.conflict().is_some_and(Conflict::yields_to_force);
            // A server that has any file of a database open has the whole of it open.
            let is_open_database =
                units.is_database(path) && item.verdict == Verdict::AlreadyUndone;
            let stat = item.live.stat.filter(|_| item.now().is_file());
            stat.filter(|_| matters || is_open_database).map(|stat| stat.inode)
        };
        let files: HashSet<_> =
            items.iter().filter_map(|(path, item)| at_stake(path, item)).collect();
        let writers = writers::find(&files);
        let mut ignored = Ignored::new(self.root);
        let untouched = units.untouched_databases(items);
        for (path, item) in items.iter_mut().filter(|(path, _)| !untouched.contains(path)) {
            let Some(writer) = at_stake(path, item).and_then(|inode| writers.get(&inode)).cloned()
            else {
                continue;
            };
            let is_log = !self.options.strict
                && !units.is_database(path)
                && ignored.contains(path)
                && self.was_only_appended_to(path, item);
            item.verdict = if is_log {
                Verdict::Leave(Left::RunningLog(writer))
            } else {
                Verdict::Conflict(Conflict::OpenForWriting(writer))
            };
        }
    }

    fn was_only_appended_to(&self, path: &RelPath, item: &Item) -> bool {
        let starts_with = |old: Blob| {
            let start = live::read_start(self.root, path, old.size);
            start.is_ok_and(|start| self.store.take(&start).is_ok_and(|found| found == old))
        };
        let has_grown = |old: FileId| {
            item.now().unread_id().is_some_and(|now| now.inode == old.inode && now.size > old.size)
        };
        item.original.is_absent()
            || item.original.content().is_some_and(starts_with)
            || item.original.unread_id().is_some_and(has_grown)
    }

    /// Makes sure of the content that each item would write.
    pub(super) fn check_contents(&self, items: &mut BTreeMap<RelPath, Item>) {
        // A file that was only renamed is rescued from under its new name.
        let moving = items.values().filter(|item| item.target().is_some());
        let at_hand: HashSet<_> = moving.filter_map(|item| item.now().unread_id()).collect();
        items.par_iter_mut().for_each(|(_, item)| {
            if let Verdict::Restore(Node::Unread { id, .. })
            | Verdict::Force(Node::Unread { id, .. }) = &mut item.verdict
            {
                *id = self.store.rescue.latest_id(*id);
            }
            let lost = match (&item.verdict, item.target()) {
                (Verdict::Merge { text: Some(_), .. }, _) => None,
                (_, Some(Node::File { content, .. })) => self
                    .store
                    .authenticate(*content)
                    .err()
                    .map(|it| Conflict::ContentLost(it.to_string())),
                (_, Some(Node::Unread { id, .. }))
                    if at_hand.contains(id) || self.store.rescue.has(*id) =>
                {
                    None
                }
                (_, target) => target.and_then(Node::omission).map(Conflict::NotSaved),
            };
            if let Some(conflict) = lost {
                item.verdict = Verdict::Conflict(conflict);
            }
        });
        let mut ignored = Ignored::new(self.root);
        for (path, item) in items.iter_mut().filter(|_| self.options.is_thinned) {
            if matches!(item.conflict(), Some(Conflict::ContentLost(_))) && ignored.contains(path) {
                item.verdict = Verdict::Leave(Left::Pruned);
            }
        }
    }
}

fn edited() -> Conflict {
    Conflict::Edited(Vec::new())
}

/// The side that changed, if only one did or both did the same.
fn three_way<'v, T: PartialEq>(base: &T, ours: &'v T, theirs: &'v T) -> Option<&'v T> {
    if ours == base || ours == theirs { Some(theirs) } else { (theirs == base).then_some(ours) }
}
