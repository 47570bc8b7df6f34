//! Text as lines of bytes: telling it from binary, comparing it and merging it.

use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag};

/// Larger files are treated as binary.
pub const LARGEST_TEXT: u64 = 16 << 20;
/// After this a comparison settles for a correct diff that is longer than need be.
const PATIENCE: Duration = Duration::from_secs(2);

pub fn is_text(bytes: &[u8]) -> bool {
    bytes.len() as u64 <= LARGEST_TEXT && !bytes.contains(&0)
}

/// Each line with its ending. As in git, only a line feed ends one.
pub fn split(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').collect()
}

pub fn compare(old: &[&[u8]], new: &[&[u8]]) -> Vec<DiffOp> {
    similar::capture_diff_slices_deadline(
        Algorithm::Myers,
        old,
        new,
        Some(Instant::now() + PATIENCE),
    )
}

/// Lines `base` of one text, and what another has in their place.
#[derive(Debug)]
pub struct Edit {
    pub base: Range<usize>,
    pub own: Range<usize>,
}

/// Both sets of edits to `base`, or `None` if they change the same lines or one side is not text.
pub fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    merge_or_locate(base, ours, theirs, &|_| false).ok()
}

/// As [`merge`]. The error has the lines of `ours` that are in the way, counted from 0. Where both
/// sides add lines at one place, both are kept if each begins with a line that `is_heading`.
pub fn merge_or_locate(
    base: &[u8],
    ours: &[u8],
    theirs: &[u8],
    is_heading: &dyn Fn(&[u8]) -> bool,
) -> Result<Vec<u8>, Vec<Range<usize>>> {
    if ![base, ours, theirs].into_iter().all(is_text) {
        return Err(Vec::new());
    }
    let [base, ours, theirs] = [base, ours, theirs].map(split);
    let (our_edits, mut their_edits) = (edits(&base, &ours), edits(&base, &theirs));
    let mut overlaps = Vec::new();
    for our in &our_edits {
        let first = their_edits.partition_point(|their| their.base.end < our.base.start);
        let is_near = |their: &Edit| their.base.start <= our.base.end;
        let near = first..first + their_edits[first..].partition_point(is_near);
        let is_same = |their: &mut Edit| {
            their.base == our.base && theirs[their.own.clone()] == ours[our.own.clone()]
        };
        let same = their_edits.extract_if(near.clone(), is_same).count();
        let is_in_the_way = |their: &Edit| {
            let (our_lines, their_lines) = (&ours[our.own.clone()], &theirs[their.own.clone()]);
            if our.base.is_empty() && their.base == our.base {
                !(is_heading(our_lines[0]) && is_heading(their_lines[0]))
            } else if their.base.end == our.base.start {
                let orphans = |lines| would_orphan(lines, &base[their.base.clone()], their_lines);
                // Lines that were there already only go back to their old block.
                would_repeat(their_lines, our_lines)
                    || (orphans(our_lines) && !orphans(&base[our.base.clone()]))
            } else if our.base.end == their.base.start {
                would_repeat(our_lines, their_lines)
            } else {
                our.base.start < their.base.end && their.base.start < our.base.end
            }
        };
        if their_edits[near.start..near.end - same].iter().any(is_in_the_way) {
            overlaps.push(our.own.clone());
        }
    }
    if !overlaps.is_empty() {
        return Err(overlaps);
    }
    let mut all: Vec<_> = our_edits.iter().map(|it| (&it.base, &ours[it.own.clone()])).collect();
    all.extend(their_edits.iter().map(|it| (&it.base, &theirs[it.own.clone()])));
    all.sort_by_key(|(replaced, _)| (replaced.start, replaced.end));
    let (mut lines, mut at) = (Vec::<&[u8]>::new(), 0);
    for (replaced, new) in all {
        lines.extend(base[at..replaced.start].iter().chain(new));
        at = replaced.end;
    }
    lines.extend(&base[at..]);
    // A last line without an ending must not run into one that the other side added.
    let all_end =
        lines.iter().rev().skip(1).all(|line| line.ends_with(b"\n") || line.ends_with(b"\r"));
    if all_end { Ok(lines.concat()) } else { Err(Vec::new()) }
}

/// Whether `first` ends with text that `second` begins with, as when both sides put a line back.
fn would_repeat(first: &[&[u8]], second: &[&[u8]]) -> bool {
    /// Keeps two long edits from taking quadratic time.
    const MOST_LINES: usize = 200;
    let has_words = |line: &&[u8]| line.iter().any(u8::is_ascii_alphanumeric);
    (1..=first.len().min(second.len()).min(MOST_LINES))
        .any(|count| first.ends_with(&second[..count]) && second[..count].iter().any(has_words))
}

/// Whether `added` belongs to a block that `removed`, just above it, opens and `replacement` does
/// not. It would silently become part of the block before.
fn would_orphan(added: &[&[u8]], removed: &[&[u8]], replacement: &[&[u8]]) -> bool {
    let is_blank_or_comment =
        |line: &[u8]| matches!(line.trim_ascii(), [] | [b'#', ..] | [b'/', b'/', ..]);
    let is_section = |line: &[u8]| line.starts_with(b"[") && line.trim_ascii_end().ends_with(b"]");
    let indent = |line: &[u8]| line.len() - line.trim_ascii_start().len();
    let Some(first) = added.iter().find(|line| !is_blank_or_comment(line)) else { return false };
    let opens_its_block = |line: &&[u8]| {
        (is_section(line) && !is_section(first))
            || (!is_blank_or_comment(line) && indent(line) < indent(first))
    };
    removed.iter().any(opens_its_block) && !replacement.iter().any(opens_its_block)
}

/// In order, and with unchanged lines between any two.
pub fn edits(base: &[&[u8]], own: &[&[u8]]) -> Vec<Edit> {
    let (mut edits, mut at) = (Vec::<Edit>::new(), (0, 0));
    for op in compare(base, own) {
        let end = (at.0 + op.old_range().len(), at.1 + op.new_range().len());
        match edits.last_mut() {
            _ if op.tag() == DiffTag::Equal => {}
            Some(last) if last.base.end == at.0 => (last.base.end, last.own.end) = end,
            _ => edits.push(Edit { base: at.0..end.0, own: at.1..end.1 }),
        }
        at = end;
    }
    edits
}

/// The places of the lines that no edit touches.
pub fn equal_pairs(base: &[&[u8]], own: &[&[u8]]) -> Vec<(usize, usize)> {
    let (mut pairs, mut at) = (Vec::new(), (0, 0));
    for edit in edits(base, own) {
        pairs.extend((at.0..edit.base.start).zip(at.1..));
        at = (edit.base.end, edit.own.end);
    }
    pairs.extend((at.0..base.len()).zip(at.1..));
    pairs
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use rand::rngs::SmallRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn lines_are_never_glued_together() {
        assert_eq!(merge(b"a\nb\nc\n", b"a\nb\nc\nmine\n", b"a\nb\nc"), None);
    }

    #[test]
    fn whatever_git_merges_is_merged_the_same() {
        let scratch = tempfile::tempdir().unwrap();
        let mut random = SmallRng::seed_from_u64(1);
        let mut merged = 0;
        for _ in 0..100 {
            let base: Vec<String> = (0..12).map(|n| format!("line {n}\r\n")).collect();
            let mut edited = |mark: &str| {
                let (mut lines, at) = (base.clone(), random.random_range(0..11));
                let added = (0..random.random_range(0..3)).map(|n| format!("{mark} {n}\n"));
                lines.splice(
                    at..at + random.random_range(0..3).min(12 - at),
                    added.collect::<Vec<_>>(),
                );
                lines.concat()
            };
            let sides = [edited("ours"), base.concat(), edited("theirs")];
            let files = ["ours", "base", "theirs"].map(|name| scratch.path().join(name));
            files.iter().zip(&sides).for_each(|(file, text)| std::fs::write(file, text).unwrap());
            let mut git = Command::new("git");
            git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(&scratch);
            let by_git = git.args(["merge-file", "-p"]).args(&files).output().unwrap();
            if by_git.status.success() {
                let [ours, base, theirs] = sides.each_ref().map(|text| text.as_bytes());
                assert_eq!(merge(base, ours, theirs), Some(by_git.stdout));
                merged += 1;
            }
        }
        assert!(merged > 30);
    }

    #[test]
    fn edits_to_neighbouring_lines_merge_unless_their_order_is_open() {
        let merged = |ours: &str, theirs: &str| {
            merge(b"a\nb\n", ours.as_bytes(), theirs.as_bytes())
                .map(|it| String::from_utf8(it).unwrap())
        };
        assert_eq!(merged("A\nb\n", "a\nB\n").unwrap(), "A\nB\n");
        assert_eq!(merged("a\nb\nmine\n", "a\n").unwrap(), "a\nmine\n");
        assert_eq!(merged("a\nmine\nb\n", "a\nB\n").unwrap(), "a\nmine\nB\n");
        assert_eq!(merged("a\nmine\nb\n", "a\ntheirs\nb\n"), None);
        assert_eq!(merged("a\nmine\nb\n", ""), None);
    }

    #[test]
    fn a_line_is_not_left_behind_by_the_block_that_it_was_added_to() {
        let undone = |old: &str, added: &str, mine: &str| {
            let [base, ours] = [format!("{old}{added}"), format!("{old}{added}{mine}")];
            merge(base.as_bytes(), ours.as_bytes(), old.as_bytes())
                .map(|it| String::from_utf8(it).unwrap())
        };
        assert_eq!(undone("[a]\nx = 1\n", "\n[b]\ny = 2\n", "z = 3\n"), None);
        assert_eq!(undone("a:\n  x: 1\n", "b:\n  y: 2\n", "  z: 3\n"), None);
        assert_eq!(undone("[a]\n", "y = 2\n", "z = 3\n").unwrap(), "[a]\nz = 3\n");
        assert_eq!(undone("[a]\n", "[b]\ny = 2\n", "\n[c]\n").unwrap(), "[a]\n\n[c]\n");
        assert_eq!(undone("a:\n", "b:\n  y: 2\n", "c: 3\n").unwrap(), "a:\nc: 3\n");
        assert_eq!(undone("[a]\n", "[b]\n", "# mine\n[c]\n").unwrap(), "[a]\n# mine\n[c]\n");
        assert_eq!(undone("a:\n", "# note\n", "  x: 1\n").unwrap(), "a:\n  x: 1\n");
        assert_eq!(
            merge(b"a:\nb:\n  y\n\nc:\n", b"a:\nb:\n  y\n  mine\nc:\n", b"a:\n\nc:\n"),
            None
        );
        assert_eq!(merge(b"a:\nb:\n  x\n", b"a:\nb:\n  X\n", b"a:\n  x\n").unwrap(), b"a:\n  X\n");
        let renamed =
            merge(b"def new():\n  a\n", b"def new():\n  mine\n  a\n", b"def old():\n  a\n");
        assert_eq!(renamed.unwrap(), b"def old():\n  mine\n  a\n");
    }

    #[test]
    fn edits_to_one_line_do_not_merge() {
        assert_eq!(merge(b"a\nb\n", b"a\nmine\n", b"a\nold\n"), None);
    }
}
