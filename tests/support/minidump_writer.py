"""Writes minidumps that hold a list of modules and little else."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

from support.etl import Module
from support.msf_writer import words

SYSTEM_INFO, MODULE_LIST = 7, 4
HEADER_SIZE = 32 + 2 * 12  # With a directory of two streams.


@dataclass(frozen=True)
class Loaded:
    path: str
    codeview: bytes = b""
    link_time: int = 0
    size: int = 0x1000

    @staticmethod
    def of(module: Module, codeview: bytes | None = None) -> "Loaded":
        assert module.guid
        rsds = b"RSDS" + module.guid.bytes_le + words([module.age]) + module.pdb_path.encode()
        record = rsds + b"\0" if codeview is None else codeview
        return Loaded(f"C:\\bin\\{module.name}", record, module.link_time, module.size)


def nb10(signature: int, age: int, path: str) -> bytes:
    return b"NB10" + words([0, signature, age]) + path.encode() + b"\0"


def elf_record(build_id: str) -> bytes:
    return b"LEpB" + bytes.fromhex(build_id)


def minidump(modules: Sequence[Loaded], *, padded: bool = False) -> bytes:
    data, listing = b"", words([len(modules), 0] if padded else [len(modules)])
    for nth, module in enumerate(modules):
        path = module.path.encode("utf-16-le")
        path_at = HEADER_SIZE + len(data)
        data += words([len(path)]) + path + b"\0\0"
        codeview = len(module.codeview), HEADER_SIZE + len(data) if module.codeview else 0
        data += module.codeview
        listing += struct.pack(
            "<QI4xII52xII24x", nth << 28, module.size, module.link_time, path_at, *codeview
        )
    header = struct.pack("<4sIII16x", b"MDMP", 0x1234A793, 2, 32)
    directory = words([SYSTEM_INFO, 0, 0, MODULE_LIST, len(listing), HEADER_SIZE + len(data)])
    return header + directory + data + listing
