//! Running git on a repository of our own making.
//!
//! An agent can have written anything in a real repository's configuration and hooks, and git would
//! run it. So git gets an empty folder, a configuration of ours, and copies of the files in question.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use glassbox_model::{AbsPath, RelPath, text};
use glassbox_sys::dir::{Dir, Kind};

use super::{common_dir, is_lock};
use crate::store::Area;
use crate::{Node, Snapshot, Store, StoreError, live};

/// Git would wait for ever on a FIFO that has been left among the objects.
const PATIENCE: Duration = Duration::from_secs(120);
const LARGEST_FILE: u64 = 1 << 30;

/// Where git is looked for.
#[derive(Clone, Debug, Default)]
pub struct Git {
    pub folders: Vec<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("git is needed for that, and was not found")]
    NotFound,
    #[error("git says: {0}")]
    Failed(String),
    #[error("git could not be run: {0}")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Git {
    /// On `PATH`, but not in the folders for which `is_agents` holds.
    pub fn on_path(is_agents: impl Fn(&Path) -> bool) -> Self {
        let path = std::env::var_os("PATH").unwrap_or("/usr/bin:/bin".into());
        let is_safe = |folder: &PathBuf| folder.is_absolute() && !is_agents(folder);
        Self { folders: std::env::split_paths(&path).filter(is_safe).collect() }
    }
}

/// Some files of one git folder, by their paths inside it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Files(pub BTreeMap<RelPath, Vec<u8>>);

/// Says of an entry at the top of a git folder whether it is wanted, with all that it holds.
pub type IsWanted = fn(&[u8]) -> bool;

impl Files {
    /// With the configuration, which says in what formats they are.
    pub fn live(root: &Dir, git_dir: &RelPath, is_wanted: IsWanted) -> Self {
        let (mut files, mut pending) = (Self::default(), vec![git_dir.clone()]);
        while let Some(path) = pending.pop() {
            let Ok(folder) = root.descend(path.as_bytes()) else { continue };
            let mut names = folder.names().unwrap_or_default();
            names.retain(|name| path != *git_dir || is_wanted(name));
            for name in names {
                match folder.stat(&name).ok().flatten().map(|stat| stat.kind) {
                    Some(Kind::Dir) => pending.push(path.join(&name)),
                    Some(Kind::File) => files.read(root, git_dir, &path.join(&name)),
                    _ => {}
                }
            }
        }
        files.set_format(
            &live::read_start(root, &config_of(git_dir), LARGEST_FILE).unwrap_or_default(),
        );
        files
    }

    fn read(&mut self, root: &Dir, git_dir: &RelPath, path: &RelPath) {
        let bytes = live::read_start(root, path, LARGEST_FILE).ok().filter(|_| !is_lock(path));
        self.0.extend(path.below(git_dir).zip(bytes));
    }

    /// As `snapshot` has them, once each of `changed` has become that node.
    pub fn saved<'n>(
        store: &Store,
        snapshot: &'n Snapshot,
        changed: impl Iterator<Item = (&'n RelPath, &'n Node)>,
        git_dir: &'n RelPath,
        is_wanted: IsWanted,
    ) -> Result<Self, StoreError> {
        let mut nodes: BTreeMap<_, _> = snapshot.under(git_dir).collect();
        nodes.extend(changed);
        snapshot.check()?;
        let mut files = Self::default();
        for (path, node) in nodes {
            let inside =
                path.below(git_dir).filter(|it| it.components().next().is_some_and(is_wanted));
            if let Some((inside, content)) = inside.zip(node.content()) {
                files.0.insert(inside, store.read(content)?);
            }
        }
        let config = snapshot.get(&config_of(git_dir)).content().map(|it| store.read(it));
        files.set_format(&config.transpose()?.unwrap_or_default());
        Ok(files)
    }

    /// Of the real configuration, only the kind of hash is carried over.
    fn set_format(&mut self, config: &[u8]) {
        let config = String::from_utf8_lossy(config).to_lowercase();
        let is_sha256 =
            config.lines().any(|it| it.contains("objectformat") && it.contains("sha256"));
        let mut own = String::from(
            "[core]\nrepositoryformatversion = 1\nlogallrefupdates = false\nfsync = none\n[extensions]\n",
        );
        if is_sha256 {
            own += "objectformat = sha256\n";
        }
        if self.is_reftable() {
            own += "refstorage = reftable\n";
        }
        self.0.insert(RelPath::ROOT.join(b"config"), own.into());
    }

    pub fn get(&self, name: &[u8]) -> Option<&Vec<u8>> {
        self.0.get(&RelPath::ROOT.join(name))
    }

    pub fn is_reftable(&self) -> bool {
        self.get(b"reftable/tables.list").is_some()
    }
}

fn config_of(git_dir: &RelPath) -> RelPath {
    common_dir(git_dir).join(b"config")
}

/// Removed when it is dropped, or after a crash by the next writer to the store.
pub struct Scratch<'g> {
    git: &'g Git,
    area: Area,
}

impl<'g> Scratch<'g> {
    pub fn new(git: &'g Git, store: &Store, files: &Files) -> io::Result<Self> {
        let scratch = Self { git, area: Area::create(store)? };
        for folder in ["refs", "objects/info"] {
            fs::create_dir_all(scratch.path(folder))?;
        }
        scratch.put("HEAD", b"ref: refs/heads/none\n")?;
        files.0.iter().try_for_each(|(name, bytes)| scratch.put(name, bytes))?;
        Ok(scratch)
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.area.path.join("git").join(name)
    }

    pub fn put(&self, name: impl AsRef<Path>, bytes: &[u8]) -> io::Result<()> {
        let file = self.path(name);
        file.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(file, bytes)
    }

    /// As they are now, after git has worked on them.
    pub fn files(&self, is_wanted: IsWanted) -> io::Result<Files> {
        Ok(Files::live(&Dir::open(&self.area.path)?, &RelPath::ROOT.join(b"git"), is_wanted))
    }

    /// Lets git read the objects of the real repository.
    pub fn borrow_objects(&self, workspace: &AbsPath, git_dir: &RelPath) -> io::Result<()> {
        let real = workspace.join(common_dir(git_dir)).join("objects");
        std::os::unix::fs::symlink(real, self.path("real"))?;
        self.put("objects/info/alternates", b"../real\n")
    }

    pub fn run(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>, GitError> {
        self.run_with(&[], &arguments.iter().map(OsStr::new).collect::<Vec<_>>(), input)
    }

    pub fn text(&self, arguments: &[&str], input: &[u8]) -> Result<String, GitError> {
        Ok(String::from_utf8_lossy(&self.run(arguments, input)?).trim_end().into())
    }

    pub fn run_with(
        &self,
        variables: &[(&str, PathBuf)],
        arguments: &[&OsStr],
        input: &[u8],
    ) -> Result<Vec<u8>, GitError> {
        let found =
            self.git.folders.iter().map(|folder| folder.join("git")).find(|it| it.is_file());
        let [given, output, errors] = ["in", "out", "err"].map(|name| self.area.path.join(name));
        fs::write(&given, input)?;
        let mut command = Command::new(found.ok_or(GitError::NotFound)?);
        command.args(arguments).current_dir(&self.area.path).env_clear();
        command.env("PATH", std::env::join_paths(&self.git.folders).unwrap_or_default());
        command.env("GIT_DIR", self.path("")).envs(variables.iter().cloned());
        command.envs([
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_NO_REPLACE_OBJECTS", "1"),
            ("GIT_COMMITTER_NAME", "Glassbox"),
            ("GIT_COMMITTER_EMAIL", "glassbox@localhost"),
        ]);
        command
            .stdin(File::open(given)?)
            .stdout(File::create(&output)?)
            .stderr(File::create(&errors)?);
        let (mut child, began) = (command.spawn()?, Instant::now());
        let status = loop {
            match child.try_wait()? {
                Some(status) => break status,
                None if began.elapsed() > glassbox_sys::fault::shortened(PATIENCE) => {
                    child.kill()?
                }
                None => std::thread::sleep((began.elapsed() / 10).min(Duration::from_millis(20))),
            }
        };
        if status.success() {
            return Ok(fs::read(output)?);
        }
        let said = String::from_utf8_lossy(&fs::read(errors)?).into_owned();
        Err(GitError::Failed(text::clip(text::first_line(&said), 200).into()))
    }
}
