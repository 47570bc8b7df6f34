//! Working out from the layout what the kernel will make of a call on a path.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use glassbox_model::{
    AbsPath, Denial, Operation, Process, RelPath, Workspace, resolve_existing_part, text,
};
use glassbox_sys::seccomp::Answer;
use rustix::fs::{MemfdFlags, OFlags};
use rustix::io::Errno;

use super::SyscallHandler;
use super::calls::{self, Use, WRITING, operands};
use super::file_change::FileChange;
use super::tracee::{Caller, Tracee, resolve_on_host};
use crate::linux::Level;
use crate::writes::Unsaved;
use crate::{Access, Observation, Reason, Rule};
use crate::{key_agents, routine, tool_files};

impl SyscallHandler {
    /// Returns an answer only for a file that the command does not open by itself.
    pub(super) fn watch(&self, tracee: &Tracee) -> Option<Answer> {
        for &(folder, text, usage) in operands(tracee.call.number) {
            let Some(path) = tracee.path(folder, text).ok().filter(|path| path.is_absolute())
            else {
                continue;
            };
            match usage {
                Use::Open(_) | Use::OpenHow(_) | Use::Enter => {
                    let flags = usage.open_flags(tracee);
                    let resolved = self.watch_open(tracee, &path, flags.unwrap_or(0))?;
                    return self.open_masked(tracee, &resolved, flags?);
                }
                Use::Execute(argv) => self.watch_execution(tracee, &path, &tracee.argv(argv)),
                Use::Alter if path.exists() => {
                    self.judge(tracee, &resolve_existing_part(&path), Operation::Write)
                }
                Use::Create if tracee.pin(&path, OFlags::NOFOLLOW).is_err() => {
                    self.judge(tracee, &entry(&path), Operation::Write)
                }
                Use::Replace => self.judge(tracee, &entry(&path), Operation::Write),
                Use::Remove if path.symlink_metadata().is_ok() => {
                    self.watch_removal(tracee, &entry(&path))
                }
                Use::Mount => self.explain_nesting(),
                _ => {}
            }
        }
        None
    }

    /// With no mount to put a toolchain's harmless settings in the file's place, they are handed
    /// over when it is opened.
    pub(super) fn substitute(&self, tracee: &Tracee) -> Option<Answer> {
        let all = Some(&self.plan.layout.substitutes)
            .filter(|all| self.level == Level::Landlock && !all.is_empty())?;
        let &[(folder, text, usage)] = operands(tracee.call.number) else { return None };
        let flags = usage.open_flags(tracee).filter(|flags| flags & WRITING == 0)?;
        let path = resolve_on_host(&tracee.path(folder, text).ok()?)?;
        let (_, settings) = all.iter().find(|(known, _)| **known == *path)?;
        let file = File::from(rustix::fs::memfd_create("settings", MemfdFlags::CLOEXEC).ok()?);
        // Ssh refuses settings that others could write to.
        glassbox_sys::dir::set_mode(&file, 0o600).ok()?;
        file.write_all_at(settings.as_bytes(), 0).ok()?;
        Some(Answer::Descriptor { file: file.into(), closes_on_exec: flags & libc::O_CLOEXEC != 0 })
    }

    /// `git config --global` and `cargo install` succeed, and change only the sandbox's own files.
    pub(super) fn mention_passing_change(&self, change: &FileChange, paths: &[&Path]) {
        if !matches!(change, FileChange::Remove(..) | FileChange::MakeFolder(..))
            && let Some(what) = paths.last().and_then(|path| tool_files::meaning_of_write(path))
        {
            let warning =
                format!("{what} holds only in this sandbox. To keep it, run the command outside");
            self.reporter.report(Observation::Warning(warning));
        }
    }

    fn in_workspace(&self, path: &Path) -> Option<RelPath> {
        Workspace::recorded(&self.plan.workspace).relative(path)
    }

    fn explain_nesting(&self) {
        let hint =
            "sandboxes do not nest: switch the inner one off, or use `glassbox exec --no-sandbox`";
        self.reporter.report(Observation::Denied(Denial::new(
            Operation::Exec,
            "another sandbox",
            hint,
        )));
    }

    /// Returns the file that is about to be read.
    fn watch_open(&self, tracee: &Tracee, path: &Path, flags: i32) -> Option<PathBuf> {
        if path.starts_with("/proc") && path.ends_with("uid_map") && flags & WRITING != 0 {
            self.explain_nesting();
        }
        if path.starts_with("/proc") || (path.starts_with("/dev") && !path.starts_with("/dev/shm"))
        {
            return None;
        }
        let writes = flags & (libc::O_WRONLY | libc::O_RDWR | libc::O_TRUNC) != 0;
        if writes && (flags & libc::O_CREAT != 0 || path.exists()) {
            self.judge(tracee, &resolve_existing_part(path), Operation::Write);
        } else if !writes && let Some(resolved) = resolve_on_host(path) {
            if self.is_hidden(tracee, &resolved) {
                self.report_read(path, &resolved, &Caller::of(tracee.call.thread));
            }
            return Some(resolved);
        }
        None
    }

    pub(super) fn is_granted_folder(&self, path: &Path) -> bool {
        let rule = self.plan.layout.rule(path);
        (rule.reason, rule.access) == (Reason::Granted, Access::Write)
            && *rule.path == *path
            && path.is_dir()
    }

    fn watch_removal(&self, tracee: &Tracee, path: &Path) {
        if self.is_granted_folder(path) {
            let hint = "a granted folder can be emptied, but it stays where it is";
            return self.deny(Operation::Write, path, hint.into());
        }
        // Removing is a write to the folder, which differs from the entry at the top of a grant.
        match path.parent().filter(|folder| self.is_writable(path) && !self.is_writable(folder)) {
            Some(folder) => self.deny(Operation::Write, path, self.hint(folder, Operation::Write)),
            None if (self.level == Level::Namespaces || self.is_brokered)
                && *self.plan.layout.rule(path).path == *path
                && self.is_writable(path) =>
            {
                self.deny(
                    Operation::Write,
                    path,
                    "it holds something that is protected or denied, so it stays where it is"
                        .into(),
                );
            }
            None => self.judge(tracee, path, Operation::Write),
        }
    }

    fn watch_execution(&self, tracee: &Tracee, path: &Path, argv: &[Vec<u8>]) {
        let resolved = resolve_on_host(path);
        if let Some((program, closed)) = resolved.as_ref().zip(self.closed_folders.as_ref())
            && closed.is_closed(program)
        {
            let hint = "it was made beside or above a masked .env file while this command ran; run it in a new command";
            return self.deny(Operation::Exec, program, hint.into());
        }
        if let Some(hidden) = resolved.filter(|resolved| self.is_hidden(tracee, resolved)) {
            return self.judge(tracee, &hidden, Operation::Exec);
        }
        // A search of `PATH` tries every folder.
        if tracee.pin(path, OFlags::empty()).is_err() {
            return;
        }
        let words = argv.iter().map(|word| text::from_bytes(word).into_owned()).collect();
        self.reporter.report(Observation::Started(Process {
            program: AbsPath(path.into()).to_string(),
            argv: words,
        }));

        self.note_temporary_files(tracee, argv);

        let name = path.file_name().unwrap_or_default();
        let looks_first = [
            (routine::LOOK_THEN_READ, Operation::Read),
            (routine::LOOK_THEN_WRITE, Operation::Write),
        ];
        if let Some((_, operation)) =
            looks_first.into_iter().find(|(list, _)| routine::is_among(name, list))
        {
            let named = argv.iter().skip(1).filter_map(|word| {
                tracee
                    .absolute(libc::AT_FDCWD, OsStr::from_bytes(word).as_ref())
                    .ok()?
                    .canonicalize()
                    .ok()
            });
            for path in named.filter(|path| self.is_hidden(tracee, path)) {
                let place = if name == "rm" || name == "mv" {
                    path.parent().unwrap_or(&path)
                } else {
                    &path
                };
                self.deny(operation, &path, self.hint(place, operation));
            }
        }
        let agent = std::env::var_os("SSH_AUTH_SOCK")
            .and_then(|socket| Path::new(&socket).canonicalize().ok());
        let wants_agent = routine::is_among(name, &["ssh", "ssh-add"])
            || (name == "ssh-keygen" && argv.iter().any(|word| word == b"sign"));
        if let Some(socket) = agent
            .filter(|socket| wants_agent && self.plan.layout.rule(socket).access != Access::Write)
        {
            self.deny(Operation::Network, &socket, key_agents::SSH_HINT.into());
        }
    }

    /// Whether something that exists on the host is out of the command's reach.
    pub(super) fn is_hidden(&self, tracee: &Tracee, resolved: &Path) -> bool {
        match self.plan.layout.rule(resolved).access {
            Access::Read | Access::Write => false,
            // What lies beside a cache is left out on purpose, and its tool makes a new one.
            Access::Private if self.plan.layout.rule(resolved).reason == Reason::Cache => false,
            _ if self.plan.layout.substitutes.iter().any(|(path, _)| **path == *resolved) => false,
            Access::Private if self.level == Level::Namespaces => {
                tracee.pin(resolved, OFlags::empty()).is_err()
            }
            _ => !self.is_writable(resolved),
        }
    }

    fn judge(&self, tracee: &Tracee, path: &Path, operation: Operation) {
        if operation == Operation::Write && self.is_writable(path) {
            return;
        }
        if operation != Operation::Write && !self.is_hidden(tracee, path) {
            return;
        }
        if self.is_routine(path, operation, &Caller::of(tracee.call.thread)) {
            self.report_routine(path);
        } else if calls::makes_a_folder(tracee.call.number) {
            // A hidden folder seems missing, so the command may only be on its way to one below.
            let wanted = arguments_as_paths(tracee).into_iter().find(|it| it.starts_with(path));
            let wanted = wanted.as_deref().filter(|_| path.exists()).unwrap_or(path);
            self.deny(operation, wanted, self.plan.layout.hint_for_folder(wanted));
        } else {
            self.deny(operation, path, self.hint(path, operation));
        }
    }

    /// For a read of `path`, which leads to something hidden.
    pub(super) fn report_read(&self, path: &Path, resolved: &Path, caller: &Caller) {
        // A grant of the path as it was written also brings back the hidden links on its way.
        let is_direct = resolved == path
            || path.iter().any(|name| name == "..")
            || self.in_workspace(path).is_some();
        if !is_direct
            && !routine::is_probe(path, &self.plan.workspace)
            && self.plan.layout.rule(path).reason == Reason::Home
        {
            self.deny(Operation::Read, resolved, self.hint(path, Operation::Read));
        } else if self.is_routine(resolved, Operation::Read, caller) {
            self.report_routine(resolved);
        } else {
            self.deny(Operation::Read, resolved, self.hint(resolved, Operation::Read));
        }
    }

    fn is_routine(&self, path: &Path, operation: Operation, caller: &Caller) -> bool {
        let is_open = |rule: &Rule| rule.access >= Access::Read || rule.reason == Reason::Cache;
        let is_on_the_way = operation == Operation::Read
            && (self.plan.layout.rules_under(path).any(is_open)
                || self.temporary().starts_with(path));
        // Ssh tries each key file even though the agent has the key.
        let is_lent = self.lends_ssh_agent()
            && routine::is_among(
                caller.program.file_name().unwrap_or_default(),
                &["ssh", "ssh-keygen"],
            )
            && self.hint(path, operation) == key_agents::SSH_HINT;
        // `cat ~/.npmrc` is no probe, though npm's own look at that file is.
        let is_probe = routine::is_probe(path, &self.plan.workspace)
            && !caller.names(path.file_name().unwrap_or_default());
        is_on_the_way || is_lent || is_probe
    }

    pub(super) fn report_routine(&self, path: &Path) {
        self.reporter.report_as(path.to_string_lossy().into(), Observation::RoutineDenial);
    }

    fn lends_ssh_agent(&self) -> bool {
        self.plan.variables.iter().any(|(name, _)| name == "SSH_AUTH_SOCK")
    }

    pub(super) fn deny(&self, operation: Operation, path: &Path, hint: String) {
        if self.plan.layout.protected.is_optional(path) {
            return self.report_routine(path);
        }
        self.reporter.report(Observation::Denied(Denial::new(
            operation,
            AbsPath(path.into()).to_string(),
            hint,
        )));
    }

    pub(super) fn refuse(&self, Unsaved { path, cause }: Unsaved) -> Errno {
        let hint = format!(
            "it could not be saved for undo first: {cause}. Make room, or give up undoing it: glassbox config add undo.exclude {}",
            text::shell_word(&format!("/{}", path.to_string().trim_start_matches('/')))
        );
        self.deny(Operation::Write, &self.plan.workspace.join(&path), hint);
        if cause.kind() == std::io::ErrorKind::StorageFull { Errno::NOSPC } else { Errno::ACCESS }
    }

    pub(super) fn hint(&self, path: &Path, operation: Operation) -> String {
        self.plan.layout.hint(path, operation)
    }
}

fn arguments_as_paths(tracee: &Tracee) -> Vec<PathBuf> {
    let line = Caller::of(tracee.call.thread).arguments;
    let words = line.split(|byte| *byte == 0).skip(1).filter(|word| !word.is_empty());
    let paths =
        words.flat_map(|it| tracee.absolute(libc::AT_FDCWD, OsStr::from_bytes(it).as_ref()));
    paths.map(|path| resolve_existing_part(&path)).collect()
}

/// The folder entry that `path` names, even if it is a link.
fn entry(path: &Path) -> PathBuf {
    path.parent()
        .zip(path.file_name())
        .map_or(path.into(), |(folder, name)| resolve_existing_part(folder).join(name))
}
