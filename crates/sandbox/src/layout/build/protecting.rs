//! The rules for protected files: read-only where they exist, and known to the guard everywhere.

use std::fs;
use std::path::Path;

use glassbox_model::{AbsPath, resolve_existing_part};

use super::{Builder, resolved};
use crate::git::GitConfig;
use crate::layout::Access::{Read, Write};
use crate::layout::Reason;
use crate::protected::{self, Area, AreaKind};

impl Builder<'_> {
    pub(super) fn protect(&mut self, git: &GitConfig) {
        self.find_areas();
        let root = self.policy.workspace.root();
        for name in protected::always_protected(root) {
            self.protect_path(&root.join(name));
        }
        // A read-only folder cannot be removed, so `rm -rf .git` is not hindered for mere samples.
        let hooks = entries(&root.join(".git/hooks"));
        for hook in hooks.filter(|hook| hook.extension().is_none_or(|ending| ending != "sample")) {
            self.protect_path(&root.join(".git/hooks"));
            self.protect_path(&hook);
        }
        for path in &git.code_paths {
            self.protect_by_name(path);
            for hook in entries(path) {
                self.protect_path(&hook);
            }
        }
        for program in self.policy.programs.iter().filter(|it| self.policy.could_write(it)) {
            self.protect_by_name(program);
        }
        for folder in &self.policy.state_folders {
            for entry in entries(&resolve_existing_part(&folder.path)) {
                if self.protected.protection(&entry).is_some() {
                    self.protect_path(&entry);
                }
            }
        }
        let granted =
            self.policy.write_paths.iter().flat_map(|path| [path.clone(), path.join(".git")]);
        for git_dir in granted.filter(|folder| folder.join("HEAD").is_file()) {
            self.protect_path(&git_dir.join("hooks"));
            self.protect_path(&git_dir.join("config"));
        }
    }

    fn find_areas(&mut self) {
        for (path, (access, reason)) in &self.rules {
            let mut state = self.policy.state_folders.iter();
            let state = state.find(|folder| resolve_existing_part(&folder.path) == *path);
            let kind = match (reason, state) {
                _ if *access != Write || !path.is_dir() => continue,
                (Reason::Workspace, _) => AreaKind::Workspace,
                (_, Some(folder)) => AreaKind::AgentState(folder.clone()),
                _ if self.protected.area_of(path).is_some() => continue,
                _ if **self.policy.workspace.root() == **path => AreaKind::Workspace,
                (Reason::SharedRepository, _) => AreaKind::Repository,
                _ => AreaKind::Granted,
            };
            self.protected.areas.push(Area { root: AbsPath(path.clone()), kind });
        }
    }

    /// For a path that is protected by what names it, and need not exist.
    pub(super) fn protect_by_name(&mut self, path: &Path) {
        self.protect_path(path);
        // Where it is a link, the link has to stay as well as what it leads to.
        let entry = path.parent().zip(path.file_name());
        let entry = entry.map(|(folder, name)| resolve_existing_part(folder).join(name));
        for path in entry.into_iter().chain([resolve_existing_part(path)]) {
            self.name_as_protected(path.as_ref());
        }
    }

    fn name_as_protected(&mut self, path: &Path) {
        let path = AbsPath(path.into());
        let holds_workspace = self.policy.workspace.root().starts_with(&*path);
        if !holds_workspace && !self.protected.named.contains(&path) {
            self.protected.named.push(path);
        }
    }

    /// Through a link, it is the target that holds the code.
    pub(super) fn protect_path(&mut self, path: &Path) {
        let Some(target) = resolved(path) else { return };
        if self.rule_for(&target).0 == Write && !self.rules.contains_key(&target) {
            self.pin_folders_above(&target);
            self.set(&target, Read, Reason::Protected);
            if target != path {
                self.name_as_protected(&target);
            }
        }
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = std::path::PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
