"""A stripped PDB and the private one share a key. Lines appear when they can, and never go away."""

import shutil
import zipfile
from pathlib import Path

import pytest

from support.daemon import name_and_id
from support.frames import resolve
from support.game import GAME
from support.pdb_writer import Line, Pdb
from support.prefetch import pdb_line
from support.symbol_server import SymbolServer

assert GAME.guid
STRIPPED = Pdb(GAME.guid, GAME.age).add_public("draw", 0x1000)
PRIVATE = Pdb(GAME.guid, GAME.age)
PRIVATE.add_function("draw", 0x1000, 0x100, lines=[Line(0x1000, 12, "draw.c")])


def quality(symd, *options) -> str:
    result = symd.run("resolve", "--format", "json", name_and_id(GAME), "0x1010", *options)
    return result.json()["quality"]


@pytest.fixture
def stripped_is_cached(symd, server) -> None:
    server.publish(GAME.store_path, STRIPPED.to_bytes())
    assert quality(symd) == "public"


@pytest.mark.usefixtures("stripped_is_cached")
def test_a_private_pdb_in_a_folder_beats_the_cached_one_for_good(symd, server, tmp_path):
    PRIVATE.write_to_store(tmp_path / "private", "game.pdb")

    assert quality(symd, "--symbol-path", f"srv*{server.url};{tmp_path}/private") == "lines"

    shutil.rmtree(tmp_path / "private")
    shutil.rmtree(symd.cache_dir / "index")
    assert quality(symd, "--refresh") == "lines"
    assert server.keys == [GAME.store_path]


@pytest.mark.usefixtures("stripped_is_cached")
def test_an_added_private_pdb_beats_the_cached_one_for_good(symd, tmp_path):
    symd.run("add", PRIVATE.write(tmp_path / "game.pdb"))
    assert quality(symd) == "lines"

    symd.run("add", STRIPPED.write(tmp_path / "game.pdb"), check=False)
    assert quality(symd, "--refresh") == "lines"


@pytest.mark.usefixtures("stripped_is_cached")
def test_another_server_is_asked_for_better_only_on_refresh(symd, server):
    with SymbolServer() as private:
        private.publish(GAME.store_path, PRIVATE.to_bytes())
        symd.env["_NT_SYMBOL_PATH"] = f"srv*{server.url};srv*{private.url}"

        assert quality(symd) == "public"
        assert private.keys == []
        assert quality(symd, "--refresh") == "lines"
    assert server.keys == [GAME.store_path]


@pytest.mark.parametrize("order", [(STRIPPED, PRIVATE), (PRIVATE, STRIPPED)])
def test_the_order_of_folders_does_not_matter(symd, tmp_path, order):
    for name, pdb in zip("ab", order, strict=True):
        pdb.write_to_store(tmp_path / name, "game.pdb")

    assert quality(symd, "--symbol-path", "a;b") == "lines"


def test_a_stripped_pdb_beside_a_trace_yields_to_the_cache(symd, server, game, tmp_path: Path):
    server.publish(GAME.store_path, PRIVATE.to_bytes())
    assert quality(symd) == "lines"
    STRIPPED.write(tmp_path / "game.pdb")
    game.main.sample(game.exe + 0x1010)

    [stack] = symd.folded(game.trace.write(tmp_path / "game.etl"), "--lines")

    assert "draw.c:12" in stack


def test_a_file_named_on_the_command_line_answers_for_itself(symd, server, tmp_path):
    server.publish(GAME.store_path, PRIVATE.to_bytes())
    assert quality(symd) == "lines"

    [[frame]] = resolve(symd, STRIPPED.write(tmp_path / "game.pdb"), [0x1010])

    assert frame.quality == "public"


def bundled(symd, *options) -> bytes:
    symd.run("prefetch", "-", "--strict", "--bundle", "out.zip", *options, stdin=pdb_line(GAME))
    with zipfile.ZipFile(symd.cwd / "out.zip") as archive:
        return archive.read(GAME.store_path)


@pytest.mark.parametrize("pins_stripped_first", [False, True])
def test_a_bundle_holds_the_file_that_gave_the_lines(symd, tmp_path, pins_stripped_first):
    STRIPPED.write_to_store(tmp_path / "a", "game.pdb")
    PRIVATE.write_to_store(tmp_path / "b", "game.pdb")
    assert quality(symd, "--symbol-path", "a;b") == "lines"
    if pins_stripped_first:
        assert bundled(symd, "--symbol-path", "a") == STRIPPED.to_bytes()

    assert bundled(symd, "--symbol-path", "a;b") == PRIVATE.to_bytes()


def test_a_second_server_is_asked_for_the_file_that_gave_the_lines(symd, server, tmp_path):
    PRIVATE.write_to_store(tmp_path / "gone", "game.pdb")
    assert quality(symd, "--symbol-path", "gone") == "lines"
    server.publish(GAME.store_path, STRIPPED.to_bytes())
    with SymbolServer() as private:
        private.publish(GAME.store_path, PRIVATE.to_bytes())
        path = f"srv*{server.url};srv*{private.url}"

        assert bundled(symd, "--symbol-path", path) == PRIVATE.to_bytes()


@pytest.mark.usefixtures("stripped_is_cached")
def test_a_private_pdb_that_was_once_beside_a_trace_is_still_pinned(symd, game, tmp_path):
    PRIVATE.write(tmp_path / "build/game.pdb")
    game.main.sample(game.exe + 0x1010)
    symd.folded(game.trace.write(tmp_path / "build/game.etl"))

    assert bundled(symd, "--symbol-path", tmp_path / "build") == PRIVATE.to_bytes()
    assert quality(symd, "--offline") == "lines"


@pytest.mark.parametrize("is_pinned", [False, True])
@pytest.mark.parametrize("source", ["server", "folder"])
def test_a_file_that_was_cut_in_the_cache_is_not_bundled(symd, server, tmp_path, source, is_pinned):
    server.publish(GAME.store_path, PRIVATE.to_bytes())
    PRIVATE.write_to_store(tmp_path / "folder", "game.pdb")
    assert bundled(symd) if is_pinned else quality(symd)
    [kept] = symd.cache_dir.glob("files/*/*/game.pdb")
    kept.write_bytes(PRIVATE.to_bytes()[:5000])

    path = f"srv*{server.url}" if source == "server" else "folder"
    assert bundled(symd, "--symbol-path", path) == PRIVATE.to_bytes()
