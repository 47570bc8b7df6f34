//! What the files in a git folder mean. They are captured like any others. What they say is asked
//! of git itself, which is shown copies of them and never the repository.

pub(crate) mod index;
mod reflog;
pub(crate) mod refs;
pub(crate) mod scratch;
mod worktrees;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};

use glassbox_model::RelPath;
use glassbox_sys::dir::Dir;

pub(crate) use index::stage_the_same;
pub use reflog::operations;
pub use refs::moves;
pub use scratch::{Git, GitError};
pub use worktrees::{of_other_work_trees, repository_outside};

use self::scratch::{Files, Scratch};
use crate::{Change, Store};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Object,
    Ref,
    Index,
    /// Reflogs and notes that git keeps for itself.
    Bookkeeping,
    /// Configuration, hooks, and the folder itself.
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The `.git` folder, or a submodule's or linked worktree's folder inside it.
    pub git_dir: RelPath,
    pub role: Role,
}

/// Where `path` stands in a git folder, if it is in one.
pub fn locate(path: &RelPath) -> Option<Place> {
    let names: Vec<&[u8]> = path.components().collect();
    let is_bare = |at: usize| {
        names[at].ends_with(b".git") && names.get(at + 1).is_some_and(|n| role_of(n).is_some())
    };
    let top = (0..names.len()).find(|&at| names[at] == b".git" || is_bare(at))?;
    let nested = matches!(names.get(top + 1), Some(&(b"modules" | b"worktrees")));
    let candidates = if nested { top + 3..names.len() } else { top + 1..names.len().min(top + 2) };
    let found = candidates
        .filter(|&at| !nested || is_as_git_makes_it(&names[at..]))
        .find_map(|at| Some((at, role_of(names[at])?)));
    let (depth, mut role) = found.unwrap_or((top + 1, Role::Other));
    // All stashes but the newest exist only in this log.
    if let [b"logs", b"refs", b"stash"] = names[depth..] {
        role = Role::Ref;
    }
    let git_dir = (depth..names.len()).fold(path.clone(), |folder, _| folder.parent());
    Some(Place { git_dir, role })
}

/// The git folder that has the objects and branches, which a linked worktree's own does not.
pub(crate) fn common_dir(git_dir: &RelPath) -> RelPath {
    let above = git_dir.parent();
    if above.name() == b"worktrees" && git_dir.name() != b".git" {
        above.parent()
    } else {
        git_dir.clone()
    }
}

/// Where the text of a `.git` file in `folder` points.
pub(crate) fn follow_pointer(folder: &RelPath, text: &[u8]) -> Option<RelPath> {
    let target = text.strip_prefix(b"gitdir: ")?.trim_ascii_end();
    let target = Path::new(OsStr::from_bytes(target));
    let follow = |path: RelPath, part| match part {
        Component::Normal(name) => Some(path.join(name.as_encoded_bytes())),
        Component::ParentDir => (!path.is_root()).then(|| path.parent()),
        Component::RootDir => RelPath::outside("/".as_ref()),
        _ => Some(path),
    };
    target.components().try_fold(folder.clone(), follow)
}

/// The paths in a repository's index.
pub(crate) fn tracked_paths(
    git: &Git,
    store: &Store,
    root: &Dir,
    git_dir: &RelPath,
) -> Result<Vec<RelPath>, GitError> {
    let scratch = Scratch::new(git, store, &Files::live(root, git_dir, index::is_part))?;
    Ok(index::entries(&scratch)?.into_keys().collect())
}

pub fn is_config(path: &RelPath) -> bool {
    matches!(path.name(), b"config" | b"config.worktree")
        && locate(path).is_some_and(|place| place.role == Role::Other)
}

/// Whether it is one of the files that git keeps for itself, which say nothing to a reader. Those that
/// can make git run something are not, and nor is what git would not have put there.
pub fn is_gits_own(path: &RelPath) -> bool {
    #[rustfmt::skip]
    const USUAL: [&[u8]; 16] = [
        b"branches", b"commondir", b"description", b"gc.pid", b"gitdir", b"hooks", b"info", b"modules",
        b"rebase-apply", b"rebase-merge", b"rr-cache", b"sequencer", b"shallow", b"subtree-cache",
        b"svn", b"worktrees",
    ];
    // In the workspace, any folder could be given a name that ends in `.git`.
    let Some(place) = locate(path).filter(|_| is_inside(path) || path.is_outside()) else {
        return false;
    };
    let is_usual = |name: &[u8]| {
        USUAL.contains(&name) || name.iter().all(|it| it.is_ascii_uppercase() || *it == b'_')
    };
    let inside = path.below(&place.git_dir).unwrap_or(RelPath::ROOT);
    let is_known = place.role != Role::Other || inside.components().next().is_none_or(is_usual);
    let is_attributes = path.name() == b"attributes" && path.parent().name() == b"info";
    is_known && !(is_config_or_hook(path) || is_attributes || path.name() == b".git")
}

pub(crate) fn is_config_or_hook(path: &RelPath) -> bool {
    let is_hook = path.parent().name() == b"hooks" && !path.name().ends_with(b".sample");
    is_config(path) || (is_hook && locate(path).is_some_and(|place| place.role == Role::Other))
}

/// Whether git would make this path in a git folder. A submodule's folder is named after its path,
/// so that is all that tells `app/logs` the submodule from the reflogs of `app`. Its `HEAD` and
/// `refs` are spelled exactly like those reflogs, and are taken for them.
fn is_as_git_makes_it(names: &[&[u8]]) -> bool {
    let is_top_entry = |name: &[u8]| {
        role_of(name).is_some()
            || matches!(name, b"config" | b"description" | b"hooks" | b"info" | b"modules")
    };
    match *names {
        [_]
        | [b"logs", b"HEAD"]
        | [b"logs", b"refs", ..]
        | [b"objects", b"pack" | b"info", ..]
        | [b"lfs", b"objects" | b"cache" | b"incomplete" | b"logs" | b"tmp", ..] => true,
        [b"objects", folder, ..] => folder.len() == 2 && folder.iter().all(u8::is_ascii_hexdigit),
        [b"refs", next, ..] | [b"reftable", next] => !is_top_entry(next),
        _ => false,
    }
}

fn role_of(name: &[u8]) -> Option<Role> {
    Some(match name {
        b"objects" | b"lfs" => Role::Object,
        b"HEAD" | b"refs" | b"packed-refs" | b"reftable" => Role::Ref,
        // The index that stays may need it.
        _ if name.starts_with(b"sharedindex.") => Role::Object,
        b"index" => Role::Index,
        b"logs" | b"ORIG_HEAD" | b"FETCH_HEAD" | b"COMMIT_EDITMSG" | b"AUTO_MERGE" | b"gc.log" => {
            Role::Bookkeeping
        }
        _ => return None,
    })
}

pub fn is_inside(path: &RelPath) -> bool {
    path.components().any(|name| name == b".git")
}

/// Git's lock files last for moments, and one that came back would block the repository.
pub fn is_lock(path: &RelPath) -> bool {
    path.name().ends_with(b".lock") && is_inside(path)
}

/// Whether all that changed is the file times that `git status` keeps in the index.
pub fn is_index_refresh(store: &Store, change: &Change) -> bool {
    let read = |node: &crate::Node| store.read(node.content()?).ok();
    locate(&change.path).is_some_and(|place| place.role == Role::Index)
        && read(&change.before)
            .zip(read(&change.after))
            .is_some_and(|(a, b)| stage_the_same(&a, &b))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_placed_in_their_own_repository() {
        for (path, expected) in [
            ("src/refs/objects", None),
            ("notes.git/todo", None),
            (".git", Some((".git", Role::Other))),
            (".git/hooks/objects", Some((".git", Role::Other))),
            (".git/refs/heads/objects", Some((".git", Role::Ref))),
            ("a/.git/logs/HEAD", Some(("a/.git", Role::Bookkeeping))),
            (".git/modules/lib/x/objects/ab", Some((".git/modules/lib/x", Role::Object))),
            (".git/modules/app/logs/HEAD", Some((".git/modules/app", Role::Bookkeeping))),
            (".git/modules/app/logs/refs/stash", Some((".git/modules/app", Role::Ref))),
            (".git/modules/app/refs/heads/index", Some((".git/modules/app", Role::Ref))),
            (".git/modules/app/lfs/objects/ab", Some((".git/modules/app", Role::Object))),
            (".git/modules/app/logs/objects/ab", Some((".git/modules/app/logs", Role::Object))),
            (".git/modules/app/logs/packed-refs", Some((".git/modules/app/logs", Role::Ref))),
            (".git/modules/app/logs/config", Some((".git", Role::Other))),
            (".git/modules/app/logs/ui/HEAD", Some((".git/modules/app/logs/ui", Role::Ref))),
            (".git/modules/x/refs/objects/ab/c", Some((".git/modules/x/refs", Role::Object))),
            (".git/modules/x/refs/refs/heads/a", Some((".git/modules/x/refs", Role::Ref))),
            (".git/modules/x/refs/index", Some((".git/modules/x/refs", Role::Index))),
            (".git/modules/x/index/HEAD", Some((".git/modules/x/index", Role::Ref))),
            (".git/modules/x/objects/HEAD", Some((".git/modules/x/objects", Role::Ref))),
            (".git/worktrees/logs/index", Some((".git/worktrees/logs", Role::Index))),
            ("bare.git/packed-refs", Some(("bare.git", Role::Ref))),
        ] {
            let place = locate(&RelPath::new(path.as_bytes()).unwrap());
            let place = place.map(|place| (place.git_dir.to_string(), place.role));
            assert_eq!(place, expected.map(|(dir, role)| (dir.to_owned(), role)), "{path}");
        }
    }
}
