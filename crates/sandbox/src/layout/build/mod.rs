//! Turning a policy into rules. Of two rules for one path, the later stands.

mod caching;
mod closing;
mod opening;
mod protecting;
mod ssh;
mod toolchains;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use glassbox_model::{AbsPath, home_dir};
use glassbox_sys::process::account_home;

use super::Access::Read;
use super::{Access, Layout, Reason, Rule};
use crate::git::GitConfig;
use crate::protected::Areas;
use crate::{Policy, SandboxError};

struct Builder<'b> {
    policy: &'b Policy,
    home: PathBuf,
    rules: BTreeMap<PathBuf, (Access, Reason)>,
    links: BTreeMap<PathBuf, PathBuf>,
    protected: Areas,
    substitutes: Vec<(AbsPath, String)>,
}

impl Layout {
    pub fn of(policy: &Policy) -> Result<Self, SandboxError> {
        Self::with(policy, &GitConfig::read(policy))
    }

    pub(crate) fn with(policy: &Policy, git: &GitConfig) -> Result<Self, SandboxError> {
        let home = home_dir().or_else(account_home).filter(|home| home.parent().is_some());
        let home = home.ok_or(SandboxError::Unenforceable(
            "there is no telling where the home folder is".into(),
        ))?;
        let mut builder = Builder {
            policy,
            home,
            rules: BTreeMap::new(),
            links: BTreeMap::new(),
            protected: Areas::default(),
            substitutes: Vec::new(),
        };
        builder.hide_what_is_personal();
        builder.open_toolchains(git);
        builder.open_caches();
        builder.open_ssh_settings();
        builder.open_workspace();
        builder.open_key_agents();
        builder.open_grants()?;
        builder.show_git_settings(git);
        builder.protect(git);
        builder.close()?;
        Ok(builder.finish())
    }
}

impl Builder<'_> {
    fn rule_for(&self, path: &Path) -> (Access, Reason) {
        path.ancestors()
            .find_map(|above| self.rules.get(above).copied())
            .unwrap_or((Read, Reason::System))
    }

    fn set(&mut self, path: &Path, access: Access, reason: Reason) {
        if let Some(resolved) = resolved(path) {
            self.rules.insert(resolved, (access, reason));
        }
    }

    fn finish(self) -> Layout {
        let is_hidden = |link: &Path| self.rule_for(link).0 < Read;
        let links = self.links.iter().filter(|(link, _)| is_hidden(link));
        let links =
            links.map(|(link, target)| (AbsPath(link.clone()), AbsPath(target.clone()))).collect();
        Layout {
            caches: self.find_caches(),
            cache_store: self.policy.caches.clone(),
            protected: self.protected,
            substitutes: self.substitutes,
            links,
            rules: self
                .rules
                .into_iter()
                .map(|(path, (access, reason))| Rule {
                    path: AbsPath(path.components().collect()),
                    access,
                    reason,
                })
                .collect(),
        }
    }
}

/// Most well-known places are absent, which one call tells, where resolving takes one for each part.
fn resolved(path: &Path) -> Option<PathBuf> {
    path.exists().then(|| path.canonicalize().ok())?
}
