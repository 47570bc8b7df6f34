//! The folders that a command can write to, and which paths in them are protected.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use glassbox_model::AbsPath;
use serde::{Deserialize, Serialize};

use super::editors;
use super::entry::{Entry, LARGEST_FILE};
use super::list::When;
use super::names::{self, Part};
use super::set_aside::{self, Unlocked};
use crate::StateFolder;

/// No program can name a longer path, so it cannot load a file from there.
const LONGEST_PATH: usize = 4095;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Areas {
    pub areas: Vec<Area>,
    /// Protected by what names them, as the folder in `core.hooksPath` is. They need not exist.
    pub named: Vec<AbsPath>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Area {
    pub root: AbsPath,
    pub kind: AreaKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum AreaKind {
    Workspace,
    /// The git folder of a linked worktree.
    Repository,
    /// It may be a cache of other people's projects, so agents' files count only at its top.
    Granted,
    /// An agent's own folder. Every entry is protected but those that hold its state.
    AgentState(StateFolder),
}

/// Why a path is protected, which decides what may be left there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Concern {
    Listed(When),
    /// The place of a folder that holds listed files.
    ListedParent,
    GitHook,
    GitConfig,
    /// A `.git` that is a file or a link.
    GitPointer,
    GitCommonDir,
    /// It names folders of objects, which the sandbox then opens.
    GitAlternates,
}

#[derive(Clone, Copy, Debug)]
pub struct Protection {
    pub concern: Concern,
    /// It belongs to the area's own project, which the person's tools may have open right now.
    pub is_at_top: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    Top,
    All,
}

/// Git takes a folder of any name for a repository. Its refs and their logs have a `HEAD` too.
pub fn is_git_dir(folder: &Path) -> bool {
    let holds_refs = |above: &Path| {
        (above.ends_with("refs") || above.ends_with("logs"))
            && above.parent().is_some_and(is_git_dir)
    };
    is_named(folder, ".git")
        || (folder.join("HEAD").symlink_metadata().is_ok_and(|head| !head.is_dir())
            && !folder.ancestors().any(holds_refs))
}

pub fn is_named(path: &Path, name: &str) -> bool {
    path.file_name().is_some_and(|own| own.eq_ignore_ascii_case(name))
}

impl Areas {
    pub fn area_of(&self, path: &Path) -> Option<&Area> {
        let around = self.areas.iter().filter(|area| path.starts_with(&*area.root));
        around.max_by_key(|area| area.root.as_os_str().len())
    }

    /// `path` has no link before its last component, and need not exist.
    pub fn protection(&self, path: &Path) -> Option<Protection> {
        let at_top = |concern| Some(Protection { concern, is_at_top: true });
        let area = self.area_of(path)?;
        let names: Vec<_> = path.strip_prefix(&*area.root).ok()?.iter().collect();
        if let AreaKind::AgentState(StateFolder { writable, .. }) = &area.kind {
            let first = names.first()?;
            let is_state = writable.iter().any(|pattern| names::matches(pattern, first));
            if !is_state && !set_aside::is_its_name(first) {
                return at_top(Concern::Listed(When::Always));
            }
        }
        let in_git = area.git_protection(path, &names);
        if self.named.iter().any(|named| path.starts_with(&**named)) {
            return at_top(in_git.map_or(Concern::Listed(When::Always), |found| found.concern));
        }
        let is_above_named = || self.named.iter().any(|named| named.starts_with(path));
        match in_git.or_else(|| area.listed_protection(&names)) {
            None if !names.is_empty() && is_above_named() => at_top(Concern::ListedParent),
            found => found,
        }
    }

    /// Whether an agent is refused this path in every session, and to no ill effect.
    pub fn is_optional(&self, path: &Path) -> bool {
        let Some(Area { root, kind: AreaKind::AgentState(folder) }) = self.area_of(path) else {
            return false;
        };
        folder.optional.iter().any(|name| path.starts_with(root.to_path_buf().join(name)))
    }

    /// Whether a tool on the host, where no guard follows it, may write to `path`. `result` gives
    /// the file's new content from its old, if that can be told.
    pub fn allows_edit(&self, path: &Path, result: impl Fn(&[u8]) -> Option<Vec<u8>>) -> bool {
        match self.protection(path).map(|protection| protection.concern) {
            // It would make git's files of those that are beside it.
            None => !is_named(path, "HEAD") || path.parent().is_some_and(is_git_dir),
            Some(Concern::Listed(when)) => Entry::read(path, LARGEST_FILE).is_ok_and(|old| {
                result(old.bytes()).is_some_and(|new| editors::is_harmless(when, old.bytes(), &new))
            }),
            Some(Concern::ListedParent) => !path.is_symlink(),
            Some(_) => false,
        }
    }

    /// The protected paths that exist in every area. A granted folder may be vast, so only its top
    /// is looked at.
    pub fn find_all(&self, depth: Depth, unlocked: &mut Unlocked) -> Vec<PathBuf> {
        let mut found = Vec::new();
        for area in &self.areas {
            let is_project = matches!(area.kind, AreaKind::Workspace | AreaKind::Repository);
            let depth = if is_project { depth } else { Depth::Top };
            found.extend(self.find_under(&area.root, depth, unlocked));
        }
        found
    }

    /// The protected paths that exist at or under `start`.
    pub fn find_under(&self, start: &Path, depth: Depth, unlocked: &mut Unlocked) -> Vec<PathBuf> {
        let Ok(first) = start.symlink_metadata() else { return Vec::new() };
        let (mut pending, mut found) = (vec![(start.to_owned(), first.is_dir())], Vec::new());
        while let Some((path, is_dir)) = pending.pop() {
            let protection = self.protection(&path);
            let is_wanted = protection.is_some_and(|it| depth == Depth::All || it.is_at_top);
            if is_dir && (depth == Depth::All || is_wanted || path == start) {
                for entry in unlocked.list(&path).into_iter().flatten().flatten() {
                    pending.extend(listed(&entry));
                }
            }
            if is_wanted {
                found.push(path);
            }
        }
        found
    }
}

fn listed(entry: &fs::DirEntry) -> Option<(PathBuf, bool)> {
    let path = entry.path();
    (path.as_os_str().len() <= LONGEST_PATH).then_some((path, entry.file_type().ok()?.is_dir()))
}

impl Area {
    fn listed_protection(&self, names: &[&OsStr]) -> Option<Protection> {
        // A branch can have any name.
        let is_ref =
            |pair: &[&OsStr]| pair[0] == ".git" && (pair[1] == "refs" || pair[1] == "logs");
        let found = names::find(names).filter(|_| !names.windows(2).any(is_ref))?;
        let concern = match found.part {
            Part::Listed(when) => Concern::Listed(when),
            Part::Parent => Concern::ListedParent,
        };
        let counts = match self.kind {
            AreaKind::Workspace => true,
            AreaKind::Granted => found.depth == 0,
            AreaKind::Repository | AreaKind::AgentState(_) => false,
        };
        counts.then_some(Protection { concern, is_at_top: found.depth == 0 })
    }

    fn git_protection(&self, path: &Path, names: &[&OsStr]) -> Option<Protection> {
        let found = |concern, git_dir: &Path| {
            let is_at_top = git_dir == &*self.root || git_dir == self.root.join(".git");
            Some(Protection { concern, is_at_top })
        };
        let (name, folder) = (names.last()?, path.parent()?);
        if is_named(path, ".git") {
            return found(Concern::GitPointer, path);
        }
        let is_config = is_named(path, "config") || is_named(path, "config.worktree");
        if is_config && is_git_dir(folder) {
            return found(Concern::GitConfig, folder);
        }
        if is_named(path, "commondir") && is_git_dir(folder) {
            return found(Concern::GitCommonDir, folder);
        }
        if path.ends_with(crate::git::ALTERNATES)
            && let Some(git_dir) = path.ancestors().nth(3).filter(|it| is_git_dir(it))
        {
            return found(Concern::GitAlternates, git_dir);
        }
        let hooks = path.ancestors().take(names.len()).filter(|above| is_named(above, "hooks"));
        let git_dir = hooks.filter_map(Path::parent).find(|above| is_git_dir(above))?;
        let is_sample = names::matches("*.sample", name) && folder == git_dir.join("hooks");
        if is_sample { None } else { found(Concern::GitHook, git_dir) }
    }
}
