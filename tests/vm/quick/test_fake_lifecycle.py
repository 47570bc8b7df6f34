"""Making, reusing and removing machines, and what happens when msb cannot."""

import json
import signal
import subprocess

import pytest

from faked_home import wait_until

SESSION = "--session=s"


def test_the_real_parser_does_object_to_bad_arguments(home):
    home.run("env", f"MSB_HOME={home.root}/m", "msb", "create", "--name=a", "--net-rule=x", "image")
    assert "missing `@`" in home.calls()[0]["objection"]
    (home.fake / "calls").write_text("")


def test_without_msb_nothing_runs_and_doctor_says_how_to_get_it(home):
    (home.fake / "msb").unlink()
    assert "pipx install" in home.why_nothing_runs()
    assert "pipx install" in home.refusal("doctor")


def test_nothing_runs_where_no_vm_can_start(home):
    home.fail("doctor", "no /dev/kvm")
    assert "no /dev/kvm" in home.why_nothing_runs()
    assert "no /dev/kvm" in home.refusal("doctor")


def test_another_version_is_refused(home):
    (home.fake / "version").write_text("0.6.18")
    assert "0.6.18" in home.why_nothing_runs()


@pytest.mark.parametrize("subcommand", ["list", "create", "exec"])
def test_a_failure_is_passed_on_and_leaves_nothing(home, subcommand):
    home.fail(subcommand, "out of luck")
    assert "out of luck" in home.why_nothing_runs()
    assert (home.machines(), home.ask("sandbox", "list")["sandboxes"]) == ({}, [])


def test_a_start_that_fails_on_a_busy_machine_is_tried_again(home):
    (home.fake / "busy").touch()
    assert home.in_vm("echo ran").stdout == "ran\n"
    assert len(home.calls("create")) == 2


def test_a_command_returns_though_msb_does_not(home):
    (home.fake / "stall").touch()
    ended = home.attempt("exec", "sh", "-c", "echo ran; exit 3", GLASSBOX_FAULT_WAIT_MS="3000")
    assert (ended.returncode, ended.stdout) == (3, "ran\n")
    assert "msb did not return" in ended.stderr


def test_msb_is_not_stopped_while_its_output_waits_for_a_reader(home):
    (home.fake / "stall").touch()
    home.environment["GLASSBOX_FAULT_WAIT_MS"] = "2000"
    with home.start("head -c 65536 /dev/zero; touch written") as process:
        wait_until((home.workspace / "written").exists)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(5)
        assert len(process.communicate()[0]) == 65536


def test_an_msb_in_the_workspace_is_not_used(home):
    planted = home.workspace / "msb"
    planted.write_text(f"#!/bin/sh\ntouch {home.root}/hijacked\n")
    planted.chmod(0o755)
    home.in_vm("true", PATH=f"{home.workspace}:{home.environment['PATH']}")
    assert not (home.root / "hijacked").exists()


def test_the_backend_is_always_local(home):
    home.in_vm("true", "--pass-env=MSB_*", MSB_BACKEND="cloud", MSB_PROFILE="work")
    seen = [call["environment"] for call in home.calls()]
    assert {(it["MSB_BACKEND"], it.get("MSB_PROFILE")) for it in seen} == {("local", None)}


def test_a_session_reuses_its_machine_and_a_lone_command_keeps_none(home):
    home.in_vm("touch /mark", SESSION)
    home.in_vm("test -e /mark", SESSION)
    home.in_vm("test ! -e /mark")
    assert (len(home.calls("create")), len(home.machines())) == (2, 1)


def test_commands_that_start_together_make_one_machine(home):
    processes = [home.start("true", SESSION) for _ in range(3)]
    for process in processes:
        process.communicate()
    assert [process.returncode for process in processes] == [0] * 3
    assert len(home.calls("create")) == 1


@pytest.mark.parametrize("status", ["Crashed", "Stopped"])
def test_a_machine_that_is_down_is_started_with_its_secrets(home, status):
    home.configure(secrets=["TOKEN@example.test"])
    home.in_vm("touch /mark", SESSION, TOKEN="value")
    [file] = home.machines().values()
    file.write_text(status)
    assert "was restarted" in home.in_vm("test -e /mark", SESSION, TOKEN="value").stderr
    assert [call["environment"]["TOKEN"] for call in home.calls("start")] == ["value"]


def test_a_killed_caller_leaves_no_command_and_no_machine(home):
    with home.start("echo ready; exec sleep 600") as process:
        assert process.stdout.readline() == "ready\n"
        process.kill()
        assert process.stdout.read() == ""
    wait_until(lambda: not home.machines())


def test_a_signal_is_passed_on(home):
    with home.start("echo ready; exec sleep 600") as process:
        assert process.stdout.readline() == "ready\n"
        process.terminate()
    assert process.returncode == -signal.SIGTERM


def test_a_process_in_the_background_neither_holds_up_the_end_nor_loses_output(home):
    behind = "until [ -e go ]; do sleep 0.1; done; echo late && echo late >&2 && touch survived"
    result = home.in_vm(f"({behind}) & seq 50000; seq 3 >&2", SESSION)
    assert result.stdout.split() == [str(number + 1) for number in range(50000)]
    assert result.stderr == "1\n2\n3\n"
    (home.workspace / "go").touch()
    wait_until((home.workspace / "survived").exists)


def test_the_machine_of_a_dead_agent_is_swept(home):
    payload = {"hook_event_name": "SessionStart", "session_id": "s", "cwd": str(home.workspace)}
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as agent:
        home.environment["CLAUDE_PID"] = str(agent.pid)
        home.glassbox("hook", "claude-code", "--sandbox", stdin=json.dumps(payload))
        assert len(home.ask("sandbox", "list")["sandboxes"]) == len(home.machines()) == 1
    assert (home.ask("sandbox", "list")["sandboxes"], home.machines()) == ([], {})


def test_list_and_rm(home):
    home.in_vm("true", SESSION)
    home.in_vm("true", SESSION, GLASSBOX_SANDBOX_SCOPE="named", GLASSBOX_SANDBOX_NAME="kept")
    home.machines()["glassbox-named-kept"].write_text("Stopped")
    rows = home.ask("sandbox", "list")["sandboxes"]
    assert [(row["scope"], row["running"]) for row in rows] == [("session", True), ("named", False)]

    home.glassbox("sandbox", "rm", "s")
    assert list(home.machines()) == ["glassbox-named-kept"]
    home.fail("remove", "it is stuck")
    assert "it is stuck" in home.refusal("sandbox", "rm", "--all")
    (home.fake / "fail-remove").unlink()
    home.glassbox("sandbox", "rm", "glassbox-named-kept")
    assert home.machines() == {}


def test_changed_settings_need_auto_recreate_and_an_image_needs_removal(home):
    home.in_vm("true", SESSION)
    home.configure(cpus=3)
    assert "CPUs" in home.why_nothing_runs(SESSION)
    home.configure(auto_recreate=True)
    home.in_vm("true", SESSION)
    assert "--cpus=3" in home.created_with()
    assert any(word.startswith("--root-disk=") for word in home.created_with())
    home.configure(image="other:1")
    assert "image" in home.why_nothing_runs(SESSION)


def test_a_machine_in_use_is_not_made_again(home):
    home.configure(auto_recreate=True)
    with home.start("echo ready; read line", SESSION) as process:
        assert process.stdout.readline() == "ready\n"
        assert "another command is running" in home.why_nothing_runs(SESSION, "--net")
        process.communicate("\n")
    assert process.returncode == 0
