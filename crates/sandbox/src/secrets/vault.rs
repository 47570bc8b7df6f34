//! What is remembered of a workspace's `.env` files between commands. It is encrypted.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use glassbox_model::{AbsPath, Encryption};
use glassbox_sys::durable;
use glassbox_sys::lock::{Access, Lock};
use serde::{Deserialize, Serialize};

use super::masking::{Masking, Stored};
use super::shared::Shared;
use crate::frames;

const LABEL: &[u8] = b"vault 1";
pub(super) const LOCK_WAIT: Duration = Duration::from_secs(10);
/// A secret that no file has held for this many days is forgotten.
pub(super) const DAYS_KEPT: i64 = 7;
const SECONDS_BETWEEN_HINTS: i64 = 15 * 60;
pub(super) const MOST_KEPT: usize = 1000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Vault {
    pub folder: AbsPath,
    /// The same for all workspaces.
    pub shared_folder: AbsPath,
    pub key: [u8; 32],
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    /// So that a placeholder can get its value back after its file has been moved or copied.
    pub secrets: Vec<Stored>,
    /// For each of those, the last day on which a file held it.
    seen: Vec<i64>,
    /// Hashes of values that commands have written. They know those, so masking would only confuse.
    written: Vec<[u8; 32]>,
    /// Those that have been masked.
    pub files: Vec<AbsPath>,
    /// Those that have held real values, whether or not they are still there.
    pub originals: Vec<AbsPath>,
    /// Git ignored one of the originals when it was first seen.
    pub has_ignored_one: bool,
    /// When a failed command was last told that it had placeholders, in seconds since the epoch.
    pub hinted: i64,
    /// When all of a large workspace was last looked through.
    pub searched: i64,
}

impl Vault {
    fn file(&self) -> PathBuf {
        self.folder.join("vault")
    }

    pub fn read(&self) -> Memory {
        let bytes = std::fs::read(self.file()).unwrap_or_default();
        frames::decode(&Encryption::new(&self.key), LABEL, &bytes).0.pop().unwrap_or_default()
    }

    pub fn update(&self, change: &dyn Fn(&mut Memory)) -> io::Result<Memory> {
        let changed = || {
            let (old, mut new) = (self.read(), self.read());
            change(&mut new);
            (old != new, new)
        };
        // Most commands change nothing, and need no lock.
        if let (false, memory) = changed() {
            return Ok(memory);
        }
        let _lock = self.lock("lock", Access::Exclusive, LOCK_WAIT)?;
        let (_, memory) = changed();
        durable::replace(
            &self.file(),
            &frames::encode(&Encryption::new(&self.key), LABEL, &[&memory])?,
        )?;
        Ok(memory)
    }

    pub(super) fn placeholder_key(&self) -> [u8; 32] {
        blake3::derive_key("glassbox placeholder", &self.key)
    }

    /// What a copy of a masked file holds once it has been given its values. `None` if it waits for none.
    pub fn filled(&self, text: &[u8]) -> Option<Vec<u8>> {
        let (key, known) = (&self.placeholder_key(), &self.read().secrets);
        Masking { key, known, is_open: &|_| true }.filled(text)
    }

    /// Has the next command look through all of the workspace, however large that is.
    pub fn expect_new_files(&self) -> io::Result<()> {
        self.update(&|memory| memory.searched = 0).map(drop)
    }

    /// Each supervisor holds this shared, so one that gets it exclusively knows that it is alone.
    pub fn presence(&self, access: Access) -> io::Result<Lock> {
        self.lock(
            "commands",
            access,
            if matches!(access, Access::Shared) { LOCK_WAIT } else { Duration::ZERO },
        )
    }

    pub(crate) fn shared(&self) -> Shared<'_> {
        Shared { folder: &self.shared_folder, key: &self.key }
    }

    fn lock(&self, name: &str, access: Access, wait: Duration) -> io::Result<Lock> {
        durable::create_dir(&self.folder)?;
        Lock::acquire(&self.folder.join(name), access, Instant::now() + wait)
    }

    /// Whether to tell of placeholders now. An agent fails many times an hour, mostly for other reasons.
    pub fn take_turn_to_hint(&self) -> bool {
        let now = jiff::Timestamp::now().as_second();
        let is_due = (now - self.read().hinted).abs() > SECONDS_BETWEEN_HINTS;
        if is_due {
            let _ = self.update(&|memory| memory.hinted = now);
        }
        is_due
    }

    /// Has this process redact the secrets.
    pub fn hold(&self) {
        let secrets = self.read().secrets;
        let values = secrets.iter().flat_map(|it| [it.value.clone(), it.loaded()]);
        glassbox_triage::hold(values.flat_map(String::from_utf8));
    }
}

impl Memory {
    pub fn see(&mut self, file: &AbsPath, secrets: &[Stored]) {
        let today = jiff::Timestamp::now().as_second() / (24 * 60 * 60);
        let mut all: Vec<_> = self.secrets.drain(..).zip(self.seen.drain(..)).collect();
        for secret in secrets {
            match all.iter_mut().find(|(known, _)| known == secret) {
                Some((_, seen)) => *seen = today,
                None => all.push((secret.clone(), today)),
            }
        }
        all.retain(|(_, seen)| today - seen <= DAYS_KEPT);
        (self.secrets, self.seen) = all.into_iter().unzip();
        if !self.files.contains(file) {
            self.files.push(file.clone());
        }
        if !secrets.is_empty() && !self.originals.contains(file) {
            self.originals.drain(..self.originals.len().saturating_sub(MOST_KEPT));
            self.originals.push(file.clone());
        }
    }

    pub fn was_written(&self, key: &[u8; 32], value: &[u8]) -> bool {
        self.written.contains(&hash(key, value))
    }

    pub fn note_written(&mut self, key: &[u8; 32], value: &[u8]) {
        if !self.was_written(key, value) {
            self.written.drain(..self.written.len().saturating_sub(MOST_KEPT));
            self.written.push(hash(key, value));
        }
    }
}

fn hash(key: &[u8; 32], value: &[u8]) -> [u8; 32] {
    blake3::keyed_hash(&blake3::derive_key("glassbox written value", key), value).into()
}
