//! Where an undo stages new files and receives the ones it displaces. A swap is a rename, so this
//! has to be on the workspace's volume: in the data folder if that is, or else in the workspace.

use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use glassbox_model::{DataDir, RelPath};
use glassbox_sys::dir::{Dir, Volume};
use glassbox_sys::durable;

use crate::Node;
use crate::capture::STAGING_PREFIX;

const IGNORE_FILE: &[u8] = b".gitignore";

/// Holds the staging folders, or links to those that are in a workspace.
fn register(data: &DataDir) -> PathBuf {
    data.path().join("displaced")
}

/// Chooses one staging folder for each volume that an undo touches.
pub struct Chooser<'c> {
    data: &'c DataDir,
    root: &'c Dir,
    root_path: &'c Path,
    operation: &'c str,
    volumes: Vec<Volume>,
    /// The last choice, and the folder that it was made for.
    last: Option<(RelPath, usize)>,
    pub staging_dirs: Vec<PathBuf>,
}

impl<'c> Chooser<'c> {
    pub fn new(data: &'c DataDir, root: &'c Dir, root_path: &'c Path, operation: &'c str) -> Self {
        Self {
            data,
            root,
            root_path,
            operation,
            volumes: Vec::new(),
            last: None,
            staging_dirs: Vec::new(),
        }
    }

    /// The place in `staging_dirs` of the one to use for `path`.
    pub fn choose(&mut self, path: &RelPath) -> io::Result<usize> {
        let folder = path.parent();
        let same = self.last.take().filter(|(last, _)| *last == folder);
        let chosen = same.map_or_else(|| self.choose_afresh(path), |(_, chosen)| Ok(chosen))?;
        self.last = Some((folder, chosen));
        Ok(chosen)
    }

    fn choose_afresh(&mut self, path: &RelPath) -> io::Result<usize> {
        let volume_of = |folder: RelPath| {
            Some((self.root.descend(folder.as_bytes()).ok()?.volume().ok()?, folder))
        };
        let root = (!path.is_outside()).then_some(RelPath::ROOT);
        let mut above = path.ancestors().chain(root).filter_map(volume_of);
        let (volume, nearest) = above.next().ok_or(io::ErrorKind::NotFound)?;
        if let Some(known) = self.volumes.iter().position(|known| *known == volume) {
            return Ok(known);
        }
        let name = format!("{}-{}", self.operation, self.staging_dirs.len());
        let staging_dir = if Dir::open(self.data.path())?.volume()? == volume {
            register(self.data).join(name)
        } else {
            let top = above
                .take_while(|(other, _)| *other == volume && !path.is_outside())
                .last()
                .map_or(nearest, |(_, folder)| folder);
            self.root_path.join(top).join(format!("{STAGING_PREFIX}{name}"))
        };
        self.volumes.push(volume);
        self.staging_dirs.push(staging_dir);
        Ok(self.staging_dirs.len() - 1)
    }
}

pub fn create(data: &DataDir, staging_dir: &Path) -> io::Result<Dir> {
    durable::create_dir(&register(data))?;
    let (parent, name) =
        staging_dir.parent().zip(staging_dir.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    let parent = Dir::open_resolved(parent)?;
    parent.create_dir(name.as_bytes())?;
    parent.sync()?;
    let dir = parent.child(name.as_bytes())?;
    if let Some(entry) = name.to_str().and_then(|name| name.strip_prefix(STAGING_PREFIX)) {
        // On a full volume it has to do without.
        let _ = dir.create_file(IGNORE_FILE).and_then(|mut file| file.write_all(b"*\n"));
        std::os::unix::fs::symlink(staging_dir, register(data).join(entry))?;
    }
    Ok(dir)
}

/// The names in a staging folder.
pub fn slots(dir: &Dir) -> Vec<Vec<u8>> {
    dir.names().unwrap_or_default().into_iter().filter(|name| name != IGNORE_FILE).collect()
}

/// A slot is named after the content that it will receive, so that a later collection can tell
/// whether anyone has written to it since.
pub fn slot_name(number: usize, displaced: &Node) -> String {
    displaced.content().map_or(number.to_string(), |content| format!("{number}.{:.16}", content.id))
}

pub fn remove_if_empty(data: &DataDir, staging_dir: &Path) {
    if let Ok(dir) = Dir::open_resolved(staging_dir) {
        if !slots(&dir).is_empty() {
            return;
        }
        let _ = dir.remove_file(IGNORE_FILE);
        let _ = fs::remove_dir(staging_dir);
    }
    if let Some(entry) =
        staging_dir.file_name().and_then(|name| name.to_str()?.strip_prefix(STAGING_PREFIX))
    {
        let _ = fs::remove_file(register(data).join(entry));
    }
}

pub fn staging_dirs(data: &DataDir) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(register(data)).into_iter().flatten().flatten();
    entries.map(|entry| fs::read_link(entry.path()).unwrap_or(entry.path()))
}
