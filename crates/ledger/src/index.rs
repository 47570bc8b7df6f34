//! A SQLite index for readers. It only says where to look: receipts are read from the ledger.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use glassbox_model::{Digest, Extent, IoContext, Receipt, ReceiptId, Risk};
use glassbox_sys::durable;
use rusqlite::types::Value;
use rusqlite::{
    Connection, ErrorCode, OptionalExtension, TransactionBehavior, params, params_from_iter,
};

use crate::lines::{LONGEST_LINE, Lines, RawLine};
use crate::standing::{self, Standing};
use crate::{LOCK_PATIENCE, Ledger, LedgerError, Line};

/// An index of any other version is dropped and built again.
const VERSION: u32 = 1;
const SCHEMA: &str = "
    DROP TABLE IF EXISTS receipts;
    DROP TABLE IF EXISTS progress;
    CREATE TABLE receipts (
        id INTEGER PRIMARY KEY, offset INTEGER, length INTEGER,
        risk TEXT, agent TEXT, action TEXT, session TEXT, searchable TEXT,
        reversible INTEGER, undone_by INTEGER, extent INTEGER, pruned INTEGER DEFAULT 0
    );
    CREATE INDEX by_session ON receipts (session);
    -- The last line that was indexed.
    CREATE TABLE progress (offset INTEGER, length INTEGER, digest BLOB);";
const EXTENTS: [Extent; 3] = [Extent::SomePaths, Extent::ConflictsSkipped, Extent::Whole];

/// Conditions that must all hold.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub id: Option<ReceiptId>,
    pub risk: Option<Risk>,
    pub agent: Option<String>,
    pub action: Option<String>,
    pub session: Option<String>,
    /// A literal part of the summary, target, agent or action. ASCII case is ignored.
    pub search: Option<String>,
    /// Whether it can be undone now.
    pub reversible: Option<bool>,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub receipt: Receipt,
    pub standing: Standing,
    pub authentic: bool,
}

impl Entry {
    /// Whether it can be undone now.
    pub fn is_reversible(&self) -> bool {
        self.receipt.body.is_reversible()
            && self.standing.wholly_undone_by().is_none()
            && !self.standing.pruned
    }
}

pub struct Page {
    /// Newest first.
    pub entries: Vec<Entry>,
    pub total: u64,
}

pub struct Index<'l> {
    ledger: &'l Ledger,
    db: Connection,
}

impl<'l> Index<'l> {
    /// Opens the index and catches it up. Nothing that is wrong with its file stops a reader.
    pub fn open(ledger: &'l Ledger) -> Result<Self, LedgerError> {
        let path = ledger.data.path().join("index.sqlite");
        let on_disk = || {
            durable::private().create(true).open(&path).at("open", &path)?;
            Self::on(ledger, Connection::open(&path)?)
        };
        let mut opened = on_disk();
        if let Err(LedgerError::Index(error)) = &opened
            && error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy)
        {
            for suffix in ["", "-journal"] {
                let _ = fs::remove_file(path.with_extension(format!("sqlite{suffix}")));
            }
            opened = on_disk();
        }
        opened.or_else(|_| Self::in_memory(ledger))
    }

    fn in_memory(ledger: &'l Ledger) -> Result<Self, LedgerError> {
        Self::on(ledger, Connection::open_in_memory()?)
    }

    fn on(ledger: &'l Ledger, db: Connection) -> Result<Self, LedgerError> {
        db.busy_timeout(LOCK_PATIENCE)?;
        let mut index = Self { ledger, db };
        index.catch_up()?;
        Ok(index)
    }

    fn catch_up(&mut self) -> Result<(), LedgerError> {
        let db = self.db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let view = self.ledger.view()?;
        let start = resume_point(&db, &view.file)?;
        if start.is_none() {
            db.execute_batch(SCHEMA)?;
            db.pragma_update(None, "user_version", VERSION)?;
        }
        let mut lines = Lines::new(view.file, start.unwrap_or(0).min(view.length)..view.length);
        let mut last = None;
        while let Some(line) = lines.forward().at("read", self.ledger.path())? {
            match self.ledger.interpret(&line.bytes) {
                Line::Authentic(receipt) => insert(&db, &line, &receipt, true)?,
                Line::Tampered(receipt) => insert(&db, &line, &receipt, false)?,
                Line::Unreadable => continue,
            }
            last = Some(line);
        }
        if let Some(line) = last {
            let (offset, length) = span(&line);
            db.execute("DELETE FROM progress", [])?;
            let row = params![offset, length, Digest::sha256(&line.bytes).0];
            db.execute("INSERT INTO progress VALUES (?, ?, ?)", row)?;
        }
        Ok(db.commit()?)
    }

    pub fn get(&mut self, id: ReceiptId) -> Result<Option<Entry>, LedgerError> {
        Ok(self.page(&Filter { id: Some(id), ..Filter::default() }, 1)?.entries.pop())
    }

    /// The session with this id, or else those whose ids start so, each with its first receipt.
    pub fn sessions_like(&self, prefix: &str) -> Result<Vec<(String, ReceiptId)>, LedgerError> {
        let mut statement = self.db.prepare(
            "SELECT session, min(id) FROM receipts WHERE session >= ?1 AND session < ?1 || char(1114111)
             GROUP BY session ORDER BY session LIMIT 10",
        )?;
        let rows =
            statement.query_map([prefix], |row| Ok((row.get(0)?, ReceiptId(row.get(1)?))))?;
        let mut sessions: Vec<(String, _)> = rows.collect::<Result<_, _>>()?;
        if sessions.first().is_some_and(|(session, _)| session == prefix) {
            sessions.truncate(1);
        }
        Ok(sessions)
    }

    /// The newest `limit` receipts that match.
    pub fn page(&mut self, filter: &Filter, limit: u64) -> Result<Page, LedgerError> {
        self.query(filter, limit).or_else(|_| {
            // The ledger was edited under the index, or the index is damaged: start afresh.
            let rebuilt = self.db.pragma_update(None, "user_version", 0).map_err(LedgerError::from);
            if rebuilt.and_then(|()| self.catch_up()).is_err() {
                *self = Self::in_memory(self.ledger)?;
            }
            self.query(filter, limit)
        })
    }

    fn query(&self, filter: &Filter, limit: u64) -> Result<Page, LedgerError> {
        let (condition, values) = filter.to_sql();
        let total: u64 = self.db.query_row(
            &format!("SELECT count(*) FROM receipts WHERE {condition}"),
            params_from_iter(&values),
            |row| row.get(0),
        )?;
        let mut statement = self.db.prepare(&format!(
            "SELECT id, offset, length, undone_by, extent, pruned FROM receipts
             WHERE {condition} ORDER BY id DESC LIMIT {}",
            limit.min(total)
        ))?;
        let file = File::open(self.ledger.path()).at("open", self.ledger.path())?;
        let mut entries = Vec::new();
        let mut rows = statement.query(params_from_iter(&values))?;
        while let Some(row) = rows.next()? {
            let (id, offset, length, by, extent, pruned) =
                <(u64, u64, usize, Option<u64>, Option<usize>, bool)>::try_from(row)?;
            let line = read_span(&file, offset, length).ok_or(LedgerError::Stale)?;
            let (receipt, authentic) = match self.ledger.interpret(&line) {
                Line::Authentic(receipt) if receipt.id.0 == id => (receipt, true),
                Line::Tampered(receipt) if receipt.id.0 == id => (receipt, false),
                _ => return Err(LedgerError::Stale),
            };
            let undone = by.map(ReceiptId).zip(extent.and_then(|at| EXTENTS.get(at).copied()));
            entries.push(Entry { receipt, authentic, standing: Standing { undone, pruned } });
        }
        Ok(Page { entries, total })
    }
}

/// Where indexing goes on, if the last indexed line is still what and where it was.
fn resume_point(db: &Connection, file: &File) -> rusqlite::Result<Option<u64>> {
    if db.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? != VERSION {
        return Ok(None);
    }
    let progress = db.query_row("SELECT * FROM progress", [], |row| row.try_into()).optional()?;
    let Some((offset, length, digest)): Option<(u64, usize, [u8; 32])> = progress else {
        return Ok(Some(0));
    };
    let line = read_span(file, offset, length).filter(|line| Digest::sha256(line).0 == digest);
    Ok(line.map(|_| offset + length as u64))
}

fn span(line: &RawLine) -> (u64, usize) {
    (line.end - u64::from(line.terminated) - line.bytes.len() as u64, line.bytes.len())
}

fn read_span(file: &File, offset: u64, length: usize) -> Option<Vec<u8>> {
    let mut line = vec![0; length.min(LONGEST_LINE)];
    file.read_exact_at(&mut line, offset).ok().map(|()| line)
}

fn insert(
    db: &Connection,
    line: &RawLine,
    receipt: &Receipt,
    authentic: bool,
) -> rusqlite::Result<()> {
    let Ok(id) = i64::try_from(receipt.id.0) else { return Ok(()) };
    let (body, (offset, length)) = (&receipt.body, span(line));
    let searchable = [&*body.summary, &body.target, &body.agent, &body.action].join("\u{1f}");
    let mut statement = db.prepare_cached(&format!(
        "INSERT OR {} INTO receipts
             (id, offset, length, risk, agent, action, session, searchable, reversible)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        if authentic { "REPLACE" } else { "IGNORE" }
    ))?;
    statement.execute(params![
        id,
        offset,
        length,
        body.risk.name(),
        body.agent,
        body.action,
        body.session(),
        searchable.to_ascii_lowercase(),
        body.is_reversible(),
    ])?;
    if !authentic {
        return Ok(());
    }
    for (link, verdict) in standing::verdicts(receipt) {
        let extent = verdict.and_then(|(_, extent)| EXTENTS.iter().position(|&e| e == extent));
        db.prepare_cached("UPDATE receipts SET undone_by = ?, extent = ? WHERE id = ?")?
            .execute(params![verdict.map(|(by, _)| by.0), extent, link.id.0])?;
    }
    for link in &body.pruned {
        db.prepare_cached("UPDATE receipts SET pruned = 1 WHERE id = ?")?.execute([link.id.0])?;
    }
    Ok(())
}

impl Filter {
    fn to_sql(&self) -> (String, Vec<Value>) {
        let text = |text: &Option<String>| text.clone().map(Value::Text);
        let conditions = [
            ("id = ?", self.id.map(|id| Value::Integer(id.0.cast_signed()))),
            ("risk = ?", self.risk.map(|risk| Value::Text(risk.name().into()))),
            ("agent = ?", text(&self.agent)),
            ("action = ?", text(&self.action)),
            ("session = ?", text(&self.session)),
            (
                "instr(searchable, ?) > 0",
                text(&self.search.as_deref().map(str::to_ascii_lowercase)),
            ),
            // 2 is the place of `Whole` in `EXTENTS`.
            (
                "(reversible AND extent IS NOT 2 AND NOT pruned) = ?",
                self.reversible.map(Value::from),
            ),
        ];
        let (clauses, values): (Vec<_>, Vec<_>) =
            conditions.into_iter().filter_map(|(clause, value)| Some((clause, value?))).unzip();
        (if clauses.is_empty() { "1".into() } else { clauses.join(" AND ") }, values)
    }
}
