"""Waits, time ready, wakers and the findings on them."""

import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pytest

from support.etl import Module, Phase, Session
from support.etl.headers import KernelHeader
from support.etl.scenario import Thread
from support.etl.switches import State, switch
from support.etl.wakes import Reason, Scheduler
from support.game import GAME, KERNEL, Game, Stacks, pdb_of
from support.program import Program

ROOT = "game.exe (100)"
KINDS = {"long_wait", "long_ready", "lock_convoy"}


class Crew(Scheduler):
    """Threads 7 to 10 of the game, of which the first `count` run from 1 ms on."""

    def __init__(self, count: int, *, wakes: bool = True) -> None:
        self.game = game = Game(Session(cpus=4))
        others = [game.process.thread(tid, Phase.OPENING_RUNDOWN) for tid in (8, 9, 10)]
        self.threads = [game.main, *others][:count]
        self.lock, self.unlock, self.work = (game.exe + at for at in (0x1010, 0x2010, 0x3010))
        super().__init__(game.trace, *self.threads, wakes=wakes)
        for thread in self.threads:
            self.run(1, thread)

    def stack(self, thread: Thread, time: int, frames: Sequence[int], cpu: int) -> None:
        """Stacks end in the kernel, as those of real switches and wakes do."""
        if frames and not self.trace.kernel.owns(frames[-1]):
            frames = [*frames, self.game.kernel + 0x10]
        super().stack(thread, time, frames, cpu)

    def end(self, at: float) -> None:
        for thread in self.threads:
            self.leave(at, thread, State.TERMINATED)


Reporter = Callable[..., Any]


@pytest.fixture
def report(symd: Program, tmp_path: Path) -> Reporter:
    return lambda crew, *options: symd.json(crew.trace.write(tmp_path / "waits.etl"), *options)


def publish(symd: Program, folder: Path, module: Module, *functions: str) -> None:
    symd.env["_NT_SYMBOL_PATH"] = folder / "store"
    pdb_of(module, *functions).write(folder / "store" / module.store_path)


def found(report: Any) -> dict[str, str]:
    return {each["kind"]: each["text"] for each in report["findings"] if each["kind"] in KINDS}


def one_wait(*, wakes: bool = True, header: KernelHeader = KernelHeader.PERFINFO) -> Crew:
    """Blocked for 30 ms, ready for 2, and later preempted for 5."""
    crew = Crew(2, wakes=wakes)
    crew.header = header
    main, other = crew.threads
    crew.block(10, main)
    crew.wake(40, main, other, crew.unlock)
    crew.run(42, main, crew.lock)
    crew.leave(50, main, State.READY)
    crew.run(55, main, crew.work)
    crew.end(60)
    return crew


def test_the_view_splits_a_wait_at_its_wake(stacks: Stacks) -> None:
    assert stacks(one_wait().trace, "--view", "wait") == {
        f"{ROOT};game.exe+0x1010;ntoskrnl.exe+0x10;[wait: UserRequest]": 30_000,
        f"{ROOT};game.exe+0x1010;ntoskrnl.exe+0x10;[ready]": 2_000,
        f"{ROOT};game.exe+0x3010;ntoskrnl.exe+0x10;[ready]": 5_000,
    }


def test_the_view_obeys_the_filters(stacks: Stacks) -> None:
    trace = one_wait().trace
    assert stacks(trace, "--view", "wait", "--from", "35ms", "--to", "41ms") == {
        f"{ROOT};game.exe+0x1010;ntoskrnl.exe+0x10;[wait: UserRequest]": 5_000,
        f"{ROOT};game.exe+0x1010;ntoskrnl.exe+0x10;[ready]": 1_000,
    }
    assert stacks(trace, "--view", "wait", "--thread", "8") == {}


def test_the_view_is_named_at_once_or_by_fold(symd: Program, tmp_path: Path) -> None:
    publish(symd, tmp_path, GAME, "lock", "unlock", "work")
    path = one_wait().trace.write(tmp_path / "waits.etl")
    addresses = symd.run("translate", "--addresses", "--view", "wait", path).stdout

    named = symd.folded("--view", "wait", path)

    assert named[f"{ROOT};game.exe!lock;ntoskrnl.exe!?;[wait: UserRequest]"] == 30_000
    assert symd.run("fold", stdin=addresses).folded() == named


@pytest.mark.parametrize("header", [KernelHeader.PERFINFO, KernelHeader.SYSTEM])
def test_a_wait_names_its_waker(report: Reporter, header: KernelHeader) -> None:
    waits = report(one_wait(header=header), "--thread", "7")["waits"]

    [thread] = waits["by_thread"]
    assert (thread["blocked_ms"], thread["ready_ms"], thread["preempted_ms"]) == (30, 7, 5)
    assert [(each["tid"], each["count"]) for each in thread["woken_by"]] == [(8, 1)]
    [wait] = waits["longest"]
    assert (wait["from_ms"], wait["woken_ms"], wait["to_ms"]) == (10, 40, 42)
    assert wait["waker"]["tid"] == 8
    assert wait["waker"]["stack"] == ["game.exe!?", "ntoskrnl.exe!?"]


def test_without_wakes_nothing_is_guessed(report: Reporter, symd: Program) -> None:
    waits = report(one_wait(wakes=False))["waits"]

    assert (waits["waiting_ms"], waits["preempted_ms"]) == (32, 5)
    assert waits["blocked_ms"] is None
    assert waits["ready_ms"] is None
    assert waits["longest"][0]["woken_ms"] is None
    assert waits["longest"][0]["waker"] is None
    assert "Without wake events" in symd.run("translate", "waits.etl").stdout
    view = symd.run("translate", "--addresses", "--view", "wait", "waits.etl")
    assert "no wake events" in view.stderr


def test_without_switches_there_are_no_waits(report: Reporter, symd: Program) -> None:
    assert report(Crew(0))["waits"] is None
    view = symd.run("translate", "--addresses", "--view", "wait", "waits.etl")
    assert "CSWITCH" in view.stderr


def test_waits_at_the_edges_are_told_apart(stacks: Stacks) -> None:
    crew = Crew(1)
    old, new = crew.game.process.threads[1], crew.game.process.thread(20, None)
    crew.cpus |= {old: 1, new: 2}
    crew.wake(11, old, crew.game.main)
    crew.run(12, old)
    crew.block(20, old, Reason.WR_QUEUE)
    crew.trace.at(30)
    new.log(Phase.START)
    crew.wake(47, new, crew.game.main)
    crew.run(49, new)
    crew.end(50)

    assert stacks(crew.trace, "--view", "wait") == {
        f"{ROOT};[wait: began before the trace]": 10_000,
        f"{ROOT};[ready]": 3_000,
        f"{ROOT};[unfinished];[wait: WrQueue]": 30_000,
    }


def test_a_wake_may_overtake_its_switch_or_need_a_second(report: Reporter) -> None:
    crew = Crew(2)
    main, other = crew.threads
    crew.wake(9.99, main, other)
    crew.block(10, main)
    crew.run(11, main)
    crew.block(20, main)
    crew.wake(30, main, other, swapped=True)
    crew.wake(34, main, crew.trace.idle_thread)
    crew.run(36, main)

    [thread] = report(crew)["waits"]["by_thread"]

    assert (thread["blocked_ms"], thread["ready_ms"], thread["unsplit_ms"]) == (14, 3, 0)
    assert [(each["tid"], each["count"]) for each in thread["woken_by"]] == [(8, 2)]


def test_a_hole_makes_up_no_wait(report: Reporter) -> None:
    crew = Crew(2)
    main, other = crew.threads
    crew.block(10, main)
    crew.block(100, main)  # Its switch-in is missing.
    crew.run(110, main)
    crew.block(120, main)
    crew.trace.at(400)
    switch(crew.game.process.threads[2], crew.trace.idle_thread, state=State.TERMINATED)
    crew.run(500, main, wait_time=1)  # It may have run in the hole,
    crew.block(20, other)
    crew.run(500, other, wait_time=31)  # and by the kernel's count this one did not.

    waits = report(crew)["waits"]

    assert {each["tid"]: each["waiting_ms"] for each in waits["by_thread"]} == {7: 10, 8: 480}
    assert waits["left_out"] == 2


def test_a_cut_down_trace_keeps_the_waits_of_its_own_threads(report: Reporter) -> None:
    crew = Crew(1)
    main, stranger = crew.game.main, crew.trace.process(200, "other.exe", None).thread(30, None)
    for at in 100, 400:
        crew.trace.at(at)
        switch(main, stranger)
        crew.run(at + 200, main)
        crew.trace.at(at + 210)
        switch(main, crew.trace.idle_thread)
        crew.trace.at(at + 220)
        switch(stranger, main)

    waits = report(crew)["waits"]

    assert {each["tid"]: each["waiting_ms"] for each in waits["by_thread"]} == {7: 420}
    assert waits["left_out"] > 0


def test_the_time_between_two_captures_is_no_wait(symd: Program, tmp_path: Path) -> None:
    paths = []
    for minute in 10, 11:
        game = Game(Session(uptime_ms=minute * 60_000))
        scheduler = Scheduler(game.trace, game.main)
        scheduler.run(10, game.main)
        scheduler.block(20, game.main)
        paths.append(game.trace.write(tmp_path / f"{minute}.etl"))

    waits = symd.json(*paths)["waits"]

    assert (waits["waiting_ms"], waits["left_out"]) == (0, 1)


def test_a_thread_may_arrive_before_it_has_left(report: Reporter) -> None:
    crew = Crew(1)
    main = crew.game.main
    crew.leave(10.002, main, State.READY)
    crew.cpus[main] = 1
    crew.run(10, main)
    crew.block(20, main)
    crew.run(25, main)

    waits = report(crew)["waits"]

    assert (waits["waiting_ms"], waits["preemptions"], waits["left_out"]) == (5, 1, 0)


@pytest.mark.parametrize(
    ("interrupts_idle", "has_symbols", "driver"),
    [(True, False, "gpu.sys"), (False, True, "gpu.sys"), (False, False, None)],
)
def test_a_dpc_is_not_the_thread_that_it_interrupted(
    report: Reporter,
    symd: Program,
    tmp_path: Path,
    interrupts_idle: bool,
    has_symbols: bool,
    driver: str | None,
) -> None:
    if has_symbols:
        publish(symd, tmp_path, KERNEL, "KiRetireDpcList", "KeSetEvent")
    crew = Crew(2)
    main, other = crew.threads
    game = crew.game
    frames = game.kernel + 0x1010, game.driver + 0x10, game.kernel + 0x2010
    crew.block(10, main)
    crew.wake(20, main, crew.trace.idle_thread if interrupts_idle else other, *frames, dpc=True)
    crew.run(21, main)

    waker = report(crew)["waits"]["longest"][0]["waker"]

    assert (waker["kind"], waker["driver"]) == ("dpc", driver)
    assert "tid" not in waker


def test_a_long_wait_is_followed_along_its_wakers(report: Reporter, symd: Program) -> None:
    crew = Crew(3)
    main, loader, reader = crew.threads
    crew.block(500, main)
    crew.block(510, loader)
    crew.block(520, reader, Reason.EXECUTIVE)
    crew.wake(700, reader, crew.trace.idle_thread, dpc=True)
    crew.run(701, reader)
    crew.wake(710, loader, reader)
    crew.run(711, loader)
    for turn in range(600):  # Shorter and later, so not the cause.
        crew.leave(720 + turn / 10, loader, State.READY)
        crew.run(720.05 + turn / 10, loader)
    crew.wake(800, main, loader, crew.unlock)
    crew.run(801, main, crew.lock)
    for turn in range(600):  # After the wait.
        crew.leave(820 + turn / 10, loader, State.READY)
        crew.run(820.05 + turn / 10, loader)
    crew.end(1000)

    result = report(crew, "--thread", "7")

    [wait] = result["waits"]["longest"]
    assert [(link["tid"], link["woken_ms"]) for link in wait["chain"]] == [(8, 710), (9, 700)]
    assert wait["chain"][1]["waker"]["kind"] == "dpc"
    assert found(result).keys() == {"long_wait"}
    assert "At 0.500000s, thread 7 " in found(result)["long_wait"]
    assert "waited 300 ms" in found(result)["long_wait"]
    text = symd.run("translate", "waits.etl").stdout
    assert "woken by a DPC" in text
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize(("priority", "kinds"), [(8, {"long_ready"}), (4, set())])
def test_a_starved_thread_is_found(report: Reporter, priority: int, kinds: set[str]) -> None:
    crew = Crew(1)
    crew.leave(10, crew.game.main, State.READY, priority)
    crew.run(260, crew.game.main)

    assert found(report(crew)).keys() == kinds


def take_turns(reason: Reason, *, with_stacks: bool = True) -> Crew:
    """Four threads pass something round: each runs for a millisecond, and wakes the next."""
    crew = Crew(4)
    lock, unlock = ([crew.lock], [crew.unlock]) if with_stacks else ([], [])
    for thread in crew.threads[1:]:
        crew.block(2, thread, reason)
    for turn in range(400):
        holder, heir = crew.threads[turn % 4], crew.threads[(turn + 1) % 4]
        crew.wake(3 + turn, heir, holder, *unlock)
        crew.block(3.01 + turn, holder, reason)
        crew.run(3.02 + turn, heir, *lock)
    return crew


@pytest.mark.parametrize(
    ("reason", "with_stacks"), [(Reason.WR_ALERT_BY_THREAD_ID, True), (Reason.WR_RESOURCE, False)]
)
def test_a_lock_convoy_is_found(report: Reporter, reason: Reason, with_stacks: bool) -> None:
    findings = found(report(take_turns(reason, with_stacks=with_stacks)))

    assert findings.keys() == {"lock_convoy"}
    assert f"4 threads of {ROOT} blocked 400 times" in findings["lock_convoy"]


def by_own_paths(reason: Reason, turn_ms: float = 1) -> Crew:
    """As `take_turns`, but each thread comes to the lock from another function."""
    crew = Crew(4)
    for thread in crew.threads[1:]:
        crew.block(2, thread, reason)
    for turn in range(400):
        holder, heir, at = crew.threads[turn % 4], crew.threads[(turn + 1) % 4], 3 + turn * turn_ms
        crew.wake(at, heir, holder, crew.work + holder.tid, crew.unlock)
        crew.block(at + 0.01, holder, reason)
        crew.run(at + 0.02, heir, crew.work + heir.tid, crew.lock, crew.game.ntdll + 0x10)
    return crew


def test_a_convoy_is_found_across_call_paths(report: Reporter) -> None:
    findings = found(report(by_own_paths(Reason.WR_ALERT_BY_THREAD_ID)))

    assert f"4 threads of {ROOT} blocked 400 times" in findings["lock_convoy"]
    assert "in game.exe+0x1010" in findings["lock_convoy"]


def stages_of_a_frame() -> Crew:
    return by_own_paths(Reason.WR_ALERT_BY_THREAD_ID, turn_ms=4)


def stages_that_signal_events() -> Crew:
    return by_own_paths(Reason.USER_REQUEST)


def thread_pool() -> Crew:
    """Long jobs with long gaps between them."""
    crew = Crew(4)
    main, *workers = crew.threads
    for start in range(0, 2000, 500):
        for worker in workers:
            crew.block(start + 250, worker, Reason.WR_ALERT_BY_THREAD_ID)
            crew.wake(start + 499, worker, main, crew.unlock)
            crew.run(start + 500, worker, crew.work)
    return crew


def producer_and_consumer() -> Crew:
    crew = Crew(2)
    crew.block(2, crew.threads[1])
    for turn in range(400):
        giver, taker = crew.threads[turn % 2], crew.threads[1 - turn % 2]
        crew.wake(3 + turn, taker, giver, crew.unlock)
        crew.block(3.01 + turn, giver)
        crew.run(3.02 + turn, taker, crew.lock)
    return crew


def frame_loop() -> Crew:
    crew = Crew(1)
    for start, end in [(16 * frame + 8, 16 * frame + 16) for frame in range(60)] + [(970, 1300)]:
        crew.block(start, crew.game.main, Reason.DELAY_EXECUTION)
        crew.wake(end - 0.01, crew.game.main, crew.trace.idle_thread, dpc=True)
        crew.run(end, crew.game.main, crew.work)
    return crew


def barrier() -> Crew:
    crew = Crew(4)
    for turn in range(200):
        last = crew.threads[turn % 4]
        for place, thread in enumerate(each for each in crew.threads if each is not last):
            crew.block(2 * turn + 2, thread)
            crew.wake(2 * turn + 3 + place * 0.005, thread, last, crew.unlock)
            crew.run(2 * turn + 3.1, thread, crew.lock)
    return crew


def completion_port() -> Crew:
    return take_turns(Reason.WR_QUEUE)


@pytest.mark.parametrize(
    "story",
    [
        thread_pool,
        producer_and_consumer,
        frame_loop,
        barrier,
        completion_port,
        stages_of_a_frame,
        stages_that_signal_events,
    ],
)
def test_healthy_waiting_is_no_finding(report: Reporter, story: Callable[[], Crew]) -> None:
    result = report(story())

    assert result["waits"]["blocked_ms"] > 300
    assert found(result) == {}


@pytest.mark.parametrize("returns", [False, True])
def test_no_thread_starves_where_a_cut_file_lacks_a_processor(symd: Program, returns: bool) -> None:
    crew = Crew(4)
    main, other = crew.threads[:2]
    for turn in range(1000):
        crew.block(2 + turn, other)
        crew.run(2.5 + turn, other)
    crew.leave(10, main, State.READY)
    crew.trace.at(11)
    switch(crew.trace.idle_thread, main, cpu=2)
    crew.trace.at(12)
    switch(main, crew.trace.idle_thread, cpu=2)
    if returns:
        crew.run(900, main, wait_time=57)
    buffers = crew.trace.buffers()
    kept = [each for each in buffers if each[40] != 2]  # That byte is the processor.
    (symd.cwd / "cut.etl").write_bytes(b"".join(kept))

    result = symd.json("cut.etl")

    assert found(result) == {}
    assert result["waits"]["preempted_ms"] == 0
    assert result["waits"]["left_out"] > 0


def test_text_needs_no_symbols_for_rows_that_it_leaves_out(symd: Program) -> None:
    crew = Crew(2)
    game, (main, other) = crew.game, crew.threads
    rested, started = (
        game.process.load(Module.named(name), base, Phase.OPENING_RUNDOWN)
        for name, base in (("rested.dll", 0x1000_0000), ("started.dll", 0x2000_0000))
    )
    for tid in range(20, 32):
        crew.trace.at(tid)
        thread = game.process.thread(tid, start=(started if tid == 31 else game.exe) + 0x1000)
        switch(crew.trace.idle_thread, thread, cpu=3)
        crew.trace.wait(0.1 if tid == 31 else 0.5)
        switch(thread, crew.trace.idle_thread, cpu=3, state=State.TERMINATED)
    crew.block(10, other, Reason.WR_QUEUE)
    crew.run(20, other, rested + 0x1010)
    crew.block(30, main)
    crew.wake(40, main, other, crew.unlock)
    crew.run(41, main, crew.lock)
    crew.end(60)
    crew.trace.write(symd.cwd / "game.etl")

    alone = symd.run("translate", "game.etl").stdout
    symd.run("translate", "game.etl", "-o", "both.txt", "-o", "both.json")

    beside_json = (symd.cwd / "both.txt").read_text()
    for name in ("rested.dll", "started.dll"):
        assert name in beside_json
        assert name not in alone
    tables = [
        text[text.index("Top threads") : text.index("Missing")] for text in (alone, beside_json)
    ]
    assert tables[0] == tables[1]
    assert "in game.exe+0x2010" in tables[0]


def test_a_real_trace_accounts_for_each_threads_time(
    symd: Program, corpus: Path, tmp_path: Path
) -> None:
    with zipfile.ZipFile(corpus / "traces/slow_ppt.etl.zip") as members:
        result = symd.json(members.extract("slow_ppt.etl", tmp_path))
    waits, switches = result["waits"], result["coverage"]["context_switches"]
    running = {each["tid"]: each["running_ms"] for each in result["threads"]}
    busiest = max(waits["by_thread"], key=lambda each: running[each["tid"]])

    assert running[busiest["tid"]] + busiest["waiting_ms"] + busiest[
        "preempted_ms"
    ] == pytest.approx(switches["to_ms"] - switches["from_ms"], abs=0.01)
    assert (waits["left_out"], waits["blocked_ms"]) == (0, None)
    assert found(result) == {}


def test_a_real_trace_with_holes_says_what_it_left_out(symd: Program, corpus: Path) -> None:
    result = symd.json(corpus / "traces/etw.etl.zip")

    assert result["waits"]["left_out"] > 0
    assert all(each["pid"] is not None for each in result["waits"]["by_thread"])
