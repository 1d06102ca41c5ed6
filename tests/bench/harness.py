"""Times a command beside its peer."""

import resource
import socket
import statistics
import struct
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Literal, NamedTuple

from support.program import Argument, Program, Result

TIMEOUT = 1800.0


@dataclass(frozen=True)
class Context:
    inputs: Path  # For generated inputs, which are kept between runs.
    corpus: Path | None


@dataclass(frozen=True)
class Case:
    arguments: Sequence[Argument]  # To symd.
    check: Callable[[Result], None]  # Raises AssertionError on a wrong answer.
    peer_name: str
    peer_command: Sequence[Argument]
    compare: Literal["time", "memory"] = "time"


class Row(NamedTuple):
    """`prepare` makes the inputs, so it is called only if the row is chosen."""

    name: str
    prepare: Callable[[], Case]


class Cost(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    peak_mib: float


class Outcome(NamedTuple):
    """Medians. The daemon's peak is over all the runs, and None if no daemon was needed."""

    own: Cost
    peer: Cost
    daemon_peak_mib: float | None


def measure(symd: Program, command: Sequence[Argument]) -> Cost:
    """GNU time gives the peak: a child of this process would start with this process's peak."""
    with NamedTemporaryFile("r") as peak_kib:
        timed = ["/usr/bin/time", "-f", "%M", "-o", peak_kib.name, *map(str, command)]
        before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        # With a pipe to wait on, the end is noticed at once rather than by polling.
        done = subprocess.run(
            timed,
            env=symd.environment(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            timeout=TIMEOUT,
        )
        wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
        assert done.returncode == 0, done.stderr.decode()
        cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        return Cost(wall, cpu, int(peak_kib.read()) / 1024)


def daemon_peak_mib(symd: Program) -> float | None:
    """Finds the daemon as the owner of the socket in the benchmark's own cache folder."""
    for path in filter(Path.is_socket, symd.cache_dir.glob("daemon-*/*")):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(path))
            credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        status = Path(f"/proc/{struct.unpack('3i', credentials)[0]}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024
    return None


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(*(statistics.median(column) for column in zip(*costs, strict=True)))


def run_case(symd: Program, case: Case, runs: int) -> Outcome:
    """Checks the answer, which warms the cache, then runs the two sides in turn."""
    case.check(symd.run(*case.arguments, timeout=TIMEOUT))
    symd.run("stop", check=False)  # So that the daemon's peak is that of this case alone.
    sides = [symd.path, *case.arguments], case.peer_command
    pairs = [[measure(symd, command) for command in sides] for _ in range(1 + runs)]
    own, peer = zip(*pairs[1:], strict=True)
    return Outcome(median(own), median(peer), daemon_peak_mib(symd))
