"""Running time from millions of context switches, against md5sum reading the same file."""

import struct
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.harness import Case, Context, Row, command_peer
from support.etl import KernelHeader, Session, Trace, log
from support.etl.headers import KernelEvent, Origin, kernel_record
from support.etl.kernel import Group
from support.etl.switches import Leaving, batch_payload
from support.program import Result

SESSION = Session(cpus=8, buffer_size=65536)
THREADS_PER_CPU = 16
SWITCHES_PER_CPU = 400_000
SWITCHES_PER_BATCH = 160
RUN_MS = 0.05
FIRST_MS = 10
TIME_MARKER = 0x5EED_71AE_C0DE_D00D

pack_time = struct.Struct("<Q").pack


def framed(event: KernelEvent) -> bytes:
    return log.padded(kernel_record(event, Origin(TIME_MARKER), KernelHeader.PERFINFO))


def time_of(switch: int) -> int:
    return SESSION.timestamp(SESSION.uptime_ms + FIRST_MS) + switch * SESSION.ticks(RUN_MS)


def records(trace: Trace, cpu: int, form: str) -> Iterator[bytes]:
    """A processor's threads take turns. Each distinct event is framed once, and then stamped."""
    threads = trace.processes[1 + cpu].threads
    marker = pack_time(TIME_MARKER)
    if form == "full":
        turns = zip(threads, [*threads[1:], threads[0]], strict=True)
        events = [framed(trace.kernel.context_switch(old.tid, new.tid)) for old, new in turns]
        for switch in range(SWITCHES_PER_CPU):
            yield events[switch % THREADS_PER_CPU].replace(marker, pack_time(time_of(switch)))
        return
    leaving = [Leaving(n * RUN_MS, threads[n % THREADS_PER_CPU]) for n in range(SWITCHES_PER_BATCH)]
    event = framed(KernelEvent(Group.THREAD, 37, 2, marker + batch_payload(leaving)[8:]))
    for first in range(0, SWITCHES_PER_CPU, SWITCHES_PER_BATCH):
        written = event.replace(marker, pack_time(time_of(first + SWITCHES_PER_BATCH)), 1)
        yield written.replace(marker, pack_time(time_of(first)))


def write_trace(path: Path, form: str) -> None:
    trace = Trace(SESSION)
    for cpu in range(SESSION.cpus):
        process = trace.process(100 + cpu, f"worker{cpu}.exe")
        for thread in range(THREADS_PER_CPU):
            process.thread(1000 + cpu * THREADS_PER_CPU + thread)
    buffers = log.event_buffers(SESSION, trace.records)
    for cpu in range(SESSION.cpus):
        events = list(records(trace, cpu, form))
        fit = (SESSION.buffer_size - log.BUFFER_HEADER_SIZE) // len(events[0])
        for at in range(0, len(events), fit):
            content = b"".join(events[at : at + fit])
            buffers.append(log.plain_buffer(SESSION.buffer_size, content, cpu=cpu))
    duration = FIRST_MS + SWITCHES_PER_CPU * RUN_MS
    path.write_bytes(b"".join([log.header_buffer(SESSION, duration, 1 + len(buffers)), *buffers]))


def check(result: Result) -> None:
    runs = sum(thread["intervals"] for thread in result.json()["threads"])
    assert runs == SESSION.cpus * (SWITCHES_PER_CPU - 1)


def case(context: Context, form: str) -> Case:
    """Compact switches are held against the size that they would have in full."""
    paths = {name: context.inputs / f"switches-{name}.etl" for name in (form, "full")}
    for name, path in paths.items():
        if not path.exists():
            write_trace(path, name)
    peer = command_peer(context, "md5sum", ["md5sum", paths["full"]])
    return Case(["translate", "--format", "json", paths[form]], check, peer)


def rows(context: Context) -> Iterator[Row]:
    for form in "full", "compact":
        yield Row(f"threads/{form}", partial(case, context, form))
