//! A confined command's changes are known to be its own.

use std::io::Write;
use std::process::{Child, Stdio};

use super::{Level, everywhere, python};
use crate::world::{Run, World, column, needs_programs, wait_until};

/// Starts a step that runs `script` and then waits for a line on its input.
fn paused(world: &World, options: &[&str], script: &str, sign: &str) -> Child {
    let script = format!("{script}; : > {sign}; read line || true");
    let mut command = world.command(&[&["exec"], options, &["--", "sh", "-ec", &script]].concat());
    let child = command.stdin(Stdio::piped()).spawn().unwrap();
    wait_until("the step is under way", || world.has(sign));
    child
}

/// The step's files, as "PATH ATTRIBUTION".
fn finish(world: &World, step: Child) -> Vec<String> {
    Run::from(step.wait_with_output().unwrap()).ok();
    let files = &world.newest()["files"];
    column(files, "path")
        .iter()
        .zip(column(files, "attribution"))
        .map(|(path, how)| format!("{path} {how}"))
        .collect()
}

#[test]
fn a_persons_edit_during_a_step_is_not_undone_with_it() {
    everywhere(|world, _| {
        world.sh("echo 1 | tee theirs ours");
        let step = paused(world, &[], "echo 2 > theirs; mkdir new", "new/sign");
        world.sh("echo 2 > ours; echo 1 > note");
        assert_eq!(finish(world, step), ["new/sign exact", "theirs exact"]);
        let outside = world.show(world.newest_id() - 1);
        assert_eq!(outside["action"], "workspace.change");
        assert_eq!(column(&outside["files"], "path"), ["note", "ours"]);

        world.glassbox("undo -y").ok();
        assert_eq!(["theirs", "ours", "note"].map(|file| world.read(file)), ["1\n", "2\n", "1\n"]);
    });
}

#[test]
fn no_way_of_writing_escapes_its_step() {
    if !needs_programs(&["python3"]) {
        return;
    }
    everywhere(|world, level| {
        world.sh("mkdir -p d/e gone/deep; echo 1 | tee a b c d/e/f gone/deep/g h; ln h twin; ln -s made dangling");
        let attribute = python(r#"import os; os.setxattr("c", "user.x", b"1")"#);
        for script in [
            "mv d moved",
            "rm -r gone",
            "ln -s $PWD $TMPDIR/way; echo 2 > $TMPDIR/way/a",
            "ln b other; echo 2 >> other; rm other",
            "echo 2 >> h",
            "echo 1 > dangling",
            "exec 3< b; echo 3 >> /proc/self/fd/3",
            "sed -i s/2/3/ a; truncate -s 0 b",
            &python(r#"import os; os.fchmod(os.open("c", os.O_RDONLY), 0o600)"#),
            if level == Level::Namespaces { &attribute } else { "chmod 640 c" },
        ] {
            let before = world.tree();
            world.exec(&[], script).ok();
            assert_ne!(world.tree(), before, "{script}");
            assert!(!world.actions().contains(&"workspace.change".into()), "{script}");
            world.glassbox("undo -y").ok();
            assert_eq!(world.tree(), before, "{script}");
            world.glassbox("redo -y").ok();
        }
    });
}

#[test]
fn overlapping_steps_each_keep_their_own() {
    everywhere(|world, _| {
        let first = paused(
            world,
            &[],
            ": > first; until [ -e second ]; do sleep 0.02; done; : > late",
            "first",
        );
        let second = paused(world, &[], "true", "second");
        wait_until("the first has written again", || world.has("late"));
        assert_eq!(finish(world, first), ["first exact", "late exact"]);
        assert_eq!(finish(world, second), ["second exact"]);
    });
}

/// A person's edit in the instant after a command's own cannot be told from it.
fn let_the_command_leave_its_files() {
    std::thread::sleep(std::time::Duration::from_secs(1));
}

#[test]
fn two_steps_and_a_person_that_write_one_file_each_keep_their_own_lines() {
    everywhere(|world, _| {
        world.sh("seq 30 > a");
        let edit = "until [ -e second ]; do sleep 0.02; done; sed -i 1s/.*/A/ a; : > late";
        let first = paused(world, &["--session", "A"], &format!(": > first; {edit}"), "first");
        world.sh("sed -i 10s/.*/early/ a");
        let second = paused(world, &["--session", "B"], "sed -i 30s/.*/B/ a", "second");
        wait_until("the first has written", || world.has("late"));
        let_the_command_leave_its_files();
        world.sh("sed -i 20s/.*/late/ a");
        drop([finish(world, second), finish(world, first)]);
        let words = || world.sh("grep -v '[0-9]' a | tr '\\n' ' '");
        world.glassbox("undo --session B -y").ok();
        assert_eq!(words(), "A early late ");
        world.glassbox("undo --session A -y").ok();
        assert_eq!(words(), "early late ");
    });
}

#[test]
fn a_servers_writes_are_its_own_and_the_persons_are_not() {
    everywhere(|world, _| {
        let session = ["--session", "S"];
        world.sh("echo old | tee built mine");
        let server = "(until [ -e asked ]; do sleep 0.02; done; echo new > built; : > served; sleep 600) >/dev/null 2>&1 &";
        world.exec(&session, server).ok();
        world.sh("echo new > mine; : > note");
        let step =
            paused(world, &session, ": > asked; until [ -e served ]; do sleep 0.02; done", "asked");
        assert_eq!(finish(world, step), ["asked exact"]);
        let_the_command_leave_its_files();
        world.sh(": > later");

        world.glassbox("undo --session S -y").ok();
        assert!(world.actions().contains(&"agent.background".into()));
        assert_eq!([world.read("built"), world.read("mine")], ["old\n", "new\n"]);
        assert_eq!(world.sh("ls | tr '\\n' ' '"), "built later mine note ");
    });
}

#[test]
fn a_step_that_is_killed_keeps_its_own_changes_and_gets_no_others() {
    everywhere(|world, _| {
        let mut step = paused(world, &[], "echo agent > a", "sign");
        step.kill().unwrap();
        step.wait().unwrap();
        world.sh("echo mine > b");
        world.glassbox("undo -y").ok();
        assert_eq!(world.sh("ls"), "b\n");
    });
}

#[test]
fn an_edit_straight_after_a_step_that_left_a_process_running_is_the_persons() {
    everywhere(|world, _| {
        world.sh("seq 9 > a");
        world.exec(&["--session", "S"], "echo agent >> a; sleep 600 >/dev/null 2>&1 &").ok();
        world.sh("sed -i s/1/mine/ a");
        world.glassbox("undo -y").ok().says("is still running");
        assert_eq!(world.sh("grep -v '[0-9]' a"), "mine\n");
    });
}

#[test]
fn a_server_that_keeps_writing_does_not_keep_undo_from_walking_back() {
    everywhere(|world, _| {
        let session = ["--session", "S"];
        world.exec(&session, "touch before").ok();
        let server = "(n=0; while sleep 0.3; do n=$((n+1)); : > stamp$n; done) >/dev/null 2>&1 &";
        world.exec(&session, server).ok();
        wait_until("the server has written", || world.has("stamp1"));
        world.exec(&session, "touch after").ok();
        world.glassbox("undo -y").ok();
        assert!(!world.has("after") && world.has("before"));
        for _ in 0..3 {
            let_the_command_leave_its_files();
            world.glassbox("undo -y");
        }
        assert!(!world.has("before"));
    });
}

#[test]
fn the_persons_file_in_a_new_folder_that_only_looks_like_a_packages_stays() {
    everywhere(|world, _| {
        let script = "mkdir -p lib/site-packages; until [ -e go ]; do sleep 0.02; done";
        let mut step = world.command(&["exec", "sh", "-c", script]).spawn().unwrap();
        wait_until("it has started", || world.has("lib/site-packages"));
        world.sh("echo mine > lib/site-packages/mine.py; touch go");
        assert!(step.wait().unwrap().success());
        world.glassbox("undo -y --skip-conflicts");
        assert_eq!(world.read("lib/site-packages/mine.py"), "mine\n");
    });
}

#[test]
fn a_folder_that_only_looks_like_a_new_cache_is_still_undone() {
    everywhere(|world, _| {
        world.glassbox("config set undo.max_file_size 100").ok();
        world.sh("mkdir src; seq 100 > src/large; seq 200 > other");
        let before = world.tree();
        let script = "mkdir new; touch new/CACHEDIR.TAG; mv -T new src 2>/dev/null || true
            echo lost > src/large; mv new target; mv other target; echo lost > target/other";
        world.exec(&[], script).ok();
        world.glassbox("undo -y").ok();
        assert_eq!(world.tree(), before);
    });
}

#[test]
fn what_a_person_saves_in_a_folder_comes_back_after_the_step_has_moved_it() {
    everywhere(|world, _| {
        for script in ["mv src lib", "mv src lib; mv lib other", "mv src lib; rm -r lib"] {
            world.sh("rm -rf src sign; mkdir -p src/deep; seq 3 | tee src/deep/a src/still");
            let script = format!(": > sign; read line || true; rm sign; {script}");
            let mut command = world.command(&["exec", "--", "sh", "-ec", &script]);
            let step = command.stdin(Stdio::piped()).spawn().unwrap();
            wait_until("the step is under way", || world.has("sign"));
            world.sh("echo mine >> src/deep/a; mkdir src/new; echo mine > src/new/b");
            let mut wanted = world.tree();
            wanted.retain(|path, _| !path.ends_with("sign"));
            finish(world, step);
            world.glassbox("undo -y").ok();
            assert_eq!(world.tree(), wanted, "{script}");
        }
    });
}

/// Nothing shows when a supervisor has begun to watch a file, or has looked at it again.
fn let_the_supervisor_look() {
    std::thread::sleep(std::time::Duration::from_millis(700));
}

#[test]
fn a_persons_write_to_a_file_that_a_step_keeps_open_is_not_undone_with_it() {
    everywhere(|world, _| {
        world.sh("echo 1 | tee appended replaced read");
        let script = "exec 3<>appended 6<>appended 4<>replaced 5>>read; echo 2 >&5";
        let step = paused(world, &[], script, "sign");
        let_the_supervisor_look();
        world.sh("echo mine >> appended; sed -i s/1/mine/ replaced; cat read");
        let_the_supervisor_look();
        assert_eq!(
            finish(world, step),
            ["appended during", "read exact", "replaced during", "sign exact"]
        );
        let id = world.newest_id();

        world.glassbox("undo -y").ok().says("the change may be yours");
        let files = ["appended", "replaced", "read"];
        assert_eq!(files.map(|file| world.read(file)), ["1\nmine\n", "mine\n", "1\n"]);
        world.glassbox(&format!("undo -y --uncertain {id}")).ok();
        assert_eq!(files.map(|file| world.read(file)), ["1\n"; 3]);
    });
}

#[test]
fn the_writes_of_a_persons_server_are_not_undone_with_a_step_that_opened_its_files() {
    everywhere(|world, _| {
        world.sh("seq 9 | tee closed kept");
        let server =
            "exec 3>>closed 4>>kept; : > ../up; read line; echo mine >&3; echo mine >&4; read line";
        let mut server =
            world.program("sh").args(["-c", server]).stdin(Stdio::piped()).spawn().unwrap();
        wait_until("the server is up", || world.has("../up"));
        let script = "printf A 1<>closed; exec 3<>kept";
        let step = paused(world, &[], script, "sign");
        let_the_supervisor_look();
        let_the_supervisor_look();
        server.stdin.as_ref().unwrap().write_all(b"\n").unwrap();
        let_the_supervisor_look();
        assert_eq!(finish(world, step), ["closed exact", "kept during", "sign exact"]);
        server.wait().unwrap();

        world.glassbox("undo -y").ok();
        for file in ["closed", "kept"] {
            assert_eq!(world.read(file), "1\n2\n3\n4\n5\n6\n7\n8\n9\nmine\n");
        }
    });
}

#[test]
fn beside_a_server_a_commands_temporary_files_leave_no_trace() {
    everywhere(|world, _| {
        world.sh("git init -q; seq 9 > a; git add a; git commit -qm one");
        let session = ["--session", "s"];
        world.exec(&session, "sleep 600 >/dev/null 2>&1 &").ok();
        let script = "sed -i s/1/one/ a; echo 1 > slow; sleep 0.4 >> slow; rm slow; git commit -qam two; sleep 0.3";
        world.exec(&session, script).ok();
        assert!(!world.actions().contains(&"workspace.change".into()));
        let changed = world.json("diff --stat");
        assert_eq!(column(&changed["files"], "path"), ["a"]);
        world.glassbox("sandbox rm s").ok();
    });
}

#[test]
fn a_file_that_a_step_keeps_open_and_opens_again_stays_its_own() {
    everywhere(|world, _| {
        world.sh("echo 0 > log");
        let script = "exec 3>>log 4>>log; timeout 1 tail -f log >/dev/null &
            for n in $(seq 20); do echo $n >> log; sleep 0.03; done; exec 4>&-; wait; echo end >&3";
        assert_eq!(finish(world, paused(world, &[], script, "sign")), ["log exact", "sign exact"]);
    });
}

#[test]
fn a_file_that_short_lived_children_inherit_stays_the_steps_own() {
    everywhere(|world, _| {
        let script = "exec 3>>log 4>>log; for n in 1 2 3; do sleep 0.1; exec 5<log
            (for m in $(seq 60); do /bin/echo $m >&3; done) & sleep 0.1; exec 6<log; wait; exec 5<&- 6<&-; done";
        assert_eq!(finish(world, paused(world, &[], script, "sign")), ["log exact", "sign exact"]);
    });
}
