//! A toolchain's settings file, cut down to what is known to hold no credential.

use std::path::Path;

use glassbox_triage::redact;
use toml_edit::{DocumentMut, InlineTable, Value};

const LARGEST: u64 = 1 << 20;

/// Each stands for a key and, unless it ends in a dot, all that is under it. `*` is any name.
#[rustfmt::skip]
const CARGO_KEYS: &[&str] = &[
    "alias", "build", "cache", "cargo-new", "future-incompat-report", "patch", "paths", "profile",
    "resolver", "source", "term", "unstable", "target.*.linker", "target.*.runner",
    "target.*.rustflags", "target.*.rustdocflags", "registries.*.index", "registries.*.protocol",
    "registry.default", "net.retry", "net.offline", "net.git-fetch-with-cli", "http.timeout",
    "http.low-speed-limit", "http.multiplexing", "http.check-revoke", "http.cainfo",
    "http.ssl-version",
];
#[rustfmt::skip]
const MISE_KEYS: &[&str] = &[
    "tools.*.version", "tools.*.", "alias", "tool_alias", "settings.experimental",
    "settings.idiomatic_version_file_enable_tools", "settings.legacy_version_file",
    "settings.trusted_config_paths",
];
#[rustfmt::skip]
const UV_KEYS: &[&str] = &[
    "index", "index-url", "extra-index-url", "index-strategy", "native-tls", "system-certs",
    "exclude-newer", "python-preference", "python-downloads", "pip.index-url", "pip.extra-index-url",
];
/// The elements of Maven's settings that say where packages come from.
#[rustfmt::skip]
const MAVEN_ELEMENTS: &[&str] = &[
    "settings", "offline", "mirrors", "mirror", "mirrorOf", "blocked", "id", "url", "layout",
    "profiles", "profile", "activation", "activeByDefault", "activeProfiles", "activeProfile",
    "repositories", "repository", "pluginRepositories", "pluginRepository", "releases", "snapshots",
    "enabled", "pluginGroups", "pluginGroup",
];
/// Of npm, pip and Go, which write one setting on each line.
#[rustfmt::skip]
const LINE_KEYS: &[&str] = &[
    "prefix", "registry", "globalconfig", "python", "cafile", "strict-ssl", "ignore-scripts",
    "min-release-age", "save-exact", "engine-strict", "legacy-peer-deps", "fund", "audit",
    "update-notifier", "index-url", "extra-index-url", "trusted-host", "timeout",
    "require-virtualenv", "disable-pip-version-check", "GOPROXY", "GOSUMDB", "GOTOOLCHAIN",
    "GOPRIVATE", "GONOSUMDB", "GOFLAGS", "cert", "prefer-offline",
];

pub struct Shown {
    /// What stands in for the file, unless it needs nothing to.
    pub text: Option<String>,
    /// No setting is left out, so where nothing can stand in, the file itself may be read.
    pub is_whole: bool,
}

pub fn read(file: &Path) -> Option<String> {
    String::from_utf8(glassbox_sys::durable::read_at_most(file, LARGEST).ok()?).ok()
}

pub fn shown(file: &Path) -> Shown {
    shown_as(file, file)
}

/// The text that may be shown of `file`, which has the format of a file named `kind`.
pub fn harmless_part(file: &Path, kind: &Path) -> Option<String> {
    shown_as(file, kind).text.or_else(|| read(file))
}

/// Without any login. `None` if it may hold a secret even so.
pub fn harmless_value(text: &str) -> Option<String> {
    Filter { is_whole: true }.text(text)
}

fn shown_as(file: &Path, kind: &Path) -> Shown {
    let name = kind.file_name().unwrap_or_default().to_string_lossy();
    let original = read(file);
    let text = original.as_deref().map(|text| glassbox_model::text::decode(text.as_bytes()));
    let text = text.as_deref();
    let mut filter = Filter { is_whole: true };
    let kept = text.and_then(|text| match &*name {
        _ if text.trim().is_empty() => Some(text.into()),
        "config.toml" if file.ends_with("mise/config.toml") => filter.toml(text, MISE_KEYS),
        "config.toml" | "config" => filter.toml(text, CARGO_KEYS),
        "uv.toml" => filter.toml(text, UV_KEYS),
        "settings.xml" => filter.maven(roxmltree::Document::parse(text).ok()?.root_element()),
        "env" if kind.ends_with("go/env") => Some(filter.lines(text)),
        "npmrc" | ".npmrc" | "pip.conf" | "go.env" => Some(filter.lines(text)),
        _ => None,
    });
    let Some((kept, text)) = kept.zip(text) else {
        let empty = match name.rsplit('.').next() {
            Some("json") => "{}",
            _ if name == "settings.xml" => "<settings/>",
            _ => "",
        };
        return Shown { text: Some(empty.into()), is_whole: false };
    };
    // An old token may have been left in a comment.
    let is_whole = filter.is_whole && redact(text) == text;
    let is_needed = !is_whole || text.contains(['#', ';']) || text.contains("<!--");
    Shown { text: is_needed.then_some(kept), is_whole }
}

struct Filter {
    is_whole: bool,
}

impl Filter {
    fn toml(&mut self, text: &str, known: &[&str]) -> Option<String> {
        let all = text.parse::<DocumentMut>().ok()?.into_table().into_inline_table();
        let Value::InlineTable(kept) = self.value(&all.into(), &[], known)? else { return None };
        Some(DocumentMut::from(kept.into_table()).to_string())
    }

    /// Builds the value anew, so that no comment comes along.
    fn value(&mut self, value: &Value, key: &[&str], known: &[&str]) -> Option<Value> {
        let kept = match value {
            Value::InlineTable(table) => {
                let mut kept = InlineTable::new();
                for (name, inner) in table {
                    if let Some(inner) = self.value(inner, &[key, &[name]].concat(), known) {
                        kept.insert(name, inner);
                    }
                }
                return (key.is_empty() || !kept.is_empty()).then(|| kept.into());
            }
            _ if !known.iter().any(|pattern| covers(pattern, key)) => None,
            Value::Array(items) => items.iter().map(|item| self.value(item, key, known)).collect(),
            Value::String(text) => self.text(text.value()).map(Value::from),
            Value::Integer(number) => Some((*number.value()).into()),
            Value::Float(number) => Some((*number.value()).into()),
            Value::Boolean(flag) => Some((*flag.value()).into()),
            Value::Datetime(time) => Some((*time.value()).into()),
        };
        self.is_whole &= kept.is_some();
        kept
    }

    fn maven(&mut self, element: roxmltree::Node) -> Option<String> {
        let name = element.tag_name().name();
        let text = element.text().unwrap_or_default().trim();
        let Some(text) = self.text(text).filter(|_| MAVEN_ELEMENTS.contains(&name)) else {
            self.is_whole = false;
            return None;
        };
        let mut inside = text.replace('&', "&amp;").replace('<', "&lt;");
        for child in element.children().filter(|child| child.is_element()) {
            inside.extend(self.maven(child));
        }
        Some(format!("<{name}>{inside}</{name}>"))
    }

    fn lines(&mut self, text: &str) -> String {
        let mut kept = String::new();
        for line in logical_lines(text) {
            let header = line.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
            if header.is_some_and(|name| name.bytes().all(|byte| byte.is_ascii_lowercase())) {
                kept += &format!("{line}\n");
                continue;
            }
            let setting = line.split_once('=').map(|(key, value)| (key.trim(), value.trim()));
            let is_known = |(key, _): &(&str, &str)| {
                LINE_KEYS.contains(key) || (key.starts_with('@') && key.ends_with(":registry"))
            };
            match setting.filter(is_known).and_then(|(key, value)| Some((key, self.text(value)?))) {
                Some((key, value)) => kept += &format!("{key}={value}\n"),
                None => self.is_whole = false,
            }
        }
        kept
    }

    fn text(&mut self, text: &str) -> Option<String> {
        let plain: String = text.split_inclusive([' ', ',', '|']).map(without_login).collect();
        self.is_whole &= plain == text;
        (redact(&plain) == plain && !has_token_in_url(&plain)).then_some(plain)
    }
}

/// Without comments. Under a header, a line that is indented further goes on with the one before.
fn logical_lines(text: &str) -> Vec<String> {
    let (mut lines, mut indent_of_key, mut has_header) = (Vec::<String>::new(), None, false);
    for line in text.lines() {
        let (bare, indent) = (line.trim(), line.len() - line.trim_start().len());
        let goes_on = has_header && indent_of_key.is_some_and(|key| indent > key);
        match lines.last_mut().filter(|_| goes_on) {
            _ if bare.is_empty() || bare.starts_with(['#', ';']) => {}
            Some(last) => *last += &format!(" {bare}"),
            None => {
                has_header |= bare.starts_with('[');
                indent_of_key = (!bare.starts_with('[')).then_some(indent);
                lines.push(bare.into());
            }
        }
    }
    lines
}

fn covers(pattern: &str, key: &[&str]) -> bool {
    let mut names = key.iter();
    pattern.split('.').all(|part| match names.next() {
        Some(name) => part == "*" || part == *name,
        None => part.is_empty(),
    })
}

/// Some registries take the token as a part of the path, and it may be too short for redaction.
fn has_token_in_url(text: &str) -> bool {
    let is_token = |part: &str| {
        let has = |is_one: fn(&u8) -> bool| part.as_bytes().iter().any(is_one);
        let is_mixed =
            has(u8::is_ascii_lowercase) && part.bytes().skip(1).any(|it| it.is_ascii_uppercase());
        part == "t"
            || (part.len() >= 12
                && !part.contains(['.', '-'])
                && (has(u8::is_ascii_digit) || is_mixed))
    };
    text.split_once("://").is_some_and(|(_, place)| place.split('/').skip(1).any(is_token))
}

/// A URL without its user, password and query. Any other word stays as it is.
fn without_login(word: &str) -> String {
    let Some((scheme, rest)) = word.split_once("://") else { return word.into() };
    let is_plain_ssh = scheme.ends_with("ssh") && rest.starts_with("git@");
    let place = if is_plain_ssh { rest } else { rest.rsplit('@').next().unwrap_or(rest) };
    format!("{scheme}://{}", place.split('?').next().unwrap_or(place))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown_of(name: &str, text: &str) -> Shown {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join(name);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(&file, text).unwrap();
        shown(&file)
    }

    #[test]
    fn known_settings_stay_and_all_else_goes() {
        for (name, text, wanted) in [
            (
                "config.toml",
                "[build]\njobs = 2 # CANARY\n[env]\nA = 'CANARY'\n[http]\nproxy = 'CANARY'\n\
                 [registries.own]\nindex = 'sparse+https://me:CANARY@r.invalid/i/'\ntoken = 'CANARY'",
                &["jobs = 2", "sparse+https://r.invalid/i/"][..],
            ),
            (
                "mise/config.toml",
                "[tools]\nnode = '20'\ngo = { version = '1', postinstall = 'CANARY' }\n[env]\nA = 'CANARY'",
                &["node = \"20\"", "version = \"1\""],
            ),
            (
                "npmrc",
                "\u{feff}prefix = /p\r\n//r.invalid/:_auth=CANARY\r\n@a:registry=https://CANARY@r.invalid/?k=CANARY",
                &["prefix=/p\n", "@a:registry=https://r.invalid/\n"],
            ),
            ("config.toml", "[registries.a]\nindex = 'https://r.invalid/CANARY07abcd/org/'", &[]),
            (
                "settings.xml",
                "<settings><!-- CANARY --><servers><server><id>CANARY</id></server></servers><mirrors>\
                 <mirror><id>m</id><url>https://me:CANARY@r.invalid/m</url></mirror></mirrors></settings>",
                &["<mirror><id>m</id><url>https://r.invalid/m</url></mirror>"],
            ),
            (
                "uv.toml",
                "[[index]]\nurl = 'https://me:CANARY@r.invalid/s'",
                &["https://r.invalid/s"],
            ),
            ("config.toml", "not toml: CANARY", &[]),
            (".condarc", "channels: [https://me:CANARY@r.invalid]", &[]),
        ] {
            let Shown { text, is_whole } = shown_of(name, text);
            let text = text.unwrap();
            assert!(!is_whole && !text.contains("CANARY"), "{name}: {text}");
            assert!(wanted.iter().all(|part| text.contains(part)), "{name}: {text}");
        }
    }

    #[test]
    fn a_harmless_file_is_shown_as_it_is_even_if_it_says_token() {
        let shown = shown_of("config.toml", "[alias]\nt = 'test tokenizer'\n");
        assert!(shown.is_whole && shown.text.is_none());
    }
}
