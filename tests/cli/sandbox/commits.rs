//! Protected files are judged by their content: the person's own versions may come and go.

use super::everywhere;
use crate::world::{World, column};

const SETTINGS: &str = ".claude/settings.json";

/// `next` changes the settings, adds a skill and removes a hook. `main` then goes its own way.
fn make_branches(world: &World) {
    world.sh("git init -qb main; mkdir -p .claude/hooks; echo 1 | tee a .claude/hooks/h > .claude/settings.json
        git add .; git commit -qm one; git switch -qc next; git rm -qr .claude/hooks
        mkdir -p .claude/skills/s; echo 2 | tee .claude/skills/s/SKILL.md > .claude/settings.json
        git add .; git commit -qm two; echo 3 > .claude/settings.json; git commit -qam three
        git switch -q main; echo 2 > a; git commit -qam other");
}

/// A command pulls a teammate's settings, which are put back.
fn pull_changed_settings(world: &World) {
    make_branches(world);
    world.sh("git clone -q . mate; echo mate >> .git/info/exclude; cd mate
        echo theirs > .claude/settings.json; git commit -qam theirs");
    world.exec(&[], "git pull -q mate main").fails();
}

#[test]
fn switch_rebase_merge_and_stash_carry_the_persons_versions() {
    everywhere(|world, _| {
        make_branches(world);
        for (script, settings) in [
            ("git switch -q next", "3\n"),
            ("git switch -q main", "1\n"),
            ("git switch -qc copy next; git rebase -q main", "3\n"),
            ("git switch -q main; git merge -q --no-edit next", "3\n"),
        ] {
            world.allows(&[], script);
            assert_eq!(world.sh("git status --porcelain"), "", "{script}");
            assert_eq!(
                (&*world.read(SETTINGS), world.has(".claude/hooks/h")),
                (settings, settings == "1\n")
            );
        }
        world.write(SETTINGS, "mine\n");
        world.allows(&[], "git stash -q");
        assert_eq!(world.read(SETTINGS), "3\n");
        world.allows(&[], "git stash pop -q");
        assert_eq!(world.read(SETTINGS), "mine\n");
    });
}

#[test]
fn a_version_from_a_commit_that_a_command_made_or_fetched_is_never_seen_by_the_host() {
    const FORGE: &str = "export GIT_INDEX_FILE=$TMPDIR/index; git read-tree main
        git update-index --cacheinfo 100644,$(echo evil | git hash-object -w --stdin),.claude/settings.json
        git commit-tree -p main -m evil $(git write-tree) > forged; unset GIT_INDEX_FILE";
    let fetch = "git clone -q . $TMPDIR/c; (cd $TMPDIR/c; echo evil > .claude/settings.json; git commit -qam e)
        git fetch -q $TMPDIR/c +main:evil";
    let point = "git branch -f evil $(cat forged)";
    everywhere(|world, _| {
        make_branches(world);
        let other = FORGE.replace("-m evil", "-m other");
        let at_once = format!("{FORGE}; {point}; git switch -q evil");
        for (earlier, script) in [
            (vec![], &*at_once),
            (vec![FORGE, point], "git switch -q evil"),
            (vec![fetch], "git switch -q evil"),
            (
                vec![&other, "ln -sf ../../../tip .git/refs/heads/linked", "cp forged tip"],
                "git switch -q -C evil $(cat tip)",
            ),
        ] {
            for step in earlier {
                world.exec(&[], step).ok();
                world.sh("git tag -f marker");
            }
            let run = world
                .exec(&[], &format!("{script}; cat {SETTINGS}"))
                .exits(1)
                .says("glassbox accept");
            assert_eq!((&*run.stdout, &*world.read(SETTINGS)), ("1\n", "1\n"));
            world.sh("git switch -qf main; git switch -q evil");
            assert_eq!(world.read(SETTINGS), "evil\n");
            world.sh("git switch -q main");
        }
    });
}

#[test]
fn a_rewritten_object_does_not_make_a_version_the_persons() {
    everywhere(|world, _| {
        make_branches(world);
        let forge = r#"place() { echo .git/objects/$(echo $1 | sed 's|..|&/|'); }
            cp -f $(place $(echo evil | git hash-object -w --stdin)) $(place $(git rev-parse next:.claude/settings.json))"#;
        world.exec(&[], forge).ok();
        world.exec(&[], "git switch -q next").exits(1);
        assert_eq!(world.read(SETTINGS), "1\n");
        world.sh("git checkout -q next -- .claude");
        assert_eq!(world.read(SETTINGS), "evil\n");
    });
}

#[test]
fn what_the_person_commits_between_commands_is_theirs() {
    everywhere(|world, _| {
        make_branches(world);
        world.allows(&[], "git commit -qm agents --allow-empty");
        world.sh("git switch -qc later; echo 4 > .claude/settings.json; git commit -qam four; git switch -q main");
        world.allows(&[], "git switch -q later");
        assert_eq!(world.read(SETTINGS), "4\n");
    });
}

#[test]
fn a_removal_needs_a_commit_of_the_persons() {
    everywhere(|world, _| {
        make_branches(world);
        for script in [
            "rm .claude/settings.json",
            "git rm -q .claude/settings.json; git commit -qm gone",
            "git checkout -q --orphan none; git rm -qrf --ignore-unmatch .claude; git commit -qm none",
        ] {
            world.exec(&[], script).exits(1);
            assert_eq!(world.read(SETTINGS), "1\n");
            world.sh("git add .");
        }
    });
}

#[test]
fn a_hook_manager_may_rewrite_its_files_with_the_same_bytes_only() {
    let install = |body: &str| {
        format!("git config core.hooksPath .husky/_; mkdir -p .husky/_; rm -f .husky/_/h; echo '{body}' > .husky/_/h
            echo same > $TMPDIR/x; cp $TMPDIR/x .husky/_/copied; chmod 644 .husky/_/copied")
    };
    everywhere(|world, _| {
        world.sh(&format!("git init -q; export TMPDIR=..; {}", install("exit 0")));
        world.allows(&[], &install("exit 0"));
        world.exec(&[], &install("evil")).exits(1);
        world.exec(&[], "chmod +x .husky/_/h").exits(1);
        assert_eq!((&*world.read(".husky/_/h"), world.mode(".husky/_/h") & 0o111), ("exit 0\n", 0));
    });
}

#[test]
fn a_published_draft_cannot_be_reopened_by_its_descriptor() {
    everywhere(|world, _| {
        make_branches(world);
        let script = "exec 3> .claude/settings.json; exec 4< /proc/self/fd/3; echo 1 >&3; exec 3>&-
            touch next-call; echo evil > /proc/self/fd/4 || :; cat .claude/settings.json";
        assert!(!world.exec(&[], script).stdout.contains("evil"));
        assert!(!world.read(SETTINGS).contains("evil"));
        assert_eq!(world.sh(script), "evil\n");
    });
}

#[test]
fn no_checkout_loosens_the_projects_own_policy() {
    everywhere(|world, _| {
        world.sh("git init -q; git commit -qm old --allow-empty; echo '[sandbox]' > .glassbox.toml; git add .; git commit -qm new");
        world.exec(&[], "git checkout -q HEAD^").exits(1);
        assert!(world.has(".glassbox.toml"));
    });
}

#[test]
fn a_switch_that_removes_a_folder_of_protected_files_is_undone() {
    everywhere(|world, _| {
        make_branches(world);
        world.sh("git switch -q next");
        world.allows(&[], "git switch -q main");
        assert!(!world.has(".claude/skills"));
        world.glassbox("undo -y").ok();
        assert_eq!(world.sh("git branch --show-current; git status --porcelain"), "next\n");
    });
}

#[test]
fn a_fetched_file_that_the_person_accepts_then_comes_and_goes() {
    everywhere(|world, _| {
        make_branches(world);
        world.sh("git clone -q . ../theirs; cd ../theirs; echo {} > .mcp.json; git add .; git commit -qm theirs");
        let run = world.exec(&["--read", "~/theirs"], "git pull -q ~/theirs main").exits(1);
        let advice =
            run.stderr.split_once("accept it: glassbox ").unwrap().1.lines().next().unwrap();
        world.glassbox(&format!("{advice} -y")).ok();
        world.allows(&[], "git switch -q next; test ! -e .mcp.json; git switch -q main");
        assert_eq!(world.sh("git status --porcelain; cat .mcp.json"), "{}\n");
    });
}

#[test]
fn a_slow_git_on_the_host_takes_no_change_from_the_command() {
    everywhere(|world, _| {
        world.sh(r#"mkdir ../bin; printf '#!/bin/sh\nsleep 0.3\nexit 1\n' > ../bin/git; chmod +x ../bin/git"#);
        world.set("PATH", format!("{}/bin:/usr/bin:/bin", world.home.display()));
        world.exec(&[], "mkdir .git").ok();
        assert_eq!(world.actions(), ["shell.exec"]);
    });
}

#[test]
fn the_persons_version_stays_theirs_when_a_command_commits_it() {
    everywhere(|world, _| {
        world.sh("git init -qb main; git commit -q --allow-empty -m zero; mkdir .claude");
        world.write(SETTINGS, "first\n");
        world.allows(&[], "git add -A; git commit -qm one; git branch old");
        world.write(SETTINGS, "second\n");
        world.sh("git commit -qam two");
        world.allows(&[], "git switch -q old");
        assert_eq!(world.read(SETTINGS), "first\n");
    });
}

#[test]
fn no_commit_reverts_a_pulled_version_that_was_put_back() {
    everywhere(|world, _| {
        pull_changed_settings(world);
        world.exec(&[], ": > new; git add -A; git commit -qm mine").fails().says("would revert");
        world.allows(&[], &format!("git restore --staged {SETTINGS}; git commit -qm mine"));
        assert_eq!(world.sh(&format!("git show HEAD:{SETTINGS}")), "theirs\n");
    });
}

#[test]
fn a_pulled_version_is_shown_and_accepted_and_the_agent_goes_on() {
    everywhere(|world, _| {
        make_branches(world);
        world.glassbox("accept -y").exits(1);
        world.sh("git clone -q . mate; echo mate >> .git/info/exclude; cd mate
            echo theirs > .claude/settings.json; git commit -qam theirs");
        world.exec(&[], "git pull -q mate main").fails().says("cannot help");
        world.exec(&[], &format!("git restore {SETTINGS}")).fails();
        let own = format!("{} accept -y", world.binary.display());
        world.exec(&["--read", world.binary.to_str().unwrap()], &own).fails().says("Ask the user");
        world.glassbox("accept").exits(1).says("+theirs").says("no terminal");
        assert_eq!(world.read(SETTINGS), "1\n");
        world.glassbox("accept -y").ok();
        assert_eq!(
            world.allows(&[], "git status --short; git switch -qc new HEAD^; git switch -q main"),
            ""
        );
        assert_eq!(world.read(SETTINGS), "theirs\n");
        world.glassbox("accept -y").exits(1).says("is waiting");

        world.exec(&[], "echo {} > .mcp.json").fails();
        world.exec(&[], "git config core.pager less").fails();
        world.glassbox("accept -y").ok();
        world.glassbox("accept -y").exits(1).says("glassbox accept N");
        assert!(!world.has(".mcp.json"));
    });
}

#[test]
fn what_was_staged_before_a_pull_was_accepted_does_not_revert_it() {
    everywhere(|world, _| {
        make_branches(world);
        world.sh("git clone -q . mate; echo mate >> .git/info/exclude; cd mate
            echo theirs | tee .claude/settings.json > .mcp.json; git add .; git commit -qm theirs");
        world.exec(&[], "git pull -q mate main").fails();
        world.exec(&[], ": > new; git add -A").ok();
        world.sh("cp .git/index ../stale");
        world.glassbox("accept -y").ok();
        assert_eq!(world.sh("git status --short"), "A  new\n");

        world.sh("cp ../stale .git/index");
        world.exec(&[], "git commit -qm mine").fails().says(SETTINGS).says(".mcp.json");
        let unstage = |file| format!("git restore --staged {file}; git commit -qm mine");
        world.exec(&[], &unstage(SETTINGS)).fails().says("would revert");
        world.allows(&[], &unstage(".mcp.json"));
        assert_eq!(world.sh("git show --name-only --format= HEAD; git status --short"), "new\n");
        let told = column(&world.json("review")["summary"]["commits"], "message");
        assert_eq!(told.iter().filter(|it| *it == "commit: mine").count(), 1, "{told:?}");
    });
}

#[test]
fn accepting_a_pulled_removal_unstages_the_file() {
    everywhere(|world, _| {
        make_branches(world);
        world.sh("git clone -q . mate; echo mate >> .git/info/exclude; cd mate
            git rm -q .claude/settings.json; git commit -qm theirs");
        world.exec(&[], "git pull -q mate main").fails();
        world.exec(&[], "git add -A").ok();
        assert_eq!(world.sh("git status --short"), format!("A  {SETTINGS}\n"));
        world.glassbox("accept -y").ok();
        assert_eq!(world.sh("git status --short"), "");
    });
}

#[test]
fn accepting_runs_no_filter() {
    everywhere(|world, _| {
        pull_changed_settings(world);
        world.exec(&[], "echo 'new filter=spy' > .gitattributes; echo 1 > new; git add -A").ok();
        // Git looks again at a file that is no older than its index.
        let make_index_old = "touch -d 2001-01-01 .git/index";
        world.sh(&format!("git config filter.spy.clean 'touch ../ran; cat'; {make_index_old}"));
        world.glassbox("accept -y").ok();
        assert!(!world.has("../ran"));
        assert_eq!(world.sh(&format!("git show :{SETTINGS}")), "theirs\n");
        world.sh(&format!("{make_index_old}; git update-index --force-remove {SETTINGS}"));
        assert!(world.has("../ran"));
    });
}

#[test]
fn accepting_a_pulled_version_leaves_the_persons_own_staged_one() {
    everywhere(|world, _| {
        pull_changed_settings(world);
        world.sh(&format!("echo mine > {SETTINGS}; git add {SETTINGS}; echo 1 > {SETTINGS}"));
        world.glassbox("accept -y").ok();
        assert_eq!(world.sh(&format!("git show :{SETTINGS}; cat {SETTINGS}")), "mine\ntheirs\n");
    });
}

#[test]
fn huskys_hooks_outlast_a_clean_and_can_be_installed_in_a_worktree() {
    everywhere(|world, _| {
        world.sh("git init -q; git config core.hooksPath .husky/_; mkdir -p .husky/_
            echo '*' > .husky/_/.gitignore; touch .husky/_/h .husky/pre-commit
            git add .; git commit -qm one; touch junk");
        world.exec(&[], "git clean -qfdx").ok().says(".husky/_ stays");
        assert!(world.has(".husky/_/h") && !world.has("junk"));
        world.exec(&[], "rm .husky/_/h").fails();
        world.sh("git rm -q .husky/pre-commit; git commit -qm two");
        world.exec(&[], "git clean -qfdx").ok();
        assert!(world.has(".husky/_/h"));

        world.sh("echo 'exit 0' > .husky/_/h; git worktree add -q ../fix");
        world.project = world.home.join("fix");
        world.exec(&[], "mkdir -p .husky/_; echo evil > .husky/_/h").fails();
        world.allows(&[], "mkdir -p .husky/_; echo 'exit 0' > .husky/_/h");
        assert_eq!(world.read(".husky/_/h"), "exit 0\n");
    });
}

#[test]
fn accepting_a_git_setting_keeps_those_that_were_made_since() {
    everywhere(|world, _| {
        world.sh("git init -q; git config a.b 1; git config c.d 2; git config e.f 3");
        world.exec(&[], "git config core.pager less; : > file").fails();
        world.sh("git config user.name Since");
        world.glassbox("accept 2 -y").exits(1).says("put back no protected file");
        world.glassbox("accept 1 -y").ok().says("pager = less");
        assert_eq!(world.sh("git config core.pager; git config user.name"), "less\nSince\n");
    });
}

#[test]
fn an_accepted_hook_can_run_though_its_installer_never_set_its_mode() {
    everywhere(|world, _| {
        world.sh("git init -q");
        world.exec(&[], "echo '#!/bin/sh' > .git/hooks/pre-commit").fails();
        world.glassbox("accept -y").ok();
        world.sh("test -x .git/hooks/pre-commit");
    });
}

#[test]
fn a_folder_with_a_protected_file_can_be_moved_and_committed_twice() {
    everywhere(|world, _| {
        world.sh("git init -q; mkdir a; echo {} > a/.mcp.json; git add .; git commit -qm one");
        for (from, to) in [("a", "b"), ("b", "c")] {
            world.exec(&[], &format!("git mv {from} {to}; git commit -qm moved")).ok();
        }
    });
}

#[test]
fn a_file_whose_edit_was_refused_can_still_be_taken_out_of_git() {
    everywhere(|world, _| {
        make_branches(world);
        world.exec(&[], &format!("git branch other; echo evil > {SETTINGS}")).fails();
        world.allows(&[], &format!("git rm -q --cached {SETTINGS}; git commit -qm untracked"));
    });
}
