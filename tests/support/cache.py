"""Symbol files of each quality, and questions about a `Program`'s cache."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from support.daemon import name_and_id
from support.etl import Module
from support.pdb_writer import Line, Pdb
from support.program import Argument, Program


def stripped_pdb(module: Module) -> bytes:
    assert module.guid
    return Pdb(module.guid, module.age).add_public("main", 0x1000).to_bytes()


def full_pdb(module: Module, size: int = 0) -> bytes:
    """Has lines, and a function that is named after the module. It is padded to `size`."""
    assert module.guid
    pdb = Pdb(module.guid, module.age)
    pdb.add_function(function_of(module), 0x1000, 0x100, [Line(0x1000, 7)])
    return pdb.to_bytes().ljust(size, b"\0")


def function_of(module: Module) -> str:
    return f"main_{module.name.partition('.')[0]}"


def write(path: Path, contents: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents)
    return path


def quality(symd: Program, module: Module, *options: Argument) -> str:
    answer = symd.run("resolve", "-f", "json", *options, name_and_id(module), "1000").json()
    return str(answer["quality"])


def listed(symd: Program, *names: str) -> dict[str, Any]:
    """The entries of `symd cache list`, by name."""
    entries = symd.run("cache", "list", "--format", "json", *names).json()["entries"]
    return {entry["name"]: entry for entry in entries}


def kept_file(symd: Program, module: Module) -> Path:
    return symd.cache_dir / "files" / module.pdb_name / module.debug_id / module.pdb_name


def size_on_disk(symd: Program) -> int:
    """Of the files and indexes. It is never too low, even while they are being evicted."""
    while True:
        with suppress(FileNotFoundError):
            patterns = ("files/*/*/*", "index/*/*", "private/*")
            return sum(path.stat().st_size for it in patterns for path in symd.cache_dir.glob(it))
