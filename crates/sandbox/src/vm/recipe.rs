//! A policy as the arguments of `msb create`.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use glassbox_model::home_dir;
use glassbox_sys::process::{group_id, user_id};

use super::mounts::{Mounts, spelled};
use super::record::Recipe;
use super::{Image, Vm};
use crate::network::api_denial;
use crate::{HostRule, Network, Policy, SandboxError};

pub const IMAGE: &str = "image";
/// No machine runs on for long after its agent, even one whose clean-up never came.
const IDLE_LIMIT: Duration = Duration::from_secs(10 * 60);

fn repeated(flag: &str, values: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    values.into_iter().map(|value| format!("{flag}={}", value.to_string())).collect()
}

pub fn of(policy: &Policy, vm: &Vm, mounts: &Mounts) -> Result<Recipe, SandboxError> {
    let refuse = |why: &str| Err(SandboxError::Unenforceable(why.into()));
    if policy.allow_home {
        return refuse("a VM does not get the home folder; grant parts with sandbox.read_paths");
    } else if policy.spans_steps {
        return refuse("this agent has to be confined whole, which takes the native backend");
    }
    let idle = glassbox_sys::fault::shortened(IDLE_LIMIT).as_secs().max(1);
    let ports =
        policy.ports.iter().map(|port| format!("127.0.0.1:{}:{}", port.outside, port.inside));
    let groups = [
        (IMAGE, vec![image(policy, &vm.image)?]),
        // Restricted, the guest's root cannot unmount a guard.
        (
            "base",
            vec![
                "--security=restricted".into(),
                "--log-level=warn".into(),
                format!("--idle-timeout={idle}s"),
            ],
        ),
        ("CPUs", repeated("--cpus", [vm.cpus])),
        ("memory", repeated("--memory", [format!("{}M", vm.memory >> 20)])),
        ("user", repeated("--user", [user(vm)])),
        ("mounts", mounts.sharing_arguments()?),
        ("network", network(policy)?),
        ("ports", repeated("--port", ports)),
        ("secrets", secrets(vm)),
        ("TLS", tls(vm)?),
    ];
    Ok(groups.into_iter().map(|(name, arguments)| (name.into(), arguments)).collect())
}

pub fn user(vm: &Vm) -> String {
    vm.user.clone().unwrap_or_else(|| format!("{}:{}", user_id(), group_id()))
}

fn image(policy: &Policy, image: &Image) -> Result<String, SandboxError> {
    let bad = |expected| Err(SandboxError::BadSetting(image.to_string(), expected));
    let folder = match image {
        Image::Named(name) if name.starts_with('-') => return bad("the name of an image"),
        Image::Named(name) => return Ok(name.clone()),
        Image::RootFolder(folder) => folder,
    };
    let Some(folder) = folder.canonicalize().ok().filter(|folder| folder.is_dir()) else {
        return bad("a folder");
    };
    // The guest writes to its root folder in place.
    let mut precious = policy.ours.iter().cloned().chain(home_dir());
    if precious.any(|path| glassbox_model::resolve_existing_part(&path).starts_with(&folder))
        || policy.workspace.root().starts_with(&folder)
    {
        return bad("a root folder apart from the home folder and the workspace");
    }
    spelled(&folder).map(String::from)
}

fn network(policy: &Policy) -> Result<Vec<String>, SandboxError> {
    let ingress = policy.ports.iter().map(|port| format!("allow:ingress@any:tcp:{}", port.inside));
    if !policy.requests.is_empty() || !policy.secrets.git_logins.is_empty() {
        let why = "a VM's traffic does not pass our proxy, which request rules and git logins need";
        return Err(SandboxError::Unenforceable(why.into()));
    }
    let Network::Hosts(hosts) = &policy.network else {
        // Not the host's loopback, where Glassbox's own API may be.
        return Ok(vec!["--net=public,private".into(), "--no-dns-rebind-protection".into()]);
    };
    let is_partly_denied = |rule: &&HostRule| {
        let any_port = |rule: &HostRule| HostRule { port: None, ..rule.clone() };
        policy
            .deny_hosts
            .iter()
            .map(any_port)
            .any(|denied| any_port(rule).includes(&denied) || denied.includes(&any_port(rule)))
    };
    if let Some(rule) = hosts.iter().find(is_partly_denied) {
        let why = format!("a VM cannot be allowed {rule} and denied a part of that");
        return Err(SandboxError::Unenforceable(why));
    }
    let mut rules = Vec::new();
    // The first rule that matches decides.
    let (wild, exact): (Vec<_>, Vec<_>) = hosts.iter().partition(|rule| rule.host.starts_with('*'));
    for rule in exact.into_iter().chain(wild) {
        let ports = rule.port.map_or(":tcp".into(), |port| format!(":tcp:{port}"));
        // To msb, `*.example.com` covers `example.com` too.
        if let Some(apex) = rule.host.strip_prefix("*.")
            && !policy.network.allows_name(apex, rule.port.unwrap_or(0))
        {
            rules.push(format!("deny@domain={apex}{ports}"));
        }
        rules.push(format!("allow@{}{ports}", target(rule)?));
    }
    let mut arguments = vec!["--no-net".into()];
    // Strictly, a name is allowed only where msb may read the traffic.
    arguments.extend((!hosts.is_empty()).then(|| "--net-strict=false".into()));
    arguments.extend(repeated("--net-rule", rules.into_iter().chain(ingress)));
    Ok(arguments)
}

fn target(rule: &HostRule) -> Result<String, SandboxError> {
    let address = rule.host.parse::<IpAddr>().ok();
    if rule.host == "localhost" || address.is_some_and(|ip| ip.is_loopback()) {
        let is_api = |port| api_denial(SocketAddr::from(([127, 0, 0, 1], port))).is_some();
        return match rule.port {
            Some(port) if !is_api(port) => Ok("host".into()),
            _ => Err(SandboxError::Unenforceable(format!(
                "{rule} would let a VM reach Glassbox's own API; name another port of the host"
            ))),
        };
    }
    Ok(match address {
        Some(IpAddr::V6(ip)) => format!("[{ip}]"),
        Some(ip) => ip.to_string(),
        None if rule.host.starts_with('*') => rule.host.clone(),
        // Or a host called `public` would be a keyword.
        None => format!("domain={}", rule.host),
    })
}

fn secrets(vm: &Vm) -> Vec<String> {
    let mut hosts = BTreeMap::<_, Vec<_>>::new();
    for secret in &vm.secrets {
        // msb binds to a name alone. The network's rules decide on ports.
        hosts.entry(&secret.name).or_default().extend(secret.rules().map(|rule| rule.host));
    }
    let bindings = hosts.iter().map(|(name, hosts)| format!("{name}@{}", hosts.join(",")));
    let action = (!hosts.is_empty()).then_some(&vm.on_secret_violation);
    [repeated("--secret", bindings), repeated("--secret-violation-action", action)].concat()
}

fn tls(vm: &Vm) -> Result<Vec<String>, SandboxError> {
    let tls = &vm.tls;
    let has_options =
        !(tls.ports.is_empty() && tls.bypass.is_empty() && tls.upstream_cas.is_empty());
    let intercepts = tls.intercept || !vm.secrets.is_empty();
    if has_options && !intercepts {
        let why = "TLS ports, bypasses and CAs need sandbox.tls_intercept, or a secret";
        return Err(SandboxError::Unenforceable(why.into()));
    }
    let switches = [(intercepts, "--tls-intercept"), (tls.trust_host_cas, "--trust-host-cas")];
    let cas = tls.upstream_cas.iter().map(|file| spelled(file)).collect::<Result<Vec<_>, _>>()?;
    Ok([
        switches.iter().filter(|(is_on, _)| *is_on).map(|(_, flag)| flag.to_string()).collect(),
        repeated("--tls-intercept-port", &tls.ports),
        repeated("--tls-bypass", &tls.bypass),
        repeated("--tls-upstream-ca-cert", cas),
    ]
    .concat())
}
