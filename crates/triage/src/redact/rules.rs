//! Secrets and personal data that can be told by their shape.

use glassbox_model::Finding;
use glassbox_model::Severity::{self, Critical, High, Medium};

use super::assignment;
use super::hit::{Hit, MARKER};
use super::keywords::Keywords;
use crate::pattern::Pattern;

pub(super) struct Rule {
    pub kind: &'static str,
    severity: Severity,
    /// A cheap test on the lowercased text, which spares compiling the pattern.
    gate: Gate,
    /// The last group that matched is the secret; without a group, the whole match is.
    pattern: Pattern,
    accept: fn(&str) -> bool,
    mask: Mask,
}

enum Gate {
    AnyOf(&'static [&'static str]),
    Digits(usize),
}

#[derive(PartialEq)]
enum Mask {
    FirstFour,
    LastFour,
    Whole,
    /// Reported but left in the text: whom a step wrote to, and where, is worth knowing.
    Email,
    Address,
}

const fn rule(
    kind: &'static str,
    severity: Severity,
    keywords: &'static [&'static str],
    pattern: &'static str,
    mask: Mask,
) -> Rule {
    let gate = Gate::AnyOf(keywords);
    let pattern = Pattern::new(pattern);
    Rule { kind, severity, gate, pattern, accept: |_| true, mask }
}

impl Rule {
    const fn only_if(mut self, accept: fn(&str) -> bool) -> Self {
        self.accept = accept;
        self
    }

    const fn after_digits(mut self, run: usize) -> Self {
        self.gate = Gate::Digits(run);
        self
    }
}

#[rustfmt::skip]
pub(super) static RULES: [Rule; 23] = [
    rule("private_key", Critical, &["private key"],
        r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----[^\x00]*?(?:-----END [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----|\z)", Mask::Whole),
    rule("api_key", Critical, &["sk-"], r"(?:\A|[^A-Za-z0-9]|\\[nt])(sk-[\w-]{12,})", Mask::FirstFour),
    rule("github_token", Critical, &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"],
        r"(?:gh[pousr]_|github_pat_)\w{20,}", Mask::FirstFour),
    rule("aws_access_key", Critical, &["akia", "asia"], r"(?:AKIA|ASIA)[A-Z0-9]{16}", Mask::FirstFour),
    rule("gcp_api_key", Critical, &["aiza"], r"AIza[\w-]{30,}", Mask::FirstFour),
    rule("stripe_key", Critical, &["k_live_", "k_test_", "whsec_"],
        r"\b(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}", Mask::FirstFour),
    rule("slack_token", Critical, &["xox"], r"xox[abeoprs]-[A-Za-z0-9-]{10,}", Mask::FirstFour),
    rule("webhook_url", Critical, &["/services/t", "/api/webhooks/"],
        r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([\w/-]{20,})", Mask::Whole),
    rule("jwt", High, &["eyj"], r"eyJ[\w-]{5,}\.[\w-]{5,}\.[\w-]*", Mask::FirstFour),
    rule("bearer_token", High, &["bearer", "authorization"],
        r"(?i)(?:\bbearer|authorization: *token)[ \t]+([\w.~+/=-]{12,})", Mask::Whole).only_if(is_not_prose),
    rule("bearer_token", High, &["authorization"],
        r#"(?i)\bauthorization\\?["']?[ \t]*:[ \t]*\\?["']?(?:(?:basic|token|api-?key|key|bot)[ \t]+([\w.~+/=:-]{8,})|([a-z0-9]{20,}))"#, Mask::Whole)
        .only_if(|value| value.bytes().any(|byte| !byte.is_ascii_lowercase())),
    rule("basic_auth", High, &["basic"], r"(?i)\bbasic[ \t]+([a-z0-9+/=]{16,})", Mask::Whole)
        .only_if(|value| value.bytes().any(|byte| !byte.is_ascii_alphabetic())),
    rule("db_conn", Critical, &["://"], r#"[A-Za-z0-9]://[^\s\x00/:@"']*:([^\s\x00/"']+|[^\s\x00@"']+)@"#, Mask::Whole)
        .only_if(is_url_password),
    rule("password", High, &["curl", "wget"],
        r#"\b(?:curl|wget)\b(?:'[^'\n]*'|"[^"\n]*"|\x00[^\x00]*|[^\n|;&])*?[ \x00](?:-[fiksvLS]*u|--user|--proxy-user)[ =\x00]?(?:"[^":]*:([^"]+)"|'[^':]*:([^']+)'|[^\s\x00:]*:([^\s\x00]+))"#, Mask::Whole)
        .only_if(is_literal),
    rule("password", High, &["mysql", "mariadb", "sshpass", "login", "redis-cli"],
        r#"(?:\b(?:mysql|mariadb)\w*(?:'[^'\n]*'|"[^"\n]*"|\x00[^\x00]*|[^\n|;&])*?[ \x00]-p|\b(?:sshpass|(?:docker|podman|az|registry)[ \x00]login[^\n|;&]*?)[ \x00]-p[ \x00]?|\bredis-cli[^\n|;&]*?[ \x00]-a[ \x00])(?:"([^"]+)"|'([^']+)'|([^\s\x00]+))"#, Mask::Whole)
        .only_if(is_literal),
    rule("url_token", Critical, &["://"],
        r"://(\w{24,})@|://[^\s\x00]*?[?&](?i:key|sig|signature|x-amz-signature)=([\w%+/=-]{16,})", Mask::Whole),
    rule("password", High, &["-stdin", "--with-token", "--body", "pass:"],
        r#"\b(?:echo|printf)(?: +-n| +'?%s'?)? +["']?([^\s"'|]+)["']? *\|[^\n|;]*--(?:password-stdin|with-token)|\bsecret set [^\n|;]*?--body[ =]+["']?([^\s"']+)|-pass\w*[ \x00]+pass:([^\s\x00]+)"#, Mask::Whole)
        .only_if(is_literal),
    rule("password", High, &["password '", "identified by", ": |", ": >"],
        r"(?i)\b(?:(?:with|encrypted|login) +password|identified +by) +'([^']+)'|(?:password|secret|token|_key): *[|>][+-]? *\r?\n +(\S[^\n]*(?:\n +[^\s:]+)*)(?:\n|\z)", Mask::Whole),
    rule("cookie", High, &["cookie:"], r#"(?i)\bcookie: *([\w.-]+=[^\n\x00"']+)"#, Mask::Whole),
    rule("credit_card", High, &[], r"(?:\A|[^\w.-])([3-6]\d{3}(?:[ -]?\d){11,12})(?:\z|[^\w-])", Mask::LastFour)
        .after_digits(15).only_if(passes_luhn),
    rule("ssn", High, &[], r"(?:\A|[^\w-])([0-8]\d\d-\d\d-\d{4})(?:\z|[^\w-])", Mask::LastFour).after_digits(9),
    rule("email", Medium, &["@"], r"\b[\w.+-]{1,64}@(?:[A-Za-z0-9-]+\.)+[A-Za-z]{2,}\b", Mask::Email)
        .only_if(|address| !address.starts_with("git@")),
    rule("ip_internal", Medium, &["10.", "172.", "192.168."],
        r"\b(?:10\.\d{1,3}|172\.(?:1[6-9]|2\d|3[01])|192\.168)\.\d{1,3}\.\d{1,3}\b", Mask::Address),
];

pub(super) fn hits(text: &str, keywords: &Keywords) -> Vec<Hit> {
    let mut hits = Vec::new();
    let digits = most_digits(text);
    for rule in RULES.iter().filter(|rule| rule.gate.opens(digits, keywords)) {
        for groups in rule.pattern.regex().captures_iter(text.as_bytes()) {
            let Some(found) = groups.iter().flatten().last() else { continue };
            let value = String::from_utf8_lossy(found.as_bytes());
            if value != MARKER && (rule.accept)(&value) {
                let sample = rule.mask.apply(&value);
                let stays = matches!(rule.mask, Mask::Email | Mask::Address);
                hits.push(Hit {
                    span: found.range(),
                    replacement: (!stays).then_some(MARKER),
                    finding: Finding { kind: rule.kind.into(), severity: rule.severity, sample },
                });
            }
        }
    }
    hits
}

pub(super) fn keywords() -> impl Iterator<Item = &'static str> {
    RULES
        .iter()
        .flat_map(|rule| if let Gate::AnyOf(keywords) = rule.gate { keywords } else { &[] })
        .copied()
}

impl Gate {
    fn opens(&self, digits: usize, keywords: &Keywords) -> bool {
        match *self {
            Self::AnyOf(wanted) => keywords.has_any(wanted),
            Self::Digits(least) => digits >= least,
        }
    }
}

/// The most that stand together, with only spaces and dashes between them.
fn most_digits(text: &str) -> usize {
    let (mut most, mut rest) = (0, text.as_bytes());
    while let Some(start) = rest.iter().position(u8::is_ascii_digit) {
        let run = rest[start..].iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b' ' | b'-'));
        let (length, digits) = run.fold((0, 0), |(length, digits), byte| {
            (length + 1, digits + usize::from(byte.is_ascii_digit()))
        });
        (most, rest) = (most.max(digits), &rest[start + length..]);
    }
    most
}

impl Mask {
    fn apply(&self, value: &str) -> String {
        let first = |count| value.chars().take(count).collect::<String>();
        match self {
            Self::FirstFour => first(4) + "****",
            Self::LastFour => {
                format!("****{}", value.get(value.len().saturating_sub(4)..).unwrap_or_default())
            }
            Self::Whole => "****".into(),
            Self::Email => format!("{}***@{}", first(1), value.rsplit('@').next().unwrap_or("")),
            Self::Address => value.split('.').take(2).collect::<Vec<_>>().join(".") + ".*.*",
        }
    }
}

fn is_not_prose(value: &str) -> bool {
    !["authentication", "authorization"]
        .contains(&value.trim_end_matches('.').to_lowercase().as_str())
}

fn is_literal(value: &str) -> bool {
    !assignment::is_placeholder(value)
}

/// In `http://host:8080/@scope` what follows the colon is a port and a path.
fn is_url_password(value: &str) -> bool {
    let is_port = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    is_literal(value) && !value.split_once(['/', '?']).is_some_and(|(first, _)| is_port(first))
}

fn passes_luhn(number: &str) -> bool {
    let digits = number.chars().rev().filter_map(|c| c.to_digit(10));
    let weigh = |(place, digit): (usize, u32)| match place % 2 {
        0 => digit,
        _ => digit * 2 / 10 + digit * 2 % 10,
    };
    digits.enumerate().map(weigh).sum::<u32>() % 10 == 0
}
