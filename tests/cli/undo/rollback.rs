//! The strict undo of the receipts API, for receipts that were submitted with their texts.

use std::fs;
use std::os::unix::fs::MetadataExt;

use serde_json::json;

use crate::world::{Run, World, needs_programs};

const WRITE: &str = "--action file.write --before-text old --after-text new";

fn submitted(setup: &str, target: &str, rest: &str) -> World {
    let world = World::with(setup);
    world.glassbox(&format!("record --agent a --summary s --target {target} {rest}")).ok();
    world
}

#[test]
fn a_write_is_rolled_back_once_and_what_it_displaced_is_kept_outside_the_project() {
    let world = submitted(
        r"printf 'old\r\n' > ../old; printf 'new\r\n' > a; chmod 640 a",
        "a",
        "--action file.write --before-file ../old --after-file a",
    );
    world.glassbox("rollback 1").exits(1).says("--yes");
    let reply = world.json("rollback 1 -y");
    assert_eq!(
        [&reply["status"], &reply["event_id"], &reply["rollback_receipt_id"]],
        [&json!("rolled_back"), &json!(1), &json!(2)]
    );
    let displaced = reply["displaced_path"].as_str().unwrap();
    assert_eq!(
        (&*world.read("a"), world.mode("a"), &*world.read(displaced), world.tree().len()),
        ("old\r\n", 0o640, "new\r\n", 1)
    );
    let receipt = world.show(2);
    assert_eq!(
        [
            &receipt["agent"],
            &receipt["target"],
            &receipt["reversible"],
            &receipt["metadata"]["rolled_back_event_id"]
        ],
        [&json!("glassbox"), &json!("a"), &json!(false), &json!(1)]
    );

    world.write("a", "new\r\n");
    world.glassbox("rollback 1 -y").exits(1).says("already been undone");
    world.glassbox("rollback 2 -y").exits(1);
    world.glassbox("prune --keep-last 9").ok();
    assert!(!world.has(displaced));
}

#[test]
fn a_creation_and_a_deletion_are_rolled_back() {
    let world = submitted("printf new > a", "a", "--action file.create --after-text new");
    world.glassbox("rollback 1 -y").ok();
    assert!(!world.has("a") && world.show(2)["metadata"]["rollback_kind"] == "remove_created_file");
    for (metadata, mode) in
        [("{}", 0o600), (r#"{"mode":"0o4777"}"#, 0o755), (r#"{"mode":420}"#, 0o644)]
    {
        let world = submitted(
            "true",
            "a",
            &format!("--action file.delete --before-text old --metadata {metadata}"),
        );
        let reply = world.json("rollback 1 -y");
        assert_eq!(
            (
                &reply["displaced_path"],
                &*world.read(reply["restored_path"].as_str().unwrap()),
                world.mode("a")
            ),
            (&json!(null), "old", mode)
        );
    }
}

#[test]
fn each_guard_refuses_and_changes_nothing() {
    let elsewhere = format!(r#"{WRITE} --metadata {{"workspace":"/elsewhere"}}"#);
    for (setup, target, rest, message) in [
        ("printf mine > a", "a", WRITE, "changed since"),
        ("printf old > a", "a", WRITE, "changed since"),
        ("true", "a", WRITE, "deleted"),
        ("mkfifo a", "a", WRITE, "FIFO"),
        ("printf new > ../a; ln -s ../a a", "a", WRITE, "changed since"),
        ("printf new > ../a; ln -s .. d", "d/a", WRITE, "deleted"),
        ("printf new > ../a", "../a", WRITE, "not a path inside"),
        ("true", "/a", WRITE, "not a path inside"),
        ("printf new > a", "a", &elsewhere, "belongs to the workspace"),
        ("printf new > a", "a", "--action file.write --after-text new", "saved nothing"),
        ("printf new > token=abc", "token=abc", WRITE, "saved nothing"),
        ("printf old > a", "a", "--action file.delete --before-text old", "has this name"),
        ("true", "d/a", "--action file.delete --before-text old", "folder is gone"),
    ] {
        let world = submitted(setup, target, rest);
        let before = world.tree();
        world.glassbox("rollback 1 -y").exits(1).says(message);
        assert!(
            world.tree() == before
                && fs::read(world.home.join("a")).unwrap_or("new".into()) == b"new",
            "{setup}"
        );
    }
}

#[test]
fn the_whole_chain_must_verify() {
    let world = submitted("printf new > a", "a", WRITE);
    world.glassbox("record --agent a --action x --target later --summary s").ok();
    world.rewrite_ledger(|text| text.replace("later", "other"));
    world.glassbox("rollback 1 -y").exits(1).says("broken");
    assert_eq!(world.read("a"), "new");
}

#[test]
fn nothing_changes_through_a_hard_link_that_leads_outside() {
    let world = submitted("printf new > ../outside; ln ../outside a", "a", WRITE);
    world.glassbox("rollback 1 -y").ok();
    assert_eq!((&*world.read("a"), &*world.read("../outside")), ("old", "new"));
}

#[test]
fn a_change_of_any_kind_at_the_moment_of_the_swap_is_swapped_back() {
    let mut races = vec!["printf NEW > a", "cp -p a t; mv t a", "chmod 600 a"];
    races.extend(crate::world::is_root().then_some("chown 61002 a"));
    races.extend(needs_programs(&["setfacl"]).then_some("setfacl -m u:61002:r a"));
    for race in races {
        let world = submitted("printf new > a", "a", WRITE);
        let reset = world.checkpoint();
        let at_the_swap = (0..).map(|point| {
            reset();
            Run::of(
                world
                    .command(&["rollback", "1", "-y"])
                    .env("GLASSBOX_FAULT", format!("{point}:sh:{race}; stat -c %i a > ../inode")),
            )
        });
        at_the_swap
            .into_iter()
            .find(|run| run.stderr.contains("before a swap"))
            .unwrap()
            .exits(1)
            .says("changed while");
        assert_eq!(
            world.read("../inode").trim(),
            fs::metadata(world.project.join("a")).unwrap().ino().to_string(),
            "{race}"
        );
    }
}

#[test]
fn without_its_receipt_a_rollback_is_taken_back() {
    let world = submitted("printf new > a", "a", WRITE);
    let reset = world.checkpoint();
    let runs = (0..).map(|point| {
        reset();
        Run::of(
            world.command(&["rollback", "1", "-y"]).env("GLASSBOX_FAULT", format!("{point}:error")),
        )
    });
    runs.into_iter()
        .find(|run| run.stderr.contains("sync a receipt"))
        .unwrap()
        .exits(1)
        .says("Nothing was undone");
    assert_eq!((&*world.read("a"), world.json("verify")["event_count"].as_u64()), ("new", Some(1)));
}

#[test]
fn a_captured_step_is_rolled_back_without_merging() {
    let world = World::with("seq 9 > a");
    world.agent("sed -i s/1/one/ a");
    world.sh("cp a ../a; echo mine >> a");
    world.glassbox("rollback 1 -y").exits(1);
    world.sh("cp ../a a");
    world.glassbox("rollback 1 -y").ok();
    assert!(world.read("a").starts_with("1\n"));
}
