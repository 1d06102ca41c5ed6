"""GPU allocations, segments, references and paging."""

from pathlib import Path
from typing import Any

import pytest

from support.etl import Phase, Session, Trace
from support.etl.gpu import Dma, Gpu, Interrupt, Life, Queued
from support.etl.gpu_memory import Memory
from support.program import Argument, Program

MIB = 1 << 20


class Machine:
    def __init__(self, symd: Program, folder: Path, session: Session | None = None) -> None:
        self.symd, self.path = symd, folder / "memory.etl"
        self.trace = Trace(session)
        self.trace.process(100, "game.exe", Phase.OPENING_RUNDOWN)
        self.trace.process(200, "video.exe", Phase.OPENING_RUNDOWN)
        self.gpu = Gpu(self.trace)
        self.adapter = self.gpu.adapter()
        self.memory = Memory(self.adapter, node=1)
        self.game = self.adapter.device(100).context(node=0)
        self.copier = self.adapter.device(200).context(node=1)

    def run(self, *options: Argument) -> Any:
        self.trace.at(1000)
        return self.symd.run("translate", self.trace.write(self.path), *options)

    def report(self, *options: Argument) -> Any:
        return self.run("--format", "json", *options).json()

    def part(self, key: str, *options: Argument) -> Any:
        return self.report(*options)["gpu"][key]

    def text(self) -> str:
        return " ".join(self.run().stdout.split())


@pytest.fixture
def machine(symd: Program, tmp_path: Path) -> Machine:
    return Machine(symd, tmp_path)


def tally(count: int, mebibytes: int) -> dict[str, int]:
    return {"count": count, "bytes": mebibytes * MIB}


def pick(row: Any, *keys: str) -> tuple[Any, ...]:
    return tuple(row[key] for key in keys)


def held_up(paging: Any) -> list[tuple[Any, ...]]:
    return [pick(row, "pid", "held_ms", "tie") for row in paging["held_up"]]


@pytest.mark.parametrize("pointer_size", [4, 8])
def test_a_reused_handle_is_a_new_allocation(
    symd: Program, tmp_path: Path, pointer_size: int
) -> None:
    machine = Machine(symd, tmp_path, Session(pointer_size=pointer_size))
    memory = machine.memory
    first = memory.allocate(1, 100, 8 * MIB)
    memory.place(2, first, 1)
    memory.free(3, first)
    second = memory.allocate(4, 200, 2 * MIB, handle=first.handle)
    memory.place(5, second, 2)
    report = machine.part("memory")
    assert [
        pick(row, "pid", "created", "destroyed", "displaced") for row in report["processes"]
    ] == [
        (100, tally(1, 8), tally(1, 8), tally(0, 0)),
        (200, tally(1, 2), tally(0, 0), tally(1, 2)),
    ]
    keys = ("preferred_segment", "segment", "created_ms", "destroyed_ms")
    assert [pick(row, *keys) for row in report["largest_allocations"]] == [
        (1, 1, 1, 3),
        (1, 2, 4, None),
    ]
    assert machine.part("memory", "--process", "video")["created"] == tally(1, 2)
    assert pick(machine.part("memory", "--from", "2ms"), "created", "destroyed") == (
        tally(1, 2),
        tally(1, 8),
    )


def test_a_thread_stands_for_its_process(machine: Machine) -> None:
    machine.memory.allocate(1, 100, 8 * MIB)
    machine.memory.allocate(2, 200, 2 * MIB)
    machine.memory.page(10, 30, waiter=machine.game)
    machine.game.work(12, 32, start=30, tid=7)
    machine.copier.work(40, 41, tid=9)
    assert machine.part("memory", "--thread", "9")["created"] == tally(1, 2)
    assert [machine.part("paging", "--thread", tid)["packets"] for tid in ("7", "9")] == [1, 0]


def test_no_use_is_given_for_a_time_that_was_not_recorded(machine: Machine) -> None:
    machine.memory.resident(500, 1, 64 * MIB)
    machine.memory.usage(500, 100, 32 * MIB, 48 * MIB)
    assert "48.0 MiB" in machine.run().stdout
    assert "MiB" not in machine.run("--from", "5s").stdout
    assert "MiB" not in machine.run("--to", "0.1s").stdout


def test_use_without_totals_is_a_lower_bound(machine: Machine) -> None:
    memory = machine.memory
    memory.free(1, memory.allocate(0, 100, 64 * MIB, phase=None))
    kept, evicted = memory.allocate(2, 100, 4 * MIB), memory.allocate(2, 100, 2 * MIB)
    memory.place(3, kept, 1)
    memory.place(4, evicted, 1)
    memory.evict(5, evicted)
    (segment,) = machine.part("memory")["segments"]
    assert pick(segment, "lower_bound", "start_bytes", "size_bytes") == (True, None, None)
    assert pick(segment, "peak_bytes", "end_bytes", "evicted") == (6 * MIB, 4 * MIB, tally(1, 2))
    text = machine.text()
    assert "+ At least" in text
    assert "wpr -start GPU" in text


def test_a_rundown_places_old_allocations(machine: Machine) -> None:
    memory = machine.memory
    old = memory.allocate(1, 100, 4 * MIB, phase=Life.RUNDOWN)
    memory.list_committed(1, old, 2)
    memory.map(5, old, 2, undo=True)
    (segment,) = machine.part("memory")["segments"]
    assert pick(segment, "segment", "peak_bytes", "end_bytes") == (2, 4 * MIB, 0)
    assert "wpr -start GPU" not in machine.text().partition("GPU memory")[2].partition("Segment")[0]


def test_lost_events_leave_no_lower_bound(symd: Program, tmp_path: Path) -> None:
    machine = Machine(symd, tmp_path, Session(events_lost=5))
    machine.memory.place(2, machine.memory.allocate(1, 100, MIB), 1)
    assert machine.part("memory")["segments"][0]["peak_bytes"] is None


def test_reported_totals_replace_sums_and_make_a_bounded_series(machine: Machine) -> None:
    memory = machine.memory
    memory.describe_segment(1, 1024 * MIB)
    memory.place(0.5, memory.allocate(0.5, 100, MIB, phase=Life.RUNDOWN), 1, rundown=True)
    for step in range(1, 1000):
        memory.resident(step, 1, (900 if step == 500 else 100) * MIB)
    memory.usage(600, 100, 30 * MIB, 20 * MIB)
    report = machine.part("memory")
    (segment,) = report["segments"]
    assert pick(segment, "kind", "lower_bound", "peak_at_ms") == ("local", False, 500)
    assert 100 < len(segment["series"]) <= 200
    assert {point["bytes"] for point in segment["series"]} == {100 * MIB, 900 * MIB}
    assert pick(report["processes"][0]["use"][0], "start_bytes", "end_bytes") == (
        30 * MIB,
        20 * MIB,
    )
    assert pick(report, "has_rundown", "alive", "created") == (True, tally(1, 1), tally(0, 0))
    (segment,) = machine.part("memory", "--from", "700ms")["segments"]
    assert pick(segment, "start_bytes", "peak_bytes") == (100 * MIB, 100 * MIB)


def test_references_are_named_by_a_closing_rundown(machine: Machine) -> None:
    memory, game = machine.memory, machine.game
    old, never_listed = (memory.allocate(0, 100, 16 * MIB, phase=None) for _ in range(2))
    new = memory.allocate(1, 100, 4 * MIB)
    buffer = memory.refer(2, game, None, old, never_listed, new)
    game.work(2, 5, dma_buffer=buffer)
    game.work(6, 20, dma_buffer=buffer)
    memory.log(30, old, Life.RUNDOWN)
    (packet,) = machine.part("memory")["longest_packets"]
    assert pick(packet, "execution_ms", "referenced") == (3, {"count": 3, "bytes": None})
    assert [pick(row, "bytes", "written") for row in packet["allocations"]] == [
        (16 * MIB, False),
        (None, False),
        (4 * MIB, True),
    ]
    assert "20.0 MiB+ game.exe" in machine.text()


@pytest.mark.parametrize("virtual", [False, True])
def test_a_paging_packet_carries_the_operations_before_it(machine: Machine, virtual: bool) -> None:
    memory = machine.memory
    ours, theirs = memory.allocate(1, 100, 8 * MIB), memory.allocate(1, 200, 2 * MIB)
    memory.transfer(2, theirs, 1, 0, virtual=virtual)
    memory.transfer(2, ours, 0, 1, virtual=virtual)
    memory.page(2, 12)
    memory.fill(20, ours, 1, virtual=virtual)
    memory.map(20, theirs, 2)
    memory.page(20, 21)
    paging = machine.part("paging")
    assert pick(paging, "packets", "execution_ms", "held_up") == (2, 11, [])
    assert pick(paging["bytes"], "in", "out", "fill", "map") == (8 * MIB, 2 * MIB, 8 * MIB, 2 * MIB)
    assert [
        [(each["kind"], each["allocation"]["pid"]) for each in packet["operations"]]
        for packet in paging["longest"]
    ] == [[("out", 200), ("in", 100)], [("fill", 100), ("map", 200)]]


def test_an_operation_that_overflows_counts_its_bytes_once(machine: Machine) -> None:
    memory = machine.memory
    texture = memory.allocate(1, 100, MIB)
    for at in (2, 4):
        memory.overflows = at == 2
        memory.page(at, at + 1, bring_in=[texture])
    assert machine.part("paging")["bytes"]["in"] == MIB


def test_a_preempted_paging_packet_counts_its_bytes_once(machine: Machine) -> None:
    memory, context = machine.memory, machine.memory.context
    memory.transfer(2, memory.allocate(1, 100, MIB), 0, 1)
    sequence = context.queue(2, Queued.PAGING, tid=8, dma_buffer=memory.buffer)
    context.dma(2, 3, sequence, Dma.CLIENT_PAGING, interrupt=Interrupt.PREEMPTED)
    context.dma(4, 5, sequence, Dma.CLIENT_PAGING)
    paging = machine.part("paging")
    assert (paging["packets"], paging["bytes"]["in"]) == (2, MIB)


@pytest.mark.parametrize("waits_first", [False, True])
def test_a_fence_ties_paging_to_the_work_behind_it(machine: Machine, waits_first: bool) -> None:
    memory = machine.memory
    memory.page(10, 30)
    memory.page(12, 35)  # Behind the signal, so nothing waits for it.
    memory.wait(5 if waits_first else 13, 30, machine.game, 1)
    sequence = machine.game.work(14, 42, start=40)
    paging = machine.part("paging")
    assert held_up(paging) == [(100, 16, "fence")]
    assert paging["longest"][0]["waiters"][0]["sequence"] == sequence
    assert paging["bytes"] is None
    assert machine.part("paging", "--process", "video")["packets"] == 0
    assert held_up(machine.part("paging", "--to", "20ms")) == [(100, 6, "fence")]


def test_a_wait_with_no_work_behind_it_holds_nothing_up(machine: Machine) -> None:
    machine.memory.page(10, 30, waiter=machine.game)
    machine.game.work(31, 32)
    assert held_up(machine.part("paging")) == []


def test_a_tie_by_order_says_so(machine: Machine) -> None:
    machine.memory.page(10, 30)
    machine.copier.work(15, 32)
    machine.game.work(15, 32)  # On another node.
    machine.memory.page(40, 45)
    machine.copier.work(46, 47)  # Queued too late to have waited.
    assert held_up(machine.part("paging")) == [(200, 15, "order")]
    assert "video.exe (200) waited, going by order alone" in machine.text()


@pytest.mark.parametrize(
    ("use", "described", "destroyed", "expected"),
    [
        (95, True, False, True),
        (50, True, False, False),
        (95, False, False, False),
        (95, True, True, False),
    ],
)
def test_evictions_from_a_full_segment_are_a_finding(
    machine: Machine, use: int, described: bool, destroyed: bool, expected: bool
) -> None:
    memory = machine.memory
    if described:
        memory.describe_segment(1, 100 * MIB)
    for at in (100, 200, 300):
        victim = memory.allocate(at - 9, 200, 10 * MIB)
        memory.resident(at - 8, 1, use * MIB)
        memory.resident(at, 1, (use - 10) * MIB)
        memory.evict(at, victim)
        memory.page(at, at + 1, put_out=[victim])
        if destroyed:
            memory.free(at + 2, victim)
    texts = [
        each["text"] for each in machine.report()["findings"] if each["kind"] == "gpu_memory_full"
    ]
    assert ["3 allocations were evicted" in text for text in texts] == [True] * expected


def test_what_was_not_recorded_is_null(machine: Machine) -> None:
    machine.game.work(1, 2)
    assert machine.part("memory") is None
    assert "GPU memory" not in machine.text()


def test_unknown_and_short_events_are_not_read(machine: Machine) -> None:
    memory = machine.memory
    memory.log(1, memory.allocate(0, 100, MIB, phase=None), Life.START, version=9)
    machine.gpu.log(43, 0, bytes(16) + b"\xff" * 4)
    machine.gpu.log(33, 3, bytes(30))
    memory.allocate(2, 100, 2 * MIB)
    assert pick(machine.part("memory"), "lacks_events", "created") == (True, tally(1, 2))


def test_a_real_trace(symd: Program, corpus: Path) -> None:
    """The figures are those of a separate reader of the same file."""
    path = corpus / "traces/wintracecmd.etl.zip"
    report = symd.run("translate", "--format", "json", path).json()
    memory, paging = report["gpu"]["memory"], report["gpu"]["paging"]

    assert pick(memory, "has_rundown", "lacks_events") == (False, False)
    assert memory["created"] == {"count": 16, "bytes": 1_933_312}
    assert memory["destroyed"] == {"count": 38, "bytes": 14_327_808}
    assert memory["evicted"]["count"] == 0  # All six were evicted to be destroyed.
    assert [pick(row, "segment", "peak_bytes", "end_bytes") for row in memory["segments"]] == [
        (2, 2_260_684_800, 2_252_877_824),
        (4, 168_595_456, 167_305_216),
    ]
    assert (paging["packets"], paging["bytes"]["fill"]) == (89, 376_832)
    assert sum(packet["operation_count"] for packet in paging["longest"]) == 13 + 29 + 263
    assert [pick(row, "pid", "tie") for row in paging["held_up"]] == [
        (14196, "fence"),
        (14808, "fence"),
    ]
    assert "gpu_memory_full" not in [finding["kind"] for finding in report["findings"]]
