"""The report on a trace of DPCs and ISRs, against md5sum reading the same file."""

import random
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.harness import Case, Context, Row, command_peer
from bench.inputs.busy_trace import SESSION, TIME_MARKER, BufferStream, framed, pack_time
from support.etl import Module, Trace
from support.etl.interrupts import Kind, run_event
from support.program import Result

PAIRS = 2_000_000  # Each is a DPC with an ISR inside it.
ROUTINES = 60
TICKS_PER_PAIR = 400
ENTRY_MARKER = TIME_MARKER + 1


def write_trace(path: Path) -> None:
    trace, chance = Trace(SESSION), random.Random(1)
    drivers = [trace.driver(Module.named(f"d{n}.sys"), (n + 1) << 24) for n in range(20)]
    routines = [drivers[n % len(drivers)] + 0x1000 + n * 0x100 for n in range(ROUTINES)]
    dpcs, isrs = (
        [framed(run_event(trace.kernel, kind, ENTRY_MARKER, routine)) for routine in routines]
        for kind in (Kind.DPC, Kind.MESSAGE_ISR)
    )
    marker, start = pack_time(ENTRY_MARKER), trace.now
    with path.open("wb") as out:
        out.writelines(trace.buffers())
        stream = BufferStream(out)
        for number in range(PAIRS):
            cpu, time = number % SESSION.cpus, start + number * TICKS_PER_PAIR
            isr, dpc = chance.choice(isrs), chance.choice(dpcs)
            stream.add(cpu, time + 40, isr.replace(marker, pack_time(time + 10)))
            stream.add(cpu, time + 50 + chance.getrandbits(9), dpc.replace(marker, pack_time(time)))
        for cpu in range(SESSION.cpus):
            stream.flush(cpu)
        trace.wait((PAIRS + 2) * TICKS_PER_PAIR / SESSION.ticks(1))
        out.seek(0)
        out.write(trace.buffers()[0])


def check(result: Result) -> None:
    rows = result.json()["interrupts"]
    assert len(rows) == 2 * ROUTINES
    assert sum(row["count"] for row in rows) == 2 * PAIRS


def case(context: Context) -> Case:
    path = context.inputs / f"interrupts-{PAIRS}.etl"
    if not path.exists():
        write_trace(path.with_suffix(".partial"))
        path.with_suffix(".partial").rename(path)
    peer = command_peer(context, "md5sum", ["md5sum", path])
    return Case(["translate", "--format", "json", path], check, peer)


def rows(context: Context) -> Iterator[Row]:
    yield Row("translate/interrupts-4M/json", partial(case, context))
