import re
from pathlib import Path

import pytest

from fixed_home import VERSIONS
from sealed_home import SealedHome

assert VERSIONS


@pytest.fixture(params=VERSIONS, ids=lambda folder: folder.name)
def version(request: pytest.FixtureRequest) -> Path:
    return request.param


@pytest.fixture(scope="session")
def helps(tmp_path_factory: pytest.TempPathFactory) -> dict[str, str]:
    """The help of every command, such as `glassbox sandbox list`."""
    home, found = SealedHome(tmp_path_factory.mktemp("help")), {}

    def visit(*words: str) -> None:
        text = found[" ".join(["glassbox", *words])] = home.glassbox(*words, "--help")
        for section in re.findall(r"(?im)^[a-z ]*commands:\n((?:  .*\n)+)", text):
            for name in set(re.findall(r"(?m)^  (\S+)", section)) - {"help"}:
                visit(*words, name)

    visit()
    return found
