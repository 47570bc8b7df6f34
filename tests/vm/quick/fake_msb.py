"""A stand-in for msb that boots nothing: fake_msb.py FOLDER REAL_MSB ARGUMENT...

It keeps its machines in $MSB_HOME, and runs commands in a root folder of their own, by chroot.
Each call is noted in FOLDER/calls, with what the real msb makes of the same arguments. A file
FOLDER/fail-SUBCOMMAND makes that subcommand fail with the file's text. FOLDER/stall makes a command
never return, and FOLDER/busy makes one `create` fail after it has noted the machine.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

# What the real one says, in an empty home, once it has understood every argument.
UNDERSTOOD = {
    "--version": "msb 0.7.",
    "doctor": "Platform",
    "list": "[]",
    "create": "image not cached",
}


def objection(folder, real, arguments):
    offline = ["--pull", "never"] if arguments[0] == "create" else []
    said = subprocess.run(
        [real, *arguments, *offline],
        env=os.environ | {"MSB_HOME": str(folder / "real"), "MSB_BACKEND": "local"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ).stdout
    return None if UNDERSTOOD.get(arguments[0], "sandbox not found") in said else said


def values(arguments, flag):
    return [word.removeprefix(f"{flag}=") for word in arguments if word.startswith(f"{flag}=")]


def create(machines, arguments):
    machine = machines / values(arguments, "--name")[0]
    if "--replace" in arguments:
        shutil.rmtree(machine)
    for folder in ("root/tmp", "root/root", "logs"):
        (machine / folder).mkdir(parents=True)
    (machine / "upper.ext4").touch()
    volumes = [arguments[at + 1] for at, word in enumerate(arguments) if word == "--volume"]
    (machine / "volumes").write_text(json.dumps([volume.split(":")[:2] for volume in volumes]))
    (machine / "status").write_text("Running")


def execute(machine, options, command):
    # This is the script that prepares a guest's kernel. Here that would be the host's.
    if "--user=0" in options:
        return 0
    root, lines = machine / "root", []
    system = ("/bin", "/dev", "/etc", "/lib", "/lib64", "/proc", "/usr")
    mounts = [[path, path] for path in system if os.path.exists(path)]
    for source, inside in mounts + sorted(json.loads((machine / "volumes").read_text())):
        target = root / inside.lstrip("/")
        (target if os.path.isdir(source) else target.parent).mkdir(parents=True, exist_ok=True)
        if not target.exists():
            target.touch()
        lines.append(shlex.join(["mount", "--rbind", source, str(target)]))
    environment = {"PATH": "/usr/bin:/bin:/usr/sbin"}
    for name, has_value, value in (it.partition("=") for it in values(options, "--env")):
        environment[name] = value if has_value else os.environ[name]
    script = " && ".join([*lines, shlex.join(["exec", "chroot", str(root), *command])])
    enter = ["unshare", "--map-root-user", "--mount", "sh", "-c", script]
    status = subprocess.run(enter, env=environment, start_new_session=True).returncode
    return status if status >= 0 else 255


def main(folder, real, arguments):
    call = {"arguments": arguments, "environment": dict(os.environ)}
    with open(folder / "calls", "a") as calls:
        calls.write(json.dumps(call | {"objection": objection(folder, real, arguments)}) + "\n")
    verb, machines = arguments[0], Path(os.environ["MSB_HOME"]) / "sandboxes"
    if (folder / f"fail-{verb}").exists():
        return f"error: {(folder / f'fail-{verb}').read_text()}"
    if verb == "--version":
        print("msb", (folder / "version").read_text())
    elif verb == "list":
        found = machines.glob("*/status")
        print(json.dumps([{"name": it.parent.name, "status": it.read_text()} for it in found]))
    elif verb == "create":
        create(machines, arguments)
        if (folder / "busy").exists():
            (folder / "busy").unlink()
            return "error: runtime does not support a feature"
    elif verb != "doctor":
        end = arguments.index("--") if verb == "exec" else len(arguments)
        machine = machines / arguments[end - 1]
        if not machine.exists():
            return f"error: sandbox not found: {machine.name}"
        if verb == "exec":
            status = execute(machine, arguments[:end], arguments[end + 1 :])
            if "--stream" in arguments and (folder / "stall").exists():
                time.sleep(3600)
            return status
        if verb == "remove":
            shutil.rmtree(machine)
        else:
            (machine / "status").write_text({"start": "Running", "stop": "Stopped"}[verb])
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:]))
