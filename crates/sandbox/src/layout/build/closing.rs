//! The rules that keep a command out: what is personal, denied or Glassbox's own.

use std::fs;
use std::path::{Path, PathBuf};

use glassbox_model::resolve_existing_part;
use glassbox_sys::process::{account_home, user_id};

use super::{Builder, resolved};
use crate::layout::Access::{Hidden, Private, Read, Write};
use crate::layout::{Reason, deny, places};
use crate::secrets::Elsewhere;
use crate::{SandboxError, environment, scratch, seatbelt};

impl Builder<'_> {
    pub(super) fn hide_what_is_personal(&mut self) {
        self.rules.insert("/".into(), (Read, Reason::System));
        for path in places::ELSEWHERE {
            self.set(path.as_ref(), Hidden, Reason::Elsewhere);
        }
        if seatbelt::is_native() {
            // As they are spelled, since an alias may resolve to `/`.
            for path in seatbelt::places::ELSEWHERE.into_iter().chain(seatbelt::places::ALIASES) {
                self.rules.insert(path.into(), (Hidden, Reason::Elsewhere));
            }
        }
        for path in places::TEMPORARY {
            self.set(path.as_ref(), Private, Reason::Temporary);
        }
        // Some accounts have `/` or `/usr/sbin` for a home.
        let is_own_home = |home: &PathBuf| {
            fs::metadata(home)
                .is_ok_and(|found| std::os::unix::fs::MetadataExt::uid(&found) == user_id())
        };
        if let Some(home) =
            account_home().filter(|home| home.parent().is_some() && is_own_home(home))
        {
            self.set(&home, Hidden, Reason::Elsewhere);
        }
        // Writes next to a workspace under `/tmp` should fail as they do elsewhere, not vanish.
        for path in [self.policy.workspace.root().to_path_buf(), self.home.clone()] {
            let top = path.ancestors().find(|folder| {
                folder
                    .parent()
                    .is_some_and(|p| self.rules.get(p).is_some_and(|rule| rule.0 == Private))
            });
            if let Some(top) = top {
                self.set(top, Read, Reason::System);
            }
        }
        self.set(
            &self.home.clone(),
            if self.policy.allow_home { Read } else { Hidden },
            Reason::Home,
        );
    }

    pub(super) fn pin_folders_above(&mut self, path: &Path) {
        for folder in path.ancestors().skip(1) {
            if !self.rules.contains_key(folder) && self.rule_for(folder).0 == Write {
                self.rules.insert(folder.into(), (Write, Reason::Pinned));
            }
        }
    }

    pub(super) fn close(&mut self) -> Result<(), SandboxError> {
        let (policy, cargo) = (self.policy, environment::cargo_home().unwrap_or_default());
        let of_root = places::ROOT_CREDENTIALS.iter().copied().filter(|_| user_id() == 0);
        let of_macos = seatbelt::is_native().then_some(seatbelt::places::PRIVATE).into_iter();
        let names = places::CREDENTIALS.iter().copied().chain(of_root).chain(of_macos.flatten());
        let stores = names.map(|name| self.home.join(name));
        for store in stores
            .chain([cargo.join("credentials.toml")])
            .filter_map(|path| resolved(&path))
            .collect::<Vec<_>>()
        {
            // A dotfile that links into the workspace is the very thing being worked on.
            if !self.rules.get(&store).is_some_and(|rule| rule.1 == Reason::Granted)
                && policy.workspace.relative(&store).is_none()
            {
                self.substitutes.retain(|(file, _)| **file != *store);
                self.rules.insert(store, (Hidden, Reason::Credentials));
            }
        }
        self.close_other_projects_env_files();
        for pattern in &policy.deny_paths {
            for path in deny::expand(pattern)? {
                // A rule for every folder would follow the file wherever it is moved.
                self.close_path(&path, Reason::Denied, !pattern.iter().any(|name| name == "**"));
            }
        }
        self.close_path(&scratch::base(policy.workspace.root()), Reason::Ours, true);
        for ours in policy.ours.iter().map(|ours| resolve_existing_part(ours)) {
            if policy.workspace.root().starts_with(&ours)
                || (!ours.exists() && self.rule_for(&ours).0 == Write)
            {
                return Err(SandboxError::Unenforceable(format!(
                    "{} is Glassbox's own, and cannot be hidden where it is",
                    ours.display()
                )));
            }
            self.close_path(&ours, Reason::Ours, true);
        }
        Ok(())
    }

    /// Outside the home folder, or with `allow_home`, other projects can be read.
    fn close_other_projects_env_files(&mut self) {
        let mut files = self.policy.secrets.known_files();
        files.retain(|file| {
            matches!(self.rule_for(file), (Read, Reason::System | Reason::Home))
                // A command of that project could make it a link to anything.
                && resolved(file).is_some_and(|it| it == **file && it.is_file())
        });
        if files.is_empty() || self.policy.secrets.reveals_all() {
            return;
        }
        let masked = Elsewhere::of(self.policy);
        for file in files.into_iter().filter(|file| !masked.holds(file)) {
            self.rules.insert(file.0, (Hidden, Reason::OtherProject));
        }
    }

    fn close_path(&mut self, path: &Path, reason: Reason, pin: bool) {
        let Ok(resolved) = path.canonicalize() else { return };
        let workspace = self.policy.workspace.root();
        let encloses_workspace = workspace.starts_with(&resolved);
        self.rules.retain(|under, _| {
            !under.starts_with(&resolved) || (encloses_workspace && under.starts_with(&**workspace))
        });
        self.substitutes.retain(|(under, _)| !under.starts_with(&resolved));
        if pin {
            self.pin_folders_above(&resolved);
        }
        self.rules.insert(resolved, (Hidden, reason));
    }
}
