"""Time inside the graphics kernel and the display driver."""

from pathlib import Path
from typing import Any

import pytest

from support.etl import Phase, Session, Trace
from support.etl.gpu import Gpu
from support.etl.gpu_calls import Caller, Function
from support.etl.wakes import Scheduler
from support.program import Argument, Program


class Machine:
    def __init__(self, symd: Program, folder: Path, session: Session | None = None) -> None:
        self.symd, self.path = symd, folder / "calls.etl"
        self.trace = Trace(session or Session(cpus=2))
        game = self.trace.process(100, "game.exe", Phase.OPENING_RUNDOWN)
        self.thread = game.thread(7, Phase.OPENING_RUNDOWN)
        self.gpu = Gpu(self.trace)
        self.render = Caller(self.gpu, 100, 7)

    def run(self, *options: Argument) -> Any:
        return self.symd.run("translate", self.trace.write(self.path), *options)

    def calls(self, *options: Argument) -> Any:
        return self.run("--format", "json", *options).json()["gpu"]["calls"]


@pytest.fixture
def machine(symd: Program, tmp_path: Path) -> Machine:
    return Machine(symd, tmp_path)


def times(row: Any, *keys: str) -> Any:
    return pytest.approx([row[f"{key}_ms"] for key in keys], abs=0.002)


def by_name(owner: Any) -> Any:
    return {row["function"]: row for row in owner["functions"]}


def test_nested_calls_are_split_between_kernel_and_driver(machine: Machine) -> None:
    machine.render.call(Function.PRESENT, 10, 20)
    machine.render.call(Function.DDI_PRESENT, 12, 15)
    machine.render.call(Function.PRESENT, 30, 34)
    Caller(machine.gpu, 200, 9).call(Function.LOCK, 11, 13)

    calls = machine.calls()

    game, other = calls["threads"]
    assert (game["process"], game["tid"], game["count"], other["pid"]) == ("game.exe", 7, 3, 200)
    assert times(game, "total", "kernel", "driver", "max", "max_at") == [14, 11, 3, 10, 10]
    assert (game["running_ms"], game["off_cpu_ms"]) == (None, None)
    present = by_name(game)["DxgkPresent"]
    assert (present["count"], present["layer"]) == (2, "kernel")
    assert times(present, "total", "exclusive") == [14, 11]
    assert [row["pid"] for row in calls["processes"]] == [100, 200]
    assert list(by_name(calls)) == ["DxgkPresent", "DdiPresent", "DxgkLock"]
    assert (calls["complete"], calls["unpaired_events"]) == (True, 0)


def test_interrupts_are_not_billed_to_the_thread_below(machine: Machine) -> None:
    render = machine.render
    render.call(Function.PRESENT, 10, 20)
    render.call(Function.DDI_PRESENT, 11, 19)
    render.call(Function.DPC, 12, 16)
    render.call(Function.DDI_PRESENT, 13, 14)
    render.call(Function.DDI_CALIBRATE_GPU_CLOCK, 30, 31)
    Caller(machine.gpu, 0, 0).call(Function.DDI_RENDER, 40, 42)

    calls = machine.calls()

    (game,) = calls["threads"]
    assert times(game, "total", "kernel", "driver") == [6, 2, 4]
    assert (game["count"], calls["interrupts"]["count"]) == (2, 4)
    assert times(calls["interrupts"], "total") == [7]
    assert machine.calls("--process", "game")["interrupts"] is None


def test_the_kernels_own_dpc_events_reveal_other_interrupts(machine: Machine) -> None:
    machine.render.call(Function.DDI_RENDER, 11, 12)
    machine.render.call(Function.DDI_RENDER, 20, 23)
    machine.trace.at(10)
    machine.trace.dpc(machine.trace.kernel.address(0x1000), 5)

    calls = machine.calls()

    assert times(calls["threads"][0], "total") == [3]
    assert times(calls["interrupts"], "total") == [1]


def test_lost_starts_and_stops_give_no_time(machine: Machine) -> None:
    render = machine.render
    render.call(Function.LOCK, None, 5)
    render.call(Function.PRESENT, 10, None)
    render.call(Function.PRESENT, 100, 104)
    render.call(Function.DDI_PRESENT, 101, None)
    render.call(Function.DPC, 110, None)
    render.call(Function.SUBMIT_COMMAND, 120, 121)
    render.call(Function.LOCK, 130, None)

    calls = machine.calls()

    assert times(calls["threads"][0], "total", "max") == [5, 4]
    assert (calls["unpaired_events"], calls["interrupts"]["count"]) == (5, 0)


def test_no_long_call_is_believed_where_events_were_lost(symd: Program, tmp_path: Path) -> None:
    machine = Machine(symd, tmp_path, Session(events_lost=2))
    machine.render.call(Function.PRESENT, 10, None)
    machine.render.call(Function.PRESENT, None, 50)
    machine.render.call(Function.PRESENT, 60, 60.5)

    calls = machine.calls()

    assert times(calls["threads"][0], "total") == [0.5]
    assert (calls["complete"], calls["doubtful_calls"], calls["unpaired_events"]) == (False, 1, 0)
    assert "1 call of over 1 ms" in " ".join(machine.run().stdout.split())


def test_context_switches_tell_running_from_off_cpu(machine: Machine) -> None:
    scheduler = Scheduler(machine.trace, machine.thread)
    for start, stop in (5, 12), (18, 21), (22, 40), (50, 60):
        scheduler.run(start, machine.thread)
        scheduler.block(stop, machine.thread)
    machine.render.call(Function.WAIT_FOR_IDLE, 1, 2)  # Before the first switch.
    machine.render.call(Function.LOCK, 10, 25)
    machine.render.call(Function.DDI_RENDER, 20, 23)
    machine.render.call(Function.PRESENT, 51, 53)

    calls = machine.calls()

    functions = by_name(calls)
    assert times(functions["DxgkLock"], "running", "off_cpu") == [8, 7]
    assert times(functions["DdiRender"], "running", "off_cpu") == [2, 1]
    assert times(functions["DxgkPresent"], "running", "off_cpu") == [2, 0]
    assert functions["DxgkWaitForIdle"]["running_ms"] is None
    assert times(calls["processes"][0], "total", "running", "off_cpu") == [18, 10, 7]
    assert ">=7.0  game.exe (100)" in machine.run().stdout

    (clipped,) = machine.calls("--from", "15ms", "--to", "22.5ms")["threads"]
    assert times(clipped, "total", "driver", "running", "off_cpu") == [7.5, 2.5, 3.5, 4]


def test_an_unknown_function_keeps_its_number(machine: Machine) -> None:
    machine.render.call(5999, 10, 12)
    machine.render.call(0xFFFFFFFF, 20, 21)

    calls = machine.calls()

    named = [(row["number"], row["function"], row["layer"]) for row in calls["functions"]]
    assert named == [(5999, None, None), (0xFFFFFFFF, None, None)]
    assert times(calls["threads"][0], "unknown_layer", "kernel", "driver") == [3, 0, 0]
    assert "function 5999" in machine.run().stdout


def test_an_unknown_version_makes_the_figures_incomplete(machine: Machine) -> None:
    machine.render.call(Function.PRESENT, 10, 12)
    machine.gpu.log(105, 9, bytes(4), 20)

    assert machine.calls()["complete"] is False
    assert "Events are missing" in machine.run().stdout


def test_blocks_are_counted_without_the_profiler_too(machine: Machine) -> None:
    machine.gpu.adapter().device(100).context().work(submit=1, done=5, tid=7)
    for moment in 10, 20:
        machine.render.block(moment, 34)

    gpu = machine.run("--format", "json").json()["gpu"]

    (block,) = gpu["blocks"]
    assert (block["pid"], block["reason"], block["count"], block["call"]) == (100, 34, 2, None)
    assert gpu["calls"] is None
    assert "game.exe (100) blocked 2 times (reason 34)." in machine.run().stdout


def test_a_real_trace(symd: Program, corpus: Path) -> None:
    """The figures are those of a separate reader of the same file."""
    path = corpus / "traces/wintracecmd.etl.zip"
    gpu = symd.run("translate", "--format", "json", path).json()["gpu"]

    calls = gpu["calls"]
    functions, in_interrupts = by_name(calls), by_name(calls["interrupts"])
    assert calls["unpaired_events"] == 3
    assert functions["DxgkPresent"]["count"] == 517
    assert functions["DdiSubmitCommandVirtual"]["count"] == 2387
    assert functions["DxgkCddDrvBitBlt"]["count"] == 111
    assert in_interrupts["DpiDpcForIsr"]["count"] == 4189
    assert in_interrupts["DdiCalibrateGpuClock"]["count"] == 1134
    assert None not in functions | in_interrupts
    for row in calls["threads"]:
        parts = row["kernel_ms"] + row["driver_ms"] + row["vblank_ms"]
        assert parts == pytest.approx(row["total_ms"], abs=0.01)
    assert [(row["reason"], row["call"]["function"]) for row in gpu["blocks"]] == [
        (64, "DxgkMapGpuVirtualAddress"),
        (75, "DxgkPresentMultiPlaneOverlay3"),
        (34, "DxgkAcquireKeyedMutex2"),
    ]
