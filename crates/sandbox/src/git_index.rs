//! Reading and editing an index file that a command's git has written.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use glassbox_sys::durable;

use crate::host_tools::HostTools;
use crate::protected::{Entry, locate};
use crate::{git, scratch};

const LARGEST: u64 = 1 << 30;

pub struct Index<'i> {
    pub tools: &'i HostTools,
    /// Of its work tree.
    pub top: &'i Path,
    pub file: &'i Path,
}

impl Index<'_> {
    fn git(&self) -> Option<Command> {
        let mut git = self.tools.command("git")?;
        git.args(["-c", "safe.directory=*", "-c", "core.fsmonitor=false", "--literal-pathspecs"]);
        git.env("GIT_ALLOW_PROTOCOL", "");
        Some(git)
    }

    /// For commands that only read, and so run nothing that the repository names.
    fn ask(&self, arguments: &[&OsStr]) -> Option<Vec<u8>> {
        let mut git = self.git()?;
        git.args(["--git-dir=.git", "--work-tree=."]).args(arguments).current_dir(self.top);
        HostTools::run(git.env("GIT_INDEX_FILE", self.file), &[])
    }

    /// The id of the object that it has for each of `files`.
    pub fn objects_of(&self, files: &BTreeSet<PathBuf>) -> BTreeMap<PathBuf, String> {
        let mut arguments = Vec::from(["ls-files", "--stage", "-z", "--"].map(OsStr::new));
        arguments.extend(files.iter().map(|file| file.as_os_str()));
        let listed = self.ask(&arguments).unwrap_or_default();
        // Each is `MODE OBJECT STAGE`, a tab and the name.
        let entry = |line: &[u8]| {
            let mut fields = line.splitn(2, |byte| *byte == b'\t');
            let object = str::from_utf8(fields.next()?).ok()?.split(' ').nth(1)?;
            Some((self.top.join(OsStr::from_bytes(fields.next()?)), object.into()))
        };
        listed.split(|byte| *byte == 0).filter_map(entry).collect()
    }

    pub fn read(&self, object: &str) -> Option<Vec<u8>> {
        self.ask(&["cat-file", "blob", object].map(OsStr::new))
    }

    /// As after `git add -N`, whose entry has the object of an empty file.
    pub fn only_intends_to_add(&self, file: &Path) -> bool {
        let empty_tree = self.ask(&["hash-object", "-t", "tree", "--stdin"].map(OsStr::new));
        let empty_tree = empty_tree.unwrap_or_default();
        let compare = ["diff-index", "--cached", "--ita-invisible-in-index", "--name-only"];
        let mut arguments = Vec::from(compare.map(OsStr::new));
        arguments.extend([
            OsStr::from_bytes(empty_tree.trim_ascii()),
            "--".as_ref(),
            file.as_ref(),
        ]);
        self.ask(&arguments).is_none_or(|added| added.is_empty())
    }

    /// Writing an index runs the repository's filters and hooks, which a command may have set. So a
    /// copy is edited, in an empty repository in `private_folder`.
    pub fn remove(&self, files: &[PathBuf], private_folder: &Path) -> io::Result<()> {
        let own =
            private_folder.join(format!("git-{}", hex::encode(glassbox_model::random::<8>()?)));
        let removed = self.remove_in(&own, files);
        scratch::remove(&own);
        removed
    }

    fn remove_in(&self, own: &Path, files: &[PathBuf]) -> io::Result<()> {
        let (folder, name) = locate(self.file)?;
        let (mut original, stat) = folder.open_file(name)?;
        self.create_repository(own)?;
        let copy = own.join("index");
        io::copy(&mut original.by_ref().take(LARGEST), &mut File::create(&copy)?)?;

        let mut git = self.git().ok_or(io::ErrorKind::NotFound)?;
        git.args(["--git-dir=.", "--work-tree=."]).current_dir(own);
        git.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_CONFIG_GLOBAL", "/dev/null")]);
        git.env("GIT_INDEX_FILE", &copy);
        git.args(["update-index", "--no-split-index", "--force-remove", "--"]);
        git.args(files.iter().flat_map(|file| file.strip_prefix(self.top)));
        let unchanged = fs::read(&copy)?;
        HostTools::run(&mut git, &[]);
        let bytes = fs::read(&copy)?;
        if bytes == unchanged {
            return Err(io::Error::other("git could not edit its index"));
        }
        Entry::File { bytes, mode: stat.mode, uid: stat.uid, gid: stat.gid }
            .write(&folder, name)?;
        // Git reads a file again if it is not older than the index, since its time then proves nothing.
        folder.open_file(name)?.0.set_modified(original.metadata()?.modified()?)
    }

    /// With the objects that a sparse index names, and the other part of a split one.
    fn create_repository(&self, own: &Path) -> io::Result<()> {
        let git_dir = git::git_dir_of(self.top);
        let common = git::common_dir_of(&git_dir);
        let config = durable::read_at_most(&common.join("config"), 1 << 20)?;
        let config = String::from_utf8_lossy(&config).to_lowercase();
        let is_sha256 =
            config.lines().any(|it| it.contains("objectformat") && it.contains("sha256"));
        let format = if is_sha256 { "objectformat = sha256" } else { "" };

        fs::create_dir_all(own.join("refs"))?;
        fs::write(own.join("HEAD"), "ref: refs/heads/none\n")?;
        fs::write(
            own.join("config"),
            format!("[core]\nrepositoryformatversion = 1\n[extensions]\n{format}\n"),
        )?;
        symlink(common.join("objects"), own.join("objects"))?;
        for entry in fs::read_dir(&git_dir)?.flatten() {
            if entry.file_name().as_bytes().starts_with(b"sharedindex.") {
                symlink(entry.path(), own.join(entry.file_name()))?;
            }
        }
        Ok(())
    }
}
