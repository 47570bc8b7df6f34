//! Write logs: what each confined command changed, in order, for as long as any of its processes
//! runs. A capture finds the changes, and these say whose they are.
//!
//! A workspace has one folder of them, encrypted. A log is locked while its supervisor lives.

mod coverage;
#[cfg(target_os = "linux")]
mod open_files;
#[cfg(target_os = "linux")]
mod recorder;
#[cfg(target_os = "linux")]
mod versions;

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

use glassbox_model::{AbsPath, Encryption, RelPath};
use glassbox_rescue::{FileId, Rescue};
use glassbox_sys::durable;
use serde::{Deserialize, Serialize};

pub use self::coverage::Coverage;
#[cfg(target_os = "linux")]
pub(crate) use self::recorder::{Occasion, Recorder, Unsaved};
#[cfg(target_os = "linux")]
pub(crate) use self::versions::Harm;
use crate::frames;

const LABEL: &[u8] = b"write log";
const COVERAGE: &str = "coverage";

#[derive(Clone, Serialize, Deserialize)]
pub struct WriteLogs {
    pub folder: AbsPath,
    pub key: [u8; 32],
    pub rescue: Rescue,
}

/// The log that one command is to keep.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WriteLog {
    pub logs: WriteLogs,
    pub name: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// Nanoseconds since the epoch.
    pub time: i128,
    pub event: Event,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    /// From here on, every write is logged.
    Started,
    /// The command has reached something outside the sandbox, which could write for it.
    Doubt,
    /// The path is the command's until it has left it. `found` is given if no capture holds that.
    Took { path: RelPath, found: Option<Version> },
    /// The command no longer has the path open. `left` is `None` if it changed nothing there.
    Left { path: RelPath, left: Option<Version> },
    /// A folder has been moved from or to here, with all that is in it.
    TookTree(RelPath),
    /// What is now at `to` came from a place that captures skip.
    MovedIn { from: RelPath, to: RelPath },
    /// Another program may have written to a file that the command has open, at the time `changed`.
    Shared { path: RelPath, changed: i128 },
}

/// What stood at a path at one moment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Version {
    Absent,
    Folder {
        mode: u32,
    },
    Link(Vec<u8>),
    /// Only small files come with their bytes.
    File {
        id: FileId,
        mode: u32,
        #[serde(with = "serde_bytes")]
        bytes: Option<Vec<u8>>,
    },
}

/// The part of a log that had not been read before.
pub struct NewEntries {
    pub entries: Vec<Entry>,
    /// Where to go on reading.
    pub offset: u64,
    /// It has not been started, or has been given up.
    pub is_missing: bool,
}

impl std::fmt::Debug for WriteLogs {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.folder.fmt(f)
    }
}

impl WriteLogs {
    fn file(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.log"))
    }

    fn encode(&self, values: &[impl Serialize]) -> io::Result<Vec<u8>> {
        frames::encode(&Encryption::new(&self.key), LABEL, values)
    }

    /// Whether the command has started, and all its processes have ended.
    pub fn has_ended(&self, name: &str) -> bool {
        File::open(self.file(name)).is_ok_and(|file| is_finished(&file))
    }

    pub fn read(&self, name: &str, offset: u64) -> NewEntries {
        let read = || {
            let (mut file, mut bytes) = (File::open(self.file(name))?, Vec::new());
            file.seek(SeekFrom::Start(offset))?;
            file.read_to_end(&mut bytes)?;
            let (entries, length) = frames::decode(&Encryption::new(&self.key), LABEL, &bytes);
            io::Result::Ok(NewEntries {
                entries,
                offset: offset + length as u64,
                is_missing: false,
            })
        };
        read().unwrap_or(NewEntries { offset, is_missing: true, entries: Vec::new() })
    }

    pub fn remove(&self, name: &str) {
        let _ = fs::remove_file(self.file(name));
    }

    /// Not synced, since no supervisor outlasts a power cut.
    pub fn publish(&self, coverage: &Coverage) -> io::Result<()> {
        use io::Write;
        durable::create_dir(&self.folder)?;
        let draft = self.folder.join("coverage.new");
        let mut file = durable::private().create(true).truncate(true).open(&draft)?;
        file.write_all(&self.encode(&[coverage])?)?;
        fs::rename(draft, self.folder.join(COVERAGE))
    }
}

/// A supervisor locks its log before it writes the first entry.
fn is_finished(log: &File) -> bool {
    let has_started = log.metadata().is_ok_and(|found| found.len() > 0);
    has_started && log.try_lock_shared().is_ok()
}
