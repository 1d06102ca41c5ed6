"""Folding `perf script` text, against FlameGraph's script, which $SYMD_STACKCOLLAPSE names."""

import os
from collections import Counter
from collections.abc import Iterator
from functools import partial

from bench.harness import Case, Context, Row, SkippedError, command_peer
from bench.inputs.perf_text import perf_text
from support.program import Result

MEGABYTES = 300


def check(expected: dict[str, int], result: Result) -> None:
    leaves: Counter[str] = Counter()
    for stack, weight in result.folded().items():
        leaves[stack.rpartition("::")[2]] += weight
    assert leaves == expected


def case(context: Context) -> Case:
    script = os.environ.get("SYMD_STACKCOLLAPSE")
    if not script:
        raise SkippedError("SYMD_STACKCOLLAPSE does not name FlameGraph's stackcollapse-perf.pl")
    text, leaves = perf_text(context.inputs, MEGABYTES)
    peer = command_peer(context, "stackcollapse-perf.pl", ["perl", script, text])
    return Case(["translate", "--format", "folded", text], partial(check, leaves), peer)


def rows(context: Context) -> Iterator[Row]:
    yield Row(f"text/perf-script-{MEGABYTES}MB/folded", partial(case, context))
