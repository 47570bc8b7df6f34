//! The Seatbelt backend. What the kernel refuses can be tested only on macOS. Elsewhere, stand-ins
//! for Apple's tools, which confine nothing, test all that surrounds them.

use std::os::unix::fs::PermissionsExt;

use crate::world::{World, column};

/// Notes its arguments, logs a refusal for `cat /Users/x` and `ls /private/var/root`, and runs on.
const SANDBOX_EXEC: &str = r#"#!/bin/sh
here=${0%/*}
printf '%s\n' "$@" >"$here/arguments"
while [ "$1" != -- ]; do case $1 in -DTAG=*) tag=${1#*=} ;; esac; shift; done
shift
case $2 in /Users/x | /private/var/root)
  printf '{"processID":0,"eventMessage":"Sandbox: a(1) deny(1) file-read-data %s\\n%s"}\n' "$2" "$tag" >>"$here/lines" ;;
esac
exec "$@"
"#;
const LOG: &str = "#!/bin/sh\n: >\"${0%/*}/lines\"; echo Filtering; exec tail -s 0.02 -n +1 -f \"${0%/*}/lines\"\n";
const KEY: &str = "sk-proj-Zq81mXv04TnB7cLw93HdKe52RyUa6PsG";

fn with_stand_ins(tools: &[(&str, &str)]) -> World {
    let mut world = World::new();
    let folder = world.beside("tools");
    std::fs::create_dir(&folder).unwrap();
    for (name, script) in tools {
        world.sh(&format!("cat > {} <<'END'\n{script}END", folder.join(name).display()));
        std::fs::set_permissions(folder.join(name), PermissionsExt::from_mode(0o755)).unwrap();
    }
    world.set("GLASSBOX_FAULT_MACOS_TOOLS", folder);
    world
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "the real tools are tested here")]
fn the_supervisor_runs_the_command_and_reads_its_refusals_from_the_log() {
    let world = with_stand_ins(&[("sandbox-exec", SANDBOX_EXEC), ("log", LOG)]);
    world
        .exec(&[], "echo $http_proxy; test -d $TMPDIR/.glassbox; echo 1 > made; exit 7")
        .exits(7)
        .says("http://127.0.0.1:");
    assert_eq!(world.newest()["sandbox"]["level"], "seatbelt");
    assert_eq!(world.newest()["denied"], serde_json::json!([]));
    assert!(world.newest()["processes"].is_null());
    assert!(world.read("../../tools/arguments").starts_with("-p\n(version 1)\n(deny default"));
    world.glassbox("undo -y").ok();
    assert!(!world.has("made"));

    world.glassbox("exec -- cat /Users/x").fails();
    assert_eq!(column(&world.newest()["denied"], "target"), ["/Users/x"]);
    assert_eq!(column(&world.newest()["denied"], "seen"), ["system_log"]);
    world.glassbox("exec -- no-such-program").exits(127);
    // This returns only once the child, which holds the output, has been ended.
    world.exec(&[], "sleep 600 & sleep 1").ok();
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "the real tools are tested here")]
fn without_a_log_refusals_are_unknown_and_without_a_profile_nothing_runs() {
    let world = with_stand_ins(&[("sandbox-exec", SANDBOX_EXEC)]);
    world.exec(&[], "true").ok();
    assert!(world.newest()["denied"].is_null());
    for tools in [&[][..], &[("sandbox-exec", "#!/bin/sh\necho sandbox_apply: no >&2; exit 71\n")]]
    {
        let world = with_stand_ins(tools);
        world.exec(&[], "touch ran").exits(125).says("no sandbox can be had");
        assert!(!world.has("ran"));
    }
}

#[test]
fn the_profile_can_be_printed_anywhere() {
    let world = World::new();
    let printed = world.json("sandbox profile --os macos --deny **/*.pem");
    let (text, project) = (printed["profile"].as_str().unwrap(), world.project.to_str().unwrap());
    assert!(text.contains("(deny default") && !text.contains(project));
    let values: Vec<_> = printed["parameters"]
        .as_object()
        .unwrap()
        .values()
        .map(|it| it.as_str().unwrap())
        .collect();
    assert!(
        values.contains(&project)
            && values.iter().any(|it| it.ends_with(r"(.*/)?[^/]*\.pem(/.*)?$"))
    );
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "the real tools are tested here")]
fn a_closed_files_secrets_are_given_as_placeholders_and_mktemp_uses_the_sandboxs_folder() {
    let world = with_stand_ins(&[("sandbox-exec", SANDBOX_EXEC)]);
    world.write(".env", &format!("PORT=3000\nOPENAI_API_KEY={KEY}\n"));
    let shown = world.exec(&[], "echo $OPENAI_API_KEY $PORT $no_proxy").ok().stdout;
    assert!(shown.starts_with("sk-") && shown.trim().len() == KEY.len() && !shown.contains(KEY));
    assert!(world.read("../../tools/arguments").contains("(vnode-type REGULAR-FILE)"));
    world.exec(&["--reveal", "*"], "true").ok();
    assert!(!world.read("../../tools/arguments").contains("(vnode-type REGULAR-FILE)"));

    world
        .exec(
            &[],
            r#"made=$("$TMPDIR/.glassbox/stand-ins/mktemp" -dt x); test -d "$TMPDIR/${made##*/}""#,
        )
        .ok();
}

/// What the kernel enforces.
#[cfg(target_os = "macos")]
mod on_a_mac {
    use std::io::{Read, Write};
    use std::net::TcpListener;
    use std::os::unix::net::UnixListener;

    use super::super::python;
    use super::KEY;
    use crate::world::{Run, World, find_program, needs, wait_until};

    /// A server of the host's, which answers each request with `host`.
    fn host_server() -> u16 {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let _ = client.read(&mut [0; 4096]);
                let _ = client.write_all(b"HTTP/1.0 200 OK\r\n\r\nhost");
            }
        });
        port
    }

    fn free_port() -> u16 {
        TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
    }

    /// Leaves a server of the project's files running.
    fn serve(port: u16) -> String {
        let program = format!(
            r#"import http.server as h, socketserver as s; s.TCPServer(("127.0.0.1", {port}), h.SimpleHTTPRequestHandler).serve_forever()"#
        );
        format!("{} >/dev/null 2>&1 &", python(&program))
    }

    fn fetch(port: u16) -> String {
        format!(
            "curl -fsS --retry 30 --retry-delay 1 --retry-all-errors http://127.0.0.1:{port}/page"
        )
    }

    #[test]
    fn seatbelt_refuses_what_works_unconfined() {
        let world = World::with(
            "mkdir -p ../Library/LaunchAgents .claude deep; echo 1 | tee ../diary deep/.env .claude/settings.json",
        );
        let knock = format!("nc -z 127.0.0.1 {}", host_server());
        world.glassbox("sandbox verify").ok();
        for script in [
            "cat ../diary",
            "cat ../DIARY",
            "cat /System/Volumes/Data$PWD/../diary",
            &format!("cat {}", world.sh("stat -f /.vol/%d/%i ../diary")),
            "ln ../diary linked",
            "cp -c ../diary cloned",
            "echo 2 >> ../diary",
            "touch ../Library/LaunchAgents/x.plist",
            "echo 2 > .claude/settings.json",
            "mv .claude away; mv away .claude",
            "touch .mcp.json",
            "cat deep/.env",
            "mv deep moved; cat moved/.env",
            "osascript -e 1",
            "security help",
            "launchctl version",
            &knock,
            &format!("kill -0 {}", std::process::id()),
        ] {
            world.refuses(&["--deny", "deep/.env"], script);
        }
    }

    #[test]
    fn a_protected_file_that_comes_with_its_folder_is_put_back() {
        let world = World::new();
        let script = "mkdir new; echo '{}' > new/settings.json; mv new .claude";
        world.exec(&[], script).fails();
        assert!(!world.has(".claude/settings.json"));
        world.sh(&format!("rm -rf new .claude; {script}"));
        assert!(world.has(".claude/settings.json"));
    }

    #[test]
    fn everyday_tools_work() {
        let world = World::with("echo 'int main(void) { return 0; }' > a.c");
        for script in [
            "echo 1 > $(mktemp); rmdir $(mktemp -d -t name); test ${#TMPDIR} -lt 50",
            "git init -q; git add a.c; git commit -qm first",
            "xcrun clang a.c -o a; ./a",
            "ln a.c b.c; cp -c a.c c.c; cat <<END\ntext\nEND",
            &python("import concurrent.futures as f; f.ProcessPoolExecutor().submit(int).result()"),
            &python(
                "from multiprocessing import shared_memory as m; m.SharedMemory(create=True, size=1).unlink()",
            ),
            &python(r#"import os; a, b = os.openpty(); os.write(a, b"x\n"); os.read(b, 1)"#),
            &python(
                r#"import os, socket as s; a = os.environ["TMPDIR"] + "/" + "x" * 50; l = s.socket(s.AF_UNIX); l.bind(a); l.listen(); s.socket(s.AF_UNIX).connect(a)"#,
            ),
        ] {
            world.exec(&[], script).ok();
        }
    }

    #[test]
    fn node_can_watch_a_folder() {
        let Some(node) = find_program("node") else {
            needs(false, "node");
            return;
        };
        let (world, node) = (World::new(), node.canonicalize().unwrap());
        let node = node.to_str().unwrap();
        let program = "fs.watch('.', {recursive: true}, () => process.exit(0)); setInterval(() => fs.writeFileSync('x', ''), 100); setTimeout(() => process.exit(1), 60000)";
        world.run(&["exec", "--read", node, "--", node, "-e", program]).ok();
    }

    #[test]
    fn other_programs_temporary_files_and_sockets_are_closed_until_granted() {
        let world = World::new();
        let folder = tempfile::tempdir_in(world.sh("getconf DARWIN_USER_TEMP_DIR").trim()).unwrap();
        let (file, socket) = (folder.path().join("file"), folder.path().join("socket"));
        std::fs::write(&file, "1").unwrap();
        let _listener = UnixListener::bind(&socket).unwrap();
        let connect =
            python(&format!("import socket as s; s.socket(s.AF_UNIX).connect({socket:?})"));
        world.refuses(&[], &format!("cat {}", file.display()));
        world.refuses(&[], &format!("touch {}.new", file.display()));
        world.refuses(&[], &connect);
        world.exec(&["--write", socket.to_str().unwrap()], &connect).ok();
    }

    #[test]
    fn other_processes_variables_memory_and_terminals_are_closed() {
        let world = World::new();
        let name = format!("gb{}", std::process::id());
        let holder = format!(
            r#"import os, sys; from multiprocessing import shared_memory as m
kept = m.SharedMemory("{name}", True, 1)
with open("new", "w") as f: print(os.getpid(), os.ttyname(os.openpty()[1]), file=f)
os.rename("new", "held"); sys.stdin.read(); kept.unlink()"#
        );
        let mut command = world.program("python3");
        let mut child =
            command.args(["-c", &holder]).stdin(std::process::Stdio::piped()).spawn().unwrap();
        wait_until("the other process is ready", || world.has("held"));
        let held = world.read("held");
        let (pid, terminal) = held.trim().split_once(' ').unwrap();
        for program in [
            // KERN_PROCARGS2.
            format!(
                "import ctypes as c; n = c.c_size_t(1 << 18); assert c.CDLL(None).sysctl((c.c_int * 3)(1, 49, {pid}), 3, c.create_string_buffer(n.value), c.byref(n), None, c.c_size_t(0)) == 0"
            ),
            format!(r#"import _posixshmem as m; m.shm_open("/{name}", 0, mode=0)"#),
            format!(r#"import os; os.open("{terminal}", os.O_RDONLY | os.O_NOCTTY)"#),
        ] {
            world.refuses(&[], &python(&program));
        }
        drop(child.stdin.take());
        child.wait().unwrap();
    }

    #[test]
    fn an_env_file_with_secrets_is_closed_even_if_it_is_saved_later() {
        let world = World::with("mkdir -p venv/.env; echo PORT=1 | tee .env.test venv/.env/cfg");
        let secrets = format!("OPENAI_API_KEY={KEY}\n");
        world.write(".env", &secrets);
        world.refuses(&[], "cat .env");
        world.exec(&[], "test -f .env; cat .env.test venv/.env/cfg; echo A= > .env.example; cat .env.example").ok();
        let placeholder = world.exec(&[], "echo $OPENAI_API_KEY").ok().stdout;
        assert!(placeholder.starts_with("sk-") && !placeholder.contains(KEY));

        let ways =
            "cat .env.local; ln .env.local a; cp -c .env.local b; mv .env.local c; cat a b c";
        let script = format!(": > started; until test -e go; do sleep 0.1; done; {ways}");
        let child = world.command(&["exec", "--", "sh", "-c", &script]).spawn().unwrap();
        wait_until("the command has started", || world.has("started"));
        world.write(".env.local", &secrets);
        world.write("go", "");
        assert!(!Run::from(child.wait_with_output().unwrap()).fails().stdout.contains(KEY));
        assert_eq!(world.sh(ways), secrets.repeat(4));
    }

    #[test]
    fn a_command_reaches_its_own_servers_and_not_the_hosts() {
        let (world, hosts) = (World::with("printf own > page"), host_server());
        let port = free_port();
        let own = world.exec(&[], &format!("{} {}", serve(port), fetch(port)));
        assert_eq!(own.ok().stdout, "own");
        let port = free_port();
        let direct = format!("{} {} --noproxy '*'", serve(port), fetch(port));
        assert_eq!(world.exec(&["--port", &port.to_string()], &direct).ok().stdout, "own");

        let to_host = format!("curl -fsS http://127.0.0.1:{hosts}/");
        world.refuses(&[], &to_host);
        let direct = format!("{to_host} --noproxy '*'");
        world.refuses(&["--port", &hosts.to_string()], &direct).says("in use on the host");
        let allowed = world.exec(&["--allow-host", &format!("127.0.0.1:{hosts}")], &to_host);
        assert_eq!(allowed.ok().stdout, "host");
    }

    #[test]
    fn a_sessions_server_is_for_that_session_and_ends_with_it() {
        let mut world = World::with("printf own > page");
        // Too long a path for a socket.
        world.data = world.beside(&"d".repeat(100));
        world.set("GLASSBOX_DATA_DIR", world.data.clone());
        let port = free_port();
        world.exec(&["--session", "a"], &serve(port)).ok();
        assert_eq!(world.exec(&["--session", "a"], &fetch(port)).ok().stdout, "own");
        let once = format!("curl -fsS http://127.0.0.1:{port}/page");
        world.refuses(&["--session", "b"], &once);
        world.glassbox("sandbox rm a").ok();
        wait_until("the server has ended", || !world.try_sh(&once).status.success());
    }

    #[test]
    fn only_the_sandbox_has_the_use_of_a_secret_and_it_cannot_listen_for_one() {
        let (mut world, hosts) = (World::new(), host_server());
        world.set("API_KEY", KEY);
        let (host, port) = (format!("127.0.0.1:{hosts}"), free_port());
        let listen =
            python(&format!(r#"import socket; socket.create_server(("127.0.0.1", {port}))"#));
        world.refuses(&["--secret", &format!("API_KEY@127.0.0.1:{port}")], &listen);

        let script = format!(
            "curl -fsS http://{host}/; echo $http_proxy > new; mv new proxy; until test -e go; do sleep 0.1; done"
        );
        let options = ["exec", "--allow-host", &host, "--secret", &format!("API_KEY@{host}")];
        let child = world.command(&options).args(["--", "sh", "-c", &script]).spawn().unwrap();
        wait_until("the command has started", || world.has("proxy"));
        let outsider = world.try_sh(&format!("curl -fsS -x $(cat proxy) http://{host}/"));
        world.write("go", "");
        outsider.fails();
        assert_eq!(Run::from(child.wait_with_output().unwrap()).ok().stdout, "host");
    }
}
