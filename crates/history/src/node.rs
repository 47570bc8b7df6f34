//! What stands at a path. These types are stored with postcard, which knows fields and variants
//! by position: add variants at the end, and change nothing else without a new format version.

use std::collections::BTreeMap;
use std::fmt;

use glassbox_model::{Attribution, Blob, ChangeKind, RelPath, text};
use glassbox_rescue::FileId;
use glassbox_sys::dir::Stat;
use glassbox_sys::xattr::Attributes;
use serde::{Deserialize, Serialize};

const SETUID: u32 = 0o4000;
const SETGID: u32 = 0o2000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Node {
    Absent,
    File {
        content: Blob,
        meta: Meta,
        /// Shared by the names of one inode.
        link_group: Option<u64>,
    },
    Dir {
        meta: Meta,
    },
    Symlink {
        target: Vec<u8>,
        uid: u32,
        gid: u32,
    },
    /// Something may be there, but it was not captured.
    Uncovered(Omission),
    /// A file that is known only by its id. It is rescued when a step is about to destroy it.
    Unread {
        id: FileId,
        mode: u32,
        why: Omission,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Meta {
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub attributes: Attributes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Omission {
    Rebuildable,
    Excluded,
    TooLarge { size: u64 },
    OverBudget,
    Special,
    Unreadable,
    BusyDatabase,
    OutOfTime,
    TooDeep,
    Ours,
    NeverCaptured,
    Crowded,
    Deferred,
}

/// Link groups are left out: a file does not change when another of its names is removed.
impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Absent, Self::Absent) => true,
            (Self::File { content: a, meta: m, .. }, Self::File { content: b, meta: n, .. }) => {
                a == b && m == n
            }
            (Self::Dir { meta: a }, Self::Dir { meta: b }) => a == b,
            (
                Self::Symlink { target: a, uid: u, gid: g },
                Self::Symlink { target: b, uid: v, gid: h },
            ) => (a, u, g) == (b, v, h),
            (Self::Uncovered(a), Self::Uncovered(b)) => a == b,
            (Self::Unread { id: a, mode: m, .. }, Self::Unread { id: b, mode: n, .. }) => {
                a == b && m == n
            }
            _ => false,
        }
    }
}

impl Node {
    pub fn unread(stat: &Stat, why: Omission) -> Self {
        Self::Unread { id: FileId::of(stat), mode: stat.mode, why }
    }

    /// As `==`, except that a file which was brought back as a copy counts as the original.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Unread { id: a, mode: m, .. }, Self::Unread { id: b, mode: n, .. }) => {
                a.is_like(b) && m == n
            }
            _ => self == other,
        }
    }

    pub fn is_file(&self) -> bool {
        matches!(self, Self::File { .. } | Self::Unread { .. })
    }

    /// Whether a change to it can be told.
    pub fn is_known(&self) -> bool {
        !matches!(self, Self::Uncovered(_))
    }

    pub fn omission(&self) -> Option<Omission> {
        if let Self::Uncovered(why) | Self::Unread { why, .. } = self { Some(*why) } else { None }
    }

    pub fn unread_id(&self) -> Option<FileId> {
        if let Self::Unread { id, .. } = self { Some(*id) } else { None }
    }

    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }

    pub fn is_dir(&self) -> bool {
        matches!(self, Self::Dir { .. })
    }

    /// Whether the capture holds all of it.
    pub fn is_covered(&self) -> bool {
        self.omission().is_none()
    }

    pub fn content(&self) -> Option<Blob> {
        if let Self::File { content, .. } = self { Some(*content) } else { None }
    }

    pub fn link_group(&self) -> Option<u64> {
        if let Self::File { link_group, .. } = self { *link_group } else { None }
    }

    /// The node as it may be written over `present`. An agent prepared it and we write it outside
    /// any sandbox, so it never gains setuid or setgid.
    pub(crate) fn defused(&self, present: &Self) -> Self {
        let mut node = self.clone();
        match (&mut node, present) {
            (Self::Dir { meta }, Self::Dir { meta: now }) => {
                meta.mode &= now.mode | !(SETUID | SETGID)
            }
            (Self::File { meta, .. } | Self::Dir { meta }, _) => meta.mode &= !(SETUID | SETGID),
            (Self::Unread { mode, .. }, _) => *mode &= !(SETUID | SETGID),
            _ => {}
        }
        node
    }
}

impl Meta {
    /// Owned by this user, with no attributes.
    pub fn plain(mode: u32) -> Self {
        use glassbox_sys::process::{group_id, user_id};
        Self { mode, uid: user_id(), gid: group_id(), attributes: Vec::new() }
    }
}

impl fmt::Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::TooLarge { size } => {
                return write!(f, "{}, over undo.max_file_size", text::size(size));
            }
            Self::Rebuildable => "a folder that can be rebuilt",
            Self::Excluded => "excluded by undo.exclude",
            Self::OverBudget => "over undo.max_workspace_size, or half of undo.max_store_size",
            Self::Special => "a FIFO, socket or device",
            Self::Unreadable => "cannot be read",
            Self::BusyDatabase => "a database that would not hold still",
            Self::OutOfTime => "not reached within undo.capture_wait",
            Self::TooDeep => "nested too deeply",
            Self::Ours => "Glassbox's own data",
            Self::NeverCaptured => "never captured",
            Self::Crowded => "one of very many files that git ignores",
            Self::Deferred => "not read yet: the first capture was still under way",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub path: RelPath,
    pub before: Node,
    pub after: Node,
    pub attribution: Attribution,
    /// Orders the changes of steps that overlap, whose receipts are in order of their ends.
    pub moment: u64,
}

impl Change {
    pub fn new(path: &RelPath, before: Node, after: Node, attribution: Attribution) -> Self {
        Self { path: path.clone(), before, after, attribution, moment: 0 }
    }

    /// `None` if nothing changed, or if it cannot be known whether anything did. A file that only
    /// one of the two captures has read counts as changed: see [`crate::capture::confirm`].
    pub fn between(path: &RelPath, before: &Node, after: &Node) -> Option<Self> {
        use Omission::{OutOfTime, OverBudget, Special, TooDeep, TooLarge, Unreadable};
        let changed = match (before, after) {
            // In the first release's captures, a file that is `Unread` now was `Uncovered`.
            (Node::Uncovered(why), Node::Absent) => {
                matches!(why, TooLarge { .. } | OverBudget | OutOfTime | TooDeep)
            }
            (Node::Uncovered(_), _) | (Node::Absent, Node::Uncovered(_)) => false,
            (_, Node::Uncovered(why)) => matches!(why, Special | Unreadable),
            _ => before != after,
        };
        changed.then(|| Self::new(path, before.clone(), after.clone(), Attribution::During))
    }

    pub fn kind(&self) -> ChangeKind {
        match (&self.before, &self.after) {
            (Node::Absent, _) => ChangeKind::Created,
            (_, Node::Absent) => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        }
    }

    pub fn is_of_folder(&self) -> bool {
        [&self.before, &self.after].iter().all(|node| node.is_dir() || node.is_absent())
    }
}

/// Groups changes by path, in order of time. One that starts where the last ended is
/// joined to it; where someone else came between them, they stay apart.
pub fn by_path(changes: impl IntoIterator<Item = Change>) -> BTreeMap<RelPath, Vec<Change>> {
    let mut runs: BTreeMap<RelPath, Vec<Change>> = BTreeMap::new();
    let mut changes: Vec<_> = changes.into_iter().collect();
    changes.sort_by_key(|change| change.moment);
    for mut change in changes {
        let run = runs.entry(change.path.clone()).or_default();
        if let Some(last) = run.pop_if(|last| last.after == change.before) {
            change.before = last.before;
            change.attribution = change.attribution.max(last.attribution);
        }
        if change.before != change.after {
            run.push(change);
        }
    }
    runs.retain(|_, run| !run.is_empty());
    runs
}
