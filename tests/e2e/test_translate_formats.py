"""Every way that Windows stores the same events gives the same answer."""

import random
import struct
from dataclasses import replace
from pathlib import Path
from uuid import UUID

import pytest

from support.etl import Clock, KernelHeader, Module, Phase, Session, Trace, headers, log, xpress
from support.etl.identity import identity_events
from support.game import GAME, Game, Stacks
from support.program import Program

PROVIDER = UUID("0f0e0d0c-0b0a-0908-0706-050403020100")
CLOCKS = {
    "counter at 10 MHz": Session(),
    "counter at an odd rate": Session(counter_hz=2_143_632),
    "fast counter after a year's uptime": Session(counter_hz=3_000_000_000, uptime_ms=3.2e10),
    "system time": Session(clock=Clock.SYSTEM_TIME, counter_hz=2_143_632),
    "cycles": Session(clock=Clock.CYCLES),
    "cycles in a 32-bit header": Session(clock=Clock.CYCLES, pointer_size=4),
}

each_pointer_size = pytest.mark.parametrize("pointer_size", [4, 8])


def log_filler(trace: Trace, payload: bytes) -> None:
    event = headers.ManifestEvent(PROVIDER, 1, payload=payload)
    trace.add(headers.manifest_record(event, trace.origin(100, 7)))


@each_pointer_size
@pytest.mark.parametrize("header", KernelHeader)
def test_kernel_events_under_any_header(
    stacks: Stacks, header: KernelHeader, pointer_size: int
) -> None:
    game = Game(Session(pointer_size=pointer_size))
    game.trace.header = header
    expected = game.play(3)
    tool = game.trace.process(200, "tool.exe")
    tool.thread(8).sample(tool.load(Module.named("tool.exe"), 0x50_0000) + 0x10)

    assert stacks(game.trace) == expected | {"tool.exe (200);tool.exe+0x10": 1}


@pytest.mark.parametrize("header", [KernelHeader.PERFINFO, KernelHeader.SYSTEM])
@pytest.mark.parametrize(("counters", "pebs_index"), [(1, None), (7, None), (0, 5), (3, 5)])
def test_hardware_counters_are_not_payload(
    game: Game, stacks: Stacks, header: KernelHeader, counters: int, pebs_index: int | None
) -> None:
    game.trace.header = header
    game.trace.counters, game.trace.pebs_index = range(1000, 1000 + counters), pebs_index
    expected = game.play()

    assert stacks(game.trace) == expected


@each_pointer_size
def test_other_providers_are_counted_and_passed_over(
    symd: Program, tmp_path: Path, pointer_size: int
) -> None:
    game = Game(Session(pointer_size=pointer_size))
    trace = game.trace
    classic = headers.ClassicEvent(PROVIDER, 46, 2, b"odd")
    stack_item = (6, struct.pack("<3Q", 0, game.exe + 0x10, game.exe + 0x20))
    manifest = headers.ManifestEvent(PROVIDER, 46, payload=b"12345")
    extended = replace(manifest, extended=[(1, PROVIDER.bytes), (12, b"name\0"), stack_item])
    for make in [
        lambda origin: headers.classic_record(classic, origin),
        lambda origin: headers.instance_record(classic, origin),
        lambda origin: headers.manifest_record(manifest, origin),
        lambda origin: headers.manifest_record(extended, origin),
        lambda origin: headers.wpp_record(PROVIDER, 10, b"abc", origin),
        lambda origin: headers.wpp_record(PROVIDER, 11, b"", origin, timed=False),
    ]:
        time = game.main.bare_sample(game.exe + 0x40)
        trace.add(make(trace.origin(100, 7)))
        game.main.stack(time, game.exe + 0x30, game.exe + 0x40)
    path = trace.write(tmp_path / "mixed.etl")

    assert symd.folded("--addresses", path) == {"game.exe (100);game.exe+0x30;game.exe+0x40": 6}
    summary = symd.json(path)["trace"]
    assert summary["events"] == 1 + len(trace.records)
    assert summary["duration_ms"] < 1
    assert summary["damaged_buffers"] == summary["damaged_events"] == summary["unknown_events"] == 0


def test_each_event_has_its_own_pointer_size(symd: Program, game: Game, tmp_path: Path) -> None:
    trace, module = game.trace, Module.named("old.dll")
    for event in identity_events(module, 100, 0x50_0000, pointer_size=4):
        trace.add(headers.classic_record(event, trace.origin(100)._replace(pointer_size=4)))
    trace.merged = False
    game.main.sample(game.process.load(module, 0x50_0000) + 0x10)

    (row,) = symd.json(trace.write(tmp_path / "mixed.etl"))["symbols"]
    assert (row["debug_file"], row["debug_id"]) == ("old.pdb", module.debug_id)


@each_pointer_size
@pytest.mark.parametrize("has_sid", [True, False])
@pytest.mark.parametrize("version", [2, 3, 4, 5])
def test_process_events_of_each_version(
    stacks: Stacks, version: int, has_sid: bool, pointer_size: int
) -> None:
    trace = Trace(Session(pointer_size=pointer_size))
    sid = bytes([1, 5, 0, 0, 0, 0, 0, 5, *range(1, 21)]) if has_sid else None
    trace.log(trace.kernel.process(Phase.START, 100, "game.exe", version=version, sid=sid))
    trace.log(trace.kernel.thread(Phase.START, 100, 7, version=2))
    trace.log(trace.kernel.thread(Phase.START, 100, 8, name="Render"))
    trace.log(trace.kernel.image(Phase.START, 100, 0x40_0000, 0x1000, GAME.path, version=2))
    trace.log(trace.kernel.sample(0x40_0010, 7))
    trace.log(trace.kernel.sample(0x40_0010, 8))

    assert stacks(trace) == {"game.exe (100);[no stack];game.exe+0x10": 2}


@pytest.mark.parametrize("session", CLOCKS.values(), ids=CLOCKS.keys())
def test_every_clock_gives_the_same_times(
    symd: Program, stacks: Stacks, tmp_path: Path, session: Session
) -> None:
    game = Game(session)
    for milliseconds, offset in [(999, 0x10), (1001, 0x20), (1999, 0x30), (2001, 0x40)]:
        game.trace.at(milliseconds)
        game.main.sample(game.exe + offset)
    game.trace.at(7_200_000)
    game.main.exit()

    summary = symd.json(game.trace.write(tmp_path / "clock.etl"))["trace"]
    assert summary["duration_ms"] == pytest.approx(7_200_000, abs=0.1)
    assert stacks(game.trace, "--from", "1s", "--to", "2000ms") == {
        "game.exe (100);game.exe+0x20": 1,
        "game.exe (100);game.exe+0x30": 1,
    }


@pytest.mark.parametrize("buffer_size", [1024, 65536, 1 << 20])
def test_compressed_and_plain_twins_agree(symd: Program, tmp_path: Path, buffer_size: int) -> None:
    reports = []
    for compressed in [False, True]:
        game = Game(Session(cpus=3, buffer_size=buffer_size, compressed=compressed))
        expected = game.play(200)
        path = game.trace.write(tmp_path / "twin.etl")
        assert symd.folded("--addresses", path) == expected
        reports.append(symd.json(path))

    assert reports[0] == reports[1]


@pytest.mark.parametrize("wide", [False, True])
def test_matches_of_every_length_and_distance(symd: Program, tmp_path: Path, wide: bool) -> None:
    """Process names carry the matches, so a wrong byte shows as well as a wrong length."""
    session = Session(cpus=1, buffer_size=1 << 20)
    trace, noise = Trace(session), random.Random(1)
    expected = {}
    for period in [1, 2, 3, 7, 8, 9, 15, 16, 17, 31, 33]:
        for length in [3, 9, 10, 24, 25, 26, 64]:
            unit = "".join(noise.choices("abcdefghijklmnopqrstuvwxyz0123456789", k=period))
            name, pid = (unit * 99)[: period + length], 100 + len(expected)
            trace.process(pid, name).thread(pid).sample(0x10)
            expected[f"{name} ({pid});0x10"] = 1
    for length in [*range(275, 285), 60_000]:
        log_filler(trace, noise.randbytes(1) * (1 + length))
    log_filler(trace, noise.randbytes(xpress.WINDOW) * 2)
    for _ in range(3):
        log_filler(trace, b"a" * 2000)
    trace.records += trace.records[-1:] * 40  # One match too long for 16 bits.
    trace.process(9, "last.exe").thread(9).sample(0x10)
    events = b"".join(log.padded(record.data) for record in trace.records)
    buffer = log.compressed_buffer(xpress.compress(events, wide=wide), len(events))
    path = tmp_path / "matches.etl"
    path.write_bytes(trace.buffers()[0] + buffer)

    assert symd.folded("--addresses", path) == expected | {"last.exe (9);0x10": 1}
    assert symd.json(path)["trace"]["events"] == 1 + len(trace.records)


def test_the_compressor_gives_the_examples_of_its_specification() -> None:
    assert xpress.compress(b"abc" * 100) == bytes.fromhex("ffffff1f 616263 1700 0f ff 2601")
    alphabet = b"abcdefghijklmnopqrstuvwxyz"
    assert xpress.compress(alphabet) == bytes.fromhex("3f000000") + alphabet


def test_more_cpus_than_fit_in_a_byte(stacks: Stacks) -> None:
    game = Game(Session(cpus=320, buffer_size=1024))
    for cpu in [1, 257]:
        game.trace.at(5)
        game.trace.idle_thread.sample(game.kernel + cpu, cpu=cpu)

    assert stacks(game.trace, "--idle") == {
        "Idle (0);ntoskrnl.exe+0x1": 1,
        "Idle (0);ntoskrnl.exe+0x101": 1,
    }


def test_events_are_merged_by_time_not_by_place_in_the_file(game: Game, stacks: Stacks) -> None:
    """Images come and go on CPU 0, whose only buffer is flushed after all of CPU 1's."""
    for number in range(5):
        image = game.process.load(Module.named(f"level{number}.dll"), 0x1000_0000)
        game.main.sample(image + 0x10, count=300, cpu=1)
        image.unload()

    assert stacks(game.trace) == {f"game.exe (100);level{n}.dll+0x10": 300 for n in range(5)}


@pytest.mark.parametrize("order", [1, -1])
def test_the_files_of_one_capture_are_merged(symd: Program, tmp_path: Path, order: int) -> None:
    """As Visual Studio does, this keeps identities in a second session, which started earlier."""
    game = Game(Session(uptime_ms=5000))
    expected = game.play(20)
    identities = Trace(Session(uptime_ms=4000, cpus=1, compressed=True))
    is_classic = {record: record.data[2] == 20 for record in game.trace.records}
    identities.records = [record for record in is_classic if is_classic[record]]
    game.trace.records = [record for record in is_classic if not is_classic[record]]
    paths = [game.trace.write(tmp_path / "kernel.etl"), identities.write(tmp_path / "user.etl")]

    assert symd.folded("--addresses", *paths[::order]) == expected
    report = symd.json(*paths[::order])
    assert report["trace"]["events"] == 2 + len(is_classic)
    assert report["trace"]["cpus"] == 2
    assert report["trace"]["duration_ms"] == pytest.approx(1000 + game.trace.elapsed_ms, abs=0.1)
    assert GAME.debug_id in [row["debug_id"] for row in report["symbols"]]


def test_a_file_named_twice_is_not_counted_twice(symd: Program, game: Game, tmp_path: Path) -> None:
    expected = game.play()
    path = game.trace.write(tmp_path / "game.etl")

    result = symd.run("translate", "--format=folded", "--addresses", path, "game.etl", check=False)

    assert result.folded() == (expected if result.returncode == 0 else {})


@pytest.mark.parametrize("compressed", [False, True])
def test_output_does_not_depend_on_the_thread_count(
    symd: Program, tmp_path: Path, compressed: bool
) -> None:
    game, noise = Game(Session(cpus=8, buffer_size=2048, compressed=compressed)), random.Random(2)
    images = [game.process.load(Module.named(f"m{n}.dll"), (16 + n) << 24) for n in range(12)]
    game.play(100)
    for _ in range(3000):
        frames = [noise.choice(images) + noise.randrange(4) for _ in range(noise.randint(1, 6))]
        game.main.sample(*frames, cpu=noise.randrange(8))
    path = game.trace.write(tmp_path / "busy.etl")

    for options in [["--format=text"], ["--format=json"], ["--format=folded", "--addresses"]]:
        outputs = {
            symd.run("translate", *options, path, env={"SYMD_THREADS": threads}).stdout
            for threads in [1, 2, 7]
        }
        assert len(outputs) == 1, options


def test_files_from_different_machines_are_not_merged(symd: Program, tmp_path: Path) -> None:
    """Their pids and addresses mean different things, so merging would give wrong names."""
    here, there = Game(), Game(Session(counter_hz=2_143_632, cpus=8))
    paths = [here.trace.write(tmp_path / "here.etl"), there.trace.write(tmp_path / "there.etl")]

    result = symd.run("translate", *paths, check=False)

    assert result.returncode == 1
    assert "there.etl" in result.stderr
