//! Paths that go back together or not at all: a database with its journals, a repository's refs,
//! and the whole of a repository that the undo would remove, with its work tree.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use glassbox_model::{Attribution, Blob, RelPath, Workspace};
use glassbox_rescue::FileId;

use super::plan::{Conflict, Item, Left, Planner, Verdict};
use crate::capture::database;
use crate::git::{self, Role};
use crate::{Change, Node, Snapshot};

type Runs = BTreeMap<RelPath, Vec<Change>>;

pub struct Units {
    /// By main file.
    databases: BTreeSet<RelPath>,
    /// Those of them whose main file was not captured.
    uncaptured: BTreeSet<RelPath>,
    removed_repositories: Vec<RelPath>,
    /// New folders that are work trees of those, each with its repository.
    work_trees: Vec<(RelPath, RelPath)>,
    /// For a path that changed more than once: the files that were taken from it along the way.
    departures: HashMap<RelPath, Vec<Identity>>,
}

/// What a file keeps when it is renamed.
type Identity = (Option<Blob>, Option<FileId>);

/// Finds the databases among the changed files, and adds their other members as changes from a
/// state to itself. A journal that has appeared since then shows up as a conflict, where it would
/// otherwise be replayed into the restored database and corrupt it.
pub fn complete_databases<'s>(
    planner: &Planner,
    runs: &mut Runs,
    start: &dyn Fn() -> Option<&'s Snapshot>,
) -> BTreeSet<RelPath> {
    let has_files = |run: &[Change]| run.iter().any(|c| c.before.is_file() || c.after.is_file());
    let mains: BTreeSet<_> = runs
        .iter()
        .filter(|(_, run)| has_files(run))
        .map(|(path, _)| database::main_file(path))
        .collect();
    let has_journal = |main: &RelPath| {
        let folder = planner.root.descend(main.parent().as_bytes());
        let exists = |path: &RelPath| {
            folder.as_ref().is_ok_and(|dir| matches!(dir.stat(path.name()), Ok(Some(_))))
        };
        database::journals(main).iter().any(|path| runs.contains_key(path) || exists(path))
    };
    let was_database = |main: &RelPath| {
        let stored = runs.get(main).and_then(|run| run.first()?.before.content());
        stored.is_some_and(|content| {
            planner.store.read_start(content).is_ok_and(|start| database::has_header(&start))
        })
    };
    let databases: BTreeSet<_> = mains
        .into_iter()
        .filter(|main| {
            database::is_at(planner.root, main) || (has_journal(main) && was_database(main))
        })
        .collect();

    for path in databases.iter().flat_map(database::members) {
        if runs.contains_key(&path) {
            continue;
        }
        let node = match start().map(|start| start.get(&path)).filter(|node| node.is_known()) {
            Some(node) => node.clone(),
            // A main file that was not captured is never part of a plan.
            None if databases.contains(&path) => continue,
            None => Node::Absent,
        };
        let unchanged = Change::new(&path, node.clone(), node, Attribution::During);
        runs.insert(path, vec![unchanged]);
    }
    databases
}

pub fn of(planner: &Planner, runs: &Runs, databases: BTreeSet<RelPath>) -> Units {
    let was_created =
        |run: &[Change]| run.first().is_some_and(|c| c.before.is_absent() && c.after.is_dir());
    let is_repository = |path: &RelPath| {
        git::locate(&path.join(b"HEAD")).is_some_and(|place| place.git_dir == *path)
            && runs.contains_key(&path.join(b"HEAD"))
    };
    let created = runs.iter().filter(|(path, run)| was_created(run) && is_repository(path));
    let removed_repositories: Vec<_> = created.map(|(path, _)| path.clone()).collect();
    let work_tree_of = |(path, run): (&RelPath, &Vec<Change>)| {
        let folder = Some(path.parent()).filter(|_| path.name() == b".git")?;
        let pointer = run.last()?.after.content().and_then(|it| planner.store.read(it).ok());
        let target = pointer.and_then(|text| git::follow_pointer(&folder, &text));
        let inside = |it: RelPath| {
            Workspace::recorded(planner.workspace).relative(it.as_path()).unwrap_or(it)
        };
        let git_dir = target.map_or(path.clone(), inside);
        (was_created(runs.get(&folder)?) && removed_repositories.contains(&git_dir))
            .then_some((folder, git_dir))
    };
    let work_trees = runs.iter().filter_map(work_tree_of).collect();
    let uncaptured = databases.iter().filter(|main| !runs.contains_key(*main)).cloned().collect();
    let taken_from = |(path, run): (&RelPath, &Vec<Change>)| {
        (path.clone(), run.iter().filter_map(|change| identity(&change.before)).collect())
    };
    let departures = runs.iter().filter(|(_, run)| run.len() > 1).map(taken_from).collect();
    Units { databases, uncaptured, removed_repositories, work_trees, departures }
}

impl Units {
    pub fn is_database(&self, path: &RelPath) -> bool {
        !self.databases.is_empty() && self.databases.contains(&database::main_file(path))
    }

    /// The database that `path` is a journal of, if that cannot go back with it.
    pub fn uncaptured_database_of(&self, path: &RelPath) -> Option<&RelPath> {
        self.uncaptured.get(&database::main_file(path))
    }

    /// Members of databases of which nothing is to change.
    pub fn untouched_databases(&self, items: &BTreeMap<RelPath, Item>) -> HashSet<RelPath> {
        let stays = |path: RelPath| {
            items.get(&path).is_none_or(|item| item.verdict == Verdict::AlreadyUndone)
        };
        self.databases
            .iter()
            .filter(|main| database::members(main).all(stays))
            .flat_map(database::members)
            .collect()
    }

    pub fn is_in_removed_repository(&self, path: &RelPath) -> bool {
        self.removed_repositories.iter().any(|repository| path.starts_with(repository))
    }

    /// The path that stands for the unit of `path`.
    fn unit_of(&self, path: &RelPath) -> Option<RelPath> {
        let removed =
            self.removed_repositories.iter().find(|repository| path.starts_with(repository));
        let refs =
            || git::locate(path).filter(|place| !matches!(place.role, Role::Object | Role::Other));
        let of_work_tree = || self.work_trees.iter().find(|(folder, _)| path.starts_with(folder));
        removed
            .or_else(|| of_work_tree().map(|(_, git_dir)| git_dir))
            .cloned()
            .or_else(|| refs().map(|place| git::common_dir(&place.git_dir)))
            .or_else(|| self.is_database(path).then(|| database::main_file(path)))
    }

    /// Holds back every unit that has a conflict. Returns whether that changed the plan.
    pub fn bind(&self, items: &mut BTreeMap<RelPath, Item>) -> bool {
        let (mut blocked, mut renamed) = (HashMap::new(), HashMap::new());
        for (path, item) in items.iter().filter(|(_, item)| item.conflict().is_some()) {
            let later = self.departures.get(path).into_iter().flatten().copied();
            renamed.extend(later.chain(identity(&item.original)).map(|file| (file, path.clone())));
            if let Some(unit) = self.unit_of(path) {
                // A linked worktree that stays needs its branch.
                blocked.entry(git::common_dir(&unit)).or_insert(path.clone());
                blocked.entry(unit).or_insert(path.clone());
            }
        }
        let mut changed = false;
        for (path, item) in items.iter_mut().filter(|(_, item)| item.target().is_some()) {
            // If a renamed file cannot have its old name back, it keeps its new one.
            let old_name = identity(item.now())
                .filter(|_| item.outcome().is_absent())
                .and_then(|content| renamed.get(&content));
            let Some(blocker) = old_name.or_else(|| blocked.get(&self.unit_of(path)?)) else {
                continue;
            };
            item.verdict = match git::locate(path).map(|place| place.role) {
                Some(Role::Index | Role::Bookkeeping) => Verdict::Leave(Left::GitBookkeeping),
                Some(Role::Object) => Verdict::Leave(Left::GitObject),
                _ => Verdict::Conflict(Conflict::BoundTo(blocker.clone())),
            };
            changed = true;
        }
        changed
    }
}

/// Empty files are all alike, and have none.
fn identity(node: &Node) -> Option<Identity> {
    let (content, id) = (node.content().filter(|content| content.size > 0), node.unread_id());
    (content.is_some() || id.is_some()).then_some((content, id))
}
