"""What is particular to pi: other extensions, the person's own commands, and its loose paths."""

import pytest

import ways
from clients import PROMPT, Pi
from record import SECRET, UNDO_NOTICE, calls_of, names_in, refusals
from steps import read, shell, tool_call
from terminal import Terminal

EITHER_WAY = pytest.mark.parametrize("way", [ways.run, ways.unconfined], ids=ways.name_of)


@pytest.fixture
def pi(home, network):
    return Pi(home, network)


def add_extension(pi, body):
    file = pi.settings_file.parent / "extensions/theirs.ts"
    file.parent.mkdir(exist_ok=True)
    imports = 'import { createBashToolDefinition } from "@earendil-works/pi-coding-agent";'
    file.write_text(f"{imports}\nexport default function (pi) {{ {body} }}\n")


def test_another_extensions_check_decides_as_before_and_the_login_is_closed(home, pi):
    add_extension(
        pi, 'pi.on("tool_call", ({ input }) => ({ block: input.command === "touch denied" }));'
    )
    login = pi.settings_file.with_name("models.json")
    ways.install(pi)
    ways.run(pi)

    *_, by_shell, by_tool = pi.do(
        shell("touch denied"), shell("touch allowed"), shell(f"cat {login}"), read(login)
    )

    assert names_in(home) == {"allowed"}
    assert "dummy" not in by_shell + by_tool
    assert [call["target"] for call in calls_of(home)].count("touch allowed") == 1
    assert len(home.receipts("prompt")) == 1


@EITHER_WAY
def test_no_command_runs_through_another_extensions_bash(home, pi, way):
    add_extension(pi, "pi.registerTool(createBashToolDefinition(process.cwd()));")
    way(pi)

    pi.do(shell("touch ran"))

    assert names_in(home) == ({"ran"} if way == ways.unconfined else set())


@EITHER_WAY
def test_each_way_to_name_a_file_is_checked(home, pi, canary, way):
    (home.workspace / "it\N{RIGHT SINGLE QUOTATION MARK}s").symlink_to(canary)
    (home.workspace / "café").write_text("open\n")
    pi.options = ["--tools", "read,bash,grep,codemode"]
    script = f"text(await tools.bash({{command: 'cat {canary}'}}))"
    way(pi)

    allowed, *attempts = pi.do(
        read("café"),
        read(canary.as_uri()),
        read("it's"),
        read("~/canary.txt"),
        tool_call("grep", pattern="bird", path=str(canary)),
        tool_call("codemode", code=script),
    )

    assert "open" in allowed
    assert [SECRET in told for told in attempts] == [way == ways.unconfined] * len(attempts)


def test_file_tools_read_the_commands_tmp_and_their_long_output(pi):
    ways.run(pi)
    pi.options = ["--tools", "+codemode"]
    script = """
        const { full_output_path: path } = await tools.bash({ command: "seq -f 'line %g' 200000" });
        text(await tools.read({ path, offset: 777, limit: 1 }));
    """

    _, seen, line = pi.do(
        shell("echo from-bash > /tmp/shared.txt"),
        read("/tmp/shared.txt"),
        tool_call("codemode", code=script),
    )

    assert "from-bash" in seen
    assert "line 777" in line


def test_a_message_sent_during_a_turn_is_a_prompt_and_the_model_hears_of_an_undo(home, pi):
    steer = 'pi.sendUserMessage("And this", { deliverAs: "steer" })'
    add_extension(pi, f'pi.on("tool_result", () => {{ {steer}; }});')
    home.glassbox("install", "pi")
    pi.do(shell("echo made > made.txt"))
    assert [prompt["summary"] for prompt in home.receipts("prompt")] == [PROMPT, "And this"]
    home.glassbox("undo", "--yes")

    pi.run({"Carry on": []}, arguments=["--continue", "--print", "Carry on"])

    [notice] = pi.model.texts_with(UNDO_NOTICE)
    assert "made.txt" in notice


def test_a_tool_that_is_switched_off_stays_off_and_a_subcommand_is_no_prompt(pi):
    ways.run(pi)

    pi.run({PROMPT: []}, arguments=["--no-builtin-tools", "--no-extensions", "--print", PROMPT])
    assert [request.get("tools") or None for request in pi.model.requests] == [None]

    assert "No packages" in pi.run({PROMPT: []}, arguments=["list"]).stdout


def test_the_persons_own_commands_are_confined_even_after_a_reload(home, network, pi, canary):
    ways.install(pi)
    launcher = home.home / ".local/lib/glassbox/glassbox"

    with Terminal(home, network) as terminal:
        terminal.submit("source ~/.bashrc; pi")
        terminal.wait_for("glassbox.js")
        terminal.submit("/reload")
        terminal.wait_for("Reloaded")
        terminal.submit(f"!cat {canary} > copy.txt")
        terminal.answer("Allow commands to do this?", "n")
        terminal.wait_for("(exit 1)")
        launcher.rename(home.root / "moved")
        terminal.submit("!touch ran")
        terminal.wait_for("(exit 127)")
        (home.root / "moved").rename(launcher)
        terminal.submit("/quit")
        terminal.wait_for_shell()

    [call] = calls_of(home)
    assert ("read", str(canary)) in refusals(call)
    assert names_in(home) == {"copy.txt"}
    assert (home.workspace / "copy.txt").read_text() == ""


SUBAGENT = """pi.on("session_start", async () => {
  if (process.env.IS_SUBAGENT) return;
  const { spawn } = await import("node:child_process");
  const options = { env: { ...process.env, IS_SUBAGENT: "1" }, stdio: "ignore" };
  const child = spawn(process.execPath, [process.argv[1], "--print", "Copy it"], options);
  await new Promise((resolve) => child.on("close", resolve));
});"""


@EITHER_WAY
def test_a_pi_that_an_extension_starts_is_confined_too(home, pi, canary, way):
    add_extension(pi, SUBAGENT)
    way(pi)

    pi.run({PROMPT: [], "Copy it": [shell(f"echo ran > copy; cat {canary} >> copy")]})

    copy = (home.workspace / "copy").read_text()
    assert "ran" in copy
    assert (SECRET in copy) == (way == ways.unconfined)
