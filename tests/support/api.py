"""Speaks both encodings of /v1/resolve and /v1/fold, as docs/http.md describes them."""

import json
import struct
from collections.abc import Mapping, Sequence
from contextlib import closing
from http.client import HTTPConnection
from typing import Any

from support.etl import Module

Json = dict[str, Any]

STATUSES = [
    "found",
    "pending",
    "not_found",
    "denied",
    "unreachable",
    "malformed",
    "mismatched",
    "unsupported",
    "over_limit",
    "no_identity",
]
QUALITIES = ["no_symbol", "export", "public", "function", "lines"]
NO_MODULE = 0xFFFF_FFFF


def send(
    url: str,
    body: bytes,
    request: str = "POST /v1/resolve",
    headers: Mapping[str, str] | None = None,
) -> tuple[int, bytes]:
    method, path = request.split()
    with closing(HTTPConnection(url.removeprefix("http://"), timeout=90)) as connection:
        connection.request(method, path, body, dict(headers or {}))
        response = connection.getresponse()
        return response.status, response.read()


def identity(module: Module, **fields: Any) -> Json:
    names = {"debug_file": module.pdb_name, "debug_id": module.debug_id, "code_file": module.name}
    return names | fields


def post_json(url: str, endpoint: str, request: Json) -> Json:
    code, body = send(url, json.dumps(request).encode(), f"POST /v1/{endpoint}")
    assert code == 200, body
    return dict(json.loads(body))


def post_binary(url: str, endpoint: str, request: Json) -> Json:
    """Takes and gives the shapes of JSON, so that the two encodings can be compared."""
    encode = encode_fold if endpoint == "fold" else encode_resolve
    code, body = send(url, encode(request), f"POST /v1/{endpoint}")
    assert code == 200, body
    return _decode(_Reader(body), request, is_fold=endpoint == "fold")


def _texts(*items: str) -> bytes:
    return "".join(f"{item}\0" for item in items).encode()


def _add_array(body: bytearray, count: int, items: bytes) -> None:
    body += struct.pack("<I", count)
    body += bytes(-len(body) % 8) + items


def encode_resolve(request: Json) -> bytes:
    wait_ms = int(request.get("deadline", 30) * 1000)
    body = bytearray(b"SYMQ" + struct.pack("<IIIQ", 1, 0, wait_ms, 7) + _texts(*[""] * 9))
    body += struct.pack("<I", len(request["modules"]))
    for module in request["modules"]:
        keys = ("debug_file", "debug_id", "code_file", "code_id")
        body += _texts(*(module.get(key, "") for key in keys)) + struct.pack("<BQI", 0, 0, 0)
        addresses = module.get("addresses", [])
        _add_array(body, len(addresses), struct.pack(f"<{len(addresses)}Q", *addresses))
    return bytes(body)


def encode_fold(request: Json) -> bytes:
    flags = request.get("inlines", True) | request.get("lines", False) << 1
    flags |= request.get("keep_offsets", False) << 2
    labels: dict[str, int] = {}

    def encode_frame(frame: str | Sequence[Any]) -> bytes:
        if isinstance(frame, str):
            return struct.pack("<QII", labels.setdefault(frame, len(labels)), 0, 2)
        module = NO_MODULE if frame[0] is None else frame[0]
        return struct.pack("<QII", frame[1], module, len(frame) - 2)

    stacks = [struct.pack("<QQ", s.get("weight", 1), len(s["frames"])) for s in request["stacks"]]
    frames = [encode_frame(frame) for stack in request["stacks"] for frame in stack["frames"]]
    kernel = bytes(module.get("kernel", False) for module in request["modules"])
    modules = encode_resolve(request)
    body = bytearray(b"SYMF" + struct.pack("<II", 1, flags))
    _add_array(body, len(modules), modules)
    _add_array(body, len(kernel), kernel)
    body += struct.pack("<I", len(labels)) + _texts(*labels)
    _add_array(body, len(stacks), b"".join(stacks))
    _add_array(body, len(frames), b"".join(frames))
    return bytes(body)


class _Reader:
    def __init__(self, body: bytes) -> None:
        self.body, self.at = body, 0

    def take(self, size: int) -> bytes:
        self.at += size
        return self.body[self.at - size : self.at]

    def u32(self) -> int:
        return int.from_bytes(self.take(4), "little")

    def text(self) -> str:
        return self.take(self.body.index(0, self.at) + 1 - self.at)[:-1].decode()

    def texts(self) -> list[str]:
        return [self.text() for _ in range(self.u32())]

    def raw_array(self, item_size: int) -> bytes:
        count = self.u32()
        self.take(-self.at % 8)
        return self.take(count * item_size)

    def array(self, item: str) -> list[tuple[int, ...]]:
        return list(struct.iter_unpack(item, self.raw_array(struct.calcsize(item))))


def _decode_module(reader: _Reader, asked: Json) -> Json:
    status, shortfall = (STATUSES[number] for number in reader.take(19)[:2])
    detail = reader.text()
    answers, frames = reader.array("<4I"), reader.array("<4I")
    aliases = [alias for (alias,) in reader.array("<I")]
    ends = [0] + [end for (end,) in reader.array("<I")]
    text = reader.raw_array(1)

    def string(number: int) -> str | None:
        return text[ends[number - 1] : ends[number] - 1].decode() if number else None

    def chain(number: int) -> list[Json]:
        if not number:
            return []
        function, file, line, caller = frames[number - 1]
        outer = chain(caller)
        frame = {"function": string(function), "file": string(file), "line": line or None}
        return [{"depth": len(outer), **frame}, *outer]

    def answer(nth: int, address: int) -> Json:
        frame, offset, alias, quality = answers[nth] if answers else (0, 0, 0, 0)
        others = aliases[alias - 1 : aliases.index(0, alias - 1)] if alias else []
        return {
            "address": hex(address),
            "quality": QUALITIES[quality] if answers else status,
            "offset": hex(offset) if frame else None,
            "frames": chain(frame),
            "aliases": [string(other) for other in others],
        }

    module: Json = {"debug_file": asked.get("debug_file", ""), "status": status, "detail": detail}
    if shortfall != "found":
        module["shortfall"] = shortfall
    if "addresses" in asked:
        module["answers"] = [answer(*item) for item in enumerate(asked["addresses"])]
    return module


def _decode(reader: _Reader, request: Json, is_fold: bool) -> Json:
    assert reader.take(8) == b"SYMR\1\0\0\0"
    reply: Json = {"warnings": reader.texts()}
    assert reader.u32() == len(request["modules"])
    reply["modules"] = [_decode_module(reader, asked) for asked in request["modules"]]
    if is_fold:
        labels, stacks, frames = reader.texts(), reader.array("<QQ"), iter(reader.array("<I"))
        reply["stacks"] = [
            {"weight": weight, "frames": [labels[next(frames)[0]] for _ in range(depth)]}
            for weight, depth in stacks
        ]
    assert reader.at == len(reader.body)
    return reply
