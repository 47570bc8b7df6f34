//! A call of an agent's hook: the client's side in `client`, and the engine's in `respond`.

mod client;
mod guest;
mod masked;
mod protected_edit;
mod queries;
mod respond;
mod routing;
mod temporary;

pub use client::Hook;
pub use respond::respond;
