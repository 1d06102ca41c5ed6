"""DPCs and ISRs by driver and routine, and the findings on them."""

import json
import random
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from support.etl import Module, Phase, Session
from support.etl.interrupts import Kind, framework_call, run, run_event, running
from support.etl.switches import switch
from support.game import DRIVER, KERNEL, Game, pdb_of
from support.program import Argument, Program

Report = Callable[..., Any]
OUR_FINDINGS = {"long_dpc", "long_isr", "dpc_storm", "isr_storm"}


@pytest.fixture
def report(symd: Program, tmp_path: Path) -> Report:
    pdb_of(DRIVER, "on_dpc", "on_isr").write_to_store(tmp_path / "store", "gpu.pdb")
    pdb_of(KERNEL, "HalpPerfInterrupt").write_to_store(tmp_path / "store", "ntoskrnl.pdb")
    symd.env["_NT_SYMBOL_PATH"] = tmp_path / "store"

    def translate(game: Game, *options: Argument) -> Any:
        return symd.json(game.trace.write(tmp_path / "game.etl"), *options)

    return translate


def columns(rows: list[Any], *keys: str) -> list[tuple[Any, ...]]:
    return [tuple(row[key] for key in keys) for row in rows]


def findings(result: Any) -> list[tuple[str, str]]:
    return [(f["kind"], f["text"]) for f in result["findings"] if f["kind"] in OUR_FINDINGS]


def test_what_was_not_recorded_is_null(game: Game, report: Report) -> None:
    game.main.sample(game.exe + 0x10)
    result = report(game)
    assert result["interrupts"] is None
    assert result["interrupt_summary"] is None

    run(game.trace, game.driver + 0x1000, 5, 5.25)
    assert report(game)["interrupt_summary"]["cpus"] == [{"cpu": 0, "dpc_ms": 0.25, "isr_ms": None}]


@pytest.mark.parametrize("pointer_size", [4, 8])
@pytest.mark.parametrize(("frequency", "milliseconds"), [(10_000_000, 1.5), (3_000_000, 5)])
def test_lengths_are_in_ticks_of_the_clock(report, pointer_size, frequency, milliseconds):
    game = Game(Session(counter_hz=frequency, pointer_size=pointer_size))
    trace = game.trace
    trace.at(20)
    trace.log(run_event(trace.kernel, Kind.DPC, trace.now - 15_000, game.driver + 0x1000))

    assert columns(
        report(game)["interrupts"], "kind", "module", "function", "count", "total_ms", "max_ms"
    ) == [("dpc", "gpu.sys", "on_dpc", 1, milliseconds, milliseconds)]


def test_every_kind_is_counted_under_its_routine(game: Game, report: Report) -> None:
    for place, kind in enumerate(Kind):
        routine = game.driver + (0x1000 if "DPC" in kind.name else 0x5000)
        run(game.trace, routine, 10 + place, 10.1 + place + place / 100, kind, cpu=place % 2)
    run(game.trace, game.trace.kernel.address(0x900_0000), 20, 20.01)

    assert columns(report(game)["interrupts"], "kind", "module", "function", "offset", "types") == [
        ("dpc", "gpu.sys", "on_dpc", 0x1000, {"ordinary": 1, "timer": 1, "threaded": 1}),
        ("isr", "gpu.sys", None, 0x5000, {"line": 1, "message": 1, "passive": 1}),
        ("dpc", "[unknown]", None, game.trace.kernel.address(0x900_0000), {"ordinary": 1}),
    ]


@pytest.fixture
def nested(game: Game) -> Game:
    trace = game.trace
    run(trace, game.driver + 0x2000, 9, 10, Kind.ISR)
    with running(trace, game.driver + 0x1000, 10, 20):
        with running(trace, game.driver + 0x2000, 11, 14, Kind.ISR):
            run(trace, game.driver + 0x3000, 12, 13, Kind.ISR)
        run(trace, game.driver + 0x3000, 15, 15.5, Kind.ISR, cpu=1)
        run(trace, game.driver + 0x2000, 17, 19, Kind.ISR)
    return game


def test_exclusive_time_leaves_out_what_ran_inside(nested: Game, report: Report) -> None:
    result = report(nested)

    keys = "offset", "count", "total_ms", "exclusive_ms", "max_ms", "max_at_ms"
    assert columns(result["interrupts"], *keys) == [
        (0x1000, 1, 10, 5, 10, 10),
        (0x2000, 3, 6, 5, 3, 11),
        (0x3000, 2, 1.5, 1.5, 1, 12),
    ]
    summary = result["interrupt_summary"]
    assert columns(summary["drivers"], "kind", "count", "total_ms", "exclusive_ms", "max_ms") == [
        ("dpc", 1, 10, 5, 10),
        ("isr", 5, 7.5, 6.5, 3),
    ]
    assert columns(summary["cpus"], "cpu", "dpc_ms", "isr_ms") == [(0, 5, 6), (1, 0, 0.5)]


def test_runs_are_clipped_to_the_range(nested: Game, report: Report) -> None:
    rows = report(nested, "--from", "12.5ms", "--to", "18ms")["interrupts"]

    assert columns(rows, "offset", "count", "total_ms", "exclusive_ms") == [
        (0x1000, 1, 5.5, 3),
        (0x2000, 2, 2.5, 2),
        (0x3000, 2, 1, 1),
    ]
    assert report(nested, "--to", "5ms")["interrupts"] == []


def test_percentiles_are_within_their_precision(game: Game, report: Report) -> None:
    chance = random.Random(1)
    lengths = [round(10 ** chance.uniform(-2, 0), 4) for _ in range(1000)]
    for place, length in enumerate(lengths):
        run(game.trace, game.driver + 0x1000, 10 + place, 10 + place + length, cpu=place % 2)

    [row] = report(game)["interrupts"]

    for percent in 50, 90, 99:
        assert row[f"p{percent}_ms"] == pytest.approx(sorted(lengths)[percent * 10 - 1], rel=0.017)
    worst = lengths.index(max(lengths))
    assert (row["max_at_ms"], row["max_cpu"]) == (10 + worst, worst % 2)


def test_two_files_with_the_same_runs_count_once(symd, nested, report, tmp_path):
    run(nested.trace, nested.driver + 0x1000, 30, 30)
    run(nested.trace, nested.driver + 0x1000, 30, 30)
    alone = report(nested)["interrupts"]

    assert alone[0]["count"] == 3
    assert report(nested, nested.trace.write(tmp_path / "copy.etl"))["interrupts"] == alone


def test_absurd_entries_and_unknown_versions_are_not_counted(game: Game, report: Report) -> None:
    trace = game.trace
    run(trace, game.driver + 0x1000, 5, 5.25)
    for entry in 0, trace.now + 10**6, 2**63, 2**64 - 1:
        trace.log(run_event(trace.kernel, Kind.DPC, entry, game.driver + 0x1000))
    trace.log(run_event(trace.kernel, Kind.DPC, trace.now, game.driver + 0x1000, version=9))

    result = report(game)

    assert columns(result["interrupts"], "count", "total_ms") == [(1, 0.25)]
    assert (result["trace"]["damaged_events"], result["trace"]["unknown_events"]) == (4, 1)


def test_an_address_belongs_to_the_driver_of_its_time(game: Game, report: Report) -> None:
    address = game.driver + 0x1000
    run(game.trace, address, 10, 10.3)
    game.driver.unload()
    run(game.trace, address, 20, 20.2)
    game.trace.driver(Module.named("net.sys"), 0x200_0000, Phase.START)
    run(game.trace, address, 30, 30.1)

    assert columns(report(game)["interrupts"], "module", "total_ms") == [
        ("gpu.sys", 0.3),
        ("[unknown]", 0.2),
        ("net.sys", 0.1),
    ]


def test_routines_past_the_limit_share_a_row(game: Game, report: Report) -> None:
    for place in range(4200):
        run(game.trace, game.driver + 0x4000 + place, 10 + place, 10.01 + place)

    rows = report(game)["interrupts"]

    assert len(rows) == 4097
    assert columns(rows[:1], "offset", "function", "count") == [(None, None, 104)]


def test_a_thread_filter_takes_what_ran_on_top(symd, game, report, tmp_path):
    trace, idle, lost = game.trace, game.trace.idle_thread, game.process.thread(9)
    for time, old, new in (10, idle, game.main), (20, game.main, idle), (30, idle, game.main):
        trace.at(time)
        switch(old, new)
        run(trace, game.driver + 0x1000, time + 1, time + 1 + time / 100)
        run(trace, game.driver + 0x1000, time + 2, time + 2.5, cpu=1)
    switch(lost, idle)  # So it is not known when the main thread left.

    result = report(game, "--thread", "7")

    assert columns(result["interrupts"], "count", "total_ms") == [(1, 0.1)]
    assert result["interrupt_summary"]["scope"] == "threads"
    assert "on top of the chosen" in symd.run("translate", "game.etl", "--thread", "7").stdout


def test_without_switches_they_are_the_whole_machines(symd, game, report):
    game.main.sample(game.exe + 0x10)
    run(game.trace, game.driver + 0x1000, 10, 10.1)

    result = report(game, "--process", "game")

    assert columns(result["interrupts"], "count") == [(1,)]
    assert result["interrupt_summary"]["scope"] == "machine"
    assert "the whole machine's" in symd.run("translate", "game.etl", "--process", "game").stdout


def test_samples_show_the_driver_behind_a_port_driver(symd, game, report):
    trace, kernel = game.trace, game.kernel + 0x8000
    port, nvme, above, other = (
        trace.driver(Module.named(f"{name}.sys"), 0x300_0000 + place * 0x100_0000)
        for place, name in enumerate(["storport", "stornvme", "disk", "other"])
    )
    stacks = [
        [kernel, port + 0x1010, port + 0x6000, nvme + 0x10, port + 0x7000],
        [kernel, port + 0x9000, other + 0x10, kernel, port + 0x1010, nvme + 0x10],
        [kernel, other + 0x10, kernel, nvme + 0x10],  # The routine left no frame.
        [kernel, port + 0x1010, kernel, above + 0x10],
        [kernel, other + 0x10, kernel],
    ]
    for place, frames in enumerate(stacks):
        with running(trace, port + 0x1000, 10 + place * 10, 11.5 + place * 10):
            game.main.sample(*frames, dpc=True)
    trace.wait(5)
    game.main.sample(kernel, port + 0x1010, other + 0x10, dpc=True)  # Outside any run.

    result = report(game)

    [row] = result["interrupts"]
    assert row["samples"] == 5
    assert row["behind"] == [{"module": "stornvme.sys", "samples": 3, "framework_calls": None}]
    assert findings(result)[0][1].endswith("That routine ran stornvme.sys (3 of 5 samples).")
    assert "  ran stornvme.sys (3 of 5 samples)\n" in symd.run("translate", "game.etl").stdout


@pytest.mark.parametrize("kind", [Kind.DPC, Kind.MESSAGE_ISR])
def test_the_framework_names_the_driver_behind_it(game: Game, report: Report, kind: Kind) -> None:
    trace, isr = game.trace, kind is not Kind.DPC
    framework = trace.driver(Module.named("Wdf01000.sys"), 0x300_0000)
    framework_call(trace, game.kernel + 0x10, isr=isr)  # Its run was lost.
    run(trace, framework + 0x1000, 5, 5.1, kind)
    for start in 10, 20:
        with running(trace, framework + 0x1000, start, start + 0.1, kind):
            framework_call(trace, game.driver + 0x1000, isr=isr)

    [row] = report(game)["interrupts"]

    assert row["count"] == 3
    assert row["behind"] == [{"module": "gpu.sys", "samples": None, "framework_calls": 2}]


def test_long_runs_are_findings(game: Game, report: Report) -> None:
    run(game.trace, game.driver + 0x1000, 100, 102)
    run(game.trace, game.driver + 0x1000, 1250, 1254, cpu=1)
    with running(
        game.trace, game.kernel + 0x5000, 2000, 2001.2
    ):  # Long through no fault of its own.
        run(game.trace, game.driver + 0x2000, 2000.1, 2001.1, Kind.ISR)
    run(game.trace, game.kernel + 0x6000, 3000, 3050, Kind.PASSIVE_ISR)

    assert findings(report(game)) == [
        ("long_dpc", "A DPC of gpu.sys!on_dpc held processor 1 for 4 ms at 1.250000s."),
        ("long_isr", "An ISR of gpu.sys!on_isr held processor 0 for 1 ms at 2.000100s."),
    ]


def background(game: Game, start: int, end: int) -> None:
    for time in range(start, end, 2):
        run(game.trace, game.driver + 0x3000, time, time + 0.1, cpu=1)


def test_a_storm_is_a_finding(game: Game, report: Report) -> None:
    background(game, 10, 1000)
    for place in range(400):
        start = 1003 + place / 2
        run(game.trace, game.driver + (0x1000 if place % 4 else 0x3000), start, start + 0.3, cpu=1)
    background(game, 1204, 2000)
    for place in range(200):
        run(game.trace, game.driver + 0x1000, 2000 + place / 2, 2000.2 + place / 2, cpu=1)

    assert findings(report(game)) == [
        (
            "dpc_storm",
            "A storm of 400 DPCs of gpu.sys took 60.1% of processor 1 for 199.8 ms from 1.003000s, "
            "the worst of 2 such storms; gpu.sys!on_dpc took the most.",
        )
    ]
    assert findings(report(game, "--to", "1s")) == []


def test_a_load_that_is_spread_out_or_brief_is_no_storm(report: Report) -> None:
    game = Game(Session(cpus=4))
    for place in range(2000):
        run(game.trace, game.driver + 0x1000, 10 + place / 2, 10.4 + place / 2, cpu=place % 4)
    for place in range(40):
        run(game.trace, game.driver + 0x1000, 2000 + place / 2, 2000.4 + place / 2)

    assert findings(report(game)) == []


@pytest.mark.parametrize("known_by", ["samples", "name"])
def test_the_profiling_interrupt_is_counted_but_never_blamed(symd, game, report, known_by):
    routine = game.kernel + (0x1000 if known_by == "name" else 0x5000)
    for time in range(10, 210):
        with running(game.trace, routine, time, time + 0.6, Kind.ISR):
            if known_by == "samples":
                game.main.bare_sample(game.exe + 0x10)

    result = report(game)

    assert columns(result["interrupts"], "count", "total_ms", "profiling") == [(200, 120, True)]
    assert findings(result) == []
    assert "is the profiling interrupt" in symd.run("translate", "game.etl").stdout


def test_the_text_is_aligned_tables(symd: Program, nested: Game, report: Report) -> None:
    report(nested)

    assert (
        """
DPCs and ISRs
  1 DPC took 5 ms, 100.0% of that on processor 0.
  5 ISRs took 6.5 ms, 92.3% of that on processor 0.

      Count  Total ms  Own ms  Median ms  99% ms  Max ms  Driver
  DPC     1      10.0     5.0     10.000  10.000  10.000  gpu.sys
  ISR     5       7.5     6.5      1.008   3.000   3.000  gpu.sys

      Count  Total ms  Max ms         At CPU  Routine
  DPC     1      10.0  10.000  0.010000s   0  gpu.sys!on_dpc
  ISR     3       6.0   3.000  0.011000s   0  gpu.sys!on_isr
  ISR     2       1.5   1.000  0.012000s   0  gpu.sys+0x3000
"""
        in symd.run("translate", "game.etl").stdout
    )


def test_a_real_trace(symd: Program, corpus: Path) -> None:
    expected = json.loads((corpus / "traces/slow_ppt.expect.json").read_text())["interrupts"]

    result = symd.json(corpus / "traces/slow_ppt.etl.zip")

    drivers = {(r["kind"], r["module"].lower()): r for r in result["interrupt_summary"]["drivers"]}
    counts: Counter[tuple[str, str]] = Counter()
    for row in result["interrupts"]:
        counts[row["kind"], row["module"].lower()] += row["count"]
    assert counts == {(row["kind"], row["module"]): row["count"] for row in expected}
    for row in expected:
        for key in "total_ms", "max_ms":
            found = drivers[row["kind"], row["module"]][key]
            assert found == pytest.approx(row[key], rel=0.01, abs=0.0001)
    assert [row["count"] for row in result["interrupts"] if row["profiling"]] == [136_370]
    assert {(r["module"], b["module"]) for r in result["interrupts"] for b in r["behind"]} == {
        ("ndis.sys", "NETwNs64.sys"),
        ("dxgkrnl.sys", "nvlddmkm.sys"),
        ("ataport.SYS", "msahci.sys"),
    }
    assert findings(result) == []
