"""Running time by thread, process and processor, from context switches."""

import json
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from support.etl import Module, Phase, Session, Thread, Trace
from support.etl.headers import KernelEvent
from support.etl.kernel import Group
from support.etl.switches import Leaving, State, batch, batch_payload, set_name, switch
from support.game import GAME, Game, pdb_of
from support.program import Argument, Program

Report = Callable[..., Any]


@pytest.fixture
def report(symd: Program, tmp_path: Path) -> Report:
    def translate(trace: Trace, *options: Argument) -> Any:
        path = trace.write(tmp_path / "trace.etl")
        return symd.run("translate", "--format", "json", *options, path).json()

    return translate


def play(*steps: tuple[float, Thread, Thread], cpu: int = 0, **fields: int) -> None:
    for time, old, new in steps:
        old.trace.at(time)
        switch(old, new, cpu=cpu, **fields)


def run(thread: Thread, start: float, end: float, cpu: int = 0, **fields: int) -> None:
    idle = thread.trace.idle_thread
    play((start, idle, thread), (end, thread, idle), cpu=cpu, **fields)


def running(report: Any) -> dict[int, float]:
    return {row["tid"]: row["running_ms"] for row in report["threads"] if row["tid"]}


def row_of(report: Any, tid: int) -> Any:
    (row,) = (row for row in report["threads"] if row["tid"] == tid)
    return row


def use(report: Any) -> list[tuple[float, float, float]]:
    return [(cpu["busy_ms"], cpu["idle_ms"], cpu["unknown_ms"]) for cpu in report["processors"]]


def saturations(report: Any) -> list[Any]:
    return [finding for finding in report["findings"] if finding["kind"] == "saturated_thread"]


@pytest.mark.parametrize("version", [1, 2, 3, 4, 5])
def test_runs_in_every_version(report, game, version):
    run(game.main, 10, 30, version=version, new_priority=9)
    run(game.main, 60, 110, cpu=1, version=version, new_priority=13)

    result = report(game.trace, "--thread", "7")
    row = row_of(result, 7)
    assert (row["pid"], row["intervals"], row["running_ms"]) == (100, 2, 70)
    assert (row["running_percent"], row["longest_ms"]) == (70, 50)
    assert (row["lowest_priority"], row["highest_priority"]) == (9, 13)
    assert row["dpc_ms"] is row["isr_ms"] is None
    assert row["runs"] == [
        {"from_ms": 10, "to_ms": 30, "cpu": 0, "priority": 9, "cut": False},
        {"from_ms": 60, "to_ms": 110, "cpu": 1, "priority": 13, "cut": False},
    ]
    assert use(result) == [(20, 80, 0), (50, 50, 0)]


def test_an_unknown_version_is_not_guessed_at(report, game):
    run(game.main, 10, 30, version=6)
    result = report(game.trace)
    assert result["threads"] is result["processors"] is None
    assert result["trace"]["unknown_events"] == 2


def test_switches_alone_give_cpu_time(symd, game, tmp_path):
    run(game.main, 10, 260)
    run(game.main, 760, 1010)
    text = symd.run("translate", "--format", "text", game.trace.write(tmp_path / "t.etl")).stdout
    assert "No samples recorded" in text
    assert re.search(r"500 ms +50.0% +2  game.exe \(100\)", text)
    assert max(map(len, text.splitlines())) <= 80


def test_filters_clip_runs_and_set_other_threads_apart(report, game):
    other = game.trace.process(200, "other.exe").thread(9)
    run(game.main, 10, 50)
    run(other, 60, 110)

    result = report(game.trace, "--process", "game", "--from", "30ms", "--to", "70ms")
    assert running(result) == {7: 20}
    assert row_of(result, 7)["running_percent"] == 50
    assert (*use(result)[0], result["processors"][0]["filtered_out_ms"]) == (20, 10, 0, 10)
    assert report(game.trace, "--from", "5s")["threads"] == []


def test_names_start_functions_and_lifetimes(report, game, tmp_path):
    trace = game.trace
    (tmp_path / GAME.store_path).parent.mkdir(parents=True)
    pdb_of(GAME, "main", "work").write(tmp_path / GAME.store_path)
    trace.at(5)
    worker = game.process.thread(8, start=game.exe + 0x2000)
    set_name(worker, "Wörker\x1b[2J")
    trace.log(trace.kernel.thread(Phase.START, 100, 9, start=game.driver + 0x30, name="Audio"))
    tool = trace.process(200, "tool.exe")
    first = tool.thread(20, start=0x50_1000)
    tool.load(Module.named("tool.exe"), 0x50_0000)
    for place, thread in enumerate([game.main, worker, Thread(game.process, 9), first], 1):
        run(thread, 10 * place, 10 * place + 5)
    trace.at(50)
    worker.exit()
    tool.exit()

    result = report(trace, "--symbol-path", tmp_path)
    assert {tid: row_of(result, tid)["start_function"] for tid in running(result)} == {
        7: None,
        8: "game.exe!work",
        9: "gpu.sys+0x30",
        20: "tool.exe+0x1000",
    }
    assert row_of(result, 8)["name"].startswith("Wörker")
    assert "\x1b" not in row_of(result, 8)["name"]
    assert (row_of(result, 9)["name"], row_of(result, 7)["name"]) == ("Audio", None)
    assert (row_of(result, 8)["start_ms"], row_of(result, 8)["end_ms"]) == (5, 50)
    assert row_of(result, 7)["start_ms"] is row_of(result, 7)["end_ms"] is None


@pytest.mark.parametrize("is_compact", [False, True])
def test_a_reused_id_is_two_threads(report, is_compact):
    trace = Trace()
    idle, records = trace.idle_thread, []
    for name, start, end in [("a.exe", 10, 40), ("b.exe", 50, 120)]:
        trace.at(start - 1)
        process = trace.process(100, name)
        thread = process.thread(7)
        records += [Leaving(start, idle), Leaving(end, thread, state=State.TERMINATED)]
        if not is_compact:
            run(thread, start, end)
        trace.at(end - 0.1)
        process.exit()
    trace.at(200)
    if is_compact:
        batch(*records)

    rows = [row for row in report(trace)["threads"] if row["tid"]]
    assert {row["process"]: row["running_ms"] for row in rows} == {"a.exe": 30, "b.exe": 70}


def test_dpcs_are_billed_to_the_thread_under_them(report, game):
    run(game.main, 10, 50)
    run(game.main, 100, 110)
    for start, length, cpu in [(20, 3, 0), (60, 5, 0), (30, 7, 1), (102, 1, 0)]:
        game.trace.at(start)
        game.trace.dpc(game.driver + 0x1000, length, cpu)

    result = report(game.trace)
    assert (row_of(result, 7)["dpc_ms"], row_of(result, 7)["isr_ms"]) == (4, None)
    assert result["processors"][0]["dpc_ms"] == 9
    assert row_of(report(game.trace, "--from", "22ms"), 7)["dpc_ms"] == 2


def test_a_hole_is_not_running_time(report, game):
    idle, other = game.trace.idle_thread, game.process.thread(8)
    play((10, idle, game.main), (20, game.main, other), (500, game.main, idle))

    result = report(game.trace)
    assert running(result) == {7: 10}
    assert use(result)[0] == (10, 0, 480)
    assert result["scheduling"]["holes"] == 1
    assert any("1 hole" in note for note in result["trace"]["notes"])


def test_a_hole_with_one_thread_on_both_sides_shows_elsewhere(report):
    game = Game(Session(events_lost=2))
    run(game.main, 10, 500)
    run(game.main, 100, 120, cpu=1)
    assert running(report(game.trace)) == {7: 20}


def test_a_run_without_its_samples_is_a_hole_if_events_were_lost(report):
    game = Game(Session(events_lost=2))
    other = game.process.thread(8)
    game.trace.log(game.trace.kernel.sample_interval(1))
    run(other, 10, 50, cpu=1)
    run(game.main, 10, 50)
    game.trace.at(10.5)
    game.main.sample(game.exe + 0x1010, count=39)
    assert running(report(game.trace)) == {7: 40}


def test_a_thread_that_never_leaves_its_processor_does_not_vanish(report):
    game = Game(Session(cpus=5))
    idle = game.trace.idle_thread
    stays, leaves, sampled, brief = (game.process.thread(tid) for tid in (11, 12, 13, 14))
    run(game.main, 10, 11)
    play((2005, idle, brief), cpu=0)
    play((20, idle, stays), cpu=1)
    play((2010, leaves, idle), cpu=2)
    for time in (15, 1000, 2000):
        game.trace.at(time)
        sampled.sample(game.exe + 0x1010, cpu=3)

    result = report(game.trace)
    assert running(result) == {7: 1, 11: 1990, 12: 2000, 13: 1985, 14: 0}
    assert row_of(result, 14)["edge_ms"] == 5
    assert use(result)[4] == (0, 0, 2000)


def test_samples_refute_a_run_that_no_switch_ends(report, game):
    idle, other = game.trace.idle_thread, game.process.thread(8)
    play((10, idle, game.main), cpu=1)
    run(other, 10, 1000)
    game.trace.at(500)
    idle.sample(game.kernel + 0x10, cpu=1)
    assert running(report(game.trace)) == {8: 990}


def test_compact_switches_come_out_in_time_order(report, game):
    trace, idle, other = game.trace, game.trace.idle_thread, game.process.thread(8)
    trace.at(60)
    batch(Leaving(10, idle), Leaving(12, game.main, 11), Leaving(13, idle), Leaving(50, other, 24))
    trace.at(100)
    batch(Leaving(60, game.main, state=State.READY), Leaving(90, idle))
    trace.at(300)
    batch(Leaving(20, idle), Leaving(25, game.main, 15), cpu=1)

    result = report(trace, "--thread", "7", "--thread", "8")
    runs = [(r["from_ms"], r["to_ms"], r["cpu"], r["priority"]) for r in row_of(result, 7)["runs"]]
    assert runs == [(10, 12, 0, 11), (20, 25, 1, 15), (50, 60, 0, 8)]
    assert (row_of(result, 8)["running_ms"], row_of(result, 8)["highest_priority"]) == (37, 24)
    assert use(result) == [(49, 31, 0), (5, 10, 65)]
    coverage = result["coverage"]["context_switches"]
    assert (coverage["events"], coverage["from_ms"], coverage["to_ms"]) == (8, 10, 90)


def test_compact_switches_tell_waits_from_preemptions(report, game):
    idle, other, executive = game.trace.idle_thread, game.process.thread(8), 0
    game.trace.at(200)
    batch(
        Leaving(10, idle),
        Leaving(11, game.main, state=State.READY),
        Leaving(41, other, reason=executive),
        Leaving(42, game.main),
        Leaving(92, idle),
        Leaving(93, game.main),
    )
    waits = report(game.trace, "--thread", "7", "--from", "10ms")["waits"]
    assert waits["preempted_ms"] == 30
    assert {row["reason"]: row["waiting_ms"] for row in waits["by_reason"]}["UserRequest"] == 50


def test_a_lost_batch_is_a_hole(report):
    game = Game(Session(events_lost=1))
    for start in (10, 500):
        game.trace.at(start + 20)
        batch(Leaving(start, game.main), Leaving(start + 5, game.main))
    result = report(game.trace)
    assert (running(result), result["scheduling"]["holes"]) == ({7: 10}, 1)


@pytest.mark.parametrize("size", [50, 91])
def test_a_cut_batch_is_damage(report, game, size):
    payload = batch_payload([Leaving(10, game.main)])[:size]
    game.trace.at(20)
    game.trace.log(KernelEvent(Group.THREAD, 37, 2, payload))
    result = report(game.trace)
    assert result["trace"]["damaged_events"] == 1
    assert result["threads"] is None


@pytest.mark.parametrize("forms", ["full full", "compact compact", "full compact"])
def test_switches_that_two_files_hold_count_once(symd, tmp_path, forms):
    paths = []
    for place, form in enumerate(forms.split()):
        game = Game()
        for start in (10, 50):
            if form == "full":
                run(game.main, start, start + 20)
            else:
                game.trace.at(start + 40)
                batch(Leaving(start, game.trace.idle_thread), Leaving(start + 20, game.main))
        paths.append(game.trace.write(tmp_path / f"{place}.etl"))

    result = symd.run("translate", "--format", "json", *paths).json()
    assert (running(result), result["scheduling"]["holes"]) == ({7: 40}, 0)
    assert result["coverage"]["context_switches"]["events"] == 4


def test_the_time_between_two_captures_is_not_known(symd, tmp_path):
    paths = []
    for minute in (10, 11):
        game = Game(Session(uptime_ms=minute * 60_000))
        idle = game.trace.idle_thread
        play((10, game.main, idle), (20, idle, game.main))
        paths.append(game.trace.write(tmp_path / f"{minute}.etl"))
    result = symd.run("translate", "--format", "json", *paths).json()
    assert (running(result), use(result)[0]) == ({}, (0, 20, 59_990))


@pytest.mark.parametrize("with_switches", [True, False])
def test_a_saturated_thread_is_a_finding(report, game, tmp_path, with_switches):
    (tmp_path / GAME.store_path).parent.mkdir(parents=True)
    pdb_of(GAME, "main", "spin").write(tmp_path / GAME.store_path)
    game.trace.log(game.trace.kernel.sample_interval(1))
    for start in [10, *range(1000, 2500, 100)]:
        if with_switches:
            run(game.main, start, start + 96)
        game.trace.at(start + 0.5)
        game.main.sample(game.exe + 0x1010, game.exe + 0x2010, count=72)
        game.main.sample(game.exe + 0x1010, count=24)

    (finding,) = saturations(report(game.trace, "--symbol-path", tmp_path))
    assert (finding["from_ms"], finding["to_ms"]) == pytest.approx((1000, 2496), abs=1)
    assert "thread 7 of game.exe (100)" in finding["text"]
    assert "75.0% of its samples then are in game.exe!spin" in finding["text"]


def test_a_busy_thread_with_rests_is_no_finding(report, game):
    for start in range(10, 5000, 100):
        run(game.main, start, start + 80)
    assert saturations(report(game.trace)) == []


def real(symd: Program, corpus: Path, name: str) -> Any:
    return symd.run("translate", "--format", "json", corpus / f"traces/{name}.etl.zip").json()


def test_running_time_agrees_with_another_reader(symd, corpus):
    expected = json.loads((corpus / "traces/slow_ppt.expect.json").read_text())
    result = real(symd, corpus, "slow_ppt")
    by_pid: Counter[str] = Counter()
    for row in result["threads"]:
        by_pid[str(row["pid"])] += row["running_ms"]
    assert dict(by_pid) == pytest.approx(expected["running_ms_by_pid"], rel=0.01, abs=0.001)
    assert result["scheduling"]["complete"]
    for kind in "dpc", "isr":
        total = sum(row["exclusive_ms"] for row in result["interrupts"] if row["kind"] == kind)
        on_top = sum(cpu[f"{kind}_ms"] for cpu in result["processors"])
        assert on_top == pytest.approx(total, rel=0.01)


def test_counts_agree_with_perfview(symd, corpus):
    baseline = (corpus / "traces/net.4.5.2.x64.baseline.txt").read_text()
    counts = dict(re.findall(r"COUNT Windows Kernel/(\S+):(\d+)", baseline))
    census = real(symd, corpus, "net.4.5.2.x64")["census"]
    assert census["threads_started"] == int(counts["Thread/Start"])
    assert census["threads_ended"] == int(counts["Thread/Stop"])
    assert census["processes_started"] == int(counts["Process/Start"])
    # Idle is in PerfView's rundown.
    assert census["processes"] == int(counts["Process/DCStart"]) - 1 + census["processes_started"]


def test_a_cut_down_trace_runs_as_long_as_its_samples_say(symd, corpus):
    result = real(symd, corpus, "etw")
    assert result["scheduling"]["holes"] > 0
    total = sum(row["running_ms"] for row in result["threads"] if row["tid"])
    assert total == pytest.approx(result["cpu"]["samples"] * result["cpu"]["interval_ms"], rel=0.1)
    assert ".NET TP Worker" in {row["name"] for row in result["threads"]}
