"""Presents, flips and vsyncs, after the manifests of DxgKrnl, DXGI and D3D9. Times are in ms.

window = Presenter(context, tid=7, window=0x10)
window.present(16, done=20)
display = Display(adapter)
display.vsync(33.3, Presenter(context, tid=7).flip(display, 17, done=21))
"""

import struct
from dataclasses import dataclass
from enum import Enum, IntEnum
from uuid import UUID

from .gpu import Adapter, Context, Gpu, Queued
from .headers import ManifestEvent, manifest_record


class Runtime(Enum):
    """The provider, and the id of its Present's start."""

    DXGI = (UUID("ca11c036-0102-4a2d-a6ad-f03cfed5d3c9"), 42)
    D3D9 = (UUID("783aca0a-790e-4d7f-8451-aa850511c6b9"), 1)


class Model(IntEnum):
    GDI = 1
    FLIP = 2
    BLIT = 3


@dataclass
class Display:
    adapter: Adapter
    source: int = 0
    count: int = 1000  # The number of the last vsync.

    def vsync(self, at: float, *flips: int, skipped: int = 0) -> None:
        """The three events of a vsync that shows `flips`, after `skipped` that were not logged."""
        gpu, target = self.adapter.gpu, 0x300 + self.source
        adapter = gpu.pointers(self.adapter.handle)
        self.count += 1 + skipped
        gpu.log(181, 0, adapter + struct.pack("<IQ", target, 0), at, 0, 0)
        fields = struct.pack("<IQIIq", target, 0, self.source, self.count, gpu.trace.now)
        gpu.log(17, 0, adapter + fields + gpu.pointers(0) + bytes(12), at, 0, 0)
        fields = struct.pack("<IQIII", 1, 1, self.source, self.count, len(flips))
        fields += b"".join(struct.pack("<II", 1, sequence) for sequence in flips)
        gpu.log(273, 0, adapter + fields, at, 0, 0)

    def program(self, at: float, sequence: int, *, immediate: bool = False) -> None:
        """The driver is given a flip whose work is done."""
        gpu = self.adapter.gpu
        payload = gpu.pointers(self.adapter.handle)
        payload += struct.pack("<4I", self.source, 0, 1, sequence) + gpu.pointers(1) + bytes(72)
        gpu.log(259, 2, payload + struct.pack("<III", 11 if immediate else 5, 1, 0), at)


@dataclass
class Presenter:
    """A thread that presents. With a `swap_chain`, the runtime logs its calls too."""

    context: Context
    tid: int = 1
    window: int = 0x10
    swap_chain: int = 0
    runtime: Runtime = Runtime.DXGI
    interval: int = 1

    @property
    def gpu(self) -> Gpu:
        return self.context.gpu

    def log(self, code: int, version: int, payload: bytes, at: float) -> None:
        self.gpu.log(code, version, payload, at, self.context.device.pid, self.tid)

    def _log_runtime(self, step: int, payload: bytes, at: float) -> None:
        if self.swap_chain:
            trace, (provider, start) = self.gpu.trace, self.runtime.value
            trace.at(at)
            origin = trace.origin(self.context.device.pid, self.tid)
            event = ManifestEvent(provider, start + step, 0, payload)
            trace.add(manifest_record(event, origin), self.gpu.cpu)

    def call(self, at: float, flags: int = 0) -> None:
        payload = self.gpu.pointers(self.swap_chain) + struct.pack("<I", flags)
        if self.runtime is Runtime.DXGI:
            payload += struct.pack("<III", self.interval, 0, 0)
        self._log_runtime(0, payload, at)

    def leave(self, at: float, result: int = 0) -> None:
        self._log_runtime(1, struct.pack("<I", result), at)

    def blit(self, at: float) -> None:
        pointers = self.gpu.pointers
        payload = pointers(self.window, 0) + bytes(8) + pointers(1, 2) + struct.pack("<II", 1, 0)
        self.log(166, 0, payload + bytes(40), at)

    def token(self, at: float, model: Model, handed_over: float | None) -> None:
        token = self.gpu.pointers(self.context.device.adapter.handle, self.gpu.handle())
        self.log(215, 0, token + struct.pack("<IIQ", model, 0, 0) + bytes(84), at)
        if handed_over is not None:
            self.gpu.log(172, 0, token + bytes(16), handed_over)

    def finish(self, at: float, status: int = 0) -> None:
        """The last event of the kernel's present."""
        payload = bytes(4) + self.gpu.pointers(self.window)
        payload += struct.pack("<4I", 0, self.interval, 0, status) + self.gpu.pointers(1, 2)
        self.log(184, 1, payload, at)

    def present(
        self,
        at: float,
        done: float | None = None,
        *,
        start: float | None = None,
        returns: float | None = None,
    ) -> None:
        """Presents to a window. Its packet is on the GPU from `start`, or at once, to `done`."""
        self.call(at)
        self.blit(at)
        self.context.work(at, done, start=start, tid=self.tid, present=True)
        self.token(at, Model.BLIT, done)
        self.finish(at)
        self.leave(at if returns is None else returns)

    def flip(
        self,
        display: Display,
        at: float,
        done: float | None = None,
        *,
        returns: float | None = None,
        immediate: bool = False,
        planes: int = 1,
    ) -> int:
        """Flips to a buffer whose work ends at `done`. Returns the flip, for `Display.vsync`."""
        self.call(at)
        for plane in range(planes):
            self.log(252, 0, struct.pack("<III", display.source, plane, 1) + bytes(84), at)
        sequence = self.context.queue(at, Queued.FLIP, tid=self.tid, present=True)
        self.context.dequeue(at, sequence, Queued.FLIP)
        if done is not None:
            display.program(done, sequence, immediate=immediate)
        self.leave(at if returns is None else returns)
        return sequence
