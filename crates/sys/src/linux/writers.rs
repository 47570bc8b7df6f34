//! Finding a file's writers in `/proc`, or by asking for a lease.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::checked;
use crate::dir::{Inode, Stat};

use crate::writers::Writer;

/// A writer for each of `files` that has one, among the processes that this user may inspect.
pub fn find(files: &HashSet<Inode>) -> HashMap<Inode, Writer> {
    let mut found = HashMap::new();
    if files.is_empty() {
        return found;
    }
    for (Descriptor { pid, .. }, inode) in
        written_files().filter(|(_, inode)| files.contains(inode))
    {
        let name = fs::read(format!("/proc/{pid}/comm")).unwrap_or_default();
        let program = String::from_utf8_lossy(name.trim_ascii_end()).into_owned();
        found.entry(inode).or_insert(Writer { pid, program });
    }
    found
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Descriptor {
    pub pid: u32,
    number: u32,
}

impl Descriptor {
    pub fn still_writes_to(&self, file: Inode) -> bool {
        written_through(format!("/proc/{}/fd/{}", self.pid, self.number).as_ref()) == Some(file)
    }
}

/// All that can write to `file`, among the processes that this user may inspect.
pub fn descriptors(file: Inode) -> Vec<Descriptor> {
    written_files().filter(|(_, inode)| *inode == file).map(|(descriptor, _)| descriptor).collect()
}

/// Each descriptor that is open for writing, with its file.
fn written_files() -> impl Iterator<Item = (Descriptor, Inode)> {
    let numbered = |folder: String| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries.filter_map(|it| Some((it.file_name().to_str()?.parse::<u32>().ok()?, it.path())))
    };
    numbered("/proc".into()).flat_map(move |(pid, _)| {
        let descriptors = numbered(format!("/proc/{pid}/fd"));
        descriptors.filter_map(move |(number, link)| {
            Some((Descriptor { pid, number }, written_through(&link)?))
        })
    })
}

fn written_through(descriptor: &Path) -> Option<Inode> {
    // The mode of the link itself tells how the descriptor was opened.
    if fs::symlink_metadata(descriptor).ok()?.mode() & 0o200 == 0 {
        return None;
    }
    let file = fs::metadata(descriptor).ok()?;
    Some(Inode { device: file.dev(), number: file.ino() })
}

/// Whether any process can still write to `file` through a descriptor or a mapping.
pub fn any(file: &File) -> bool {
    ask_for_lease(file).unwrap_or_else(|| {
        Stat::of(file).map_or(true, |stat| !find(&[stat.inode].into()).is_empty())
    })
}

/// As [`any`], where that takes no search. For another user's file it says no.
pub fn is_open(file: &File) -> bool {
    ask_for_lease(file) == Some(true)
}

/// Whether a process can change the file by a store to memory, which need not change its times.
pub fn is_mapped(inode: Inode) -> bool {
    let number = inode.number.to_string();
    let is_of_file = |line: &str| {
        let mut fields = line.split(' ').skip(1);
        fields.next().is_some_and(|access| access.contains('w') && access.ends_with('s'))
            && fields.nth(2) == Some(&number)
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().any(|process| {
        let maps = fs::read(process.path().join("maps")).unwrap_or_default();
        String::from_utf8_lossy(&maps).lines().any(is_of_file)
    })
}

/// Whether it has a writer. Only its owner is told.
fn ask_for_lease(file: &File) -> Option<bool> {
    const F_SETSIG: libc::c_int = 10;
    let control = |command, argument: libc::c_int| {
        // SAFETY: `file` is open, and both commands used here take an integer.
        checked(unsafe { libc::fcntl(file.as_raw_fd(), command, argument) })
    };
    // The kernel grants a read lease only while there is no writer. A broken lease raises a
    // signal, so pick one that is ignored by default.
    match control(F_SETSIG, libc::SIGURG).and_then(|_| control(libc::F_SETLEASE, libc::F_RDLCK)) {
        Ok(_) => Some(control(libc::F_SETLEASE, libc::F_UNLCK).is_err()),
        Err(error) => (error.kind() == std::io::ErrorKind::WouldBlock).then_some(true),
    }
}
