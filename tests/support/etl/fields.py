"""The field types of payloads that `struct` lacks."""

import struct


def pointers(pointer_size: int, *values: int) -> bytes:
    return struct.pack(f"<{len(values)}{'I' if pointer_size == 4 else 'Q'}", *values)


def wide_string(text: str) -> bytes:
    """UTF-16 with a terminator. Lone surrogates are kept, as Windows keeps them."""
    return text.encode("utf-16-le", "surrogatepass") + bytes(2)


def narrow_string(text: str) -> bytes:
    """UTF-8 with a terminator. U+DC80 to U+DCFF stand for the raw bytes 0x80 to 0xFF."""
    return text.encode("utf-8", "surrogateescape") + bytes(1)
