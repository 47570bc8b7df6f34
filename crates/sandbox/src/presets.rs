//! The built-in presets. Those for package managers ask the installed tool which registry it uses,
//! so mirrors work. They ask from outside the workspace, where no project file has a say.

use std::collections::BTreeSet;
use std::fs;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::Path;

use glassbox_model::{Denial, Details, Process};
use glassbox_sys::durable;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::host_tools::HostTools;
use crate::key_agents::{self, Gpg};
use crate::layout::tool_settings;
use crate::network::is_public;
use crate::registry_cache::RegistryCache;
use crate::{Grant, HostRule, Network, Policy, SandboxError, environment, tool_files};

pub const NAMES: [&str; 11] = [
    "apt",
    "cargo",
    "github",
    "github-read",
    "go",
    "gpg-agent",
    "gradle",
    "maven",
    "npm",
    "pip",
    "ssh-agent",
];

const LARGEST_CARGO_FILE: u64 = 1 << 20;

/// The programs that each preset opens a registry for.
const PACKAGE_MANAGERS: [(&str, &[&str]); 7] = [
    ("apt", &["apt", "apt-get"]),
    ("cargo", &["cargo"]),
    ("go", &["go"]),
    ("gradle", &["gradle", "gradlew"]),
    ("maven", &["mvn", "mvnw"]),
    ("npm", &["npm", "npx", "pnpm", "yarn", "bun"]),
    ("pip", &["pip", "pip3", "pipx", "uv", "uvx"]),
];

/// Git fetches with a POST. GraphQL is left out, since its POSTs can write.
const GITHUB_READ: [&str; 5] = [
    "GET github.com:443/**",
    "POST github.com:443/*/*/git-upload-pack",
    "GET api.github.com:443/**",
    "GET codeload.github.com:443/**",
    "GET *.githubusercontent.com:443/**",
];

const PYPI: &str = "https://pypi.org/simple https://files.pythonhosted.org";
const CRATES_IO: &str = "https://index.crates.io https://static.crates.io";
const MAVEN_CENTRAL: &str = "https://repo.maven.apache.org";
const GRADLE: &str = "https://services.gradle.org https://plugins.gradle.org \
    https://plugins-artifacts.gradle.org https://repo.maven.apache.org";

/// Prints pip's indexes, and the host from which its default index serves files.
const ASK_PIP: &str = "
from pip._internal.commands import create_command
from pip._internal.models.index import PyPI
options, _ = create_command('download').parse_args([])
print(options.index_url, *options.extra_index_urls)
if options.index_url == PyPI.simple_url: print('https://' + PyPI.file_storage_domain)";

/// The presets of the package managers that a step ran, if it was refused a host that a setting
/// could open. It goes by programs, since a registry may be a mirror on any host.
pub fn suggested_for(details: &Details) -> Vec<&'static str> {
    let could_be_opened =
        |denial: &Denial| matches!(Grant::of_hint(&denial.hint), Some(Grant::Host(_)));
    if !details.denied.iter().flatten().any(could_be_opened) {
        return Vec::new();
    }
    let programs: Vec<_> = details.processes.iter().flatten().filter_map(program_name).collect();
    PACKAGE_MANAGERS
        .into_iter()
        .filter(|(_, managers)| managers.iter().any(|manager| programs.contains(manager)))
        .map(|(preset, _)| preset)
        .collect()
}

/// The host to which a step's `git push` spoke HTTP, and so will have wanted a login.
pub fn pushed_to(details: &Details) -> Option<HostRule> {
    let mut all = details.processes.iter().flatten();
    let is_push =
        |it: &Process| program_name(it) == Some("git") && it.argv.iter().any(|word| word == "push");
    let is_helper =
        |it: &&Process| program_name(it).is_some_and(|name| name.starts_with("git-remote-http"));
    all.any(is_push).then(|| HostRule::of_url(all.find(is_helper)?.argv.last()?))?
}

/// For `python -m MODULE`, the module.
pub(crate) fn program_name(process: &Process) -> Option<&str> {
    match process.argv.as_slice() {
        [_, flag, module, ..] if flag == "-m" => Some(module.as_str()),
        argv => argv.first()?.rsplit('/').next(),
    }
}

/// Which hosts the package managers' presets would open.
pub struct Registries(Vec<(&'static str, Vec<String>)>);

impl Registries {
    /// It runs each package manager that is installed.
    pub fn find(policy: &Policy) -> Self {
        std::thread::scope(|scope| {
            let asking = PACKAGE_MANAGERS.map(|(preset, _)| {
                scope.spawn(move || (preset, authorities(&registries(preset, policy).0)))
            });
            Self(asking.into_iter().filter_map(|thread| thread.join().ok()).collect())
        })
    }

    /// The preset that opens `wanted`, with all its hosts. `command` settles a tie.
    pub fn preset_for(
        &self,
        wanted: &HostRule,
        command: &str,
    ) -> Option<(&'static str, &[String])> {
        let is_named = |preset: &str| {
            let mut all = PACKAGE_MANAGERS.iter().filter(|(name, _)| *name == preset);
            all.any(|(_, programs)| programs.iter().any(|program| command.contains(program)))
        };
        let opening = self.0.iter().filter(|(_, hosts)| hosts.contains(&wanted.to_string()));
        let (preset, hosts) = opening.max_by_key(|(preset, _)| is_named(preset))?;
        Some((preset, hosts))
    }
}

pub fn apply(name: &'static str, policy: &mut Policy) -> Result<(), SandboxError> {
    match name {
        "github" => {
            let hosts = ["github.com", "*.github.com", "*.githubusercontent.com"];
            allow(policy, hosts.map(|host| format!("{host}:443")))
        }
        "github-read" => {
            policy.requests.extend(GITHUB_READ.iter().flat_map(|rule| rule.parse()));
            Ok(())
        }
        "gpg-agent" => {
            policy.key_agents.gpg = Gpg::find(&HostTools::new(policy));
            let is_missing = policy.key_agents.gpg.is_none();
            pass_over_if(is_missing, name, "gpg has no secret key, or is not installed", policy)
        }
        "ssh-agent" => {
            policy.key_agents.ssh = key_agents::ssh_socket();
            let is_missing = policy.key_agents.ssh.is_none();
            pass_over_if(is_missing, name, "$SSH_AUTH_SOCK names no agent", policy)
        }
        _ => open_registries(name, policy),
    }
}

/// What a package manager's preset adds to a policy.
#[derive(Serialize, Deserialize)]
struct Opening {
    variables: Vec<(String, String)>,
    /// Each as `HOST:PORT`, with its private addresses if it could be looked up.
    hosts: Vec<(String, Option<Vec<SocketAddr>>)>,
}

impl Opening {
    fn of(name: &str, policy: &Policy) -> Option<Self> {
        let cache = policy.secrets.vault.as_ref().map(|vault| RegistryCache::of(name, vault));
        if let Some(known) = cache.as_ref().and_then(RegistryCache::read) {
            return Some(known);
        }
        let (urls, variables) = registries(name, policy);
        let first = urls.first()?;
        let with_addresses = |host: String| (host.clone(), private_addresses(&host));
        let opening = Self {
            variables: variables.iter().map(|it| (it.to_string(), first.to_string())).collect(),
            hosts: authorities(&urls).into_iter().map(with_addresses).collect(),
        };
        cache.inspect(|cache| cache.write(&opening));
        Some(opening)
    }
}

/// A company's mirror has a private address, which a name alone does not open.
fn private_addresses(host: &str) -> Option<Vec<SocketAddr>> {
    Some(host.to_socket_addrs().ok()?.filter(|address| !is_public(address.ip())).collect())
}

fn open_registries(name: &str, policy: &mut Policy) -> Result<(), SandboxError> {
    let Some(Opening { variables, hosts }) = Opening::of(name, policy) else {
        return pass_over_if(
            true,
            name,
            "its tool names no registry; is that installed, and does it answer in time?",
            policy,
        );
    };
    policy.registry_variables.extend(variables);
    for (host, addresses) in hosts {
        let addresses = addresses.or_else(|| private_addresses(&host)).unwrap_or_default();
        allow(policy, addresses.iter().map(ToString::to_string).chain([host]))?;
    }
    Ok(())
}

/// A package manager's registries, and the variables that point it at the first of them.
fn registries(name: &str, policy: &Policy) -> (Vec<Url>, &'static [&'static str]) {
    let tools = HostTools::new(policy);
    let ask = |program, arguments: &[&str]| tools.ask(program, arguments, Path::new("/"));
    let (answer, variables): (_, &[&str]) = match name {
        "npm" => (
            ask(
                "npm",
                &["config", "get", "registry", "--logs-dir=/dev/null", "--no-update-notifier"],
            ),
            &["npm_config_registry"],
        ),
        "pip" => {
            let pips = ask("python3", &["-c", ASK_PIP]).unwrap_or(PYPI.into());
            // It reads none of pip's settings.
            let uvs = uv_indexes(policy).or(tools.find("uv").map(|_| PYPI.into()));
            (Some(format!("{pips} {}", uvs.unwrap_or_default())), &["PIP_INDEX_URL"])
        }
        "maven" => (Some(maven_repositories()), &[]),
        "gradle" => (Some(GRADLE.into()), &[]),
        "go" => (ask("go", &["env", "GOPROXY"]), &["GOPROXY"]),
        "cargo" => (cargo_registries(), &[]),
        "apt" => {
            (ask("apt-get", &["indextargets", "--no-release-info", "--format", "$(REPO_URI)"]), &[])
        }
        _ => (None, &[]),
    };
    let words = answer.iter().flat_map(|text| text.split([' ', '\n', ',', '|', '"', '\'']));
    (words.filter_map(registry_url).collect(), variables)
}

/// Each as `HOST:PORT`, once.
fn authorities(urls: &[Url]) -> Vec<String> {
    let mut all = BTreeSet::new();
    for url in urls {
        let (host, port) = (url.host_str().unwrap_or_default(), url.port_or_known_default());
        all.insert(format!("{host}:{}", port.unwrap_or(443)));
        // Yarn's own name for the same registry.
        all.extend((host == "registry.npmjs.org").then(|| "registry.yarnpkg.com:443".into()));
    }
    all.into_iter().collect()
}

/// A preset only opens things, so a command is no less safe without it.
fn pass_over_if(
    is_missing: bool,
    name: &str,
    why: &str,
    policy: &mut Policy,
) -> Result<(), SandboxError> {
    if is_missing {
        policy.warnings.push(format!("the preset `{name}` opens nothing: {why}"));
    }
    Ok(())
}

/// Text that holds the URLs of the indexes that the person has named for uv.
fn uv_indexes(policy: &Policy) -> Option<String> {
    let variables = ["UV_DEFAULT_INDEX", "UV_INDEX_URL"].into_iter().flat_map(std::env::var);
    let all: Vec<_> =
        variables.chain(tool_files::registry_settings("config/uv/uv.toml", policy)).collect();
    Some(all.join(" ")).filter(|text| text.contains("://"))
}

fn maven_repositories() -> String {
    let file = glassbox_model::home_dir().unwrap_or_default().join(".m2/settings.xml");
    let settings = tool_settings::read(&file).unwrap_or_default();
    let Ok(document) = roxmltree::Document::parse(&settings) else { return MAVEN_CENTRAL.into() };
    let texts = |name: &'static str| {
        document.descendants().filter(move |it| it.has_tag_name(name)).filter_map(|it| it.text())
    };
    let replaces_central = |pattern: &str| ["*", "external:*", "central"].contains(&pattern.trim());
    let is_mirrored = texts("mirrorOf").flat_map(|list| list.split(',')).any(replaces_central);
    texts("url").chain((!is_mirrored).then_some(MAVEN_CENTRAL)).collect::<Vec<_>>().join(" ")
}

fn allow(policy: &mut Policy, hosts: impl IntoIterator<Item = String>) -> Result<(), SandboxError> {
    let Network::Hosts(rules) = &mut policy.network else { return Ok(()) };
    for rule in
        hosts.into_iter().map(|host| host.parse::<HostRule>()).collect::<Result<Vec<_>, _>>()?
    {
        if !rules.contains(&rule) {
            rules.push(rule);
        }
    }
    Ok(())
}

/// Stable cargo has no command that tells. Its settings name any mirror, and its cache names each
/// index that it has used, with the place that index downloads from.
fn cargo_registries() -> Option<String> {
    let home = environment::cargo_home()?;
    let read = |file: &Path| durable::read_at_most(file, LARGEST_CARGO_FILE);
    let settings = read(&home.join("config.toml")).unwrap_or_default();
    let settings = String::from_utf8_lossy(&settings);
    let is_source =
        |line: &&str| ["registry", "index"].iter().any(|key| line.trim_start().starts_with(key));
    let mut urls: Vec<_> = settings
        .lines()
        .filter(is_source)
        .filter_map(|line| Some(line.split(['"', '\'']).nth(1)?.to_owned()))
        .collect();
    for index in fs::read_dir(home.join("registry/index")).into_iter().flatten().flatten() {
        let Ok(text) = read(&index.path().join("config.json")) else { continue };
        urls.extend(
            index
                .file_name()
                .to_string_lossy()
                .rsplit_once('-')
                .map(|(host, _)| format!("https://{host}")),
        );
        urls.extend(
            serde_json::from_slice::<serde_json::Value>(&text)
                .ok()
                .and_then(|json| Some(json["dl"].as_str()?.to_owned())),
        );
    }
    Some(if urls.is_empty() { CRATES_IO.into() } else { urls.join(" ") })
}

/// Without its login. `None` for any word that is not the URL of a web server.
fn registry_url(word: &str) -> Option<Url> {
    let mut url = Url::parse(word.trim_start_matches("sparse+")).ok()?;
    url.set_username("").and(url.set_password(None)).ok()?;
    ["http", "https"].contains(&url.scheme()).then_some(url)
}
