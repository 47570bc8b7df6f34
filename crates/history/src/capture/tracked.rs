//! Whether git tracks anything in a folder that would otherwise be left out as rebuildable.

use std::collections::HashMap;
use std::sync::Mutex;

use glassbox_model::RelPath;
use glassbox_sys::dir::{Dir, Kind};
use glassbox_sys::lock::locked;

use crate::git::{self, Git};
use crate::{Snapshot, Store, live};

const LARGEST_INDEX: u64 = 1 << 30;

pub struct Tracked<'t> {
    root: &'t Dir,
    store: &'t Store,
    git: &'t Git,
    /// When the previous capture began, in nanoseconds since the epoch.
    since: i128,
    /// By the top of their work tree.
    repositories: Mutex<HashMap<RelPath, Option<Repository>>>,
}

struct Repository {
    git_dir: RelPath,
    has_new_index: bool,
    index: Option<Vec<u8>>,
    /// Whether the index's bytes hold a folder's name.
    mentions: HashMap<Vec<u8>, bool>,
    paths: Option<Vec<RelPath>>,
}

impl<'t> Tracked<'t> {
    pub fn new(root: &'t Dir, store: &'t Store, git: &'t Git, since: i128) -> Self {
        Self { root, store, git, since, repositories: Mutex::default() }
    }

    pub fn any_in(&self, folder: &RelPath, previous: &Snapshot) -> bool {
        let mut repositories = locked(&self.repositories);
        for top in folder.ancestors().chain((!folder.is_outside()).then_some(RelPath::ROOT)) {
            let inside = folder.below(&top).unwrap_or_default();
            if let Some(repository) = repositories.entry(top).or_insert_with_key(|top| self.at(top))
            {
                let is_news = repository.has_new_index || previous.listed(folder).is_none();
                return is_news && self.ask(repository, &inside);
            }
        }
        false
    }

    fn at(&self, top: &RelPath) -> Option<Repository> {
        let mut git_dir = top.join(b".git");
        if self.root.descend(top.as_bytes()).ok()?.stat(b".git").ok()??.kind == Kind::File {
            let pointer = live::read_start(self.root, &git_dir, 4096).ok()?;
            git_dir = git::follow_pointer(top, &pointer)?;
        }
        let index = self.root.descend(git_dir.as_bytes()).ok()?.stat(b"index").ok()??;
        let has_new_index = index.changed >= self.since;
        Some(Repository {
            git_dir,
            has_new_index,
            index: None,
            mentions: HashMap::new(),
            paths: None,
        })
    }

    /// Git is started only if the folder's name is somewhere in the index, which is rare.
    fn ask(&self, repository: &mut Repository, folder: &RelPath) -> bool {
        let Repository { git_dir, index, mentions, paths, .. } = repository;
        let read = || live::read_start(self.root, &git_dir.join(b"index"), LARGEST_INDEX);
        let index = index.get_or_insert_with(|| read().unwrap_or_default());
        let is_mentioned = *mentions
            .entry(folder.name().into())
            .or_insert_with_key(|name| git::index::may_mention(index, &[name, &b"/"[..]].concat()));
        let list =
            || git::tracked_paths(self.git, self.store, self.root, git_dir).unwrap_or_default();
        is_mentioned && paths.get_or_insert_with(list).iter().any(|path| path.starts_with(folder))
    }
}
