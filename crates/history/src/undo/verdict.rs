//! What is to become of one path, and why.

use std::fmt;
use std::ops::Range;

use glassbox_model::{Attribution, RelPath};
use glassbox_sys::writers::Writer;

use crate::live::Live;
use crate::{Node, Omission};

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
    /// Git ignores it, and its old version gave way to source when the store was full.
    Pruned,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Conflict {
    /// With the lines that are in the way, counted from 0, if it is text.
    Edited(Vec<Range<usize>>),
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
    /// What the step checked out or committed is part of the branch that the person is on.
    BuiltOn,
    RepositoryInUse,
    Protected,
    /// It was destroyed with no copy made, or its rescued copy has gone since.
    NotSaved(Omission),
    /// This user cannot put anything else in its place.
    Fixed(&'static str),
    Git(String),
}

impl Conflict {
    pub fn yields_to_force(&self) -> bool {
        !matches!(
            self,
            Self::CannotSave(_)
                | Self::ContentLost(_)
                | Self::RefMoved
                | Self::BuiltOn
                | Self::RepositoryInUse
                | Self::BoundTo(_)
                | Self::NotSaved(_)
                | Self::Fixed(_)
                | Self::Git(_)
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

impl fmt::Display for Left {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::RunningLog(by) => {
                write!(f, "a log that {} (pid {}) is still writing", by.program, by.pid)
            }
            Self::HoldsOtherFiles => f.write_str("holds files that are not part of this undo"),
            Self::GitObject => f.write_str("git objects are never deleted"),
            Self::GitBookkeeping => f.write_str("git has updated it since"),
            Self::Pruned => f.write_str("git ignores it, and its old version has been pruned"),
        }
    }
}

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Edited(lines) => write!(f, "changed since{}", name_lines(lines)),
            Self::NotSaved(why) => {
                write!(f, "its old content was not saved, or has expired ({why})")
            }
            Self::Fixed(why) => f.write_str(why),
            Self::Git(why) => write!(f, "the repository cannot be taken back soundly: {why}"),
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
            Self::BuiltOn => f.write_str("the branch that is checked out now is based on it"),
            Self::RepositoryInUse => f.write_str("the repository has been used since"),
            Self::Protected => f.write_str("a protected file that the sandbox put right"),
        }
    }
}

/// Such as ", at lines 3, 7-9". Lines that were removed count as the one that follows them.
fn name_lines(ranges: &[Range<usize>]) -> String {
    const MOST: usize = 5;
    let name = |range: &Range<usize>| match range.len() {
        0 | 1 => (range.start + 1).to_string(),
        _ => format!("{}-{}", range.start + 1, range.end),
    };
    let mut names: Vec<_> = ranges.iter().take(MOST).map(name).collect();
    names.extend((ranges.len() > MOST).then(|| "…".into()));
    match ranges {
        [] => String::new(),
        [only] if only.len() < 2 => format!(", at line {}", name(only)),
        _ => format!(", at lines {}", names.join(", ")),
    }
}
