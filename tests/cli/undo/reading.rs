//! `diff` and `blame`.

use serde_json::json;

use crate::tree;
use crate::world::{Run, World, column};

#[test]
fn git_applies_the_diff_of_a_selection_both_ways() {
    let world = World::with(
        r"seq 30 > text; printf 'a\r\nb\rc' > ends; head -c 999 /dev/urandom > blob; touch gone 'a b' script; echo x > kind; ln -s text link; cp -a . ../copy",
    );
    let before = world.tree();
    world.agent(r"sed -i 's/^2$/two/;s/^29$/x/' text; printf d >> ends; head -c 99 /dev/urandom >> blob; rm gone kind; echo x > 'a b'; chmod +x script");
    world.agent(r#"ln -s text kind; ln -sf blob link; mkdir d; echo TOKEN=abc > d/日本; touch empty; echo x > "$(printf 'q"\n\351')"; echo more >> text"#);
    let (patch, copy) = (world.glassbox("diff --since 1").ok().bytes, world.home.join("copy"));
    for (flags, expected) in [(&["apply"][..], world.tree()), (&["apply", "-R"], before)] {
        Run::fed(world.program("git").args(flags).current_dir(&copy), &patch).ok();
        assert_eq!(tree::of(&copy), expected);
    }
    assert_eq!(world.json("diff 1 -- text")["lines_added"], 2);
}

#[test]
fn blame_names_the_step_agent_and_prompt_of_each_line() {
    let world = World::with("echo original > a");
    world.event("SessionStart", json!({}));
    world.event("UserPromptSubmit", json!({"prompt": "add a line"}));
    world.edit("a", "original\nagent\n");
    world.sh("echo person >> a");
    world.agent("echo shell >> a");
    world.agent("sed -i /agent/d a");
    world.glassbox("undo -y").ok();
    world.sh("echo unseen >> a");

    let lines = &world.json("blame a")["lines"];
    assert_eq!(column(lines, "origin"), ["earlier", "step", "outside", "step", "outside"]);
    assert_eq!(
        [&lines[1]["id"], &lines[1]["agent"], &lines[1]["prompt"]],
        [&json!(3), &json!("claude-code"), &json!("add a line")]
    );
    assert_eq!(
        [&lines[2]["id"], &lines[3]["attribution"], &lines[4]["id"]],
        [&json!(4), &world.show(5)["files"][0]["attribution"], &json!(null)]
    );
}

#[test]
fn a_persons_edit_between_two_steps_is_no_part_of_their_patch() {
    let world = World::with("seq 9 > a; cp -a . ../copy");
    world.agent("sed -i s/3/three/ a");
    world.sh("sed -i s/5/five/ a");
    world.agent("sed -i s/7/seven/ a");
    Run::fed(
        world.program("git").arg("apply").current_dir(world.home.join("copy")),
        &world.glassbox("diff --since 1").ok().bytes,
    )
    .ok();
    assert_eq!(world.read("../copy/a").replace('\n', " "), "1 2 three 4 5 6 seven 8 9 ");
}

#[test]
fn a_patch_names_a_change_that_was_not_captured_and_still_applies() {
    let world = World::with("echo x > a; echo x > grown; echo x > z; cp -a . ../copy");
    world.glassbox("config set undo.max_file_size 1KiB").ok();
    world.agent("chmod +x a; truncate -s 3000 grown; echo y > z");
    let note = "Not shown: a change to grown that was not captured";
    assert!(world.json("diff")["diff"].as_str().unwrap().contains(note));
    let patch = world.glassbox("diff").ok().says(note).says("lacks a change to grown").bytes;
    Run::fed(world.program("git").arg("apply").current_dir(world.home.join("copy")), &patch).ok();
    assert_eq!([world.read("../copy/grown"), world.read("../copy/z")], ["x\n", "y\n"]);
}

#[test]
fn a_patch_names_a_change_that_redaction_hides() {
    let [old, new] = ["a1B2", "c3D4"].map(|part| format!("ghp_{}", part.repeat(9)));
    let world = World::new();
    for (name, is_hidden, after) in [
        ("alone", true, format!("{new}\nport 1\n")),
        ("beside", true, format!("{new}\nport 2\n")),
        ("untouched", false, format!("{old}\nport 2\n")),
    ] {
        world.write(name, &format!("{old}\nport 1\n"));
        let id = world.edit(name, &after);
        let diff = world.json(&format!("diff {id}"))["diff"].as_str().unwrap().to_owned();
        let note = format!("Not shown: a change to {name} that is redacted");
        assert_eq!(diff.contains(&note), is_hidden, "{diff}");
        assert!(!diff.contains(&old) && !diff.contains(&new), "{diff}");
    }
}

#[test]
fn what_is_redacted_holds_no_secret_of_several_lines_nor_a_binary_file() {
    let world = World::new();
    world.agent(
        r"printf 'password: |\n    hunter2-swordfish\nend: 1\n' > a.yml; printf '\0key' > blob",
    );
    let blamed = world.glassbox("blame a.yml").ok().stdout;
    assert!(blamed.contains("3 │ end: 1") && !blamed.contains("swordfish"), "{blamed}");
    assert!(world.glassbox("diff").ok().stdout.contains("GIT binary patch"));
    let patch = world.glassbox("diff --redact").ok().says("lacks a change to blob").stdout;
    assert!(!patch.contains("GIT binary patch"));
}

#[test]
fn a_missing_receipt_is_never_passed_over_in_silence() {
    let world = World::new();
    for name in ["a", "second", "c"] {
        world.agent_with(&["--session", "s"], &format!("echo 1 > {name}"));
    }
    world.glassbox("sandbox rm s");
    let without_second =
        |text: String| text.split_inclusive('\n').filter(|line| !line.contains("second")).collect();
    world.rewrite_ledger(without_second);
    for command in
        ["diff --session s", "log", "blame a", "review --json --session s", "sandbox report"]
    {
        world.glassbox(command).says("the ledger is broken");
    }
}

#[test]
fn a_session_that_changed_nothing_has_an_empty_diff() {
    let world = World::new();
    world.agent_with(&["--session", "earlier"], "echo 1 > a");
    world.agent_with(&["--session", "later"], "true");
    assert_eq!(world.glassbox("diff --session").ok().stdout, "");

    world.agent_with(&["--session", "later"], "echo 2 > a");
    assert_ne!(world.glassbox("diff --session").ok().stdout, "");
    world.event("SessionStart", json!({}));
    assert_eq!(world.glassbox("diff --session").ok().stdout, "");
}
