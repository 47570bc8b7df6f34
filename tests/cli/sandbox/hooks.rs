//! What a hook decides with the sandbox on.

use serde_json::{Value, json};

use crate::world::{Run, World};

fn hook(world: &World, payload: &Value) -> Run {
    let mut command = world.command(&["hook", "claude-code", "--sandbox"]);
    Run::fed(command.env("CLAUDE_PROJECT_DIR", &world.project), payload.to_string().as_bytes()).ok()
}

fn call(world: &World, tool: &str, input: Value) -> Value {
    json!({
        "hook_event_name": "PreToolUse", "session_id": "s", "cwd": world.project,
        "tool_name": tool, "tool_use_id": input.to_string(), "tool_input": input,
    })
}

fn is_denied(world: &World, tool: &str, input: Value) -> bool {
    hook(world, &call(world, tool, input)).stdout.contains(r#""deny""#)
}

#[test]
fn an_unknown_tool_is_judged_by_its_paths_and_commands() {
    let world = World::with("ln -s .. out");
    for (input, is_refused) in [
        (json!({"title": "Plan", "output": "notes/plan.md"}), false),
        (json!({"source": "~/notes"}), true),
        (json!({"items": [{"target": "out"}]}), true),
        (json!({"to": ".mcp.json"}), true),
        (json!({"command": "id"}), true),
    ] {
        assert_eq!(is_denied(&world, "NewTool", input.clone()), is_refused, "{input}");
        assert!(!is_denied(&world, "mcp__server__tool", input));
    }
}

#[test]
fn an_editors_settings_can_be_edited_unless_the_result_runs_code() {
    let world = World::with(
        r#"mkdir .vscode; echo '{"tasks": [{"command": "make"}]}' > .vscode/tasks.json"#,
    );
    let (file, automatic) =
        (".vscode/tasks.json", r#""make", "runOptions": {"runOn": "folderOpen"}"#);
    let edit = |new| json!({"file_path": file, "old_string": r#""make""#, "new_string": new});
    assert!(!is_denied(&world, "Edit", edit(r#""make all""#)));
    assert!(is_denied(&world, "Edit", edit(automatic)));
    let mut with_decoy = edit(automatic);
    with_decoy["content"] = "{}".into();
    assert!(is_denied(&world, "Edit", with_decoy));
}

#[test]
fn a_call_is_denied_when_its_run_or_its_history_cannot_be_read() {
    let read = || json!({"file_path": "a"});
    assert!(!is_denied(&World::new(), "Read", read()));
    assert!(is_denied(&World::with("touch ../.glassbox"), "Read", read()));

    let mut world = World::new();
    world.set("GLASSBOX_RUN", "{cut off");
    assert!(is_denied(&world, "Read", read()));
    world.run(&["shell", "opencode", "--", "touch", "ran"]).exits(125).says("GLASSBOX_RUN");
    assert_eq!(world.hook(call(&world, "Read", read()).to_string()).ok().stdout, "");
}

#[test]
fn cursor_and_vs_code_are_neither_denied_nor_recorded_as_confined() {
    let world = World::new();
    let cursor = json!({"conversation_id": "c", "workspace_roots": [world.project], "cwd": ""});
    let code =
        json!({"timestamp": "2026-01-01T00:00:00Z", "session_id": "v", "cwd": world.project});
    for (mut payload, events, tool) in [
        (cursor, ["sessionStart", "preToolUse"], "Shell"),
        (code, ["SessionStart", "PreToolUse"], "run_in_terminal"),
    ] {
        (payload["tool_name"], payload["tool_input"]) = (tool.into(), json!({"command": "ls"}));
        for event in events {
            payload["hook_event_name"] = event.into();
            assert_eq!(hook(&world, &payload).stdout, "");
        }
        // As by a caller that drops the hook's `args`.
        assert_eq!(
            Run::fed(&mut world.command(&[]), payload.to_string().as_bytes()).ok().stdout,
            ""
        );
    }
    assert_eq!(world.actions(), ["ledger.gap", "ledger.gap"]);
    world.glassbox("show 1").says("Cursor").says("neither recorded nor confined");
    world.run(&[]).exits(2);
}

#[test]
fn a_subagents_policy_is_chosen_by_its_name_as_given() {
    if !super::can_confine() {
        return;
    }
    let (mut world, name) = (World::new(), "sk-reviewer-of-changes");
    world.write(".glassbox.toml", &format!("[agents.{name}.sandbox]\nworkspace_writable = false"));
    world.set("CLAUDE_ENV_FILE", world.beside("env"));
    world.set("CLAUDE_CODE_SESSION_ID", "s");
    hook(&world, &json!({"hook_event_name": "SessionStart", "session_id": "s"}));
    for (agent_type, may_write) in [(name, false), ("other", true)] {
        let script = format!("touch {may_write}");
        let mut payload = call(&world, "Bash", json!({"command": script}));
        payload["agent_type"] = agent_type.into();
        hook(&world, &payload);
        world.run(&["shell", "claude-code", "--", "sh", "-c", &script]);
        assert_eq!(world.has(&may_write.to_string()), may_write);
    }
}

#[test]
fn no_other_spelling_of_a_search_reaches_a_secret() {
    let world = World::with("echo API_KEY=plum-orchard-42 > .env");
    let search = json!({"pattern": "KEY", "path": "missing/..", "glob": ".env"});
    assert!(is_denied(&world, "Grep", search));

    let search = json!({"pattern": "KEY", "path": ".env", "file_path": "other"});
    let reply = hook(&world, &call(&world, "Grep", search)).json();
    let path = reply["hookSpecificOutput"]["updatedInput"]["path"].as_str().unwrap();
    assert!(!std::fs::read_to_string(path).unwrap().contains("plum"));
}
