//! A `.env` file's text with placeholders for its secrets, and an edit of that carried back.

use std::collections::HashSet;
use std::ops::Range;

use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::dotenv::{self, Assignment};
use super::placeholder::placeholder;
use super::recognise::{local_password, secret_parts};

/// A known value as long as this is masked wherever it stands.
const DISTINCTIVE: usize = 8;

/// A secret, as its file has it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Stored {
    /// Empty if it is in no assignment.
    pub name: String,
    pub value: Vec<u8>,
    pub is_in_double_quotes: bool,
}

pub struct Masking<'m> {
    pub key: &'m [u8; 32],
    /// They are masked whatever they look like.
    pub known: &'m [Stored],
    /// Of a value that only looks like a secret: whether commands have seen it already.
    pub is_open: &'m dyn Fn(&[u8]) -> bool,
}

impl Stored {
    /// As a program gets it.
    pub fn loaded(&self) -> Vec<u8> {
        if self.is_in_double_quotes { dotenv::unescaped(&self.value) } else { self.value.clone() }
    }
}

fn holder<'a>(all: &'a [Assignment], span: &Range<usize>) -> Option<&'a Assignment<'a>> {
    let after = all.partition_point(|it| it.value.start <= span.start);
    all[..after].last().filter(|it| span.end <= it.value.end)
}

fn replaced(text: &[u8], parts: impl IntoIterator<Item = (Range<usize>, Vec<u8>)>) -> Vec<u8> {
    let (mut new, mut copied) = (Vec::new(), 0);
    for (span, with) in parts {
        new.extend(&text[copied..span.start]);
        new.extend(with);
        copied = span.end;
    }
    new.extend(&text[copied..]);
    new
}

/// In order. Of those that overlap, the one that starts first takes in the others.
fn joined(mut spans: Vec<Range<usize>>) -> Vec<Range<usize>> {
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, last| {
        let overlaps = next.start < last.end;
        last.end = last.end.max(if overlaps { next.end } else { 0 });
        overlaps
    });
    spans
}

impl Masking<'_> {
    pub fn placeholder(&self, secret: &Stored) -> String {
        placeholder(self.key, &secret.value)
    }

    /// Where the known secrets' placeholders stand in `text`.
    fn placeholders_in<'s>(
        &self,
        text: &[u8],
        among: &'s [Stored],
    ) -> Vec<(Range<usize>, &'s Stored)> {
        let mut found = Vec::new();
        for secret in among {
            let placeholder = self.placeholder(secret);
            // A PEM label alone is its own placeholder, and stands for nothing.
            if placeholder.as_bytes() == secret.value {
                continue;
            }
            found.extend(
                memmem::find_iter(text, &placeholder)
                    .map(|at| (at..at + placeholder.len(), secret)),
            );
        }
        found.sort_by_key(|(span, _)| span.start);
        found
    }

    /// The names of the secrets whose placeholders stand in `text`.
    #[cfg(target_os = "linux")]
    pub fn names_in(&self, text: &[u8]) -> std::collections::BTreeSet<String> {
        let found = self.placeholders_in(text, self.known).into_iter();
        found.map(|(_, secret)| secret.name.clone()).filter(|name| !name.is_empty()).collect()
    }

    pub fn has_placeholders(&self, text: &[u8]) -> bool {
        !self.placeholders_in(text, self.known).is_empty()
    }

    /// In order. A value may stand a second time where it overlaps another, and the two are then one
    /// secret. So the search is repeated with what it has found.
    pub fn secrets_in(&self, bytes: &[u8]) -> Vec<(Range<usize>, Stored)> {
        const MOST_ROUNDS: usize = 8;
        let (mut known, mut found) = (self.known.to_vec(), self.search(bytes));
        for _ in 0..MOST_ROUNDS {
            let values: HashSet<_> = known.iter().map(|secret| secret.value.clone()).collect();
            let new = found.iter().map(|(_, it)| it).filter(|it| !values.contains(&it.value));
            let count = known.len();
            known.extend(new.cloned());
            if known.len() == count {
                break;
            }
            found = Masking { known: &known, ..*self }.search(bytes);
        }
        found
    }

    fn search(&self, bytes: &[u8]) -> Vec<(Range<usize>, Stored)> {
        let text = dotenv::as_ascii(bytes);
        let all = dotenv::assignments(&text);
        let mut spans = Vec::new();
        for secret in self.known {
            let found =
                memmem::find_iter(bytes, &secret.value).map(|at| at..at + secret.value.len());
            let is_its_own = |span: &_| holder(&all, span).is_some_and(|it| it.name == secret.name);
            spans.extend(found.filter(|span| span.len() >= DISTINCTIVE || is_its_own(span)));
        }
        let standing = self.placeholders_in(bytes, self.known);
        let is_settled = |span: &Range<usize>| {
            let overlaps = |other: &Range<usize>| other.start < span.end && span.start < other.end;
            spans.iter().any(|known| known.start <= span.start && span.end <= known.end)
                || standing.iter().any(|(other, _)| overlaps(other))
        };
        let mut likely = likely_spans(&text, &all);
        likely.retain(|span| !is_settled(span) && !(self.is_open)(&bytes[span.clone()]));
        spans.extend(likely);

        let stored = |span: Range<usize>| {
            let (name, is_in_double_quotes) =
                holder(&all, &span).map_or(("", false), |it| (it.name, it.is_in_double_quotes));
            (
                span.clone(),
                Stored { name: name.into(), value: bytes[span].into(), is_in_double_quotes },
            )
        };
        joined(spans).into_iter().map(stored).collect()
    }

    pub fn masked(&self, bytes: &[u8], is_revealed: &dyn Fn(&str) -> bool) -> Vec<u8> {
        // One with no name may reach into the value of any name.
        let is_hidden = |secret: &Stored| secret.name.is_empty() || !is_revealed(&secret.name);
        let hidden = self.secrets_in(bytes).into_iter().filter(|(_, it)| is_hidden(it));
        replaced(bytes, hidden.map(|(span, secret)| (span, self.placeholder(&secret).into())))
    }

    /// The known secrets whose placeholders stand under another name. A secret's name decides where
    /// it may be sent, and whether it is revealed.
    pub fn misplaced(&self, bytes: &[u8]) -> Vec<&Stored> {
        let text = dotenv::as_ascii(bytes);
        let all = dotenv::assignments(&text);
        let mut found = self.placeholders_in(bytes, self.known);
        found.retain(|(span, secret)| {
            let name = holder(&all, span).map_or("", |it| it.name);
            !self.known.iter().any(|it| it.value == secret.value && it.name == name)
        });
        found.into_iter().map(|(_, secret)| secret).collect()
    }

    /// `edited` with the real values of `secrets` for their placeholders. The error says why that
    /// cannot be done safely.
    pub fn unmasked(&self, edited: &[u8], secrets: &[Stored]) -> Result<Vec<u8>, String> {
        let strict = Masking { known: secrets, is_open: &|_| true, ..*self };
        if let Some(secret) = strict.misplaced(edited).first() {
            return Err(format!("it gives the secret in {} another name", secret.name));
        }
        let mut parts: Vec<(Range<usize>, Vec<u8>)> = Vec::new();
        for (span, secret) in self.placeholders_in(edited, secrets) {
            if parts.last().is_none_or(|(last, _)| last.end <= span.start) {
                parts.push((span, secret.value.clone()));
            }
        }
        let real = replaced(edited, parts);
        if let Some(secret) = secrets.iter().find(|it| self.has_part_of_placeholder(&real, it)) {
            return Err(format!("it changes a part of the placeholder for {}", secret.name));
        }
        // Whatever the edit has done around them, commands must go on seeing no more than before.
        if strict.masked(&real, &|_| false) != strict.masked(edited, &|_| false) {
            return Err("a secret would no longer be masked afterwards".into());
        }
        Ok(real)
    }

    /// `text` with the values of the placeholders that stand under their own names, if there are any.
    pub fn filled(&self, text: &[u8]) -> Option<Vec<u8>> {
        let misplaced = self.misplaced(text);
        let mut known = self.known.to_vec();
        known.retain(|it| misplaced.iter().all(|other| other.value != it.value));
        Masking { known: &known, ..*self }.unmasked(text, &known).ok().filter(|it| it != text)
    }

    fn has_part_of_placeholder(&self, text: &[u8], secret: &Stored) -> bool {
        let placeholder = self.placeholder(secret);
        let is_own = |part: &&[u8]| memmem::find(&secret.value, part).is_none();
        let is_random = |part: &&[u8]| part.iter().all(u8::is_ascii_alphanumeric);
        let start = super::providers::known_prefix(&secret.value).len();
        let mut parts = placeholder.as_bytes()[start..].windows(DISTINCTIVE).take(200);
        parts.any(|part| is_random(&part) && is_own(&part) && memmem::find(text, part).is_some())
    }
}

fn likely_spans(text: &str, all: &[Assignment]) -> Vec<Range<usize>> {
    let local: Vec<_> =
        all.iter().filter_map(|it| local_password(&text[it.value.clone()])).collect();
    let (mut spans, mut rest) = (Vec::new(), Vec::new());
    let mut done = 0;
    for Assignment { name, value, .. } in all {
        let parts = secret_parts(name, &text[value.clone()]).into_iter();
        spans.extend(parts.map(|part| value.start + part.start..value.start + part.end));
        let line = text[..value.start].rfind(['\n', '\r']).map_or(0, |end| end + 1);
        rest.push(done..line.max(done));
        done = value.end;
    }
    // People leave keys in comments too.
    for between in rest.into_iter().chain(std::iter::once(done..text.len())) {
        let found = glassbox_triage::likely_secrets(&text[between.clone()])
            .filter(|it| it.len() >= 2 * DISTINCTIVE);
        spans.extend(found.map(|it| between.start + it.start..between.start + it.end));
    }
    spans.retain(|span| !span.is_empty() && !local.contains(&&text[span.clone()]));
    spans
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "# caf\u{e9}\r\nPORT=3000\r\nexport API_KEY=\"one two\\\"3\" # mine\r\n#OLD_TOKEN=abc123def\n\
        PIN_SECRET=x7k\nURL=postgres://app:hunter22@db.example.test/app\n\
        # was ghp_7Qk2Vd9Lm4Xa8Zr1Tb6Nc3Hs5Wy0Pe7Ju2Gf\n";

    fn edit(change: impl Fn(&str) -> String) -> Result<String, String> {
        let masking = Masking { key: &[1; 32], known: &[], is_open: &|_| false };
        let secrets: Vec<_> =
            masking.secrets_in(FILE.as_bytes()).into_iter().map(|it| it.1).collect();
        let masked = String::from_utf8(masking.masked(FILE.as_bytes(), &|_| false)).unwrap();
        for secret in ["one two", "abc123def", "x7k", "hunter22", "7Qk2Vd9"] {
            assert!(!masked.contains(secret), "{masked}");
        }
        Ok(String::from_utf8(masking.unmasked(change(&masked).as_bytes(), &secrets)?).unwrap())
    }

    fn value_of<'t>(text: &'t str, name: &str) -> &'t str {
        &text[dotenv::assignments(&dotenv::as_ascii(text.as_bytes()))
            .into_iter()
            .find(|it| it.name == name)
            .unwrap()
            .value]
    }

    #[test]
    fn an_edit_beside_the_secrets_keeps_them_to_the_byte() {
        let changes: [fn(&str) -> String; 4] = [
            |text| text.into(),
            |text| text.replace("3000", "4000") + "NEW_TOKEN=made-up-1234\n",
            |text| text.replace("export ", "# "),
            |text| text.replace("db.example.test", "localhost"),
        ];
        for change in changes {
            assert_eq!(edit(change).unwrap(), change(FILE));
        }
    }

    #[test]
    fn a_secret_that_overlaps_its_quote_is_not_revealed_with_other_names() {
        let text = b"API_KEY=\"Zk8Qw3Lm9Xv2Tb7N\nAPI_KEY=\"Zk8Qw3Lm9Xv2Tb7N\"\n";
        let masking = Masking { key: &[1; 32], known: &[], is_open: &|_| false };
        let seen = masking.masked(text, &|name| name != "API_KEY");
        assert!(memmem::find(&seen, b"Zk8Qw3").is_none(), "{}", String::from_utf8_lossy(&seen));
    }

    #[test]
    fn an_edit_that_would_lose_or_show_a_secret_is_refused() {
        let changes: [fn(&str) -> String; 4] = [
            |text| text.replace("API_KEY", "COLOUR"),
            |text| format!("{text}COPY={}\n", value_of(text, "PIN_SECRET")),
            |text| text.replace(value_of(text, "API_KEY"), &value_of(text, "API_KEY")[..10]),
            |text| format!("OUTER='\n{text}'\n"),
        ];
        for (at, change) in changes.into_iter().enumerate() {
            assert!(edit(change).is_err(), "{at}");
        }
    }
}
