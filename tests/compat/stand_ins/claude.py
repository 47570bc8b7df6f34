"""Starts a session and runs its last argument as Claude Code would, with only `--settings FILE`."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

settings = json.loads(Path(sys.argv[sys.argv.index("--settings") + 1]).read_text())
os.environ |= settings.get("env", {}) | {"CLAUDE_CODE_SESSION_ID": "S"}


def report(event, **fields):
    payload = json.dumps({"hook_event_name": event, "session_id": "S", "cwd": os.getcwd()} | fields)
    for hook in (hook for group in settings["hooks"][event] for hook in group["hooks"]):
        words = (
            [hook["command"], *hook["args"]] if "args" in hook else ["sh", "-c", hook["command"]]
        )
        reply = subprocess.run(words, input=payload, text=True, stdout=subprocess.PIPE).stdout
        if '"deny"' in reply:
            sys.exit(reply)


report("SessionStart")
if "--init-only" not in sys.argv:
    call = {"tool_name": "Bash", "tool_use_id": "1", "tool_input": {"command": sys.argv[-1]}}
    report("PreToolUse", **call)
    file = os.environ.get("CLAUDE_ENV_FILE")
    script = f"{Path(file).read_text() if file else ''}\n: && eval {shlex.quote(sys.argv[-1])}"
    last_folder = Path(os.environ["TMPDIR"], "claude-1-cwd")
    subprocess.run(["bash", "-c", f"{script} < /dev/null && pwd -P >| {last_folder}"])
    report("PostToolUse", **call)
    report("SessionEnd")
