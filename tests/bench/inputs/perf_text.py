"""A big `perf script` text, with many processes, functions and distinct stacks."""

import json
import random
from collections import Counter
from pathlib import Path

FUNCTIONS, CALL_PATHS, PROCESSES, PERIOD = 20_000, 50_000, 12, 250_000


def frame_line(function: int, offset: int) -> str:
    address = 0x7F00_0000_0000 + function * 0x400 + offset
    name = f"engine::part{function % 97}::step_{function}"
    return f"\t{address:16x} {name}+{offset:#x} (/usr/lib/libpart{function % 40}.so)\n"


def perf_text(folder: Path, megabytes: int) -> tuple[Path, dict[str, int]]:
    """The text, and the sum of the periods that end in each function."""
    path = folder / f"perf-{megabytes}.txt"
    answer = path.with_suffix(".json")
    if not answer.exists():
        answer.write_text(json.dumps(write(path, megabytes * 10**6)))
    return path, json.loads(answer.read_text())


def write(path: Path, size: int) -> Counter[str]:
    """Half of the samples are on a few hot paths, and each stops at any place in its function."""
    dice = random.Random(1)
    paths = [("", 0)]
    for _ in range(CALL_PATHS):
        callers, function = dice.choice(paths[len(paths) // 4 :])
        call = frame_line(function, dice.randrange(1, 5) * 0x20)
        paths.append((call + callers, dice.randrange(FUNCTIONS)))

    leaves: Counter[str] = Counter()
    written, time = 0, 1000.0
    with path.open("w") as out:
        while written < size:
            number = dice.randrange(dice.choice((500, CALL_PATHS))) * 7919 % CALL_PATHS
            callers, function = paths[number]
            pid, time = 100 + number % PROCESSES, time + 0.000125
            header = f"work{pid} {pid:5}/{pid + dice.randrange(8):<5} [001] {time:.6f}:"
            leaf = frame_line(function, dice.randrange(0x100))
            written += out.write(f"{header} {PERIOD:10} cpu-clock: \n{leaf}{callers}\n")
            leaves[f"step_{function}"] += PERIOD
    return leaves
