use crate::world::{Run, World, needs};

const THREE_COMMITS: &str =
    "git init -qb main; for n in 1 2 3; do echo $n > a; git add a; git commit -qm $n; done";

fn commits(world: &World) -> String {
    world.sh("git fsck --no-dangling --no-progress; git log --format=%s").replace('\n', " ")
}

#[test]
fn unpushed_commits_come_back_with_the_repository() {
    let world = World::with(&format!("{THREE_COMMITS}; mkdir sub"));
    world.agent("rm -rf .git a");
    // From a folder that no `.git` marks as part of the workspace any more.
    Run::of(world.command(&["undo", "-y"]).current_dir(world.project.join("sub"))).ok();
    assert_eq!(commits(&world), "3 2 1 ");
}

#[test]
fn a_commit_is_taken_back_and_its_objects_stay() {
    let world = World::with(&format!("{THREE_COMMITS}; git gc -q"));
    let old = world.sh("git rev-parse HEAD");
    world.agent("echo 4 > a; git commit -qam 4");
    let new = world.sh("git rev-parse HEAD; touch -d 2001-01-01 a; git status -s");
    let moved = &world.newest()["refs"][0];
    assert_eq!(
        [&moved["name"], &moved["from"], &moved["to"]],
        ["refs/heads/main", old.trim(), new.trim()]
    );
    world.glassbox("show 1").ok().says("refs/heads/main");

    world.glassbox("undo -y").ok();
    assert_eq!(
        (&*commits(&world), &*world.sh(&format!("git status -s; git cat-file -t {new}"))),
        ("3 2 1 ", "commit\n")
    );
}

#[test]
fn a_hard_reset_is_taken_back_with_the_uncommitted_work() {
    let world = World::with(&format!("{THREE_COMMITS}; echo uncommitted >> a"));
    world.agent("git reset -q --hard HEAD~2");
    world.glassbox("undo -y").ok();
    assert_eq!((&*commits(&world), &*world.read("a")), ("3 2 1 ", "3\nuncommitted\n"));
}

#[test]
fn a_ref_that_has_moved_since_is_never_moved_back() {
    let world = World::with(THREE_COMMITS);
    world.agent("echo 4 > a; git commit -qam 4");
    world.sh("touch b; git add b; git commit -qm mine");
    world.glassbox("undo -y").exits(1).says("ref has moved");
    world.glassbox("undo -y --force").exits(1);
    world.glassbox("undo -y --skip-conflicts").ok();
    assert_eq!((&*commits(&world), &*world.read("a")), ("mine 4 3 2 1 ", "3\n"));
}

#[test]
fn the_index_never_causes_a_conflict_and_a_refresh_is_no_step() {
    for version in [2, 4] {
        let world = World::with(&format!(
            "{THREE_COMMITS}; git update-index --index-version {version}; touch b c"
        ));
        world.agent("echo 4 > a; git add a");
        world.sh("git add b; touch -d 2001-01-01 a");
        assert_eq!(world.show(world.agent("git status"))["files"][0]["path"], ".git/index");
        assert_eq!(world.json("undo -y")["event_ids"][0], 1);
        assert!(world.read("a") == "3\n" && world.sh("git status -s").contains("A  b"));
    }
}

#[test]
fn a_new_repository_that_has_been_used_since_is_left_whole() {
    let world = World::new();
    world.agent(THREE_COMMITS);
    world.sh("git branch mine; git stash -qu");
    world.glassbox("undo -y --force --skip-conflicts").ok().says("used since");
    assert_eq!(commits(&world), "3 2 1 ");
}

#[test]
fn a_linked_worktree_is_a_workspace_of_its_own() {
    let mut world = World::with(&format!("{THREE_COMMITS}; git worktree add -q ../linked"));
    world.project = world.home.join("linked");
    let before = world.tree();
    world.exec(&["--no-sandbox"], "rm a .git").ok();
    world.glassbox("undo -y").ok();
    assert_eq!((world.tree(), &*commits(&world)), (before, "3 2 1 "));
}

#[test]
fn submodules_and_nested_clones_are_captured_without_a_write_to_any_of_them() {
    let world = World::with(&format!(
        "mkdir ../origin; (cd ../origin; {THREE_COMMITS}); {THREE_COMMITS}; git clone -q ../origin clone; git -c protocol.file.allow=always submodule -q add ../origin sub"
    ));
    let times = || world.sh(r"find . -path '*.git*' -printf '%p %C@\n'");
    let (before, untouched) = (world.tree(), times());
    Run::of(world.command(&["exec", "--no-sandbox", "true"]).env("GLASSBOX_FAULT", "2:kill"))
        .fails();
    world.agent("echo x > sub/a; echo x > clone/a");
    world.glassbox("undo -y").ok();
    assert_eq!((world.tree(), times()), (before, untouched));
}

#[test]
fn git_clean_gives_back_the_ignored_database_and_env_file() {
    let world = World::with(&format!(
        "{THREE_COMMITS}; printf 'data/\\n.env\\n' > .gitignore; mkdir data; echo K=1 > .env"
    ));
    let open = || rusqlite::Connection::open(world.project.join("data/app.db")).unwrap();
    open().execute_batch("CREATE TABLE t (n); INSERT INTO t VALUES (1), (2), (3)").unwrap();
    world.agent("git clean -qfdX");
    assert!(!world.has("data"));
    world.glassbox("undo -y").ok();
    let checked = open().query_row(
        "SELECT (SELECT * FROM pragma_integrity_check) || count(*) FROM t",
        [],
        |row| row.get::<_, String>(0),
    );
    assert_eq!((&*checked.unwrap(), &*world.read(".env")), ("ok3", "K=1\n"));
}

#[test]
fn a_ref_that_was_packed_since_still_moves_back() {
    let world = World::with(&format!("{THREE_COMMITS}; git gc -q"));
    world.agent("echo 4 > a; git commit -qam 4");
    world.sh("git pack-refs --all");
    world.glassbox("undo -y").ok();
    assert_eq!(commits(&world), "3 2 1 ");
}

#[test]
fn later_use_of_a_branch_is_a_conflict() {
    let world = World::with(THREE_COMMITS);
    world.agent("git branch new");
    world.sh("git checkout -q new");
    world.glassbox("undo -y").exits(1).says(".git/");
}

#[test]
fn stashes_go_back_round_the_persons_later_ones() {
    let stash = |name: &str| format!("echo {name} >> a; git stash push -qm {name}");
    for (step, later, expected) in [
        ("git stash clear; git gc -q --prune=now", &*stash("mine"), "mine two one"),
        ("git stash drop -q 'stash@{1}'", &stash("mine"), "mine two one"),
        ("git stash drop -q", "git stash drop -q", "two"),
        (&stash("its"), &stash("mine"), "mine two one"),
        (&stash("its"), "git stash drop -q 'stash@{2}'", "two"),
    ] {
        let world = World::with(&format!("{THREE_COMMITS}; {}; {}", stash("one"), stash("two")));
        world.agent(step);
        world.sh(later);
        world.glassbox("undo -y").ok();
        let popped = world.sh("git fsck --no-dangling --no-progress
            while git stash list | grep -q .; do git stash pop -q 2>&1; tail -1 a; git checkout -q a; done");
        assert_eq!(popped.trim().replace('\n', " "), expected, "{step}");
    }
}

#[test]
fn a_file_that_was_only_to_be_added_is_not_staged_as_an_empty_one() {
    let world =
        World::with(&format!("{THREE_COMMITS}; mkdir sub; echo i > sub/intended; git add -N sub"));
    world.agent("git add -A");
    world.sh("echo mine >> a; : > empty; git add a empty");
    world.glassbox("undo -y").ok();
    assert_eq!(world.sh("git status -s"), "M  a\nA  empty\n A sub/intended\n");
}

#[test]
fn a_later_fetch_does_not_keep_a_commit_from_going_back() {
    let world = World::with(&format!(
        "{THREE_COMMITS}; git clone -q . remote; git remote add origin remote"
    ));
    world.agent("git fetch -q; echo 4 > a; git commit -qam 4");
    world.sh("git -C remote commit -q --allow-empty -m theirs; git fetch -q");
    let plan = world.glassbox("undo -y").ok().stdout;
    assert!(plan.contains("refs/heads/main") && !plan.contains("\n  refs/remotes"), "{plan}");
    assert_eq!(commits(&world), "3 2 1 ");
    assert_eq!(world.sh("git log -1 --format=%s origin/main"), "theirs\n");
}

#[test]
fn a_clone_goes_once_the_commit_in_it_has_been_undone() {
    let world = World::with(THREE_COMMITS);
    world.agent("git clone -q . inner");
    world.agent("cd inner; echo 4 > a; git commit -qam 4");
    world.glassbox("undo -y").ok();
    world.glassbox("undo -y").ok();
    assert!(!world.has("inner"));
    world.glassbox("redo -y").ok();
    world.glassbox("redo -y").ok();
    assert_eq!(world.sh("cd inner; git fsck --no-progress; git log -1 --format=%s"), "4\n");
}

#[test]
fn a_split_index_stays_usable() {
    let world = World::with(&format!("{THREE_COMMITS}; git config core.splitIndex true"));
    world.agent("touch b; git add b");
    world.sh("touch c; git add c");
    world.glassbox("undo -y").ok();
    assert!(world.sh("git status -s").contains("A  c"));
}

/// In each format of refs that this git has.
fn repositories() -> impl Iterator<Item = World> {
    let has_reftable = World::new().try_sh("git init -q --ref-format=reftable").status.success();
    let formats = ["init", "init --ref-format=reftable"].into_iter();
    let formats = formats.take(if needs(has_reftable, "git 2.45") { 2 } else { 1 });
    formats.map(|init| World::with(&THREE_COMMITS.replace("init", init)))
}

#[test]
fn the_persons_staged_files_stay_staged_and_the_steps_go() {
    for world in repositories() {
        world.agent("echo agent > a; git commit -qam agent");
        world.sh("echo mine > b; git add b; git branch other HEAD~1; git pack-refs --all");
        world.glassbox("undo -y").ok();
        assert_eq!(commits(&world), "3 2 1 ");
        assert_eq!(
            world.sh("git status -s; git branch --format='%(refname:short)'"),
            "A  b\nmain\nother\n"
        );
        world.glassbox("redo -y").ok();
        assert_eq!((&*commits(&world), &*world.sh("git status -s")), ("agent 3 2 1 ", "A  b\n"));
    }
}

#[test]
fn a_deleted_branch_comes_back_with_objects_that_were_pruned_since() {
    for world in repositories() {
        world.sh("git checkout -qb f; echo f > a; git commit -qam f; git checkout -q main");
        let step = world.agent("git branch -D f");
        world.sh("git reflog expire --expire=now --all; git gc -q --prune=now");
        world.glassbox(&format!("undo -y {step}")).ok();
        assert_eq!((&*commits(&world), &*world.sh("git show f:a")), ("3 2 1 ", "f\n"));
    }
}

#[test]
fn a_commit_in_a_linked_worktree_goes_and_one_in_the_main_tree_meanwhile_stays() {
    for options in [&[][..], &["--no-sandbox"]] {
        let mut world = World::with(&format!("{THREE_COMMITS}; git worktree add -q ../linked"));
        let main = std::mem::replace(&mut world.project, world.home.join("linked"));
        let theirs = format!("cd {}; echo 4 > a; git commit -qam theirs", main.display());
        let script = "echo agent > a; git commit -qam agent";
        if options.is_empty() {
            world.agent(script);
            world.sh(&theirs);
        } else {
            world.exec(options, &format!("{script}; {theirs}")).ok();
        }
        world.glassbox("undo -y").ok();
        assert_eq!((&*commits(&world), &*world.sh("git status -s")), ("3 2 1 ", ""));
        world.project = main;
        assert_eq!((&*commits(&world), &*world.sh("git status -s")), ("theirs 3 2 1 ", ""));
    }
}

#[test]
fn a_new_worktree_or_clone_that_the_person_has_used_stays_whole() {
    for make in ["git worktree add -q wt -b w", "git clone -q . wt"] {
        for work in ["echo p > mine; git add mine; rm mine", "echo p >> a; git commit -qam mine"] {
            let world = World::with(THREE_COMMITS);
            world.exec(&["--no-sandbox"], make).ok();
            world.sh(&format!("cd wt; {work}"));
            let state = || world.sh("cd wt; ls -A; git status -sb; git log --format=%s");
            let before = state();
            world.glassbox("undo -y").exits(1);
            world.glassbox("undo -y --skip-conflicts").ok();
            assert_eq!(state(), before, "{make}; {work}");
        }
    }
}

#[test]
fn a_checkout_or_a_commit_that_the_person_has_built_on_is_a_conflict() {
    for (agent, person) in [
        ("git checkout -q other", "echo mine > b; git add b; git commit -qm mine"),
        ("echo agent > a; git commit -qam agent", "git checkout -qb mine"),
    ] {
        for world in repositories() {
            world.sh("git branch other HEAD~1");
            world.agent(agent);
            world.glassbox("undo --dry-run").ok().says("Git refs");
            world.sh(person);
            world.glassbox("undo -y").exits(1).says("has been built on").says("git revert");
        }
    }
}

#[test]
fn a_new_branch_that_another_worktree_has_checked_out_is_a_conflict() {
    let world = World::with(THREE_COMMITS);
    let id = world.agent("git branch feature");
    world.sh("git worktree add -q ../linked feature");
    world.glassbox(&format!("undo -y {id}")).exits(1);
    world.sh("git -C ../linked rev-parse HEAD");
}

#[test]
fn in_a_linked_worktree_what_the_person_has_built_on_is_a_conflict() {
    for (step, person) in [
        ("git checkout -q other", "echo mine > c; git add c; git commit -qm mine"),
        (
            "echo b > b; git add b; git commit -qm b",
            "git checkout -qb mine; git commit -q --allow-empty -m mine",
        ),
    ] {
        let setup =
            format!("{THREE_COMMITS}; git branch other HEAD~; git worktree add -q ../linked");
        let mut world = World::with(&setup);
        world.project = world.home.join("linked");
        let id = world.agent(step);
        world.sh(person);
        world.glassbox(&format!("undo -y {id}")).exits(1);
        assert_eq!(world.sh("git status --porcelain"), "", "{step}");
    }
}

#[test]
fn a_refresh_of_the_index_between_steps_does_not_keep_a_new_repository() {
    let world = World::new();
    let first = world.agent("git init -q; echo 1 > a; git add a; git commit -qm one");
    world.sh("touch -d 2001-01-01 a; git status -s");
    world.agent("echo 2 > b; git add b; git commit -qm two");
    world.glassbox(&format!("undo -y --since {first}")).ok();
    assert!(!world.has(".git"));
}

#[test]
fn review_shows_a_stray_file_in_a_git_folder() {
    let world = World::with(THREE_COMMITS);
    world.agent("echo x > .git/payload.sh; git commit -q --allow-empty -m four");
    let files = crate::world::column(&world.json("review")["files"], "path");
    assert_eq!(files, [".git/payload.sh"]);
}
