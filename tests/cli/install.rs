use serde_json::json;

use crate::world::{Run, World};

const SETUP: &str = r#"mkdir ../.claude ../.hermes; echo '# mine' > ../.bashrc
printf '{\n  // mine\n  "model": "x"\n}\n' > ../.claude/settings.json
echo 'model: x' > ../.hermes/config.yaml; mkdir ../.glassbox"#;

#[test]
fn every_agent_is_installed_once_and_uninstalled_to_the_byte() {
    let mut world = World::with(SETUP);
    world.set("GLASSBOX_DATA_DIR", world.beside("data"));
    let before = crate::tree::of(&world.home);
    let agents = "claude-code opencode codex gemini hermes copilot pi cursor";
    let install = &format!("install --sandbox {agents}");
    let owners = crate::world::column(&world.json(install)["files"], "for");
    for owner in ["shell"].into_iter().chain(agents.split(' ')) {
        assert!(owners.contains(&owner.into()), "{owner}");
    }
    let again = world.json(install);
    assert!(again["files"].as_array().unwrap().iter().all(|file| file["change"].is_null()));
    world.glassbox("doctor").says("Approve it under /hooks");
    world.glassbox("uninstall").ok();
    assert_eq!(crate::tree::of(&world.home), before);
}

#[test]
fn an_installed_hook_line_records() {
    let world = World::new();
    world.glassbox("install claude-code").ok();
    let settings: serde_json::Value =
        serde_json::from_str(&world.read("../.claude/settings.json")).unwrap();
    let line = settings["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"].as_str().unwrap();
    let payload = json!({"hook_event_name": "UserPromptSubmit", "prompt": "hello"});
    Run::fed(world.program("sh").args(["-c", line]), payload.to_string().as_bytes()).ok();
    assert_eq!(world.newest()["summary"], "hello");
}

#[test]
fn hooks_and_shims_outlast_an_upgrade_that_moves_the_program() {
    let mut world = World::with("mkdir ../1.0 ../2.0 ../agents; touch ../.bashrc");
    let [old, new] = ["1.0", "2.0"].map(|version| world.home.join(version).join("glassbox"));
    world.sh(&format!("ln {0} {1} || cp {0} {1}", world.binary.display(), old.display()));
    world.binary = old.clone();
    world.glassbox("install claude-code codex").ok();
    let settings: serde_json::Value =
        serde_json::from_str(&world.read("../.claude/settings.json")).unwrap();
    let line = settings["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"].as_str().unwrap();

    let payload = json!({"hook_event_name": "UserPromptSubmit", "prompt": "hello"}).to_string();
    let hook = |world: &World| Run::fed(world.program("sh").args(["-c", line]), payload.as_bytes());
    std::fs::rename(old, &new).unwrap();
    hook(&world).exits(127).says("removed");

    // What is on `PATH` may be a project's own, so a hook never starts it.
    world.sh("echo 'touch planted' > ../agents/glassbox; cp /bin/true ../agents/codex; chmod +x ../agents/*");
    world.set("PATH", format!("{0}/agents:{0}/2.0:/usr/bin:/bin", world.home.display()));
    hook(&world).ok();
    Run::of(world.program("bash").args(["-c", ". ../.bashrc; codex"])).ok();
    assert!(!world.has("planted"));
    world.binary = new;
    assert_eq!(world.actions()[..2], ["prompt", "session.start"]);

    // Having been run, the new one is followed from now on.
    world.sh("cp -al ../2.0 ../kept; printf '#!/bin/sh\necho newer' > next; chmod +x next; mv next ../2.0/glassbox");
    assert_eq!(hook(&world).ok().stdout, "newer\n");
    assert_eq!(world.sh("../.local/lib/glassbox/glassbox"), "newer\n");

    world.binary = world.home.join("kept/glassbox");
    world.glassbox("uninstall codex").ok();
    assert!(world.has("../.local/lib/glassbox/glassbox"));
    world.glassbox("uninstall claude-code").ok();
    assert!(!world.has("../.local"));
}

#[test]
fn no_grant_lets_a_command_replace_the_launcher() {
    if !crate::sandbox::can_confine() {
        return;
    }
    let world = World::with("mkdir -p ../.local/lib/python");
    world.exec(&["--write", "../.local/lib"], "true").ok();
    world.glassbox("install claude-code").ok();
    let replace = "rm ../.local/lib/glassbox/glassbox";
    for folder in ["../.local", "../.local/lib", "../.local/lib/glassbox/origin.json"] {
        world.exec(&["--write", folder], replace).exits(125).says("could replace");
    }
    world.exec(&["--write", "../.local/lib/python"], replace).fails();
    world.sh(replace);
}

#[test]
fn uninstall_removes_the_shims_of_every_install() {
    let world = World::with("echo '# mine' > ../.bashrc");
    world.glassbox("install --sandbox claude-code").ok();
    world.sh("echo 'alias claude=~/.claude/local/claude' >> ../.bashrc");
    world.glassbox("doctor").says("takes the shim's place");
    world.glassbox("install --sandbox codex").ok();
    world.glassbox("uninstall").ok();
    assert_eq!(world.read("../.bashrc"), "# mine\nalias claude=~/.claude/local/claude\n");
}

#[test]
fn a_command_cannot_replace_a_glassbox_that_lies_in_its_workspace() {
    if !crate::sandbox::can_confine() {
        return;
    }
    let mut world = World::with("mkdir bin");
    let program = world.project.join("bin/glassbox");
    std::fs::copy(&world.binary, &program).unwrap();
    world.binary = program;
    let replace = "cp /bin/true bin/new; mv bin/new bin/glassbox";
    world.exec(&[], replace).fails();
    world.glassbox("--version").says("glassbox");
    world.sh(replace);
    assert!(!world.glassbox("--version").stdout.contains("glassbox 0"));
}
