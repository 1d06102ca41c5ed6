"""Finding the debug file of a stripped ELF file."""

import zlib
from pathlib import Path

import pytest

from support import elf
from support.elf_samples import build, split
from support.frames import resolve
from support.program import Argument, Program

LIBC = Path("/lib/x86_64-linux-gnu/libc.so.6")
WITH_AND_WITHOUT_ID = ["-Wl,--build-id=sha1", "-Wl,--build-id=md5", "-Wl,--build-id=none"]


def quality_at(symd: Program, module: Argument, address: int, *options: Argument) -> str:
    return resolve(symd, module, [address], *options)[0][0].quality


def stripped_library(folder: Path, debug_file: Path, *flags: str) -> tuple[Path, int]:
    """A library, and the address of a function that it exports."""
    library = build(folder, "gcc", "-shared", "-fPIC", *flags)
    address = dict(elf.functions(library))["work"].start
    split(library, debug_file)
    return library, address


@pytest.mark.parametrize("flag", WITH_AND_WITHOUT_ID)
@pytest.mark.parametrize("place", ["app.dbg", ".debug/app.dbg"])
def test_the_link_is_followed(symd: Program, tmp_path: Path, place: str, flag: str) -> None:
    library, address = stripped_library(tmp_path, tmp_path / place, flag)
    assert quality_at(symd, library, address) == "lines"


@pytest.mark.parametrize("flag", WITH_AND_WITHOUT_ID)
def test_another_builds_file_is_passed_over(symd: Program, tmp_path: Path, flag: str) -> None:
    library, address = stripped_library(tmp_path, tmp_path / "app.dbg", flag)
    stripped_library(tmp_path / "newer", tmp_path / "app.dbg", flag, "-O1")
    assert quality_at(symd, library, address) == "function"


def test_an_unreadable_debug_file_is_reported(symd: Program, tmp_path: Path) -> None:
    library, address = stripped_library(tmp_path, tmp_path / "app.dbg", "-gsplit-dwarf")
    result = symd.run("resolve", library, f"{address:x}")
    assert "work" in result.stdout
    assert "split into .dwo files" in result.stderr


def test_without_a_build_id_the_crc_is_the_id(symd: Program, tmp_path: Path) -> None:
    debug_file = tmp_path / "symbols/app.dbg"
    _, address = stripped_library(tmp_path, debug_file, "-Wl,--build-id=none")
    symd.env["_NT_SYMBOL_PATH"] = debug_file.parent
    assert (
        quality_at(symd, f"app.dbg/{zlib.crc32(debug_file.read_bytes()):08x}", address) == "lines"
    )


@pytest.mark.parametrize("digits", [16, 32, 36, 40, 64])
def test_a_build_id_of_any_length(symd: Program, tmp_path: Path, digits: int) -> None:
    flag = f"-Wl,--build-id=0x{'f' * digits}"
    library, address = stripped_library(tmp_path, tmp_path / "app.dbg", flag)
    assert quality_at(symd, library, address) == "lines"


@pytest.mark.parametrize("spelling", ["{path}", "libc.so.6/{id}", "libc.so.6/{upper}"])
def test_the_systems_debug_folder(symd: Program, spelling: str) -> None:
    identity = elf.build_id(LIBC)
    code = dict(elf.functions(elf.filed_by_id(elf.SYSTEM_DEBUG_FOLDER, identity)))
    module = spelling.format(path=LIBC, id=identity, upper=identity.upper())
    frame = resolve(symd, module, code["_int_malloc"][:1])[0][-1]
    assert (frame.function, Path(frame.file).name) == ("_int_malloc", "malloc.c")
