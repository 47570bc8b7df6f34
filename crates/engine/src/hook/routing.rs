//! Pointing an agent's file tool at another file than the one that it named.

use std::path::{Path, PathBuf};

use glassbox_model::{Denial, Operation};
use glassbox_protocol::{Call, Effect, Reach, Reply};

/// What is left to do for a call once its path has been understood.
pub enum Routing {
    /// With the reply that points it at another file, if it needs one.
    Proceed(Option<Reply>),
    Refused(Denial),
}

/// With no reply the tool would go to the host's file, which has not been checked.
pub fn redirect(input: serde_json::Value, file: &Path, note: String) -> Routing {
    match file.to_str() {
        Some(file) => Routing::Proceed(Some(Reply::Redirect { input, file: file.into(), note })),
        None => {
            let why = "Glassbox cannot name that file: its path is not UTF-8";
            Routing::Refused(Denial::new(Operation::Read, file.to_string_lossy(), why))
        }
    }
}

pub fn path_of(call: &mut Call) -> Option<&mut PathBuf> {
    match (&mut call.effect, &mut call.reach) {
        (Effect::Files(paths), _) if paths.len() == 1 => paths.first_mut(),
        (_, Reach::Reads(path) | Reach::Searches(path)) => Some(path),
        _ => None,
    }
}
