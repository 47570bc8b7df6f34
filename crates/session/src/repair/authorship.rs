//! Telling a confined command's changes from those that others made at the same time.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use glassbox_history::{Change, Node};
use glassbox_model::{AbsPath, Level};
use serde_json::Value;

use super::judge::Judge;

impl Judge<'_> {
    pub fn is_someone_elses(&self, change: &Change) -> bool {
        let path = self.workspace.root().join(&change.path);
        if self.ended.is_some_and(|ended| last_changed(&path) > Some(ended)) {
            return true;
        }
        let covers = |paths: &[AbsPath]| paths.iter().any(|known| path.starts_with(&**known));
        let has_mounts =
            self.observed.sandbox.as_ref().is_some_and(|it| it.level == Level::Namespaces);
        let was_guarded = has_mounts && covers(&self.observed.protected);
        let is_another_steps =
            !self.own.contains(&change.path) && *self.start.get(&change.path) != change.after;
        let was_not_written = self.observed.written.as_deref().is_some_and(|paths| !covers(paths));
        was_not_written && (was_guarded || is_another_steps || self.is_permission_edit(change))
    }

    /// What Claude Code writes when the person answers "always allow".
    fn is_permission_edit(&self, change: &Change) -> bool {
        let without_lists = |node: &Node| {
            let text = if node.is_absent() { b"{}".to_vec() } else { self.text(node).ok()? };
            let mut settings: Value = serde_json::from_slice(&text).ok()?;
            let permissions = settings.as_object_mut()?.remove("permissions").unwrap_or_default();
            Some((settings, permissions["defaultMode"].clone()))
        };
        change.path.name() == b"settings.local.json"
            && without_lists(&change.after)
                .is_some_and(|after| Some(after) == without_lists(&change.before))
    }
}

/// For a path that has been removed, its folder tells when.
fn last_changed(path: &Path) -> Option<SystemTime> {
    let found = path.ancestors().find_map(|path| path.symlink_metadata().ok())?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(found.ctime().unsigned_abs()))
}
