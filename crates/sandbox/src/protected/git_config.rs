//! Taking newly added settings that are not known to be harmless out of a git configuration.
//!
//! Only plainly written lines are understood. Any other new line is dropped, so git can never find
//! a setting where this reader saw none.

use std::collections::HashSet;
use std::path::Path;

use glassbox_triage::redact;

use super::entry::{Entry, LARGEST_FILE};
use super::git_keys::is_harmless_git_setting;

/// A line, with its continuation lines, and the header under which it stands.
struct Line<'l> {
    header: &'l [u8],
    text: &'l [u8],
}

impl Line<'_> {
    fn name(&self) -> &[u8] {
        self.text.split(|byte| *byte == b'=').next().unwrap_or_default().trim_ascii()
    }

    fn sets_the_same_as(&self, other: &Line) -> bool {
        self.header == other.header && self.name().eq_ignore_ascii_case(other.name())
    }
}

/// `None` if there is nothing to take out. `in_workspace` tells whether a path stays inside it.
pub fn cleaned(
    before: &[u8],
    after: &[u8],
    in_workspace: impl Fn(&str) -> bool,
) -> Option<Vec<u8>> {
    let known: HashSet<_> =
        lines(before).map(|line| (line.header, line.text.trim_ascii())).collect();
    let is_harmless = |line: &Line| {
        let text = std::str::from_utf8(line.text.trim_ascii())
            .ok()
            .filter(|text| !text.contains(['\n', '\r']) && !text.ends_with('\\'))?;
        if text.is_empty() || text.starts_with(['#', ';']) {
            return Some(true);
        }
        let section = section(line.header)?;
        let (name, value) = text.split_once('=').unwrap_or((text, "true"));
        let (key, value) = (
            format!("{section}.{}", name.trim().to_lowercase()),
            value.trim().replace(['"', '\\'], ""),
        );
        let is_name = name.trim().bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        Some(
            text.starts_with('[')
                || (is_name
                    && (is_harmless_git_setting(&key, &value)
                        || (key == "core.worktree" && in_workspace(&value)))),
        )
    };
    let present: HashSet<_> = lines(after).map(|it| (it.header, it.text.trim_ascii())).collect();
    let mut gone: Vec<_> =
        lines(before).filter(|it| !present.contains(&(it.header, it.text.trim_ascii()))).collect();
    let mut kept = Vec::new();
    for line in lines(after) {
        if known.contains(&(line.header, line.text.trim_ascii()))
            || is_harmless(&line) == Some(true)
        {
            kept.extend(line.text);
            continue;
        }
        // The person's own value, which this line was to replace.
        for old in gone.extract_if(.., |old| old.sets_the_same_as(&line)) {
            kept.extend([old.text.trim_ascii_end(), b"\n"].concat());
        }
    }
    (kept != after).then_some(kept)
}

/// For a configuration that has been put right: the names of the settings that `removed` had besides.
pub fn lost_git_settings(path: &Path, removed: &Entry) -> Option<String> {
    let now = Entry::read(path, LARGEST_FILE).ok().filter(|_| path.ends_with("config"))?;
    let kept: HashSet<_> = lines(now.bytes()).map(|line| (line.header, line.text)).collect();
    let lost = lines(removed.bytes()).filter(|line| !kept.contains(&(line.header, line.text)));
    let name_of = |line: Line| {
        let (name, _) = str::from_utf8(line.text).ok()?.split_once('=')?;
        Some(format!("{}.{}", section(line.header)?, name.trim()))
    };
    let names = lost.filter_map(name_of).take(5).collect::<Vec<_>>().join(", ");
    (!names.is_empty()).then(|| redact(&format!("git's configuration was not given {names}")))
}

fn lines(config: &[u8]) -> impl Iterator<Item = Line<'_>> {
    let (mut rest, mut header) = (config, &b""[..]);
    std::iter::from_fn(move || {
        let is_end = |at: usize| {
            rest[at] == b'\n'
                && !rest[..at].strip_suffix(b"\r").unwrap_or(&rest[..at]).ends_with(b"\\")
        };
        let (text, after) =
            rest.split_at((0..rest.len()).find(|&at| is_end(at)).map_or(rest.len(), |at| at + 1));
        rest = after;
        if text.trim_ascii().starts_with(b"[") {
            header = text.trim_ascii();
        }
        (!text.is_empty()).then_some(Line { header, text })
    })
}

/// `core` for `[Core]`, and `remote.origin` for `[remote "origin"]`.
fn section(header: &[u8]) -> Option<String> {
    let inside = std::str::from_utf8(header).ok()?.strip_prefix('[')?.strip_suffix(']')?;
    let (name, subsection) =
        inside.split_once(' ').map_or((inside, None), |(name, quoted)| (name, Some(quoted)));
    let name = Some(name.to_lowercase())
        .filter(|name| name.bytes().all(|byte| byte.is_ascii_alphanumeric()))?;
    let Some(quoted) = subsection else { return Some(name) };
    let subsection =
        quoted.strip_prefix('"')?.strip_suffix('"').filter(|text| !text.contains(['"', '\\']))?;
    Some(format!("{name}.{subsection}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const BEFORE: &str = "[core]\n\tpager = mine\n";

    fn clean(added: &str) -> Option<String> {
        let cleaned = cleaned(BEFORE.as_bytes(), format!("{BEFORE}{added}").as_bytes(), |_| false)?;
        Some(String::from_utf8(cleaned).unwrap().strip_prefix(BEFORE).unwrap().into())
    }

    #[test]
    fn harmless_settings_and_the_users_own_stay() {
        assert_eq!(
            clean("[remote \"origin\"]\n\turl = ../x\n# note\n[branch \"a.b\"]\n\tmerge = m\n"),
            None
        );
    }

    #[test]
    fn no_spelling_slips_a_program_in() {
        for added in [
            "\tFSMonitor = x\n",
            "[user] [core] fsmonitor = x\n",
            "[core] fsmonitor = x ]\n",
            "\tbare = false # \\\n\tfsmonitor = x\n",
            "# \\\nfsmonitor = x\n",
            "[remote \"a\"] vcs = x ; \"]\n",
            "[remote.a]\n\tvcs = x\n",
            "\tworktree = /elsewhere\n",
        ] {
            assert_eq!(clean(added).as_deref(), Some(""), "{added}");
        }
        assert_eq!(clean("[alias]\n\tpager = mine\n").as_deref(), Some("[alias]\n"));
    }
}
