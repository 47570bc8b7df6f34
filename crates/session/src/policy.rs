//! The sandbox policy that the settings amount to.

use std::path::{Path, PathBuf};

use glassbox_model::{Workspace, home_dir};
use glassbox_sandbox::{Network, Policy, presets};
use glassbox_settings::{Places, Settings, key};

use crate::Result;

/// Fails on any setting that could not be read, since it may have been meant to close something.
pub fn policy(workspace: &Workspace, settings: &mut Settings, data_dir: &Path) -> Result<Policy> {
    if !settings.problems.is_empty() {
        return Err(settings.problems.remove(0).into());
    }
    let built_in = settings.expand_presets(&presets::NAMES)?;
    let place = |text: String| match Path::new(&text).strip_prefix("~") {
        Ok(in_home) => home_dir().unwrap_or_default().join(in_home),
        Err(_) => workspace.root().join(text),
    };
    let paths = |key| {
        settings
            .list(key)
            .into_iter()
            .map(|text| place(text).components().collect())
            .collect::<Vec<PathBuf>>()
    };
    let hosts = settings
        .list(key::ALLOW_HOSTS)
        .iter()
        .map(|host| host.parse())
        .collect::<Result<_, _>>()?;
    let mut policy = Policy {
        workspace_writable: settings.is_on(key::WORKSPACE_WRITABLE),
        allow_home: settings.is_on(key::ALLOW_HOME),
        read_paths: paths(key::READ_PATHS),
        write_paths: paths(key::WRITE_PATHS),
        deny_paths: paths(key::DENY_PATHS),
        ours: Places::of(None).user_dir.into_iter().chain([data_dir.into()]).collect(),
        network: if settings.is_on(key::NETWORK) { Network::Open } else { Network::Hosts(hosts) },
        ports: settings
            .list(key::PORTS)
            .iter()
            .map(|port| port.parse())
            .collect::<Result<_, _>>()?,
        pass_env: settings.list(key::PASS_ENV),
        audit: settings.is_on(key::AUDIT),
        ..Policy::new(workspace.clone())
    };
    built_in.into_iter().try_for_each(|name| presets::apply(name, &mut policy))?;
    Ok(policy)
}
