//! The state of a whole workspace at one capture.

use std::collections::BTreeMap;

use glassbox_model::{Blob, RelPath};
use rayon::prelude::*;

use crate::{Batch, Change, Node, Omission, Store, StoreError};

pub(crate) type Page = Vec<(RelPath, Node)>;
/// Each page with its first path.
pub(crate) type PageIndex = Vec<(RelPath, Blob)>;

/// Every path that was present or left out. Whatever it does not list was absent, unless it lies
/// in a folder that was left out.
#[derive(Clone, Debug, Default)]
pub struct Snapshot(BTreeMap<RelPath, Node>);

impl FromIterator<(RelPath, Node)> for Snapshot {
    fn from_iter<I: IntoIterator<Item = (RelPath, Node)>>(entries: I) -> Self {
        Self(entries.into_iter().filter(|(_, node)| !node.is_absent()).collect())
    }
}

impl Snapshot {
    pub fn load(store: &Store, blob: Blob) -> Result<Self, StoreError> {
        let index: PageIndex = store.read_value(blob)?;
        let pages = index.par_iter().with_min_len(8).map(|(_, page)| store.read_value(*page));
        Ok(pages.collect::<Result<Vec<Page>, _>>()?.into_iter().flatten().collect())
    }

    /// A page ends where the hash of a path says so, about every 256 entries. A change therefore
    /// rewrites its own page alone, however many entries come and go before it.
    pub fn save(&self, batch: &Batch) -> Result<Blob, StoreError> {
        let entries: Vec<_> = self.0.iter().collect();
        let pages =
            entries.split_inclusive(|(path, _)| blake3::hash(path.as_bytes()).as_bytes()[0] == 0);
        let index = pages.map(|page| Ok((page[0].0.clone(), batch.put_value(&page)?)));
        batch.put_value(&index.collect::<Result<PageIndex, StoreError>>()?)
    }

    pub fn entries(&self) -> impl Iterator<Item = (&RelPath, &Node)> {
        self.0.iter()
    }

    pub fn omissions(&self) -> impl Iterator<Item = (&RelPath, Omission)> {
        self.entries().filter_map(|(path, node)| match node {
            Node::Uncovered(why) => Some((path, *why)),
            _ => None,
        })
    }

    pub fn listed(&self, path: &RelPath) -> Option<&Node> {
        self.0.get(path)
    }

    pub fn get(&self, path: &RelPath) -> &Node {
        use Omission::{BusyDatabase, OverBudget, Special, TooLarge};
        self.listed(path).unwrap_or_else(|| {
            match path.ancestors().find_map(|above| self.listed(&above)) {
                // These are known not to be folders.
                Some(Node::Uncovered(TooLarge { .. } | OverBudget | Special | BusyDatabase)) => {
                    &Node::Absent
                }
                Some(left_out @ Node::Uncovered(_)) => left_out,
                _ => &Node::Absent,
            }
        })
    }

    /// Sets one path. What was under it goes, unless it is still a folder.
    pub fn set(&mut self, path: &RelPath, node: Node) {
        if !node.is_dir() {
            let under: Vec<_> = self.under(path).map(|(path, _)| path.clone()).collect();
            under.iter().for_each(|path| drop(self.0.remove(path)));
        }
        if node.is_absent() {
            self.0.remove(path);
        } else {
            self.0.insert(path.clone(), node);
        }
    }

    pub fn under<'s>(
        &'s self,
        folder: &'s RelPath,
    ) -> impl Iterator<Item = (&'s RelPath, &'s Node)> {
        let from = self.0.range(folder.clone()..).skip_while(move |(path, _)| *path == folder);
        from.take_while(move |(path, _)| path.starts_with(folder))
    }

    /// The hard links to `paths`.
    pub fn other_names(&self, paths: &[RelPath]) -> Vec<RelPath> {
        let groups: Vec<_> = paths.iter().filter_map(|path| self.get(path).link_group()).collect();
        let linked = self
            .entries()
            .take_while(|_| !groups.is_empty())
            .filter(|(_, node)| node.link_group().is_some_and(|group| groups.contains(&group)));
        linked.map(|(path, _)| path.clone()).filter(|path| !paths.contains(path)).collect()
    }

    /// In order of path.
    pub fn changes_to(&self, later: &Self) -> Vec<Change> {
        let (mut old, mut new) = (self.0.iter().peekable(), later.0.iter().peekable());
        let mut changes = Vec::new();
        while let Some(path) =
            [old.peek(), new.peek()].into_iter().flatten().map(|entry| entry.0).min()
        {
            let before = old
                .next_if(|entry| entry.0 == path)
                .map_or_else(|| self.get(path), |entry| entry.1);
            let after = new.next_if(|entry| entry.0 == path).map(|entry| entry.1);
            // Of a folder that was left out, only the folder itself can be said to have changed.
            let after = after.or_else(|| Some(later.get(path)).filter(|node| node.is_covered()));
            changes.extend(after.and_then(|after| Change::between(path, before, after)));
        }
        changes
    }
}
