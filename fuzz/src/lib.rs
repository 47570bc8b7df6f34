//! Each target gives a parser any bytes, and panics if the result breaks a promise.

use std::sync::LazyLock;
use std::time::Instant;

use glassbox_agents::Payload;
use glassbox_history::patch::{Patch, Style};
use glassbox_history::store::Sink;
use glassbox_history::{Change, Meta, Node, Snapshot, Store};
use glassbox_ledger::halo::{Chain, Trust};
use glassbox_ledger::{Ledger, Line};
use glassbox_model::{Attribution, DataDir, RelPath};
use glassbox_observe::parsers::{Echo, Keys};
use glassbox_sandbox::parsers::{Masking, Scrubber, normalised_path};
use glassbox_triage::terminal::{Harmless, mask_secrets};
use glassbox_triage::{label, redact};

pub type Target = fn(&[u8]);

pub const TARGETS: [(&str, Target); 10] = [
    ("ledger", ledger),
    ("store", store),
    ("hook", hook),
    ("patch", patch),
    ("terminal", terminal),
    ("proxy", proxy),
    ("redaction", redaction),
    ("dotenv", dotenv),
    ("request", request),
    ("scrub", scrub),
];

static DATA: LazyLock<(tempfile::TempDir, DataDir)> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let data = DataDir::create(folder.path()).unwrap();
    (folder, data)
});

/// What is deferred in it never reaches the disk.
fn open_store() -> Store {
    Store::open(&DATA.1, Instant::now()).unwrap()
}

/// Nothing that was sealed without the key counts as intact.
fn ledger(input: &[u8]) {
    let ledger = Ledger::new(&DATA.1);
    std::fs::write(ledger.path(), input).unwrap();
    ledger.verify_and_visit(&mut |id, _| panic!("{id} passed with no key")).unwrap();
    assert!(
        ledger.newest_first().unwrap().all(|line| !matches!(line.unwrap(), Line::Authentic(_)))
    );

    let mut visit = |record: glassbox_ledger::halo::Record| assert!(!record.is_sound);
    let mut chain = Chain::new(Trust::Given(ledger.public_key()), &mut visit);
    input.split(|&byte| byte == b'\n').for_each(|line| chain.push(None, line.to_vec()));
    chain.finish();
}

/// No bytes open as a sealed object, and no list that decodes has a path with `..` in it.
fn store(input: &[u8]) {
    let store = open_store();
    assert_eq!(store.cipher().unseal(b"", input), None);
    for change in postcard::from_bytes::<Vec<Change>>(input).unwrap_or_default() {
        assert!(change.path.components().all(|it| it != b".."));
    }
    let batch = store.batch();
    let blob = batch.take(input).unwrap();
    batch.defer().unwrap();
    assert_eq!(store.read(blob).unwrap(), input);
    if let Ok(snapshot) = Snapshot::open(&store, blob) {
        assert!(snapshot.changes_to(&Snapshot::default()).is_empty(), "a lost page proves nothing");
    }
}

fn hook(input: &[u8]) {
    for agent in glassbox_agents::ALL {
        let _ = Payload::read(input).and_then(|payload| agent.read(payload, agent.name()));
    }
}

/// Three texts, apart by `|`: a diff of the first two, and their merge with the third.
fn patch(input: &[u8]) {
    let mut texts = input.splitn(3, |&byte| byte == b'|');
    let [base, ours, theirs] = [(); 3].map(|()| texts.next().unwrap_or_default());
    let merge = glassbox_history::parsers::merge;
    assert!(merge(base, ours, base).is_none_or(|merged| merged == ours));
    assert!(merge(base, base, theirs).is_none_or(|merged| merged == theirs));
    let _ = merge(base, ours, theirs);
    let _ = glassbox_history::parsers::stage_the_same(base, ours);

    let store = open_store();
    let batch = store.batch();
    let file = |text| Node::File {
        content: batch.take(text).unwrap(),
        meta: Meta::plain(0o644),
        link_group: None,
    };
    let path =
        RelPath::new(theirs).filter(|path| !path.is_root()).unwrap_or(RelPath::ROOT.join(b"a"));
    let change = Change::new(&path, file(base), file(ours), Attribution::Exact);
    batch.defer().unwrap();
    Patch::default().add(&store, &[change], &Style { for_git: true, redact: None }).unwrap();
}

/// The same bytes as keys, and as a program's output.
fn terminal(input: &[u8]) {
    let (mut keys, mut echo, mut rest) = (Keys::default(), Echo::default(), input);
    if let [columns, rows, ..] = *input {
        echo.resize(columns.into(), rows.into());
    }
    echo.begin_line();
    while let Some(submission) = keys.read(rest) {
        echo.drawn(&rest[..submission.enter.end]);
        echo.submit(submission.line);
        echo.begin_line();
        rest = &rest[submission.enter.end..];
    }
    echo.drawn(rest);
    mask_secrets(&mut input.to_vec());
    let shown = Harmless::default().filter(input);
    assert!(!shown.windows(2).any(|pair| pair == b"\x1b]"), "a replay could set the clipboard");
}

/// The head that is sent on has one `Host`, and no blank line behind which another could follow.
fn proxy(input: &[u8]) {
    let Some((host, headers)) = glassbox_sandbox::parsers::proxy_request(input) else { return };
    let headers = String::from_utf8_lossy(&headers).to_lowercase();
    assert!(!host.contains(['/', '@', ' ']) && !headers.contains("\r\n\r\n"));
    assert!(
        headers.is_empty() || headers.lines().filter(|line| line.starts_with("host:")).count() == 1
    );
}

/// An untouched copy carries over to the same bytes. No edit that is carried over unmasks a secret.
fn dotenv(input: &[u8]) {
    const SECRET: &str = "Zk8Qw3Lm9Xv2Tb7N";
    let masking = Masking { key: &[1; 32], known: &[], is_open: &|_| false };
    let secrets_of =
        |text: &[u8]| Vec::from_iter(masking.secrets_in(text).into_iter().map(|it| it.1));
    let secrets = secrets_of(input);
    let strict = Masking { known: &secrets, is_open: &|_| true, ..masking };
    if let Ok(real) = strict.unmasked(&strict.masked(input, &|_| false), &secrets) {
        assert_eq!(real, input);
    }

    let secrets = secrets_of(format!("API_KEY={SECRET}\n").as_bytes());
    let (around, placeholder) =
        (input.split(|byte| *byte == b'@'), masking.placeholder(&secrets[0]));
    let edited = Vec::from_iter(around).join(placeholder.as_bytes());
    if let Ok(real) = masking.unmasked(&edited, &secrets) {
        let seen = Masking { known: &secrets, ..masking }.masked(&real, &|name| name != "API_KEY");
        let has_it = |bytes: &[u8]| String::from_utf8_lossy(bytes).contains(SECRET);
        assert!(!has_it(&seen) || has_it(input));
    }
}

/// What is sent on is what was judged.
fn request(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let _ = text.parse::<glassbox_sandbox::RequestRule>();
    if let Some(path) = normalised_path(&text) {
        assert!(!path.contains("//") && !path.split('/').any(|part| part == ".." || part == "."));
        assert_eq!(normalised_path(&path), Some(path));
    }
}

/// However a reply is cut, the secret is not in what comes out.
fn scrub(input: &[u8]) {
    let Some((size, text)) = input.split_first() else { return };
    let mut scrubber = Scrubber::default();
    scrubber.add(b"aabaab", b"XXXXXX");
    let pieces = text.chunks(usize::from(*size).max(1));
    let mut out: Vec<u8> = pieces.flat_map(|piece| scrubber.push(piece.to_vec().into())).collect();
    out.extend(scrubber.flush());
    assert!(out.len() == text.len() && !out.windows(6).any(|part| part == b"aabaab"));
}

/// Whatever stands before a token on its own line, the token goes.
fn redaction(input: &[u8]) {
    let (text, secret) = (String::from_utf8_lossy(input), "7Qk2Vd9Lm4Xa8Zr1Tb6Nc3Hs5Wy0Pe7Ju2Gf");
    assert!(
        !redact(&format!("{text}\n ghp_{secret} \n")).contains(secret) || text.contains(secret)
    );
    label("shell.exec", &text, Some(&text));
}

/// The corpus holds seeds, and each input that has ever broken a target.
#[test]
fn the_corpus_passes() {
    for (name, target) in TARGETS {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(name);
        let inputs: Vec<_> = std::fs::read_dir(folder).unwrap().collect();
        assert!(!inputs.is_empty());
        inputs.into_iter().for_each(|input| target(&std::fs::read(input.unwrap().path()).unwrap()));
    }
}
