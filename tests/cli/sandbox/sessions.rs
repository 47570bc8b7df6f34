use std::net::TcpStream;

use rustix::process::{Pid, Signal, kill_process};

use super::servers::free_port;
use super::{Level, everywhere};
use crate::world::{World, needs_programs, wait_until};

fn start_server(world: &World, options: &[&str], port: u16) {
    world.write("page", "hello\n");
    let ready = format!("until curl -fs localhost:{port}/page; do sleep 0.05; done");
    world.exec(options, &format!("python3 -m http.server -b 127.0.0.1 {port} >/dev/null 2>&1 & echo $! > $TMPDIR/pid; {ready}")).ok();
}

fn host_pid(world: &World) -> Option<Pid> {
    Pid::from_raw(world.json("sandbox list")["sandboxes"][0]["pid"].as_i64()? as i32)
}

#[test]
fn a_server_lives_on_for_its_session_and_for_no_other() {
    if !needs_programs(&["python3", "curl"]) {
        return;
    }
    everywhere(|world, level| {
        let (port, session) = (free_port(), ["--session", "S"]);
        let fetch = format!("curl -fsS 127.0.0.1:{port}/page");
        world.glassbox("config set sandbox.forward_servers false").ok();
        start_server(world, &session, port);
        assert_eq!(world.allows(&session, &fetch), "hello\n");
        world.exec(&["--session", "other"], &fetch).fails();
        assert_eq!(world.try_sh(&fetch).status.success(), level == Level::Landlock);
        if level == Level::Namespaces {
            world.allows(
                &session,
                &format!("kill $(cat /tmp/pid); while {fetch} 2>/dev/null; do sleep 0.05; done"),
            );
        }
    });
}

#[test]
fn a_published_port_is_reachable_until_the_session_is_ended() {
    if !needs_programs(&["python3", "curl"]) {
        return;
    }
    everywhere(|world, _| {
        let (outside, inside) = (free_port(), free_port());
        world.glassbox(&format!("config add sandbox.ports {outside}:{inside}")).ok();
        start_server(world, &["--session", "S"], inside);
        assert_eq!(world.sh(&format!("curl -fsS 127.0.0.1:{outside}/page")), "hello\n");
        world.glassbox("sandbox list").ok().says(&outside.to_string());
        world.glassbox("sandbox rm S").ok();
        wait_until("both ports are closed", || {
            [outside, inside].iter().all(|port| TcpStream::connect(("127.0.0.1", *port)).is_err())
        });
    });
}

#[test]
fn a_host_that_crashes_takes_its_servers_along_and_is_replaced() {
    everywhere(|world, _| {
        let step = world
            .command(&["exec", "--session", "S", "sh", "-c", "touch $TMPDIR/old; sleep 600 &"])
            .spawn()
            .unwrap();
        wait_until("the step has ended", || world.glassbox("show 1").status.success());
        let first = host_pid(world).unwrap();
        world.allows(&["--session", "S"], "test -e $TMPDIR/old");
        assert_eq!(host_pid(world), Some(first));

        kill_process(first, Signal::KILL).unwrap();
        // The server held the step's output open.
        step.wait_with_output().unwrap();
        world.allows(&["--session", "S"], "test ! -e $TMPDIR/old");
        assert_ne!(host_pid(world), Some(first));
        assert_eq!(world.sh("ls -d $TMPDIR/glassbox-*/*").lines().count(), 1);
    });
}

#[test]
fn an_idle_host_ends_by_itself() {
    everywhere(|world, _| {
        world.set("GLASSBOX_FAULT_WAIT_MS", "1500");
        // This returns only once the server, which holds its output, has been ended.
        world.allows(&["--session", "S"], "sleep 600 &");
        wait_until("it has tidied up", || {
            host_pid(world).is_none() && world.sh("ls $TMPDIR/glassbox-*").is_empty()
        });
    });
}

#[test]
fn review_does_not_take_a_servers_log_for_the_persons_edit() {
    everywhere(|world, _| {
        let server =
            "(until [ -e go ]; do sleep 0.02; done; echo up; exec sleep 600) > dev.log 2>&1 &";
        world.allows(
            &["--session", "S"],
            &format!(": > notes; {server} until [ -e dev.log ]; do sleep 0.02; done"),
        );
        world.sh("touch go; echo two > notes");
        wait_until("it has written", || world.read("dev.log") == "up\n");
        let review = |path| world.glassbox(&format!("review --session S -- {path}")).ok().stdout;
        assert!(
            review("dev.log").contains("still writes") && !review("dev.log").contains("You, or")
        );
        assert!(review("notes").contains("You, or"));
        world.glassbox("sandbox rm S").ok();
    });
}
