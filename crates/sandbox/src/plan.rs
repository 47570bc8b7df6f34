//! What passes between the caller, the supervisor and the command before it is executed.

use std::ffi::OsString;
use std::io;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Arc;

use glassbox_model::{AbsPath, wire};
use glassbox_sys::channel::Channel;
use serde::{Deserialize, Serialize};

use crate::environment::{self, Variables};
use crate::network::gate::Gate;
use crate::network::opened::trust::{self, TrustFiles};
use crate::secrets::{Elsewhere, Masked, SecretPolicy};
use crate::{
    Confined, HostRule, Layout, Network, Observation, Port, RequestRule, SandboxError,
    SandboxHandle, scratch,
};

#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub argv: Vec<OsString>,
    pub variables: Vec<(OsString, OsString)>,
    pub current_dir: AbsPath,
    pub workspace: AbsPath,
    pub layout: Layout,
    pub network: Network,
    pub deny_hosts: Vec<HostRule>,
    pub requests: Vec<RequestRule>,
    pub secrets: SecretPolicy,
    pub env_elsewhere: Elsewhere,
    // The supervisor fills in the next five.
    pub opens_connections: bool,
    /// The name of the files that make programs trust the proxy.
    pub trust_files: Option<String>,
    /// Files that the command sees only with placeholders, each with that text.
    pub masked: Vec<(AbsPath, Vec<u8>)>,
    /// Empty folders that the command may read in, to be moved to where it makes new ones.
    pub spare_folders: Vec<AbsPath>,
    /// Those of the host's servers, if loopback is allowed with no port.
    pub host_ports: Vec<u16>,
    pub hook_socket: Option<AbsPath>,
    /// The last descriptor that comes with the plan leads to the session process.
    pub consults_session: bool,
    pub ports: Vec<Port>,
    pub has_saved_ports: bool,
    pub journals: Option<crate::protected::Journals>,
    pub write_log: Option<crate::writes::WriteLog>,
    pub audit: bool,
    pub spans_steps: bool,
    pub forwards_servers: bool,
    pub tool_files: Vec<crate::tool_files::ToolFile>,
    /// The scratch folder of a session's sandbox, whose descriptors come with the plan.
    pub shared_scratch: Option<AbsPath>,
    /// For Seatbelt, which can guard a path that does not exist yet.
    pub patterns: crate::seatbelt::Patterns,
}

impl Plan {
    /// Takes what it needs out of the descriptors that came with the plan.
    pub fn gate(&mut self, descriptors: &mut Vec<OwnedFd>) -> Result<Arc<Gate>, Failure> {
        let session = descriptors.pop_if(|_| self.consults_session).map(|it| Channel(it.into()));
        let gate = Gate::new(self, session)?;
        let text = |file: &Masked| (AbsPath(file.path.clone()), gate.secrets.text_of(file));
        self.masked = gate.secrets.hidden().map(text).collect();
        Ok(gate.into())
    }

    /// They last as long as what is returned.
    pub fn write_trust_files(
        &mut self,
        gate: &Gate,
        sandbox: &SandboxHandle,
    ) -> io::Result<Option<TrustFiles>> {
        let Some(authority) = &gate.authority else { return Ok(None) };
        let (files, name) =
            TrustFiles::write(authority, &sandbox.scratch.join(scratch::TEMPORARY))?;
        self.trust_files = Some(name);
        Ok(Some(files))
    }

    /// With an open network, only secrets need one.
    pub fn has_proxy(&self) -> bool {
        self.network != Network::Open || self.opens_connections
    }

    /// The command's environment. `temporary` is as it sees it.
    pub fn environment(&self, temporary: &Path, proxy: Option<SocketAddr>) -> Variables {
        let mut variables = self.variables.iter().cloned().collect();
        environment::point_into(&mut variables, temporary, &self.tool_files);
        variables.insert("PWD".into(), self.current_dir.as_os_str().into());
        if let Some(proxy) = proxy {
            environment::point_at_proxy(&mut variables, proxy);
        }
        if let Some(name) = &self.trust_files {
            trust::point_at(&mut variables, temporary, name);
        }
        variables
    }
}

/// The caller's second message: the command may start.
#[derive(Serialize, Deserialize)]
pub struct Go;

/// Any later message of the caller's: protected files are to be checked now.
#[derive(Serialize, Deserialize)]
pub struct Check;

/// Fails if the other end has given up.
pub fn await_go(channel: &Channel) -> io::Result<()> {
    wire::receive::<Go>(channel)?.map(drop).ok_or(io::ErrorKind::UnexpectedEof.into())
}

#[derive(Serialize, Deserialize)]
pub enum Message {
    /// With the process that takes the command's signals, and a descriptor for it if there is one.
    Started {
        confined: Confined,
        pid: u32,
    },
    Failed(Failure),
    Observed(Observation),
    /// The raw wait status.
    Ended(i32),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Failure {
    /// The level cannot be had. A lower one may be tried.
    Unavailable(String),
    Unenforceable(String),
    Broken(String),
    /// The `errno` of `exec`.
    Start(i32),
    Secret(String),
    NoVm(String),
    Vm(String),
    VmChanged {
        name: String,
        what: String,
    },
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Broken(error.to_string())
    }
}

impl From<SandboxError> for Failure {
    fn from(error: SandboxError) -> Self {
        match error {
            SandboxError::Unavailable(why) => Self::Unavailable(why),
            SandboxError::Unenforceable(why) => Self::Unenforceable(why),
            SandboxError::Secret(why) => Self::Secret(why),
            SandboxError::NoVm(why) => Self::NoVm(why),
            SandboxError::VmChanged { name, what } => Self::VmChanged { name, what },
            SandboxError::Io(error) => error.into(),
            other => Self::Vm(other.to_string()),
        }
    }
}

impl From<Failure> for SandboxError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Unavailable(why) => Self::Unavailable(why),
            Failure::Unenforceable(why) => Self::Unenforceable(why),
            Failure::Broken(why) => Self::Io(io::Error::other(why)),
            Failure::Start(errno) => Self::Start(io::Error::from_raw_os_error(errno)),
            Failure::Secret(why) => Self::Secret(why),
            Failure::NoVm(why) => Self::NoVm(why),
            Failure::Vm(why) => Self::Vm(why),
            Failure::VmChanged { name, what } => Self::VmChanged { name, what },
        }
    }
}

/// Whether a wait status tells of a signal that asks a program to end, or of a shell passing that on.
pub fn was_cut_short(status: i32) -> bool {
    let status = ExitStatus::from_raw(status);
    let signal = status.signal().or(status.code().map(|code| code - 128));
    matches!(
        signal,
        Some(libc::SIGHUP | libc::SIGINT | libc::SIGQUIT | libc::SIGKILL | libc::SIGTERM)
    )
}
