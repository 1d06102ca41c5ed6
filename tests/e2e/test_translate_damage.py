"""Damaged traces are read as far as they go, and files that are no trace are refused."""

import gzip
import os
import random
import struct
from collections.abc import Callable
from pathlib import Path

import pytest

from support.etl import Phase, Session, log, xpress
from support.game import Game
from support.program import Program

BUFFER_SIZE = 4096
SAMPLES_PER_BUFFER = 10
DAMAGE_COUNTERS = ["damaged_buffers", "damaged_events", "unknown_events", "cut_bytes"]


def five_buffers(*, compressed: bool = False) -> list[bytes]:
    """The log header, the rundown, then five buffers with ten samples each at 0x0 to 0x4."""
    game = Game(Session(buffer_size=BUFFER_SIZE, compressed=compressed))
    buffers = game.trace.buffers()
    for offset in range(5):
        game.trace.records.clear()
        game.main.sample(game.exe + offset, count=SAMPLES_PER_BUFFER)
        buffers += game.trace.buffers()[1:]
    assert len(buffers) == 7
    return buffers


def stacks_at(*offsets: int) -> dict[str, int]:
    return {f"game.exe (100);game.exe+{offset:#x}": SAMPLES_PER_BUFFER for offset in offsets}


def patched(buffer: bytes, offset: int, layout: str, value: int) -> bytes:
    copy = bytearray(buffer)
    struct.pack_into(layout, copy, offset, value)
    return bytes(copy)


def write(folder: Path, pieces: list[bytes]) -> Path:
    path = folder / "damaged.etl"
    path.write_bytes(b"".join(pieces))
    return path


def damage_in(symd: Program, path: Path) -> dict[str, int]:
    summary = symd.json(path)["trace"]
    return {name: summary[name] for name in DAMAGE_COUNTERS if summary[name]}


def match_before_the_start() -> bytes:
    encoder = xpress.Encoder()
    encoder.literal(1)
    encoder.match(distance=100, length=639)
    return log.compressed_buffer(encoder.finish(), 640)


def match_past_the_end() -> bytes:
    encoder = xpress.Encoder()
    encoder.literal(1)
    encoder.match(distance=1, length=0xFFFF_FFF0)
    return log.compressed_buffer(encoder.finish(), 640)


BAD_BUFFERS: dict[str, tuple[bool, Callable[[bytes], bytes]]] = {
    "more in use than there is": (False, lambda good: patched(good, 48, "<I", BUFFER_SIZE + 8)),
    "less in use than a header": (False, lambda good: patched(good, 48, "<I", 8)),
    "size of zero": (False, lambda good: patched(good, 0, "<I", 0)),
    "size past the file's end": (False, lambda good: patched(good, 0, "<I", 0x7FFF_0000)),
    "noise": (False, lambda good: random.Random(1).randbytes(len(good))),
    "first event of size zero": (False, lambda good: patched(good, 72 + 4, "<H", 0)),
    "first event past the buffer": (False, lambda good: patched(good, 72 + 4, "<H", 0xFFF0)),
    "first event of no known kind": (False, lambda good: patched(good, 72 + 2, "<B", 0x7E)),
    "expands to 4 GB": (True, lambda good: patched(good, 48, "<I", 0xFFFF_FFF8)),
    "stream ends early": (True, lambda _: log.compressed_buffer(xpress.compress(b"ab"), 640)),
    "match before the start": (True, lambda _: match_before_the_start()),
    "match past the end": (True, lambda _: match_past_the_end()),
}


@pytest.mark.parametrize(("compressed", "damage"), BAD_BUFFERS.values(), ids=BAD_BUFFERS.keys())
def test_a_bad_buffer_is_skipped_and_counted(
    symd: Program, tmp_path: Path, compressed: bool, damage: Callable[[bytes], bytes]
) -> None:
    buffers = five_buffers(compressed=compressed)
    buffers[4] = damage(buffers[4])
    path = write(tmp_path, buffers)

    assert symd.folded("--addresses", path) == stacks_at(0, 1, 3, 4)
    assert damage_in(symd, path) == {"damaged_buffers": 1}
    assert "damaged" in symd.run("translate", path).stdout.lower()


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("kept", [1, 71, 80])
def test_a_cut_tail_is_skipped_and_counted(
    symd: Program, tmp_path: Path, compressed: bool, kept: int
) -> None:
    *whole, last = five_buffers(compressed=compressed)
    path = write(tmp_path, [*whole, last[:kept]])

    assert symd.folded("--addresses", path) == stacks_at(0, 1, 2, 3)
    assert damage_in(symd, path)["cut_bytes"] == kept
    assert "cut" in symd.run("translate", path).stdout.lower()


def test_space_set_aside_but_never_written_is_passed_over(symd: Program, tmp_path: Path) -> None:
    path = write(tmp_path, [*five_buffers(), bytes(100 * BUFFER_SIZE)])

    assert symd.folded("--addresses", path) == stacks_at(0, 1, 2, 3, 4)


def test_an_event_of_an_unknown_version_is_counted_not_guessed_at(
    symd: Program, game: Game, tmp_path: Path
) -> None:
    kernel = game.trace.kernel
    expected = game.play()
    game.trace.log(kernel.sample(game.exe + 0x10, 7)._replace(version=99))
    game.trace.log(kernel.process(Phase.START, 100, "future.exe")._replace(version=99))
    game.main.sample(game.exe + 0x20)
    path = game.trace.write(tmp_path / "future.etl")

    assert symd.folded("--addresses", path) == expected | {"game.exe (100);game.exe+0x20": 1}
    assert damage_in(symd, path) == {"unknown_events": 2}
    assert {"provider": "Process", "id": 1, "version": 99, "events": 1} in symd.json(path)["trace"][
        "unknown_layouts"
    ]
    assert "Process 1 v99 (1)" in " ".join(symd.run("translate", path).stdout.split())


def test_an_event_shorter_than_its_fields_is_counted(
    symd: Program, game: Game, tmp_path: Path
) -> None:
    kernel = game.trace.kernel
    events = [
        kernel.sample(game.exe + 0x10, 7),
        kernel.stack(game.trace.now, 100, 7, []),
        kernel.key_use(game.trace.now, 100, 7, 0xA0, user=True),
        kernel.process(Phase.START, 100, "cut.exe"),
        kernel.thread(Phase.START, 200, 7),
        kernel.image(Phase.START, 100, game.exe.base, 0x1000, "cut.dll"),
    ]
    for event in events:
        game.trace.log(event._replace(payload=event.payload[:6]))
    expected = game.play()
    path = game.trace.write(tmp_path / "short.etl")

    assert symd.folded("--addresses", path) == expected
    assert damage_in(symd, path) == {"damaged_events": len(events)}


def test_losses_that_the_logger_noted_head_the_report(symd: Program, tmp_path: Path) -> None:
    game = Game(Session(events_lost=517, buffers_lost=23))
    game.play()
    path = game.trace.write(tmp_path / "lossy.etl")

    summary = symd.json(path)["trace"]
    assert (summary["events_lost"], summary["buffers_lost"]) == (517, 23)
    head = "\n".join(symd.run("translate", path).stdout.splitlines()[:12])
    assert "517" in head
    assert "23" in head


def test_strict_fails_on_damage_but_still_reports(symd: Program, tmp_path: Path) -> None:
    strict = "translate", "--strict", "--format=folded", "--addresses"
    *whole, last = five_buffers()
    assert symd.run(*strict, write(tmp_path, whole)).folded() == stacks_at(0, 1, 2, 3)

    result = symd.run(*strict, write(tmp_path, [*whole, last[:80]]), check=False)

    assert result.returncode == 3
    assert result.folded() == stacks_at(0, 1, 2, 3)


NON_TRACES = {
    "empty": b"",
    "text": b"Time,Process,Samples\r\n" * 500,
    "random": random.Random(1).randbytes(100_000),
    "zeros": bytes(100_000),
    "executable": b"MZ\x90\0" + bytes(5000),
    "gzip": gzip.compress(b"trace" * 500),
    "half a log header": five_buffers()[0][:200],
}


@pytest.mark.parametrize("content", NON_TRACES.values(), ids=NON_TRACES.keys())
def test_a_file_that_is_no_trace_gets_one_line(
    symd: Program, tmp_path: Path, content: bytes
) -> None:
    result = symd.run("translate", write(tmp_path, [content]), check=False)

    assert (result.returncode, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    assert "damaged.etl" in line


def test_the_refusal_lists_what_is_read(symd: Program, tmp_path: Path) -> None:
    (tmp_path / "profile.prd").write_bytes(NON_TRACES["random"])

    said = symd.run("translate", "profile.prd", check=False).stderr

    assert all(kind in said for kind in [".etl", ".zip", ".vspx"])


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo, lambda _: None], ids=["dir", "fifo", "none"])
def test_a_path_that_is_no_file_gets_one_line(
    symd: Program, tmp_path: Path, make: Callable[[Path], None]
) -> None:
    make(tmp_path / "input.etl")

    result = symd.run("translate", "input.etl", check=False)

    assert (result.returncode, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    assert "input.etl" in line


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_random_damage_never_crashes_or_hangs(
    symd: Program, tmp_path: Path, compressed: bool, seed: int
) -> None:
    game = Game(Session(cpus=3, buffer_size=1024, compressed=compressed))
    game.play(6)
    game.trace.rundown()
    sound, noise = game.trace.to_bytes(), random.Random(seed)
    reports = 0
    for _ in range(25):
        data = bytearray(sound)
        for _ in range(noise.choice([1, 4, 40])):
            at, size = noise.randrange(len(data)), noise.choice([1, 2, 4, 8])
            data[at : at + size] = noise.choice(
                [bytes(size), b"\xff" * size, noise.randbytes(size)]
            )
        output = noise.choice(["text", "json", "folded"])
        path = write(tmp_path, [data])

        result = symd.run("translate", "--idle", "--format", output, path, check=False)

        assert result.returncode in (0, 1), result.stderr
        if result.returncode == 0 and output == "json" and (cpu := result.json()["cpu"]):
            assert cpu["samples"] == sum(row["samples"] for row in cpu["processes"])
        reports += result.returncode == 0 and result.stdout != ""
    assert reports > 12
