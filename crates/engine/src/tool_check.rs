//! The policy as a check on the tools that an agent carries out itself, outside the sandbox.

use std::path::{Path, PathBuf};

use glassbox_model::{AbsPath, Denial, Operation, resolve_existing_part};
use glassbox_protocol::{Call, Edit, Effect, Reach};
use glassbox_sandbox::{
    Access, HostRule, Layout, Network, Policy, Reason, final_denial, protected,
};

use crate::Result;

pub struct ToolCheck<'c> {
    pub policy: &'c Policy,
    /// The agent's own folders, such as its plans, which its tools may use and its commands may not.
    pub agents_places: &'c [(PathBuf, Access)],
    pub checks_fetches: bool,
    /// A protected file, to which the person has accepted this call's change.
    pub accepted: Option<&'c Path>,
}

impl ToolCheck<'_> {
    /// Why the call may not go ahead, if it may not.
    pub fn check(&self, call: &Call) -> Result<Option<Denial>> {
        let layout = || Layout::of(self.policy);
        Ok(match (&call.reach, &call.effect) {
            (Reach::Unbounded, _) => Some(Denial::new(
                Operation::Exec,
                &call.tool,
                "this call can be neither confined nor checked; use a shell command instead",
            )),
            (Reach::Reads(path), _) => self.read(&layout()?, path),
            (Reach::Searches(folder), _) => {
                let layout = layout()?;
                self.read(&layout, folder).or_else(|| self.search(&layout, folder))
            }
            (Reach::Touches(paths), _) => {
                let layout = layout()?;
                paths.iter().find_map(|path| {
                    self.read(&layout, path)
                        .or_else(|| self.search(&layout, path))
                        .or_else(|| self.write(&layout, path, None))
                })
            }
            (Reach::Fetches(urls), _) => self.fetch(call, urls),
            (_, Effect::Files(paths)) => {
                let layout = layout()?;
                paths.iter().find_map(|path| self.write(&layout, path, call.edit.as_ref()))
            }
            _ => None,
        })
    }

    fn fetch(&self, call: &Call, urls: &[String]) -> Option<Denial> {
        let (network, mut hosts) =
            (&self.policy.network, urls.iter().filter_map(|it| HostRule::of_url(it)));
        if let Some(host) = hosts.find(|host| self.policy.denies_host(host)) {
            return Some(final_denial(host.to_string()));
        } else if !self.checks_fetches {
            return None;
        } else if urls.is_empty() || urls.iter().any(|url| HostRule::of_url(url).is_none()) {
            let tool = &call.tool;
            let hint = "its hosts cannot be told from this call; give each address as a plain URL";
            return (*network != Network::Open)
                .then(|| Denial::new(Operation::Network, tool, hint));
        }
        urls.iter().find_map(|url| network.refuses_url(url))
    }

    fn is_agents_own(&self, layout: &Layout, resolved: &Path, access: Access) -> bool {
        let opens = |(place, granted): &(PathBuf, Access)| {
            *granted >= access && resolved.starts_with(resolve_existing_part(place))
        };
        !matches!(
            layout.rule(resolved).reason,
            Reason::Denied | Reason::Ours | Reason::Workspace | Reason::Protected
        ) && self.agents_places.iter().any(opens)
    }

    fn read(&self, layout: &Layout, path: &Path) -> Option<Denial> {
        // Through these, the agent would read its own environment and the files that it has open.
        if readings(path).any(|path| path.starts_with("/proc")) || path.starts_with("/dev") {
            return Some(refusal(
                Operation::Read,
                path,
                "it shows the agent's own process; read it with a command instead",
            ));
        }
        let is_closed = |resolved: &PathBuf| {
            layout.rule(resolved).access < Access::Read
                && !self.is_agents_own(layout, resolved, Access::Read)
        };
        readings(path).find(is_closed).map(|resolved| layout.refusal(&resolved, Operation::Read))
    }

    /// A search outside the sandbox would not stop at what is closed further down.
    fn search(&self, layout: &Layout, folder: &Path) -> Option<Denial> {
        readings(folder).find_map(|resolved| {
            let closed = layout.rules_under(&resolved).find(|rule| rule.access < Access::Read)?;
            let hint = format!(
                "it holds {}, which is closed; search a folder that does not, or with a command",
                closed.path
            );
            Some(refusal(Operation::Read, &resolved, &hint))
        })
    }

    fn write(&self, layout: &Layout, path: &Path, edit: Option<&Edit>) -> Option<Denial> {
        // A protected name that is a link is as good as its target.
        let entry = path
            .parent()
            .zip(path.file_name())
            .map(|(folder, name)| resolve_existing_part(folder).join(name));
        let is_accepted = |path: &Path| self.accepted == Some(path);
        let is_protected = |path: &PathBuf| {
            !is_accepted(path) && !layout.protected.allows_edit(path, |old| edit?.applied_to(old))
        };
        if let Some(protected) = readings(path).chain(entry).find(is_protected) {
            return Some(refusal(Operation::Write, &protected, protected::HINT));
        }
        readings(path).find_map(|resolved| {
            let rule = layout.rule(&resolved);
            if self.policy.denies(&resolved) {
                Some(refusal(Operation::Write, &resolved, "it is closed by sandbox.deny_paths"))
            } else {
                (rule.access < Access::Write
                    && !(rule.reason == Reason::Protected && is_accepted(&resolved))
                    && !self.is_agents_own(layout, &resolved, Access::Write))
                .then(|| layout.refusal(&resolved, Operation::Write))
            }
        })
    }
}

/// Where a path leads. A tool may drop `link/..` before it opens the path, where the kernel would
/// follow the link, so both readings have to be allowed.
pub(crate) fn readings(path: &Path) -> impl Iterator<Item = PathBuf> {
    let tidied = path.components().fold(PathBuf::new(), |mut tidied, part| {
        if part == std::path::Component::ParentDir {
            tidied.pop();
        } else {
            tidied.push(part);
        }
        tidied
    });
    [resolve_existing_part(path), resolve_existing_part(&tidied)].into_iter()
}

fn refusal(operation: Operation, path: &Path, hint: &str) -> Denial {
    Denial::new(operation, AbsPath(path.into()).to_string(), hint)
}
