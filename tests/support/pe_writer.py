"""Writes small PE images with a chosen identity, exports and unwind table."""

import struct
from dataclasses import dataclass, field
from pathlib import Path
from uuid import UUID

from support.msf_writer import words
from support.pdb_writer import Unwind

X86, X64, ARM64 = 0x14C, 0x8664, 0xAA64
HEADER_SIZE = 0x400
TEXT, DATA = 0x1000, 0x80000  # Where the two sections start.
EXECUTABLE, READABLE = 0x60000020, 0x40000040
CODEVIEW, REARRANGED = 2, 10
CHAINED = 0x21
GUID = UUID("00112233-4455-6677-8899-aabbccddeeff")


@dataclass(frozen=True)
class Export:
    name: str  # Empty for one that has only an ordinal.
    target: int | str  # An address, or the "dll.function" that it is forwarded to.


@dataclass
class Image:
    """Code is zeros, which no x86 function ends with, except for what `code` places."""

    machine: int = X64
    link_time: int = 0x01234567
    size: int = 0x100000
    checksum: int = 0
    pdb_path: str = "C:\\build\\app.pdb"  # Empty for an image that names none.
    guid: UUID = GUID
    age: int = 1
    exports: list[Export] = field(default_factory=list)
    unwind: list[Unwind] = field(default_factory=list)  # In x64's form.
    code: dict[int, bytes] = field(default_factory=dict)
    code_size: int = 0x10000
    is_rearranged: bool = False
    data_flags: int = READABLE

    @property
    def code_id(self) -> str:
        return f"{self.link_time:08X}{self.size:x}"

    @property
    def debug_id(self) -> str:
        return f"{self.guid.hex.upper()}{self.age:x}"

    def to_bytes(self) -> bytes:
        text = bytearray(self.code_size)
        for address, code in self.code.items():
            text[address - TEXT : address - TEXT + len(code)] = code
        data = _Data()
        tables = {0: data.exports(self), 3: data.unwind(self), 6: data.debug(self)}
        return self._headers(tables, len(data.contents)) + text + data.contents

    def write(self, path: Path) -> Path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.to_bytes())
        return path

    def _headers(self, tables: dict[int, tuple[int, int]], data_size: int) -> bytes:
        magic, gap = (0x10B, 32) if self.machine == X86 else (0x20B, 48)
        optional = struct.pack(
            f"<H30xII16xIII{gap - 8}xI",
            magic,
            0x1000,
            0x200,
            self.size,
            HEADER_SIZE,
            self.checksum,
            16,
        )
        optional += b"".join(words(tables.get(nth, (0, 0))) for nth in range(16))
        header = struct.pack("<2s58xI", b"MZ", 64)
        header += struct.pack(
            "<4sHHI8xHH", b"PE", self.machine, 2, self.link_time, len(optional), 0x2002
        )
        header += optional
        for name, address, size, offset, flags in (
            (b".text", TEXT, self.code_size, HEADER_SIZE, EXECUTABLE),
            (b".rdata", DATA, data_size, HEADER_SIZE + self.code_size, self.data_flags),
        ):
            header += struct.pack("<8s4I12xI", name, size, address, size, offset, flags)
        return header.ljust(HEADER_SIZE, b"\0")


class _Data:
    """The second section. Each table's method returns its address and size."""

    def __init__(self) -> None:
        self.contents = bytearray(16)  # Room for variables.

    @property
    def end(self) -> int:
        return DATA + len(self.contents)

    def add(self, data: bytes) -> int:
        address = self.end
        self.contents += data + bytes(-len(data) % 4)
        return address

    def add_text(self, text: str) -> int:
        return self.add(text.encode() + b"\0")

    def exports(self, image: Image) -> tuple[int, int]:
        start = self.add(bytes(40))
        targets = [
            self.add_text(export.target) if isinstance(export.target, str) else export.target
            for export in image.exports
        ]
        named = sorted((e.name, nth) for nth, e in enumerate(image.exports) if e.name)
        names = [self.add_text(name) for name, _ in named]
        ordinals = struct.pack(f"<{len(named)}H", *(nth for _, nth in named))
        lists = [self.add(words(targets)), self.add(words(names)), self.add(ordinals)]
        fields = words([self.add_text("app.dll"), 1, len(targets), len(names), *lists])
        self.contents[start - DATA + 12 : start - DATA + 40] = fields
        return start, self.end - start

    def unwind(self, image: Image) -> tuple[int, int]:
        entries: dict[int, bytes] = {}
        for entry in image.unwind:
            data = words([CHAINED]) + entries[entry.parent] if entry.parent else words([1])
            entries[entry.start] = words([entry.start, entry.end, self.add(data)])
        return self.add(b"".join(entries[start] for start in sorted(entries))), 12 * len(entries)

    def debug(self, image: Image) -> tuple[int, int]:
        table = b""
        if image.pdb_path:
            record = b"RSDS" + image.guid.bytes_le + words([image.age])
            record += image.pdb_path.encode() + b"\0"
            address = self.add(record)
            offset = HEADER_SIZE + image.code_size + address - DATA
            table += words([0, 0, 0, CODEVIEW, len(record), address, offset])
        if image.is_rearranged:
            table += words([0, 0, 0, REARRANGED, 0, 0, 0])
        return self.add(table), len(table)
