//! Secrets that can be told by the name they are given: `DB_PASSWORD=…`, `"token": "…"`,
//! `--api-key …`. The hard part is leaving `token = next_token()` alone.

use std::ops::Range;

use super::hit::{Hit, MARKER};
use super::keywords::Keywords;
use crate::pattern::among;

const LONGEST_EXPRESSION: usize = 300;
pub(super) const KEYWORDS: [&str; 8] =
    ["pass", "pwd", "secret", "token", "key", "credential", "auth", "_pat"];
const SECRET_WORDS: &str = "token password passwd passphrase secret apikey credential credentials";
const KINDS_OF_KEY: &str =
    "api secret access private signing encryption auth master license account app client";
/// Endings that make a name describe a secret instead of holding one.
const ABOUT_A_SECRET: &str = "file path dir name id url uri endpoint length len count limit size \
    ttl type env var header prefix expiry timeout stdin arn policy enabled required";
/// Keys that are no secret.
const PLAIN_KEYS: &str = "public pub primary foreign sort cache partition hot";
const NOT_VALUES: &str = "true false null nil none undefined str string int integer bool boolean \
    bytes number any text varchar required optional await new token secret password";

pub(super) fn hits(text: &str, keywords: &Keywords) -> Vec<Hit> {
    if !keywords.has_any(&KEYWORDS) {
        return Vec::new();
    }
    let is_name_byte = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    let (bytes, mut hits, mut start) = (text.as_bytes(), Vec::new(), 0);
    let has_set = [" set", "\0set", " config", "\0config"].iter().any(|it| text.contains(it));
    while start < bytes.len() {
        // The name that follows a `\n`, as in a `printf` of several lines.
        if start > 0 && matches!(bytes[start - 1..], [b'\\', b'n', b'A'..=b'Z', ..]) {
            start += 1;
        }
        let end = start + bytes[start..].iter().take_while(|byte| is_name_byte(byte)).count();
        let hit = (end > start).then(|| assigned(text, start..end, has_set)).flatten();
        start = hit.as_ref().map_or(end + 1, |hit| hit.span.end);
        hits.extend(hit);
    }
    hits
}

/// The secret that is given to the name at `span`, if it is a secret's name and has one.
fn assigned(text: &str, span: Range<usize>, has_set: bool) -> Option<Hit> {
    let (name, rest) = (&text[span.clone()], &text[span.end..]);
    let takes_next_word = name.starts_with('-') || (has_set && follows_set(&text[..span.start]));
    // Most words are passed over here, by their next two bytes.
    if !takes_next_word
        && !matches!(
            rest.as_bytes(),
            [b'\\' | b'"' | b'\'' | b']' | b':' | b'=', ..]
                | [b' ' | b'\t', b' ' | b'\t' | b':' | b'=', ..]
        )
    {
        return None;
    }
    let (separator, after) = separator(rest, takes_next_word)?;
    if !is_secret_name(name) {
        return None;
    }
    let typed = ["str = ", "&str = ", "string = ", "String = "]
        .iter()
        .find_map(|it| after.strip_prefix(it));
    let is_declared = |value: &&str| separator.starts_with(':') && quoted_value(value).is_some();
    let after = typed.filter(is_declared).unwrap_or(after);
    let start = text.len() - after.len();
    if let Some(quoted) = quoted_value(after) {
        let value = &after[quoted.clone()];
        let is_secret = !value.is_empty() && !is_placeholder(value);
        return is_secret
            .then(|| Hit::secret(start + quoted.start..start + quoted.end, "password"));
    }
    let is_whole_argument = separator == "\0";
    // To a shell, a comma in `NAME=a,b` is part of the value.
    let is_variable = separator == "=" && !name.contains(|c: char| c.is_ascii_lowercase());
    let value =
        if is_whole_argument { after.split('\0').next()? } else { bare_value(after, is_variable) };
    // Whatever it is, passing over it would mean reading it again for each name inside it.
    if value.len() > LONGEST_EXPRESSION {
        return Some(Hit::secret(start..start + value.len(), "password"));
    }
    // In a `printf` of several lines, this one has no value, and the next has its own name.
    let next_line = value.strip_prefix("\\n").map(|next| next.trim_start_matches(is_word));
    if next_line.is_some_and(|rest| rest.is_empty() && value.len() == 2 || rest.starts_with('=')) {
        return None;
    }
    let is_flag = name.starts_with('-') && !separator.contains('=') && value.starts_with('-');
    if value.is_empty() || is_flag || is_placeholder(value) {
        return None;
    }
    if !name.starts_with('-') && is_code(name, separator, value, &after[value.len()..]) {
        return None;
    }
    let mut hit = Hit::secret(start..start + value.len(), "password");
    // The receipts API spells `password: x` as `password=[REDACTED]`.
    let bare = name.to_ascii_lowercase().replace(['-', '_'], "");
    if separator.starts_with(':') && !name.starts_with('-') && among(&bare, SECRET_WORDS) {
        (hit.span.start, hit.replacement) = (span.end, Some("=[REDACTED]"));
    }
    Some(hit)
}

/// Whether a name that comes next is being set, as in `npm config set NAME VALUE` or
/// `git config SECTION.NAME VALUE`.
fn follows_set(before: &str) -> bool {
    let recent = &before[before.ceil_char_boundary(before.len().saturating_sub(200))..];
    let mut words = recent.rsplit([' ', '\0']).skip(1).filter(|word| !word.starts_with("--"));
    match words.next() {
        Some("set") => matches!(words.next(), Some("config" | "configure")),
        word => word == Some("config") && before.ends_with('.'),
    }
}

/// Splits off what stands between a name and its value.
fn separator(rest: &str, after_flag: bool) -> Option<(&str, &str)> {
    const BLANK: [char; 2] = [' ', '\t'];
    let sign = rest.trim_start_matches(['\\', '"', '\'', ']']).trim_start_matches(BLANK);
    let value = if sign.starts_with("==") || sign.starts_with("::") {
        return None;
    } else if let Some(value) = [":=", "=>", "=", ":"].iter().find_map(|s| sign.strip_prefix(s)) {
        value.trim_start_matches(BLANK)
    } else if after_flag && rest.starts_with([' ', '\t', '\0']) {
        rest[1..].trim_start_matches(BLANK)
    } else {
        return None;
    };
    Some(rest.split_at(rest.len() - value.len()))
}

/// The inside of the string that `text` starts with. An unclosed one ends with its line.
fn quoted_value(text: &str) -> Option<Range<usize>> {
    let quote = ["\\\"", "\"", "'"].into_iter().find(|quote| text.starts_with(quote))?;
    let (bytes, mut end) = (text.as_bytes(), quote.len());
    while end < bytes.len() && !bytes[end..].starts_with(quote.as_bytes()) {
        match bytes[end] {
            b'\n' | 0 => break,
            b'\\' if quote == "\"" => end += 2,
            _ => end += 1,
        }
    }
    Some(quote.len()..text.ceil_char_boundary(end))
}

fn bare_value(text: &str, spans_commas: bool) -> &str {
    let ends = |&(at, c): &(usize, char)| match c {
        ';' | '\0' => true,
        ',' => !spans_commas || !text[at + 1..].starts_with(is_word),
        // A quote closes the string around the assignment, and `&` starts the next parameter,
        // unless they stand in the middle of the secret.
        '"' | '\'' | '`' => !text[at + 1..].starts_with(char::is_alphanumeric),
        '&' => text[at + 1..].trim_start_matches(is_word).starts_with(['=', '&']),
        _ => c.is_whitespace(),
    };
    &text[..text.char_indices().find(ends).map_or(text.len(), |(at, _)| at)]
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// A variable or template that stands for a secret.
pub(super) fn is_placeholder(value: &str) -> bool {
    let is_variable = value.strip_prefix('$').is_some_and(|name| {
        name.starts_with(['{', '('])
            || name.chars().all(|c| is_word(c) && !c.is_ascii_lowercase())
            || name.chars().all(|c| c == '_' || c.is_ascii_lowercase())
    });
    is_variable
        || value.starts_with(MARKER)
        || value.starts_with("{{")
        || (value.starts_with('<') && value.ends_with('>'))
        || value.chars().all(|c| "*|>-".contains(c))
}

/// Whether an unquoted value is an expression or a type rather than the secret itself.
fn is_code(name: &str, separator: &str, value: &str, following: &str) -> bool {
    let value = value.trim_start_matches(['&', '*', '!']);
    let (identifier, rest) = value.split_at(value.find(|c| !is_word(c)).unwrap_or(value.len()));
    let is_shouted = !name.contains(|c: char| c.is_ascii_lowercase());
    if among(&identifier.to_ascii_lowercase(), NOT_VALUES)
        && rest.chars().all(|c| ")]}:".contains(c))
        || value.starts_with(['{', '[', '('])
    {
        return true;
    }
    if (is_shouted && separator == "=") || identifier.contains(|c: char| c.is_ascii_digit()) {
        return false;
    }
    let is_member = rest.strip_prefix('.').is_some_and(|member| {
        member.starts_with(is_word)
            && (member.contains(['(', '[']) || !member.contains(|c: char| c.is_ascii_digit()))
    });
    if is_member || rest.starts_with(['(', '[', '<']) || rest.starts_with("::") {
        return !identifier.is_empty();
    }
    let is_spaced = separator.contains(' ');
    let ends_as_code = rest.starts_with(')') || (is_spaced && following.starts_with([',', ';']));
    let is_compound = words(identifier).len() > 1 && separator.contains(" =");
    identifier == name || ends_as_code || (rest.is_empty() && is_compound)
}

pub(super) fn is_secret_name(name: &str) -> bool {
    let is_shouted = !name.contains(|c: char| c.is_ascii_lowercase());
    let words = words(name.trim_end_matches(|c: char| is_shouted && c.is_ascii_digit()));
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    match words[..] {
        [] | ["no", ..] => false,
        [.., last] if among(last, ABOUT_A_SECRET) => false,
        [.., last] if SECRET_WORDS.split_whitespace().any(|word| last.ends_with(word)) => true,
        [.., kind, "key"] => among(kind, KINDS_OF_KEY) || (is_shouted && !among(kind, PLAIN_KEYS)),
        [.., "db" | "user" | "admin" | "root" | "smtp" | "mysql", "pass" | "pwd"] => true,
        [.., _, "pass" | "pwd" | "pat" | "auth"] if is_shouted => true,
        ["pwd"] => !is_shouted,
        ["pass"] => name.starts_with("--"),
        _ => is_shouted && words.iter().any(|word| among(word, SECRET_WORDS)),
    }
}

/// Whether a metadata key says that its value is a secret.
pub(super) fn is_secret_key(key: &str) -> bool {
    let words = words(key);
    words.iter().any(|word| among(word, SECRET_WORDS) || word == "authorization")
        || words.windows(2).any(|pair| among(&pair[0], KINDS_OF_KEY) && pair[1] == "key")
}

/// The lowercased words of a name in snake, kebab or camel case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lowercase = false;
    for c in name.chars() {
        if !c.is_alphanumeric() || (after_lowercase && c.is_uppercase()) {
            spaced.push(' ');
        }
        spaced.extend(c.is_alphanumeric().then(|| c.to_ascii_lowercase()));
        after_lowercase = c.is_lowercase();
    }
    spaced.split_whitespace().map(String::from).collect()
}
