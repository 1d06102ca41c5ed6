"""Calls into the graphics kernel and the driver, after DxgKrnl's manifest. Times are in ms.

    render = Caller(gpu, pid=100, tid=7)
    render.call(Function.PRESENT, 1, 5)
    render.call(Function.DDI_PRESENT, 2, 4)

Calls nest by their times, and may be given in any order.
"""

import struct
from dataclasses import dataclass
from enum import IntEnum

from .gpu import Gpu


class Function(IntEnum):
    CREATE_ALLOCATION = 2003
    LOCK = 2011
    PRESENT = 2020
    WAIT_FOR_SYNC_OBJECT = 2043
    WAIT_FOR_IDLE = 2045
    SUBMIT_COMMAND = 2102
    DPC = 4013
    ISR = 4014
    DDI_CREATE_ALLOCATION = 5002
    DDI_RENDER = 5030
    DDI_PRESENT = 5031
    DDI_NOTIFY_DPC = 5043
    DDI_CALIBRATE_GPU_CLOCK = 5056


@dataclass
class Caller:
    gpu: Gpu
    pid: int
    tid: int

    def _log(self, code: int, number: int, at: float | None) -> None:
        if at is not None:
            self.gpu.log(code, 0, struct.pack("<I", number), at, self.pid, self.tid)

    def call(self, function: int, start: float | None, stop: float | None) -> None:
        """A time of None leaves that event out."""
        self._log(105, function, start)
        self._log(106, function, stop)

    def block(self, at: float, reason: int) -> None:
        self._log(103, reason, at)
