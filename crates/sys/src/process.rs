//! Facts about this process and others.

use std::os::fd::OwnedFd;

use rustix::process::{Pid, Signal};

#[cfg(target_os = "linux")]
pub use crate::os::process::retitle;
pub use crate::os::process::{account_home, boot_id, id_namespace, incarnation, parents};
#[cfg(target_os = "macos")]
pub use crate::os::process::{give_up_root, owner};

pub fn user_id() -> u32 {
    rustix::process::geteuid().as_raw()
}

pub fn group_id() -> u32 {
    rustix::process::getegid().as_raw()
}

/// Whether this process is under one, such as a container's. It is assumed where there is no telling.
pub fn has_seccomp_filter() -> bool {
    let status = std::fs::read("/proc/self/status").unwrap_or_default();
    !status.split(|byte| *byte == b'\n').any(|line| line == b"Seccomp:\t0")
}

/// A process to send signals to, and never another that has been given its id since.
pub struct Handle {
    pid: u32,
    incarnation: Option<String>,
    descriptor: Option<OwnedFd>,
}

impl Handle {
    /// `descriptor` is a pidfd for the process, if there is one.
    pub fn new(pid: u32, descriptor: Option<OwnedFd>) -> Self {
        Self {
            pid,
            incarnation: descriptor.is_none().then(|| incarnation(pid)).flatten(),
            descriptor,
        }
    }

    pub fn is_alive(&self) -> bool {
        self.incarnation.is_some() && incarnation(self.pid) == self.incarnation
    }

    /// A process that has ended needs no signal, so nothing can go wrong that matters.
    pub fn signal(&self, signal: Signal) {
        let _ = match (&self.descriptor, Pid::from_raw(self.pid.cast_signed())) {
            #[cfg(target_os = "linux")]
            (Some(descriptor), _) => rustix::process::pidfd_send_signal(descriptor, signal),
            (_, Some(pid)) if self.is_alive() => rustix::process::kill_process(pid, signal),
            _ => Ok(()),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ended_process_has_no_incarnation() {
        let mut child = std::process::Command::new("sleep").arg("60").spawn().unwrap();
        assert!(incarnation(child.id()).is_some());
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(incarnation(child.id()), None);
    }
}
