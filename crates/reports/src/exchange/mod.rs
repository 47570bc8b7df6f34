//! The record as others get it, and others' records as we read them.

mod export;
mod file;
mod foreign;
mod import;
mod unambiguous;

pub use export::{Export, export};
pub use file::{could_be_a_log, read_entries, verify_file};
pub use import::{Imported, import};
