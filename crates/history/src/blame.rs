//! Follows each line of a file through its versions.

use std::collections::HashMap;

use similar::DiffTag;

use crate::lines;
pub use crate::lines::{LARGEST_TEXT, is_text};

/// A file's text with the origin of each line.
pub struct Blame<O> {
    text: Vec<u8>,
    origins: Vec<O>,
    /// The origins of lines that have been removed, in case an undo brings them back.
    removed: HashMap<Vec<u8>, Vec<O>>,
}

impl<O: Clone> Blame<O> {
    pub fn new(text: Vec<u8>, origin: O) -> Self {
        Self { origins: vec![origin; lines::split(&text).len()], text, removed: HashMap::new() }
    }

    /// Moves on to the next version. New lines get `origin`, except that lines which the version
    /// `restores` get back the origin they had.
    pub fn advance(&mut self, text: Vec<u8>, origin: O, restores: bool) {
        let (old, new) = (lines::split(&self.text), lines::split(&text));
        let mut origins = Vec::with_capacity(new.len());
        for (tag, in_old, in_new) in lines::compare(&old, &new).iter().map(|op| op.as_tag_tuple()) {
            if tag == DiffTag::Equal {
                origins.extend_from_slice(&self.origins[in_old]);
                continue;
            }
            for line in &new[in_new] {
                let earlier = self.removed.get_mut(*line).filter(|_| restores).and_then(Vec::pop);
                origins.push(earlier.unwrap_or_else(|| origin.clone()));
            }
            for at in in_old.rev() {
                self.removed.entry(old[at].to_vec()).or_default().push(self.origins[at].clone());
            }
        }
        (self.text, self.origins) = (text, origins);
    }

    pub fn lines(&self) -> impl Iterator<Item = (&[u8], &O)> {
        lines::split(&self.text).into_iter().zip(&self.origins)
    }
}
