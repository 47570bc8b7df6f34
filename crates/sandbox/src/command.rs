//! Starting a confined command, and hearing what becomes of it.

use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;

use glassbox_model::wire;
use glassbox_model::{AbsPath, Enforcement};
use glassbox_sys::channel::Channel;
use glassbox_sys::process::Handle;

use crate::git::GitConfig;
use crate::plan::{Check, Go, Message, Plan};
use crate::seatbelt::Patterns;
use crate::{
    Access, Layout, Observation, Policy, SandboxError, SandboxHandle, SupervisorProcess,
    environment, tool_files,
};

pub struct Command<'c> {
    pub policy: &'c Policy,
    pub argv: &'c [OsString],
    pub current_dir: PathBuf,
    /// The variables from which the policy picks.
    pub environment: Vec<(OsString, OsString)>,
    /// The sandbox of a session. Without one the command gets its own, which ends with it.
    pub sandbox: Option<&'c SandboxHandle>,
    /// Takes a [`crate::HostRequest`] for each host that the policy does not allow.
    pub session: Option<&'c Channel>,
    /// Standard input, output and error. `None` leaves them as this process's.
    pub streams: Option<[Stdio; 3]>,
}

/// What holds for a command that has started.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Confined {
    pub enforcement: Enforcement,
    /// Whether refusals, programs and connections are being reported.
    pub is_watched: bool,
    /// Whether refusals are, at least.
    pub sees_refusals: bool,
}

/// A sandbox that is being set up, in which nothing runs yet. Dropping it abandons that.
pub struct Ready {
    channel: Channel,
    is_alone: bool,
}

/// Dropping it ends the command, and waits until its own scratch folder or machine is gone.
pub struct Running {
    pub confined: Confined,
    pub process: Arc<Handle>,
    supervisor: Ready,
    /// What was seen while its sandbox was set up.
    early: Vec<Observation>,
}

impl Confined {
    pub(crate) fn new(enforcement: Enforcement, is_watched: bool) -> Self {
        Self { enforcement, is_watched, sees_refusals: is_watched }
    }
}

impl Command<'_> {
    /// Either the command runs under the whole policy, or it does not run.
    pub fn spawn(self) -> Result<Running, SandboxError> {
        self.prepare(None)?.start()
    }

    /// Returns at once, so that the caller can capture the workspace meanwhile.
    pub fn prepare(self, forked: Option<SupervisorProcess>) -> Result<Ready, SandboxError> {
        let backend = self.policy.backend();
        let plan = backend.plan(&self)?;
        let SupervisorProcess { channel, .. } = match forked {
            Some(forked) if forked.backend == backend.name() && self.streams.is_none() => forked,
            _ => SupervisorProcess::spawn(backend, self.streams)?,
        };
        let mut descriptors = self.sandbox.map(SandboxHandle::descriptors).unwrap_or_default();
        descriptors.extend(self.session.map(AsFd::as_fd));
        channel.send(&plan, &descriptors)?;
        Ok(Ready { channel, is_alone: self.sandbox.is_none() })
    }

    pub(crate) fn plan(&self) -> Result<Plan, SandboxError> {
        let (policy, git) = (self.policy, GitConfig::read(self.policy));
        let layout = Layout::with(policy, &git)?;
        let is_readable =
            |path: &PathBuf| path.exists() && layout.rule(path).access >= Access::Read;
        let workspace = policy.workspace.root().clone();
        Ok(Plan {
            env_elsewhere: crate::secrets::Elsewhere::of(policy),
            argv: self.argv.to_vec(),
            variables: environment::chosen(policy, &layout, &self.environment)
                .into_iter()
                .collect(),
            current_dir: Some(self.current_dir.clone())
                .filter(is_readable)
                .map_or(workspace.clone(), AbsPath),
            workspace,
            network: policy.network.clone(),
            deny_hosts: policy.deny_hosts.clone(),
            requests: policy.requests.clone(),
            secrets: policy.secrets.clone(),
            opens_connections: false,
            trust_files: None,
            masked: Vec::new(),
            spare_folders: Vec::new(),
            host_ports: Vec::new(),
            hook_socket: policy.hook_socket.clone(),
            consults_session: self.session.is_some(),
            ports: policy.ports.clone(),
            journals: policy.journals.clone(),
            write_log: policy.write_log.clone(),
            audit: policy.audit,
            spans_steps: policy.spans_steps,
            has_saved_ports: policy.has_saved_ports,
            forwards_servers: policy.forwards_servers,
            tool_files: tool_files::of(policy, &layout, &git),
            shared_scratch: self.sandbox.map(|sandbox| sandbox.scratch.clone()),
            patterns: Patterns::of(policy),
            layout,
        })
    }
}

impl Ready {
    pub fn start(self) -> Result<Running, SandboxError> {
        // If it has failed already, it has said why.
        let _ = wire::send(&self.channel, &Go, &[]);
        let mut early = Vec::new();
        loop {
            return match wire::receive(&self.channel)? {
                Some((Message::Started { confined, pid }, mut descriptors)) => Ok(Running {
                    confined,
                    process: Handle::new(pid, descriptors.pop()).into(),
                    supervisor: self,
                    early,
                }),
                Some((Message::Observed(observation), _)) => {
                    early.push(observation);
                    continue;
                }
                Some((Message::Failed(failure), _)) => Err(failure.into()),
                _ => Err(lost().into()),
            };
        }
    }
}

impl Drop for Ready {
    fn drop(&mut self) {
        let _ = self.channel.0.shutdown(std::net::Shutdown::Write);
        while self.is_alone && matches!(self.channel.receive(), Ok(Some(_))) {}
    }
}

impl Running {
    /// Has protected files put back now. [`Observation::Checked`] tells when that is done.
    pub fn request_check(&self) -> io::Result<()> {
        wire::send(&self.supervisor.channel, &Check, &[])
    }

    pub fn wait(&self, mut observe: impl FnMut(Observation)) -> Result<ExitStatus, SandboxError> {
        for observation in &self.early {
            observe(observation.clone());
        }
        loop {
            match wire::receive(&self.supervisor.channel)?.ok_or_else(lost)?.0 {
                Message::Observed(observation) => observe(observation),
                Message::Ended(status) => return Ok(ExitStatus::from_raw(status)),
                Message::Failed(failure) => return Err(failure.into()),
                Message::Started { .. } => {}
            }
        }
    }
}

fn lost() -> io::Error {
    io::Error::other("its supervisor ended unexpectedly")
}
