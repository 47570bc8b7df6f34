//! `allow`, `init` and the administrator's file. Questions need a terminal: see `tests/agents`.

use super::{can_confine, everywhere};
use crate::world::{Run, World, column, needs_programs};

#[test]
fn a_grant_holds_in_its_session_alone_until_it_is_revoked_or_that_ends() {
    everywhere(|world, _| {
        world.sh("mkdir ../notes; echo text > ../notes/a");
        let read = |session| world.exec(&["--session", session], "cat ../notes/a");
        world.glassbox("allow --read ../notes").exits(1).says("--save");
        read("S").fails();
        read("T").fails();
        world.glassbox("allow").exits(1).says("read ").says("--yes");

        world.glassbox("allow --session S --read ~/notes").ok();
        read("S").ok();
        read("T").fails();
        world.glassbox("sandbox status").ok().says("allow --revoke --session S --read");
        world.glassbox("allow --session S --revoke --read ~/notes").ok();
        read("S").fails();

        world.glassbox("allow --session S --yes").ok();
        read("S").ok();
        world.glassbox("sandbox rm S").ok();
        crate::world::wait_until("it has ended", || !read("S").status.success());
        let decisions: Vec<_> =
            world.actions().into_iter().filter(|it| it != "shell.exec").collect();
        assert_eq!(decisions, ["sandbox.grant", "sandbox.revoke", "sandbox.grant"]);
    });
}

#[test]
fn what_a_granted_folder_loses_can_be_undone() {
    everywhere(|world, _| {
        world.sh("mkdir ../out; echo old > ../out/a");
        world.allows(&["--session", "S"], "true");
        world.glassbox("allow --write ../out").ok();
        world.allows(&["--session", "S"], "rm ../out/a");
        world.glassbox("undo -y").ok();
        assert_eq!(world.read("../out/a"), "old\n");
    });
}

#[test]
fn a_grant_that_would_stop_later_commands_is_refused() {
    everywhere(|world, _| {
        world.glassbox("config add sandbox.deny_hosts *.example.test").ok();
        for (policy, why) in [
            ("--write ~", "home folder"),
            ("--read ~/missing", "does not exist"),
            ("--preset nmp", "did you mean"),
            ("--port x", "PORT"),
            ("--allow-host a.example.test:443", "deny_hosts"),
        ] {
            world.glassbox(&format!("allow --save {policy}")).exits(1).says(why);
        }
        world.allows(&[], "true");
        assert_eq!(world.actions(), ["shell.exec"]);
    });
}

#[test]
fn a_command_cannot_grant_itself_anything() {
    everywhere(|world, _| {
        world.sh("echo text > ../notes");
        let (binary, data) = (world.binary.to_str().unwrap(), world.data.display());
        let options = ["--session", "S", "--read", binary];
        for save in ["", "--save"] {
            let allow = format!(
                "{binary} allow {save} --data-dir {data} --read {}/notes",
                world.home.display()
            );
            world.exec(&options, &allow).exits(1).says("cannot widen");
            world.exec(&options, &format!("env -u GLASSBOX -u XDG_CONFIG_HOME {allow}"));
            world.exec(&options, "cat ../notes").fails();
        }
        world.sh(&format!("{binary} allow --data-dir {data} --read ../notes"));
        world.allows(&options, "cat ../notes");
    });
}

#[test]
fn a_command_has_its_own_terminals_and_cannot_open_the_persons() {
    everywhere(|world, _| {
        let own = super::python(
            "import os, pty; m, s = pty.openpty(); n = os.ttyname(s); os.close(s); \
             os.write(os.open(n, os.O_RDWR), b\"hi\"); assert os.read(m, 2) == b\"hi\"; \
             assert pty.spawn([\"sh\", \"-c\", \"echo hi > /dev/stderr\"]) == 0",
        );
        world.allows(&[], &own);
        // A descriptor that only names a terminal must not pass for one that has it open.
        world.write(
            "open.py",
            "import os, sys; os.open(sys.argv[1], os.O_PATH); os.open(sys.argv[1], os.O_RDWR)",
        );
        let with_a_terminal = |prefix: &str| {
            let run =
                format!("os.system(\"{prefix} python3 open.py \" + os.ttyname(pty.openpty()[1]))");
            world.sh(&super::python(&format!("import os, pty; print({run} == 0)")))
        };
        assert_eq!(with_a_terminal(""), "True\n");
        let confined = world.command(&["exec", "--"]);
        let words = [confined.get_program()].into_iter().chain(confined.get_args());
        world.write(
            "confined",
            &format!(
                "exec {} \"$@\"",
                words
                    .map(|it| glassbox_model::text::shell_word(it.to_str().unwrap()))
                    .collect::<Vec<_>>()
                    .join(" ")
            ),
        );
        assert_eq!(with_a_terminal("sh confined"), "False\n");
        assert_eq!(world.newest()["exit_code"], 1);
    });
}

/// Runs a script on a machine whose administrator has written `policy`.
fn under(policy: &str, world: &World, script: &str) -> Option<Run> {
    const OWN_ETC: &str = "mkdir -p ../etc/glassbox; cp ../policy ../etc/glassbox/policy.toml
        cp -a /etc/passwd /etc/group /etc/alternatives /etc/ld.so.cache ../etc 2>/dev/null || true
        touch ../etc/resolv.conf; mount --rbind ../etc /etc";
    world.write("../policy", policy);
    can_confine().then(|| world.with_own_mounts(&format!("{OWN_ETC}\n{script}")))?
}

#[test]
fn no_layer_loosens_the_administrators_floor() {
    let world = World::with("mkdir ../hr; echo text > ../hr/pay");
    let policy = "[sandbox]\nenabled = true\ndeny_paths = ['~/hr']\ndeny_hosts = ['paste.test']";
    world.glassbox("config set sandbox.enabled false").ok();
    let run = |script: &str| under(policy, &world, script);
    let Some(listed) = run("$0 config list") else { return };
    assert!(
        listed
            .ok()
            .stdout
            .lines()
            .any(|it| it.starts_with("sandbox.enabled") && it.contains("administrator"))
    );

    for (arguments, why) in [
        ("exec --no-sandbox true", "the administrator settings"),
        ("exec --read ~/hr cat ../hr/pay", "deny_paths"),
        ("allow --save --read ~/hr/pay", "deny_paths"),
        ("allow --save --allow-host paste.test:443", "deny_hosts"),
        ("exec --net curl -fs http://paste.test", "deny_hosts"),
        ("exec --allow-host '*.test' curl -fs --noproxy '*' http://paste.test", "deny_hosts"),
    ] {
        run(&format!("GLASSBOX_SANDBOX_ENABLED=false $0 {arguments}")).unwrap().fails().says(why);
    }
    under("", &world, "$0 exec --no-sandbox true; $0 exec --read ~/hr cat ../hr/pay").unwrap().ok();
}

#[test]
fn with_grants_off_only_the_administrator_opens_anything() {
    let world = World::with("echo text > ../granted; echo text > ../mine");
    world.glassbox("allow --save --read ~/mine").ok();
    world.glassbox("config set sandbox.grants true").ok();
    let policy = "[sandbox]\ngrants = false\nread_paths = ['~/granted']";
    let Some(granted) = under(policy, &world, "$0 exec cat ../granted") else { return };
    granted.ok();
    let run = |script| under(policy, &world, script).unwrap();
    run("$0 exec --read ~/mine cat ../mine").fails().says("ignoring sandbox.read_paths");
    run("$0 allow --save --net").exits(1).says("administrator");
    under("", &world, "$0 exec cat ../mine").unwrap().ok();
    under("[sandbox\n", &world, "$0 exec true").unwrap().exits(125).says("policy.toml, line 1");
}

#[test]
fn init_saves_what_it_shows_and_a_projects_files_can_ask_for_no_more() {
    if !needs_programs(&["git"]) {
        return;
    }
    let world = World::with(
        "git init -q; git remote add origin git@git.example.test:a/b; git config commit.gpgsign true
        mkdir -p ../lib ../.ssh ../plain web; touch ../lib/Cargo.toml ../.ssh/package.json; ln -s ../.ssh keys",
    );
    world.write("Cargo.toml", "\u{feff}[dependencies]\r\nlib = { path = \"../lib\" }\r\n");
    world.write(".glassbox.toml", "[sandbox]\nnetwork = true");
    let wanted =
        r#"{"dependencies": {"a": "file:../keys", "b": "file:../..", "c": "link:../../plain"}}"#;
    world.write("web/package.json", wanted);
    let sources = [
        "https://files.example.test/a.tgz",
        "https://*.test/",
        "http://169.254.169.254/",
        "http://a\\u001b.test/",
    ];
    let lock = sources.map(|url| format!("\"resolved\": \"{url}\",\n")).concat();
    world.write(
        "web/package-lock.json",
        &format!("{lock}\"funding\": {{\n\"url\": \"https://donate.test\"\n}}"),
    );
    world.write("pyproject.toml", "[broken");

    let shown = world
        .glassbox("init --dry-run --json")
        .ok()
        .says("pyproject.toml could not be read")
        .says("passed over");
    let lib = format!("--read {}/lib", world.home.display());
    #[rustfmt::skip]
    let expected = [
        "--preset pip", "--preset cargo", &lib, "--preset npm", "--allow-host files.example.test:443",
        "--allow-host git.example.test:22", "--preset ssh-agent", "--preset gpg-agent",
    ];
    assert_eq!(column(&shown.json()["needs"], "options"), expected);
    world.glassbox("init").exits(1).says("--yes");
    assert_eq!(world.glassbox("config get sandbox.presets").ok().stdout, "[]\n");

    world.glassbox("init --yes").ok();
    let saved = world.glassbox("config list --json").ok().json();
    let count = |key: &str| saved[key]["value"].as_array().unwrap().len();
    assert_eq!(
        ["sandbox.presets", "sandbox.allow_hosts", "sandbox.read_paths"].map(count),
        [5, 2, 1]
    );
    assert_eq!(saved["sandbox.network"]["value"], false);
    assert_eq!(world.actions(), ["sandbox.grant"]);
    world.glassbox("init").ok().says("nothing more");
}

#[test]
fn the_first_confined_run_mentions_init() {
    if can_confine() {
        let world = World::with("echo {} > package.json");
        world.glassbox("run --sandbox -- true").ok().says("glassbox init");
        assert_eq!(world.glassbox("run --sandbox -- true").ok().stderr, "");
    }
}

#[test]
fn a_project_that_switches_grants_off_does_not_lift_the_users_own_denies() {
    let world = World::with("mkdir -p ../.config/glassbox");
    let own = "[sandbox]\npresets = ['locked']\n[presets.locked.sandbox]\ndeny_hosts = ['a.test']";
    world.write("../.config/glassbox/config.toml", own);
    world.write(".glassbox.toml", "[sandbox]\ngrants = false");
    assert_eq!(world.json("config get sandbox.deny_hosts")[0], "a.test");
}

#[test]
fn a_credential_store_is_not_offered_under_the_name_that_it_links_to() {
    everywhere(|world, _| {
        world.sh(
            "mkdir -p ../dotfiles/aws; touch ../dotfiles/aws/config; ln -s dotfiles/aws ../.aws",
        );
        let run = world.refuses(&[], "echo x > ../dotfiles/aws/config").says("credentials");
        assert!(!run.stderr.contains("glassbox allow"), "{}", run.stderr);
    });
}

#[test]
fn a_worktree_in_a_granted_folder_can_be_removed() {
    everywhere(|world, _| {
        world.sh("git init -q; echo 1 > a; git add a; git commit -qm one; mkdir ../fix");
        let grant = ["--write", "../fix"];
        world.allows(&grant, "git worktree add -q ../fix; git worktree remove ../fix");
        assert_eq!(world.sh("git worktree list | wc -l; ls -A ../fix").trim(), "1");
        world.exec(&grant, "rm -r ../fix").fails().says("can be emptied");
    });
}

#[test]
fn init_tells_of_hooks_that_no_command_could_install() {
    let world = World::with("git init -q; mkdir .husky; echo {} > package.json");
    world.glassbox("init --dry-run").ok().says("husky");
    world.sh("git config core.hooksPath .husky/_");
    assert_eq!(world.glassbox("init --dry-run").ok().stderr, "");
}
