//! Where FUSE can be had, reads are not trapped. Nothing that trapping them gives may be lost.

use super::{Level, everywhere, python, world_at};
use crate::world::{World, needs, wait_until};

const AWAIT_GO: &str =
    "open(\"started\", \"w\").close()\nwhile not os.path.exists(\"go\"): time.sleep(0.01)";

/// As root, since not every machine lets others open the device.
fn covered() -> Option<World> {
    let has_fuse = std::fs::File::options().read(true).write(true).open("/dev/fuse").is_ok();
    (cfg!(target_os = "linux") && needs(has_fuse, "FUSE"))
        .then(|| world_at(Level::Namespaces, true))?
}

/// Runs `before` and, once the person has done `meanwhile`, `after`, all in one process.
fn around(world: &World, before: &str, meanwhile: &str, after: &str) -> String {
    let program = python(&format!("import os, time\n{before}\n{AWAIT_GO}\n{after}"));
    let step = world.command(&["exec", "sh", "-c", &program]).spawn().unwrap();
    wait_until("it has started", || world.has("started"));
    world.sh(&format!("{meanwhile}; touch go"));
    let output = step.wait_with_output().unwrap();
    world.sh("rm started go");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn no_signal_interrupts_a_read() {
    let Some(world) = covered() else { return };
    world.sh("echo text > file");
    // Python itself would try again.
    let count = python(
        "import ctypes, errno, signal
libc = ctypes.CDLL(None, use_errno=True)
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.0002, 0.0002)
failed = 0
for _ in range(20000):
  file = libc.open(b\"file\", 0)
  failed += file < 0 and ctypes.get_errno() == errno.EINTR
  libc.close(file)
signal.setitimer(signal.ITIMER_REAL, 0)
print(failed)",
    );
    assert_eq!(world.allows(&[], &count), "0\n");
}

#[test]
fn a_refused_read_is_recorded_by_its_whole_path_however_it_is_made() {
    everywhere(|world, _| {
        world.sh("mkdir -p ../notes/old ../.cargo; ln -s ../notes/old/a link
            echo x | tee ../notes/old/a ../.cargo/credentials.toml");
        for (path, target) in [
            ("os.environ[\"HOME\"] + \"/no\" + \"tes/old/a\"", "~/notes/old/a"),
            ("\"../notes/old/a\"", "~/notes/old/a"),
            ("\"link\"", "~/notes/old/a"),
            ("\"../.cargo/credentials.toml\"", "~/.cargo/credentials.toml"),
        ] {
            world.refuses(&[], &python(&format!("import os; open({path})")));
            assert_eq!(world.refusals(), [format!("read {target}")], "{path}");
        }
        world.exec(&[], "cat ../notes/old/absent").fails();
        assert_eq!(world.refusals(), [""; 0]);
    });
}

#[test]
fn a_look_at_a_hidden_file_is_a_refusal_only_if_the_command_line_names_it() {
    let Some(world) = covered() else { return };
    world.sh("echo x > ../notes");
    world.refuses(&[], "test -e $HOME/notes");
    assert_eq!(world.refusals(), [""; 0]);
    world.refuses(&[], "env test -e $HOME/notes");
    assert_eq!(world.refusals(), ["read ~/notes"]);
}

#[test]
fn a_file_in_the_hosts_tmp_is_refused_unless_the_command_makes_its_own() {
    let Some(world) = covered() else { return };
    let file = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    let path = file.path().display();
    world.refuses(&[], &format!("wc -c <{path}"));
    assert_eq!(world.refusals(), [format!("read {path}")]);
    world.allows(&[], &format!("echo own > {path}; cat {path}"));
}

#[test]
fn a_running_program_finds_the_mask_on_a_file_that_is_added_edited_or_replaced() {
    let Some(world) = covered() else { return };
    world.sh("mkdir -p old/deep; echo API_KEY=plum-orchard > .env");
    for (meanwhile, file) in [
        ("echo NEW_KEY=pear-orchard >> .env", ".env"),
        ("echo NEW_KEY=lime-orchard > new; mv new .env", ".env"),
        ("sleep 0.3; echo NEW_KEY=kiwi-orchard > old/deep/.env", "old/deep/.env"),
        ("cp -r old new; mv old older; mv new old", "old/deep/.env"),
        ("mkdir -p a/b; echo NEW_KEY=date-orchard > a/b/.env.local", "a/b/.env.local"),
    ] {
        // Relative to an open folder, which no trap saw. The write is a trapped call, and so waits.
        let read = format!(
            "open(\"done\", \"w\")\nprint(os.read(os.open(\"{file}\", 0, dir_fd=here), 999))"
        );
        let seen = around(&world, "here = os.open(\".\", 0)", meanwhile, &read);
        assert!(seen.contains("NEW_KEY") && !seen.contains("orchard"), "{meanwhile}\n{seen}");
        assert!(world.read(file).contains("orchard"));
    }
}

#[test]
fn in_a_project_that_uses_them_a_file_is_masked_from_the_moment_it_is_saved() {
    let Some(world) = covered() else { return };
    let is_covered = || world.allows(&[], "cat /proc/self/mounts").contains(" fuse ");
    assert!(is_covered());
    world.sh("echo API_KEY= > .env.example");
    assert!(!is_covered());
    let save = "echo API_KEY=plum-orchard | tee .env~ > .env";
    let seen = around(&world, "", save, "print(open(\".env\").read(), open(\".env~\").read())");
    assert!(seen.contains("API_KEY") && !seen.contains("orchard"), "{seen}");
}

#[test]
fn a_new_file_that_cannot_be_masked_never_reads_as_empty() {
    let Some(world) = covered() else { return };
    world.allows(&[], "head -c 300 /dev/zero > .env.own; sleep 0.3; cp .env.own copy; rm .env.own");
    assert_eq!(world.read("copy").len(), 300);
    let read =
        "open(\"done\", \"w\")\ntry: open(\".env\")\nexcept PermissionError: print(\"closed\")";
    assert_eq!(around(&world, "", "echo KEY=pear | iconv -t UTF-16 > .env", read), "closed\n");
}

#[test]
fn a_new_file_deep_in_a_large_workspace_is_masked_from_the_start() {
    let Some(world) = covered() else { return };
    world.sh("mkdir -p a/b; seq 3100 | xargs touch");
    // On a slow machine, it tells of its capture's progress.
    world.exec(&[], "true").ok();
    world.sh("echo API_KEY=plum-orchard > a/b/.env");
    let seen = world.allows(&[], "cat a/b/.env");
    assert!(seen.contains("API_KEY") && !seen.contains("orchard"), "{seen}");
}

#[test]
fn a_program_reads_back_what_it_has_written_to_a_masked_file() {
    everywhere(|world, _| {
        world.sh("echo API_KEY=plum-orchard > .env");
        let seen =
            world.allows(&[], "echo A=1 >> .env; while read -r line; do echo $line; done < .env");
        assert!(seen.ends_with("\nA=1\n") && !seen.contains("orchard"), "{seen}");
        assert_eq!(world.read(".env"), "API_KEY=plum-orchard\nA=1\n");
    });
}
