"""Allocations, segments and paging, after DxgKrnl's manifest. Times are in milliseconds.

memory = Memory(adapter)
texture = memory.allocate(1, pid=100, size=64 << 20)
memory.page(10, 30, bring_in=[texture], waiter=context)
context.work(submit=11, start=30, done=32)
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

from .gpu import Adapter, Context, Life, Queued

SYSTEM_PID = 4
PAGE_SIZE = 4096


@dataclass
class Allocation:
    pid: int
    size: int
    preferred: int
    handle: int
    device_handle: int


class Memory:
    """The memory manager of one adapter, which pages on `node`."""

    def __init__(self, adapter: Adapter, node: int = 1) -> None:
        self.adapter = adapter
        self.gpu = adapter.gpu
        self.context = adapter.device(SYSTEM_PID).context(node)
        self.buffer = self.gpu.handle()
        self.fence = self.gpu.handle()
        self.fence_value = 0
        self.overflows = False  # Whether the next operations go on in another buffer.

    def describe_segment(self, segment: int, size: int, *, local: bool = True) -> None:
        payload = struct.pack("<I", segment) + self.gpu.pointers(self.adapter.handle)
        payload += struct.pack("<QQQIIQ", 0, 0, size, 0, not local, size)
        self.gpu.log(78, 1, payload + self.gpu.pointers(0) + bytes([not local]))

    def resident(self, at: float, segment: int, size: int) -> None:
        payload = self.gpu.pointers(self.adapter.handle) + struct.pack("<IQ", segment, size)
        self.gpu.log(274, 0, payload, at)

    def usage(self, at: float, pid: int, old: int, new: int, *, local: bool = True) -> None:
        payload = struct.pack("<QQ", new, old) + self.gpu.pointers(self.adapter.handle)
        self.gpu.log(367, 0, payload + struct.pack("<IHB", pid, 0, not local), at)

    def log(self, at: float, allocation: Allocation, phase: Life, version: int = 3) -> None:
        """Logs the allocation and its device's handle to it, in the order that Windows does."""
        pointers = self.gpu.pointers
        owner = pointers(allocation.pid, 0, self.adapter.handle)
        whole = owner + struct.pack(
            "<IQ7I", 0, allocation.size, 0, 0, 0, allocation.preferred, 0, 0, 0
        )
        whole += pointers(allocation.handle, 0, 0) + bytes(44) + pointers(0) + bytes(6)
        view = owner + pointers(allocation.device_handle, allocation.handle, *[0] * 7)
        events = [(33 + phase, version, whole), (36 + phase, 1, view)]
        for event in reversed(events) if phase is Life.STOP else events:
            self.gpu.log(*event, at)

    def allocate(
        self,
        at: float,
        pid: int,
        size: int,
        *,
        preferred: int = 1,
        phase: Life | None = Life.START,
        handle: int = 0,
    ) -> Allocation:
        handle = handle or self.gpu.handle()
        allocation = Allocation(pid, size, preferred, handle, handle + 8)
        if phase is not None:
            self.log(at, allocation, phase)
        return allocation

    def free(self, at: float, allocation: Allocation) -> None:
        self.log(at, allocation, Life.STOP)

    def place(
        self, at: float, allocation: Allocation, segment: int, *, rundown: bool = False
    ) -> None:
        code, handle = (227, allocation.handle) if rundown else (73, allocation.device_handle)
        self.gpu.log(code, 0, self.gpu.pointers(handle) + struct.pack("<IQ", segment, 0), at)

    def list_committed(self, at: float, allocation: Allocation, segment: int) -> None:
        payload = self.gpu.pointers(allocation.pid, 0, allocation.device_handle)
        self.gpu.log(80, 0, payload + struct.pack("<8xQIQ", allocation.size, segment, 0), at)

    def evict(self, at: float, allocation: Allocation) -> None:
        self.gpu.log(74, 0, self.gpu.pointers(allocation.handle), at)

    def refer(self, at: float, context: Context, *allocations: Allocation | None) -> int:
        """Returns the DMA buffer to queue. The last of the allocations is written."""
        buffer, count = self.gpu.handle(), len(allocations)
        payload = self.gpu.pointers(context.handle, buffer) + struct.pack("<I", count)
        payload += self.gpu.pointers(*(each.device_handle if each else 0 for each in allocations))
        self.gpu.log(43, 0, payload + bytes(4 * (count - 1)) + struct.pack("<I", 1), at)
        return buffer

    def _operation(self, at: float, code: int, version: int, of: Allocation, rest: bytes) -> None:
        head = self.gpu.pointers(self.adapter.handle, self.buffer)
        head += struct.pack("<I", self.overflows)
        self.gpu.log(code, version, head + self.gpu.pointers(of.handle) + rest, at)

    def transfer(
        self, at: float, allocation: Allocation, source: int, target: int, *, virtual: bool = True
    ) -> None:
        """Segment 0 is system memory."""
        size = allocation.size
        if virtual:
            direction = 0 if target == 0 else 1 if source == 0 else 2
            rest = struct.pack("<QQII24xI28x", 0, size, source, target, direction)
            self._operation(at, 306, 1, allocation, rest)
        else:
            rest = struct.pack("<IQIQIQI", 0, size, source, 0, target, 0, 0)
            self._operation(at, 53, 0, allocation, rest)

    def fill(
        self, at: float, allocation: Allocation, segment: int, *, virtual: bool = True
    ) -> None:
        rest = struct.pack("<QIIQ", allocation.size, 0, segment, 0)
        if virtual:
            self._operation(at, 307, 1, allocation, bytes(8) + rest + bytes(8))
        else:
            self._operation(at, 54, 0, allocation, rest)

    def map(self, at: float, allocation: Allocation, segment: int, *, undo: bool = False) -> None:
        rest = struct.pack("<IQQI", segment, 0, allocation.size // PAGE_SIZE, 0)
        self._operation(at, 58 + undo, 0, allocation, rest if undo else rest + bytes(4))

    def wait(self, at: float, done: float, context: Context, value: int) -> None:
        """The context waits for the paging fence."""
        pointers, sequence = self.gpu.pointers, next(self.gpu.sequences)
        payload = pointers(context.handle) + struct.pack("<II", sequence, 0) + pointers(self.fence)
        payload += struct.pack("<Q", value) + pointers(0)
        self.gpu.log(244, 1, payload, at, context.device.pid, 1)
        context.dequeue(done, sequence, Queued.WAIT)

    def page(
        self,
        start: float,
        done: float,
        *,
        bring_in: Sequence[Allocation] = (),
        put_out: Sequence[Allocation] = (),
        segment: int = 1,
        waiter: Context | None = None,
    ) -> None:
        """A paging packet with these transfers and any operations logged since the last one.

        Its fence is signalled behind it. The waiter's own work is for the caller to queue.
        """
        pointers = self.gpu.pointers
        for allocation in put_out:
            self.transfer(start, allocation, segment, 0)
        for allocation in bring_in:
            self.transfer(start, allocation, 0, segment)
        self.context.work(start, done, tid=8, paging=True, dma_buffer=self.buffer)
        self.fence_value += 1
        sequence = next(self.gpu.sequences)
        payload = pointers(self.context.handle) + struct.pack("<III", sequence, 0, 1)
        payload += pointers(self.fence) + struct.pack("<Q", self.fence_value) + pointers(0)
        self.gpu.log(245, 2, payload, start)
        self.context.dequeue(done, sequence, Queued.SIGNAL)
        if waiter:
            self.wait(start, done, waiter, self.fence_value)
