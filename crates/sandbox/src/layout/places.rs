//! Well-known places. Those without a leading slash are in the home folder.

pub const ELSEWHERE: &str = "/home /Users /root /media /mnt /run";
pub const TEMPORARY: &str = "/tmp /var/tmp /dev/shm";
/// Parts of the system that lie in a hidden folder.
pub const SYSTEM_IN_HIDING: &str =
    "/etc/resolv.conf /run/current-system /run/opengl-driver /home/linuxbrew/.linuxbrew";

pub const TOOLCHAINS: &str = ".rustup .nvm .pyenv .rbenv .asdf .volta .bun .deno/bin .sdkman .ghcup .opam \
    .elan .nix-profile .tool-versions .config/mise .local/bin .local/lib .local/share/mise \
    .local/share/fnm .local/share/pipx .local/pipx .local/share/uv/python .local/share/uv/tools \
    .npm-global .cache/ms-playwright miniconda3 miniforge3 go/bin";
/// In cargo's own home, which also holds its tokens.
pub const CARGO: &str = "bin registry git";

/// Closed even when the folder around them is open.
pub const CREDENTIALS: &str = ".ssh .gnupg .aws .azure .kube .docker .netrc .npmrc .yarnrc.yml .pypirc .pgpass \
    .my.cnf .git-credentials .vault-token .password-store .terraform.d .terraformrc .gem/credentials \
    .m2/settings.xml .gradle/gradle.properties .cargo/credentials .cargo/credentials.toml .pki .Xauthority \
    .config/gcloud .config/gh .config/hub .config/glab-cli .config/git/credentials .config/op \
    .config/rclone .config/doctl .config/sops .config/containers/auth.json .config/pip .config/anthropic \
    .config/opencode .cache/huggingface/token .local/share/keyrings .local/share/kwalletd \
    .local/share/opencode .mozilla .thunderbird .config/google-chrome .config/chromium \
    .config/BraveSoftware .config/microsoft-edge .claude .claude.json .codex .gemini .hermes .glassbox \
    .env .bashrc .bash_profile .bash_login .bash_logout .profile .zshrc .zshenv .zprofile .zlogin \
    .config/fish .bash_history .zsh_history .python_history .psql_history .local/share/fish";
/// Only root could read these anyway.
pub const ROOT_CREDENTIALS: &str = "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/sudoers \
    /etc/sudoers.d /etc/ssl/private /etc/ssh/ssh_host_rsa_key /etc/ssh/ssh_host_ecdsa_key \
    /etc/ssh/ssh_host_ed25519_key /etc/wireguard /etc/NetworkManager/system-connections";
