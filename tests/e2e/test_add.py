"""`symd add`: what it takes, under which name, and that it never makes the cache poorer."""

import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from support import elf
from support.cache import full_pdb, kept_file, listed, quality, stripped_pdb, write
from support.daemon import ask, serve, wait_until
from support.elf_samples import build, split
from support.etl import Module
from support.frames import resolve
from support.game import GAME, NTDLL, pdb_of
from support.msf_writer import msfz_bytes
from support.pe_writer import Export, Image
from support.program import TIMEOUT, Program
from support.symbol_server import Gate, SymbolServer

PDB = pdb_of(GAME, "main")
BREAKPAD = f"MODULE windows x86_64 {GAME.debug_id} game.pdb\r\nFUNC 1000 100 0 main\r\n".encode()


def zip_of(path: Path, members: dict[str, bytes]) -> Path:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return path


def test_a_miss_ends_at_once(symd: Program, server: SymbolServer, tmp_path: Path) -> None:
    assert ask(symd, GAME)[0] == "not_found"
    wait_until(lambda: symd.run("cache", "status", "-f", "json").json()["misses"] == 1)
    file = PDB.write(tmp_path / "Game.PDB")
    result = symd.run("add", file)
    file.unlink()

    assert result.stdout.split("\n")[1].split() == [
        "added",
        "function",
        f"Game.PDB/{GAME.debug_id}",
    ]
    assert symd.run("cache", "status", "-f", "json").json()["misses"] == 0
    assert ask(symd, GAME)[0] == "main"


@pytest.mark.parametrize(
    ("path", "contents"),
    [
        ("game.pdb", msfz_bytes(PDB.streams())),
        ("anything.sym", BREAKPAD),
        ("game.sym", b"\xef\xbb\xbf" + BREAKPAD.replace(b" game.pdb", b"")),
        (f"game.pdb/{GAME.debug_id.lower()}/blob", PDB.to_bytes()),
        (f"game.pdb/{GAME.debug_id}/msfz0/game.pdb", msfz_bytes(PDB.streams())),
        (f"builds/{GAME.debug_id}/game.pdb", PDB.to_bytes()),
        (f"game.pdb/{NTDLL.debug_id}/game.pdb", PDB.to_bytes()),
    ],
    ids=["msfz", "breakpad", "nameless", "store", "msfz-store", "no-store", "misfiled"],
)
def test_names(symd: Program, tmp_path: Path, path: str, contents: bytes) -> None:
    symd.run("add", write(tmp_path / path, contents))
    assert ask(symd, GAME) == ("main", "")


@pytest.mark.parametrize("name", ["game.pd_", "symbols.cab"])
def test_a_cabinet_is_kept_unpacked(symd: Program, tmp_path: Path, name: str) -> None:
    command = ["gcab", "-czn", name, PDB.write(tmp_path / "game.pdb").name]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=TIMEOUT)
    symd.run("add", name)
    assert kept_file(symd, GAME).read_bytes() == PDB.to_bytes()


def test_an_image_does_not_hide_its_pdb(symd: Program, tmp_path: Path) -> None:
    assert GAME.guid
    image = Image(pdb_path="game.pdb", guid=GAME.guid, exports=[Export("exported", 0x1000)])
    symd.run("add", image.write(tmp_path / "game.exe"))
    assert listed(symd)["game.exe"]["id"] == image.code_id
    symd.run("add", PDB.write(tmp_path / "game.pdb"))
    assert ask(symd, GAME) == ("main", "")


def test_elf_is_found_by_build_id_whatever_its_name(symd: Program, tmp_path: Path) -> None:
    library = build(tmp_path, "gcc", "-shared", "-fPIC", "-Wl,--build-id=sha1")
    address = dict(elf.functions(library))["work"].start
    module = f"libother.so/{elf.build_id(library)}"
    split(library, tmp_path / "app.dbg")
    for file, verdict, expected in [
        (library, "added", "function"),
        (tmp_path / "app.dbg", "replaced", "lines"),
        (library, "declined", "lines"),
    ]:
        assert symd.run("add", file).stdout.split("\n")[1].startswith(verdict)
        assert resolve(symd, module, [address])[0][0].quality == expected
    assert [*listed(symd, module)] == [*listed(symd, "APP.*")] == ["app.dbg"]


def test_a_folder_with_traps(symd: Program, tmp_path: Path) -> None:
    folder = tmp_path / "build"
    PDB.write(folder / "deep/er/game.pdb")
    write(folder / NTDLL.store_path, full_pdb(NTDLL))
    write(folder / "notes.txt", b"hello")
    write(folder / "cut.pdb", PDB.to_bytes()[:5000])
    os.mkfifo(folder / "pipe.pdb")
    (folder / "deep/up").symlink_to(folder)
    (folder / "self").symlink_to("self")
    (folder / "cache").symlink_to(symd.cache_dir)
    result = symd.run("add", "build")

    assert "2 added, 0 already present, 0 declined, 1 failed, 3 other files" in result.stdout
    assert "cannot add build/cut.pdb: the PDB is cut short" in result.stderr
    assert "0 added, 2 already present" in symd.run("add", "build").stdout


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("missing.pdb", "No such file"),
        ("notes.txt", "not a symbol file"),
        ("pipe.pdb", "a pipe or device"),
        ("empty.pdb", "the file is empty"),
        ("cut.zip", "cut short or damaged"),
        ("nothing", "holds no symbol files"),
    ],
)
def test_a_named_file_that_is_bad(symd: Program, tmp_path: Path, name: str, reason: str) -> None:
    write(tmp_path / "notes.txt", b"hello")
    write(tmp_path / "empty.pdb", b"")
    write(tmp_path / "cut.zip", b"PK\3\4 and no more")
    write(tmp_path / "nothing/notes.txt", b"hello")
    os.mkfifo(tmp_path / "pipe.pdb")
    result = symd.run("add", name, PDB.write(tmp_path / "game.pdb"), check=False)

    assert result.returncode == 1
    assert f"cannot add {name}: " in result.stderr
    assert reason in result.stderr
    assert [*listed(symd)] == ["game.pdb"]


@pytest.mark.parametrize(
    ("top", "slash", "heading"),
    [
        ("", "/", b"symd bundle 1\n"),
        ("symbols/", "\\", b"\xef\xbb\xbfsymd bundle 1 \r\n\r\n"),
        ("../../", "/", b"symd bundle 1"),
    ],
)
def test_bundles(symd: Program, tmp_path: Path, top: str, slash: str, heading: bytes) -> None:
    members = {"symd-bundle.txt": heading, GAME.store_path: PDB.to_bytes(), "pingme.txt": b""}
    renamed = {(top + name).replace("/", slash): data for name, data in members.items()}
    symd.run("add", zip_of(tmp_path / "bundle.zip", renamed))

    assert ask(symd, GAME) == ("main", "")
    assert [*tmp_path.iterdir()] == [tmp_path / "bundle.zip"]
    assert not (symd.cache_dir.parent / "game.pdb").exists()


def test_a_newer_bundle_is_refused_whole(symd: Program, tmp_path: Path) -> None:
    members = {GAME.store_path: PDB.to_bytes(), "symd-bundle.txt": b"symd bundle 2\n"}
    result = symd.run("add", zip_of(tmp_path / "bundle.zip", members), check=False)
    assert result.returncode == 1
    assert "version 2" in result.stderr
    assert listed(symd) == {}


def test_a_server_is_not_supported(symd: Program, server: SymbolServer, tmp_path: Path) -> None:
    result = symd.run("add", "--server", server.url, PDB.write(tmp_path / "a.pdb"), check=False)
    assert (result.returncode, server.requests) == (2, [])
    assert "not supported" in result.stderr


@pytest.mark.parametrize("lost", ["nothing", "index/*/*", "files/*/*.note index/*/* catalogue"])
def test_lines_appear_and_never_regress(
    symd: Program, server: SymbolServer, tmp_path: Path, lost: str
) -> None:
    def lose() -> None:
        for path in [path for it in lost.split() for path in symd.cache_dir.glob(it)]:
            path.unlink()

    server.publish(GAME.store_path, stripped_pdb(GAME))
    assert quality(symd, GAME) == "public"
    lose()
    assert "replaced" in symd.run("add", write(tmp_path / "a/game.pdb", full_pdb(GAME))).stdout
    assert quality(symd, GAME) == "lines"
    lose()
    result = symd.run("add", write(tmp_path / "b/game.pdb", stripped_pdb(GAME)))
    assert "the cache holds a better file" in result.stderr
    lose()
    assert quality(symd, GAME, "--refresh") == "lines"
    assert kept_file(symd, GAME).read_bytes() == full_pdb(GAME)


def test_a_poorer_download_that_ends_later(
    symd: Program, server: SymbolServer, tmp_path: Path
) -> None:
    server.publish(GAME.store_path, stripped_pdb(GAME))
    server.behave(gate := Gate())
    serve(symd)
    asking = symd.start("resolve", f"game.pdb/{GAME.debug_id}", "1000")
    server.wait_for_requests(1)
    symd.run("add", write(tmp_path / "game.pdb", full_pdb(GAME)))
    shutil.rmtree(symd.cache_dir / "index")
    gate.release()
    symd.finish(asking)

    assert quality(symd, GAME) == "lines"
    assert kept_file(symd, GAME).read_bytes() == full_pdb(GAME)


def test_commands_that_race(symd: Program, tmp_path: Path) -> None:
    modules = [Module.named(f"m{nth}.dll") for nth in range(10)]
    for module in modules:
        write(tmp_path / "full" / module.pdb_name, full_pdb(module))
        write(tmp_path / "stripped" / module.pdb_name, stripped_pdb(module))
    racing = [symd.start("add", folder) for folder in ("stripped", "full", "stripped")]
    assert [symd.finish(process).returncode for process in racing] == [0, 0, 0]

    for module in modules:
        assert kept_file(symd, module).read_bytes() == full_pdb(module)
        assert quality(symd, module) == "lines"
