//! Finds out who has a file open for writing.

#[cfg(target_os = "linux")]
pub use crate::os::writers::{Descriptor, descriptors};
pub use crate::os::writers::{any, find, is_mapped, is_open};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Writer {
    pub pid: u32,
    pub program: String,
}
