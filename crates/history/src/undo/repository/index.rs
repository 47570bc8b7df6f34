//! In the index, the selection's entries go back and the person's stay.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::Path;

use glassbox_model::RelPath;

use super::Repository;
use crate::git::index::{self, Entries};
use crate::git::scratch::Scratch;
use crate::git::{self, GitError};
use crate::undo::plan::{Left, Verdict};
use crate::{Node, lines};

impl Repository<'_> {
    pub(super) fn rewind_index(&mut self) -> Result<(), GitError> {
        let path = self.git_dir.join(b"index");
        let has_moved_on = Verdict::Leave(Left::GitBookkeeping);
        if self.items.get(&path).is_none_or(|item| item.verdict != has_moved_on) {
            return Ok(());
        }
        let changes = self.steps.iter().flat_map(|(_, changes)| changes.iter().copied());
        let is_real = |change: &&crate::Change| {
            change.path == path && !git::is_index_refresh(self.planner.store, change)
        };
        let changes: Vec<_> = changes.filter(is_real).collect();
        if changes.is_empty() {
            return Ok(());
        }
        let outcome = self.take_outcome()?;
        let now = index::marked_entries(&outcome)?;
        let mut wanted = now.clone();
        for change in changes.into_iter().rev() {
            let (before, after) =
                (self.entries_in(&change.before)?, self.entries_in(&change.after)?);
            for path in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
                let (old, new, present) = (before.get(path), after.get(path), wanted.get(path));
                if old != new && present == new {
                    wanted.remove(path);
                    wanted.extend(old.map(|old| (path.clone(), old.clone())));
                } else if old != new && present != old {
                    let merged = merge(&outcome, [new, present, old]);
                    wanted.extend(merged.map(|entry| (path.clone(), vec![entry])));
                }
            }
        }
        if wanted != now {
            outcome.run(&["update-index", "-z", "--index-info"], &instructions(&now, &wanted))?;
            mark_as_intended(&outcome, &now, &wanted)?;
            self.write(path, Some(std::fs::read(outcome.path("index"))?))?;
        }
        self.outcome = Some(outcome);
        Ok(())
    }

    fn entries_in(&self, index: &Node) -> Result<Entries, GitError> {
        let Some(content) = index.content() else { return Ok(Entries::new()) };
        let mut files = self.live(index::is_part);
        files.0.insert(RelPath::ROOT.join(b"index"), self.planner.store.read(content)?);
        index::marked_entries(&self.scratch(&files)?)
    }
}

/// For a file that the person has staged again with the selection's edit in it. If the two cannot
/// be told apart, their entry stays.
fn merge(scratch: &Scratch, sides: [Option<&Vec<String>>; 3]) -> Option<String> {
    let read = |stages: Option<&Vec<String>>| {
        let [entry] = stages?.as_slice() else { return None };
        let (mode, object) = entry.strip_suffix(" 0")?.split_once(' ')?;
        Some((mode.to_owned(), scratch.run(&["cat-file", "blob", object], &[]).ok()?))
    };
    let [(_, base), (mode, ours), (_, theirs)] =
        [read(sides[0])?, read(sides[1])?, read(sides[2])?];
    let merged = lines::merge(&base, &ours, &theirs).filter(|_| mode.starts_with("100"))?;
    let object = scratch.text(&["hash-object", "-w", "--stdin"], &merged).ok()?;
    Some(format!("{mode} {object} 0"))
}

/// Only `git add -N` makes such an entry, and it needs a file of that name.
fn mark_as_intended(scratch: &Scratch, now: &Entries, wanted: &Entries) -> Result<(), GitError> {
    let is_intended =
        |stages: &[String]| stages.iter().any(|it| it.ends_with(index::ONLY_INTENDED));
    let mut add = Vec::from(["--literal-pathspecs", "add", "--force", "-N", "--"].map(OsStr::new));
    let options = add.len();
    for (path, stages) in wanted {
        if is_intended(stages) && now.get(path) != Some(stages) {
            scratch.put(Path::new("tree").join(path), b"")?;
            add.push(path.as_path().as_os_str());
        }
    }
    if add.len() > options {
        scratch.run_with(&[("GIT_WORK_TREE", scratch.path("tree"))], &add, &[])?;
    }
    Ok(())
}

/// For `update-index --index-info`, to which a mode of 0 means that every stage of a path goes.
fn instructions(now: &Entries, wanted: &Entries) -> Vec<u8> {
    let line =
        |entry: &str, path: &RelPath| [entry.as_bytes(), b"\t", path.as_bytes(), b"\0"].concat();
    let mut text = Vec::new();
    for (path, stages) in now.iter().filter(|(path, stages)| wanted.get(path) != Some(stages)) {
        let object = stages.first().and_then(|entry| entry.split(' ').nth(1)).unwrap_or_default();
        text.extend(line(&format!("0 {object}"), path));
    }
    for (path, stages) in wanted.iter().filter(|(path, stages)| now.get(path) != Some(stages)) {
        let staged = stages.iter().filter(|entry| !entry.ends_with(index::ONLY_INTENDED));
        staged.for_each(|entry| text.extend(line(entry, path)));
    }
    text
}
