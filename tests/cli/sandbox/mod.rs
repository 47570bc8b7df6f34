//! The conformance suite. Each test runs at both levels, as root and as an ordinary user, states
//! what each level gives, and shows that whatever is refused works unconfined. Two of the four
//! runs are under the restrictions of another place: root's with namespaces under WSL2's, and the
//! ordinary user's without them under Docker's.

mod authorship;
mod caches;
mod commands;
mod commits;
mod cover;
mod doors;
mod files;
mod grants;
mod guarding;
mod hints;
mod hooks;
mod keys;
mod names;
mod network;
mod ordinary;
mod places;
mod ports;
mod protected;
mod repositories;
mod seatbelt;
mod secrets;
mod secrets_in_git;
mod servers;
mod sessions;
mod toolchains;

use std::sync::LazyLock;

use serde_json::Value;

use crate::world::{Run, World, has_program, is_root, needs};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    Namespaces,
    Landlock,
}

/// Runs its arguments in a user namespace that may have no children, as on Ubuntu or in Docker.
const REFUSE_NAMESPACES: &str = r#"echo 0 > /proc/sys/user/max_user_namespaces; exec setpriv --inh-caps=-all --ambient-caps=-all "$@""#;

/// What `sandbox status` finds on this machine as it is.
static NATIVE: LazyLock<Value> = LazyLock::new(|| {
    let status = World::ordinary().glassbox("sandbox status --json");
    if status.status.success() { status.json()["enforcement"].clone() } else { Value::Null }
});

pub fn can_confine() -> bool {
    needs(!NATIVE.is_null(), "user namespaces or Landlock")
}

fn is_traced() -> bool {
    NATIVE["lacking"].to_string().contains("ptrace")
}

pub fn landlock_abi() -> u64 {
    NATIVE["landlock_abi"].as_u64().unwrap_or(0)
}

fn world_at(level: Level, as_root: bool) -> Option<World> {
    let has_namespaces = NATIVE["level"] == "namespaces";
    let is_possible = (!as_root || needs(is_root(), "root"))
        && match level {
            Level::Namespaces => needs(has_namespaces, "user namespaces"),
            Level::Landlock => needs(landlock_abi() > 0 && !is_traced(), "Landlock and a listener"),
        };
    let mut world = is_possible.then(|| if as_root { World::new() } else { World::ordinary() })?;
    let can_imitate = has_namespaces && has_program("python3") && !is_traced();
    if can_imitate && level == Level::Namespaces && as_root && cfg!(target_arch = "x86_64") {
        world.imitate("wsl");
    } else if can_imitate && level == Level::Landlock && !as_root {
        world.imitate("docker");
    } else if level == Level::Landlock && has_namespaces {
        world.wrapper =
            ["unshare", "--map-current-user", "--keep-caps", "sh", "-ec", REFUSE_NAMESPACES, "-"]
                .map(String::from)
                .into();
    }
    Some(world)
}

/// On Linux. `seatbelt` has the same checks for macOS.
pub fn everywhere(test: impl Fn(&mut World, Level)) {
    if !cfg!(target_os = "linux") {
        return;
    }
    for (level, as_root) in [Level::Namespaces, Level::Landlock]
        .into_iter()
        .flat_map(|level| [(level, true), (level, false)])
    {
        if let Some(mut world) = world_at(level, as_root) {
            eprintln!(
                "at the level {level:?}, as {}",
                if as_root { "root" } else { "an ordinary user" }
            );
            test(&mut world, level);
        }
    }
}

impl World {
    /// Runs Glassbox under the restrictions of `docker`, `ubuntu` or `wsl`.
    fn imitate(&mut self, place: &str) {
        let script = include_str!("../../places/imitate");
        self.wrapper.extend(["python3", "-ISc", script, place].map(String::from));
    }

    /// The script fails when confined, and then succeeds when not.
    #[track_caller]
    fn refuses(&self, options: &[&str], script: &str) -> Run {
        let run = self.exec(options, script).fails();
        assert_ne!(run.status.code(), Some(125), "{}", run.stderr);
        self.sh(script);
        run
    }

    /// The script succeeds when confined, and raises no alarm.
    #[track_caller]
    fn allows(&self, options: &[&str], script: &str) -> String {
        let run = self.exec(options, script).ok();
        assert!(!run.stderr.contains("glassbox:"), "{script}\n{}", run.stderr);
        run.stdout
    }

    /// The newest step's refusals, as "OPERATION TARGET" with `~` for the home folder.
    fn refusals(&self) -> Vec<String> {
        let describe = |denial: &Value| {
            format!(
                "{} {}",
                denial["operation"].as_str().unwrap(),
                denial["target"].as_str().unwrap()
            )
        };
        let home = self.home.to_str().unwrap();
        self.newest()["denied"]
            .as_array()
            .unwrap()
            .iter()
            .map(|denial| describe(denial).replace(home, "~"))
            .collect()
    }

    /// Runs the command that the newest step's first refusal suggests.
    fn follow_hint(&self) {
        let hint = self.newest()["denied"][0]["hint"].as_str().unwrap().to_owned();
        self.glassbox(hint.split_once("glassbox ").unwrap().1).ok();
    }
}

/// A shell command that runs a Python program, which must not hold a single quote.
fn python(program: &str) -> String {
    format!("python3 -c '{program}'")
}
