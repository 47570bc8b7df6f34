//! Turning bytes and numbers into text for people.

use std::borrow::Cow;
use std::fmt::Write;

/// The bytes as text, with each byte that is not UTF-8 written as `\xNN`.
pub fn from_bytes(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = std::str::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    text.into()
}

/// A file's text, without any byte-order mark. Bytes that are not UTF-8 are replaced.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode_with_bom_removal(bytes).0
}

/// As [`decode`], but also for UTF-16 with a byte-order mark, as PowerShell writes it.
pub fn decode_any(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// At most `limit` characters, the last an ellipsis if any were cut.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    let mut rest = text.char_indices().skip(limit.saturating_sub(1));
    match (rest.next(), rest.next()) {
        (Some((end, _)), Some(_)) => format!("{}…", &text[..end]).into(),
        _ => text.into(),
    }
}

/// Control characters, and those that break a line or reverse the direction of what follows.
pub fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// On one line, with everything that a terminal could act on written as an escape.
pub fn safe(text: impl std::fmt::Display) -> String {
    text.to_string()
        .chars()
        .flat_map(|c| if is_unsafe(c) { c.escape_default().collect() } else { vec![c] })
        .collect()
}

pub fn first_line(text: &str) -> &str {
    text.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or("(empty)")
}

/// Quotes a word for a shell as a person would: not at all if it is plain, and else in one piece.
pub fn shell_word(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./=:,+@%".contains(c)) {
        word.into()
    } else if word.contains('\'') && !word.contains(['"', '$', '`', '\\', '!']) {
        format!("\"{word}\"")
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// "1 file", "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// "512 B", "1.5 MiB".
pub fn size(bytes: u64) -> String {
    let unit = (bytes.max(1).ilog2() / 10).min(4);
    let name = ["B", "KiB", "MiB", "GiB", "TiB"][unit as usize];
    let amount = format!("{:.1}", bytes as f64 / 1024_f64.powi(unit as i32));
    format!("{} {name}", amount.trim_end_matches(".0"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipping_counts_characters() {
        assert_eq!(clip("日本語", 3), "日本語");
        assert_eq!(clip("日本語です", 3), "日本…");
    }

    #[test]
    fn stray_bytes_stay_visible() {
        assert_eq!(from_bytes(b"caf\xe9.txt"), "caf\\xe9.txt");
    }

    #[test]
    fn sizes_use_binary_units() {
        assert_eq!([0, 1000, 1536, 10 << 30].map(size), ["0 B", "1000 B", "1.5 KiB", "10 GiB"]);
    }
}
