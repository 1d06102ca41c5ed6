"""Symbol files in cabinets, which gcab makes with MSZIP."""

import subprocess
from pathlib import Path

import pytest

from support.daemon import serve
from support.frames import refusal, resolve
from support.msf_writer import msfz_bytes
from support.pdb_writer import Inline, Line, Pdb
from support.pe_writer import Export, Image
from support.program import TIMEOUT, Program

ADDRESSES = range(0x1000, 0x6000, 8)


def sample() -> Pdb:
    pdb = Pdb().add_function(
        "main", 0x1000, 0x40, [Line(0x1000, 10)], [Inline("draw", [(0x1010, 8, 5)])]
    )
    for nth in range(1000):
        pdb.add_function(f"filler{nth}", 0x2000 + 16 * nth, 16)
    return pdb


def pack(*files: Path) -> Path:
    cabinet = files[0].with_name(f"{files[0].name[:-1]}_")
    subprocess.run(["gcab", "-czn", cabinet, *files], check=True, timeout=TIMEOUT)
    for file in files:
        file.unlink()
    return cabinet


@pytest.fixture
def cabinet(tmp_path: Path) -> Path:
    return pack(sample().write(tmp_path / "app.pdb"))


def test_every_container_gives_the_same_answers(
    symd: Program, tmp_path: Path, cabinet: Path
) -> None:
    plain = resolve(symd, sample().write(tmp_path / "plain.pdb"), ADDRESSES)
    assert [frame.function for frame in plain[2]] == ["draw", "main"]
    assert resolve(symd, cabinet, ADDRESSES) == plain
    assert resolve(symd, cabinet.rename(tmp_path / "misnamed.pdb"), ADDRESSES) == plain
    (tmp_path / "app.pdz").write_bytes(msfz_bytes(sample().streams()))
    assert resolve(symd, tmp_path / "app.pdz", ADDRESSES) == plain


def test_an_image_in_a_cabinet(symd: Program, tmp_path: Path) -> None:
    cabinet = pack(Image(exports=[Export("Present", 0x1000)]).write(tmp_path / "app.dll"))
    assert resolve(symd, cabinet, [0x1000])[0][0].function == "Present"


def test_a_cut_cabinet_is_refused(symd: Program, tmp_path: Path, cabinet: Path) -> None:
    whole = cabinet.read_bytes()
    for size in (4, 40, 60, len(whole) // 2, len(whole) - 1):
        said = refusal(symd, tmp_path / f"{size}.pd_", whole[:size])
        assert "the cabinet is cut short" in said
        assert "malformed" in said


def test_a_damaged_cabinet_is_refused(symd: Program, cabinet: Path) -> None:
    damaged = bytearray(cabinet.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    assert "the cabinet is damaged" in refusal(symd, cabinet, bytes(damaged))


def test_several_files_are_refused(symd: Program, tmp_path: Path) -> None:
    cabinet = pack(sample().write(tmp_path / "a.pdb"), sample().write(tmp_path / "b.pdb"))
    assert "holds several files" in refusal(symd, cabinet, cabinet.read_bytes())


def test_the_size_limit_counts_the_unpacked_file(symd: Program, cabinet: Path) -> None:
    assert cabinet.stat().st_size < 32768
    serve(symd, config="[symbols]\nmax_file_size = 32K")
    assert "over the limit of 32768 bytes" in refusal(symd, cabinet, cabinet.read_bytes())


def test_the_size_limit_is_the_commands_own(symd: Program, cabinet: Path) -> None:
    symd.env["SYMD_CONFIG"] = config = symd.cwd / "small.conf"
    config.write_text("[symbols]\nmax_file_size = 32K")
    assert "over the limit of 32768 bytes" in refusal(symd, cabinet, cabinet.read_bytes())


def test_a_members_name_is_never_a_path(symd: Program, tmp_path: Path, cabinet: Path) -> None:
    cabinet.write_bytes(cabinet.read_bytes().replace(b"app.pdb\0", b"../leak\0", 1))
    assert resolve(symd, cabinet, [0x1000])[0][0].function == "main"
    assert list(tmp_path.parent.rglob("leak")) == []
