//! The state of a whole workspace at one capture.

mod page;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use glassbox_model::{Blob, RelPath};

use self::page::ends_a_page;
pub(crate) use self::page::{Entry, Listing, Page};
use crate::parallel::map_all;
use crate::{Batch, Change, Node, Omission, Store, StoreError};

/// Every path that was present or left out. Whatever it does not list was absent, unless it lies
/// in a folder that was left out.
///
/// Its pages are read when they are needed, and shared with its clones.
#[derive(Clone, Default)]
pub struct Snapshot(Vec<Arc<Page>>);

impl Snapshot {
    /// Some pages of `earlier`, and `entries`, both in order of path. Other pages that turn out
    /// to be as they were need not be saved again.
    pub(crate) fn after(earlier: &Self, kept: Vec<Arc<Page>>, entries: Vec<Entry>) -> Self {
        // A folder may have been replaced since a kept page's entries were seen in it.
        let leaves = entries.iter().filter(|(_, node)| !node.is_dir() && !kept.is_empty());
        let leaves: Vec<_> = leaves.map(|(path, _)| path.clone()).collect();
        let mut later = Self(kept);
        later.replace(&leaves, entries);
        Self(map_all(&later.0, 32, |page| earlier.own_copy_of(page).unwrap_or(page).clone()))
    }

    fn own_copy_of(&self, page: &Page) -> Option<&Arc<Page>> {
        let own = self.0.get(self.page_of(&page.summary.first));
        own.filter(|own| own.is_same_as(page) || own.holds_the_same_as(page))
    }

    /// Reads all of it.
    pub fn load(store: &Store, blob: Blob) -> Result<Self, StoreError> {
        let snapshot = Self::open(store, blob)?;
        map_all(&snapshot.0, 8, |page| _ = page.entries());
        snapshot.check().map(|()| snapshot)
    }

    /// Reads only its index. A page that then proves unreadable counts as not captured, and makes
    /// [`Self::check`] fail.
    pub fn open(store: &Store, blob: Blob) -> Result<Self, StoreError> {
        let index: Vec<Listing> = store.read_value(blob)?;
        Ok(Self(index.into_iter().map(|listing| Page::stored(listing, store.objects())).collect()))
    }

    /// Whether every page can be read, which is quicker to find out than what they hold.
    pub fn authenticate(&self) -> Result<(), StoreError> {
        map_all(&self.0, 8, |page| page.authenticate()).into_iter().collect()
    }

    /// Whether every page that has been needed so far could be read.
    pub fn check(&self) -> Result<(), StoreError> {
        self.0.iter().find_map(|page| page.failure()).map_or(Ok(()), |error| Err(error.duplicate()))
    }

    pub fn save(&self, batch: &Batch) -> Result<Blob, StoreError> {
        batch.put_value(&self.0.iter().map(|page| page.save(batch)).collect::<Result<Vec<_>, _>>()?)
    }

    pub fn count(&self) -> u64 {
        self.0.iter().map(|page| page.summary.entries).sum()
    }

    /// Of all the files that are captured.
    pub fn bytes(&self) -> u64 {
        self.0.iter().map(|page| page.summary.bytes).sum()
    }

    pub fn entries(&self) -> impl Iterator<Item = (&RelPath, &Node)> {
        entries_of(self.0.iter())
    }

    pub fn omissions(&self) -> impl Iterator<Item = (&RelPath, Omission)> {
        self.left_out().filter_map(|(path, node)| Some((path, node.omission()?)))
    }

    pub fn left_out(&self) -> impl Iterator<Item = (&RelPath, &Node)> {
        let pages = self.0.iter().filter(|page| page.summary.has_omissions);
        entries_of(pages).filter(|(_, node)| !node.is_covered())
    }

    /// Those that lie outside the workspace, which come first.
    pub(crate) fn outside(&self) -> impl Iterator<Item = (&RelPath, &Node)> {
        let pages = self.0.iter().take_while(|page| page.summary.first.is_outside());
        entries_of(pages).take_while(|(path, _)| path.is_outside())
    }

    pub(crate) fn pages(&self) -> &[Arc<Page>] {
        &self.0
    }

    /// The place of the page that lists `path`, or would.
    pub(crate) fn page_of(&self, path: &RelPath) -> usize {
        self.0.partition_point(|page| page.summary.first <= *path).saturating_sub(1)
    }

    pub fn listed(&self, path: &RelPath) -> Option<&Node> {
        let page = self.0.get(self.page_of(path))?;
        let entries = page.entries();
        let at = entries.binary_search_by(|(listed, _)| listed.cmp(path));
        entries.get(at.ok().or(page.failure().map(|_| 0))?).map(|(_, node)| node)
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
                None if path.is_outside() => &Node::Uncovered(Omission::NeverCaptured),
                _ => &Node::Absent,
            }
        })
    }

    /// Makes these changes together. `roots` go with all that is under them, and `entries` come in.
    /// Both are in order of path.
    pub(crate) fn replace(&mut self, roots: &[RelPath], entries: Vec<Entry>) {
        let is_gone = |path: &RelPath| {
            let before = roots[..roots.partition_point(|root| root <= path)].last();
            before.is_some_and(|root| path.starts_with(root))
        };
        let mut is_touched = vec![false; self.0.len().max(1)];
        for path in roots.iter().chain(entries.iter().map(|(path, _)| path)) {
            is_touched[self.page_of(path)] = true;
        }
        let (mut pages, mut run, mut new) =
            (Vec::new(), Vec::new(), entries.into_iter().peekable());
        for (at, page) in self.0.iter().enumerate() {
            // A run goes on for as long as its last page has not come to an end.
            if run.is_empty() && !is_touched[at] && !is_gone(&page.summary.first) {
                pages.push(page.clone());
                continue;
            }
            let next = self.0.get(at + 1).map(|next| &next.summary.first);
            for old in page.entries() {
                run.extend(std::iter::from_fn(|| new.next_if(|(path, _)| *path < old.0)));
                let kept = || (!is_gone(&old.0)).then(|| old.clone());
                run.extend(new.next_if(|(path, _)| *path == old.0).or_else(kept));
            }
            run.extend(std::iter::from_fn(|| {
                new.next_if(|(path, _)| next.is_none_or(|next| path < next))
            }));
            if run
                .iter()
                .rfind(|(_, node)| !node.is_absent())
                .is_none_or(|(path, _)| ends_a_page(path))
            {
                pages.extend(Page::cut(run.drain(..)));
            }
        }
        pages.extend(Page::cut(run.into_iter().chain(new)));
        for page in &mut pages {
            if let Some(own) = self.own_copy_of(page) {
                *page = own.clone();
            }
        }
        // So that `check` still tells of them.
        if self.check().is_ok() {
            self.0 = pages;
        }
    }

    pub fn under<'s>(
        &'s self,
        folder: &'s RelPath,
    ) -> impl Iterator<Item = (&'s RelPath, &'s Node)> {
        let mut pages = self.0.iter().skip(self.page_of(folder));
        let first = pages.next().map_or(&[][..], |page| page.entries());
        let first = &first[first.partition_point(|(path, _)| path <= folder)..];
        let rest = entries_of(pages.take_while(|page| page.summary.first.starts_with(folder)));
        first
            .iter()
            .map(|(path, node)| (path, node))
            .chain(rest)
            .take_while(move |(path, _)| path.starts_with(folder))
    }

    /// The hard links to `paths`.
    pub fn other_names(&self, paths: &[RelPath]) -> Vec<RelPath> {
        let groups: Vec<_> = paths.iter().filter_map(|path| self.get(path).link_group()).collect();
        let pages = self.0.iter().filter(|page| page.summary.has_hard_links && !groups.is_empty());
        let linked = entries_of(pages)
            .filter(|(_, node)| node.link_group().is_some_and(|it| groups.contains(&it)));
        linked.map(|(path, _)| path.clone()).filter(|path| !paths.contains(path)).collect()
    }

    /// The entries of the pages that `other` does not share.
    fn apart_from<'s>(&'s self, other: &'s Self) -> impl Iterator<Item = (&'s RelPath, &'s Node)> {
        let is_shared = |page: &Page| {
            other.0.get(other.page_of(&page.summary.first)).is_some_and(|it| it.is_same_as(page))
        };
        entries_of(self.0.iter().filter(move |page| !is_shared(page)))
    }

    /// In order of path.
    pub fn changes_to(&self, later: &Self) -> Vec<Change> {
        let (mut old, mut new) =
            (self.apart_from(later).peekable(), later.apart_from(self).peekable());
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

fn entries_of<'p>(
    pages: impl Iterator<Item = &'p Arc<Page>>,
) -> impl Iterator<Item = (&'p RelPath, &'p Node)> {
    pages.flat_map(|page| page.entries()).map(|(path, node)| (path, node))
}
