//! Building the command's view of the filesystem, in a mount namespace of its own.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::symlink;
use std::path::Path;

use glassbox_model::AbsPath;
use glassbox_sys::confine::{restrict_mount, unshare_mounts};
use glassbox_sys::durable;
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags};
use rustix::mount::{
    self, MountAttrFlags, MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags,
};

use super::caches::Overlays;
use super::cover::{Kind, NOWHERE, Place};
use super::masked_copies::MaskedCopies;
use crate::plan::Failure;
use crate::{Access, Layout, Reason, Rule, scratch};

const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
const READ_ONLY: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_RDONLY;

/// The part that a locked-down machine refuses even though it lets us make namespaces.
pub fn prepare() -> io::Result<()> {
    mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    let flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    Ok(mount::mount("proc", "/proc", "proc", flags, None)?)
}

/// What goes at one path. Trees are copied first, while their sources are still visible.
enum Mount {
    Tree(OwnedFd),
    /// Over a `.env` file, which may be removed or replaced at any time.
    Mask(OwnedFd),
    Private,
    Hidden {
        is_dir: bool,
    },
}

/// The cover's mount, and the way to have its server hold some places.
pub struct Covering<'c> {
    pub mount: &'c OwnedFd,
    pub serve: &'c dyn Fn(Vec<Place>) -> io::Result<()>,
}

pub fn apply(
    layout: &Layout,
    masked: &MaskedCopies,
    scratch: &Path,
    overlays: &Overlays,
    covering: Option<Covering>,
) -> Result<(), Failure> {
    let temporary = &scratch.join(scratch::TEMPORARY);
    let failed = |path: &Path| {
        let path = path.to_owned();
        move |error: io::Error| Failure::Broken(format!("cannot mount {}: {error}", path.display()))
    };
    let mut mounts = Vec::new();
    for rule in layout.rules.iter().skip(1) {
        mounts.extend(
            mount_for(layout, rule, temporary, overlays)
                .map_err(failed(&rule.path))?
                .map(|mount| (&*rule.path, mount)),
        );
    }
    for (path, text) in &layout.substitutes {
        let file = scratch.join(format!("settings-{}", blake3::hash(text.as_bytes()).to_hex()));
        let tree = write_once(&file, text).and_then(|()| copy(&file, READ_ONLY));
        mounts.push((path, Mount::Tree(tree.map_err(failed(path))?)));
    }
    let masked = masked.all();
    for masked in masked.iter() {
        mounts.push((
            &masked.of,
            Mount::Mask(copy(&masked.at, READ_ONLY).map_err(failed(&masked.of))?),
        ));
    }
    let (devices, mut links) = (copy_devices(), layout.links.clone());
    if let Some(Covering { mount, serve }) = covering {
        links.extend(links_into_cover(layout));
        serve(places(&mounts, &links)?)?;
        // Parts of it can be copied only once it is attached. Nothing more is needed from here.
        attach(mount, scratch)?;
        for (path, mount) in mounts.iter_mut().filter(|it| matches!(it.1, Mount::Hidden { .. })) {
            let part = scratch.join(path.strip_prefix("/").unwrap_or(path));
            *mount = Mount::Tree(copy(&part, READ_ONLY).map_err(failed(path))?);
        }
    }
    // A device on a mount that allows none cannot be opened, even by root.
    for (_, mount) in mounts.iter_mut().filter(|it| matches!(it.1, Mount::Hidden { is_dir: false }))
    {
        let no_devices = READ_ONLY | MountAttrFlags::MOUNT_ATTR_NODEV;
        *mount = Mount::Tree(copy(Path::new("/dev/null"), no_devices)?);
    }
    restrict_mount(open(Path::new("/"))?, READ_ONLY, true)?;
    let mut to_seal = vec![make_dev(devices).map_err(failed(Path::new("/dev")))?];

    for (path, mount) in mounts {
        let empty = || make_place(path, true).and_then(|()| mount_empty(path));
        let mounted = match mount {
            Mount::Tree(tree) if layout.rule(path).reason != Reason::OtherProject => {
                attach(&tree, path)
            }
            Mount::Tree(tree) | Mount::Mask(tree) => attach_if_there(&tree, path),
            Mount::Private => empty().map(drop),
            Mount::Hidden { .. } => empty().map(|mount| to_seal.push(mount)),
        };
        mounted.map_err(failed(path))?;
    }
    for (link, target) in &links {
        // Without it a tool is missing, and nothing is exposed.
        let _ = link
            .parent()
            .map(fs::create_dir_all)
            .transpose()
            .and_then(|_| symlink(&**target, &**link));
    }
    Ok(to_seal.iter().try_for_each(|mount| restrict_mount(mount, READ_ONLY, false))?)
}

/// Whatever needs a place in the cover, if it lies in a hidden folder.
fn places(mounts: &[(&Path, Mount)], links: &[(AbsPath, AbsPath)]) -> io::Result<Vec<Place>> {
    let mut places: Vec<_> =
        links.iter().map(|(link, target)| (link.clone(), Kind::Link(target.clone()))).collect();
    for (path, mount) in mounts {
        let is_dir = match mount {
            Mount::Tree(tree) | Mount::Mask(tree) => is_folder(tree)?,
            Mount::Private => true,
            Mount::Hidden { is_dir } => *is_dir,
        };
        places.push((AbsPath(path.into()), if is_dir { Kind::Folder } else { Kind::File }));
    }
    Ok(places)
}

/// A credential beside a package cache is simply left out of a private folder. As a link that leads
/// nowhere it is just as missing, and a look at it reaches the cover.
fn links_into_cover(layout: &Layout) -> impl Iterator<Item = (AbsPath, AbsPath)> {
    let home = layout.rules.iter().find(|rule| rule.reason == Reason::Home);
    let is_left_out = |rule: &&Rule| {
        let around = layout.around(rule);
        let is_beside = layout.caches.iter().any(|it| it.cover.as_ref() == Some(&around.path));
        rule.reason == Reason::Credentials && is_beside
    };
    let left_out = layout.rules.iter().filter(is_left_out);
    left_out.filter_map(move |rule| {
        Some((rule.path.clone(), AbsPath(home?.path.to_path_buf().join(NOWHERE))))
    })
}

fn is_folder(tree: impl AsFd) -> io::Result<bool> {
    Ok(FileType::from_raw_mode(rustix::fs::fstat(tree)?.st_mode) == FileType::Directory)
}

/// For a command that is running: mounts `masked`, as the host names it, over `path`.
pub fn add_mask(namespaces: &[OwnedFd; 2], masked: &Path, path: &Path) -> io::Result<()> {
    let [user, mounts] = namespaces;
    rustix::thread::move_into_link_name_space(user.as_fd(), None)?;
    unshare_mounts()?;
    let tree = copy(masked, READ_ONLY | MountAttrFlags::MOUNT_ATTR_NODEV)?;
    rustix::thread::move_into_link_name_space(mounts.as_fd(), None)?;
    attach_if_there(tree, path)
}

/// A session's other commands may have the file mounted, so it is never cut short.
fn write_once(file: &Path, text: &str) -> io::Result<()> {
    durable::private().create(true).open(file)?.write_all(text.as_bytes())
}

fn mount_for(
    layout: &Layout,
    rule: &Rule,
    temporary: &Path,
    overlays: &Overlays,
) -> io::Result<Option<Mount>> {
    let around = layout.around(rule).access;
    let mut parts = layout.caches.iter().flat_map(|cache| &cache.parts);
    let is_in_a_cache = parts.clone().any(|part| rule.path.starts_with(&*part.path));
    Ok(Some(match rule.access {
        Access::Hidden
            if around < Access::Read
                && !is_in_a_cache
                && layout.rules_under(&rule.path).next().is_none() =>
        {
            return Ok(None);
        }
        Access::Hidden => Mount::Hidden { is_dir: rule.path.is_dir() },
        Access::Private if *rule.path == *Path::new("/tmp") => {
            Mount::Tree(copy(temporary, MountAttrFlags::empty())?)
        }
        Access::Private => {
            let overlay = overlays.trees.iter().find(|(path, _)| *path == *rule.path);
            match (overlay, parts.find(|part| part.path == rule.path)) {
                (Some((_, tree)), _) => Mount::Tree(tree.try_clone()?),
                (None, Some(part)) => Mount::Tree(copy(&part.kept, MountAttrFlags::empty())?),
                (None, None) => Mount::Private,
            }
        }
        Access::Read => Mount::Tree(copy(&rule.path, READ_ONLY)?),
        Access::Write => Mount::Tree(copy(&rule.path, MountAttrFlags::empty())?),
    }))
}

/// Rules hold resolved paths. A link in one was planted since, by another command of the session.
fn open(path: &Path) -> io::Result<OwnedFd> {
    Ok(rustix::fs::openat2(
        CWD,
        path,
        OFlags::PATH | OFlags::CLOEXEC,
        Mode::empty(),
        ResolveFlags::NO_SYMLINKS,
    )?)
}

fn copy(source: &Path, restrictions: MountAttrFlags) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_RECURSIVE
        | OpenTreeFlags::AT_EMPTY_PATH;
    let tree = mount::open_tree(open(source)?, "", flags)?;
    restrict_mount(&tree, restrictions | MountAttrFlags::MOUNT_ATTR_NOSUID, true)?;
    Ok(tree)
}

/// Only a folder of our own making can lack the place, so nothing is ever created on the host.
fn make_place(path: &Path, is_dir: bool) -> io::Result<()> {
    let Some((parent, name)) = path.parent().zip(path.file_name()).filter(|_| open(path).is_err())
    else {
        return Ok(());
    };
    make_place(parent, true)?;
    let parent = open(parent)?;
    let made = if is_dir {
        rustix::fs::mkdirat(parent, name, Mode::from_raw_mode(0o755))
    } else {
        rustix::fs::mknodat(parent, name, FileType::RegularFile, Mode::empty(), 0)
    };
    made.or_else(|error| if error == rustix::io::Errno::EXIST { Ok(()) } else { Err(error.into()) })
}

fn attach(tree: impl AsFd, path: &Path) -> io::Result<()> {
    make_place(path, is_folder(&tree)?)?;
    move_over(tree, path)
}

/// A file that has gone, or become a link, needs no mount. To make a place would leave an empty file
/// on the host.
fn attach_if_there(tree: impl AsFd, path: &Path) -> io::Result<()> {
    match move_over(tree, path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error)
            if error.raw_os_error() == Some(libc::ELOOP)
                && path.parent().is_some_and(|it| open(it).is_ok()) =>
        {
            Ok(())
        }
        attached => attached,
    }
}

fn move_over(tree: impl AsFd, path: &Path) -> io::Result<()> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(mount::move_mount(tree, "", open(path)?, "", flags)?)
}

fn mount_empty(path: &Path) -> io::Result<OwnedFd> {
    open(path)?;
    mount::mount("tmpfs", path, "tmpfs", MountFlags::NOSUID | MountFlags::NODEV, c"mode=0755")?;
    open(path)
}

/// Each device with the name that it gets. The terminal needs one for `ttyname` to find.
fn copy_devices() -> Vec<(&'static str, OwnedFd)> {
    let is_terminal =
        [io::stdin().is_terminal(), io::stdout().is_terminal(), io::stderr().is_terminal()];
    let terminal = is_terminal
        .iter()
        .position(|is| *is)
        .and_then(|stream| fs::read_link(format!("/proc/self/fd/{stream}")).ok());
    let sources = DEVICES
        .map(|name| (name, name.into()))
        .into_iter()
        .chain(terminal.map(|path| ("/dev/console", path)));
    sources.filter_map(|(name, source)| Some((name, copy(&source, READ_ONLY).ok()?))).collect()
}

fn make_dev(devices: Vec<(&str, OwnedFd)>) -> io::Result<OwnedFd> {
    let dev = mount_empty(Path::new("/dev"))?;
    for (name, device) in devices {
        File::create(name)?;
        attach(&device, Path::new(name))?;
    }
    fs::create_dir("/dev/pts")?;
    mount::mount(
        "devpts",
        "/dev/pts",
        "devpts",
        MountFlags::NOSUID | MountFlags::NOEXEC,
        c"newinstance,ptmxmode=0666,mode=0620",
    )?;
    let links = [
        ("pts/ptmx", "ptmx"),
        ("/proc/self/fd", "fd"),
        ("fd/0", "stdin"),
        ("fd/1", "stdout"),
        ("fd/2", "stderr"),
    ];
    links.iter().try_for_each(|(target, name)| symlink(target, Path::new("/dev").join(name)))?;
    Ok(dev)
}
