//! What an undo would do to each path. Building a plan changes nothing.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use glassbox_model::{AbsPath, Attribution, Blob, RefMove, RelPath};
use glassbox_sys::dir::{Dir, Inode, Stat};

pub(super) use super::verdict::{Conflict, Item, Left, Verdict};
use crate::git::Git;
use crate::live::{self, Live};
use crate::{Change, Node, Store, StoreError};

pub(super) type Items = BTreeMap<RelPath, Item>;

pub struct StepChanges {
    /// The capture from before the step.
    pub start: Option<Blob>,
    pub changes: Vec<Change>,
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub merge: bool,
    pub force: bool,
    /// A path that is already as it was before is a conflict too.
    pub strict: bool,
    /// Uncertain changes are taken back like any others.
    pub uncertain: bool,
    /// A prune may have taken old versions of the files that git ignores.
    pub is_thinned: bool,
    /// A file above this size is rescued, not read.
    pub largest_file: u64,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub items: Items,
    /// Paths with an uncertain change that stays.
    pub uncertain: BTreeSet<RelPath>,
    /// How the refs move in each repository that has been used since. In any other, they simply go back.
    pub worked_out_refs: BTreeMap<RelPath, Vec<RefMove>>,
    pub(super) root: Inode,
    /// Files that stay as they are, which a restored file is to be a hard link to.
    pub(super) link_sources: HashMap<(u64, Blob), (RelPath, Stat)>,
}

/// What the passes that build a plan share.
pub struct Planner<'p> {
    pub store: &'p Store,
    pub workspace: &'p AbsPath,
    pub root: &'p Dir,
    pub git: &'p Git,
    pub options: Options,
}

impl Planner<'_> {
    pub(super) fn read(&self, path: &RelPath, largest: u64) -> Result<Live, StoreError> {
        live::read_path(self.root, path, self.store, largest.max(self.options.largest_file))
    }

    /// An item that `force` adds to the plan to make way for another.
    pub(super) fn forced(&self, path: &RelPath, node: Node) -> Result<Item, StoreError> {
        let live = self.read(path, 0)?;
        let verdict = match live.node {
            Node::Uncovered(why) => Verdict::Conflict(Conflict::CannotSave(why)),
            _ => Verdict::Force(node.clone()),
        };
        Ok(Item { verdict, attribution: Attribution::During, live, original: node })
    }
}

impl Plan {
    /// What is left to do once `done` has been.
    pub fn after(&self, done: &[Change]) -> Self {
        let mut rest = self.clone();
        done.iter().for_each(|change| drop(rest.items.remove(&change.path)));
        rest
    }

    /// Each path that is to change, with what it is to become, in order of path.
    pub fn actions(&self) -> impl DoubleEndedIterator<Item = (&RelPath, &Item, &Node)> {
        self.items.iter().filter_map(|(path, item)| Some((path, item, item.target()?)))
    }

    pub fn conflicts(&self) -> impl Iterator<Item = (&RelPath, &Conflict)> {
        self.items.iter().filter_map(|(path, item)| Some((path, item.conflict()?)))
    }
}
