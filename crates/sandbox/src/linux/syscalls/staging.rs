//! Keeping masked files out of git's index.
//!
//! A command can stage only their placeholders. To git the real values would then be an edit, and
//! the person's next `git commit -a` would commit them.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use glassbox_model::Operation;
use rustix::io::Errno;

use super::SyscallHandler;
use crate::Observation;
use crate::git_index::Index;

const LEFT_OUT: &str = "holds secrets, so it was not staged. Name it in .gitignore";

impl SyscallHandler {
    /// Call it before git renames the index that it has written, `new`, to `index`.
    pub(super) fn unstage_masked(&self, new: &Path, index: &Path) -> Result<(), Errno> {
        let mut known = BTreeSet::from_iter(self.secrets().files.known_under("/".as_ref()));
        known.extend(self.edits().written.iter().cloned());
        let mut by_work_tree: BTreeMap<&Path, Vec<&Path>> = BTreeMap::new();
        for file in &known {
            let top = file.ancestors().skip(1).find(|above| above.join(".git").exists());
            if let Some(top) = top.filter(|top| crate::git::git_dir_of(top).join("index") == index)
            {
                by_work_tree.entry(top).or_default().push(file);
            }
        }
        for (top, files) in by_work_tree {
            let at = |file| Index { tools: &self.secrets().tools, top, file };
            let staged = self.newly_staged(&at(new), &at(index), &files);
            let removed = self.remove_from(&at(new), &staged);
            for file in &staged {
                if let Err(error) = &removed {
                    let hint = format!(
                        "it holds secrets, and could not be unstaged: {error}. Name it in .gitignore"
                    );
                    self.deny(Operation::Write, file, hint);
                } else {
                    let warning = format!("{} {LEFT_OUT}", file.display());
                    self.reporter.report(Observation::Warning(warning));
                }
            }
            removed.map_err(|_| Errno::ACCESS)?;
        }
        Ok(())
    }

    /// Those of `files` that only `new` has, with placeholders or, after `git add -N`, with nothing.
    fn newly_staged(&self, new: &Index, old: &Index, files: &[&Path]) -> Vec<PathBuf> {
        let mut staged = new.objects_of(files);
        if !staged.is_empty() {
            let tracked = old.objects_of(files);
            staged.retain(|path, _| !tracked.contains_key(path));
        }
        let env_files = &self.secrets().files;
        staged.retain(|path, object| match new.read(object).unwrap_or_default() {
            text if text.is_empty() => self
                .secrets()
                .masked_at(path)
                .is_some_and(|it| it.is_closed() || it.has_placeholders || !it.secrets.is_empty()),
            text => env_files.has_placeholders(&text),
        });
        staged.into_keys().collect()
    }

    fn remove_from(&self, index: &Index, files: &[PathBuf]) -> io::Result<()> {
        if files.is_empty() { Ok(()) } else { index.remove(files, &self.scratch) }
    }
}
