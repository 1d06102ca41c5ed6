"""Filters, outputs, the text report and the terminal."""

import json
import os
import pty
import re
import socket
from pathlib import Path

import pytest

from support.etl import Module
from support.game import GAME, Game, pdb_of
from support.program import Program, parse_folded

MAIN, WORKER = "game.exe (100);game.exe!main", "game.exe (100);game.exe!work"
TOOL, IDLE = "Tool.exe (200);Tool.exe!?", "Idle (0);ntoskrnl.exe!?"
BUSY = {MAIN: 10, WORKER: 20, TOOL: 40}


@pytest.fixture(autouse=True)
def trace(game: Game, tmp_path: Path) -> None:
    """game.etl, in which four threads run one after another, from 1, 2, 3 and 4 seconds."""
    tool = game.trace.process(200, "Tool.exe")
    runs = [
        (game.main, game.exe + 0x1010, 10),
        (game.process.thread(8), game.exe + 0x2010, 20),
        (tool.thread(9), tool.load(Module.named("Tool.exe"), 0x40_0000) + 0x10, 40),
        (game.trace.idle_thread, game.kernel + 0x10, 80),
    ]
    for second, (thread, address, count) in enumerate(runs, 1):
        game.trace.at(1000 * second + 0.5)
        thread.sample(address, count=count)
    game.trace.write(tmp_path / "game.etl")
    pdb_of(GAME, "main", "work").write(tmp_path / "game.pdb")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", BUSY),
        ("--idle", BUSY | {IDLE: 80}),
        ("--process game.exe", {MAIN: 10, WORKER: 20}),
        ("--process TOOL.EXE", {TOOL: 40}),
        ("--process tool", {TOOL: 40}),
        ("--process 200", {TOOL: 40}),
        ("--thread 8", {WORKER: 20}),
        ("--from 2.005", {WORKER: 15, TOOL: 40}),
        ("--to 2005ms", {MAIN: 10, WORKER: 5}),
        ("--process 100 --from 1.004s --to 1h", {MAIN: 6, WORKER: 20}),
    ],
)
def test_filters(symd: Program, options: str, expected: dict[str, int]) -> None:
    assert symd.folded("game.etl", *options.split()) == expected


def test_json_counts_idle_samples_and_obeys_filters(symd: Program) -> None:
    whole, part = symd.json("game.etl"), symd.json("game.etl", "--process", "100")

    assert whole["cpu"]["samples"] == 150
    assert [(row["pid"], row["samples"]) for row in whole["cpu"]["processes"]] == [
        (0, 80),
        (200, 40),
        (100, 30),
    ]
    assert part["cpu"]["samples"] == 30
    assert part["trace"]["events"] == whole["trace"]["events"]


@pytest.mark.parametrize("option", ["--process=absent.exe", "--thread=12345", "--from=1h"])
def test_a_filter_that_matches_nothing_says_so(symd: Program, option: str) -> None:
    result = symd.run("translate", "--format=folded", option, "game.etl", check=False)

    assert result.stdout == ""
    assert result.stderr != ""


def test_a_trace_without_samples_says_so(symd: Program, tmp_path: Path) -> None:
    quiet = Game().trace.write(tmp_path / "quiet.etl")

    assert symd.json(quiet)["cpu"] is None
    assert symd.folded(quiet) == {}
    assert re.search(r"no (CPU )?samples", symd.run("translate", quiet).stdout, re.IGNORECASE)


def test_the_text_report_runs_from_trust_to_what_is_missing(symd: Program) -> None:
    result = symd.run("translate", "game.etl")

    places = [result.stdout.index(text) for text in ["lost", "Tool.exe", "work", "Tool.pdb"]]
    assert places == sorted(places)
    assert max(map(len, result.stdout.splitlines())) <= 80
    assert "\x1b" not in result.stdout + result.stderr


def test_each_output_file_takes_its_format_from_its_name(symd: Program, tmp_path: Path) -> None:
    (tmp_path / "a.txt").write_text("an older, longer report\n" * 1000)

    result = symd.run("translate", "game.etl", "-o", "a.txt", "-o", "b.JSON", "-o", "c.folded")

    assert result.stdout == ""
    assert (tmp_path / "a.txt").read_text() == symd.run("translate", "game.etl").stdout
    assert json.loads((tmp_path / "b.JSON").read_text()) == symd.json("game.etl")
    assert parse_folded((tmp_path / "c.folded").read_text()) == BUSY


def test_a_failed_run_keeps_the_old_output(symd: Program, tmp_path: Path) -> None:
    (tmp_path / "report.txt").write_text("old")

    assert symd.run("translate", "game.pdb", "-o", "report.txt", check=False).returncode == 1

    assert (tmp_path / "report.txt").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 3


def test_the_output_never_replaces_the_trace(symd: Program, tmp_path: Path) -> None:
    before = (tmp_path / "game.etl").read_bytes()

    result = symd.run("translate", "--format=json", "game.etl", "-o", "./game.etl", check=False)

    assert result.returncode != 0
    assert (tmp_path / "game.etl").read_bytes() == before


def test_output_that_cannot_be_written_is_a_failure(symd: Program) -> None:
    no_folder = symd.run("translate", "game.etl", "-o", "absent/report.txt", check=False)
    with open("/dev/full", "wb") as full:
        no_room = symd.run("translate", "game.etl", stdout=full, check=False)

    assert no_folder.returncode == no_room.returncode == 1
    assert "absent" in no_folder.stderr
    assert "No space" in no_room.stderr


@pytest.mark.parametrize(
    ("arguments", "mentioned"),
    [
        ("", "trace"),
        ("game.etl --bogus", "--bogus"),
        ("game.etl --format", "--format"),
        ("game.etl --format xml", "xml"),
        ("game.etl -o report.xyz", "report.xyz"),
        ("game.etl --thread main", "main"),
        ("game.etl --thread 4294967303", "4294967303"),
        ("game.etl --from soon", "soon"),
        ("game.etl --from 2s --to 1s", "--from"),
        ("game.etl --deadline -1", "--deadline"),
    ],
)
def test_wrong_usage_gets_one_line(symd: Program, arguments: str, mentioned: str) -> None:
    result = symd.run("translate", *arguments.split(), check=False)

    assert (result.returncode, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert mentioned in line.lower()


def test_help_fits_a_terminal(symd: Program) -> None:
    text = symd.run("translate", "--help").stdout

    assert all(option in text for option in ["--process", "--idle", "--addresses", "--deadline"])
    assert max(map(len, text.splitlines())) <= 80


def stderr_while_waiting(symd: Program, *options: str, terminal: bool) -> bytes:
    """What standard error gets during a second's wait for a server that never answers."""
    reader, writer = pty.openpty() if terminal else os.pipe()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        path = f"srv*http://127.0.0.1:{silent.getsockname()[1]}"
        arguments = "--format=folded", "--deadline=1s", "--symbol-path", path, *options
        result = symd.run("translate", "game.etl", *arguments, stderr=writer)
    assert result.folded().total() == sum(BUSY.values())
    os.write(writer, b"\0")
    said = b""
    while not said.endswith(b"\0"):
        said += os.read(reader, 65536)
    os.close(reader)
    os.close(writer)
    return said[:-1]


def test_a_terminal_gets_a_progress_bar_that_is_wiped(symd: Program) -> None:
    said = stderr_while_waiting(symd, terminal=True)

    bars = list(re.finditer(rb"\r[^\r]*\[[#-]+\][^\r]*", said))
    assert bars
    assert said[bars[-1].end() :].startswith(b"\r\x1b[K")


def test_a_pipe_gets_no_progress_bar(symd: Program) -> None:
    assert b"\r" not in stderr_while_waiting(symd, terminal=False)


def test_quiet_keeps_a_terminal_clear(symd: Program) -> None:
    assert stderr_while_waiting(symd, "--quiet", terminal=True) == b""
