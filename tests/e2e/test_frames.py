"""Frames, displays and the CSV of frames."""

import csv
import struct
import zipfile
from itertools import accumulate
from pathlib import Path
from typing import Any
from uuid import UUID

import pytest

from support.etl import Phase, Session, Trace
from support.etl.gpu import Gpu, Queued
from support.etl.headers import ClassicEvent, classic_record
from support.etl.presents import Display, Model, Presenter, Runtime
from support.etl.wakes import Scheduler
from support.program import Argument, Program

PERIOD = 1000 / 60
USER_REQUEST, WINDOW_MESSAGE, PAGE_IN = 6, 13, 9


class Machine:
    def __init__(
        self, symd: Program, folder: Path, session: Session | None = None, name: str = "game.exe"
    ) -> None:
        self.symd, self.path = symd, folder / "frames.etl"
        self.trace = Trace(session)
        game = self.trace.process(100, name, Phase.OPENING_RUNDOWN)
        self.thread = game.thread(7, Phase.OPENING_RUNDOWN)
        self.trace.process(200, "dwm.exe", Phase.OPENING_RUNDOWN)
        self.gpu = Gpu(self.trace)
        self.adapter = self.gpu.adapter()
        self.context = self.adapter.device(100).context()
        self.game = Presenter(self.context, tid=7, swap_chain=0x5000)
        self.compositor = Presenter(self.adapter.device(200).context(), tid=9)
        self.display = Display(self.adapter)

    def run(self, *options: Argument) -> Any:
        self.trace.at(5000)
        return self.symd.run("translate", self.trace.write(self.path), *options)

    def json(self, *options: Argument) -> Any:
        return self.run("--format", "json", *options).json()["gpu"]

    def stream(self, *options: Argument) -> Any:
        [stream] = self.json(*options)["frames"]["streams"]
        return stream

    def rows(self, *options: Argument) -> list[dict[str, str]]:
        return list(csv.DictReader(self.run("--format", "csv", *options).stdout.splitlines()))

    def column(self, name: str, *options: Argument) -> list[float | None]:
        return [float(row[name]) if row[name] else None for row in self.rows(*options)]

    def flip_at(self, presenter: Presenter, *flips: tuple[float, int]) -> None:
        """Each flip is presented that many refreshes in, and shown at the vsync of that number."""
        shown = {}
        for at, vsync in flips:
            shown[vsync] = presenter.flip(self.display, at * PERIOD, vsync * PERIOD - 1)
        for vsync in range(1, max(shown) + 2):
            self.display.vsync(vsync * PERIOD, *([shown[vsync]] if vsync in shown else []))


@pytest.fixture
def machine(symd: Program, tmp_path: Path) -> Machine:
    return Machine(symd, tmp_path)


@pytest.mark.parametrize("pointer_size", [4, 8])
@pytest.mark.parametrize("runtime", [Runtime.DXGI, Runtime.D3D9, None])
def test_a_frame_counts_once_however_many_events_tell_of_it(
    symd: Program, tmp_path: Path, runtime: Runtime | None, pointer_size: int
) -> None:
    machine = Machine(symd, tmp_path, Session(pointer_size=pointer_size))
    game = Presenter(machine.context, 7, 0x10, 0x5000 if runtime else 0, runtime or Runtime.DXGI)
    for at in accumulate([10] + [10] * 98 + [20, 40]):
        machine.context.work(at - 4, at - 1, tid=7)
        game.present(at, at + 2, start=at + 1, returns=at + 0.5)

    stream = machine.stream()

    assert (stream["process"], stream["presents"], stream["path"]) == ("game.exe", 101, "composed")
    assert stream["stream"] == ("swap chain 0x5000" if runtime else "window 0x10")
    assert stream["runtime"] == (runtime and runtime.name)
    times = stream["frame_time"]
    assert [times[key] for key in ("frames", "p50_ms", "p99_ms", "max_ms")] == [100, 10, 20, 40]
    assert stream["fps"] == pytest.approx(100 / 1.04, abs=0.001)
    assert stream["longest_frame_at_ms"] == 1010
    assert (stream["gpu_busy"]["mean_ms"], stream["gpu_latency"]["mean_ms"]) == (4, 2)
    assert (stream["in_present"] or {}).get("p50_ms") == (0.5 if runtime else None)
    assert (stream["display_latency"], stream["missed_vsyncs"], stream["dropped"]) == (None,) * 3


def test_two_windows_do_not_double_the_rate(machine: Machine) -> None:
    for frame in range(20):
        for window in (1, 2):
            Presenter(machine.context, 7, window).present(10 + frame * 20 + window * 5)

    streams = machine.json()["frames"]["streams"]

    assert [(s["stream"], s["fps"]) for s in streams] == [("window 0x1", 50), ("window 0x2", 50)]
    assert "game.exe (100), window 0x2" in machine.run().stdout


def test_what_presents_nothing_is_no_frame(machine: Machine) -> None:
    game = machine.game
    game.present(10)
    for at, flags, result in [(12, 1, 0), (14, 0, 0x087A0001), (16, 0, 0x887A000A)]:
        game.call(at, flags)
        game.leave(at + 1, result)
    game.token(18, Model.GDI, 19)
    game.present(20)

    assert machine.column("frame_time_ms") == [None, 10]


def test_a_drivers_own_thread_finishes_the_calls_in_order(machine: Machine) -> None:
    worker = Presenter(machine.context, tid=11)
    for at in (10, 20, 30):
        machine.game.call(at)
        machine.game.leave(at + 1)
        worker.present(at + 12, at + 15)

    assert machine.column("tid") == [7, 7, 7]
    assert machine.column("gpu_latency_ms") == [15, 15, 15]


def test_present_packets_alone_are_frames(machine: Machine) -> None:
    for at in (10, 20, 30):
        machine.context.work(at, at + 3, tid=7, present=True)

    assert machine.column("frame_time_ms") == [None, 10, 10]
    assert machine.column("gpu_busy_ms") == [None, 3, 3]


def test_unfinished_work_has_no_times(machine: Machine) -> None:
    machine.game.present(10, 12)
    machine.game.present(20, None)

    assert machine.column("gpu_latency_ms") == [2, None]
    assert machine.column("gpu_busy_ms") == [None, None]


def test_hardware_scheduling_gives_upper_bounds(machine: Machine) -> None:
    game = Presenter(machine.context.hardware_queue(), tid=7)
    game.present(10, 12)
    game.present(20, 23)

    stream = machine.stream()

    assert (stream["gpu_busy"]["max_ms"], stream["gpu_busy_is_upper_bound"]) == (3, True)


def test_a_flip_is_followed_to_its_vsync(machine: Machine) -> None:
    machine.context.work(9, 13, tid=7)
    machine.display.vsync(16, machine.game.flip(machine.display, 10, 14, planes=2))
    machine.game.flip(machine.display, 20, 22, immediate=True)
    machine.game.flip(machine.display, 30, 31)

    assert machine.column("gpu_latency_ms") == [3, 2, 1]
    assert machine.column("display_latency_ms") == [6, 2, None]


def test_a_windows_frame_may_be_flipped_to_directly(machine: Machine) -> None:
    machine.game.call(10)
    machine.game.token(10.1, Model.FLIP, None)
    sequence = machine.context.queue(10.2, Queued.SOFTWARE, tid=7)
    machine.game.finish(10.3)
    machine.game.leave(10.4)
    machine.display.program(12, sequence)
    machine.display.vsync(17, sequence)

    [row] = machine.rows()

    assert (row["path"], row["display_latency_ms"]) == ("flip", "7.0000")


@pytest.mark.parametrize("displays", [1, 2])
def test_the_compositor_shows_the_newest_frame(machine: Machine, displays: int) -> None:
    for at in (10, 14, 30):
        machine.game.present(at, at + 1)
    for at in (17, 34):
        machine.display.vsync(
            at + 16, machine.compositor.flip(machine.display, at, at + 1, planes=2)
        )
    if displays == 2:
        Display(machine.adapter, source=1).vsync(20)

    latencies = machine.column("display_latency_ms", "--process", "game")

    assert latencies == ([None, 19, 20] if displays == 1 else [None] * 3)
    streams = machine.json()["frames"]["streams"]
    assert [(s["presents"], s["compositor"]) for s in streams] == [(3, False), (2, True)]
    assert streams[0]["dropped"] == (1 if displays == 1 else None)


def test_late_work_and_late_presents_miss_vsyncs(machine: Machine) -> None:
    steady = [(n + 0.2, n + 1) for n in range(1, 11)]
    machine.flip_at(machine.game, *steady, (11.2, 14), (14.2, 15), (16.2, 17), (17.2, 18))

    assert machine.column("missed_vsyncs") == [None] + [0] * 9 + [2, 0, 1, 0]
    [display] = machine.json()["vsync"]
    assert [display[key] for key in ("judged_flips", "late_flips", "missed_vsyncs")] == [13, 2, 3]


@pytest.mark.parametrize("kind", ["queued", "half rate", "interval 2", "compositor"])
def test_flips_that_were_not_due_miss_nothing(machine: Machine, kind: str) -> None:
    machine.game.interval = 2 if kind == "interval 2" else 1
    flips = {
        "queued": [(n + 0.2, n + 3) for n in range(1, 9)],
        "half rate": [(2 * n + 0.2, 2 * n + 1) for n in range(1, 9)],
        "interval 2": [(2 * n + 0.2, 2 * n + 2) for n in range(1, 9)],
        "compositor": [(n + 0.2, n + 1) for n in (1, 2, 3, 6, 7, 8, 10, 11)],
    }[kind]
    machine.flip_at(machine.compositor if kind == "compositor" else machine.game, *flips)

    assert machine.column("missed_vsyncs") == [None] + [0] * 7


def test_lost_events_leave_missed_vsyncs_unknown(symd: Program, tmp_path: Path) -> None:
    machine = Machine(symd, tmp_path, Session(events_lost=5))
    machine.flip_at(machine.game, *[(n + 0.2, n + 1) for n in (1, 2, 3, 4, 6, 7)])

    gpu = machine.json()

    assert (gpu["frames"]["complete"], gpu["vsync"][0]["missed_vsyncs"]) == (False, None)
    assert "a long frame may be several" in machine.run().stdout


@pytest.mark.parametrize("counts_on", [True, False])
def test_the_rate_ignores_times_without_the_interrupt(machine: Machine, counts_on: bool) -> None:
    for burst in range(10):
        for n in range(5):
            skipped = 45 if counts_on and n == 0 else 0
            machine.display.vsync(10 + (burst * 50 + n) * 1000 / 144, skipped=skipped)
    Display(machine.gpu.adapter()).vsync(20)

    gpu = machine.json()

    fast, lone = gpu["vsync"]
    assert fast["hz"] == pytest.approx(144, abs=0.01)
    assert (fast["vsyncs"], fast["variable"], fast["missed_vsyncs"]) == (50, False, None)
    assert (lone["adapter"], lone["source"], lone["hz"]) == (1, 0, None)
    assert gpu["frames"] is None


def test_a_variable_display_misses_no_known_vsyncs(machine: Machine) -> None:
    for at in accumulate([10, *[8, 13, 9.5, 11, 16] * 8]):
        machine.display.vsync(at + 5, machine.game.flip(machine.display, at, at + 4))

    [display] = machine.json()["vsync"]

    assert (display["variable"], display["missed_vsyncs"]) == (True, None)
    assert display["hz"] == pytest.approx(1000 / 11.5, abs=0.01)


@pytest.mark.parametrize(
    ("gap", "evidence", "is_pause"),
    [
        (300, None, False),
        (2000, None, True),
        (2000, "gpu", False),
        (2000, "present", False),
        (2000, "running", False),
        (2000, PAGE_IN, False),
        (2000, USER_REQUEST, True),
        (300, USER_REQUEST, False),
        (300, WINDOW_MESSAGE, True),
    ],
)
def test_a_pause_is_told_from_a_slow_frame(
    machine: Machine, gap: int, evidence: str | int | None, is_pause: bool
) -> None:
    for at in range(10, 200, 10):
        machine.game.present(at, at + 1)
    end = 200 + gap
    done, returns = (end - 5 if evidence == cause else 201 for cause in ("gpu", "present"))
    machine.game.present(200, done, returns=returns)
    machine.game.present(end, end + 1)
    if evidence == "running" or isinstance(evidence, int):
        scheduler = Scheduler(machine.trace, machine.thread)
        scheduler.run(1, machine.thread)
        if isinstance(evidence, int):
            scheduler.block(202, machine.thread, evidence)
            scheduler.run(end - 1, machine.thread)
        scheduler.block(end + 2, machine.thread)

    stream = machine.stream()

    assert (stream["pauses"], stream["paused_ms"]) == ((1, gap) if is_pause else (0, 0))
    assert stream["frame_time"]["max_ms"] == (10 if is_pause else gap)


@pytest.mark.parametrize("is_busy", [True, False])
def test_waiting_for_a_busy_worker_is_no_pause(machine: Machine, is_busy: bool) -> None:
    render, worker = machine.thread, machine.thread.process.thread(12)
    for at in [*range(10, 210, 10), 2200]:
        machine.game.present(at, at + 1)
    scheduler = Scheduler(machine.trace, render, worker)
    scheduler.run(1, render)
    scheduler.run(1, worker)
    scheduler.block(202, render)
    if not is_busy:
        scheduler.block(203, worker)
        scheduler.run(2197, worker)
    scheduler.wake(2198, render, worker)
    scheduler.run(2199, render)
    scheduler.block(2202, render)
    scheduler.block(2202, worker)

    assert machine.stream()["pauses"] == (0 if is_busy else 1)


def test_the_series_is_bounded_and_shows_a_change_of_rate(machine: Machine) -> None:
    for at in [*range(20, 30_000, 20), *range(30_000, 60_000, 50)]:
        machine.game.call(at)
        machine.game.leave(at + 1)

    series = machine.stream()["series"]

    assert 100 <= len(series) <= 200
    assert (series[0]["fps"], series[-1]["fps"], series[0]["gpu_latency_ms"]) == (50, 20, None)
    assert sum(step["presents"] for step in series) == 2099


def test_windows_7s_classic_events(machine: Machine) -> None:
    def log(at: float, guid: str, layout: str, *fields: int) -> None:
        machine.trace.at(at)
        event = ClassicEvent(UUID(guid), 0, 0, struct.pack(layout, *fields))
        machine.trace.add(classic_record(event, machine.trace.origin(100, 7)))

    adapter = machine.adapter.handle
    for n, at in enumerate(range(10, 110, 20)):
        log(at, "22412531-670b-4cd3-81d1-e709c154ae3d", "<QIQIBB", 1, 0, 1, 1, 0, 1)
        flip = machine.context.queue(at + 0.1, Queued.FLIP, tid=7)
        log(at + 3, "547820fe-5666-4b41-93dc-6cfd5dea28cc", "<QII28xI", adapter, 0, flip, 4)
        log(at + 9, "5ccf1378-6b2c-4c0f-bd56-8eeb9e4c5c77", "<Q12xII24xI", adapter, 0, n, flip)
    log(120, "069f67f2-c380-4a65-8a61-071cd4a87275", "<Q80x", 0x10)
    machine.context.work(120.1, 122, tid=7, present=True)

    assert machine.column("gpu_latency_ms") == [3] * 5 + [2]
    assert machine.column("display_latency_ms") == [9] * 5 + [2]
    assert machine.rows()[-1]["path"] == "copy"
    assert machine.json()["vsync"][0]["hz"] == 50


def test_short_and_unknown_events_are_counted(machine: Machine) -> None:
    machine.game.present(10)
    for code in (17, 116, 166, 168, 171, 172, 184, 215, 252, 259, 273, 382):
        machine.game.log(code, 0, b"\xff" * 3, 20)
    machine.game.log(273, 0, b"\xff" * 40, 21)
    machine.game.log(184, 9, bytes(64), 22)

    report = machine.run("--format", "json").json()

    assert report["trace"]["damaged_events"] == 13
    frames = report["gpu"]["frames"]
    assert (frames["complete"], frames["streams"][0]["presents"]) == (False, 1)


def test_csv_obeys_the_filters(machine: Machine) -> None:
    for at in (10, 20, 30, 40):
        machine.game.present(at)
        machine.compositor.flip(machine.display, at + 1)

    assert machine.column("time_ms", "--from", "20ms", "--to", "31ms") == [20, 21, 30]
    assert machine.column("frame_time_ms", "--thread", "7", "--from", "25ms") == [10, 10]
    assert machine.column("pid", "--process", "dwm") == [200] * 4
    assert "within the filter" in machine.run("--format", "csv", "--from", "50ms").stderr


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("=cmd()", "'=cmd()"),
        (" @sum", "'@sum"),
        ('a,"b".exe', '"a,""b"".exe"'),
        ("a;=b", '"a;\'=b"'),
        ("a\r\nb", "a\ufffd\ufffdb"),
    ],
)
def test_names_stay_text_in_csv(symd: Program, tmp_path: Path, name: str, cell: str) -> None:
    machine = Machine(symd, tmp_path, name=name)
    machine.game.present(10)

    result = machine.run("-o", tmp_path / "frames.csv")

    _, row, end = (tmp_path / "frames.csv").read_bytes().decode().split("\r\n")
    assert row.startswith(f"{cell},100,7,swap chain 0x5000,DXGI,composed,1,10.0000,,")
    assert (end, result.stdout, result.stderr) == ("", "", "")


def test_csv_without_presents_is_a_header_and_a_warning(machine: Machine) -> None:
    result = machine.run("--format", "csv")

    [header] = result.stdout.splitlines()
    assert header.startswith("process,pid,tid,")
    [warning] = result.stderr.splitlines()
    assert "wpr -start GPU" in warning


def test_a_real_trace(symd: Program, corpus: Path) -> None:
    """The counts are those of a separate reader of the same file."""
    path = corpus / "traces/wintracecmd.etl.zip"
    gpu = symd.run("translate", "--format", "json", path).json()["gpu"]

    assert [(row["source"], row["vsyncs"]) for row in gpu["vsync"]] == [(0, 309), (1, 129)]
    assert [row["hz"] for row in gpu["vsync"]] == pytest.approx([144, 60], abs=0.1)
    streams = gpu["frames"]["streams"]
    assert [row["presents"] for row in streams] == [257, 219, 194, 97, 75, 5, 2]
    assert [row["pid"] for row in streams if row["compositor"]] == [1072, 1072]
    assert [row["fps"] for row in streams[2:4]] == pytest.approx([90, 45], abs=0.2)
    assert streams[0]["display_latency"]["p50_ms"] < 1000 / 144


def test_half_of_a_real_trace(symd: Program, corpus: Path, tmp_path: Path) -> None:
    with zipfile.ZipFile(corpus / "traces/wintracecmd.etl.zip") as archive:
        [name] = (name for name in archive.namelist() if name.endswith(".etl"))
        data = archive.read(name)
    (tmp_path / "half.etl").write_bytes(data[: len(data) // 2])

    gpu = symd.run("translate", "--format", "json", "half.etl").json()["gpu"]

    assert [row["hz"] for row in gpu["vsync"]] == pytest.approx([144, 60], abs=0.1)
    assert gpu["frames"]["complete"] is False
