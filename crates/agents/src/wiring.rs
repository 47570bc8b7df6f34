//! Changing an agent's command line and files so that it calls Glassbox.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use glassbox_model::Digest;
use glassbox_protocol::Wiring;
use glassbox_sys::durable;

use crate::install::OwnFile;

/// In seconds. Longer than a hook lets itself run.
pub const HOOK_TIMEOUT: u32 = 60;
/// Begins the line of a plugin that says how to call us.
pub(crate) const WIRING_LINE: &str = "const WIRING = ";
const KEPT_FOR: Duration = Duration::from_secs(90 * 24 * 60 * 60);

/// A program to start, and the variables to add to its environment.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub argv: Vec<OsString>,
    pub variables: Vec<(OsString, OsString)>,
    /// For files that the agent may read after this run. No command can write there.
    pub lasting_folder: PathBuf,
}

impl Launch {
    /// Before the user's arguments, which may hold a subcommand or `--`.
    pub(crate) fn prepend(&mut self, arguments: impl IntoIterator<Item: Into<OsString>>) {
        self.argv.splice(1..1, arguments.into_iter().map(Into::into));
    }

    /// The same program and variables, with other arguments.
    pub(crate) fn with_arguments(&self, arguments: impl IntoIterator<Item = OsString>) -> Self {
        let argv = self.argv.iter().take(1).cloned().chain(arguments).collect();
        Self { argv, ..self.clone() }
    }

    /// The arguments before any `--`.
    pub(crate) fn options(&self) -> impl Iterator<Item = &OsString> {
        self.argv.iter().skip(1).take_while(|word| *word != "--")
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.variables.push((name.into(), value.into()));
    }

    /// As the program will find it. An empty one counts as unset.
    pub fn variable(&self, name: &str) -> Option<String> {
        let own = self.variables.iter().rfind(|(known, _)| known == name);
        own.map_or_else(|| crate::variable(name), |(_, value)| value.to_str().map(String::from))
    }

    /// Writes a file that outlasts the run. Equal texts share one, and those long unused are removed.
    pub(crate) fn keep(&self, ending: &str, text: &str) -> io::Result<PathBuf> {
        durable::create_dir(&self.lasting_folder)?;
        for entry in fs::read_dir(&self.lasting_folder)?.flatten() {
            let age =
                entry.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
            if age.is_some_and(|age| age > KEPT_FOR) {
                let _ = fs::remove_file(entry.path());
            }
        }
        let file =
            self.lasting_folder.join(format!("{:.16}-{ending}", Digest::sha256(text.as_bytes())));
        durable::replace(&file, text.as_bytes())?;
        Ok(file)
    }
}

/// `--name` of `--name=value`, and any other word as it is.
pub(crate) fn flag_name(word: &OsString) -> &str {
    let name = word.as_encoded_bytes().split(|byte| *byte == b'=').next();
    name.and_then(|name| str::from_utf8(name).ok()).unwrap_or_default()
}

/// A plugin in JavaScript, made to call us by `wiring`.
pub(crate) fn wired_script(script: &str, wiring: &Wiring) -> String {
    let line = |line: &str| {
        if line.starts_with(WIRING_LINE) {
            format!("{WIRING_LINE}{};\n", wiring.for_plugin())
        } else {
            format!("{line}\n")
        }
    };
    script.lines().map(line).collect()
}

pub(crate) fn write_files(folder: &Path, files: Vec<OwnFile>) -> io::Result<()> {
    for OwnFile { name, text, .. } in files {
        let file = folder.join(name);
        fs::create_dir_all(file.parent().unwrap_or(folder))?;
        fs::write(file, text)?;
    }
    Ok(())
}

/// Makes `mirror` show each entry of `folder` that it does not have already.
pub(crate) fn link_entries(folder: &Path, mirror: &Path) -> io::Result<()> {
    let entries = durable::if_found(fs::read_dir(folder))?.into_iter().flatten();
    let links =
        entries.map(|entry| entry.map(|entry| (entry.path(), mirror.join(entry.file_name()))));
    for (target, link) in links.collect::<io::Result<Vec<(PathBuf, PathBuf)>>>()? {
        if link.symlink_metadata().is_err() {
            std::os::unix::fs::symlink(target, link)?;
        }
    }
    Ok(())
}
