//! Giving an agent's file tools, which run on the host, the `/tmp` that its commands have.

use std::path::{Path, PathBuf};

use glassbox_model::{Denial, Operation, resolve_existing_part};
use glassbox_protocol::{Call, Effect, HookInput, Reach};
use glassbox_sandbox::{Access, Layout, Policy, TemporaryFolder};

use super::routing::{Routing, path_of, redirect};
use crate::Result;

/// Whether the call names one path, and that stays inside the session's temporary folder.
pub fn holds(call: &Call, temporary: Option<&TemporaryFolder>) -> bool {
    let mut call = call.clone();
    temporary.zip(path_of(&mut call)).is_some_and(|(folder, path)| is_inside(path, folder))
}

fn is_inside(path: &Path, temporary: &TemporaryFolder) -> bool {
    !path.iter().any(|name| name == "..")
        && resolve_existing_part(path).starts_with(&temporary.path)
}

pub fn route(
    call: &mut Call,
    policy: &Policy,
    hook: &HookInput,
    temporary: Option<&TemporaryFolder>,
) -> Result<Routing> {
    let Some((temporary, path)) = temporary.zip(path_of(call).cloned()) else {
        return Ok(Routing::Proceed(None));
    };
    let is_agents_own = hook.own_places.iter().any(|(place, _)| path.starts_with(place));
    let routing = match path.strip_prefix("/tmp") {
        _ if is_inside(&path, temporary) => Routing::Proceed(None),
        Ok(name) if !is_agents_own && Layout::of(policy)?.rule(&path).access == Access::Private => {
            let real: PathBuf = temporary.path.join(name);
            if !is_inside(&real, temporary) {
                return Ok(Routing::Proceed(None));
            }
            point_at(&real, &path, hook, temporary)
        }
        _ => return Ok(Routing::Proceed(None)),
    };
    // It is discarded with the session, so there is nothing to capture or to check.
    if matches!(routing, Routing::Proceed(_)) {
        (call.effect, call.reach) = (Effect::Nothing, Reach::Nothing);
    }
    Ok(routing)
}

fn point_at(real: &Path, named: &Path, hook: &HookInput, temporary: &TemporaryFolder) -> Routing {
    let (real_name, name) = (real.display(), named.display());
    match hook.redirectable.clone().filter(|_| temporary.is_mounted_at_tmp) {
        Some(input) => {
            let note = format!(
                "What commands call {name} is {real_name} outside the sandbox. Give Edit that name."
            );
            redirect(input, real, note)
        }
        None => {
            let hint = format!("this session's temporary files are elsewhere; use {real_name}");
            Routing::Refused(Denial::new(Operation::Read, name.to_string(), hint))
        }
    }
}
