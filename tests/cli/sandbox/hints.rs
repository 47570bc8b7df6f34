//! Hints come when the refusal does, and work when they are followed.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::everywhere;

#[test]
fn a_refusal_is_shown_while_the_command_still_runs() {
    everywhere(|world, _| {
        world.sh("echo x > ../notes");
        let script = "cat ~/notes 2>/dev/null; read line";
        let mut command = world.command(&["exec", "--", "sh", "-c", script]);
        let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let first = BufReader::new(child.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
        assert!(first.contains("refused read") && child.try_wait().unwrap().is_none(), "{first}");
        child.wait_with_output().unwrap();
    });
}

#[test]
fn a_sibling_projects_manifest_earns_a_hint_for_the_whole_project() {
    everywhere(|world, _| {
        world.sh("mkdir -p ../lib/src; touch ../lib/Cargo.toml ../lib/src/lib.rs");
        let build = "echo ~/lib/Cargo.toml ~/lib/src/lib.rs > list; for it in $(cat list); do : < $it; done";
        world.write("build", build);
        world.exec(&[], "sh -e build").fails();
        world.follow_hint();
        world.allows(&[], "sh -e build");
    });
}

#[test]
fn a_credential_helper_earns_a_hint_that_works() {
    everywhere(|world, _| {
        world.sh("git config --global credential.helper store; echo https://me:word@a.invalid > ../.git-credentials");
        let fill = "echo url=https://a.invalid | GIT_TERMINAL_PROMPT=0 git credential fill";
        world.refuses(&[], fill);
        world.follow_hint();
        assert!(world.allows(&[], fill).contains("password=word"));
    });
}

#[test]
fn no_hint_offers_a_folder_of_the_systems() {
    everywhere(|world, _| {
        let run = world.exec(&[], "mkdir /usr/share/doc/planted").fails().says("refused write");
        assert!(!run.stderr.contains("write_paths"), "{}", run.stderr);
    });
}

#[test]
fn a_remote_in_a_folder_earns_one_hint_for_each_direction() {
    everywhere(|world, _| {
        world.sh(
            "git init -q; git commit -qm one --allow-empty; git clone -q --bare . ../remote.git",
        );
        for script in [
            "git fetch -q ~/remote.git",
            "git commit -qm two --allow-empty; git push -q ~/remote.git HEAD:topic",
        ] {
            world.exec(&[], script).fails();
            world.follow_hint();
            world.allows(&[], script);
        }
    });
}

#[test]
fn a_git_setting_that_is_taken_out_is_named() {
    everywhere(|world, _| {
        world.sh("git init -q");
        world.exec(&[], "git config core.hooksPath .husky/_").exits(1).says("core.hooksPath");
    });
}

#[test]
fn a_global_git_setting_is_said_to_hold_only_in_the_sandbox() {
    everywhere(|world, _| {
        let run = world.exec(&[], "git config --global a.b c; git config --global a.b").ok();
        assert_eq!(run.says("only in this sandbox").stdout, "c\n");
        world.allows(&[], "git config --global --list");
    });
}

#[test]
fn a_review_has_one_line_for_many_refusals_in_one_folder() {
    everywhere(|world, _| {
        let script = ": > a; for n in 1 2 3 4 5; do echo > /usr/lib/file$n || :; done";
        world.exec(&["--session", "s"], script).ok();
        let review = world.glassbox("review").ok().says("file1 and 4 more beside it").stdout;
        assert!(!review.contains("file2"), "{review}");
    });
}

#[test]
fn a_tool_that_a_command_installs_runs_in_its_session_and_is_said_to_stay_there() {
    everywhere(|world, _| {
        let session = ["--session", "s"];
        let install = "cd $CARGO_INSTALL_ROOT; mkdir bin; cp /bin/echo bin/tool; chmod +x bin/tool";
        let run = world.exec(&session, install).ok().says("bin/tool holds only in this sandbox");
        assert_eq!(run.stderr.lines().count(), 1, "{}", run.stderr);
        assert_eq!(world.allows(&session, "tool ran"), "ran\n");
        world.exec(&[], "tool ran").exits(127);
        world.glassbox("sandbox rm s").ok();
    });
}
