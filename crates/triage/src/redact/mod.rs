//! Removes secrets from text, and reports what it found in masked form.

mod assignment;
mod held;
mod hit;
mod keywords;
mod markup;
mod rules;
mod shapes;
#[cfg(test)]
mod tests;
mod tokens;

use std::ops::Range;
use std::sync::LazyLock;

use glassbox_model::Finding;
use serde_json::{Map, Value};

pub use self::held::{SHORTEST_HELD, hold};
use self::hit::Hit;
pub use self::hit::MARKER;

static KEYWORDS: LazyLock<keywords::Search> = LazyLock::new(|| {
    keywords::Search::new(assignment::KEYWORDS.into_iter().chain(rules::keywords()).collect())
});

const MOST_FINDINGS_OF_A_KIND: usize = 25;

pub fn redact(text: &str) -> String {
    Redactor::default().text(text)
}

/// As [`redact`], except that every line keeps its number.
pub fn redact_lines(text: &str) -> String {
    Redactor { keeps_lines: true, ..Redactor::default() }.text(text)
}

/// Where the secrets in `text` lie. They may overlap.
pub(crate) fn secret_spans(text: &str) -> impl Iterator<Item = Range<usize>> {
    hits(text).into_iter().filter(|hit| hit.replacement.is_some()).map(|hit| hit.span)
}

/// As [`secret_spans`], going only by how the text looks.
pub fn likely_secrets(text: &str) -> impl Iterator<Item = Range<usize>> {
    hits_by_looks(text).into_iter().filter(|hit| hit.replacement.is_some()).map(|hit| hit.span)
}

/// Redacts the parts of one receipt and gathers their findings.
#[derive(Default)]
pub struct Redactor {
    findings: Vec<Finding>,
    keeps_lines: bool,
}

impl Redactor {
    pub fn text(&mut self, text: &str) -> String {
        self.replace(text, hits(text))
    }

    /// An id is random by nature, and receipts are found by it.
    fn id(&mut self, id: &str) -> String {
        let mut hits = hits(id);
        hits.retain(|hit| hit.finding.kind != tokens::RANDOM);
        self.replace(id, hits)
    }

    fn replace(&mut self, text: &str, hits: Vec<Hit>) -> String {
        let mut redacted = String::with_capacity(text.len());
        let mut copied = 0;
        for hit in hits {
            if hit.span.start < copied {
                let end = copied.max(hit.replacement.map_or(0, |_| hit.span.end));
                redacted.extend(self.line_ends(&text[copied..end]));
                copied = end;
                continue;
            }
            if let Some(replacement) = hit.replacement {
                redacted.push_str(&text[copied..hit.span.start]);
                redacted.push_str(replacement);
                redacted.extend(self.line_ends(&text[hit.span.clone()]));
                copied = hit.span.end;
            }
            self.note(hit.finding);
        }
        redacted + &text[copied..]
    }

    fn line_ends<'t>(&self, secret: &'t str) -> impl Iterator<Item = &'t str> + use<'t> {
        if self.keeps_lines { secret } else { "" }.matches('\n').flat_map(|end| [end, MARKER])
    }

    /// Redacts a command's arguments, where a secret may be the word after a flag.
    pub fn arguments(&mut self, arguments: &[String]) -> Vec<String> {
        // NUL cannot occur in an argument, and the rules read it as the space between two.
        let redacted = self.text(&arguments.join("\0"));
        redacted.split('\0').take(arguments.len()).map(String::from).collect()
    }

    /// Redacts keys and values at any depth. A value under a secret's name goes whole.
    pub fn map(&mut self, map: Map<String, Value>) -> Map<String, Value> {
        let mut redacted = Map::new();
        for (key, value) in map {
            let value = match value {
                _ if assignment::is_secret_key(&key) => MARKER.into(),
                Value::String(id) if key.ends_with("_id") || key == "workspace" => {
                    self.id(&id).into()
                }
                value => self.value(value),
            };
            redacted.insert(self.text(&key), value);
        }
        redacted
    }

    fn value(&mut self, value: Value) -> Value {
        match value {
            Value::String(text) => self.text(&text).into(),
            Value::Object(map) => self.map(map).into(),
            Value::Array(items) => match as_arguments(&items) {
                Some(arguments) => self.arguments(&arguments).into(),
                None => items.into_iter().map(|item| self.value(item)).collect(),
            },
            other => other,
        }
    }

    fn note(&mut self, finding: Finding) {
        let of_its_kind = self.findings.iter().filter(|known| known.kind == finding.kind).count();
        if of_its_kind < MOST_FINDINGS_OF_A_KIND && !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }

    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    pub fn into_findings(self) -> Vec<Finding> {
        self.findings
    }
}

fn as_arguments(items: &[Value]) -> Option<Vec<String>> {
    let argument = |item: &Value| item.as_str().filter(|text| !text.contains('\0')).map(Into::into);
    items.iter().map(argument).collect()
}

/// In order of position. Of two that start together, the more specific rule comes first.
fn hits(text: &str) -> Vec<Hit> {
    let mut hits = hits_by_looks(text);
    hits.extend(held::hits(text));
    hits.sort_by_key(|hit| hit.span.start);
    // An address that runs into a secret would show that in its sample.
    let mut next_secret = usize::MAX;
    hits.reverse();
    hits.retain(|hit| {
        if hit.replacement.is_some() {
            next_secret = hit.span.start;
        }
        hit.replacement.is_some() || hit.span.end <= next_secret
    });
    hits.reverse();
    hits
}

fn hits_by_looks(text: &str) -> Vec<Hit> {
    // A continued shell line is one line. Blanks of the same length keep every position.
    let joined = text.contains("\\\n").then(|| text.replace("\\\n", "  "));
    let text = joined.as_deref().unwrap_or(text);
    let keywords = KEYWORDS.look_in(text);
    let mut hits = rules::hits(text, &keywords);
    hits.extend(tokens::shaped(text));
    hits.extend(assignment::hits(text, &keywords));
    hits.extend(markup::hits(text, &keywords));
    hits.extend(tokens::random(text));
    for hit in &mut hits {
        hit.span = text.floor_char_boundary(hit.span.start)..text.ceil_char_boundary(hit.span.end);
    }
    hits
}
