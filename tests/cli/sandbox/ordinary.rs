//! Ordinary work succeeds with no settings, and raises no alarm.

use std::path::Path;

use super::{Level, everywhere, python};
use crate::world::{World, find_program, needs, needs_programs};

#[test]
fn make_and_cc() {
    if needs_programs(&["make", "cc"]) {
        everywhere(|world, _| {
            world.sh(r"printf '#include <stdio.h>\nint main() { puts(__FILE__); }\n' > a.c; echo 'alias x=y' > ../.bashrc");
            assert_eq!(world.allows(&[], "make -s a; bash -lc ./a; tar cf t a; tar xf t"), "a.c\n");
        });
    }
}

#[test]
fn temporary_files_are_private() {
    if needs_programs(&["zsh", "python3"]) {
        everywhere(|world, _| {
            let file = world.allows(
                &[],
                &format!(
                    "zsh -c 'cat <<END\nEND'; {}; test $(stat -c %a $TMPDIR) = 700; mktemp",
                    python("import tempfile; tempfile.mkstemp()")
                ),
            );
            assert!(!Path::new(file.trim()).exists());
        });
    }
}

#[test]
fn python_venvs_pools_and_terminals() {
    if needs_programs(&["python3"]) {
        everywhere(|world, _| {
            let program = "import asyncio, multiprocessing as m, os, pty\nasyncio.run(asyncio.sleep(0))\nprint(m.Pool(2).map(abs, [-1]), os.isatty(pty.openpty()[1]))";
            let script = format!(
                "python3 -m venv --without-pip env; . env/bin/activate; {}",
                python(program)
            );
            assert_eq!(world.allows(&[], &script), "[1] True\n");
        });
    }
}

#[test]
fn git_with_the_users_name() {
    everywhere(|world, _| {
        world.sh("git config --global user.name 'Ada L'; git config --global user.email a@example.test; git config --global http.extraheader secret");
        let script = "unset GIT_AUTHOR_NAME; git init -qb main; touch a; git add a; git commit -qm one; git clone -q . copy; cd copy; git remote add other ..; git fetch -q other; \
            git checkout -qb work --track other/main; git worktree add -q ../linked main; git -C ../linked commit -q --allow-empty -m two; git log -1 --format=%an main; git config -l | grep secret || true";
        assert_eq!(world.allows(&[], script), "Ada L\n");
        assert_eq!(
            world.sh("git -C copy config branch.work.remote; git -C linked log --format=%s"),
            "other\ntwo\none\n"
        );
    });
}

#[test]
fn a_commit_in_a_linked_worktree() {
    everywhere(|world, _| {
        world.sh("git init -q; echo x > a; git add a; git commit -qm one; git worktree add -q ../linked; git config extensions.worktreeConfig true");
        world.project = world.home.join("linked");
        world.allows(&[], "echo y > a; git add a; git commit -qm two");
        assert_eq!(world.sh("git log --format=%s"), "two\none\n");
        for script in [
            "echo y > ../project/a",
            "touch ../project/.git/hooks/pre-rebase",
            "echo >> ../project/.git/config",
        ] {
            world.refuses(&[], script);
        }
        world.exec(&[], "git config --worktree core.pager planted; echo /x > ../project/.git/commondir; true").says("refused write");
        assert!(
            !world.sh("git config -l").contains("planted")
                && !world.has("../project/.git/commondir")
        );
    });
}

#[test]
fn toolchains_under_home_run_and_cannot_be_changed() {
    everywhere(|world, _| {
        let folders = [
            ".local/share/mise/shims",
            ".nvm/versions/v1/bin",
            ".pyenv/shims",
            ".cargo/bin",
            "tools",
        ];
        for (folder, n) in folders.iter().zip(0..) {
            world.sh(&format!("mkdir -p ../{folder}; printf '#!/bin/sh\\necho {n}' > ../{folder}/tool{n}; chmod +x ../{folder}/tool{n}"));
        }
        world.sh("mkdir ../.ssh ../../store; echo key > ../.ssh/id; echo token > ../.cargo/credentials.toml; cp ../tools/tool4 ../../store/linked; touch ../../store/zshrc");
        world.sh("chmod -R a-w ../../store; ln -s ../../store/linked ../tools/linked; ln -s ../store/zshrc ../.zshrc");
        let path = folders.map(|folder| world.home.join(folder).display().to_string()).join(":");
        world.set("PATH", format!("{path}:/usr/bin:/bin"));
        assert_eq!(
            world.allows(&[], "tool0; tool1; tool2; tool3; tool4; linked"),
            "0\n1\n2\n3\n4\n4\n"
        );
        for script in [
            "cat ../.ssh/id",
            "cat ../.cargo/credentials.toml",
            "echo x > ../.cargo/bin/tool3",
            "touch ../.pyenv/shims/new",
        ] {
            world.refuses(&[], script);
        }
    });
}

#[test]
fn npm_installs_a_local_package() {
    if needs_programs(&["npm"]) {
        everywhere(|world, _| {
            world.sh(r#"mkdir package; echo '{"name":"dep","version":"1.0.0"}' > package/package.json; tar czf dep.tgz package; echo {} > package.json; echo _authToken=x > ../.npmrc"#);
            world.allows(&[], "npm install --offline ./dep.tgz; test -d node_modules/dep");
            world.refuses(&[], "cat ../.npmrc");
        });
    }
}

/// The tool may be installed where only the user of the tests can go. It then runs as that user alone.
fn with_own_tool(folder: &Path, test: impl Fn(&World)) {
    everywhere(|world, _| {
        world.set("PATH", format!("{}:/usr/bin:/bin", folder.display()));
        if world.try_sh(&format!("ls {}", folder.display())).status.success() {
            test(world);
        }
    });
}

#[test]
fn cargo_builds_and_installs_a_local_package() {
    let toolchain = Path::new(env!("CARGO")).parent().unwrap();
    if needs(toolchain.join("rustc").exists(), "a toolchain beside cargo") {
        with_own_tool(toolchain, |world| {
            world.allows(&[], "cargo new -q --lib dep; cargo new -q app; cd app; cargo add -q --offline --path ../dep; cargo install -q --offline --debug --path . --root ../out");
            assert_eq!(world.sh("out/bin/app"), "Hello, world!\n");
        });
    }
}

#[test]
fn uv_installs_a_local_wheel() {
    let uv = find_program("uv");
    let Some(uv) = uv.as_ref().filter(|_| needs_programs(&["python3"])) else {
        needs(false, "uv");
        return;
    };
    with_own_tool(uv.parent().unwrap(), |world| {
        world.sh(r"mkdir dep-1.dist-info; cd dep-1.dist-info; printf 'Metadata-Version: 2.1\nName: dep\nVersion: 1\n' > METADATA; printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' > WHEEL; touch RECORD ../dep.py");
        world.sh("python3 -m zipfile -c dep-1-py3-none-any.whl dep.py dep-1.dist-info; rm -r dep.py dep-1.dist-info");
        world.allows(&[], "uv venv -q --offline -p /usr/bin/python3; uv pip install -q --offline ./*.whl; .venv/bin/python -c 'import dep'");
    });
}

#[test]
fn a_headless_browser_takes_a_screenshot() {
    if needs_programs(&["chromium"]) {
        everywhere(|world, _| {
            world.write("page.html", "<h1>Hello</h1>");
            let quiet = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync";
            world
                .exec(
                    &[],
                    &format!(
                        "chromium --headless --no-sandbox {quiet} --screenshot=shot.png page.html"
                    ),
                )
                .ok();
            assert!(std::fs::read(world.project.join("shot.png")).unwrap().starts_with(b"\x89PNG"));
        });
    }
}

#[test]
fn a_sandbox_inside_the_sandbox_is_explained() {
    if needs_programs(&["bwrap"]) {
        everywhere(|world, level| {
            let run = world.refuses(&[], "bwrap --unshare-user --ro-bind / / true");
            // Without namespaces, bwrap fails for the machine's own reason, and says so itself.
            assert!(
                level == Level::Landlock || run.stderr.contains("--no-sandbox"),
                "{}",
                run.stderr
            );
        });
    }
}

#[test]
fn an_agent_on_the_host_can_save_its_settings_while_its_commands_are_confined() {
    everywhere(|world, _| {
        let confined = world
            .wrapper
            .iter()
            .map(|word| glassbox_model::text::shell_word(word))
            .collect::<Vec<_>>()
            .join(" ");
        let save = "mkdir ../.claude.json.lock; echo saved > ../.claude.json.tmp; mv ../.claude.json.tmp ../.claude.json; rmdir ../.claude.json.lock";
        let script = format!(
            "{save}; ! {confined} {} exec sh -c 'echo x > ../.bashrc'",
            world.binary.display()
        );
        crate::world::Run::of(world.program(&world.binary).args(["run", "sh", "-ec", &script]))
            .ok();
        assert!(world.read("../.claude.json") == "saved\n" && !world.has("../.bashrc"));
    });
}

#[test]
fn a_signal_ends_a_connect_that_hangs() {
    if !crate::world::needs_programs(&["python3"]) {
        return;
    }
    let script = super::python(
        "import signal, socket
server = socket.socket(); server.bind((\"127.0.0.1\", 0)); server.listen(0)
signal.signal(signal.SIGALRM, lambda *_: exit(7)); signal.alarm(1)
all = [socket.create_connection(server.getsockname()) for _ in range(9)]",
    );
    everywhere(|world, _| drop(world.exec(&[], &format!("timeout -s KILL 20 {script}")).exits(7)));
}

#[test]
fn a_program_that_reads_gits_settings_itself_gets_those_that_git_does() {
    everywhere(|world, _| {
        world.sh("git config --global init.defaultBranch trunk; git config --global http.extraheader secret");
        for setup in [
            "true",
            "mkdir ../dotfiles; mv ../.gitconfig ../dotfiles/git; ln -s dotfiles/git ../.gitconfig",
        ] {
            world.sh(setup);
            let seen = world.allows(&[], "cat ~/.gitconfig");
            assert!(seen.contains("trunk") && !seen.contains("secret"), "{seen}");
            assert!(world.sh("cat ~/.gitconfig").contains("secret"));
        }
    });
}
