"""Frames payloads as records: one function for each kind of event header."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple
from uuid import UUID

EVENT_MARKER = 0xC0  # TRACE_HEADER_FLAG | TRACE_HEADER_EVENT_TRACE
MESSAGE_MARKER = 0x90  # TRACE_HEADER_FLAG | TRACE_MESSAGE
NO_ID = 0xFFFFFFFF


class Origin(NamedTuple):
    """Who logged an event, and when. The pointer size belongs to the event, not to the file."""

    time: int
    pid: int = NO_ID
    tid: int = NO_ID
    pointer_size: int = 8

    def kind(self, kind_32: int, kind_64: int) -> int:
        return kind_32 if self.pointer_size == 4 else kind_64


class KernelEvent(NamedTuple):
    group: int
    opcode: int
    version: int
    payload: bytes


class ClassicEvent(NamedTuple):
    guid: UUID
    type: int
    version: int
    payload: bytes


@dataclass(frozen=True)
class ManifestEvent:
    provider: UUID
    id: int
    version: int = 0
    payload: bytes = b""
    level: int = 4
    opcode: int = 0
    task: int = 0
    keywords: int = 0
    extended: Sequence[tuple[int, bytes]] = ()  # Each item's type and data.


class KernelHeader(Enum):
    """Each value is the header type of 32-bit events; that of 64-bit events is one more."""

    SYSTEM = 1
    COMPACT = 3
    PERFINFO = 16


def kernel_record(
    event: KernelEvent,
    origin: Origin,
    header: KernelHeader = KernelHeader.SYSTEM,
    counters: Sequence[int] = (),
    pebs_index: int | None = None,
) -> bytes:
    """Up to seven hardware `counters` and a PEBS index go between header and payload."""
    if header is KernelHeader.PERFINFO:
        body = struct.pack("<Q", origin.time)
    else:
        body = struct.pack("<IIQ", origin.tid, origin.pid, origin.time)
    if header is KernelHeader.SYSTEM:
        body += bytes(8)  # Kernel and user time.
    version = event.version | len(counters) << 8
    body += struct.pack(f"<{len(counters)}Q", *counters)
    if pebs_index is not None:
        version |= 0x8000
        body += struct.pack("<Q", pebs_index)
    body += event.payload
    marker = struct.pack("<HBB", version, origin.kind(header.value, header.value + 1), EVENT_MARKER)
    return marker + struct.pack("<HBB", 8 + len(body), event.opcode, event.group) + body


def _sized(kind: int, marker: int, body: bytes) -> bytes:
    return struct.pack("<HBB", 4 + len(body), kind, marker) + body


def _classic_fields(event: ClassicEvent, origin: Origin) -> bytes:
    ids = struct.pack("<BBHIIQ", event.type, 0, event.version, origin.tid, origin.pid, origin.time)
    return ids + event.guid.bytes_le + bytes(8)


def classic_record(event: ClassicEvent, origin: Origin) -> bytes:
    """EVENT_TRACE_HEADER."""
    return _sized(origin.kind(10, 20), EVENT_MARKER, _classic_fields(event, origin) + event.payload)


def instance_record(event: ClassicEvent, origin: Origin) -> bytes:
    """EVENT_INSTANCE_GUID_HEADER, for an instance that is its own parent."""
    instance = struct.pack("<II", 1, 1) + event.guid.bytes_le
    body = _classic_fields(event, origin) + instance + event.payload
    return _sized(origin.kind(11, 21), EVENT_MARKER, body)


def _extended_items(items: Sequence[tuple[int, bytes]]) -> bytes:
    out = b""
    for place, (item_type, data) in enumerate(items, 1):
        padded = data + bytes(-len(data) % 8)
        another_follows = place < len(items)
        out += struct.pack("<4H", 8 + len(padded), item_type, another_follows, len(data)) + padded
    return out


def manifest_record(event: ManifestEvent, origin: Origin) -> bytes:
    """EVENT_HEADER, as manifest and TraceLogging providers write it."""
    flags = 0x01 if event.extended else 0
    body = struct.pack("<HHIIQ", flags, 0, origin.tid, origin.pid, origin.time)
    body += event.provider.bytes_le
    body += struct.pack("<HBBBB", event.id, event.version, 0, event.level, event.opcode)
    body += struct.pack("<HQ", event.task, event.keywords)
    body += bytes(8 + 16)  # Processor time and activity id.
    body += _extended_items(event.extended) + event.payload
    return _sized(origin.kind(18, 19), EVENT_MARKER, body)


def wpp_record(
    guid: UUID, number: int, arguments: bytes, origin: Origin, *, timed: bool = True
) -> bytes:
    """MESSAGE_TRACE_HEADER, whose flags say which fields follow."""
    has_guid, has_time, has_ids = 0x02, 0x08, 0x20
    flags = has_guid | has_ids | (has_time if timed else 0) | origin.kind(0x40, 0x80)
    body = struct.pack("<HH", number, flags) + guid.bytes_le
    if timed:
        body += struct.pack("<Q", origin.time)
    return _sized(0, MESSAGE_MARKER, body + struct.pack("<II", origin.tid, origin.pid) + arguments)
