//! What everyday tools have to be told, where there is no private `/tmp` and no private network.

use std::ffi::{OsStr, OsString};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use glassbox_model::{home_dir, resolve_existing_part};

use super::user_folders;
use crate::environment::Variables;
use crate::plan::Plan;
use crate::tool_files::{self, ToolFile};
use crate::{Layout, Network, scratch};

/// On macOS these go by the home folder or the user's cache folder, and not by the XDG variables.
const IN_SCRATCH: [(&str, &str); 2] =
    [("GOENV", "config/go/env"), ("CLANG_MODULE_CACHE_PATH", "cache/clang")];
const PIP_SETTINGS: &str = "config/pip/pip.conf";

pub fn files(layout: &Layout) -> [ToolFile; 3] {
    let config = resolve_existing_part(&home_dir().unwrap_or_default().join(".ssh/config"));
    [
        ToolFile::program("stand-ins/mktemp", include_str!("mktemp.sh")),
        ToolFile::program("tunnel", include_str!("tunnel.sh")),
        ToolFile::new("ssh_config", layout.text_of(&config).unwrap_or_default()),
    ]
}

pub fn variables(plan: &Plan, scratch: &Path, proxy: Option<SocketAddr>) -> Variables {
    let temporary = scratch.join(scratch::TEMPORARY);
    let (tools, mut variables) =
        (temporary.join(tool_files::FOLDER), plan.environment(&temporary, proxy));
    variables.insert(user_folders::VARIABLE.into(), user_folders::name_of(scratch).into());
    let has_pips = plan.tool_files.iter().any(|file| file.name == Path::new(PIP_SETTINGS));
    let pips = has_pips.then_some(("PIP_CONFIG_FILE", PIP_SETTINGS));
    for (name, place) in IN_SCRATCH.into_iter().chain(pips) {
        variables.entry(name.into()).or_insert(tools.join(place).into());
    }
    if let Some(path) = variables.get_mut(OsStr::new("PATH")) {
        *path = before_the_systems(path, &tools.join("stand-ins"));
    }
    let only_way = proxy.filter(|_| plan.network != Network::Open);
    if let Some(proxy) = only_way {
        lead_through(proxy, &mut variables);
    }
    if variables.contains_key(OsStr::new("SSH_AUTH_SOCK"))
        && let Some(command) = ssh_command(&tools, only_way.is_some())
    {
        variables.entry("GIT_SSH_COMMAND".into()).or_insert(command.into());
    }
    variables
}

/// A program that the person has put ahead of Apple's stays ahead.
pub(super) fn before_the_systems(path: &OsStr, folder: &Path) -> OsString {
    let mut folders: Vec<PathBuf> = std::env::split_paths(path).collect();
    if let Some(at) = folders.iter().position(|it| it == Path::new("/usr/bin")) {
        folders.insert(at, folder.into());
    }
    std::env::join_paths(folders).unwrap_or_else(|_| path.into())
}

fn lead_through(proxy: SocketAddr, variables: &mut Variables) {
    // Only the proxy can tell the sandbox's own servers from the host's.
    for name in ["no_proxy", "NO_PROXY"] {
        variables.remove(OsStr::new(name));
    }
    // Java reads no proxy variable, and Seatbelt does not know its IPv6 spelling of 127.0.0.1.
    let options = variables.entry("JAVA_TOOL_OPTIONS".into()).or_default();
    options
        .push(" -Djava.net.preferIPv4Stack=true -Daether.connector.http.useSystemProperties=true");
    for scheme in ["http", "https"] {
        let (host, port) = (proxy.ip(), proxy.port());
        options.push(format!(" -D{scheme}.proxyHost={host} -D{scheme}.proxyPort={port}"));
    }
}

/// `~/.ssh/config` is closed, so git's ssh gets a copy of its harmless part.
pub(super) fn ssh_command(tools: &Path, needs_proxy: bool) -> Option<String> {
    let (config, tunnel) = (tools.join("ssh_config"), tools.join("tunnel"));
    let through = format!("ProxyCommand={} %h %p", shlex::try_quote(tunnel.to_str()?).ok()?);
    let mut words = vec!["ssh", "-F", config.to_str()?];
    if needs_proxy {
        words.extend(["-o", &through]);
    }
    shlex::try_join(words).ok()
}
