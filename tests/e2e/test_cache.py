"""What the cache remembers, and that nothing bad in it is ever served."""

import os
import signal
from dataclasses import replace
from pathlib import Path

import pytest

from support.daemon import ask, daemon_folder, daemon_pid, serve, wait_until
from support.etl import Module
from support.game import GAME, Game, pdb_of
from support.program import Program
from support.symbol_server import SymbolServer, healthy, stalls_midway

PDB = pdb_of(GAME, "main").to_bytes()
OTHER_BUILD = Module.named("game.exe", build=2)
BAD_FILES = {
    "half": (PDB[: len(PDB) // 2], "malformed"),
    "page": (b"404 Not Found", "malformed"),
    "empty": (b"", "malformed"),
    "other": (pdb_of(OTHER_BUILD, "wrong").to_bytes(), "mismatched"),
}


def kept_files(symd: Program) -> list[Path]:
    return [*symd.cache_dir.glob("files/*/*/*"), *symd.cache_dir.glob("index/*/*")]


def test_a_miss_is_probed_once_even_across_a_restart(
    symd: Program, server: SymbolServer, game: Game, tmp_path: Path
) -> None:
    for offset in range(10_000):
        game.main.sample(game.exe + 0x1000 + offset)
    trace = game.trace.write(tmp_path / "game.etl")
    for restart in (False, False, True):
        if restart:
            symd.run("stop")
        [row] = symd.json(trace)["symbols"]
        assert (row["status"], row["samples"]) == ("not_found", 10_000)

    assert server.plain_keys == [GAME.store_path, GAME.image_store_path]
    assert len(server.keys) == len(set(server.keys))


def test_a_warm_run_asks_no_server(symd: Program, server: SymbolServer) -> None:
    server.publish(GAME.store_path, PDB)
    assert ask(symd, GAME) == ("main", "")
    symd.run("stop")

    assert ask(symd, GAME, "--refresh") == ("main", "")
    assert ask(symd, GAME, "--symbol-path", "") == ("main", "")
    assert len(server.requests) == 1


def test_refresh_asks_past_a_miss(symd: Program, server: SymbolServer) -> None:
    assert ask(symd, GAME) == (
        "not_found",
        f"symd: warning: game.pdb/{GAME.debug_id}: not found in {server.url}\n",
    )
    server.publish(GAME.store_path, PDB)

    assert ask(symd, GAME)[0] == "not_found"
    assert ask(symd, GAME, "--refresh")[0] == "main"
    assert len(server.plain_keys) == 2


def test_a_miss_expires(symd: Program, server: SymbolServer) -> None:
    serve(symd, config="[cache]\nmiss_expiry = 200ms")
    assert ask(symd, GAME)[0] == "not_found"
    server.publish(GAME.store_path, PDB)

    wait_until(lambda: ask(symd, GAME)[0] == "main")


def test_offline_asks_no_server_and_leaves_no_miss(symd: Program, server: SymbolServer) -> None:
    server.publish(GAME.store_path, PDB)
    answer, warnings = ask(symd, GAME, "--offline", "--refresh")
    assert (answer, server.keys) == ("not_found", [])
    assert "not asked while offline" in warnings

    assert ask(symd, GAME)[0] == "main"
    assert ask(symd, GAME, "--offline")[0] == "main"


@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_download_is_remembered_for_its_source_alone(
    symd: Program, server: SymbolServer, kind: str
) -> None:
    file, outcome = BAD_FILES[kind]
    server.publish(GAME.store_path, file)
    first = ask(symd, GAME)
    symd.run("stop")
    assert first[0] == outcome
    assert ask(symd, GAME) == first
    assert kept_files(symd) == []

    with SymbolServer() as second:
        second.publish(GAME.store_path, PDB)
        assert ask(symd, GAME, "--symbol-path", f"srv*{server.url};srv*{second.url}")[0] == "main"
    assert len(server.requests) == 1


def test_a_mended_file_is_fetched_unaided(symd: Program, server: SymbolServer) -> None:
    serve(symd, config="[cache]\nbad_file_expiry = 200ms")
    server.publish(GAME.store_path, b"")
    assert ask(symd, GAME)[0] == "malformed"
    server.publish(GAME.store_path, PDB)

    wait_until(lambda: ask(symd, GAME)[0] == "main")


@pytest.mark.parametrize("kind", BAD_FILES)
def test_bad_files_planted_in_the_cache_are_replaced(
    symd: Program, server: SymbolServer, kind: str
) -> None:
    server.publish(GAME.store_path, PDB)
    ask(symd, GAME)
    sound = {path: path.read_bytes() for path in kept_files(symd)}
    assert len(sound) == 2
    for path in sound:
        path.write_bytes(BAD_FILES[kind][0])

    assert ask(symd, GAME) == ("main", "")
    assert {path: path.read_bytes() for path in kept_files(symd)} == sound


def test_a_changed_index_is_rebuilt_from_the_kept_file(symd: Program, server: SymbolServer) -> None:
    server.publish(GAME.store_path, PDB)
    ask(symd, GAME)
    symd.run("stop")
    [index] = symd.cache_dir.glob("index/*/*")
    assert b"main" in index.read_bytes()
    index.write_bytes(index.read_bytes().replace(b"main", b"pain"))

    assert ask(symd, GAME, "--offline") == ("main", "")


def test_a_daemon_killed_mid_download_leaves_nothing(symd: Program, server: SymbolServer) -> None:
    server.publish(GAME.store_path, PDB)
    server.behave(stalls_midway)
    ask(symd, GAME, "--deadline", "0s")
    scratch = daemon_folder(symd) / "tmp"
    wait_until(lambda: any(path.stat().st_size for path in scratch.glob("*")))
    os.kill(daemon_pid(symd), signal.SIGKILL)

    assert ask(symd, GAME, "--offline")[0] == "not_found"
    assert [*scratch.iterdir(), *kept_files(symd)] == []
    server.behave(healthy)
    assert ask(symd, GAME) == ("main", "")


@pytest.mark.parametrize(
    ("age", "info_age", "expected"), [(1, 3, "main"), (3, 1, "mismatched"), (2, 2, "mismatched")]
)
def test_the_age_that_counts_is_that_of_the_dbi_stream(
    symd: Program, server: SymbolServer, age: int, info_age: int, expected: str
) -> None:
    pdb = replace(pdb_of(GAME, "main"), age=age, info_age=info_age)
    server.publish(GAME.store_path, pdb.to_bytes())

    assert ask(symd, GAME)[0] == expected


def test_another_build_first_on_the_path_is_passed_over(
    symd: Program, server: SymbolServer, tmp_path: Path
) -> None:
    pdb_of(OTHER_BUILD, "wrong").write(tmp_path / "old/game.pdb")
    server.publish(GAME.store_path, PDB)
    answer, warnings = ask(symd, GAME, "--symbol-path", f"old;srv*{server.url}")

    assert answer == "main"
    assert f"its id is {OTHER_BUILD.debug_id}, not {GAME.debug_id}" in warnings


def test_another_build_never_names_a_sample(symd: Program, game: Game, tmp_path: Path) -> None:
    pdb_of(OTHER_BUILD, "wrong").write(tmp_path / "old/game.pdb")
    pdb_of(GAME, "main").write(tmp_path / "new/game.pdb")
    game.main.sample(game.exe + 0x1010)
    trace = game.trace.write(tmp_path / "game.etl")
    [row] = symd.json("--symbol-path", "old", trace)["symbols"]

    assert row["status"] == "mismatched"
    assert f"its id is {OTHER_BUILD.debug_id}, not {GAME.debug_id}" in row["detail"]
    assert symd.folded("--symbol-path", "old;new", trace) == {"game.exe (100);game.exe!main": 1}


def test_a_miss_under_the_wrong_password_is_not_held_against_the_right_one(
    symd: Program, server: SymbolServer
) -> None:
    def path(password: str) -> str:
        return "srv*" + server.url.replace("://", f"://me:{password}@")

    # The port is part of a login's short mark, so one pair of passwords could share theirs.
    assert ask(symd, GAME, "--symbol-path", path("wrong"))[0] == "not_found"
    server.publish(GAME.store_path, pdb_of(GAME, "main").to_bytes())

    assert ask(symd, GAME, "--symbol-path", path("wrong"))[0] == "not_found"
    assert "main" in [ask(symd, GAME, "--symbol-path", path(right))[0] for right in "ab"]
