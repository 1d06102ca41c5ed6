"""The layouts of stores on disk, as they are read and as they are filled."""

import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest

from support import elf
from support.daemon import ask, name_and_id
from support.elf_samples import build, split
from support.frames import resolve
from support.game import GAME, pdb_of
from support.msf_writer import msfz_bytes
from support.program import TIMEOUT, Program
from support.symbol_server import SymbolServer

PDB = pdb_of(GAME, "main")
KEY = f"game.pdb/{GAME.debug_id}"


def put(path: Path, content: bytes | str = b"") -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def cabinet(scratch: Path) -> bytes:
    plain = PDB.write(scratch / "packing/game.pdb")
    subprocess.run(["gcab", "-czn", plain.with_name("cab"), plain], check=True, timeout=TIMEOUT)
    return plain.with_name("cab").read_bytes()


def files_in(folder: Path) -> list[str]:
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


FORMS: dict[str, Callable[[Path], bytes]] = {
    "game.pdb": lambda _: PDB.to_bytes(),
    "game.pd_": cabinet,
    "msfz0/game.pdb": lambda _: msfz_bytes(PDB.streams()),
    "game.sym": lambda _: (
        f"MODULE windows x86_64 {GAME.debug_id} game.pdb\nFUNC 1000 100 0 main\n".encode()
    ),
}


@pytest.mark.parametrize("spell", [str, str.upper])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_found_and_passed_on_under_its_own_name(
    symd: Program, tmp_path: Path, form: str, spell: Callable[[str], str]
) -> None:
    origin = put(tmp_path / "origin" / spell(f"{KEY}/{form}"), FORMS[form](tmp_path))

    assert ask(symd, GAME, "--symbol-path", "srv*near*origin") == ("main", "")
    assert files_in(tmp_path / "near") == [f"{KEY}/{form}", "pingme.txt"]
    assert (tmp_path / "near" / KEY / form).read_bytes() == origin.read_bytes()


@pytest.mark.parametrize("form", ["game.pd_", "game.sym"])
def test_other_forms_in_a_plain_folder(symd: Program, tmp_path: Path, form: str) -> None:
    put(tmp_path / "pdbs" / form, FORMS[form](tmp_path))

    assert ask(symd, GAME, "--symbol-path", "srv*pdbs")[0] == "not_found"
    assert ask(symd, GAME, "--symbol-path", "pdbs") == ("main", "")


def test_two_tiers(symd: Program, tmp_path: Path) -> None:
    PDB.write(tmp_path / "origin/GA" / GAME.store_path)
    put(tmp_path / "near/index2.txt")
    assert ask(symd, GAME, "--symbol-path", "srv*near*origin")[0] == "not_found"

    put(tmp_path / "origin/INDEX2.TXT")
    assert ask(symd, GAME, "--symbol-path", "srv*near*origin") == ("main", "")
    assert files_in(tmp_path / "near") == [f"ga/{GAME.store_path}", "index2.txt"]


def test_a_folder_in_another_case_is_reused(symd: Program, tmp_path: Path) -> None:
    PDB.write(tmp_path / "origin" / GAME.store_path)
    (tmp_path / "near/Game.PDB" / GAME.debug_id.lower()).mkdir(parents=True)

    assert ask(symd, GAME, "--symbol-path", "srv*near*origin") == ("main", "")
    assert files_in(tmp_path / "near") == [f"Game.PDB/{GAME.debug_id.lower()}/game.pdb"]


@pytest.mark.parametrize("broken", [b"", b"<html>Not found</html>", PDB.to_bytes()[:5000]], ids=len)
def test_a_broken_copy_is_replaced(symd: Program, tmp_path: Path, broken: bytes) -> None:
    PDB.write(tmp_path / "origin" / GAME.store_path)
    copy = put(tmp_path / "near" / GAME.store_path, broken)

    assert ask(symd, GAME, "--symbol-path", "srv*near*origin")[0] == "main"
    assert copy.read_bytes() == PDB.to_bytes()


def test_a_file_that_may_be_good_is_left_alone(symd: Program, tmp_path: Path) -> None:
    PDB.write(tmp_path / "origin" / GAME.store_path)
    theirs = b"Microsoft C/C++ MSF 9.00" + bytes(9000)
    copy = put(tmp_path / "near" / GAME.store_path, theirs)

    assert ask(symd, GAME, "--symbol-path", "srv*near*origin")[0] == "main"
    assert copy.read_bytes() == theirs


@pytest.mark.parametrize(
    "place",
    [
        ".build-id/{id[0]}{id[1]}/{rest}.debug",
        "_.debug/elf-buildid-sym-{id}00000000/_.debug",
        "app/elf-buildid-{id}00000000/app",
        "app/{id}/app",
    ],
)
def test_elf_layouts(symd: Program, tmp_path: Path, place: str) -> None:
    program = build(tmp_path / "build", "gcc", "-Wl,--build-id=md5")
    identity, address = elf.build_id(program), dict(elf.functions(program))["work"].start
    split(program, tmp_path / "origin" / place.format(id=identity, rest=identity[2:]), link=False)
    frames = resolve(symd, f"app/{identity}", [address], "--symbol-path", "srv*near*origin")

    assert frames[0][0].quality == "lines"
    assert f"_.debug/elf-buildid-sym-{identity}00000000/_.debug" in files_in(tmp_path / "near")


def test_a_real_lzx_cabinet_gives_the_answers_of_its_contents(
    symd: Program, tmp_path: Path, corpus: Path
) -> None:
    if not shutil.which("cabextract"):
        pytest.skip("cabextract is not installed")
    packed = corpus / "pdb/lumix/studio.pd_"
    subprocess.run(["cabextract", "-qd", tmp_path / "plain", packed], check=True, timeout=TIMEOUT)
    (plain,) = (tmp_path / "plain").iterdir()
    refusal = symd.run("resolve", f"studio.pdb/{GAME.debug_id}", "0", "--symbol-path", "plain")
    key = f"studio.pdb/{refusal.stderr.partition('its id is ')[2].partition(',')[0]}"
    put(tmp_path / "store" / key / "studio.pd_", packed.read_bytes())
    addresses = range(0x1000, 0x100000, 0x400)
    expected = resolve(symd, plain, addresses)

    assert any(frames[0].function for frames in expected)
    assert resolve(symd, key, addresses, "--symbol-path", "srv*store") == expected


@pytest.fixture
def pointer(symd: Program, tmp_path: Path) -> Path:
    """A store's file.ptr, yet to be written. The PDB is inside the roots, and also outside."""
    PDB.write(tmp_path / "drops/Build 7/Game.pdb")
    PDB.write(tmp_path / "drops-private/game.pdb")
    (tmp_path / "drops/out").symlink_to(tmp_path / "drops-private")
    (tmp_path / "drops/latest").symlink_to("Build 7")
    (tmp_path / "mnt").symlink_to("drops")
    put(tmp_path / "symd.conf", "[symbols]\npointer_root = drops/\n[mounts]\n\\\\ci\\drops = mnt")
    symd.env |= {"SYMD_CONFIG": "symd.conf", "_NT_SYMBOL_PATH": "srv*store"}
    return tmp_path / "store" / KEY / "file.ptr"


@pytest.mark.parametrize(
    "text",
    [
        "{}/drops/Build 7/Game.pdb",
        "PATH:{}/drops/latest/game.pdb\n",
        "\ufeffPATH:\\\\CI\\Drops\\BUILD 7\\game.pdb\r\n",
        'path: "\\\\ci\\drops\\old\\..\\build 7\\game.pdb" ',
        "\\\\?\\UNC\\ci\\drops\\Build 7\\Game.pdb",
    ],
)
def test_a_pointer_is_followed(symd: Program, tmp_path: Path, pointer: Path, text: str) -> None:
    put(pointer, text.format(tmp_path))

    assert ask(symd, GAME) == ("main", "")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("{}/drops-private/game.pdb", "outside the configured roots"),
        ("{}/drops/../drops-private/game.pdb", "outside the configured roots"),
        ("{}/drops/out/game.pdb", "a link there leads outside"),
        ("\\\\ci\\drops\\..\\drops-private\\game.pdb", "add it to [mounts]"),
        ("\\\\ci\\drops\\gone.pdb", "gone.pdb: No such file"),
        ("../../../drops/Build 7/Game.pdb", "one absolute path"),
        ("{}/drops/Build 7/Game.pdb\nmore", "one absolute path"),
        ("", "one absolute path"),
        ("MSG: The build has expired", "not found"),
    ],
)
def test_a_pointer_that_is_not_followed(
    symd: Program, tmp_path: Path, pointer: Path, text: str, complaint: str
) -> None:
    put(pointer, text.format(tmp_path))
    result = symd.run("resolve", "--strict", name_and_id(GAME), "1000", check=False)

    assert result.returncode == 3
    assert complaint in result.stderr


@pytest.mark.parametrize(("target", "is_followed"), [("BUILD 7", True), ("out", False)])
def test_a_servers_pointer_obeys_the_same_rules(
    symd: Program, server: SymbolServer, pointer: Path, target: str, is_followed: bool
) -> None:
    server.publish(f"{KEY}/{pointer.name}", f"PATH:\\\\ci\\drops\\{target}\\game.pdb".encode())

    assert (ask(symd, GAME, "--symbol-path", server.url)[0] == "main") == is_followed
