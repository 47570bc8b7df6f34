//! Changes as a patch in git's format.

use std::io::Write;

use glassbox_model::RelPath;
use sha1::{Digest as _, Sha1};
use similar::DiffTag;
use similar::udiff::UnifiedHunkHeader;

use crate::{Change, Node, Store, StoreError, git, lines};

const CONTEXT: usize = 3;

#[derive(Default)]
pub struct Patch {
    pub text: Vec<u8>,
    pub lines_added: usize,
    pub lines_removed: usize,
    /// Paths with a change for which the text has only a note.
    pub unshown: Vec<RelPath>,
    pub files: Vec<FileStat>,
}

pub struct FileStat {
    pub path: RelPath,
    pub lines_added: usize,
    pub lines_removed: usize,
}

pub struct Style<'s> {
    /// Include what `git apply` needs and a reader does not: modes, and binary content.
    pub for_git: bool,
    /// Applied to each whole text before it is cut into hunks. Binary content is then left out.
    pub redact: Option<&'s dyn Fn(Vec<u8>) -> Vec<u8>>,
}

struct Side {
    mode: &'static str,
    bytes: Vec<u8>,
}

impl Patch {
    /// Adds one path's changes. Folders and git's own files are passed over, but a reader is shown
    /// its configuration and hooks.
    pub fn add(&mut self, store: &Store, run: &[Change], style: &Style) -> Result<(), StoreError> {
        let (length, added, removed) = (self.text.len(), self.lines_added, self.lines_removed);
        self.add_run(store, run, style)?;
        if let Some(change) = run.first().filter(|_| self.text.len() > length) {
            self.files.push(FileStat {
                path: change.path.clone(),
                lines_added: self.lines_added - added,
                lines_removed: self.lines_removed - removed,
            });
        }
        Ok(())
    }

    fn add_run(&mut self, store: &Store, run: &[Change], style: &Style) -> Result<(), StoreError> {
        let is_shown = |path: &RelPath| {
            !git::is_inside(path) || (!style.for_git && git::is_config_or_hook(path))
        };
        let Some((change, later)) = run.split_first().filter(|(first, _)| is_shown(&first.path))
        else {
            return Ok(());
        };
        let nodes = || run.iter().flat_map(|change| [&change.before, &change.after]);
        let why = match nodes().find_map(Node::omission) {
            Some(why) => Some(format!("was not captured ({why})")),
            None if run.iter().all(Change::is_of_folder) => None,
            None if style.for_git && change.path.is_outside() => {
                Some("lies outside the workspace".into())
            }
            None if nodes().filter_map(Node::content).any(|it| !store.has(it.id)) => {
                Some("is no longer in the store".into())
            }
            None => None,
        };
        if let Some(why) = why {
            self.add_note(&change.path, self.text.len(), &why, style);
            return Ok(());
        }
        let side = |node: &Node| -> Result<_, StoreError> {
            let (mode, bytes) = match node {
                Node::File { content, meta, .. } if meta.mode & 0o100 == 0 => {
                    ("100644", store.read(*content)?)
                }
                Node::File { content, .. } => ("100755", store.read(*content)?),
                Node::Symlink { target, .. } => ("120000", target.clone()),
                _ => return Ok(None),
            };
            Ok(Some(Side { mode, bytes }))
        };
        let mut new = side(&change.after)?;
        // Someone else came between these changes. Their edits are left out where they can be.
        for next in later {
            let (base, mut latest) = (side(&next.before)?, side(&next.after)?);
            if let (Some(base), Some(ours), Some(theirs)) = (&base, &new, &mut latest)
                && let Some(merged) = lines::merge(&base.bytes, &ours.bytes, &theirs.bytes)
            {
                theirs.bytes = merged;
            }
            new = latest;
        }
        let old = side(&change.before)?;
        self.add_filtered(&change.path, old, new, style).map_err(StoreError::Stream)
    }

    fn add_filtered(
        &mut self,
        path: &RelPath,
        old: Option<Side>,
        new: Option<Side>,
        style: &Style,
    ) -> std::io::Result<()> {
        let text = |side: &Option<Side>| {
            side.as_ref().filter(|side| lines::is_text(&side.bytes)).map(|side| side.bytes.clone())
        };
        let is_binary = [&old, &new].into_iter().flatten().any(|it| !lines::is_text(&it.bytes));
        if is_binary && style.for_git && style.redact.is_some() {
            self.add_note(path, self.text.len(), "is binary, and cannot be redacted", style);
            return Ok(());
        }
        let filtered = |side: Side| match style.redact.filter(|_| lines::is_text(&side.bytes)) {
            Some(redact) => Side { bytes: redact(side.bytes), ..side },
            None => side,
        };
        let (exact, start) = (text(&old).zip(text(&new)), self.text.len());
        let (old, new) = (old.map(filtered), new.map(filtered));
        match (&old, &new) {
            (None, None) => {}
            // Git spells a change of type as a deletion and a creation.
            (Some(a), Some(b)) if a.mode[..2] != b.mode[..2] => {
                self.add_file(path, Some(a), None, style)?;
                self.add_file(path, None, Some(b), style)?;
            }
            _ => self.add_file(path, old.as_ref(), new.as_ref(), style)?,
        }
        if let (Some((before, after)), Some(old), Some(new)) = (exact, old, new)
            && hides_a_change([&before[..], &after[..]], [&old.bytes[..], &new.bytes[..]])
        {
            self.add_note(path, start, "is redacted", style);
        }
        Ok(())
    }

    /// Adds a line that `git apply` passes over. The path's part of the text begins at `start`.
    fn add_note(&mut self, path: &RelPath, start: usize, why: &str, style: &Style) {
        // Git refuses a header with no change under it.
        if self.text.len() == start && !style.for_git {
            let header = format!("diff --git {} {}\n", quote("a/", path), quote("b/", path));
            self.text.extend(header.as_bytes());
        }
        let note = format!("Not shown: a change to {} that {why}\n", quote("", path));
        self.text.extend(note.as_bytes());
        self.unshown.push(path.clone());
    }

    fn add_file(
        &mut self,
        path: &RelPath,
        old: Option<&Side>,
        new: Option<&Side>,
        style: &Style,
    ) -> std::io::Result<()> {
        let [before, after] = [old, new].map(|side| side.map_or(&[][..], |side| &side.bytes));
        let modes = match (old, new) {
            (None, Some(new)) => format!("new file mode {}\n", new.mode),
            (Some(old), None) => format!("deleted file mode {}\n", old.mode),
            (Some(old), Some(new)) if old.mode != new.mode => {
                format!("old mode {}\nnew mode {}\n", old.mode, new.mode)
            }
            _ if before == after => return Ok(()),
            _ => String::new(),
        };
        let (a, b) = (quote("a/", path), quote("b/", path));
        if style.for_git || before == after {
            write!(self.text, "diff --git {a} {b}\n{modes}")?;
        }
        let [a, b] =
            [(old, a), (new, b)].map(|(side, name)| side.map_or("/dev/null".into(), |_| name));
        if before == after {
            Ok(())
        } else if lines::is_text(before) && lines::is_text(after) {
            // The tab tells where a name with spaces ends.
            let tab = |name: &str| if name.contains(' ') { "\t" } else { "" };
            write!(self.text, "--- {a}{}\n+++ {b}{}\n", tab(&a), tab(&b))?;
            self.add_hunks(&lines::split(before), &lines::split(after))
        } else if style.for_git {
            write!(
                self.text,
                "index {}..{}\nGIT binary patch\n",
                object_name(old),
                object_name(new)
            )?;
            // The second one lets the patch be applied in reverse.
            self.add_literal(after).and_then(|()| self.add_literal(before))
        } else {
            writeln!(self.text, "Binary files {a} and {b} differ")
        }
    }

    fn add_hunks(&mut self, old: &[&[u8]], new: &[&[u8]]) -> std::io::Result<()> {
        for hunk in similar::group_diff_ops(lines::compare(old, new), CONTEXT) {
            writeln!(self.text, "{}", UnifiedHunkHeader::new(&hunk))?;
            for (tag, in_old, in_new) in hunk.iter().map(|op| op.as_tag_tuple()) {
                if tag == DiffTag::Equal {
                    self.add_lines(b' ', &old[in_old]);
                } else {
                    self.lines_removed += in_old.len();
                    self.lines_added += in_new.len();
                    self.add_lines(b'-', &old[in_old]);
                    self.add_lines(b'+', &new[in_new]);
                }
            }
        }
        Ok(())
    }

    fn add_lines(&mut self, sign: u8, lines: &[&[u8]]) {
        for line in lines {
            self.text.push(sign);
            self.text.extend(*line);
            if !line.ends_with(b"\n") {
                self.text.extend(b"\n\\ No newline at end of file\n");
            }
        }
    }

    /// Deflated, in base 85, each line led by a letter for its length.
    fn add_literal(&mut self, bytes: &[u8]) -> std::io::Result<()> {
        const DIGITS: &[u8; 85] =
            b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
        writeln!(self.text, "literal {}", bytes.len())?;
        for line in miniz_oxide::deflate::compress_to_vec_zlib(bytes, 1).chunks(52) {
            self.text.push(DIGITS[9 + line.len()]);
            for group in line.chunks(4) {
                let number =
                    (0..4).fold(0, |n: u32, at| n << 8 | u32::from(*group.get(at).unwrap_or(&0)));
                self.text.extend(
                    (0..5).rev().map(|power| DIGITS[(number / 85_u32.pow(power) % 85) as usize]),
                );
            }
            self.text.push(b'\n');
        }
        writeln!(self.text)
    }
}

/// Whether filtering an old and a new text has made lines alike that were not.
fn hides_a_change(exact: [&[u8]; 2], filtered: [&[u8]; 2]) -> bool {
    // A secret of many lines becomes one, so adding or removing it lowers only one of the counts.
    let changed_lines = |[old, new]: [&[u8]; 2]| {
        let (old, new) = (lines::split(old), lines::split(new));
        let same = lines::compare(&old, &new).into_iter().filter(|op| op.tag() == DiffTag::Equal);
        let same: usize = same.map(|op| op.old_range().len()).sum();
        [old.len() - same, new.len() - same]
    };
    if filtered[0] == filtered[1] {
        return exact[0] != exact[1];
    }
    exact != filtered
        && changed_lines(filtered)
            .into_iter()
            .zip(changed_lines(exact))
            .all(|(shown, all)| shown < all)
}

fn object_name(side: Option<&Side>) -> String {
    side.map_or("0".repeat(40), |side| {
        let header = format!("blob {}\0", side.bytes.len());
        hex::encode(Sha1::new().chain_update(header).chain_update(&side.bytes).finalize())
    })
}

/// Quotes a name as git does when `core.quotePath` is off.
fn quote(prefix: &str, path: &RelPath) -> String {
    let prefix = if path.is_outside() { "" } else { prefix };
    let is_plain = |name: &&str| !name.contains(|c: char| c.is_control() || c == '"' || c == '\\');
    if let Some(name) = std::str::from_utf8(path.as_bytes()).ok().filter(is_plain) {
        return format!("{prefix}{name}");
    }
    let escape = |&byte: &u8| match byte {
        b'"' | b'\\' => format!("\\{}", byte as char),
        b' '..=b'~' => (byte as char).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{prefix}{}\"", path.as_bytes().iter().map(escape).collect::<String>())
}
