//! With the VM backend: an agent's own tools, which run on the host, and the guest's files.
//!
//! A path that the guest does not share with the host means the guest's file. The tool is pointed
//! at a copy in a shadow folder, and a copy that it has changed is written back.

use std::fs;
use std::path::{Component, Path, PathBuf};

use glassbox_model::{Denial, IoContext, Operation, resolve_existing_part};
use glassbox_protocol::{Call, Effect, HookInput, Reach};
use glassbox_sandbox::vm::{self, Guest, Scope, Vm, WORKSPACE_LINK};
use glassbox_sandbox::{Layout, Policy};
use glassbox_sys::durable;

use super::routing::{Routing, path_of, redirect};
use crate::{Error, Result};

const USE_A_COMMAND: &str = "use a shell command, which runs in the VM";

pub struct GuestFiles<'t> {
    policy: &'t Policy,
    vm: &'t Vm,
    hook: &'t HookInput,
}

impl<'t> GuestFiles<'t> {
    pub fn of(policy: &'t Policy, hook: &'t HookInput) -> Option<Self> {
        Some(Self { policy, vm: policy.vm.as_ref()?, hook })
    }

    /// By machine, since two subagents may have different files under one name.
    fn shadow_root(&self) -> Option<PathBuf> {
        let folder = self.vm.register.shadow_folder(self.vm.occupant.session.as_ref()?);
        Some(folder.join(self.vm.machine_name(self.policy.workspace.root())?))
    }

    /// The guest's path, if `path` is a copy's. The model learns those, and may use them.
    fn original_of(&self, path: &Path) -> Option<PathBuf> {
        Some(Path::new("/").join(path.strip_prefix(self.shadow_root()?).ok()?))
    }

    pub fn route(&self, call: &mut Call) -> Result<Routing> {
        let operation =
            if call.effect == Effect::Nothing { Operation::Read } else { Operation::Write };
        if let Reach::Fetches(urls) = &call.reach {
            let hint = "this tool would fetch from the host; use curl in a shell command, which runs in the VM";
            return Ok(Routing::Refused(Denial::new(Operation::Network, urls.join(", "), hint)));
        }
        let refuse = |path: &Path, hint: &str| {
            Ok(Routing::Refused(Denial::new(operation, path.to_string_lossy(), hint)))
        };
        let layout = Layout::of(self.policy)?;
        let is_hosts = |path: &Path| {
            // As it is named, too: a link that leads out of the workspace is for the check to refuse.
            [path, &resolve_existing_part(path)]
                .iter()
                .any(|path| vm::is_shared(&layout, self.vm, path))
                || self.hook.own_places.iter().any(|(place, _)| path.starts_with(place))
        };
        if let Effect::Files(paths) = &call.effect
            && paths.len() > 1
            && let Some(apart) = paths.iter().find(|path| !is_hosts(path))
        {
            return refuse(apart, USE_A_COMMAND);
        }
        if let Reach::Touches(paths) = &call.reach
            && let Some(apart) = paths.iter().find(|path| !is_hosts(path))
        {
            return refuse(apart, USE_A_COMMAND);
        }
        let Some(path) = path_of(call).filter(|path| !is_hosts(path)) else {
            return Ok(Routing::Proceed(None));
        };
        let Some(input) = self.hook.redirectable.clone().filter(|it| it["file_path"].is_string())
        else {
            return refuse(path, &format!("that path is the VM's own; {USE_A_COMMAND}"));
        };
        if let Some(inside) =
            path.strip_prefix(WORKSPACE_LINK).ok().filter(|_| self.vm.mounts_workspace)
        {
            *path = self.policy.workspace.root().to_path_buf().join(inside);
            let note = format!("{WORKSPACE_LINK} is {}.", self.policy.workspace.root());
            return Ok(redirect(input, path, note));
        }
        let original = self.original_of(path).unwrap_or(path.clone());
        let is_plain = !original.components().any(|part| part == Component::ParentDir);
        let Some(root) = self.shadow_root().filter(|_| is_plain) else {
            let why = if is_plain {
                "each command has a VM of its own, so only the workspace's files last"
            } else {
                "name it without `..`"
            };
            return refuse(&original, why);
        };
        let file = root.join(original.strip_prefix("/").unwrap_or(&original));
        if let Err(error) = self.copy_out(&original, &file) {
            return refuse(&original, &format!("it could not be read from the VM: {}", error));
        }
        Self::mark(call, &original);
        let note = format!(
            "{} is in the VM. This tool works on its copy {}, and changes are written back. Give Edit the name of the copy. Commands use the first name.",
            original.display(),
            file.display()
        );
        Ok(redirect(input, &file, note))
    }

    /// Nothing on the host changes, so nothing is captured.
    fn mark(call: &mut Call, original: &Path) {
        call.metadata.set("in_vm", true);
        call.target = original.to_string_lossy().into();
        call.summary = format!("{} {}", call.tool, call.target);
        (call.effect, call.reach) = (Effect::Nothing, Reach::Nothing);
    }

    fn copy_out(&self, original: &Path, copy: &Path) -> Result<()> {
        let content = Guest { policy: self.policy }.read(original)?;
        // Its name is no secret, and other users can write beside it.
        let session = self.vm.occupant.session.as_deref().unwrap_or_default();
        let folder = self.vm.register.shadow_folder(session);
        durable::create_dir(&folder).at("create", &folder)?;
        glassbox_model::data_dir::secure(&folder)?;
        copy.parent().map_or(Ok(()), durable::create_dir).at("create", copy)?;
        // A copy that is the same keeps its time, by which the agent tells whether it has read it.
        let written = match content {
            None => durable::if_found(fs::remove_file(copy)).map(drop),
            Some(content) if fs::read(copy).is_ok_and(|old| old == content) => Ok(()),
            Some(content) => durable::replace(copy, &content),
        };
        Ok(written.at("write", copy)?)
    }

    /// After a call. Does nothing unless it worked on a copy.
    pub fn write_back(&self, call: &mut Call, has_failed: bool) -> Result<()> {
        let has_written = call.effect != Effect::Nothing && !has_failed;
        let Some(copy) = path_of(call).map(|path| path.clone()) else { return Ok(()) };
        let is_plain = !copy.components().any(|part| part == Component::ParentDir);
        let Some(original) = self.original_of(&copy).filter(|_| is_plain) else { return Ok(()) };
        Self::mark(call, &original);
        let write = || {
            let guest = Guest { policy: self.policy };
            Result::Ok(guest.write(&original, &fs::read(&copy).at("read", &copy)?)?)
        };
        let failed = |why: Error| {
            Error::new(format!("{} was NOT written in the VM: {}", original.display(), why))
        };
        if has_written { write().map_err(failed) } else { Ok(()) }
    }

    pub fn briefing(&self) -> Result<String> {
        let guest = Guest { policy: self.policy }.describe()?;
        let (root, scope) = (self.policy.workspace.root(), self.vm.effective_scope());
        let name = self.vm.machine_name(root).unwrap_or("a new one for each command".into());
        let files = if self.vm.mounts_workspace {
            format!("The project is shared with the host, at {root} and at {WORKSPACE_LINK}.")
        } else {
            "The project is not in the VM.".into()
        };
        let others = if scope == Scope::PerRun {
            "Other files last for one command."
        } else {
            "Read and Write of other paths reach the VM's files; to Edit one, Read it and then name the copy that you are told of. Edit the project's files by their first name."
        };
        Ok(format!(
            "Glassbox runs shell commands in a micro-VM. This overrides what you were told of the host.\n{guest}VM: {name}; scope {}.\n{files} {others} WebFetch is refused: use curl. An allowed port of the host is at host.microsandbox.internal.",
            scope.name()
        ))
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    #[test]
    fn a_call_that_cannot_be_redirected_is_denied() {
        let file = Path::new(std::ffi::OsStr::from_bytes(b"/project\xff/a"));
        let routing = redirect(serde_json::json!({}), file, String::new());
        assert!(matches!(routing, Routing::Refused(_)));
    }
}
