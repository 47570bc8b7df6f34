//! Git's index.
//!
//! Editors and shell prompts rewrite it all day, so the two questions that every capture may have
//! to ask of it are answered from its bytes. All others go to git.

use std::collections::{BTreeMap, HashSet};

use glassbox_model::RelPath;

use super::scratch::{GitError, Scratch};

/// Follows an entry that `git add -N` made, which otherwise looks like an empty file's.
pub const ONLY_INTENDED: &str = " intended";

/// For each path, `MODE OBJECT STAGE` of each of its stages.
pub type Entries = BTreeMap<RelPath, Vec<String>>;

pub fn is_part(name: &[u8]) -> bool {
    name == b"index" || name.starts_with(b"sharedindex.")
}

pub fn entries(scratch: &Scratch) -> Result<Entries, GitError> {
    let mut entries = Entries::new();
    for line in scratch.run(&["ls-files", "--stage", "-z"], &[])?.split(|byte| *byte == 0) {
        let mut fields = line.splitn(2, |byte| *byte == b'\t');
        if let Some((stage, path)) = fields.next().zip(fields.next().and_then(RelPath::new)) {
            entries.entry(path).or_default().push(String::from_utf8_lossy(stage).into());
        }
    }
    Ok(entries)
}

/// As [`entries`], with [`ONLY_INTENDED`] where that holds.
pub fn marked_entries(scratch: &Scratch) -> Result<Entries, GitError> {
    let mut entries = entries(scratch)?;
    let empty_tree = scratch.text(&["hash-object", "-t", "tree", "--stdin"], &[])?;
    let added =
        ["diff-index", "--cached", "--ita-invisible-in-index", "--name-only", "-z", &empty_tree];
    let added = scratch.run(&added, &[])?;
    let added: HashSet<_> = added.split(|byte| *byte == 0).collect();
    for (path, stages) in &mut entries {
        if let [only] = &mut stages[..]
            && !added.contains(path.as_bytes())
        {
            *only += ONLY_INTENDED;
        }
    }
    Ok(entries)
}

/// False only if no path in it holds `part`. Version 4 shortens paths, and a split index lacks some.
pub fn may_mention(index: &[u8], part: &[u8]) -> bool {
    let has = |bytes: &[u8]| memchr::memmem::find(index, bytes).is_some();
    index.starts_with(b"DIRC\0\0\0\x04") || has(part) || has(b"link\0\0")
}

/// Bytes of cached `stat` at the start of an entry. The mode is among them.
const STAT_SIZE: usize = 40;
const MODE: std::ops::Range<usize> = 24..28;
const HAS_EXTENDED_FLAGS: u8 = 0x40;

/// Whether two index files stage the same things. One that cannot be read stages something else.
pub fn stage_the_same(one: &[u8], other: &[u8]) -> bool {
    // The file does not say whether its object names are SHA-1 or SHA-256.
    [20, 32]
        .into_iter()
        .any(|hash| staged(one, hash).is_some_and(|a| Some(a) == staged(other, hash)))
}

/// Every entry without its cached `stat`.
fn staged(index: &[u8], hash_size: usize) -> Option<Vec<u8>> {
    let (version, rest) = index.strip_prefix(b"DIRC")?.split_first_chunk::<4>()?;
    let (count, mut rest) = rest.split_first_chunk::<4>()?;
    let compresses_names = u32::from_be_bytes(*version) == 4;
    let mut staged = Vec::new();
    for _ in 0..u32::from_be_bytes(*count) {
        let flags = STAT_SIZE + hash_size;
        let mut name = flags + if rest.get(flags)? & HAS_EXTENDED_FLAGS == 0 { 2 } else { 4 };
        if compresses_names {
            name += 1 + rest.get(name..)?.iter().position(|byte| byte & 0x80 == 0)?;
        }
        let end = name + 1 + rest.get(name..)?.iter().position(|&byte| byte == 0)?;
        staged.extend(rest[MODE].iter().chain(&rest[STAT_SIZE..end]));
        rest = rest.get(if compresses_names { end } else { end.next_multiple_of(8) }..)?;
    }
    // What follows is the checksum or an extension's name. If not, the hash size was wrong.
    (rest.len() == hash_size || rest.get(..4)?.iter().all(u8::is_ascii_alphabetic))
        .then_some(staged)
}
