//! Getting a running machine that matches a policy: by reusing, starting, or making one.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use glassbox_model::{AbsPath, Digest, IoContext, random};
use glassbox_sys::lock::{self, Lock};
use glassbox_sys::{durable, process};
use jiff::Timestamp;

use super::mounts::{self, Mounts};
use super::msb::State;
use super::record::NestedMount;
use super::register::PATIENCE;
use super::{Image, Msb, Record, Scope, Vm, guest, recipe};
use crate::host_tools::HostTools;
use crate::{Access, Layout, Policy, SandboxError};

/// A machine in use. One that was made for a single command is removed when this is dropped.
pub struct Machine<'m> {
    vm: &'m Vm,
    pub record: Record,
    pub mounts: Mounts,
    /// What became of the machine's earlier processes, if they have been ended.
    pub restart_notice: Option<String>,
    secrets: Vec<(String, OsString)>,
    occupancy: Option<Lock>,
}

impl<'m> Machine<'m> {
    pub fn obtain(policy: &Policy, vm: &'m Vm, layout: &Layout) -> Result<Self, SandboxError> {
        let mut machine = Self::wanted(policy, vm, layout)?;
        let (register, name) = (&vm.register, machine.record.name.clone());
        register.sweep();
        let turn = register.take_turn(&name, PATIENCE)?;
        let known = register.read(&name);
        match machine.record.msb.state(&name)? {
            State::Absent => machine.make_anew(known.as_ref())?,
            state => machine.reuse(known, state)?,
        }
        register.write(&machine.record)?;
        machine.occupancy = Some(register.occupy(&name, lock::Access::Shared)?);
        drop(turn);
        Ok(machine)
    }

    fn wanted(policy: &Policy, vm: &'m Vm, layout: &Layout) -> Result<Self, SandboxError> {
        let (mounts, tools) = (Mounts::of(layout, vm)?, HostTools::new(policy));
        let recipe = recipe::of(policy, vm, &mounts)?;
        let values =
            vm.secrets.iter().map(|secret| Ok((secret.name.clone(), secret.value(&tools)?)));
        let secrets = values.collect::<Result<Vec<_>, SandboxError>>()?;
        let (workspace, own_name) = (policy.workspace.root(), hex::encode(random::<6>()?));
        let record = Record {
            name: vm.machine_name(workspace).unwrap_or(format!("glassbox-run-{own_name}")),
            scope: vm.effective_scope(),
            session: vm.occupant.session.clone(),
            workspace: workspace.clone(),
            since: Timestamp::now(),
            ports: policy.ports.clone(),
            last_used: Timestamp::now(),
            owner: vm.occupant.owner.and_then(|pid| Some((pid, process::incarnation(pid)?))),
            msb: Msb::find(policy)?,
            recipe,
            guards: mounts.guards.clone(),
            secrets_tag: format!("{:.4}", Digest::sha256(format!("{secrets:?}").as_bytes())),
        };
        Ok(Self { vm, record, mounts, restart_notice: None, secrets, occupancy: None })
    }

    pub fn notes_folder(&self) -> PathBuf {
        self.vm.register.notes_folder(&self.record.name)
    }

    /// Those that have appeared, or been replaced, since the machine started.
    pub fn unmounted_protected_files(&self) -> impl Iterator<Item = &AbsPath> {
        let protected = self.mounts.guards.iter().filter(|guard| guard.access == Access::Read);
        protected.filter(|guard| !self.record.guards.contains(guard)).map(|guard| &guard.path)
    }

    fn make_anew(&mut self, known: Option<&Record>) -> Result<(), SandboxError> {
        let Record { name, msb, recipe, .. } = &self.record;
        msb.check()?;
        // A crash may have come between keeping a disk and making its next machine.
        if known.is_none_or(|known| known.recipe.get(recipe::IMAGE) != recipe.get(recipe::IMAGE)) {
            let _ = fs::remove_file(msb.kept_disk(name));
        }
        let made = self.create();
        if made.is_err() && !msb.kept_disk(name).exists() {
            let _ = self.vm.register.discard(&self.record);
        }
        made
    }

    fn reuse(&mut self, known: Option<Record>, state: State) -> Result<(), SandboxError> {
        let Record { name, msb, recipe, guards, .. } = self.record.clone();
        let Some(known) = known else {
            return Err(SandboxError::Vm(format!(
                "msb has a machine {name} that this data folder did not make; `msb remove --force {name}` removes it"
            )));
        };
        let differs = |group: &&str| known.recipe.get(*group) != recipe.get(*group);
        let changed: Vec<_> = recipe.keys().map(String::as_str).filter(differs).collect();
        if changed.contains(&recipe::IMAGE) || !(changed.is_empty() || self.vm.auto_recreate) {
            return Err(SandboxError::VmChanged { name, what: changed.join(", ") });
        }
        let hidden = |guards: &[NestedMount]| {
            guards.iter().filter(|guard| guard.access < Access::Read).cloned().collect::<Vec<_>>()
        };
        // A new protected file is not worth the guest's servers: it is repaired instead.
        let needs_guards = hidden(&guards) != hidden(&known.guards)
            || (state != State::Running && guards != known.guards);
        let needs_making = needs_guards || !changed.is_empty();
        self.record.since = known.since;
        self.record.owner = self.record.owner.take().or(known.owner);
        if state == State::Running && !needs_making && known.secrets_tag == self.record.secrets_tag
        {
            self.record.guards = known.guards;
            return Ok(());
        }
        if state != State::Down {
            if state == State::Running && self.vm.register.is_busy(&name) {
                let why = "has to restart for new settings, and another command is running in it";
                return Err(SandboxError::Vm(format!("the VM {name} {why}")));
            }
            msb.stop(&name)?;
        }
        let how = if needs_making { "was made again with new settings" } else { "was restarted" };
        self.restart_notice = Some(format!(
            "the VM {name} {how}: its files are kept, its processes and /tmp are gone"
        ));
        if needs_making { self.recreate() } else { self.start() }
    }

    fn start(&self) -> Result<(), SandboxError> {
        let Record { name, msb, .. } = &self.record;
        let started = msb.call(["start", name], &self.secrets).map(drop);
        started.map_err(|why| SandboxError::Vm(format!("the VM {name} did not start: {why}")))
    }

    /// A snapshot would bring its old mounts and network back, so the disk alone is carried over.
    fn recreate(&self) -> Result<(), SandboxError> {
        let Record { name, msb, .. } = &self.record;
        let (disk, kept) = (msb.file_of(name, "upper.ext4"), msb.kept_disk(name));
        if matches!(self.vm.image, Image::Named(_)) && !kept.exists() {
            fs::hard_link(&disk, &kept).at("keep", &disk)?;
        }
        msb.remove(name)?;
        self.create()
    }

    fn create(&self) -> Result<(), SandboxError> {
        let (Record { name, msb, recipe, .. }, notes) = (&self.record, self.notes_folder());
        self.vm.register.write(&self.record)?;
        let blank = self.vm.register.folder().join("blank");
        durable::create_once(&blank, b"").at("create", &blank)?;
        // For any user of the guest. The folder above keeps out the host's.
        durable::create_dir(&notes)
            .and_then(|()| fs::set_permissions(&notes, fs::Permissions::from_mode(0o777)))
            .at("create", &notes)?;

        let mut arguments =
            vec!["create".into(), format!("--name={name}"), "--label=glassbox".into()];
        arguments.extend(recipe.values().flatten().cloned());
        arguments.extend(self.mounts.guarding_arguments(&blank)?);
        arguments.extend(mounts::volume(&notes, guest::NOTES.as_ref(), Access::Write)?);
        let kept = Some(msb.kept_disk(name)).filter(|disk| disk.exists());
        if let Some(disk) = &kept {
            arguments.push(format!("--root-disk={}", mounts::spelled(disk)?));
        }
        // On a busy machine, msb can fail to learn what its own runtime supports.
        let again = |why: String| {
            if !why.contains("runtime does not support") {
                return Err(why);
            }
            // It may have noted the machine already.
            msb.call([&arguments[..], &["--replace".into()]].concat(), &self.secrets)
        };
        match msb.call(&arguments, &self.secrets).or_else(again) {
            // The first boot from a disk that is carried over sometimes fails, and the next works.
            Err(_) if kept.is_some() && msb.state(name)? == State::Down => self.start(),
            Err(why) => Err(SandboxError::Vm(format!("the VM did not start: {why}"))),
            Ok(_) => Ok(()),
        }
    }

    /// `msb` logs all that commands print, unredacted.
    pub fn forget_output(&self) {
        let logs = fs::read_dir(self.record.msb.file_of(&self.record.name, "logs"));
        for log in logs.into_iter().flatten().flatten() {
            if log.file_name().as_encoded_bytes().starts_with(b"exec.log") {
                let _ = fs::remove_file(log.path());
            }
        }
    }
}

impl Drop for Machine<'_> {
    fn drop(&mut self) {
        self.forget_output();
        if self.occupancy.is_some() && self.record.scope == Scope::PerRun {
            // If this fails, the next sweep tries again.
            let _ = self.vm.register.remove(&self.record);
        }
    }
}
