"""Compiled code, after the .NET runtime's manifest and PerfView's JScript parser."""

import struct
from dataclasses import dataclass
from typing import Literal
from uuid import UUID

from .fields import pointers, wide_string
from .headers import ManifestEvent, manifest_record
from .scenario import Process

RUNTIME = UUID("e13c0d23-ccbc-4e12-931b-d9cc2eee27e4")
RUNDOWN = UUID("a669021c-c450-4609-a035-5af59af4df18")
JSCRIPT = UUID("57277741-3638-4a4b-bdba-0ac6e45da56c")
DYNAMIC, JITTED, HELPER = 0x01, 0x08, 0x10

Moment = Literal["load", "unload", "opening", "closing"]
_METHODS = {
    "load": (RUNTIME, 143),
    "unload": (RUNTIME, 144),
    "opening": (RUNDOWN, 143),
    "closing": (RUNDOWN, 144),
}
_MODULES = {
    "load": (RUNTIME, 152),
    "unload": (RUNTIME, 153),
    "opening": (RUNDOWN, 153),
    "closing": (RUNDOWN, 154),
}


def log(process: Process, event: ManifestEvent, pointer_size: int = 8) -> None:
    trace = process.trace
    origin = trace.origin(process.pid, 1)._replace(pointer_size=pointer_size)
    trace.add(manifest_record(event, origin))
    trace.wait()


def assembly(process: Process, moment: Moment, name: str, module: int = 1) -> None:
    payload = struct.pack("<QQII", module, 0, 0, 0) + wide_string(f"C:\\App\\{name}")
    log(process, ManifestEvent(*_MODULES[moment], 1, payload + wide_string("") + bytes(2)))


@dataclass(frozen=True)
class Method:
    process: Process
    name: str
    start: int
    size: int = 0x100
    type: str = "App.World"
    module: int = 1
    flags: int = JITTED

    def log(
        self, moment: Moment, *, verbose: bool = True, version: int = 1, pointer_size: int = 8
    ) -> "Method":
        provider, code = _METHODS[moment]
        payload = struct.pack(
            "<QQQIII", 0x5000, self.module, self.start, self.size, 0x0600_0012, self.flags
        )
        if verbose:
            payload += b"".join(map(wide_string, (self.type, self.name, "void  (int32)")))
        payload += bytes(2 * (version >= 1) + 8 * (version >= 2))
        event = ManifestEvent(provider, code if verbose else code - 2, version, payload)
        log(self.process, event, pointer_size)
        return self


def script(process: Process, number: int, url: str, pointer_size: int = 8) -> None:
    payload = struct.pack("<Q", number) + pointers(pointer_size, 0xC0) + bytes(4) + wide_string(url)
    log(process, ManifestEvent(JSCRIPT, 41, 0, payload), pointer_size)


def script_function(
    process: Process, number: int, name: str, start: int, pointer_size: int = 8
) -> None:
    payload = pointers(pointer_size, 0xC0, start)
    payload += struct.pack("<QIHHQII", 0x100, 0, 0, 0, number, 10, 1) + wide_string(name)
    log(process, ManifestEvent(JSCRIPT, 9, 0, payload), pointer_size)
