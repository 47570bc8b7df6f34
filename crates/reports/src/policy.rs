//! The policy in force, and the self-test of it.

use std::path::PathBuf;

use glassbox_model::Enforcement;
use glassbox_sandbox::selftest::{self, Check};
use glassbox_sandbox::{Access, Layout, Network, Policy, SandboxError};
use serde::Serialize;

use crate::SessionGrants;

const OUTSIDE: [&str; 3] = [
    "Claude Code, OpenCode and Hermes themselves, with the user's other hooks, plugins and MCP servers",
    "their own web fetches, which follow the agent's permissions unless sandbox.check_fetches is on",
    "nothing of any other agent, but its commands can then read its login and reach its model host",
];

#[derive(Serialize)]
pub struct ActivePolicy {
    pub enforcement: Enforcement,
    pub workspace: String,
    pub workspace_writable: bool,
    pub allow_home: bool,
    pub read_paths: Vec<String>,
    pub write_paths: Vec<String>,
    pub deny_paths: Vec<String>,
    pub network: bool,
    pub allow_hosts: Vec<String>,
    pub deny_hosts: Vec<String>,
    pub allow_requests: Vec<String>,
    pub secrets: Vec<String>,
    pub reveal: Vec<String>,
    pub git_logins: Vec<String>,
    /// The `.env` files that commands see with placeholders.
    pub masked_files: Vec<String>,
    /// Of each live session in the workspace that has any. They are not part of the rest.
    pub session_grants: Vec<SessionGrants>,
    pub ports: Vec<String>,
    pub pass_env: Vec<String>,
    pub audit: bool,
    backend: &'static str,
    pub vm: Option<ActiveVm>,
    pub outside_the_sandbox: [&'static str; 3],
}

#[derive(Serialize)]
pub struct ActiveVm {
    pub image: String,
    pub cpus: u64,
    pub memory: u64,
    pub scope: &'static str,
    pub mount_workspace: bool,
    pub secrets: Vec<String>,
}

#[derive(Serialize)]
pub struct SelfTest {
    pub ok: bool,
    pub checks: Vec<Check>,
}

impl ActivePolicy {
    /// It confines a command, to see what this machine enforces.
    pub fn of(policy: &Policy) -> Result<Self, SandboxError> {
        let shown = |paths: &[PathBuf]| paths.iter().map(|it| it.display().to_string()).collect();
        Ok(Self {
            enforcement: selftest::enforcement(policy)?,
            workspace: policy.workspace.root().to_string(),
            workspace_writable: policy.workspace_writable,
            allow_home: policy.allow_home,
            read_paths: shown(&policy.read_paths),
            write_paths: shown(&policy.write_paths),
            deny_paths: shown(&policy.deny_paths),
            network: policy.network == Network::Open,
            allow_hosts: match &policy.network {
                Network::Hosts(hosts) => hosts.iter().map(ToString::to_string).collect(),
                Network::Open => Vec::new(),
            },
            deny_hosts: policy.deny_hosts.iter().map(ToString::to_string).collect(),
            allow_requests: policy.requests.iter().map(ToString::to_string).collect(),
            secrets: policy
                .secrets
                .bindings
                .iter()
                .map(|it| format!("{}@{}", it.name, it.hosts.join(",")))
                .collect(),
            reveal: policy.secrets.reveal.clone(),
            git_logins: policy.secrets.git_logins.iter().map(ToString::to_string).collect(),
            masked_files: match policy.vm {
                Some(_) => Vec::new(),
                None => masked_files(policy)?,
            },
            session_grants: Vec::new(),
            ports: policy.ports.iter().map(|it| format!("{}:{}", it.outside, it.inside)).collect(),
            pass_env: policy.pass_env.clone(),
            audit: policy.audit,
            backend: if policy.vm.is_some() { "vm" } else { "native" },
            vm: policy.vm.as_ref().map(|vm| ActiveVm {
                image: vm.image.to_string(),
                cpus: vm.cpus,
                memory: vm.memory,
                scope: vm.scope.name(),
                mount_workspace: vm.mounts_workspace,
                secrets: vm
                    .secrets
                    .iter()
                    .map(|it| format!("{}@{}", it.name, it.hosts.join(",")))
                    .collect(),
            }),
            outside_the_sandbox: OUTSIDE,
        })
    }
}

impl SelfTest {
    pub fn of(policy: &Policy) -> Result<Self, SandboxError> {
        let checks = selftest::run(policy)?;
        Ok(Self { ok: checks.iter().all(|check| check.ok), checks })
    }
}

fn masked_files(policy: &Policy) -> Result<Vec<String>, SandboxError> {
    let (files, layout) = (policy.env_files()?, Layout::of(policy)?);
    let masked = files.find_all(&|path| layout.rule(path).access >= Access::Read);
    Ok(masked.iter().map(|it| it.path.display().to_string()).collect())
}
