//! The values of a repository's refs, in whichever format it keeps them.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;

use glassbox_model::{RefMove, RelPath};

use super::scratch::{Files, Git, GitError, Scratch};
use super::{Role, locate};
use crate::{Change, Snapshot, Store, StoreError};

pub const STASH: &[u8] = b"refs/stash";
const SYMBOLIC: &str = "ref: ";

/// An object's name, or `ref: NAME`. The stash of a reftable has a further line for each entry.
pub type Values = BTreeMap<RelPath, String>;

pub fn is_part(name: &[u8]) -> bool {
    matches!(name, b"HEAD" | b"refs" | b"packed-refs" | b"reftable")
}

/// The files that held the refs before and after one step. `start` is the capture from before it.
pub fn files_around(
    store: &Store,
    start: &Snapshot,
    changes: &[Change],
    git_dir: &RelPath,
) -> Result<[Files; 2], StoreError> {
    let before = changes.iter().rev().map(|change| (&change.path, &change.before));
    let after = changes.iter().map(|change| (&change.path, &change.after));
    Ok([
        Files::saved(store, start, before, git_dir, is_part)?,
        Files::saved(store, start, after, git_dir, is_part)?,
    ])
}

pub fn values(scratch: &Scratch, is_reftable: bool) -> Result<Values, GitError> {
    let mut list = vec!["for-each-ref", "--format=%(refname) %(objectname) %(symref)"];
    // In a reftable, such refs as `CHERRY_PICK_HEAD` are no files of their own.
    list.extend(is_reftable.then_some("--include-root-refs"));
    let mut values = Values::new();
    for line in scratch.run(&list, &[])?.split(|byte| *byte == b'\n') {
        let [name, object, target] = line.split(|byte| *byte == b' ').collect::<Vec<_>>()[..]
        else {
            continue;
        };
        let value =
            if target.is_empty() { object.into() } else { [SYMBOLIC.as_bytes(), target].concat() };
        values
            .extend(RelPath::new(name).map(|name| (name, String::from_utf8_lossy(&value).into())));
    }
    // It is not listed while its branch has no commit.
    let head = match scratch.text(&["symbolic-ref", "--quiet", "HEAD"], &[]) {
        Ok(branch) => format!("{SYMBOLIC}{branch}"),
        Err(_) => scratch.text(&["rev-parse", "HEAD"], &[])?,
    };
    values.insert(RelPath::ROOT.join(b"HEAD"), head);
    if let Some(stash) = values.get_mut(&RelPath::ROOT.join(STASH)).filter(|_| is_reftable) {
        let entries =
            scratch.text(&["log", "--walk-reflogs", "--format=%H %gs", "refs/stash"], &[]);
        entries
            .iter()
            .flat_map(|all| all.lines())
            .for_each(|entry| *stash += &format!("\n{entry}"));
    }
    Ok(values)
}

pub fn branch_in(value: &str) -> Option<RelPath> {
    RelPath::new(value.strip_prefix(SYMBOLIC)?.as_bytes())
}

pub fn object_in(value: &str) -> Option<&str> {
    value.lines().next().filter(|_| !value.starts_with(SYMBOLIC))
}

/// Gives each ref its value, or deletes it. Deletions go first, since `a` and `a/b` cannot both be.
pub fn set(
    scratch: &Scratch,
    wanted: &BTreeMap<&RelPath, Option<&String>>,
) -> Result<(), GitError> {
    let (mut deletions, mut updates) = (Vec::new(), Vec::new());
    for (name, value) in wanted {
        match value.and_then(|value| object_in(value).filter(|object| object == value)) {
            Some(object) => updates
                .extend([b"update ", name.as_bytes(), b" ", object.as_bytes(), b"\n"].concat()),
            None if name.as_bytes() == b"HEAD" => {}
            None => deletions.extend([b"delete ", name.as_bytes(), b"\n"].concat()),
        }
    }
    for commands in [deletions, updates].iter().filter(|commands| !commands.is_empty()) {
        scratch.run(&["update-ref", "--no-deref", "--stdin"], commands)?;
    }
    for (name, value) in wanted.iter().filter_map(|(name, value)| Some((name, (*value)?))) {
        if let Some(branch) = value.strip_prefix(SYMBOLIC) {
            let arguments =
                [OsStr::new("symbolic-ref"), name.as_path().as_os_str(), branch.as_ref()];
            scratch.run_with(&[], &arguments, &[])?;
        }
        let entries: Vec<_> = value.lines().skip(1).filter_map(|it| it.split_once(' ')).collect();
        for (object, message) in entries.into_iter().rev() {
            scratch.run(
                &["update-ref", "--create-reflog", "-m", message, "refs/stash", object],
                &[],
            )?;
        }
    }
    Ok(())
}

/// Which refs one step's changes moved.
pub fn moves(
    git: &Git,
    store: &Store,
    changes: &[Change],
    start: impl FnOnce() -> Result<Snapshot, StoreError>,
) -> Result<Vec<RefMove>, GitError> {
    let places = changes.iter().filter_map(|change| locate(&change.path));
    let repositories: BTreeSet<_> =
        places.filter(|place| place.role == Role::Ref).map(|place| place.git_dir).collect();
    if repositories.is_empty() {
        return Ok(Vec::new());
    }
    let (start, mut moves) = (start()?, Vec::new());
    for git_dir in repositories {
        let [before, after] = files_around(store, &start, changes, &git_dir)?.map(|files| {
            if files.get(b"HEAD").is_none() {
                return Ok(Values::new());
            }
            values(&Scratch::new(git, store, &files)?, files.is_reftable())
        });
        moves.extend(moves_between(&git_dir, &before?, &after?));
    }
    Ok(moves)
}

pub fn moves_between(git_dir: &RelPath, before: &Values, after: &Values) -> Vec<RefMove> {
    let shown = |value: &String| value.lines().next().unwrap_or_default().replace(SYMBOLIC, "");
    let mut moves = Vec::new();
    for name in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
        let (from, to) = (before.get(name).map(shown), after.get(name).map(shown));
        if from != to && !is_bookkeeping(name) {
            moves.push(RefMove {
                repository: git_dir.to_string(),
                name: name.to_string(),
                from,
                to,
            });
        }
    }
    moves
}

/// A note that git keeps for itself, such as `ORIG_HEAD`.
pub fn is_bookkeeping(name: &RelPath) -> bool {
    super::role_of(name.as_bytes()) == Some(Role::Bookkeeping)
}
