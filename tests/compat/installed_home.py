"""A fixed home with Glassbox itself at a fixed path too, since hooks and shims name it."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from file_tree import Tree, tree_of
from fixed_home import MOUNT_POINT, TAR, FixedHome

ARCHIVE = "installed.tar.gz"
MODES = {"plain": [], "sandbox": ["--sandbox"]}


def link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source.resolve(), target)
    except OSError:
        shutil.copy(source, target)


class InstalledHome(FixedHome):
    def place_program(self) -> str:
        self.programs = [self.root / "bin/glassbox"]
        self.programs[0].parent.mkdir()
        link_or_copy(self.binary, self.programs[0])
        return f"{MOUNT_POINT}/bin/glassbox"

    def unpack(self, version: Path, mode: str) -> Any:
        """Puts the program under test wherever that version had its own. Returns what to expect."""
        options = ["--no-same-owner", "--strip-components=1", "-C", str(self.root)]
        self.run(*TAR, *options, "-xpf", version / ARCHIVE, mode)
        expected = json.loads((self.root / "expected.json").read_text())
        for copy in (self.home / name for name in expected["programs"]):
            if copy.name == "glassbox":
                link_or_copy(self.programs[0], copy)
                self.programs.append(copy)
        return expected

    def remove_programs(self) -> None:
        """Those that hooks name. This home's own commands go on, from another path."""
        self.programs[0].rename(self.root / "bin/moved")
        self.binary.write_text(self.binary.read_text().replace("/bin/glassbox ", "/bin/moved "))
        for copy in self.programs[1:]:
            # A copy that is missing stays so only if nothing says what it was a copy of.
            shutil.rmtree(copy.parent)

    def files(self) -> Tree:
        """All but the data folder."""
        tree = tree_of(self.home)
        return {name: it for name, it in tree.items() if Path(name).parts[0] != ".glassbox"}

    def start(self, *command: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        """Runs any program where the fixed paths hold."""
        return subprocess.run(
            [*self.enter, *command],
            env=self.environment,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=600,
        )
