"""Traces in zip archives, and the symbols that travel with a trace."""

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import pytest

from support.etl import Module, Session, Trace
from support.game import GAME, Game, pdb_of
from support.program import Program

PERFVIEW_PDB = "symbols\\" + GAME.store_path.replace("/", "\\")
NAMED, UNNAMED = {"game.exe (100);game.exe!main": 1}, {"game.exe (100);game.exe!?": 1}


def write_zip(
    path: Path, members: Mapping[str, bytes], compression: int = zipfile.ZIP_DEFLATED
) -> Path:
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def one_sample() -> bytes:
    game = Game()
    game.main.sample(game.exe + 0x1010)
    return game.trace.to_bytes()


def assert_refused(symd: Program, path: Path) -> str:
    result = symd.run("translate", path.name, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    assert path.name in line
    return line.replace(path.name, "")


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("compressed_buffers", [False, True])
def test_a_zipped_trace_reads_like_the_file_itself(
    symd: Program, tmp_path: Path, compression: int, compressed_buffers: bool
) -> None:
    game = Game(Session(compressed=compressed_buffers))
    expected = game.play(300)
    plain = game.trace.write(tmp_path / "game.etl")
    members = {"notes.txt": b"first", "game.etl": plain.read_bytes(), "log.txt": b"last"}
    archive = write_zip(tmp_path / "game.etl.zip", members, compression)

    assert symd.folded("--addresses", archive) == expected
    assert symd.json(archive)["cpu"] == symd.json(plain)["cpu"]


@pytest.mark.parametrize(
    ("archive", "member"),
    [
        ("Report.vspx", "VSProfilingData/kernel.etl"),
        ("GAME.ETL.ZIP", "GAME.ETL"),
        ("no extension", "my traces\\première prise.etl"),
        ("zip misnamed.etl", "../../game.etl"),
    ],
)
def test_an_archive_is_known_by_its_content(
    symd: Program, tmp_path: Path, archive: str, member: str
) -> None:
    path = write_zip(tmp_path / archive, {"[Content_Types].xml": b"<a/>", member: one_sample()})

    assert symd.folded(path) == UNNAMED


def test_the_resource_forks_that_macos_adds_are_not_traces(symd: Program, tmp_path: Path) -> None:
    members = {"game.etl": one_sample(), "__MACOSX/._game.etl": b"\0\5\26\7" + bytes(200)}

    assert symd.folded(write_zip(tmp_path / "game.zip", members)) == UNNAMED


def test_the_traces_in_an_archive_are_merged(symd: Program, game: Game, tmp_path: Path) -> None:
    rundown = game.trace.to_bytes()
    samples = Trace()
    game.trace.records.clear()
    expected = game.play()
    samples.records = game.trace.records
    members = {"samples.etl": samples.to_bytes(), "rundown.etl": rundown}

    assert symd.folded("--addresses", write_zip(tmp_path / "capture.zip", members)) == expected


@pytest.mark.parametrize("members", [{}, {"readme.txt": b"hello"}], ids=["empty", "text"])
def test_an_archive_without_a_trace_is_refused(
    symd: Program, tmp_path: Path, members: dict[str, bytes]
) -> None:
    assert ".etl" in assert_refused(symd, write_zip(tmp_path / "other.zip", members))


def test_a_cut_archive_is_refused(symd: Program, tmp_path: Path) -> None:
    path = write_zip(tmp_path / "download", {"game.etl": one_sample()})
    path.write_bytes(path.read_bytes()[:-150])

    assert "zip" in assert_refused(symd, path)


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_member_that_fails_its_checksum_is_not_trusted(
    symd: Program, tmp_path: Path, compression: int
) -> None:
    trace = one_sample()
    path = write_zip(tmp_path / "game.zip", {"game.etl": trace}, compression)
    checksum = zlib.crc32(trace).to_bytes(4, "little")
    path.write_bytes(path.read_bytes().replace(checksum, b"oops"))

    assert_refused(symd, path)


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize(
    "member", [PERFVIEW_PDB, PERFVIEW_PDB.upper(), f"symbols/{GAME.store_path}", "game.pdb"]
)
def test_symbols_in_the_archive_name_its_frames(
    symd: Program, tmp_path: Path, member: str, compression: int
) -> None:
    members = {"game.etl": one_sample(), member: pdb_of(GAME, "main").to_bytes()}

    assert symd.folded(write_zip(tmp_path / "game.etl.zip", members, compression)) == NAMED
    assert [path.name for path in tmp_path.iterdir()] == ["game.etl.zip"]


def test_an_archived_pdb_of_another_build_is_refused(symd: Program, tmp_path: Path) -> None:
    other = pdb_of(Module.named("game.exe", build=2), "wrong")
    members = {"game.etl": one_sample(), PERFVIEW_PDB: other.to_bytes()}
    path = write_zip(tmp_path / "game.etl.zip", members)

    assert symd.folded(path) == UNNAMED
    assert [row["status"] for row in symd.json(path)["symbols"]] == ["mismatched"]


@pytest.mark.parametrize("place", ["game.pdb", "GAME.PDB"])
def test_a_pdb_beside_the_trace_is_used(symd: Program, tmp_path: Path, place: str) -> None:
    pdb_of(GAME, "main").write(tmp_path / "capture" / place)
    (tmp_path / "capture/game.etl").write_bytes(one_sample())

    assert symd.folded("capture/game.etl") == NAMED


def test_a_pdb_put_beside_the_trace_is_used_at_once(symd: Program, tmp_path: Path) -> None:
    (tmp_path / "game.etl").write_bytes(one_sample())
    assert symd.folded("game.etl") == UNNAMED

    pdb_of(GAME, "main").write(tmp_path / "game.pdb")

    assert symd.folded("game.etl") == NAMED


def test_a_pdb_in_one_archive_never_names_another_trace(symd: Program, tmp_path: Path) -> None:
    def archive(name: str, function: str) -> Path:
        members = {"game.etl": one_sample(), PERFVIEW_PDB: pdb_of(GAME, function).to_bytes()}
        return write_zip(tmp_path / name, members)

    (tmp_path / "game.etl").write_bytes(one_sample())
    pdb_of(GAME, "main").write(tmp_path / "store" / GAME.store_path)
    foreign = {"game.exe (100);game.exe!evil": 1}

    assert symd.folded(archive("foreign.zip", "evil")) == foreign
    assert symd.folded("game.etl") == UNNAMED
    assert symd.folded(archive("own.zip", "main")) == NAMED
    assert symd.folded("--symbol-path", "store", "game.etl") == NAMED
    assert symd.folded(archive("foreign.zip", "main")) == NAMED
