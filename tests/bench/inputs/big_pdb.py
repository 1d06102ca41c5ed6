"""A Windows library of any size, with deep inlining, built by clang and lld.

Compiling that much code would take an hour, so a few units are compiled and each object file is
copied many times. A copy gets its own namespace and folder, by replacing a tag of fixed length.
"""

import random
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

ORIGINALS = 4
FUNCTIONS_PER_UNIT = 500
METHODS_PER_CLASS = 10
HELPERS_PER_LAYER = 5
TIMEOUT = 1800

COMPILE = ["clang-19", "--target=x86_64-pc-windows-msvc", "-c", "-O2", "-g", "-gcodeview"]
COMPILE += ["-ffreestanding", "-ffile-compilation-dir=."]
LINK = ["lld-link-19", "/dll", "/noentry", "/nodefaultlib", "/debug", "/opt:noref,noicf", "/Brepro"]
LINK += ["/pdbaltpath:%_PDB%", "/pdbsourcepath:D:\\game\\source"]

NOUNS = "Terrain Particle Skeleton Texture Socket Voxel Camera Portal Quest Weather".split()  # noqa: SIM905
VERBS = "advance collect rebuild sample encode schedule blend release prepare".split()  # noqa: SIM905


@dataclass(frozen=True)
class Shape:
    functions: int = 150_000  # Rounded down to whole units.
    layers: int = 8  # The deepest inlining.
    seed: int = 1


def tag(unit: int) -> str:
    return f"part_{unit:06}"


def arithmetic(chance: random.Random) -> str:
    """A statement that the optimiser can neither drop nor merge with its neighbours."""
    slot, number = chance.randrange(24), chance.randrange(5, 5000)
    return chance.choice(
        [
            f"cells[{slot}] ^= value + {number};",
            f"value += cells[value % 16] * {number};",
            f"value = (value << {1 + slot}) - cells[{slot}];",
            f"if (value > {number}) cells[{slot}] = value;",
        ]
    )


def helper_call(chance: random.Random, layer: int, owner: str) -> str:
    helper = f"Stage{layer}Kind{chance.randrange(HELPERS_PER_LAYER)}"
    return f"value ^= support::{helper}<{owner}>::run(cells, value);"


def layer_header(chance: random.Random, unit: int, layer: int) -> Iterator[str]:
    """Templates that each inline one of the layer below."""
    yield f"namespace game::{tag(unit)}::support {{"
    for kind in range(HELPERS_PER_LAYER):
        yield f"template <class Owner> struct Stage{layer}Kind{kind} {{"
        yield "static __forceinline unsigned run(unsigned *cells, unsigned value) {"
        yield arithmetic(chance)
        if layer > 0:
            yield helper_call(chance, layer - 1, "Owner")
        yield arithmetic(chance)
        yield "return value; } };"
    yield "}"


def class_source(chance: random.Random, number: int, layers: int) -> Iterator[str]:
    name = f"{chance.choice(NOUNS)}{chance.choice(NOUNS)}{number}"
    methods = [f"{chance.choice(VERBS)}{chance.choice(NOUNS)}{n}" for n in range(METHODS_PER_CLASS)]
    yield f"struct {name} {{ unsigned cells[24];"
    yield from (f"unsigned {method}(unsigned, const Handle<{name}> &);" for method in methods)
    yield "};"
    for method in methods:
        yield f"unsigned {name}::{method}(unsigned value, const Handle<{name}> &other) {{"
        yield "value += other.generation;"
        for _ in range(chance.randrange(4) if layers else 0):
            owner = chance.choice([name, f"Handle<{name}>", "float"])
            yield helper_call(chance, int(layers * chance.random() ** 1.5), owner)
            yield arithmetic(chance)
        if not layers:
            yield from (arithmetic(chance) for _ in range(8))
        yield "return value; }"


def unit_source(chance: random.Random, unit: int, layers: int) -> Iterator[str]:
    yield from (f'#include "stage{layer}.h"' for layer in range(layers))
    yield f"namespace game::{tag(unit)} {{"
    yield "template <class Target> struct Handle { Target *target; unsigned generation; };"
    for number in range(FUNCTIONS_PER_UNIT // METHODS_PER_CLASS):
        yield from class_source(chance, number, layers)
    yield "}"


def compile_unit(work: Path, shape: Shape, unit: int) -> bytes:
    chance = random.Random(f"{shape.seed}/{unit}")
    folder = work / tag(unit)
    folder.mkdir()
    for layer in range(shape.layers):
        (folder / f"stage{layer}.h").write_text("\n".join(layer_header(chance, unit, layer)))
    (folder / "code.cpp").write_text("\n".join(unit_source(chance, unit, shape.layers)))
    command = [*COMPILE, "-std=c++17", f"{tag(unit)}/code.cpp", "-o", f"{tag(unit)}/code.obj"]
    subprocess.run(command, cwd=work, check=True, timeout=TIMEOUT)
    return (folder / "code.obj").read_bytes()


def big_pdb(inputs: Path, shape: Shape) -> Path:
    """The PDB, which has its DLL beside it. It is built on first use."""
    folder = inputs / f"library-{shape.functions}-{shape.layers}-{shape.seed}"
    if folder.exists():
        return folder / "big.pdb"
    with TemporaryDirectory(dir=inputs) as name, ThreadPoolExecutor() as threads:
        work = Path(name)
        originals = list(threads.map(lambda n: compile_unit(work, shape, n), range(ORIGINALS)))
        objects = [f"{unit}.obj" for unit in range(shape.functions // FUNCTIONS_PER_UNIT)]
        for unit, path in enumerate(objects):
            source = unit % ORIGINALS
            copy = originals[source].replace(tag(source).encode(), tag(unit).encode())
            (work / path).write_bytes(copy)
        (work / "out").mkdir()
        subprocess.run([*LINK, "/out:out/big.dll", *objects], cwd=work, check=True, timeout=TIMEOUT)
        (work / "out").rename(folder)
    return folder / "big.pdb"
