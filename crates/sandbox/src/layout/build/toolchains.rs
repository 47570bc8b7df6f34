//! The rules that show a command the user's programs, without the credentials that lie among them.

use std::env;
use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};

use glassbox_model::AbsPath;

use super::opening::links_on_the_way;
use super::{Builder, resolved};
use crate::environment;
use crate::git::GitConfig;
use crate::layout::Access::{Hidden, Read};
use crate::layout::tool_settings::{self, Shown};
use crate::layout::{Reason, places};

/// In a prefix, these hold settings and no programs.
const SETTINGS_FOLDERS: [&str; 4] = ["etc", "conf", "init.d", "condarc.d"];
/// Conda notes here where each package came from, with any token in the address.
const CONDA_RECORDS: [&str; 2] = ["conda-meta", "pkgs"];
#[rustfmt::skip]
const SETTINGS_ENDINGS: [&str; 14] = [
    "rc", ".conf", ".cfg", ".ini", ".toml", ".yaml", ".yml", ".json", ".env", ".properties", ".bak",
    ".old", "~", "default-packages",
];
/// Named like settings, or among them, and with no place for a credential.
#[rustfmt::skip]
const HARMLESS: [&str; 23] = [
    "settings.toml", "pyvenv.cfg", "package.json", "mise.plugin.toml", ".bin", ".gitignore", ".gitattributes",
    ".github", ".editorconfig", "ssl", "pki", "fonts", "xml", "bash_completion.d", "profile.d",
    "ld.so.conf.d", "security", "sdp", "logging", "logging.properties", "jaxp.properties",
    "sound.properties", "toolchains.xml",
];

impl Builder<'_> {
    pub(super) fn open_toolchains(&mut self, git: &GitConfig) {
        let mut programs: Vec<_> =
            places::SYSTEM_IN_HIDING.iter().copied().map(PathBuf::from).collect();
        programs.extend(environment::CERTIFICATES.iter().filter_map(env::var_os).map(Into::into));
        programs.extend(git.files());
        let mut prefixes: Vec<PathBuf> =
            places::PREFIX_VARIABLES.iter().filter_map(env::var_os).map(Into::into).collect();
        programs.extend(prefixes.clone());
        let mut settings = Vec::new();
        for toolchain in places::TOOLCHAINS {
            let moved = toolchain.variable.and_then(env::var_os).map(PathBuf::from);
            // Cargo looks in the home folder wherever its own has been moved to.
            let folders = moved.into_iter().chain([self.home.join(toolchain.folder)]);
            for folder in folders.filter(|folder| folder.is_absolute() && folder.exists()) {
                programs.extend(toolchain.programs.iter().flat_map(|it| expand(&folder, it)));
                prefixes.extend(toolchain.prefixes.iter().flat_map(|it| expand(&folder, it)));
                if self.policy.allow_home && !toolchain.programs.is_empty() {
                    prefixes.push(folder.clone());
                }
                settings.extend(toolchain.settings.iter().map(|name| folder.join(name)));
            }
        }
        for folder in env::split_paths(&env::var_os("PATH").unwrap_or_default()) {
            // A toolchain's programs load the rest of it from beside their folder.
            if folder.ends_with("bin") && folder.parent() != Some(&self.home) {
                let names = ["lib", "lib64", "libexec", "include"];
                programs.extend(names.map(|name| folder.with_file_name(name)));
            }
            programs.push(folder.clone());
            if folder.starts_with(&self.home) && !self.policy.could_write(&folder) {
                for link in links_in(&folder) {
                    // A script in a virtual environment needs the Python beside it.
                    let environment =
                        resolved(&link).and_then(|it| Some(it.parent()?.parent()?.to_owned()));
                    let environment = environment.filter(|it| it.join("pyvenv.cfg").is_file());
                    programs.extend(environment.iter().flat_map(|it| {
                        ["bin", "lib", "lib64", "pyvenv.cfg"].map(|name| it.join(name))
                    }));
                    programs.push(link);
                }
                prefixes.push(folder);
            }
        }
        for path in &programs {
            self.offer(path);
        }
        for folder in &git.hook_folders {
            self.open_hooks(folder);
        }
        for prefix in &prefixes {
            self.screen_prefix(prefix);
        }
        for file in &settings {
            self.screen_file(file);
        }
    }

    /// Git passes over a hook that it cannot see, so one that is a link needs its target too.
    fn open_hooks(&mut self, folder: &Path) {
        self.offer(folder);
        let Some(folder) = resolved(folder).filter(|folder| folder.is_dir()) else { return };
        for link in links_in(&folder).chain(links_in(&folder.join("hooks"))) {
            self.offer(&link);
        }
        let is_open = self.rule_for(&folder).0 == Read && !self.home.starts_with(&folder);
        if is_open && !self.policy.could_write(&folder) {
            self.rules.insert(folder, (Read, Reason::GitHooks));
        }
    }

    /// Whether a resolved path belongs to a toolchain, and not to the project or the system's own.
    fn is_toolchains(&self, path: &Path) -> bool {
        !self.home.starts_with(path)
            && !Path::new("/usr/local").starts_with(path)
            && !self.policy.could_write(path)
    }

    fn screen_prefix(&mut self, prefix: &Path) {
        let Some(prefix) = resolved(prefix).filter(|prefix| self.is_toolchains(prefix)) else {
            return;
        };
        if self.rule_for(&prefix).0 != Read {
            return;
        }
        for entry in entries(&prefix) {
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            if is_folder && SETTINGS_FOLDERS.contains(&&*name) {
                for inner in entries(&entry.path()) {
                    self.screen(&inner);
                }
            } else if name.starts_with('.')
                || CONDA_RECORDS.contains(&&*name)
                || (!is_folder && is_settings_file(&entry, &name))
            {
                self.screen(&entry);
            }
        }
        // By this file conda tells an environment from any other folder.
        self.screen_file(&prefix.join("conda-meta/history"));
        self.screen_file(&prefix.join("lib/node_modules/npm/npmrc"));
    }

    /// A link needs no rule, since its target has one of its own.
    fn screen(&mut self, entry: &DirEntry) {
        match entry.file_type() {
            _ if HARMLESS.iter().any(|name| entry.file_name() == *name) => {}
            Ok(kind) if kind.is_symlink() => {}
            Ok(kind) if kind.is_file() => self.screen_file(&entry.path()),
            _ => self.set(&entry.path(), Hidden, Reason::Credentials),
        }
    }

    /// Git is told where its settings are, but libgit2, and so cargo, looks only in the home folder.
    pub(super) fn show_git_settings(&mut self, git: &GitConfig) {
        let files = [".gitconfig", ".config/git/config"].map(|name| self.home.join(name));
        let Some(file) = files.iter().find(|file| file.is_file()) else { return };
        let links = links_on_the_way(file);
        if let Some(target) =
            resolved(file).filter(|it| self.rule_for(it) == (Hidden, Reason::Home))
            && !links.iter().any(|(link, _)| self.policy.could_write(link))
        {
            self.links.extend(links);
            self.substitutes.push((AbsPath(target), git.to_text()));
        }
    }

    /// Shows a command a copy that holds only the settings known to be harmless.
    fn screen_file(&mut self, file: &Path) {
        let Some(target) = resolved(file).filter(|it| it.is_file() && self.is_toolchains(it))
        else {
            return;
        };
        let links = links_on_the_way(file);
        if self.substitutes.iter().any(|(known, _)| **known == *target)
            || links.iter().any(|(link, _)| self.policy.could_write(link))
        {
            return;
        }
        self.links.extend(links);
        let Shown { text, is_whole } = tool_settings::shown(file);
        if !is_whole {
            self.rules.insert(target.clone(), (Hidden, Reason::Credentials));
        } else if self.rule_for(&target).0 < Read {
            self.rules.insert(target.clone(), (Read, Reason::Toolchain));
        }
        self.substitutes.extend(text.map(|text| (AbsPath(target), text)));
    }
}

fn is_settings_file(entry: &DirEntry, name: &str) -> bool {
    use std::os::unix::fs::PermissionsExt;

    SETTINGS_ENDINGS.iter().any(|ending| name.ends_with(ending))
        && entry.metadata().is_ok_and(|found| found.permissions().mode() & 0o111 == 0)
}

fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn links_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_link = |entry: &DirEntry| entry.file_type().is_ok_and(|kind| kind.is_symlink());
    entries(folder).filter(is_link).map(|entry| entry.path())
}

/// The paths under `folder` that `pattern` names, in which `*` is any name.
fn expand(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut paths = vec![folder.to_owned()];
    for name in Path::new(pattern) {
        if name == "*" {
            paths = paths.iter().flat_map(|path| entries(path)).map(|it| it.path()).collect();
        } else {
            for path in &mut paths {
                path.push(name);
            }
        }
    }
    paths
}
