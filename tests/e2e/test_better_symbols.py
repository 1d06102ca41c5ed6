"""A stripped PDB and the private one share a key. Lines appear when they can, and never go away."""

import shutil
from pathlib import Path

import pytest

from support.daemon import name_and_id
from support.frames import resolve
from support.game import GAME
from support.pdb_writer import Line, Pdb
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
