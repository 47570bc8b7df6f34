//! One module for each coding agent: its hook payloads as events, and its wiring.

pub mod claude_code;
mod payload;

use std::path::PathBuf;

use glassbox_session::Event;

pub use payload::Payload;

/// What one call of a hook amounts to.
#[derive(Debug)]
pub struct Hooked {
    /// `None` for a report that is known and tells nothing worth a receipt.
    pub event: Option<Event>,
    /// The project folder, if the agent names one.
    pub project_dir: Option<PathBuf>,
    /// Where the agent is working at the moment.
    pub current_dir: Option<PathBuf>,
}
