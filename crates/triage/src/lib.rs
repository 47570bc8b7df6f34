//! Redaction and risk labels.
//!
//! Every hook is a new process, so nothing here is compiled until the text at hand needs it.

mod pattern;
mod redact;
mod risk;
pub mod terminal;

pub use redact::{MARKER, Redactor, SHORTEST_HELD, hold, likely_secrets, redact, redact_lines};
pub use risk::{Label, NAMES_ENV_FILE, is_credential_path, label};
