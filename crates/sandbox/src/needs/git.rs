//! What fetching, pushing and signing will need.

use std::path::PathBuf;

use super::{Needs, host_of};
use crate::host_tools::HostTools;
use crate::{Grant, Policy};

pub fn add_needs(needs: &mut Needs, policy: &Policy) {
    let tools = HostTools::new(policy);
    // These only read settings, and run none of them.
    let git = |arguments: &[&str]| {
        let arguments = [&["-c", "safe.directory=*"], arguments].concat();
        tools.ask("git", &arguments, policy.workspace.root()).unwrap_or_default()
    };
    for line in git(&["remote", "--verbose"]).lines() {
        let mut words = line.split_whitespace();
        let Some((name, url)) = words.next().zip(words.next()) else { continue };
        let Some(host) = host_of(url) else {
            let folder = policy.workspace.expand(url.trim_start_matches("file://")).canonicalize();
            let is_bare = |it: &PathBuf| {
                it.join("objects").is_dir() && !it.ends_with(".git") && !policy.could_write(it)
            };
            if let Some(grant) = folder
                .ok()
                .filter(is_bare)
                .map(|it| Grant::write(&it))
                .filter(Grant::can_be_offered)
            {
                needs.add(grant, format!("for the remote {name}"));
            }
            continue;
        };
        needs.add_host(&host, format!("for the remote {name}"), policy);
        let is_ssh = url.split_once("://").is_none_or(|(scheme, _)| scheme.ends_with("ssh"));
        if is_ssh && needs.has(&Grant::Host(host.to_string())) {
            needs.add(Grant::Preset("ssh-agent".into()), format!("to log in to the remote {name}"));
        }
    }
    // Husky sets `core.hooksPath` when it is first installed, which no confined command may do.
    if policy.workspace.root().join(".husky").is_dir()
        && git(&["config", "--get", "core.hooksPath"]).is_empty()
    {
        needs.pass_over("husky's hooks are not installed yet. Run `npm install` once yourself. If an agent runs it first, `glassbox accept` installs them".into());
    }
    let is_on = |key: &str| git(&["config", "--type=bool", "--get", key]).trim() == "true";
    if let Some(key) = ["commit.gpgsign", "tag.gpgsign"].into_iter().find(|key| is_on(key)) {
        let is_ssh = git(&["config", "--get", "gpg.format"]).trim() == "ssh";
        let preset = if is_ssh { "ssh-agent" } else { "gpg-agent" };
        needs.add(Grant::Preset(preset.into()), format!("to sign, since {key} is on"));
    }
}
