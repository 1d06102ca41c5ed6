"""Builds ELF files, and compares symd's answers about them with llvm-symbolizer's."""

import json
import random
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from support.frames import Frame, resolve
from support.program import TIMEOUT, Argument, Program

SYSTEM_DEBUG_FOLDER = Path("/usr/lib/debug")

Positions = list[tuple[str, int]]  # The file and line of each frame, innermost first.


def run(*command: Argument, cwd: Path | None = None, stdin: str = "") -> str:
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        input=stdin,
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def build_id(path: Path) -> str:
    found = re.search(r"Build ID: (\w+)", run("readelf", "--notes", "--debug-dump=N", path))
    assert found
    return found[1]


def filed_by_id(folder: Path, identity: str) -> Path:
    return folder / ".build-id" / identity[:2] / f"{identity[2:]}.debug"


def functions(path: Path) -> list[tuple[str, range]]:
    """Each function in the symbol table that has a size."""
    rows = (line.split() for line in run("nm", "--defined-only", "-S", path).splitlines())
    return [
        (row[3], range(int(row[0], 16), int(row[0], 16) + int(row[1], 16)))
        for row in rows
        if len(row) == 4 and row[2] in "tTWi"
    ]


def code_addresses(path: Path) -> list[int]:
    return sorted({address for _, code in functions(path) for address in code})


def random_code_addresses(path: Path, count: int) -> list[int]:
    return random.Random(1).sample(code_addresses(path), count)


def llvm_positions(path: Path, addresses: Sequence[int]) -> list[Positions]:
    request = "".join(f"{address:#x}\n" for address in addresses)
    options = ["--output-style=JSON", "--no-debuginfod", f"--obj={path}"]
    return [
        [
            (frame["FileName"] if frame["Line"] else "", frame["Line"])
            for frame in json.loads(line)["Symbol"]
        ]
        for line in run("llvm-symbolizer-19", *options, stdin=request).splitlines()
    ]


def tidy(positions: Positions) -> Positions:
    """LLVM repeats a unit's relative folder before the files that lie in it."""
    return [(re.sub(r"^(\.[^:]*)/\1/", r"\1/", file), line) for file, line in positions]


def disagreements(
    symd: Program, path: Path, addresses: Sequence[int], reference: Path | None = None
) -> list[tuple[str, list[Frame], Positions]]:
    """Where the files, lines or inline depth differ from LLVM's for `reference` or `path`."""
    expected = llvm_positions(reference or path, addresses)
    assert any(line for positions in expected for _, line in positions)
    return [
        (hex(address), frames, positions)
        for address, frames, positions in zip(
            addresses, resolve(symd, path, addresses), expected, strict=True
        )
        if tidy([(frame.file, frame.line) for frame in frames]) != tidy(positions)
    ]
