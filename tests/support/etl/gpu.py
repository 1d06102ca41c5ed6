"""Adapters, contexts and packets, after DxgKrnl's manifest. Times are in milliseconds.

    gpu = Gpu(trace)
    context = gpu.adapter().device(pid=100).context(node=0)
    context.work(submit=1, done=5, tid=7)

A time of None leaves that event out, and so does a `phase` of None.
"""

import struct
from dataclasses import dataclass
from enum import IntEnum
from itertools import count
from uuid import UUID

from .fields import pointers, wide_string
from .headers import ManifestEvent, manifest_record
from .scenario import Trace

DXG_KERNEL = UUID("802ec45a-1e99-4b83-9920-87c98277ba9d")


class Life(IntEnum):
    """What is added to the id of an object's first event."""

    START = 0
    STOP = 1
    RUNDOWN = 2


class Queued(IntEnum):
    RENDER = 0
    FLIP = 3
    WAIT = 4
    SIGNAL = 5
    SOFTWARE = 7
    PAGING = 8


class Dma(IntEnum):
    RENDER = 0
    CLIENT_PAGING = 1
    SYSTEM_PAGING = 2
    PREEMPTION = 3


class Interrupt(IntEnum):
    COMPLETED = 1
    PREEMPTED = 2
    PAGE_FAULT = 9


class Gpu:
    """The graphics kernel of a trace."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.cpu = 0  # That logs the next events.
        self.ids = count(1)
        self.sequences = count(1)
        self._handles = count(0x1000, 0x100)

    def handle(self) -> int:
        return self.trace.kernel.address(next(self._handles))

    def pointers(self, *values: int) -> bytes:
        return pointers(self.trace.session.pointer_size, *values)

    def log(
        self,
        code: int,
        version: int,
        payload: bytes,
        at: float | None = None,
        pid: int = 4,
        tid: int = 8,
    ) -> None:
        """Logs any event of the provider, now unless `at` is given."""
        if at is not None:
            self.trace.at(at)
        event = ManifestEvent(DXG_KERNEL, code, version, payload)
        self.trace.add(manifest_record(event, self.trace.origin(pid, tid)), self.cpu)

    def adapter(self, phase: Life | None = Life.RUNDOWN) -> "Adapter":
        adapter = Adapter(self, self.handle())
        if phase is not None:
            self.log(24 + phase, 0, self.pointers(self.handle(), adapter.handle) + bytes(100))
        return adapter


@dataclass
class Adapter:
    gpu: Gpu
    handle: int

    def describe_node(self, node: int, engine: int = 1, name: str = "") -> None:
        payload = self.gpu.pointers(self.handle) + struct.pack("<II", node, engine)
        self.gpu.log(250, 0, payload + wide_string(name))

    def device(self, pid: int, phase: Life | None = Life.RUNDOWN) -> "Device":
        device = Device(self, pid, self.gpu.handle())
        device.log(phase)
        return device


@dataclass
class Device:
    adapter: Adapter
    pid: int
    handle: int

    def log(self, phase: Life | None, at: float | None = None) -> None:
        gpu = self.adapter.gpu
        if phase is not None:
            payload = gpu.pointers(self.pid, self.adapter.handle) + bytes(4)
            payload += gpu.pointers(self.handle) + bytes(12) + gpu.pointers(0) + bytes(4)
            gpu.log(27 + phase, 2, payload + gpu.pointers(0), at)

    def context(
        self, node: int = 0, phase: Life | None = Life.RUNDOWN, handle: int = 0, affinity: int = 1
    ) -> "Context":
        gpu = self.adapter.gpu
        context = Context(gpu, self, node, handle or gpu.handle(), affinity)
        context.log(phase)
        return context


@dataclass
class Context:
    gpu: Gpu
    device: Device
    node: int
    handle: int
    affinity: int = 1

    def log(self, phase: Life | None, at: float | None = None) -> None:
        if phase is not None:
            payload = self.gpu.pointers(self.device.handle)
            payload += struct.pack("<II", self.node, self.affinity) + bytes(24)
            self.gpu.log(30 + phase, 0, payload + self.gpu.pointers(self.handle, 0, 0), at)

    def _log(self, code: int, version: int, rest: bytes, at: float, tid: int | None = None) -> None:
        author = (4, 8) if tid is None else (self.device.pid, tid)
        self.gpu.log(code, version, self.gpu.pointers(self.handle) + rest, at, *author)

    def select(self, at: float, code: int = 436) -> None:
        """The scheduler picks the context, which reveals its node."""
        payload = self.gpu.pointers(self.device.adapter.handle, self.handle)
        self.gpu.log(code, 0, payload + struct.pack("<III", self.node, 0, 0), at)

    def queue(
        self,
        at: float,
        kind: Queued = Queued.RENDER,
        *,
        tid: int = 1,
        present: bool = False,
        dma_buffer: int = 0,
    ) -> int:
        """Puts a packet in the context's queue, and returns its sequence number."""
        sequence = next(self.gpu.sequences)
        pointers = self.gpu.pointers
        if kind is Queued.WAIT:
            rest = struct.pack("<II", sequence, 0) + pointers(1) + bytes(8) + pointers(0)
            self._log(244, 1, rest, at, tid)
        elif kind is Queued.SIGNAL:
            rest = struct.pack("<III", sequence, 0, 1) + pointers(1) + bytes(8) + pointers(0)
            self._log(245, 2, rest, at, tid)
        else:
            rest = struct.pack("<IIQIII", kind, sequence, 0, 0, 0, present)
            rest += pointers(dma_buffer, 0) + struct.pack("<Q", sequence)
            self._log(178, 1, rest, at, tid)
        return sequence

    def dequeue(
        self,
        at: float,
        sequence: int,
        kind: Queued = Queued.RENDER,
        *,
        preempted: bool = False,
        timed_out: bool = False,
    ) -> None:
        rest = struct.pack("<IIII", kind, sequence, preempted, timed_out)
        self._log(180, 1, rest + self.gpu.pointers(0), at)

    def dma(
        self,
        start: float | None,
        done: float | None,
        sequence: int = 0,
        kind: Dma = Dma.RENDER,
        *,
        interrupt: Interrupt = Interrupt.COMPLETED,
        retire: float | None = None,
        dma_buffer: int = 0,
    ) -> None:
        """A DMA packet, from its hand-over to the node to its interrupt."""
        pointers = self.gpu.pointers
        ids = struct.pack("<IQI", kind, next(self.gpu.ids), sequence)
        if start is not None:
            self._log(175, 1, pointers(self.handle) + ids + pointers(dma_buffer) + bytes(4), start)
        if done is not None:
            self._log(177, 1, ids + struct.pack("<I", interrupt) + bytes(16) + pointers(0), done)
        if retire is not None:
            self._log(176, 0, ids + struct.pack("<I", interrupt is Interrupt.PREEMPTED), retire)

    def work(
        self,
        submit: float,
        done: float | None,
        *,
        start: float | None = None,
        tid: int = 1,
        present: bool = False,
        paging: bool = False,
        dma_buffer: int = 0,
    ) -> int:
        """A queue packet and its DMA packet, which is handed over at `start`, or else at once."""
        kind = Queued.PAGING if paging else Queued.RENDER
        sequence = self.queue(submit, kind, tid=tid, present=present, dma_buffer=dma_buffer)
        self._run(submit if start is None else start, done, sequence, paging, dma_buffer)
        if done is not None:
            self.dequeue(done, sequence, kind)
        return sequence

    def _run(
        self, start: float, done: float | None, sequence: int, paging: bool, dma_buffer: int
    ) -> None:
        kind = Dma.CLIENT_PAGING if paging else Dma.RENDER
        self.dma(start, done, sequence, kind, dma_buffer=dma_buffer)

    def hardware_queue(self, phase: Life | None = Life.RUNDOWN) -> "HardwareQueue":
        queue = HardwareQueue(self.gpu, self.device, self.node, self.gpu.handle())
        if phase is not None:
            self.gpu.log(422 + phase, 0, self.gpu.pointers(self.handle, 0x40, queue.handle))
        return queue


class HardwareQueue(Context):
    """A queue that the GPU schedules itself. A packet's progress fence is its sequence number."""

    def fence(self, start: float | None, done: float | None, value: int, status: int = 0) -> None:
        fence = struct.pack("<Q", value)
        if start is not None:
            self._log(450, 0, fence + self.gpu.pointers(0) + struct.pack("<II", status, 0), start)
        if done is not None:
            self._log(451, 0, fence, done)

    def _run(
        self, start: float, done: float | None, sequence: int, paging: bool, dma_buffer: int
    ) -> None:
        self.fence(start, done, sequence)
