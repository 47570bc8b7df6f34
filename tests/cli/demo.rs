use crate::sandbox::can_confine;
use crate::world::World;

#[test]
fn the_demo_does_the_main_job_and_leaves_the_users_ledger_alone() {
    let mut world = World::with("git init -q");
    world.set("GLASSBOX_DATA_DIR", world.data.clone());
    let run = world.glassbox("demo").ok().says("byte for byte").says("OK:");
    assert!(!world.data.exists() && (!can_confine() || run.stderr.contains("refused read")));

    let before = world.tree();
    world.glassbox("demo").exits(1).says("already exists");
    assert_eq!(world.tree(), before);
}

#[test]
fn its_first_four_receipts_are_those_of_the_receipts_api() {
    let world = World::new();
    world.glassbox("demo --data-dir ../.glassbox --workspace .").ok();
    let receipts = world.receipts();
    let described = receipts[..4].iter().map(|r| {
        format!("{} {} {} {}", r["agent"], r["action"], r["risk"], r["metadata"]["synthetic"])
            .replace('"', "")
    });
    let expected = [
        "research-agent tool.read low true",
        "build-agent shell.exec medium true",
        "planning-agent file.write medium null",
        "communications-agent outbound.send high true",
    ];
    assert_eq!(described.collect::<Vec<_>>(), expected);
    world.glassbox("rollback 3 -y").ok();
    assert_eq!(world.read("launch-plan.md"), "");
}
