//! A project's `.env` files: what commands see of them, and what becomes of their edits.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use glassbox_model::{AbsPath, Workspace};
use glassbox_sys::dir::Dir;
use glassbox_sys::lock::locked;
use memchr::memmem;
use rustix::fs::{Mode, OFlags};

use super::masking::{Masking, Stored};
use super::search::{QUICK_SEARCH, env_files, hard_links, has_env_name};
use super::shared::Identity;
use super::vault::{Memory, Vault};
use super::{Elsewhere, in_git};
use crate::host_tools::HostTools;
use crate::protected::{Entry, locate};

pub const LARGEST_FILE: u64 = 256 << 10;
/// All of a workspace that is too large for a quick search is looked through this often.
const SECONDS_BETWEEN_SEARCHES: i64 = 60;
/// Each costs every other project's commands a mount.
const MOST_MADE_KNOWN: usize = 200;

pub struct EnvFiles {
    workspace: Workspace,
    elsewhere: Elsewhere,
    key: [u8; 32],
    /// With no data folder, nothing outlasts the command.
    vault: Option<Vault>,
    memory: Mutex<Memory>,
    tools: HostTools,
    read: Mutex<HashMap<PathBuf, Reading>>,
    /// Where the workspace's links of that name lead, outside it.
    link_targets: Mutex<BTreeSet<PathBuf>>,
    /// If the last search left out part of the workspace: when all of it had been searched by then.
    partial_since: Mutex<Option<i64>>,
}

/// A file's content and identity, and what was worked out from them.
type Reading = (Vec<u8>, Option<Identity>, Option<Masked>);

/// A file that commands do not see as it is.
#[derive(Clone)]
pub struct Masked {
    pub path: PathBuf,
    /// `None` if it cannot be read as text. Commands then see nothing of it.
    real: Option<Vec<u8>>,
    pub secrets: Vec<Stored>,
    pub has_placeholders: bool,
    /// Set if every command masks this very file, whatever it holds.
    pub always_masked: Option<Identity>,
}

impl Masked {
    /// It may only hold placeholders already.
    pub fn hides_anything(&self) -> bool {
        self.is_closed() || !self.secrets.is_empty() || self.always_masked.is_some()
    }

    /// Whether the file still holds what was read.
    #[cfg(target_os = "linux")]
    pub fn is_unchanged(&self) -> bool {
        Entry::read(&self.path, LARGEST_FILE)
            .is_ok_and(|now| Some(now.bytes()) == self.real.as_deref())
    }

    /// A hard link to it may lie where nothing is masked.
    pub fn has_one_name(&self) -> bool {
        self.path.symlink_metadata().is_ok_and(|found| found.nlink() == 1)
    }

    pub fn is_closed(&self) -> bool {
        self.real.is_none()
    }
}

impl EnvFiles {
    pub fn new(
        workspace: Workspace,
        elsewhere: Elsewhere,
        vault: Option<Vault>,
        tools: HostTools,
    ) -> io::Result<Self> {
        let key = match &vault {
            Some(vault) => vault.placeholder_key(),
            None => glassbox_model::random()?,
        };
        let memory = vault.as_ref().map(Vault::read).unwrap_or_default().into();
        Ok(Self {
            workspace,
            elsewhere,
            key,
            vault,
            memory,
            tools,
            read: Mutex::default(),
            link_targets: Mutex::default(),
            partial_since: Mutex::default(),
        })
    }

    pub fn placeholder(&self, value: &[u8]) -> String {
        super::placeholder::placeholder(&self.key, value)
    }

    /// Another command may have added to it.
    fn read_vault_again(&self) {
        self.remember(&|_| {});
    }

    /// If the data folder cannot be written, it is remembered for this command.
    fn remember(&self, change: &dyn Fn(&mut Memory)) {
        let mut memory = locked(&self.memory);
        match self.vault.as_ref().map(|vault| vault.update(change)) {
            Some(Ok(stored)) => *memory = stored,
            _ => change(&mut memory),
        }
    }

    pub fn find(&self) -> Vec<Masked> {
        let (root, now) = (self.workspace.root(), jiff::Timestamp::now().as_second());
        let (mut paths, is_all) = env_files(root, QUICK_SEARCH);
        let searched = locked(&self.memory).searched;
        let is_due = (now - searched).abs() > SECONDS_BETWEEN_SEARCHES;
        *locked(&self.partial_since) = (!is_all && !is_due).then_some(searched);
        if !is_all && is_due {
            paths = env_files(root, usize::MAX).0;
            self.remember(&|memory| memory.searched = now);
        }
        paths.iter().for_each(|path| self.note_link(path));
        let known = locked(&self.memory).files.clone();
        if known.iter().any(|file| is_gone(file)) {
            self.remember(&|memory| memory.files.retain(|file| !is_gone(file)));
        }
        paths.extend(known.into_iter().map(|file| file.0));
        let mut files = self.read_all(paths, |path| self.is_in_workspace(path));
        let hiding = files.iter().filter(|file| file.hides_anything());
        let links = hard_links(root, hiding.map(|file| &*file.path));
        files.extend(self.read_all(links, |path| files.iter().all(|file| file.path != path)));
        files
    }

    /// If `path` leads out of the workspace, the file there is masked too. It is not read here, since a
    /// command could have made the link, to a file that it may not see.
    pub fn note_link(&self, path: &Path) {
        let target = path.is_symlink().then(|| path.canonicalize().ok()).flatten();
        locked(&self.link_targets).extend(target.filter(|it| !self.is_in_workspace(it)));
    }

    /// Those in the workspace, and those outside for which `is_wanted` holds.
    pub fn find_all(&self, is_wanted: &dyn Fn(&Path) -> bool) -> Vec<Masked> {
        // Those outside first, so that a copy of one is known to hold placeholders.
        let mut elsewhere = self.find_elsewhere(is_wanted);
        let own = self.find();
        if !locked(&self.link_targets).is_empty() {
            elsewhere = self.find_elsewhere(is_wanted);
        }
        [own, elsewhere].concat()
    }

    /// Those outside the workspace. `is_wanted` is asked of folders to search, and of files.
    fn find_elsewhere(&self, is_wanted: &dyn Fn(&Path) -> bool) -> Vec<Masked> {
        let mut paths = self.elsewhere.env_files(is_wanted);
        // A command can make git forget a worktree.
        paths.extend(locked(&self.memory).files.iter().map(|file| file.to_path_buf()));
        paths.extend(locked(&self.link_targets).iter().cloned());
        paths.retain(|path| !self.is_in_workspace(path));
        self.read_all(paths, |path| !self.is_in_workspace(path) && is_wanted(path))
    }

    fn read_all(&self, paths: Vec<PathBuf>, is_wanted: impl Fn(&Path) -> bool) -> Vec<Masked> {
        let paths: BTreeSet<_> = paths.iter().flat_map(|path| path.canonicalize()).collect();
        paths.iter().filter(|path| is_wanted(path)).filter_map(|path| self.read(path)).collect()
    }

    /// Tells the supervisors of other workspaces of `files`.
    pub fn make_known(&self, files: &[&Masked]) {
        let Some(vault) = &self.vault else { return };
        let known = vault.shared().known_files();
        let is_ours = |file: &&AbsPath| self.is_in_workspace(file) || self.elsewhere.holds(file);
        let taken = known.iter().filter(is_ours).filter(|file| !is_gone(file)).count();
        let new = files.iter().filter(|file| !known.iter().any(|it| **it == file.path));
        for file in new.take(MOST_MADE_KNOWN.saturating_sub(taken)) {
            // The next command tries again.
            let _ = vault.shared().add_known_file(&file.path);
        }
    }

    /// Has later commands mask those of `files` that no running one can open, whatever they hold.
    pub fn mask_always(&self, files: &[&Masked]) {
        let Some(vault) = &self.vault else { return };
        for file in files {
            // The next command tries again.
            let _ = vault.shared().mask_always(&file.path);
        }
    }

    /// Whether a file is always masked may have changed, though its content has not.
    pub fn forget_readings(&self) {
        locked(&self.read).clear();
    }

    /// Whether the project has or had such files, or has a template for one at its top.
    #[cfg(target_os = "linux")]
    pub fn are_in_use(&self) -> bool {
        let mut top = std::fs::read_dir(&**self.workspace.root()).into_iter().flatten().flatten();
        let has_had_one = !locked(&self.memory).originals.is_empty();
        has_had_one
            || !locked(&self.read).is_empty()
            || top.any(|entry| entry.file_name().as_bytes().starts_with(b".env."))
    }

    /// Whether a capture has come upon a file since, in a part that the search left out.
    #[cfg(target_os = "linux")]
    pub fn may_have_missed_one(&self) -> bool {
        let Some(searched) = *locked(&self.partial_since) else { return false };
        self.read_vault_again();
        locked(&self.memory).searched != searched
    }

    /// One that cannot be masked, because a folder above it is closed. A command could open that.
    pub fn out_of_reach(&self, is_open: &dyn Fn(&Path) -> bool) -> Option<PathBuf> {
        let memory = locked(&self.memory);
        let file = memory
            .files
            .iter()
            .find(|it| is_open(it) && it.symlink_metadata().is_err() && !is_gone(it))?;
        Some(file.to_path_buf())
    }

    /// Those that any command has found masked so far.
    pub fn known(&self) -> Vec<PathBuf> {
        self.read_vault_again();
        self.known_under("/".as_ref())
    }

    /// Whether one of the files has lately held a secret of this name.
    pub fn has_held(&self, name: &str) -> bool {
        locked(&self.memory).secrets.iter().any(|it| it.name == name)
    }

    fn is_in_workspace(&self, path: &Path) -> bool {
        path.starts_with(&**self.workspace.root())
    }

    /// It is masked only because of a link, so other projects' commands see it as it is.
    fn is_foreign(&self, path: &Path) -> bool {
        !self.is_in_workspace(path) && !has_env_name(path)
    }

    fn was_masked(&self, path: &Path) -> bool {
        locked(&self.memory).files.iter().any(|file| **file == *path)
    }

    /// Whether a resolved path is worth a [look](Self::masked).
    pub fn may_mask(&self, path: &Path) -> bool {
        let is_in_reach = || self.is_in_workspace(path) || self.elsewhere.holds(path);
        (has_env_name(path) && is_in_reach())
            || self.was_masked(path)
            || locked(&self.link_targets).contains(path)
    }

    /// The file at a resolved path, as it is now.
    pub fn masked(&self, path: &Path) -> Option<Masked> {
        self.may_mask(path).then(|| self.read(path))?
    }

    fn read(&self, path: &Path) -> Option<Masked> {
        let closed = || Masked {
            path: path.into(),
            real: None,
            secrets: Vec::new(),
            has_placeholders: false,
            always_masked: None,
        };
        let identity = Identity::of(path);
        let bytes = match Entry::read(path, LARGEST_FILE).ok()? {
            Entry::File { bytes, .. } if !bytes.contains(&0) => bytes,
            Entry::File { .. } | Entry::Unread { .. } if path.is_file() => {
                if !self.was_masked(path) && in_git::staged(&self.tools, path).is_some() {
                    return None;
                }
                // A link may lead to any program, which is closed only while the link is there.
                if !self.is_foreign(path) || is_utf_16(path) {
                    self.remember(&|memory| memory.see(&AbsPath(path.into()), &[]));
                }
                return Some(closed());
            }
            _ => return None,
        };
        let is_same = |known: &&Reading| known.0 == bytes && known.1 == identity;
        if let Some((.., masked)) = locked(&self.read).get(path).filter(is_same) {
            return masked.clone();
        }
        let (secrets, has_placeholders) = self.secrets_in(path, &bytes);
        let listed = self.vault.as_ref().map(|vault| vault.shared().always_masked());
        let always_masked = identity.filter(|it| listed.is_some_and(|all| all.contains(it)));
        // One that has lost its last secret may still be under a mount.
        let was_masked = locked(&self.read).get(path).is_some_and(|(.., old)| old.is_some());
        let is_masked =
            has_placeholders || was_masked || always_masked.is_some() || !secrets.is_empty();
        let masked = is_masked.then(|| {
            let is_new =
                !self.is_original(path) && !secrets.is_empty() && self.is_in_workspace(path);
            let is_ignored = is_new && in_git::is_ignored(&self.tools, path);
            self.remember(&|memory| {
                memory.see(&AbsPath(path.into()), &secrets);
                memory.has_ignored_one |= is_ignored;
            });
            let real = Some(bytes.clone());
            Masked { real, secrets, has_placeholders, always_masked, ..closed() }
        });
        locked(&self.read).insert(path.into(), (bytes, identity, masked.clone()));
        masked
    }

    fn secrets_in(&self, path: &Path, bytes: &[u8]) -> (Vec<Stored>, bool) {
        // Another command may have written a value, or seen one, since this one began.
        self.read_vault_again();
        let memory = locked(&self.memory).clone();
        let is_open = &|value: &[u8]| memory.was_written(&self.key, value);
        let masking = Masking { key: &self.key, known: &memory.secrets, is_open };
        let mut secrets: Vec<_> = masking.secrets_in(bytes).into_iter().map(|it| it.1).collect();
        if let Some(committed) =
            (!secrets.is_empty()).then(|| in_git::staged(&self.tools, path)).flatten()
        {
            // A command can add a file to git. That must not unmask what has once been masked.
            let was_masked = self.was_masked(path);
            let is_known =
                |secret: &Stored| memory.secrets.iter().any(|it| it.value == secret.value);
            secrets.retain(|it| {
                (was_masked || is_known(it)) && memmem::find(&committed, &it.value).is_none()
            });
        }
        (secrets, masking.has_placeholders(bytes))
    }

    fn masking<'m>(&'m self, secrets: &'m [Stored]) -> Masking<'m> {
        Masking { key: &self.key, known: secrets, is_open: &|_| true }
    }

    pub fn has_placeholders(&self, text: &[u8]) -> bool {
        self.masking(&locked(&self.memory).secrets).has_placeholders(text)
    }

    /// The secrets for which the file itself has only placeholders.
    #[cfg(target_os = "linux")]
    pub fn missing_from(&self, file: &Masked) -> Vec<String> {
        let real = file.real.as_deref().unwrap_or_default();
        self.masking(&locked(&self.memory).secrets).names_in(real).into_iter().collect()
    }

    /// Whether it holds secrets, or has to get them: back, or because no other file has them now.
    pub fn holds_values(&self, file: &Masked) -> bool {
        let text = file.real.as_deref().unwrap_or_default();
        let is_only_copy = || self.masking(&self.secrets_in_no_file()).has_placeholders(text);
        file.is_closed()
            || !file.secrets.is_empty()
            || (file.has_placeholders && (self.is_original(&file.path) || is_only_copy()))
    }

    /// Those whose file has been emptied, moved or removed.
    fn secrets_in_no_file(&self) -> Vec<Stored> {
        let files = self.known_under("/".as_ref());
        let held: Vec<_> =
            files.iter().flat_map(|it| self.read(it)).flat_map(|it| it.secrets).collect();
        let mut secrets = locked(&self.memory).secrets.clone();
        secrets.retain(|secret| !held.contains(secret));
        secrets
    }

    fn is_original(&self, path: &Path) -> bool {
        locked(&self.memory).originals.iter().any(|it| **it == *path)
    }

    /// What is shown in the file's place.
    pub fn text(&self, file: &Masked, is_revealed: &dyn Fn(&str) -> bool) -> Vec<u8> {
        let real = file.real.as_deref().unwrap_or_default();
        self.masking(&file.secrets).masked(real, is_revealed)
    }

    /// What the file is to hold, now that its [text](Self::text) has been edited. The error is a hint.
    pub fn carried_over(&self, file: &Masked, edited: &[u8]) -> Result<Vec<u8>, String> {
        let carried = match file.real {
            None => Err("the file is not UTF-8 text, or is too large".into()),
            _ if edited.contains(&0) || edited.len() as u64 > LARGEST_FILE => {
                Err("it is not a small text".into())
            }
            _ => self.masking(&file.secrets).unmasked(edited, &file.secrets),
        };
        carried.map_err(|why| format!("{}: {why}. Ask the user to make it", super::EDIT_HINT))
    }

    /// A command wrote this text, so it knows the values in it.
    pub fn note_written(&self, text: &[u8]) {
        let known = locked(&self.memory).secrets.clone();
        let found = Masking { key: &self.key, known: &known, is_open: &|_| false }.secrets_in(text);
        let new =
            found.iter().filter(|(_, secret)| known.iter().all(|it| it.value != secret.value));
        self.remember(&|memory| {
            new.clone().for_each(|(_, it)| memory.note_written(&self.key, &it.value))
        });
    }

    /// A copy of a masked file, with the values that it would have had outside the sandbox.
    pub fn restored(&self, file: &Masked) -> Option<Vec<u8>> {
        // Other projects can read a file that is only linked, so it gets back only what has been lost.
        let all = || locked(&self.memory).secrets.clone();
        let secrets = if self.is_foreign(&file.path) { self.secrets_in_no_file() } else { all() };
        let restored = self.masking(&secrets).filled(file.real.as_ref()?)?;
        (self.stays_masked(file) && !self.could_be_committed(file)).then_some(restored)
    }

    /// Whether values that it was given would be kept from all commands, as well as they are now.
    pub fn stays_masked(&self, file: &Masked) -> bool {
        file.has_one_name() && (!self.is_foreign(&file.path) || self.is_original(&file.path))
    }

    /// Whether git could take values from a copy that it could not take from where they came.
    pub fn could_be_committed(&self, copy: &Masked) -> bool {
        if self.is_original(&copy.path) {
            return false;
        }
        let memory = locked(&self.memory).clone();
        let is_all_own = memory.originals.iter().all(|it| self.is_in_workspace(it));
        let must_be_ignored = if is_all_own && self.is_in_workspace(&copy.path) {
            memory.has_ignored_one
        } else {
            in_git::is_in_a_repository(&copy.path)
        };
        in_git::is_tracked(&self.tools, &copy.path)
            || (must_be_ignored && !in_git::is_ignored(&self.tools, &copy.path))
    }

    /// So that a folder's files are still found, wherever it goes.
    pub fn note_move(&self, from: &Path, to: &Path) {
        if !locked(&self.memory).files.iter().any(|file| file.starts_with(from)) {
            return;
        }
        self.remember(&|memory| {
            let moved = memory.files.iter().flat_map(|file| file.strip_prefix(from));
            let moved: Vec<_> = moved.map(|rest| AbsPath(to.join(rest))).collect();
            let new: Vec<_> = moved.into_iter().filter(|it| !memory.files.contains(it)).collect();
            memory.files.extend(new);
        });
    }

    /// Those that have been masked, and are below `folder`.
    pub fn known_under(&self, folder: &Path) -> Vec<PathBuf> {
        let memory = locked(&self.memory);
        let under = memory.files.iter().filter(|file| file.starts_with(folder) && file.exists());
        under.map(|file| file.to_path_buf()).collect()
    }
}

fn is_utf_16(file: &Path) -> bool {
    let text = Entry::read(file, LARGEST_FILE);
    text.is_ok_and(|it| matches!(it.bytes(), [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]))
}

pub(super) fn is_gone(file: &Path) -> bool {
    file.symlink_metadata().is_err_and(|it| it.kind() != io::ErrorKind::PermissionDenied)
}

/// In place, because a new inode would take the mask off it in every running sandbox. It fails
/// if the file is not the `expected` one.
pub fn overwrite(path: &Path, bytes: &[u8], expected: Option<Identity>) -> io::Result<()> {
    let (folder, name): (Dir, _) = locate(path)?;
    let flags = OFlags::WRONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let name = std::ffi::OsStr::from_bytes(name);
    let mut file = std::fs::File::from(rustix::fs::openat(&folder, name, flags, Mode::empty())?);
    if expected.is_some() && Identity::in_metadata(&file.metadata()?) != expected {
        return Err(io::Error::other("the file was replaced meanwhile"));
    }
    file.write_all(bytes)?;
    file.set_len(bytes.len() as u64)?;
    file.sync_data()
}
