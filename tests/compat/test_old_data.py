"""Every later version reads, and works on from, the data folders in fixtures/."""

import json
from pathlib import Path

import pytest

from file_tree import tree_of
from fixed_home import MOUNT_POINT, TAR, FixedHome


@pytest.fixture
def home(version: Path, tmp_path: Path) -> FixedHome:
    home = FixedHome(tmp_path)
    home.run(*TAR, "--no-same-owner", "-xpf", version / "home.tar.gz", "-C", home.home)
    return home


@pytest.fixture
def expected(version: Path):
    return json.loads((version / "expected.json").read_text())


def cut_to(old, new):
    """`new` without the keys that it has gained since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: cut_to(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(cut_to, old, new))
    return new


def test_it_verifies_with_all_its_content(home, expected):
    assert home.ask("verify")["event_count"] == len(expected["receipts"])
    # The control. The log could bring an object back, so it goes as well.
    home.run("sh", "-c", "rm -rf ../.glassbox/store/objects/* ../.glassbox/store/log")
    assert "content" in home.refusal("verify")


def test_its_receipts_are_listed_and_shown_as_they_were(home, expected):
    shown = [home.show(receipt) for receipt in home.receipts()]
    assert cut_to(expected["receipts"], shown) == expected["receipts"]
    assert "Tidy the notes" in home.glassbox("log")


def test_each_step_gives_its_diff_and_the_workspace_before_it(home, expected):
    for number, step in expected["steps"].items():
        assert home.changed_lines(number) == step["changed_lines"]
        home.glassbox("restore", number, "--to", f"{MOUNT_POINT}/before-{number}")
        assert tree_of(home.root / f"before-{number}") == step["before"], number


def test_its_steps_can_be_undone_and_redone_together_with_a_new_one(home, expected):
    assert tree_of(home.workspace) == expected["workspace"]
    first = min(expected["steps"], key=int)
    home.glassbox("exec", "--no-sandbox", "--", "touch", "new")
    # Anything but this one receipt would mean that the old snapshot was misread.
    [new] = home.receipts()[len(expected["receipts"]) :]
    assert [file["path"] for file in home.show(new)["files"]] == ["new"]
    latest = tree_of(home.workspace)

    home.glassbox("undo", "--since", first, "-y")
    assert tree_of(home.workspace) == expected["steps"][first]["before"]
    home.glassbox("redo", "-y")
    assert tree_of(home.workspace) == latest

    assert "pruned" in home.refusal("undo", "1", "-y")
    home.glassbox("prune", "--keep-last=1")
    home.glassbox("verify")
