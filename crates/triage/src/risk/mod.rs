//! Risk labels. A label guides a reader's eye; it is never a security decision.

mod command;
mod dangers;
mod shell;
#[cfg(test)]
mod tests;

use glassbox_model::Risk;

use crate::pattern::among;

/// The reason for a command that has no other. A day's work has dozens, so a review sums them up.
pub const NAMES_ENV_FILE: &str = "names a .env file";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    pub risk: Risk,
    /// Never quotes the input, which has not been redacted yet.
    pub reason: &'static str,
}

const fn high(reason: &'static str) -> Label {
    Label { risk: Risk::High, reason }
}

const fn medium(reason: &'static str) -> Label {
    Label { risk: Risk::Medium, reason }
}

const fn low(reason: &'static str) -> Label {
    Label { risk: Risk::Low, reason }
}

/// Labels an action from its unredacted, unclipped text.
pub fn label(action: &str, target: &str, command: Option<&str>) -> Label {
    let action = action.to_lowercase();
    let has = |list| action.split(|c: char| !c.is_alphanumeric()).any(|word| among(word, list));
    let on_file = has("file files fs notebook document doc");

    if has("shell bash zsh sh exec execute command cmd terminal powershell subprocess") {
        command::label(command.unwrap_or(target))
    } else if has("payment pay purchase transfer buy order charge refund") {
        high("moves money")
    } else if has("outbound send email mail sms post publish upload webhook message notify tweet \
        push share")
    {
        high("sends something out, which cannot be taken back")
    } else if has("delete remove drop destroy purge truncate wipe revoke terminate kill") {
        match path_concern(target) {
            Some(concern) if on_file => concern,
            None if on_file => medium("deletes a project file"),
            _ => high("destroys something"),
        }
    } else if has("write edit multiedit notebookedit update create patch modify append change set \
        rename move copy install config chmod chown deploy commit merge rollback prune")
    {
        let concern = path_concern(target).filter(|_| on_file || has("config"));
        concern.unwrap_or(medium(if on_file { "changes a project file" } else { "changes state" }))
    } else if has("read get list search view fetch query glob grep stat open show describe \
        inspect lookup")
    {
        if target.split(", ").any(is_credential_path) {
            medium("reads a credential file")
        } else {
            low("only reads")
        }
    } else {
        medium("an action of unknown effect")
    }
}

fn path_concern(path: &str) -> Option<Label> {
    let has_drive = matches!(path.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic());
    if is_credential_path(path) {
        Some(high("changes a credential or security file"))
    } else if has_drive
        || path.starts_with(['/', '~'])
        || path.split(['/', '\\']).any(|n| n == "..")
    {
        Some(high("changes a path that may lie outside the project"))
    } else {
        None
    }
}

/// Whether a path, by its name alone, holds credentials or decides who may run what.
pub fn is_credential_path(path: &str) -> bool {
    let path = path.to_lowercase();
    let names: Vec<&str> = path.split(['/', '\\']).collect();
    let is_sensitive = |name: &&str| {
        let stem = name.split('.').next().unwrap_or(name);
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        among(name, ".env .ssh .npmrc .pypirc .netrc .git-credentials .gnupg authorized_keys")
            || name.starts_with(".env.")
            || among(
                stem,
                "id_rsa id_dsa id_ecdsa id_ed25519 secret secrets credential credentials",
            )
            || among(extension, "pem key p12 pfx keystore jks env tfvars tfstate")
    };
    let is_sensitive_pair = |pair: &[&str]| {
        matches!(
            pair,
            [".kube", "config"]
                | [".git", "hooks" | "config"]
                | ["etc", "passwd" | "shadow" | "sudoers" | "sudoers.d" | "ssh"]
        )
    };
    names.iter().any(is_sensitive) || names.windows(2).any(is_sensitive_pair)
}
