//! Which refs a set of changes moved.

use std::collections::{BTreeMap, BTreeSet};

use glassbox_model::{RefMove, RelPath};

use super::{Role, locate};
use crate::{Change, Node, Snapshot, Store, StoreError};

/// `start` is the capture from before the changes. It holds the packed values that a loose ref
/// overrides.
pub fn moves(
    store: &Store,
    changes: &[Change],
    start: impl FnOnce() -> Result<Snapshot, StoreError>,
) -> Result<Vec<RefMove>, StoreError> {
    let mut repositories: BTreeMap<RelPath, Vec<&Change>> = BTreeMap::new();
    for change in changes {
        if let Some(place) = locate(&change.path).filter(|place| place.role == Role::Ref) {
            repositories.entry(place.git_dir).or_default().push(change);
        }
    }
    if repositories.is_empty() {
        return Ok(Vec::new());
    }
    let (start, mut moves) = (start()?, Vec::new());
    for (git_dir, changes) in repositories {
        let mut files: BTreeMap<&RelPath, &Node> = start.under(&git_dir).collect();
        files.extend(changes.iter().rev().map(|change| (&change.path, &change.before)));
        let before = values(store, &git_dir, &files)?;
        files.extend(changes.iter().map(|change| (&change.path, &change.after)));
        let after = values(store, &git_dir, &files)?;
        for name in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
            let (from, to) = (before.get(name).cloned(), after.get(name).cloned());
            if from != to {
                moves.push(RefMove {
                    repository: git_dir.to_string(),
                    name: name.clone(),
                    from,
                    to,
                });
            }
        }
    }
    Ok(moves)
}

fn values(
    store: &Store,
    git_dir: &RelPath,
    files: &BTreeMap<&RelPath, &Node>,
) -> Result<BTreeMap<String, String>, StoreError> {
    let (mut packed, mut loose) = (BTreeMap::new(), BTreeMap::new());
    for (path, node) in files {
        let name = path.as_path().strip_prefix(git_dir).unwrap_or(path.as_path()).to_string_lossy();
        let is_ref = name == "HEAD" || name == "packed-refs" || name.starts_with("refs/");
        let Some(content) = node.content().filter(|_| is_ref) else { continue };
        let text = String::from_utf8_lossy(&store.read(content)?).into_owned();
        if name == "packed-refs" {
            packed.extend(
                packed_refs(&text).map(|(name, value)| (name.to_owned(), value.to_owned())),
            );
        } else {
            let value = text.lines().next().unwrap_or_default().trim_start_matches("ref: ");
            loose.insert(name.into_owned(), value.to_owned());
        }
    }
    packed.append(&mut loose);
    Ok(packed)
}

/// The names and values in the text of `packed-refs`.
pub fn packed_refs(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let entries =
        text.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(' '));
    entries.map(|(value, name)| (name, value))
}
