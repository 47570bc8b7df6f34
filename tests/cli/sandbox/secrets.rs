//! `.env` files. What the proxy does with their secrets is in `tests/secrets`.

use std::path::Path;
use std::process::{Child, Stdio};

use super::{Level, everywhere, python};
use crate::world::{Run, World, wait_until};

pub const KEY: &str = "plum orchard 42";
pub const FILE: &str = "# mine\r\nPORT=3000\r\nexport API_KEY=\"plum orchard 42\" # live\r\nDB=postgres://a:local-pw@localhost/db\r\n";

pub fn with_env_files(test: impl Fn(&mut World, Level)) {
    everywhere(|world, level| {
        world.sh("git init -q; mkdir -p apps/web src");
        world.sh(&format!("printf '{FILE}' | tee .env > apps/web/.env.local"));
        test(world, level);
    });
}

#[test]
fn no_way_of_reading_one_gives_its_secrets() {
    with_env_files(|world, _| {
        let reset = world.checkpoint();
        let race = python(
            "import os\nfor n in range(300):\n os.symlink([\".env\", \"src\"][n % 2], \"l\"); os.rename(\"l\", \"flip\")",
        );
        for read in [
            "cat .env",
            "cat apps/web/.env.local",
            "grep -r API_KEY .",
            "ln -s .env link; cat link",
            "ln .env src/link || cp .env src/link; cat src/link",
            "mv .env src/moved; cat src/moved",
            "mv apps src/node_modules; cat src/node_modules/web/.env.local",
            "exec 3<>.env; cat <&3",
            "git cat-file blob $(git hash-object -w .env)",
            "cat /proc/self/cwd/.env",
            "tar cf - .env | tar xOf -",
            &format!(
                "{race} & for n in $(seq 200); do cat flip 2>/dev/null || :; done; wait; cat .env"
            ),
        ] {
            let seen =
                world.exec(&[], read).stdout + &world.exec(&[], "grep -rsa API_KEY .").stdout;
            assert!(seen.contains("API_KEY") && !seen.contains("orchard"), "{read}\n{seen}");
            reset();
            assert!(world.sh(read).contains(KEY), "{read}");
            reset();
        }
        let seen = world.allows(&[], "cat .env");
        assert_eq!(
            seen.lines().filter(|line| FILE.lines().any(|it| it == *line)).count(),
            3,
            "{seen}"
        );
        assert_eq!(world.allows(&["--reveal", "API_KEY"], "cat .env"), FILE);
    });
}

#[test]
fn an_edit_keeps_the_real_values_and_is_undone_exactly() {
    with_env_files(|world, level| {
        let before = world.tree();
        for edit in [
            "echo NEW_TOKEN=made-up-1234 >> .env",
            "sed -i s/3000/4000/ .env apps/web/.env.local",
            "grep -v PORT .env > new; mv new .env",
            "text=$(cat .env); echo \"$text\" > .env; chmod 600 .env",
            "mv .env .env.old; cp .env.old .env",
            "t=$(mktemp); grep -v PORT .env > $t; mv $t .env",
            "grep -v PORT .env > .env.new; mv .env.new .env",
            "sed -i.old s/3000/4000/ .env",
            "mv apps/web/.env.local .env",
            "rm -r apps",
        ] {
            // Without a mount, `cp` finds that it has opened another file than it saw.
            if level == Level::Landlock && edit.contains("cp ") {
                world.exec(&[], "cp .env copy").fails().says("use `cat");
                continue;
            }
            let files = "cat .env .env.old apps/web/.env.local 2>/dev/null; ls -A";
            let reset = world.checkpoint();
            world.sh(edit);
            let expected = world.try_sh(files).stdout;
            reset();
            world.allows(&[], edit);
            assert_eq!(world.try_sh(files).stdout, expected, "{edit}");
            world.glassbox("undo -y").ok();
            assert_eq!(world.tree(), before, "{edit}");
        }
    });
}

#[test]
fn an_edit_that_cannot_be_carried_over_fails_and_changes_nothing() {
    with_env_files(|world, _| {
        for edit in [
            "sed -i s/API_KEY/COLOUR/ .env",
            "text=$(sed s/API_KEY/COLOUR/ .env); echo \"$text\" > .env",
            "sed -i 's/...\" #/\" #/' .env",
            "sed s/API_KEY/COLOUR/ .env > .env.new; mv .env.new .env",
            "sed -i.bak s/API_KEY/COLOUR/ .env; rm .env.bak",
            "sed -i.bak 's/...\" #/\" #/' .env; rm .env.bak",
        ] {
            world.exec(&[], edit).fails().says("Ask the user");
            assert_eq!(world.read(".env"), FILE);
        }
        world.exec(&[], "ln .env other").fails().says("cannot be linked");
    });
}

#[test]
fn a_placeholder_that_was_moved_away_gets_its_value_back() {
    with_env_files(|world, _| {
        world.exec(&[], "cat .env > saved; rm .env").ok().says("holds placeholders");
        assert!(!world.read("saved").contains(KEY));
        world.allows(&[], "mv saved .env");
        assert_eq!(world.read(".env"), FILE);
    });
}

#[test]
fn what_a_command_wrote_and_what_git_has_stay_as_they_are() {
    everywhere(|world, _| {
        world.sh("git init -q; echo TEST_TOKEN=committed-value > .env.test; git add .; git commit -qm one");
        world.sh("echo API_KEY=your-key-goes-here > .env.example");
        assert_eq!(
            world.allows(&[], "cp .env.example .env; cat .env"),
            "API_KEY=your-key-goes-here\n"
        );
        let all = "cat .env .env.test .env.example";
        assert_eq!(world.allows(&[], all), world.sh(all));
    });
}

#[test]
fn a_key_that_the_person_adds_while_a_command_runs_is_masked() {
    with_env_files(|world, _| {
        let script = "touch started; until [ -e go ]; do sleep 0.02; done; cat .env .env.new";
        let step = world.command(&["exec", "sh", "-c", script]).spawn().unwrap();
        wait_until("it has started", || world.has("started"));
        world.sh("sed -i s/plum/pear/ .env; echo NEW_SECRET=pear-orchard > .env.new; touch go");
        let seen = String::from_utf8(step.wait_with_output().unwrap().stdout).unwrap();
        assert!(
            seen.contains("API_KEY") && seen.contains("NEW_SECRET") && !seen.contains("pear"),
            "{seen}"
        );
    });
}

#[test]
fn ordinary_work_goes_on_beside_a_masked_file() {
    with_env_files(|world, _| {
        let work = "echo text > new; cat new; mkdir build; cp /bin/true build/tool; build/tool; \
            git add new; git commit -qm one; grep -r text . | head -1";
        world.allows(&[], work);
    });
}

#[test]
fn a_held_value_is_not_in_the_record_whatever_it_looks_like() {
    with_env_files(|world, _| {
        world.set("WORD", "elderflower");
        world
            .exec(
                &["--secret", "WORD@a.test"],
                &format!("/bin/echo {KEY} elderflower; /bin/echo '{KEY}' visible"),
            )
            .ok();
        let record = world.read("../.glassbox/ledger.jsonl") + &world.newest().to_string();
        assert!(record.contains("visible") && !record.contains("elderflower"), "{record}");
        assert!(!record.contains(KEY), "{record}");
    });
}

#[test]
fn a_failure_after_reading_a_placeholder_says_how_to_bind_or_reveal_it() {
    with_env_files(|world, _| {
        world
            .exec(&[], "grep orchard .env")
            .fails()
            .says("--secret API_KEY@HOST")
            .says("--reveal API_KEY");
    });
}

#[test]
fn one_that_cannot_be_masked_is_closed_and_stays_so() {
    with_env_files(|world, _| {
        world.sh("iconv -t UTF-16 .env > .env.wide");
        let before = world.sh("cksum .env.wide");
        world.exec(&[], "mv .env.wide moved").fails().says("not UTF-8");
        let stage = "git update-index --add --cacheinfo 644,$(echo x | git hash-object -w --stdin),.env.wide";
        world.allows(&[], stage);
        world.exec(&[], "cat .env.wide").fails().says("not UTF-8");
        assert_eq!(world.sh("cksum .env.wide"), before);
    });
}

#[test]
fn one_that_a_command_gives_to_git_comes_back_with_its_values() {
    with_env_files(|world, _| {
        world.sh("git commit -q --allow-empty -m one");
        world.exec(&[], "git stash -qu").ok().says("holds placeholders");
        world.allows(&[], "git stash pop -q");
        assert_eq!(world.read(".env"), FILE);
    });
}

#[test]
fn the_persons_edit_outlasts_a_command_that_holds_the_file_open() {
    with_env_files(|world, _| {
        let script =
            "exec 3>>.env; touch started; until [ -e go ]; do sleep 0.02; done; echo A=1 >&3";
        let mut step = world.command(&["exec", "sh", "-c", script]).spawn().unwrap();
        wait_until("it has started", || world.has("started"));
        world.sh("echo NEW_SECRET=pear-orchard >> .env; touch go");
        assert!(step.wait().unwrap().success());
        assert_eq!(world.read(".env"), format!("{FILE}NEW_SECRET=pear-orchard\nA=1\n"));
    });
}

#[test]
fn the_last_command_to_end_gives_a_copy_its_values() {
    with_env_files(|world, _| {
        let script = "touch started; until [ -e go ]; do sleep 0.02; done";
        let mut server = world.command(&["exec", "sh", "-c", script]).spawn().unwrap();
        wait_until("it has started", || world.has("started"));
        world.exec(&[], "cat .env > .env.local").ok().says("holds placeholders until");
        world.sh("touch go");
        assert!(server.wait().unwrap().success());
        assert_eq!(world.read(".env.local"), FILE);
    });
}

#[test]
fn a_key_pasted_without_quotes_is_masked_and_unmasks_no_other() {
    with_env_files(|world, _| {
        let key = |body| format!("-----BEGIN PRIVATE KEY-----\n{body}\n-----END PRIVATE KEY-----");
        for (name, text) in [
            ("first", format!("A_KEY={}\n", key("firstfirstfirst"))),
            ("second", format!("B_KEY=\"{}\"\n", key("secondsecondsecond"))),
        ] {
            world.write(".env", &text);
            let seen = world.exec(&[], "cat .env").ok().stdout;
            assert!(seen.contains("BEGIN") && !seen.contains(name), "{seen}");
        }
    });
}

#[test]
fn one_can_be_replaced_by_a_link_to_another() {
    with_env_files(|world, _| {
        let seen = world.exec(&[], "ln -sf apps/web/.env.local .env; cat .env").ok().stdout;
        assert!(seen.contains("API_KEY") && !seen.contains(KEY), "{seen}");
        world.sh("test -L .env");
    });
}

#[test]
fn one_that_is_put_back_beside_a_server_has_its_values_at_once_and_the_server_never() {
    with_env_files(|world, _| {
        let session = ["--session", "s"];
        let server = "(while sleep 0.01; do cat .env; done) >> $TMPDIR/seen 2>&1 &";
        world.exec(&session, server).ok();
        for scripts in [
            ["cat .env > copy; echo A=1 > .env", "cp copy .env"],
            ["rm .env", "cp copy .env"],
            ["true", "rm .env; mv copy .env"],
        ] {
            for script in scripts {
                assert_eq!(world.exec(&session, script).ok().stderr, "", "{script}");
            }
            assert_eq!(world.read(".env"), FILE, "{scripts:?}");
        }
        world.exec(&session, "sed -i.bak s/3000/4000/ .env; rm .env.bak").ok();
        assert_eq!(world.read(".env"), FILE.replace("3000", "4000"));
        let seen = world.exec(&session, "sleep 0.1; cat $TMPDIR/seen").ok().stdout;
        assert!(seen.contains("API_KEY") && !seen.contains(KEY), "{seen}");
        world.glassbox("sandbox rm s").ok();
    });
}

#[test]
fn a_server_that_has_a_new_file_open_gets_no_secret_through_it() {
    with_env_files(|world, _| {
        let session = ["--session", "s"];
        let server = "cat .env > copy; exec 3< copy; rm .env; mv copy .env
            (until [ -e go ]; do sleep 0.02; done; cat <&3 > seen; : > done) >/dev/null 2>&1 &";
        world.exec(&session, server).ok();
        world.exec(&session, "true").ok();
        world.sh(": > go");
        wait_until("the server has read it", || world.has("done"));
        assert!(world.read("seen").contains("API_KEY") && !world.read("seen").contains(KEY));
        wait_until("the values are back", || world.read(".env") == FILE);
    });
}

#[test]
fn a_copy_that_git_could_commit_gets_no_real_values() {
    with_env_files(|world, _| {
        world.sh("printf '.env\n.env.local\n' > .gitignore");
        world.exec(&[], "cat .env | tee .env.test > .env.local").ok().says("git could commit");
        assert!(!world.read(".env.test").contains(KEY));
        assert_eq!(world.read(".env.local"), FILE);
    });
}

#[test]
fn values_that_are_put_back_later_belong_to_no_step() {
    with_env_files(|world, _| {
        world.exec(&[], "mv .env backup").ok().says("holds placeholders");
        world.sh("mv backup .env");
        world.exec(&[], ": > other").ok();
        assert_eq!(world.read(".env"), FILE);
        world.glassbox("undo -y").ok();
        assert_eq!((&*world.read(".env"), world.has("other")), (FILE, false));
    });
}

#[test]
fn renaming_one_plants_no_protected_file() {
    with_env_files(|world, _| {
        let script = "mv .env .mcp.json";
        world.exec(&[], script).fails();
        assert!(!world.has(".mcp.json"));
        world.glassbox("undo -y").ok();
        assert_eq!(world.read(".env"), FILE);
        world.sh(&format!("{script}; test -e .mcp.json"));
    });
}

#[test]
fn a_rename_that_fails_leaves_both_files_as_they_were() {
    with_env_files(|world, _| {
        world.sh("echo keep > other; chmod 555 apps/web");
        let before = world.tree();
        let mut renames = vec![(".env", "src"), (".env/", "other"), (".env", "other/")];
        renames.extend((world.sh("id -u") != "0\n").then_some(("apps/web/.env.local", "other")));
        for (from, to) in renames {
            let rename = python(&format!("import os; os.rename({from:?}, {to:?})"));
            let reason = |run: Run| run.stderr.split_once("[Errno").unwrap().1[..4].to_owned();
            assert_eq!(reason(world.exec(&[], &rename)), reason(world.try_sh(&rename)), "{rename}");
            assert_eq!(world.tree(), before, "{rename}");
        }
    });
}

#[test]
fn one_in_another_worktree_or_a_granted_folder_is_masked() {
    with_env_files(|world, _| {
        world.sh("echo .env > .gitignore; git add .gitignore; git commit -qm one; git worktree add -q ../fix
            mkdir ../fix/web ../other; for to in fix fix/web other; do cp .env ../$to; done");
        let read = "cat ../fix/.env ../fix/web/.env ../other/.env";
        assert_eq!(world.sh(read), FILE.repeat(3));
        let grants = ["--write", "../fix", "--read", "../other"];
        for script in [read, &format!("rm -rf .git/worktrees; {read}"), read] {
            let seen = world.allows(&grants, script);
            assert!(seen.matches("API_KEY").count() == 3 && !seen.contains(KEY), "{seen}");
        }
        world.allows(
            &grants,
            "sed -i s/3000/4000/ ../fix/.env; echo 1 > ../fix/new; cat ../fix/new",
        );
        assert_eq!(world.read("../fix/.env"), FILE.replace("3000", "4000"));
    });
}

#[test]
fn one_deep_in_a_granted_project_is_masked() {
    with_env_files(|world, _| {
        world.sh("git init -q ../other; cp -r apps ../other");
        let read = "cat ../other/apps/web/.env.local";
        assert_eq!(world.sh(read), FILE);
        let seen = world.allows(&["--read", "../other"], read);
        assert!(seen.contains("API_KEY") && !seen.contains(KEY), "{seen}");
    });
}

#[test]
fn another_projects_is_closed_once_a_command_has_run_there() {
    with_env_files(|world, _| {
        world.sh(
            "mkdir -p ../../code/other; cp .env ../../code/other; echo 1 > ../../code/other/source",
        );
        let other = world.beside("code/other");
        assert!(world.command(&["exec", "true"]).current_dir(other).status().unwrap().success());

        let read = "cat ../../code/other/source ../../code/other/.env";
        assert_eq!(world.sh(read), format!("1\n{FILE}"));
        assert_eq!(world.exec(&[], read).fails().says("another project's secrets").stdout, "1\n");
        for grant in [["--read", "../../code/other"], ["--write", "../../code"]] {
            let seen = world.allows(&grant, read);
            assert!(seen.contains("API_KEY") && !seen.contains(KEY), "{seen}");
        }
        assert!(world.allows(&["--reveal", "*"], read).contains(KEY));
    });
}

#[test]
fn another_project_stays_listable_beside_its_closed_file() {
    with_env_files(|world, _| {
        world.sh("mkdir -p ../../code/other ../../code/mine; cp .env ../../code/mine
            printf 'A\\0plum orchard 42' > ../../code/other/.env");
        world.project = world.beside("code/other");
        world.allows(&[], "true");

        world.project = world.beside("code/mine");
        assert_eq!(world.allows(&[], "ls ..; ls -A ../other"), "mine\nother\n.env\n");
        assert_eq!(world.refuses(&[], "grep -a orchard ../other/.env").stdout, "");
    });
}

#[test]
fn a_known_one_is_masked_however_deep_in_a_large_worktree() {
    with_env_files(|world, _| {
        world.sh("git commit -q --allow-empty -m one; git worktree add -q ../../fix; cp -r apps ../../fix
            cd ../../fix; seq 3100 | xargs touch");
        let fix = world.beside("fix");
        assert!(world.command(&["exec", "true"]).current_dir(fix).status().unwrap().success());
        world.sh("rm -r .env apps");

        let read = "cat ../../fix/apps/web/.env.local";
        assert_eq!(world.sh(read), FILE);
        let seen = world.allows(&[], read);
        assert!(seen.contains("API_KEY") && !seen.contains(KEY), "{seen}");
    });
}

#[test]
fn a_copy_with_a_second_name_gets_no_values() {
    with_env_files(|world, _| {
        world.exec(&[], "cat .env > notes; ln notes .env.local").ok();
        world.exec(&[], "true").ok();
        assert!(world.read("notes").contains("API_KEY") && !world.read("notes").contains(KEY));
        world.sh("rm notes");
        world.exec(&[], "true").ok();
        assert_eq!(world.read(".env.local"), FILE);
    });
}

#[test]
fn a_link_that_was_planted_does_not_show_keys_that_are_typed_in_later() {
    with_env_files(|world, _| {
        let plant = "mkdir node_modules; echo A=1 | tee a b .env.c
            ln a .env.a; ln b node_modules/b; ln -s b .env.b; ln .env.c src/c";
        world.allows(&[], plant);
        world.sh("cat .env | tee -a .env.a .env.b .env.c");
        let read = "cat a node_modules/b src/c";
        assert_eq!(world.sh(read).matches(KEY).count(), 3);
        let seen = world.allows(&[], read);
        assert!(seen.matches("API_KEY").count() == 3 && !seen.contains(KEY), "{seen}");
        world.allows(&[], "echo B=2 >> .env.a");
        assert_eq!(world.read("a"), format!("A=1\n{FILE}B=2\n"));
    });
}

#[test]
fn one_that_comes_back_stays_closed_to_another_projects_command() {
    with_env_files(|world, _| {
        world.sh("mkdir -p ../../code/other; cp .env ../../code/other");
        let other = world.beside("code/other");
        let start = |folder: &Path, script: &str| {
            let mut command = world.command(&["exec", "sh", "-c", script]);
            command.current_dir(folder).stdin(Stdio::piped()).stdout(Stdio::piped());
            let child = command.spawn().unwrap();
            wait_until("it waits", || folder.join("waits").exists());
            child
        };
        let mover = start(&other, "mv .env off; mv off .env; touch waits; read line || :");
        let reader = start(&world.project, "touch waits; read line; cat ../../code/other/.env");
        mover.wait_with_output().unwrap();
        assert_eq!(world.read("../../code/other/.env"), FILE);
        assert!(reader.wait_with_output().unwrap().stdout.is_empty());
    });
}

#[test]
fn a_copy_for_a_new_worktree_gets_the_real_values() {
    with_env_files(|world, _| {
        world.sh("echo .env > .gitignore; git add .gitignore; git commit -qm one; mkdir ../fix");
        world.allows(&["--write", "../fix"], "git worktree add -q ../fix; cat .env > ../fix/.env");
        assert_eq!(world.read("../fix/.env"), FILE);

        let main = world.project.clone();
        world.project = world.home.join("fix");
        let seen =
            world.allows(&["--read", main.to_str().unwrap()], "cat ../project/apps/web/.env.local");
        assert!(seen.contains("API_KEY") && !seen.contains(KEY), "{seen}");
    });
}

#[test]
fn a_copy_elsewhere_gets_no_values_that_git_or_a_running_command_could_take() {
    with_env_files(|world, _| {
        world.sh("git init -q ../open; mkdir ../plain ../busy");
        let copy = |to: &str| world.exec(&["--write", to], &format!("cat .env > {to}/.env")).ok();
        copy("../open").says("git could commit");
        assert!(!world.read("../open/.env").contains(KEY));
        copy("../plain");
        assert_eq!(world.read("../plain/.env"), FILE);

        let other = start_in(world, "busy", &[]);
        copy("../busy").says("holds placeholders until");
        assert!(!world.read("../busy/.env").contains(KEY));
        other.wait_with_output().unwrap();
        world.allows(&["--write", "../busy"], "true");
        assert_eq!(world.read("../busy/.env"), FILE);
    });
}

/// It runs in `folder` until its input is closed.
fn start_in(world: &World, folder: &str, grants: &[&str]) -> Child {
    let words = [&["exec"], grants, &["sh", "-c", "touch started; read line || :"]].concat();
    let mut command = world.command(&words);
    let child = command.current_dir(world.home.join(folder)).stdin(Stdio::piped()).spawn().unwrap();
    wait_until("it has started", || world.has(&format!("../{folder}/started")));
    child
}

#[test]
fn a_copy_gets_its_values_when_the_command_of_another_worktree_ends() {
    with_env_files(|world, _| {
        world.sh("echo '.env*' > .gitignore; git add .gitignore; git commit -qm one; git worktree add -q ../fix");
        let other = start_in(world, "fix", &["--read", "../project"]);
        world.exec(&[], "cat .env > .env.local").ok().says("holds placeholders until");
        assert!(!world.read(".env.local").contains(KEY));
        other.wait_with_output().unwrap();
        assert_eq!(world.read(".env.local"), FILE);
    });
}

#[test]
fn a_worktree_with_none_of_its_own_gives_git_no_values() {
    with_env_files(|world, _| {
        world.sh("echo .env > .gitignore; git add .gitignore; git commit -qm one; git worktree add -q ../fix");
        world.project = world.home.join("fix");
        let copy =
            |name| world.exec(&["--read", "../project"], &format!("cat ../project/.env > {name}"));
        copy(".env.backup").ok().says("git could commit");
        assert!(!world.read(".env.backup").contains(KEY));
        copy(".env").ok();
        assert_eq!(world.read(".env"), FILE);
    });
}

#[test]
fn a_command_of_another_project_does_not_keep_one_from_coming_back() {
    with_env_files(|world, _| {
        let session = ["--session", "s"];
        world.exec(&session, "sleep 600 >/dev/null 2>&1 &").ok();
        world.exec(&session, "cat .env > copy; rm .env").ok();
        world.sh("mkdir ../other");
        let other = start_in(world, "other", &[]);
        world.exec(&session, "cp copy .env").ok();
        assert_eq!(world.read(".env"), FILE);
        other.wait_with_output().unwrap();
        world.glassbox("sandbox rm s").ok();
    });
}

#[test]
fn a_copy_has_its_values_as_soon_as_the_session_has_been_ended() {
    with_env_files(|world, _| {
        let session = ["--session", "s"];
        world.exec(&session, "sleep 600 >/dev/null 2>&1 &").ok();
        world.exec(&session, "cat .env > .env.local").ok().says("holds placeholders until");
        world.glassbox("sandbox rm s").ok();
        assert_eq!(world.read(".env.local"), FILE);
    });
}

#[test]
fn a_harmful_edit_is_taken_back_though_another_follows() {
    with_env_files(|world, _| {
        world.exec(&[], "sed -i.bak s/API_KEY/COLOUR/ .env; echo A=1 >> .env").fails();
        assert_eq!(world.read(".env"), FILE);
    });
}

#[test]
fn a_command_in_another_worktree_cannot_hold_an_emptied_file_open_for_its_values() {
    with_env_files(|world, _| {
        world.sh("echo .env > .gitignore; git add .gitignore; git commit -qm one; git worktree add -q ../fix");
        let holder = "exec 3< ../project/.env; touch started; read line; cat <&3";
        for way in [&["--no-sandbox"][..], &["--read", "../project"]] {
            world.allows(&[], "cat .env > saved; : > .env");
            let mut other = world.command(&[&["exec"], way, &["sh", "-c", holder]].concat());
            let other = other.current_dir(world.home.join("fix")).stdin(Stdio::piped());
            let other = other.stdout(Stdio::piped()).spawn().unwrap();
            wait_until("it has started", || world.has("../fix/started"));
            world.allows(&[], "cat saved > .env");
            assert_eq!(world.read(".env"), FILE);
            let seen = String::from_utf8(other.wait_with_output().unwrap().stdout).unwrap();
            assert_eq!(seen.contains(KEY), way == ["--no-sandbox"], "{seen}");
            world.sh("rm ../fix/started");
        }
    });
}

#[test]
fn an_edit_that_is_taken_back_does_not_take_the_persons_with_it() {
    with_env_files(|world, _| {
        let script = "sed -i.bak s/API_KEY/COLOUR/ .env; touch started; until [ -e go ]; do sleep 0.02; done";
        let mut step = world.command(&["exec", "sh", "-c", script]).spawn().unwrap();
        wait_until("it has started", || world.has("started"));
        world.sh("echo OTHER_KEY=pear-orchard >> .env; touch go");
        step.wait().unwrap();
        assert!(world.read(".env").contains("pear-orchard"));
    });
}

#[test]
fn one_that_is_a_link_out_of_the_project_is_masked() {
    everywhere(|world, _| {
        world.sh(&format!("mkdir ../keys; printf '{FILE}' | tee ../keys/app > ../keys/.env; ln -s ../keys/app .env"));
        let seen = world.allows(&["--read", "../keys/app"], "cat .env");
        assert!(seen.contains("API_KEY") && !seen.contains(KEY), "{seen}");
        assert!(!world.exec(&[], "cat .env").fails().stdout.contains("API_KEY"));
        assert_eq!(world.sh("cat .env"), FILE);

        let seen = world.allows(&["--read", "../keys/.env"], "cat ../keys/.env");
        assert!(seen.contains("API_KEY") && !seen.contains(KEY), "{seen}");
    });
}

#[test]
fn its_times_can_be_set() {
    with_env_files(|world, _| {
        world.allows(
            &[],
            &python("import os; os.utime(\".env\"); os.utime(\".env\", (5, 1000000))"),
        );
        assert_eq!((&*world.sh("stat -c %Y .env"), &*world.read(".env")), ("1000000\n", FILE));
    });
}

#[test]
fn a_link_gives_no_values_to_a_file_elsewhere_and_closes_no_program_for_good() {
    with_env_files(|world, _| {
        world.sh("mkdir ../out; cp /bin/true ../out/tool");
        let grant = ["--write", "../out"];
        world
            .exec(
                &grant,
                "cat .env > ../out/notes; ln -s ../out/notes .env.x; ln -s ../out/tool .env.y",
            )
            .ok();
        world.exec(&grant, "rm .env.x .env.y").ok();
        world.exec(&grant, "../out/tool").ok();
        let notes = world.read("../out/notes");
        assert!(notes.contains("API_KEY") && !notes.contains(KEY));
    });
}

#[test]
fn one_that_comes_and_goes_stops_no_command_and_leaves_no_empty_file() {
    with_env_files(|world, _| {
        let churn = "for n in $(seq 100); do test ! -e .env.x; cp .env new; mv new .env.x; sleep 0.00$((n % 9)); rm .env.x; done";
        let watcher = start_in(world, "project", &[]);
        world.sh(churn);
        assert!(watcher.wait_with_output().unwrap().status.success());
        assert!(!world.has(".env.x"));
    });
}

#[test]
fn the_file_that_one_is_a_link_to_gets_its_values_back() {
    everywhere(|world, _| {
        world.sh(&format!("mkdir ../keys; printf '{FILE}' > ../keys/app; ln -s ../keys/app .env"));
        world.allows(&["--write", "../keys"], "cat .env > saved; : > .env; cat saved > .env");
        assert_eq!(world.read("../keys/app"), FILE);

        world.sh("echo OWN_TOKEN=pear-orchard > .env.local");
        world.exec(&["--write", "../keys"], "cat .env.local > .env").ok().says("OWN_TOKEN");
        assert!(!world.read("../keys/app").contains("pear-orchard"));
    });
}
