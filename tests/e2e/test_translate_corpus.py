"""Real traces, against what a separate reader made of them."""

import gzip
import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

import pytest

from support.program import Program, parse_folded

TRACES = [
    "SelfDescribingSingleEvent.etl.zip",
    "ShutdownPerfDiagLogger.etl.zip",
    "TraceLoggingTester.etl.zip",
    "diaghub.zip",
    "etw.etl.zip",
    "image_data_32_v2.etl.zip",
    "net.4.5.2.x64.etl.zip",
    "process_data_32_v3.etl.zip",
    "slow_ppt.etl.zip",
    "smallEtlFile.etl.zip",
    "wintracecmd.etl.zip",
]

each_sampled_trace = pytest.mark.parametrize("name", ["slow_ppt", "net.4.5.2.x64"])


def expectations(corpus: Path, name: str) -> Any:
    return json.loads((corpus / f"traces/{name}.expect.json").read_text())


def as_in_the_corpus(stack: str) -> str:
    """The bare pid, then only the frames that are in an image, in lower case."""
    root, *frames = stack.lower().split(";")
    pid = re.sub(r".*\((\d+)\)", r"\1", root)
    return ";".join([pid, *(frame for frame in frames if "+0x" in frame)])


@pytest.mark.parametrize("name", TRACES)
def test_every_trace_translates(symd: Program, corpus: Path, tmp_path: Path, name: str) -> None:
    outputs = ["-o", "report.txt", "-o", "report.json", "-o", "report.folded"]
    symd.run("translate", "--idle", *outputs, corpus / "traces" / name)

    report = json.loads((tmp_path / "report.json").read_text())
    assert report["trace"]["events"] > 0
    assert report["trace"]["damaged_buffers"] == report["trace"]["damaged_events"] == 0
    samples = report["cpu"]["samples"] if report["cpu"] else 0
    assert parse_folded((tmp_path / "report.folded").read_text()).total() == samples
    assert max(map(len, (tmp_path / "report.txt").read_text().splitlines())) <= 80


@each_sampled_trace
def test_counts(symd: Program, corpus: Path, name: str) -> None:
    expected = expectations(corpus, name)

    report = symd.json(corpus / f"traces/{name}.etl.zip")

    assert report["trace"]["events"] == expected["events"]
    assert report["cpu"]["samples"] == expected["samples"]
    by_pid: Counter[str] = Counter()
    for process in report["cpu"]["processes"]:
        by_pid[str(process["pid"])] += process["samples"]
    assert dict(+by_pid) == expected["samples_by_pid"]
    by_module: Counter[str] = Counter()
    for module in report["cpu"]["modules"]:
        by_module[module["name"].lower().replace("[unknown]", "?")] += module["self"]
    # The corpus counts compiled methods as outside every image. No image has their modules' names.
    assemblies = by_module.keys() - expected["self_samples_by_module"].keys()
    in_methods = sum(by_module.pop(name) for name in assemblies)
    assert in_methods == sum(process["self_samples"] for process in report["managed"] or [])
    by_module["?"] += in_methods
    assert dict(+by_module) == expected["self_samples_by_module"]


@each_sampled_trace
def test_stacks(symd: Program, corpus: Path, name: str) -> None:
    listed = parse_folded(
        gzip.decompress((corpus / f"traces/{name}.stacks.gz").read_bytes()).decode()
    )
    expected = Counter({stack: n for stack, n in listed.items() if stack.split(";")[0] != "0"})

    found: Counter[str] = Counter()
    for stack, count in symd.folded("--addresses", corpus / f"traces/{name}.etl.zip").items():
        found[as_in_the_corpus(stack)] += count

    # One sample of net.4.5.2.x64 has no kernel half. symd gives it the user half of the same
    # visit to the kernel, and the corpus only its address.
    assert found.total() == expected.total()
    assert (found - expected).total() <= 1


def test_a_trace_without_samples_has_no_cpu_section(symd: Program, corpus: Path) -> None:
    report = symd.json(corpus / "traces/wintracecmd.etl.zip")

    assert report["trace"]["events"] == expectations(corpus, "wintracecmd")["events"]
    assert report["cpu"] is None
