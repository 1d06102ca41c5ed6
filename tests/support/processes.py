"""What /proc says of the processes that a test or a benchmark started."""

import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Self

from support.daemon import daemon_pid
from support.program import Program

WATCH_PERIOD = 0.002


def cpu_seconds(pid: int) -> float:
    """Includes the children that have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def peak_mib(pid: int) -> float:
    """The most that was resident, mapped files included. 0 once the process has ended."""
    with suppress(OSError, IndexError):
        status = Path(f"/proc/{pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024
    return 0


def family(pid: int) -> Iterator[int]:
    yield pid
    with suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            for child in (task / "children").read_text().split():
                yield from family(int(child))


def running_daemon(symd: Program) -> int | None:
    with suppress(FileNotFoundError, AssertionError):
        return daemon_pid(symd)
    return None


def daemon_cpu_seconds(symd: Program) -> float:
    pid = running_daemon(symd)
    return cpu_seconds(pid) if pid else 0


class DaemonWatch:
    """Finds the highest sum of the peaks of a daemon and of the workers that run at one time."""

    def __init__(self, symd: Program) -> None:
        self.peak_mib = 0.0
        self._symd = symd
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch)

    def _look(self) -> None:
        if pid := running_daemon(self._symd):
            self.peak_mib = max(self.peak_mib, sum(map(peak_mib, family(pid))))

    def _watch(self) -> None:
        while not self._done.wait(WATCH_PERIOD):
            self._look()
        self._look()

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()
