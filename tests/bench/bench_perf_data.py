"""A warm translation of a perf.data, against perf's own tools."""

import random
import re
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.harness import Case, Context, Row, SkippedError, command_peer
from support.elf import build_id, functions, run
from support.perf_data import Recording
from support.program import Result

SAMPLES, STACKS, FUNCTIONS, PER_ROUND = 500_000, 20_000, 2000, 2000
PEERS = {
    "text": ["report", "--stdio", "--no-inline"],
    "folded": ["script", "--no-inline"],
}


def generate(folder: Path) -> Path:
    path, app = folder / "busy.perf.data", folder / "busy-app"
    if path.exists():
        return path
    source = "".join(f"int f{n}(int x) {{ return x * {n}; }}\n" for n in range(FUNCTIONS))
    run("gcc", "-g", "-shared", "-xc", "-", "-o", app, stdin=source)
    base, dice = 0x7F0000000000, random.Random(1)
    code = [base + where.start + 4 for name, where in functions(app) if re.fullmatch(r"f\d+", name)]
    stacks = [[code[0]]]
    while len(stacks) < STACKS:
        stacks.append([dice.choice(code), *dice.choice(stacks[-2000:])[-30:]])
    recording = Recording(builds=[(str(app), build_id(app))])
    recording.comm(10, "app", is_exec=True)
    recording.mmap(10, app, base, app.stat().st_size & -0x1000)
    for number in range(SAMPLES // PER_ROUND):
        # Two processors' buffers, one after the other.
        for cpu in range(2):
            recording.now = 2_000_000_000 + number * PER_ROUND * 500 + cpu
            for stack in dice.choices(stacks, k=PER_ROUND // 2):
                recording.sample(10, *stack)
        recording.end_round()
    path.write_bytes(recording.as_file())
    return path


def check(output: str, result: Result) -> None:
    assert "busy-app!f0" in result.stdout
    assert "!?" not in result.stdout
    if output == "folded":
        assert result.folded().total() == SAMPLES
    else:
        assert f"{SAMPLES:,}" in result.stdout


def case(context: Context, output: str) -> Case:
    if not shutil.which("perf"):
        raise SkippedError("perf is not installed")
    path = generate(context.inputs)
    peer = command_peer(context, f"perf {PEERS[output][0]}", ["perf", *PEERS[output], "-i", path])
    return Case(["translate", "--format", output, path], partial(check, output), peer)


def rows(context: Context) -> Iterator[Row]:
    for output in PEERS:
        yield Row(f"perf-data/{output}", partial(case, context, output))
