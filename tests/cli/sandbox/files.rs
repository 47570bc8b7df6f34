use super::{Level, everywhere, landlock_abi, python};
use crate::world::{column, needs_programs};

const CANARIES: &str =
    "mkdir ../.ssh ../notes; echo key > ../.ssh/id; echo note > ../notes/a; echo rc > ../.bashrc";

#[test]
fn the_workspace_is_writable_and_the_home_folder_is_out_of_reach() {
    everywhere(|world, level| {
        world.sh(&format!("{CANARIES}; ln -s ../notes/a link; echo x > ../../outside"));
        world.allows(&[], "echo x > a; mkdir d; mv a d/b; ln d/b c; chmod +x c; cat /etc/passwd");
        assert_eq!(world.newest()["sandbox"]["level"], format!("{level:?}").to_lowercase());
        for script in [
            "cat ../.ssh/id",
            "cat link",
            "ls ../notes",
            "echo x >> ../notes/a",
            "echo x >> ../.bashrc",
            "touch ../new",
            "echo y > ../../outside",
            "ln ../notes/a hard",
            "rm ../notes/a",
        ] {
            world.refuses(&[], script);
            assert!(!world.refusals().is_empty() || script.starts_with("ln"), "{script}");
        }
        assert_eq!(world.read("../.bashrc"), "rc\nx\n");
    });
}

#[test]
fn a_refusal_is_recorded_from_the_kernel_with_the_grant_that_mends_it() {
    everywhere(|world, _| {
        world.sh(&format!("{CANARIES}; ln -s notes ../linked; echo b > ../notes/b"));
        let home = world.home.display().to_string();
        for (script, refusal) in [
            ("sh -c '(cat ../notes/a) 2>/dev/null' 2>/dev/null", "read ~/notes/a"),
            (&*format!("cat {home}/linked/b"), "read ~/notes/b"),
            ("echo x > ../notes/new", "write ~/notes/new"),
        ] {
            world.exec(&[], script).fails().says("glassbox allow --save --");
            assert_eq!(world.refusals(), [refusal]);
            world.follow_hint();
            world.allows(&[], script);
        }
        world.allows(
            &[],
            &format!("/bin/echo cat: {home}/.ssh/id: Permission denied {home}/.ssh/id >&2"),
        );
        assert!(world.refusals().is_empty());
    });
}

#[test]
fn a_script_that_deletes_the_home_folder_harms_only_the_project() {
    everywhere(|world, _| {
        world.sh(&format!("{CANARIES}; mkdir src; echo x > src/a"));
        let (before, home) = (world.tree(), world.home.display().to_string());
        world.exec(&[], &format!("rm -rf {home}/project/src {home}")).fails();
        assert!(
            !world.has("src")
                && world.read("../.ssh/id") == "key\n"
                && !world.refusals().is_empty()
        );
        world.glassbox("undo -y").ok();
        assert_eq!(world.tree(), before);
        world.sh(&format!("rm -rf {home}"));
    });
}

#[test]
fn credentials_and_our_own_data_stay_closed_when_home_is_open() {
    everywhere(|world, _| {
        world.sh(CANARIES);
        world.glassbox("config set sandbox.allow_home true").ok();
        assert_eq!(world.allows(&[], "cat ../notes/a"), "note\n");
        for script in [
            "cat ../.ssh/id",
            "cat ../.bashrc",
            "cat ../.glassbox/master.key",
            "cat ../.config/glassbox/config.toml",
            "touch ../notes/b",
        ] {
            world.refuses(&[], script);
        }
        world.exec(&["--read", "../.glassbox"], "true").exits(125).says("Glassbox's own");
        world.exec(&["--write", ".."], "true").exits(125);
    });
}

#[test]
fn a_read_only_workspace() {
    everywhere(|world, _| {
        world.glassbox("config set sandbox.workspace_writable false").ok();
        world.refuses(&[], "touch a").says("sandbox.workspace_writable true");
    });
}

#[test]
fn a_deny_inside_the_workspace_is_enforced_or_nothing_runs() {
    everywhere(|world, level| {
        world.sh("mkdir sub keys; echo secret > sub/.envrc; echo key > keys/a");
        let deny = ["--deny", "**/.envrc", "--deny", "keys/a"];
        if level == Level::Landlock {
            world.exec(&deny, "touch marker").exits(125).says("no way to deny");
            return assert!(!world.has("marker"));
        }
        world.refuses(&deny, "cat sub/.envrc").says("sandbox.deny_paths");
        world.allows(&deny, "touch sub/new.txt");
        world.refuses(&deny, "mv keys moved");
        world.exec(&["--deny", "later"], "true").ok().says("does not stop its creation");
    });
}

#[test]
fn a_data_folder_in_the_workspace_is_hidden_or_nothing_runs() {
    everywhere(|world, level| {
        world.set("GLASSBOX_DATA_DIR", world.project.join("data"));
        match level {
            Level::Namespaces => world.refuses(&[], "cat data/master.key"),
            Level::Landlock => world.exec(&[], "true").exits(125),
        };
    });
}

#[test]
fn a_link_that_a_command_made_cannot_widen_a_later_one() {
    everywhere(|world, _| {
        world.sh(&format!(
            "{CANARIES}; ln -s ../notes bin; echo 'gitdir: ../notes/worktrees/x' > .git"
        ));
        world.set("PATH", format!("{}/bin:/usr/bin:/bin", world.project.display()));
        world.refuses(&[], "cat ../notes/a");
        world.exec(&["--write", "bin"], "true").exits(125).says("link");
    });
}

#[test]
fn files_outside_cannot_be_emptied_or_have_their_mode_changed_on_any_landlock() {
    if !needs_programs(&["python3"]) {
        return;
    }
    everywhere(|world, level| {
        let oldest = u64::from(level == Level::Landlock);
        for abi in [oldest, 2, 3, 5]
            .into_iter()
            .filter(|abi| *abi < landlock_abi())
            .chain([landlock_abi()])
        {
            world.set("GLASSBOX_FAULT_LANDLOCK_ABI", abi.to_string());
            let file = r#""../../outside""#;
            for call in [
                format!("truncate({file}, 0)"),
                format!("open({file}, os.O_TRUNC)"),
                format!("chmod({file}, 0o666)"),
                format!("fchmod(os.open({file}, 0), 0o666)"),
            ] {
                world.sh("echo x > ../../outside; chmod 600 ../../outside");
                let script = python(&format!("import os; os.{call}"));
                world.exec(&[], &script).exits(1);
                assert_eq!(
                    (&*world.read("../../outside"), world.mode("../../outside")),
                    ("x\n", 0o600),
                    "{call} at {abi}"
                );
                world.sh(&script);
            }
            assert_eq!(world.newest()["sandbox"]["landlock_abi"], abi);
        }
    });
}

#[test]
fn only_allowed_variables_get_in() {
    everywhere(|world, _| {
        world.set("MY_TOKEN", "secret");
        world.refuses(&[], r#"test -n "$MY_TOKEN""#);
        assert_eq!(world.allows(&["--pass-env", "MY_*"], "echo $MY_TOKEN $GLASSBOX"), "secret 1\n");
    });
}

#[test]
fn programs_are_recorded_unless_auditing_is_off() {
    everywhere(|world, _| {
        world.sh(CANARIES);
        world.allows(&[], "sh -c '/bin/echo --token abc'");
        let processes = &world.newest()["processes"];
        assert_eq!(
            (&*column(processes, "program")[2], &processes[2]["argv"][2]),
            ("/bin/echo", &"[REDACTED]".into())
        );
        world.glassbox("config set sandbox.audit false").ok();
        world.refuses(&[], "cat ../notes/a");
        assert!(world.newest()["denied"].is_null() && world.newest()["processes"].is_null());
        world.glassbox("sandbox report").ok().says("could not be seen for 1");
    });
}

#[test]
fn a_folder_that_is_made_meanwhile_fails_no_call_with_a_refusal() {
    let race = super::python(
        r#"
import os, threading
def make(path, errors):
    try: os.mkdir(path)
    except PermissionError as error: errors.append(error)
    except OSError: pass
errors = []
for n in range(200):
    threads = [threading.Thread(target=make, args=(path, errors)) for path in (f"{n}/a", f"{n}", f"{n}/b")]
    for thread in threads: thread.start()
    for thread in threads: thread.join()
assert not errors, errors"#,
    );
    everywhere(|world, _| drop(world.allows(&[], &race)));
}

#[test]
fn a_deny_with_a_glob_goes_through_a_linked_folder() {
    everywhere(|world, level| {
        if level == Level::Namespaces {
            world.sh("mkdir conf real; echo key > real/key.pem; ln -s ../real conf/prod");
            world.exec(&[], "cat conf/prod/key.pem").ok();
            world.exec(&["--deny", "conf/*/key.pem"], "grep key conf/prod/key.pem").fails();
        }
    });
}
