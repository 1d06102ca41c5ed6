"""Writes small synthetic PDBs. All addresses are relative to the image's base.

pdb = Pdb(guid=UUID("..."), age=2)
pdb.add_function("main", 0x1000, 0x40, lines=[Line(0x1000, 10), Line(0x1010, 11)])
pdb.add_public("?helper@@YAXXZ", 0x2000)
pdb.write(folder / "app.pdb")  # Or write_to_store(folder, "app.pdb"), or to_bytes().
"""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from uuid import UUID

from support.msf_writer import msf_bytes, words, write_msf

X86, X64, ARM64 = 0x14C, 0x8664, 0xAA64
SOURCE = "C:\\src\\app.cpp"

INFO_STREAM, DBI_STREAM, NAMES_STREAM, PUBLICS_STREAM, RECORDS_STREAM = 1, 3, 5, 6, 7
FIRST_COMPILAND_STREAM = 8
NO_STREAM = 0xFFFF
FIRST_TYPE = 0x1000
CODE_FLAGS, DATA_FLAGS = 0x60000020, 0x40000040

S_END, S_PUB32, S_GPROC32, S_TRAMPOLINE, S_SEPCODE = 0x6, 0x110E, 0x1110, 0x112C, 0x1132
S_INLINESITE, S_INLINESITE_END, S_INLINESITE2 = 0x114D, 0x114E, 0x115D
LF_STRUCTURE, LF_FUNC_ID, LF_MFUNC_ID, LF_STRING_ID = 0x1505, 0x1601, 0x1602, 0x1605
DEBUG_S_LINES, DEBUG_S_FILECHKSMS, DEBUG_S_INLINEELINES = 0xF2, 0xF4, 0xF6


@dataclass
class Section:
    name: str
    address: int
    size: int
    is_code: bool = True


@dataclass
class Line:
    """Holds from its address to that of the next line."""

    address: int
    number: int
    file: str = SOURCE


@dataclass
class Inline:
    """An inlined call. Each range is (address, size, line), and they come in address order."""

    name: str
    ranges: Sequence[tuple[int, int, int]]
    file: str = SOURCE
    namespace: str = ""
    member_of: str = ""
    inlines: Sequence["Inline"] = ()
    annotations: bytes | None = None  # In place of `ranges`. The function starts on line 1.
    call_count: int | None = None  # Profile-guided builds record one.


@dataclass
class Function:
    name: str | None  # None leaves the procedure record out, as a fastlink PDB does.
    address: int
    size: int
    lines: Sequence[Line] = ()
    inlines: Sequence[Inline] = ()
    cold: Sequence[tuple[int, int]] = ()  # Separated blocks, as (address, size).

    @property
    def pieces(self) -> list[tuple[int, int]]:
        return [(self.address, self.size), *self.cold]


@dataclass
class Compiland:
    functions: list[Function] = field(default_factory=list)
    trampolines: list[tuple[int, int]] = field(default_factory=list)  # (address, target)
    raw_records: bytes = b""  # Follow the other symbol records.
    raw_lines: bytes = b""  # Follows the other line information.


@dataclass
class Public:
    name: str
    address: int
    is_function: bool = True
    is_live: bool = True  # A dead one has a record, but is not in the address map.


@dataclass
class Contribution:
    address: int
    size: int
    compiland: int = 0
    is_code: bool = True


@dataclass
class Unwind:
    """An entry of .pdata. `parent` is the start of the entry that it is chained to."""

    start: int
    end: int
    parent: int | None = None


@dataclass
class Pdb:
    guid: UUID = UUID("11223344-5566-7788-99aa-bbccddeeff00")  # noqa: RUF009
    age: int = 1  # The DBI stream's, which is part of the identity.
    info_age: int | None = None  # The same unless it is given.
    page_size: int = 4096
    scatter_pages: bool = False
    machine: int = X64
    sections: list[Section] = field(default_factory=lambda: [Section(".text", 0x1000, 0xFF000)])
    has_columns: bool = False
    has_section_headers: bool = True  # Those of precompiled .NET images have only sizes.
    compilands: list[Compiland] = field(default_factory=lambda: [Compiland()])
    publics: list[Public] = field(default_factory=list)
    thunk_targets: list[int] = field(default_factory=list)  # Of 5-byte jumps at offset 5 of .text.
    contributions: list[Contribution] = field(default_factory=list)
    unwind: list[Unwind] = field(default_factory=list)
    omap: list[tuple[int, int]] = field(default_factory=list)  # (final, original or 0), in order.
    final_sections: list[Section] | None = None  # With OMAP, where they differ from `sections`.
    edit_streams: Callable[[list[bytes]], None] | None = None  # To damage them.

    def add_function(
        self,
        name: str | None,
        address: int,
        size: int,
        lines: Sequence[Line] = (),
        inlines: Sequence[Inline] = (),
        cold: Sequence[tuple[int, int]] = (),
        compiland: int = 0,
    ) -> "Pdb":
        while len(self.compilands) <= compiland:
            self.compilands.append(Compiland())
        function = Function(name, address, size, lines, inlines, cold)
        self.compilands[compiland].functions.append(function)
        return self

    def add_public(self, name: str, address: int, is_function: bool = True) -> "Pdb":
        self.publics.append(Public(name, address, is_function))
        return self

    @property
    def debug_id(self) -> str:
        return f"{self.guid.hex.upper()}{self.age:x}"

    def streams(self) -> list[bytes]:
        streams = _Encoder(self).streams()
        if self.edit_streams:
            self.edit_streams(streams)
        return streams

    def to_bytes(self) -> bytes:
        return msf_bytes(self.streams(), self.page_size, self.scatter_pages)

    def write(self, path: Path, gap: int = 0) -> Path:
        """A `gap` makes a sparse file, whose streams start after that many bytes."""
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as out:
            write_msf(out, self.streams(), self.page_size, gap, self.scatter_pages)
        return path

    def write_to_store(self, store: Path, name: str) -> Path:
        return self.write(store / name / self.debug_id / name)


def record(kind: int, body: bytes = b"") -> bytes:
    """A symbol or type record."""
    body = _padded(body)
    return struct.pack("<HH", len(body) + 2, kind) + body


def subsection(kind: int, body: bytes) -> bytes:
    return words([kind, len(body)]) + _padded(body)


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def _text(text: str) -> bytes:
    return text.encode(errors="surrogateescape") + b"\0"


def _operand(value: int) -> bytes:
    if value < 0x80:
        return bytes([value])
    if value < 0x4000:
        return struct.pack(">H", 0x8000 | value)
    return struct.pack(">I", 0xC0000000 | value)


def _annotations(function: Function, inline: Inline) -> bytes:
    """The inlined function is said to start on line 1."""
    operands = []
    piece, position, line = 0, function.address, 1
    for address, size, number in inline.ranges:
        for nth, (start, length) in enumerate(function.pieces):
            if start <= address < start + length and nth != piece:
                operands += [2, nth]
                piece, position = nth, start
        operands += [6, abs(number - line) << 1 | (number < line), 3, address - position, 4, size]
        position, line = address + size, number
    return b"".join(map(_operand, operands))


def _type_stream(records: Sequence[bytes]) -> bytes:
    body = b"".join(records)
    header = words([20040203, 56, FIRST_TYPE, FIRST_TYPE + len(records), len(body)])
    return header + struct.pack("<HHII24x", NO_STREAM, NO_STREAM, 4, 0x3FFFF) + body


def _string_table(strings: bytes) -> bytes:
    """Its hash table is left empty."""
    return words([0xEFFEEFFE, 1, len(strings)]) + strings + words([1, 0, 0])


def _section_headers(sections: Sequence[Section]) -> bytes:
    return b"".join(
        struct.pack("<8sIII16xI", s.name.encode(), s.size, s.address, s.size, _flags(s.is_code))
        for s in sections
    )


def _flags(is_code: bool) -> int:
    return CODE_FLAGS if is_code else DATA_FLAGS


def _unwind_streams(entries: Sequence[Unwind]) -> tuple[bytes, bytes]:
    """The copies of .xdata and .pdata."""
    xdata_address, pdata_address = 0x200000, 0x300000
    xdata = b"\x01\0\0\0"  # Shared by the entries that are not chained.
    rows: dict[int, bytes] = {}
    for entry in entries:
        address = xdata_address
        if entry.parent is not None:
            address += len(xdata)
            xdata += b"\x21\0\0\0" + rows[entry.parent]
        rows[entry.start] = words([entry.start, entry.end, address])

    def blob(address: int, data: bytes) -> bytes:
        return words([1, 32, len(data), address]) + bytes(16) + data

    return blob(xdata_address, xdata), blob(pdata_address, b"".join(rows.values()))


class _Encoder:
    def __init__(self, pdb: Pdb) -> None:
        self.pdb = pdb
        self.paths = b"\0"
        self.types: list[bytes] = []
        self.ids: list[bytes] = []
        # Of the compiland being encoded.
        self.symbols = bytearray()
        self.files: list[str] = []
        self.inlinees = b""

    def locate(self, address: int) -> tuple[int, int]:
        """The section's number and the offset in it."""
        for number, section in enumerate(self.pdb.sections, 1):
            if section.address <= address < section.address + section.size:
                return number, address - section.address
        raise ValueError(f"no section holds {address:#x}")

    def file_id(self, path: str) -> int:
        if path not in self.files:
            self.files.append(path)
        return 8 * self.files.index(path)

    def inlinee_id(self, inline: Inline) -> int:
        kind, parent = LF_FUNC_ID, 0
        if inline.member_of:
            kind, parent = LF_MFUNC_ID, FIRST_TYPE + len(self.types)
            self.types.append(record(LF_STRUCTURE, bytes(18) + _text(inline.member_of)))
        elif inline.namespace:
            parent = FIRST_TYPE + len(self.ids)
            self.ids.append(record(LF_STRING_ID, bytes(4) + _text(inline.namespace)))
        number = FIRST_TYPE + len(self.ids)
        self.ids.append(record(kind, words([parent, 0]) + _text(inline.name)))
        self.inlinees += words([number, self.file_id(inline.file), 1])
        return number

    def open_scope(self, kind: int, parent: int, body: bytes) -> int:
        start = len(self.symbols)
        self.symbols += record(kind, words([parent, 0]) + body)
        return start

    def close_scope(self, start: int, kind: int = S_END) -> None:
        struct.pack_into("<I", self.symbols, start + 8, len(self.symbols))
        self.symbols += record(kind)

    def add_inlines(self, function: Function, inlines: Sequence[Inline], parent: int) -> None:
        for inline in inlines:
            counts = [] if inline.call_count is None else [inline.call_count]
            body = words([self.inlinee_id(inline), *counts])
            body += inline.annotations or _annotations(function, inline)
            scope = self.open_scope(S_INLINESITE2 if counts else S_INLINESITE, parent, body)
            self.add_inlines(function, inline.inlines, scope)
            self.close_scope(scope, S_INLINESITE_END)

    def add_procedure(self, function: Function) -> None:
        section, offset = self.locate(function.address)
        if function.name is not None:
            body = struct.pack("<4xI12xIHx", function.size, offset, section) + _text(function.name)
            scope = self.open_scope(S_GPROC32, 0, body)
            self.add_inlines(function, function.inlines, scope)
            self.close_scope(scope)
        for address, size in function.cold:
            cold_section, cold_offset = self.locate(address)
            body = struct.pack("<I4xIIHH", size, cold_offset, offset, cold_section, section)
            self.close_scope(self.open_scope(S_SEPCODE, 0, body))

    def add_trampoline(self, address: int, target: int) -> None:
        (section, offset), (to_section, to_offset) = self.locate(address), self.locate(target)
        body = struct.pack("<HHIIHH", 0, 5, offset, to_offset, section, to_section)
        self.symbols += record(S_TRAMPOLINE, body)

    def line_table(self, start: int, size: int, lines: Sequence[Line]) -> bytes:
        by_file: dict[str, list[bytes]] = {}
        for line in lines:
            if start <= line.address < start + size:
                row = words([line.address - start, 0x80000000 | line.number])
                by_file.setdefault(line.file, []).append(row)
        section, offset = self.locate(start)
        body = struct.pack("<IHHI", offset, section, self.pdb.has_columns, size)
        for path, rows in by_file.items():
            block = b"".join(rows) + self.pdb.has_columns * len(rows) * struct.pack("<HH", 5, 9)
            body += words([self.file_id(path), len(rows), 12 + len(block)]) + block
        return subsection(DEBUG_S_LINES, body) if by_file else b""

    def checksums(self) -> bytes:
        body = b""
        for path in self.files:
            body += words([len(self.paths), 0])
            self.paths += _text(path)
        return subsection(DEBUG_S_FILECHKSMS, body) if body else b""

    def compiland(self, nth: int, compiland: Compiland) -> tuple[bytes, bytes]:
        """Its entry in the DBI stream, and its own stream."""
        self.symbols, self.files, self.inlinees = bytearray(words([4])), [], b""
        tables = []
        for function in compiland.functions:
            self.add_procedure(function)
            tables += [self.line_table(*piece, function.lines) for piece in function.pieces]
        for address, target in compiland.trampolines:
            self.add_trampoline(address, target)
        if self.inlinees:
            tables.append(subsection(DEBUG_S_INLINEELINES, words([0]) + self.inlinees))
        symbols = bytes(self.symbols) + compiland.raw_records
        lines = self.checksums() + b"".join(tables) + compiland.raw_lines
        stream = FIRST_COMPILAND_STREAM + nth
        entry = struct.pack("<34xHIII16x", stream, len(symbols), 0, len(lines))
        return _padded(entry + 2 * _text(f"unit{nth}.obj")), symbols + lines + words([0])

    def publics(self) -> tuple[bytes, bytes]:
        """The stream with the address map, whose hash table is left empty, and the records."""
        records, offsets = bytearray(), []
        for public in sorted(self.pdb.publics, key=lambda public: self.locate(public.address)):
            section, offset = self.locate(public.address)
            if public.is_live:
                offsets.append(len(records))
            body = struct.pack("<IIH", 2 if public.is_function else 0, offset, section)
            records += record(S_PUB32, body + _text(public.name))
        table = words([0xFFFFFFFF, 0xEFFE0000 + 19990810, 0, 0])
        thunks = self.pdb.thunk_targets
        header = words([len(table), 4 * len(offsets), len(thunks), 5, 1, 5, 0])
        return header + table + words(offsets) + words(thunks), bytes(records)

    def info(self) -> bytes:
        age = self.pdb.age if self.pdb.info_age is None else self.pdb.info_age
        names = _text("/names")
        # A hash table with two slots, of which the name's is in use, and then the feature VC140.
        table = words([1, 2, 1, 0b10, 0, 0, NAMES_STREAM, 0, 20140508])
        header = words([20000404, 0, age]) + self.pdb.guid.bytes_le
        return header + words([len(names)]) + names + table

    def contributions(self) -> bytes:
        return words([0xEFFE0000 + 19970605]) + b"".join(
            struct.pack(
                "<H2xIIIH10x", *self.locate(c.address), c.size, _flags(c.is_code), c.compiland
            )
            for c in self.pdb.contributions
        )

    def section_map(self) -> bytes:
        rows = [(0x10D if s.is_code else 0x109, s.size) for s in self.pdb.sections]
        rows.append((0x208, 0xFFFFFFFF))  # For absolute symbols.
        return struct.pack("<HH", len(rows), len(rows)) + b"".join(
            struct.pack("<H4xHHH4xI", flags, number, 0xFFFF, 0xFFFF, size)
            for number, (flags, size) in enumerate(rows, 1)
        )

    def extra_streams(self) -> dict[int, bytes]:
        """By their place in the DBI stream's list."""
        pdb, extras = self.pdb, {}
        if pdb.has_section_headers:
            extras[5] = _section_headers(pdb.final_sections or pdb.sections)
        if pdb.final_sections:
            extras[10] = _section_headers(pdb.sections)
        if pdb.omap:
            extras[3] = b"".join(map(words, pdb.omap))
            extras[4] = b"".join(map(words, sorted((old, new) for new, old in pdb.omap if old)))
        if pdb.unwind:
            extras[7], extras[8] = _unwind_streams(pdb.unwind)
        return extras

    def dbi(self, entries: Sequence[bytes], extra_numbers: dict[int, int]) -> bytes:
        files = struct.pack("<HH", len(entries), 0) + bytes(4 * len(entries))
        parts = [b"".join(entries), self.contributions(), self.section_map(), files]
        extras = struct.pack("<11H", *(extra_numbers.get(nth, NO_STREAM) for nth in range(11)))
        extras = extras if extra_numbers else b""  # As in the PDBs of precompiled .NET images.
        header = words([0xFFFFFFFF, 19990903, self.pdb.age])
        header += struct.pack("<6H", NO_STREAM, 0x8E00, PUBLICS_STREAM, 0, RECORDS_STREAM, 0)
        edit_names = _string_table(b"\0")
        header += words([*map(len, parts), 0, 0, len(extras), len(edit_names)])
        header += struct.pack("<2xH4x", self.pdb.machine)
        return header + b"".join(parts) + edit_names + extras

    def streams(self) -> list[bytes]:
        compilands = [self.compiland(*pair) for pair in enumerate(self.pdb.compilands)]
        extras = self.extra_streams()
        first_extra = FIRST_COMPILAND_STREAM + len(compilands)
        numbers = {place: first_extra + nth for nth, place in enumerate(extras)}
        return [
            b"",
            self.info(),
            _type_stream(self.types),
            self.dbi([entry for entry, _ in compilands], numbers),
            _type_stream(self.ids),
            _string_table(self.paths),
            *self.publics(),
            *(stream for _, stream in compilands),
            *extras.values(),
        ]
