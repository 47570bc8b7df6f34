//! The environment of a confined command: an allowlist, and places for tools to write.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use glassbox_model::{home_dir, resolve_existing_part};

use crate::layout::tool_settings;
use crate::{Access, Layout, Network, Policy, tool_files};

#[rustfmt::skip]
const PASSED: &[&str] = &[
    "LANG", "LANGUAGE", "LC_*", "TERM", "TZ", "USER", "LOGNAME", "COLORTERM", "TERM_PROGRAM",
    "TERM_PROGRAM_VERSION", "NO_COLOR", "CI", "RUSTUP_TOOLCHAIN", "PYENV_VERSION",
    "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL",
];
/// Each names a toolchain, whose programs are made readable with it.
#[rustfmt::skip]
const TOOL_LOCATIONS: &[&str] = &[
    "RUSTUP_HOME", "PYENV_ROOT", "NVM_DIR", "RBENV_ROOT", "ASDF_DATA_DIR", "MISE_DATA_DIR",
    "VOLTA_HOME", "VIRTUAL_ENV", "CONDA_PREFIX", "JAVA_HOME", "GOROOT", "DEVELOPER_DIR", "SDKROOT",
];
/// Each names public certificates, which are made readable with it.
#[rustfmt::skip]
pub const CERTIFICATES: [&str; 8] = [
    "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO", "AWS_CA_BUNDLE", "CODEX_CA_CERTIFICATE",
];
const PROXY_VARIABLES: &[&str] = &["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"];
const IN_SCRATCH: [(&str, &str); 15] = [
    ("XDG_CACHE_HOME", "cache"),
    ("XDG_CONFIG_HOME", "config"),
    ("XDG_DATA_HOME", "data"),
    ("XDG_STATE_HOME", "state"),
    ("XDG_RUNTIME_DIR", ""),
    ("TMPPREFIX", "zsh"),
    ("GIT_CONFIG_GLOBAL", "gitconfig"),
    ("PIP_CACHE_DIR", "cache/pip"),
    ("UV_CACHE_DIR", "cache/uv"),
    ("npm_config_cache", "cache/npm"),
    ("npm_config_userconfig", "npmrc"),
    ("npm_config_logs_dir", "cache/npm-logs"),
    ("CARGO_HOME", "cargo"),
    // It adds `bin`, where uv puts programs too.
    ("CARGO_INSTALL_ROOT", ""),
    ("GOPATH", "go"),
];
/// Tools that would look under the XDG folders, which have moved, for what is installed.
const LEFT_IN_HOME: [(&str, &str); 4] = [
    ("GH_CONFIG_DIR", ".config/gh"),
    ("MISE_DATA_DIR", ".local/share/mise"),
    ("MISE_CONFIG_DIR", ".config/mise"),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"),
];
/// Passed without any login in them.
#[rustfmt::skip]
const REGISTRIES: &[&str] = &[
    "npm_config_registry", "NPM_CONFIG_REGISTRY", "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL",
    "UV_DEFAULT_INDEX", "UV_INDEX_URL", "GOPROXY", "GOSUMDB", "GONOSUMDB", "GOPRIVATE", "GOFLAGS",
    "GOTOOLCHAIN",
];

pub type Variables = BTreeMap<OsString, OsString>;

pub fn cargo_home() -> Option<PathBuf> {
    std::env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(home_dir()?.join(".cargo")))
}

pub const ALWAYS_SET: [(&str, &str); 4] = [
    ("GLASSBOX", "1"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("npm_config_update_notifier", "false"),
];

/// Whether this process is part of a confined command. A command can hide that, so it only shapes advice.
pub fn is_confined() -> bool {
    ["GLASSBOX", "GLASSBOX_WORKSPACE"].iter().all(|name| std::env::var_os(name).is_some())
}

/// Each of `names` may end in `*`.
pub fn is_named<'n>(name: &str, mut names: impl Iterator<Item = &'n str>) -> bool {
    names
        .any(|known| known.strip_suffix('*').map_or(known == name, |start| name.starts_with(start)))
}

/// Those of the host's variables that every backend passes, and those named in `more`.
pub fn passed<'p>(
    policy: &'p Policy,
    host: &'p [(OsString, OsString)],
    more: impl IntoIterator<Item = &'p str>,
) -> impl Iterator<Item = (String, OsString)> {
    let mut names: Vec<_> = PASSED.iter().copied().chain(more).collect();
    names.extend(policy.pass_env.iter().map(String::as_str));
    let all =
        host.iter().filter_map(|(name, value)| Some((name.to_str()?.to_owned(), value.clone())));
    all.filter(move |(name, _)| is_named(name, names.iter().copied()))
}

/// The variables of a command that runs on the host's own system.
pub fn chosen(policy: &Policy, layout: &Layout, host: &[(OsString, OsString)]) -> Variables {
    let access = |path: &Path| layout.rule(&resolve_existing_part(path)).access;
    // A grant of the agent's socket would be of no use without its name.
    let socket =
        std::env::var_os("SSH_AUTH_SOCK").filter(|it| access(it.as_ref()) == Access::Write);
    let more =
        TOOL_LOCATIONS.iter().copied().chain(CERTIFICATES).chain(socket.map(|_| "SSH_AUTH_SOCK"));
    let mut variables: Variables =
        passed(policy, host, more).map(|(name, value)| (name.into(), value)).collect();

    let path = std::env::var_os("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin".into());
    let reachable = std::env::split_paths(&path)
        .filter(|folder| folder.is_relative() || access(folder) != Access::Hidden);
    let home = home_dir().unwrap_or("/".into());
    let mut set = |name: &str, value: OsString| {
        variables.entry(name.into()).or_insert(value);
    };
    set("PATH", std::env::join_paths(reachable).unwrap_or_default());
    set("HOME", home.clone().into());
    set("SHELL", if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" }.into());
    set("GLASSBOX_WORKSPACE", policy.workspace.root().as_os_str().into());
    for (name, value) in ALWAYS_SET {
        set(name, value.into());
    }
    for (name, folder) in LEFT_IN_HOME.iter().filter(|(_, folder)| home.join(folder).exists()) {
        set(name, home.join(folder).into());
    }
    if let Some(cargo) = cargo_home().filter(|it| access(&it.join("bin")) == Access::Write) {
        set("CARGO_INSTALL_ROOT", cargo.into());
    }
    // A cache is on another mount than the workspace, so uv would warn that it cannot link.
    // A supervisor answers each link with a copy, which is quicker.
    if !(policy.audit && policy.backend().logs_writes()) {
        set("UV_LINK_MODE", "copy".into());
    }
    if policy.is_offline() {
        set("npm_config_audit", "false".into());
        // They would wait between tries, for each package, and npm hears no signal meanwhile.
        for name in
            ["npm_config_fetch_retries", "PIP_RETRIES", "UV_HTTP_RETRIES", "CARGO_NET_RETRY"]
        {
            set(name, "0".into());
        }
    }
    for name in REGISTRIES {
        if let Some(value) =
            std::env::var(name).ok().and_then(|it| tool_settings::harmless_value(&it))
        {
            set(name, value.into());
        }
    }
    if policy.network == Network::Open {
        let proxies = PROXY_VARIABLES.iter().copied().chain(["no_proxy", "NO_PROXY"]);
        for name in proxies {
            if let Some(value) = std::env::var_os(name) {
                set(name, value);
            }
        }
    }
    variables
}

/// Gives tools places in the scratch folder, unless they have been given others.
pub fn point_into(variables: &mut Variables, temporary: &Path, files: &[tool_files::ToolFile]) {
    let tools = temporary.join(tool_files::FOLDER);
    let has_keyring = files.iter().any(|file| file.name.starts_with("gnupg"));
    let keyring = has_keyring.then_some(&("GNUPGHOME", "gnupg"));
    let in_tools =
        IN_SCRATCH.iter().chain(keyring).map(|(name, folder)| (*name, tools.join(folder)));
    for (name, path) in
        in_tools.chain(["TMPDIR", "TMP", "TEMP"].map(|name| (name, temporary.into())))
    {
        variables.entry(name.into()).or_insert(path.into());
    }
    // Where cargo and uv then install programs.
    if let Some(path) = variables.get_mut(OsStr::new("PATH")) {
        let folders = [tools.join("bin")].into_iter().chain(std::env::split_paths(path));
        *path = std::env::join_paths(folders).unwrap_or(path.clone());
    }
}

pub fn point_at_proxy(variables: &mut Variables, proxy: SocketAddr) {
    let mut set = |name: &str, value: &str| drop(variables.insert(name.into(), value.into()));
    for name in PROXY_VARIABLES.iter().copied() {
        set(name, &format!("http://{proxy}"));
    }
    for name in ["no_proxy", "NO_PROXY"] {
        set(name, "localhost,127.0.0.1,::1");
    }
    set("NODE_USE_ENV_PROXY", "1");
}
