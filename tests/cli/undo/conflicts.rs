use crate::world::{World, column};

fn edited_since(later: &str) -> World {
    let world = World::with("seq 9 > a; echo other > b");
    world.agent("sed -i s/2/two/ a; rm b");
    world.sh(later);
    world
}

#[test]
fn a_later_edit_on_other_lines_is_kept() {
    let world = edited_since("sed -i s/8/eight/ a; chmod 600 a");
    let edited = world.tree();
    world.glassbox("undo -y --no-merge").exits(1);
    world.glassbox("undo -y").ok();
    assert_eq!(
        (&*world.read("a").replace('\n', " "), world.mode("a")),
        ("1 2 3 4 5 6 7 eight 9 ", 0o600)
    );
    world.glassbox("redo -y").ok();
    assert_eq!(world.tree(), edited);
}

#[test]
fn one_conflict_changes_nothing_at_all() {
    for later in
        ["sed -i s/two/mine/ a", "rm a", "rm a; mkdir a", "rm a; ln -s b a", r"printf '\0' >> a"]
    {
        let world = edited_since(later);
        let edited = world.tree();
        world.glassbox("undo -y").exits(1).says("glassbox: a: ").says("--force");
        assert_eq!(
            column(&world.glassbox("undo -y --json").exits(1).json()["conflicts"], "path"),
            ["a"]
        );
        assert_eq!((world.tree(), world.newest_id()), (edited, 1), "{later}");
    }
}

#[test]
fn skipping_conflicts_does_the_rest() {
    let world = edited_since("echo mine > a");
    world.glassbox("undo -y --skip-conflicts").ok();
    assert_eq!((&*world.read("a"), &*world.read("b")), ("mine\n", "other\n"));
    world.glassbox("log").ok().says("partly undone");
    world.glassbox("undo 1 -y --force").ok();
    assert!(world.read("a").starts_with("1\n2\n"));
}

#[test]
fn what_force_overwrites_is_saved_first() {
    let world = edited_since("echo mine > a; mkdir -p b/c; echo mine too > b/c/d");
    let edited = world.tree();
    world.glassbox("undo -y --force").ok();
    assert_eq!(world.read("b"), "other\n");
    world.glassbox("redo -y").ok();
    assert_eq!(world.tree(), edited);
}

#[test]
fn a_folder_that_became_a_link_is_never_followed() {
    let world = World::with("mkdir d ../outside; echo x > d/a");
    world.agent("rm d/a");
    world.sh("rmdir d; ln -s ../outside d");
    world.glassbox("undo -y").exits(1).says("no longer a folder");
    world.glassbox("undo -y --force").ok();
    assert!(world.read("d/a") == "x\n" && !world.has("../outside/a"));
}

#[test]
fn what_is_already_as_before_is_skipped() {
    let world = edited_since("seq 9 > a");
    assert_eq!(column(&world.json("undo -y")["actions"], "path"), ["b"]);
}

#[test]
fn on_a_terminal_the_rest_is_offered() {
    if !crate::world::needs_programs(&["script"]) {
        return;
    }
    let world = edited_since("echo mine > a");
    let answer = |answer: &[u8]| {
        crate::world::Run::fed(
            world.program("script").args([
                "-qec",
                &format!("{} undo", world.binary.display()),
                "/dev/null",
            ]),
            answer,
        )
    };
    answer(b"n\n").exits(1).says("Leave the conflicts as they are");
    assert!(!world.has("b"));
    answer(b"y\n").ok();
    assert!(world.has("b") && world.read("a") == "mine\n");
}

#[test]
fn a_renamed_file_that_cannot_have_its_old_name_back_keeps_its_new_one() {
    let world = World::with("echo precious > a");
    world.agent("mv a b");
    world.write("a", "mine");
    world.glassbox("undo -y --skip-conflicts").ok();
    assert_eq!((&*world.read("a"), &*world.read("b")), ("mine", "precious\n"));
}

#[test]
fn force_does_not_clear_a_folder_of_a_file_that_has_to_keep_its_new_name() {
    let world = World::with("echo precious > a; echo file > x");
    world.agent("rm x; mkdir x; mv a x/a");
    world.sh("mkfifo a");
    world.glassbox("undo -y --force").exits(1).says("can only go back together with a");
    assert_eq!(world.read("x/a"), "precious\n");
}

#[test]
fn force_does_not_clear_a_folder_of_a_repository_that_has_been_used() {
    let world = World::with("echo file > x");
    world.agent("rm x; git init -q x");
    world.sh("cd x; echo mine > a; git add a; git commit -qm mine");
    let used = world.tree();
    world.glassbox("undo -y --force").exits(1).says("the repository has been used since");
    assert_eq!(world.tree(), used);
}

#[test]
fn a_conflict_names_its_lines_who_changed_them_and_what_to_undo_first() {
    let world = edited_since("true");
    let in_the_way = world.agent("sed -i s/two/zwei/ a");
    let elsewhere = world.agent("sed -i s/8/eight/ a");
    let said =
        world.glassbox("undo 1 -y").exits(1).says("at line 2, by #2 (exec: ").says("undo #2 first");
    assert!(!said.stderr.contains(&format!("#{elsewhere}")), "{}", said.stderr);
    world.glassbox(&format!("undo -y {in_the_way}")).ok();
    world.glassbox("undo 1 -y").ok();

    edited_since("sed -i s/two/mine/ a").glassbox("undo -y").exits(1).says("at line 2, by you");
}

#[test]
fn an_edit_of_the_next_line_is_merged() {
    let world = edited_since("sed -i 's/3/three/; s/1/one/' a");
    world.glassbox("undo -y").ok();
    assert!(world.read("a").starts_with("one\n2\nthree\n"));
}

#[test]
fn a_line_that_the_person_has_put_back_is_not_doubled() {
    let world = World::with(r"printf 'import a\nimport x\nrun()\nend\n' > f");
    world.agent("sed -i /x/d f");
    let mended = "import a\nimport x\nrun(x)\nend\n";
    world.write("f", mended);
    world.glassbox("undo -y").exits(1);
    assert_eq!(world.read("f"), mended);
}

#[test]
fn a_file_that_the_person_edited_between_two_steps_keeps_its_new_name() {
    for (first, last) in [("seq 10 > f", "mv f g"), ("mv old f", "mv f g")] {
        let world = World::with("seq 10 > old");
        world.exec(&["--session", "s"], first).ok();
        world.sh("echo mine >> f");
        world.exec(&["--session", "s"], last).ok();
        world.glassbox("undo -y --session --skip-conflicts").ok();
        assert!(world.read("g").ends_with("mine\n"), "{first}");
    }
}

#[test]
fn force_takes_back_a_file_that_came_and_went_round_an_edit() {
    let world = World::new();
    world.exec(&["--session", "s"], "seq 10 > f; touch other").ok();
    world.sh("echo mine >> f");
    world.exec(&["--session", "s"], "rm f").ok();
    world.glassbox("undo -y --session --force").ok().says("Already as before");
    assert!(!world.has("f") && !world.has("other"));
}
