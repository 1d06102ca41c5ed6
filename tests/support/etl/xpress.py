"""The "plain LZ77" compression of [MS-XCA] section 2.3, which ETW applies to each buffer."""

import struct

WINDOW = 8192
MIN_MATCH = 3


class Encoder:
    """Builds a stream from literals and matches."""

    def __init__(self) -> None:
        self._out = bytearray(4)
        self._flags_at = 0
        self._flags: list[bool] = []
        self._half_used_at: int | None = None

    def literal(self, byte: int) -> None:
        self._out.append(byte)
        self._flag(False)

    def match(self, distance: int, length: int, *, wide: bool = False) -> None:
        """`wide` stores a long length in 32 bits even if it fits in 16."""
        extra = length - MIN_MATCH
        self._out += struct.pack("<H", (distance - 1) << 3 | min(extra, 7))
        if extra >= 7:
            self._nibble(min(extra - 7, 15))
        if extra >= 7 + 15:
            self._out.append(min(extra - 7 - 15, 255))
        if extra >= 7 + 15 + 255:
            fits = extra <= 0xFFFF and not wide
            self._out += struct.pack("<H", extra) if fits else struct.pack("<HI", 0, extra)
        self._flag(True)

    def finish(self) -> bytes:
        """The stream ends at a match flag that has no match after it."""
        self._flags += [True] * (32 - len(self._flags))
        self._store_flags()
        return bytes(self._out)

    def _nibble(self, value: int) -> None:
        if self._half_used_at is None:
            self._half_used_at = len(self._out)
            self._out.append(value)
        else:
            self._out[self._half_used_at] |= value << 4
            self._half_used_at = None

    def _flag(self, is_match: bool) -> None:
        self._flags.append(is_match)
        if len(self._flags) == 32:
            self._store_flags()
            self._flags = []
            self._flags_at = len(self._out)
            self._out += bytes(4)

    def _store_flags(self) -> None:
        word = sum(flag << (31 - place) for place, flag in enumerate(self._flags))
        struct.pack_into("<I", self._out, self._flags_at, word)


def compress(data: bytes, *, wide: bool = False) -> bytes:
    """Takes the latest match at each place. `wide` is as for `Encoder.match`."""
    encoder = Encoder()
    latest: dict[bytes, int] = {}
    at = 0
    while at < len(data):
        key = data[at : at + MIN_MATCH]
        source = latest.get(key)
        latest[key] = at
        if source is None or at - source > WINDOW:
            encoder.literal(data[at])
            at += 1
            continue
        length = MIN_MATCH
        while at + length < len(data) and data[source + length] == data[at + length]:
            length += 1
        encoder.match(at - source, length, wide=wide)
        at += length
    return encoder.finish()
