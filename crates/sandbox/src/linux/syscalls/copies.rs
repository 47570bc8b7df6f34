//! Giving a copy of a masked file its real values, once the command's processes have ended.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use glassbox_model::Operation;
use glassbox_sys::lock::locked;

use super::SyscallHandler;
use super::masks::small_text;
use crate::secrets::{self, Identity, Masked};
use crate::{Access, Observation};

const UNTIL_SERVERS_END: &str = "until the sandbox's servers have ended. To end a session's servers: `glassbox sandbox rm NAME`";
/// For a supervisor of another workspace that ends at the same time to let go.
const PATIENCE: Duration = Duration::from_millis(100);
const UNTIL_IGNORED: &str =
    "while git could commit it. Name it in .gitignore, and keep it out of the index";
const FOR_GOOD: &str = "that stay: a secret is given to no other variable, and to no file that has a second name or is only linked from here. `glassbox undo` takes the change back";

impl SyscallHandler {
    pub fn restore_placeholders(&self) {
        let (secrets, written) = (self.secrets(), std::mem::take(&mut self.edits().written));
        self.take_back_harmful_edits(&written);
        let access = |path: &Path| self.plan.layout.rule(path).access;
        let mut paths: BTreeSet<_> =
            secrets.files.known().into_iter().chain(written.clone()).collect();
        paths.retain(|path| access(path) == Access::Write);
        // A copy in another worktree may have had to wait for this command.
        let known_to_all = self.plan.secrets.known_files().into_iter().map(|file| file.0);
        paths.extend(known_to_all.filter(|path| access(path) >= Access::Read));
        let files = paths.iter().filter_map(|path| secrets.files.masked(path));
        let mut files: Vec<_> = files.filter(|file| file.has_placeholders).collect();
        // One that is always masked waits for nobody, so its own workspace's command sees to it.
        files.retain(|file| access(&file.path) == Access::Write || file.always_masked.is_none());
        self.mention_moved_files(&written);
        if files.is_empty() {
            return;
        }
        let alone = secrets.alone();
        let _guard = self.guarding.guard();
        for file in files {
            let (real, is_own) = (secrets.files.restored(&file), written.contains(&file.path));
            // In a file that the command has not written, this is no part of its step. An undo of
            // the step would otherwise put placeholders there.
            let is_restored = real.as_ref().is_some_and(|real| {
                (!is_own || self.authorship.before_replacing(&file.path))
                    && self.restore(&file, real, alone.is_some())
            });
            if let Some(now) =
                secrets.files.masked(&file.path).filter(|it| is_own && it.has_placeholders)
            {
                let when = if real.is_some() && !is_restored {
                    secrets.files.make_known(&[&file]);
                    UNTIL_SERVERS_END
                } else if secrets.files.stays_masked(&file)
                    && secrets.files.could_be_committed(&file)
                {
                    UNTIL_IGNORED
                } else {
                    FOR_GOOD
                };
                let mut warning = format!("{} holds placeholders {when}", file.path.display());
                let names = secrets.files.missing_from(&now);
                if !names.is_empty() {
                    warning += &format!(". They stand for {}", names.join(", "));
                }
                self.reporter.report(Observation::Warning(warning));
            }
        }
    }

    /// A new file has to wait until no command runs, since an older one may have it open.
    fn restore(&self, file: &Masked, real: &[u8], is_alone: bool) -> bool {
        let removed = self.secrets().removed.as_ref();
        if removed.is_some_and(|removed| locked(removed).bring_back(file, real).is_ok()) {
            return true;
        }
        let vault = self.plan.secrets.vault.as_ref().filter(|_| is_alone);
        let no_commands =
            vault.and_then(|vault| vault.shared().keep_commands_from(&file.path, PATIENCE).ok());
        (no_commands.is_some() || file.always_masked.is_some())
            // It was read before the last of them had ended.
            && file.is_unchanged()
            && file.has_one_name()
            && self.overwrite(file, real).is_ok()
    }

    /// `sed -i.bak` moves a file away and puts the edited text in its place. That is held to the same
    /// rules as any other edit.
    fn take_back_harmful_edits(&self, written: &BTreeSet<PathBuf>) {
        let (_guard, moved) = (self.guarding.guard(), self.edits().moved.clone());
        for (path, original) in moved.iter().filter(|(path, _)| written.contains(*path)) {
            let edited = small_text(path).unwrap_or_default();
            if let Err(hint) = self.secrets().files.carried_over(original, &edited)
                && self.is_as_written(path)
                // A file with a second name has no identity, and could be a protected one.
                && let identity @ Some(_) = Identity::of(path)
                && self.authorship.before_replacing(path)
                && secrets::overwrite(path, &self.secrets().text_of(original), identity).is_ok()
            {
                self.deny(Operation::Write, path, hint);
            }
        }
    }

    /// A backup under another name, or in a stash, looks real, and is not.
    fn mention_moved_files(&self, written: &BTreeSet<PathBuf>) {
        // A copy with a `.env` name has the values, or gets them, or is warned of by itself.
        let is_in_a_copy = |original: &Masked| {
            let mut copies = written.iter().filter_map(|path| self.secrets().files.masked(path));
            copies.any(|it| it.has_placeholders || it.secrets == original.secrets)
        };
        let moved = std::mem::take(&mut self.edits().moved);
        for (path, _) in moved.iter().filter(|(path, file)| !path.exists() && !is_in_a_copy(file)) {
            self.reporter.report(Observation::Warning(format!(
                "{} is gone, and any copy that this command made holds placeholders. Once a copy is back in its place, the next confined command in this workspace gives it the real values. So does `glassbox undo`",
                path.display()
            )));
        }
    }
}
