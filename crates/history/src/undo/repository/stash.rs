//! The stashes are a list, kept in the reflog of `refs/stash`. A selection's changes to it can be
//! taken back round those that the person has pushed or dropped since.

use glassbox_model::RelPath;

use super::Repository;
use crate::git::{GitError, refs};
use crate::{Node, lines, live};

const LARGEST_LOG: u64 = 16 << 20;

/// Oldest first.
pub struct Stashes(Vec<Stash>);

/// A line of the log without its first field, which is only the object of the line before.
#[derive(Clone, PartialEq)]
struct Stash(Vec<u8>);

impl Stash {
    fn object(&self) -> &[u8] {
        self.0.split(|byte| *byte == b' ').next().unwrap_or_default()
    }
}

impl Stashes {
    fn parse(log: &[u8]) -> Self {
        let stash = |line: &[u8]| Some(Stash(line.splitn(2, |byte| *byte == b' ').nth(1)?.into()));
        Self(lines::split(log).into_iter().filter_map(stash).collect())
    }

    /// Those that the step dropped come back beneath any that are newer.
    fn without_change(self, before: &Self, after: &Self) -> Self {
        let old = before.0.iter().filter(|it| self.0.contains(it) || !after.0.contains(it));
        let new = self.0.iter().filter(|it| !before.0.contains(it) && !after.0.contains(it));
        Self(old.chain(new).cloned().collect())
    }

    /// The value of `refs/stash`.
    pub fn newest(&self) -> Option<String> {
        Some(String::from_utf8_lossy(self.0.last()?.object()).into())
    }

    pub fn to_log(&self) -> Option<Vec<u8>> {
        let (mut log, mut previous) = (Vec::new(), vec![b'0'; self.0.first()?.object().len()]);
        for stash in &self.0 {
            log.extend([&previous[..], b" ", &stash.0].concat());
            previous = stash.object().into();
        }
        Some(log)
    }
}

impl Repository<'_> {
    pub(super) fn stash_log(&self) -> RelPath {
        self.git_dir.join(b"logs").join(refs::STASH)
    }

    /// What the list is to be, if its file cannot simply go back.
    pub(super) fn merged_stashes(&self) -> Result<Option<Stashes>, GitError> {
        let path = self.stash_log();
        let Some(item) = self.items.get(&path).filter(|item| item.conflict().is_some()) else {
            return Ok(None);
        };
        let changes = self.steps.iter().flat_map(|(_, changes)| changes);
        let changes: Vec<_> = changes.filter(|change| change.path == path).collect();
        let is_read = |node: &Node| {
            node.is_absent() || node.content().is_some_and(|it| it.size <= LARGEST_LOG)
        };
        if !is_read(item.now())
            || !changes.iter().all(|it| is_read(&it.before) && is_read(&it.after))
        {
            return Ok(None);
        }
        let saved = |node: &Node| {
            let log = node.content().map(|content| self.planner.store.read(content)).transpose()?;
            Ok::<_, GitError>(Stashes::parse(&log.unwrap_or_default()))
        };
        let log =
            item.now().content().map(|it| live::read_start(self.planner.root, &path, it.size));
        let mut stashes = Stashes::parse(&log.transpose()?.unwrap_or_default());
        for change in changes.iter().rev() {
            stashes = stashes.without_change(&saved(&change.before)?, &saved(&change.after)?);
        }
        Ok(Some(stashes))
    }
}
