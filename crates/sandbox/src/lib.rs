//! The policy, and the backends that enforce it and report what they refuse.
//! `docs/internals/sandbox.md` says what holds at each level.

pub mod backend;
mod caches;
mod command;
mod environment;
mod frames;
mod git;
#[cfg(target_os = "linux")]
mod git_index;
mod grant;
mod granted_folders;
mod guarding;
pub mod helper;
mod hook_relay;
mod host_tools;
mod key_agents;
mod layout;
#[cfg(target_os = "linux")]
mod linux;
mod masked_output;
pub mod needs;
mod network;
mod plan;
mod policy;
mod ports;
pub mod presets;
pub mod protected;
mod registry_cache;
mod reporter;
mod routine;
mod sandbox;
mod scratch;
pub mod seatbelt;
pub mod secrets;
pub mod selftest;
mod supervisor;
mod tool_files;
pub mod vm;
pub mod writes;

use std::io;
use std::path::PathBuf;

use glassbox_model::{Connection, Denial, FileError, HttpRequest, Process};
use serde::{Deserialize, Serialize};

pub use backend::Backend;
pub use caches::CacheStore;
pub use command::{Command, Confined, Ready, Running};
pub use environment::is_confined;
pub use grant::Grant;
pub use granted_folders::MadeFolders;
pub use hook_relay::HookRelay;
pub use host_tools::HostTools;
pub use layout::{Access, Layout, Reason, Rule};
#[cfg(target_os = "linux")]
pub use linux::add_mask;
#[cfg(target_os = "linux")]
pub use linux::supervision;
pub use network::gate::{HostRequest, Program};
pub use network::request_rule::RequestRule;
pub use network::{HostRule, Network, Port, final_denial, is_public};
pub use policy::{Policy, StateFolder};
pub use ports::Forwarding;
pub use sandbox::{Clearing, Sandbox, SandboxHandle, TemporaryFolder};
pub use supervisor::SupervisorProcess;

#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error("no sandbox can be had on this machine: {0}")]
    Unavailable(String),
    #[error("the sandbox cannot enforce this policy: {0}")]
    Unenforceable(String),
    #[error("{0}")]
    Secret(String),
    #[error("only a VM can go without the workspace")]
    NeedsVm,
    #[error("no VM can start on this machine: {0}")]
    NoVm(String),
    #[error("{0}")]
    Vm(String),
    #[error("the VM {name} was made with other settings ({what})")]
    VmChanged { name: String, what: String },
    #[error("`{0}` is not {1}")]
    BadSetting(String, &'static str),
    #[error("cannot grant {}: {reason}", path.display())]
    BadGrant { path: PathBuf, reason: &'static str },
    /// The sandbox was set up, and the program could not be started in it.
    #[error("{0}")]
    Start(io::Error),
    #[error("the sandbox failed: {0}")]
    Io(#[from] io::Error),
    #[error(transparent)]
    File(#[from] FileError),
}

/// Something that the sandbox saw a command do or try. Its text is not redacted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Observation {
    Denied(Denial),
    /// A refusal of the kind that ordinary tools provoke by looking for optional files.
    RoutineDenial,
    Started(Process),
    Connected(Connection),
    Requested(HttpRequest),
    /// It has read placeholders for these secrets, which are bound to no host.
    ReadPlaceholders(Vec<String>),
    /// A protected file was put back. The remark is for a change that no receipt can bring back.
    PutBack {
        path: glassbox_model::AbsPath,
        remark: Option<String>,
    },
    /// Something that the person should know of, and that stops nothing.
    Warning(String),
    /// The answer to [`Running::request_check`].
    Checked,
    /// So much happened that some of it went unreported.
    Overflow,
}

/// Parsers that `fuzz/` reaches directly. They are no part of this crate's interface.
#[doc(hidden)]
pub mod parsers {
    pub use crate::network::opened::scrub::Scrubber;
    pub use crate::network::proxy::preview as proxy_request;
    pub use crate::network::request_rule::normalised_path;
    pub use crate::secrets::masking::Masking;
}
