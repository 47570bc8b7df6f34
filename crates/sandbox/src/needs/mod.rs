//! What a project's files say that its commands will need from outside the sandbox.
//!
//! The files came with a clone, and an agent can edit them. So nothing in them is run, and each can
//! ask only for a preset, one named host, or a project's folder to read.

mod files;
mod git;

use std::path::{Path, PathBuf};

use glassbox_model::{Workspace, text};
use glassbox_sys::durable;

use self::files::KNOWN;
use crate::presets::Registries;
use crate::{Grant, HostRule, Policy};

/// As many as a person will read.
const MOST_NEEDS: usize = 25;
const MOST_FOLDERS: usize = 2000;
const DEPTH: usize = 2;
const LARGEST_FILE: u64 = 32 << 20;
const NOT_OF_THE_PROJECT: [&str; 5] = ["node_modules", "target", "vendor", "venv", "site-packages"];

pub struct Need {
    pub grant: Grant,
    pub reason: String,
}

#[derive(Default)]
pub struct Needs {
    pub found: Vec<Need>,
    /// What is passed over, and why.
    pub warnings: Vec<String>,
}

/// Whether there is anything to read. It opens no file.
pub fn may_have_any(workspace: &Workspace) -> bool {
    KNOWN.iter().any(|known| workspace.root().join(known.name).exists())
}

/// Leaves out hosts and paths that `policy` opens or denies already.
pub fn of(policy: &Policy) -> Needs {
    let (mut needs, root) = (Needs::default(), policy.workspace.root());
    let mut hosts = Vec::new();
    for folder in folders(root) {
        for known in KNOWN.iter().filter(|known| folder.join(known.name).is_file()) {
            let file = folder.join(known.name);
            let name = file.strip_prefix(&**root).unwrap_or(&file).display().to_string();
            needs.add(Grant::Preset(known.preset.into()), format!("for {name}"));
            let read =
                durable::read_at_most(&file, LARGEST_FILE).map_err(|error| error.to_string());
            match read.and_then(|bytes| (known.read)(&text::decode_any(&bytes))) {
                Ok(mentions) => {
                    hosts.extend(
                        mentions.urls.iter().filter_map(|url| Some((host_of(url)?, name.clone()))),
                    );
                    for path in mentions.paths {
                        needs.add_dependency(&folder.join(path), &name, policy);
                    }
                }
                Err(why) => needs.warnings.push(format!("{name} could not be read: {why}")),
            }
        }
    }
    hosts.dedup();
    let registries = (!hosts.is_empty()).then(|| Registries::find(policy));
    for (host, name) in hosts {
        let preset = registries.as_ref().and_then(|it| it.preset_for(&host, "")).map(|it| it.0);
        if !preset.is_some_and(|preset| needs.has(&Grant::Preset(preset.into()))) {
            needs.add_host(&host, format!("{name} fetches from there"), policy);
        }
    }
    git::add_needs(&mut needs, policy);
    if let more @ 1.. = needs.found.len().saturating_sub(MOST_NEEDS) {
        needs.found.truncate(MOST_NEEDS);
        needs
            .warnings
            .push(format!("passed over {more} more; commands will ask for those that they need"));
    }
    needs
}

impl Needs {
    fn has(&self, grant: &Grant) -> bool {
        self.found.iter().any(|need| need.grant == *grant)
    }

    fn add(&mut self, grant: Grant, reason: String) {
        // Past twice the limit they are not even counted, which bounds the work.
        if self.found.len() < 2 * MOST_NEEDS && !self.has(&grant) {
            self.found.push(Need { grant, reason });
        }
    }

    fn pass_over(&mut self, warning: String) {
        if self.warnings.len() < MOST_NEEDS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    fn add_host(&mut self, host: &HostRule, reason: String, policy: &Policy) {
        let grant = Grant::Host(host.to_string());
        let is_local = host.host.parse().is_ok_and(|ip| !crate::is_public(ip))
            || host.host == "localhost"
            || host.host.ends_with(".localhost");
        if policy.network.allows(host) || policy.denies_host(host) {
            return;
        }
        if is_local || !grant.can_be_offered() {
            self.pass_over(format!("passed over {host} ({reason}): it is not one public host"));
        } else {
            self.add(grant, reason);
        }
    }

    fn add_dependency(&mut self, path: &Path, manifest: &str, policy: &Policy) {
        let Ok(path) = path.canonicalize() else { return };
        let is_open =
            policy.read_paths.iter().chain(&policy.write_paths).any(|it| path.starts_with(it));
        if is_open || path.starts_with(&**policy.workspace.root()) || policy.denies(&path) {
            return;
        }
        let grant = Grant::read(&path);
        let is_package = KNOWN.iter().any(|known| path.join(known.name).is_file())
            || path.extension().is_some_and(|it| ["tgz", "whl"].iter().any(|known| it == *known));
        let is_narrow = !policy.workspace.root().starts_with(&path)
            && (path.is_file() || Workspace::at(&path).is_ok());
        if is_package && is_narrow && grant.can_be_offered() {
            self.add(grant, format!("{manifest} depends on it"));
        } else {
            self.pass_over(format!(
                "passed over {} (in {manifest}): it is not one package",
                path.display()
            ));
        }
    }
}

/// With the port of its scheme. `git+https://…`, `sparse+https://…` and `git@host:path` are read too.
fn host_of(address: &str) -> Option<HostRule> {
    let Some((scheme, rest)) = address.split_once("://") else {
        let (login_and_host, _) =
            address.split_once(':').filter(|(start, _)| !start.contains('/'))?;
        return format!("{}:22", login_and_host.rsplit('@').next()?).parse().ok();
    };
    let port = match scheme.rsplit('+').next()? {
        "https" => 443,
        "http" => 80,
        "ssh" => 22,
        "git" => 9418,
        _ => return None,
    };
    let host: HostRule = rest.split(['/', '?', '#']).next()?.rsplit('@').next()?.parse().ok()?;
    Some(HostRule { port: host.port.or(Some(port)), ..host })
}

/// The top one first.
fn folders(root: &Path) -> Vec<PathBuf> {
    let (mut all, mut start) = (vec![root.to_path_buf()], 0);
    for _ in 0..DEPTH {
        let entries = all[start..].iter().flat_map(std::fs::read_dir).flatten().flatten();
        let is_own = |entry: &std::fs::DirEntry| {
            let name = entry.file_name().to_string_lossy().into_owned();
            entry.file_type().is_ok_and(|it| it.is_dir())
                && !name.starts_with('.')
                && !NOT_OF_THE_PROJECT.contains(&&*name)
        };
        let mut below: Vec<_> =
            entries.filter(is_own).map(|it| it.path()).take(MOST_FOLDERS).collect();
        below.sort();
        start = all.len();
        all.extend(below);
    }
    all
}
