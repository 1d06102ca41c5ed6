"""A trace with no PDB identities gets its names back through the images that ran."""

import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from support.api import post_json
from support.daemon import serve
from support.etl import Module, Phase, Trace
from support.game import image_of, pdb_of

BY_OFFSET = {"game.exe (100);game.exe+0x1010": 1, "game.exe (100);game.exe+0x2010": 3}
BY_PDB = {"game.exe (100);game.exe!draw": 1, "game.exe (100);game.exe!shade": 3}
GAME = replace(Module.named("game.exe"), checksum=0x1_2345)
REBUILT = replace(Module.named("game.exe", build=2), checksum=0x1_5432)


def record(path: Path, module: Module, phase: Phase) -> Path:
    """Only an image that is loaded during the trace has its link time in it."""
    trace = Trace(merged=False)
    process = trace.process(100, "game.exe", Phase.OPENING_RUNDOWN)
    exe, thread = process.load(module, 0x40_0000, phase), process.thread(7)
    thread.sample(exe + 0x1010)
    thread.sample(exe + 0x2010, count=3)
    return trace.write(path)


@pytest.fixture
def trace(tmp_path: Path) -> Path:
    return record(tmp_path / "game.etl", GAME, Phase.START)


def supply(folder: Path, build: Module) -> None:
    folder.mkdir(exist_ok=True)
    image_of(build).write(folder / "game.exe")
    pdb_of(build, "draw", "shade").write(folder / "game.pdb")


def publish(server) -> None:
    server.publish(GAME.image_store_path, image_of(GAME).to_bytes())
    server.publish(GAME.store_path, pdb_of(GAME, "draw", "shade").to_bytes())


def test_without_images_frames_are_offsets_and_the_merge_command_is_given(symd, server, trace):
    assert symd.folded(trace) == BY_OFFSET
    report = symd.json(trace)
    [row] = report["symbols"]
    assert (row["status"], row["debug_id"], row["inferred"]) == ("no_identity", None, False)
    assert any("xperf -merge" in note for note in report["trace"]["notes"])


def test_a_served_image_leads_to_a_pdb_that_is_labelled_inferred(symd, server, trace):
    publish(server)

    assert symd.folded(trace) == BY_PDB
    assert server.keys == [GAME.image_store_path, GAME.store_path]
    [row] = symd.json(trace)["symbols"]
    assert (row["status"], row["inferred"]) == ("found", True)
    assert GAME.store_path.startswith(f"{row['debug_file']}/{row['debug_id']}/")
    assert "inferred from an image" in " ".join(symd.run("translate", trace).stdout.split())


def test_the_http_reply_labels_it_too(symd, server):
    publish(server)
    url = serve(symd, "--listen", "127.0.0.1:0")
    code_id = GAME.image_store_path.split("/")[1]
    asked = {"code_file": "game.exe", "code_id": code_id, "addresses": ["0x1010"]}

    [module] = post_json(url, "resolve", {"modules": [asked]})["modules"]

    assert f"{module['inferred']}/game.pdb" == GAME.store_path
    assert module["answers"][0]["frames"][0]["function"] == "draw"


@pytest.mark.parametrize("phase", [Phase.START, Phase.OPENING_RUNDOWN])
@pytest.mark.parametrize("place", ["beside", "on the path", "zipped"])
@pytest.mark.parametrize(("build", "expected"), [(GAME, BY_PDB), (REBUILT, BY_OFFSET)])
def test_only_the_build_that_ran_gives_names(symd, tmp_path, phase, place, build, expected):
    trace = record(tmp_path / "game.etl", GAME, phase)
    folder = tmp_path if place == "beside" else tmp_path / "build"
    supply(folder, build)
    if place == "on the path":
        symd.env["_NT_SYMBOL_PATH"] = folder
    if place == "zipped":
        with zipfile.ZipFile(tmp_path / "game.zip", "w") as archive:
            for path in (trace, *folder.iterdir()):
                archive.write(path, path.name)
        trace = tmp_path / "game.zip"

    assert symd.folded(trace) == expected
    assert symd.json(trace)["symbols"][0]["status"] == ("found" if build is GAME else "mismatched")


@pytest.mark.parametrize("place", ["store", "cache"])
def test_a_checksum_picks_the_build_among_several(symd, server, tmp_path, place):
    trace = record(tmp_path / "game.etl", GAME, Phase.OPENING_RUNDOWN)
    for build in (replace(REBUILT, link_time=1), GAME):
        image_of(build).write(tmp_path / "store" / build.image_store_path)
    server.publish(GAME.store_path, pdb_of(GAME, "draw", "shade").to_bytes())
    if place == "cache":
        symd.run("add", "store")
    else:
        symd.env["_NT_SYMBOL_PATH"] = f"srv*store*{server.url}"

    assert symd.folded(trace) == BY_PDB
    assert server.keys == [GAME.store_path]


def test_an_image_that_cannot_be_checked_names_nothing(symd, tmp_path):
    unchecked = replace(GAME, checksum=0)
    supply(tmp_path, unchecked)

    assert symd.folded(record(tmp_path / "game.etl", unchecked, Phase.OPENING_RUNDOWN)) == BY_OFFSET


def test_a_pdb_without_its_image_names_nothing(symd, trace, tmp_path):
    pdb_of(GAME, "draw", "shade").write(tmp_path / "game.pdb")

    assert symd.folded(trace) == BY_OFFSET


def test_the_right_image_does_not_vouch_for_another_pdb(symd, trace, tmp_path):
    supply(tmp_path, REBUILT)
    image_of(GAME).write(tmp_path / "game.exe")

    assert set(symd.folded(trace)) == {
        "game.exe (100);game.exe!Draw",
        "game.exe (100);game.exe!sub_2000",
    }
    assert symd.json(trace)["symbols"][0]["status"] == "mismatched"


def test_a_served_image_finds_the_pdb_beside_the_trace(symd, server, trace, tmp_path):
    server.publish(GAME.image_store_path, image_of(GAME).to_bytes())
    pdb_of(GAME, "draw", "shade").write(tmp_path / "game.pdb")

    assert symd.folded(trace) == BY_PDB


def test_stacks_written_earlier_fold_to_the_same_names(symd, server, trace):
    publish(server)
    addresses = symd.run("translate", "--addresses", trace).stdout

    assert symd.run("fold", stdin=addresses).folded() == BY_PDB


def test_the_image_and_the_pdb_both_fill_a_store(symd, server, trace, tmp_path):
    publish(server)
    store = tmp_path / "store"

    assert symd.folded(trace, "--symbol-path", f"srv*{store}*{server.url}") == BY_PDB

    assert (store / GAME.image_store_path).is_file()
    assert (store / GAME.store_path).is_file()
