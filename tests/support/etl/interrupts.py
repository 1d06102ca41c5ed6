"""DPCs and ISRs, after the PerfInfo classes of the kernel's MOF."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

from .headers import KernelEvent
from .kernel import Group, Kernel
from .scenario import Trace


class Kind(IntEnum):
    MESSAGE_ISR = 50
    THREADED_DPC = 66
    ISR = 67
    DPC = 68
    TIMER_DPC = 69
    PASSIVE_ISR = 95


def pointer(kernel: Kernel, address: int) -> bytes:
    return address.to_bytes(kernel.pointer_size, "little")


def run_event(
    kernel: Kernel, kind: Kind, entry_time: int, routine: int, version: int = 2
) -> KernelEvent:
    payload = struct.pack("<Q", entry_time) + pointer(kernel, routine)
    if kind in (Kind.ISR, Kind.MESSAGE_ISR, Kind.PASSIVE_ISR):
        payload += struct.pack("<BHB", 1, 0x71, 0)
    if kind is Kind.MESSAGE_ISR:
        payload += struct.pack("<I", 3)
    return KernelEvent(Group.PERFINFO, kind, version, payload)


@contextmanager
def running(
    trace: Trace, routine: int, start: float, end: float, kind: Kind = Kind.DPC, cpu: int = 0
) -> Iterator[None]:
    """A run between two times in milliseconds. The body logs what happens inside it."""
    trace.at(start)
    entry_time = trace.now
    yield
    trace.at(end)
    trace.log(run_event(trace.kernel, kind, entry_time, routine), cpu)


def run(
    trace: Trace, routine: int, start: float, end: float, kind: Kind = Kind.DPC, cpu: int = 0
) -> None:
    with running(trace, routine, start, end, kind, cpu):
        pass


def framework_call(trace: Trace, routine: int, *, isr: bool = False, cpu: int = 0) -> None:
    """The driver framework says which of a driver's functions it is about to call."""
    payload = pointer(trace.kernel, routine)
    trace.log(KernelEvent(Group.PERFINFO, 96 if isr else 98, 2, payload), cpu)
