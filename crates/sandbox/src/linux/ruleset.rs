//! The Landlock rules. With namespaces they are a second wall behind the mounts. Without, they are
//! the only one.

use std::fs;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access as _, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset,
    RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetError, RulesetStatus, Scope,
    make_bitflags,
};
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags};

use super::filter::Needs;
use crate::linux::Level;
use crate::plan::{Failure, Plan};
use crate::{Access, Layout, Reason};

/// Later versions add rights for sockets, which the supervisor decides on at every version.
const NEWEST_USED: u32 = 6;
#[rustfmt::skip]
const DEVICES: &[&str] = &[
    "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx",
    "/dev/pts/ptmx",
];

type Rights = BitFlags<AccessFs>;

/// Rules that are ready to be enforced.
pub struct Rules(RulesetCreated);

struct Version {
    abi: ABI,
    read: Rights,
    write: Rights,
    on_files: Rights,
}

impl Version {
    fn new(version: u32) -> Self {
        let abi = ABI::from(version.min(NEWEST_USED).cast_signed());
        let all = AccessFs::from_all(abi);
        Self {
            abi,
            read: AccessFs::from_read(abi),
            write: all & !make_bitflags!(AccessFs::{MakeChar | MakeBlock}),
            on_files: make_bitflags!(AccessFs::{ReadFile | WriteFile | Truncate | IoctlDev}) & all,
        }
    }

    fn rules(
        &self,
        handled: Rights,
        grants: Vec<(PathBuf, Rights)>,
        scope_signals: bool,
    ) -> Result<Rules, Failure> {
        let opened = grants
            .into_iter()
            .filter(|(_, rights)| rights.intersects(handled))
            .filter_map(|(path, rights)| Some((open(&path, ResolveFlags::NO_SYMLINKS)?, rights)));
        let create = || {
            let mut ruleset = Ruleset::default()
                .set_compatibility(CompatLevel::HardRequirement)
                .handle_access(handled)?;
            if scope_signals {
                ruleset = ruleset.scope(Scope::Signal)?;
            }
            let mut ruleset = ruleset.create()?;
            for (file, mut rights) in opened.chain(standard_streams(self.on_files)) {
                if kind_of(&file) != Some(FileType::Directory) {
                    rights &= AccessFs::from_file(self.abi);
                }
                if rights.intersects(handled) {
                    ruleset = ruleset.add_rule(PathBeneath::new(file, rights & handled))?;
                }
            }
            Ok(ruleset)
        };
        Ok(Rules(create().map_err(io::Error::other::<RulesetError>)?))
    }
}

impl Rules {
    /// The policy's rules and, for a command that may get a broker, a second layer that takes away
    /// its right to change the brokered folders.
    pub fn of(
        plan: &Plan,
        temporary: &Path,
        needs: Needs,
    ) -> Result<(Self, Option<Self>), Failure> {
        let layout = &plan.layout;
        let version = Version::new(needs.landlock_abi);
        let mut grants = grants(layout, temporary, needs.level, &version)?;
        if needs.level == Level::Landlock && !plan.masked.is_empty() {
            close_masked_files(plan, &mut grants);
        }
        // Otherwise the folder is the host's, and the supervisor opens the command's own terminals.
        if needs.level == Level::Namespaces || !needs.brokered {
            grants.push(("/dev/pts".into(), version.on_files));
        }
        let for_broker = if needs.brokered {
            let brokered = layout.brokered_folders(needs.level == Level::Namespaces);
            let mut left = grants.clone();
            left.retain(|(path, _)| !brokered.contains(path));
            // A socket holds no code, and only its own process can bind it.
            let changing =
                version.write & !version.read & !(AccessFs::MakeSock | AccessFs::IoctlDev);
            Some(version.rules(changing, left, false)?)
        } else {
            None
        };
        Ok((
            version.rules(AccessFs::from_all(version.abi), grants, needs.scopes_signals)?,
            for_broker,
        ))
    }

    pub fn enforce(self) -> Result<(), Failure> {
        match self.0.restrict_self().map_err(io::Error::other)?.ruleset {
            RulesetStatus::FullyEnforced => Ok(()),
            _ => Err(Failure::Broken("Landlock did not enforce its rules".into())),
        }
    }
}

fn grants(
    layout: &Layout,
    temporary: &Path,
    level: Level,
    &Version { read, write, on_files, .. }: &Version,
) -> Result<Vec<(PathBuf, Rights)>, Failure> {
    let mut grants: Vec<(PathBuf, Rights)> = vec![(temporary.into(), write)];
    grants.extend(DEVICES.iter().copied().map(|device| (device.into(), on_files)));
    match level {
        Level::Namespaces => {
            let writable = layout
                .rules
                .iter()
                .filter(|rule| matches!(rule.access, Access::Write | Access::Private));
            grants.extend(
                writable.map(|rule| (rule.path.to_path_buf(), write)).chain([("/".into(), read)]),
            );
        }
        Level::Landlock => {
            for rule in layout.rules.iter().filter(|rule| rule.access >= Access::Read) {
                let rights = if rule.access == Access::Write { write } else { read };
                grant_around_holes(layout, &rule.path, rights, &mut grants)?;
            }
            // Named semaphores live here. They can be made and used, but not listed.
            if layout.rules_under(Path::new("/dev/shm")).next().is_none() {
                grants
                    .push(("/dev/shm".into(), on_files | AccessFs::MakeReg | AccessFs::RemoveFile));
            }
        }
    }
    Ok(grants)
}

/// Moves the right to read files from each folder above a masked one to that folder's other entries.
fn close_masked_files(plan: &Plan, grants: &mut Vec<(PathBuf, Rights)>) {
    let reading = AccessFs::ReadFile | AccessFs::Execute;
    let leads_to_one = |path: &Path| plan.masked.iter().any(|(file, _)| file.starts_with(path));
    let mut folders = Vec::new();
    let readable = grants.iter_mut().filter(|(_, rights)| rights.intersects(reading));
    for (path, rights) in readable.filter(|(path, _)| leads_to_one(path)) {
        *rights &= !reading;
        folders.push(path.clone());
    }
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()) {
            if leads_to_one(&entry) { folders.push(entry) } else { grants.push((entry, reading)) }
        }
    }
    grants.extend(plan.spare_folders.iter().map(|spare| (spare.to_path_buf(), reading)));
}

/// Landlock cannot take anything out of a grant, so a folder with a hole is granted entry by entry.
fn grant_around_holes(
    layout: &Layout,
    path: &Path,
    rights: Rights,
    grants: &mut Vec<(PathBuf, Rights)>,
) -> Result<(), Failure> {
    let holes = || layout.rules_under(path).filter(|rule| rule.access < Access::Read);
    match holes().next() {
        // Root could read a disk through its device.
        _ if path == Path::new("/dev") => {}
        None => grants.push((path.into(), rights)),
        Some(hole) if rights.contains(AccessFs::WriteFile) => {
            let what = if hole.reason == Reason::Denied { "deny" } else { "hide" };
            return Err(Failure::Unenforceable(format!(
                "without user namespaces, which this machine refuses, there is no way to {what} {} inside the writable {}",
                hole.path.display(),
                path.display()
            )));
        }
        Some(_) => {
            // Those are files, so no folder below has names to hide.
            if holes().all(|hole| hole.reason == Reason::OtherProject) {
                grants.push((path.into(), AccessFs::ReadDir.into()));
            }
            for entry in
                fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path())
            {
                if *layout.rule(&entry).path != entry {
                    grant_around_holes(layout, &entry, rights, grants)?;
                }
            }
        }
    }
    Ok(())
}

fn open(path: &Path, resolve: ResolveFlags) -> Option<OwnedFd> {
    rustix::fs::openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), resolve).ok()
}

fn kind_of(file: impl AsFd) -> Option<FileType> {
    rustix::fs::fstat(file).ok().map(|stat| FileType::from_raw_mode(stat.st_mode))
}

/// So that `> /dev/stdout` works wherever the caller has pointed it, and no further than it does.
fn standard_streams(on_files: Rights) -> Vec<(OwnedFd, Rights)> {
    let (input, output, errors) = (io::stdin(), io::stdout(), io::stderr());
    let grant = |stream: std::os::fd::BorrowedFd| {
        let has_name = rustix::fs::fstat(stream).ok()?.st_nlink > 0;
        let rights =
            match (kind_of(stream)?, rustix::fs::fcntl_getfl(stream).ok()? & OFlags::RWMODE) {
                (FileType::CharacterDevice, _) => on_files,
                (FileType::RegularFile, OFlags::RDONLY) if has_name => AccessFs::ReadFile.into(),
                (FileType::RegularFile, _) if has_name => on_files & !AccessFs::ReadFile,
                _ => return None,
            };
        Some((stream.try_clone_to_owned().ok()?, rights))
    };
    [input.as_fd(), output.as_fd(), errors.as_fd()].into_iter().filter_map(grant).collect()
}
