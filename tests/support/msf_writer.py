"""Writes the container that holds a PDB's numbered streams."""

import io
import struct
from collections.abc import Sequence
from typing import BinaryIO

SIGNATURE = b"Microsoft C/C++ MSF 7.00\r\n\x1aDS\0\0\0"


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
