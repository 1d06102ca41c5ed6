"""The symbol files that addresses are resolved in, and the addresses."""

import csv
import random
import re
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from uuid import UUID

from bench.harness import TIMEOUT, Context, SkippedError
from bench.inputs.big_pdb import Shape, big_pdb

CODE_START = 0x1000
BUILD_IDS = Path("/usr/lib/debug/.build-id")


@dataclass(frozen=True)
class SymbolFile:
    path: Path
    code: range
    breakpad_id: str
    image: Path | None = None  # What LLVM's tools open.
    build_id: str | None = None

    def addresses(self, folder: Path, count: int) -> Path:
        """A list that is spread evenly over the code. A longer one starts with a shorter one."""
        path = folder / f"{self.breakpad_id}-{count}.addresses"
        if not path.exists():
            chance = random.Random(1)
            path.write_text("".join(f"{chance.choice(self.code):#x}\n" for _ in range(count)))
        return path


def output_of(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, check=True, text=True, timeout=TIMEOUT)
    return done.stdout


def find(pattern: str, text: str) -> str:
    found = re.search(pattern, text)
    assert found, f"nothing matches {pattern}"
    return found[1]


@cache
def generated_pdb(context: Context, shape: Shape) -> SymbolFile:
    pdb = big_pdb(context.inputs, shape)
    image = pdb.with_suffix(".dll")
    facts = output_of("llvm-readobj-19", "--sections", "--coff-debug-directory", image)
    size = int(find(r"VirtualSize: (\w+)", facts), 16)
    guid = UUID(find(r"PDBGUID: \{(.*)\}", facts))
    return SymbolFile(pdb, range(CODE_START, CODE_START + size), f"{guid.hex.upper()}1", image)


@cache
def studio(context: Context) -> SymbolFile:
    """A game editor from MSVC, in an LZX cabinet."""
    assert context.corpus
    with (context.corpus / "pdb/files.tsv").open() as table:
        keys = {row["file"]: row["key"] for row in csv.DictReader(table, delimiter="\t")}
    name = "lumix/studio.pd_"
    code = range(CODE_START, CODE_START + 0x3C6B01)
    return SymbolFile(context.corpus / "pdb" / name, code, keys[name].split("/")[1])


@cache
def libjvm(_: Context) -> SymbolFile:
    """The debug file of the Java virtual machine."""
    library = next(Path("/usr/lib/jvm").glob("java-17-openjdk-*/lib/server/libjvm.so"), None)
    facts = output_of("llvm-readelf-19", "--notes", "--sections", library) if library else ""
    build_id = find(r"Build ID: (\w+)", facts) if library else ""
    path = BUILD_IDS / build_id[:2] / f"{build_id[2:]}.debug"
    if not path.exists():
        raise SkippedError("openjdk-17-dbg is not installed")
    start, _offset, size = (int(n, 16) for n in find(r" \.text +\w+ +(\w+ \w+ \w+)", facts).split())
    guid = UUID(bytes_le=bytes.fromhex(build_id)[:16])
    return SymbolFile(path, range(start, start + size), f"{guid.hex.upper()}0", path, build_id)
