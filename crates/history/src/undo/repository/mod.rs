//! A repository's files are not what its user cares about. A ref is a value, which git may have
//! packed since; the index is a set of entries, to which the person may have added; and both need
//! objects, which may have been pruned.
//!
//! Where nothing has happened since, the old files simply come back. Otherwise git works out new
//! ones in a scratch repository, and they enter the plan like any other file.

mod index;
mod objects;
mod refs;
mod stash;

use std::collections::{BTreeMap, BTreeSet};

use glassbox_model::{Attribution, RefMove, RelPath};

use super::plan::{Conflict, Item, Items, Planner, StepChanges, Verdict};
use super::units::Units;
use crate::git::scratch::{Files, IsWanted, Scratch};
use crate::git::{self, GitError, Role};
use crate::store::Sink;
use crate::{Change, Meta, Node, Snapshot, StoreError};

/// One repository's part in a plan.
struct Repository<'r> {
    planner: &'r Planner<'r>,
    git_dir: &'r RelPath,
    /// The steps that changed it, oldest first, each with the capture from before it.
    steps: Vec<(Snapshot, Vec<&'r Change>)>,
    items: &'r mut Items,
    /// The repository as it is to be. Made when it is first needed.
    outcome: Option<Scratch<'r>>,
    /// Set if git has worked out the refs.
    moves: Option<Vec<RefMove>>,
}

/// Returns what [`Plan::worked_out_refs`](super::Plan) is to hold.
pub fn mind(
    planner: &Planner,
    items: &mut Items,
    steps: &[StepChanges],
    units: &Units,
) -> Result<BTreeMap<RelPath, Vec<RefMove>>, StoreError> {
    let mut worked_out = BTreeMap::new();
    let mut repositories: BTreeMap<RelPath, BTreeMap<usize, Vec<&Change>>> = BTreeMap::new();
    for (at, change) in
        steps.iter().enumerate().flat_map(|(at, step)| step.changes.iter().map(move |it| (at, it)))
    {
        let place =
            git::locate(&change.path).filter(|_| !units.is_in_removed_repository(&change.path));
        if let Some(place) = place.filter(|place| !matches!(place.role, Role::Other | Role::Object))
        {
            repositories.entry(place.git_dir).or_default().entry(at).or_default().push(change);
        }
    }
    for (git_dir, changes) in repositories {
        let start_of = |at: usize| {
            let start = steps[at].start.map(|start| Snapshot::open(planner.store, start));
            start.and_then(Result::ok).unwrap_or_default()
        };
        let mut changes = Vec::from_iter(changes);
        changes.sort_by_key(|(_, changes)| changes.iter().map(|change| change.moment).max());
        let is_linked = git::common_dir(&git_dir) != git_dir;
        let whole = changes.iter().filter(|_| is_linked);
        let whole: Vec<_> = whole.map(|&(at, _)| (start_of(at), &steps[at].changes[..])).collect();
        let steps = changes.into_iter().map(|(at, changes)| (start_of(at), changes)).collect();
        let mut repository =
            Repository { planner, git_dir: &git_dir, steps, items, outcome: None, moves: None };
        let conflict = match repository.is_built_on_in_worktree(&whole) {
            Ok(true) => Some(Conflict::BuiltOn),
            Ok(false) => repository.rewind().err().map(|error| Conflict::Git(error.to_string())),
            Err(error) => Some(Conflict::Git(error.to_string())),
        };
        if let Some(conflict) = conflict {
            repository.refuse(&RelPath::ROOT.join(b"HEAD"), conflict)?;
        }
        worked_out.extend(repository.moves.map(|moves| (git_dir.clone(), moves)));
    }
    Ok(worked_out)
}

impl<'r> Repository<'r> {
    fn rewind(&mut self) -> Result<(), GitError> {
        if !self.rewind_refs()? {
            return Ok(());
        }
        self.rewind_index()?;
        self.bring_back_objects()
    }

    fn live(&self, is_wanted: IsWanted) -> Files {
        Files::live(self.planner.root, self.git_dir, is_wanted)
    }

    /// A scratch repository with these files, which can read the real one's objects.
    fn scratch(&self, files: &Files) -> Result<Scratch<'r>, GitError> {
        let scratch = Scratch::new(self.planner.git, self.planner.store, files)?;
        scratch.borrow_objects(self.planner.workspace, self.git_dir)?;
        Ok(scratch)
    }

    /// The caller gives it back.
    fn take_outcome(&mut self) -> Result<Scratch<'r>, GitError> {
        if let Some(outcome) = self.outcome.take() {
            return Ok(outcome);
        }
        let is_wanted = |name: &[u8]| {
            git::refs::is_part(name) || git::index::is_part(name) || name == b"shallow"
        };
        let outcome = self.scratch(&self.live(is_wanted))?;
        self.lend_pruned_objects(&outcome)?;
        Ok(outcome)
    }

    fn attribution(&self) -> Attribution {
        let changes = self.steps.iter().flat_map(|(_, changes)| changes);
        changes.map(|change| change.attribution).max().unwrap_or(Attribution::Exact)
    }

    /// Its items that have one of these roles.
    fn paths_with(&self, roles: &[Role]) -> BTreeSet<RelPath> {
        let has_role = |path: &&RelPath| {
            git::locate(path)
                .is_some_and(|it| it.git_dir == *self.git_dir && roles.contains(&it.role))
        };
        let inside = self.items.range(self.git_dir.clone()..).map(|(path, _)| path);
        inside.take_while(|path| path.starts_with(self.git_dir)).filter(has_role).cloned().collect()
    }

    /// Plans for the file at `path` to hold `text`, or to go.
    fn write(&mut self, path: RelPath, text: Option<Vec<u8>>) -> Result<(), StoreError> {
        let live = self.planner.read(&path, u64::MAX)?;
        let (original, verdict) = match text {
            None => (Node::Absent, Verdict::Restore(Node::Absent)),
            Some(text) => {
                let meta = match &live.node {
                    Node::File { meta, .. } => meta.clone(),
                    _ => Meta::plain(0o644),
                };
                let content = self.planner.store.take(&text)?;
                let node = Node::File { content, meta, link_group: None };
                (node.clone(), Verdict::Merge { node, text: Some(text) })
            }
        };
        self.items.insert(path, Item { verdict, attribution: self.attribution(), live, original });
        Ok(())
    }

    /// The rest of the repository is then held back with `name`.
    fn refuse(&mut self, name: &RelPath, conflict: Conflict) -> Result<(), StoreError> {
        let path = self.git_dir.join(name.as_bytes());
        let live = self.planner.read(&path, 0)?;
        let (verdict, original) = (Verdict::Conflict(conflict), live.node.clone());
        self.items.insert(path, Item { verdict, attribution: self.attribution(), live, original });
        Ok(())
    }
}
