//! A workspace's `.env` files. Seatbelt can put nothing in a file's place, so those with secrets
//! are closed, and their placeholders are given as variables.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use crate::plan::Plan;
use crate::secrets::{self, Masked, SecretPolicy, Secrets, search};
use crate::{Access, Reason};

/// Each lengthens the profile. Those that lie deeper stay closed.
const MOST_OPEN: usize = 200;

#[derive(Default)]
pub struct EnvFiles {
    /// Those that hold no secret. `None` if the command may read them all.
    pub open: Option<Vec<PathBuf>>,
    pub variables: BTreeMap<String, OsString>,
}

impl EnvFiles {
    /// Closes those that hold secrets, in the plan's layout.
    pub fn close(plan: &mut Plan, secrets: &Secrets) -> Self {
        if plan.secrets.reveals_all() {
            return Self::default();
        }
        // One that no search came upon would be closed by its name, so this search is of everything.
        let mut paths = search::env_files(&plan.workspace, usize::MAX).0;
        paths.retain(|path| !path.is_symlink() && plan.layout.rule(path).access >= Access::Read);
        let mut closed: Vec<_> = secrets.hidden().cloned().collect();
        closed.extend(paths.iter().filter_map(|path| secrets.files.masked(path)));
        closed.retain(|file| keeps_a_secret(file, &plan.secrets));
        paths.retain(|path| closed.iter().all(|file| file.path != *path));
        paths.truncate(MOST_OPEN);
        for file in &closed {
            plan.layout.insert(&file.path, Access::Hidden, Reason::Secrets);
        }
        let mut files: Vec<_> =
            secrets.hidden().filter(|it| keeps_a_secret(it, &plan.secrets)).collect();
        // As with loaders, the last value counts.
        files.sort_by_key(|file| (file.path.ends_with(".env.local"), file.path.ends_with(".env")));
        let mut variables = BTreeMap::new();
        for file in files {
            // An agent that is confined whole would take the project's key for its own login.
            let gives_all = !plan.spans_steps && file.path.parent() == Some(&*plan.workspace);
            for (name, value) in secrets::variables_in(&secrets.text_of(file)) {
                let is_secret = file.secrets.iter().any(|secret| secret.name == name);
                if is_secret && (gives_all || is_granted(&name, &plan.secrets)) {
                    variables.insert(name, value);
                }
            }
        }
        Self { open: Some(paths), variables }
    }
}

fn keeps_a_secret(file: &Masked, policy: &SecretPolicy) -> bool {
    file.is_closed() || file.secrets.iter().any(|secret| !policy.reveals(&secret.name))
}

fn is_granted(name: &str, policy: &SecretPolicy) -> bool {
    policy.reveals(name) || policy.bindings.iter().any(|secret| secret.name == name)
}
