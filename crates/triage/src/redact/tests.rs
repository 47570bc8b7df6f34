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
        (token("hooks.slack.com/services/T", 30), "example.test/services/things"),
        (token("eyJhbGciOi.eyJzdWIi.", 10), "eyJ.is.short"),
        (token("Bearer ", 12), "use Bearer authentication"),
        (token("Authorization: ApiKey ", 12), "Authorization: key required"),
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
        (
            r"printf 'API_TOKEN=\nPORT=1\nDB_PASS=abc'",
            r"printf 'API_TOKEN=\nPORT=1\nDB_PASS=[REDACTED]'",
        ),
        (r"printf 'A=1\nSHOP_KEY=abc'", r"printf 'A=1\nSHOP_KEY=[REDACTED]'"),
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
        ("git config --global github.token abc", "git config --global github.token [REDACTED]"),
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

/// Made-up characters, the same in every run.
struct Dice(u64);

impl Dice {
    fn text(&mut self, alphabet: &str, length: usize) -> String {
        let mut roll = || {
            self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695);
            char::from(alphabet.as_bytes()[(self.0 >> 33) as usize % alphabet.len()])
        };
        (0..length).map(|_| roll()).collect()
    }

    /// `{a:20}` stands for twenty letters and digits, and so on.
    fn fill(&mut self, template: &str) -> String {
        let mut parts = template.split('{');
        let mut token = parts.next().unwrap().to_owned();
        for part in parts {
            let (field, rest) = part.split_once('}').unwrap();
            let alphabet = match &field[..1] {
                "a" => BASE62,
                "l" => &BASE62[26..],
                "U" => &BASE62[26..].to_uppercase(),
                "h" => "0123456789abcdef",
                "H" => "0123456789ABCDEF",
                _ => "0123456789",
            };
            token += &(self.text(alphabet, field[2..].parse().unwrap()) + rest);
        }
        token
    }
}

const BASE62: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

#[test]
fn every_shape_goes_whole_with_no_name_beside_it() {
    let (mut dice, samples) = (Dice(1), include_str!("samples.txt"));
    assert_eq!(samples.lines().count(), shapes::SHAPES.len());
    for (shape, line) in shapes::SHAPES.iter().zip(samples.lines()) {
        let (name, template) = line.split_once('\t').unwrap();
        let token = dice.fill(template);
        assert_eq!(name, shape.name);
        assert!(tokens::shaped(&token).iter().any(|hit| hit.finding.kind == name), "{token}");
        assert_eq!(redact(&format!("try {token} now")), "try [REDACTED] now", "{name}");
        assert!(
            !redact(&format!(r#""a\n{token}""#)).contains(&token[token.len() - 12..]),
            "{name}"
        );
    }
}

#[test]
fn nearly_every_long_random_token_goes() {
    let mut dice = Dice(2);
    let base64 = format!("{BASE62}+/");
    for (alphabet, length, least) in [(BASE62, 32, 900), (&base64, 40, 930), (BASE62, 64, 980)] {
        let is_redacted = |_: &u32| redact(&dice.text(alphabet, length)) == MARKER;
        let redacted = (0..1000).filter(is_redacted).count();
        assert!(redacted >= least, "{redacted} of length {length}");
    }
}

#[test]
fn hashes_ids_and_names_stay() {
    let mut dice = Dice(3);
    for template in [
        "git show {h:40} {H:64}",
        "{h:8}-{h:4}-{h:4}-{h:4}-{h:12}",
        r#""integrity": "sha512-{a:86}==""#,
        "golang.org/x/net v0.1.0/go.mod h1:{a:43}=",
        r#""contentHash": "{a:86}==""#,
        "pkg/a.py,sha256={a:43},120",
        "/nix/store/{l:32}-hello-2.12",
        "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI{a:43}",
        "toolu_01{a:22}",
        "AbstractHttp2ConnectionHandlerBuilderFactory.X509v3SubjectAlternativeNameExtension",
        "target/debug/deps/libglassbox_sandbox-{h:16}.rlib",
    ] {
        let text = dice.fill(template);
        assert_eq!(redact(&text), text);
    }
    let ids = json!({"session_id": dice.text(BASE62, 64)}).as_object().unwrap().clone();
    assert_eq!(Redactor::default().map(ids.clone()), ids);
}

#[test]
fn secrets_in_markup_go() {
    for text in [
        "<server><id>a</id><password>SECRET</password></server>",
        "<wsse:Password Type=\"text\">\n  SECRET\n</wsse:Password>",
        "<apiKey><![CDATA[SECRET]]></apiKey>",
        r#"<add key="ClearTextPassword" value="SECRET" />"#,
        r#"echo "<add key=\"ClearTextPassword\" value=\"SECRET\" />""#,
        r#"<add value='SECRET' key='db.password'/>"#,
        r#"<property name="password"><value>SECRET</value></property>"#,
        r#"<string name="api_key">SECRET</string>"#,
        "<name>fs.s3a.secret.key</name>\n<value>SECRET</value>",
        r#"<user name="a" password="SECRET"/>"#,
    ] {
        assert_eq!(redact(&text.replace("SECRET", "Vb7 nQ")), text.replace("SECRET", MARKER));
    }
    for text in ["<password>${env.PW}</password>", "<b>password</b>", "<tokenizer>bpe</tokenizer>"]
    {
        assert_eq!(redact(text), text);
    }
}

#[test]
fn passwords_go_wherever_they_stand_in_a_command_or_a_declaration() {
    for text in [
        "DB_PASSWORD=P@ssw0rd.Hunter2",
        "DB_PASSWORD1=Hunter2",
        "curl 'https://x.example/?a=1&b=2' -u me:Hunter2",
        "curl -H 'Accept: text/plain; q=1' -su me:Hunter2 x.example",
        "mysql -e 'select 1;' -uroot -pHunter2",
        "Authorization: ApiKey Hunter2abc",
        "Authorization: Hunter2000000000000000000",
        r#"{"Authorization": "Token Hunter2abc"}"#,
        r#"password: str = "Hunter2""#,
        r#"const apiKey: string = "Hunter2";"#,
    ] {
        let mut redactor = Redactor::default();
        let kept = format!("{} {:?}", redactor.text(text), redactor.findings());
        assert!(!kept.contains("Hunter2"), "{kept}");
    }
}
