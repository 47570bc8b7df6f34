//! The versions of protected files that the person's own commits hold.
//!
//! Before a command first writes to the repository, every commit that is new since the last such
//! command is the person's, and its versions are noted. When the command ends, whatever it has made
//! or fetched is marked as seen without that. The notes are in the data folder, so a command gains
//! nothing by rewriting the repository.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use glassbox_sys::durable;
use glassbox_sys::lock::{Access, Lock};
use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};
use sha2::Sha256;

use super::HUSKYS_OWN;
use super::areas::{AreaKind, Areas, is_named};
use super::entry::{Entry, LARGEST_FILE};
use crate::git::{self, OutsideRepository};
use crate::host_tools::HostTools;

/// How far back the first look goes. Each later one takes in only what is new.
const MOST_COMMITS: &str = "--max-count=2000";
const MOST_SEEN: usize = 20_000;
const MOST_OWN: usize = 100;
/// An older version of one of these could loosen the policy, which only the person may do.
const POLICY_FILES: [&str; 2] = [".glassbox.toml", ".glovebox.yml"];
const PATIENCE: Duration = Duration::from_secs(40);

#[derive(Default, Serialize, Deserialize)]
struct Notes {
    /// Commits whose history has been judged, oldest first.
    seen: Vec<String>,
    /// The latest of those that were the person's.
    own: Vec<String>,
    /// A command has written to the repository since `seen` was brought up to date.
    is_tainted: bool,
    /// For each path in the work tree, `MODE OBJECT_ID` as git spells them.
    versions: BTreeMap<Vec<u8>, BTreeSet<String>>,
    deleted: BTreeSet<Vec<u8>>,
    /// Paths at which git was kept from writing a version.
    rejected: BTreeSet<Vec<u8>>,
}

/// Of the workspace's own repository.
pub struct Commits {
    folder: PathBuf,
    top: PathBuf,
    /// The git folder that all its worktrees share.
    common: PathBuf,
    tools: HostTools,
    /// Set once the command may have written to the repository. The lock is shared with others that have.
    writing: Option<(Option<Lock>, Notes)>,
    #[cfg(target_os = "linux")]
    other_repositories: BTreeSet<PathBuf>,
}

impl Commits {
    pub fn of(areas: &Areas, folder: &Path) -> Option<Self> {
        let workspace = areas.areas.iter().find(|area| area.kind == AreaKind::Workspace)?;
        let top = workspace.root.to_path_buf();
        Some(Self {
            folder: folder.into(),
            common: OutsideRepository::of(&top).map_or(top.join(".git"), |it| it.common),
            top,
            tools: HostTools::outside(|path| areas.area_of(path).is_some()),
            writing: None,
            #[cfg(target_os = "linux")]
            other_repositories: BTreeSet::new(),
        })
    }

    fn file(&self, git_dir: &Path, extension: &str) -> PathBuf {
        let name = blake3::hash(git_dir.as_os_str().as_bytes()).to_hex();
        self.folder.join(format!("{}.{extension}", &name[..32]))
    }

    /// Damaged notes count as tainted, so that nothing is trusted because they are gone.
    fn update(&self, git_dir: &Path, change: impl FnOnce(&mut Notes)) -> Option<Notes> {
        durable::create_dir(&self.folder).ok()?;
        let deadline = Instant::now() + PATIENCE;
        let _turn = Lock::acquire(&self.file(git_dir, "lock"), Access::Exclusive, deadline).ok()?;
        let file = self.file(git_dir, "notes");
        let old = durable::if_found(std::fs::read(&file)).ok()?;
        let mut notes = old.as_deref().map_or_else(Notes::default, |bytes| {
            postcard::from_bytes(bytes).unwrap_or(Notes { is_tainted: true, ..Notes::default() })
        });
        change(&mut notes);
        let new = postcard::to_stdvec(&notes).ok()?;
        if old.as_ref() != Some(&new) {
            durable::replace(&file, &new).ok()?;
        }
        Some(notes)
    }

    /// None of these commands runs a program that the repository names, or believes its grafts.
    fn git(&self, arguments: &[&OsStr], input: &[u8]) -> Option<Vec<u8>> {
        let mut command = self.tools.command("git")?;
        for setting in ["safe.directory=*", "core.fsmonitor=false", "core.commitGraph=false"] {
            command.args(["-c", setting]);
        }
        command.args(["--no-replace-objects", "--literal-pathspecs", "--git-dir=.git"]);
        command.args(arguments).current_dir(&self.top);
        command.env("GIT_GRAFT_FILE", "/dev/null/none").env("GIT_ALLOW_PROTOCOL", "");
        HostTools::run(&mut command, input)
    }

    fn ask(&self, arguments: &str, input: &[u8]) -> Option<Vec<u8>> {
        self.git(&arguments.split(' ').map(OsStr::new).collect::<Vec<_>>(), input)
    }

    /// `None` if they cannot be listed, as when a ref is broken, or there are none.
    fn tips(&self, kinds: &str) -> Option<Vec<String>> {
        let listed =
            String::from_utf8(self.ask(&format!("rev-list --no-walk {kinds}"), &[])?).ok()?;
        (!listed.is_empty()).then(|| listed.lines().map(String::from).collect())
    }

    /// Call it before the command changes what is at `path`, or under it.
    #[cfg(target_os = "linux")]
    pub fn before_change(&mut self, path: &Path, areas: &Areas) {
        if path.file_name().is_some_and(|name| name == "index" || name == "index.lock") {
            return;
        }
        if path.starts_with(&self.common) || self.common.starts_with(path) {
            self.begin(areas);
        }
        // A nested repository or a submodule may be a workspace one day.
        let is_in_modules = path.starts_with(&self.common) && path.iter().any(|it| it == "modules");
        let is_repository = |folder: &&Path| {
            folder.ends_with(".git") || (is_in_modules && super::areas::is_git_dir(folder))
        };
        if let Some(other) = path.ancestors().find(is_repository).filter(|it| **it != *self.common)
            && self.other_repositories.insert(other.into())
        {
            self.update(other, |notes| notes.is_tainted = true);
        }
    }

    pub fn begin(&mut self, areas: &Areas) {
        if self.writing.is_some() {
            return;
        }
        let mut lock = None;
        let notes = self.update(&self.common, |notes| {
            // A pointer that a command has left could lead anywhere in the workspace.
            let is_genuine = git::git_dir_of(&self.top).starts_with(&self.common);
            if !notes.is_tainted && is_genuine && !has_linked_refs(&self.common) {
                self.note_versions(&self.tips("--all").unwrap_or_default(), areas, notes);
            }
            notes.is_tainted = true;
            let file = self.file(&self.common, "writers");
            lock = Lock::acquire(&file, Access::Shared, Instant::now()).ok();
        });
        self.writing = Some((lock, notes.unwrap_or_default()));
    }

    pub fn has_begun(&self) -> bool {
        self.writing.is_some()
    }

    /// What the person has in the work tree stays theirs once a command has committed it.
    pub fn adopt_committed(&mut self, mut files: Vec<(PathBuf, Entry)>, areas: &Areas) {
        files.retain(|(path, entry)| {
            entry.is_copied() && !path.starts_with(&self.common) && !self.holds(path, entry, areas)
        });
        let names =
            files.iter().map(|(path, _)| self.name_of(path).filter(|it| !it.contains(&b'\n')));
        let request: Vec<_> =
            names.map(|it| [b"HEAD:", it.unwrap_or_default(), b"\n"].concat()).collect();
        if request.is_empty() {
            return;
        }
        let found = self.ask("cat-file --batch-check=%(objectname)", &request.concat());
        let found = String::from_utf8_lossy(&found.unwrap_or_default()).into_owned();
        for ((path, entry), id) in files.iter().zip(found.lines()) {
            if spellings(entry).iter().any(|it| it.ends_with(&format!(" {id}"))) {
                self.add_version(path, entry);
            }
        }
    }

    #[cfg(target_os = "linux")]
    pub fn note_rejected(&self, path: &Path) {
        if let Some(name) = self.name_of(path).filter(|_| self.has_begun()) {
            self.update(&self.common, |notes| _ = notes.rejected.insert(name.into()));
        }
    }

    /// For the rename by which git moves a branch: the protected files that the new commit sets
    /// back from a pulled version. Putting such a version back looks to git like an edit, which
    /// `git add -A` would commit, and a push would take from its author.
    #[cfg(target_os = "linux")]
    pub fn reverted_by(
        &self,
        lock_file: &Path,
        drafted: &[&Path],
        is_accepted: impl Fn(&Path, &Entry) -> bool,
    ) -> Option<Vec<PathBuf>> {
        let notes = &self.writing.as_ref()?.1;
        if notes.rejected.is_empty() && drafted.is_empty() {
            return None;
        }
        let name = lock_file.strip_prefix(self.common.join("refs/heads")).ok()?;
        name.extension().filter(|ending| *ending == "lock")?;
        let commit = String::from_utf8(Entry::read(lock_file, 100).ok()?.bytes().into()).ok()?;
        let commit =
            Some(commit.trim()).filter(|it| it.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
        let new = self
            .ask(&format!("rev-list -1 {commit} --not --all"), &[])
            .filter(|it| !it.is_empty())?;
        let changes =
            self.ask("diff-tree --stdin --no-commit-id --no-renames -r --raw -z", &new)?;
        let fields: Vec<_> = changes.split(|byte| *byte == 0).collect();
        let reverted = fields.as_chunks().0.iter().filter_map(|[line, name]| {
            let path = self.top.join(OsStr::from_bytes(name));
            if !notes.rejected.contains(*name) && !drafted.contains(&&*path) {
                return None;
            }
            let line = String::from_utf8_lossy(line);
            let [old_mode, new_mode, old, new, _] = line[1..].split(' ').collect::<Vec<_>>()[..]
            else {
                return None;
            };
            let versions = notes.versions.get(*name);
            let is_persons =
                |mode, id| versions.is_some_and(|it| it.contains(&format!("{mode} {id}")));
            // The person has accepted it since the older version was staged.
            let is_stale = Entry::read(&path, LARGEST_FILE).is_ok_and(|now| {
                is_accepted(&path, &now) && spellings(&now).contains(&format!("{old_mode} {old}"))
            });
            let is_removal = new_mode == "000000" && (versions.is_none() || is_stale);
            let is_pulled = old_mode != "000000" && (!is_persons(old_mode, old) || is_stale);
            (is_pulled && (is_persons(new_mode, new) || is_removal)).then_some(path)
        });
        Some(reverted.collect())
    }

    /// The last of the command's processes has ended.
    pub fn end(&mut self) {
        let Some((lock, _)) = self.writing.take() else { return };
        self.update(&self.common, |notes| {
            drop(lock);
            let file = self.file(&self.common, "writers");
            let is_last = Lock::acquire(&file, Access::Exclusive, Instant::now()).is_ok();
            if let Some(tips) = self.tips("--all --reflog") {
                notes.mark_as_seen(tips);
                notes.is_tainted &= !is_last;
            }
        });
    }

    fn note_versions(&self, tips: &[String], areas: &Areas, notes: &mut Notes) {
        let seen: BTreeSet<_> = notes.seen.iter().collect();
        let new: Vec<_> = tips.iter().filter(|tip| !seen.contains(tip)).cloned().collect();
        if new.is_empty() {
            return;
        }
        notes.own.extend(new.iter().cloned());
        notes.own.drain(..notes.own.len().saturating_sub(MOST_OWN));
        let range: Vec<_> = new.into_iter().chain(seen.iter().map(|it| format!("^{it}"))).collect();
        let list = format!("rev-list --ignore-missing {MOST_COMMITS} --stdin");
        let commits = self.ask(&list, (range.join("\n") + "\n").as_bytes()).unwrap_or_default();
        let compare = "diff-tree --stdin --no-commit-id --no-renames --root -r -c --raw -z";
        let changes = self.ask(compare, &commits).unwrap_or_default();
        let fields: Vec<_> = changes.split(|byte| *byte == 0).collect();
        for [line, path] in fields.as_chunks().0 {
            if areas.protection(&self.top.join(OsStr::from_bytes(path))).is_some() {
                notes.add_change(&String::from_utf8_lossy(line), path);
            }
        }
    }

    /// The work tree of this repository in which `path` lies, and its name there.
    fn name_of<'p>(&self, path: &'p Path) -> Option<&'p [u8]> {
        let is_top = |above: &&Path| **above == *self.top || above.join(".git").exists();
        let top = path.ancestors().skip(1).find(is_top)?;
        let is_ours = git::git_dir_of(top).starts_with(&self.common);
        path.strip_prefix(top).ok().filter(|_| is_ours).map(|name| name.as_os_str().as_bytes())
    }

    /// Whether one of the person's commits has `entry` at `path`.
    pub fn holds(&mut self, path: &Path, entry: &Entry, areas: &Areas) -> bool {
        if *entry == Entry::Absent {
            return self.has_ever_held(path, areas) && self.is_absent_by_commit(path);
        }
        self.versions_at(path, areas)
            .is_some_and(|all| spellings(entry).iter().any(|it| all.contains(it)))
    }

    /// Whether husky has generated the same file in the main worktree, where no command can change it.
    pub fn is_as_in_main_worktree(&self, path: &Path, entry: &Entry, areas: &Areas) -> bool {
        let name = path.strip_prefix(&self.top).ok().filter(|it| it.starts_with(HUSKYS_OWN));
        let main = self.common.parent().filter(|_| self.common.ends_with(".git"));
        let Some(original) = main.zip(name).map(|(main, name)| main.join(name)) else {
            return false;
        };
        matches!(entry, Entry::File { .. })
            && areas.area_of(&original).is_none()
            && Entry::read(&original, LARGEST_FILE)
                .is_ok_and(|it| matches!(it, Entry::File { .. }) && it.bytes() == entry.bytes())
    }

    pub fn has_ever_held(&mut self, path: &Path, areas: &Areas) -> bool {
        self.versions_at(path, areas).is_some()
    }

    fn versions_at(&mut self, path: &Path, areas: &Areas) -> Option<&BTreeSet<String>> {
        let name =
            self.name_of(path).filter(|_| !POLICY_FILES.iter().any(|it| is_named(path, it)))?;
        self.begin(areas);
        self.writing.as_ref()?.1.versions.get(name)
    }

    /// The person's branch that is checked out never had the file, or lost it as one of the person's did.
    fn is_absent_by_commit(&self, path: &Path) -> bool {
        let (Ok(name), Some((_, notes))) = (path.strip_prefix(&self.top), &self.writing) else {
            return false;
        };
        let count = ["rev-list", "--full-history", "--count", "-1", "HEAD", "--"].map(OsStr::new);
        let count = self.git(&[&count[..], &[name.as_os_str()]].concat(), &[]);
        let name = name.as_os_str().as_bytes();
        let is_persons_history = || {
            let base = self.ask(&format!("merge-base HEAD {}", notes.own.join(" ")), &[]);
            base.is_some_and(|base| !base.is_empty())
        };
        (count.as_deref() == Some(b"0\n") && is_persons_history())
            || (notes.deleted.contains(name) && self.is_in_head(name) == Some(false))
    }

    fn is_in_head(&self, name: &[u8]) -> Option<bool> {
        let found = self.ask("cat-file --batch-check", &[b"HEAD:", name, b"\n"].concat())?;
        (!found.is_empty()).then(|| !found.ends_with(b" missing\n"))
    }

    /// A tracked file that the person has approved may from then on come and go like their own.
    #[cfg(target_os = "linux")]
    pub fn adopt(&mut self, path: &Path, entry: &Entry, areas: &Areas) {
        self.begin(areas);
        if self.name_of(path).is_some_and(|name| self.is_in_head(name) == Some(true)) {
            self.add_version(path, entry);
        }
    }

    /// The person's uncommitted version stays theirs, so that `git stash pop` can bring it back.
    #[cfg(target_os = "linux")]
    pub fn keep(&mut self, path: &Path, entry: &Entry, areas: &Areas) {
        if !entry.is_copied() || !self.has_ever_held(path, areas) || self.holds(path, entry, areas)
        {
            return;
        }
        self.add_version(path, entry);
    }

    fn add_version(&mut self, path: &Path, entry: &Entry) {
        let Some(name) = self.name_of(path) else { return };
        let add = |notes: &mut Notes| {
            notes.versions.entry(name.into()).or_default().extend(spellings(entry))
        };
        self.update(&self.common, add);
        if let Some((_, notes)) = &mut self.writing {
            add(notes);
        }
    }
}

/// Through a link, a command could move a ref without any write to the git folder.
fn has_linked_refs(git_dir: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;

    let names = ["HEAD", "packed-refs", "refs", "reftable", "worktrees", "commondir"];
    let mut pending: Vec<_> = names.iter().map(|name| git_dir.join(name)).collect();
    while let Some(path) = pending.pop() {
        let Ok(found) = path.symlink_metadata() else { continue };
        if found.is_dir() {
            pending.extend(
                std::fs::read_dir(path).into_iter().flatten().flatten().map(|it| it.path()),
            );
        } else if found.is_symlink() || found.nlink() > 1 {
            return true;
        }
    }
    false
}

impl Notes {
    fn mark_as_seen(&mut self, tips: Vec<String>) {
        let current: BTreeSet<_> = tips.into_iter().collect();
        self.seen.retain(|commit| !current.contains(commit));
        self.seen.drain(..self.seen.len().saturating_sub(MOST_SEEN));
        self.seen.extend(current);
    }

    /// `line` has a colon for each parent, then the modes and then the ids, each with the
    /// commit's own last.
    fn add_change(&mut self, line: &str, path: &[u8]) {
        let sides = line.bytes().take_while(|byte| *byte == b':').count() + 1;
        let words: Vec<_> = line.trim_start_matches(':').split(' ').collect();
        // On the first look the parents' versions are the person's too, even those too old to list.
        let first = if self.seen.is_empty() { 0 } else { sides - 1 };
        for side in first..sides {
            match words.get(side).zip(words.get(sides + side)) {
                Some((&"000000", _)) if side == sides - 1 => drop(self.deleted.insert(path.into())),
                Some((&"000000", _)) | None => {}
                Some((mode, id)) => {
                    self.versions.entry(path.into()).or_default().insert(format!("{mode} {id}"));
                }
            }
        }
    }
}

/// What git may call this version, under either hash, and with line ends converted or not.
fn spellings(entry: &Entry) -> Vec<String> {
    let (modes, bytes): (&[&str], _) = match entry {
        Entry::File { bytes, .. } if entry.is_executable() => (&["100755"], bytes),
        Entry::File { bytes, .. } => (&["100644", "100755"], bytes),
        Entry::Link(target) => (&["120000"], target),
        _ => return Vec::new(),
    };
    let converted = str::from_utf8(bytes).ok().map(|text| text.replace("\r\n", "\n"));
    let mut all = Vec::new();
    for content in [&bytes[..]].into_iter().chain(converted.as_ref().map(String::as_bytes)) {
        let object = [format!("blob {}\0", content.len()).as_bytes(), content].concat();
        for id in [hex::encode(Sha1::digest(&object)), hex::encode(Sha256::digest(&object))] {
            all.extend(modes.iter().map(|mode| format!("{mode} {id}")));
        }
    }
    all
}
