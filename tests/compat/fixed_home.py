"""A sealed home that Glassbox finds at the same path, with the same owner, on every machine.

Receipts name their workspace by its absolute path, and snapshots hold each file's owner.
"""

import hashlib
import shlex
import subprocess
from pathlib import Path

from sealed_home import SealedHome, unavailable

MOUNT_POINT = "/srv"
WORKSPACE = f"{MOUNT_POINT}/home/project"
NAMESPACES = ["unshare", "--user", "--map-root-user", "--mount"]
KEY_FILE = Path(__file__).with_name("fixtures") / "TEST-ONLY-master.key"
TAR = ["tar", "--xattrs", "--xattrs-include=user.*", "--gzip"]
VERSIONS = sorted(path for path in KEY_FILE.parent.iterdir() if path.is_dir())


class FixedHome(SealedHome):
    def __init__(self, root: Path) -> None:
        super().__init__(root)
        if subprocess.run([*NAMESPACES, "true"], capture_output=True).returncode != 0:
            unavailable("user namespaces are not allowed here")
        self.environment |= {"HOME": f"{MOUNT_POINT}/home", "TMPDIR": f"{MOUNT_POINT}/tmp"}
        inside = f'mount --bind "$0" {MOUNT_POINT} && cd {WORKSPACE} && exec "$@"'
        self.enter = [*NAMESPACES, "sh", "-c", inside, str(root)]
        command = shlex.join([*self.enter, self.place_program()])
        self.binary = root / "glassbox"
        self.binary.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        self.binary.chmod(0o755)
        self.data_dir.mkdir(mode=0o700)
        (self.data_dir / "master.key").touch(mode=0o600)
        (self.data_dir / "master.key").write_bytes(KEY_FILE.read_bytes())

    def place_program(self) -> str:
        """Returns the path by which Glassbox is started."""
        return str(self.binary)

    def changed_lines(self, receipt: int | str) -> str:
        """A hash of what the receipt's diff adds and removes, however it is cut into hunks."""
        lines = self.glassbox("diff", str(receipt)).splitlines()
        changed = sorted(line for line in lines if line.startswith(("+", "-")))
        assert changed
        return hashlib.sha256("\n".join(changed).encode()).hexdigest()
