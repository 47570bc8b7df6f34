//! The calls for namespaces, mounts and Landlock that have no safe wrapper elsewhere.

use std::io;
use std::os::fd::{AsFd, AsRawFd};

use rustix::mount::MountAttrFlags;
use rustix::net::{AddressFamily, SocketType};

use crate::{checked, fault};

/// The Landlock version of the running kernel, or 0 if it has none or has it switched off.
pub fn landlock_abi() -> u32 {
    const ASK_FOR_VERSION: u32 = 1;
    // SAFETY: with this flag the kernel reads no attributes, so the null pointer is not followed.
    let version = unsafe {
        libc::syscall(libc::SYS_landlock_create_ruleset, 0_usize, 0_usize, ASK_FOR_VERSION)
    };
    u32::try_from(version).unwrap_or(0).min(fault::landlock_abi_limit().unwrap_or(u32::MAX))
}

/// Gives this process mounts and System V objects of its own.
pub fn unshare_mounts() -> io::Result<()> {
    // SAFETY: neither flag changes which descriptors this process has.
    checked(unsafe { libc::unshare(libc::CLONE_NEWNS | libc::CLONE_NEWIPC) }).map(drop)
}

/// Sets flags such as read-only on a mount, and perhaps on every mount under it.
pub fn restrict_mount(
    mount: impl AsFd,
    flags: MountAttrFlags,
    recursively: bool,
) -> io::Result<()> {
    // `struct mount_attr`: flags to set, flags to clear, propagation, user namespace.
    let attributes = [u64::from(flags.bits()), 0, 0, 0];
    let at = libc::AT_EMPTY_PATH | if recursively { libc::AT_RECURSIVE } else { 0 };
    // SAFETY: the path and the attributes outlive the call, and the size given is theirs.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            mount.as_fd().as_raw_fd(),
            c"".as_ptr(),
            at,
            &attributes,
            size_of_val(&attributes),
        )
    };
    checked(result).map(drop)
}

/// A new network namespace starts with its loopback interface down.
pub fn raise_loopback() -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    let mut name = [0; libc::IFNAMSIZ];
    name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
    let request = libc::ifreq {
        ifr_name: name,
        ifr_ifru: libc::__c_anonymous_ifr_ifru { ifru_flags: libc::IFF_UP as _ },
    };
    // SAFETY: this request reads one `ifreq`, which outlives the call.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) }).map(drop)
}
