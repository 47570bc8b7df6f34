//! The person's settings for git and for package managers, without their credentials, as files in
//! the scratch folder.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use glassbox_model::home_dir;
use glassbox_sys::dir::Dir;
use glassbox_sys::process::{group_id, user_id};
use serde::{Deserialize, Serialize};

use crate::git::GitConfig;
use crate::layout::tool_settings;
use crate::plan::Plan;
use crate::protected::Entry;
use crate::{Layout, Policy, environment};

/// In the sandbox's temporary folder.
pub const FOLDER: &str = ".glassbox";

/// Each with the variable that moves it on the host, and its places in the home folder. A cache
/// knows a package by its registry, so it is of use only with these.
const REGISTRY_SETTINGS: [(&str, &str, &[&str]); 4] = [
    ("npmrc", "npm_config_userconfig", &[".npmrc"]),
    (
        "config/pip/pip.conf",
        "PIP_CONFIG_FILE",
        &["Library/Application Support/pip/pip.conf", ".config/pip/pip.conf", ".pip/pip.conf"],
    ),
    ("config/uv/uv.toml", "UV_CONFIG_FILE", &[".config/uv/uv.toml"]),
    ("config/go/env", "GOENV", &[".config/go/env", "Library/Application Support/go/env"]),
];

#[derive(Clone, Serialize, Deserialize)]
pub struct ToolFile {
    pub name: PathBuf,
    entry: Entry,
}

pub fn of(policy: &Policy, layout: &Layout, git: &GitConfig) -> Vec<ToolFile> {
    let mut files = vec![ToolFile::new("gitconfig", git.to_text())];
    let cargo = environment::cargo_home().and_then(|it| layout.text_of(&it.join("config.toml")));
    files.push(ToolFile::new("cargo/config.toml", cargo.unwrap_or_default()));
    for (name, ..) in REGISTRY_SETTINGS {
        files.extend(registry_settings(name, policy).map(|text| ToolFile::new(name, text)));
    }
    files.extend(policy.key_agents.gpg.iter().flat_map(|gpg| gpg.files()));
    files
}

/// What a write to `path` seems to do for the person, if it does that only in the sandbox.
#[cfg(target_os = "linux")]
pub fn meaning_of_write(path: &Path) -> Option<String> {
    let top = path.ancestors().find(|above| above.ends_with(FOLDER))?;
    let inside = path.strip_prefix(top).ok()?;
    match (inside.parent()?.to_str()?, inside.to_str()?) {
        (_, "gitconfig") => Some("this change to git's own settings".into()),
        (_, "npmrc") => Some("this change to npm's own settings".into()),
        ("bin" | "go/bin", _) if !inside.to_str()?.contains("/.") => {
            Some(format!("this install of {}", path.display()))
        }
        _ => None,
    }
}

/// What a command gets of the person's file, by its name in [`REGISTRY_SETTINGS`].
pub fn registry_settings(name: &str, policy: &Policy) -> Option<String> {
    let (_, variable, places) = REGISTRY_SETTINGS.iter().find(|(known, ..)| *known == name)?;
    let home = home_dir()?;
    let in_home = places.iter().map(|place| {
        match (std::env::var_os("XDG_CONFIG_HOME"), place.strip_prefix(".config/")) {
            (Some(moved), Some(rest)) => Path::new(&moved).join(rest),
            _ => home.join(place),
        }
    });
    let mut files = std::env::var_os(variable).map(PathBuf::from).into_iter().chain(in_home);
    let file = files.find_map(|file| file.canonicalize().ok()).filter(|it| !policy.denies(it))?;
    tool_settings::harmless_part(&file, name.as_ref())
}

/// Call it outside the sandbox. It follows no link that an earlier command of the session has left.
pub fn write_all(plan: &Plan, temporary: &Path) {
    for file in &plan.tool_files {
        let file = ToolFile { name: Path::new(FOLDER).join(&file.name), entry: file.entry.clone() };
        // The tool then goes by its defaults, and nothing is exposed.
        let _ = file.write_under(temporary);
    }
}

impl ToolFile {
    pub fn new(name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        let entry =
            Entry::File { bytes: bytes.into(), mode: 0o600, uid: user_id(), gid: group_id() };
        Self { name: name.into(), entry }
    }

    pub fn program(name: &str, text: &str) -> Self {
        let entry =
            Entry::File { bytes: text.into(), mode: 0o700, uid: user_id(), gid: group_id() };
        Self { name: name.into(), entry }
    }

    pub fn link(name: &str, target: &Path) -> Self {
        Self { name: name.into(), entry: Entry::Link(target.as_os_str().as_bytes().into()) }
    }

    pub fn write_anew(&self, root: &Path) -> io::Result<()> {
        self.place_under(root).and_then(|(folder, name)| self.entry.write(&folder, name))
    }

    fn place_under(&self, root: &Path) -> io::Result<(Dir, &[u8])> {
        let mut names: Vec<_> = self.name.iter().map(OsStrExt::as_bytes).collect();
        let (name, mut folder) = (names.pop().unwrap_or_default(), Dir::open_resolved(root)?);
        for name in names {
            let _ = rustix::fs::mkdirat(&folder, name, rustix::fs::Mode::RWXU);
            folder = folder.child(name)?;
        }
        Ok((folder, name))
    }

    /// What a command has changed in the file stays until the person's own version changes.
    pub fn write_under(&self, root: &Path) -> io::Result<()> {
        let (folder, name) = self.place_under(root)?;
        let Entry::File { bytes, .. } = &self.entry else { return self.entry.write(&folder, name) };
        let original = [name, b".original"].concat();
        let last = Entry::read_file(&folder, &original, bytes.len() as u64);
        if last.is_ok_and(|last| last.bytes() == bytes) && folder.stat(name)?.is_some() {
            return Ok(());
        }
        self.entry.write(&folder, name)?;
        self.entry.write(&folder, &original)
    }
}
