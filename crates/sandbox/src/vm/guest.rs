//! What one command needs inside its machine: fresh caches, variables, and a way to be signalled.

use std::ffi::OsString;
use std::fs;
use std::io::{self, IsTerminal, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::Command;

use glassbox_model::random;
use glassbox_sys::dir::Dir;
use glassbox_sys::durable;

use super::machine::Machine;
use super::mounts::WORKSPACE_LINK;
use super::msb::State;
use super::plan::VmPlan;
use super::{Record, Vm, recipe};
use crate::host_tools::HostTools;
use crate::{Policy, SandboxError, environment};

/// Where the guest has its machine's notes folder.
pub const NOTES: &str = "/.glassbox";
/// The variable that names a file in which a command may leave its last folder.
pub const FOLDER_NOTE: &str = "GLASSBOX_FOLDER_NOTE";
/// They describe the host, or steer `msb`, so not even `pass_env = ["*"]` passes them.
#[rustfmt::skip]
const HOSTS_OWN: &[&str] = &[
    "PATH", "HOME", "SHELL", "PWD", "OLDPWD", "TMPDIR", "USER", "LOGNAME", "MSB_*",
];
/// A signal may come before the command has noted its id.
const SIGNAL: &str = r#"for _ in 1 2 3 4 5; do [ -s "$1" ] && break; sleep 1; done
read -r group <"$1" && kill "-$0" "-$group""#;
const GITHUB_LOGIN: &str = r#"[credential "https://github.com"]
	helper = "!f() { echo username=x-access-token; echo password=$GH_TOKEN; }; f"
"#;

/// Whether anything but the machine's own first process runs in it, and could write to the host.
pub fn has_processes(Record { name, msb, .. }: &Record) -> bool {
    let script = include_str!("processes.sh");
    let arguments = ["exec", "--no-stdin", "--user=0", name, "--", "sh", "-c", script, "processes"];
    let list = || HostTools::run(msb.command().args(arguments).process_group(0), &[]);
    // `exec` would start a machine that has stopped.
    msb.state(name).is_ok_and(|state| state == State::Running)
        && list().is_none_or(|listed| !listed.trim_ascii().is_empty())
}

/// One command in a machine.
pub struct GuestCommand<'v> {
    machine: &'v Machine<'v>,
    vm: &'v Vm,
    id: String,
}

impl<'v> GuestCommand<'v> {
    pub fn prepare(machine: &'v Machine, vm: &'v Vm, plan: &VmPlan) -> Result<Self, SandboxError> {
        let Record { name, msb, workspace, .. } = &machine.record;
        let mounted = if vm.mounts_workspace { workspace.as_os_str() } else { "".as_ref() };
        let script =
            ["exec", "--no-stdin", "--user=0", name, "--", "sh", "-c", include_str!("prepare.sh")];
        let mut arguments: Vec<OsString> = script.map(Into::into).into();
        arguments.extend(["prepare".into(), recipe::user(vm).into(), mounted.into()]);
        arguments.extend(machine.mounts.shared_paths().map(|path| path.as_os_str().into()));
        msb.call(arguments, &[]).map_err(|why| {
            SandboxError::Vm(format!("the VM {name} cannot run a command: {why}"))
        })?;
        machine.forget_output();

        let guest_command = Self { machine, vm, id: hex::encode(random::<8>()?) };
        guest_command.write_git_settings(&plan.git_config)?;
        Ok(guest_command)
    }

    fn note(&self, kind: &str) -> String {
        format!("{}.{kind}", self.id)
    }

    fn in_guest(&self, kind: &str) -> String {
        format!("{NOTES}/{}", self.note(kind))
    }

    /// As the system's settings, which the guest's own and a repository's outrank.
    fn write_git_settings(&self, carried: &str) -> io::Result<()> {
        let has_token = self.vm.secrets.iter().any(|secret| secret.is_github_token());
        let login = if has_token { GITHUB_LOGIN } else { "" };
        let file = self.machine.notes_folder().join(self.note("git"));
        let mut file = fs::File::options().write(true).create_new(true).mode(0o644).open(file)?;
        file.set_permissions(fs::Permissions::from_mode(0o644))?;
        write!(
            file,
            "[include]\n\tpath = /etc/gitconfig\n[safe]\n\tdirectory = *\n{carried}{login}"
        )
    }

    pub fn command(&self, plan: &VmPlan) -> Command {
        let Record { name, msb, workspace, .. } = &self.machine.record;
        let mut command = msb.command();
        command.arg("exec");
        if io::stdin().is_terminal() && io::stdout().is_terminal() {
            command.arg("--tty");
        } else {
            // Out of the terminal's reach: its signals are passed on to the guest instead.
            command.arg("--stream").args(io::stdin().is_terminal().then_some("--no-stdin"));
            command.process_group(0);
        }
        let is_withheld = |name: &str| {
            environment::is_named(name, HOSTS_OWN.iter().copied())
                || self.vm.secrets.iter().any(|secret| secret.is_held_in(name))
        };
        // By name alone, so that no value stands on a command line.
        for (name, value) in plan.passed.iter().filter(|(name, _)| !is_withheld(name)) {
            command.env(name, value).arg(format!("--env={name}"));
        }
        let workspace =
            if self.vm.mounts_workspace { workspace.to_string() } else { WORKSPACE_LINK.into() };
        let ours = [
            ("GLASSBOX_WORKSPACE", workspace),
            ("GIT_CONFIG_SYSTEM", self.in_guest("git")),
            (FOLDER_NOTE, self.in_guest("folder")),
        ];
        let set = environment::ALWAYS_SET
            .map(|(name, value)| (name, value.into()))
            .into_iter()
            .chain(ours);
        let set = set.chain(registry_variables(&plan.policy));
        command.args(set.map(|(name, value)| format!("--env={name}={value}")));
        command.args([
            name,
            "--",
            "sh",
            "-c",
            include_str!("run.sh"),
            "glassbox",
            &self.in_guest("pid"),
        ]);
        command.arg(&*plan.current_dir).args(&plan.argv);
        command
    }

    /// `msb` passes no signal on.
    pub fn signal(&self, name_in_guest: &str) -> bool {
        let (Record { name, msb, .. }, group) = (&self.machine.record, self.in_guest("pid"));
        let arguments =
            ["exec", "--no-stdin", name, "--", "sh", "-c", SIGNAL, name_in_guest, &group];
        msb.call(arguments, &[]).is_ok()
    }

    /// The guest may have left a link or a FIFO under that name.
    fn read_note(&self, kind: &str) -> io::Result<Vec<u8>> {
        let folder = Dir::open(&self.machine.notes_folder())?;
        let mut bytes = Vec::new();
        folder.open_file(self.note(kind).as_bytes())?.0.take(4096).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub fn has_started(&self) -> bool {
        self.read_note("pid").is_ok()
    }

    pub fn is_running(&self) -> bool {
        self.has_started() && self.exit_code().is_none()
    }

    /// Set once the command has ended, and the guest has passed all its output to `msb`.
    pub fn exit_code(&self) -> Option<u8> {
        let note = String::from_utf8(self.read_note("pid").ok()?).ok()?;
        note.strip_suffix('\n')?.rsplit_once("ended ")?.1.parse().ok()
    }

    pub fn hand_back_folder(&self) -> io::Result<()> {
        let Some(file) = &self.vm.occupant.folder_file else { return Ok(()) };
        let folder = self.read_note("folder")?;
        durable::private().create(true).truncate(true).open(&**file)?.write_all(&folder)
    }
}

impl Drop for GuestCommand<'_> {
    fn drop(&mut self) {
        for kind in ["git", "pid", "folder"] {
            let _ = fs::remove_file(self.machine.notes_folder().join(self.note(kind)));
        }
    }
}

/// A variable would outrank the registry in the project's own `.npmrc`.
fn registry_variables(policy: &Policy) -> impl Iterator<Item = (&str, String)> {
    let npmrc = durable::read_at_most(&policy.workspace.root().join(".npmrc"), 1 << 20);
    let mut lines = npmrc.iter().flat_map(|bytes| bytes.split(|byte| *byte == b'\n'));
    let has_own = lines.any(|line| line.trim_ascii_start().starts_with(b"registry"));
    let all = policy.registry_variables.iter().map(|(name, value)| (&**name, value.clone()));
    all.filter(move |(name, _)| !(has_own && *name == "npm_config_registry"))
}
