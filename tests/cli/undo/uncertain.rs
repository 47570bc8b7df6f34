//! Outside the sandbox, what may be the person's work stays unless it is asked for.

use serde_json::{Value, json};

use crate::world::{Run, World, column, wait_until};

const WORK: &str = "echo new > changed; echo new > made; rm deleted";

fn call(more: Value) -> Value {
    let mut call =
        json!({"tool_name": "Bash", "tool_use_id": "1", "tool_input": {"command": "work"}});
    call.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    call
}

fn with_open_call() -> World {
    let world = World::with("echo old | tee changed deleted");
    world.event("UserPromptSubmit", json!({"prompt": "go"}));
    world.event("PreToolUse", call(json!({})));
    world
}

/// Whether the change, the new file and the deletion have each been taken back.
fn undone(world: &World) -> [bool; 3] {
    [world.read("changed") == "old\n", !world.has("made"), world.has("deleted")]
}

#[test]
fn only_deletions_are_taken_back_until_the_rest_is_asked_for() {
    let background = call(json!({"tool_response": {"stdout": "", "backgroundTaskId": "b"}}));
    let asked = ("PermissionRequest", call(json!({})));
    for (before, after) in [
        (Some(("PostToolUse", background)), ("SessionEnd", json!({}))),
        (None, ("UserPromptSubmit", json!({"prompt": "no"}))),
        (Some(asked.clone()), ("Interrupt", json!({}))),
        (Some(asked), ("PostToolUse", call(json!({})))),
    ] {
        let world = with_open_call();
        before.into_iter().for_each(|(name, fields)| world.event(name, fields));
        world.sh(WORK);
        world.event(after.0, after.1);
        let plan = world.json("undo -y");
        assert_eq!(
            (undone(&world), &plan["uncertain"]),
            ([false, false, true], &json!(["changed", "made"]))
        );

        let id = plan["event_ids"][0].as_u64().unwrap();
        let files = &world.show(id)["files"];
        assert_eq!(
            (&files[0]["attribution"], &files[0]["uncertain"]),
            (&json!("during"), &json!(true))
        );
        world.glassbox(&format!("undo -y {id} --uncertain")).ok();
        assert_eq!(undone(&world), [true; 3]);
    }
}

#[test]
fn force_does_not_stand_in_for_uncertain() {
    let world = with_open_call();
    world.sh(WORK);
    world.glassbox("undo -y --force").ok().says("--uncertain");
    assert_eq!(undone(&world), [false, false, true]);
}

#[test]
fn a_duration_tells_the_wait_for_permission_from_the_run() {
    let world = with_open_call();
    world.event("PermissionRequest", call(json!({})));
    world.sh("echo mine > notes; sleep 3");
    let began = std::time::Instant::now();
    world.sh(WORK);
    world.event(
        "PostToolUse",
        call(json!({"duration_ms": began.elapsed().as_millis() as u64 + 1500})),
    );
    world.glassbox("undo -y").ok();
    assert!(undone(&world) == [true; 3] && world.has("notes"));
}

#[test]
fn a_call_that_is_interrupted_with_no_question_asked_did_run() {
    let world = with_open_call();
    world.sh(WORK);
    world.event("Interrupt", json!({}));
    world.sh("echo mine > notes");
    world.glassbox("undo -y").ok();
    assert!(undone(&world) == [true; 3] && world.has("notes"));
}

/// A timer marks the end of a step's command on a file.
fn wait_for_its_end_to_be_noted(world: &World) {
    let noted = || world.try_sh("test -s ../.glassbox/workspaces/*/steps/*.end").status.success();
    wait_until("the end has been noted", noted);
    world.sh("sleep 0.05");
}

#[test]
fn a_command_that_says_when_it_starts_owns_only_its_own_time_even_with_no_end() {
    let world = World::with("echo old | tee changed deleted; seq 9 > shared");
    let script = format!("{WORK}; sed -i s/9/agent/ shared");
    let line =
        format!("{} hook claude-code --starting='{script}'; {script}", world.binary.display());
    let input = json!({"tool_input": {"command": script}});
    world.event("PreToolUse", call(input.clone()));
    world.event("PermissionRequest", call(input));
    world.sh("sed -i s/1/mine/ shared");
    Run::of(world.program("sh").args(["-ec", &line]).env("CLAUDE_CODE_SESSION_ID", "session-1"))
        .ok();
    wait_for_its_end_to_be_noted(&world);
    world.sh("echo mine > notes");

    world.glassbox("undo -y").ok();
    assert!(undone(&world) == [true; 3] && world.has("notes"));
    assert_eq!(world.sh("grep -v '[0-9]' shared"), "mine\n");
}

#[test]
fn work_done_after_a_step_was_killed_is_not_undone_with_it() {
    let world = World::with("echo old | tee changed deleted");
    let mut step = world.slow_agent(WORK);
    step.kill().unwrap();
    step.wait().unwrap();
    wait_for_its_end_to_be_noted(&world);
    world.sh("echo mine > notes");
    world.glassbox("undo -y").ok();
    assert!(undone(&world) == [true; 3] && world.has("notes"));
}

#[test]
fn a_file_that_was_moved_in_from_where_no_capture_looks_is_not_removed() {
    let world = World::with(
        "touch package.json; mkdir node_modules; echo patched > node_modules/m; sleep 0.5",
    );
    world.exec(&["--no-sandbox"], "mv node_modules/m vendored; touch made").ok();
    assert_eq!(column(&world.json("undo -y")["actions"], "path"), ["made"]);
    assert_eq!(world.read("vendored"), "patched\n");
}

#[test]
fn a_line_saved_while_an_edit_waits_for_permission_stays() {
    for (line_end, says_what_it_found) in [("\n", true), ("\r\n", true), ("\n", false)] {
        let world = World::new();
        let text = |lines: &str| lines.replace(' ', line_end);
        world.write("a", &text("old 2 3 "));
        let input =
            json!({"file_path": world.project.join("a"), "old_string": "old", "new_string": "new"});
        let mut edit = json!({"tool_name": "Edit", "tool_use_id": "1", "tool_input": input});
        world.event("PreToolUse", edit.clone());
        world.event("PermissionRequest", edit.clone());
        world.write("a", &text("new 2 3 mine "));
        if says_what_it_found {
            edit["tool_response"] = json!({"originalFile": "old\n2\n3\nmine\n"});
        }
        world.event("PostToolUse", edit);
        world.glassbox("undo -y").ok();
        assert_eq!(world.read("a"), text("old 2 3 mine "));
    }
}

#[test]
fn an_edit_with_no_end_counts_only_if_the_file_is_as_it_would_have_left_it() {
    for (now, afterwards) in [("agent", "old\n"), ("mine", "mine")] {
        let world = World::with("echo old > a");
        let input = json!({"file_path": world.project.join("a"), "content": "agent"});
        world.event("PreToolUse", json!({"tool_name": "Write", "tool_input": input}));
        world.write("a", now);
        world.glassbox("undo -y").ok();
        assert_eq!(world.read("a"), afterwards);
    }
}

#[test]
fn a_file_moved_in_from_outside_stays_though_the_step_deleted_another() {
    let world = World::with("echo only copy > ../report; echo x > other");
    std::thread::sleep(std::time::Duration::from_millis(1200));
    world.agent_with(&["--no-sandbox"], "mv ../report .; rm other");
    world.glassbox("undo -y").ok();
    assert!(world.has("report") && world.has("other"));
}
