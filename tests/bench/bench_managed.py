"""A process that compiles methods all the time, against md5sum reading the same trace."""

import random
import struct
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.harness import Case, Context, Row, command_peer
from support.etl import Session
from support.etl.log import Record
from support.etl.managed import Method, assembly
from support.game import Game
from support.program import Result

METHODS, SLOTS, SAMPLES_PER_METHOD, DEPTH = 50_000, 40_000, 20, 16
HEAP = 0x1000_0000


def write_trace(path: Path) -> None:
    """Each new method is sampled at once, under old ones. The last of them reuse memory."""
    rng = random.Random(1)
    game = Game(Session(buffer_size=65536))
    trace = game.trace
    assembly(game.process, "load", "App.dll")
    callers = [
        Method(game.process, f"Caller{nth}", HEAP - 0x100 * nth).log("load").start + 0x20
        for nth in range(1, 500)
    ]
    paths = [rng.choices(callers, k=DEPTH) for _ in range(2000)]
    for nth in range(METHODS):
        method = Method(game.process, f"Step{nth}", HEAP + 0x100 * (nth % SLOTS)).log("load")
        taken = trace.now
        game.main.sample(*rng.choice(paths), method.start + 0x10)
        # Framing each sample anew would take minutes, so these are the first with other times.
        sample, stack = (data for _, _, data in trace.records[-2:])
        for _ in range(SAMPLES_PER_METHOD - 1):
            now = trace.now
            old, new = struct.pack("<Q", taken), struct.pack("<Q", now)
            trace.records.append(Record(now, 0, sample.replace(old, new)))
            trace.records.append(Record(now, 0, stack[:8] + new + new + stack[24:]))
            trace.wait(1)
    trace.write(path.with_suffix(".part")).rename(path)


def check(result: Result) -> None:
    stacks = result.folded()
    assert len(stacks) == METHODS
    assert set(stacks.values()) == {SAMPLES_PER_METHOD}
    assert all(stack.count("App.dll!") == DEPTH + 1 for stack in stacks)


def case(context: Context) -> Case:
    path = context.inputs / "managed.etl"
    if not path.exists():
        write_trace(path)
    peer = command_peer(context, "md5sum", ["md5sum", path])
    return Case(["translate", "--format", "folded", path], check, peer)


def rows(context: Context) -> Iterator[Row]:
    yield Row("translate/managed/folded", partial(case, context))
