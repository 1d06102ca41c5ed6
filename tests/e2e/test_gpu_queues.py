"""The GPU's hardware queues and context queues."""

import json
import struct
import zipfile
from itertools import count
from pathlib import Path
from typing import Any
from uuid import UUID

import pytest

from support.etl import Session, Trace
from support.etl.gpu import Context, Dma, Gpu, Interrupt, Life, Queued
from support.etl.headers import ClassicEvent, classic_record
from support.program import Argument, Program

GAME, DWM = 100, 200
FAILED = 0xC000_0001


class Machine:
    """One GPU, on whose 3D node a game and the compositor each have a context."""

    def __init__(self, symd: Program, folder: Path, pointer_size: int = 8) -> None:
        self.symd = symd
        self.path = folder / "gpu.etl"
        self.trace = Trace(Session(pointer_size=pointer_size))
        self.process = self.trace.process(GAME, "game.exe")
        self.trace.process(DWM, "dwm.exe")
        self.gpu = Gpu(self.trace)
        self.adapter = self.gpu.adapter()
        self.adapter.describe_node(0, 1)
        self.device = self.adapter.device(GAME)
        self.game = self.device.context()
        self.dwm = self.adapter.device(DWM).context()

    def end(self, at: float) -> None:
        self.trace.at(at)
        self.trace.rundown()

    def json(self, *options: Argument) -> Any:
        path = self.trace.write(self.path)
        return self.symd.run("translate", "--format", "json", path, *options).json()

    def nodes(self, *options: Argument) -> Any:
        return self.json(*options)["gpu"]["nodes"]

    def text(self) -> str:
        return " ".join(self.symd.run("translate", self.trace.write(self.path)).stdout.split())


@pytest.fixture
def machine(symd: Program, tmp_path: Path) -> Machine:
    return Machine(symd, tmp_path)


def pick(rows: Any, *keys: str) -> list[tuple[Any, ...]]:
    return [tuple(row[key] for key in keys) for row in rows]


def findings(report: Any) -> dict[str, str]:
    kinds = ("gpu_events_stop", "gpu_events_missing", "gpu_hang", "gpu_fault")
    return {row["kind"]: row["text"] for row in report["findings"] if row["kind"] in kinds}


def play(context: Context, start: int, end: int, busy: float = 4, period: int = 16) -> None:
    for at in range(start, end, period):
        context.work(at, at + busy, present=True)


def queue_only(context: Context, start: int, end: int, *, present: bool = True) -> None:
    for at in range(start, end, 16):
        context.dequeue(at + 4, context.queue(at, present=present))


@pytest.mark.parametrize("pointer_size", [4, 8])
def test_a_packet_executes_only_at_the_bottom(
    symd: Program, tmp_path: Path, pointer_size: int
) -> None:
    machine = Machine(symd, tmp_path, pointer_size)
    machine.game.work(10, 20)
    machine.dwm.work(12, 23, present=True)
    machine.game.work(50, 52, paging=True)
    machine.end(100)

    report = machine.json()

    (node,) = report["gpu"]["nodes"]
    assert pick([node], "adapter", "node", "engine", "packets", "busy_ms") == [(0, 0, "3D", 3, 15)]
    assert node["share"] == pytest.approx(0.15, abs=0.001)
    assert pick([node], "queued_ms", "unfinished", "upper_bound", "incomplete") == [
        (8, 0, False, False)
    ]
    assert [row.get("busy_ms") for row in node["types"].values()] == [10, 3, 2, None]
    assert pick(node["processes"], "pid", "busy_ms", "compositor") == [
        (GAME, 12, False),
        (DWM, 3, True),
    ]
    assert node["longest_idle_gaps"] == [{"from_ms": 23, "to_ms": 50}]
    assert [node["depth"]["maxima"][at] for at in (5, 10, 15, 21, 30)] == [0, 1, 2, 1, 0]
    assert node["depth"]["means"][15] == 2
    assert report["gpu"]["capture_hint"] is None
    assert not findings(report)
    assert "dwm.exe (200), compositor" in machine.text()


def test_nodes_of_several_gpus_run_side_by_side(machine: Machine) -> None:
    other = machine.gpu.adapter()
    other.describe_node(0, 6, "Copy \x1b[2J")
    machine.game.work(10, 20)
    machine.device.context(node=3).work(10, 21)
    machine.device.context(affinity=2).work(10, 22)
    other.device(GAME).context().work(10, 23)

    assert pick(machine.nodes(), "adapter", "link", "node", "engine", "busy_ms") == [
        (0, 0, 0, "3D", 10),
        (0, 0, 3, None, 11),
        (0, 1, 0, "3D", 12),
        (1, 0, 0, "copy", 13),
    ]
    assert "node 0 (copy) of GPU 1: Copy" in machine.text()
    assert "\x1b" not in machine.text()


def test_a_preempted_packet_is_handed_over_again(machine: Machine) -> None:
    sequence = machine.game.queue(8)
    machine.game.dma(10, 13, sequence, interrupt=Interrupt.PREEMPTED)
    machine.device.context().dma(12, 13.5, kind=Dma.PREEMPTION)
    machine.dwm.work(14, 15)
    machine.game.dma(14.5, 20, sequence)
    machine.game.dequeue(21, sequence)

    gpu = machine.json()["gpu"]

    assert pick(gpu["nodes"], "packets", "busy_ms", "preempted", "resubmitted") == [(3, 9, 1, 1)]
    assert gpu["nodes"][0]["types"]["preemption"] == {"packets": 1}
    game = gpu["contexts"][0]
    assert pick([game], "packets", "dma_packets", "busy_ms") == [(1, 2, 8)]
    assert game["latency"]["max_ms"] == 13


def test_a_context_queue_has_depth_and_latency_but_fences_are_not_work(machine: Machine) -> None:
    machine.game.dequeue(90, machine.game.queue(1, Queued.WAIT), Queued.WAIT, timed_out=True)
    machine.game.dequeue(91, machine.game.queue(2, Queued.SIGNAL), Queued.SIGNAL)
    for number in range(10):
        machine.game.work(10 + number / 10, 21 + number, start=20 + number)
    machine.game.queue(95)

    gpu = machine.json()["gpu"]

    for (queue,) in gpu["contexts"], gpu["processes"]:
        assert pick([queue], "pid", "packets", "unfinished", "busy_ms") == [(GAME, 11, 1, 10)]
        assert pick([queue], "fence_waits", "fence_wait_ms", "fence_signals", "timed_out") == [
            (1, 89, 1, 1)
        ]
        assert queue["depth"]["max"] == 10
        assert queue["latency"]["p50_ms"] == pytest.approx(14.6, rel=0.02)
        assert queue["latency"]["max_ms"] == 19.1


@pytest.mark.parametrize("phase", [Life.START, None])
def test_a_handle_is_reused(machine: Machine, phase: Life | None) -> None:
    machine.game.work(10, 12)
    machine.game.log(Life.STOP, 13)
    second = machine.adapter.device(DWM).context(2, None, machine.game.handle)
    second.log(phase, 14)
    second.work(20, 25)
    second.select(20.5)

    contexts = machine.json()["gpu"]["contexts"]

    assert pick(contexts, "pid", "node", "busy_ms") == [(GAME, 0, 2), (DWM, 2, 5)]


def test_a_closing_rundown_names_earlier_packets(machine: Machine) -> None:
    device = machine.adapter.device(DWM, None)
    context = device.context(4, None)
    context.dma(10, 15)
    context.log(Life.RUNDOWN, 90)
    device.log(Life.RUNDOWN, 91)

    (node,) = machine.nodes()

    assert (node["node"], pick(node["processes"], "pid", "busy_ms")) == (4, [(DWM, 5)])


@pytest.mark.parametrize("code", [23, 436])
def test_other_events_reveal_the_node_and_owner(machine: Machine, code: int) -> None:
    context = machine.adapter.device(GAME, None).context(5, None)
    context.work(10, 15)
    context.select(10, code)

    (node,) = machine.nodes()

    assert (node["node"], pick(node["processes"], "process")) == (5, [("game.exe",)])


def test_packets_of_unknown_contexts_have_a_hint(machine: Machine) -> None:
    machine.device.context(phase=None).dma(10, 15)

    gpu = machine.json()["gpu"]

    assert pick(gpu["nodes"], "adapter", "node", "busy_ms") == [(None, None, 5)]
    assert pick(gpu["nodes"][0]["processes"], "pid") == [(None,)]
    assert "unknown owner" in machine.text()
    assert gpu["capture_hint"] in machine.text()


@pytest.mark.parametrize("is_hardware_scheduled", [False, True])
def test_duplicated_packets_count_once(machine: Machine, is_hardware_scheduled: bool) -> None:
    context = machine.game.hardware_queue() if is_hardware_scheduled else machine.game
    first = len(machine.trace.records)
    play(context, 10, 200, busy=20)
    context.work(300, 300)
    once = machine.json()["gpu"]
    machine.trace.records += machine.trace.records[first:]

    twice = machine.json()["gpu"]

    assert pick(once["nodes"], "packets", "unfinished") == [(13, 0)]
    assert (twice["nodes"], twice["contexts"]) == (once["nodes"], once["contexts"])


def test_lost_completions_neither_stall_nor_inflate(machine: Machine) -> None:
    machine.game.work(10, None)
    machine.dwm.work(500, 502)
    machine.game.dma(600, None, retire=604)
    machine.dwm.work(601, 605)
    machine.game.dequeue(709, machine.game.work(700, None))
    machine.dwm.work(701, 710)

    report = machine.json()

    (node,) = report["gpu"]["nodes"]
    assert pick([node], "packets", "unfinished", "unfinished_ms", "incomplete") == [(4, 2, 0, True)]
    assert pick(node["processes"], "pid", "busy_ms") == [(GAME, 4), (DWM, 4)]
    assert not findings(report)


def test_a_packet_that_is_older_than_the_trace_holds_up_the_next(machine: Machine) -> None:
    machine.game.dma(None, 10)
    machine.dwm.work(2, 11)

    assert pick(machine.nodes(), "packets", "busy_ms") == [(1, 1)]


@pytest.mark.parametrize(("present", "sign"), [(True, "presents"), (False, "queue packets")])
def test_dma_events_that_stop_early_give_no_full_load(
    machine: Machine, present: bool, sign: str
) -> None:
    play(machine.game, 0, 300, busy=10, period=10)
    machine.game.work(300, None)
    queue_only(machine.game, 320, 10_000, present=present)

    report = machine.json()

    (node,) = report["gpu"]["nodes"]
    assert pick([node], "busy_ms", "unfinished", "incomplete", "idle_ms") == [(300, 1, True, 0)]
    assert node["share"] == pytest.approx(0.03, abs=0.001)
    assert node["depth"]["means"][50] is None
    assert report["gpu"]["measured"]["to_ms"] == 300
    assert list(findings(report)) == ["gpu_events_stop"]
    assert f"at 0.300000s, while {sign} go on" in findings(report)["gpu_events_stop"]
    assert ">=3.0%" in machine.text()
    assert "100.0%" not in machine.text()


@pytest.mark.parametrize(("status", "kind"), [(0, "gpu_events_stop"), (FAILED, "gpu_hang")])
def test_presents_tell_a_silence_from_a_hang(machine: Machine, status: int, kind: str) -> None:
    machine.game.work(300, None)
    pointers = machine.gpu.pointers
    present = bytes(4) + pointers(0x77) + struct.pack("<III", 0, 0, status) + pointers(0, 0)
    for at in range(0, 10_000, 16):
        machine.gpu.log(184, 0, present, at, GAME, 7)

    assert list(findings(machine.json())) == [kind]


def sample_for(machine: Machine, length: int) -> None:
    machine.trace.at(0)
    machine.process.thread(7).sample(0x1000, count=length)


def present_only(machine: Machine, start: int, end: int) -> None:
    pointers = machine.gpu.pointers
    present = bytes(4) + pointers(0x77) + bytes(12) + pointers(0, 0)
    for at in range(start, end, 16):
        machine.gpu.log(184, 0, present, at, GAME, 7)


def stream_findings(report: Any) -> list[str]:
    kinds = ("stops_early", "starts_late")
    return [
        row["kind"] for row in report["findings"] if row["kind"] in kinds or "gpu" in row["kind"]
    ]


@pytest.mark.parametrize(
    ("start", "kinds"), [(20_000, ["starts_late"]), (0, ["stops_early"]), (5000, ["stops_early"])]
)
def test_shares_are_of_the_time_in_which_the_gpu_was_recorded(
    machine: Machine, start: int, kinds: list[str]
) -> None:
    sample_for(machine, 30_000)
    play(machine.game, start, start + 10_000)
    present_only(machine, start, start + 10_000)

    report = machine.json()

    gpu = report["gpu"]
    assert gpu["range"] == pytest.approx({"from_ms": start, "to_ms": start + 10_000}, abs=16)
    assert pick(gpu["nodes"], "share", "incomplete") == [(pytest.approx(0.25, abs=0.001), False)]
    assert gpu["frames"]["streams"][0]["fps"] == pytest.approx(62.5)
    assert stream_findings(report) == kinds
    outside = machine.symd.run("translate", machine.path, "--from", "16s", "--to", "19s").stdout
    assert "The GPU was not recorded in this time." in outside


@pytest.mark.parametrize(
    ("last_end", "presents_end", "kind"),
    [(None, 10_000, "gpu_events_stop"), (None, 300, "gpu_hang"), (301, 300, "stops_early")],
)
def test_packets_that_stop_while_samples_go_on_are_one_finding(
    machine: Machine, last_end: int | None, presents_end: int, kind: str
) -> None:
    sample_for(machine, 10_000)
    play(machine.game, 0, 300, busy=10, period=10)
    machine.game.work(300, last_end)
    present_only(machine, 0, presents_end)

    assert stream_findings(machine.json()) == [kind]
    assert ">=3.0%" in machine.text()


def test_a_hang_after_a_long_recording_keeps_the_range(machine: Machine) -> None:
    sample_for(machine, 10_000)
    play(machine.game, 0, 4990)
    machine.game.work(5000, None)

    report = machine.json()

    assert report["gpu"]["nodes"][0]["unfinished_ms"] == pytest.approx(5000, abs=2)
    assert stream_findings(report) == ["gpu_hang"]


def test_dma_events_that_stop_on_one_node(machine: Machine) -> None:
    play(machine.device.context(node=1), 0, 3000)
    play(machine.game, 0, 300)
    queue_only(machine.game, 320, 2900)

    report = machine.json()

    assert pick(report["gpu"]["nodes"], "unseen", "incomplete") == [(162, True), (0, False)]
    assert list(findings(report)) == ["gpu_events_missing"]


@pytest.mark.parametrize("is_hardware_scheduled", [False, True])
def test_a_packet_that_never_ends_while_presents_stop_is_a_possible_hang(
    machine: Machine, is_hardware_scheduled: bool
) -> None:
    context = machine.game.hardware_queue() if is_hardware_scheduled else machine.game
    play(context, 0, 290)
    context.work(300, None)
    context.queue(316, present=True)
    machine.end(10_000)

    report = machine.json()

    (node,) = report["gpu"]["nodes"]
    assert pick([node], "busy_ms", "unfinished") == [(76, 1)]
    assert node["unfinished_ms"] == pytest.approx(9700, abs=1)
    assert list(findings(report)) == ["gpu_hang"]
    assert "game.exe (100) was due on node 0 (3D) at 0.300000s" in findings(report)["gpu_hang"]


def test_a_hang_that_ends_in_a_reset(machine: Machine) -> None:
    play(machine.game, 0, 290)
    machine.game.work(300, None)
    play(machine.dwm, 2800, 4000)

    assert "for about 2.50 s" in findings(machine.json())["gpu_hang"]


def test_a_closing_rundown_that_comes_late_is_no_hang(machine: Machine) -> None:
    play(machine.game, 0, 990)
    machine.game.work(1000, None)
    machine.trace.at(0)
    machine.process.thread(7).sample(0x1000, count=1000)
    machine.end(10_000)

    report = machine.json()

    assert not findings(report)
    assert pick(report["gpu"]["nodes"], "unfinished", "incomplete") == [(1, False)]


def test_a_fault_is_a_finding(machine: Machine) -> None:
    machine.game.dma(10, 12, interrupt=Interrupt.PAGE_FAULT)

    assert "faulted on node 0 (3D) at 0.012000s" in findings(machine.json())["gpu_fault"]


def test_hardware_scheduling_gives_upper_bounds(machine: Machine) -> None:
    queue = machine.game.hardware_queue(Life.START)
    play(queue, 1, 1600)
    queue.fence(6, 15, 9000, FAILED)
    queue.dequeue(31, queue.queue(22, Queued.WAIT), Queued.WAIT)
    machine.end(1600)

    (node,) = machine.nodes()

    assert pick([node], "packets", "busy_ms", "unfinished", "refused") == [(100, 400, 0, 1)]
    assert pick([node], "upper_bound", "hardware_scheduled", "preempted") == [(True, True, None)]
    assert pick(node["processes"], "pid", "upper_bound") == [(GAME, True)]
    assert node["types"]["present"]["packets"] == 100
    assert "<=25.0%" in machine.text()
    assert "times are upper bounds" in machine.text()


def test_overlapping_hardware_queues_count_once(machine: Machine) -> None:
    machine.game.hardware_queue().work(0, 100)
    machine.game.hardware_queue().work(20, 40)
    machine.dwm.hardware_queue().work(10, 90)

    (node,) = machine.nodes()

    assert (node["busy_ms"], node["share"]) == (100, 1)
    assert pick(node["processes"], "pid", "busy_ms") == [(GAME, 100), (DWM, 80)]


def test_work_behind_a_fence_wait_starts_after_it(machine: Machine) -> None:
    queue = machine.game.hardware_queue()
    queue.dequeue(20, queue.queue(10, Queued.WAIT), Queued.WAIT)
    queue.work(11, 24)

    assert pick(machine.nodes(), "busy_ms", "queued_ms") == [(4, 9)]


def test_a_progress_fence_may_be_in_flight_twice(machine: Machine) -> None:
    queue = machine.game.hardware_queue()
    queue.fence(10, 14, 7)
    queue.fence(11, 20, 7)

    assert pick(machine.nodes(), "packets", "busy_ms", "unfinished") == [(2, 10, 0)]


def test_queue_packets_stand_in_on_a_hardware_queue(machine: Machine) -> None:
    queue_only(machine.game.hardware_queue(), 10, 170)

    assert pick(machine.nodes(), "packets", "busy_ms", "upper_bound") == [(10, 40, True)]


def test_queue_packets_alone_give_no_load(machine: Machine) -> None:
    queue_only(machine.game, 10, 170)

    gpu = machine.json()["gpu"]

    assert gpu["nodes"] is None
    assert pick(gpu["contexts"], "packets", "busy_ms") == [(10, None)]
    assert "DMA packets were not recorded" in machine.text()


def test_filters(machine: Machine) -> None:
    machine.game.work(10, 20, tid=7)
    machine.game.work(30, 34, tid=8)
    machine.dwm.work(12, 23, tid=9)

    def load(*options: Argument) -> list[tuple[Any, ...]]:
        return pick(machine.nodes(*options), "packets", "busy_ms")

    assert load("--from", "0.015s", "--to", "0.022s") == [(2, 7)]
    assert load("--process", "dwm") == [(1, 3)]
    assert load("--thread", "8") == [(1, 4)]


def test_an_unknown_version_leaves_the_figures_incomplete(machine: Machine) -> None:
    machine.game.work(10, 20)
    machine.gpu.log(175, 9, bytes(64), 30)
    machine.gpu.log(177, 1, bytes(3), 31)

    assert pick(machine.nodes(), "packets", "incomplete") == [(1, True)]


def test_the_classic_events_of_windows_7(symd: Program, tmp_path: Path) -> None:
    machine = Machine(symd, tmp_path, 4)
    context, queue, dma = (
        "fdf76a97-330d-4993-997e-9b81979cbd40",
        "295e0d8e-51ec-43b8-9cc6-9f79331d27d6",
        "4746dd2b-20d7-493f-bc1b-240397c85b25",
    )
    for at, guid, opcode, payload in [
        (1, context, 3, struct.pack("<QII24xQ", 0x50, 2, 1, 0x60)),
        (9, queue, 1, struct.pack("<QII16xIQ", 0x60, 0, 5, 1, 0x70)),
        (10, dma, 1, struct.pack("<QIQI", 0x60, 0, 77, 5)),
        (14, dma, 0, struct.pack("<QIQI", 0x60, 0, 77, 5)),
        (15, dma, 2, struct.pack("<QIQI", 0x60, 0, 77, 5)),
        (16, queue, 2, struct.pack("<QIII", 0x60, 0, 5, 0)),
    ]:
        machine.trace.at(at)
        event = ClassicEvent(UUID(guid), opcode, 0, payload)
        machine.trace.add(classic_record(event, machine.trace.origin(GAME, 7)))

    gpu = machine.json()["gpu"]

    assert pick(gpu["nodes"], "node", "packets", "busy_ms", "preempted") == [(2, 1, 4, None)]
    assert pick(gpu["contexts"], "pid", "presents") == [(GAME, 1)]


def test_processors_of_a_cut_file_end_at_different_times(machine: Machine) -> None:
    """The processor that takes the interrupts lacks its buffers from 1 s on."""
    for at in range(0, 5000, 10):
        machine.game.dma(at, None)
    machine.gpu.cpu, machine.gpu.ids = 1, count(1)
    for at in range(5, 1000, 10):
        machine.game.dma(None, at)
    machine.path.write_bytes(machine.trace.to_bytes() + machine.trace.buffers()[-1][:200])

    report = machine.symd.json(machine.path)

    assert report["gpu"]["range"]["to_ms"] == 995
    assert pick(report["gpu"]["nodes"], "packets", "busy_ms", "unfinished") == [(100, 500, 0)]
    assert not findings(report)


def test_a_real_trace(symd: Program, corpus: Path) -> None:
    expected = json.loads((corpus / "traces/wintracecmd.expect.json").read_text())["gpu_nodes"]

    report = symd.json(corpus / "traces/wintracecmd.etl.zip")

    nodes = report["gpu"]["nodes"]
    assert pick(nodes, "node", "packets") == pick(expected, "node", "packets")
    assert [node["busy_ms"] for node in nodes] == pytest.approx(
        [node["busy_ms"] for node in expected], abs=0.002
    )
    assert [row["pid"] for row in report["gpu"]["processes"] if row["compositor"]] == [1072]
    assert report["gpu"]["range"]["from_ms"] == pytest.approx(22.7, abs=0.1)
    text = symd.run("translate", corpus / "traces/wintracecmd.etl.zip").stdout
    assert text.count("[unknown] (1072), compositor") >= 2
    assert pick(nodes, "preempted", "resubmitted") == [(25, 25), (0, 0), (0, 0)]
    assert pick(nodes, "unfinished", "unseen", "incomplete") == [(0, 0, False)] * 3
    assert not findings(report)


@pytest.mark.parametrize("part", [0.3, 0.5, 0.6, 0.77])
def test_a_real_trace_that_is_cut(symd: Program, corpus: Path, tmp_path: Path, part: float) -> None:
    whole = corpus / "traces/wintracecmd.etl.zip"
    with zipfile.ZipFile(whole) as members:
        content = members.read("wintracecmd.etl")
    (tmp_path / "cut.etl").write_bytes(content[: int(len(content) * part)])

    report = symd.json(tmp_path / "cut.etl")

    end = report["gpu"]["range"]["to_ms"]
    assert end == pytest.approx(2171 * part, rel=0.2)
    same_time = symd.run("translate", "--format", "json", whole, "--to", f"{end / 1000:.7f}s")
    assert [node["busy_ms"] for node in report["gpu"]["nodes"]] == pytest.approx(
        [node["busy_ms"] for node in same_time.json()["gpu"]["nodes"]], abs=2.5
    )
    assert report["findings"] == []
