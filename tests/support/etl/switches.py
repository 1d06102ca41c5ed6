"""Context switches, full and compact, and thread names, after phnt's ntwmi.h."""

import struct
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from .fields import wide_string
from .headers import KernelEvent
from .kernel import Group
from .scenario import Thread

USER_REQUEST = 6
BASE_PRIORITY = 8


class State(IntEnum):
    READY = 1
    RUNNING = 2
    TERMINATED = 4
    WAITING = 5


def switch(
    old: Thread,
    new: Thread,
    *,
    cpu: int = 0,
    state: int = State.WAITING,
    reason: int = USER_REQUEST,
    old_priority: int = 8,
    new_priority: int = 8,
    wait_time: int = 0,
    version: int = 2,
) -> int:
    """Logs a switch now and returns its time, by which the stack of `new` refers to it."""
    trace = old.trace
    state = State.RUNNING if old.tid == 0 else state
    payload = struct.pack("<IIbbBb", new.tid, old.tid, new_priority, old_priority, 0, 0)
    payload += struct.pack("<BbBB", reason, 1, state, 0)
    if version >= 2:
        payload += struct.pack("<Ii", wait_time, 0)
    if version >= 5:
        payload += bytes(4)
    time = trace.now
    trace.log(KernelEvent(Group.THREAD, 36, version, payload), cpu)
    return time


class Leaving(NamedTuple):
    """A compact switch: the moment at which a thread left its processor."""

    milliseconds: float
    thread: Thread
    priority: int = BASE_PRIORITY
    state: int = State.WAITING
    reason: int = USER_REQUEST


def batch_payload(records: Sequence[Leaving], reason_count: int = 42) -> bytes:
    """PERFINFO_CCSWAP_BUFFER and its records, each in the smallest form that holds it."""
    session = records[0].thread.trace.session
    times = [session.timestamp(session.uptime_ms + record.milliseconds) for record in records]
    tids = list(dict.fromkeys(record.thread.tid for record in records if record.thread.tid))
    payload = struct.pack("<Q16I", times[0], *tids, *[0] * (16 - len(tids)))
    payload += bytes([BASE_PRIORITY] * 16)
    for record, before, time in zip(records, [times[0], *times], times, strict=False):
        delta, boost = time - before, record.priority - BASE_PRIORITY
        if record.thread.tid == 0:
            is_short = delta < 1 << 14
            payload += struct.pack("<H" if is_short else "<I", delta << 2 | (not is_short))
            continue
        slot = tids.index(record.thread.tid)
        why = record.reason if record.state == State.WAITING else reason_count + record.state
        if delta < 1 << 17 and 0 <= boost < 8:
            payload += struct.pack("<I", 2 | slot << 2 | boost << 6 | why << 9 | delta << 15)
        else:
            payload += struct.pack("<II", 3 | delta << 2, slot | why << 4 | record.priority << 10)
    return payload


def batch(*records: Leaving, cpu: int = 0) -> None:
    """Logs compact switches now, which is after they happened."""
    event = KernelEvent(Group.THREAD, 37, 2, batch_payload(records))
    records[0].thread.trace.log(event, cpu)


def set_name(thread: Thread, name: str) -> None:
    payload = struct.pack("<II", thread.process.pid, thread.tid) + wide_string(name)
    thread.trace.log(KernelEvent(Group.THREAD, 72, 2, payload))
