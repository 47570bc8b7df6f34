//! Reads a project's `.glovebox.yml` as our own settings. `docs/reference/vm.md` has the differences.

use serde_json::{Map, Value as Yaml};

use crate::audience::{Assignment, Audience};
use crate::{Key, SettingsError, Value, key};

/// Those that mean the same under another name.
const RENAMED: [(&str, &Key); 17] = [
    ("scope", key::SCOPE),
    ("sandbox_image", key::IMAGE),
    ("sandbox_name", key::NAME),
    ("mount_workdir", key::MOUNT_WORKSPACE),
    ("user", key::USER),
    ("secrets", key::SECRETS),
    ("on_secret_violation", key::ON_SECRET_VIOLATION),
    ("tls_intercept", key::TLS_INTERCEPT),
    ("tls_intercept_port", key::TLS_PORTS),
    ("tls_bypass", key::TLS_BYPASS),
    ("trust_host_cas", key::TRUST_HOST_CAS),
    ("auto_recreate", key::AUTO_RECREATE),
    ("git_user_name", key::GIT_NAME),
    ("git_user_email", key::GIT_EMAIL),
    ("git_user_autodetect", key::HOST_GIT_IDENTITY),
    ("git_token_autodetect", key::GITHUB_TOKEN),
    ("github_hosts", key::GITHUB_HOSTS),
];
const DEV_PRESETS: &str = "npm, pip, cargo, go, apt, github";

type Block = Map<String, Yaml>;

pub fn read(text: &str) -> Result<Vec<Assignment>, SettingsError> {
    let file: Yaml = serde_saphyr::from_str(text).map_err(|error| {
        SettingsError::Malformed(glassbox_model::text::first_line(&error.to_string()).into())
    })?;
    if file.is_null() {
        return Ok(Vec::new());
    } else if !file.is_object() {
        return Err(SettingsError::Malformed("it is not a mapping of keys to values".into()));
    }
    let defaults = file.get("defaults").unwrap_or(&file["default"]);
    let types = file["agents"].as_object().cloned().unwrap_or_default();
    // There a list replaces the one below it, so each audience is worked out whole.
    let mut audiences = vec![
        (Audience::Main, vec![&defaults["main"], &file["main"]]),
        (Audience::Subagents { except: types.keys().cloned().collect() }, vec![]),
    ];
    audiences.extend(types.iter().map(|(name, own)| (Audience::OfType(name.clone()), vec![own])));
    let everyones = |key, value| Assignment { key, value, audience: Audience::Everyone };
    let mut found = vec![
        everyones(key::ENABLED, Value::Switch(true)),
        everyones(key::BACKEND, Value::Text("vm".into())),
    ];
    for (audience, own) in audiences {
        let blocks =
            [defaults, &defaults["agents"]].into_iter().chain(own).filter_map(Yaml::as_object);
        let merged = blocks.flatten().filter(|(_, it)| it.is_array() || !spelled(it).is_empty());
        let merged = merged.map(|(name, value)| (name.clone(), value.clone())).collect();
        for (key, text) in translate(&merged, &spelled(&file["presets"])) {
            found.push(Assignment { key, value: key.parse(&text)?, audience: audience.clone() });
        }
    }
    Ok(found)
}

/// As it would be typed on a command line.
fn spelled(value: &Yaml) -> String {
    match value {
        Yaml::Null | Yaml::Object(_) => String::new(),
        Yaml::String(text) => text.trim().into(),
        Yaml::Array(items) => items.iter().map(spelled).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

fn translate(block: &Block, presets: &str) -> Vec<(&'static Key, String)> {
    let get = |name: &str| block.get(name).map(spelled);
    let (mut presets, mut found): (Vec<_>, Vec<(_, String)>) =
        (presets.split(',').map(str::trim).collect(), Vec::new());
    if let Some(dev) = presets.iter_mut().find(|name| **name == "dev") {
        *dev = DEV_PRESETS;
        found.extend([(key::SCOPE, "directory".into()), (key::AUTO_RECREATE, "true".into())]);
    }
    let presets = presets.join(",");
    found.extend(RENAMED.iter().filter_map(|(name, key)| Some((*key, get(name)?))));
    found.extend(get("ports").map(|ports| (key::PORTS, ports.replace("/tcp", ""))));
    let names = get("pass_env").filter(|names| !names.eq_ignore_ascii_case("none"));
    found.extend(names.map(|names| {
        (key::PASS_ENV, if names.eq_ignore_ascii_case("all") { "*".into() } else { names })
    }));
    let network = get("network").map(|network| network.to_lowercase());
    let network = network.as_deref().map(|word| match word {
        "" | "false" | "off" | "no" | "none" => "disabled",
        "true" | "on" | "yes" => "enabled",
        other => other,
    });
    match network {
        Some("disabled") => found.push((key::NETWORK, "false".into())),
        Some("enabled") if presets.is_empty() => found.push((key::NETWORK, "true".into())),
        None | Some("enabled") => {}
        Some(hosts) => {
            found.extend([(key::NETWORK, "false".into()), (key::ALLOW_HOSTS, hosts.into())])
        }
    }
    if !presets.is_empty() && network != Some("disabled") {
        found.push((key::PRESETS, presets));
    }
    if let Some(token) = get("github_token") {
        // A token that is written out is not repeated. It is refused when a command would use it.
        let source = if token.starts_with('$') { &token } else { "…" };
        let hosts = get("github_hosts")
            .filter(|hosts| !hosts.is_empty())
            .unwrap_or(crate::GITHUB_HOSTS.join(","));
        found.extend(
            hosts
                .split(',')
                .map(|host| (key::SECRETS, format!("GH_TOKEN={source}@{}", host.trim()))),
        );
    }
    found
}
