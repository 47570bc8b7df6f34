//! The rules that let a command in: the workspace and what the user has granted.

use std::fs;
use std::path::{Component, Path, PathBuf};

use glassbox_model::resolve_existing_part;

use super::{Builder, resolved};
use crate::SandboxError;
use crate::git::{self, OutsideRepository};
use crate::layout::Access::{Read, Write};
use crate::layout::hint::holds_credentials;
use crate::layout::{Access, Reason};

impl Builder<'_> {
    /// Opens what `path` leads to, unless a command could have chosen where that is.
    pub(super) fn open(
        &mut self,
        path: &Path,
        access: Access,
        reason: Reason,
    ) -> Result<(), &'static str> {
        let links = links_on_the_way(path);
        if links.iter().any(|(link, _)| self.policy.could_write(link)) {
            return Err("it passes through a link that a confined command could have made");
        }
        let resolved = path.canonicalize().map_err(|_| "it does not exist")?;
        self.links.extend(links);
        if self.rule_for(&resolved).0 < access {
            self.rules.insert(resolved, (access, reason));
        }
        Ok(())
    }

    /// Opens something that tools need. It never opens a hidden folder whole.
    pub(super) fn offer(&mut self, path: &Path) {
        let Some(resolved) = resolved(path).filter(|_| path.is_absolute()) else {
            return;
        };
        if !self.home.starts_with(&resolved) && !self.rules.contains_key(&resolved) {
            let _ = self.open(path, Read, Reason::Toolchain);
        }
    }

    pub(super) fn open_workspace(&mut self) {
        let access = if self.policy.workspace_writable { Write } else { Read };
        self.set(self.policy.workspace.root(), access, Reason::Workspace);
        let root = self.policy.workspace.root();
        let outside = OutsideRepository::of(root);
        let git_dir =
            outside.as_ref().map_or(root.to_path_buf().join(".git"), |it| it.common.clone());
        let policy = self.policy;
        let is_steerable = |path: &Path| {
            policy.could_write(&resolve_existing_part(path))
                || links_on_the_way(path).iter().any(|(link, _)| policy.could_write(link))
        };
        for objects in git::borrowed_objects(&git_dir, is_steerable) {
            let _ = self.open(&objects, Read, Reason::Repository);
        }
        if let Some(outside) = outside {
            self.open_repository(outside, access);
        }
    }

    fn open_repository(
        &mut self,
        OutsideRepository { own, common }: OutsideRepository,
        access: Access,
    ) {
        // Git makes its lock files at the top, beside the hooks and the configuration.
        self.set(&common, access, Reason::SharedRepository);
        let entries = fs::read_dir(&common).into_iter().flatten().flatten();
        // A linked worktree is kept from the main one's index, `HEAD` and the like.
        for entry in entries.filter(|entry| own != common && !entry.path().is_symlink()) {
            match entry.file_name().to_str() {
                Some("objects" | "refs" | "logs" | "reftable" | "lfs" | "rr-cache") => {
                    self.set(&entry.path(), access, Reason::Repository)
                }
                Some(name) if name.starts_with("packed-refs") || name.ends_with(".lock") => {}
                _ => self.set(&entry.path(), Read, Reason::Protected),
            }
        }
        if own != common {
            self.set(&own, access, Reason::Repository);
        }
        for folder in [own, common] {
            for name in ["commondir", "gitdir", "config", "config.worktree", "hooks"] {
                self.protect_by_name(&folder.join(name));
            }
        }
    }

    pub(super) fn open_grants(&mut self) -> Result<(), SandboxError> {
        let policy = self.policy;
        let grants = policy
            .read_paths
            .iter()
            .map(|path| (path, Read))
            .chain(policy.write_paths.iter().map(|path| (path, Write)));
        for (path, access) in grants.filter(|(path, _)| path.exists()) {
            let refuse = |reason| SandboxError::BadGrant { path: path.clone(), reason };
            let resolved = resolve_existing_part(path);
            if policy.ours.iter().any(|ours| resolved.starts_with(resolve_existing_part(ours))) {
                return Err(refuse("it is Glassbox's own"));
            } else if access == Write && self.home.starts_with(&resolved) {
                return Err(refuse(
                    "whoever can write to the home folder can run code outside the sandbox",
                ));
            }
            self.open(path, access, Reason::Granted).map_err(refuse)?;
            if access == Read
                && self.rule_for(&resolved) == (Write, Reason::Workspace)
                && !holds_credentials(&resolved)
            {
                continue;
            }
            // A grant that names a credential store outranks the rule that closes it.
            self.substitutes.retain(|(file, _)| **file != *resolved);
            self.rules.insert(resolved.clone(), (self.rule_for(&resolved).0, Reason::Granted));
        }
        Ok(())
    }
}

/// Each link that resolving `path` follows, with what it says.
pub(super) fn links_on_the_way(path: &Path) -> Vec<(PathBuf, PathBuf)> {
    if glassbox_sys::dir::has_no_link(path) {
        return Vec::new();
    }
    let (mut links, mut resolved, mut rest) = (Vec::new(), PathBuf::new(), path.to_owned());
    while let Some(next) = rest.components().next().filter(|_| links.len() < 40) {
        let mut after: PathBuf = rest.components().skip(1).collect();
        if next == Component::ParentDir {
            resolved.pop();
        } else if let Ok(target) = fs::read_link(resolved.join(next)) {
            after = target.join(after);
            links.push((resolved.join(next), target));
        } else {
            resolved.push(next);
        }
        rest = after;
    }
    links
}
