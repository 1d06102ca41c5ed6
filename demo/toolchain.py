"""Builds Windows programs with clang and lld, and reads back what a trace would say of them."""

import re
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path
from uuid import UUID

from support.etl import Module

SOURCES = Path(__file__).parent / "src"
COMPILE = ["clang-19", "--target=x86_64-pc-windows-msvc", "-c", "-O1", "-g", "-gcodeview"]
COMPILE += ["-ffreestanding", "-fno-inline", "-ffunction-sections"]
LINK = ["lld-link-19", "/debug", "/nodefaultlib", "/Brepro", "/pdbaltpath:%_PDB%"]
TIMEOUT = 120

# In lld's map each function's section, with its address and size, comes just before its name.
FUNCTION_IN_MAP = re.compile(r"^(\w+) (\w+) .*\(\.text\)\n\w+ 0+ +0 .*?([\w:]+)(?:\(.*)?$", re.M)


@dataclass(frozen=True)
class Binary:
    module: Module
    pdb: Path
    functions: dict[str, range]  # Each qualified name's offsets in the image.


def read_identity(path: Path) -> Module:
    image = path.read_bytes()
    (pe_header,) = struct.unpack_from("<I", image, 0x3C)
    (link_time,) = struct.unpack_from("<I", image, pe_header + 8)
    (size,) = struct.unpack_from("<I", image, pe_header + 80)
    guid, age = struct.unpack_from("<16sI", image, image.index(b"RSDS") + 4)
    return Module(path.name, size, UUID(bytes_le=guid), age, f"{path.stem}.pdb", link_time)


def read_functions(map_file: Path) -> dict[str, range]:
    return {
        name: range(int(start, 16), int(start, 16) + int(size, 16))
        for start, size, name in FUNCTION_IN_MAP.findall(map_file.read_text())
    }


def build(output: Path, *link_options: str) -> Binary:
    """Builds `output` from the source file of the same stem."""
    name = output.stem
    objects = {f"{unit}.obj": SOURCES / f"{unit}.cpp" for unit in (name, "runtime")}
    commands = [[*COMPILE, str(source), "-o", target] for target, source in objects.items()]
    commands.append([*LINK, f"/out:{output.name}", f"/lldmap:{name}.map", *objects, *link_options])
    output.parent.mkdir(parents=True, exist_ok=True)
    for command in commands:
        subprocess.run(command, cwd=output.parent, check=True, timeout=TIMEOUT)
    functions = read_functions(output.with_suffix(".map"))
    return Binary(read_identity(output), output.with_suffix(".pdb"), functions)
