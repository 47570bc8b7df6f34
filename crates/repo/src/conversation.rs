//! The little that is remembered of an agent's session between its hooks. Apart from its
//! grants, it holds nothing that was typed or run.

use std::fs;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use glassbox_history::store::Cipher;
use glassbox_model::{AbsPath, FileError, IoContext, ReceiptId, Turn};
use glassbox_sys::durable;
use glassbox_sys::lock::{Access, Lock};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::grants::SessionGrant;
use crate::{Call, Event, EventKind, Reach, Repo};

const FOLDER: &str = "conversations";
const LOCK_WAIT: Duration = Duration::from_secs(5);
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const MOST_REMEMBERED: usize = 48;
/// Two hooks for one event start together. A repeat that comes later, with no id, is a new event.
pub const ECHO_SECONDS: i64 = 5;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conversation {
    pub turn: Option<Turn>,
    /// The model knows of every undo up to here.
    pub told: Option<ReceiptId>,
    /// The workspace to which its commands are confined, once they go through the wrapper.
    pub wrapped_in: Option<AbsPath>,
    pub wrapped_at: i64,
    pub grants: Vec<SessionGrant>,
    pub breach: Option<ReceiptId>,
    /// Its file could not be parsed at some time, and a breach may have been lost with it.
    pub was_damaged: bool,
    /// The latest report on each recent subject, oldest first.
    #[serde(rename = "heard")]
    recent: Vec<RecentEvent>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct RecentEvent {
    subject: String,
    report: String,
    second: i64,
    was_refused: bool,
    /// Set for a call that has not ended: a token for its command, or nothing if it runs none.
    #[serde(default)]
    awaited: Option<String>,
}

impl Repo<'_> {
    /// Stands for `text` in file names and state files.
    pub(crate) fn token(&self, text: &[u8]) -> String {
        format!("{:.32}", Cipher::new(self.data.keys()).fingerprint(text))
    }

    pub(crate) fn conversation_file(&self, id: &str) -> PathBuf {
        self.data.path().join(FOLDER).join(self.token(id.as_bytes()))
    }

    /// Not synced: after a power cut the agent's turn is over anyway.
    pub(crate) fn with_conversation<T>(
        &self,
        id: &str,
        work: impl FnOnce(&mut Conversation) -> T,
    ) -> Result<T, FileError> {
        let path = self.conversation_file(id);
        let update = || {
            durable::create_dir(&self.data.path().join(FOLDER))?;
            let lock = Lock::acquire(&path, Access::Exclusive, Instant::now() + LOCK_WAIT)?;
            let mut bytes = Vec::new();
            lock.file().read_to_end(&mut bytes)?;
            let before: Conversation = serde_json::from_slice(&bytes).unwrap_or_else(|_| {
                Conversation { was_damaged: !bytes.is_empty(), ..Conversation::default() }
            });
            let mut after = before.clone();
            let result = work(&mut after);
            if after != before {
                // Padded over the old text, so that a kill cannot come between write and truncate.
                let mut new = serde_json::to_vec(&after)?;
                new.resize(new.len().max(bytes.len()), b' ');
                lock.file().write_all_at(&new, 0)?;
            }
            std::io::Result::Ok(result)
        };
        update().at("update", &path)
    }

    pub(crate) fn conversation(&self, id: &str) -> Result<Conversation, FileError> {
        let path = self.conversation_file(id);
        if !path.try_exists().at("read", &path)? {
            return Ok(Conversation::default());
        }
        self.with_conversation(id, |conversation| conversation.clone())
    }

    pub fn current_turn(&self, conversation: &str) -> Option<Turn> {
        self.conversation(conversation).ok()?.turn
    }

    /// Whether a call that has not ended names this command, or began a moment ago.
    pub(crate) fn has_announced(&self, conversation: &str, command: &str) -> bool {
        let (token, now) = (self.command_token(command), Timestamp::now().as_second());
        let is_meant = |event: &RecentEvent| match event.awaited.as_deref() {
            Some("") => now - event.second <= ECHO_SECONDS,
            awaited => awaited == Some(&token),
        };
        self.conversation(conversation).map_or(true, |known| known.recent.iter().any(is_meant))
    }

    /// Whether another hook has made this very report, as when an agent is wired in two ways.
    pub(crate) fn is_repeat(&self, event: &Event) -> bool {
        let of_call = |call: &Call| (format!("call {}", call.id), call.has_unique_id);
        let (subject, is_unique) = match &event.kind {
            EventKind::SessionStart | EventKind::SessionEnd => ("session".into(), false),
            EventKind::Prompt(_) | EventKind::Stopped { .. } => {
                (format!("turn {:?}", event.subagent), false)
            }
            EventKind::Before(call)
            | EventKind::After(call, _)
            | EventKind::Alone(call)
            | EventKind::Refused(call, _) => of_call(call),
            _ => return false,
        };
        let short = |text: &[u8]| self.token(text)[..16].to_owned();
        let mut kind = event.kind.clone();
        // Each hook works this out from its own clock.
        if let EventKind::After(_, outcome) = &mut kind {
            outcome.started = None;
        }
        let new = RecentEvent {
            subject: short(subject.as_bytes()),
            report: short(&serde_json::to_vec(&kind).unwrap_or_default()),
            second: Timestamp::now().as_second(),
            was_refused: matches!(event.kind, EventKind::Refused(..)),
            awaited: match &event.kind {
                EventKind::Before(Call { reach: Reach::Runs(command), .. }) => {
                    Some(self.command_token(command))
                }
                EventKind::Before(_) => Some(String::new()),
                _ => None,
            },
        };
        let repeats = |old: &RecentEvent| {
            // Some agents go on to report our refusal as the call's failure.
            let ends_refusal = old.was_refused
                && matches!(&event.kind, EventKind::After(_, outcome) if outcome.failed);
            (old.report == new.report || ends_refusal)
                && (is_unique || new.second - old.second <= ECHO_SECONDS)
        };
        let note = |Conversation { recent, .. }: &mut Conversation| {
            if recent.iter().any(|old| old.subject == new.subject && repeats(old)) {
                return true;
            }
            recent.retain(|old| old.subject != new.subject);
            recent.drain(..recent.len().saturating_sub(MOST_REMEMBERED));
            recent.push(new.clone());
            false
        };
        self.with_conversation(event.conversation(), note).unwrap_or(false)
    }

    pub(crate) fn forget_old_conversations(&self) {
        for entry in fs::read_dir(self.data.path().join(FOLDER)).into_iter().flatten().flatten() {
            let age = entry
                .metadata()
                .and_then(|found| found.modified())
                .ok()
                .and_then(|time| time.elapsed().ok());
            if age.is_some_and(|age| age > KEPT_FOR) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}
