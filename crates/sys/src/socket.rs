//! Sockets of other processes, and addresses as those processes wrote them.

use std::io;
use std::os::fd::{AsFd, AsRawFd};

use crate::checked;

pub fn connect(socket: impl AsFd, address: &[u8]) -> io::Result<()> {
    // SAFETY: the kernel copies exactly the bytes of the slice, and needs no alignment.
    checked(unsafe {
        libc::connect(socket.as_fd().as_raw_fd(), address.as_ptr().cast(), address.len() as _)
    })
    .map(drop)
}
