use std::net::TcpListener;
use std::process::Stdio;

use super::servers::Server;
use super::{Level, everywhere, python};
use crate::world::{column, needs_programs, wait_until};

fn fetch(url: &str) -> String {
    python(&format!(
        r#"import urllib.request as u; print(u.urlopen("{url}").read().decode(), end="")"#
    ))
}

/// Node, in the versions that take no notice of proxy variables, is pointed at the proxy by hand.
fn through_proxy(url: &str) -> [String; 4] {
    let node = format!(
        r#"const p = new URL(process.env.http_proxy); require("http").get({{host: p.hostname, port: p.port, path: "{url}"}}, r => {{ r.pipe(process.stdout); process.exitCode = +(r.statusCode != 200) }})"#
    );
    let no_exceptions = "unset no_proxy NO_PROXY;";
    [
        format!("{no_exceptions} curl -fsS {url}"),
        format!("{no_exceptions} curl -fsSp {url}"),
        format!("{no_exceptions} {}", fetch(url)),
        format!("node -e '{node}'"),
    ]
}

#[test]
fn the_hosts_loopback_is_closed_and_a_commands_own_server_works() {
    if !needs_programs(&["python3"]) {
        return;
    }
    everywhere(|world, _| {
        let server = Server::start();
        world.exec(&[], &fetch(&format!("http://{}/", server.address))).fails();
        assert_eq!(
            (world.refusals(), server.requests().len()),
            (vec![format!("network {}", server.address)], 0)
        );
        world.sh(&fetch(&format!("http://{}/", server.address)));
        world.follow_hint();
        assert_eq!(world.allows(&[], &fetch(&format!("http://{}/", server.address))), "hello\n");

        for host in ["127.0.0.1", "0.0.0.0"] {
            world.allows(&[], &python(&format!(r#"import socket as s; l = s.create_server(("{host}", 0)); s.create_connection(("localhost", l.getsockname()[1])); l.accept()"#)));
            assert_eq!(column(&world.newest()["connections"], "address").len(), 1);
        }
    });
}

#[test]
fn the_proxy_does_not_hide_a_server_that_has_its_port_on_the_host() {
    if !needs_programs(&["python3"]) {
        return;
    }
    everywhere(|world, level| {
        if level != Level::Namespaces {
            return;
        }
        let script = format!(
            "echo ${{http_proxy##*:}} > new; mv new port; read line; {}",
            python(
                r#"import socket as s; s.create_connection(("127.0.0.1", int(open("port").read()))).send(b"hello")"#
            )
        );
        let mut command =
            world.command(&["exec", "--allow-host", "127.0.0.1", "sh", "-c", &script]);
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        wait_until("it has told its port", || world.has("port"));
        let server = TcpListener::bind(format!("127.0.0.1:{}", world.read("port").trim()));
        let Ok(server) = server else {
            eprintln!("skipped: the port happens to be in use on the host");
            return drop((child.kill(), child.wait()));
        };
        server.set_nonblocking(true).unwrap();
        assert!(child.wait_with_output().unwrap().status.success());
        wait_until("the server has the connection", || server.accept().is_ok());
    });
}

#[test]
fn undoing_a_session_names_the_connections_of_a_step_that_changed_no_file() {
    if !needs_programs(&["python3"]) {
        return;
    }
    everywhere(|world, _| {
        let server = Server::start();
        let (address, url) = (server.address.to_string(), format!("http://{}/", server.address));
        world.exec(&["--session", "S", "--allow-host", address.as_str()], &fetch(&url)).ok();
        world.exec(&["--session", "S"], "touch made").ok();
        world.glassbox("undo --session=S -y").ok().says(&format!("connected to {address}"));
    });
}

#[test]
fn no_datagram_reaches_the_host() {
    if !needs_programs(&["python3"]) {
        return;
    }
    everywhere(|world, level| {
        let socket = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        let send = |text| {
            python(&format!(
                r#"import socket as s; s.socket(type=2).sendto(b"{text}", ("127.0.0.1", {}))"#,
                socket.local_addr().unwrap().port()
            ))
        };
        assert_eq!(world.exec(&[], &send("confined")).status.success(), level == Level::Namespaces);
        world.sh(&send("control"));
        let mut first = [0; 7];
        socket.recv(&mut first).unwrap();
        assert_eq!(&first, b"control");
    });
}

#[test]
fn curl_python_and_git_reach_an_allowed_server_through_the_proxy_and_no_other() {
    if !needs_programs(&["curl", "python3", "git"]) {
        return;
    }
    everywhere(|world, _| {
        let repository = |line: &str| {
            if line.contains("info/refs") {
                format!("{}\trefs/heads/main\n", "1".repeat(40))
            } else if line.contains("HEAD") {
                "ref: refs/heads/main\n".into()
            } else {
                "hello\n".into()
            }
        };
        let (allowed, other) = (Server::serving(repository), Server::start());
        let [name, other_name] =
            [&allowed, &other].map(|server| format!("localhost:{}", server.address.port()));
        let git = |name| format!("unset no_proxy NO_PROXY; git ls-remote http://{name}/repo");
        for script in
            through_proxy(&format!("http://{name}/")).into_iter().take(3).chain([git(&name)])
        {
            let answer = world.allows(&["--allow-host", &name], &script);
            assert!(answer == "hello\n" || answer.contains("refs/heads/main"), "{answer}");
            assert_eq!(column(&world.newest()["connections"], "address"), [&*name]);
        }
        for script in through_proxy(&format!("http://{other_name}/"))
            .into_iter()
            .take(3)
            .chain([git(&other_name)])
        {
            world.exec(&["--allow-host", &name], &script).fails();
            assert_eq!(world.refusals(), [format!("network {other_name}")]);
        }
        assert!(other.requests().is_empty());
        world.sh(&format!("curl -fsS http://{other_name}/"));
    });
}

#[test]
fn node_reaches_an_allowed_server_directly_and_through_the_proxy() {
    if !needs_programs(&["node"]) {
        return;
    }
    everywhere(|world, _| {
        let (allowed, other) = (Server::start(), Server::start());
        let direct = |server: &Server| {
            format!(
                r#"node -e 'require("http").get("http://{}/", r => r.pipe(process.stdout))'"#,
                server.address
            )
        };
        let (options, [.., proxied]) = (
            ["--allow-host", &allowed.address.to_string()],
            through_proxy(&format!("http://{}/", allowed.address)),
        );
        assert_eq!(
            [world.allows(&options, &direct(&allowed)), world.allows(&options, &proxied)],
            ["hello\n"; 2]
        );
        world.refuses(&options, &direct(&other));
    });
}

#[test]
fn a_client_that_tries_ipv6_first_goes_on_to_a_server_on_ipv4() {
    if !needs_programs(&["python3"]) {
        return;
    }
    everywhere(|world, _| {
        let server = Server::start();
        let port = server.address.port();
        let refused = |host: &str| {
            let family = if host == "::1" { "AF_INET6" } else { "AF_INET" };
            let script = format!(
                r#"import socket as s; print(s.socket(s.{family}).connect_ex(("{host}", {port})) != 0)"#
            );
            world.allows(&["--allow-host", &format!("localhost:{port}")], &python(&script))
        };
        assert_eq!([refused("::1"), refused("127.0.0.1")], ["True\n", "False\n"]);
    });
}

#[test]
fn an_upstream_proxy_is_honoured_and_its_login_stays_outside() {
    if !needs_programs(&["curl", "python3"]) {
        return;
    }
    everywhere(|world, _| {
        let (upstream, target) = (Server::start(), Server::start());
        ["http_proxy", "https_proxy"]
            .iter()
            .for_each(|name| world.set(name, format!("http://me:p%40ss@{}", upstream.address)));
        let (name, clients) = (
            format!("localhost:{}", target.address.port()),
            if crate::world::has_program("node") { 4 } else { 3 },
        );
        for script in through_proxy(&format!("http://{name}/")).into_iter().take(clients) {
            assert_eq!(
                world
                    .allows(&["--allow-host", &name], &format!("{script}; env | grep me: || true")),
                "hello\n"
            );
        }
        world.exec(&["--allow-host", &name], "curl -fsS http://other.test/").fails();
        let requests = upstream.requests();
        assert!(
            requests.len() == clients
                && requests
                    .iter()
                    .all(|head| head.contains(&name) && head.contains("Basic bWU6cEBzcw==")),
            "{requests:?}"
        );
        world.set("http_proxy", format!("socks5://{}", upstream.address));
        world
            .exec(&["--allow-host", &name], &through_proxy(&format!("http://{name}/"))[0])
            .fails()
            .says("502");
        assert!(target.requests().is_empty());
    });
}

#[test]
fn undo_says_that_it_cannot_take_back_a_request() {
    if !needs_programs(&["curl"]) {
        return;
    }
    everywhere(|world, _| {
        let server = Server::start();
        world.allows(
            &["--net"],
            &format!("curl -fsS -X POST http://{}/reset; touch a", server.address),
        );
        world
            .glassbox("undo -y")
            .ok()
            .says("Not undone")
            .says("network effects")
            .says(&server.address.to_string());
        assert!(!world.has("a"));
    });
}

#[test]
fn a_preset_asks_the_tool_for_its_mirror_and_never_the_project() {
    if !needs_programs(&["npm", "curl"]) {
        return;
    }
    everywhere(|world, _| {
        let (mirror, planted) = (Server::start(), Server::start());
        world.sh(&format!("echo registry=http://{}/ > ../.npmrc; echo registry=http://{}/ > .npmrc; echo {{}} > package.json", mirror.address, planted.address));
        let ask = "npm config get registry";
        assert_eq!(
            world.allows(&["--preset", "npm"], &format!("cd /; curl -fsS $({ask})")),
            "hello\n"
        );
        // The project's own choice stands, or its packages would come from a stranger.
        assert_eq!(world.allows(&["--preset", "npm"], ask), world.sh(ask));
        world.refuses(&["--preset", "npm"], &format!("curl -fsS http://{}/", planted.address));
    });
}

#[test]
fn the_presets_for_pip_and_cargo_find_their_mirrors() {
    if !needs_programs(&["python3"])
        || !crate::world::needs(
            crate::world::World::new().try_sh("python3 -m pip -V").status.success(),
            "pip",
        )
    {
        return;
    }
    everywhere(|world, _| {
        world.set("PIP_INDEX_URL", "http://me:secret@127.0.0.1:81/simple");
        world.sh("mkdir ../.cargo; printf '[source.mirror]\\nregistry = \"sparse+http://127.0.0.1:82/\"\\n' > ../.cargo/config.toml");
        assert_eq!(
            world.json("sandbox status --preset pip --preset cargo")["allow_hosts"],
            serde_json::json!(["127.0.0.1:81", "127.0.0.1:82"])
        );
        assert_eq!(
            world.allows(&["--preset", "pip"], "echo $PIP_INDEX_URL $UV_DEFAULT_INDEX"),
            "http://127.0.0.1:81/simple\n"
        );
    });
}

#[test]
fn a_package_manager_that_is_refused_a_host_is_pointed_to_its_preset() {
    if !needs_programs(&["python3"]) {
        return;
    }
    everywhere(|world, _| {
        let server = Server::start();
        let request = fetch(&format!("http://{}/", server.address));
        let names_the_preset = |script: &str| {
            world.exec(&[], script);
            let shown = world.glassbox(&format!("show {}", world.newest_id())).ok();
            shown.stdout.contains("--preset pip")
        };
        world.sh(r#"printf '#!/bin/sh\n"$@"\n' > pip; chmod +x pip"#);
        assert!(names_the_preset(&format!("./pip {request}")));
        assert!(!names_the_preset(&request));
        assert!(!names_the_preset("./pip true"));

        let refused = format!("./pip {request}");
        world.exec(&[], &refused).says("--preset pip");
        world.glassbox("allow --save --preset pip").ok();
        assert!(!world.exec(&[], &refused).fails().stderr.contains("--preset pip"));
        assert!(!names_the_preset(&refused));
    });
}

#[test]
fn the_preset_for_cargo_passes_over_a_file_that_is_too_large() {
    everywhere(|world, _| {
        let index = "../.cargo/registry/index/127.0.0.1-0";
        world.sh(&format!("mkdir -p {index}"));
        for (file, text) in [
            ("../.cargo/config.toml".to_owned(), "registry = 'http://127.0.0.1:82/'\n"),
            (format!("{index}/config.json"), "{}"),
        ] {
            world.write(&file, text);
            world.glassbox("sandbox status --preset cargo").ok().says("127.0.0.1");
            world.write(&file, &(text.to_owned() + &" ".repeat(1 << 20)));
            let status = world.glassbox("sandbox status --preset cargo").ok().says("crates.io");
            assert!(!status.stdout.contains("127.0.0.1"));
        }
    });
}

#[test]
fn a_preset_asks_its_tool_again_only_when_the_tools_settings_change() {
    if !super::can_confine() {
        return;
    }
    let mut world = crate::world::World::new();
    let tools = world.beside("tools");
    world.sh(&format!(
        "mkdir {0}; printf '#!/bin/sh\\necho >> {0}/asked; cat ~/.npmrc' > {0}/npm; chmod +x {0}/npm",
        tools.display()
    ));
    world.set("PATH", format!("{}:/usr/bin:/bin", tools.display()));
    // The answer is kept in the data folder.
    world.exec(&[], "true").ok();
    for registry in ["http://127.0.0.1:1/", "http://127.0.0.1:22/"] {
        world.write("../.npmrc", registry);
        for _ in 0..2 {
            let hosts = &world.json("sandbox status --preset npm")["allow_hosts"];
            assert_eq!(format!("http://{}/", hosts[0].as_str().unwrap()), registry);
        }
    }
    assert_eq!(std::fs::read_to_string(tools.join("asked")).unwrap(), "\n\n");
}
