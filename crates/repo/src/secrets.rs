//! What the history has to know of the secrets that the sandbox masks.
//!
//! A command's copy of a `.env` file may get its real values only after its step has ended. That is
//! nobody's change: it has no receipt, and the step counts as having left the file so.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use glassbox_history::store::Sink;
use glassbox_history::{Change, Node, Store, read_path};
use glassbox_model::{AbsPath, DataDir, Purpose, RelPath};
use glassbox_sandbox::secrets::{LARGEST_FILE, Vault, has_env_name};
use glassbox_sys::dir::Dir;

use crate::sequence::StateDir;

pub fn vault(data: &DataDir, workspace: &AbsPath) -> Vault {
    let folder = AbsPath(StateDir::of(data, workspace).file("secrets"));
    let shared_folder = AbsPath(data.path().join("running"));
    Vault { folder, shared_folder, key: *data.keys().derive(Purpose::Vault) }
}

pub fn is_env_file(path: &RelPath) -> bool {
    has_env_name(OsStr::from_bytes(path.name()).as_ref())
}

/// Whether `later` is `earlier` with real values for its placeholders, and nothing else.
pub fn is_filled_in(vault: &Vault, store: &Store, earlier: &Node, later: &Node) -> bool {
    let (Node::File { content: old, meta: old_meta, .. }, Node::File { content, meta, .. }) =
        (earlier, later)
    else {
        return false;
    };
    let filled = || store.take(&vault.filled(&store.read(*old).ok()?)?).ok();
    old != content && old_meta == meta && old.size <= LARGEST_FILE && filled() == Some(*content)
}

/// Has each change end with the values that its file was given before the next change, or by now.
pub fn follow_late_values<'c>(
    vault: &Vault,
    store: &Store,
    root: &Dir,
    changes: impl Iterator<Item = &'c mut Change>,
) {
    let mut changes: Vec<_> = changes.filter(|change| is_env_file(&change.path)).collect();
    changes.sort_by_key(|change| (change.path.clone(), change.moment));
    for run in changes.chunk_by_mut(|one, other| one.path == other.path) {
        let Ok(now) = read_path(root, &run[0].path, store, LARGEST_FILE) else { continue };
        let mut next = now.node;
        for change in run.iter_mut().rev() {
            if is_filled_in(vault, store, &change.after, &next) {
                change.after = next;
            }
            next = change.before.clone();
        }
    }
}
