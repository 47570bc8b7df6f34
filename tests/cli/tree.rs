//! A folder's whole state, for comparing before with after.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use glassbox_model::Digest;

pub type Tree = BTreeMap<PathBuf, String>;

/// Names, types, bytes, modes, owners, attributes, link targets and link counts.
pub fn of(root: &Path) -> Tree {
    let (mut tree, mut pending) = (Tree::new(), vec![root.to_owned()]);
    while let Some(folder) = pending.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let found = fs::symlink_metadata(&path).unwrap();
            let attributes = || attributes(&path);
            let rest = if found.is_dir() {
                pending.push(path.clone());
                format!("{:?}", attributes())
            } else if found.is_file() {
                format!(
                    "{} links, {:.12} {:?}",
                    found.nlink(),
                    Digest::sha256(&fs::read(&path).unwrap()),
                    attributes()
                )
            } else {
                format!("{:?}", fs::read_link(&path).ok())
            };
            tree.insert(
                path.strip_prefix(root).unwrap().into(),
                format!("{:o} {}:{} {rest}", found.mode(), found.uid(), found.gid()),
            );
        }
    }
    tree
}

pub fn files_under(root: &Path) -> Vec<PathBuf> {
    of(root).into_keys().map(|path| root.join(path)).filter(|path| path.is_file()).collect()
}

/// Not through the product's own reader, whose faults would then go unseen.
fn attributes(path: &Path) -> BTreeMap<String, Vec<u8>> {
    let (mut names, mut value) = ([0; 4096], [0; 4096]);
    let length = rustix::fs::listxattr(path, &mut names).unwrap_or(0);
    let read = |name: &str| {
        let length = rustix::fs::getxattr(path, name, &mut value).unwrap();
        (name.to_owned(), value[..length].to_vec())
    };
    std::str::from_utf8(&names[..length]).unwrap().split_terminator('\0').map(read).collect()
}
