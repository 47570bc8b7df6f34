//! The sandbox policy that the settings amount to.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use glassbox_agents::install::launcher::Launcher;
use glassbox_model::{AbsPath, DataDir, Workspace, home_dir};
use glassbox_protocol::PolicyFlags;
use glassbox_sandbox::secrets::{Secret, SecretPolicy};
use glassbox_sandbox::vm::{Image, Occupant, Register, Scope, Tls, Vm};
use glassbox_sandbox::{CacheStore, Network, Policy, SandboxError, presets};
use glassbox_settings::{
    ADMINISTRATORS_FILE, GITHUB_HOSTS, Origin, Places, Settings, SettingsError, key,
};
use glassbox_sys::durable;
use glassbox_sys::process::account_home;

use crate::{Error, Result};

pub fn settings(places: &Places, flags: &PolicyFlags) -> Settings {
    let mut settings = Settings::load(places);
    flags.apply(&mut settings);
    settings
}

/// A file that cannot be understood counts as asking for the sandbox if it may have meant to.
pub fn enables_sandbox(settings: &Settings, places: &Places) -> bool {
    let mentions_it = |file: PathBuf| match durable::if_found(durable::read_at_most(&file, 1 << 20))
    {
        Ok(text) => String::from_utf8_lossy(&text.unwrap_or_default()).contains("enabled"),
        Err(_) => true,
    };
    let is_in_doubt = || {
        places.variables.contains_key(&key::ENABLED.variable())
            || settings.problems.iter().any(|it| matches!(it, SettingsError::InGlovebox { .. }))
            || mentions_it(ADMINISTRATORS_FILE.into())
            || [places.user_file(), places.project_file()].into_iter().flatten().any(mentions_it)
    };
    settings.is_on(key::ENABLED) || (!settings.problems.is_empty() && is_in_doubt())
}

/// Fails on any setting that could not be read, since it may have been meant to close something.
pub fn policy(workspace: &Workspace, settings: &mut Settings, data_dir: &Path) -> Result<Policy> {
    if !settings.problems.is_empty() {
        return Err(settings.problems.remove(0).into());
    }
    let built_in = settings.expand_presets(&presets::NAMES)?;
    let place = |text: String| workspace.expand(&text);
    let paths = |key| {
        settings
            .list(key)
            .into_iter()
            .map(|text| place(text).components().collect())
            .collect::<Vec<PathBuf>>()
    };
    let hosts = |key| settings.list(key).iter().map(|host| host.parse()).collect::<Result<_, _>>();
    let allowed = Network::Hosts(hosts(key::ALLOW_HOSTS)?);
    let mut policy = Policy {
        workspace_writable: settings.is_on(key::WORKSPACE_WRITABLE),
        allow_home: settings.is_on(key::ALLOW_HOME),
        read_paths: paths(key::READ_PATHS),
        write_paths: paths(key::WRITE_PATHS),
        deny_paths: paths(key::DENY_PATHS),
        ours: Places::of(None)
            .user_dir
            .into_iter()
            .chain([data_dir.into(), ADMINISTRATORS_FILE.into()])
            .collect(),
        programs: own_programs(),
        network: if settings.is_on(key::NETWORK) { Network::Open } else { allowed },
        deny_hosts: hosts(key::DENY_HOSTS)?,
        requests: settings
            .list(key::ALLOW_REQUESTS)
            .iter()
            .map(|it| it.parse())
            .collect::<Result<_, _>>()?,
        secrets: SecretPolicy {
            bindings: secrets(settings)?,
            reveal: settings.list(key::REVEAL),
            git_logins: hosts(key::GIT_LOGINS)?,
            vault: DataDir::open(data_dir)
                .ok()
                .map(|data| glassbox_repo::vault(&data, workspace.root())),
            masks_output: false,
        },
        ports: settings
            .list(key::PORTS)
            .iter()
            .map(|port| port.parse())
            .collect::<Result<_, _>>()?,
        has_saved_ports: settings.get(key::PORTS).1 != Origin::Flag,
        forwards_servers: settings.is_on(key::FORWARD_SERVERS),
        pass_env: settings.list(key::PASS_ENV),
        audit: settings.is_on(key::AUDIT),
        vm: vm(settings, data_dir, &place)?,
        ..Policy::new(workspace.clone())
    };
    // `$HOME` is easily changed, and must not take an administrator's denies with it.
    if let Some(home) = account_home().filter(|home| Some(home) != home_dir().as_ref()) {
        let denied = settings.list(key::DENY_PATHS);
        let in_home = denied.iter().filter_map(|path| Path::new(path).strip_prefix("~").ok());
        policy.deny_paths.extend(in_home.map(|rest| home.join(rest)));
    }
    if data_dir.is_dir() && policy.vm.is_none() {
        let budget = settings.size(key::MAX_CACHE_SIZE);
        policy.caches = Some(CacheStore::of(data_dir, workspace.root(), budget));
    }
    for name in built_in {
        presets::apply(name, &mut policy)?;
    }
    policy.settle_network();
    keep_launcher_closed(&policy)?;
    let forbidden: BTreeSet<_> = settings.forbidden().map(|it| it.key.name).collect();
    if !forbidden.is_empty() {
        let (names, origin) = (Vec::from_iter(forbidden).join(", "), settings.get(key::GRANTS).1);
        let name = key::GRANTS.name;
        policy.warnings.push(format!("ignoring {names}: the {origin} settings have {name} off"));
    }
    Ok(policy)
}

/// They may lie in the project, as in `node_modules`, or in a granted folder.
fn own_programs() -> Vec<PathBuf> {
    let followed = Launcher::of_user().and_then(|launcher| launcher.followed());
    followed.into_iter().chain(std::env::current_exe()).collect()
}

/// Hooks run it outside the sandbox, so a command that could replace it would be out too.
fn keep_launcher_closed(policy: &Policy) -> Result<()> {
    let Some(launcher) = Launcher::of_user().filter(|it| it.path().exists()) else { return Ok(()) };
    if let Some(file) = launcher.files(&launcher.path()).iter().find(|it| policy.could_write(it)) {
        let path = file.display();
        return Err(Error::with_hint(
            format!("commands could replace {path}, on which your agents' hooks depend"),
            "Grant a folder that does not hold it, or run `glassbox uninstall`.",
        ));
    }
    Ok(())
}

fn vm(
    settings: &Settings,
    data_dir: &Path,
    place: &dyn Fn(String) -> PathBuf,
) -> Result<Option<Vm>, SandboxError> {
    let text = |key| settings.text(key).unwrap_or_default();
    let secrets = secrets(settings)?;
    let scope = match (&*text(key::BACKEND), &*text(key::SCOPE)) {
        ("vm", "session") => Scope::Session,
        ("vm", "per-agent") => Scope::PerAgent,
        ("vm", "per-run") => Scope::PerRun,
        ("vm", "directory") => Scope::Directory,
        ("vm", "named") => Scope::Named(machine_name(text(key::NAME))?),
        _ if settings.is_on(key::MOUNT_WORKSPACE) => return Ok(None),
        _ => return Err(SandboxError::NeedsVm),
    };
    let image = text(key::IMAGE);
    Ok(Some(Vm {
        image: if image.starts_with(['/', '.', '~']) {
            Image::RootFolder(AbsPath(place(image)))
        } else {
            Image::Named(image)
        },
        cpus: settings.count(key::CPUS),
        memory: settings.size(key::MEMORY),
        mounts_workspace: settings.is_on(key::MOUNT_WORKSPACE),
        user: settings.text(key::USER),
        has_hosts_git_identity: settings.is_on(key::HOST_GIT_IDENTITY),
        git_name: settings.text(key::GIT_NAME),
        git_email: settings.text(key::GIT_EMAIL),
        secrets,
        on_secret_violation: text(key::ON_SECRET_VIOLATION),
        tls: Tls {
            intercept: settings.is_on(key::TLS_INTERCEPT),
            ports: settings.list(key::TLS_PORTS),
            bypass: settings.list(key::TLS_BYPASS),
            trust_host_cas: settings.is_on(key::TRUST_HOST_CAS),
            upstream_cas: settings.list(key::TLS_UPSTREAM_CAS).into_iter().map(place).collect(),
        },
        scope,
        auto_recreate: settings.is_on(key::AUTO_RECREATE),
        register: Register::of(data_dir),
        occupant: Occupant { agent_type: settings.agent_type.clone(), ..Occupant::default() },
    }))
}

fn secrets(settings: &Settings) -> Result<Vec<Secret>, SandboxError> {
    let mut secrets =
        settings.list(key::SECRETS).iter().map(|it| it.parse()).collect::<Result<Vec<_>, _>>()?;
    if settings.is_on(key::GITHUB_TOKEN) {
        let hosts = Some(settings.list(key::GITHUB_HOSTS)).filter(|hosts| !hosts.is_empty());
        secrets.push(Secret::github_token(hosts.unwrap_or(GITHUB_HOSTS.map(String::from).into())));
    }
    Ok(secrets)
}

fn machine_name(name: String) -> Result<String, SandboxError> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    if is_plain && (1..=64).contains(&name.len()) {
        return Ok(name);
    }
    Err(SandboxError::BadSetting(name, "a sandbox.name of 1 to 64 letters, digits, `_` and `-`"))
}

/// Has this process redact the values of the workspace's secrets, whatever they look like.
pub fn hold_secrets(repo: &glassbox_repo::Repo, workspace: &Workspace, settings: &Settings) {
    glassbox_repo::vault(repo.data(), workspace.root()).hold();
    glassbox_triage::hold(secrets_in_environment(settings));
}

pub(crate) fn secrets_in_environment(settings: &Settings) -> Vec<String> {
    secrets(settings).iter().flatten().filter_map(Secret::in_environment).collect()
}
