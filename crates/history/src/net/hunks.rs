//! A woven text, cut into hunks and put together again without some of its changed lines.

use std::collections::HashSet;
use std::ops::Range;

use super::weave::{Line, pair};
use super::{Hunk, Mark};
use crate::lines;

const CONTEXT: usize = 3;

/// A file's text now, with the lines that steps added to it and removed from it.
#[derive(Default)]
pub struct Text {
    now: Vec<u8>,
    lines: Vec<Line>,
}

/// One line of a hunk, by its place in the two versions. A line of context is in both.
#[derive(Clone, Copy, Debug)]
pub struct HunkLine {
    /// Counted from 0, in the text without the steps' changes.
    pub old: Option<usize>,
    pub now: Option<usize>,
    pub mark: Option<Mark>,
}

fn mark_of(line: &Line) -> Option<Mark> {
    if let Line::Added(mark) | Line::Removed(mark, _) = line { Some(*mark) } else { None }
}

impl Text {
    pub(super) fn new((now, mut lines): (Vec<u8>, Vec<Line>)) -> Self {
        for block in lines.chunk_by_mut(|a, b| mark_of(a).is_some() && mark_of(b).is_some()) {
            block.sort_by_key(Line::is_present);
        }
        Self { now, lines }
    }

    pub fn now(&self) -> &[u8] {
        &self.now
    }

    /// Without the steps' changes.
    pub fn old(&self) -> Vec<u8> {
        self.without(&self.lines.iter().filter_map(mark_of).collect())
    }

    /// Changed lines that are near each other make one hunk, if the same change wrote them.
    pub(super) fn hunks(&self) -> Vec<Hunk> {
        let changes_in = |span: &Range<usize>| -> HashSet<_> {
            self.lines[span.clone()].iter().filter_map(mark_of).map(|it| it.change).collect()
        };
        let (mut spans, mut at) = (Vec::<Range<usize>>::new(), 0);
        let mut last_changes = HashSet::new();
        for block in self.lines.chunk_by(|a, b| mark_of(a).is_some() == mark_of(b).is_some()) {
            let span = at..at + block.len();
            at = span.end;
            if mark_of(&block[0]).is_none() {
                continue;
            }
            let changes = changes_in(&span);
            match spans.last_mut() {
                Some(last) if span.start - last.end <= CONTEXT && changes == last_changes => {
                    last.end = span.end
                }
                _ => spans.push(span),
            }
            last_changes = changes;
        }
        // Each step's diff was made alone, so together they can move a line among its equals.
        if spans.len() > 1 && self.old() == self.now {
            return Vec::new();
        }
        let numbered = if spans.is_empty() { Vec::new() } else { self.numbered() };
        spans.into_iter().map(|span| self.hunk(span, &numbered)).collect()
    }

    /// Whether someone has rewritten lines of the steps', as a formatter does, where no hunk shows it.
    pub(super) fn has_edits_outside(&self, hunks: &[Hunk]) -> bool {
        let shown: HashSet<_> =
            hunks.iter().flat_map(|it| &it.lines).filter_map(|it| it.now).collect();
        let mut present = self.lines.iter().filter(|line| line.is_present()).enumerate();
        present.any(|(number, line)| matches!(line, Line::Edited) && !shown.contains(&number))
    }

    fn numbered(&self) -> Vec<HunkLine> {
        let (mut old, mut now) = (0.., 0..);
        let number = |line: &Line| HunkLine {
            old: if matches!(line, Line::Added(_)) { None } else { old.next() },
            now: if line.is_present() { now.next() } else { None },
            mark: mark_of(line),
        };
        self.lines.iter().map(number).collect()
    }

    fn hunk(&self, span: Range<usize>, numbered: &[HunkLine]) -> Hunk {
        let is_context = |line: &&HunkLine| line.mark.is_none();
        let above = numbered[..span.start].iter().rev().take(CONTEXT).take_while(is_context);
        let below = numbered[span.end..].iter().take(CONTEXT).take_while(is_context);
        let touched = span.start.saturating_sub(1)..self.lines.len().min(span.end + 1);
        let mut edited = Vec::<Range<usize>>::new();
        let theirs = touched.filter(|&at| matches!(self.lines[at], Line::Edited));
        for number in theirs.filter_map(|at| numbered[at].now) {
            match edited.last_mut() {
                Some(last) if last.end == number => last.end += 1,
                _ => edited.push(number..number + 1),
            }
        }
        Hunk {
            marks: numbered[span.clone()].iter().filter_map(|line| line.mark).collect(),
            lines: numbered[span.start - above.count()..span.end + below.count()].to_vec(),
            is_edited: !edited.is_empty(),
            edited,
        }
    }

    /// The text without the added lines among `undone`, and with the removed ones.
    pub(super) fn without(&self, undone: &HashSet<Mark>) -> Vec<u8> {
        let mut present = lines::split(&self.now).into_iter();
        let is_undone = |line: &Line| mark_of(line).is_some_and(|mark| undone.contains(&mark));
        let mut result: Vec<&[u8]> = Vec::new();
        for block in self.lines.chunk_by(|a, b| mark_of(a).is_some() && mark_of(b).is_some()) {
            let (mut restored, mut standing) = (Vec::new(), Vec::new());
            for line in block {
                match line {
                    Line::Removed(_, text) => {
                        restored.extend(is_undone(line).then_some(Some(&**text)))
                    }
                    _ => standing.push(present.next().filter(|_| !is_undone(line))),
                }
            }
            result.extend(pair(restored, standing, Option::is_none).into_iter().flatten());
        }
        join(&result)
    }
}

/// A last line without an ending gets one, if another line has come to follow it.
fn join(lines: &[&[u8]]) -> Vec<u8> {
    let ending: &[u8] = if lines.iter().any(|it| it.ends_with(b"\r\n")) { b"\r\n" } else { b"\n" };
    let mut text = Vec::new();
    for line in lines {
        if text.last().is_some_and(|last| *last != b'\n') {
            text.extend(ending);
        }
        text.extend(*line);
    }
    text
}
