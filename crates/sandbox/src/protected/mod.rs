//! Protected files: those that make code run outside the sandbox later, without the person asking.
//!
//! A [`Guard`] knows what they held before a command, and puts back what the command may not leave
//! there. It reads the files itself, so nothing that limits a capture limits it.

mod areas;
mod commits;
#[cfg(target_os = "linux")]
mod drafts;
mod editors;
mod entry;
mod git_config;
mod git_keys;
mod guard;
mod journal;
mod judge;
mod list;
mod names;
mod read_only;
mod set_aside;
#[cfg(target_os = "linux")]
mod touch;

pub use self::areas::{Area, AreaKind, Areas, Depth};
#[cfg(target_os = "linux")]
pub(crate) use self::drafts::Draft;
pub use self::entry::Entry;
pub(crate) use self::entry::locate;
pub(crate) use self::git_config::lost_git_settings;
pub use self::guard::Guard;
pub use self::journal::{Journals, PutBack, Reports};
pub(crate) use self::names::PACKAGE_FOLDERS;
pub use self::names::matches;
pub(crate) use self::names::{always_listed, always_protected};
pub(crate) use self::read_only::ReadOnly;
#[cfg(target_os = "linux")]
pub(crate) use self::touch::Aliases;

pub const HINT: &str = "it is protected, because it makes code run outside the sandbox";
/// The hooks that husky generates, and has git ignore.
pub(crate) const HUSKYS_OWN: &str = ".husky/_";
