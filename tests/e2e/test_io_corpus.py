"""Disk I/O in real traces, against a separate reader's totals and PerfView's events."""

import json
import re
import zipfile
from pathlib import Path
from typing import Any

import pytest

from support.etl.io import MERGED_CONFIG
from support.program import Argument, Program

OPERATIONS = {"Read": "read", "Write": "write", "FlushBuffers": "flush"}
NET = "net.4.5.2.x64"


def translate(symd: Program, corpus: Path, name: str, *options: Argument) -> Any:
    path = corpus / f"traces/{name}.etl.zip"
    return symd.run("translate", "--format", "json", path, *options).json()


def number(text: str) -> float:
    return float(text.replace(",", ""))


@pytest.mark.parametrize("name", ["slow_ppt", NET])
def test_totals(symd: Program, corpus: Path, name: str) -> None:
    expected = json.loads((corpus / f"traces/{name}.expect.json").read_text())["disk"]
    whole = translate(symd, corpus, name)
    disk = whole["disk"]
    assert {key: disk[key] for key in expected} == expected
    for table in "processes", "files", "disks":
        assert {key: sum(row[key] for row in disk[table]) for key in expected} == expected
    assert whole["file_io"] is None
    assert not {"slow_io", "saturated_disk"} & {finding["kind"] for finding in whole["findings"]}

    view = symd.folded("--view", "disk", corpus / f"traces/{name}.etl.zip")
    assert view.total() == pytest.approx(disk["service_ms"] * 1000, abs=len(view))


def test_counts_agree_with_perfview(symd: Program, corpus: Path) -> None:
    baseline = (corpus / f"traces/{NET}.baseline.txt").read_text(errors="replace")
    counts = dict(
        re.findall(r"^COUNT Windows Kernel/(?:DiskIO|Memory)/(\w+):(\d+)", baseline, re.M)
    )
    whole = translate(symd, corpus, NET)
    disk = whole["disk"]
    found = disk["reads"], disk["writes"], disk["flushes"], whole["hard_faults"]["faults"]
    assert found == tuple(int(counts[kind]) for kind in (*OPERATIONS, "HardFault"))
    assert disk["unfinished"] == 0


def test_events_agree_with_perfview(symd: Program, corpus: Path) -> None:
    baseline = (corpus / f"traces/{NET}.baseline.txt").read_text(errors="replace")
    pattern = r"^EVENT ([\d,.]+): Windows Kernel/\w+/(Read|Write|FlushBuffers|HardFault) (.*)"
    events = re.findall(pattern, baseline, re.M)
    assert len(events) == 17
    for time, kind, rest in events:
        fields, end = dict(re.findall(r"(\w+)=([^;]*);", rest)), number(time)
        whole = translate(
            symd, corpus, NET, "--from", f"{end - 0.01:.3f}ms", "--to", f"{end:.3f}ms"
        )
        (request,) = (
            row
            for row in whole["hard_faults" if kind == "HardFault" else "disk"]["slowest"]
            if abs(row["start_ms"] + row["elapsed_ms"] - end) < 0.002
        )
        assert request["operation"] == OPERATIONS.get(kind, "read")
        assert request["elapsed_ms"] == pytest.approx(number(fields["ElapsedTimeMSec"]), abs=0.001)
        if kind == "FlushBuffers":  # PerfView takes a flush's thread from the wrong field.
            continue
        assert (request["pid"], request["tid"]) == (int(fields["PID"]), int(fields["TID"]))
        assert request["bytes"] == number(fields.get("TransferSize") or fields["ByteCount"])
        assert request["file"].startswith(fields["FileName"].removesuffix("..."))
        if kind != "HardFault":
            service = number(fields["DiskServiceTimeMSec"])
            assert request["service_ms"] == pytest.approx(service, abs=0.001)
            assert request["priority"].replace(" ", "") == fields["Priority"].lower()


def test_partitions_give_the_letters_that_merging_does(
    symd: Program, corpus: Path, tmp_path: Path
) -> None:
    with zipfile.ZipFile(corpus / "traces/slow_ppt.etl.zip") as archive:
        merged = archive.read("slow_ppt.etl")
    assert MERGED_CONFIG.bytes_le in merged
    (tmp_path / "bare.etl").write_bytes(merged.replace(MERGED_CONFIG.bytes_le, bytes(16)))
    files = symd.run("translate", "--format", "json", "bare.etl").json()["disk"]["files"]
    assert files == translate(symd, corpus, "slow_ppt")["disk"]["files"]
    assert files[0]["file"].startswith("C:\\")
