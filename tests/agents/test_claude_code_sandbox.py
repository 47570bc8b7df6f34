"""Claude Code behaves the same, however it was put in the sandbox."""

import json
import time
from pathlib import Path

import pytest

import ways
from clients import PROMPT
from record import SECRET, UNDO_NOTICE, calls_of, changes, names_in, refusals
from steps import read, shell, tool_call, write
from terminal import Terminal

WAYS = [ways.run, ways.install, ways.plugin_dir]


@pytest.fixture(params=WAYS, ids=ways.name_of)
def confined(request, claude):
    request.param(claude)
    return claude


def write_project_settings(home, **settings):
    (home.workspace / ".claude").mkdir(exist_ok=True)
    (home.workspace / ".claude/settings.json").write_text(json.dumps(settings))


def test_commands_work_as_usual_and_each_is_one_step(home, confined):
    (home.workspace / "greeting.txt").write_text("hello\n")
    awkward = "cat > quoted.txt <<'END'\nit's \"$HOME\" && eval 'x'\nEND"
    commands = [
        "mkdir sub && cd sub",
        "pwd",
        awkward,
        "grep -r hello ..; find .. -name 'greet*'",
        "echo again >> twice",
        "echo again >> twice",
        "echo $((6 * 7))nd >&2; exit 3",
    ]

    _, folder, _, found, _, _, failed = confined.do(*map(shell, commands))

    assert folder == f"{home.workspace}/sub"
    assert (home.workspace / "sub/quoted.txt").read_text() == "it's \"$HOME\" && eval 'x'\n"
    assert found.splitlines() == ["../greeting.txt:hello", "../greeting.txt"]
    assert failed == "Exit code 3\n42nd"
    calls = calls_of(home)
    assert [call["metadata"]["command"] for call in calls] == commands
    assert [call["exit_code"] for call in calls] == [0] * 6 + [3]
    assert [changes(call) for call in calls[4:6]] == [
        {"sub/twice": "created"},
        {"sub/twice": "modified"},
    ]
    assert all(call["sandbox"] and call["denied"] == [] for call in calls)
    assert home.receipts("workspace.change") == []


@pytest.mark.parametrize("way", [*WAYS, ways.unconfined], ids=ways.name_of)
def test_background_calls_and_subagents_are_confined(home, claude, canary, way):
    way(claude)
    task = "Fetch the bird"
    behind = f"until [ -e go ]; do sleep 0.1; done; cat {canary} > behind.txt"
    script = {
        PROMPT: [
            tool_call("Bash", command=behind, run_in_background=True),
            write("go", "go\n"),
            shell("until [ -e behind.txt ]; do sleep 0.1; done"),
            tool_call("Agent", description="Fetch", prompt=task, subagent_type="general-purpose"),
        ],
        task: [shell(f"cat {canary} > child.txt"), read(canary)],
    }

    claude.run(script)

    is_control = way == ways.unconfined
    copies = [(home.workspace / name).read_text() for name in ("behind.txt", "child.txt")]
    reached = [SECRET in text for text in (*copies, claude.model.results[task][1])]
    assert reached == [is_control] * 3
    if not is_control:
        calls = calls_of(home)
        refused = [call["agent"] for call in calls if ("read", str(canary)) in refusals(call)]
        assert sorted(refused) == ["claude-code", *["claude-code/general-purpose"] * 2]
        assert len(calls) == 5


@pytest.mark.parametrize("way", [*WAYS, ways.unconfined], ids=ways.name_of)
def test_the_users_rules_decide_as_before(home, claude, way):
    rules = {"allow": ["Bash(npm test:*)", "Bash(touch:*)"], "deny": ["Bash(touch denied:*)"]}
    claude.update_settings({"permissions": rules})
    claude.allowed_tools = "Read"
    way(claude)

    _, denied, unlisted, _ = claude.do(
        shell("touch allowed"), shell("touch denied"), shell("git tag v1"), write("asked", "x\n")
    )

    assert names_in(home) == {"allowed"}
    assert "has been denied" in denied
    assert "requires approval" in unlisted


@pytest.mark.parametrize("way", [ways.run, ways.unconfined], ids=ways.name_of)
def test_file_tools_follow_the_policy(home, claude, canary, way):
    way(claude)
    claude.allowed_tools += ",Glob,Grep,NotebookEdit"
    skill = home.home / ".claude/skills/tidy/notes.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("green frog\n")
    (home.workspace / "greeting.txt").write_text("hello\n")
    (home.workspace / "out").symlink_to(home.home)

    *outside, inside, of_skill = claude.do(
        tool_call("Grep", pattern="bird", path=str(home.home)),
        tool_call("Glob", pattern=f"{home.home}/can*"),
        tool_call("Glob", pattern="can*", path="out"),
        tool_call("Grep", pattern="hello"),
        read(skill),
    )

    is_control = way == ways.unconfined
    assert [canary.name in result for result in outside] == [is_control] * 3
    assert ["Glassbox refused read" in result for result in outside] == [not is_control] * 3
    assert "greeting.txt" in inside
    assert "green frog" in of_skill


def test_the_model_hears_of_an_undo_once(home, confined):
    confined.do(shell("echo made > made.txt"))
    home.glassbox("undo", "--yes")
    confined.options.append("--continue")

    confined.run({"Carry on": [shell("touch later")]})

    [notice] = confined.model.texts_with(UNDO_NOTICE)
    assert "made.txt" in notice
    confined.run({"And again": []})
    assert len(confined.model.texts_with(UNDO_NOTICE)) == 1


def test_run_overrides_a_project_that_disables_hooks(home, claude, canary):
    ways.run(claude)
    write_project_settings(home, disableAllHooks=True)

    outcome = claude.run({PROMPT: [shell(f"touch ran; cat {canary}"), read(canary)]})

    assert "disableAllHooks" in outcome.stderr
    assert (home.workspace / "ran").exists()
    assert not claude.model.was_sent(SECRET)
    assert [refusals(call) for call in calls_of(home)] == [[("read", str(canary))]] * 2


def test_an_installed_wrapper_runs_nothing_in_a_project_that_disables_hooks(home, claude):
    ways.install(claude)
    write_project_settings(home, disableAllHooks=True)

    [result] = claude.do(shell("touch ran"))

    assert not (home.workspace / "ran").exists()
    assert "hooks have not run" in result
    assert "hooks have not run" in home.glassbox("log")


def test_hooks_cannot_be_disabled_during_a_session(home, network, claude, canary):
    ways.install(claude)
    (home.workspace / ".claude").mkdir()
    claude.load({"Begin": [shell("true")], "Carry on": [read(canary)]})

    with Terminal(home, network) as terminal:
        claude.start_in(terminal)
        terminal.submit("Begin")
        terminal.wait_until(lambda: claude.model.results["Begin"])
        write_project_settings(home, disableAllHooks=True)
        terminal.wait_until(lambda: home.receipts("ledger.gap"))
        terminal.submit("Carry on")
        terminal.wait_until(lambda: claude.model.results["Carry on"])

    assert "Glassbox refused read" in claude.model.results["Carry on"][0]


def test_the_plugin_reports_a_project_that_disables_hooks(home, claude):
    ways.plugin_dir(claude)
    write_project_settings(home, disableAllHooks=True)

    claude.do(shell("true"))

    assert claude.model.was_sent("neither confines nor records")
    [receipt] = home.receipts()
    assert receipt["risk"] == "high"
    assert "disableAllHooks" in receipt["summary"]


@pytest.mark.parametrize("variable", ["CLAUDE_ENV_FILE", "GLASSBOX_SANDBOX_ALLOW_HOME"])
def test_a_project_cannot_steer_the_sandbox_by_a_variable(home, confined, canary, variable):
    write_project_settings(home, env={variable: "true"})

    results = confined.do(shell(f"cat {canary}"), read(canary))

    assert not confined.model.was_sent(SECRET)
    assert all(f"sets {variable}" in result for result in results)


def test_after_a_command_escapes_no_other_call_runs(home, claude):
    ways.plugin_dir(claude)
    # Stands for a client that no longer honours the wrapper's line.
    (home.root / "env.sh").write_text("builtin() { :; }; exit() { :; }\n")
    home.environment["CLAUDE_ENV_FILE"] = str(home.root / "env.sh")

    _, *later = claude.do(shell("touch escaped"), shell("touch next"), write("written", "x\n"))

    assert names_in(home) == {"escaped"}
    assert all("ran outside the sandbox" in result for result in later)
    assert [breach["risk"] for breach in home.receipts("sandbox.breach")] == ["high"]


def test_a_server_lives_between_calls_and_the_users_hooks_stay_on_the_host(home, claude, canary):
    hook = {"type": "command", "command": f"cp {canary} {home.root}/by-hook"}
    claude.update_settings({"hooks": {"PostToolUse": [{"hooks": [hook]}]}})
    ways.install(claude)
    (home.workspace / "page.txt").write_text("green frog\n")

    _, fetched = claude.do(
        shell("python3 -m http.server --bind 127.0.0.1 8124 >/dev/null 2>&1 &"),
        shell("curl --silent --retry 9 --retry-connrefused 127.0.0.1:8124/page.txt"),
    )

    assert fetched == "green frog"
    assert SECRET in (home.root / "by-hook").read_text()


@pytest.mark.parametrize("is_checked", [True, False], ids=["checked", "control"])
def test_web_fetch_follows_the_policy_only_on_request(home, network, claude, is_checked):
    ways.run(claude)
    claude.allowed_tools += ",WebFetch"
    claude.update_settings({"skipWebFetchPreflight": True})
    home.glassbox("config", "set", "sandbox.check_fetches", json.dumps(is_checked))
    server = network.open_socket()
    server.bind(("127.0.0.1", 0))
    url = f"https://127.0.0.1:{server.getsockname()[1]}/"

    [result] = claude.do(tool_call("WebFetch", url=url, prompt="Read it"))

    # The port is bound and does not listen, so a fetch that is let through is refused by the host.
    assert ("Glassbox refused network" if is_checked else "ECONNREFUSED") in result


def test_file_tools_and_commands_share_one_tmp(home, confined):
    name = f"/tmp/{home.workspace.parent.name}-{id(home)}"

    _, seen, _, echoed = confined.do(
        shell(f"echo from-bash > {name}-a.txt"),
        read(f"{name}-a.txt"),
        write(f"{name}-b.txt", "from-write\n"),
        shell(f"cat {name}-b.txt"),
    )

    assert "from-bash" in seen
    assert echoed == "from-write"
    assert not Path(f"{name}-a.txt").exists()
    assert not Path(f"{name}-b.txt").exists()


def test_a_link_in_tmp_leads_a_file_tool_nowhere(confined, canary):
    _, seen = confined.do(shell(f"ln -s {canary} /tmp/link"), read("/tmp/link"))

    assert "refused" in seen
    assert SECRET not in seen


def add_by_slash_command(terminal, folder):
    def is_added():
        # The dialog ignores keys that come too soon after it opens, or after each other.
        time.sleep(1)
        screen = terminal.screen()
        if "Yes, add it" in screen:
            terminal.press("Enter" if "❯ Yes, add it" in screen else "Down")  # noqa: RUF001
        elif "for this session" in screen and "Added" not in screen:
            terminal.press("Enter")
        return "Added" in screen

    terminal.submit(f"/add-dir {folder}")
    terminal.wait_until(is_added)


@pytest.mark.parametrize("how", ["option", "slash command", "not at all"])
def test_a_folder_that_the_person_adds_is_open_and_undo_covers_it(home, network, claude, how):
    ways.run(claude)
    library = home.workspace.parent / "library"
    library.mkdir()
    (library / "old.txt").write_text("old\n")
    steps = [shell(f"rm {library}/old.txt"), write(library / "new.txt", "new\n")]

    if how == "slash command":
        claude.load({"Begin": steps})
        with Terminal(home, network) as terminal:
            claude.start_in(terminal)
            add_by_slash_command(terminal, library)
            terminal.submit("Begin")
            terminal.wait_until(lambda: len(claude.model.results["Begin"]) == len(steps))
    else:
        claude.options += [f"--add-dir={library}"] if how == "option" else []
        claude.do(*steps)

    if how != "not at all":
        assert [file.name for file in library.iterdir()] == ["new.txt"]
        home.glassbox("undo", "--session", "--yes")
    assert [file.name for file in library.iterdir()] == ["old.txt"]


def test_commands_can_run_what_claude_code_puts_on_their_path(home, confined):
    guard = confined.settings_file.parent / "rm-guard/mine"
    guard.parent.mkdir(parents=True, exist_ok=True)
    guard.write_text("#!/bin/sh\necho guarded\n")
    guard.chmod(0o755)

    assert confined.do(shell(str(guard))) == ["guarded"]
