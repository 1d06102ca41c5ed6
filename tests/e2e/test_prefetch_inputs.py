"""Each kind of input to `symd prefetch`, as --list shows it."""

import os
import random
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from support import elf_samples
from support.elf import build_id
from support.etl import Module, Session
from support.game import DRIVER, GAME, KERNEL, NTDLL, Game, image_of
from support.minidump_writer import Loaded, elf_record, minidump, nb10
from support.prefetch import image_line, lines_of, pdb_line
from support.program import Argument, Program
from support.symbol_server import SymbolServer

TOOL = Module.named("tool.dll")
MANIFEST = "".join(f"{line}\n" for line in lines_of(GAME, NTDLL))


def listed(symd: Program, *args: Argument, stdin: bytes | None = None) -> list[str]:
    return symd.run("prefetch", "--list", *args, stdin=stdin).stdout.splitlines()


def refusal(symd: Program, *args: Argument) -> str:
    result = symd.run("prefetch", "--list", *args, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    return result.stderr


def test_a_trace_lists_the_modules_with_frames_hottest_first(
    symd: Program, server: SymbolServer, game: Game, tmp_path: Path
) -> None:
    game.main.sample(game.exe + 0x1010, game.ntdll + 0x1010, count=5)
    game.main.sample(game.exe + 0x1010)
    game.trace.idle_thread.sample(game.kernel + 0x1010, count=20)
    path = game.trace.write(tmp_path / "game.etl")

    assert listed(symd, path) == lines_of(NTDLL, GAME, KERNEL)
    assert listed(symd, path, "--all") == lines_of(NTDLL, GAME, KERNEL, DRIVER)
    assert not server.requests
    assert not symd.cache_dir.exists()


def test_a_zip_a_pipe_and_a_stack_file_list_what_the_trace_does(
    symd: Program, game: Game, tmp_path: Path
) -> None:
    game.play()
    game.main.sample(game.driver + 0x1010)  # Else only the trace has it, for its DPC.
    path = game.trace.write(tmp_path / "game.bin")
    with zipfile.ZipFile(tmp_path / "game.zip", "w") as archive:
        archive.write(path, "game.etl")
    symd.run("translate", "--addresses", "--idle", path, "-o", "game.folded")
    expected = lines_of(GAME, KERNEL, DRIVER, NTDLL)

    for name in ("game.bin", "game.zip", "game.folded"):
        assert listed(symd, name) == expected
        assert listed(symd, "-", stdin=(tmp_path / name).read_bytes()) == expected
    assert listed(symd, path, "game.zip", "game.folded", path) == expected


def test_files_of_one_capture_are_merged_and_others_are_not(symd: Program, tmp_path: Path) -> None:
    images, samples = Game(), Game(merged=False)
    samples.main.sample(samples.exe + 0x1010)
    other = Game(Session(counter_hz=3_000_000))
    other.main.sample(other.process.load(TOOL, 0x50_0000) + 0x1010)
    paths = [
        game.trace.write(tmp_path / f"{nth}.etl")
        for nth, game in enumerate((samples, other, images))
    ]

    assert symd.run("translate", *paths, check=False).returncode == 1
    assert listed(symd, *paths) == lines_of(GAME, TOOL)


def test_an_unmerged_trace_lists_the_images_that_have_a_key(symd: Program, tmp_path: Path) -> None:
    game = Game(merged=False)
    game.main.sample(game.exe + 0x1010, game.process.load(TOOL, 0x50_0000) + 0x1010)
    path = game.trace.write(tmp_path / "game.etl")

    result = symd.run("prefetch", "--list", "--strict", path, check=False)
    assert (result.returncode, result.stdout) == (3, f"{image_line(TOOL)}\n")
    assert "left out" in result.stderr


@pytest.mark.parametrize("padded", [False, True])
def test_a_minidump_with_every_kind_of_record(symd: Program, padded: bool) -> None:
    modules = [
        Loaded.of(GAME),
        Loaded.of(TOOL, nb10(0x3B7D84C0, 0x1A, "c:\\old\\tool.pdb")),
        Loaded.of(DRIVER, b""),
        Loaded("/usr/lib/libé.so.1", elf_record("ab" * 20)),
        Loaded("/usr/lib/libshort.so", elf_record("cd" * 8)),
        Loaded.of(GAME),
    ]
    lines = listed(symd, "-", stdin=minidump(modules, padded=padded))
    assert lines == [
        *lines_of(GAME),
        "tool.pdb,3B7D84C01a,1",
        image_line(TOOL),
        image_line(DRIVER),
        f"libé.so.1,elf-buildid-{'ab' * 20},1",
        f"libshort.so,elf-buildid-{'cd' * 8}{'0' * 24},1",
    ]
    assert listed(symd, "-", stdin="\n".join(lines).encode()) == lines


def test_programs_name_their_symbol_files(symd: Program, tmp_path: Path) -> None:
    program = elf_samples.build(tmp_path, "gcc")
    elf_samples.split(program, tmp_path / "app.debug")
    image = image_of(GAME).write(tmp_path / GAME.name)
    bare = replace(image_of(TOOL), pdb_path="").write(tmp_path / TOOL.name)

    assert listed(symd, image, bare, program) == [
        *lines_of(GAME),
        image_line(TOOL),
        f"app.debug,elf-buildid-{build_id(program)},1",
    ]


def test_a_folder_is_walked_safely(symd: Program, game: Game, tmp_path: Path) -> None:
    top = tmp_path / "top"
    image_of(TOOL).write(top / "a/b" / TOOL.name)
    (top / "a/b/up").symlink_to(top)
    (top / "again").symlink_to("a")
    (top / "itself").symlink_to("itself")
    os.mkfifo(top / "pipe")
    (top / "notes.txt").write_text("not a manifest")
    (top / "empty").touch()
    (top / "crash.dmp").write_bytes(minidump([Loaded.of(DRIVER)]))
    (top / "cut.dll").write_bytes(image_of(NTDLL).to_bytes()[:2000])
    game.main.sample(game.exe + 0x1010)
    game.trace.write(top / "game.etl")

    result = symd.run("prefetch", "--list", "--strict", top, check=False)
    assert result.stdout.splitlines() == lines_of(GAME, TOOL, DRIVER)
    assert result.returncode == 3
    assert "cut.dll: the image is cut short" in result.stderr
    assert "skipped: 4" in result.stderr
    assert "not a regular file" in refusal(symd, top / "pipe")
    assert "cut.dll" in refusal(symd, top / "cut.dll")


def test_damaged_files_do_not_stop_a_folder(symd: Program, game: Game, tmp_path: Path) -> None:
    game.play()
    elf = elf_samples.build(tmp_path, "gcc").read_bytes()
    dump = minidump([Loaded.of(GAME), Loaded("/x", elf_record("ab" * 20))])
    image = replace(image_of(GAME), code_size=0).to_bytes()
    folder, chance = tmp_path / "damaged", random.Random(1)
    folder.mkdir()
    for kind, whole in enumerate((elf, dump, image, game.trace.to_bytes())):
        for nth in range(100):
            data = bytearray(whole[: chance.randrange(8, len(whole))] if nth % 3 == 0 else whole)
            for _ in range(8):
                data[chance.randrange(6, min(len(data), 2000))] = chance.choice([0, 0x7F, 0xFF])
            (folder / f"{kind}-{nth}").write_bytes(data)
    image_of(TOOL).write(folder / "z" / TOOL.name)

    assert pdb_line(TOOL) in listed(symd, folder)


@pytest.mark.parametrize(
    "saved",
    [
        MANIFEST.replace("\n", "\r\n").encode("utf-8-sig"),
        MANIFEST.replace("\n", "\r\n").encode("utf-16"),
        MANIFEST.replace("\n", "\r").encode(),
        MANIFEST.replace("\n", " \n\n# A remark\n").replace(",", " , ").encode(),
        MANIFEST.lower().replace(",2\n", ",1\n").replace(",1\n", ",17\n").rstrip().encode(),
        (MANIFEST + MANIFEST.upper()).encode(),
    ],
    ids=["BOM", "UTF-16", "CR", "blanks", "case and numbers", "twice"],
)
def test_a_manifest_reads_the_same_however_it_was_saved(symd: Program, saved: bytes) -> None:
    assert listed(symd, "-", stdin=saved) == MANIFEST.splitlines()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("game.pdb", "NAME,ID,NUMBER"),
        (f"game.pdb,{GAME.debug_id}", "NAME,ID,NUMBER"),
        (f"game.pdb,{GAME.debug_id[:-1]},1", "not an id"),
        ("game.exe,12345,2", "not an id"),
        (f"..,{GAME.debug_id},1", "not the name of a file"),
    ],
)
def test_a_bad_line_is_an_error_with_its_place(
    symd: Program, tmp_path: Path, line: str, cause: str
) -> None:
    (tmp_path / "list.txt").write_text(f"{pdb_line(GAME)}\r\n\r\n{line}\r\n")
    said = refusal(symd, "list.txt")
    assert "list.txt:3:" in said
    assert cause in said


def test_other_files_are_refused_by_name(symd: Program, tmp_path: Path) -> None:
    (tmp_path / "photo.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0")
    (tmp_path / "cut.dmp").write_bytes(minidump([Loaded.of(GAME)])[:-1])
    assert "photo.png is of another kind" in refusal(symd, "photo.png")
    assert "cut.dmp: the minidump is damaged or cut short" in refusal(symd, "cut.dmp")
    assert "absent.etl" in refusal(symd, "absent.etl")


def test_a_capture_that_cannot_be_read_does_not_stop_its_folder(
    symd: Program, game: Game, tmp_path: Path
) -> None:
    image_of(TOOL).write(tmp_path / "top" / TOOL.name)
    log = game.trace.write(tmp_path / "game.etl")
    for nth in range(513):
        os.link(log, tmp_path / f"top/{nth}.etl")

    result = symd.run("prefetch", "--list", "--strict", "top", check=False)
    assert (result.returncode, result.stdout.splitlines()) == (3, lines_of(TOOL))
    assert "more than the limit of 512 trace files" in result.stderr
    assert "limit of 512" in refusal(symd, *(tmp_path / "top").glob("*.etl"))
