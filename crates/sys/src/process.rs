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
    let status = status(pid)?;
    let mut fields = status.split_whitespace();
    if matches!(fields.next()?, "Z" | "X") {
        return None;
    }
    let started = fields.nth(18)?;
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    Some(format!("{}/{started}", boot.trim()))
}

/// The fields of `/proc/PID/stat` from the state onward.
fn status(pid: impl std::fmt::Display) -> Option<String> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The program's name comes before them and may hold anything, parentheses too.
    String::from_utf8(stat.rsplit(|&byte| byte == b')').next()?.to_vec()).ok()
}

/// The ids of this process's children.
pub fn children() -> Vec<i32> {
    let own = std::process::id().to_string();
    let all = fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    all.filter(|pid| {
        status(pid).is_some_and(|status| status.split_whitespace().nth(1) == Some(&own))
    })
    .collect()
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
