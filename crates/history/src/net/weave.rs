//! One file's lines through its versions, with the change that added or removed each. The versions
//! that someone else made are followed too, so that their lines are never taken for a step's.

use super::align::{self, Candidate};
use super::{Mark, Part, Since};
use crate::lines::{self, Edit};

#[derive(Clone, Debug)]
pub enum Line {
    /// No step wrote it, or it has been kept.
    Unchanged,
    /// Someone else wrote it in place of a step's lines, or among them.
    Edited,
    /// A step removed it, and someone else has put it back.
    Restored(Mark),
    /// Someone else has just written it. It is yet to be compared with the lines that are gone.
    New {
        is_edit: bool,
    },
    Added(Mark),
    Removed(Mark, Vec<u8>),
    /// A step added it, and it has been taken out. An undo or a redo may bring it back.
    Dropped(Mark, Vec<u8>),
}

impl Line {
    pub fn is_present(&self) -> bool {
        !matches!(self, Self::Removed(..) | Self::Dropped(..))
    }

    fn is_by(&self, author: Author) -> bool {
        match self {
            Self::Added(mark) | Self::Removed(mark, _) => author == Author::Step(mark.change),
            Self::New { .. } => true,
            _ => false,
        }
    }

    fn is_settled(&self) -> bool {
        matches!(self, Self::Unchanged | Self::Edited | Self::Restored(_))
    }
}

/// Who made a version.
#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    /// The change at this place in the file's run.
    Step(usize),
    Other,
}

pub struct Weave<'k> {
    /// The newest version. Its lines are those of `lines` that are present.
    text: Vec<u8>,
    lines: Vec<Line>,
    since: &'k dyn Since,
}

impl<'k> Weave<'k> {
    pub fn new(text: Vec<u8>, since: &'k dyn Since) -> Self {
        Self { lines: vec![Line::Unchanged; lines::split(&text).len()], text, since }
    }

    pub fn advance(&mut self, text: Vec<u8>, author: Author) {
        if author == Author::Other {
            self.follow_line_endings(&text);
        }
        let (old, new) = (lines::split(&self.text), lines::split(&text));
        let present = self.lines.iter().filter(|line| line.is_present());
        let was_added: Vec<_> = present.map(|line| matches!(line, Line::Added(_))).collect();

        let edits = self.edits(&old, &new);
        let mut rest = std::mem::take(&mut self.lines).into_iter();
        let (mut woven, mut at) = (Vec::new(), 0);
        for edit in edits {
            woven.extend(take_present(&mut rest, edit.base.start - at));
            let (mut removed, mut number) = (Vec::new(), edit.base.start);
            let mut spans_a_removal = old.is_empty();
            for line in take_present(&mut rest, edit.base.len()) {
                spans_a_removal |= number > edit.base.start && matches!(line, Line::Removed(..));
                if line.is_present() {
                    removed.extend(self.removal(line, author, number, old[number]));
                    number += 1;
                } else {
                    removed.push(line);
                }
            }
            let added = self.additions(&edit, author, &was_added, spans_a_removal);
            let has_kept = added.iter().any(|line| matches!(line, Line::Unchanged));
            woven.extend(pair(removed, added, |line| has_kept && matches!(line, Line::Added(_))));
            at = edit.base.end;
        }
        woven.extend(rest);

        let mut texts = &new[..];
        for region in woven.chunk_by(|a, b| a.is_settled() == b.is_settled()) {
            let (own, later) = texts.split_at(region.iter().filter(|it| it.is_present()).count());
            let is_fresh = |line: &&Line| line.is_by(author);
            let fresh = region.iter().filter(is_fresh).count();
            // One step's edit alone has nothing in it that could match.
            if fresh == 0 || (fresh == region.len() && author != Author::Other) {
                self.lines.extend_from_slice(region);
            } else {
                self.lines.extend(settle(region, own, author));
            }
            texts = later;
        }
        self.text = text;
    }

    /// If someone has converted all line endings, each line is still whose it was.
    fn follow_line_endings(&mut self, text: &[u8]) {
        let Some((old, new)) =
            ending_of(&self.text).zip(ending_of(text)).filter(|(old, new)| old != new)
        else {
            return;
        };
        // They are only taking back a step's own conversion.
        if self
            .lines
            .iter()
            .any(|it| matches!(it, Line::Removed(_, text) if ending_of(text) == Some(new)))
        {
            return;
        }
        let convert =
            |line: &[u8]| line.strip_suffix(old).map_or(line.into(), |it| [it, new].concat());
        self.text = lines::split(&self.text).into_iter().flat_map(convert).collect();
        for line in &mut self.lines {
            if let Line::Removed(_, text) | Line::Dropped(_, text) = line
                && ending_of(text) == Some(old)
            {
                *text = convert(text);
            }
        }
    }

    /// The newest version, and its lines with those that steps removed.
    pub fn finish(mut self) -> (Vec<u8>, Vec<Line>) {
        self.lines.retain(|line| !matches!(line, Line::Dropped(..)));
        (self.text, self.lines)
    }

    fn edits(&self, old: &[&[u8]], new: &[&[u8]]) -> Vec<Edit> {
        if self.lines.iter().all(|line| matches!(line, Line::Unchanged)) {
            return lines::edits(old, new);
        }
        let (mut numbers, mut candidates) = (0.., Vec::new());
        for line in &self.lines {
            let number = if line.is_present() { numbers.next() } else { None };
            let own = number.map_or(&[][..], |number| old[number]);
            // Failing to match a line that no step wrote counts twice: as removed, and as written again.
            let (text, weight) = match line {
                Line::Removed(_, text) => (&text[..], 9),
                Line::Dropped(_, text) => (&text[..], 8),
                Line::Added(_) => (own, 11),
                _ => (own, align::HEAVIEST),
            };
            candidates.push(Candidate { text, weight, number });
        }
        align::edits(&candidates, new)
    }

    fn removal(&self, line: Line, author: Author, number: usize, text: &[u8]) -> Option<Line> {
        match (line, author) {
            // Only an undo brings it back. An equal line that a person writes there is theirs.
            (Line::Added(_), Author::Step(change)) if !self.since.was_undone(change) => None,
            (Line::Added(mark), _) => Some(Line::Dropped(mark, text.into())),
            (Line::Restored(mark), Author::Other) => Some(Line::Removed(mark, text.into())),
            (_, Author::Other) => None,
            (_, Author::Step(change)) => {
                let mark = Mark { change, part: Part::Removed(number) };
                (!self.since.is_kept(mark)).then(|| Line::Removed(mark, text.into()))
            }
        }
    }

    fn additions(
        &self,
        edit: &Edit,
        author: Author,
        was_added: &[bool],
        spans_a_removal: bool,
    ) -> Vec<Line> {
        let Author::Step(change) = author else {
            let above = edit.base.start.checked_sub(1).is_some_and(|above| was_added[above]);
            let is_among = above && was_added.get(edit.base.end) == Some(&true);
            let is_edit =
                is_among || spans_a_removal || was_added[edit.base.clone()].contains(&true);
            return vec![Line::New { is_edit }; edit.own.len()];
        };
        let added = |number| {
            let mark = Mark { change, part: Part::Added(number) };
            if self.since.is_kept(mark) { Line::Unchanged } else { Line::Added(mark) }
        };
        edit.own.clone().map(added).collect()
    }
}

/// If all its lines that have one have the same.
fn ending_of(text: &[u8]) -> Option<&'static [u8]> {
    let count = |ending: &[u8]| memchr::memmem::find_iter(text, ending).count();
    match (count(b"\n"), count(b"\r\n")) {
        (0, _) => None,
        (_, 0) => Some(b"\n"),
        (all, with_return) => (all == with_return).then_some(b"\r\n"),
    }
}

/// The lines up to the last of the next `count` that are present.
fn take_present(
    lines: &mut impl Iterator<Item = Line>,
    mut count: usize,
) -> impl Iterator<Item = Line> {
    std::iter::from_fn(move || {
        let line = if count > 0 { lines.next()? } else { return None };
        count -= usize::from(line.is_present());
        Some(line)
    })
}

/// Puts each old line before its counterpart among the new ones, so that either can take the other's
/// place. Those left over go with the last counterpart, or first if there is none.
pub fn pair<T>(old: Vec<T>, new: Vec<T>, is_counterpart: impl Fn(&T) -> bool) -> Vec<T> {
    let last = new.iter().rposition(&is_counterpart);
    let (mut old, mut paired) = (old.into_iter(), Vec::new());
    if last.is_none() {
        paired.extend(&mut old);
    }
    for (at, line) in new.into_iter().enumerate() {
        if Some(at) == last {
            paired.extend(&mut old);
        } else if is_counterpart(&line) {
            paired.extend(old.next());
        }
        paired.push(line);
    }
    paired
}

/// Finds the lines that have come back, in a run of changed ones. `texts` are those of the present.
fn settle(region: &[Line], texts: &[&[u8]], author: Author) -> Vec<Line> {
    let (mut present, mut removed, mut dropped) = (Vec::new(), Vec::new(), Vec::new());
    for line in region {
        match line {
            Line::Removed(mark, text) => {
                removed.push(Gone { mark: *mark, text, at: present.len() })
            }
            Line::Dropped(mark, text) => {
                dropped.push(Gone { mark: *mark, text, at: present.len() })
            }
            _ => present.push(line.clone()),
        }
    }
    // No line of a text is empty, so only those that have just been written can match.
    let fresh = |present: &[Line], author| -> Vec<&[u8]> {
        let text = |(line, text): (&Line, _)| if line.is_by(author) { text } else { &[][..] };
        present.iter().zip(texts.iter().copied()).map(text).collect()
    };
    let mut written = fresh(&present, author);
    // A last line that is put back above another has been given an ending.
    if let Some(last) =
        removed.last().filter(|it| author == Author::Other && !it.text.ends_with(b"\n"))
    {
        for text in &mut written {
            if matches!(text.strip_prefix(last.text), Some(b"\n" | b"\r\n")) {
                *text = last.text;
            }
        }
    }
    let removed = bring_back(removed, &written, |mark, at| {
        present[at] = if author == Author::Other { Line::Restored(mark) } else { Line::Unchanged };
    });
    let by_other = fresh(&present, Author::Other);
    let dropped = bring_back(dropped, &by_other, |mark, at| present[at] = Line::Added(mark));

    let mut placed: Vec<_> = removed
        .into_iter()
        .map(|gone| (gone.at, Line::Removed(gone.mark, gone.text.into())))
        .chain(
            dropped.into_iter().map(|gone| (gone.at, Line::Dropped(gone.mark, gone.text.into()))),
        )
        .collect();
    for (at, line) in present.into_iter().enumerate() {
        let line = match line {
            Line::New { is_edit: true } => Line::Edited,
            Line::New { is_edit: false } => Line::Unchanged,
            other => other,
        };
        placed.push((at, line));
    }
    placed.sort_by_key(|(at, _)| *at);
    placed.into_iter().map(|(_, line)| line).collect()
}

struct Gone<'t> {
    mark: Mark,
    text: &'t [u8],
    /// The present line that it stands before.
    at: usize,
}

/// Tells `found` of each line that is among `texts` again. Returns the rest, each placed between
/// the same neighbours as it had.
fn bring_back<'t>(
    gone: Vec<Gone<'t>>,
    texts: &[&[u8]],
    mut found: impl FnMut(Mark, usize),
) -> Vec<Gone<'t>> {
    let old: Vec<_> = gone.iter().map(|line| line.text).collect();
    let end = Edit { base: old.len()..old.len(), own: texts.len()..texts.len() };
    let (mut rest, mut next) = (Vec::new(), (0, 0));
    for Edit { base, own } in lines::edits(&old, texts).into_iter().chain([end]) {
        for (line, at) in gone[next.0..base.start].iter().zip(next.1..) {
            found(line.mark, at);
        }
        for line in &gone[base.clone()] {
            rest.push(Gone { at: line.at.clamp(own.start, own.end), ..*line });
        }
        next = (base.end, own.end);
    }
    rest
}
