//! What people read.

use std::io::Read;

use serde_json::json;

use crate::world::{Run, World};

fn session() -> World {
    let world = World::with("mkdir src; echo main > src/main.rs; printf 'one\\ntwo\\n' > 説明.md");
    world.event("UserPromptSubmit", json!({"prompt": "Tidy up the project"}));
    world.edit("説明.md", "one\n2\n");
    let call = json!({"tool_name": "Bash", "tool_use_id": "1", "tool_input": {"command": "rm -rf src", "description": "Remove old code"}});
    world.event("PreToolUse", call.clone());
    world.sh("rm -r src");
    world.event("PostToolUse", call);
    world.event("UserPromptSubmit", json!({"prompt": "Now read it"}));
    world.event(
        "PostToolUseFailure",
        json!({"tool_name": "Read", "tool_input": {"file_path": "src/main.rs"}}),
    );
    world
}

#[test]
fn a_session_reads_well() {
    let world = session();
    let commands = ["log", "show 3 --diff", "blame 説明.md", "undo --turn", "undo --turn -y"];
    let shown = commands.map(|line| {
        let run = world.glassbox(line);
        format!("$ glassbox {line}\n{}{}", run.stdout, run.stderr)
    });
    let filters = vec![
        (r"\d\d:\d\d:\d\d", "HH:MM:SS"),
        (r"(\w+day )?\d{4}-\d\d-\d\d", "DATE"),
        ("[0-9a-f]{64}", "HASH"),
        (r"/\S+/home/", "~/"),
    ];
    insta::with_settings!({filters => filters, omit_expression => true}, { insta::assert_snapshot!(shown.join("\n")) });
}

#[test]
fn recorded_text_cannot_act_on_a_terminal() {
    let (world, hostile) = (World::new(), "\u{1b}[2J\u{9b}\u{202e}\r");
    world.event(
        "UserPromptSubmit",
        json!({"prompt": format!("a{hostile}b"), "session_id": hostile}),
    );
    world.edit(&format!("name{hostile}"), &format!("text{hostile}\n"));
    for arguments in [
        &["log"][..],
        &["log", "--json"],
        &["show", "1"],
        &["show", "2", "--diff"],
        &["undo"],
        &["blame", &format!("name{hostile}")],
    ] {
        let run = Run::of(world.command(arguments).env("CLICOLOR_FORCE", "1"));
        assert!(
            run.stdout.contains("[2J")
                && !run.stdout.contains("\u{1b}[2J")
                && !run.stdout.contains(['\u{9b}', '\u{202e}', '\r']),
            "{arguments:?}"
        );
    }
}

#[test]
fn colour_is_for_terminals_only() {
    let world = session();
    assert!(!world.glassbox("log").stdout.contains('\u{1b}'));
    assert!(Run::of(world.command(&["log"]).env("CLICOLOR_FORCE", "1")).stdout.contains('\u{1b}'));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let world = session();
    for line in [&["log"][..], &["log", "--json"], &["diff"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut child = world.command(line).stdout(writer).spawn().unwrap();
        let mut complaints = String::new();
        child.stderr.take().unwrap().read_to_string(&mut complaints).unwrap();
        assert_eq!((child.wait().unwrap().code(), &*complaints), (Some(0), ""));
    }
}

#[test]
fn a_log_of_several_projects_says_where_each_step_ran() {
    let mut world = World::with("mkdir ../other");
    world.agent("touch a");
    assert!(!world.glassbox("log").ok().stdout.contains("/project"));
    world.project = world.home.join("other");
    world.agent("touch b");
    world.glassbox("log").ok().says("/project\n#1").says("/other\n#2");
}
