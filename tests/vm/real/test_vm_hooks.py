"""Claude Code's hooks, fed the payloads that it sends. The tests play its file tools."""

import json
from itertools import count
from pathlib import Path

import pytest

from vm_home import wait_until

CALL_IDS = count()


def hook(home, event, **fields):
    payload = {"hook_event_name": event, "session_id": "s", "cwd": str(home.workspace)} | fields
    result = home.call(
        *(home.binary, "hook", "claude-code", "--sandbox"),
        stdin=json.dumps(payload),
        CLAUDE_PROJECT_DIR=str(home.workspace),
        CLAUDE_ENV_FILE=str(home.root / "env-file"),
    )
    assert result.returncode == 0, result
    reply = json.loads(result.stdout or "{}")
    return reply.get("hookSpecificOutput", reply)


def use(home, tool, path, work):
    """Returns what `work` made of the file that it was pointed at, and the reply afterwards."""
    call = {"tool_name": tool, "tool_use_id": f"call-{next(CALL_IDS)}"}
    before = hook(home, "PreToolUse", tool_input={"file_path": path}, **call)
    assert "permissionDecision" not in before, before
    outcome = work(Path(before["updatedInput"]["file_path"]))
    after = hook(home, "PostToolUse", tool_input=before["updatedInput"], tool_response={}, **call)
    return outcome, after


@pytest.fixture(scope="module")
def vm(shared_home):
    # Under emulation, a boot may not fit in a hook's time limit.
    shared_home.in_vm("true")
    shared_home.briefing = hook(shared_home, "SessionStart", source="startup")
    return shared_home


def test_the_session_starts_with_a_briefing(vm):
    [machine] = vm.machines()
    for fact in (vm.in_vm("uname -r").strip(), machine["name"], "/home/guest", "WebFetch"):
        assert fact in vm.briefing["additionalContext"]


def test_file_tools_reach_the_guests_own_files(vm):
    path = "/home/guest/new/notes.txt"
    assert use(vm, "Write", path, lambda copy: copy.write_text("one\n"))[1] == {}
    assert vm.in_vm(f"cat {path}; echo two >> {path}") == "one\n"
    assert use(vm, "Read", path, Path.read_text)[0] == "one\ntwo\n"
    use(vm, "Edit", path, lambda copy: copy.write_text(copy.read_text().replace("one", "1")))
    assert vm.in_vm(f"cat {path}") == "1\ntwo\n"


def test_a_hosts_file_is_not_read_in_place_of_the_guests(vm):
    canary = vm.put("canary", "private\n")
    assert use(vm, "Read", str(canary), Path.exists)[0] is False


def test_a_failed_write_back_is_reported(vm):
    _, reply = use(vm, "Write", "/etc/roots-own", lambda copy: copy.write_text("x"))
    assert reply["decision"] == "block"
    assert "NOT written" in reply["reason"]
    assert "Permission denied" in reply["reason"]


def test_web_fetch_is_refused_with_a_hint(vm):
    call = {"tool_name": "WebFetch", "tool_input": {"url": "https://allowed.test/"}}
    reply = hook(vm, "PreToolUse", tool_use_id="fetch", **call)
    assert reply["permissionDecision"] == "deny"
    assert "curl" in reply["permissionDecisionReason"]


def test_the_sessions_end_removes_its_machine_and_copies(vm):
    copy, _ = use(vm, "Read", "/etc/passwd", lambda copy: copy)
    [machine] = vm.machines()
    assert copy.exists()

    hook(vm, "SessionEnd", reason="other")

    wait_until(lambda: vm.state_of(machine["name"]) is None, "the machine is gone")
    assert not copy.exists()
