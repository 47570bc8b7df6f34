//! What the history has to know of the secrets that the sandbox masks.
//!
//! A command's copy of a `.env` file may get its real values only after its step has ended. That is
//! nobody's change: it has no receipt, and the step counts as having left the file so.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use glassbox_history::store::Sink;
use glassbox_history::{Change, Node, Store, read_start};
use glassbox_model::{AbsPath, Blob, DataDir, Purpose, RelPath};
use glassbox_sandbox::secrets::{LARGEST_FILE, Vault, has_env_name};
use glassbox_sys::dir::Dir;

use crate::Repo;
use crate::sequence::StateDir;

pub fn vault(data: &DataDir, workspace: &AbsPath) -> Vault {
    let folder = AbsPath(StateDir::of(data, workspace).file("secrets"));
    let shared_folder = AbsPath(data.path().join("running"));
    Vault { folder, shared_folder, key: *data.keys().derive(Purpose::Vault) }
}

impl Repo<'_> {
    /// Call it before a workspace's files are shown, so that what commands cannot see is redacted too.
    pub(crate) fn hold_secrets_of(&self, workspace: &AbsPath) {
        vault(&self.data, workspace).hold();
    }
}

pub fn is_env_file(path: &RelPath) -> bool {
    has_env_name(OsStr::from_bytes(path.name()).as_ref())
}

/// What the file holds once it has real values for its placeholders, if it has any.
fn filled(vault: &Vault, store: &Store, node: &Node) -> Option<Vec<u8>> {
    vault.filled(&store.read(node.content().filter(|it| it.size <= LARGEST_FILE)?).ok()?)
}

fn with_content(node: &Node, content: Blob) -> Option<Node> {
    let Node::File { meta, link_group, .. } = node else { return None };
    Some(Node::File { content, meta: meta.clone(), link_group: *link_group })
}

/// Whether it gave real values to placeholders, and did nothing else.
pub fn only_fills_in(vault: &Vault, store: &Store, change: &Change) -> bool {
    let expected =
        || with_content(&change.before, store.take(&filled(vault, store, &change.before)?).ok()?);
    is_env_file(&change.path) && expected().as_ref() == Some(&change.after)
}

/// Has each change end with real values, if its placeholders were gone by the next change, or are now.
pub fn follow_late_values<'c>(
    vault: &Vault,
    store: &Store,
    root: &Dir,
    changes: impl Iterator<Item = &'c mut Change>,
) {
    let mut changes: Vec<_> = changes.filter(|change| is_env_file(&change.path)).collect();
    changes.sort_by_key(|change| (change.path.clone(), change.moment));
    for run in changes.chunk_by_mut(|one, other| one.path == other.path) {
        let mut next = read_start(root, &run[0].path, LARGEST_FILE).ok();
        for change in run.iter_mut().rev() {
            // If it cannot be stored, the values only look like someone's edit.
            let after = || {
                next.as_ref().filter(|text| vault.filled(text).is_none())?;
                let (text, batch) = (filled(vault, store, &change.after)?, store.batch());
                let content = batch.take(&text).ok()?;
                batch.commit().ok().and(with_content(&change.after, content))
            };
            if let Some(after) = after() {
                change.after = after;
            }
            let found = change.before.content().filter(|it| it.size <= LARGEST_FILE);
            next = found.and_then(|content| store.read(content).ok());
        }
    }
}
