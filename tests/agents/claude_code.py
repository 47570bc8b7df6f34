"""The real Claude Code, offline, with a dummy key and a sealed home."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from scripted_model import Json, Script
from sealed_home import SealedHome, find_program, unavailable

RUN_OFFLINE = Path(__file__).with_name("run_offline.py")
# The pid namespace ends whatever the client leaves running.
ISOLATE = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]


def tool_call(name: str, **arguments: object) -> Json:
    return {"name": name, "input": arguments}


class ClaudeCode:
    def __init__(self, home: SealedHome) -> None:
        self.home = home
        self.binary = find_program("CLAUDE_BIN", "claude")
        if not shutil.which("unshare") or subprocess.call([*ISOLATE, "true"]) != 0:
            unavailable("cannot create user, network and pid namespaces")
        home.environment |= {
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_TMPDIR": home.environment["TMPDIR"],
            "DISABLE_AUTOUPDATER": "1",
        }
        self.settings_file = home.home / ".claude/settings.json"

    def install_hooks(self, **other_settings: object) -> None:
        hooks = json.loads(self.home.glassbox("hook", "claude-code", "--print-config"))
        self.settings_file.parent.mkdir(exist_ok=True)
        self.settings_file.write_text(json.dumps(hooks | other_settings))

    def run(self, script: Script, *, through_glassbox: bool = False) -> None:
        """Gives the client the script's first prompt, and waits for the session to end."""
        launcher = [self.home.binary, "--"] if through_glassbox else []
        client = [self.binary, "-p", next(iter(script)), "--permission-mode", "default"]
        client += ["--allowedTools", "Agent,Bash,Edit,Read,Write"]
        offline = [*ISOLATE, sys.executable, "-B", RUN_OFFLINE]
        self.home.run(*offline, *launcher, *client, stdin=json.dumps(script))
