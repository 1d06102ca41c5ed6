"""The container: a buffer with the log header, then buffers of records from one CPU each."""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from . import xpress
from .fields import pointers, wide_string
from .headers import KernelEvent, Origin, kernel_record
from .kernel import Group

BUFFER_HEADER_SIZE = 72
FILETIME_HZ = 10_000_000
START_FILETIME = 133_500_000_000_000_000  # In January 2024.


class Clock(IntEnum):
    COUNTER = 1
    SYSTEM_TIME = 2
    CYCLES = 3


class Record(NamedTuple):
    time: int
    cpu: int
    data: bytes


@dataclass(frozen=True)
class Session:
    """How a trace was recorded: what its log header says, and how its buffers are stored."""

    cpus: int = 2
    pointer_size: int = 8
    clock: Clock = Clock.COUNTER
    counter_hz: int = 10_000_000
    cpu_mhz: int = 3200
    uptime_ms: float = 3_600_000  # When the session began.
    buffer_size: int = 8192
    compressed: bool = False
    circular: bool = False
    events_lost: int = 0
    buffers_lost: int = 0

    def ticks(self, milliseconds: float) -> int:
        hz = {
            Clock.COUNTER: self.counter_hz,
            Clock.SYSTEM_TIME: FILETIME_HZ,
            Clock.CYCLES: self.cpu_mhz * 1_000_000,
        }[self.clock]
        return round(milliseconds * hz / 1000)

    def timestamp(self, milliseconds: float) -> int:
        """What the clock reads this long after the machine started."""
        boot = START_FILETIME if self.clock is Clock.SYSTEM_TIME else 0
        return boot + self.ticks(milliseconds)


def padded(record: bytes) -> bytes:
    return record + bytes(-len(record) % 8)


def buffer_header(
    size: int, used: int, *, cpu: int = 0, time: int = 0, flags: int = 0, kind: int = 0
) -> bytes:
    """WMI_BUFFER_HEADER. `size` is in the file, `used` after expanding; both count the header."""
    wide_cpu_index, flush_state = 0x20, 3
    header = struct.pack("<4I3Q", size, used, used, 0, time, 0, 0)
    header += struct.pack("<HHIIHH", cpu, 0, flush_state, used, flags | wide_cpu_index, kind)
    return header + bytes(16)


def plain_buffer(size: int, events: bytes, **fields: int) -> bytes:
    used = BUFFER_HEADER_SIZE + len(events)
    assert used <= size, "the records do not fit in a buffer"
    return (buffer_header(size, used, **fields) + events).ljust(size, b"\xff")


def compressed_buffer(stream: bytes, expanded_size: int, **fields: int) -> bytes:
    size, used = BUFFER_HEADER_SIZE + len(stream), BUFFER_HEADER_SIZE + expanded_size
    return buffer_header(size, used, flags=0x40, **fields) + stream


def header_buffer(session: Session, duration_ms: float, buffer_count: int) -> bytes:
    """The first buffer, which holds TRACE_LOGFILE_HEADER and is never compressed."""
    mode = (0x2 if session.circular else 0x1) | (0x0400_0000 if session.compressed else 0)
    start = START_FILETIME + round(session.uptime_ms * FILETIME_HZ / 1000)
    end = start + round(duration_ms * FILETIME_HZ / 1000)
    payload = struct.pack("<I4BIIQ", session.buffer_size, 10, 0, 1, 5, 22621, session.cpus, end)
    payload += struct.pack("<5I", 156_250, 0, mode, buffer_count, 1)
    payload += struct.pack("<3I", session.pointer_size, session.events_lost, session.cpu_mhz)
    payload = padded(payload + pointers(session.pointer_size, 0, 0) + bytes(172))  # Time zone.
    payload += struct.pack("<3Q", START_FILETIME, session.counter_hz, start)
    payload += struct.pack("<II", session.clock, session.buffers_lost)
    payload += wide_string("NT Kernel Logger") + wide_string("C:\\generated.etl")
    origin = Origin(session.timestamp(session.uptime_ms), 4, 8, session.pointer_size)
    record = kernel_record(KernelEvent(Group.HEADER, 0, 2, payload), origin)
    return plain_buffer(session.buffer_size, padded(record), flags=0x01, kind=4)


def _fill(capacity: int, records: Iterable[Record]) -> Iterator[Record]:
    """Joins each CPU's records into runs of at most `capacity`, in the order they fill up."""
    runs: dict[int, Record] = {}
    for time, cpu, data in sorted(records, key=lambda record: record.time):
        earlier = runs[cpu].data if cpu in runs else b""
        if earlier and len(earlier) + len(padded(data)) > capacity:
            yield runs[cpu]
            earlier = b""
        runs[cpu] = Record(time, cpu, earlier + padded(data))
    yield from runs.values()


def event_buffers(session: Session, records: Iterable[Record]) -> list[bytes]:
    """Buffers in the order that Windows flushes them, so a quiet CPU's come late in the file."""
    return [
        compressed_buffer(xpress.compress(events), len(events), cpu=cpu, time=time)
        if session.compressed
        else plain_buffer(session.buffer_size, events, cpu=cpu, time=time)
        for time, cpu, events in _fill(session.buffer_size - BUFFER_HEADER_SIZE, records)
    ]


def wrap_around(buffers: list[bytes], slots: int) -> list[bytes]:
    """What is left of event buffers in a circular file with room for `slots` of them."""
    ring = {place % slots: buffer for place, buffer in enumerate(buffers)}
    return list(ring.values())
