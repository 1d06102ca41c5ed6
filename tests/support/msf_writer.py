"""Writes the two containers, MSF and MSFZ, that hold a PDB's numbered streams."""

import io
import struct
import zlib
from collections.abc import Sequence
from typing import BinaryIO

SIGNATURE = b"Microsoft C/C++ MSF 7.00\r\n\x1aDS\0\0\0"
MSFZ_SIGNATURE = b"Microsoft MSFZ Container\r\n\x1aALD\0\0"
MSFZ_HEADER_SIZE = 80
ZSTD, DEFLATE = 1, 2


def words(values: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(values)}I", *values)


def write_msf(
    out: BinaryIO, streams: Sequence[bytes], page_size: int, gap: int = 0, scatter: bool = False
) -> None:
    """Leaves a hole of `gap` bytes after the header. `scatter` stores streams backwards."""
    next_page = 3 + gap // page_size

    def store(data: bytes) -> list[int]:
        nonlocal next_page
        pages: list[int] = []
        while len(pages) * page_size < len(data):
            if next_page % page_size not in (1, 2):  # These hold the maps of free pages.
                pages.append(next_page)
            next_page += 1
        if scatter:
            pages.reverse()
        for nth, page in enumerate(pages):
            out.seek(page * page_size)
            out.write(data[nth * page_size : (nth + 1) * page_size].ljust(page_size, b"\0"))
        return pages

    directory = words([len(streams), *map(len, streams)])
    directory += b"".join(words(store(stream)) for stream in streams)
    list_pages = store(words(store(directory)))
    out.seek(0)
    out.write(SIGNATURE + words([page_size, 1, next_page, len(directory), 0, *list_pages]))


def msf_bytes(streams: Sequence[bytes], page_size: int, scatter: bool = False) -> bytes:
    out = io.BytesIO()
    write_msf(out, streams, page_size, scatter=scatter)
    return out.getvalue()


def _compress(data: bytes, method: int) -> bytes:
    if method == DEFLATE:
        return zlib.compress(data, wbits=-15)
    # A zstd frame of one raw block, since the standard library has no compressor.
    header = struct.pack("<IBI", 0xFD2FB528, 0xA0, len(data))
    return header + (len(data) << 3 | 1).to_bytes(3, "little") + data


def msfz_bytes(streams: Sequence[bytes], method: int = ZSTD, chunk_size: int = 100) -> bytes:
    """Each stream's first bytes are a plain fragment. The rest may span compressed chunks."""
    body, expanded, directory = bytearray(), bytearray(), bytearray()
    for stream in streams:
        plain, rest = stream[:10], stream[10:]
        if plain:
            directory += struct.pack("<IQ", len(plain), MSFZ_HEADER_SIZE + len(body))
            body += plain
        if rest:
            chunk, offset = divmod(len(expanded), chunk_size)
            directory += words([len(rest), offset, 1 << 31 | chunk])
            expanded += rest
        directory += words([0])

    table = bytearray()
    for start in range(0, len(expanded), chunk_size):
        data = bytes(expanded[start : start + chunk_size])
        packed = _compress(data, method)
        table += struct.pack("<QIII", MSFZ_HEADER_SIZE + len(body), method, len(packed), len(data))
        body += packed

    packed = _compress(bytes(directory), method)
    directory_offset = MSFZ_HEADER_SIZE + len(body)
    header = MSFZ_SIGNATURE + struct.pack(
        "<3Q", 0, directory_offset, directory_offset + len(packed)
    )
    header += words(
        [len(streams), method, len(packed), len(directory), len(table) // 20, len(table)]
    )
    return header + body + packed + table
