"""Writes perf.data files, record by record."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntFlag
from pathlib import Path

START = 1_000_000_000  # Time 0 is for the records that perf makes up.
KERNEL, USER, GUEST, DEFERRED = (2**64 - n for n in (128, 512, 2048, 640))  # Chain markers.
IN_KERNEL, IN_USER, IN_GUEST = 1, 2, 5
KERNEL_NAME = "[kernel.kallsyms]"


class Field(IntFlag):
    IP = 1
    TID = 2
    TIME = 4
    ADDR = 8
    READ = 16
    CALLCHAIN = 32
    ID = 64
    CPU = 128
    PERIOD = 256
    STREAM_ID = 512
    BRANCH_STACK = 2048
    STACK_USER = 8192
    IDENTIFIER = 65536


USUAL = Field.IP | Field.TID | Field.TIME | Field.CALLCHAIN | Field.PERIOD


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def padded(text: str) -> bytes:
    data = text.encode()
    return data + bytes(8 - len(data) % 8)


def counted(text: str) -> bytes:
    return struct.pack("<I", len(padded(text))) + padded(text)


def record(kind: int, body: bytes = b"", misc: int = 0) -> bytes:
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


@dataclass(frozen=True)
class Event:
    name: str = "cpu-clock"
    kind: int = 1
    config: int = 0
    fields: Field = USUAL
    id: int = 7
    max_stack: int = 0
    tells_exec: bool = True

    def attr(self) -> bytes:
        flags = 1 << 18 | self.tells_exec << 24 | bool(self.fields & Field.STACK_USER) << 22
        read_format, call_stack = 0b11101, bool(self.fields & Field.BRANCH_STACK) << 11
        start = struct.pack("<II", self.kind, 128) + words(
            self.config, 1, self.fields, read_format, flags, 0, 0, 0, call_stack
        )
        return (start.ljust(108, b"\0") + struct.pack("<H", self.max_stack)).ljust(128, b"\0")

    def pack(self, *parts: tuple[Field, bytes]) -> bytes:
        return b"".join(data for wanted, data in parts if self.fields & wanted)


@dataclass
class Recording:
    """Each record is a microsecond later than the one before, unless `now` is set."""

    events: Sequence[Event] = (Event(),)
    records: list[bytes] = field(default_factory=list)
    builds: list[tuple[str, str]] = field(default_factory=list)  # Path and build id.
    host: str = ""
    now: int = START

    def add(self, kind: int, body: bytes, misc: int = IN_USER, tid: int = 0) -> None:
        event = self.events[0]
        trailer = event.pack(
            (Field.TID, struct.pack("<II", tid, tid)),
            (Field.TIME, words(self.now)),
            (Field.ID, words(event.id)),
            (Field.STREAM_ID, words(0)),
            (Field.CPU, words(0)),
            (Field.IDENTIFIER, words(event.id)),
        )
        self.records.append(record(kind, body + trailer, misc))
        self.now += 1000

    def comm(self, pid: int, name: str, tid: int = 0, is_exec: bool = False) -> None:
        self.add(3, struct.pack("<II", pid, tid or pid) + padded(name), is_exec << 13)

    def fork(self, pid: int, parent: int, tid: int = 0) -> None:
        self.add(7, struct.pack("<4IQ", pid, parent, tid or pid, parent, self.now), 0)

    def exit(self, pid: int) -> None:
        self.add(4, struct.pack("<4IQ", pid, 1, pid, 1, self.now), 0)

    def mmap(
        self,
        pid: int,
        path: str | Path,
        start: int,
        size: int = 0x1000,
        offset: int = 0,
        *,
        build_id: str = "",
        inode: tuple[int, int, int] = (0, 0, 0),  # The device's two numbers, and the file's.
    ) -> None:
        known = bytes.fromhex(build_id)
        identity = (
            struct.pack("<I20s", len(known), known) if known else struct.pack("<IIQ8x", *inode)
        )
        body = struct.pack("<II", pid, pid) + words(start, size, offset) + identity
        misc = IN_USER | bool(known) << 14
        self.add(10, body + struct.pack("<II", 5, 2) + padded(str(path)), misc)

    def kernel_mmap(self, path: str, start: int, size: int, offset: int = 0) -> None:
        self.add(
            1, struct.pack("<iI", -1, 0) + words(start, size, offset) + padded(path), IN_KERNEL
        )

    def sample(
        self,
        pid: int,
        *chain: int,
        tid: int = 0,
        period: int = 1,
        event: int = 0,
        address: int = 0,
    ) -> None:
        """`chain` is innermost first, and is the user's unless it starts with a marker."""
        if chain[0] < GUEST:
            chain = (USER, *chain)
        of = self.events[event]
        body = of.pack(
            (Field.IDENTIFIER, words(of.id)),
            (Field.IP, words(address or chain[1])),
            (Field.TID, struct.pack("<II", pid, tid or pid)),
            (Field.TIME, words(self.now)),
            (Field.ADDR, words(0xBAD)),
            (Field.ID, words(of.id)),
            (Field.STREAM_ID, words(0xBAD)),
            (Field.CPU, words(1)),
            (Field.PERIOD, words(period)),
            (Field.READ, words(2, 99, *[0xBAD] * 6)),
            (Field.CALLCHAIN, words(len(chain), *chain)),
            (Field.BRANCH_STACK, words(0)),
            (Field.STACK_USER, words(8, 0xBAD, 8)),
        )
        mode = {KERNEL: IN_KERNEL, GUEST: IN_GUEST}.get(chain[0], IN_USER)
        self.records.append(record(9, body, mode))
        self.now += 1000

    def end_round(self) -> None:
        self.records.append(record(68))

    def _build_records(self, kind: int) -> bytes:
        return b"".join(
            record(
                kind,
                struct.pack("<i20sI", -1, bytes.fromhex(known), len(known) // 2) + padded(path),
                IN_USER | 1 << 15,
            )
            for path, known in self.builds
        )

    def _features(self) -> dict[int, bytes]:
        names = struct.pack("<II", len(self.events), 128) + b"".join(
            event.attr() + struct.pack("<I", 1) + counted(event.name) + words(event.id)
            for event in self.events
        )
        return {3: counted(self.host), 7: struct.pack("<II", 8, 4), 12: names}

    def as_file(self, is_finished: bool = True) -> bytes:
        ids = words(*(event.id for event in self.events))
        attrs = b"".join(e.attr() + words(104 + 8 * i, 8) for i, e in enumerate(self.events))
        data, data_at = b"".join(self.records), 104 + len(ids) + len(attrs)
        features = {2: self._build_records(0), **self._features()}
        at, table = data_at + len(data) + 16 * len(features), b""
        for contents in features.values():
            table, at = table + words(at, len(contents)), at + len(contents)
        header = b"PERFILE2" + words(104, 144, 104 + len(ids), len(attrs), data_at)
        header += words(len(data) * is_finished, 0, 0, sum(1 << n for n in features), 0, 0, 0)
        return header + ids + attrs + data + (table + b"".join(features.values())) * is_finished

    def as_pipe(self) -> bytes:
        attrs = [record(64, event.attr() + words(event.id)) for event in self.events]
        features = [record(80, words(n) + contents) for n, contents in self._features().items()]
        start = [b"PERFILE2", words(16), *attrs, *features]
        return b"".join([*start, *self.records, self._build_records(67)])

    def compress(self, piece: int, kind: int = 81) -> None:
        """One zstd frame of stored blocks that never ends, as perf's does not."""
        data, self.records = b"".join(self.records), []
        for at in range(0, len(data), piece):
            part = data[at : at + piece]
            block = b"\x28\xb5\x2f\xfd\x00\x58" * (at == 0) + (len(part) << 3).to_bytes(3, "little")
            block += part
            body = block if kind == 81 else words(len(block)) + block + bytes(-len(block) % 8)
            self.records.append(record(kind, body))

    def write(self, folder: Path) -> Path:
        path = folder / "perf.data"
        path.write_bytes(self.as_file())
        return path
