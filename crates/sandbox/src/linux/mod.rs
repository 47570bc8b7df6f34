//! The Linux backend.
//!
//! ```text
//! caller ── supervisor ─┬─ init          holds the user, network and process namespaces
//!                       └─ the command   mounts, Landlock and seccomp, then exec
//! ```
//!
//! The supervisor is a process of its own, so that it can fork before it has threads. It stays outside
//! the sandbox, answers the command's trapped calls, and runs its proxy. It has three helpers:
//!
//! - The broker makes the command's writes for it, so that each is checked and logged.
//! - The cover is a FUSE mount over what is hidden, which shows the reads that are refused.
//! - The tracer passes on trapped calls by ptrace, where the kernel's one listener is taken.

mod caches;
mod closed_folders;
mod cover;
mod enter;
mod filter;
pub mod forwarder;
mod init;
pub mod launch;
pub mod listeners;
mod masked_copies;
mod mounts;
mod name_service;
mod processes;
mod relays;
mod ruleset;
pub mod supervision;
mod supervisor;
mod syscalls;

use glassbox_sys::channel::Channel;
pub use init::Init;
pub use mounts::add_mask;

pub struct Linux;

impl crate::Backend for Linux {
    fn name(&self) -> &'static str {
        "linux"
    }

    fn supervise(&self, caller: &Channel) -> std::io::Result<()> {
        launch::run(caller, None)
    }

    fn logs_writes(&self) -> bool {
        supervision::is_possible()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Namespaces,
    Landlock,
}

impl From<Level> for glassbox_model::Level {
    fn from(level: Level) -> Self {
        if level == Level::Namespaces { Self::Namespaces } else { Self::Landlock }
    }
}

/// The protections that a command goes without on this machine.
fn lacking(needs: filter::Needs) -> Vec<String> {
    let filter::Needs { level, landlock_abi, supervised: is_supervised, brokered, .. } = needs;
    let without_namespaces = level == Level::Landlock;
    let losses = [
        (
            landlock_abi == 0,
            "no Landlock: mounts alone keep files safe, and a FIFO in a readable folder can be written to",
        ),
        (
            without_namespaces,
            "hidden files cannot be opened, but their names, sizes and times can be probed",
        ),
        (without_namespaces && !brokered, "protected files are put back, not refused"),
        (
            !brokered,
            "your own change to a protected file cannot be told from a running command's, and is set aside too",
        ),
        (without_namespaces, "the times of files outside the workspace can be changed"),
        (
            without_namespaces,
            "the host's processes and their command lines can be listed, and their priority lowered",
        ),
        (without_namespaces, "/dev/shm is shared with the host, and /tmp is closed: use $TMPDIR"),
        (without_namespaces && !brokered, "your other terminals can be read and written to"),
        (
            without_namespaces,
            "the host can reach a command's loopback servers, and UDP needs sandbox.network",
        ),
        (
            without_namespaces && needs.traps_every_read,
            "a program that is made beside or above a masked .env file can be run only from the next command on",
        ),
        (without_namespaces && landlock_abi < 6, "the user's other processes can be sent signals"),
        (
            needs.is_traced,
            "calls are trapped with ptrace, so writes are slower, and debuggers, strace and LeakSanitizer do not work",
        ),
        (landlock_abi == 1, "files cannot be moved or linked from one folder to another"),
        (
            without_namespaces && !is_supervised,
            "the modes of files outside the workspace can be changed",
        ),
        (
            !is_supervised,
            "refused files and programs cannot be seen, and your edits during a command count as its own",
        ),
        (
            !needs.supervises_sockets(),
            "unix sockets work only in pairs, and only a program that uses $HTTPS_PROXY reaches a remote host that is allowed",
        ),
    ];
    losses.into_iter().filter(|(applies, _)| *applies).map(|(_, loss)| loss.into()).collect()
}
