//! Cutting the changes between two captures by the confined command that made each part.

use std::collections::{BTreeMap, HashMap};

use glassbox_history::store::Sink;
use glassbox_history::{Batch, Change, Meta, Node, Omission, Snapshot, git, read_path};
use glassbox_model::{Attribution, RelPath};
use glassbox_rescue::FileId;
use glassbox_sandbox::writes::{Event, NewEntries, Version};
use glassbox_sys::dir::{Dir, Stat};

use super::logs::Followed;
use crate::Result;

/// The place of a log among those that are followed.
pub type Writer = usize;

#[derive(Clone, Copy)]
enum Mention<'m> {
    Took(Option<&'m Version>),
    Left(Option<&'m Version>),
    Tree,
    /// With the time of the change that another program may have made.
    Shared(i128),
}

type Timeline<'t> = Vec<(i128, Writer, Mention<'t>)>;

/// What the logs say of the time between two captures.
#[derive(Default)]
pub struct Mentions<'m> {
    paths: HashMap<&'m RelPath, Timeline<'m>>,
    trees: HashMap<&'m RelPath, Timeline<'m>>,
    moved_in: Vec<(Writer, &'m RelPath, &'m RelPath)>,
}

/// The two captures.
pub struct Interval<'i> {
    pub root: &'i Dir,
    pub batch: &'i Batch<'i>,
    pub earlier: &'i Snapshot,
    pub later: &'i Snapshot,
    /// When the earlier capture had ended, in nanoseconds since the epoch.
    pub earlier_end: i128,
    pub largest_file: u64,
}

impl<'m> Mentions<'m> {
    /// The later capture began at `began`, and cannot be said to hold what was left after that.
    pub fn of(logs: &'m [Followed], logged: &'m [NewEntries], began: i128) -> Self {
        let mut all = Self::default();
        for (writer, log) in logs.iter().enumerate() {
            for hold in &log.holds {
                let mention = if hold.is_tree { Mention::Tree } else { Mention::Took(None) };
                all.add(&hold.path, 0, writer, mention);
            }
            for entry in logged.get(writer).iter().flat_map(|logged| &logged.entries) {
                match &entry.event {
                    Event::Took { path, found } => {
                        all.add(path, entry.time, writer, Mention::Took(found.as_ref()))
                    }
                    Event::Left { path, left } if entry.time < began => {
                        all.add(path, entry.time, writer, Mention::Left(left.as_ref()))
                    }
                    Event::TookTree(path) => all.add(path, entry.time, writer, Mention::Tree),
                    Event::Shared { path, changed } => {
                        all.add(path, entry.time, writer, Mention::Shared(*changed))
                    }
                    Event::MovedIn { from, to } => all.moved_in.push((writer, from, to)),
                    _ => {}
                }
            }
        }
        all
    }

    fn add(&mut self, path: &'m RelPath, time: i128, writer: Writer, mention: Mention<'m>) {
        let all = if matches!(mention, Mention::Tree) { &mut self.trees } else { &mut self.paths };
        all.entry(path).or_default().push((time, writer, mention));
    }

    fn timeline(&self, path: &RelPath) -> Timeline<'m> {
        let mut timeline = self.paths.get(path).cloned().unwrap_or_default();
        if !self.trees.is_empty() {
            let above = path.ancestors().chain([path.clone()]);
            timeline.extend(above.filter_map(|it| self.trees.get(&it)).flatten());
        }
        timeline.sort_by_key(|(time, ..)| *time);
        timeline
    }

    /// Paths that can have changed and changed back, or changed where no capture looks.
    fn with_versions_found(&self) -> impl Iterator<Item = &RelPath> {
        let was_found =
            |all: &Timeline| all.iter().any(|it| matches!(it.2, Mention::Took(Some(_))));
        self.paths.iter().filter(move |(_, all)| was_found(all)).map(|(path, _)| *path)
    }

    /// Each change in its parts, oldest first for each path. The attribution of a part that has a
    /// writer says how sure that is.
    pub fn cut(
        &self,
        interval: &Interval,
        changes: Vec<Change>,
    ) -> Result<Vec<(Option<Writer>, Change)>> {
        let mut ends: BTreeMap<_, _> =
            changes.into_iter().map(|it| (it.path, (it.before, it.after))).collect();
        for path in self.with_versions_found().filter(|path| !git::is_lock(path)) {
            if !ends.contains_key(path) {
                ends.insert(
                    path.clone(),
                    (interval.earlier.get(path).clone(), interval.now(path)?),
                );
            }
        }
        let mut parts = Vec::new();
        for (path, (before, after)) in ends {
            interval.replay(&path, (before, after), &self.timeline(&path), &mut parts)?;
        }
        share_with_hard_links(&mut parts);
        let departures = self.departures(interval, &parts)?;
        parts.extend(departures);
        Ok(parts)
    }

    /// What came from a folder that captures skip has also left that folder.
    fn departures(
        &self,
        interval: &Interval,
        parts: &[(Option<Writer>, Change)],
    ) -> Result<Vec<(Option<Writer>, Change)>> {
        let mut departures = BTreeMap::new();
        for &(writer, from, to) in &self.moved_in {
            let first = parts.partition_point(|(_, change)| change.path < *to);
            let under = parts[first..].iter().take_while(|(_, change)| change.path.starts_with(to));
            for (_, arrival) in
                under.filter(|(by, it)| *by == Some(writer) && !it.after.is_absent())
            {
                let inside = arrival.path.below(to).filter(|inside| !inside.is_root());
                let origin = inside.map_or(from.clone(), |inside| from.join(inside.as_bytes()));
                departures.entry(origin).or_insert((writer, arrival.after.clone()));
            }
        }
        let mut changes = Vec::new();
        for (path, (writer, node)) in departures {
            let change = Change::between(&path, &node, &interval.read(&path)?);
            changes.extend(
                change.map(|it| (Some(writer), Change { attribution: Attribution::Exact, ..it })),
            );
        }
        Ok(changes)
    }
}

/// A write changes a file under its other names too.
fn share_with_hard_links(parts: &mut [(Option<Writer>, Change)]) {
    let groups = |change: &Change| [change.before.link_group(), change.after.link_group()];
    let mut writers = HashMap::new();
    for (writer, change) in parts.iter().filter(|(writer, _)| writer.is_some()) {
        writers.extend(groups(change).into_iter().flatten().map(|group| (group, *writer)));
    }
    for (writer, change) in parts.iter_mut().filter(|(writer, _)| writer.is_none()) {
        *writer = groups(change).iter().flatten().find_map(|group| *writers.get(group)?);
    }
}

impl Interval<'_> {
    fn read(&self, path: &RelPath) -> Result<Node> {
        Ok(read_path(self.root, path, self.batch, self.largest_file)?.node)
    }

    fn now(&self, path: &RelPath) -> Result<Node> {
        Some(self.later.get(path))
            .filter(|it| it.is_known())
            .cloned()
            .map_or_else(|| self.read(path), Ok)
    }

    fn replay(
        &self,
        path: &RelPath,
        (mut node, after): (Node, Node),
        timeline: &Timeline,
        parts: &mut Vec<(Option<Writer>, Change)>,
    ) -> Result<()> {
        // The last is the one that is writing. `true` marks a hold on a whole folder.
        let mut holders: Vec<(Writer, bool)> = Vec::new();
        let mut move_to = |node: &mut Node, next: Node, holders: &[(Writer, bool)], is_shared| {
            let writer = holders.last().map(|(writer, _)| *writer);
            let attribution = if is_shared { Attribution::Uncertain } else { Attribution::Exact };
            let change = Change::between(path, node, &next);
            parts.extend(change.map(|change| (writer, Change { attribution, ..change })));
            *node = next;
        };
        // The other program may well be another confined command.
        let has_one_log = timeline.iter().all(|(_, writer, _)| *writer == timeline[0].1);
        let mut is_shared = false;
        for &(_, writer, mention) in timeline {
            let next = match mention {
                Mention::Shared(changed) => {
                    is_shared |= has_one_log && changed > self.earlier_end;
                    continue;
                }
                Mention::Took(Some(found)) => Some(self.found(found, &node, &after)?),
                Mention::Left(Some(left)) if holders.last() == Some(&(writer, false)) => {
                    Some(self.left(path, left, &after)?)
                }
                _ => None,
            };
            if let Some(next) = next {
                move_to(&mut node, next, &holders, std::mem::take(&mut is_shared));
                holders.retain(|(_, is_tree)| !is_tree);
            }
            let holder = (writer, matches!(mention, Mention::Tree));
            holders.retain(|known| *known != holder);
            holders.extend((!matches!(mention, Mention::Left(_))).then_some(holder));
        }
        move_to(&mut node, after, &holders, is_shared);
        Ok(())
    }

    /// What a command found at a path that was last known as `known`.
    fn found(&self, version: &Version, known: &Node, after: &Node) -> Result<Node> {
        match (version, known) {
            // It was written while the earlier capture ran, and in time to be read by it.
            (Version::File { id, mode, bytes: None }, Node::File { content, meta, .. })
                if (id.size, *mode) == (content.size, meta.mode)
                    && i128::from(id.modified) <= self.earlier_end =>
            {
                Ok(known.clone())
            }
            _ => self.node_of(version, if known.is_absent() { after } else { known }),
        }
    }

    fn left(&self, path: &RelPath, version: &Version, after: &Node) -> Result<Node> {
        let is_still = |id: &FileId, mode: &u32| {
            stat_at(self.root, path).is_some_and(|now| (FileId::of(&now), now.mode) == (*id, *mode))
        };
        match version {
            Version::File { id, mode, .. } if after.is_file() && is_still(id, mode) => {
                Ok(after.clone())
            }
            _ => self.node_of(version, after),
        }
    }

    /// A log has no owners or attributes, so those are taken from `like`.
    fn node_of(&self, version: &Version, like: &Node) -> Result<Node> {
        let meta = |mode: u32| match like {
            Node::File { meta, .. } | Node::Dir { meta } => Meta { mode, ..meta.clone() },
            _ => Meta::plain(mode),
        };
        Ok(match (version, like) {
            (Version::Absent, _) => Node::Absent,
            (Version::Folder { mode }, _) => Node::Dir { meta: meta(*mode) },
            (Version::Link(target), Node::Symlink { uid, gid, .. }) => {
                Node::Symlink { target: target.clone(), uid: *uid, gid: *gid }
            }
            (Version::Link(target), _) => {
                let Meta { uid, gid, .. } = Meta::plain(0);
                Node::Symlink { target: target.clone(), uid, gid }
            }
            (Version::File { id, mode, .. }, Node::Unread { id: known, why, .. })
                if id == known =>
            {
                Node::Unread { id: *id, mode: *mode, why: *why }
            }
            (Version::File { mode, bytes: Some(bytes), .. }, _) => Node::File {
                content: self.batch.take(bytes)?,
                meta: meta(*mode),
                link_group: like.link_group(),
            },
            (Version::File { id, mode, .. }, _) => {
                Node::Unread { id: *id, mode: *mode, why: Omission::NeverCaptured }
            }
        })
    }
}

pub fn stat_at(root: &Dir, path: &RelPath) -> Option<Stat> {
    root.descend(path.parent().as_bytes()).ok()?.stat(path.name()).ok()?
}
