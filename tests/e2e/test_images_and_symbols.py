"""An image leads to its PDB, and a PDB that cannot be had leads back to its image."""

from dataclasses import replace
from pathlib import Path

import pytest

from support.etl import Module
from support.frames import resolve
from support.game import GAME, Game, image_of, pdb_of

ROOT = "game.exe (100);game.exe!"
BY_IMAGE = {ROOT + "Draw": 1, ROOT + "sub_2000": 3}
BY_PDB = {ROOT + "draw": 1, ROOT + "shade": 3}


@pytest.fixture
def trace(game: Game, tmp_path: Path) -> Path:
    game.main.sample(game.exe + 0x1010)
    game.main.sample(game.exe + 0x2010, count=3)
    return game.trace.write(tmp_path / "game.etl")


def test_a_published_image_names_what_it_can_and_the_pdb_is_still_missed(symd, server, trace):
    server.publish(GAME.image_store_path, image_of(GAME).to_bytes())

    assert symd.folded(trace) == BY_IMAGE
    [row] = symd.json(trace)["symbols"]
    assert (row["status"], "image alone" in row["detail"]) == ("not_found", True)
    assert "Samples named  25.0%" in symd.run("translate", trace).stdout
    assert server.plain_keys == [GAME.store_path, GAME.image_store_path]


def test_a_pdb_published_later_replaces_the_image(symd, server, trace):
    server.publish(GAME.image_store_path, image_of(GAME).to_bytes())
    assert symd.folded(trace) == BY_IMAGE

    server.publish(GAME.store_path, pdb_of(GAME, "draw", "shade").to_bytes())

    assert symd.folded(trace, "--refresh") == BY_PDB


def test_a_damaged_pdb_stays_malformed_beside_its_image(symd, server, trace):
    server.publish(GAME.store_path, pdb_of(GAME, "draw").to_bytes()[:5000])
    server.publish(GAME.image_store_path, image_of(GAME).to_bytes())

    assert symd.folded(trace) == BY_IMAGE
    assert symd.json(trace)["symbols"][0]["status"] == "malformed"


@pytest.mark.parametrize(
    "other",
    [replace(GAME, guid=Module.named("other.exe").guid), replace(GAME, link_time=1)],
    ids=["same key and another PDB", "another key"],
)
def test_an_image_of_another_build_names_nothing(symd, server, trace, other):
    server.publish(GAME.image_store_path, image_of(other).to_bytes())

    assert symd.folded(trace) == {ROOT + "?": 4}


def test_an_image_beside_the_trace_yields_to_a_pdb(symd, server, trace, tmp_path):
    image_of(GAME).write(tmp_path / "GAME.EXE")
    assert symd.folded(trace) == BY_IMAGE

    server.publish(GAME.store_path, pdb_of(GAME, "draw", "shade").to_bytes())

    assert symd.folded(trace, "--refresh") == BY_PDB


def name_at(symd, image: Path) -> tuple[str, str]:
    [[frame]] = resolve(symd, image, [0x1010])
    return frame.function, frame.quality


def test_a_named_image_finds_its_pdb_on_the_symbol_path(symd, server, tmp_path):
    server.publish(GAME.store_path, pdb_of(GAME, "draw").to_bytes())

    assert name_at(symd, image_of(GAME).write(tmp_path / "renamed.bin")) == ("draw", "function")


def test_a_named_image_takes_the_pdb_beside_it_once_that_is_the_right_one(symd, tmp_path):
    image = image_of(GAME).write(tmp_path / "bin/game.exe")
    assert name_at(symd, image) == ("Draw", "export")

    pdb_of(Module.named("game.exe", build=2), "wrong").write(tmp_path / "bin/game.pdb")
    assert name_at(symd, image) == ("Draw", "export")
    assert "another build" in symd.run("resolve", image, "1010").stderr

    pdb_of(GAME, "draw").write(tmp_path / "bin/game.pdb")
    assert name_at(symd, image) == ("draw", "function")


def test_a_linked_image_finds_the_pdb_beside_its_target_in_any_case(symd, tmp_path):
    pdb_of(GAME, "draw").write(
        image_of(GAME).write(tmp_path / "bin/game.exe").with_name("GAME.PDB")
    )
    (tmp_path / "link.exe").symlink_to("bin/game.exe")

    assert name_at(symd, tmp_path / "link.exe") == ("draw", "function")


def test_an_image_filed_under_its_pdbs_key_does_not_hide_the_pdb(symd, tmp_path):
    image_of(GAME).write(tmp_path / "first" / GAME.store_path)
    pdb_of(GAME, "draw").write_to_store(tmp_path / "second", "game.pdb")
    module = f"game.pdb/{GAME.debug_id}"

    for path, function in [("first", "Draw"), ("first", "Draw"), ("first;second", "draw")]:
        [[frame]] = resolve(symd, module, [0x1010], "--symbol-path", path)
        assert frame.function == function


def test_a_path_into_the_callers_own_descriptors_means_the_callers(symd, tmp_path):
    with pdb_of(GAME, "draw").write(tmp_path / "game.pdb").open() as file:
        path = f"/proc/self/fd/{file.fileno()}"
        result = symd.run("resolve", path, "1010", pass_fds=[file.fileno()])

    assert "draw+0x10" in result.stdout


def test_a_file_whose_name_looks_like_an_id_is_still_a_file(symd, tmp_path):
    (tmp_path / "builds").mkdir()
    pdb_of(GAME, "draw").write(tmp_path / "builds/20270102")

    assert name_at(symd, Path("builds/20270102")) == ("draw", "function")
