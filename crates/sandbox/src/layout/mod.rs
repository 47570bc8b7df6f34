//! A policy as rules over resolved paths. Mounts, Landlock and the judging of refusals all read
//! these same rules, so they cannot disagree.

mod build;
mod deny;
mod hint;
mod places;
pub(crate) mod tool_settings;

use std::borrow::Cow;
use std::path::Path;

use glassbox_model::AbsPath;
use serde::{Deserialize, Serialize};

pub(crate) use self::deny::{covers, is_glob};
pub(crate) use self::hint::holds_credentials;
use crate::caches::{Cache, CacheStore};
use crate::protected::Areas;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Hidden,
    /// Replaced by an empty, writable folder. Without namespaces, hidden.
    Private,
    Read,
    Write,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    System,
    Temporary,
    Home,
    /// Other users' homes, removable media, and the sockets under `/run`.
    Elsewhere,
    Toolchain,
    /// The hooks that the user has set up for every repository.
    GitHooks,
    /// A package cache, or what commands have added to one.
    Cache,
    Credentials,
    /// The socket of an agent that uses a key without showing it, and what goes with that.
    KeyAgent,
    Workspace,
    Repository,
    /// The top of a repository outside the workspace, whose entries are guarded one by one.
    SharedRepository,
    Granted,
    Protected,
    /// Cannot be renamed, so that a rule on something under it keeps applying.
    Pinned,
    Denied,
    /// A `.env` file, where it cannot be masked.
    Secrets,
    /// A `.env` file of a project that is neither this one nor granted.
    OtherProject,
    Ours,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rule {
    pub path: AbsPath,
    pub access: Access,
    pub reason: Reason,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layout {
    /// Folders before their contents. The last rule above a path decides.
    pub rules: Vec<Rule>,
    /// Links in hidden folders that lead to something readable, with their targets.
    pub links: Vec<(AbsPath, AbsPath)>,
    /// The writable folders, with what is protected in them.
    pub protected: Areas,
    /// Toolchains' settings that a command sees only in part, with the text that it sees.
    pub substitutes: Vec<(AbsPath, String)>,
    pub caches: Vec<Cache>,
    pub cache_store: Option<CacheStore>,
}

impl Layout {
    /// Landlock alone cannot guard a part of a writable folder, so that folder is not writable.
    #[cfg(target_os = "linux")]
    pub(crate) fn close_shared_repository(&mut self) {
        let shared = self
            .rules
            .iter()
            .find(|rule| rule.reason == Reason::SharedRepository)
            .map(|rule| rule.path.clone());
        for rule in self.rules.iter_mut().filter(|rule| {
            rule.reason == Reason::SharedRepository
                || (rule.reason == Reason::Protected && rule.path.parent() == shared.as_deref())
        }) {
            (rule.access, rule.reason) = (Access::Read, Reason::Repository);
        }
    }

    /// The folders in which the supervisor makes a command's changes for it. Landlock's rights reach
    /// all that is below a folder, so a private one that holds a writable one is among them.
    #[cfg(target_os = "linux")]
    pub(crate) fn brokered_folders(&self, has_namespaces: bool) -> Vec<std::path::PathBuf> {
        let is_writable = |rule: &Rule| {
            rule.access == Access::Write && rule.reason != Reason::Cache && rule.path.is_dir()
        };
        let is_brokered = |rule: &&Rule| {
            is_writable(rule)
                || (has_namespaces
                    && rule.access == Access::Private
                    && self.rules_under(&rule.path).any(is_writable))
        };
        self.rules.iter().filter(is_brokered).map(|rule| rule.path.to_path_buf()).collect()
    }

    /// Takes the place of any rule for the same path.
    pub(crate) fn insert(&mut self, path: &Path, access: Access, reason: Reason) {
        let rule = Rule { path: AbsPath(plain(path).into()), access, reason };
        match self.rules.binary_search_by(|known| Path::cmp(&known.path, path)) {
            Ok(at) => self.rules[at] = rule,
            Err(at) => self.rules.insert(at, rule),
        }
    }

    /// For a linked worktree: whether a new name at the top of its repository would be state of the
    /// main worktree's, such as a rebase that is under way.
    #[cfg(target_os = "linux")]
    pub(crate) fn is_main_worktrees(&self, path: &Path) -> bool {
        let rule = self.rule(path);
        let is_linked = || self.rules_under(&rule.path).any(|it| it.reason == Reason::Repository);
        let name = path.strip_prefix(&*rule.path).ok().and_then(|rest| rest.iter().next());
        let is_shared = |name: &std::ffi::OsStr| {
            let patterns =
                ["*.lock", "packed-refs*", "shallow*", "gc.*", "logs", "lfs", "rr-cache"];
            patterns.iter().any(|pattern| crate::protected::matches(pattern, name))
        };
        rule.reason == Reason::SharedRepository && is_linked() && !name.is_none_or(is_shared)
    }

    pub(crate) fn workspace(&self) -> &Path {
        let rule = self.rules.iter().find(|rule| rule.reason == Reason::Workspace);
        rule.map_or(Path::new("/"), |rule| &rule.path)
    }

    pub fn rule(&self, resolved: &Path) -> &Rule {
        // The first rule is for `/`.
        let path = plain(resolved);
        self.rules.iter().rfind(|rule| is_within(&path, &rule.path)).unwrap_or(&self.rules[0])
    }

    /// The rule for the folder that holds a rule's path.
    #[cfg(target_os = "linux")]
    pub(crate) fn around(&self, rule: &Rule) -> &Rule {
        self.rule(rule.path.parent().unwrap_or(&rule.path))
    }

    /// What a command would find in a small file of settings.
    pub(crate) fn text_of(&self, file: &Path) -> Option<String> {
        let file = file.canonicalize().ok()?;
        match self.substitutes.iter().find(|(path, _)| **path == *file) {
            Some((_, text)) => Some(text.clone()),
            None if self.rule(&file).access >= Access::Read => tool_settings::read(&file),
            None => None,
        }
    }

    pub fn rules_under<'l>(&'l self, folder: &'l Path) -> impl Iterator<Item = &'l Rule> {
        let folder = plain(folder);
        self.rules
            .iter()
            .filter(move |rule| is_within(&rule.path, &folder) && *rule.path != *folder)
    }
}

/// With no empty or `.` component.
fn plain(path: &Path) -> Cow<'_, Path> {
    let mut names = path.as_os_str().as_encoded_bytes().split(|byte| *byte == b'/').skip(1);
    if names.any(|name| name.is_empty() || name == b".") {
        return Cow::Owned(path.components().collect());
    }
    Cow::Borrowed(path)
}

/// As [`Path::starts_with`], for [plain] paths. Each trapped call asks this of every rule.
fn is_within(path: &Path, folder: &Path) -> bool {
    let [path, folder] = [path, folder].map(|it| it.as_os_str().as_encoded_bytes());
    path.strip_prefix(folder).is_some_and(|rest| matches!(rest, [] | [b'/', ..]) || folder == b"/")
}
