"""Bundles: their layout, and that they give the same stacks with no network."""

import random
import resource
import signal
import subprocess
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from support import elf_samples
from support.elf import build_id
from support.etl import Module, Phase
from support.frames import resolve
from support.game import DRIVER, GAME, KERNEL, NTDLL, Game, image_of, pdb_of
from support.msf_writer import msfz_bytes
from support.prefetch import pdb_line, prefetch, publish
from support.program import TIMEOUT, Argument, Program
from support.symbol_server import SymbolServer

PLUGIN = Module.named("Plug In.dll")


def members(path: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def folded(symd: Program, *args: Argument, cache: Path | None = None) -> bytes:
    env = {"SYMD_CACHE_DIR": cache} if cache else None
    return symd.run("translate", "--format", "folded", "--idle", *args, env=env).stdout_bytes


def record(server: SymbolServer, path: Path, merged: bool) -> Path:
    """The driver has only its image, and the plug-in has no identity but its image's."""
    game = Game(merged=merged)
    game.play()
    driver = game.driver if merged else game.trace.driver(DRIVER, 0x300_0000, Phase.START)
    game.main.sample(game.exe + 0x1010, driver + 0x1010)
    game.trace.merged = False
    game.main.sample(game.process.load(PLUGIN, 0x50_0000) + 0x2010)
    publish(server, GAME, NTDLL, KERNEL, PLUGIN)
    for module in (DRIVER, PLUGIN):
        server.publish(module.image_store_path, image_of(module).to_bytes())
    return game.trace.write(path)


def assert_same_offline(symd: Program, trace: Path, expected: bytes) -> None:
    added, unpacked = symd.cwd / "added", symd.cwd / "unpacked"
    with zipfile.ZipFile(symd.cwd / "out.zip") as archive:
        archive.extractall(unpacked)
    from_store = folded(symd, trace, "--symbol-path", f"srv*{unpacked}", cache=symd.cwd / "fresh")
    assert from_store == expected
    symd.run("add", "out.zip", env={"SYMD_CACHE_DIR": added})
    assert folded(symd, trace, "--offline", "--symbol-path", "", cache=added) == expected


@pytest.mark.parametrize("merged", [True, False], ids=["merged", "unmerged"])
@pytest.mark.parametrize("by_manifest", [False, True], ids=["trace", "manifest"])
def test_a_bundle_gives_the_same_stacks_offline(
    symd: Program, server: SymbolServer, tmp_path: Path, merged: bool, by_manifest: bool
) -> None:
    trace = record(server, tmp_path / "game.etl", merged)
    online = folded(symd, trace, cache=tmp_path / "online")
    assert b"gpu.sys!Draw" in online
    assert b"Plug In.dll!second" in online
    assert (b"ntdll.dll!third" in online) == merged

    wanted = symd.run("prefetch", "--list", trace).stdout_bytes
    symd.run("prefetch", "-" if by_manifest else trace, "--bundle", "out.zip", stdin=wanted)
    asked = len(server.requests)
    assert folded(symd, trace, "--offline") == online
    assert_same_offline(symd, trace, online)
    assert len(server.requests) == asked


def test_an_image_known_by_its_checksum_is_packed_under_its_real_key(
    symd: Program, tmp_path: Path
) -> None:
    module = replace(PLUGIN, checksum=0xABCDEF)
    game = Game(merged=False)
    game.main.sample(game.process.load(module, 0x50_0000, Phase.OPENING_RUNDOWN) + 0x1010)
    trace = game.trace.write(tmp_path / "game.etl")
    image_of(module).write(tmp_path / "programs" / module.name)
    pdb_of(module, "run").write(tmp_path / "programs" / module.pdb_name)

    symd.run("prefetch", trace, "--symbol-path", "programs", "--strict", "--bundle", "out.zip")
    assert {module.image_store_path, module.store_path} < set(members(tmp_path / "out.zip"))
    assert_same_offline(symd, trace, b"game.exe (100);Plug In.dll!run 1\n")


def test_each_format_is_packed_as_it_came_under_its_own_name(
    symd: Program, server: SymbolServer, game: Game, tmp_path: Path
) -> None:
    pdb_of(NTDLL, "packed").write(tmp_path / "ntdll.pdb")
    subprocess.run(["gcab", "-czn", "c", "ntdll.pdb"], cwd=tmp_path, check=True, timeout=TIMEOUT)
    (tmp_path / "ntdll.pdb").unlink()
    breakpad = f"MODULE windows x86_64 {DRIVER.debug_id} gpu.pdb\nFUNC 1000 100 0 dumped\n"
    padding = random.Random(1).randbytes(600_000) + bytes(600_000)
    files = {
        GAME: (GAME.store_path, pdb_of(GAME, "plain").to_bytes() + padding),
        NTDLL: (f"{NTDLL.store_path[:-1]}_", (tmp_path / "c").read_bytes()),
        DRIVER: (f"gpu.pdb/{DRIVER.debug_id}/gpu.sym", breakpad.encode()),
        KERNEL: (
            f"ntoskrnl.pdb/{KERNEL.debug_id}/msfz0/ntoskrnl.pdb",
            msfz_bytes(pdb_of(KERNEL, "chunked").streams()),
        ),
    }
    for module, (_, contents) in files.items():
        server.publish(module.store_path, contents)
    game.main.sample(*(at + 0x1010 for at in (game.exe, game.ntdll, game.kernel, game.driver)))
    trace = game.trace.write(tmp_path / "game.etl")

    symd.run("prefetch", trace, "--strict", "--bundle", "out.zip")
    packed = members(tmp_path / "out.zip")
    assert packed.pop("symd-bundle.txt").startswith(b"symd bundle 1\n")
    assert packed == {"pingme.txt": b"", **dict(files.values())}
    stack = b"game.exe!plain;ntdll.dll!packed;ntoskrnl.exe!chunked;gpu.sys!dumped 1\n"
    assert_same_offline(symd, trace, b"game.exe (100);" + stack)


@pytest.mark.parametrize("style", ["sha1", "md5"])
def test_a_debug_file_is_packed_under_its_build_id(
    symd: Program, tmp_path: Path, style: str
) -> None:
    program = elf_samples.build(tmp_path, "gcc", f"-Wl,--build-id={style}")
    addresses = range(0x1000, 0x1200, 4)
    expected = resolve(symd, program, addresses)
    (tmp_path / "debug").mkdir()
    elf_samples.split(program, tmp_path / "debug/app.debug")

    wanted = symd.run("prefetch", "--list", program).stdout
    options = ["--symbol-path", "debug", "--strict", "--bundle", "out.zip"]
    symd.run("prefetch", "-", *options, stdin=wanted)
    member = f"_.debug/elf-buildid-sym-{build_id(program):0<40}/_.debug"
    assert members(tmp_path / "out.zip")[member] == (tmp_path / "debug/app.debug").read_bytes()
    symd.env["SYMD_CACHE_DIR"] = tmp_path / "added"
    symd.run("add", "out.zip")
    assert resolve(symd, program, addresses) == expected


def test_the_same_input_gives_the_same_bytes(
    symd: Program, server: SymbolServer, tmp_path: Path
) -> None:
    trace = record(server, tmp_path / "game.etl", merged=True)
    symd.run("prefetch", trace, "--bundle", "one.zip")
    elsewhere: dict[str, Argument] = {"SYMD_CACHE_DIR": tmp_path / "other", "TZ": "XYZ-9"}
    symd.run("prefetch", trace, "--bundle", "two.zip", env=elsewhere)
    assert (tmp_path / "one.zip").read_bytes() == (tmp_path / "two.zip").read_bytes()


def test_a_failed_write_leaves_the_old_bundle(symd: Program, server: SymbolServer) -> None:
    publish(server, GAME)
    symd.run("prefetch", "-", stdin=pdb_line(GAME))
    (symd.cwd / "out.zip").write_bytes(b"old")

    def limit_files() -> None:
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))

    command = ["prefetch", "-", "--bundle", "out.zip"]
    result = symd.run(*command, stdin=pdb_line(GAME), check=False, preexec_fn=limit_files)
    assert (result.returncode, "cannot write out.zip" in result.stderr) == (1, True)
    assert [path.read_bytes() for path in symd.cwd.iterdir()] == [b"old"]
    symd.run(*command, stdin=pdb_line(GAME))
    assert GAME.store_path in members(symd.cwd / "out.zip")


def test_what_cannot_be_bundled_is_refused_before_any_download(
    symd: Program, server: SymbolServer
) -> None:
    (symd.cwd / "in.txt").write_text(pdb_line(GAME))
    for options, cause in (
        (["in.txt"], "will not overwrite"),
        (["absent/out.zip"], "cannot write"),
        (["."], "name of a file"),
        (["out.zip", "--list"], "--list"),
        (["out.zip", "--server", server.url], "not supported with --server"),
    ):
        result = symd.run("prefetch", "in.txt", "--bundle", *options, check=False)
        assert (result.returncode != 0, cause in result.stderr) == (True, True)
    assert not server.requests


@pytest.mark.parametrize("merged", [True, False], ids=["merged", "unmerged"])
def test_files_beside_a_trace_are_packed_but_stay_out_of_the_cache(
    symd: Program, tmp_path: Path, merged: bool
) -> None:
    game, lab = Game(merged=merged), tmp_path / "lab"
    plugin = game.process.load(PLUGIN, 0x50_0000)
    driver = game.driver if merged else game.trace.driver(DRIVER, 0x300_0000, Phase.START)
    game.main.sample(game.ntdll + 0x1010, plugin + 0x1010, driver + 0x1010)
    pdb_of(PLUGIN, "run").write(lab / PLUGIN.pdb_name)
    pdb_of(GAME, "of_another_build").write(lab / NTDLL.pdb_name)
    for module in (PLUGIN, DRIVER):
        image_of(module).write(lab / module.name)
    online = folded(symd, game.trace.write(lab / "game.etl"), cache=tmp_path / "online")
    assert b"Plug In.dll!run;gpu.sys!Draw" in online

    said = symd.run("prefetch", lab / "game.etl", "--bundle", "out.zip").stdout
    assert f"{2 if merged else 3} files from beside the input" in said
    assert not list(symd.cache_dir.glob("files/*"))
    assert_same_offline(symd, game.trace.write(tmp_path / "game.etl"), online)


class Elf:
    """One program as it was built, without DWARF, and without a symbol table too."""

    ADDRESSES = range(0x1000, 0x1200, 4)

    def __init__(self, folder: Path) -> None:
        self.whole = elf_samples.build(folder, "gcc")
        self.plain, self.bare = folder / "plain/app", folder / "bare/app"
        for copy, option in ((self.plain, "--strip-debug"), (self.bare, "--strip-all")):
            copy.parent.mkdir()
            subprocess.run(["objcopy", option, self.whole, copy], check=True, timeout=TIMEOUT)
        self.id = build_id(self.whole)
        self.line = f"app,elf-buildid-{self.id},1"


@pytest.fixture
def elf(tmp_path: Path) -> Elf:
    return Elf(tmp_path / "built")


@pytest.mark.parametrize("source", ["server", "folder", "cache"])
def test_an_elf_file_without_dwarf_is_pinned_and_packed(
    symd: Program, server: SymbolServer, elf: Elf, source: str
) -> None:
    expected = resolve(symd, f"app/{elf.id}", elf.ADDRESSES, "--symbol-path", elf.plain.parent)
    if source == "server":
        server.publish(f"_.debug/elf-buildid-sym-{elf.id}/_.debug", elf.plain.read_bytes())
        assert resolve(symd, f"app/{elf.id}", elf.ADDRESSES, "--refresh") == expected
    elif source == "folder":
        symd.env["_NT_SYMBOL_PATH"] = elf.plain.parent
    else:
        symd.run("add", elf.plain)
    (symd.cwd / "in.txt").write_text(elf.line)

    [row] = prefetch(symd, "in.txt", "--bundle", "out.zip").values()
    assert (row["image_only"], len(row["files"])) == (True, 1)
    assert members(symd.cwd / "out.zip")[f"app/elf-buildid-{elf.id}/app"] == elf.plain.read_bytes()
    assert resolve(symd, f"app/{elf.id}", elf.ADDRESSES, "--symbol-path", "") == expected


def test_a_debug_file_is_packed_in_place_of_an_added_program(symd: Program, elf: Elf) -> None:
    symd.run("add", elf.bare)
    (symd.cwd / "in.txt").write_text(elf.line)

    options: list[Argument] = ["--symbol-path", elf.whole.parent, "--bundle", "out.zip"]
    [row] = prefetch(symd, "in.txt", *options).values()
    assert [file["bytes"] for file in row["files"]] == [elf.whole.stat().st_size]
    assert elf.whole.read_bytes() in members(symd.cwd / "out.zip").values()


def test_refresh_asks_again_where_a_server_had_no_dwarf(
    symd: Program, server: SymbolServer, elf: Elf
) -> None:
    for file, quality in ((elf.plain, "function"), (elf.whole, "lines")):
        server.publish(f"_.debug/elf-buildid-sym-{elf.id}/_.debug", file.read_bytes())
        answers = resolve(symd, f"app/{elf.id}", elf.ADDRESSES, "--refresh")
        assert quality in {frames[0].quality for frames in answers}


def test_a_stripped_copy_does_not_hide_a_symbol_table(symd: Program, elf: Elf) -> None:
    expected = resolve(symd, elf.plain, elf.ADDRESSES)
    assert any(frames[0].function == "main" for frames in expected)
    symd.run("add", elf.bare)

    assert resolve(symd, elf.plain, elf.ADDRESSES) == expected
