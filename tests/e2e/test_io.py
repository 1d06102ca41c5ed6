"""Disk requests, file operations and hard faults, in generated traces."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from support.etl import Clock, Session, Trace
from support.etl.headers import KernelEvent
from support.etl.io import HIGH, VERY_LOW, VOLUME, Disk, File, Io, Name
from support.game import GAME, Game, Stacks, pdb_of
from support.program import Argument, Program

Report = Callable[..., Any]
KEY = 0xA000

each_layout = pytest.mark.parametrize(("version", "pointer_size"), [(2, 4), (2, 8), (3, 4), (3, 8)])


@pytest.fixture
def report(symd: Program, tmp_path: Path) -> Report:
    def translate(trace: Trace, *options: Argument) -> Any:
        path = trace.write(tmp_path / "trace.etl")
        return symd.run("translate", "--format", "json", path, *options).json()

    return translate


@pytest.fixture
def io(game: Game) -> Io:
    """Starts at 10 ms, with a drive C: on which KEY is a.pak."""
    writer = Io(game.trace)
    writer.map_volume()
    writer.name(Name.CREATE, KEY, VOLUME + "a.pak")
    game.trace.at(10)
    return writer


def pick(rows: Any, *keys: str) -> list[tuple[Any, ...]]:
    return [tuple(row[key] for key in keys) for row in rows]


def in_order(section: Any, *keys: str) -> list[tuple[Any, ...]]:
    return pick(sorted(section["slowest"], key=lambda request: request["start_ms"]), *keys)


def io_findings(whole: Any) -> list[str]:
    return [f["text"] for f in whole["findings"] if f["kind"] in ("slow_io", "saturated_disk")]


def test_what_was_not_recorded_is_null(report: Report, game: Game, io: Io) -> None:
    game.play()
    whole = report(io.trace)
    assert whole["disk"] is whole["file_io"] is whole["hard_faults"] is None


@each_layout
def test_disk_layouts(report: Report, version: int, pointer_size: int) -> None:
    game = Game(Session(pointer_size=pointer_size))
    io = Io(game.trace, version)
    io.disk(
        Disk.READ,
        game.main,
        4,
        game.exe + 0x1010,
        game.driver + 0x10,
        key=KEY,
        size=8192,
        priority=VERY_LOW,
    )
    io.disk(Disk.WRITE, game.main, 2, key=KEY, size=512, disk=1)
    io.disk(Disk.FLUSH, game.main, 1, priority=HIGH)
    io.hard_fault(game.main, 3, KEY, game.exe + 0x2010, game.driver + 0x10)
    io.name(Name.RUNDOWN, KEY, VOLUME + "a.pak")
    io.map_volume()

    whole = report(game.trace)
    disk = whole["disk"]
    totals = "reads", "read_bytes", "writes", "write_bytes", "flushes", "unfinished"
    assert pick([disk], *totals) == [(1, 8192, 1, 512, 1, 0)]
    assert in_order(disk, "operation", "pid", "tid", "file", "priority", "disk", "elapsed_ms") == [
        ("read", 100, 7, "C:\\a.pak", "very low", 0, 4),
        ("write", 100, 7, "C:\\a.pak", "normal", 1, 2),
        ("flush", 100, 7, None, "high", 0, 1),
    ]
    assert pick(disk["files"], "process", "file", "service_ms", "priorities") == [
        ("game.exe", "C:\\a.pak", 6, ["very low", "normal"]),
        ("game.exe", None, 1, ["high"]),
    ]
    assert pick(disk["disks"], "disk", "busy_ms") == [(0, 5), (1, 2)]
    assert pick(disk["stacks"], "operation", "stack") == [("read", ["game.exe!?", "gpu.sys!?"])]
    assert pick(whole["hard_faults"]["slowest"], "file", "bytes", "elapsed_ms", "stack") == [
        ("C:\\a.pak", 4096, 3, ["game.exe!?", "gpu.sys!?"])
    ]


@pytest.mark.parametrize("clock", list(Clock))
def test_elapsed_time_is_in_counter_ticks_on_every_clock(report: Report, clock: Clock) -> None:
    game = Game(Session(clock=clock, counter_hz=2_000_000))
    Io(game.trace).disk(Disk.READ, game.main, 1.5)
    assert report(game.trace)["disk"]["elapsed_ms"] == 1.5


def test_queued_time_is_not_service_time(report: Report, game: Game, io: Io) -> None:
    for irp in 1, 2, 3:
        io.disk_start(Disk.READ, game.main, irp)
    for irp, elapsed, disk in (1, 10, 0), (2, 12, 1), (3, 15, 0):
        io.trace.at(10 + elapsed)
        io.disk_end(Disk.READ, game.main, irp, elapsed, disk=disk)

    section = report(io.trace)["disk"]
    assert pick(section["slowest"], "elapsed_ms", "service_ms") == [(15, 5), (12, 12), (10, 10)]
    assert pick(section["disks"], "elapsed_ms", "busy_ms") == [(25, 15), (12, 12)]


def test_a_start_without_an_end_has_no_duration(report: Report, game: Game, io: Io) -> None:
    io.disk_start(Disk.READ, game.main, 1, game.exe + 0x1010)
    io.trace.wait(2000)
    game.play()
    whole = report(io.trace)
    assert pick([whole["disk"]], "reads", "unfinished", "elapsed_ms", "slowest") == [
        (0, 1, None, [])
    ]
    assert io_findings(whole) == []


def test_a_reused_packet_lends_no_stack(stacks: Stacks, game: Game, io: Io) -> None:
    io.disk_start(Disk.READ, game.main, 1, game.exe + 0x1010)  # Its end is lost,
    io.trace.wait(100)
    io.disk_end(Disk.READ, game.main, 1, 2, key=KEY)  # and so is this one's start.
    io.disk_start(Disk.WRITE, game.main, 1, game.exe + 0x2010)
    io.disk_start(Disk.WRITE, game.main, 1, game.exe + 0x3010, game.driver + 0x10)
    io.trace.wait(3)
    io.disk_end(Disk.WRITE, game.main, 1, 3)
    assert stacks(io.trace, "--view", "disk") == {
        "game.exe (100);[no stack];[disk read];[file: C:\\a.pak]": 2000,
        "game.exe (100);game.exe+0x3010;gpu.sys+0x10;[disk write];[file: unknown]": 3000,
    }


def test_an_issuer_that_is_not_named_is_unknown(report: Report, game: Game) -> None:
    Io(game.trace, 2).disk_end(Disk.WRITE, game.trace.idle_thread, 1, 2)
    assert pick(report(game.trace)["disk"]["slowest"], "pid", "tid") == [(None, None)]
    assert report(game.trace, "--process", "game")["disk"]["writes"] == 0


def test_another_threads_stack_is_not_the_issuers(stacks: Stacks, game: Game, io: Io) -> None:
    bystander = io.trace.process(9, "b.exe").thread(11)
    io.disk_start(Disk.FLUSH, game.main, 1, game.driver + 0x1010, relay=bystander)
    io.trace.wait(1)
    io.disk_end(Disk.FLUSH, game.main, 1, 1)
    assert stacks(io.trace, "--view", "disk") == {
        "game.exe (100);[passed on by another thread];[disk flush]": 1000
    }


def test_names_are_as_of_the_request(report: Report, game: Game) -> None:
    io = Io(game.trace)
    story = [
        (Name.DELETE, "open before the trace"),
        (Name.CREATE, "made"),  # The request before it is to a file that was never named.
        (Name.DELETE, "made"),
        (Name.CREATE, "renamed unseen"),
        (Name.RUNDOWN, "last"),
    ]
    for event, path in story:
        io.disk(Disk.READ, game.main, 1, key=KEY)
        io.name(event, KEY, path)
    io.disk(Disk.READ, game.main, 1, key=KEY)
    io.disk(Disk.READ, game.main, 1, key=KEY + 8)
    io.name(Name.RUNDOWN, KEY + 8, "\\FI_UNKNOWN")

    names = [name for (name,) in in_order(report(game.trace)["disk"], "file")]
    assert names == ["open before the trace", None, "made", None, None, "last", None]


def test_mappings_take_the_longest_prefix(report: Report, game: Game, io: Io) -> None:
    io.map_volume("\\Device\\Mup\\", "\\\\")
    io.map_volume("\\Device\\Mup\\nas\\games\\", "G:\\")
    paths = {
        "\\DEVICE\\HARDDISKVOLUME3\\b": "C:\\b",
        "\\Device\\HarddiskVolume30\\b": "\\Device\\HarddiskVolume30\\b",
        "\\Device\\Mup\\nas\\b": "\\\\nas\\b",
        "\\Device\\Mup\\nas\\games\\b": "G:\\b",
    }
    for key, path in enumerate(paths, 1):
        io.disk(Disk.READ, game.main, 1, key=key)
        io.name(Name.RUNDOWN, key, path)
    assert in_order(report(io.trace)["disk"], "file") == [(name,) for name in paths.values()]


def test_unmerged_traces_get_letters_from_partitions(report: Report, game: Game) -> None:
    io = Io(game.trace)
    places = [("3", 1500), ("4", 2500), ("1", 500), ("ShadowCopy1", 1500), ("5", 1500), ("5", 2500)]
    for key, (volume, offset) in enumerate(places, 1):
        io.disk(Disk.READ, game.main, 1, key=key, offset=offset)
        io.name(Name.RUNDOWN, key, f"\\Device\\HarddiskVolume{volume}\\a")
    io.partition("C", 1000, 1000)
    io.partition("D", 2000, 1000)
    io.partition("E", 0, 1000, disk=1)

    names = [name for (name,) in in_order(report(game.trace)["disk"], "file")]
    unsure = [f"\\Device\\HarddiskVolume{volume}\\a" for volume, _ in places[2:]]
    assert names == ["C:\\a", "D:\\a", *unsure]


def test_filters_clip_times(report: Report, stacks: Stacks, game: Game, io: Io) -> None:
    io.disk(Disk.READ, game.main, 10, key=KEY)
    io.disk(Disk.WRITE, io.trace.process(200, "other.exe").thread(9), 10, key=KEY)

    clipped = report(io.trace, "--from", "12ms", "--to", "15ms")["disk"]
    assert pick([clipped], "reads", "writes", "service_ms", "max_ms") == [(1, 0, 3, 10)]
    assert pick(report(io.trace, "--thread", "9")["disk"]["processes"], "pid") == [(200,)]
    assert stacks(io.trace, "--view", "disk", "--process", "game", "--from", "16ms") == {
        "game.exe (100);[no stack];[disk read];[file: C:\\a.pak]": 4000
    }


def test_the_view_is_named_now_or_later(symd: Program, tmp_path: Path, game: Game, io: Io) -> None:
    io.name(Name.CREATE, 1, VOLUME + "a;b\n\x1b[31m!c+0x10")
    io.disk(Disk.READ, game.main, 2, game.exe + 0x1010, game.exe + 0x2010, key=1)
    game.main.sample(game.exe + 0x1010)
    path = io.trace.write(tmp_path / "trace.etl")
    (tmp_path / "game.pdb").write_bytes(pdb_of(GAME, "main", "load").to_bytes())

    named = symd.run("translate", "--format", "folded", "--view", "disk", path)
    file = "[file: C:\\a:b\ufffd\ufffd[31m!c+0x10]"
    assert named.folded() == {
        f"game.exe (100);game.exe!main;game.exe!load;[no kernel stack];[disk read];{file}": 2000
    }
    assert named.stderr == ""
    symd.run("translate", "--addresses", "--view", "disk", "-o", "raw.folded", path)
    assert symd.run("fold", "--symbol-path", tmp_path, "raw.folded").folded() == named.folded()
    text = symd.run("translate", path).stdout
    assert "It came from game.exe!load" in text
    assert "\x1b" not in text


def test_a_view_without_requests_says_why(symd: Program, tmp_path: Path, game: Game) -> None:
    game.play()
    path = game.trace.write(tmp_path / "trace.etl")
    result = symd.run("translate", "--format", "folded", "--view", "disk", path)
    assert result.stdout == ""
    assert "wpr -start DiskIO" in result.stderr


@each_layout
def test_file_layouts(report: Report, version: int, pointer_size: int) -> None:
    game = Game(Session(pointer_size=pointer_size))
    io = Io(game.trace, version)
    io.map_volume()
    kinds = [kind for kind in File if kind not in (File.CONTROL, File.NOTIFY)]
    stack = game.exe + 0x1010, game.driver + 0x10
    for kind in kinds:
        io.file_start(kind, game.main, *stack, key=KEY, size=100, path=VOLUME + "A.pak")
        io.file_end(2, transferred=60)
    io.name(Name.RUNDOWN, KEY, VOLUME + "a.pak")

    whole = report(game.trace)
    section = whole["file_io"]
    assert whole["disk"] is None
    assert in_order(section, "operation", "tid", "elapsed_ms", "stack") == [
        (kind.name.lower().replace("_", " "), 7, 2, ["game.exe!?", "gpu.sys!?"]) for kind in kinds
    ]
    assert pick(section["files"], "pid", "file", "count", "read_bytes", "write_bytes") == [
        (100, "C:\\A.pak", len(kinds), 60, 60)
    ]


def test_a_handle_names_its_file_until_it_is_closed(report: Report, game: Game, io: Io) -> None:
    for kind in File.CREATE, File.READ, File.CLOSE, File.READ:
        io.file_start(kind, game.main, key=1, path=VOLUME + "b")
        io.file_end(1)
    assert in_order(report(io.trace)["file_io"], "file") == [("C:\\b",)] * 3 + [(None,)]


def test_failed_and_unfinished_file_operations(report: Report, game: Game, io: Io) -> None:
    io.file_end(1)  # Its start came before the trace.
    io.file_start(File.READ, game.main, key=KEY, size=100)
    io.file_end(1, transferred=100, status=0xC000_0011)
    io.file_start(File.WRITE, game.main, key=KEY, size=100)  # Its end is lost.
    io.file_start(File.NOTIFY, game.main, key=KEY)
    io.file_end(5000)

    section = report(io.trace)["file_io"]
    assert pick(section["operations"], "operation", "failed", "unfinished", "elapsed_ms") == [
        ("read", 1, 0, 1),
        ("write", 0, 1, None),
    ]
    assert (section["read_bytes"], section["write_bytes"]) == (0, 100)


def test_a_file_given_twice_counts_once(symd: Program, tmp_path: Path, game: Game, io: Io) -> None:
    io.disk(Disk.READ, game.main, 2, key=KEY)
    io.file_start(File.READ, game.main, key=KEY, size=100)
    io.file_end(1, transferred=100)
    paths = [io.trace.write(tmp_path / name) for name in ("a.etl", "b.etl")]
    once, twice = (
        symd.run("translate", "--format", "json", *paths[:count]).json() for count in (1, 2)
    )
    assert (twice["disk"], twice["file_io"]) == (once["disk"], once["file_io"])


def test_damaged_events_are_counted(report: Report, game: Game, io: Io) -> None:
    for group, opcode in (1, 10), (1, 12), (1, 14), (2, 32), (4, 32), (4, 64), (4, 67), (4, 76):
        io.trace.log(KernelEvent(group, opcode, 2, b"\1\2\3"))
    io.disk_end(Disk.READ, game.main, 1, 1e14)
    whole = report(io.trace)
    assert whole["trace"]["damaged_events"] == 9
    assert whole["disk"] is None


def test_a_slow_request_is_one_finding(report: Report, game: Game, io: Io) -> None:
    io.file_start(File.READ, game.main, key=KEY)
    io.disk(Disk.READ, game.main, 800, game.exe + 0x1010, key=KEY)
    io.file_end(1)
    assert io_findings(report(io.trace)) == [
        "A disk read on C:\\a.pak by thread 7 of game.exe (100) took 800 ms, from 0.010000s. "
        "It came from game.exe+0x1010."
    ]


def test_a_slow_file_operation_is_a_finding(report: Report, game: Game, io: Io) -> None:
    io.file_start(File.CREATE, game.main, path="\\Device\\Mup\\nas\\a")
    io.file_end(2000)
    (text,) = io_findings(report(io.trace))
    assert "file create on \\Device\\Mup\\nas\\a by thread 7 of game.exe (100) took 2.00 s" in text


def test_a_saturated_disk_is_a_finding(report: Report, game: Game, io: Io) -> None:
    other = io.trace.process(200, "other.exe").thread(9)
    io.trace.at(1000)
    for _ in range(200):
        io.disk(Disk.READ, game.main, 15, key=KEY, disk=2)
        io.trace.wait(0.2)
        io.disk(Disk.WRITE, other, 4.8, disk=2)
    assert io_findings(report(io.trace)) == [
        "Disk 2 was busy for 99.0% of the 4.00 s from 1.000000s. "
        "Its heaviest user was game.exe (100), on C:\\a.pak."
    ]


def test_ordinary_activity_is_no_finding(report: Report, game: Game, io: Io) -> None:
    for _ in range(300):
        io.disk(Disk.READ, game.main, 15, key=KEY)
        io.trace.wait(5)
    io.disk(Disk.READ, game.main, 900, key=KEY, priority=VERY_LOW)
    io.file_start(File.READ, game.main, key=1)
    io.file_end(2000)
    io.name(Name.RUNDOWN, 1, "\\Device\\NamedPipe\\a")
    assert io_findings(report(io.trace)) == []


def test_text_fits_and_tells_the_times_apart(
    symd: Program, tmp_path: Path, game: Game, io: Io
) -> None:
    io.name(Name.CREATE, 1, VOLUME + "folder\\" * 40 + "a.pak")
    io.file_start(File.READ, game.main, key=1, size=4096)
    io.disk(Disk.READ, game.main, 2, key=1)
    io.file_end(1, transferred=4096)
    text = symd.run("translate", io.trace.write(tmp_path / "trace.etl")).stdout
    section = text[text.index("\nDisk I/O\n") :]
    assert "\nFile I/O\n" in section
    assert "Service ms  Elapsed ms" in section
    assert "folder\\a.pak\n" in section
    assert max(map(len, section.splitlines())) <= 80
