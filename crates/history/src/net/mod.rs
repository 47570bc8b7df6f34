//! What remains of some steps' changes in a file as it is now, hunk by hunk and without anyone
//! else's edits, and the change that takes back a choice of it.

mod align;
mod hunks;
mod weave;

use std::collections::HashSet;
use std::ops::Range;

use glassbox_model::{Attribution, Blob, ChangeKind, RelPath};
use glassbox_sys::dir::Dir;
use rayon::prelude::*;

pub use self::hunks::{HunkLine, Text};
use self::weave::{Author, Weave};
use crate::lines::{LARGEST_TEXT, is_text};
use crate::store::Sink;
use crate::{Change, Meta, Node, Store, StoreError, by_path, live};

/// The smallest thing that can be kept or undone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mark {
    /// Its place in the file's run of changes.
    pub change: usize,
    pub part: Part,
}

/// Lines count from 0, in the text that the change left or found. So later edits do not move them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Added(usize),
    Removed(usize),
    /// The mode, owner and attributes of a text file.
    Attributes,
    /// All of what has no lines: a binary or empty file, a link, a folder.
    Whole,
}

/// What has become of one file's changes since they were made.
pub trait Since {
    /// It then counts as someone else's work.
    fn is_kept(&self, mark: Mark) -> bool;
    /// Whether an undo has taken back some of the step that made this change.
    fn was_undone(&self, change: usize) -> bool;
}

#[derive(Clone, Debug)]
pub struct Hunk {
    /// Its changed lines in order, or else the changes that it stands for.
    pub marks: Vec<Mark>,
    /// With their context. None, unless it is a change to a text.
    pub lines: Vec<HunkLine>,
    /// Someone else has changed the same lines since.
    pub is_edited: bool,
    /// Their lines in it, counted from 0.
    pub edited: Vec<Range<usize>>,
}

pub struct NetChange {
    pub path: RelPath,
    /// In order of time, and not empty.
    pub run: Vec<Change>,
    pub now: Node,
    pub text: Text,
    pub hunks: Vec<Hunk>,
    /// The changes before this one were kept whole, or have been replaced by someone else.
    first: usize,
}

impl NetChange {
    /// Each of `runs` has one file's changes. With no `root`, a file is taken to be as its last change
    /// left it.
    pub fn of_each(
        store: &Store,
        root: Option<&Dir>,
        runs: Vec<(Vec<Change>, impl Since + Send)>,
    ) -> Result<Vec<Option<Self>>, StoreError> {
        runs.into_par_iter().map(|(run, since)| Self::of(store, root, run, &since)).collect()
    }

    fn of(
        store: &Store,
        root: Option<&Dir>,
        mut run: Vec<Change>,
        since: &dyn Since,
    ) -> Result<Option<Self>, StoreError> {
        let is_kept_whole =
            |change: &usize| since.is_kept(Mark { change: *change, part: Part::Whole });
        let first = (0..run.len()).rfind(is_kept_whole).map_or(0, |kept| kept + 1);
        let Some(last) = run[first..].last() else { return Ok(None) };
        let path = last.path.clone();
        let largest = match last.after.unread_id() {
            Some(_) => 0,
            None => last.after.content().map_or(0, |it| it.size).max(LARGEST_TEXT),
        };
        let now = match root {
            Some(root) => live::read_listed(root, &path, store, largest)?.node,
            None => last.after.clone(),
        };
        // Any later changes have been taken back.
        match run[first..].iter().rposition(|change| now.is_like(&change.after)) {
            Some(at) => run.truncate(first + at + 1),
            None if now.is_absent() => return Ok(None),
            None => {}
        }
        let mut net = Self { path, run, now, text: Text::default(), hunks: Vec::new(), first };
        if let Some(text) = net.weave(store, root, since)? {
            net.hunks.extend(net.attributes_hunk().filter(|it| !since.is_kept(it.marks[0])));
            net.hunks.extend(text.hunks());
            net.text = text;
        } else {
            // What has no lines can go back only as far as someone else's version of it.
            let follows_another = |at: &usize| !net.run[*at].before.is_like(&net.run[at - 1].after);
            net.first = (first + 1..net.run.len()).rfind(follows_another).unwrap_or(first);
            if !net.now.is_like(net.original()) && !net.joined().is_empty() {
                net.hunks.push(net.whole_hunk());
            }
        }
        Ok(Some(net).filter(|net| !net.hunks.is_empty() || net.is_rewritten()))
    }

    /// Some of the steps' lines live on in another form, which is in no hunk. It may then have none.
    pub fn is_rewritten(&self) -> bool {
        self.text.has_edits_outside(&self.hunks)
    }

    /// As the first change found it.
    pub fn original(&self) -> &Node {
        &self.run[self.first].before
    }

    pub fn kind(&self) -> ChangeKind {
        match (self.original(), &self.now) {
            (_, Node::Absent) => ChangeKind::Deleted,
            (Node::Absent, _) => ChangeKind::Created,
            _ => ChangeKind::Modified,
        }
    }

    pub fn attribution_of<'m>(&self, marks: impl IntoIterator<Item = &'m Mark>) -> Attribution {
        let each = marks.into_iter().map(|mark| self.run[mark.change].attribution);
        each.max().unwrap_or(Attribution::Exact)
    }

    /// The changes whose undoing takes back `marks` and nothing else. A new text goes into `sink`.
    pub fn changes_for(
        &self,
        marks: &HashSet<Mark>,
        sink: &dyn Sink,
    ) -> Result<Vec<Change>, StoreError> {
        let has = |part: Part| marks.iter().any(|mark| mark.part == part);
        let mut files =
            [&self.now].into_iter().chain(self.run[self.first..].iter().map(|it| &it.before));
        let Some(Node::File { meta, link_group, .. }) =
            files.find(|node| node.is_file()).filter(|_| !has(Part::Whole))
        else {
            return Ok(self.joined());
        };
        let text = self.text.without(marks);
        let meta = meta_of(self.original()).filter(|_| has(Part::Attributes)).unwrap_or(meta);
        let before = if text.is_empty() && self.original().is_absent() {
            Node::Absent
        } else {
            Node::File { content: sink.take(&text)?, meta: meta.clone(), link_group: *link_group }
        };
        Ok(vec![Change::new(&self.path, before, self.now.clone(), self.attribution_of(marks))])
    }

    fn joined(&self) -> Vec<Change> {
        by_path(self.run[self.first..].iter().cloned()).into_values().flatten().collect()
    }

    /// `None` unless every version is a text, and the change is one of lines or attributes.
    fn weave(
        &self,
        store: &Store,
        root: Option<&Dir>,
        since: &dyn Since,
    ) -> Result<Option<Text>, StoreError> {
        let mut versions = Vec::new();
        for (at, change) in self.run.iter().enumerate().skip(self.first) {
            versions.extend([(&change.before, Author::Other), (&change.after, Author::Step(at))]);
        }
        let is_empty = |node: &Node| node.content().is_none_or(|content| content.size == 0);
        let left = versions.last().map_or(&self.now, |(node, _)| node);
        let has_no_lines = is_empty(self.original()) && is_empty(left);
        if has_no_lines && self.original().is_absent() != left.is_absent() {
            return Ok(None);
        }
        versions.push((&self.now, Author::Other));

        let (mut weave, mut newest) = (None::<Weave>, None);
        for (node, author) in versions {
            let content = match node {
                Node::Absent => None,
                Node::File { content, .. } if content.size <= LARGEST_TEXT => Some(*content),
                _ => return Ok(None),
            };
            if newest.replace(content) == Some(content) {
                continue;
            }
            let text = content.map_or(Ok(Some(Vec::new())), |it| self.read(store, root, it))?;
            match (text.filter(|text| is_text(text)), &mut weave) {
                (None, _) => return Ok(None),
                (Some(text), Some(weave)) => weave.advance(text, author),
                (Some(text), None) => weave = Some(Weave::new(text, since)),
            }
        }
        Ok(weave.map(|weave| Text::new(weave.finish())))
    }

    /// From the store or, if no capture has seen it yet, from the workspace. `None` if it is lost.
    fn read(
        &self,
        store: &Store,
        root: Option<&Dir>,
        content: Blob,
    ) -> Result<Option<Vec<u8>>, StoreError> {
        match store.read(content) {
            Err(error) if error.is_loss() => {
                let text = root.and_then(|it| live::read_start(it, &self.path, content.size).ok());
                Ok(text.filter(|text| store.take(text).is_ok_and(|found| found == content)))
            }
            read => read.map(Some),
        }
    }

    fn attributes_hunk(&self) -> Option<Hunk> {
        let (original, now) = meta_of(self.original()).zip(meta_of(&self.now))?;
        let sets_them = |change: &Change| {
            meta_of(&change.after) == Some(now) && meta_of(&change.before) != Some(now)
        };
        let change = self.run.iter().rposition(sets_them).filter(|_| original != now)?;
        let marks = vec![Mark { change, part: Part::Attributes }];
        Some(Hunk { marks, lines: Vec::new(), is_edited: false, edited: Vec::new() })
    }

    fn whole_hunk(&self) -> Hunk {
        let changes = self.first..self.run.len();
        Hunk {
            marks: changes.map(|change| Mark { change, part: Part::Whole }).collect(),
            lines: Vec::new(),
            edited: Vec::new(),
            is_edited: self.run.last().is_some_and(|last| !self.now.is_like(&last.after)),
        }
    }
}

fn meta_of(node: &Node) -> Option<&Meta> {
    if let Node::File { meta, .. } = node { Some(meta) } else { None }
}
