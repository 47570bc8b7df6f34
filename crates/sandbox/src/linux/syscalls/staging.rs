//! Keeping files that hold secrets out of git's index.
//!
//! A command can stage only their placeholders. To git the real values would then be an edit, and
//! the person's next `git commit -a` would commit them.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use glassbox_model::Operation;
use rustix::io::Errno;

use super::SyscallHandler;
use crate::Observation;
use crate::git::git_dir_of;
use crate::git_index::Index;

/// While git commits, its hooks stage to an index that has one of the other names.
pub(super) fn is_index(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_bytes();
    matches!(name, b"index" | b"index.lock") || name.starts_with(b"next-index-")
}

impl SyscallHandler {
    /// Call it before git renames the index that it has written, `new`, to `old`.
    pub(super) fn unstage_secrets(&self, new: &Path, old: &Path) -> Result<(), Errno> {
        let mut by_work_tree: BTreeMap<PathBuf, BTreeSet<PathBuf>> = BTreeMap::new();
        let mut known = self.secrets().files.known_under("/".as_ref());
        known.extend(self.edits().written.iter().cloned());
        for file in known {
            let top = file.ancestors().skip(1).find(|above| above.join(".git").exists());
            if let Some(top) = top.filter(|top| Some(&*git_dir_of(top)) == old.parent()) {
                by_work_tree.entry(top.into()).or_default().insert(file);
            }
        }
        for (top, files) in &by_work_tree {
            let at = |file| Index { tools: &self.secrets().tools, top, file };
            let staged = self.newly_staged(&at(new), &at(old), files);
            if !staged.is_empty() {
                self.unstage(&at(new), &staged)?;
            }
        }
        Ok(())
    }

    /// Those of `files` that `new` has taken from the work tree. Any that come from a commit stay.
    fn newly_staged(&self, new: &Index, old: &Index, files: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
        let mut staged = new.objects_of(files);
        if !staged.is_empty() {
            let tracked = old.objects_of(files);
            staged.retain(|path, _| !tracked.contains_key(path));
        }
        let secrets = self.secrets();
        staged.retain(|path, object| {
            let file = secrets.masked_at(path).filter(|file| secrets.files.holds_values(file));
            file.is_some_and(|file| match new.read(object).unwrap_or_default() {
                text if text.is_empty() => new.only_intends_to_add(path),
                text => secrets.is_view_of(&file, &text),
            })
        });
        staged.into_keys().collect()
    }

    fn unstage(&self, index: &Index, files: &[PathBuf]) -> Result<(), Errno> {
        let removed = index.remove(files, &self.scratch);
        for file in files {
            if let Err(error) = &removed {
                let hint = format!(
                    "it holds secrets, and could not be unstaged: {error}. Name it in .gitignore"
                );
                self.deny(Operation::Write, file, hint);
            } else {
                let warning = format!(
                    "{} holds secrets, so it was not staged. Name it in .gitignore",
                    file.display()
                );
                self.reporter.report(Observation::Warning(warning));
            }
        }
        removed.map_err(|_| Errno::ACCESS)
    }
}
