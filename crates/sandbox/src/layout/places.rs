//! Well-known places. Those without a leading slash are in the home folder.

pub const ELSEWHERE: &[&str] = &["/home", "/Users", "/root", "/media", "/mnt", "/run"];
pub const TEMPORARY: &[&str] = &["/tmp", "/var/tmp", "/dev/shm"];
/// Parts of the system that lie in a hidden folder.
#[rustfmt::skip]
pub const SYSTEM_IN_HIDING: &[&str] = &[
    "/etc/resolv.conf", "/run/current-system", "/run/opengl-driver", "/home/linuxbrew/.linuxbrew",
];

/// A folder in which a tool keeps programs, often beside credentials.
pub struct Toolchain {
    pub folder: &'static str,
    /// The variable that moves it.
    pub variable: Option<&'static str>,
    /// All of it that commands see.
    pub programs: &'static [&'static str],
    /// Installation prefixes among those, which may have settings of their own. `*` is any name.
    pub prefixes: &'static [&'static str],
    /// Files that commands see as far as they are known to be harmless.
    pub settings: &'static [&'static str],
}

const fn toolchain(
    folder: &'static str,
    variable: Option<&'static str>,
    programs: &'static [&'static str],
    prefixes: &'static [&'static str],
) -> Toolchain {
    Toolchain { folder, variable, programs, prefixes, settings: &[] }
}

impl Toolchain {
    const fn with_settings(self, settings: &'static [&'static str]) -> Self {
        Self { settings, ..self }
    }
}

/// The folder itself, in a list of paths under it.
const ITSELF: &[&str] = &[""];
const CONDA_PREFIXES: &[&str] = &["", "envs/*"];

#[rustfmt::skip]
pub const TOOLCHAINS: &[Toolchain] = &[
    toolchain(".cargo", Some("CARGO_HOME"), &["bin"], &[])
        .with_settings(&["config.toml", "config"]),
    toolchain(".rustup", Some("RUSTUP_HOME"), &["toolchains", "settings.toml", "update-hashes"], &[]),
    toolchain(".nvm", Some("NVM_DIR"), &["versions", "alias", "nvm.sh", "nvm-exec"], &["versions/*/*"]),
    toolchain(".volta", Some("VOLTA_HOME"), &["bin", "tools", "layout.v3", "layout.v4"], &["tools/image/*/*"]),
    toolchain(".local/share/fnm", None, &["node-versions", "aliases"], &["node-versions/*/installation"]),
    toolchain(".npm-global", None, ITSELF, ITSELF),
    toolchain(".bun", None, &["bin", "install/global/node_modules"], &[]),
    toolchain(".deno", None, &["bin"], &[]),
    toolchain(".pyenv", Some("PYENV_ROOT"),
        &["bin", "libexec", "shims", "versions", "version", "plugins", "pyenv.d"],
        &["versions/*", "versions/*/envs/*", "plugins/*"]),
    toolchain(".local/share/pipx", None, &["venvs", "shared"], &["venvs/*"]),
    toolchain(".local/pipx", None, &["venvs", "shared"], &["venvs/*"]),
    toolchain(".local/share/uv", None, &["python", "tools"], &["python/*", "tools/*"]),
    toolchain("miniconda3", None, ITSELF, CONDA_PREFIXES),
    toolchain("miniforge3", None, ITSELF, CONDA_PREFIXES),
    toolchain(".rbenv", Some("RBENV_ROOT"),
        &["bin", "libexec", "shims", "versions", "version", "plugins", "rbenv.d"],
        &["versions/*", "plugins/*"]),
    toolchain(".asdf", Some("ASDF_DATA_DIR"),
        &["bin", "lib", "shims", "installs", "plugins", "asdf.sh"],
        &["installs/*/*", "plugins/*"]),
    toolchain(".local/share/mise", Some("MISE_DATA_DIR"), &["shims", "installs", "plugins"],
        &["installs/*/*", "plugins/*"]),
    toolchain(".config/mise", None, &[], &[]).with_settings(&["config.toml"]),
    toolchain(".m2", None, &[], &[]).with_settings(&["settings.xml"]),
    toolchain(".sdkman", None, &["bin", "src", "candidates"], &["candidates/*/*"]),
    toolchain(".ghcup", None, &["bin", "ghc", "hls"], &[]),
    toolchain(".opam", None, &["*/bin", "*/lib", "*/share"], &[]),
    toolchain(".elan", None, &["bin", "toolchains", "settings.toml"], &[]),
    toolchain("", None,
        &[".nix-profile", ".tool-versions", ".local/bin", ".local/lib", "go/bin"],
        &[".local/bin"]),
];
/// Each names an installation prefix.
pub const PREFIX_VARIABLES: [&str; 4] = ["VIRTUAL_ENV", "CONDA_PREFIX", "JAVA_HOME", "GOROOT"];

/// Closed even when the folder around them is open.
#[rustfmt::skip]
pub const CREDENTIALS: &[&str] = &[
    ".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".netrc", ".npmrc", ".yarnrc.yml",
    ".pypirc", ".pgpass", ".condarc", ".conda/.condarc", ".conda/condarc", ".conda/condarc.d",
    ".config/conda", ".mambarc", ".config/mise", ".bunfig.toml", ".gemrc", ".bundle/config",
    ".config/uv/uv.toml", ".config/go/env", ".my.cnf", ".git-credentials", ".vault-token",
    ".password-store", ".terraform.d", ".terraformrc", ".gem/credentials", ".m2/settings-security.xml",
    ".gradle/gradle.properties", ".cargo/credentials", ".cargo/credentials.toml", ".pki",
    ".Xauthority", ".config/gcloud", ".config/gh", ".config/hub", ".config/glab-cli",
    ".config/git/credentials", ".config/op", ".config/rclone", ".config/doctl", ".config/sops",
    ".config/containers/auth.json", ".config/pip", ".config/anthropic", ".config/opencode",
    ".cache/huggingface/token", ".local/share/keyrings", ".local/share/kwalletd",
    ".local/share/opencode", ".mozilla", ".thunderbird", ".config/google-chrome",
    ".config/chromium", ".config/BraveSoftware", ".config/microsoft-edge", ".claude",
    ".claude.json", ".codex", ".gemini", ".hermes", ".glassbox", ".env", ".bashrc", ".bash_profile",
    ".bash_login", ".bash_logout", ".profile", ".zshrc", ".zshenv", ".zprofile", ".zlogin",
    ".config/fish", ".bash_history", ".zsh_history", ".python_history", ".psql_history",
    ".local/share/fish", ".copilot", ".pi", ".cursor", ".config/cursor",
];
/// Only root could read these anyway.
#[rustfmt::skip]
pub const ROOT_CREDENTIALS: &[&str] = &[
    "/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/sudoers",
    "/etc/sudoers.d", "/etc/ssl/private", "/etc/ssh/ssh_host_rsa_key",
    "/etc/ssh/ssh_host_ecdsa_key", "/etc/ssh/ssh_host_ed25519_key", "/etc/wireguard",
    "/etc/NetworkManager/system-connections",
];
