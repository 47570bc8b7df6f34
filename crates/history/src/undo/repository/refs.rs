//! A ref moves back only if the selection moved it, and it is still where that left it.

use std::collections::{BTreeMap, BTreeSet};

use glassbox_model::RelPath;

use super::Repository;
use crate::git::refs::{self, Values};
use crate::git::scratch::Files;
use crate::git::{self, GitError, Role};
use crate::undo::plan::Conflict;
use crate::{Change, Snapshot};

impl Repository<'_> {
    /// Returns whether they can go back.
    pub(super) fn rewind_refs(&mut self) -> Result<bool, GitError> {
        let mut history = Vec::new();
        for (start, changes) in &self.steps {
            if changes.iter().any(|it| git::locate(&it.path).is_some_and(|it| it.role == Role::Ref))
            {
                let changes: Vec<_> = changes.iter().map(|change| (*change).clone()).collect();
                history.push(refs::files_around(
                    self.planner.store,
                    start,
                    &changes,
                    self.git_dir,
                )?);
            }
        }
        let live = self.live(refs::is_part);
        let later = history.iter().skip(1).map(|[before, _]| before).chain([&live]);
        let is_untouched = history.iter().zip(later).all(|([_, after], next)| after == next);
        let is_whole = |files: &Files| files.get(b"HEAD").is_some();
        let stashes = self.merged_stashes()?;
        let is_simple = is_untouched && stashes.is_none() && !self.removes_branch_in_use()?;
        if is_simple || !history.iter().flatten().chain([&live]).all(is_whole) {
            let paths = self.paths_with(&[Role::Ref]);
            return Ok(paths.iter().all(|path| self.items[path].conflict().is_none()));
        }

        let outcome = self.take_outcome()?;
        let now = refs::values(&outcome, live.is_reftable())?;
        let (mut wanted, mut conflicts) = self.rewind_values(&now, &history)?;
        let stash_log = self.stash_log();
        if let Some(stashes) = stashes {
            let name = RelPath::ROOT.join(refs::STASH);
            conflicts.remove(&name);
            wanted.remove(&name);
            wanted.extend(stashes.newest().map(|object| (name, object)));
            self.write(stash_log.clone(), stashes.to_log())?;
        }
        // All stashes but the newest are only in their log, which goes back as a file.
        for path in self.paths_with(&[Role::Ref]).into_iter().filter(|path| *path != stash_log) {
            self.items.remove(&path);
        }
        if !conflicts.is_empty() {
            conflicts.into_iter().try_for_each(|(name, conflict)| self.refuse(&name, conflict))?;
            return Ok(false);
        }
        let names =
            now.keys().chain(wanted.keys()).filter(|name| now.get(name) != wanted.get(name));
        refs::set(&outcome, &names.map(|name| (name, wanted.get(name))).collect())?;
        let mut new = outcome.files(refs::is_part)?;
        for name in live.0.keys().chain(new.0.keys()).cloned().collect::<BTreeSet<_>>() {
            if live.0.get(&name) != new.0.get(&name) && name.as_bytes() != b"config" {
                self.write(self.git_dir.join(name.as_bytes()), new.0.remove(&name))?;
            }
        }
        self.moves = Some(refs::moves_between(self.git_dir, &now, &wanted));
        self.outcome = Some(outcome);
        Ok(true)
    }

    /// Checking a branch out in another worktree changes none of this repository's refs.
    fn removes_branch_in_use(&self) -> Result<bool, GitError> {
        let mut removed = self.paths_with(&[Role::Ref]);
        removed.retain(|path| {
            self.items[path].outcome().is_absent()
                || path.parent().name() == b"reftable"
                || path.name() == b"packed-refs"
        });
        if removed.is_empty() {
            return Ok(false);
        }
        let is_at_risk = |branch: &RelPath| {
            let loose = self.git_dir.join(branch.as_bytes());
            removed
                .iter()
                .any(|path| *path == loose || !path.starts_with(&self.git_dir.join(b"refs")))
        };
        Ok(self.branches_of_other_worktrees()?.iter().any(is_at_risk))
    }

    /// A linked worktree has its `HEAD` in its own folder, and its branches in the common one. Each
    /// step is given with the capture from before it, oldest first.
    pub(super) fn is_built_on_in_worktree(
        &self,
        steps: &[(Snapshot, &[Change])],
    ) -> Result<bool, GitError> {
        if steps.is_empty() {
            return Ok(false);
        }
        let (common, head) = (git::common_dir(self.git_dir), RelPath::ROOT.join(b"HEAD"));
        let joined = |mut shared: Files, own: &Files| {
            shared.0.extend(own.0.get(&head).map(|text| (head.clone(), text.clone())));
            Some(shared).filter(|it| own.get(b"HEAD").is_some() && !it.is_reftable())
        };
        let live = Files::live(self.planner.root, &common, refs::is_part);
        let mut later = joined(live, &self.live(refs::is_part));
        for (start, changes) in steps.iter().rev() {
            let around = |git_dir| refs::files_around(self.planner.store, start, changes, git_dir);
            let ([shared_before, shared_after], [own_before, own_after]) =
                (around(&common)?, around(self.git_dir)?);
            let (before, after) =
                (joined(shared_before, &own_before), joined(shared_after, &own_after));
            if let (Some(before), Some(after), Some(now)) = (&before, &after, &later)
                && after != now
                && before != after
            {
                let values = |files| refs::values(&self.scratch(files)?, false);
                if self
                    .checkout_conflict(&values(before)?, &values(after)?, &values(now)?)?
                    .is_some()
                {
                    return Ok(true);
                }
            }
            later = before;
        }
        Ok(false)
    }

    fn rewind_values(
        &self,
        now: &Values,
        history: &[[Files; 2]],
    ) -> Result<(Values, BTreeMap<RelPath, Conflict>), GitError> {
        let (mut wanted, mut conflicts) = (now.clone(), BTreeMap::new());
        let head = RelPath::ROOT.join(b"HEAD");
        let mut first_head = None;
        for step in history.iter().rev() {
            let [before, after] = step
                .each_ref()
                .map(|files| refs::values(&self.scratch(files)?, files.is_reftable()));
            let (before, after) = (before?, after?);
            conflicts.extend(self.checkout_conflict(&before, &after, &wanted)?);
            for name in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
                let (old, new, present) = (before.get(name), after.get(name), wanted.get(name));
                if old == new || present == old {
                    continue;
                } else if present == new {
                    wanted.remove(name);
                    wanted.extend(old.map(|old| (name.clone(), old.clone())));
                } else if !refs::is_bookkeeping(name) && !is_remote_tracking(name) {
                    conflicts.insert(name.clone(), Conflict::RefMoved);
                }
            }
            first_head = before.get(&head).cloned();
        }
        // Unless it was checked out before it had a commit, as a repository's first branch is.
        let checked_out = wanted.get(&head).filter(|_| wanted.get(&head) != first_head.as_ref());
        let mut in_use = self.branches_of_other_worktrees()?;
        in_use.extend(checked_out.and_then(|value| refs::branch_in(value)));
        for branch in in_use {
            if now.contains_key(&branch) && !wanted.contains_key(&branch) {
                conflicts.insert(branch, Conflict::RepositoryInUse);
            }
        }
        Ok((wanted, conflicts))
    }

    /// Files and index go back to the commit that was checked out before a step. That is only right
    /// if the person has not built on what the step checked out or committed.
    fn checkout_conflict(
        &self,
        before: &Values,
        after: &Values,
        now: &Values,
    ) -> Result<Option<(RelPath, Conflict)>, GitError> {
        let head = RelPath::ROOT.join(b"HEAD");
        let commit = |values: &Values| {
            let branch = refs::branch_in(values.get(&head)?).unwrap_or(head.clone());
            values.get(&branch).cloned()
        };
        let (Some(left), Some(present)) = (commit(after), commit(now)) else { return Ok(None) };
        let is_same_branch = now.get(&head) == after.get(&head);
        let is_built_on = if is_same_branch {
            before.get(&head) != after.get(&head) && present != left
        } else {
            let history = self.scratch(&self.live(refs::is_part))?;
            ![Some(&left), Some(&present)].contains(&commit(before).as_ref())
                && history.run(&["merge-base", "--is-ancestor", &left, &present], &[]).is_ok()
        };
        Ok(is_built_on.then_some((head, Conflict::BuiltOn)))
    }

    /// Those whose `HEAD` this undo leaves as it is.
    fn branches_of_other_worktrees(&self) -> Result<Vec<RelPath>, GitError> {
        let folder = self.git_dir.join(b"worktrees");
        let listed = self.planner.root.descend(folder.as_bytes()).and_then(|all| all.names());
        let mut branches = Vec::new();
        for git_dir in listed.unwrap_or_default().iter().map(|name| folder.join(name)) {
            let is_own = |path: &RelPath| {
                git::locate(path).is_some_and(|it| it.git_dir == git_dir && it.role == Role::Ref)
            };
            if !self.items.keys().any(is_own) {
                let files = Files::live(self.planner.root, &git_dir, refs::is_part);
                let branch = self.scratch(&files)?.run(&["symbolic-ref", "--quiet", "HEAD"], &[]);
                branches.extend(branch.ok().and_then(|name| RelPath::new(name.trim_ascii_end())));
            }
        }
        Ok(branches)
    }
}

/// It only notes where a remote stood, and editors fetch by themselves. A later value is kept.
fn is_remote_tracking(name: &RelPath) -> bool {
    name.as_bytes().starts_with(b"refs/remotes/")
}
