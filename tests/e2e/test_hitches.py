"""Slow frames and their causes, planted in a simulated game."""

import csv
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from support.etl import Module, Session, interrupts
from support.etl.simulation import FUNCTIONS, Frame, Recorded, Simulation, Sync
from support.game import pdb_of
from support.program import Argument, Program

Report = Callable[..., Any]
USUAL = Frame()
BUSY = Frame(cpu=13, gpu=13)  # It keeps up with 60 Hz only while processor and GPU overlap.
SWITCHES, SAMPLES, CALLS = Recorded.SWITCHES, Recorded.SAMPLES, Recorded.CALLS


@pytest.fixture
def report(symd: Program, tmp_path: Path) -> Report:
    symd.env["_NT_SYMBOL_PATH"] = tmp_path / "store"
    for name, functions in FUNCTIONS.items():
        module = Module.named(name)
        pdb_of(module, *functions.split()).write(tmp_path / "store" / module.store_path)

    def translate(game: Simulation, *options: Argument) -> Any:
        return symd.json(game.finish().write(tmp_path / "game.etl"), *options)

    return translate


def with_hitches(usual: Frame, *slow: Frame, **settings: Any) -> Simulation:
    game = Simulation(**settings)
    for frame in slow:
        game.play(usual, 50)
        game.play(frame)
    game.play(usual, 50)
    return game


def steady(frame: Frame, **settings: Any) -> Simulation:
    game = Simulation(**settings)
    while game.now < 3500:
        game.play(frame)
    return game


def only_finding(result: Any, cause: str) -> str:
    assert [finding["kind"] for finding in result["findings"]] == [f"frames_{cause}"]
    return str(result["findings"][0]["text"])


def causes(result: Any) -> list[str]:
    return [hitch["cause"] for hitch in result["gpu"]["hitches"]]


# The knobs, the cause, an inner function of its stack, and a part of its evidence.
HITCHES: list[tuple[dict[str, Any], str, str, str]] = [
    ({"gpu": 90}, "gpu_bound", "NtWaitForSingleObject", "waited in dxgi.dll!Present"),
    ({"cpu": 1500}, "render_thread", "update", "typically in game.exe!update"),
    ({"driver": 60}, "driver", "compile_shader", "(DxgkCreateAllocation)"),
    ({"paging": 90}, "gpu_paging", "NtWaitForSingleObject", "behind paging packets"),
    ({"rival": 90}, "gpu_contention", "NtWaitForSingleObject", "encoder.exe (200)"),
    ({"dpc": 40}, "interrupts", "receive_dpc", "for 40 ms, longest by net.sys!receive_dpc"),
    ({"disk": 900}, "io", "NtReadFile", "level2.pak"),
    ({"disk": 3000}, "io", "NtReadFile", "level2.pak"),
    ({"job": 1200}, "other_thread", "run_job", "waited for thread 9, which ran"),
    ({"job": 2, "job_disk": 70}, "io", "NtReadFile", "waited for thread 9, which waited"),
    ({"preempted": 150}, "no_processor", "update", "thread 21 of encoder.exe (200) had"),
    ({"sleep": 50}, "sleep", "NtDelayExecution", "in game.exe!limit_rate"),
]


@pytest.mark.parametrize(("hz", "vsync"), [(60, True), (144, True), (60, False)])
@pytest.mark.parametrize(("knobs", "cause", "function", "evidence"), HITCHES)
def test_a_hitch_gets_its_cause_and_no_other_finding(
    report: Report,
    hz: int,
    vsync: bool,
    knobs: dict[str, Any],
    cause: str,
    function: str,
    evidence: str,
) -> None:
    usual = Frame(cpu=3, gpu=4) if vsync else Frame(cpu=3, gpu=4, sleep=5)
    game = with_hitches(usual, replace(usual, **knobs), hz=hz, vsync=vsync)
    result = report(game)
    assert evidence in only_finding(result, cause)
    (hitch,) = result["gpu"]["hitches"]
    length, start = max((b - a, a) for a, b in zip(game.presents, game.presents[1:], strict=False))
    assert (hitch["time_ms"], hitch["length_ms"]) == pytest.approx((start, length), abs=0.01)
    assert hitch["usual_ms"] == pytest.approx(1000 / hz if vsync else 8, abs=0.2)
    assert function in [frame.split("!")[-1] for frame in hitch["stack"][-2:]]
    assert sum(hitch["thread_ms"].values()) == pytest.approx(length, abs=0.1)


@pytest.mark.parametrize(
    ("sync", "recorded", "evidence"),
    [
        (Sync.QUERY, Recorded.ALL, "in d3d11.dll!GetData"),
        (Sync.LOCK, Recorded.ALL, "in d3d11.dll!Map (DxgkLock)"),
        (Sync.POLL, Recorded.ALL, "polled"),
        (Sync.QUERY, SWITCHES, "in d3d11.dll!GetData"),
        (Sync.QUERY, SAMPLES, "was blocked for about"),
        (Sync.POLL, SAMPLES, "polled for about"),
        (Sync.LOCK, CALLS, "in DxgkLock"),
    ],
)
def test_waiting_for_the_gpu_to_run_dry(
    report: Report, sync: Sync, recorded: Recorded, evidence: str
) -> None:
    frame = replace(BUSY, sync=sync)
    once = report(with_hitches(BUSY, frame, recorded=recorded))
    assert evidence in only_finding(once, "gpu_sync")
    always = report(steady(frame, vsync=False, recorded=recorded))
    assert evidence in only_finding(always, "gpu_sync")
    assert always["gpu"]["bottlenecks"][0]["frame_ms"] == pytest.approx(26, abs=0.3)


@pytest.mark.parametrize(
    ("knobs", "recorded", "cause"),
    [
        *[
            (knobs, recorded, cause)
            for recorded in (Recorded.NOTHING, SAMPLES, SWITCHES, CALLS)
            for knobs, cause in [
                ({"gpu": 90}, "gpu_bound"),
                ({"paging": 90}, "gpu_paging"),
                ({"rival": 90}, "gpu_contention"),
            ]
        ],
        ({"gpu": 90, "sync": Sync.QUERY}, Recorded.ALL, "gpu_bound"),
        ({"cpu": 60}, SAMPLES, "render_thread"),
        ({"cpu": 60}, SWITCHES, "render_thread"),
        ({"cpu": 60}, Recorded.NOTHING, "unknown"),
        ({"driver": 60}, SAMPLES, "driver"),
        ({"driver": 60}, CALLS, "driver"),
        ({"driver": 60}, SWITCHES | CALLS, "driver"),
        ({"dpc": 60}, SAMPLES, "interrupts"),
        ({"disk": 60}, SAMPLES, "unknown"),
        ({"disk": 60}, SWITCHES, "unknown"),
        ({"disk": 25, "dpc": 25, "preempted": 25}, Recorded.ALL & ~Recorded.DPCS, "unknown"),
    ],
)
def test_a_cause_is_named_only_if_what_was_recorded_shows_it(
    report: Report, knobs: dict[str, Any], recorded: Recorded, cause: str
) -> None:
    result = report(with_hitches(USUAL, replace(USUAL, **knobs), recorded=recorded))
    text = only_finding(result, cause)
    if cause == "unknown":
        assert ("context switches" in text) == (SWITCHES not in recorded)
        assert ("disk I/O" in text) == (Recorded.DISK not in recorded)


@pytest.mark.parametrize("recorded", [Recorded.NOTHING, SAMPLES, SWITCHES, Recorded.ALL])
def test_a_gpu_that_works_off_its_queue_is_not_blamed(report: Report, recorded: Recorded) -> None:
    usual = Frame(cpu=2, gpu=12)
    game = with_hitches(usual, replace(usual, disk=40), vsync=False, depth=3, recorded=recorded)
    assert causes(report(game)) == ["io" if recorded is Recorded.ALL else "unknown"]


@pytest.mark.parametrize("vsync", [True, False])
@pytest.mark.parametrize(
    ("knobs", "cause"),
    [
        ({"gpu": 25}, "gpu_bound"),
        ({"cpu": 25}, "render_thread"),
        ({"driver": 20}, "driver"),
        ({"paging": 18}, "gpu_paging"),
        ({"rival": 18}, "gpu_contention"),
        ({"dpc": 20}, "interrupts"),
        ({"disk": 20}, "io"),
        ({"job": 20}, "other_thread"),
        ({"preempted": 20}, "no_processor"),
    ],
)
def test_a_steady_state_gets_its_cause_and_no_other_finding(
    report: Report, knobs: dict[str, Any], cause: str, vsync: bool
) -> None:
    result = report(steady(replace(USUAL, **knobs), vsync=vsync))
    assert "a frame by" in only_finding(result, cause)
    (bottleneck,) = result["gpu"]["bottlenecks"]
    assert bottleneck["length_ms"] > 2500


@pytest.mark.parametrize("recorded", [Recorded.ALL, SAMPLES, CALLS, Recorded.NOTHING])
@pytest.mark.parametrize(
    ("frame", "vsync"),
    [(USUAL, True), (Frame(cpu=6, gpu=16), True), (Frame(sleep=10), False)],
)
def test_a_smooth_game_has_no_finding(
    report: Report, frame: Frame, vsync: bool, recorded: Recorded
) -> None:
    result = report(steady(frame, vsync=vsync, recorded=recorded))
    assert (result["findings"], causes(result), result["gpu"]["bottlenecks"]) == ([], [], [])


def test_idling_and_a_change_of_pace_are_no_hitches(report: Report) -> None:
    game = with_hitches(USUAL, replace(USUAL, idle=80))
    game.play(replace(USUAL, sleep=30), 60)
    game.play(USUAL, 60)
    assert causes(report(game)) == []


def test_hardware_scheduled_times_are_upper_bounds(report: Report) -> None:
    game = steady(Frame(gpu=25), vsync=False, hardware_scheduled=True)
    assert "for at most" in only_finding(report(game), "gpu_bound")
    game = with_hitches(USUAL, replace(USUAL, cpu=60), hardware_scheduled=True)
    assert "idle for at least" in only_finding(report(game), "render_thread")
    game = with_hitches(USUAL, replace(USUAL, rival=90), hardware_scheduled=True)
    assert "for at most" in only_finding(report(game), "gpu_contention")


def test_hitches_of_one_cause_are_one_finding_in_every_format(
    report: Report, symd: Program
) -> None:
    slow = [replace(USUAL, disk=30), replace(USUAL, gpu=90), replace(USUAL, disk=70)]
    result = report(with_hitches(USUAL, *slow))
    assert causes(result) == ["io", "gpu_bound", "io"]
    texts = {finding["kind"]: finding["text"] for finding in result["findings"]}
    assert sorted(texts) == ["frames_gpu_bound", "frames_io"]
    worst = result["gpu"]["hitches"][2]["time_ms"] / 1000
    assert (
        f"2 slow frames because of waiting for I/O. The worst, at {worst:.4f}"[:-1]
        in texts["frames_io"]
    )

    rows = csv.DictReader(symd.run("translate", "--format", "csv", "game.etl").stdout.splitlines())
    assert [row["cause"] for row in rows if row["cause"]] == causes(result)
    text = symd.run("translate", "game.etl").stdout
    assert text.index("Hitches: 3 of") < text.index("Top processes")
    assert max(map(len, text.splitlines())) <= 80
    assert causes(symd.json("game.etl", "--to", "1.3s")) == ["io"]
    assert causes(symd.json("game.etl", "--process", "encoder")) == []


def test_a_game_that_stutters_all_the_time(report: Report) -> None:
    game = Simulation()
    for _ in range(150):
        game.play(USUAL, 6)
        game.play(replace(USUAL, disk=30))
    result = report(game)
    assert "150 slow frames" in only_finding(result, "io")
    assert causes(result) == ["io"] * 150


def test_lost_events_put_a_hitch_in_doubt(report: Report) -> None:
    game = with_hitches(USUAL, replace(USUAL, cpu=60), session=Session(events_lost=5))
    assert "may only be missing" in only_finding(report(game), "render_thread")


def test_a_finding_about_another_time_stays(report: Report) -> None:
    game = with_hitches(USUAL, replace(USUAL, dpc=40))
    routine = game.stack("receive_dpc")[0]
    interrupts.run(game.trace, routine, 100, 160, cpu=1)
    kinds = {finding["kind"] for finding in report(game)["findings"]}
    assert {"frames_interrupts", "long_dpc"} <= kinds


def test_the_desktop_programs_of_a_real_trace_have_no_hitches(symd: Program, corpus: Path) -> None:
    result = symd.json(corpus / "traces/wintracecmd.etl.zip")
    assert (causes(result), result["gpu"]["bottlenecks"]) == ([], [])
