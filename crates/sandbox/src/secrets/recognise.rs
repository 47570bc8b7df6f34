//! Which values in a `.env` file are credentials.

use std::net::IpAddr;
use std::ops::Range;

use glassbox_triage::likely_secrets;

/// Wider than redaction's list: that reads any text, while here every name is a setting's.
#[rustfmt::skip]
const SECRET_WORDS: [&str; 25] = [
    "ACCESSKEY", "APIKEY", "AUTH", "AUTHORIZATION", "CREDENTIAL", "CREDENTIALS", "DBPASS", "DSN", "KEY",
    "KEYS", "PASS", "PASSPHRASE", "PASSWD", "PASSWORD", "PAT", "PRIVATEKEY", "PW", "PWD", "SALT",
    "SECRET", "SECRETKEY", "SECRETS", "TOKEN", "TOKENS", "MNEMONIC",
];
/// A name that ends in one of these describes a secret, and does not hold it.
#[rustfmt::skip]
const DESCRIPTIONS: [&str; 36] = [
    "ALGO", "ALGORITHM", "AUDIENCE", "DIR", "DOMAIN", "DRIVER", "EMAIL", "ENABLED", "EXPIRATION", "EXPIRES",
    "EXPIRY", "FILE", "HEADER", "HOST", "IN", "ISSUER", "LENGTH", "METHOD", "MODE", "NAME", "PATH",
    "PORT", "PREFIX", "PROVIDER", "REGION", "TTL", "TYPE", "USER", "USERNAME",
    "BACKEND", "BACKENDS", "CLASS", "HASHER", "HASHERS", "MODEL", "SCOPES",
];
/// With one of these before `KEY`, a plain word is the name of a column or a queue.
const PLAIN_KEYS: [&str; 6] = ["CACHE", "FOREIGN", "PARTITION", "PRIMARY", "ROUTING", "SORT"];
/// Bundlers put these in what every visitor downloads, where a placeholder would break the site.
const PUBLIC: [&str; 7] =
    ["EXPO_PUBLIC_", "GATSBY_", "NEXT_PUBLIC_", "NUXT_PUBLIC_", "PUBLIC_", "REACT_APP_", "VITE_"];
/// Flags, and what local services come with.
#[rustfmt::skip]
const COMMONPLACE: [&str; 24] = [
    "0", "1", "admin", "changeme", "dev", "development", "example", "false", "guest", "minioadmin",
    "mysql", "no", "none", "null", "off", "on", "pass", "password", "postgres", "root", "secret",
    "test", "true", "yes",
];

/// How connection strings such as `Server=db;Password=x` begin.
#[rustfmt::skip]
const CONNECTION_STARTS: [&str; 7] = [
    "accountendpoint=", "data source=", "defaultendpointsprotocol=", "driver=", "endpoint=", "host=",
    "server=",
];

/// The parts of `value` that are secret.
pub fn secret_parts(name: &str, value: &str) -> Vec<Range<usize>> {
    let name = name.to_uppercase();
    let words = words_of(&name);
    let is_count = words.contains(&"TOKENS") && value.parse::<u64>().is_ok();
    let is_public = PUBLIC.iter().any(|start| name.starts_with(start)) && !name.contains("SECRET");
    if let Some(default) = default_in(value).filter(|it| !value[it.clone()].starts_with("${")) {
        return shifted(secret_parts(&name, &value[default.clone()]), default.start);
    } else if is_public || is_count || is_no_secret(value) || is_plain_key(&words, value) {
        return Vec::new();
    } else if let Some(parts) = in_connection_string(value) {
        return parts;
    }
    // A wallet's has twelve words or more.
    let is_seed =
        words.iter().any(|word| word.ends_with("PHRASE")) && value.split([' ', ',']).count() >= 12;
    let is_named_so = is_seed || names_a_secret(&words);
    match address_in(value) {
        None if !is_named_so && words.last() == Some(&"HEADERS") && is_header_list(value) => {
            in_headers(value)
        }
        Some((_, host)) if is_loopback(host) => Vec::new(),
        Some((login, host)) => {
            // A login with no password is a token, if it is long or the name says so.
            let is_token = |login: &Range<usize>| is_named_so || login.len() >= 20;
            let password = |login: Range<usize>| match value[login.clone()].find(':') {
                Some(colon) => Some(login.start + colon + 1..login.end),
                None => Some(login).filter(is_token),
            };
            let start = if value.starts_with("jdbc:") { value.find("//") } else { None };
            let after = login.as_ref().map(|login| login.end).or(start).unwrap_or(0);
            let password = login.and_then(password).filter(|it| !is_no_secret(&value[it.clone()]));
            let in_rest = shifted(in_address(&value[after..], host), after);
            let mut parts: Vec<_> = password.into_iter().chain(in_rest).collect();
            parts.extend(braced_password(value));
            // As with a webhook, the address itself is the secret.
            let is_all_secret = matches!(words.last(), Some(&("KEY" | "SECRET" | "TOKEN")));
            if parts.is_empty() && is_all_secret && value.matches('/').count() > 2 {
                parts.extend(value.trim_end_matches('/').rfind('/').map(|at| at + 1..value.len()));
            }
            parts
        }
        None if is_named_so || likely_secrets(value).next().is_some() => {
            in_json(value).unwrap_or_else(|| std::iter::once(0..value.len()).collect())
        }
        None => Vec::new(),
    }
}

fn words_of(name: &str) -> Vec<&str> {
    let words = name.split(['_', '.', '-']).map(|it| it.trim_end_matches(char::is_numeric));
    words.filter(|word| !word.is_empty()).collect()
}

fn names_a_secret(words: &[&str]) -> bool {
    words.iter().any(|word| {
        SECRET_WORDS.iter().any(|it| word == it || (it.len() > 4 && word.ends_with(it)))
    }) && !words.last().is_some_and(|last| DESCRIPTIONS.contains(last))
}

/// The key of a record, or of an object in a store.
fn is_plain_key(words: &[&str], value: &str) -> bool {
    let [.., kind, "KEY"] = words else { return false };
    let is_for_a_store = ["BLOB", "FILE", "OBJECT", "S"].contains(kind);
    let is_words = value.bytes().all(|byte| byte.is_ascii_lowercase() || b"_-./".contains(&byte));
    let is_file = value.rsplit_once('/').is_some_and(|(_, name)| name.contains('.'));
    is_words && ((is_file && is_for_a_store) || PLAIN_KEYS.contains(kind))
}

/// The secrets in what follows a URL's login. One that runs on into the path leaves `host` as it is.
fn in_address(address: &str, host: &str) -> Vec<Range<usize>> {
    /// Services such as Infura put a hexadecimal key in the address, which is too like a hash to redact.
    const SHORTEST_KEY: usize = 32;
    /// After one of these, or a plural such as `accounts`, it is a hash or an id.
    #[rustfmt::skip]
    const BEFORE_IDS: [&str; 13] = [
        "archive", "avatar", "blob", "checksum", "commit", "hash", "id", "md5", "raw", "ref", "sha", "sha256",
        "tree",
    ];
    let end_of_host = address.find(host).map_or(0, |at| at + host.len());
    let path = address[end_of_host..].find('/').map_or(address.len(), |at| end_of_host + at + 1);
    let in_path = |it: Range<usize>| {
        if it.start < end_of_host && path < it.end { path..it.end } else { it }
    };
    let mut parts: Vec<_> = likely_secrets(address).map(in_path).collect();
    let (mut start, mut previous) = (path, "");
    for piece in address[path..].split(['/', '?', '=', '&']) {
        let is_key = piece.len() >= SHORTEST_KEY && piece.bytes().all(|it| it.is_ascii_hexdigit());
        let is_id = BEFORE_IDS.contains(&previous)
            || (previous.len() > 3 && previous.ends_with('s'))
            || previous.ends_with("_id")
            || host == "raw.githubusercontent.com";
        if is_key && !is_id && !parts.iter().any(|part| part.contains(&start)) {
            parts.push(start..start + piece.len());
        }
        start += piece.len() + 1;
        previous = piece;
    }
    parts
}

/// SQL Server's URLs put a password with special characters in braces.
fn braced_password(url: &str) -> Option<Range<usize>> {
    const START: &str = "password={";
    let start = url.to_ascii_lowercase().find(START)? + START.len();
    Some(start..url.rfind('}')?).filter(|it| !it.is_empty())
}

/// OpenTelemetry's `name=value,name=value`. The `=` that pads base64 is not that.
fn is_header_list(text: &str) -> bool {
    text.split(',').all(|header| {
        let (name, value) = header.trim().split_once('=').unwrap_or_default();
        let is_name = name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it));
        is_name && !value.trim_matches('=').is_empty()
    })
}

/// A value is a key if its name says so, or it is long and has a digit.
fn in_headers(headers: &str) -> Vec<Range<usize>> {
    let (mut parts, mut at) = (Vec::new(), 0);
    for header in headers.split(',') {
        let (name, value) = header.split_once('=').unwrap_or_default();
        let name = name.trim().to_uppercase();
        let looks_so = value.len() >= 16 && value.contains(|it: char| it.is_ascii_digit());
        let is_secret =
            names_a_secret(&words_of(&name)) || looks_so || likely_secrets(header).next().is_some();
        // As in `Bearer ${TOKEN}`.
        if is_secret && !is_no_secret(value.rsplit(' ').next().unwrap_or(value)) {
            parts.push(at + header.len() - value.len()..at + header.len());
        }
        at += header.len() + 1;
    }
    parts
}

fn shifted(parts: Vec<Range<usize>>, by: usize) -> Vec<Range<usize>> {
    parts.into_iter().map(|it| it.start + by..it.end + by).collect()
}

/// Of `${NAME:-default}`.
fn default_in(value: &str) -> Option<Range<usize>> {
    let inside = value.strip_prefix("${")?.strip_suffix('}')?;
    Some(2 + inside.find(['-', '='])? + 1..value.len() - 1)
}

/// Only its credentials, since a program has to parse the rest.
fn in_connection_string(value: &str) -> Option<Vec<Range<usize>>> {
    // As Go's MySQL driver has it: `user:password@tcp(host)/name`.
    if let Some((login, rest)) = value.rsplit_once("@tcp(") {
        let password = login.find(':')? + 1..login.len();
        let is_local = rest.split([':', ')']).next().is_some_and(is_loopback);
        let is_secret = !is_local && !is_no_secret(&value[password.clone()]);
        return Some(Vec::from_iter(is_secret.then_some(password)));
    }
    if let Some((login, _)) = value.rsplit_once('@').filter(|_| value.starts_with("jdbc:oracle:")) {
        return Some(Vec::from_iter(login.find('/').map(|at| at + 1..login.len())))
            .filter(|it| !it.is_empty());
    }
    let lower = value.to_lowercase();
    CONNECTION_STARTS.iter().find(|start| lower.starts_with(**start))?;
    let separator = if value.contains(';') { ';' } else { ' ' };
    let (mut parts, mut at) = (Vec::new(), 0);
    for pair in value.split(separator) {
        if let Some((name, field)) = pair.split_once('=') {
            let is_secret = ["key", "password", "pwd", "secret", "signature", "token"]
                .iter()
                .any(|end| name.trim().to_lowercase().ends_with(end));
            // A quoted one may hold the separator, so all the rest goes with it.
            let is_quoted = field.starts_with(['"', '\'', '{', '\\']);
            if is_secret && !is_no_secret(field) {
                parts.push(
                    at + name.len() + 1..if is_quoted { value.len() } else { at + pair.len() },
                );
            }
        }
        at += pair.len() + 1;
    }
    Some(parts).filter(|parts| !parts.is_empty())
}

/// Its strings, but for names and for what only describes, so that it still parses.
fn in_json(value: &str) -> Option<Vec<Range<usize>>> {
    let inside = value.strip_prefix('{')?.trim_start();
    let quote = ["\"", "\\\""].into_iter().find(|it| inside.starts_with(it))?;
    let is_escaped = |at: usize| value[..at].ends_with('\\');
    let quotes: Vec<_> =
        value.match_indices(quote).map(|it| it.0).filter(|at| !is_escaped(*at)).collect();
    let (strings, []) = quotes.as_chunks() else { return None };
    let (mut parts, mut name) = (Vec::new(), String::new());
    for &[start, end] in strings {
        let text = &value[start + quote.len()..end];
        let last_word = name.rsplit(['_', '-']).next().unwrap_or_default();
        let describes =
            DESCRIPTIONS.contains(&last_word) || ["ID", "URI", "URL"].contains(&last_word);
        if value[end + quote.len()..].trim_start().starts_with(':') {
            name = text.to_uppercase();
        } else if !is_no_secret(text) && (!describes || likely_secrets(text).next().is_some()) {
            parts.push(start + quote.len()..end);
        }
    }
    Some(parts).filter(|parts| !parts.is_empty())
}

/// The password of an address on loopback, which commands see as it is.
pub fn local_password(value: &str) -> Option<&str> {
    let (login, _) = address_in(value).filter(|(_, host)| is_loopback(host))?;
    Some(value[login?].split_once(':')?.1)
}

fn is_no_secret(value: &str) -> bool {
    let is_name = |it: &str| {
        it.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
    };
    let is_reference = (value.starts_with("${") && value.ends_with('}'))
        || (value.starts_with("$(") && value.ends_with(')'))
        || value.strip_prefix('$').is_some_and(is_name);
    let is_small_number = value.len() <= 5 && value.bytes().all(|byte| byte.is_ascii_digit());
    let is_path = ["./", "../", "~/"].iter().any(|start| value.starts_with(start));
    is_reference || is_small_number || is_path || COMMONPLACE.contains(&&*value.to_lowercase())
}

/// Of a URL: where its login lies, and its host.
fn address_in(value: &str) -> Option<(Option<Range<usize>>, &str)> {
    let (scheme, rest) = value.split_once("://")?;
    let is_scheme =
        scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+:.-".contains(&byte));
    // People leave `/` and `@` in passwords unescaped.
    let before_query = rest.split('?').next().filter(|it| it.contains('@')).unwrap_or(rest);
    // JDBC gives the login as parameters, where a user's name may have an `@`.
    let has_parameters = scheme.starts_with("jdbc:") && before_query.contains('=');
    let at = before_query.rfind('@').filter(|_| !has_parameters);
    let start = scheme.len() + 3;
    let authority = rest[at.map_or(0, |at| at + 1)..].split(['/', '?', ',', ';']).next()?;
    let host = authority
        .rsplit_once(':')
        .filter(|_| !authority.ends_with(']'))
        .map_or(authority, |it| it.0);
    is_scheme.then_some((at.map(|at| start..start + at), host))
}

fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost"
        || host.ends_with(".localhost")
        || address.is_ok_and(|it| it.is_loopback() || it.is_unspecified())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_told_from_settings() {
        for (name, value, secret) in [
            ("API_KEY", "correct horse", "correct horse"),
            ("DB_PASS", "p$4/w@rd", "p$4/w@rd"),
            ("DATABASE_URL", "postgres://app:p/w@rd@db.example.test:5432/app", "p/w@rd"),
            ("SENTRY_DSN", "https://abc123@sentry.example.test/1", "abc123"),
            ("ANYTHING", "Zk8Qw3Lm9Xv2Tb7Nc4Hs6Wy1Pe5Ju0Gf", "Zk8Qw3Lm9Xv2Tb7Nc4Hs6Wy1Pe5Ju0Gf"),
            ("API_KEY", "${API_KEY:-correct horse}", "correct horse"),
            ("SQL", "Server=db;User Id=sa;Password=hunter22;", "hunter22"),
            ("SQL", "Server=db;Password='hunter;22'", "'hunter;22'"),
            ("MYSQL_DSN", "app:hunter22@tcp(db.example.test:3306)/app", "hunter22"),
            ("CREDENTIALS", r#"{"type":"account","project_id":"demo","a":"x\"1"}"#, r#"x\"1"#),
            ("CREDENTIALS", r#"{\"type\": \"account\", \"key\": \"x1\"}"#, "x1"),
            ("DATABASE_URL", "postgres://app:hunter22@localhost:5432/app", ""),
            ("DATABASE_URL", "postgres://app:${DB_PASS}@db.example.test/app", ""),
            ("AUTH_URL", "https://login.example.test/start", ""),
            ("POSTGRES_PASSWORD", "postgres", ""),
            ("TOKEN_TTL", "fifteen minutes", ""),
            ("KEYBOARD", "dvorak", ""),
            ("API_KEY2", "0a1b2c3d", "0a1b2c3d"),
            ("secretKey", "0a1b2c3d", "0a1b2c3d"),
            ("ADMIN_PW", "hunter22", "hunter22"),
            ("API_TOKENS", "one,two", "one,two"),
            ("AUTH_USER_MODEL", "auth.User", ""),
            ("MAX_TOKENS", "128000", ""),
            ("HOOK_SECRET", "https://hooks.example.test/v3/0a1b2c3d", "0a1b2c3d"),
            ("URL", "jdbc:oracle:thin:app/hunter22@db.example.test:1521/x", "hunter22"),
            ("URL", "jdbc:sqlserver://db:1433;user=me@db;password=hunter22", "hunter22"),
            ("URL", "jdbc:postgresql://db.test/app?password=hunter22&user=me@corp", "hunter22"),
            ("MNEMONIC", "witch collapse practice", "witch collapse practice"),
            ("SEED_PHRASE", "a b c d e f g h i j k l", "a b c d e f g h i j k l"),
            (
                "URL",
                "https://w.example.test/now?appid=9aa3d95b3bc440fa88ea12eaa4456161",
                "9aa3d95b3bc440fa88ea12eaa4456161",
            ),
            ("AUTH_HEADERS", "a=plum,b=3f2a9c81d7e64b05aa", "a=plum,b=3f2a9c81d7e64b05aa"),
            ("OTLP_HEADERS", "api-key=plumtree,x-set=web", "plumtree"),
            (
                "RPC_URL",
                "https://rpc.example.test/v3/9aa3d95b3bc440fa88ea12eaa4456161",
                "9aa3d95b3bc440fa88ea12eaa4456161",
            ),
            (
                "HOOK",
                "https://hooks.example.test/services/T024BE7LD/B0C1QX9ZK/Zk8Qw3Lm9Xv2Tb7Nc4Hs6Wy1",
                "services/T024BE7LD/B0C1QX9ZK/Zk8Qw3Lm9Xv2Tb7Nc4Hs6Wy1",
            ),
            (
                "API_URL",
                "https://api.example.test/v4/accounts/9aa3d95b3bc440fa88ea12eaa4456161",
                "",
            ),
            (
                "URL",
                "sqlserver://db.example.test:1433;user=sa;password={hun;ter22};encrypt=true",
                "hun;ter22",
            ),
            ("OTLP_HEADERS", "x-team=Tn4e9Kq2Zx7Lm1Vb8Nc3Hs,x-set=web", "Tn4e9Kq2Zx7Lm1Vb8Nc3Hs"),
            ("ALLOWED_HEADERS", "content-type,accept", ""),
            ("SEED_PHRASE_2", "a,b,c,d,e,f,g,h,i,j,k,l", "a,b,c,d,e,f,g,h,i,j,k,l"),
            (
                "HEADERS",
                "Authorization: Basic Ym9iOnBsdW10cmVlOTk5OQ==",
                "Authorization: Basic Ym9iOnBsdW10cmVlOTk5OQ==",
            ),
            ("HEADERS", "Authorization=Bearer ${TOKEN},x-auth-type=basic", ""),
            (
                "URL",
                "wss://rpc.example.test/ws/9aa3d95b3bc440fa88ea12eaa4456161",
                "9aa3d95b3bc440fa88ea12eaa4456161",
            ),
            ("WAKE_PHRASE", "hello computer", ""),
            ("SECRET_KEY", "correct/horse.battery", "correct/horse.battery"),
            ("PARTITION_KEY", "customer_id", ""),
            ("PRIMARY_KEY", "Zk8Qw3Lm9", "Zk8Qw3Lm9"),
            ("S3_KEY", "uploads/data.csv", ""),
            ("S3_KEY", "correct-horse", "correct-horse"),
            ("PORT", "3000", ""),
            ("SECRET", "", ""),
            ("NEXT_PUBLIC_MAPS_KEY", "Zk8Qw3Lm9Xv2Tb7Nc4Hs6Wy1Pe5Ju0Gf", ""),
        ] {
            let found: String =
                secret_parts(name, value).into_iter().map(|it| &value[it]).collect();
            assert_eq!(found, secret, "{name}={value}");
        }
    }
}
