use anstyle::Style;

use super::{BOLD, CYAN, GREEN, RED, say, text};

/// Shows a patch to a reader: coloured, and with nothing in it that a terminal could act on.
pub fn show(patch: &[u8]) {
    for line in patch.split_inclusive(|&byte| byte == b'\n') {
        let style = match line {
            [b'-', b'-', b'-', b' ', ..] | [b'+', b'+', b'+', b' ', ..] => BOLD,
            [b'+', ..] => GREEN,
            [b'-', ..] => RED,
            [b'@', ..] => CYAN,
            [b' ' | b'\\', ..] => Style::new(),
            _ => BOLD,
        };
        say!("{style}{}{style:#}", text::source_line(line));
    }
}
