//! A SQLite index for readers. It only says where to look: receipts are read from the ledger.

mod feature;
mod overview;
mod query;
mod search;
mod write;

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use glassbox_model::{Extent, IoContext, Receipt, ReceiptId};
use glassbox_sys::durable;
use rusqlite::{Connection, ErrorCode};

pub use feature::Feature;
pub use overview::{SessionRow, Tally};
pub use query::{Filter, Page, Totals};
pub use search::Word;

use crate::lines::LONGEST_LINE;
use crate::standing::Standing;
use crate::{LOCK_PATIENCE, Ledger, LedgerError};

const FOLLOWING_AT_ONCE: u32 = 512;
/// As they are numbered in the index.
const EXTENTS: [Extent; 3] = [Extent::SomePaths, Extent::ConflictsSkipped, Extent::Whole];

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

/// Is told how many receipts have been indexed, and how many there are.
type Progress<'p> = &'p dyn Fn(u64, u64);

pub struct Index<'l> {
    ledger: &'l Ledger,
    db: Connection,
}

impl<'l> Index<'l> {
    /// Opens the index and catches it up. Nothing that is wrong with its file stops a reader.
    pub fn open(ledger: &'l Ledger, progress: Progress) -> Result<Self, LedgerError> {
        let path = ledger.data.path().join("index.sqlite");
        let on_disk = || {
            durable::private().create(true).open(&path).at("open", &path)?;
            Self::on(ledger, Connection::open(&path)?, progress)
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
        opened.or_else(|_| Self::in_memory(ledger, progress))
    }

    fn in_memory(ledger: &'l Ledger, progress: Progress) -> Result<Self, LedgerError> {
        Self::on(ledger, Connection::open_in_memory()?, progress)
    }

    fn on(ledger: &'l Ledger, db: Connection, progress: Progress) -> Result<Self, LedgerError> {
        db.busy_timeout(LOCK_PATIENCE)?;
        // Large pages make a search of every row quicker.
        db.execute_batch("PRAGMA page_size = 16384; PRAGMA recursive_triggers = ON")?;
        let mut index = Self { ledger, db };
        index.catch_up(progress)?;
        Ok(index)
    }

    pub fn get(&mut self, id: ReceiptId) -> Result<Option<Entry>, LedgerError> {
        Ok(self.page(&Filter { id: Some(id), ..Filter::default() }, 1)?.entries.pop())
    }

    /// The newest `limit` receipts that match.
    pub fn page(&mut self, filter: &Filter, limit: u64) -> Result<Page, LedgerError> {
        self.healing(|index| index.query(filter, limit))
    }

    /// The next matches after the id `after`, oldest first. Empty if there are no more.
    pub fn following(&mut self, filter: &Filter, after: u64) -> Result<Vec<Entry>, LedgerError> {
        self.healing(|index| index.oldest(filter, after, FOLLOWING_AT_ONCE))
    }

    fn healing<T>(
        &mut self,
        read: impl Fn(&Self) -> Result<T, LedgerError>,
    ) -> Result<T, LedgerError> {
        read(self).or_else(|_| {
            // The ledger was edited under the index, or the index is damaged: start afresh.
            let rebuilt = self.db.pragma_update(None, "user_version", 0).map_err(LedgerError::from);
            if rebuilt.and_then(|()| self.catch_up(&|_, _| {})).is_err() {
                *self = Self::in_memory(self.ledger, &|_, _| {})?;
            }
            read(self)
        })
    }
}

fn read_span(file: &File, offset: u64, length: usize) -> Option<Vec<u8>> {
    let mut line = vec![0; length.min(LONGEST_LINE)];
    file.read_exact_at(&mut line, offset).ok().map(|()| line)
}
