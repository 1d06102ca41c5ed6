"""Times a command beside its peer."""

import os
import resource
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Literal, NamedTuple

from support.processes import DaemonWatch, daemon_cpu_seconds
from support.program import Argument, Program, Result

TIMEOUT = 1800.0
TIMED_OUT = 124  # The exit status of timeout(1).
PEER_BUDGET = 5.0  # Seconds. A peer that has run this long is not run again on the same work.


class SkippedError(Exception):
    """A row lacks its peer or its input."""


@dataclass(frozen=True)
class Context:
    inputs: Path  # For generated inputs, which are kept between runs.
    corpus: Path | None
    symd: Program
    servers: ExitStack  # Closed when all rows have run.


class Cost(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    peak_mib: float
    was_cut_short: bool = False


@dataclass
class Peer:
    """Rows that share a peer share its runs."""

    name: str
    run: Callable[[], Cost]
    costs: list[Cost] = field(default_factory=list)

    def run_within_budget(self) -> None:
        if sum(cost.wall_seconds for cost in self.costs) < PEER_BUDGET:
            self.costs.append(self.run())


Measure = Literal["time", "memory", "memory in all"]  # The last includes daemon and workers.


@dataclass(frozen=True)
class Case:
    arguments: Sequence[Argument]  # To symd.
    check: Callable[[Result], None]  # Raises AssertionError on a wrong answer.
    peer: Peer
    compare: Sequence[Measure] = ("time",)
    stdin: Path = Path(os.devnull)
    is_cold: bool = False  # Each run starts with an empty cache and no daemon.


class Row(NamedTuple):
    """`prepare` makes the inputs, so it is called only if the row is chosen."""

    name: str
    prepare: Callable[[], Case]


class Outcome(NamedTuple):
    """Medians. The peak of the daemon and its workers is 0 if no daemon was needed."""

    own: Cost
    peer: Cost
    daemon_peak_mib: float


def measure(
    symd: Program,
    command: Sequence[Argument],
    stdin: Path = Path(os.devnull),
    limit: float | None = None,
) -> Cost:
    """GNU time gives the peak: a child of this process would start with this process's peak."""
    with NamedTemporaryFile("r") as peak_kib, stdin.open("rb") as source:
        timed = ["/usr/bin/time", "-q", "-f", "%M", "-o", peak_kib.name]
        timed += ["timeout", str(limit)] if limit else []
        before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        # With a pipe to wait on, the end is noticed at once rather than by polling.
        done = subprocess.run(
            [*timed, *map(str, command)],
            env=symd.environment(),
            stdin=source,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            timeout=TIMEOUT,
        )
        wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
        was_cut_short = limit is not None and done.returncode == TIMED_OUT
        assert done.returncode == 0 or was_cut_short, done.stderr.decode()
        cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        return Cost(wall, cpu, int(peak_kib.read()) / 1024, was_cut_short)


def command_peer(context: Context, name: str, command: Sequence[Argument]) -> Peer:
    return Peer(name, partial(measure, context.symd, command))


def empty_cache(symd: Program) -> None:
    symd.run("stop", check=False)
    shutil.rmtree(symd.cache_dir, ignore_errors=True)


def measure_symd(symd: Program, arguments: Sequence[Argument], stdin: Path, is_cold: bool) -> Cost:
    """Processor time includes that of the daemon and its workers."""
    if is_cold:
        empty_cache(symd)
    before = daemon_cpu_seconds(symd)
    cost = measure(symd, [symd.path, *arguments], stdin)
    return cost._replace(cpu_seconds=cost.cpu_seconds + daemon_cpu_seconds(symd) - before)


def median(costs: Sequence[Cost]) -> Cost:
    wall, cpu, peak, cut_short = zip(*costs, strict=True)
    middle = statistics.median
    return Cost(middle(wall), middle(cpu), middle(peak), any(cut_short))


def run_case(symd: Program, case: Case, runs: int) -> Outcome:
    """Checks the answer, which warms the cache, then runs the two sides in turn."""
    stdin = case.stdin.read_bytes()
    case.check(symd.run(*case.arguments, stdin=stdin, timeout=TIMEOUT))
    run_own = partial(measure_symd, symd, case.arguments, case.stdin, case.is_cold)

    # Watching takes processor time, so this run is not timed. Its daemon is a new one.
    symd.run("stop", check=False)
    with DaemonWatch(symd) as watch:
        run_own()
    own = []
    for _ in range(runs):
        own.append(run_own())
        case.peer.run_within_budget()
    return Outcome(median(own), median(case.peer.costs), watch.peak_mib)
