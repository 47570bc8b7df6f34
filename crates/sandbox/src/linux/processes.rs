//! The processes that one command has started, wherever they are in the tree.
//!
//! Orphans come to the supervisor. In a process namespace they go to its init instead, which a
//! session's commands share.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use glassbox_sys::family::Family;
use glassbox_sys::process::parents;
use rustix::process::{self, Pid, WaitOptions};

use crate::{SandboxHandle, scratch};

#[derive(Clone, Default)]
pub struct Processes {
    shared_init: Option<u32>,
    /// Each command has a mount namespace of its own. Kept open, so that its number is not reused.
    mounts: Option<Arc<File>>,
}

fn children_of(parent: u32) -> impl Iterator<Item = u32> {
    parents().into_iter().filter(move |(_, its)| *its == parent).map(|(pid, _)| pid)
}

impl Processes {
    /// For a command in a session's namespaces.
    pub fn in_session(sandbox: &SandboxHandle, command: Pid) -> Self {
        let init = fs::read_to_string(sandbox.scratch.join(scratch::INIT)).unwrap_or_default();
        let mounts = File::open(format!("/proc/{}/ns/mnt", command.as_raw_nonzero())).ok();
        Self { shared_init: init.parse().ok(), mounts: mounts.map(Arc::new) }
    }

    /// The orphans of all the session's commands.
    pub fn orphans(&self) -> HashSet<u32> {
        self.shared_init.into_iter().flat_map(children_of).collect()
    }

    /// Reaps those that have ended, and tells whether the supervisor still has children.
    pub fn has_children() -> bool {
        loop {
            match process::wait(WaitOptions::NOHANG) {
                Ok(Some(_)) => {}
                other => return other.is_ok(),
            }
        }
    }

    /// Whether `pid` is the supervisor, or a process of its command.
    pub fn contains(&self, pid: u32) -> bool {
        let parents: HashMap<_, _> = parents().into_iter().collect();
        let ancestors = std::iter::successors(Some(pid), |pid| parents.get(pid).copied());
        ancestors
            .take(parents.len())
            .any(|pid| pid == std::process::id() || self.shares_mounts(pid))
    }

    fn shares_mounts(&self, pid: u32) -> bool {
        let own = self.mounts.as_ref().and_then(|mounts| mounts.metadata().ok());
        let theirs = fs::metadata(format!("/proc/{pid}/ns/mnt")).ok();
        own.zip(theirs).is_some_and(|(own, theirs)| own.ino() == theirs.ino())
    }

    fn own_orphans(&self) -> Vec<u32> {
        self.orphans().into_iter().filter(|pid| self.shares_mounts(*pid)).collect()
    }

    pub fn end(&self) {
        loop {
            let mut heads = self.own_orphans();
            if Self::has_children() {
                heads.extend(children_of(std::process::id()));
            } else if heads.is_empty() {
                return;
            }
            for head in heads {
                Family::of(head).end();
            }
            std::thread::yield_now();
        }
    }
}
