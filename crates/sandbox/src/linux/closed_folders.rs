//! The folders above a masked file, where there are no namespaces.
//!
//! Landlock can close a file only by closing those folders, and opening each of their other entries.
//! What is made there later is closed too, so the supervisor opens that for the command.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use glassbox_model::AbsPath;
use glassbox_sys::dir::Dir;
use glassbox_sys::durable;
use glassbox_sys::lock::locked;

use crate::plan::Plan;
use crate::protected::locate;

/// Enough for the folders that builds and installs make at the top of a project.
const SPARES: usize = 6;

pub struct ClosedFolders {
    folders: HashSet<PathBuf>,
    /// Inodes that Landlock has been told of.
    open: HashSet<u64>,
    /// Only the kernel can run a program. It lets one in these run, wherever they are moved.
    spares: Mutex<Vec<PathBuf>>,
}

impl ClosedFolders {
    /// Call it before the rules are made.
    pub fn new(plan: &mut Plan) -> Self {
        let above = plan.masked.iter().flat_map(|(file, _)| file.ancestors().skip(1));
        let tops = || plan.env_elsewhere.folders().chain([&*plan.workspace]);
        let inside = above.filter(|it| tops().any(|top| it.starts_with(top)));
        let folders: HashSet<_> = inside.map(PathBuf::from).collect();
        let make = |_| {
            let name = format!("spare-{}", hex::encode(glassbox_model::random::<8>().ok()?));
            let spare = plan.secrets.vault.as_ref()?.folder.join(name);
            durable::create_dir(&spare).ok().and(spare.canonicalize().ok())
        };
        let spares: Vec<_> = (0..SPARES).filter_map(make).collect();
        plan.spare_folders = spares.iter().cloned().map(AbsPath).collect();
        let entries = folders.iter().flat_map(fs::read_dir).flatten().flatten();
        let of_spares = spares.iter().flat_map(fs::metadata).map(|found| found.ino());
        Self {
            open: entries.map(|entry| entry.ino()).chain(of_spares).collect(),
            folders,
            spares: spares.into(),
        }
    }

    /// Whether Landlock keeps the command from a resolved path, though the policy does not.
    pub fn is_closed(&self, path: &Path) -> bool {
        let is_in_one =
            |entry: &&Path| entry.parent().is_some_and(|folder| self.folders.contains(folder));
        let entry =
            path.ancestors().find(is_in_one).and_then(|entry| entry.symlink_metadata().ok());
        entry.is_some_and(|found| !self.open.contains(&found.ino()))
    }

    /// Puts a spare in the place of a folder that has just been made, if one can be moved there.
    pub fn replace_new_folder(&self, path: &Path) -> Option<()> {
        path.parent().filter(|folder| self.folders.contains(*folder))?;
        let mut spares = locked(&self.spares);
        let ((from, spare), (folder, name)): ((Dir, _), _) =
            (locate(spares.last()?).ok()?, locate(path).ok()?);
        let made = folder.stat(name).ok()??;
        from.set_owner(spare, made.uid, made.gid).and(from.set_mode_of(spare, made.mode)).ok()?;
        from.rename(spare, &folder, name).ok()?;
        spares.pop().map(drop)
    }

    pub fn remove_spares(&self) {
        for spare in locked(&self.spares).drain(..) {
            let _ = fs::remove_dir(spare);
        }
    }
}
