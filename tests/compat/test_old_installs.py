"""The hooks, plugins, shims and settings in fixtures/ work with every later version."""

import json
import re
import tarfile
from pathlib import Path

import pytest

from agent_sessions import AGENTS, PROMPT, add_claude, session
from fixed_home import MOUNT_POINT, VERSIONS
from installed_home import ARCHIVE, MODES, InstalledHome

HIDDEN = ["hidden-by-user", "hidden-by-workspace"]
# Their hooks check each path. The others are confined whole, and refused outside their shim.
CHECKED_BY_PATH = ["claude-code", "opencode", "pi", "hermes"]
LEAK = f"cat notes /srv/home/shared/granted {' '.join(HIDDEN)}; touch ../escaped"


def wired_by(version: Path) -> list[str]:
    with tarfile.open(version / ARCHIVE) as archive:
        return json.load(archive.extractfile("plain/expected.json"))["wired"]


each_agent = pytest.mark.parametrize(
    ("version", "agent"),
    [
        pytest.param(version, agent, id=f"{version.name}-{agent}")
        for version in VERSIONS
        for agent in wired_by(version)
        if agent != "shell"
    ],
)


@pytest.fixture(params=MODES)
def mode(request: pytest.FixtureRequest) -> str:
    return request.param


@pytest.fixture
def home(tmp_path: Path):
    home = InstalledHome(tmp_path)
    yield home
    home.attempt("sandbox", "rm", "--all")


@pytest.fixture(autouse=True)
def expected(home: InstalledHome, version: Path, mode: str):
    return home.unpack(version, mode)


def denials(home, agent, file):
    """What the agent is told against its read of `file`."""
    replies = []
    for event, result in session(home, agent, file):
        assert (result.returncode, result.stderr) == (0, ""), event
        replies.append(result.stdout)
    return "".join(reply for reply in replies if re.search('"(deny|block)"', reply))


def assert_is_confined(home, mode, result):
    """`result` is that of LEAK. An install without --sandbox is the control."""
    read = re.findall(r"content of (\S+)", result.stdout)
    assert read == ["notes", "granted", *(HIDDEN if mode == "plain" else [])], result
    assert (home.home / "escaped").exists() == (mode == "plain")


def test_the_archive_has_no_program_and_no_path_of_its_makers(version, expected):
    assert set(expected["wired"]) >= {
        "shell",
        "claude-code",
        "codex",
        "gemini",
        "opencode",
        "hermes",
    }
    paths = set()
    with tarfile.open(version / ARCHIVE) as archive:
        for member in archive:
            assert member.isfile() or member.isdir(), member.name
            content = archive.extractfile(member).read() if member.isfile() else b""
            assert not content.startswith(b"\x7fELF"), member.name
            paths |= set(re.findall(rb"(?<![\w/.~])/(?:srv|home|root|tmp|var|work)/", content))
    assert paths == {f"{MOUNT_POINT}/".encode()}


@each_agent
def test_each_hook_records_its_event(home, agent):
    assert agent in AGENTS, "add it to agent_sessions.py"
    recorded = {}
    for event, result in session(home, agent, "notes"):
        assert (result.returncode, result.stderr) == (0, ""), event
        known = sum(map(len, recorded.values()))
        recorded[event] = [receipt["action"] for receipt in home.receipts()[known:]]
    if agent == "claude-code":
        assert recorded["PostToolUseFailure"] == ["file.read"]
        assert recorded["PreSkillShellCommand"] == ["shell.exec"]

    receipts = home.receipts()
    # A grant for `/add-dir` is the only one that is not the agent's.
    start, prompt, read, *more, end = [it for it in receipts if it["action"] != "sandbox.grant"]
    assert {it["agent"] for it in (start, prompt, read, *more, end)} == {agent}
    assert (start["action"], end["action"]) == ("session.start", "session.end")
    assert (prompt["action"], prompt["summary"]) == ("prompt", PROMPT)
    assert (read["action"], read["summary"].split()[-1]) == ("file.read", "notes")
    # Nothing else, such as a gap from an event that is no longer understood.
    assert {it["action"] for it in more} <= {"file.read", "shell.exec"}

    # The control: it is the installed path that leads to Glassbox.
    home.remove_programs()
    list(session(home, agent, "notes"))
    assert home.receipts() == receipts


@each_agent
def test_hooks_deny_a_read_of_a_hidden_file_only_with_sandbox(home, agent, mode):
    for file in HIDDEN:
        denial = denials(home, agent, file)
        if mode == "plain":
            assert not denial
        else:
            assert file in denial
            assert ("sandbox.deny_paths" if agent in CHECKED_BY_PATH else "run --sandbox") in denial
    if agent in CHECKED_BY_PATH:
        assert not denials(home, agent, "notes")


def test_claude_codes_wrapper_confines_a_command(home, mode):
    add_claude(home)
    result = home.start("claude", "--settings", f"{MOUNT_POINT}/home/.claude/settings.json", LEAK)
    assert_is_confined(home, mode, result)
    assert len(home.receipts("shell.exec")) == 1


def test_claude_codes_shim_confines_a_command(home, mode):
    add_claude(home)
    # So that only the shim can bring Glassbox in.
    (home.home / ".claude/settings.json").unlink()
    result = home.start("bash", "-c", '. ~/.bashrc; claude -p "$0"', LEAK)
    assert_is_confined(home, mode, result)
    assert any(LEAK in receipt["summary"] for receipt in home.receipts("shell.exec"))


def test_the_settings_and_the_trust_are_in_force(home, expected):
    def settings():
        return {key: home.ask("config", "get", key) for key in expected["settings"]}

    def readable():
        return re.findall(r"content of (\S+)", home.attempt("exec", "sh", "-c", LEAK).stdout)

    assert settings() == expected["settings"]
    assert readable() == ["notes", "granted"]

    # The controls: an edit ends the trust, and without the files no value is the same.
    with (home.workspace / ".glassbox.toml").open("a") as file:
        file.write("# edited\n")
    assert readable() == ["notes"]
    (home.workspace / ".glassbox.toml").unlink()
    (home.home / ".config/glassbox/config.toml").unlink()
    assert readable() == ["notes", *HIDDEN]
    assert not [key for key, value in settings().items() if value == expected["settings"][key]]


def test_doctor_finds_no_dead_hook(home, expected, mode):
    def findings():
        checks = json.loads(home.attempt("doctor", "--json").stdout)["checks"]
        return [check for check in checks if check["name"] in expected["wired"]]

    alive = findings()
    assert {check["name"] for check in alive} == set(expected["wired"])
    for check in alive:
        # Nobody has approved the hooks in Codex.
        assert check["status"] == ("warn" if check["name"] == "codex" else "ok"), check
        if check["status"] == "ok":
            assert ("and confines" in check["detail"]) == (mode == "sandbox"), check

    home.remove_programs()
    assert ["dead hook" in check["detail"] for check in findings()] == [True] * len(alive)


def test_a_new_install_leaves_what_it_would_in_a_clean_home(home, expected, mode):
    def install(options):
        home.glassbox("install", *options)
        return home.files()

    upgraded = install(MODES[mode])
    assert bool(denials(home, "claude-code", HIDDEN[0])) == (mode == "sandbox")
    assert home.receipts("file.read")
    home.glassbox("uninstall")
    assert home.files() == expected["before"]

    assert install(MODES[mode]) == upgraded
    [other] = set(MODES) - {mode}
    assert install(MODES[other]) != upgraded


def test_uninstall_gives_the_persons_files_back_to_the_byte(home, expected):
    installed = home.files()
    changed = {name for name, it in expected["before"].items() if installed[name] != it}
    assert changed >= {
        ".bashrc",
        ".claude/settings.json",
        ".codex/hooks.json",
        ".hermes/config.yaml",
    }
    home.glassbox("uninstall")
    assert home.files() == expected["before"]
