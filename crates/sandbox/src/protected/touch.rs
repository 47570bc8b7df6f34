//! Telling a guard of each change that a command is about to make.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Guard;
use super::areas::{AreaKind, Concern, Depth, is_git_dir, is_named};
use super::entry::{Entry, LARGEST_FILE, locate};
use super::git_config;
use super::list::When;
use super::set_aside::Unlocked;

/// The names in a git folder that decide what git runs.
const GIT_CONTROL_FILES: [&str; 5] =
    ["config", "config.worktree", "commondir", "hooks", crate::git::ALTERNATES];

/// A change that is under way.
pub struct Touch {
    /// Protected paths that it changes.
    pub protected: Vec<PathBuf>,
    /// It brings a `HEAD` to a folder that was no repository.
    may_make_repository: bool,
}

/// What is needed to follow a write that reaches a protected file by another name.
#[derive(Default)]
pub struct Aliases {
    /// Lock files and drafts of protected files that the command made itself.
    own_drafts: HashSet<PathBuf>,
    /// Protected files with several names, by device and inode.
    linked: Option<HashMap<(u64, u64), PathBuf>>,
}

impl Guard {
    /// What a change to the entry at `path` would touch. `is_move` takes in all that is under it.
    pub fn touch(&self, path: &Path, is_move: bool, aliases: &mut Aliases) -> Touch {
        let mut protected = self.protected_at(path, is_move);
        if let Some(original) = self.drafted_by(path) {
            // The person's `git config` is about to rename its lock file over the real one.
            if path.symlink_metadata().is_err() {
                aliases.own_drafts.insert(path.into());
            } else if !aliases.own_drafts.contains(path) {
                protected.push(original);
            }
        }
        let may_make_repository =
            is_named(path, "HEAD") && path.parent().is_some_and(|folder| !is_git_dir(folder));
        Touch { protected, may_make_repository }
    }

    fn protected_at(&self, path: &Path, is_move: bool) -> Vec<PathBuf> {
        let mut found = Vec::from_iter(self.areas.protection(path).map(|_| path.to_owned()));
        if is_move {
            found.extend(self.areas.find_under(path, Depth::All, &mut Unlocked::default()));
        }
        found
    }

    /// The protected file whose name `path` extends, as `config.lock` does `config`.
    fn drafted_by(&self, path: &Path) -> Option<PathBuf> {
        let name = path.file_name()?.as_bytes();
        let ends = (1..name.len()).filter(|&at| matches!(name[at], b'.' | b'~'));
        let mut stems = ends.map(|end| path.with_file_name(OsStr::from_bytes(&name[..end])));
        let is_file = |concern| concern != Concern::ListedParent;
        // In an agent's folder every unknown name is protected, so `state.sqlite` has such a stem.
        let kind = self.areas.area_of(path).map(|area| &area.kind);
        let must_exist = matches!(kind, Some(AreaKind::AgentState(_)));
        stems.find(|stem| {
            self.areas.protection(stem).is_some_and(|it| is_file(it.concern))
                && (!must_exist || stem.is_file())
        })
    }

    /// The protected file that is a hard link to this inode.
    pub fn linked_to(&self, inode: (u64, u64), aliases: &mut Aliases) -> Option<PathBuf> {
        let linked = aliases.linked.get_or_insert_with(|| {
            let mut linked = HashMap::new();
            for path in self.areas.find_all(Depth::All, &mut Unlocked::default()) {
                if let Some(found) = path.symlink_metadata().ok().filter(|it| it.nlink() > 1) {
                    linked.insert((found.dev(), found.ino()), path);
                }
            }
            linked
        });
        linked.get(&inode).cloned()
    }

    /// A path that the change may not touch at all. Between commands there is no step to answer
    /// for it, and an agent's own folder has no use for it.
    pub fn forbidden<'t>(&self, touch: &'t Touch, is_between_commands: bool) -> Option<&'t Path> {
        let is_forbidden = |path: &&PathBuf| {
            let kind = self.areas.area_of(path).map(|area| &area.kind);
            match self.areas.protection(path).map(|protection| protection.concern) {
                Some(Concern::Listed(When::Always)) => {
                    is_between_commands || matches!(kind, Some(AreaKind::AgentState(_)))
                }
                None | Some(Concern::Listed(_) | Concern::ListedParent) => false,
                Some(_) => is_between_commands,
            }
        };
        touch.protected.iter().find(is_forbidden).map(PathBuf::as_path)
    }

    /// If `path` is in a repository, notes first what the person's commits hold. That can run git.
    pub fn note_commits_before(&mut self, path: &Path) {
        if let Some(commits) = self.commits.get_mut() {
            commits.before_change(path, &self.areas);
        }
    }

    pub fn before(&mut self, touch: &Touch) {
        if !touch.protected.is_empty() {
            let _turn = self.take_turn();
            self.remember(touch.protected.clone(), true);
        }
    }

    /// Takes in the protected paths that the change has brought about. `path` is where its entry
    /// is now, which differs from before if another command has moved its folder meanwhile.
    pub fn after(&mut self, touch: &Touch, path: &Path, is_move: bool) {
        let mut new = self.protected_at(path, is_move);
        if let Some(folder) = path.parent().filter(|_| touch.may_make_repository) {
            for file in GIT_CONTROL_FILES
                .map(|name| folder.join(name))
                .iter()
                .filter(|it| it.symlink_metadata().is_ok())
            {
                new.extend(self.protected_at(file, true));
            }
        }
        new.retain(|path| !self.baseline.originals.contains_key(path));
        if !new.is_empty() {
            let _turn = self.take_turn();
            self.remember(new, false);
        }
    }

    /// Carries out the rename by which git saves its configuration, if that adds only harmless
    /// settings. The file then does not count as touched, and the person's edits to it stay theirs.
    pub fn replace_git_config(&self, draft: &Path, config: &Path) -> Option<()> {
        self.areas.protection(config).filter(|it| it.concern == Concern::GitConfig)?;
        let (old, new) =
            (Entry::read(config, LARGEST_FILE).ok()?, Entry::read(draft, LARGEST_FILE));
        let new = new.ok().filter(|new| matches!(new, Entry::File { .. }))?;
        if git_config::cleaned(old.bytes(), new.bytes(), |_| false).is_some() {
            return None;
        }
        // A copy, since the command could go on writing to its draft.
        locate(config).and_then(|(folder, name)| new.write(&folder, name)).ok()?;
        let _ = locate(draft).and_then(|(folder, name)| folder.remove_file(name));
        Some(())
    }
}

impl Aliases {
    /// A draft has been renamed or removed, so the next one of that name may be someone else's.
    pub fn forget(&mut self, path: &Path) {
        if self.own_drafts.contains(path) && path.symlink_metadata().is_err() {
            self.own_drafts.remove(path);
        }
    }
}
