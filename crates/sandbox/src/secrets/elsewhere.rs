//! The places outside the workspace whose `.env` files are masked too.
//!
//! A new worktree is usually given a copy of the project's file, and a granted folder is often
//! another project.

use std::path::{Path, PathBuf};

use glassbox_model::AbsPath;
use serde::{Deserialize, Serialize};

use super::search::{Listing, QUICK_SEARCH, env_files, has_env_name};
use crate::{Policy, git};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Elsewhere {
    /// The other worktrees of the workspace's repository, and the granted folders that are projects.
    projects: Vec<AbsPath>,
    /// The other granted folders, and those below any of these that are known to hold such a file.
    /// Only files directly in them count, since they can be of any size.
    granted: Vec<AbsPath>,
    /// Those that are granted one by one.
    files: Vec<AbsPath>,
}

impl Elsewhere {
    pub fn of(policy: &Policy) -> Self {
        let root = policy.workspace.root();
        let outside = |folders: Vec<PathBuf>| -> Vec<AbsPath> {
            let resolved = folders.into_iter().flat_map(|it| it.canonicalize());
            resolved.filter(|it| it.is_dir() && !it.starts_with(&**root)).map(AbsPath).collect()
        };
        // An agent that is confined whole loads its own key from there.
        let is_agents = |path: &PathBuf| policy.state_folders.iter().any(|it| *it.path == **path);
        let granted = policy.read_paths.iter().chain(&policy.write_paths);
        let files = granted.clone().filter(|it| has_env_name(it)).flat_map(|it| it.canonicalize());
        let files = files.filter(|it| it.is_file()).map(AbsPath).collect();
        let granted = outside(granted.filter(|it| !is_agents(it)).cloned().collect());
        let worktrees = outside(git::worktrees_of(root));
        let below = outside(known_folders_under(policy, &[&granted[..], &worktrees].concat()));
        let (mut projects, mut granted): (Vec<_>, Vec<_>) =
            granted.into_iter().partition(|it| it.to_path_buf().join(".git").exists());
        projects.extend(worktrees);
        granted.extend(below);
        Self { projects, granted, files }
    }

    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        self.projects.iter().chain(&self.granted).map(|it| &**it)
    }

    pub fn holds(&self, file: &Path) -> bool {
        self.projects.iter().any(|top| file.starts_with(&**top))
            || self.granted.iter().any(|folder| file.parent() == Some(folder))
            || self.files.iter().any(|it| **it == *file)
    }

    /// In the folders for which `is_wanted` holds.
    pub fn env_files(&self, is_wanted: &dyn Fn(&Path) -> bool) -> Vec<PathBuf> {
        let projects = self.projects.iter().filter(|it| is_wanted(it));
        let granted = self.granted.iter().filter(|it| is_wanted(it));
        let deep = projects.flat_map(|top| env_files(top, QUICK_SEARCH).0);
        let at_top = granted.flat_map(|top| Listing::of(top, top).env_files);
        deep.chain(at_top).chain(self.files.iter().map(|it| it.to_path_buf())).collect()
    }
}

/// A search of a large project may stop short of these.
fn known_folders_under(policy: &Policy, tops: &[AbsPath]) -> Vec<PathBuf> {
    let known = if tops.is_empty() { Vec::new() } else { policy.secrets.known_files() };
    let mut folders: Vec<_> = known.iter().flat_map(|it| it.parent()).map(PathBuf::from).collect();
    folders.retain(|folder| tops.iter().any(|top| folder.starts_with(&**top)));
    folders.sort();
    folders.dedup();
    folders
}
