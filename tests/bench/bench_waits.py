"""Threads that wake each other all the time, against md5sum reading the same trace."""

import random
import struct
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.harness import Case, Context, Row, command_peer
from support.etl import Phase, Session
from support.etl.log import Record
from support.etl.wakes import Scheduler
from support.game import Game
from support.program import Result

THREADS, PLACES, DEPTH = 16, 100, 12
TURNS, ROUNDS = 4000, 100  # A turn is five events: two switches, a wake and two stacks.
TURN_MS = 0.1
STACK_CODE = b"\x20\x18"  # At offset 6 of a kernel event's header.


def write_trace(path: Path) -> None:
    rng = random.Random(1)
    game = Game(Session(cpus=THREADS, buffer_size=65536))
    trace = game.trace
    threads = [game.process.thread(20 + nth, Phase.OPENING_RUNDOWN) for nth in range(THREADS)]
    places = [
        [game.exe + rng.randrange(0x1000, 0x4000) for _ in range(DEPTH)] + [game.kernel + 0x10]
        for _ in range(PLACES)
    ]
    scheduler = Scheduler(trace, *threads)
    scheduler.run(1, threads[0])
    first, start = len(trace.records), trace.now
    for turn in range(TURNS):
        at, holder, heir = (
            2 + turn * TURN_MS,
            threads[turn % THREADS],
            threads[(turn + 1) % THREADS],
        )
        scheduler.wake(at, heir, holder, *rng.choice(places))
        scheduler.block(at + 0.01, holder)
        scheduler.run(at + 0.02, heir, *rng.choice(places))
    # Framing each event anew would take minutes, so later rounds are the first with other times.
    one_round = trace.records[first:]
    trace.at(1 + TURNS * TURN_MS)
    period = trace.now - start
    for shift in range(period, period * ROUNDS, period):
        for time, cpu, data in one_round:
            times = struct.pack("<Q", time + shift)
            if data[6:8] == STACK_CODE:
                times += struct.pack("<Q", struct.unpack_from("<Q", data, 16)[0] + shift)
            trace.records.append(
                Record(time + shift, cpu, data[:8] + times + data[8 + len(times) :])
            )
    trace.at(3 + TURNS * TURN_MS * ROUNDS)
    trace.write(path.with_suffix(".part")).rename(path)


def check_json(result: Result) -> None:
    waits = result.json()["waits"]
    assert (waits["count"], waits["unsplit_ms"]) == (TURNS * ROUNDS + THREADS - 1, 0)


def check_folded(result: Result) -> None:
    stacks = result.folded()
    ready = sum(weight for stack, weight in stacks.items() if stack.endswith("[ready]"))
    assert abs(ready - 20 * TURNS * ROUNDS) < TURNS * ROUNDS


def case(context: Context, output_format: str) -> Case:
    path = context.inputs / "waits.etl"
    if not path.exists():
        write_trace(path)
    peer = command_peer(context, "md5sum", ["md5sum", path])
    check = check_json if output_format == "json" else check_folded
    return Case(["translate", "--view", "wait", "--format", output_format, path], check, peer)


def rows(context: Context) -> Iterator[Row]:
    for output_format in "json", "folded":
        yield Row(f"translate/waits/{output_format}", partial(case, context, output_format))
