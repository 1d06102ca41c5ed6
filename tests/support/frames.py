"""Asks `symd resolve` about addresses, and reads its answers."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from support.program import Argument, Program


@dataclass(frozen=True)
class Frame:
    function: str
    offset: int
    file: str
    line: int
    quality: str


def resolve(
    symd: Program, module: Argument, addresses: Iterable[int], *options: Argument
) -> list[list[Frame]]:
    """The frames at each address, innermost first. An address without a name has one, unnamed."""
    request = "".join(f"{address:x}\n" for address in addresses)
    output = symd.run("resolve", "--format", "tsv", *options, module, stdin=request).stdout
    answers: list[list[Frame]] = []
    frames: list[Frame] = []
    for row in output.split("\n")[:-1]:
        _, depth, function, offset, file, line, quality = row.split("\t")
        frames.append(Frame(function, int(offset or "0", 0), file, int(line or "0"), quality))
        if depth in ("0", ""):
            answers.append(frames)
            frames = []
    return answers


def refusal(symd: Program, path: Path, contents: bytes) -> str:
    """What is said of a file with these contents, which must name nothing."""
    path.write_bytes(contents)
    result = symd.run("resolve", "--format", "tsv", path, "1000", check=False)
    assert all(row.split("\t")[2] == "" for row in result.stdout.splitlines())
    return result.stderr


def index_of(symd: Program, path: Path, threads: int = 2) -> bytes:
    """The index that a daemon with an empty cache makes of a file."""
    cache = Path(tempfile.mkdtemp(dir=symd.cache_dir.parent))
    symd.run("resolve", path, "1000", env={"SYMD_CACHE_DIR": cache, "SYMD_THREADS": threads})
    (index,) = cache.glob("private/*")
    return index.read_bytes()
