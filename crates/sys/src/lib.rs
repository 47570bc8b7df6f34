//! System calls behind safe interfaces. This is the only crate that may use `unsafe`.
//!
//! `linux` and `macos` hold what each system does in its own way.

pub mod channel;
#[cfg(target_os = "linux")]
pub mod confine;
pub mod copy;
pub mod dir;
pub mod durable;
pub mod family;
pub mod fault;
#[cfg(target_os = "linux")]
mod linux;
pub mod lock;
#[cfg(target_os = "macos")]
mod macos;
pub mod peer;
pub mod presence;
pub mod process;
#[cfg(target_os = "linux")]
pub mod seccomp;
pub mod socket;
pub mod spawn;
pub mod terminal;
#[cfg(target_os = "linux")]
#[cfg_attr(not(target_arch = "x86_64"), path = "tracer/unsupported.rs")]
pub mod tracer;
pub mod writers;
pub mod xattr;

#[cfg(target_os = "linux")]
use linux as os;
#[cfg(target_os = "macos")]
use macos as os;
#[cfg(target_os = "macos")]
pub use macos::seatbelt;

/// Turns the C convention of `-1` and `errno` into a `Result`.
fn checked<T: PartialEq + From<i8>>(returned: T) -> std::io::Result<T> {
    if returned == T::from(-1) { Err(std::io::Error::last_os_error()) } else { Ok(returned) }
}
