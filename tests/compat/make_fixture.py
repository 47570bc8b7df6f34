"""Writes fixtures/VERSION with the binary in $GLASSBOX_BIN. See README.md before running it."""

import argparse
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

sys.path += [str(Path(__file__).parents[1] / suite) for suite in ("interop", "faults")]

from file_tree import tree_of
from fixed_home import KEY_FILE, TAR, WORKSPACE, FixedHome
from installed_home import ARCHIVE, MODES, InstalledHome
from sealed_home import SealedHome

# Its lines differ, so that it is cut into several chunks, and yet it compresses to little.
LARGE_FILE = "for n in $(seq 1500); do printf '%0999d\\n' $n; done > large.txt"
PACK = [*TAR, "--owner=0", "--group=0", "--numeric-owner", "--exclude=master.key"]
# Laid out as no program would write them. An agent's folder also makes `install` wire that agent.
PERSONS_FILES = {
    ".bashrc": "# mine\nalias ll='ls -l'",
    ".zshrc": "setopt autocd\n",
    ".config/fish/config.fish": "set -g fish_greeting\n",
    ".claude/settings.json": '{\r\n\t"env": {"NAME": "café"},\r\n\t"hooks": {"Stop": '
    '[{"hooks": [{"type": "command", "command": "true"}]}]}\r\n}',
    ".codex/hooks.json": '{ "hooks" : {} }\n\n',
    ".cursor/hooks.json": '{"version":1,"hooks":{}}',
    ".hermes/config.yaml": "plugins:\n  enabled:  # mine\n    - other\n",
    ".gemini/settings.json": "{}\n",
    ".config/opencode/opencode.json": "{}\n",
    ".copilot/config.json": "{}\n",
    ".pi/agent/settings.json": "{}\n",
    "project/.glassbox.toml": "# ours\n[undo]\nexclude = ['*.iso']\n",
    "project/notes": "content of notes\n",
    "project/hidden-by-user": "content of hidden-by-user\n",
    "project/hidden-by-workspace": "content of hidden-by-workspace\n",
    "shared/granted": "content of granted\n",
}
SETTINGS = [
    "config set --global undo.max_file_size 3MiB",
    "config add --global sandbox.deny_paths hidden-by-user",
    "config set undo.capture_wait 45",
    "config set sandbox.check_fetches true",
    "config add sandbox.deny_paths hidden-by-workspace",
    "config add --project sandbox.read_paths ~/shared",
    "trust --yes",
]


def work(home: FixedHome) -> dict[int, dict[str, str]]:
    """Returns the workspace as it was before each step whose content is kept."""
    before = {}

    def hook(event: str, **fields: object) -> None:
        payload = {"hook_event_name": event, "session_id": "fixture", "cwd": WORKSPACE}
        home.glassbox("hook", "claude-code", stdin=json.dumps(payload | fields))

    def step(script: str, *options: str) -> int:
        tree = tree_of(home.workspace)
        home.glassbox("exec", *(options or ["--no-sandbox"]), "--", "bash", "-ec", script)
        before[number := home.receipts()[-1]["id"]] = tree
        return number

    home.run("sh", "-c", "echo first > notes.md; echo 'echo hi' > run.sh; mkdir empty")
    del before[step("echo pruned > old.txt", "--no-sandbox", "--agent=forgotten")]

    hook("SessionStart")
    hook("UserPromptSubmit", prompt="Tidy the notes, and keep this long prompt whole. " * 20)
    edit = {"tool_name": "Edit", "tool_use_id": "1", "tool_input": {"file_path": "notes.md"}}
    tree = tree_of(home.workspace)
    hook("PreToolUse", **edit)
    (home.workspace / "notes.md").write_text("first\nsecond\n")
    hook("PostToolUse", **edit)
    before[home.receipts()[-1]["id"]] = tree
    hook("SessionEnd")

    step("ln -s notes.md link; ln notes.md twin; chmod 755 run.sh; echo raw > $'caf\\xe9'")
    step(f"setfattr -n user.colour -v blue run.sh; {LARGE_FILE}")
    home.glassbox("prune", "--agent=forgotten", "--keep-last=0")
    step("rm notes.md twin")
    home.glassbox("undo", "-y")
    # Confined, so that its receipt has a sandbox and details.
    step("sed -i 700d large.txt; rm -r link run.sh empty caf*", "--agent=confined")
    return before


def write_data(folder: Path, root: Path) -> None:
    home = FixedHome(root)
    before = work(home)
    steps = {
        number: {"before": tree, "changed_lines": home.changed_lines(number)}
        for number, tree in before.items()
    }
    receipts = [home.show(receipt) for receipt in home.receipts()]
    expected = {"workspace": tree_of(home.workspace), "steps": steps, "receipts": receipts}
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
    home.run(*PACK, "-cf", folder / "home.tar.gz", "-C", home.home, ".")


def install(home: InstalledHome, options: list[str]) -> dict[str, object]:
    """Returns what the tests are to expect, and leaves no program in the home."""
    for name, text in PERSONS_FILES.items():
        (home.home / name).parent.mkdir(parents=True, exist_ok=True)
        (home.home / name).write_bytes(text.encode())
    for line in SETTINGS:
        home.glassbox(*line.split())
    keys = sorted({word for line in SETTINGS for word in line.split()[:4] if "." in word})
    settings = {key: home.ask("config", "get", key) for key in [*keys, "undo.exclude"]}
    before = home.files()
    wired = {file["for"] for file in home.ask("install", *options)["files"]} - {"launcher"}
    programs = [name for name in home.files() if is_program(home.home / name)]
    for name in programs:
        (home.home / name).unlink()
    return {"before": before, "settings": settings, "wired": sorted(wired), "programs": programs}


def is_program(path: Path) -> bool:
    return path.is_file() and path.read_bytes().startswith(b"\x7fELF")


def write_installs(folder: Path, root: Path) -> None:
    for mode, options in MODES.items():
        home = InstalledHome(root / mode)
        (home.root / "expected.json").write_text(json.dumps(install(home, options), indent=1))
    members = [f"{mode}/{name}" for mode in MODES for name in ("expected.json", "home")]
    home.run(*PACK, "--sort=name", "-cf", folder / ARCHIVE, "-C", root, *members)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only-installs", action="store_true", help=f"add only {ARCHIVE}")
    only_installs = parser.parse_args().only_installs
    os.umask(0o022)
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        folder = KEY_FILE.with_name(SealedHome(root / "version").glassbox("--version").split()[-1])
        if (existing := folder / ARCHIVE if only_installs else folder).exists():
            sys.exit(f"{existing} exists, and a fixture is never regenerated")
        if only_installs and not folder.exists():
            sys.exit(f"{folder} does not exist: leave out --only-installs")
        # A run that fails leaves no half of a fixture.
        (draft := root / "draft").mkdir()
        write_installs(draft, root)
        if not only_installs:
            write_data(draft, root / "data")
        shutil.copytree(draft, folder, dirs_exist_ok=True)


if __name__ == "__main__":
    main()
