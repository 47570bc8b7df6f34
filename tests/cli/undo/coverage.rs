//! Unseen is not absent.

use crate::world::{Run, World, column};

#[test]
fn dropping_an_exclusion_does_not_make_old_files_look_new() {
    let world = World::with("mkdir keep; echo x > keep/a");
    world.glassbox("config add undo.exclude keep/").ok();
    world.agent_with(&["--session", "S"], "touch one");
    world.glassbox("config unset undo.exclude").ok();
    world.agent_with(&["--session", "S"], "touch two");
    world.glassbox("undo --session=S -y").ok().says("excluded by undo.exclude");
    assert!(world.read("keep/a") == "x\n" && !world.has("one") && world.actions().len() == 3);
}

#[test]
fn a_first_capture_of_100_000_files_is_bounded_and_is_not_done_twice() {
    let mut world = World::new();
    for folder in (0..100).map(|n| world.project.join(n.to_string())) {
        std::fs::create_dir(&folder).unwrap();
        (0..1000).for_each(|n| std::fs::write(folder.join(n.to_string()), "x").unwrap());
    }
    world.set("GLASSBOX_UNDO_CAPTURE_WAIT", "0");
    world.exec(&["--no-sandbox"], "true").ok().says("not reached within undo.capture_wait");
    assert_eq!(world.newest()["uncovered"].as_array().unwrap().len(), 100);

    // With no quiet start, a capture reports progress as soon as it has anything to read.
    world.set("GLASSBOX_UNDO_CAPTURE_WAIT", "600");
    let step = || {
        Run::of(world.command(&["exec", "--no-sandbox", "true"]).env("GLASSBOX_FAULT_WAIT_MS", "0"))
            .ok()
    };
    step().says("of 100100 files");
    assert_eq!(step().stderr, "");
    assert_eq!(
        (world.json("status")["coverage"]["files"].as_u64(), world.actions().len()),
        (Some(100_000), 3)
    );
}

#[test]
fn a_crowd_of_ignored_files_does_not_keep_source_from_being_captured() {
    let world = World::with("mkdir data src; echo data > .gitignore; echo old > src/main.py");
    (0..11_000).for_each(|n| world.write(&format!("data/{n}"), &n.to_string()));
    world.agent("echo new > src/main.py; rm data/7");
    assert!(world.objects().len() < 1000);
    assert_eq!(column(&world.json("status")["coverage"]["uncovered"], "path"), ["data"]);
    world.glassbox("undo -y").ok();
    assert_eq!([world.read("src/main.py"), world.read("data/7")], ["old\n", "7"]);
}

#[test]
fn source_beside_a_virtual_environment_and_tracked_files_in_a_cache_are_covered() {
    let world = World::with(
        "mkdir -p sub/lib node_modules; echo 1 | tee sub/app.py sub/lib/x package.json node_modules/m
         touch sub/pyvenv.cfg; git init -q; git add node_modules",
    );
    world.agent("rm sub/app.py sub/lib/x node_modules/m");
    world.glassbox("undo -y").ok();
    assert!(world.has("sub/app.py") && world.has("node_modules/m") && !world.has("sub/lib/x"));
}

#[test]
fn a_marker_dropped_before_the_damage_hides_nothing() {
    let world = World::with("mkdir src; echo x > src/a");
    world.agent("touch src/pyvenv.cfg");
    world.agent("rm -r src");
    world.glassbox("undo -y").ok();
    assert_eq!(world.read("src/a"), "x\n");
}

#[test]
fn a_database_that_was_not_captured_does_not_go_with_its_new_journal() {
    let world = World::with(r"printf 'SQLite format 3\0' > app.db; truncate -s 3000 app.db");
    world.glassbox("config set undo.max_file_size 1KiB").ok();
    world.exec(&["--no-sandbox"], "truncate -s 100 app.db; echo rows > app.db-wal").ok();
    let after = world.tree();
    world.glassbox("undo -y --force").exits(1).says("can only go back together with app.db");
    assert_eq!(world.tree(), after);
}

/// Runs a step of the session `S` while another process holds the workspace's lock.
fn uncaptured_step(world: &World, script: &str) -> u64 {
    let workspace = std::fs::read_dir(world.data.join("workspaces")).unwrap().next().unwrap();
    let lock = std::fs::File::open(workspace.unwrap().path().join("lock")).unwrap();
    lock.lock().unwrap();
    let mut step = world.command(&["exec", "--no-sandbox", "--session", "S", "sh", "-c", script]);
    Run::of(step.env("GLASSBOX_UNDO_CAPTURE_WAIT", "0")).ok().says("its capture failed");
    lock.unlock().unwrap();
    world.newest_id()
}

#[test]
fn a_step_whose_capture_failed_is_not_passed_over_in_silence() {
    let world = World::new();
    world.exec(&["--no-sandbox", "--session", "S"], "touch captured").ok();
    let remark = format!("#{} may have changed files", uncaptured_step(&world, "touch missed"));
    for line in ["undo --dry-run", "undo --session=S --dry-run", "undo --since 1 --dry-run", "diff"]
    {
        world.glassbox(line).ok().says(&remark);
    }
    assert!(column(&world.json("undo 1 --dry-run")["uncovered"], "path").is_empty());
    assert_eq!(column(&world.json("undo -y")["uncovered"], "path"), ["."]);
    assert!(world.has("missed") && !world.has("captured"));
    for line in ["undo -y", "undo --session=S -y"] {
        world.glassbox(line).exits(1).says(&remark);
    }
}

#[test]
fn a_plan_says_that_a_folder_which_was_left_out_is_gone() {
    let world = World::with("mkdir node_modules; echo 1 | tee package.json a node_modules/m");
    world.agent("rm a");
    assert!(!world.glassbox("undo -y").ok().says("node_modules").stdout.contains("gone"));
    world.agent("rm -r a node_modules");
    world.glassbox("undo -y").ok().says("node_modules  gone");
}
