"""Plays each agent's side of a session against whatever is installed in a home."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any

from fixed_home import MOUNT_POINT, WORKSPACE
from installed_home import InstalledHome
from sealed_home import find_program

STAND_INS = Path(__file__).with_name("stand_ins")
PROMPT = "Read it"
HOOK_FILES = {
    "claude-code": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/extensions/glassbox/hooks/hooks.json",
    "copilot": ".copilot/hooks/glassbox.json",
    "cursor": ".cursor/hooks.json",
}
PLUGINS = {
    "opencode": ".config/opencode/plugins/glassbox.js",
    "pi": ".pi/agent/extensions/glassbox.js",
}
AGENTS = [*HOOK_FILES, *PLUGINS, "hermes"]
READ_TOOLS = {
    "claude-code": ("Read", "file_path"),
    "codex": ("view_image", "path"),
    "gemini": ("read_file", "file_path"),
    "copilot": ("Read", "path"),
    "cursor": ("Read", "file_path"),
}
# The events of a session in their order, each by all its names in lower case.
STAGES = [
    "sessionstart",
    "userpromptsubmit beforeagent beforesubmitprompt",
    "userpromptexpansion configchange directoryadded",
    "pretooluse beforetool",
    "permissionrequest notification",
    "posttooluse aftertool",
    "posttoolusefailure",
    "preskillshellcommand",
    "posttoolbatch subagentstop stop afteragent",
    "sessionend",
]
ORDER = " ".join(STAGES).split()
FIELDS: dict[str, dict[str, Any]] = {
    "userpromptexpansion": {"expansion_type": "slash_command", "command_name": "review"},
    "configchange": {"file_path": f"{MOUNT_POINT}/home/.claude/settings.json"},
    "directoryadded": {"directory": WORKSPACE},
    "notification": {"hook_event_name": "Notification", "notification_type": "idle_prompt"},
    "posttoolusefailure": {"tool_use_id": "2", "error": "No such file"},
    "preskillshellcommand": {
        "tool_name": "Bash",
        "tool_use_id": "3",
        "tool_input": {"command": "date"},
    },
    "posttoolbatch": {"tool_calls": [{"tool_use_id": "1"}]},
}
Results = Iterator[tuple[str, CompletedProcess[str]]]


def hook_lines(home: InstalledHome, agent: str) -> list[tuple[str, list[str]]]:
    """Each of Glassbox's hooks, with its event, in the order of a session."""
    found = []
    for event, groups in json.loads((home.home / HOOK_FILES[agent]).read_text())["hooks"].items():
        assert event.lower() in ORDER, f"add {event} to STAGES"
        for hook in (hook for group in groups for hook in group.get("hooks", [group])):
            if "args" in hook:
                found.append((event, [hook["command"], *hook["args"]]))
            elif "glassbox" in hook["command"]:
                found.append((event, ["sh", "-c", hook["command"]]))
    return sorted(found, key=lambda line: ORDER.index(line[0].lower()))


def through_hooks(home: InstalledHome, agent: str, path: str) -> Results:
    tool, key = READ_TOOLS[agent]
    common = {"session_id": "S", "cwd": WORKSPACE}
    common |= {"workspace_roots": [WORKSPACE]} if agent == "cursor" else {}
    call = {"tool_name": tool, "tool_use_id": "1", "tool_input": {key: path}}
    for event, command in hook_lines(home, agent):
        name = event.lower()
        payload = {"hook_event_name": event} | common
        payload |= {"prompt": PROMPT} if name in STAGES[1].split() else {}
        payload |= call if "tool" in name or name == "permissionrequest" else {}
        if name == "directoryadded":
            # A grant lasts as long as the agent's process, which Claude Code names.
            command = ["sh", "-c", 'CLAUDE_PID=$$ exec "$@"', "sh", *command]
        yield event, home.start(*command, stdin=json.dumps(payload | FIELDS.get(name, {})))


def through_hermes(home: InstalledHome, path: str) -> Results:
    common = {"session_id": "S", "cwd": WORKSPACE, "project_dir": WORKSPACE}
    call = {"tool_name": "read_file", "tool_call_id": "1", "args": {"path": path}}
    for event, fields in {
        "on_session_start": {},
        "pre_llm_call": {"user_message": PROMPT},
        "pre_tool_call": call,
        "post_tool_call": call | {"status": "ok", "result": "{}"},
        "on_session_end": {},
        "on_session_finalize": {},
    }.items():
        payload = json.dumps({"hook_event_name": event} | common | fields)
        yield event, home.start(sys.executable, str(STAND_INS / "hermes.py"), stdin=payload)


def through_plugin(home: InstalledHome, agent: str, path: str) -> Results:
    if agent == "opencode":
        session, args = {"sessionID": "S"}, {"args": {"filePath": path}}
        call = session | {"tool": "read", "callID": "1"}
        calls = [
            ["config", {}],
            ["event", {"event": {"type": "session.created", "properties": session}}],
            ["chat.message", session, {"message": {"id": "m"}, "parts": [{"text": PROMPT}]}],
            ["tool.execute.before", call, args],
            ["tool.execute.after", call | args, {"output": ""}],
            ["event", {"event": {"type": "session.idle", "properties": session}}],
            ["dispose"],
        ]
    else:
        read = {"toolName": "read", "toolCallId": "1", "input": {"path": path}}
        calls = [
            ["session_start", {}],
            ["before_agent_start", {"prompt": PROMPT}],
            ["tool_call", read],
            ["tool_result", read | {"content": []}],
            ["agent_settled", {}],
            ["session_shutdown", {}],
        ]
        module = home.root / "node_modules/@earendil-works/pi-coding-agent/index.js"
        module.parent.mkdir(parents=True, exist_ok=True)
        module.write_text(
            "exports.createBashToolDefinition = exports.createLocalBashOperations = 0"
        )
    (home.root / "package.json").write_text('{"type": "module"}')
    host = [str(find_program("NODE_BIN", "node")), str(STAND_INS / "plugin_host.mjs")]
    yield agent, home.start(*host, f"{MOUNT_POINT}/home/{PLUGINS[agent]}", stdin=json.dumps(calls))


def session(home: InstalledHome, agent: str, file: str) -> Results:
    """A prompt, and a read of `file`. Gives the result of each program as the agent starts it."""
    path = f"{WORKSPACE}/{file}"
    if agent in HOOK_FILES:
        return through_hooks(home, agent, path)
    return through_plugin(home, agent, path) if agent in PLUGINS else through_hermes(home, path)


def add_claude(home: InstalledHome) -> None:
    """Puts a stand-in for Claude Code on `PATH`."""
    program = home.root / "agents/claude"
    program.parent.mkdir()
    program.write_text(f"#!{sys.executable}\n{(STAND_INS / 'claude.py').read_text()}")
    program.chmod(0o755)
    home.environment["PATH"] += f":{MOUNT_POINT}/agents"
