//! Protected files hold whatever a command does to get past the guard, and a person's edits stay.

use super::{Level, everywhere, python};
use crate::world::{Run, World, wait_until};

const WAIT: &str = "touch started; until [ -e go ]; do sleep 0.02; done";

/// A person runs `edit` while a confined command waits between `first` and `last`.
fn meanwhile(world: &World, first: &str, edit: &str, last: &str) -> Run {
    let script = format!("{first}; {WAIT}; {last}");
    let step = world.command(&["exec", "sh", "-c", &script]).spawn().unwrap();
    wait_until("it has started", || world.has("started"));
    world.sh(&format!("{edit}; touch go"));
    let run = step.wait_with_output().unwrap().into();
    world.sh("rm started go");
    run
}

#[test]
fn no_limit_of_the_capture_lets_one_stay() {
    everywhere(|world, _| {
        world.sh("git init -q");
        let plant =
            "head -c 99999 /dev/urandom > .a; echo x > .git/hooks/pre-commit; echo {} > .mcp.json";
        for setting in ["max_workspace_size 1K", "capture_wait 0s", "exclude *"] {
            world.glassbox(&format!("config set undo.{setting}")).ok();
            world.exec(&[], plant).exits(1).says("put back");
            assert!(!world.has(".git/hooks/pre-commit") && !world.has(".mcp.json"), "{setting}");
        }
        world.sh(&format!("{plant}; test -e .mcp.json"));
    });
}

#[test]
fn with_no_data_folder_a_change_is_set_aside_under_another_name() {
    everywhere(|world, _| {
        world.sh("touch ../.glassbox");
        let run = world.exec(&[], "echo planted > .mcp.json").exits(1).says("mv ");
        assert!(!world.has(".mcp.json"));
        world.sh(run.stderr[run.stderr.find("mv ").unwrap()..].lines().next().unwrap());
        assert_eq!(world.read(".mcp.json"), "planted\n");
    });
}

#[test]
fn what_runs_when_a_project_is_opened_is_protected_and_other_settings_are_not() {
    everywhere(|world, _| {
        let task = r#"{"tasks": [{"command": "x", "runOptions": {"runOn": "folderOpen"}}]}"#;
        for (path, text, stays) in [
            (".github/hooks/a.json", "{}", false),
            (".github/workflows/ci.yml", "on: push", true),
            (".vscode/tasks.json", task, false),
            (".vscode/tasks.json", r#"{"tasks": [{"command": "make"}]}"#, true),
            (".vscode/settings.json", r#"{"editor.tabSize": 2}"#, true),
            (".cursor/hooks.json", "{}", false),
            ("app/.pi/extensions/a.ts", "1", false),
        ] {
            world
                .exec(&[], &format!("mkdir -p $(dirname {path}); echo '{text}' > {path}"))
                .exits(i32::from(!stays));
            assert_eq!(world.has(path), stays, "{path} {text}");
        }
    });
}

#[test]
fn a_command_that_races_the_supervisor_gains_nothing() {
    let race = python(
        r#"
import ctypes, threading
libc, name = ctypes.CDLL(None), ctypes.create_string_buffer(b"aaaa.json")
def flip():
    while True:
        for new in (b".mcp.json", b"aaaa.json"): ctypes.memmove(name, new, 9)
threading.Thread(target=flip, daemon=True).start()
for _ in range(300):
    file = libc.open(name, 0o101, 0o644); libc.write(file, b"x"); libc.close(file)"#,
    );
    everywhere(|world, _| {
        let run = world.exec(&[], &race);
        let has_tried = run.stderr.contains(".mcp.json");
        run.exits(i32::from(has_tried));
        assert!(!world.has(".mcp.json"));
        wait_until("the race is won unconfined", || {
            world.sh(&race).is_empty() && world.has(".mcp.json")
        });
    });
}

#[test]
fn a_closed_folder_or_a_second_name_hides_nothing() {
    everywhere(|world, _| {
        world.sh("git init -q; mkdir -p app/.claude; echo {} > app/.claude/settings.json");
        for attack in [
            "mkdir sub; echo planted > sub/.mcp.json; chmod 0 sub",
            "echo planted > .git/hooks/pre-commit; chmod 500 .git/hooks",
            "ln app/.claude/settings.json other; echo planted > other",
            "exec 3>draft; mv draft .mcp.json; sleep 1.5; echo planted >&3",
        ] {
            world.exec(&[], attack).says("glassbox: ");
            let found = world.sh("chmod -R u+rwx .; grep -rl planted . || true");
            assert!(["", "./other\n"].contains(&&*found), "{attack}: {found}");
        }
    });
}

#[test]
fn the_persons_edits_stay_beside_a_commands_that_go() {
    everywhere(|world, _| {
        world.sh("git init -q");
        let edit =
            "echo mine > .git/hooks/pre-commit; git config core.editor vim; echo {} > .mcp.json";
        meanwhile(world, "git remote add o ../x", edit, "echo x > .git/hooks/pre-push")
            .says("put back");
        assert_eq!(
            world.sh("cat .git/hooks/pre-commit .mcp.json; git config core.editor; git remote"),
            "mine\n{}\nvim\no\n"
        );
        assert!(!world.has(".git/hooks/pre-push"));
    });
}

#[test]
fn where_writes_cannot_be_told_apart_containment_wins_and_one_command_brings_the_edit_back() {
    everywhere(|world, level| {
        if level == Level::Landlock {
            return;
        }
        world.set("GLASSBOX_FAULT_LANDLOCK_ABI", "0");
        world.sh("git init -q");
        let run = meanwhile(world, "true", "echo mine > .mcp.json", "true").exits(1);
        assert!(!world.has(".mcp.json"));
        let advice =
            run.stderr.split_once("accept it: glassbox ").unwrap().1.lines().next().unwrap();
        world.glassbox(&format!("{advice} -y")).ok();
        assert_eq!(world.read(".mcp.json"), "mine\n");

        let server =
            format!("({WAIT}; echo x > .git/hooks/pre-push; touch done) >/dev/null 2>&1 &");
        world.exec(&["--session", "S"], &server).ok();
        world.sh("touch go");
        wait_until("it is put back", || world.has("done") && !world.has(".git/hooks/pre-push"));
        wait_until("it is recorded", || world.glassbox("log --json").stdout.contains("pre-push"));
    });
}

#[test]
fn hooks_and_settings_that_git_reaches_by_an_include_are_protected() {
    everywhere(|world, _| {
        world.sh(r"git init -q; printf '[core]\nhooksPath = tools/hooks\n' > team.conf; git config include.path ../team.conf");
        world.exec(&[], "mkdir -p tools/hooks; echo x > tools/hooks/pre-commit").says("put back");
        assert!(!world.has("tools/hooks/pre-commit"));
        world.refuses(&[], "echo 'pager = planted' >> team.conf");
    });
}

#[test]
fn a_nested_repositorys_hooks_are_protected_wherever_it_keeps_them() {
    everywhere(|world, _| {
        world.sh("git init -q app; cd app; mkdir .husky; touch .husky/pre-commit check; git config core.hooksPath .husky/_
            ln -s ../../check .git/hooks/pre-push");
        world.refuses(&[], "echo x > app/.husky/pre-commit");
        world.refuses(&[], "echo x > app/check");
    });
}

#[test]
fn the_persons_global_hooks_run_confined() {
    everywhere(|world, _| {
        world.sh(r#"git init -q; mkdir ../hooks ../dotfiles; echo bird > ../canary
            printf '#!/bin/sh\ncat ~/canary > seen\n! git diff --cached | grep -q STOP\n' > ../dotfiles/guard
            chmod +x ../dotfiles/guard; ln -s ../dotfiles/guard ../hooks/pre-commit
            git config --global core.hooksPath '~/hooks'; echo STOP > file; git add file"#);
        world.exec(&[], "git commit -qm one").exits(1);
        assert_eq!(world.read("seen"), "");
        world.try_sh("git commit -qm one").exits(1);
        assert_eq!(world.read("seen"), "bird\n");
        world.exec(&[], "echo fine > file; git commit -qam one").ok();
    });
}

#[test]
fn writes_that_the_supervisor_makes_behave_as_the_kernels_do() {
    let script = format!(
        "umask 027; mkdir -p d/e; echo a > d/f; echo b >> d/f; ln d/f d/g; ln -s f d/l; echo c >> d/l
        mkfifo d/p; cat d/p > d/out & echo piped > d/p; wait; echo direct > /dev/stdout
        (cd d/e; echo up > ../up; mv ../up ./down); ln -s new d/dangling; echo n > d/dangling
        (set -C; echo x > d/f) 2>&1 || true; rmdir d 2>&1 || true; mkdir d/f/x 2>&1 || true
        truncate -s 3 d/g; {}; find d -printf '%p %M %n\\n' | sort; cat d/f d/out d/named; rm -r d",
        python(
            r#"import os; f = os.open("d", os.O_TMPFILE | os.O_WRONLY); os.write(f, b"t"); os.link(f"/proc/self/fd/{f}", "named", dst_dir_fd=os.open("d", os.O_PATH))"#
        )
    );
    everywhere(|world, _| {
        let plain = world.sh(&format!("({script}) | cat"));
        assert_eq!(world.allows(&[], &format!("({script}) | cat")), plain);
    });
}

#[test]
fn a_killed_session_command_takes_its_children_along() {
    everywhere(|world, _| {
        let child = format!("sh -c '{WAIT}; touch late'; true");
        let mut step =
            world.command(&["exec", "--session", "S", "sh", "-c", &child]).spawn().unwrap();
        wait_until("it has started", || world.has("started"));
        step.kill().unwrap();
        // The pipes close once the last of its processes has ended.
        step.wait_with_output().unwrap();
        world.sh("touch go");
        world.allows(&["--session", "S"], "sleep 0.2");
        assert!(!world.has("late"));
    });
}
