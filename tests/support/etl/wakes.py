"""ReadyThread events, after Microsoft's MOF class, and a scheduler for stories of waits."""

import struct
from collections.abc import Sequence
from enum import IntEnum

from .headers import KernelEvent, KernelHeader, kernel_record
from .kernel import Group
from .scenario import Thread, Trace
from .switches import State, switch


class Reason(IntEnum):
    EXECUTIVE = 0
    DELAY_EXECUTION = 4
    USER_REQUEST = 6
    WR_USER_REQUEST = 13
    WR_QUEUE = 15
    WR_RESOURCE = 27
    WR_PREEMPTED = 32
    WR_ALERT_BY_THREAD_ID = 37


def ready_thread(tid: int, *, dpc: bool = False, swapped: bool = False) -> KernelEvent:
    return KernelEvent(Group.THREAD, 50, 2, struct.pack("<IbbBx", tid, 1, 0, dpc | swapped << 1))


class Scheduler:
    """Each thread has a processor to itself. Times are in ms, and may come in any order."""

    def __init__(self, trace: Trace, *threads: Thread, wakes: bool = True) -> None:
        self.trace = trace
        self.cpus = {thread: cpu for cpu, thread in enumerate(threads)}
        self.wakes = wakes
        self.header = KernelHeader.PERFINFO  # Which does not name the waker.

    def stack(self, thread: Thread, time: int, frames: Sequence[int], cpu: int) -> None:
        if frames:
            thread.stack(time, *frames, cpu=cpu)

    def run(self, at: float, thread: Thread, *frames: int, wait_time: int = 0) -> None:
        self.trace.at(at)
        cpu = self.cpus[thread]
        time = switch(self.trace.idle_thread, thread, cpu=cpu, wait_time=wait_time)
        self.stack(thread, time, frames, cpu)

    def block(self, at: float, thread: Thread, reason: int = Reason.USER_REQUEST) -> None:
        self.trace.at(at)
        switch(thread, self.trace.idle_thread, cpu=self.cpus[thread], reason=reason)

    def leave(self, at: float, thread: Thread, state: State, priority: int = 8) -> None:
        self.trace.at(at)
        idle, cpu = self.trace.idle_thread, self.cpus[thread]
        switch(thread, idle, cpu=cpu, state=state, old_priority=priority)

    def wake(
        self,
        at: float,
        thread: Thread,
        by: Thread,
        *frames: int,
        dpc: bool = False,
        swapped: bool = False,
    ) -> None:
        """The idle thread wakes on the processor of `thread`."""
        if not self.wakes:
            return
        trace, cpu = self.trace, self.cpus.get(by, self.cpus[thread])
        trace.at(at)
        origin = trace.origin(by.process.pid, by.tid)
        event = ready_thread(thread.tid, dpc=dpc, swapped=swapped)
        trace.add(kernel_record(event, origin, self.header), cpu)
        trace.wait()
        self.stack(by, origin.time, frames, cpu)
