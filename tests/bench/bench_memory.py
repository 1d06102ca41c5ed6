"""Memory follows the distinct stacks, not the events: one trace against ten rounds of itself."""

from collections.abc import Iterator
from functools import partial

from bench.answers import Answer
from bench.harness import Case, Context, Row, command_peer
from bench.inputs.busy_trace import busy_trace
from support.program import Argument, program_path

MEGABYTES = 50


def ten_times_the_events(context: Context) -> Case:
    once = busy_trace(context.inputs, MEGABYTES)
    long = busy_trace(context.inputs, MEGABYTES, rounds=10)
    answer = Answer(long.samples, sum(long.leaves.values()), long.leaves)
    command: list[Argument] = ["translate", "--format", "json", "--symbol-path", once.store]
    peer = command_peer(context, "a tenth", [program_path(), *command, once.path])
    return Case([*command, long.path], partial(answer.check, "json"), peer, ["memory"])


def rows(context: Context) -> Iterator[Row]:
    yield Row("memory/ten-times-the-events", partial(ten_times_the_events, context))
