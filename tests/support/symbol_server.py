"""A symbol store on loopback that logs its requests and misbehaves on demand.

with SymbolServer() as server:
    server.publish(module.store_path, pdb.to_bytes())
    server.behave(status(503))  # For every file, or for one with `key=`.
    ...  # Run symd with srv*{server.url} as its symbol path.
    assert server.keys == [module.store_path]
"""

import re
import ssl
import subprocess
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlsplit

PREFIX = "/symbols"
PLAIN_KEY = re.compile(r"([^/]+)/([0-9A-F]{32}|[0-9A-F]{8})[0-9a-f]{1,8}/\1")
LONGEST_STALL = 120.0  # Seconds. Closing the server ends every stall sooner.


@dataclass(frozen=True)
class Request:
    target: str  # As it was sent.
    headers: Mapping[str, str]  # With names in lower case.

    @property
    def key(self) -> str:
        """NAME/ID/FILE."""
        return unquote(urlsplit(self.target).path).removeprefix(f"{PREFIX}/")


@dataclass(frozen=True)
class Certificate:
    """A self-signed certificate for 127.0.0.1. A client trusts it by naming `file` as its CA."""

    file: Path
    key: Path

    @classmethod
    def create(cls, folder: Path, name: str = "127.0.0.1") -> Self:
        file, key = folder / "certificate.pem", folder / "key.pem"
        command = "openssl req -x509 -days 2 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        subject = f"-subj /CN={name} -addext subjectAltName=IP:127.0.0.1"
        arguments = [*command.split(), *subject.split(), "-out", str(file), "-keyout", str(key)]
        subprocess.run(arguments, check=True, capture_output=True)
        return cls(file, key)


class Exchange(BaseHTTPRequestHandler):
    """A request that is being answered, as a behaviour sees it."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = LONGEST_STALL
    server: "SymbolServer"
    key: str
    file: bytes | None  # What is published under the key.

    def handle(self) -> None:
        with suppress(OSError):  # Clients hang up, and refuse certificates.
            super().handle()

    def do_GET(self) -> None:
        request = Request(self.path, {name.lower(): text for name, text in self.headers.items()})
        self.key = request.key
        self.file, behaviour = self.server.admit(request)
        behaviour(self)

    def log_message(self, format: str, *args: object) -> None:
        pass

    def begin(self, code: int, length: int, headers: Mapping[str, str] | None = None) -> None:
        self.send_response(code)
        for name, text in {"Content-Length": str(length), **(headers or {})}.items():
            self.send_header(name, text)
        self.end_headers()

    def reply(self, code: int, body: bytes, headers: Mapping[str, str] | None = None) -> None:
        self.begin(code, len(body), headers)
        self.wfile.write(body)

    def pause(self, seconds: float) -> None:
        if self.server.closing.wait(seconds):
            raise ConnectionAbortedError


Behaviour = Callable[[Exchange], None]


def healthy(exchange: Exchange) -> None:
    if exchange.file is None:
        exchange.reply(404, b"<html>Not found</html>")
    else:
        exchange.reply(200, exchange.file)


def silent(exchange: Exchange) -> None:
    """Takes the request and never answers."""
    exchange.pause(LONGEST_STALL)
    exchange.close_connection = True


def slow(seconds: float) -> Behaviour:
    """Answers well, but late."""

    def behave(exchange: Exchange) -> None:
        exchange.pause(seconds)
        healthy(exchange)

    return behave


def drip(size: int, interval: float) -> Behaviour:
    """Sends the file `size` bytes at a time."""

    def behave(exchange: Exchange) -> None:
        file = exchange.file or b""
        exchange.begin(200, len(file))
        for start in range(0, len(file), size):
            exchange.wfile.write(file[start : start + size])
            exchange.pause(interval)

    return behave


def _send_half(exchange: Exchange) -> None:
    file = exchange.file or b""
    exchange.begin(200, len(file))
    exchange.wfile.write(file[: len(file) // 2])
    exchange.close_connection = True


def cut_short(exchange: Exchange) -> None:
    """Promises the whole file, sends half and hangs up."""
    _send_half(exchange)


def stalls_midway(exchange: Exchange) -> None:
    """Promises the whole file, sends half and falls silent."""
    _send_half(exchange)
    silent(exchange)


def status(code: int, headers: Mapping[str, str] | None = None) -> Behaviour:
    return lambda exchange: exchange.reply(code, b"<html>No file</html>", headers)


def redirect(url: str) -> Behaviour:
    """Points to the same key in the store at `url`."""
    return lambda exchange: exchange.reply(302, b"", {"Location": f"{url}/{exchange.key}"})


def in_turn(*behaviours: Behaviour) -> Behaviour:
    """Answers each request with the next behaviour, and all the rest with the last."""
    turns = count()
    return lambda exchange: behaviours[min(next(turns), len(behaviours) - 1)](exchange)


def bucket(files: Mapping[str, bytes], otherwise: Behaviour = healthy) -> Behaviour:
    """Serves `files` under keys that must match in letter case."""

    def behave(exchange: Exchange) -> None:
        if exchange.key in files:
            exchange.reply(200, files[exchange.key])
        else:
            otherwise(exchange)

    return behave


def in_pieces(size: int, tag: str = '"1"', stalls: bool = False) -> Behaviour:
    """Honours Range and If-Range, but hangs up or stalls after `size` bytes of each reply."""

    def behave(exchange: Exchange) -> None:
        file, start, headers = exchange.file or b"", 0, {"ETag": tag}
        if exchange.headers["If-Range"] == tag:
            start = int(exchange.headers["Range"].removeprefix("bytes=").removesuffix("-"))
            headers["Content-Range"] = f"bytes {start}-{len(file) - 1}/{len(file)}"
        exchange.begin(206 if start else 200, len(file) - start, headers)
        exchange.wfile.write(file[start : start + size])
        exchange.close_connection = True
        if stalls:
            silent(exchange)

    return behave


class Gate:
    """A behaviour that holds every answer back until `release` is called."""

    def __init__(self) -> None:
        self._released = threading.Event()

    def release(self) -> None:
        self._released.set()

    def __call__(self, exchange: Exchange) -> None:
        while not self._released.wait(0.05):
            exchange.pause(0)
        healthy(exchange)


class SymbolServer(ThreadingHTTPServer):
    """Serves inside a `with` block: over TLS if given a certificate. Keys match in any case."""

    request_queue_size = 256

    def __init__(self, certificate: Certificate | None = None) -> None:
        super().__init__(("127.0.0.1", 0), Exchange)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate.file, certificate.key)
            self.socket = context.wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}{PREFIX}"
        self._trust = {"SSL_CERT_FILE": str(certificate.file)} if certificate else {}
        self.requests: list[Request] = []
        self.closing = threading.Event()
        self._files: dict[str, bytes] = {}
        self._behaviours: dict[str, Behaviour] = {"": healthy}
        self._arrived = threading.Condition()

    def environment(self) -> dict[str, str]:
        """What makes it a program's whole symbol path."""
        return {"_NT_SYMBOL_PATH": f"srv*{self.url}", **self._trust}

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()

    def publish(self, key: str, file: bytes) -> None:
        self._files[key.lower()] = file

    def behave(self, behaviour: Behaviour, key: str = "") -> None:
        """Sets how one key is answered or, without `key`, all that have no behaviour yet."""
        self._behaviours[key.lower()] = behaviour

    @property
    def keys(self) -> list[str]:
        """What has been asked for, in order of arrival."""
        return [request.key for request in self.requests]

    @property
    def plain_keys(self) -> list[str]:
        """The same without the other spellings, which follow a miss."""
        return [key for key in self.keys if PLAIN_KEY.fullmatch(key)]

    def wait_for_requests(self, count: int, timeout: float = 30) -> None:
        with self._arrived:
            if not self._arrived.wait_for(lambda: len(self.requests) >= count, timeout):
                raise TimeoutError(f"{len(self.requests)} of {count} requests came")

    def admit(self, request: Request) -> tuple[bytes | None, Behaviour]:
        """Logs a request. What is changed once it is in the log does not alter its answer."""
        key = request.key.lower()
        with self._arrived:
            self.requests.append(request)
            self._arrived.notify_all()
            return self._files.get(key), self._behaviours.get(key, self._behaviours[""])
