use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use glassbox_ledger::halo::{Trust, Verdict};
use glassbox_ledger::{PublicKey, Testimony, Witness};
use glassbox_model::{Digest, ReceiptId, text};
use glassbox_reports as reports;
use serde_json::{Value, json};

use crate::args::Subject;
use crate::context::Context;
use crate::failure::Outcome;
use crate::ui::text::safe;
use crate::ui::{self, GREEN, RED, say};

const LARGEST_KEY_FILE: u64 = 4096;

#[derive(clap::Args)]
pub struct VerifyArgs {
    /// A session to report on, or a ledger, export or halo-record log to check in place of this ledger
    #[arg(value_name = "SESSION|FILE")]
    subject: Option<PathBuf>,
    /// Require every record to be signed with this key, or the one in this file
    #[arg(long, value_name = "PUBKEY", value_parser = public_key)]
    key: Option<PublicKey>,
    /// Require the chain to agree with this witness file
    #[arg(long, value_name = "FILE")]
    anchors: Option<PathBuf>,
    /// Require this hash, noted earlier from `glassbox head`, to be in the chain
    #[arg(long, value_name = "HASH")]
    expect_head: Option<String>,
    /// Check the chain, and not the saved content
    #[arg(long)]
    no_content: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn public_key(text: &str) -> Result<PublicKey, &'static str> {
    text.parse().or_else(|problem| read_key_file(text).map_or(Err(problem), |text| text.parse()))
}

/// It may be a pipe, as in `--key <(glassbox key)`.
fn read_key_file(path: &str) -> Option<String> {
    let text = io::read_to_string(File::open(path).ok()?.take(LARGEST_KEY_FILE + 1)).ok()?;
    (text.len() as u64 <= LARGEST_KEY_FILE).then_some(text)
}

/// What others have noted of the chain.
struct Anchors {
    witness: Option<Witness>,
    expected: Option<Digest>,
    is_found: bool,
}

impl Anchors {
    fn see(&mut self, number: u64, hash: Digest) {
        self.is_found |= self.expected == Some(hash);
        if let Some(witness) = &mut self.witness {
            witness.see(number, hash);
        }
    }
}

/// The result so far, for a program and for a person.
struct Finding {
    json: Value,
    /// What holds, or what does not.
    verdict: Result<String, String>,
    subject: Option<String>,
    remark: Option<String>,
}

impl Finding {
    fn and(&mut self, more: Result<String, String>) {
        self.verdict = self.verdict.clone().and_then(|holds| Ok(format!("{holds}, and {}", more?)));
    }
}

pub fn run(context: &Context, args: &VerifyArgs) -> Outcome {
    let mut anchors = Anchors {
        witness: args.anchors.as_deref().map(Witness::read).transpose()?,
        expected: args.expect_head.as_ref().and_then(|hash| hash.trim().parse().ok()),
        is_found: false,
    };
    let mut found = match args.subject.as_deref().map(Subject::of) {
        Some(Subject::File(file)) => check_file(
            context,
            &file,
            args.key.map_or_else(|| crate::context::own_trust(context), Trust::Given),
            &mut anchors,
        )?,
        Some(Subject::Session(name)) => check_ledger(context, args, Some(&name), &mut anchors)?,
        None => check_ledger(context, args, None, &mut anchors)?,
    };
    if args.expect_head.is_some() {
        found.json["anchor_found"] = anchors.is_found.into();
        found.and(if anchors.is_found {
            Ok("the expected head is among them".into())
        } else {
            Err("the chain holds together, but the expected head is not in it".into())
        });
    }
    if let Some(witness) = &anchors.witness {
        let testimony = in_words(&witness.testify(found.subject.as_deref()));
        found.json["anchors_hold"] = testimony.is_ok().into();
        found.and(testimony);
    }
    match &found.verdict {
        Ok(_) if args.json => ui::json(&found.json),
        Err(why) if args.json => {
            ui::json(&found.json);
            ui::complain(why, None);
        }
        Ok(holds) => say!("{GREEN}OK:{GREEN:#} {}", safe(holds)),
        Err(why) => say!("{RED}BROKEN:{RED:#} {}", safe(why)),
    }
    if let Some(remark) = found.remark.as_ref().filter(|_| !args.json) {
        say!("{}", safe(remark));
    }
    Ok(if found.verdict.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn in_words(testimony: &Testimony) -> Result<String, String> {
    match *testimony {
        Testimony::Confirmed { checkpoints, through, others } => {
            if others > 0 {
                ui::warn(&format!(
                    "the witness file also has {} of other chains",
                    text::count(others, "anchor")
                ));
            }
            Ok(format!(
                "they agree with {}, up to {}",
                text::count(checkpoints, "anchor"),
                ReceiptId(through)
            ))
        }
        Testimony::Contradicted { line, count } => Err(format!(
            "history was rewritten or cut at or before {}, which line {line} of the witness file anchors",
            ReceiptId(count)
        )),
        Testimony::Unwitnessed => Err("the witness file has no anchor of this chain".into()),
    }
}

fn check_ledger(
    context: &Context,
    args: &VerifyArgs,
    session: Option<&str>,
    anchors: &mut Anchors,
) -> Outcome<Finding> {
    let repo = context.open()?;
    let ledger = repo.ledger();
    let mut chain = ledger.verify_and_visit(&mut |id, hash| anchors.see(id.0, hash))?;
    if chain.torn_tail {
        ui::warn("an interrupted write left part of a line, which the next receipt will set aside");
    }
    let session = session.map(|name| repo.session_row(name)).transpose()?;
    let remark = session.as_ref().map(|session| {
        let is_affected = chain.broken.is_some_and(|it| it.at <= session.last || !session.ended);
        let standing =
            if is_affected { "cannot be vouched for" } else { "lies in the intact chain" };
        format!("Session {}, {} to {}, {standing}", session.name, session.first, session.last)
    });
    if chain.broken.is_none() && !args.no_content {
        chain.broken = repo.find_lost_content()?;
    }
    let holds = format!("{} verified", text::count(chain.event_count as usize, "receipt"));
    let verdict = chain.broken.map_or(Ok(holds), |broken| Err(broken.to_string()));
    let mut found = Finding {
        json: json!(reports::Verification::of(&chain)),
        verdict,
        subject: Some(ledger.subject()),
        remark,
    };
    if let Some(session) = &session {
        found.json["session"] = json!(reports::Session::of(session));
    }
    if let Some(key) = args.key.filter(|_| chain.broken.is_none()) {
        let flaw = reports::exchange::verify_file(
            &ledger.path(),
            Trust::Given(key),
            context.listener,
            &mut drop,
        )?
        .flaw;
        let flaw = flaw.filter(|flaw| flaw.record <= chain.event_count);
        (found.json["valid"], found.json["broken_at"]) =
            (flaw.is_none().into(), json!(flaw.as_ref().map(|flaw| flaw.record)));
        found.and(flaw.map_or(Ok(format!("each is signed with the key {}", key.id())), |flaw| {
            Err(flaw.to_string())
        }));
    }
    Ok(found)
}

fn check_file(
    context: &Context,
    file: &Path,
    trust: Trust,
    anchors: &mut Anchors,
) -> Outcome<Finding> {
    let chain = reports::exchange::verify_file(file, trust, context.listener, &mut |record| {
        anchors.see(record.number, record.hash)
    })?;
    let signatures = match (chain.key, chain.signed) {
        (Some(key), _) => format!("each signed with the key {}", key.id()),
        (None, 0) => {
            "but the chain is unsigned: whoever has the file could have rewritten all of it".into()
        }
        (None, signed) if signed < chain.count => {
            "but some are unsigned, and no signature was checked".into()
        }
        _ => "but their signatures were not checked: pass --key".into(),
    };
    let holds = format!("{} verified, {signatures}", text::count(chain.count as usize, "record"));
    let verdict = flaw_in(&chain).map_or(Ok(holds), Err);
    Ok(Finding { json: file_json(&chain), verdict, subject: chain.subject, remark: None })
}

pub fn flaw_in(chain: &Verdict) -> Option<String> {
    chain
        .flaw
        .as_ref()
        .map(ToString::to_string)
        .or((chain.count == 0).then(|| "the file holds no record".into()))
}

pub fn file_json(chain: &Verdict) -> Value {
    json!({
        "valid": flaw_in(chain).is_none(),
        "event_count": chain.count,
        "broken_at": chain.flaw.as_ref().map(|flaw| flaw.record),
        "line": chain.flaw.as_ref().and_then(|flaw| flaw.line),
        "reason": flaw_in(chain),
        "signed": chain.count > 0 && chain.signed == chain.count,
        "key_id": chain.key.map(|key| key.id()),
    })
}
