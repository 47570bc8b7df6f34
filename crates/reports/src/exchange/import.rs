//! Taking other tools' logs into the ledger, each record once.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use glassbox_history::store::Cipher;
use glassbox_ledger::halo::Trust;
use glassbox_ledger::{LedgerError, NumberedLines};
use glassbox_model::{Draft, IoContext, ReceiptId};
use glassbox_sys::lock::{Access, Lock};
use serde_json::Value;

use super::{file, foreign};
use glassbox_repo::{Error, Repo, Result, patiently};

/// Hooks wait while this many are signed.
const APPENDED_AT_ONCE: usize = 200;

pub struct Imported {
    pub format: &'static str,
    pub added: usize,
    /// Records that an earlier import brought in.
    pub known: usize,
}

/// A draft, with what tells its original from every other record.
type Found = (String, Draft);

/// A file that is damaged anywhere adds nothing.
pub fn import(repo: &Repo, path: &Path) -> Result<Imported> {
    let (format, found) = read(repo, path)?;
    if let Some(first) = repo.index()?.get(ReceiptId(1))?
        && found.first().is_some_and(|(hash, _)| *hash == first.receipt.hash.to_string())
    {
        return Err(bad(path, "it is this very ledger"));
    }
    let lock = repo.data().path().join("import.lock");
    let _lock = Lock::acquire(&lock, Access::Exclusive, patiently()).at("lock", lock)?;
    let mut known = HashSet::new();
    repo.ledger().mentioning(&[r#""ingested""#], |receipt| known.extend([receipt.record_id]))?;

    let (cipher, total) = (Cipher::new(repo.data().keys()), found.len());
    let identified = found.into_iter().map(|(identity, draft)| {
        let hash = cipher.fingerprint(format!("{format} {identity}").as_bytes()).0;
        Draft {
            record_id: uuid::Builder::from_random_bytes(std::array::from_fn(|at| hash[at]))
                .into_uuid(),
            ..draft
        }
    });
    let new: Vec<_> = identified.filter(|draft| known.insert(draft.record_id)).collect();
    new.chunks(APPENDED_AT_ONCE)
        .try_for_each(|drafts| repo.ledger().append_all(drafts.to_vec()))?;
    Ok(Imported { format, added: new.len(), known: total - new.len() })
}

fn read(repo: &Repo, path: &Path) -> Result<(&'static str, Vec<Found>)> {
    let mut lines = NumberedLines::open(path)?;
    if file::is_export(lines.start()?) {
        return Ok(("Glassbox export", read_events(repo, path, lines)?));
    }
    let start = lines.start()?;
    let first = start.trim_ascii_start().split(|&byte| byte == b'\n').next().unwrap_or_default();
    if first.is_empty() {
        Err(bad(path, "it is empty"))
    } else if String::from_utf8_lossy(first).contains(r#""schema_version""#) {
        Ok(("halo-record chain", read_chain(repo, path, lines)?))
    } else {
        Ok(("Hermes Glassbox audit file", read_audit(lines)?))
    }
}

fn bad(path: &Path, problem: impl ToString) -> Error {
    Error::BadFile { path: path.into(), problem: problem.to_string() }
}

fn read_chain(repo: &Repo, path: &Path, lines: NumberedLines) -> Result<Vec<Found>> {
    let mut found = Vec::new();
    let verdict = file::verify_lines(path, lines, Trust::Nobody, repo.listener(), &mut |record| {
        found.push((record.hash.to_string(), foreign::from_halo(&record.value)));
    })?;
    verdict.flaw.map_or(Ok(found), |flaw| Err(bad(path, flaw)))
}

fn read_events(repo: &Repo, path: &Path, lines: NumberedLines) -> Result<Vec<Found>> {
    let (mut found, mut has_records) = (Vec::new(), false);
    file::read_export(path, lines.into_reader(), &mut |list, event| {
        let read = || {
            let hash = event["receipt_hash"].as_str().ok_or("it has no `receipt_hash`")?;
            Ok::<_, String>((hash.to_owned(), foreign::from_event(&event)?))
        };
        found.extend((list == "events").then(read));
        has_records |= list == "records";
    })?;
    // The Python Glassbox's exports have no records, and a pipe cannot be read again.
    if has_records && path.is_file() {
        let verdict = file::verify_file(path, Trust::Nobody, repo.listener(), &mut drop)?;
        verdict.flaw.map_or(Ok(()), |flaw| Err(bad(path, flaw)))?;
    }
    let numbered = found.into_iter().zip(1..);
    numbered
        .map(|(found, number)| found.map_err(|cause| bad(path, format!("event {number}: {cause}"))))
        .collect()
}

/// Its lines have no id, so equal ones are told apart by their order.
fn read_audit(mut lines: NumberedLines) -> Result<Vec<Found>, LedgerError> {
    let (mut found, mut repeats) = (Vec::new(), HashMap::<String, usize>::new());
    while let Some((number, line)) = lines.next_line()? {
        let line: Value = serde_json::from_slice(&line).map_err(|error| {
            lines.bad(
                number,
                if error.is_eof() { "it is cut short" } else { "it is not valid JSON in UTF-8" },
            )
        })?;
        let draft = foreign::from_audit(&line).map_err(|cause| {
            lines.bad(
                number,
                format!("{cause}, so it is no Hermes Glassbox entry, nor a halo record"),
            )
        })?;
        let repeat = repeats.entry(line.to_string()).or_default();
        *repeat += 1;
        found.push((format!("{repeat} {line}"), draft));
    }
    Ok(found)
}
