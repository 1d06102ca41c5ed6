"""The whole report on a game that submits a million GPU packets, against md5sum."""

from array import array
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench.harness import Case, Context, Row, command_peer
from support.etl import Session, log
from support.etl.simulation import Frame, Simulation
from support.program import Result

USUAL = Frame(packets=20)
SLOW = [replace(USUAL, gpu=80), replace(USUAL, disk=40), replace(USUAL, driver=40)]
FRAMES, ROUNDS = 500, 100
SESSION = Session(buffer_size=65536)


def write_trace(path: Path) -> None:
    game = Simulation(session=SESSION)
    trace = game.trace
    first = len(trace.records)
    for frame in SLOW:
        game.play(USUAL, 100)
        game.play(frame)
    game.play(USUAL, FRAMES - len(game.presents))
    game.finish()
    start, end, length_ms = trace.records[0].time, trace.now, trace.elapsed_ms
    opening = log.event_buffers(SESSION, trace.records[: first - 1])
    one_round = log.event_buffers(SESSION, trace.records[first - 1 :])
    # Framing each event anew would take minutes, so later rounds are the first with other times.
    words = array("Q", b"".join(one_round))
    times = [place for place, word in enumerate(words) if start <= word <= end]
    period = SESSION.ticks(length_ms)
    with path.open("wb") as out:
        count = 1 + len(opening) + len(one_round) * ROUNDS
        out.writelines([log.header_buffer(SESSION, length_ms * ROUNDS, count), *opening])
        for _ in range(ROUNDS):
            out.write(words)
            for place in times:
                words[place] += period


def check(result: Result) -> None:
    gpu = result.json()["gpu"]
    assert sum(node["packets"] for node in gpu["nodes"]) == USUAL.packets * FRAMES * ROUNDS
    # The seam between two rounds is a slow frame too, of no known cause.
    causes = [hitch["cause"] for hitch in gpu["hitches"]]
    assert [causes.count(cause) for cause in ("gpu_bound", "io", "driver")] == [ROUNDS] * 3


def case(context: Context) -> Case:
    path = context.inputs / "gpu-1M.etl"
    if not path.exists():
        write_trace(path.with_suffix(".partial"))
        path.with_suffix(".partial").rename(path)
    peer = command_peer(context, "md5sum", ["md5sum", path])
    return Case(["translate", "--format", "json", path], check, peer)


def rows(context: Context) -> Iterator[Row]:
    yield Row("translate/gpu-1M/json", partial(case, context))
