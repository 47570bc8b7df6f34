use std::path::PathBuf;

use glassbox_model::{AbsPath, Workspace};

use crate::key_agents::KeyAgents;
use crate::protected::Journals;
use crate::secrets::SecretPolicy;
use crate::writes::WriteLog;
use crate::{Backend, CacheStore, HostRule, Network, Port, RequestRule};

/// What a confined command may do. Every backend enforces this one value.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Policy {
    pub workspace: Workspace,
    pub workspace_writable: bool,
    pub allow_home: bool,
    pub read_paths: Vec<PathBuf>,
    pub write_paths: Vec<PathBuf>,
    /// Absolute paths, or globs over absolute paths.
    pub deny_paths: Vec<PathBuf>,
    /// Those of `write_paths` that are an agent's own.
    pub state_folders: Vec<StateFolder>,
    /// Where the guard of protected files keeps its journal, if there is a data folder.
    pub journals: Option<Journals>,
    /// Where the supervisor notes what the command changes, if there is a data folder.
    pub write_log: Option<WriteLog>,
    /// Glassbox's own data and settings, which nothing opens.
    pub ours: Vec<PathBuf>,
    /// Our own programs, which hooks run outside the sandbox.
    pub programs: Vec<PathBuf>,
    pub network: Network,
    pub deny_hosts: Vec<HostRule>,
    pub requests: Vec<RequestRule>,
    pub secrets: SecretPolicy,
    pub ports: Vec<Port>,
    /// They come from settings, so they are opened only while a server of the sandbox listens.
    pub has_saved_ports: bool,
    /// Open each server of a session on the host's loopback.
    pub forwards_servers: bool,
    /// Where additions to package caches are kept, if there is a data folder.
    pub caches: Option<CacheStore>,
    pub key_agents: KeyAgents,
    /// What the settings ask for in vain.
    pub warnings: Vec<String>,
    /// Names, each of which may end in `*`.
    pub pass_env: Vec<String>,
    /// They name the person's mirrors to a VM's tools, which lack the person's settings. Other
    /// commands do not get them, since a variable outranks the registry that a project names.
    pub registry_variables: Vec<(String, String)>,
    /// Watch refusals, programs and connections.
    pub audit: bool,
    /// The command is a whole agent, so each thing is reported every time, and with no cap.
    pub spans_steps: bool,
    /// Where such an agent's hooks reach `run`.
    pub hook_socket: Option<AbsPath>,
    /// Set if commands run in a micro-VM.
    pub vm: Option<crate::vm::Vm>,
}

/// A folder from which an agent loads code and settings, and in which it also keeps its state.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct StateFolder {
    pub path: AbsPath,
    /// The only names in it that can be written. Each may have one `*`, or `?` for any byte.
    pub writable: Vec<String>,
    /// Names that the agent tries to write at every start, and does without.
    pub optional: Vec<String>,
}

impl Policy {
    /// The default policy.
    pub fn new(workspace: Workspace) -> Self {
        Self {
            workspace,
            workspace_writable: true,
            allow_home: false,
            read_paths: Vec::new(),
            write_paths: Vec::new(),
            deny_paths: Vec::new(),
            state_folders: Vec::new(),
            journals: None,
            write_log: None,
            ours: Vec::new(),
            network: Network::Hosts(Vec::new()),
            deny_hosts: Vec::new(),
            requests: Vec::new(),
            secrets: SecretPolicy::default(),
            ports: Vec::new(),
            programs: Vec::new(),
            has_saved_ports: false,
            forwards_servers: true,
            caches: None,
            key_agents: KeyAgents::default(),
            warnings: Vec::new(),
            pass_env: Vec::new(),
            registry_variables: Vec::new(),
            audit: true,
            spans_steps: false,
            hook_socket: None,
            vm: None,
        }
    }

    pub fn backend(&self) -> &'static dyn Backend {
        if self.vm.is_some() { &crate::vm::MicroVm } else { crate::backend::native() }
    }

    /// For a command of `session`, which ends when the process `owner` does.
    pub fn in_session(mut self, session: Option<&str>, owner: Option<u32>) -> Self {
        if let Some(vm) = &mut self.vm {
            (vm.occupant.session, vm.occupant.owner) = (session.map(String::from), owner);
        }
        self
    }

    /// Denied paths that a command could create. There is nothing there yet to close.
    pub fn unenforced_denies(&self) -> impl Iterator<Item = &PathBuf> {
        let guards_names = self.backend().denies_missing_paths();
        self.deny_paths.iter().filter(move |path| {
            !guards_names
                && !path.exists()
                && !crate::layout::is_glob(path)
                && self.could_write(path)
        })
    }

    /// Whether `deny_paths` names a resolved path, which need not exist, or a folder above it.
    pub fn denies(&self, path: &std::path::Path) -> bool {
        self.deny_paths.iter().any(|pattern| crate::layout::covers(pattern, path))
    }

    /// Call it once all that bears on the network has been set.
    pub fn settle_network(&mut self) {
        if let Network::Hosts(hosts) = &mut self.network {
            // A login must not open more of a host than its request rules do.
            let is_limited = |host: &&HostRule| {
                self.requests
                    .iter()
                    .any(|rule| rule.host.includes(host) || host.includes(&rule.host))
            };
            hosts.extend(self.secrets.git_logins.iter().filter(|it| !is_limited(it)).cloned());
        }
        self.network = self.network.clone().without(&self.deny_hosts);
    }

    /// Whether no host can be reached at all.
    pub fn is_offline(&self) -> bool {
        self.network.is_closed() && self.requests.is_empty()
    }

    pub fn denies_host(&self, host: &HostRule) -> bool {
        self.deny_hosts.iter().any(|denied| denied.includes(host))
    }

    /// Whether a confined command could have put something at `path`.
    pub fn could_write(&self, path: &std::path::Path) -> bool {
        let is_open_in = |open: &std::path::PathBuf| {
            let Ok(rest) = path.strip_prefix(glassbox_model::resolve_existing_part(open)) else {
                return false;
            };
            let state = self.state_folders.iter().find(|folder| *folder.path == **open);
            state.zip(rest.iter().next()).is_none_or(|(folder, name)| {
                folder.writable.iter().any(|pattern| crate::protected::matches(pattern, name))
            })
        };
        path.starts_with(&**self.workspace.root()) || self.write_paths.iter().any(is_open_in)
    }
}
