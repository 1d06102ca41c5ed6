"""Payloads of the kernel logger's events. Stacks are innermost first here, as in the file."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from .fields import narrow_string, pointers, wide_string
from .headers import KernelEvent

LOCAL_SYSTEM_SID = bytes.fromhex("010100000000000512000000")


class Group(IntEnum):
    HEADER = 0
    PROCESS = 3
    THREAD = 5
    PERFINFO = 15
    IMAGE = 20
    STACKWALK = 24


class Phase(IntEnum):
    """The opcodes that processes, threads and images share."""

    START = 1
    END = 2
    OPENING_RUNDOWN = 3
    CLOSING_RUNDOWN = 4


@dataclass(frozen=True)
class Kernel:
    """Makes the events of a kernel with this pointer size."""

    pointer_size: int = 8

    def _pointers(self, *values: int) -> bytes:
        return pointers(self.pointer_size, *values)

    def address(self, offset: int) -> int:
        """An address in the kernel's half of memory."""
        return offset + (0x8000_0000 if self.pointer_size == 4 else 0xFFFF_F800_0000_0000)

    def owns(self, address: int) -> bool:
        return address >> (8 * self.pointer_size - 1) == 1

    def process(
        self,
        phase: Phase,
        pid: int,
        name: str,
        *,
        parent: int = 4,
        version: int = 4,
        sid: bytes | None = LOCAL_SYSTEM_SID,
    ) -> KernelEvent:
        payload = self._pointers(self.address(pid * 0x800)) + struct.pack("<4I", pid, parent, 1, 0)
        if version >= 3:
            payload += self._pointers(0x1AA000)  # Page directory.
        if version >= 4:
            payload += bytes(4)  # Flags.
        payload += self._pointers(self.address(0x7100), 0) + sid if sid else bytes(4)
        payload += narrow_string(name) + wide_string(f'"{name}"')
        if version >= 4:
            payload += wide_string("") * 2  # Package and application.
        if version >= 5:
            payload += bytes(8)  # Exit time.
        return KernelEvent(Group.PROCESS, phase, version, payload)

    def thread(
        self,
        phase: Phase,
        pid: int,
        tid: int,
        *,
        start: int = 0,
        name: str | None = None,
        version: int = 3,
    ) -> KernelEvent:
        stacks = self.address(0x26000), self.address(0x20000), 0x130000, 0x12C000
        payload = struct.pack("<II", pid, tid) + self._pointers(*stacks, 0xFF, start, 0x7FFD_E000)
        payload += bytes(4)  # Service tag.
        if version >= 3:
            payload += bytes([8, 5, 2, 0])  # Base, page and I/O priority; flags.
        if name is not None:
            payload += wide_string(name)
        return KernelEvent(Group.THREAD, phase, version, payload)

    def image(
        self,
        phase: Phase,
        pid: int,
        base: int,
        size: int,
        path: str,
        *,
        link_time: int = 0,
        checksum: int = 0,
        version: int = 3,
    ) -> KernelEvent:
        payload = self._pointers(base, size) + struct.pack("<4I", pid, checksum, link_time, 0)
        payload += self._pointers(base) + bytes(16) + wide_string(path)
        if phase is Phase.START:
            return KernelEvent(Group.PROCESS, 10, version, payload)
        return KernelEvent(Group.IMAGE, phase, version, payload)

    def sample(
        self, address: int, tid: int, *, dpc: bool = False, isr: bool = False, priority: int = 8
    ) -> KernelEvent:
        flags = dpc | isr << 1 | priority << 3
        payload = self._pointers(address) + struct.pack("<IHBB", tid, 1, flags, 0)
        return KernelEvent(Group.PERFINFO, 46, 2, payload)

    def sample_interval(self, milliseconds: float) -> KernelEvent:
        interval = round(milliseconds * 10_000)
        return KernelEvent(Group.PERFINFO, 73, 2, struct.pack("<3I", 0, interval, interval))

    def stack(self, owner_time: int, pid: int, tid: int, frames: Sequence[int]) -> KernelEvent:
        payload = struct.pack("<QII", owner_time, pid, tid) + self._pointers(*frames)
        return KernelEvent(Group.STACKWALK, 32, 2, payload)

    def key_use(self, owner_time: int, pid: int, tid: int, key: int, *, user: bool) -> KernelEvent:
        payload = struct.pack("<QII", owner_time, pid, tid) + self._pointers(key)
        return KernelEvent(Group.STACKWALK, 38 if user else 37, 2, payload)

    def key_content(self, key: int, frames: Sequence[int], *, rundown: bool = False) -> KernelEvent:
        return KernelEvent(Group.STACKWALK, 36 if rundown else 35, 2, self._pointers(key, *frames))

    def context_switch(
        self, old_tid: int, new_tid: int, *, old_state: int = 5, wait_reason: int = 6
    ) -> KernelEvent:
        """By default the old thread is left waiting at its own request."""
        payload = struct.pack("<IIbbBb", new_tid, old_tid, 8, 8, 0, 0)
        payload += struct.pack("<BbBBIi", wait_reason, 1, old_state, 0, 0, 0)
        return KernelEvent(Group.THREAD, 36, 2, payload)

    def dpc(self, entry_time: int, routine: int) -> KernelEvent:
        payload = struct.pack("<Q", entry_time) + self._pointers(routine)
        return KernelEvent(Group.PERFINFO, 68, 2, payload)
