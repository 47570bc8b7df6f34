//! Putting the wiring into other people's files, and taking it out again exactly.

mod destination;
pub(crate) mod file;
mod health;
pub(crate) mod hooks_file;
pub mod launcher;
mod method;
mod shims;

use std::fs;
use std::path::PathBuf;

use glassbox_model::{AbsPath, Digest};
use glassbox_protocol::Wiring;
use serde::{Deserialize, Serialize};

pub use self::destination::{Choices, Destination};
pub use self::health::{Ailment, Diagnosis};
pub use self::method::{Install, OwnFile};

/// What has been installed, with what each file held before. That may be anything, keys too, so
/// the caller keeps this encrypted.
#[derive(Default, Serialize, Deserialize)]
pub struct Manifest(Vec<Record>);

#[derive(Clone, Serialize, Deserialize)]
struct Record {
    destination: Destination,
    original: Option<Vec<u8>>,
    written: Digest,
    /// Folders that were made for it, innermost first.
    folders: Vec<AbsPath>,
}

/// A change to one file. `None` stands for no file.
pub struct Edit {
    pub destination: Destination,
    before: Option<Vec<u8>>,
    after: Option<Vec<u8>>,
    folders: Vec<AbsPath>,
}

impl Manifest {
    pub fn destinations(&self) -> impl Iterator<Item = &Destination> {
        self.0.iter().map(|record| &record.destination)
    }

    fn record(&self, destination: &Destination) -> Option<&Record> {
        self.0.iter().find(|record| record.destination.path == destination.path)
    }

    /// What the file would hold had we never touched it.
    fn without_ours(
        &self,
        destination: &Destination,
        now: Option<&[u8]>,
        wiring: &Wiring,
    ) -> Result<Option<Vec<u8>>, String> {
        match (self.record(destination), now) {
            (_, None) => Ok(None),
            (Some(record), Some(now)) if record.written == Digest::sha256(now) => {
                Ok(record.original.clone())
            }
            (_, Some(now)) => destination.remove_from(now, wiring),
        }
    }

    /// Notes the edit here, so the manifest has to be saved before the edit is applied.
    pub fn plan_install(
        &mut self,
        destination: Destination,
        wiring: &Wiring,
    ) -> Result<Edit, String> {
        let before = destination.read()?;
        let original = self.without_ours(&destination, before.as_deref(), wiring)?;
        let after = destination.add_to(before.as_deref(), original.as_deref(), wiring)?;
        let missing = destination.path.ancestors().skip(1).take_while(|folder| !folder.exists());
        let made_earlier = self
            .0
            .iter()
            .flat_map(|record| &record.folders)
            .filter(|folder| destination.path.starts_with(&***folder));
        let mut folders: Vec<_> =
            missing.map(|folder| AbsPath(folder.into())).chain(made_earlier.cloned()).collect();
        folders.sort_by_key(|folder| std::cmp::Reverse(folder.components().count()));
        folders.dedup();
        self.forget(&destination);
        self.0.push(Record {
            destination: destination.clone(),
            original,
            written: Digest::sha256(&after),
            folders,
        });
        Ok(Edit { destination, before, after: Some(after), folders: Vec::new() })
    }

    pub fn plan_removal(&self, destination: Destination, wiring: &Wiring) -> Result<Edit, String> {
        let before = destination.read()?;
        let after = match &before {
            Some(now) if destination.keeps_other_shims(now) => {
                destination.remove_from(now, wiring)?
            }
            _ => match self.without_ours(&destination, before.as_deref(), wiring)? {
                // What was saved can hold the shims of an earlier install.
                Some(text) if destination.agent().is_none() && shims::program(&text).is_some() => {
                    destination.remove_from(&text, wiring)?
                }
                other => other,
            },
        };
        let folders =
            self.record(&destination).map(|record| record.folders.clone()).unwrap_or_default();
        Ok(Edit { destination, before, after, folders })
    }

    pub fn note_removal(&mut self, destination: &Destination) {
        if !destination
            .read()
            .is_ok_and(|now| destination.keeps_other_shims(&now.unwrap_or_default()))
        {
            self.forget(destination);
        }
    }

    fn forget(&mut self, destination: &Destination) {
        self.0.retain(|record| record.destination.path != destination.path);
    }
}

impl Edit {
    /// What it does to the file, or `None` if it leaves it as it is.
    pub fn verb(&self) -> Option<&'static str> {
        match (&self.before, &self.after) {
            (before, after) if before == after => None,
            (None, _) => Some("create"),
            (_, None) => Some("remove"),
            _ => Some("update"),
        }
    }

    pub fn apply(&self) -> Result<(), String> {
        if self.destination.read()? != self.before {
            return Err("changed a moment ago; run this again".into());
        }
        let path: PathBuf = glassbox_model::resolve_existing_part(&self.destination.path);
        match &self.after {
            _ if self.verb().is_none() => Ok(()),
            Some(bytes) => file::rewrite(&path, bytes),
            None => fs::remove_file(&path).and_then(|()| glassbox_sys::durable::sync_parent(&path)),
        }
        .map_err(|error| format!("cannot be written: {error}"))?;
        if self.after.is_none() && self.destination.is_python() {
            let _ = fs::remove_dir_all(path.with_file_name("__pycache__"));
        }
        // Only while they are empty.
        for folder in &self.folders {
            let _ = fs::remove_dir(&**folder);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifest_of_the_first_release_is_understood() {
        let kinds = [
            (r#"{"Shims":["Bourne",["claude-code","codex"]]}"#, "shell"),
            (r#"{"Hooks":"claude-code"}"#, "claude-code"),
            (r#"{"Own":["opencode","glassbox.js"]}"#, "opencode"),
            (r#""HermesConfig""#, "hermes"),
        ];
        for (kind, owner) in kinds {
            let text = format!(r#"{{"path":"/a","kind":{kind}}}"#);
            let destination: Destination = serde_json::from_str(&text).unwrap();
            assert_eq!(destination.owner(), owner);
            assert_eq!(serde_json::to_string(&destination).unwrap(), text);
        }
    }
}
