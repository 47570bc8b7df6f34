//! Where the names and values of a `.env` file lie.
//!
//! Masking has to keep every other byte, and to find a value that any loader would. The crates for
//! these files give no positions, or drop lines that Node's and Python's loaders accept.

use std::ops::Range;

/// Within one value. With no limit, a file of unclosed quotes would take quadratic time.
const MOST_QUOTES: usize = 500;

#[derive(Debug, PartialEq)]
pub struct Assignment<'t> {
    pub name: &'t str,
    /// Without its quotes, or a comment after it.
    pub value: Range<usize>,
    pub is_in_double_quotes: bool,
    pub is_comment: bool,
}

/// The bytes as text with the same positions, whatever their encoding.
pub fn as_ascii(bytes: &[u8]) -> String {
    bytes.iter().map(|&byte| if byte.is_ascii() { byte as char } else { '?' }).collect()
}

/// Also those that are commented out, since an old key is still a key. `text` is ASCII.
pub fn assignments(text: &str) -> Vec<Assignment<'_>> {
    let (mut all, mut at) = (Vec::new(), 0);
    while at < text.len() {
        let found = assignment_at(text, at);
        at = found.as_ref().map_or(at, |it| it.value.end);
        at += text[at..].find(['\n', '\r']).map_or(text.len(), |end| end + 1);
        all.extend(found);
    }
    all
}

fn assignment_at(text: &str, start: usize) -> Option<Assignment<'_>> {
    let line = text[start..].split(['\n', '\r']).next()?;
    // A byte-order mark has become question marks.
    let bare = line.trim_start_matches(['?', ' ', '\t']);
    let is_comment = bare.starts_with('#');
    let bare = bare.trim_start_matches(['#', ' ', '\t']);
    let bare = bare
        .strip_prefix("export")
        .filter(|it| it.starts_with([' ', '\t']))
        .unwrap_or(bare)
        .trim_start();
    let is_of_name = |it: char| it.is_ascii_alphanumeric() || "_.-".contains(it);
    let (name, rest) = bare.split_at(bare.find(|it| !is_of_name(it)).filter(|end| *end > 0)?);
    let rest =
        rest.trim_start().strip_prefix('=').or(rest.strip_prefix(": ").filter(|_| !is_comment))?;
    let rest = rest.trim_start();
    let from = start + line.len() - rest.len();

    let quote = rest.chars().next().filter(|it| ['"', '\'', '`'].contains(it));
    let within = if is_comment { rest } else { &text[from..] };
    let value = match (quote.and_then(|quote| closing(within, quote)), pem_length(within)) {
        (Some(end), _) => from + 1..from + end,
        (None, Some(length)) => from..from + length,
        (None, None) => {
            let before_comment =
                rest.split(" #").flat_map(|it| it.split("\t#")).next().unwrap_or(rest);
            let length = if rest.starts_with("# ") { 0 } else { before_comment.trim_end().len() };
            from..from + length
        }
    };
    let is_in_double_quotes = quote == Some('"') && value.start > from;
    Some(Assignment { name, value, is_in_double_quotes, is_comment })
}

/// Of a key that `text` starts with, which was pasted without quotes.
fn pem_length(text: &str) -> Option<usize> {
    let dashes = text.strip_prefix("-----BEGIN ").map(|_| text.match_indices("-----"))?;
    let (end, last) = dashes.clone().zip(dashes.skip(1)).nth(2)?;
    text[end.0..].starts_with("-----END ").then_some(last.0 + last.1.len())
}

/// Of the quote that `text` starts with: the next one that ends its line, but for a comment.
fn closing(text: &str, quote: char) -> Option<usize> {
    let ends_line = |at: &usize| {
        let after = text[at + 1..].trim_start_matches([' ', '\t', ';', ',']);
        after.is_empty() || after.starts_with(['\n', '\r', '#'])
    };
    let next =
        text.match_indices(quote).skip(1).take(MOST_QUOTES).map(|it| it.0).find(ends_line)?;
    // If that is a later assignment's, this one was never closed.
    let is_assignment = |line: &str| line.contains(&format!("={quote}"));
    (!text[..next].lines().skip(1).any(is_assignment)).then_some(next)
}

/// What a loader makes of a value in double quotes.
pub fn unescaped(value: &[u8]) -> Vec<u8> {
    let (mut bytes, mut plain) = (value.iter().copied().peekable(), Vec::new());
    while let Some(byte) = bytes.next() {
        plain.push(match bytes.next_if(|next| byte == b'\\' && b"n\"\\$".contains(next)) {
            Some(b'n') => b'\n',
            escaped => escaped.unwrap_or(byte),
        });
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_found_as_people_write_them() {
        let text = as_ascii(
            "\u{feff}A=one\r\nexport B = 'two # 2' # note\n# C=three\nD=\"four\nE=\\\"4\\\"\"\n\
             F=five six # note\nG=\nH: seven\nI=\"open\nJ=\"ten\"\nK=a#b\n\
             L=-----BEGIN KEY-----\nAb==\n-----END KEY-----\n# Note: not one"
                .as_bytes(),
        );
        let found: Vec<_> =
            assignments(&text).into_iter().map(|it| (it.name, &text[it.value])).collect();
        #[rustfmt::skip]
        assert_eq!(found, [
            ("A", "one"), ("B", "two # 2"), ("C", "three"), ("D", "four\nE=\\\"4\\\""), ("F", "five six"),
            ("G", ""), ("H", "seven"), ("I", "\"open"), ("J", "ten"), ("K", "a#b"),
            ("L", "-----BEGIN KEY-----\nAb==\n-----END KEY-----"),
        ]);
    }
}
