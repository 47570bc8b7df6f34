//! Which prompt each session is answering.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use glassbox_history::store::Cipher;
use glassbox_model::{FileError, IoContext, Receipt, Turn};
use glassbox_sys::durable;

use crate::Glassbox;

impl Glassbox<'_> {
    fn turn_file(&self, session: &str) -> PathBuf {
        let name = Cipher::new(self.data.keys()).fingerprint(session.as_bytes());
        self.data.path().join("turns").join(format!("{name:.32}"))
    }

    pub fn current_turn(&self, session: &str) -> Option<Turn> {
        serde_json::from_slice(&fs::read(self.turn_file(session)).ok()?).ok()
    }

    /// Not synced: after a power cut the agent's turn is over anyway.
    pub(crate) fn start_turn(&self, session: &str, prompt: &Receipt) -> Result<(), FileError> {
        let (file, turn) =
            (self.turn_file(session), Turn { id: prompt.id, record_id: prompt.record_id });
        let write = || {
            durable::create_dir(&self.data.path().join("turns"))?;
            durable::private()
                .create(true)
                .truncate(true)
                .open(&file)?
                .write_all(&serde_json::to_vec(&turn)?)
        };
        write().at("write", &file)
    }

    pub(crate) fn forget_turn(&self, session: &str) {
        let _ = fs::remove_file(self.turn_file(session));
    }
}
