use std::path::PathBuf;
use std::process::ExitCode;

use glassbox_model::Level;
use glassbox_sandbox::{Layout, Network, Policy, selftest};
use serde_json::json;

use crate::context;
use crate::failure::Outcome;
use crate::ui::receipt::section;
use crate::ui::text::safe;
use crate::ui::{self, DIM, field, say};

pub fn status(policy: &Policy, json: bool) -> Outcome {
    let enforced = selftest::enforcement(policy, &context::helper()?)?;
    let shown =
        |paths: &[PathBuf]| paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>();
    let hosts: Vec<_> = if let Network::Hosts(hosts) = &policy.network {
        hosts.iter().map(ToString::to_string).collect()
    } else {
        Vec::new()
    };
    let ports: Vec<_> =
        policy.ports.iter().map(|port| format!("{}:{}", port.outside, port.inside)).collect();
    if json {
        ui::json(&json!({
            "enforcement": enforced,
            "workspace": policy.workspace.root().to_string(),
            "workspace_writable": policy.workspace_writable,
            "allow_home": policy.allow_home,
            "read_paths": shown(&policy.read_paths),
            "write_paths": shown(&policy.write_paths),
            "deny_paths": shown(&policy.deny_paths),
            "network": policy.network == Network::Open,
            "allow_hosts": hosts,
            "ports": ports,
            "pass_env": policy.pass_env,
            "audit": policy.audit,
        }));
        return Ok(ExitCode::SUCCESS);
    }
    let level = if enforced.level == Level::Namespaces { "namespaces" } else { "no namespaces" };
    field("Enforced", format!("{level}, Landlock ABI {}, seccomp", enforced.landlock_abi));
    field(
        "Workspace",
        format!(
            "{}, {}",
            safe(policy.workspace.root()),
            if policy.workspace_writable { "writable" } else { "read-only" }
        ),
    );
    field(
        "Home",
        if policy.allow_home {
            "readable, apart from credentials and shell start-up files"
        } else {
            "hidden, apart from toolchains"
        },
    );
    field(
        "Network",
        match policy.network {
            Network::Open => "open".into(),
            _ if hosts.is_empty() => "closed".into(),
            _ => format!("only {}", hosts.join(", ")),
        },
    );
    field("Refusals", if policy.audit { "recorded" } else { "not recorded: sandbox.audit is off" });
    section("Also readable", shown(&policy.read_paths).iter().map(safe));
    section(
        "Also writable, and not captured for undo",
        shown(&policy.write_paths).iter().map(safe),
    );
    section("Denied", shown(&policy.deny_paths).iter().map(safe));
    section("Published ports", ports);
    section("Variables also passed", policy.pass_env.iter().map(safe));
    section("Protections that this machine cannot give", enforced.lacking);
    Ok(ExitCode::SUCCESS)
}

pub fn profile(policy: &Policy, json: bool) -> Outcome {
    let layout = Layout::of(policy)?;
    let rules = layout.rules.iter().map(
        |rule| json!({"path": rule.path.to_string(), "access": rule.access, "reason": rule.reason}),
    );
    if json {
        ui::json(&json!({"rules": rules.collect::<Vec<_>>()}));
        return Ok(ExitCode::SUCCESS);
    }
    say!("{DIM}The longest path that matches decides.{DIM:#}");
    for rule in rules {
        let [access, reason, path] =
            ["access", "reason", "path"].map(|key| safe(rule[key].as_str().unwrap_or_default()));
        say!("{access:<8} {DIM}{reason:<12}{DIM:#} {path}");
    }
    Ok(ExitCode::SUCCESS)
}
