"""Runs a command beside the scripted model: run_offline.py COMMAND [ARG...] < SCRIPT.json

Start it in a new network namespace. It refuses any that has more than loopback, so that a real
client can reach nothing but the script.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading

from scripted_model import ScriptedModel


def main() -> int:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("refusing to run: this network namespace has more than loopback")
    ip = shutil.which("ip", path="/usr/sbin:/sbin:/usr/bin:/bin") or "ip"
    subprocess.run([ip, "link", "set", "lo", "up"], check=True)

    model = ScriptedModel(json.load(sys.stdin))
    threading.Thread(target=model.serve_forever, daemon=True).start()
    environment = {**os.environ, "ANTHROPIC_BASE_URL": model.url}
    status = subprocess.call(sys.argv[1:], env=environment, stdin=subprocess.DEVNULL)
    if status == 0 and any(model.remaining.values()):
        sys.exit(f"the client never asked for these calls: {model.remaining}")
    return status


if __name__ == "__main__":
    sys.exit(main())
