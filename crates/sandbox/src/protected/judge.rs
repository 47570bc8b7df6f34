//! What a command may leave at a protected path.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use glassbox_model::resolve_existing_part;

use super::areas::{Areas, Concern, Protection, is_git_dir};
use super::entry::Entry;
use super::list::When;
use super::{editors, git_config};

/// What the person had already, which a move, a clone or a checkout may put in a new place.
pub trait Originals {
    /// Whether a protected file of this kind and name had this content, or was this link.
    fn had(&self, concern: Concern, name: &OsStr, entry: &Entry) -> bool;
    /// The text of the git configurations that have gone from where they were.
    fn moved_configs(&self) -> Vec<u8>;
}

pub struct Change<'c> {
    pub areas: &'c Areas,
    pub path: &'c Path,
    pub protection: Protection,
    pub before: &'c Entry,
    pub now: &'c Entry,
}

impl Change<'_> {
    /// What the path has to hold instead, if it cannot stay as it is.
    pub fn correction(&self, originals: &impl Originals) -> Option<Entry> {
        let Protection { concern, is_at_top } = self.protection;
        let is_harmless = match self.now {
            // Removing runs nothing, but a project's own settings may be what keeps it safe.
            Entry::Absent => !(is_at_top && self.is_kept_in_place() && self.before.is_copied()),
            Entry::Folder => !(self.is_kept_in_place() && self.before.is_copied()),
            // Only a link in a folder's place brings in other files.
            Entry::File { .. } | Entry::Unread { inode: 1.., .. }
                if concern == Concern::ListedParent =>
            {
                !matches!(self.before, Entry::Link(_))
            }
            Entry::Link(target) => {
                self.is_safe_anywhere(target) && self.is_copy_of_an_original(originals)
            }
            Entry::Unread { .. } => false,
            Entry::File { bytes, mode, uid, gid } if concern == Concern::GitConfig => {
                let cleaned = self.cleaned_config(bytes, originals)?;
                return Some(Entry::File { bytes: cleaned, mode: *mode, uid: *uid, gid: *gid });
            }
            Entry::File { bytes, .. } => {
                self.runs_nothing(bytes) || self.is_copy_of_an_original(originals)
            }
        };
        (!is_harmless).then(|| self.before.clone())
    }

    fn is_kept_in_place(&self) -> bool {
        self.protection.concern == Concern::Listed(When::Always)
            || self.areas.named.iter().any(|named| **named == *self.path)
    }

    fn is_new(&self) -> bool {
        matches!(self.before, Entry::Absent | Entry::Folder)
    }

    fn cleaned_config(&self, bytes: &[u8], originals: &impl Originals) -> Option<Vec<u8>> {
        let before =
            if self.is_new() { originals.moved_configs() } else { self.before.bytes().into() };
        git_config::cleaned(&before, bytes, |path| self.leads_to(path.as_bytes()).is_some())
    }

    fn runs_nothing(&self, bytes: &[u8]) -> bool {
        match self.protection.concern {
            Concern::Listed(when) => editors::is_harmless(when, self.before.bytes(), bytes),
            // As `git worktree add` and `git submodule` make them, to a folder that is guarded too.
            // Some tools leave an empty one, to keep git out of their cache.
            Concern::GitPointer => {
                let target = bytes.strip_prefix(b"gitdir: ").and_then(|it| self.leads_to(it));
                self.is_new() && (bytes.is_empty() || target.is_some_and(|it| is_git_dir(&it)))
            }
            Concern::GitCommonDir => {
                let worktrees = self.path.ancestors().nth(2).filter(|it| it.ends_with("worktrees"));
                self.is_new()
                    && bytes.trim_ascii_end() == b"../.."
                    && worktrees.and_then(Path::parent).is_some_and(is_git_dir)
            }
            Concern::GitAlternates => bytes.is_empty(),
            Concern::ListedParent | Concern::GitHook | Concern::GitConfig => false,
        }
    }

    /// From another folder, a relative link can lead to what the command has written.
    fn is_safe_anywhere(&self, target: &[u8]) -> bool {
        let protection = self.leads_to(target).and_then(|path| self.areas.protection(&path));
        target.starts_with(b"/")
            || protection.is_some_and(|it| it.concern == Concern::Listed(When::Always))
    }

    fn is_copy_of_an_original(&self, originals: &impl Originals) -> bool {
        // In another folder it would point to another place.
        let is_relative_pointer = match self.protection.concern {
            Concern::GitPointer => !self.now.bytes().starts_with(b"gitdir: /"),
            concern => matches!(concern, Concern::GitCommonDir | Concern::GitAlternates),
        };
        self.is_new()
            && !self.protection.is_at_top
            && !is_relative_pointer
            && self
                .path
                .file_name()
                .is_some_and(|name| originals.had(self.protection.concern, name, self.now))
    }

    /// Where a path that this file names lies, if that is in a guarded folder.
    fn leads_to(&self, target: &[u8]) -> Option<PathBuf> {
        let target = self.path.parent()?.join(OsStr::from_bytes(target.trim_ascii_end()));
        Some(resolve_existing_part(&target)).filter(|path| self.areas.area_of(path).is_some())
    }
}
