//! Reads just enough of git's index to tell staging from a refresh of its cached file times.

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
