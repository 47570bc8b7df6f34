"""What confining and recording add to a command."""

import shlex
from collections.abc import Callable, Iterator
from functools import partial

from .. import tools
from ..plan import Plan
from ..table import Figure, time_of
from ..timing import Sample, interleave, require
from ..ways import SESSION, WARM_UP, Bubblewrap, Glassbox, SandboxRuntime, Unconfined, Way
from ..world import SYSTEM_PATH, World

# On loopback, so that no name server's time is in the figure. Nothing connects to them.
NPM_REGISTRY, PIP_INDEX = "http://localhost:4873/", "http://localhost:3141/simple"


def second_of_two(trial: Callable[[], Sample]) -> Sample:
    trial()
    return trial()


def start_up(plan: Plan) -> Iterator[Figure]:
    """`glassbox exec -- true` in a three-file workspace, in a session and with none, and `true`
    under sandbox-runtime. The baseline is one C program that makes two synced appends of 1 kB and
    then becomes `bwrap --unshare-all ... true`, with a read-only root and a writable workspace.
    Each `exec` must leave a receipt of a step in namespaces, with its programs observed. All but
    sandbox-runtime run twice in each turn, and the second run is timed.
    """
    with World() as plain, World() as in_session, World() as other, World() as bare:
        bwrap = Bubblewrap(bare).command("true")
        baseline = [tools.compiled("append"), bare.root / "appended", "2", *bwrap]
        trials: list[Callable[[], Sample]] = [
            Glassbox(in_session, *SESSION).true,
            Glassbox(plain).true,
            partial(bare.run, baseline, b"x" * 1000),
        ]
        runtime = partial(other.run, SandboxRuntime(other).command("true"))
        # Node leaves the processor's caches cold, which would always cost the trial after it.
        session, no_session, theirs, by_runtime = interleave(
            plan.rounds(51), *(partial(second_of_two, trial) for trial in trials), runtime
        )
    label = "bubblewrap and two synced appends"
    yield time_of("`exec -- true`, in a session", session, label, theirs, 1)
    yield time_of("`exec -- true`", no_session, label, theirs, 1.25)
    yield time_of(f"`true`, {SandboxRuntime.name}", by_runtime, label, theirs)


def presets(plan: Plan) -> Iterator[Figure]:
    """`exec --session S -- true` with `--preset npm --preset pip`, beside the same with no preset.
    npm and pip are on `PATH`, and their settings in the trial's home name registries on loopback.
    A command must then be told of both, and each receipt is checked as in `exec`.
    """
    tools.installed("npm", "npm", SYSTEM_PATH)
    tools.installed("pip", "python3-pip", SYSTEM_PATH)
    with World() as world, World() as other:
        for home in (world.home, other.home):
            (home / ".npmrc").write_text(f"registry={NPM_REGISTRY}\n")
            settings = tools.emptied(home / ".config/pip") / "pip.conf"
            settings.write_text(f"[global]\nindex-url = {PIP_INDEX}\n")
        way = Glassbox(world, *SESSION, "--preset", "npm", "--preset", "pip")
        ours, theirs = interleave(
            plan.rounds(51), way.true, Glassbox(other, *SESSION).true, warm_up=WARM_UP
        )
        way.run("npm config get registry")
        told = world.output.decode().split()
        require(NPM_REGISTRY in told, f"the command's registry is {told}")
    work = "`exec -- true`, in a session, with the npm and pip presets"
    yield time_of(work, ours, "with none", theirs, 1.1)


def grep(plan: Plan) -> Iterator[Figure]:
    """`grep -r` of the large tree, from the page cache, three ways: as the workspace of a plain
    `exec`, which adds two scans; the same in a session; and granted by `--read` to a
    three-file workspace, which leaves the sandbox's cost alone. Each must print the lines that it
    does unconfined, and have one refused read on its receipt. bubblewrap and sandbox-runtime read
    the tree from outside their workspace.
    """
    with (
        plan.tree.borrowed() as folder,
        World(folder) as plain,
        World(folder) as in_session,
        World() as beside,
        World() as other,
    ):
        script = f"grep -r spin_lock_irqsave {shlex.quote(str(folder))}"
        unconfined = Unconfined(plain)
        unconfined.run(script)
        expected = sorted(plain.output.splitlines())

        def search(way: Way) -> Sample:
            sample = way.run(script)
            require(sorted(way.world.output.splitlines()) == expected, "grep found other lines")
            return sample

        ways = {
            "no session": Glassbox(plain),
            "in a session": Glassbox(in_session, *SESSION),
            "outside the workspace": Glassbox(beside, "--read", str(folder)),
            Bubblewrap.name: Bubblewrap(other),
            SandboxRuntime.name: SandboxRuntime(other),
        }
        trials = [partial(search, way) for way in (*ways.values(), unconfined)]
        *ours, theirs = interleave(plan.rounds(5), *trials, warm_up=WARM_UP)
    for (name, way), samples in zip(ways.items(), ours, strict=True):
        under, target = (" under `exec`", 1.5) if isinstance(way, Glassbox) else ("", None)
        work = f"`grep -r`{under}, {plan.tree.label}, {name}"
        yield time_of(work, samples, Unconfined.name, theirs, target)
