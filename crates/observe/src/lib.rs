//! Watching an agent from outside: its terminal, and its programs and connections.

pub mod kernel;
pub mod terminal;

/// Parsers that `fuzz/` reaches directly. They are no part of this crate's interface.
#[doc(hidden)]
pub mod parsers {
    pub use crate::terminal::{echo::Echo, keys::Keys};
}
