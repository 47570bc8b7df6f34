//! One call of an agent's hook, and what the hook may tell the agent.

use std::path::PathBuf;

use glassbox_sandbox::Access;
use glassbox_settings::Places;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Event, Run, Wiring};

/// A hook's input, with all that the engine needs to know of the hook's own process.
#[derive(Clone, Serialize, Deserialize)]
pub struct HookCall {
    /// The agent whose payload it was.
    pub agent: String,
    pub input: HookInput,
    /// The hook was given `--sandbox`.
    pub has_sandbox_flag: bool,
    /// The error is why the variable that a `run` has left cannot be read.
    pub run: Result<Option<Run>, String>,
    pub places: Places,
    /// Why `places` has no workspace.
    pub workspace_problem: Option<String>,
    /// A setting of the project's that gives hooks an environment which they cannot rely on.
    pub steering: Option<String>,
    /// How the agent can call this program, unless a path is not UTF-8.
    pub wiring: Option<Wiring>,
}

impl HookCall {
    pub fn run(&self) -> Option<&Run> {
        self.run.as_ref().ok()?.as_ref()
    }
}

/// What an agent's payload amounts to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HookInput {
    /// `None` for a payload that is known and tells nothing worth a receipt.
    pub event: Option<Event>,
    pub query: Option<Query>,
    /// The project folder, if the agent names one.
    pub project_dir: Option<PathBuf>,
    /// Where the agent is working at the moment.
    pub current_dir: Option<PathBuf>,
    /// Whether commands go through the wrapper now, if the agent's plugin can tell.
    pub is_wrapped: Option<bool>,
    /// A file whose text the agent's shell will run before each command.
    pub start_script: Option<PathBuf>,
    /// Folders of the agent's own that its file tools need.
    pub own_places: Vec<(PathBuf, Access)>,
    /// A file tool's input, if the agent lets a hook point it at another file.
    pub redirectable: Option<Value>,
    /// For a search of files' content: the tool's input, and its key for a glob that picks the files.
    pub search: Option<(Value, String)>,
}

/// Something asked of a hook beside recording.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Query {
    /// A plugin is loading, and asks whether to confine. It may name the user's shell.
    Setup { shell: Option<String> },
    /// The agent is about to load settings that would switch hooks off, unless it is told not to.
    HooksWouldStop { objection: String },
    /// It has loaded such settings. Only ending its process keeps its file tools from going unchecked.
    HooksHaveStopped { objection: String, pid: Option<u32> },
    /// Another program has loaded this agent's hooks, which leaves this gap.
    OtherCaller { gap: String },
    /// The person has given the agent another folder to work in.
    FolderAdded { conversation: String, folder: PathBuf, pid: Option<u32> },
    /// The person typed a slash command that stands for these arguments of `glassbox`.
    Command(Vec<String>),
}

/// What a hook tells the agent. There is no way to approve a call.
#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Deny(String),
    /// For the model, with its next prompt.
    Notice(String),
    /// For the model, with a call's result.
    Remark(String),
    /// For the model, when its session begins.
    Briefing(String),
    /// Has a file tool work on `file` instead, with a note for the model.
    Redirect {
        input: Value,
        file: String,
        note: String,
    },
    /// Has a tool run with this input instead.
    Amend(Value),
    /// For the person.
    Alarm(String),
    /// Stops a reload, or shows a slash command's result in place of sending it to the model.
    Block(String),
    Setup {
        sandbox: bool,
        shell: Option<String>,
    },
}
