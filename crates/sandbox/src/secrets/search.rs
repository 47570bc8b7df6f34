//! Finding a workspace's `.env` files.

use std::collections::VecDeque;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};

/// So many entries are looked at before each command.
pub const QUICK_SEARCH: usize = 3000;
/// They are meant to be shared.
pub const TEMPLATES: [&str; 7] =
    ["defaults", "dist", "example", "sample", "schema", "template", "tpl"];
/// A folder that holds one of these is a tool's.
const MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

pub fn has_env_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_bytes();
    let is_template = |part: &[u8]| TEMPLATES.iter().any(|it| it.as_bytes() == part);
    // An editor's backup holds the same keys.
    (matches!(name, b".env" | b".env~") || name.starts_with(b".env."))
        && !name.split(|byte| *byte == b'.').any(is_template)
}

/// Nearest first, looking at about `most` entries. Also says whether that was all of them.
pub fn env_files(root: &Path, most: usize) -> (Vec<PathBuf>, bool) {
    let (mut found, mut folders, mut looked_at) =
        (Vec::new(), VecDeque::from([root.to_owned()]), 0);
    while let Some(folder) = folders.pop_front() {
        if looked_at > most {
            return (found, false);
        }
        let listing = Listing::of(&folder, root);
        looked_at += listing.length;
        found.extend(listing.env_files);
        folders.extend(listing.folders);
    }
    (found, true)
}

/// Every name below `root` of those of `files` that have hard links. Few have, so the search has no limit.
pub fn hard_links<'f>(root: &Path, files: impl Iterator<Item = &'f Path>) -> Vec<PathBuf> {
    let linked = files.flat_map(fs::symlink_metadata).filter(|it| it.nlink() > 1);
    let inodes: Vec<_> = linked.map(|it| (it.dev(), it.ino())).collect();
    let is_one = |entry: &fs::DirEntry| {
        inodes.iter().any(|(_, number)| *number == entry.ino())
            && entry.metadata().is_ok_and(|it| inodes.contains(&(it.dev(), it.ino())))
    };
    let mut found = Vec::new();
    let mut folders = if inodes.is_empty() { Vec::new() } else { vec![root.to_owned()] };
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(entry.path());
            } else if is_one(&entry) {
                found.push(entry.path());
            }
        }
    }
    found
}

/// What matters to the search in one folder.
#[derive(Default)]
pub struct Listing {
    pub env_files: Vec<PathBuf>,
    pub folders: Vec<PathBuf>,
    length: usize,
}

impl Listing {
    pub fn of(folder: &Path, root: &Path) -> Self {
        let entries: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().collect();
        let mut listing = Self { length: entries.len(), ..Self::default() };
        // The top is never a tool's, whatever a command has put there.
        let is_a_tools = folder != root
            && entries.iter().any(|it| MARKERS.iter().any(|name| it.file_name() == *name));
        for entry in entries {
            let name = entry.file_name();
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                listing.env_files.extend(has_env_name(name.as_ref()).then(|| entry.path()));
            } else if !is_a_tools && is_searched(&name) {
                listing.folders.push(entry.path());
            }
        }
        listing
    }
}

pub fn is_searched(folder_name: &std::ffi::OsStr) -> bool {
    folder_name != ".git" && folder_name != "node_modules"
}
