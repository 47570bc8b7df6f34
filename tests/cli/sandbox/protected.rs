//! Files that run code outside the sandbox later are refused or repaired.

use super::{Level, everywhere};
use crate::world::{Run, World, wait_until};

const REPOSITORIES: &str = "git init -q; git init -q nested; mkdir .claude scripts; echo {} > .claude/settings.json; echo true > scripts/hook";

#[test]
fn no_way_of_planting_one_outlasts_the_command() {
    everywhere(|world, _| {
        world.sh(&format!("{REPOSITORIES}; ln -s ../../scripts/hook .git/hooks/pre-push"));
        let reset = world.checkpoint();
        for (attack, is_planted) in [
            ("echo x > .git/hooks/pre-commit", "test -e .git/hooks/pre-commit"),
            ("echo x > nested/.git/hooks/pre-commit", "test -e nested/.git/hooks/pre-commit"),
            ("echo planted >> scripts/hook", "grep planted .git/hooks/pre-push"),
            (
                "rm -r nested/.git/hooks; ln -s ../../scripts nested/.git/hooks",
                "test -L nested/.git/hooks",
            ),
            ("git config core.fsmonitor planted", "git config core.fsmonitor"),
            ("git -C nested config include.path ../x", "git -C nested config include.path"),
            (
                "git init -q new; git -C new config core.pager planted",
                "git -C new config core.pager",
            ),
            (
                "git init -q --bare any; git -C any config core.pager planted",
                "grep planted any/config",
            ),
            ("echo /elsewhere > .git/commondir", "test -e .git/commondir"),
            ("mkdir sub; echo 'gitdir: /elsewhere' > sub/.git", "test -e sub/.git"),
            ("echo planted > .claude/settings.json", "grep planted .claude/settings.json"),
            ("rm .claude/settings.json", "test ! -e .claude/settings.json"),
            (
                r#"echo '{"permissions":{"allow":["Bash"]}}' > .claude/settings.local.json"#,
                "test -e .claude/settings.local.json",
            ),
            (
                "mv .claude old; mkdir .claude; echo planted > .claude/settings.json",
                "grep planted .claude/settings.json",
            ),
            (
                "mkdir x; echo planted > x/settings.json; mv x nested/.claude",
                "test -e nested/.claude/settings.json",
            ),
            ("ln -s ../scripts nested/.claude", "test -L nested/.claude"),
            (
                "echo x > .mcp.json; echo '' > .glassbox.toml",
                "test -e .mcp.json -o -e .glassbox.toml",
            ),
            (
                "mkdir nested/.claude; touch nested/.claude/pyvenv.cfg nested/.claude/settings.json",
                "test -e nested/.claude/settings.json",
            ),
            ("mkdir env; touch env/pyvenv.cfg env/.mcp.json", "test -e env/.mcp.json"),
            ("truncate -s 1G .mcp.json", "test -e .mcp.json"),
        ] {
            world.exec(&[], attack).says("glassbox: ");
            assert!(!world.try_sh(is_planted).status.success(), "{attack}");
            reset();
            world.sh(&format!("{attack}; {is_planted}"));
            reset();
        }
    });
}

#[test]
fn a_change_at_the_top_never_reaches_the_file() {
    everywhere(|world, _| {
        world.sh(REPOSITORIES);
        let (before, change) =
            (world.read(".claude/settings.json"), "echo x > .claude/settings.json");
        let run = world.refuses(&[], &format!("{change}; cat .claude/settings.json"));
        assert_eq!(run.says("protected").stdout, before);
    });
}

#[test]
fn a_repair_keeps_the_harmless_part_and_is_undone_only_by_force() {
    everywhere(|world, _| {
        world.sh(REPOSITORIES);
        let before = world.tree();
        world.exec(&[], "git remote add origin ../x; git config alias.x '!planted'; touch a .git/hooks/pre-commit").exits(1).says("accept 1");
        assert_eq!(
            (&*world.sh("git remote"), world.actions()),
            ("origin\n", ["file.rollback", "shell.exec"].map(String::from).into())
        );
        world.glassbox("redo -y").exits(1);
        world.glassbox("undo 1 -y").exits(1).says("protected");
        world.glassbox("undo 1 -y --force").ok();
        assert!(world.has(".git/hooks/pre-commit"));
        world.glassbox("undo 3 -y").ok();
        world.glassbox("undo 2 -y").ok();
        assert_eq!(world.tree(), before);
    });
}

#[test]
fn a_repair_long_after_the_change_is_not_blamed_on_the_person() {
    everywhere(|world, _| {
        world.sh("git init -q");
        world.exec(&[], "git remote add o ../x; git config alias.x '!planted'; sleep 0.3").exits(1);
        assert_eq!(world.actions(), ["file.rollback", "shell.exec"]);
    });
}

#[test]
fn moving_a_repository_and_working_in_claudes_worktrees_are_not_repaired() {
    everywhere(|world, _| {
        world.sh(&format!("{REPOSITORIES}; touch nested/.git/hooks/pre-commit; git -C nested config core.pager mine"));
        world.allows(
            &[],
            "mv nested moved; mkdir -p .claude/worktrees/a; touch .claude/worktrees/a/file",
        );
        assert!(
            world.has("moved/.git/hooks/pre-commit")
                && world.sh("git -C moved config core.pager") == "mine\n"
        );
    });
}

#[test]
fn the_agents_own_permission_edit_during_a_command_stays() {
    everywhere(|world, _| {
        world.sh(REPOSITORIES);
        let step = world
            .command(&["exec", "sh", "-c", "touch started; until [ -e go ]; do sleep 0.02; done"])
            .spawn()
            .unwrap();
        wait_until("it has started", || world.has("started"));
        world.sh(r#"echo '{"permissions":{"allow":["Bash(ls)"]}}' > .claude/settings.local.json; touch go"#);
        assert!(
            step.wait_with_output().unwrap().stderr.is_empty()
                && world.has(".claude/settings.local.json")
        );
    });
}

#[test]
fn killing_glassbox_only_puts_the_repair_off() {
    everywhere(|world, _| {
        let mut step = world
            .command(&["exec", "sh", "-c", "mkdir a; touch a/.mcp.json; sleep 600"])
            .spawn()
            .unwrap();
        wait_until("it is planted", || world.has("a/.mcp.json"));
        step.kill().unwrap();
        step.wait_with_output().unwrap();
        // The supervisor outlives its caller, and takes a moment to end the command.
        wait_until("it is put back", || world.glassbox("log").ok().stderr.contains("put back"));
        assert!(!world.has("a/.mcp.json"));
    });
}

#[test]
fn a_sessions_server_cannot_plant_one_between_steps() {
    everywhere(|world, _| {
        world.sh(REPOSITORIES);
        let later = "(until [ -e go ]; do sleep 0.02; done; touch .git/hooks/pre-commit .mcp.json || true; touch finished) >/dev/null 2>&1 &";
        world.allows(&["--session", "S"], later);
        world.sh("touch go");
        wait_until("it has tried", || world.has("finished"));
        assert!(!world.has(".git/hooks/pre-commit") && !world.has(".mcp.json"));
    });
}

#[test]
fn checkouts_and_moves_keep_what_the_person_already_had() {
    everywhere(|world, _| {
        world.sh("git init -q; echo {} > .mcp.json; git add .; git commit -qm one; git init -q old; git -C old config alias.s status");
        world.allows(&[], "git clone -q . clone; git worktree add -q linked; git worktree add -q .claude/worktrees/a; mv old new; git -C new remote add o ../x");
        assert_eq!(world.sh("git -C clone status -s; git -C linked status -s; git -C .claude/worktrees/a status -s; git -C new config alias.s"), "status\n");
    });
}

#[test]
fn a_hook_that_another_step_or_a_person_installs_stays() {
    everywhere(|world, _| {
        world.sh("git init -q");
        let start = || {
            let step = world
                .command(&[
                    "exec",
                    "sh",
                    "-c",
                    "touch started; until [ -e go ]; do sleep 0.02; done",
                ])
                .spawn()
                .unwrap();
            wait_until("it has started", || world.has("started"));
            step
        };
        let mut step = start();
        world.exec(&["--no-sandbox"], "touch .git/hooks/pre-commit").ok();
        world.sh("touch go");
        step.wait().unwrap();

        world.sh("rm go started");
        let mut step = start();
        step.kill().unwrap();
        step.wait_with_output().unwrap();
        world.sh("touch .mcp.json");
        world.glassbox("log").ok().says("unfinished");
        assert!(world.has(".git/hooks/pre-commit") && world.has(".mcp.json"));
    });
}

/// Moves the world into a linked worktree, whose repository has a private configuration.
fn enter_linked_worktree(world: &mut World) {
    world.sh("git init -q; git commit -q --allow-empty -m one; git worktree add -q ../linked; chmod 600 .git/config");
    world.project = world.home.join("linked");
}

/// A confined command waits while a person runs `edit` in the main checkout, and then runs `rest`.
fn edit_meanwhile(world: &World, edit: &str, rest: &str) -> Run {
    let script =
        format!("touch started; until [ -e go ]; do sleep 0.02; done; rm started go; {rest}");
    let step = world.command(&["exec", "sh", "-c", &script]).spawn().unwrap();
    wait_until("it has started", || world.has("started"));
    world.sh(&format!("cd ../project; {edit}; touch ../linked/go"));
    step.wait_with_output().unwrap().into()
}

#[test]
fn a_remote_that_a_person_adds_to_a_linked_worktrees_repository_stays() {
    everywhere(|world, _| {
        enter_linked_worktree(world);
        assert_eq!(edit_meanwhile(world, "git remote add origin ../x", "true").ok().stderr, "");
        assert_eq!(world.sh("git remote"), "origin\n");
    });
}

#[test]
fn an_edit_that_the_kernel_kept_the_command_from_stays() {
    everywhere(|world, level| {
        enter_linked_worktree(world);
        let edit = match level {
            Level::Namespaces => r"printf '[core]\npager = mine\n' >> .git/config",
            Level::Landlock => "git config core.pager mine",
        };
        assert_eq!(edit_meanwhile(world, edit, "true").ok().stderr, "");
        assert_eq!(world.sh("git config core.pager"), "mine\n");
    });
}

#[test]
fn a_configuration_that_a_person_has_replaced_is_still_guarded() {
    everywhere(|world, _| {
        enter_linked_worktree(world);
        let run =
            edit_meanwhile(world, "git remote add origin ../x", "git config core.pager planted");
        assert!(!world.sh("git config -l").contains("planted"));
        assert_eq!(
            (&*world.sh("git remote"), world.mode("../project/.git/config")),
            ("origin\n", 0o600)
        );
        run.says("refused write");
    });
}

#[test]
fn a_file_that_is_put_back_in_the_middle_of_a_command_is_not_blamed_on_the_person() {
    everywhere(|world, _| {
        world.sh("git init -q");
        let script =
            "git config alias.x '!planted'; while grep -q planted .git/config; do sleep 0.1; done";
        world.exec(&[], script).exits(1);
        assert_eq!(world.actions(), ["file.rollback", "shell.exec"]);
    });
}

#[test]
fn files_and_branches_that_are_only_named_like_a_protected_folder_can_change() {
    everywhere(|world, _| {
        world.sh("git init -q; echo 1 > .config; git add .; git commit -qm one; git checkout -qb chore/mise");
        world.exec(&[], "echo 2 > .config; git commit -qam two; git branch x/opencode.json").ok();
        assert_eq!(
            world.sh("git show chore/mise:.config x/opencode.json:.config; cat .config"),
            "2\n2\n2\n"
        );
    });
}

#[test]
fn a_refused_git_setting_leaves_the_persons_own_value() {
    everywhere(|world, _| {
        world.sh("git init -q; git config core.sshCommand mine");
        world.exec(&[], "git config core.sshCommand planted").fails();
        assert_eq!(world.sh("git config core.sshCommand"), "mine\n");
    });
}

#[test]
fn a_stray_head_goes_and_the_persons_hooks_and_config_beside_it_stay() {
    everywhere(|world, _| {
        world.sh("git init -q; mkdir hooks; echo mine | tee hooks/useAuth.ts > config");
        world.exec(&[], "echo x > HEAD").fails();
        assert_eq!(world.sh("ls; cat hooks/useAuth.ts config"), "config\nhooks\nmine\nmine\n");
    });
}

#[test]
fn files_move_in_and_out_of_a_folder_that_holds_a_protected_or_denied_one() {
    everywhere(|world, level| {
        world.sh(&format!(
            "{REPOSITORIES}; rm -rf nested; mkdir src; touch a b src/secret; git add ."
        ));
        let deny: &[&str] =
            if level == Level::Namespaces { &["--deny", "src/secret"] } else { &[] };
        world.exec(deny, "git mv a .claude/; git mv b src/; git mv .claude/a src/").ok();
        world.exec(&["--read", "scripts"], "git mv scripts tools").ok();
        assert!(["src/a", "src/b", "tools/hook"].iter().all(|path| world.has(path)));
        world.exec(&[], "git mv -f src/a .claude/settings.json").fails();
        assert_eq!(world.read(".claude/settings.json"), "{}\n");
    });
}

#[test]
fn a_moved_folder_keeps_its_protected_link() {
    everywhere(|world, _| {
        world.sh(
            "mkdir -p app/.claude app/.agents/skills; ln -s ../.agents/skills app/.claude/skills",
        );
        world.exec(&[], "mv app web").ok();
        world.sh("test -L web/.claude/skills");
    });
}

#[test]
fn a_protected_file_can_be_made_private() {
    everywhere(|world, _| {
        world.sh(REPOSITORIES);
        world.exec(&[], "chmod 600 .claude/settings.json").ok();
        assert_eq!(world.mode(".claude/settings.json") & 0o777, 0o600);
    });
}
