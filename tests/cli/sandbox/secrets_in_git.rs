//! What git, and the history, get of `.env` files.

use super::secrets::{FILE, KEY, with_env_files};
use crate::world::World;

fn tracked(world: &World) -> String {
    world.sh("git ls-files")
}

#[test]
fn the_persons_next_commit_has_no_secret_that_a_command_staged() {
    with_env_files(|world, _| {
        world.sh("echo one > src/a; git add src; git commit -qm one");
        world
            .sh("mkdir hooks; printf '#!/bin/sh\ngit add -A' > hooks/pre-commit; chmod +x hooks/*");
        let reset = world.checkpoint();
        for script in [
            "git add -A; git commit -qm two",
            "git add -f .env new",
            "git add -N .; git commit -qam two",
            "rm -rf .git; git init -q; git add .; git commit -qm one",
            "cd apps/web; git add .env.local ../../new",
            "mv .env saved; cat saved > .env; rm saved; git add -A",
            "cat .env > .env.copy; git add -N .; git add new",
            "git add new; git -c core.hooksPath=hooks commit -qam two",
            "git -c core.hooksPath=hooks commit -qm two --allow-empty src; git add new",
        ] {
            let script = format!("echo new > new; {script}");
            let persons_commit = "git commit -qam mine --allow-empty; git log -p";
            world.exec(&[], &script).ok().says("holds secrets, so it was not staged");
            let log = world.sh(persons_commit);
            assert!(log.contains("+new") && !log.contains(KEY), "{script}\n{log}");
            assert_eq!(world.sh("git log --format=%h -- .env apps"), "", "{script}");
            assert_eq!(world.read(".env"), FILE);
            reset();
            world.sh(&script);
            assert!(world.sh(persons_commit).contains(KEY), "{script}");
            reset();
        }
    });
}

#[test]
fn one_is_kept_out_of_each_kind_of_index() {
    with_env_files(|world, _| {
        let reset = world.checkpoint();
        for (init, setting) in [
            ("", "git update-index --index-version 4"),
            ("", "git config core.splitIndex true; git config splitIndex.maxPercentChange 0"),
            ("", "git sparse-checkout set --cone --sparse-index src apps"),
            ("--object-format=sha256", "true"),
        ] {
            world.sh(&format!(
                "rm -rf .git; git init -q {init}; mkdir lib; echo a | tee src/a > lib/b
                git add src lib; git commit -qm one; {setting}; echo new > new"
            ));
            world.exec(&[], "git add -A").ok().says("was not staged");
            assert_eq!(tracked(world), "lib/b\nnew\nsrc/a\n", "{init} {setting}");
            let status = world.sh("git fsck 2>&1 >/dev/null; git status --short");
            assert_eq!(status, "A  new\n?? .env\n?? apps/\n", "{init} {setting}");
            reset();
        }
    });
}

#[test]
fn one_is_kept_out_of_a_linked_worktrees_index() {
    with_env_files(|world, _| {
        world.sh("git commit -q --allow-empty -m one; git worktree add -q ../fix; cp .env ../fix");
        world.project = world.home.join("fix");
        world.exec(&[], "echo new > new; git add -A").ok().says("was not staged");
        assert_eq!(tracked(world), "new\n");
    });
}

#[test]
fn unstaging_one_runs_nothing_that_the_repository_names() {
    with_env_files(|world, _| {
        let ran = world.home.join("ran");
        let plant = format!("touch {} 2>/dev/null; cat", ran.display());
        world.sh(&format!("git config filter.x.clean '{plant}'; echo '* filter=x' > .gitattributes
            printf '#!/bin/sh\n{plant} </dev/null' > .git/hooks/post-index-change; chmod +x .git/hooks/*"));
        world.exec(&[], "echo new > new; git add -A").says("was not staged");
        assert!(!ran.exists());
        world.sh("git add -A");
        assert!(ran.exists());
    });
}

#[test]
fn one_that_the_person_tracks_stays_tracked() {
    with_env_files(|world, _| {
        world.allows(&[], "cat .env");
        world.sh("git add -A; git commit -qm one");
        let before = tracked(world);
        world.allows(
            &[],
            "echo A=1 >> .env; git commit -qam two; git rm -q --cached .env; git reset -q",
        );
        assert_eq!(tracked(world), before);
        world.allows(&[], "echo MODE=test > .env.test; git add .env.test");
        assert!(tracked(world).contains(".env.test"));
    });
}

#[test]
fn values_that_a_copy_gets_after_its_step_are_no_edit() {
    with_env_files(|world, _| {
        world.sh("echo .env > .gitignore");
        let (reset, before) = (world.checkpoint(), world.tree());
        let session = ["--session", "s"];
        for rename in ["mv .env .env.local", "cat .env > .env.local"] {
            world.exec(&session, rename).ok().says("Name it in .gitignore");
            world.allows(&session, "echo .env.local >> .gitignore");
            world.allows(&session, "true");
            assert_eq!(world.read(".env.local"), FILE);
            assert!(!world.glassbox("log").ok().stdout.contains("outside"));
            let review = world.glassbox("review --session s --json").ok().stdout;
            assert!(
                review.contains(".env.local") && !review.contains("\"edited\": true"),
                "{review}"
            );
            world.glassbox("undo --session s -y").ok();
            assert_eq!(world.tree(), before);
            reset();
        }
    });
}

#[test]
fn an_edit_of_a_copy_that_got_its_values_late_is_still_the_persons() {
    with_env_files(|world, _| {
        let session = ["--session", "s"];
        world.exec(&session, "sleep 600 >/dev/null 2>&1 &").ok();
        world.exec(&session, "cat .env > .env.local").ok().says("holds placeholders until");
        world.glassbox("sandbox rm s").ok();
        world.glassbox("undo --session s --dry-run").ok().says(".env.local");
        world.sh("sed -i s/plum/pear/ .env.local");
        world.glassbox("undo --session s -y").fails();
        assert!(world.read(".env.local").contains("pear orchard"));
    });
}

#[test]
fn a_revealed_secret_is_not_staged_either() {
    with_env_files(|world, _| {
        world.exec(&["--reveal", "API_KEY"], "git add -A").ok().says("was not staged");
        assert_eq!(tracked(world), "");
        world.allows(&["--reveal", "*"], "git add .env");
        assert_eq!(tracked(world), ".env\n");
    });
}

#[test]
fn what_comes_from_a_commit_stays_in_the_index() {
    with_env_files(|world, _| {
        let placeholders = world.allows(&[], "cat .env");
        world.sh("printf '/.env\n.env.local\n' > .gitignore; mkdir app; : > app/.env; git add -A; git commit -qm one
            echo LATE_KEY=pear-orchard > app/.env; git branch first; git checkout -qb second");
        world.write(".env.test", &placeholders);
        world.sh("git add .env.test; git commit -qm two; git checkout -q first");
        for script in [
            "git checkout -q second",
            "git checkout -q first; git merge -q second",
            "git rm -qf --cached app/.env; git reset -q",
        ] {
            world.exec(&[], script).ok();
            assert_eq!(tracked(world), ".env.test\n.gitignore\napp/.env\n", "{script}");
        }
    });
}

#[test]
fn undo_merges_round_the_persons_edit_of_a_file_that_got_its_values_late() {
    with_env_files(|world, _| {
        world.sh("printf 'A=1\nB=2\nC=3\n' > .env.local");
        let session = ["--session", "s"];
        world.exec(&session, "sleep 600 >/dev/null 2>&1 &").ok();
        world.exec(&session, "cat .env >> .env.local").ok().says("holds placeholders until");
        world.glassbox("sandbox rm s").ok();
        world.sh("grep -q orchard .env.local; sed -i s/A=1/A=9/ .env.local");
        world.glassbox("undo --session s -y").ok();
        assert_eq!(world.read(".env.local"), "A=9\nB=2\nC=3\n");
    });
}

#[test]
fn one_that_is_renamed_and_staged_keeps_its_values() {
    with_env_files(|world, _| {
        world.sh("rm -r apps");
        world.exec(&[], "mv .env .env.local; touch new; git add -A; git commit -qm one").ok();
        assert_eq!((&*tracked(world), &*world.read(".env.local")), ("new\n", FILE));
    });
}

#[test]
fn what_commands_cannot_see_is_not_shown_by_review() {
    with_env_files(|world, _| {
        world.sh("echo DB_PW=pear orchard >> .env");
        world.allows(&[], "echo A=1 >> .env");
        for command in ["review", "review --json", "diff --redact"] {
            let shown = world.glassbox(command).ok().stdout;
            assert!(shown.contains("DB_PW") && !shown.contains("orchard"), "{shown}");
        }
        world.glassbox("diff").ok().says("pear orchard");
    });
}

#[test]
fn asking_git_about_one_fetches_nothing() {
    with_env_files(|world, _| {
        let ran = world.home.join("ran");
        world.sh(&format!(
            "git config core.repositoryFormatVersion 1; git config extensions.partialClone origin
            git config remote.origin.url 'ext::touch {}'; git config protocol.ext.allow always
            git update-index --add --cacheinfo 644,{},.env",
            ran.display(),
            "1".repeat(40)
        ));
        world.exec(&[], "cat .env").ok();
        assert!(!ran.exists());
        world.try_sh("git cat-file blob :.env");
        assert!(ran.exists());
    });
}
