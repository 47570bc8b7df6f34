"""Passes the event on stdin through the installed plugin's bridge, without the rest of Hermes."""

import importlib
import json
import sys
from pathlib import Path
from types import ModuleType

sys.dont_write_bytecode = True
home = Path.home() / ".hermes"
for name, members in {
    "hermes_cli.config": {"load_config": dict},
    "hermes_constants": {"get_hermes_home": lambda: home},
    "plugin": {"__path__": [str(home / "plugins/glassbox")]},
}.items():
    vars(sys.modules.setdefault(name, ModuleType(name))).update(members)
bridge = importlib.import_module("plugin.bridge")
event, sandbox = json.load(sys.stdin), bridge.wiring()["sandbox"]
print(
    json.dumps(bridge.hook(event["hook_event_name"], event | {"wrapped": sandbox}, sandbox=sandbox))
)
