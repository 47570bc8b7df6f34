//! What an undo would do to each path. Building a plan changes nothing.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use glassbox_model::{Attribution, Blob, RelPath};
use glassbox_sys::dir::{Dir, Inode, Stat};
use glassbox_sys::writers::Writer;
use rayon::prelude::*;

use super::{folders, refs, units};
use crate::live::{self, Live};
use crate::{Change, Node, Omission, Snapshot, Store, StoreError, by_path};

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub merge: bool,
    pub force: bool,
    /// A path that is already as it was before is a conflict too.
    pub strict: bool,
    /// A file above this size is not saved, and so is never replaced.
    pub largest_file: u64,
}

#[derive(Debug)]
pub struct Plan {
    pub items: BTreeMap<RelPath, Item>,
    pub(super) root: Inode,
    /// Files that stay as they are, which a restored file is to be a hard link to.
    pub(super) link_sources: HashMap<(u64, Blob), (RelPath, Stat)>,
}

#[derive(Clone, Debug)]
pub struct Item {
    pub verdict: Verdict,
    pub attribution: Attribution,
    pub(super) live: Live,
    /// The path as it was before all the changes, which is what `force` writes.
    pub(super) original: Node,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    AlreadyUndone,
    Leave(Left),
    Restore(Node),
    /// Restored but for later edits, which are kept. `text` is new content that is not yet stored.
    Merge {
        node: Node,
        text: Option<Vec<u8>>,
    },
    /// A conflict that is overwritten, once what is there has been saved.
    Force(Node),
    Conflict(Conflict),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Left {
    RunningLog(Writer),
    HoldsOtherFiles,
    GitObject,
    GitBookkeeping,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Conflict {
    Edited,
    Deleted,
    Occupied,
    OpenForWriting(Writer),
    FolderGone,
    HoldsOtherFiles,
    /// It only makes sense together with another path, which is in conflict.
    BoundTo(RelPath),
    CannotSave(Omission),
    ContentLost(String),
    RefMoved,
    RepositoryInUse,
    Protected,
}

impl Conflict {
    pub fn yields_to_force(&self) -> bool {
        !matches!(
            self,
            Self::CannotSave(_)
                | Self::ContentLost(_)
                | Self::RefMoved
                | Self::RepositoryInUse
                | Self::BoundTo(_)
        )
    }
}

impl Item {
    pub fn now(&self) -> &Node {
        &self.live.node
    }

    /// What the path is to become, if it is to change.
    pub fn target(&self) -> Option<&Node> {
        match &self.verdict {
            Verdict::Restore(node) | Verdict::Merge { node, .. } | Verdict::Force(node) => {
                Some(node)
            }
            _ => None,
        }
    }

    pub fn conflict(&self) -> Option<&Conflict> {
        if let Verdict::Conflict(conflict) = &self.verdict { Some(conflict) } else { None }
    }

    pub(super) fn outcome(&self) -> &Node {
        self.target().unwrap_or(self.now())
    }
}

/// What the passes that build a plan share.
pub(super) struct Planner<'p> {
    pub store: &'p Store,
    pub root: &'p Dir,
    pub options: Options,
}

impl Planner<'_> {
    pub fn read(&self, path: &RelPath, largest: u64) -> Result<Live, StoreError> {
        live::read_path(self.root, path, self.store, largest.max(self.options.largest_file))
    }

    /// An item that `force` adds to the plan to make way for another.
    pub fn forced(&self, path: &RelPath, node: Node) -> Result<Item, StoreError> {
        let live = self.read(path, 0)?;
        let verdict = match live.node {
            Node::Uncovered(why) => Verdict::Conflict(Conflict::CannotSave(why)),
            _ => Verdict::Force(node.clone()),
        };
        Ok(Item { verdict, attribution: Attribution::During, live, original: node })
    }
}

impl Plan {
    /// `changes` are in order of time, and `start` is the capture from before the first of them.
    /// Paths for which `is_guarded` holds are only written by force.
    pub fn build(
        store: &Store,
        root: &Dir,
        changes: Vec<Change>,
        start: Option<Blob>,
        is_guarded: &(dyn Fn(&RelPath) -> bool + Sync),
        options: Options,
    ) -> Result<Self, StoreError> {
        let planner = Planner { store, root, options };
        let start =
            std::cell::LazyCell::new(|| start.and_then(|blob| Snapshot::load(store, blob).ok()));
        let mut runs = by_path(changes);
        let databases = units::complete_databases(&planner, &mut runs, &|| start.as_ref());
        let units = units::of(&runs, databases);

        let decided = runs
            .par_iter()
            .map(|(path, run)| Ok((path.clone(), planner.decide(path, run, &units)?)));
        let mut items: BTreeMap<_, _> =
            decided.collect::<Result<Vec<_>, StoreError>>()?.into_iter().collect();
        refs::mind(&planner, &mut items, &runs, &|| start.as_ref())?;
        planner.mind_writers(&mut items, &units);
        for (path, item) in &mut items {
            if item.target().is_some_and(|node| !node.is_absent()) && is_guarded(path) {
                item.verdict = Verdict::Conflict(Conflict::Protected);
            }
            if options.force && item.conflict().is_some_and(Conflict::yields_to_force) {
                item.verdict = Verdict::Force(item.original.defused(item.now()));
            }
        }
        items.par_iter_mut().for_each(|(_, item)| planner.check_content(item));
        // Each of these two can hold back a path on which the other depends.
        folders::reconcile(&planner, &mut items, &units)?;
        while units.bind(&mut items) {
            folders::reconcile(&planner, &mut items, &units)?;
        }

        let root = Stat::of(root).map_err(StoreError::Stream)?.inode;
        let mut plan = Self { items, root, link_sources: HashMap::new() };
        if plan.actions().any(|(.., node)| node.link_group().is_some())
            && let Some(start) = &*start
        {
            plan.find_link_sources(&planner, start)?;
        }
        Ok(plan)
    }

    fn find_link_sources(&mut self, planner: &Planner, start: &Snapshot) -> Result<(), StoreError> {
        let key = |node: &Node| node.link_group().zip(node.content());
        let wanted: HashMap<_, _> =
            self.actions().filter_map(|(.., node)| Some((key(node)?, node.clone()))).collect();
        for (path, node) in start.entries() {
            let stays = self.items.get(path).is_none_or(|item| item.target().is_none());
            let Some((key, wanted)) = key(node).and_then(|key| wanted.get_key_value(&key)) else {
                continue;
            };
            if stays && !self.link_sources.contains_key(key) {
                let live = planner.read(path, key.1.size)?;
                if let Some(stat) = live.stat.filter(|_| live.node == *wanted) {
                    self.link_sources.insert(*key, (path.clone(), stat));
                }
            }
        }
        Ok(())
    }

    /// Each path that is to change, with what it is to become, in order of path.
    pub fn actions(&self) -> impl DoubleEndedIterator<Item = (&RelPath, &Item, &Node)> {
        self.items.iter().filter_map(|(path, item)| Some((path, item, item.target()?)))
    }

    pub fn conflicts(&self) -> impl Iterator<Item = (&RelPath, &Conflict)> {
        self.items.iter().filter_map(|(path, item)| Some((path, item.conflict()?)))
    }
}

impl fmt::Display for Left {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::RunningLog(by) => {
                write!(f, "a log that {} (pid {}) is still writing", by.program, by.pid)
            }
            Self::HoldsOtherFiles => f.write_str("holds files that are not part of this undo"),
            Self::GitObject => f.write_str("git objects are never deleted"),
            Self::GitBookkeeping => f.write_str("git has updated it since"),
        }
    }
}

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Edited => f.write_str("changed since"),
            Self::Deleted => f.write_str("deleted or moved since"),
            Self::Occupied => f.write_str("something else has this name now"),
            Self::OpenForWriting(by) => {
                write!(f, "open for writing in {} (pid {})", by.program, by.pid)
            }
            Self::FolderGone => f.write_str("its folder is gone, or is no longer a folder"),
            Self::HoldsOtherFiles => f.write_str("is now a folder with other files in it"),
            Self::BoundTo(other) => write!(f, "can only go back together with {other}"),
            Self::CannotSave(why) => write!(f, "what is there now cannot be saved first: {why}"),
            Self::ContentLost(cause) => f.write_str(cause),
            Self::RefMoved => f.write_str("this git ref has moved since"),
            Self::RepositoryInUse => f.write_str("the repository has been used since"),
            Self::Protected => f.write_str("a protected file that the sandbox put right"),
        }
    }
}
