"""Generates big traces of a busy machine, and keeps them for later runs.

Framing every event anew would take minutes a gigabyte. So the events of each distinct sample are
framed once, with a marker in place of the time, and stamped each time that the sample recurs.
"""

import ctypes
import json
import random
import struct
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, NamedTuple

from bench.inputs.machine import Machine, Stack, write_pdbs
from support.etl import KernelHeader, Session, Trace, log
from support.etl.headers import KernelEvent, Origin, kernel_record
from support.program import ROOT

SESSION = Session(cpus=8, buffer_size=65536)
TICKS_PER_SAMPLE = SESSION.ticks(1) // SESSION.cpus
TIME_MARKER = 0x5EED_71AE_C0DE_D00D
KEY_SLOTS = 4096
IDLE_SHARE, KEYED_SHARE, DPC_SHARE = 0.3, 0.25, 0.1
BYTES_PER_SAMPLE = 287  # On average, with the events around it.

pack_time = struct.Struct("<Q").pack


@dataclass(frozen=True)
class BusyTrace:
    """A generated trace, its symbol store, and the answer that a translation must give."""

    path: Path
    store: Path
    samples: int
    leaves: dict[str, int]  # Samples outside the idle process, by `module!function`.


class Burst(NamedTuple):
    """The records around one sample. Those of a keyed one say little until `key_content`."""

    records: bytes
    leaf_name: str
    key: int = 0
    key_content: bytes = b""


def framed(*events: KernelEvent) -> bytes:
    origin = Origin(TIME_MARKER)
    return b"".join(log.padded(kernel_record(e, origin, KernelHeader.PERFINFO)) for e in events)


def burst_of(stack: Stack, key: int) -> Burst:
    kernel, pid, tid = stack.thread.trace.kernel, stack.thread.process.pid, stack.thread.tid
    events = [kernel.sample((stack.kernel or stack.user)[-1], tid)]
    if stack.kernel:
        events.append(kernel.stack(TIME_MARKER, pid, tid, stack.kernel[::-1]))
    if not key:
        events.append(kernel.stack(TIME_MARKER, pid, tid, stack.user[::-1]))
        return Burst(framed(*events), stack.leaf_name)
    events.append(kernel.key_use(TIME_MARKER, pid, tid, key, user=True))
    content = framed(kernel.key_content(key, stack.user[::-1]))
    return Burst(framed(*events), stack.leaf_name, key, content)


class BufferStream:
    """Writes each CPU's buffer when it fills."""

    def __init__(self, out: BinaryIO) -> None:
        self._out = out
        self._pending = [bytearray() for _ in range(SESSION.cpus)]

    def add(self, cpu: int, time: int, records: bytes) -> None:
        if log.BUFFER_HEADER_SIZE + len(self._pending[cpu]) + len(records) > SESSION.buffer_size:
            self.flush(cpu)
        self._pending[cpu] += records.replace(pack_time(TIME_MARKER), pack_time(time))

    def flush(self, cpu: int) -> None:
        self._out.write(log.plain_buffer(SESSION.buffer_size, bytes(self._pending[cpu]), cpu=cpu))
        self._pending[cpu].clear()


def workload(
    machine: Machine, trace: Trace, count: int, seed: int
) -> Iterator[tuple[bytes, Burst]]:
    """Yields each sample with what comes before it. New stacks grow rarer, but never stop."""
    kernel, chance, stacks = trace.kernel, random.Random(seed), machine.new_stacks(seed)
    idle_address = machine.drivers[0] + 0x1010
    idle_events = kernel.sample(idle_address, 0), kernel.stack(TIME_MARKER, 0, 0, [idle_address])
    idle = Burst(framed(*idle_events), "")
    dpc = framed(kernel.dpc(TIME_MARKER, machine.drivers[1] + 0x2000))
    seen: list[tuple[int, Burst]] = []
    running = [0] * SESSION.cpus
    switches: dict[tuple[int, int], bytes] = {}
    for number in range(count):
        if chance.random() < IDLE_SHARE:
            tid, burst = 0, idle
        elif not seen or chance.random() < 3 * number**-0.25:
            stack, keyed = next(stacks), chance.random() < KEYED_SHARE
            key = kernel.address(64 * chance.randrange(KEY_SLOTS)) if keyed else 0
            tid, burst = stack.thread.tid, burst_of(stack, key)
            seen.append((tid, burst))
        else:
            tid, burst = seen[int(len(seen) * chance.random() ** 4)]
        cpu = number % SESSION.cpus
        pair, running[cpu] = (running[cpu], tid), tid
        if pair not in switches:
            switches[pair] = framed(kernel.context_switch(*pair)) if pair[0] != tid else b""
        yield switches[pair] + (dpc if chance.random() < DPC_SHARE else b""), burst


def write_trace(out: BinaryIO, count: int, rounds: int, seed: int) -> Counter[str]:
    trace = Trace(SESSION)
    machine = Machine(trace)
    out.writelines(trace.buffers())
    stream, time = BufferStream(out), trace.now
    leaves: Counter[str] = Counter()
    cached: dict[int, bytes] = {}
    for _ in range(rounds):
        for number, (before, burst) in enumerate(workload(machine, trace, count, seed)):
            cpu, time = number % SESSION.cpus, time + TICKS_PER_SAMPLE
            if burst.key and cached.setdefault(burst.key, burst.key_content) != burst.key_content:
                before += cached[burst.key]
                cached[burst.key] = burst.key_content
            stream.add(cpu, time - 100, before)
            stream.add(cpu, time, burst.records)
            leaves[burst.leaf_name] += 1
    for content in cached.values():
        stream.add(0, time + 1, content)
    for cpu in range(SESSION.cpus):
        stream.flush(cpu)
    trace.records.clear()
    trace.wait((count * rounds + 1) * TICKS_PER_SAMPLE / SESSION.ticks(1))
    trace.rundown()
    header, *closing = trace.buffers()
    out.writelines(closing)
    out.seek(0)
    out.write(header)
    del leaves[""]
    return leaves


def busy_trace(folder: Path, megabytes: int, *, rounds: int = 1, seed: int = 1) -> BusyTrace:
    """A trace of about this size. More `rounds` repeat it, which adds events but no stacks."""
    store, path = folder / "symbols", folder / f"busy-{megabytes}MB-x{rounds}-seed{seed}.etl"
    answer, count = path.with_suffix(".json"), megabytes * 1_000_000 // BYTES_PER_SAMPLE
    if not store.exists():
        write_pdbs(store.with_suffix(".partial"))
        store.with_suffix(".partial").rename(store)
    if not (answer.exists() and path.exists()):
        print(f"Generating {path.name}", file=sys.stderr)
        answer.unlink(missing_ok=True)
        with path.open("wb") as out:
            leaves = write_trace(out, count, rounds, seed)
        answer.write_text(json.dumps(leaves))
    return BusyTrace(path, store, count * rounds, json.loads(answer.read_text()))


def compressed_twin(plain: Path) -> Path:
    """The same trace with compressed buffers."""
    twin = plain.with_suffix(".compressed.etl")
    if twin.exists():
        return twin
    print(f"Generating {twin.name}", file=sys.stderr)
    with TemporaryDirectory(dir=plain.parent) as scratch:
        library, source = f"{scratch}/xpress.so", Path(__file__).with_name("xpress.c")
        subprocess.run(["cc", "-O2", "-shared", "-I", ROOT, "-o", library, source], check=True)
        compress = ctypes.CDLL(library).xpress_compress
        compress.argtypes = ctypes.c_char_p, ctypes.c_size_t, ctypes.c_char_p
        room, partial = ctypes.create_string_buffer(2 * SESSION.buffer_size), Path(scratch, "twin")
        with plain.open("rb") as buffers, partial.open("wb") as out:
            out.write(buffers.read(SESSION.buffer_size))
            while buffer := buffers.read(SESSION.buffer_size):
                cpu, used = struct.unpack_from("<H6xI", buffer, 40)
                events = buffer[log.BUFFER_HEADER_SIZE : used]
                stream = ctypes.string_at(room, compress(events, len(events), room))
                out.write(log.compressed_buffer(stream, len(events), cpu=cpu))
        partial.rename(twin)
    return twin
