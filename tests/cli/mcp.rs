use serde_json::{Value, json};

use crate::world::{Run, World};

fn call(world: &World, tool: &str, arguments: Value) -> Value {
    let request =
        json!({"id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}});
    let run = Run::fed(&mut world.command(&["mcp"]), request.to_string().as_bytes()).ok();
    let result = &run.json()["result"];
    assert_eq!(result["isError"], false, "{result}");
    serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap()
}

#[test]
fn its_tools_say_what_the_command_line_says() {
    let world = World::new();
    let id = world.agent("echo new > a");
    assert_eq!(call(&world, "glassbox_log", json!({})), world.json("log"));
    let shown = world.json(&format!("show {id} --diff"));
    assert_eq!(call(&world, "glassbox_diff", json!({"id": id})), shown["diff"]);
    if crate::sandbox::can_confine() {
        assert_eq!(call(&world, "glassbox_policy", json!({})), world.json("sandbox status"));
        world.exec(&[], "echo x > ../outside").fails();
        let report = call(&world, "glassbox_report", json!({"include_commands": true}));
        assert_eq!(report["summary"]["blocked_commands"], 1);
        assert_eq!(report, world.json("sandbox report"));
    }
}

#[test]
fn a_diff_leaves_out_what_the_policy_closes() {
    let world = World::new();
    world.agent("echo visible > open; echo hidden > closed");
    let diff = || call(&world, "glassbox_diff", json!({}))["diff"].to_string();
    assert!(diff().contains("hidden"));
    world.glassbox("config add sandbox.deny_paths closed").ok();
    assert!(diff().contains("visible") && !diff().contains("hidden"));
}

#[test]
fn a_diff_shows_nothing_of_a_masked_file() {
    let world = World::with("echo DSN=opensesame-now > .env");
    world.agent("echo DEBUG=1 | tee -a .env > other");
    let diff = call(&world, "glassbox_diff", json!({})).to_string();
    assert!(diff.contains("DEBUG") && !diff.contains("opensesame"), "{diff}");
}
