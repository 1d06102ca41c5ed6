"""--at tells what each processor was doing at one time, and what I/O was in flight."""

from pathlib import Path

import pytest

from support.etl import Session
from support.etl.interrupts import running
from support.etl.io import VOLUME, Disk, Io, Name
from support.etl.switches import switch
from support.game import DRIVER, GAME, Game, pdb_of

LOW_PRIORITY = 2


@pytest.fixture
def trace(tmp_path: Path) -> Path:
    """Thread 8 runs on processor 1 from 10 to 20 ms, and again from 30 ms until a switch at 40."""
    game = Game(Session(cpus=3))
    trace, idle, io = game.trace, game.trace.idle_thread, Io(game.trace)
    worker = game.process.thread(8, start=game.exe + 0x1000)
    trace.at(5)
    switch(game.main, idle, cpu=0)
    trace.at(10)
    switch(idle, worker, cpu=1, new_priority=13)
    trace.at(11)
    worker.sample(game.exe + 0x1010, game.exe + 0x2010, cpu=1)
    with running(trace, game.driver + 0x1000, 13.5, 14.5, cpu=1):
        trace.at(14)
        worker.sample(game.driver + 0x1010, cpu=1, dpc=True)
    trace.at(18)
    worker.sample(game.exe + 0x1010, game.exe + 0x3010, cpu=1)
    trace.at(19)
    io.disk_start(Disk.READ, worker, 0x10, game.exe + 0x3010, game.kernel + 0x1010)
    trace.at(20)
    switch(worker, idle, cpu=1)
    trace.at(29)
    io.disk_end(Disk.READ, worker, 0x10, 10, key=0xF0, priority=LOW_PRIORITY)
    trace.at(30)
    switch(idle, worker, cpu=1)
    trace.at(40)
    switch(worker, idle, cpu=1)
    switch(idle, game.main, cpu=0)
    io.name(Name.RUNDOWN, 0xF0, f"{VOLUME}level.pak")
    io.map_volume()
    pdb_of(GAME, "work", "simulate", "load").write(tmp_path / "game.pdb")
    pdb_of(DRIVER, "on_vsync").write(tmp_path / "gpu.pdb")
    return trace.write(tmp_path / "game.etl")


def moment(symd, trace: Path, time: str, *options):
    return symd.json(trace, "--at", time, *options)["moment"]


def test_each_processor_has_its_thread_start_function_and_nearest_stack(symd, trace):
    idle, busy, unknown = moment(symd, trace, "12ms")["processors"]

    assert (idle["pid"], idle["tid"], unknown["tid"]) == (0, 0, None)
    assert (busy["process"], busy["tid"], busy["start_function"]) == (
        "game.exe",
        8,
        "game.exe!work",
    )
    assert busy["run"] == {"from_ms": 10, "to_ms": 20, "priority": 13}
    assert (busy["stack"], busy["stack_ms"]) == (["game.exe!work", "game.exe!simulate"], 11)


def test_a_sample_in_a_dpc_is_the_stack_only_while_that_runs(symd, trace):
    during = moment(symd, trace, "14.2ms")["processors"][1]
    after = moment(symd, trace, "15ms")["processors"][1]

    assert [run["routine"] for run in during["interrupts"]] == ["gpu.sys!on_vsync"]
    assert (during["stack"][0], during["stack"][-1]) == ("[dpc]", "gpu.sys!on_vsync")
    assert (after["interrupts"], after["stack"][-1]) == ([], "game.exe!load")


def test_a_stack_from_another_run_is_not_passed_off_as_this_one(symd, trace):
    busy = moment(symd, trace, "31ms")["processors"][1]

    assert (busy["tid"], busy["stack"]) == (8, None)


def test_io_in_flight_has_its_priority_operation_file_and_stack(symd, trace):
    [read] = moment(symd, trace, "25ms")["disk"]
    text = " ".join(symd.run("translate", trace, "--at", "25ms").stdout.split())

    assert (read["priority"], read["operation"], read["file"]) == ("low", "read", "C:\\level.pak")
    assert read["stack"][0] == "game.exe!load"
    assert "disk read on C:\\level.pak by thread 8 of game.exe (100) at low priority" in text
    assert "game.exe!load" in text
    assert moment(symd, trace, "35ms")["disk"] == []
    assert moment(symd, trace, "35ms")["file_io"] is None


def test_filters_choose_the_processors(symd, trace):
    assert [row["cpu"] for row in moment(symd, trace, "12ms", "--thread", 8)["processors"]] == [1]


def test_only_the_modules_that_are_shown_are_looked_for(symd, trace):
    modules = {row["module"] for row in symd.json(trace, "--at", "12ms")["symbols"]}

    assert modules == {"game.exe"}


def test_without_switches_a_sample_tells_only_of_the_time_around_it(symd, game, tmp_path):
    for time in (10, 50):
        game.trace.at(time)
        game.main.sample(game.exe + 0x1010)
    trace = game.trace.write(tmp_path / "game.etl")

    near, far = (moment(symd, trace, time)["processors"][0] for time in ("10.4ms", "30ms"))

    assert (near["tid"], near["run"], near["stack"]) == (7, None, ["game.exe!?"])
    assert far["tid"] is None
    assert "going by the nearest sample" in symd.run("translate", trace, "--at", "10.4ms").stdout


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--at", "5s"], "past the end"),
        (["--at", "5ms", "--from", "1ms"], "either --at or a range"),
        (["--at", "5ms", "--format", "folded"], "text or JSON"),
    ],
)
def test_what_makes_no_sense_is_refused(symd, trace, options, reason):
    result = symd.run("translate", trace, *options, check=False)

    assert (result.returncode, reason in result.stderr) == (2, True)
