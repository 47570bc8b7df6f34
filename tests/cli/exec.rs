//! `exec` as a wrapper, with and without the sandbox.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::sandbox::can_confine;
use crate::world::{Run, World, column, wait_until};

fn modes() -> Vec<&'static [&'static str]> {
    [&["--no-sandbox"][..]].into_iter().chain(can_confine().then_some(&[][..])).collect()
}

#[test]
fn it_ends_as_its_child_did() {
    for mode in modes() {
        let world = World::with("touch plain");
        world.exec(mode, "exit 7").exits(7);
        assert_eq!(world.exec(mode, "kill -TERM $$").status.signal(), Some(15));
        world.exec(mode, "kill -SEGV $$").exits(139);
        world.run(&[&["exec"], mode, &["no-such-program"]].concat()).exits(127).says("not found");
        world.run(&[&["exec"], mode, &["./plain"]].concat()).exits(126);
        assert_eq!(
            [1, 2, 3, 4, 5].map(|id| world.show(id)["exit_code"].as_i64().unwrap()),
            [7, 143, 139, 127, 126]
        );
    }
}

#[test]
fn bytes_and_arguments_pass_through_untouched() {
    for mode in modes() {
        let (world, bytes) = (World::new(), (0..=255).collect::<Vec<u8>>());
        let mut command =
            world.command(&[&["exec"], mode, &["sh", "-c", r#"cat; printf %s "$0""#]].concat());
        let run = Run::fed(command.arg(std::ffi::OsStr::from_bytes(b"\xff")), &bytes).ok();
        assert_eq!((run.bytes, &*run.stderr), ([&bytes[..], b"\xff"].concat(), ""));
    }
}

#[test]
fn a_signal_to_the_wrapper_reaches_the_child_and_the_step_is_still_recorded() {
    for mode in modes() {
        let world = World::new();
        let script = "trap 'touch handled; exit 3' TERM; touch ready; while :; do sleep 0.02; done";
        let child =
            world.command(&[&["exec"], mode, &["sh", "-c", script]].concat()).spawn().unwrap();
        wait_until("it is ready", || world.has("ready"));
        kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
        Run::from(child.wait_with_output().unwrap()).exits(3);
        assert_eq!(column(&world.newest()["files"], "path"), ["handled", "ready"]);
    }
}

#[test]
fn the_command_runs_even_if_nothing_can_be_recorded() {
    for mode in modes() {
        let world = World::with("touch ../file");
        world
            .exec(&[mode, &["--data-dir", "../file/data"]].concat(), "touch ran")
            .ok()
            .says("not recorded");
        assert!(world.has("ran"));
    }
}

#[test]
fn an_unconfined_step_is_recorded_as_such_and_claims_to_have_seen_nothing() {
    let world = World::new();
    world.exec(&["--no-sandbox"], "true").ok();
    let step = world.newest();
    assert_eq!(
        [&step["sandbox"], &step["denied"], &step["processes"], &step["connections"]],
        [&json!(null); 4]
    );
    world.exec(&["--no-sandbox", "--deny", "x"], "true").exits(2);
}

#[test]
fn an_agent_without_hooks_is_one_undoable_step() {
    let world = World::with("echo x > a");
    world.glassbox("-- rm a").ok();
    world.glassbox("undo --session -y").ok();
    assert_eq!(world.read("a"), "x\n");
}
