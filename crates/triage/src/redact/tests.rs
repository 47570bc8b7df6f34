use serde_json::json;

use super::*;

/// Joined at run time, so that secret scanners pass over this file.
fn token(prefix: &str, length: usize) -> String {
    prefix.chars().chain("A1B2C3D4E5".chars().cycle().take(length)).collect()
}

fn kinds(text: &str) -> Vec<String> {
    let mut redactor = Redactor::default();
    redactor.text(text);
    redactor.into_findings().into_iter().map(|finding| finding.kind).collect()
}

#[test]
fn every_rule_has_a_hit_and_a_miss() {
    let samples = [
        (token("-----BEGIN RSA PRIVATE KEY-----\n", 40), "-----BEGIN PUBLIC KEY----- private key"),
        (token("sk-", 12), "task-management-system"),
        (token("ghp_", 20), "ghp_short"),
        (token("AKIA", 16), "ASIA and Akiapolaau"),
        (token("AIza", 35), "AIzawl"),
        (token("sk_live_", 24), "task_live_update_for_everyone"),
        (token("xoxb-", 10), "xoxo"),
        (token("npm_", 36), "npm_config_cache"),
        (token("hooks.slack.com/services/T", 30), "example.test/services/things"),
        (token("eyJhbGciOi.eyJzdWIi.", 10), "eyJ.is.short"),
        (token("Bearer ", 12), "use Bearer authentication"),
        (token("Basic ", 16), "a basic misunderstandingofit"),
        ("postgres://app:hunter2@db/app".into(), "http://localhost:8080/@scope/name"),
        ("curl -s -u me:hunter2 host".into(), "curl -u me:$PASSWORD host"),
        ("mysql -u root -phunter2".into(), "mysql -u root -p shop"),
        (token("https://", 40) + "@host/repo", "https://host/?key=name"),
        (
            "echo hunter2 | docker login --password-stdin".into(),
            "echo $PW | docker login --password-stdin",
        ),
        ("CREATE USER a WITH PASSWORD 'hunter2'".into(), "the password 'field' is: |"),
        ("Cookie: session=abc".into(), "cookie: chocolate"),
        ("4111 1111 1111 1111".into(), "4111 1111 1111 1112"),
        ("078-05-1120".into(), "2026-01-01 123456"),
        ("dev@example.com".into(), "git@example.com:repo"),
        ("10.1.2.3".into(), "version 10.1.2"),
    ];
    assert_eq!(samples.len(), rules::RULES.len());
    for (rule, (hit, miss)) in rules::RULES.iter().zip(samples) {
        assert_eq!(kinds(&hit), [rule.kind], "{hit}");
        assert_eq!(kinds(miss), [""; 0], "{miss}");
    }
}

#[test]
fn named_secrets_go_and_their_surroundings_stay() {
    for (text, expected) in [
        ("GITHUB_TOKEN=abc make", "GITHUB_TOKEN=[REDACTED] make"),
        ("export AWS_SECRET_ACCESS_KEY=abc/def", "export AWS_SECRET_ACCESS_KEY=[REDACTED]"),
        ("PGPASSWORD='two words' psql", "PGPASSWORD='[REDACTED]' psql"),
        ("DB_PASS=a.b STRIPE_KEY=x", "DB_PASS=[REDACTED] STRIPE_KEY=[REDACTED]"),
        ("SECRET_KEY_BASE=abc", "SECRET_KEY_BASE=[REDACTED]"),
        (r#"{"password": "a \" b", "n": 1}"#, r#"{"password": "[REDACTED]", "n": 1}"#),
        (r#"-d "{\"apiKey\":\"abc\"}""#, r#"-d "{\"apiKey\":\"[REDACTED]\"}""#),
        ("password: swordfish", "password=[REDACTED]"),
        ("password = hunter2", "password = [REDACTED]"),
        ("api_key=abc, next", "api_key=[REDACTED], next"),
        ("tool --token abc --verbose", "tool --token [REDACTED] --verbose"),
        ("tool --client-secret=\"a b\" x", "tool --client-secret=\"[REDACTED]\" x"),
        ("curl 'h/?access_token=abc&page=2'", "curl 'h/?access_token=[REDACTED]&page=2'"),
        ("curl -H 'X-Api-Key: abc' h", "curl -H 'X-Api-Key: [REDACTED]' h"),
        ("https://me:p@ss@host/x", "https://me:[REDACTED]@host/x"),
        ("redis://:a/b@host", "redis://:[REDACTED]@host"),
        ("env['API_TOKEN'] = 'pässwörd'", "env['API_TOKEN'] = '[REDACTED]'"),
        ("DB_PASSWORD=ab,cd db_pass=ef", "DB_PASSWORD=[REDACTED] db_pass=[REDACTED]"),
        ("tool --password \\\n  abc", "tool --password \\\n  [REDACTED]"),
        ("curl h \\\n -u me:abc", "curl h \\\n -u me:[REDACTED]"),
        (
            "aws configure set aws_secret_access_key abc",
            "aws configure set aws_secret_access_key [REDACTED]",
        ),
        ("npm config set //host/:_authToken abc", "npm config set //host/:_authToken [REDACTED]"),
        ("password: |\n  abc\nnext: 1", "password: |\n  [REDACTED]\nnext: 1"),
        ("PASSWORD=a&b'c", "PASSWORD=[REDACTED]"),
    ] {
        assert_eq!(redact(text), expected);
        assert_eq!(redact(expected), expected, "redacting twice changes nothing");
    }
}

#[test]
fn ordinary_code_is_left_alone() {
    for text in [
        "let token = self.next_token();",
        "token = get_token(user)",
        "token = next_token",
        "def login(user: str, password: str):",
        "fn check(secret: &str, api_key: Option<String>)",
        "if token == expected { Token::Comma }",
        "connect(password=password, token=args.token)",
        "password = os.environ['PASSWORD']",
        "max_tokens=4096 tokenizer=bpe sort_key=name PWD=/src",
        "TOKEN=$TOKEN API_KEY=\"${API_KEY}\" SECRET=$(cat file)",
        "docker login --password-stdin; psql --no-password shop; tool --token --help",
        "PASSWORD_FILE=/run/pw TOKEN_LIMIT=100",
        "git checkout 3f786850e387550fdab836ed7e6dc881de23001b",
        "fix the token refresh and the password reset page",
    ] {
        assert_eq!(redact(text), text);
    }
}

#[test]
fn a_secret_in_its_own_argument_is_found() {
    let arguments = ["tool", "--password", "two words", "file"].map(String::from);
    assert_eq!(Redactor::default().arguments(&arguments), ["tool", "--password", MARKER, "file"]);
}

#[test]
fn metadata_is_redacted_at_any_depth() {
    let map = json!({"a": [{"refresh-token": 7, "note": "password=abc"}], "tokens": 1.5, "e": []});
    let redacted = Redactor::default().map(map.as_object().unwrap().clone());
    let inner = json!({"refresh-token": MARKER, "note": "password=[REDACTED]"});
    assert_eq!(Value::from(redacted), json!({"a": [inner], "tokens": 1.5, "e": []}));
}

#[test]
fn findings_are_masked() {
    let mut redactor = Redactor::default();
    redactor.text(&format!("{} dev@example.com 10.1.2.3", token("ghp_", 30)));
    let samples: Vec<_> = redactor.into_findings().into_iter().map(|f| f.sample).collect();
    assert_eq!(samples, ["ghp_****", "d***@example.com", "10.1.*.*"]);
}

#[test]
fn a_chain_of_names_is_read_once() {
    assert_eq!(redact(&"token=".repeat(20_000)), "token=[REDACTED]");
}
