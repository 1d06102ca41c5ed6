"""Writes Windows event trace logs (.etl).

| Module | Knows |
|---|---|
| `scenario` | processes, threads, images and samples over time; most tests need only this |
| `kernel`, `identity` | the payload of each event |
| `headers` | the headers that frame a payload as a record |
| `log` | buffers, clocks and the log header |
| `xpress` | buffer compression |

Layouts follow phnt's ntwmi.h, PerfView's TraceEvent parsers and [MS-XCA], never symd's reader.
"""

from .headers import KernelHeader
from .identity import Module
from .kernel import Phase
from .log import Clock, Session
from .scenario import Image, Process, Thread, Trace

__all__ = [
    "Clock",
    "Image",
    "KernelHeader",
    "Module",
    "Phase",
    "Process",
    "Session",
    "Thread",
    "Trace",
]
