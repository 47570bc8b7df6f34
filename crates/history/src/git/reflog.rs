//! What a step did to its repositories, in git's own words.

use std::collections::BTreeMap;

use glassbox_model::{ChangeKind, RelPath, text};

use super::{Role, locate};
use crate::{Change, Node, Store, lines};

/// Each git folder with what happened there, such as "commit: Add a cart", oldest first.
pub fn operations(store: &Store, changes: &[Change]) -> Vec<(RelPath, String)> {
    let (mut told, mut with_moved_refs) = (Vec::new(), BTreeMap::new());
    let is_ref = |change: &Change| locate(&change.path).is_some_and(|it| it.role == Role::Ref);
    for change in changes {
        let Some(place) = locate(&change.path) else { continue };
        if change.path == place.git_dir && change.is_of_folder() {
            match change.kind() {
                ChangeKind::Created => told.push((place.git_dir, "made a repository".into())),
                ChangeKind::Deleted => told.push((place.git_dir, "removed the repository".into())),
                ChangeKind::Modified => {}
            }
        } else if change.path == place.git_dir.join(b"logs/HEAD") {
            let messages = new_messages(store, change, changes.iter().any(is_ref)).into_iter();
            told.extend(messages.map(|message| (place.git_dir.clone(), message)));
        } else if place.role == Role::Ref && !change.is_of_folder() {
            let name = change.path.below(&place.git_dir).filter(|it| it.name() != b"HEAD");
            let name = name.filter(|it| it.as_bytes().starts_with(b"refs/"));
            with_moved_refs.entry(place.git_dir).or_insert(name);
        }
    }
    // A fetch or a new tag leaves no line in that log, and a reftable has no such file.
    with_moved_refs.retain(|git_dir, _| told.iter().all(|(known, _)| known != git_dir));
    for (git_dir, name) in with_moved_refs {
        told.push((git_dir, name.map_or("changed refs".into(), |name| format!("changed {name}"))));
    }
    told
}

/// A line of a reflog.
struct Move {
    from: String,
    to: String,
    message: String,
}

impl Move {
    fn parse(line: &[u8]) -> Option<Self> {
        let line = text::from_bytes(line);
        let (head, message) = line.split_once('\t').unwrap_or((&line, ""));
        let mut words = head.split(' ').map(String::from);
        Some(Self { from: words.next()?, to: words.next()?, message: message.trim().into() })
    }
}

fn new_messages(store: &Store, change: &Change, has_moved_refs: bool) -> Vec<String> {
    let read = |node: &Node| node.content().and_then(|it| store.read(it).ok()).unwrap_or_default();
    let (before, after) = (read(&change.before), read(&change.after));
    let added = after.strip_prefix(&before[..]).unwrap_or_default();
    let moves: Vec<_> = lines::split(added).into_iter().filter_map(Move::parse).collect();
    // Git writes the line first, so a move that was refused has one too. The next starts where it did.
    let at_the_end = moves.first().filter(|_| !has_moved_refs);
    let following = moves.iter().skip(1).map(Some).chain([at_the_end]);
    let was_made = |(it, next): &(&Move, Option<&Move>)| {
        // The first commit of each orphan branch starts from nothing.
        let is_first = has_moved_refs && it.from.bytes().all(|digit| digit == b'0');
        is_first || it.from == it.to || next.is_none_or(|next| next.from != it.from)
    };
    let made = moves.iter().zip(following).filter(was_made);
    made.map(|(it, _)| it.message.clone()).filter(|message| !message.is_empty()).collect()
}
