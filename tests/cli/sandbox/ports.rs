//! A session's servers open on the host's loopback while they listen.

use std::net::{TcpListener, TcpStream};

use super::{Level, everywhere};
use crate::world::{World, needs_programs, wait_until};

fn serve(world: &World, port: u16) {
    let script = format!(
        "python3 -m http.server {port} >/dev/null 2>&1 & echo $! > $TMPDIR/pid
        until curl -fso /dev/null http://127.0.0.1:{port}/; do sleep 0.05; done"
    );
    world.exec(&["--session", "s"], &script).ok();
}

fn is_open(port: u16) -> bool {
    TcpStream::connect(("127.0.0.1", port)).is_ok()
}

fn wait_for_receipt(world: &World, words: &str) {
    wait_until(words, || {
        let is_it = |it: &serde_json::Value| it["summary"].as_str().unwrap().contains(words);
        world.receipts().iter().any(|it| it["action"] == "sandbox.port" && is_it(it))
    });
}

fn with_namespaces(test: impl Fn(&mut World)) {
    if needs_programs(&["python3", "curl"]) {
        everywhere(|world, level| {
            if level == Level::Namespaces {
                test(world);
            }
        });
    }
}

#[test]
fn a_server_opens_once_its_port_is_free_and_closes_when_it_ends() {
    with_namespaces(|world| {
        let persons = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = persons.local_addr().unwrap().port();
        serve(world, port);
        wait_for_receipt(world, "in use on the host");
        world.exec(&["--session", "s"], "true").ok().says("in use on the host");

        drop(persons);
        wait_for_receipt(world, &format!("open at 127.0.0.1:{port}"));
        world.sh(&format!("curl -fs http://127.0.0.1:{port}/"));
        world.exec(&["--session", "s"], "kill $(cat $TMPDIR/pid)").ok();
        wait_until("the port closes", || !is_open(port));
    });
}

#[test]
fn a_well_known_port_needs_a_grant() {
    with_namespaces(|world| {
        serve(world, 9229);
        wait_for_receipt(world, "--port 9229");
        assert!(!is_open(9229));
        world.exec(&["--session", "s", "--port", "9229"], "true").ok();
        world.sh("curl -fs http://127.0.0.1:9229/");
        world.glassbox("sandbox rm s").ok();
    });
}

#[test]
fn a_granted_port_that_is_busy_warns_and_stops_nothing() {
    with_namespaces(|world| {
        let persons = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = persons.local_addr().unwrap().port().to_string();
        for session in [&[][..], &["--session", "s"]] {
            world
                .exec(&[session, &["--port", &port]].concat(), "ls")
                .ok()
                .says("cannot publish port");
        }
    });
}

#[test]
fn a_saved_port_is_taken_only_while_a_server_listens() {
    with_namespaces(|world| {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        world.glassbox(&format!("allow --save --port {port}:5432")).ok();
        for options in [&["--session", "idle"][..], &[]] {
            assert_eq!(world.exec(options, "true").ok().stderr, "");
        }
        assert!(!is_open(port));

        serve(world, 5432);
        wait_until("the port opens", || is_open(port));
        world.sh(&format!("curl -fs http://127.0.0.1:{port}/"));
        world.exec(&["--session", "s"], "kill $(cat $TMPDIR/pid)").ok();
        wait_until("the port closes", || !is_open(port));
    });
}
