"""Reading perf.data: its forms, its records and its faults."""

import random
import struct
from collections.abc import Sequence
from pathlib import Path

import pytest

from support.perf_data import (
    DEFERRED,
    GUEST,
    KERNEL,
    KERNEL_NAME,
    START,
    USER,
    USUAL,
    Event,
    Field,
    Recording,
    record,
    words,
)
from support.program import Program

TEXT = 0xFFFFFFFF81000000
PLAIN = {"app (10);app+0x2020;app+0x2010": 1}


def started(events: Sequence[Event] = (Event(),)) -> Recording:
    recording = Recording(events)
    recording.kernel_mmap(f"{KERNEL_NAME}_text", TEXT, 0x1000, TEXT)
    recording.comm(10, "app", is_exec=True)
    recording.mmap(10, "/gone/app", 0x10000, 0x4000, 0x2000)
    return recording


def plain(events: Sequence[Event] = (Event(),)) -> Recording:
    recording = started(events)
    recording.sample(10, 0x10010, 0x10020)
    return recording


def stacks(symd: Program, recording: Recording) -> dict[str, int]:
    return dict(symd.folded("--addresses", recording.write(symd.cwd)))


def read(symd: Program, data: bytes) -> tuple[dict[str, int], str]:
    (symd.cwd / "perf.data").write_bytes(data)
    result = symd.run("translate", "--addresses", "perf.data")
    return dict(result.folded()), result.stderr


@pytest.mark.parametrize(
    "more",
    [Field(0), Field.IDENTIFIER, Field.ADDR | Field.ID | Field.STREAM_ID | Field.CPU, Field.READ],
)
def test_sample_layouts_in_files_and_pipes(symd: Program, more: Field) -> None:
    recording = plain([Event(fields=USUAL | more)])
    assert read(symd, recording.as_file()) == (PLAIN, "")
    assert read(symd, recording.as_pipe()) == (PLAIN, "")


def test_samples_without_times_periods_or_chains(symd: Program) -> None:
    recording = plain([Event(fields=Field.IP | Field.TID)])
    assert stacks(symd, recording) == {"app (10);[no stack];app+0x2010": 1}


@pytest.mark.parametrize("kind", [81, 83])
def test_records_may_straddle_compressed_ones(symd: Program, kind: int) -> None:
    recording = plain()
    recording.compress(13, kind)
    assert read(symd, recording.as_file()) == (PLAIN, "")


def test_data_that_follows_a_record_is_skipped(symd: Program) -> None:
    recording = plain()
    recording.records[:0] = [
        record(66, words(16)),
        bytes(16),
        record(71, words(600_000, 0, 0, 0, 0)),
    ]
    recording.records.insert(3, bytes(600_000))
    assert read(symd, recording.as_pipe()) == (PLAIN, "")


def test_a_record_may_come_a_round_after_its_time(symd: Program) -> None:
    recording = started()
    recording.end_round()
    recording.now = START + 20_000
    recording.sample(10, 0x10010)
    recording.end_round()
    recording.now = START + 10_000
    recording.mmap(10, "/gone/new", 0x10000)
    recording.end_round()
    assert read(symd, recording.as_file()) == ({"app (10);new+0x10": 1}, "")


def test_fork_inherits_and_exec_forgets(symd: Program) -> None:
    recording = started()
    recording.fork(11, 10)
    recording.fork(10, 10, tid=12)
    recording.comm(10, "worker", tid=12)
    recording.mmap(10, "/gone/later", 0x50000)
    recording.sample(10, 0x50001, tid=12)
    recording.sample(11, 0x10002, 0x50002)
    recording.comm(11, "tool", is_exec=True)
    recording.sample(11, 0x10003)
    recording.exit(11)
    recording.fork(11, 10)
    recording.sample(11, 0x50004)
    assert set(stacks(symd, recording)) == {
        "app (10);later+0x1",
        "app (11);0x50002;app+0x2002",
        "tool (11);0x10003",
        "app (11);later+0x4",
    }


@pytest.mark.parametrize("proof", ["user sample", "other address", "library"])
def test_the_caller_of_execve_is_not_named_from_the_new_program(symd: Program, proof: str) -> None:
    recording = started()
    recording.comm(10, "tool", is_exec=True)
    recording.mmap(10, "/gone/tool", 0x10000)
    recording.mmap(10, "/gone/ld.so", 0x20000)
    recording.mmap(10, "[vdso]", 0x30000)
    for _ in range(2):
        recording.sample(10, KERNEL, TEXT + 1, USER, 0x10005)
    if proof == "library":
        recording.mmap(10, "/gone/lib", 0x40000)
    else:
        recording.sample(10, *((0x10005,) if proof == "user sample" else (KERNEL, TEXT, USER, 9)))
    recording.sample(10, KERNEL, TEXT + 2, USER, 0x10005)
    found = stacks(symd, recording)
    assert found[f"tool (10);[no user stack];{KERNEL_NAME}+0x1"] == 2
    assert found[f"tool (10);tool+0x5;{KERNEL_NAME}+0x2"] == 1


def test_an_address_of_the_new_program_alone_is_its_own(symd: Program) -> None:
    recording = started()
    recording.comm(10, "tool", is_exec=True)
    recording.mmap(10, "/gone/tool", 0x20000)
    recording.sample(10, KERNEL, TEXT + 1, USER, 0x20005)
    assert stacks(symd, recording) == {f"tool (10);tool+0x5;{KERNEL_NAME}+0x1": 1}


def test_processors_are_those_online(symd: Program) -> None:
    assert symd.json(plain().write(symd.cwd))["trace"]["cpus"] == 4  # Of 8 that are present.


@pytest.mark.parametrize("tells_exec", [True, False])
def test_a_new_name_keeps_the_mappings(symd: Program, tells_exec: bool) -> None:
    recording = started([Event(tells_exec=tells_exec)])
    recording.comm(10, "renamed")
    recording.sample(10, 0x10001)
    assert stacks(symd, recording) == {"renamed (10);app+0x2001": 1}


def test_a_mapping_replaces_only_what_it_covers(symd: Program) -> None:
    recording = started()
    chain = 0x10001, 0x11001, 0x12001, 0x13001
    recording.sample(10, *chain)
    recording.mmap(10, "/gone/lib", 0x11000)
    recording.mmap(10, "//anon", 0x12000)
    recording.sample(10, *chain)
    assert set(stacks(symd, recording)) == {
        "app (10);app+0x5001;app+0x4001;app+0x3001;app+0x2001",
        "app (10);app+0x5001;0x12001;lib+0x1;app+0x2001",
    }


def test_contexts_in_chains(symd: Program) -> None:
    recording = started()
    recording.comm(4, "kworker")
    recording.sample(10, KERNEL, TEXT + 1, TEXT + 2, USER, 0x10003)
    recording.sample(10, KERNEL, TEXT + 1)
    recording.sample(4, KERNEL, TEXT + 1)
    recording.sample(10, 0x10008, 0x10009, address=0x10004)
    recording.sample(10, GUEST, 0x10005)
    found, said = read(symd, recording.as_file())
    assert set(found) == {
        f"app (10);app+0x2003;{KERNEL_NAME}+0x2;{KERNEL_NAME}+0x1",
        f"app (10);[no user stack];{KERNEL_NAME}+0x1",
        f"kworker (4);{KERNEL_NAME}+0x1",
        "app (10);app+0x2009;app+0x2004",
    }
    assert "guests" in said


def test_a_deferred_user_half_serves_its_own_samples(symd: Program) -> None:
    recording = started()
    for cookie in 1, 2, 2:
        recording.sample(10, KERNEL, TEXT + 1, DEFERRED, cookie)
    recording.add(22, words(2, 2, 0x10001, 0x10002), tid=10)
    assert stacks(symd, recording) == {
        f"app (10);[no user stack];{KERNEL_NAME}+0x1": 1,
        f"app (10);app+0x2002;app+0x2001;{KERNEL_NAME}+0x1": 2,
    }


@pytest.mark.parametrize(
    ("limit", "depth", "is_cut"),
    [(0, 126, False), (0, 127, True), (0, 300, False), (8, 8, True), (500, 127, False)],
)
def test_truncation(symd: Program, limit: int, depth: int, is_cut: bool) -> None:
    recording = started([Event(max_stack=limit)])
    recording.sample(10, *[0x10001] * depth)
    [stack] = stacks(symd, recording)
    assert ("[truncated]" in stack) == is_cut


def test_periods_weigh_stacks_and_tables_count_samples(symd: Program) -> None:
    recording = started()
    recording.sample(10, 0x10001, period=30)
    recording.sample(10, 0x10001, period=12)
    assert stacks(symd, recording) == {"app (10);app+0x2001": 42}
    assert symd.json("perf.data")["cpu"]["samples"] == 2


@pytest.mark.parametrize("key", [Field.ID, Field.IDENTIFIER])
def test_cpu_time_is_chosen_among_events(symd: Program, key: Field) -> None:
    events = [
        Event("page-faults", 1, 2, USUAL | key, id=1),
        Event("cpu_core/cycles/", 0, 4 << 32, USUAL | key | Field.CPU * (key != Field.ID), id=2),
        Event("cpu_atom/cycles/", 0, 8 << 32, USUAL | key, id=3),
    ]
    recording = started(events)
    for event in range(3):
        recording.sample(10, 0x10000 + event, event=event)
    assert set(stacks(symd, recording)) == {"app (10);app+0x2001", "app (10);app+0x2002"}
    report = symd.run("translate", "perf.data").stdout
    assert "cpu_core/cycles/" in report
    assert "page-faults" in report


@pytest.mark.parametrize(
    ("how", "more"), [("dwarf", Field.STACK_USER), ("lbr", Field.BRANCH_STACK)]
)
def test_what_cannot_be_unwound_gets_the_command(symd: Program, how: str, more: Field) -> None:
    found, said = read(symd, plain([Event(fields=USUAL | more)]).as_file())
    assert found == {"app (10);[no stack];app+0x2010": 1}
    assert f"--call-graph {how}" in said
    assert "perf script -i perf.data" in said


def test_losses_count_once(symd: Program) -> None:
    recording = plain()
    recording.add(2, words(7, 5))
    recording.add(13, words(5))
    assert symd.json(recording.write(symd.cwd))["trace"]["events_lost"] == 5


def test_nothing_speaks_of_windows(symd: Program) -> None:
    recording = plain([Event(fields=USUAL & ~Field.CALLCHAIN)])
    recording.add(2, words(7, 5))
    recording.sample(10, 0x99999)
    for each in recording, started(), Recording():
        report = symd.run("translate", each.write(symd.cwd)).stdout
        assert not [word for word in ("Windows", "xperf", "wpr", "PDB", ".NET") if word in report]


def test_unfinished_cut_and_damaged_files_give_what_they_have(symd: Program) -> None:
    recording = plain()
    found, said = read(symd, recording.as_file(is_finished=False))
    assert found == PLAIN
    assert "did not finish" in said
    recording.sample(10, 0x10999)
    last = recording.records[-1]
    for whole in recording.as_file(), recording.as_pipe():
        at = whole.index(last)
        damaged = whole[:at] + bytes(8) + whole[at + 8 :]
        for data, cause in (whole[: at + 20], "cut short"), (damaged, "damaged"):
            found, said = read(symd, data)
            assert found == PLAIN
            assert cause in said
            strict = symd.run("translate", "--addresses", "--strict", "perf.data", check=False)
            assert strict.returncode != 0


def test_a_short_record_is_skipped(symd: Program) -> None:
    recording = plain()
    recording.records[:0] = [record(9, words(1)), record(10, words(1, 2, 3))]
    found, said = read(symd, recording.as_file())
    assert found == PLAIN
    assert "2 damaged" in said


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"2ELIFREP" + bytes(200), "big-endian"),
        (b"PERFFILE" + bytes(200), "first perf.data format"),
        (plain().as_file()[:60], "cut short"),
        (b"PERFILE2" + words(16), "what events"),
        (b"PERFILE2" + words(104, *[0] * 7, 1 << 24, 0, 0, 0), "--threads"),
    ],
    ids=["big-endian", "old", "cut", "empty", "folder"],
)
def test_refusals(symd: Program, data: bytes, cause: str) -> None:
    (symd.cwd / "perf.data").write_bytes(data)
    result = symd.run("translate", "perf.data", check=False)
    assert result.returncode == 1
    assert cause in result.stderr


def test_any_damage_ends_cleanly(symd: Program) -> None:
    recording = plain()
    recording.fork(11, 10)
    recording.sample(11, KERNEL, TEXT + 1, USER, 0x10003)
    recording.builds.append(("/gone/app", "ab" * 20))
    dice = random.Random(1)
    for whole in [recording.as_file(), recording.as_pipe()] * 40:
        data = bytearray(whole)
        for _ in range(4):
            value = dice.choice([0, 1, 10, 2**31, 2**32 - 1, dice.getrandbits(32)])
            struct.pack_into("<I", data, dice.randrange(2, len(data) // 4) * 4, value)
        (symd.cwd / "perf.data").write_bytes(data)
        result = symd.run("translate", "--addresses", "-f", "json", "perf.data", check=False)
        assert result.returncode in (0, 1)


def test_the_corpus_recording(symd: Program, corpus: Path) -> None:
    path = corpus / "perf/perf.data.callgraph-3.8"
    report = symd.json("--idle", path)
    listed = Path(f"{path}.buildids").read_text().splitlines()
    assert {entry["debug_id"] for entry in report["symbols"]} - {None} == {
        line.split()[0] for line in listed
    }
    # As perf report counts them.
    assert report["cpu"]["samples"] == 1768
    assert sum(symd.folded("--idle", path).values()) == 291177942
    own = {entry["module"]: entry["self"] for entry in report["symbols"]}
    assert (own["chrome"], own[KERNEL_NAME], own["ath9k.ko"]) == (1000, 646, 6)
