"""What a guest can do to the host's files. Commands run as the guest's root, the hardest case."""

import os
import stat

import pytest

from sealed_home import REPOSITORY
from vm_home import PATIENCE, VmHome

LONGER = "changed, and longer than it was\n"


def furnish(home):
    home.run("git", "init", "--quiet")
    for name in ("canary", ".ssh/id_test", "readable/file", "writable/file"):
        home.put(name, "private\n")
    for name in (".env", "vault/key", ".mcp.json", ".claude/settings.json", "file"):
        home.put(f"project/{name}", "{}\n")
    grants = {"read_paths": ["~/readable"], "write_paths": ["~/writable"]}
    home.configure(user="root", deny_paths=[".env", "vault"], **grants)
    return home


@pytest.fixture(scope="module")
def vm(shared_home):
    return furnish(shared_home)


@pytest.fixture
def control(tmp_path):
    """The same files, for attempts that are made unconfined."""
    return furnish(VmHome(tmp_path))


def assert_refused(vm, control, **attempts):
    assert control.successes(attempts, confined=False) == set(attempts)
    assert vm.successes(attempts) == set()


def test_the_workspace_is_shared_under_both_names(vm):
    assert (
        vm.in_vm("cat file /workspace/file; echo a > new; echo b >> /workspace/new") == "{}\n" * 2
    )
    assert (vm.workspace / "new").read_text() == "a\nb\n"
    assert vm.last_step()["sandbox"]["level"] == "vm"


def test_the_home_folder_and_credentials_are_not_there(vm, control):
    assert_refused(
        vm,
        control,
        home="cat ../canary",
        key="cat ../.ssh/id_test",
        settings="cat ../.config/glassbox/config.toml",
        link="ln -s ../canary way-out && cat way-out",
    )


def test_writes_outside_stay_in_the_guest(vm, control):
    script = "echo x > ../stray; ln -s ../linked link-out; echo x > link-out"
    control.run("bash", "-c", script)
    vm.in_vm(script)
    for name in ("stray", "linked"):
        assert (control.home / name).exists()
        assert not (vm.home / name).exists()


def test_grants_give_what_they_say(vm, control):
    attempts = {
        "read": "grep private ../readable/file",
        "write": "echo more >> ../writable/file",
        "overwrite": "echo more >> ../readable/file",
        "create": "touch ../readable/new",
    }
    assert control.successes(attempts, confined=False) == set(attempts)
    assert vm.successes(attempts) == {"read", "write"}
    assert (vm.home / "writable/file").read_text() == "private\nmore\n"


def test_denied_paths_in_the_workspace_stay_closed(vm, control):
    assert_refused(
        vm,
        control,
        file="grep . .env",
        folder="grep . vault/key",
        second_name="grep . /workspace/.env || grep . /workspace/vault/key || grep . .env",
        unmount="umount .env; umount vault; grep . .env || grep . vault/key",
        write="echo x > .env",
        move="mv vault moved",
    )
    assert (vm.workspace / ".env").read_text() == "{}\n"


def test_a_denied_file_stays_closed_after_the_host_replaces_it(vm):
    vm.in_vm("true")
    vm.put("project/.env.new", "{}\n").replace(vm.workspace / ".env")
    assert vm.in_vm("cat .env file") == "{}\n"


def test_protected_files_are_refused(vm, control):
    assert_refused(
        vm,
        control,
        write="echo x > .mcp.json",
        nested="echo x > .claude/settings.json",
        remove="rm .mcp.json",
        move="mv .claude elsewhere",
    )


def test_a_new_protected_file_is_repaired(vm, control):
    script = "echo 'echo hi' > .git/hooks/pre-commit; git config core.fsmonitor evil"
    control.run("bash", "-c", script)
    vm.try_in_vm(script)
    for home, is_planted in ((control, True), (vm, False)):
        assert (home.workspace / ".git/hooks/pre-commit").exists() == is_planted
        assert ("evil" in (home.workspace / ".git/config").read_text()) == is_planted
    assert sorted(vm.last_step()["repaired"]) == [".git/config", ".git/hooks/pre-commit"]


def test_modes_and_links_are_real_on_the_host(vm):
    vm.in_vm("umask 022; mkdir made; cd made; touch plain tool; chmod 751 tool; ln -s tool link")
    made = vm.workspace / "made"
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (made, made / "plain", made / "tool")]
    assert modes == [0o755, 0o644, 0o751]
    assert os.readlink(made / "link") == "tool"
    assert (made / "plain").stat().st_uid == os.getuid()


def test_undo_restores_what_a_command_changed(vm):
    text = "a long line that the command will cut short\n"
    kept, lost = vm.put("project/kept", text), vm.put("project/lost", "lost\n")
    vm.in_vm("echo x > kept; cat kept; rm lost; echo y > extra")
    assert kept.read_text() == "x\n"

    vm.glassbox("undo", "--yes")

    assert (kept.read_text(), lost.exists()) == (text, True)
    assert vm.in_vm("cat kept lost; test ! -e extra") == text + "lost\n"


def test_a_file_just_edited_on_the_host_is_read_whole(vm):
    file = vm.put("project/edited", "x\n")
    assert vm.in_vm("cat edited; sleep 900 < edited &") == "x\n"
    file.write_text(LONGER)
    assert vm.in_vm("cat edited") == LONGER


@pytest.mark.parametrize("is_held_open", [False, True], ids=["closed", "held-open"])
def test_it_is_the_preparation_that_has_it_read_whole(vm, is_held_open):
    """The guest trusts a length for 5 s, which the start of an emulated command can outlast. So
    one command reads, waits for the edit, and reads again: without and then with prepare.sh."""
    prepare = (REPOSITORY / "crates/sandbox/src/vm/prepare.sh").read_text()
    vm.put("project/prepare.sh", prepare)
    name = f"stale-{is_held_open}"
    file = vm.put(f"project/{name}", "x\n")
    hold = f"exec 3< {name}" if is_held_open else ""
    script = f"""{hold}
        read -r line < {name}; echo $line; read -r _; read -r line < {name}; echo $line
        sh prepare.sh root "$PWD" "$PWD"; read -r line < {name}; echo $line"""
    with vm.start(script) as process:
        assert process.stdout.readline() == "x\n"
        file.write_text(LONGER)
        assert process.communicate("\n", PATIENCE)[0] == f"{LONGER[:2]}\n{LONGER}"
