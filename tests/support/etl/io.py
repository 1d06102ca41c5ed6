"""Disk requests, file operations, hard faults and the names of their files."""

import struct
from enum import IntEnum
from uuid import UUID

from .fields import pointers, wide_string
from .headers import (
    ClassicEvent,
    KernelEvent,
    KernelHeader,
    classic_record,
    kernel_record,
)
from .scenario import Thread, Trace

DISK_GROUP, MEMORY_GROUP, FILE_GROUP, CONFIG_GROUP = 1, 2, 4, 11
MERGED_CONFIG = UUID("9b79ee91-b5fd-41c0-a243-4248e266e9d0")
VOLUME = "\\Device\\HarddiskVolume3\\"
VERY_LOW, LOW, NORMAL, HIGH = 1, 2, 3, 4


class Disk(IntEnum):
    """The opcodes of completions."""

    READ = 10
    WRITE = 11
    FLUSH = 14


DISK_STARTS = {Disk.READ: 12, Disk.WRITE: 13, Disk.FLUSH: 15}


class Name(IntEnum):
    CREATE = 32
    DELETE = 35
    RUNDOWN = 36


class File(IntEnum):
    CREATE = 64
    CLEANUP = 65
    CLOSE = 66
    READ = 67
    WRITE = 68
    SET_INFORMATION = 69
    DELETE = 70
    RENAME = 71
    LIST_DIRECTORY = 72
    FLUSH = 73
    QUERY = 74
    CONTROL = 75
    NOTIFY = 77


class Io:
    """Logs I/O events of one version into a trace. Stacks are outermost first."""

    def __init__(self, trace: Trace, version: int = 3) -> None:
        self.trace = trace
        self.version = version

    def _pointers(self, *values: int) -> bytes:
        return pointers(self.trace.session.pointer_size, *values)

    def _log_in(self, thread: Thread, event: KernelEvent, stack: tuple[int, ...] = ()) -> None:
        """Logs an event whose header names `thread`, and then the stack, taking no time."""
        trace, now_ms = self.trace, self.trace.elapsed_ms
        origin = trace.origin(thread.process.pid, thread.tid)
        trace.add(kernel_record(event, origin, KernelHeader.SYSTEM))
        if stack:
            thread.stack(origin.time, *stack)
        trace.at(now_ms)

    def _log(self, event: KernelEvent) -> None:
        self.trace.add(kernel_record(event, self.trace.origin(), KernelHeader.PERFINFO))

    def name(self, event: Name, key: int, path: str) -> None:
        self._log(KernelEvent(FILE_GROUP, event, 2, self._pointers(key) + wide_string(path)))

    def map_volume(self, nt_prefix: str = VOLUME, dos_prefix: str = "C:\\") -> None:
        event = ClassicEvent(MERGED_CONFIG, 35, 0, wide_string(nt_prefix) + wide_string(dos_prefix))
        self.trace.add(classic_record(event, self.trace.origin(0, 0)))

    def partition(self, letter: str, offset: int, size: int, disk: int = 0) -> None:
        payload = struct.pack("<QQIII", offset, size, disk, 112, 1) + wide_string(f"{letter}:")
        self._log(KernelEvent(CONFIG_GROUP, 12, 2, payload.ljust(112, b"\0")))

    def disk_start(
        self, kind: Disk, thread: Thread, irp: int, *stack: int, relay: Thread | None = None
    ) -> None:
        """`relay` is the thread that passed the request on, and whose stack it is."""
        payload = self._pointers(irp) + (struct.pack("<I", thread.tid) if self.version > 2 else b"")
        event = KernelEvent(DISK_GROUP, DISK_STARTS[kind], self.version, payload)
        self._log_in(relay or thread, event, stack)

    def disk_end(
        self,
        kind: Disk,
        thread: Thread,
        irp: int,
        elapsed_ms: float,
        *,
        key: int = 0,
        size: int = 4096,
        priority: int = NORMAL,
        disk: int = 0,
        offset: int = 0,
    ) -> None:
        ticks = struct.pack("<Q", round(elapsed_ms * self.trace.session.counter_hz / 1000))
        payload = struct.pack("<II", disk, priority << 17 | 0x43)
        if kind is Disk.FLUSH:
            payload += ticks + self._pointers(irp)
        else:
            payload += struct.pack("<IIQ", size, 0, offset) + self._pointers(key, irp) + ticks
        if self.version > 2:
            self._log(KernelEvent(DISK_GROUP, kind, 3, payload + struct.pack("<I", thread.tid)))
        else:
            self._log_in(thread, KernelEvent(DISK_GROUP, kind, 2, payload))

    def disk(
        self, kind: Disk, thread: Thread, elapsed_ms: float, *stack: int, **fields: int
    ) -> None:
        """A whole request, which starts now. All use one packet."""
        self.disk_start(kind, thread, 0x1000, *stack)
        self.trace.wait(elapsed_ms)
        self.disk_end(kind, thread, 0x1000, elapsed_ms, **fields)

    def hard_fault(self, thread: Thread, elapsed_ms: float, key: int, *stack: int) -> None:
        payload = struct.pack("<QQ", self.trace.now, 0x8000) + self._pointers(0x40_8000, key)
        payload += struct.pack("<II", thread.tid, 4096)
        self.trace.wait(elapsed_ms)
        self._log_in(thread, KernelEvent(MEMORY_GROUP, 32, 2, payload), stack)

    def file_start(
        self,
        kind: File,
        thread: Thread,
        *stack: int,
        irp: int = 0x2000,
        handle: int = 0x3000,
        key: int = 0,
        size: int = 0,
        path: str = "",
    ) -> None:
        front, fields, rest = b"", [handle, key], b""
        if kind is File.CREATE:
            fields, rest = [handle], struct.pack("<3I", 0x0100_0060, 0x80, 1) + wide_string(path)
        elif kind in (File.READ, File.WRITE):
            front, rest = struct.pack("<Q", 0x200), struct.pack("<II", size, 0)
        elif kind in (File.LIST_DIRECTORY, File.NOTIFY):
            rest = struct.pack("<3I", 616, 3, 0) + wide_string("*")
        elif kind not in (File.CLEANUP, File.CLOSE, File.FLUSH):
            fields, rest = [handle, key, 1], struct.pack("<I", 4)
        if self.version > 2:
            middle = self._pointers(irp, *fields) + struct.pack("<I", thread.tid)
        else:
            middle = self._pointers(irp, thread.tid, *fields)
        event = KernelEvent(FILE_GROUP, kind, self.version, front + middle + rest)
        self._log_in(thread, event, stack)

    def file_end(
        self, after_ms: float, *, irp: int = 0x2000, transferred: int = 0, status: int = 0
    ) -> None:
        self.trace.wait(after_ms)
        payload = self._pointers(irp, transferred) + struct.pack("<I", status)
        self._log(KernelEvent(FILE_GROUP, 76, self.version, payload))
