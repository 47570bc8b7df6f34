//! Reading a chain from a file: halo-record lines, or an export of the receipts API.

use std::cell::Cell;
use std::fmt;
use std::io::Read;
use std::path::Path;

use glassbox_ledger::halo::{Chain, Flaw, Record, Trust, Verdict};
use glassbox_ledger::{
    BadLine, Entry, Filter, LedgerError, NumberedLines, Standings, parse_receipt,
};
use glassbox_model::{Digest, Receipt};
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::foreign;
use super::unambiguous::Unambiguous;
use glassbox_protocol::Listener;
use glassbox_repo::{Error, Result};

/// The keys of an event that its record vouches for.
#[rustfmt::skip]
const VOUCHED: [&str; 13] = [
    "id", "created_at", "agent", "action", "target", "summary", "metadata", "before_sha256",
    "after_sha256", "risk", "risk_reason", "previous_hash", "receipt_hash",
];

pub fn verify_file(
    path: &Path,
    trust: Trust,
    listener: &dyn Listener,
    visit: &mut dyn FnMut(Record),
) -> Result<Verdict> {
    verify_lines(path, NumberedLines::open(path)?, trust, listener, visit)
}

pub(super) fn verify_lines(
    path: &Path,
    mut lines: NumberedLines,
    trust: Trust,
    listener: &dyn Listener,
    visit: &mut dyn FnMut(Record),
) -> Result<Verdict> {
    if is_export(lines.start()?) {
        return verify_export(path, lines, trust, visit);
    }
    let mut chain = Chain::new(trust, visit);
    chain.heed_head_beside(path)?;
    let (mut read, size) = (0, path.metadata().map_or(0, |found| found.len()));
    let show = |read: u64| listener.progress("Verifying", "MB", read / 1_000_000, size / 1_000_000);
    while let Some((number, line)) = lines.next_line()? {
        read += line.len() as u64;
        chain.push(Some(number), line);
        if number % 1000 == 0 {
            show(read);
        }
    }
    show(size);
    Ok(chain.finish())
}

/// Whether the file has a record or an export near its start, or is named as only logs are.
pub fn could_be_a_log(path: &Path) -> bool {
    let has_records = |start: &[u8]| {
        let keys = ["\"schema_version\"", "\"integrity\""].map(str::as_bytes);
        is_export(start) || keys.iter().any(|key| start.windows(key.len()).any(|it| it == *key))
    };
    path.extension().is_some_and(|it| it == "jsonl")
        // Reading it will say what is wrong with it. A pipe can be read only once.
        || !path.metadata().is_ok_and(|it| it.is_file() || it.is_dir())
        || (path.is_file() && NumberedLines::open(path).map_or(true, |mut it| it.start().is_ok_and(has_records)))
}

/// The records that match, as receipts, oldest first.
pub fn read_entries(
    path: &Path,
    trust: Trust,
    listener: &dyn Listener,
    filter: &Filter,
) -> Result<(Verdict, Vec<Entry>)> {
    let (mut entries, unchanging) = (Vec::new(), Filter { reversible: None, ..filter.clone() });
    let verdict = verify_file(path, trust, listener, &mut |record| {
        let receipt = own_receipt(&record).unwrap_or_else(|| foreign::receipt(&record));
        let entry = Entry { receipt, standing: Default::default(), authentic: record.is_sound };
        let body = &entry.receipt.body;
        if body.reversal.is_some() || !body.pruned.is_empty() || unchanging.matches(&entry) {
            entries.push(entry);
        }
    })?;
    let mut standings = Standings::default();
    for entry in entries.iter_mut().rev().filter(|entry| entry.authentic) {
        entry.standing = standings.visit(&entry.receipt);
    }
    entries.retain(|entry| filter.matches(entry));
    Ok((verdict, entries))
}

fn own_receipt(record: &Record) -> Option<Receipt> {
    record.value.get("glassbox").and_then(|_| parse_receipt(record.value.to_string().as_bytes()))
}

/// Going by the first key. A chain could have such a key too, and then says on that line what it is.
pub(super) fn is_export(start: &[u8]) -> bool {
    let key = start.trim_ascii_start().strip_prefix(b"{").unwrap_or_default().trim_ascii_start();
    let known = ["exported_at", "events", "glassbox_version", "head", "records", "verification"];
    known.iter().any(|known| key.starts_with(format!("\"{known}\"").as_bytes())) && !is_chain(start)
}

fn is_chain(start: &[u8]) -> bool {
    let line = start.trim_ascii_start().split(|&byte| byte == b'\n').next().unwrap_or_default();
    serde_json::from_slice::<Value>(line).is_ok_and(|first| first.get("schema_version").is_some())
}

fn verify_export(
    path: &Path,
    lines: NumberedLines,
    trust: Trust,
    visit: &mut dyn FnMut(Record),
) -> Result<Verdict> {
    let essence = |event: &Value| {
        Digest::sha256(
            Value::from_iter(VOUCHED.map(|key| event[key].clone())).to_string().as_bytes(),
        )
    };
    let (mut shown, mut sealed) = (Vec::new(), Vec::new());
    let mut note = |record: Record| {
        sealed.push(
            own_receipt(&record)
                .map(|receipt| essence(&serde_json::json!(crate::Receipt::of(&receipt)))),
        );
        visit(record);
    };
    let mut chain = Chain::new(trust, &mut note);
    let (mut head, mut verification, mut last) = (Value::Null, Value::Null, Value::Null);
    read_export(path, lines.into_reader(), &mut |name, item| match name {
        "records" => {
            last = item["integrity"]["hash"].clone();
            chain.push(None, item.to_string().into());
        }
        "events" => shown.push(Some(essence(&item))),
        "head" => head = item,
        "verification" => verification = item,
        _ => {}
    })?;
    let mut verdict = chain.finish();
    if sealed.is_empty() && !shown.is_empty() {
        let problem = "this export holds events without their sealed records, so nothing in it can be checked; `glassbox import` reads it".into();
        return Err(Error::BadFile { path: path.into(), problem });
    }
    let unlike = (0..shown.len().max(sealed.len())).find(|&at| shown.get(at) != sealed.get(at));
    let unlike = unlike.map(|at| Flaw {
        record: at as u64 + 1,
        line: None,
        cause: "its entry in `events` does not say what it says".into(),
    });
    let is_short = verification["valid"] == false || head["head_hash"] != last;
    let cause = "it may be missing: the export's own `head` or `verification` says that this is not the whole chain".into();
    verdict.flaw = verdict.flaw.or(unlike).or(is_short.then_some(Flaw {
        record: verdict.count + 1,
        line: None,
        cause,
    }));
    Ok(verdict)
}

type TakeItem<'t> = &'t mut dyn FnMut(&str, Value);

/// Hands out each item of the lists `events` and `records`, with its list's name, and each other
/// member whole.
pub(super) fn read_export(path: &Path, reader: impl Read, take: TakeItem) -> Result<()> {
    let room = Cell::new(LARGEST_ITEM);
    let mut json = serde_json::Deserializer::from_reader(Rationed { reader, room: &room });
    let take = &mut |list: &str, item| {
        room.set(LARGEST_ITEM);
        take(list, item);
    };
    json.deserialize_map(Lists { name: String::new(), take }).and_then(|()| json.end()).map_err(
        |error| {
            let cause = match error.classify() {
                _ if room.get() == 0 => "one of its items is over 16 MiB".into(),
                serde_json::error::Category::Eof => "it is cut short".into(),
                _ => format!("it is not a valid export at column {}", error.column()),
            };
            LedgerError::from(BadLine { path: path.into(), line: error.line() as u64, cause })
                .into()
        },
    )
}

const LARGEST_ITEM: usize = 16 << 20;

/// Ends once it has no more room.
struct Rationed<'r, R> {
    reader: R,
    room: &'r Cell<usize>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let most = buffer.len().min(self.room.get());
        self.reader.read(&mut buffer[..most]).inspect(|count| self.room.update(|room| room - count))
    }
}

struct Lists<'t> {
    name: String,
    take: TakeItem<'t>,
}

impl<'de> DeserializeSeed<'de> for Lists<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for Lists<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an export")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let mut names = std::collections::HashSet::new();
        while let Some(name) = map.next_key::<String>()? {
            match &*name {
                // Readers would disagree on which of the two counts.
                _ if !names.insert(name.clone()) => {
                    return Err(serde::de::Error::custom("a repeated key"));
                }
                "events" | "records" => {
                    map.next_value_seed(Lists { name, take: &mut *self.take })?
                }
                _ => (self.take)(&name, map.next_value::<Unambiguous>()?.0),
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(Unambiguous(item)) = items.next_element()? {
            (self.take)(&self.name, item);
        }
        Ok(())
    }
}
