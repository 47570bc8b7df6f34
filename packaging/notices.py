"""Prints the licence notices of others' code in the programs: notices.py TARGET...

The texts are those that the crates and the toolchains ship. Cargo uses the network only for a
crate that it has not fetched.
"""

import html
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
LICENCE_FILE = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)
CODE_SUFFIXES = {".c", ".h", ".py", ".rs", ".sh"}
# Zstandard is under the BSD licence or, in this file, the GPL. The programs take the first.
NOT_TAKEN = {("zstd-sys", "zstd/COPYING")}
# Bundled code that has no licence file, and states its terms in its opening comment.
TERMS_IN_COMMENT = {"libsqlite3-sys": "sqlite3/sqlite3.h"}
# Rust's list of notices names these for the library's own code, without their texts.
RUST_LICENCES = ["Apache-2.0", "MIT", "BSD-2-Clause", "Unicode-3.0", "LLVM-exception"]
ZIG_FILES = {
    "Zig's compiler runtime": "LICENSE",
    "LLVM's libunwind, on Linux": "lib/libunwind/LICENSE.TXT",
    "The start-up code of glibc, on Linux": "lib/libc/glibc/LICENSES",
}

INTRODUCTION = """\
Third-party notices for Glassbox

Glassbox's programs hold code by others, which is listed here with its licences. Some of it is
only in the programs for one system. The C library itself is the system's, and is not included.
Many parts have the same text, so each text is given once, by number, at the end."""


class Texts:
    """Numbers the licence texts. Two that differ only in white space are one."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self.sections: list[str] = []

    def cite(self, text: str) -> str:
        words = " ".join(text.split())
        if words not in self.numbers:
            self.numbers[words] = len(self.numbers) + 1
            self.sections.append(section(f"Text {self.numbers[words]}", text))
        return f"text {self.numbers[words]}"

    def cite_file(self, path: Path) -> str:
        return self.cite(path.read_text("utf-8"))


def section(title: str, body: str) -> str:
    return "\n".join(["=" * 80, title, "=" * 80, "", body.strip("\n").rstrip()])


def run(*command: str) -> str:
    return subprocess.check_output(command, cwd=ROOT, encoding="utf-8")


def linked_crates(targets: list[str]) -> list[dict[str, Any]]:
    # `cargo metadata` knows where the crates are, but adds those that only tests' features need.
    tree = run(
        *["cargo", "tree", "--locked", "--package=glassbox", "--edges=normal,no-proc-macro"],
        *["--prefix=none", "--format={p}", "--color=never"],
        *(f"--target={target}" for target in targets),
    )
    metadata = run(
        *["cargo", "metadata", "--locked", "--format-version=1"],
        *(f"--filter-platform={target}" for target in targets),
    )
    workspace = json.loads(metadata)
    known = {(crate["name"], crate["version"]): crate for crate in workspace["packages"]}
    linked = [known[key] for key in sorted(set(re.findall(r"^(\S+) v(\S+)", tree, re.MULTILINE)))]
    return [crate for crate in linked if crate["id"] not in workspace["workspace_members"]]


def licence_files(crate: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yields names and texts from any depth, since bundled C has licence files of its own."""
    folder = Path(crate["manifest_path"]).parent
    for path in sorted(folder.rglob("*")):
        name = str(path.relative_to(folder))
        named = LICENCE_FILE.match(path.name) and path.suffix not in CODE_SUFFIXES
        wanted = named or name == crate["license_file"]
        if wanted and path.is_file() and (crate["name"], name) not in NOT_TAKEN:
            yield name, path.read_text("utf-8")
    if source := TERMS_IN_COMMENT.get(crate["name"]):
        opening = re.match(r"/\*\n(.*?)\n\*{3,}", (folder / source).read_text("utf-8"), re.DOTALL)
        if not opening:
            raise ValueError(f"{source} of {crate['name']} no longer opens with its terms")
        yield source, opening[1]


def crate_notice(crate: dict[str, Any], texts: Texts) -> str:
    title = f"{crate['name']} {crate['version']}"
    files = [f"{name}: {texts.cite(text)}" for name, text in licence_files(crate)]
    if not files:
        raise ValueError(f"the crate {title} ships no licence file")
    # Some MIT texts name no holder.
    facts = {
        "Licence": crate["license"],
        "Authors": ", ".join(crate["authors"]),
        "Source": crate["repository"],
    }
    lines = [f"{label}: {value}" for label, value in facts.items() if value]
    return "\n  ".join([title, *lines, *files])


def rust_notice(texts: Texts) -> str:
    folder = Path(run("rustc", "--print=sysroot").strip(), "share/doc/rust")
    licences = [
        f"{name}: {texts.cite_file(folder / 'licenses' / f'{name}.txt')}" for name in RUST_LICENCES
    ]
    page = (folder / "COPYRIGHT-library.html").read_text("utf-8")
    page = re.sub(r"(?s)^.*?</ul>", "", page, count=1)  # The table of contents.
    page = re.sub(
        r"(?s)</summary>\s*<pre>(.*?)</pre>",
        lambda found: f": {texts.cite(html.unescape(found[1]))}",
        page,
    )
    page = re.sub(r"\s*\n\s*", "\n", page)
    page = re.sub(r"<(h\d|div)\b", r"\n\g<0>", page)
    page = re.sub(r"(?m)^(<[^>]*>)+\n", "", page)
    return "\n".join([*licences, html.unescape(re.sub(r"<[^>]*>", "", page))])


def zig_notice(texts: Texts) -> str:
    program = re.search(r'\.zig_exe = "(.*)"', run("python-zig", "env"))
    if not program:
        raise ValueError("`python-zig env` did not say where Zig is")
    folder = (ROOT / program[1]).parent
    return "\n".join(
        f"{part}: {texts.cite_file(folder / name)}" for part, name in ZIG_FILES.items()
    )


def notices(targets: list[str]) -> str:
    texts = Texts()
    crates = "\n\n".join(crate_notice(crate, texts) for crate in linked_crates(targets))
    parts = [
        section("Crates, and the C code and data that they bundle", crates),
        section("Rust's standard library", rust_notice(texts)),
        section("What the linker adds", zig_notice(texts)),
    ]
    return "\n\n".join([INTRODUCTION, *parts, *texts.sections]) + "\n"


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit("usage: notices.py TARGET...")
    try:
        sys.stdout.buffer.write(notices(sys.argv[1:]).encode())
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"notices.py: {error}")
