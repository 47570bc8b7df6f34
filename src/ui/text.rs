//! Recorded text, made fit for a terminal.

use std::fmt::Display;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Control characters, and those that break a line or reverse the direction of what follows.
pub fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// On one line, with everything that a terminal could act on written as an escape.
pub fn safe(text: impl Display) -> String {
    text.to_string()
        .chars()
        .flat_map(|c| if is_unsafe(c) { c.escape_default().collect() } else { vec![c] })
        .collect()
}

/// As [`safe`], for a line of a file: tabs stay, and its ending goes.
pub fn source_line(bytes: &[u8]) -> String {
    let line = bytes.strip_suffix(b"\n").unwrap_or(bytes);
    let text = glassbox_model::text::from_bytes(line.strip_suffix(b"\r").unwrap_or(line));
    text.split('\t').map(safe).collect::<Vec<_>>().join("\t")
}

pub fn width(text: &str) -> usize {
    text.width()
}

/// Cut to `columns` cells.
pub fn fit(text: &str, columns: usize) -> String {
    if text.width() <= columns {
        return text.into();
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < columns
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

/// Filled out to `columns` cells.
pub fn pad(text: &str, columns: usize) -> String {
    format!("{text}{}", " ".repeat(columns.saturating_sub(text.width())))
}

pub fn local(time: Timestamp, format: &str) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime(format).to_string()
}
