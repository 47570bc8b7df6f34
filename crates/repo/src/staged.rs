//! Taking out of git's index a version of a protected file that only a repair put there.
//!
//! To git, putting back a pulled version is an edit, and `git add -A` stages it. Once the person has
//! accepted the pulled version, their own next commit would revert it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use glassbox_model::RelPath;
use glassbox_sandbox::HostTools;

use crate::{FileVersion, Project};

/// Unstages `path` if the index has its `old` version and `HEAD` has the `accepted` one.
pub fn unstage_revert(
    project: &Project,
    path: &RelPath,
    old: &FileVersion,
    accepted: &FileVersion,
) {
    let tools = HostTools::outside(|folder| !project.git.folders.iter().any(|it| it == folder));
    let git_without = |filters: &[&[u8]], words: &str, last: &[u8], input: &[u8]| {
        let mut command = tools.command("git")?;
        // Nothing that the repository names is run.
        for setting in filters {
            command.arg("-c").arg(OsStr::from_bytes(&[setting, &b"="[..]].concat()));
        }
        command.args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"]);
        command.args(["--literal-pathspecs", "--git-dir=.git"]).env("GIT_ALLOW_PROTOCOL", "");
        command.args(words.split(' ')).arg(OsStr::from_bytes(last));
        HostTools::run(command.current_dir(&**project.workspace.root()), input)
    };
    // When git writes its index, it passes files that have just changed through their filters.
    let listed = git_without(&[], "config -z --name-only --get-regexp", br"^filter\.", &[]);
    let filters = listed.iter().flat_map(|all| all.split(|byte| *byte == 0));
    let filters: Vec<_> = filters.filter(|setting| !setting.is_empty()).collect();
    // `-c` cannot switch such a one off.
    if filters.iter().any(|setting| setting.contains(&b'=')) {
        return;
    }
    let git = |words, last: &[u8], input: &[u8]| git_without(&filters, words, last, input);
    let name = path.as_bytes();
    let blob = |place: &[u8]| git("cat-file blob", &[place, name].concat(), &[]);
    let (staged, committed) = (blob(b":0:"), blob(b"HEAD:"));
    let is_revert = staged != committed
        && is_stored_as(old, staged.as_deref())
        && is_stored_as(accepted, committed.as_deref());
    if !is_revert || git("ls-files --unmerged --", name, &[]) != Some(Vec::new()) {
        return;
    }
    // If git is busy, the sandbox still refuses a commit that would revert the file.
    match git("ls-tree -z HEAD --", name, &[]) {
        Some(entry) if entry.is_empty() => git("update-index --force-remove --", name, &[]),
        Some(entry) => git("update-index -z", b"--index-info", &entry),
        None => None,
    };
}

/// Git may have converted its line ends.
fn is_stored_as(version: &FileVersion, blob: Option<&[u8]>) -> bool {
    let without_returns =
        |bytes: &[u8]| Vec::from_iter(bytes.iter().copied().filter(|it| *it != b'\r'));
    let bytes = match version {
        FileVersion::Absent => None,
        FileVersion::File { bytes, .. } | FileVersion::Link(bytes) => Some(&bytes[..]),
    };
    bytes.map(without_returns) == blob.map(without_returns)
}
