use crate::world::{World, column};

#[test]
fn a_typo_suggests_the_right_name() {
    let world = World::new();
    world
        .glassbox("config set sandbox.netwrok true")
        .exits(1)
        .says("did you mean `sandbox.network`");
    world.glassbox("config add sandbox.presets nmp").exits(1).says("did you mean `npm`");
    world.glassbox("config add sandbox.allow_hosts https://a.test/").exits(1).says("HOST:PORT");
    world.glassbox("config set undo.max_file_size big").exits(1).says("256 MiB");
}

#[test]
fn a_project_file_loosens_nothing_until_it_is_trusted() {
    let mut world = World::with("printf '[sandbox]\\nnetwork = true\\n' > .glassbox.toml");
    assert_eq!(
        world.glassbox("config get sandbox.network").ok().says("glassbox trust").stdout,
        "false\n"
    );
    world.glassbox("trust").exits(1).says("sandbox.network = true");
    world.glassbox("trust -y").ok();
    assert_eq!(world.json("config get sandbox.network"), true);
    world.set("GLASSBOX_SANDBOX_NETWORK", "off");
    assert_eq!(
        world.json("config list")["sandbox.network"],
        serde_json::json!({"value": false, "origin": "environment"})
    );
}

#[test]
fn a_broken_settings_file_stops_containment_and_not_recording_or_undo() {
    let world = World::with("echo x > a; echo '[sandbox' > .glassbox.toml");
    world.exec(&[], "rm a").exits(125).says("line 1");
    assert!(world.has("a"));
    world.exec(&["--no-sandbox"], "rm a").ok().says("ignoring settings");
    world.glassbox("undo -y").ok();
    assert!(world.has("a"));
}

#[test]
fn with_the_sandbox_enabled_nothing_runs_unconfined() {
    let world = World::new();
    world.glassbox("config set sandbox.enabled true").ok();
    world.exec(&["--no-sandbox"], "touch marker").exits(125);
    assert!(!world.has("marker"));
    world.glassbox("run touch ../outside").fails();
    assert!(!world.has("../outside"));
    world.glassbox("config set sandbox.enabled false").ok();
    world.glassbox("run touch ../outside").ok();
}

#[test]
fn a_workspace_can_be_named_from_the_home_folder() {
    let world = World::with("mkdir -p ../.config/glassbox");
    world.write(
        "../.config/glassbox/config.toml",
        "[workspaces.'~/project'.sandbox]\ndeny_paths = ['x']",
    );
    assert_eq!(world.json("config get sandbox.deny_paths"), serde_json::json!(["x"]));
}

#[test]
fn a_bad_variable_does_not_cost_the_others() {
    let mut world = World::new();
    world.set("GLASSBOX_SANDBOX_NETWORK", "maybe");
    world.set("GLASSBOX_UNDO_MAX_FILE_SIZE", "big");
    world.set("GLASSBOX_UNDO_EXCLUDE", "private");
    world.exec(&[], "true").exits(125);
    world
        .exec(&["--no-sandbox"], "echo x > private; echo x > public")
        .ok()
        .says("$GLASSBOX_SANDBOX_NETWORK")
        .says("$GLASSBOX_UNDO_MAX_FILE_SIZE");
    assert_eq!(column(&world.newest()["files"], "path"), ["public"]);
}

#[test]
fn edits_keep_each_other_and_comments_and_globs() {
    let world = World::with(
        r#"mkdir -p ../.config/glassbox
        printf '[sandbox]\ndeny_hosts = [\n  "a.test", # why\n]\n' > ../.config/glassbox/config.toml"#,
    );
    let add = |number| {
        world.command(&["config", "add", "sandbox.deny_hosts", &format!("{number}.test")]).spawn()
    };
    for edit in Vec::from_iter((0..8).map(add)) {
        assert!(edit.unwrap().wait().unwrap().success());
    }
    world.glassbox("config set sandbox.deny_paths *.{pem,key}").ok();
    let file = world.read("../.config/glassbox/config.toml");
    assert_eq!(file.matches(".test").count(), 9, "{file}");
    assert!(file.contains("\"a.test\", # why\n") && file.contains("\"*.{pem,key}\""), "{file}");
}
