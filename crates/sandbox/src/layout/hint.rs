//! What to tell someone who has been refused a path.

use std::path::Path;

use glassbox_model::{AbsPath, Denial, Operation, Workspace};

use super::{Layout, Reason};
use crate::{Grant, key_agents, protected, routine};

const SYSTEM: [&str; 7] = ["/bin", "/boot", "/etc", "/lib", "/sbin", "/usr/lib", "/usr/share"];

impl Layout {
    pub fn refusal(&self, path: &Path, operation: Operation) -> Denial {
        Denial::new(operation, AbsPath(path.into()).to_string(), self.hint(path, operation))
    }

    /// The narrowest setting that would allow it. Only what exists can be granted.
    pub fn hint(&self, path: &Path, operation: Operation) -> String {
        // Git needs the whole of a repository that it fetches from or pushes to.
        let path = path
            .ancestors()
            .find(|above| is_repository(above))
            .filter(|it| self.rule(it).reason == self.rule(path).reason)
            .unwrap_or(path);
        let existing = path.ancestors().find(|above| above.exists()).unwrap_or(path);
        // Whatever cannot be a workspace is not to be made writable whole either.
        let is_too_wide = |folder: &Path| folder.is_dir() && Workspace::at(folder).is_err();
        match (self.rule(path).reason, operation) {
            (Reason::Ours, _) => "Glassbox's own data and settings are never opened".into(),
            (Reason::Protected, _) => protected::HINT.into(),
            (Reason::Secrets, _) => format!("it holds secrets, and cannot be masked here. If the command may have them: {}", Grant::Reveal("*".into()).hint()),
            (Reason::OtherProject, Operation::Read) => format!("it holds another project's secrets. To read it with placeholders: {}", Grant::read(path.parent().unwrap_or(path)).hint()),
            (Reason::Denied, _) => "it is closed by sandbox.deny_paths".into(),
            _ if is_in_home(path, ".gnupg") => key_agents::GPG_HINT.into(),
            (_, Operation::Read) if is_in_home(path, ".ssh") => key_agents::SSH_HINT.into(),
            (_, Operation::Write) if SYSTEM.iter().any(|tree| path.starts_with(tree)) => "that folder is the system's; run this outside the sandbox".into(),
            (reason, Operation::Write) if reason == Reason::Credentials || holds_credentials(path) => "it holds credentials, or makes code run outside the sandbox; change it outside".into(),
            (Reason::Repository, _) => "the rest of a linked worktree's repository is read-only; run this outside the sandbox".into(),
            (Reason::Credentials, Operation::Read) => format!("it holds credentials. If the command may have them: {}", Grant::read(path).hint()),
            (Reason::Workspace, _) => "glassbox config set sandbox.workspace_writable true".into(),
            (_, Operation::Write) if is_too_wide(path) => "that folder is too much to open; run this outside the sandbox".into(),
            (_, Operation::Write) if is_too_wide(existing) => format!("create it, then: {}", Grant::write(path).hint()),
            (_, Operation::Write) => Grant::write(existing).hint(),
            _ if is_too_wide(path) => format!("that folder is too much to open; name what is needed in it: {}", Grant::read(&path.join("NAME")).hint()),
            _ => {
                // A tool that wants a project's manifest goes on to read its sources.
                let project = path.parent().filter(|it| routine::is_manifest(path) && !is_too_wide(it));
                Grant::read(project.unwrap_or(path)).hint()
            }
        }
    }

    /// For a folder that a command wants to make. Granting it makes it, so its parent can stay closed.
    #[cfg(target_os = "linux")]
    pub(crate) fn hint_for_folder(&self, path: &Path) -> String {
        let hint = self.hint(path, Operation::Write);
        let first = path.ancestors().take_while(|above| !above.exists()).last();
        match first.filter(|_| hint.contains(" --write ") && !path.ancestors().any(is_repository)) {
            Some(folder) => {
                let first_step =
                    if crate::granted_folders::can_make(folder) { "" } else { "create it, then: " };
                format!("{first_step}{}", Grant::write(folder).hint())
            }
            None => hint,
        }
    }
}

/// Whether or not it exists yet.
pub fn holds_credentials(path: &Path) -> bool {
    super::places::CREDENTIALS.iter().any(|name| is_in_home(path, name))
        || super::places::ROOT_CREDENTIALS.iter().any(|known| path.starts_with(known))
}

fn is_in_home(path: &Path, name: &str) -> bool {
    glassbox_model::home_dir().is_some_and(|home| path.starts_with(home.join(name)))
}

fn is_repository(folder: &Path) -> bool {
    folder.join("HEAD").is_file() && folder.join("objects").is_dir()
}
