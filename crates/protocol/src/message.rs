//! A client sends one [`Request`]. It gets any number of [`Notice`]s, and then one [`Response`].

use std::borrow::Cow;

use glassbox_history::{ChangedPaths, Cursor};
use glassbox_model::{AbsPath, ReceiptId, Workspace};
use glassbox_sandbox::Port;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    Address, Answer, Begun, CommandEnd, CommandStart, Event, HookCall, PolicySource, Question,
    Recorded, Refused, Reply, Told, Via,
};

/// Raise it with any change to a type that these messages hold.
pub(crate) const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// From the hook of an agent that is confined whole. It is all that a confined process may send.
    Event(Box<Event>),
    Hook(Box<HookCall>),
    BeginCommand(Box<CommandStart>),
    EndCommand(Box<CommandEnd>),
    /// Asks for the session's sandbox. The session is busy for as long as the connection then stays
    /// open.
    Join(Box<Join>),
    /// Has the person asked, and waits for the answers.
    Ask(Box<Refused>),
    /// Lists the open questions.
    Questions {
        /// The client will go on looking, so there is someone to ask.
        is_watching: bool,
    },
    Answer(Uuid, Answer, Via),
    /// Asks the workspace's watcher.
    ChangedPaths(Option<Cursor>),
    Status,
    /// Ends the session's commands and servers and, unless it is `run`, the session process.
    Stop,
}

#[derive(Serialize, Deserialize)]
pub struct Join {
    /// To be published.
    pub ports: Vec<Port>,
    pub has_saved_ports: bool,
    pub source: PolicySource,
    pub command: String,
}

#[derive(Serialize, Deserialize)]
pub enum Response {
    Recorded(Recorded),
    Begun(Begun),
    Ended(Option<ReceiptId>),
    /// The sandbox's scratch folder. Its descriptors come with the message, and after them a
    /// channel on which the command's supervisor can ask about hosts.
    Joined(AbsPath),
    Told(Told),
    Questions(Vec<Question>),
    Answered,
    ChangedPaths(Option<ChangedPaths>),
    Status(SessionStatus),
    Failed(String),
}

/// What a library, which never prints, has to tell while it works.
#[derive(Serialize, Deserialize)]
pub enum Notice {
    Warning(String),
    /// What to do about the warning before it.
    Hint(String),
    Progress {
        task: Cow<'static, str>,
        unit: Cow<'static, str>,
        done: u64,
        total: u64,
    },
    /// For the agent whose hook is waiting.
    Reply(Reply),
    /// The hook's call has been checked, so a failure from here on must not deny it.
    Checked,
}

pub trait Listener: Sync {
    fn notify(&self, notice: Notice);

    fn warn(&self, message: &str) {
        self.notify(Notice::Warning(message.into()));
    }

    fn hint(&self, hint: &str) {
        self.notify(Notice::Hint(hint.into()));
    }

    fn reply(&self, reply: Reply) {
        self.notify(Notice::Reply(reply));
    }

    /// For the person, by way of the agent's screen.
    fn alarm(&self, message: &str) {
        self.warn(message);
        self.reply(Reply::Alarm(format!("Glassbox: {message}")));
    }

    fn progress(&self, task: &'static str, unit: &'static str, done: u64, total: u64) {
        self.notify(Notice::Progress { task: task.into(), unit: unit.into(), done, total });
    }
}

pub struct Silent;

impl Listener for Silent {
    fn notify(&self, _: Notice) {}
}

/// Every release has to be able to read this of every other, so fields may only be added.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SessionStatus {
    /// Of its socket.
    pub name: String,
    pub session: String,
    pub workspace: Option<AbsPath>,
    pub pid: u32,
    pub since: Timestamp,
    pub ports: Vec<Port>,
    /// Whether any command has run in its sandbox.
    pub confines: bool,
    /// Whether it is a `run`, which goes on for as long as its agent does.
    pub is_run: bool,
    /// Its agent is confined whole, so only hosts can be granted while it runs.
    pub is_whole: bool,
}

impl SessionStatus {
    pub fn address(&self) -> Address {
        let workspace = self.workspace.as_ref().map(Workspace::recorded);
        Address { session: self.session.clone(), workspace }
    }
}

impl Request {
    /// These two never change, so that any session process can be listed and ended.
    pub(crate) fn is_in_every_version(&self) -> bool {
        matches!(self, Self::Status | Self::Stop)
    }

    /// Notes that a session process died with this request, and may have done some of it.
    pub fn mark_as_retry(&mut self) {
        match self {
            Self::Hook(call) => {
                if let Some(event) = &mut call.input.event {
                    event.is_retry = true;
                }
            }
            Self::EndCommand(end) => end.is_retry = true,
            _ => {}
        }
    }
}
