"""Context switches, after WMI_CONTEXTSWAP in phnt's ntwmi.h."""

import struct
from enum import IntEnum

from .headers import KernelEvent
from .kernel import Group
from .scenario import Thread

USER_REQUEST = 6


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
    payload += struct.pack("<BbBBIi", reason, 1, state, 0, wait_time, 0)
    if version >= 5:
        payload += bytes(4)
    time = trace.now
    trace.log(KernelEvent(Group.THREAD, 36, version, payload), cpu)
    return time
