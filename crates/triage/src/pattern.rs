use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};

/// A regular expression that is compiled on first use, without the costly Unicode tables.
pub struct Pattern {
    source: &'static str,
    compiled: OnceLock<Regex>,
}

impl Pattern {
    pub const fn new(source: &'static str) -> Self {
        Self { source, compiled: OnceLock::new() }
    }

    pub fn regex(&self) -> &Regex {
        #[expect(clippy::expect_used, reason = "patterns are constants, and tests compile each")]
        self.compiled.get_or_init(|| {
            RegexBuilder::new(self.source).unicode(false).build().expect("a valid pattern")
        })
    }
}

/// Whether `word` is in a list that is written with spaces between its words.
pub fn among(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}
