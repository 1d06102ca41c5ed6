"""The analysis of disk and file I/O, against md5sum reading the same trace."""

import random
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.harness import Case, Context, Row, command_peer
from bench.inputs.busy_trace import SESSION, BufferStream, pack_time
from support.etl import log
from support.etl.io import VOLUME, Disk, File, Io, Name
from support.game import Game
from support.program import Result

FILES, STACKS, ROUNDS = 5000, 500, 600_000  # A round has six events.
ROUND_MS, SERVICE_MS, READ_SIZE = 0.2, 0.05, 4096


def round_of(game: Game, number: int) -> bytes:
    """A file read that goes to disk, both with stacks. All its events bear the present time."""
    io, key = Io(game.trace), game.trace.kernel.address(64 * (number + 1))
    stack = [game.exe + 0x1010 + 16 * (number % STACKS >> depth) for depth in range(8, -1, -1)]
    stack += [game.kernel + 0x1010 + 16 * depth for depth in range(6)]
    io.file_start(File.READ, game.main, *stack, key=key, size=READ_SIZE)
    io.disk_start(Disk.READ, game.main, 0x1000, *stack, game.driver + 0x1010)
    io.disk_end(Disk.READ, game.main, 0x1000, SERVICE_MS, key=key, size=READ_SIZE)
    io.file_end(0, transferred=READ_SIZE)
    records = b"".join(log.padded(record.data) for record in game.trace.records)
    game.trace.records.clear()
    return records


def write_trace(path: Path) -> None:
    game, chance = Game(SESSION), random.Random(1)
    trace = game.trace
    with path.open("wb") as out:
        out.writelines(trace.buffers())
        trace.records.clear()
        rounds = [round_of(game, number) for number in range(FILES)]
        stream, start = BufferStream(out), trace.now
        for number in range(ROUNDS):
            time = start + (number + 1) * SESSION.ticks(ROUND_MS)
            records = chance.choice(rounds).replace(pack_time(start), pack_time(time))
            stream.add(number % SESSION.cpus, time, records)
        for cpu in range(SESSION.cpus):
            stream.flush(cpu)
        trace.wait((ROUNDS + 1) * ROUND_MS)
        for number in range(FILES):
            key = trace.kernel.address(64 * (number + 1))
            Io(trace).name(Name.RUNDOWN, key, f"{VOLUME}assets\\{number}.pak")
        header, *closing = trace.buffers()
        out.writelines(closing)
        out.seek(0)
        out.write(header)


def check_json(result: Result) -> None:
    for key in "disk", "file_io":
        section = result.json()[key]
        assert section["read_bytes"] == ROUNDS * READ_SIZE
        assert len(section["files"]) == FILES
        assert sum(row["reads"] for row in section["stacks"]) == ROUNDS


def check_view(result: Result) -> None:
    assert result.folded().total() == round(ROUNDS * SERVICE_MS * 1000)


def case(context: Context, output: str) -> Case:
    path = context.inputs / f"io-{ROUNDS}.etl"
    if not path.exists():
        print(f"Generating {path.name}", file=sys.stderr)
        write_trace(path.with_suffix(".partial"))
        path.with_suffix(".partial").rename(path)
    peer = command_peer(context, "md5sum", ["md5sum", path])
    if output == "json":
        return Case(["translate", "--format", "json", path], check_json, peer)
    return Case(["translate", "--format", "folded", "--view", "disk", path], check_view, peer)


def rows(context: Context) -> Iterator[Row]:
    for output in "json", "folded":
        yield Row(f"io/3.6M-events/{output}", partial(case, context, output))
