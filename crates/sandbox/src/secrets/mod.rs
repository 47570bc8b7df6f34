//! Secrets that commands can use and cannot read.
//!
//! A command gets a placeholder, in a variable or in a `.env` file. Its supervisor holds the value,
//! and the proxy swaps one for the other in requests to the hosts that the secret is bound to.

mod binding;
mod dotenv;
mod elsewhere;
mod files;
pub(crate) mod git_login;
mod in_git;
pub(crate) mod masking;
mod placeholder;
mod providers;
mod recognise;
#[cfg(target_os = "linux")]
mod removed;
pub(crate) mod search;
mod shared;
mod vault;

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use glassbox_model::{AbsPath, Workspace};
use glassbox_sys::lock::{Access, Lock, locked};
use serde::{Deserialize, Serialize};

pub use self::binding::Secret;
pub use self::elsewhere::Elsewhere;
pub use self::files::{EnvFiles, LARGEST_FILE, Masked, overwrite};
use self::git_login::GitLogin;
pub use self::search::has_env_name;
pub use self::shared::Identity;
pub use self::vault::Vault;
use crate::host_tools::HostTools;
use crate::plan::Plan;
use crate::{HostRule, Policy, SandboxError, environment};

/// How the hint for a refused edit of a masked file begins.
pub const EDIT_HINT: &str = "its secrets are placeholders here, and this edit cannot keep them";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SecretPolicy {
    pub bindings: Vec<Secret>,
    /// Names in `.env` files that stay real. Each may end in `*`.
    pub reveal: Vec<String>,
    pub git_logins: Vec<HostRule>,
    pub vault: Option<Vault>,
    /// The command's output goes to a model, so revealed values are taken out of it.
    pub masks_output: bool,
}

/// A secret that a command has the placeholder for.
#[derive(Clone, PartialEq)]
pub(crate) struct Credential {
    pub name: String,
    pub value: Vec<u8>,
    pub placeholder: String,
    pub hosts: Vec<HostRule>,
}

/// All that a supervisor holds for its command.
pub(crate) struct Secrets {
    policy: SecretPolicy,
    pub files: EnvFiles,
    /// As they were when the command began.
    pub masked: Vec<Masked>,
    credentials: Mutex<Vec<Credential>>,
    pub logins: Vec<GitLogin>,
    pub tools: HostTools,
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "it is only held there"))]
    presence: Mutex<Option<Lock>>,
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "they are only held there"))]
    announcements: Mutex<Vec<Lock>>,
    #[cfg(target_os = "linux")]
    pub removed: Option<Mutex<removed::RemovedFiles>>,
}

impl SecretPolicy {
    pub fn reveals(&self, name: &str) -> bool {
        environment::is_named(name, self.reveal.iter().map(String::as_str))
    }

    /// The `.env` files of all workspaces that have been found to hold secrets.
    pub(crate) fn known_files(&self) -> Vec<AbsPath> {
        self.vault.as_ref().map(|vault| vault.shared().known_files()).unwrap_or_default()
    }

    pub(crate) fn reveals_all(&self) -> bool {
        self.reveal.iter().any(|name| name == "*")
    }
}

impl Policy {
    pub fn env_files(&self) -> std::io::Result<EnvFiles> {
        EnvFiles::new(
            self.workspace.clone(),
            Elsewhere::of(self),
            self.secrets.vault.clone(),
            HostTools::new(self),
        )
    }
}

/// The names and values in a `.env` file, in order.
pub fn variables_in(file: &[u8]) -> Vec<(String, OsString)> {
    let text = dotenv::as_ascii(file);
    let variable = |found: dotenv::Assignment| {
        let value = &file[found.value];
        let value = if found.is_in_double_quotes { dotenv::unescaped(value) } else { value.into() };
        (found.name.into(), OsString::from_vec(value))
    };
    dotenv::assignments(&text).into_iter().filter(|it| !it.is_comment).map(variable).collect()
}

impl Secrets {
    /// Also puts the placeholders among the plan's variables.
    pub fn gather(plan: &mut Plan) -> Result<Self, SandboxError> {
        let policy = plan.secrets.clone();
        let attend = |access| policy.vault.as_ref().and_then(|vault| vault.presence(access).ok());
        let mut presence = attend(Access::Shared);
        let is_open = |path: &Path| plan.layout.rule(path).access >= crate::Access::Read;
        let others = plan.env_elsewhere.folders().filter(|it| is_open(it));
        let folders: Vec<_> = others.chain([&*plan.workspace]).map(Path::to_path_buf).collect();
        let announce = || -> Vec<Lock> {
            let announce = |it: &PathBuf| policy.vault.as_ref()?.shared().announce(it).ok();
            folders.iter().filter_map(announce).collect()
        };
        let mut announcements = announce();
        #[cfg(target_os = "linux")]
        let removed = policy.vault.clone().map(|it| removed::RemovedFiles::new(it, &is_open));
        let tools =
            || HostTools::outside(|path| plan.layout.rule(path).access == crate::Access::Write);
        let files = EnvFiles::new(
            Workspace::recorded(&plan.workspace),
            plan.env_elsewhere.clone(),
            policy.vault.clone(),
            tools(),
        )?;
        let find = || files.find_all(&is_open);
        let mut masked = find();
        let is_own = |file: &&Masked| {
            (file.is_closed() || !file.secrets.is_empty())
                && file.path.starts_with(&*plan.workspace)
        };
        let own: Vec<_> = masked.iter().filter(is_own).collect();
        files.make_known(&own);
        let is_new = |file: &&Masked| {
            !file.is_closed() && file.always_masked.is_none() && Identity::of(&file.path).is_some()
        };
        let new: Vec<_> = own.into_iter().filter(is_new).collect();
        if !new.is_empty() && presence.take().is_some() {
            announcements.clear();
            if let Some(_alone) = attend(Access::Exclusive) {
                files.mask_always(&new);
            }
            (presence, announcements) = (attend(Access::Shared), announce());
            files.forget_readings();
            masked = find();
        }
        if let Some(file) = files.out_of_reach(&is_open).filter(|_| !policy.reveals_all()) {
            return Err(SandboxError::Secret(format!(
                "{} holds secrets, and cannot be masked until the folders above it can be entered again",
                file.display()
            )));
        }
        masked.retain(|file| is_open(&file.path));
        let this = Self {
            logins: policy.git_logins.iter().cloned().map(GitLogin::new).collect(),
            tools: tools(),
            credentials: Mutex::default(),
            presence: presence.into(),
            announcements: announcements.into(),
            #[cfg(target_os = "linux")]
            removed: removed.map(Mutex::new),
            policy,
            files,
            masked,
        };
        this.masked.iter().for_each(|file| this.take_in(file));
        for secret in &this.policy.bindings {
            plan.variables
                .retain(|(name, _)| !name.to_str().is_some_and(|it| secret.is_held_in(it)));
        }
        for secret in &this.policy.bindings {
            let value = match secret.value(&this.tools) {
                Ok(value) => value.into_encoded_bytes(),
                Err(_) if this.files.has_held(&secret.name) => continue,
                Err(error) => {
                    return Err(SandboxError::Secret(format!(
                        "{error}, and no .env file has a secret of that name. `glassbox allow` lists what is granted"
                    )));
                }
            };
            let (name, placeholder) = (secret.name.clone(), this.files.placeholder(&value));
            plan.variables.push((name.clone().into(), placeholder.clone().into()));
            this.credentials().push(Credential {
                name,
                value,
                placeholder,
                hosts: secret.rules().collect(),
            });
        }
        Ok(this)
    }

    fn credentials(&self) -> MutexGuard<'_, Vec<Credential>> {
        locked(&self.credentials)
    }

    fn take_in(&self, file: &Masked) {
        let mut credentials = self.credentials();
        for secret in &file.secrets {
            let bindings = self.policy.bindings.iter().filter(|it| it.name == secret.name);
            let mut hosts: Vec<_> = bindings.flat_map(Secret::rules).collect();
            if hosts.is_empty() && !self.policy.reveals(&secret.name) {
                hosts = providers::hosts_of(&secret.name, &secret.value);
            }
            let (name, placeholder) = (secret.name.clone(), self.files.placeholder(&secret.value));
            // The first is what a request gets. Both are taken out of replies and output.
            for value in [secret.loaded(), secret.value.clone()] {
                let (name, placeholder, hosts) = (name.clone(), placeholder.clone(), hosts.clone());
                let credential = Credential { name, value, placeholder, hosts };
                if !credentials.contains(&credential) {
                    credentials.push(credential);
                }
            }
        }
    }

    /// The file at a resolved path as it is now, unless the command may see all of it.
    #[cfg(target_os = "linux")]
    pub fn masked_at(&self, path: &Path) -> Option<Masked> {
        let file = self.files.masked(path).filter(|_| !self.policy.reveals_all())?;
        self.take_in(&file);
        Some(file)
    }

    /// Those of [`Self::masked`] that the command does not see as they are.
    pub fn hidden(&self) -> impl Iterator<Item = &Masked> {
        self.masked.iter().filter(|_| !self.policy.reveals_all())
    }

    pub fn text_of(&self, file: &Masked) -> Vec<u8> {
        self.files.text(file, &|name| self.policy.reveals(name))
    }

    /// Whether `text` has any of the file's secrets as the command sees them.
    #[cfg(target_os = "linux")]
    pub fn is_view_of(&self, file: &Masked, text: &[u8]) -> bool {
        let mut revealed = file.secrets.iter().filter(|it| self.policy.reveals(&it.name));
        self.files.has_placeholders(text)
            || revealed.any(|it| memchr::memmem::find(text, &it.value).is_some())
    }

    /// The names in `file` whose placeholders are of no use anywhere.
    #[cfg(target_os = "linux")]
    pub fn unbound_in(&self, file: &Masked) -> Vec<String> {
        let credentials = self.credentials();
        let is_bound =
            |name: &str| credentials.iter().any(|it| it.name == name && !it.hosts.is_empty());
        let names = file.secrets.iter().map(|secret| secret.name.clone());
        names
            .filter(|name| !name.is_empty() && !is_bound(name) && !self.policy.reveals(name))
            .collect()
    }

    pub fn bound_to(&self, host: &HostRule) -> Vec<Credential> {
        let all = self.credentials();
        all.iter().filter(|it| it.hosts.iter().any(|rule| rule.includes(host))).cloned().collect()
    }

    pub fn login_for(&self, host: &HostRule) -> Option<&GitLogin> {
        self.logins.iter().find(|login| login.host.includes(host))
    }

    pub fn is_any_bound(&self) -> bool {
        !self.logins.is_empty() || self.credentials().iter().any(|it| !it.hosts.is_empty())
    }

    /// To be taken out of the command's output.
    pub fn revealed(&self) -> Vec<Credential> {
        let is_revealed =
            |it: &&Credential| self.policy.masks_output && self.policy.reveals(&it.name);
        self.credentials().iter().filter(is_revealed).cloned().collect()
    }

    /// For a supervisor whose command has ended. While this is held, no command runs in the workspace.
    #[cfg(target_os = "linux")]
    pub fn alone(&self) -> Option<Lock> {
        // In this order, so that whoever is alone next does not find them still held.
        locked(&self.announcements).clear();
        locked(&self.presence).take();
        self.policy.vault.as_ref()?.presence(Access::Exclusive).ok()
    }
}
