//! What git makes of a `.env` file.

use std::path::Path;

use crate::host_tools::HostTools;

pub fn is_in_a_repository(file: &Path) -> bool {
    file.ancestors().skip(1).any(|above| above.join(".git").exists())
}

/// What git's index has of the file, unless that is empty.
pub fn staged(tools: &HostTools, file: &Path) -> Option<Vec<u8>> {
    ask(tools, &["cat-file", "blob"], ":./", file)
}

pub fn is_ignored(tools: &HostTools, file: &Path) -> bool {
    ask(tools, &["check-ignore", "--no-index", "--"], "", file).is_some()
}

pub fn is_tracked(tools: &HostTools, file: &Path) -> bool {
    ask(tools, &["--literal-pathspecs", "ls-files", "--"], "", file).is_some()
}

/// The last argument is the file's name, after `prefix`. `None` if git prints nothing.
fn ask(tools: &HostTools, command: &[&str], prefix: &str, file: &Path) -> Option<Vec<u8>> {
    let folder = file.parent().filter(|_| is_in_a_repository(file))?;
    let name = format!("{prefix}{}", file.file_name()?.to_str()?);
    let mut git = tools.command("git")?;
    git.args(["-c", "core.fsmonitor="]).args(command).arg(name).current_dir(folder);
    // A partial clone fetches what it lacks, by any program that its settings name. They can
    // overrule `protocol.allow`, but not this.
    git.env("GIT_ALLOW_PROTOCOL", "");
    HostTools::run(&mut git, &[]).filter(|it| !it.is_empty())
}
