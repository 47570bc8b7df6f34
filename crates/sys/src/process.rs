//! Facts about this process and others.

use std::fs;
use std::path::PathBuf;

pub fn user_id() -> u32 {
    rustix::process::geteuid().as_raw()
}

pub fn group_id() -> u32 {
    rustix::process::getegid().as_raw()
}

/// The account's home folder from `/etc/passwd`, which `$HOME` may not be.
pub fn account_home() -> Option<PathBuf> {
    let (accounts, uid) = (fs::read_to_string("/etc/passwd").ok()?, user_id().to_string());
    accounts.lines().find_map(|line| match line.split(':').collect::<Vec<_>>()[..] {
        [_, _, id, _, _, home, ..] if id == uid => Some(home.into()),
        _ => None,
    })
}

/// A token that tells a running process from every other that has had or will have its id.
/// `None` if it has ended.
pub fn incarnation(pid: u32) -> Option<String> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The program's name comes first and may hold anything, parentheses too.
    let after_name = stat.rsplit(|&byte| byte == b')').next()?;
    let mut fields = std::str::from_utf8(after_name).ok()?.split_whitespace();
    if matches!(fields.next()?, "Z" | "X") {
        return None;
    }
    let started = fields.nth(18)?;
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    Some(format!("{}/{started}", boot.trim()))
}

/// Process ids mean the same only to processes for which this is equal.
pub fn id_namespace() -> String {
    fs::read_link("/proc/self/ns/pid").unwrap_or_default().to_string_lossy().into_owned()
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
