"""Whatever stalls, a command ends by its deadline, with every sample and the reason."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest

from support.daemon import ask, daemon_pid, name_and_id, serve, wait_until
from support.etl import Module
from support.game import GAME, Game, pdb_of
from support.program import Program
from support.symbol_server import Gate, SymbolServer, silent, stalls_midway

MODULES = 200


@contextmanager
def ends_by(deadline: float) -> Iterator[None]:
    start = time.monotonic()
    yield
    assert time.monotonic() - start < deadline + 1


@pytest.fixture
def trace(game: Game, tmp_path: Path) -> Path:
    """Two samples in each of many modules."""
    for nth in range(MODULES):
        image = game.process.load(Module.named(f"part{nth}.dll"), 0x1000_0000 + nth * 0x10_0000)
        game.main.sample(image + 0x1010, count=2)
    return game.trace.write(tmp_path / "game.etl")


def reasons(report: Any) -> set[tuple[str, str]]:
    """The statuses and details in a report, which must be whole."""
    assert report["cpu"]["samples"] == 2 * MODULES
    assert [row["self"] for row in report["cpu"]["modules"]] == [2] * MODULES
    assert [row["samples"] for row in report["symbols"]] == [2] * MODULES
    return {(row["status"], row["detail"]) for row in report["symbols"]}


def test_a_server_that_never_answers(symd: Program, server: SymbolServer, trace: Path) -> None:
    server.behave(silent)
    serve(symd)
    with ends_by(1):
        report = symd.json("--deadline", "1s", trace)

    waiting = f"time ran out while waiting to download from {server.url}"
    assert reasons(report) == {
        ("pending", waiting),
        ("pending", f"{waiting}, which has not answered"),
    }


def test_a_download_that_stalls(symd: Program, server: SymbolServer) -> None:
    server.publish(GAME.store_path, pdb_of(GAME, "main").to_bytes())
    server.behave(stalls_midway)
    ask(symd, GAME, "--deadline", "0s")
    server.wait_for_requests(1)
    with ends_by(0.5):
        answer, warnings = ask(symd, GAME, "--deadline", "500ms")

    assert answer == "pending"
    assert f"time ran out while downloading from {server.url}" in warnings


@pytest.mark.parametrize(
    ("blow", "status", "reason"),
    [
        (signal.SIGSTOP, "pending", "the daemon did not answer in time"),
        (signal.SIGKILL, "pending", "waiting to download from"),
        (signal.SIGTERM, "unreachable", "the daemon was stopped while waiting to download from"),
    ],
    ids=["frozen", "killed", "stopped"],
)
def test_a_daemon_that_fails_mid_batch(
    symd: Program, server: SymbolServer, trace: Path, blow: int, status: str, reason: str
) -> None:
    server.behave(silent)
    with ends_by(2):
        command = symd.start("translate", "--format", "json", "--deadline", "2s", trace)
        server.wait_for_requests(1)
        os.kill(daemon_pid(symd), blow)
        report = symd.finish(command).json()

    # A command that is between two rounds when its daemon stops just starts another.
    restarted = blow == signal.SIGTERM and len(server.requests) > 32
    for actual, detail in reasons(report):
        assert actual == ("pending" if restarted else status)
        assert ("waiting to download from" if restarted else reason) in detail


def test_a_killed_daemon_is_replaced_within_the_batch(symd: Program, server: SymbolServer) -> None:
    server.publish(GAME.store_path, pdb_of(GAME, "main").to_bytes())
    server.behave(gate := Gate())
    command = symd.start("resolve", name_and_id(GAME), "1000")
    server.wait_for_requests(1)
    os.kill(daemon_pid(symd), signal.SIGKILL)
    gate.release()

    assert "main+0x0" in symd.finish(command).stdout


def test_a_frozen_daemon_costs_a_long_list_one_deadline(symd: Program, tmp_path: Path) -> None:
    count = 400_000  # Several batches.
    (tmp_path / "list").write_text("1000\n" * count)
    ask(symd, GAME)
    os.kill(daemon_pid(symd), signal.SIGSTOP)
    # The second of grace is doubled, since printing takes time too.
    with (tmp_path / "list").open() as addresses, ends_by(1.2):
        command = symd.start("resolve", "--deadline", "200ms", name_and_id(GAME), stdin=addresses)
        result = symd.finish(command)

    assert result.stdout.count("0x1000  ?  [pending]\n") == count


def test_a_record_of_no_length(symd: Program, game: Game, tmp_path: Path) -> None:
    pdb = pdb_of(GAME, "main")
    pdb.compilands[0].raw_records = bytes(64)
    pdb.write(tmp_path / "store" / GAME.store_path)
    game.main.sample(game.exe + 0x1010, count=3)
    trace = game.trace.write(tmp_path / "game.etl")
    with ends_by(5):
        report = symd.json("--offline", "--deadline", "5s", "--symbol-path", "store", trace)

    assert report["cpu"]["samples"] == 3
    assert report["symbols"][0]["status"] == "malformed"


def test_a_fifo_in_place_of_a_pdb(symd: Program, server: SymbolServer, tmp_path: Path) -> None:
    (tmp_path / "share").mkdir()
    os.mkfifo(tmp_path / "share/game.pdb")
    server.publish(GAME.store_path, pdb_of(GAME, "main").to_bytes())
    answer, warnings = ask(symd, GAME, "--symbol-path", f"share;srv*{server.url}")

    assert answer == "main"
    assert "not a regular file" in warnings


def test_a_download_goes_on_after_the_deadline(
    symd: Program, server: SymbolServer, game: Game, tmp_path: Path
) -> None:
    server.publish(GAME.store_path, pdb_of(GAME, "main").to_bytes())
    server.behave(gate := Gate())
    game.main.sample(game.exe + 0x1010, count=3)
    trace = game.trace.write(tmp_path / "game.etl")
    assert symd.folded("--deadline", "300ms", trace) == {"game.exe (100);game.exe!?": 3}
    assert symd.run("translate", "--strict", "--deadline", "0s", trace, check=False).returncode == 3

    gate.release()
    wait_until(lambda: any(symd.cache_dir.glob("index/*/*")))
    assert symd.folded("--deadline", "0s", trace) == {"game.exe (100);game.exe!main": 3}
    assert server.keys == [GAME.store_path]
