//! Giving a copy of a masked file its real values, once the command's processes have ended.

use std::collections::BTreeSet;

use glassbox_sys::lock::locked;

use super::SyscallHandler;
use crate::secrets::Masked;
use crate::{Access, Observation};

const UNTIL_SERVERS_END: &str =
    "until the sandbox's servers have ended. `glassbox sandbox rm NAME` ends a session's";
const FOR_GOOD: &str = "that stay: a secret does not follow its placeholder to another name, or into a file that git could commit. Add it to .gitignore, or take the change back with `glassbox undo`";

impl SyscallHandler {
    pub fn restore_placeholders(&self) {
        let (secrets, written) = (self.secrets(), std::mem::take(&mut self.edits().written));
        let paths: BTreeSet<_> = secrets.files.known().into_iter().chain(written.clone()).collect();
        let files = paths.iter().filter_map(|path| secrets.files.masked(path));
        let is_writable = |file: &Masked| self.plan.layout.rule(&file.path).access == Access::Write;
        let files: Vec<_> =
            files.filter(|file| file.has_placeholders && is_writable(file)).collect();
        if files.is_empty() {
            return self.mention_moved_files();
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
            if is_own && secrets.files.masked(&file.path).is_some_and(|it| it.has_placeholders) {
                let when =
                    if real.is_some() && !is_restored { UNTIL_SERVERS_END } else { FOR_GOOD };
                let warning = format!("{} holds placeholders {when}", file.path.display());
                self.reporter.report(Observation::Warning(warning));
            }
        }
    }

    /// A new file has to wait until no command runs, since an older one may have it open.
    fn restore(&self, file: &Masked, real: &[u8], is_alone: bool) -> bool {
        let removed = self.secrets().removed.as_ref();
        removed.is_some_and(|removed| locked(removed).bring_back(file, real).is_ok())
            || ((is_alone || file.always_masked.is_some()) && self.overwrite(file, real).is_ok())
    }

    /// A backup under another name looks real, and is not.
    fn mention_moved_files(&self) {
        let moved = std::mem::take(&mut self.edits().moved);
        for path in moved.iter().filter(|path| !path.exists()) {
            self.reporter.report(Observation::Warning(format!(
                "{} was moved, and holds placeholders under its new name. Its real values come back when it is moved back, or with `glassbox undo`",
                path.display()
            )));
        }
    }
}
