"""`symd translate` on the text of `perf script` and on folded stacks."""

import gzip
import re
import shutil
import subprocess
import sys
import zipfile
from collections import Counter
from pathlib import Path

import pytest

from support.program import Argument, Program, Result, parse_folded

CHAIN = "\t            11a0 leaf+0x10 (/bin/app)\n\t    7f0000001000 main+0x2 (/lib/libc.so.6)\n\n"
STACK = "libc.so.6!main;app!leaf"
TEXT = (
    f"app 10/11 [001] 100.000000:        250 cpu-clock: \n{CHAIN}"
    f"app 10/12 [000] 101.000000:        250 cpu-clock: \n{CHAIN}"
    f"tool 20/20 [000] 102.500000:        250 cpu-clock: \n{CHAIN}"
)
FOLDED = {f"app (10);{STACK}": 500, f"tool (20);{STACK}": 250}


@pytest.fixture
def path(tmp_path: Path) -> Path:
    return tmp_path / "input"


def translate(symd: Program, path: Path, text: str | bytes, *options: Argument) -> Result:
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return symd.run("translate", path, *options, check=False)


def fold(symd: Program, path: Path, text: str | bytes, *options: Argument) -> Counter[str]:
    result = translate(symd, path, text, "-f", "folded", *options)
    assert result.returncode == 0, result.stderr
    return result.folded()


@pytest.mark.parametrize(
    ("header", "root", "weight"),
    [
        ("app 11 100.5:         70 cycles:u: ", "app (?)", 70),
        ("app 10/11 [003] 100.000000001: cycles: ", "app (10)", 1),
        ("app 11 K     100.5:         70 cycles: ", "app (?)", 70),
        ("app 11 cpu-clock: ", "app (?)", 1),
        ("Thread 2    11 cpu-clock: ", "Thread 2 (?)", 1),
        ("Thread 2    11         70 cpu-clock: ", "Thread 2 (?)", 70),
        ("a;b (1) 7: 10/11 100.5: cycles: ", "a:b (1) 7: (10)", 1),
        ("kworker/0:1 5/5 [000] 1.5: sched:sched_switch: prev_pid=5", "kworker/0:1 (5)", 1),
        ("app    11         70 ", "app (?)", 70),
        ("app ", "app (?)", 1),
        ("   10/11    100.5: ", "[unknown] (10)", 1),
        ("", "[unknown] (?)", 1),
        (":-1    -1 [000] 100.5: cycles: ", ":-1 (?)", 1),
    ],
)
def test_headers(symd: Program, path: Path, header: str, root: str, weight: int) -> None:
    assert fold(symd, path, f"{header}\n{CHAIN}" * 2) == {f"{root};{STACK}": 2 * weight}


@pytest.mark.parametrize(
    ("frame", "label"),
    [
        ("f(int, void (*)(char))+0x1 (/a b/lib (x86).so)", "lib (x86).so!f(int, void (*)(char))"),
        ("Lio/Loop;.run (/tmp/perf-7.map)", "perf-7.map!Lio/Loop:.run"),
        ("A::operator->+0x4 (/bin/app (deleted))", "app!A::operator->"),
        ("schedule ([kernel.kallsyms])", "[kernel.kallsyms]!schedule"),
        ("f (/bin/app+0x11a0)", "app!f"),
        ("[unknown] (/bin/app)", "app!?"),
        ("[unknown] ([unknown])", "[unknown]"),
        ("(/bin/app)", "app!?"),
        ("f(int)", "f(int)"),
    ],
)
def test_frames(symd: Program, path: Path, frame: str, label: str) -> None:
    text = f"app 1/1 1.5: cycles: \n\t            11a0 {frame}\n\n"
    assert fold(symd, path, text) == {f"app (1);{label}": 1}


def test_samples_without_call_chains(symd: Program, path: Path) -> None:
    text = "              dd 7/7 1.5:          9 cycles:            401000 read+0x1 (/bin/dd)\n" * 2
    assert fold(symd, path, text) == {"dd (7);[no stack];dd!read": 18}
    assert "perf record -g" in " ".join(translate(symd, path, text).stdout.split())


def test_inlined_calls_and_source_lines(symd: Program, path: Path) -> None:
    header = "app 1/1 1.5: cycles: \n"
    plain = f"{header}\t 11a0 in+0x1 (inlined)\n\t 11a0 out+0x1 (/app)\n\t 9000 top (inlined)\n\n"
    lines = (
        f"{header}\t 11a0 in+0x1\n  a.h:3 (inlined)\n\t 11a0 out+0x1 (/app)\n  a.c:9\n"
        "\t 9000 top\n  libc.so.6[9000] (inlined)\n\n"
    )
    for text in plain, lines:
        assert fold(symd, path, text) == {"app (1);top;app!out;app!in [inlined]": 1}
        assert fold(symd, path, text, "--no-inlines") == {"app (1);top;app!out": 1}
    assert fold(symd, path, lines, "--lines") == {
        "app (1);top;app!out (a.c:9);app!in (a.h:3) [inlined]": 1
    }


def test_the_event_that_measures_the_cpu_is_chosen(symd: Program, path: Path) -> None:
    fault = f"other 3/3 99.0:          5 page-faults: \n{CHAIN}"
    text = fault + TEXT + fault
    assert fold(symd, path, text) == FOLDED
    report = translate(symd, path, text, "-f", "json").json()
    assert (report["cpu"]["event"], report["cpu"]["samples"]) == ("cpu-clock", 3)
    assert "2 samples of page-faults" in report["trace"]["notes"][0]


def test_the_report_gives_only_what_the_text_does(symd: Program, path: Path) -> None:
    trace = translate(symd, path, TEXT, "-f", "json").json()["trace"]
    assert (trace["platform"], trace["duration_ms"], trace["notes"]) == ("linux", 2500, [])
    assert trace["cpus"] is trace["events_lost"] is None
    untimed = f"# nrcpus online : 16\napp 11 cycles: \n{CHAIN}"
    trace = translate(symd, path, untimed, "-f", "json").json()["trace"]
    assert (trace["cpus"], trace["duration_ms"]) == (16, None)
    for text in TEXT, untimed, "a;b 1\n":
        for output in "text", "json":
            report = translate(symd, path, text, "-f", output).stdout
            assert report
            assert not re.search("wpr|xperf|PDB|Windows|Events lost| 0 processors", report)


def test_filters(symd: Program, path: Path) -> None:
    app, tool = f"app (10);{STACK}", f"tool (20);{STACK}"
    assert fold(symd, path, TEXT, "--process", "20") == {tool: 250}
    assert fold(symd, path, TEXT, "--process", "app") == {app: 500}
    assert fold(symd, path, TEXT, "--thread", "12") == {app: 250}
    assert fold(symd, path, TEXT, "--from", "1s", "--to", "2.5s") == {app: 250}
    assert fold(symd, path, f"{app} 1\n{tool} 2\n", "--process", "tool") == {tool: 2}
    idle = f"swapper     0 [000] 99.0:        250 cpu-clock: \n{CHAIN}"
    assert fold(symd, path, idle + TEXT) == FOLDED
    assert fold(symd, path, idle + TEXT, "--idle")[f"swapper (0);{STACK}"] == 250


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (f"app 11 cycles: \n{CHAIN}", ["--from", "1s"], "has no time"),
        (f"app 11 cycles: \n{CHAIN}", ["--process", "11"], "-F +pid"),
        (f"app 1.5: cycles: \n{CHAIN}", ["--thread", "11"], "no thread id"),
        ("a;b 1\n", ["--thread", "1"], "no threads or times"),
        ("a;b 1\n", ["--process", "a"], "name no processes"),
        ("a;b 1\na;c 1.5\n", [], "input:2: expected frames"),
        (f"a;b {2**64}\n", [], "whole count"),
        (f"a {2**63}\nb {2**63}\n", [], "more than 64 bits"),
        (TEXT.encode("utf-16"), [], "UTF-16"),
        (gzip.compress(TEXT.encode(), mtime=0)[:-9], [], "cut short"),
        ("Dear reader,\nthis is prose.\n", [], "is not a trace"),
    ],
    ids=range(11),
)
def test_refusals(
    symd: Program, path: Path, text: str | bytes, options: list[str], cause: str
) -> None:
    result = translate(symd, path, text, *options)
    assert result.returncode != 0
    assert cause in result.stderr


def test_kinds_do_not_mix(symd: Program, path: Path, tmp_path: Path) -> None:
    (tmp_path / "other").write_text("a;b 1\n")
    assert "translate each kind by itself" in translate(symd, path, TEXT, tmp_path / "other").stderr


def test_a_cut_sample_is_left_out(symd: Program, path: Path) -> None:
    cut = {f"app (10);{STACK}": 500}
    for text in TEXT[:-1], TEXT[:-12], TEXT[: TEXT.rindex("\t")]:
        assert fold(symd, path, text) == cut
        assert "last sample is left out" in translate(symd, path, text).stdout
        assert translate(symd, path, text, "--strict").returncode != 0


def test_text_as_it_is_saved(symd: Program, path: Path, tmp_path: Path) -> None:
    text = TEXT * 2000  # Several reads long.
    expected = {stack: weight * 2000 for stack, weight in FOLDED.items()}
    with zipfile.ZipFile(tmp_path / "zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("notes.txt", "Build 5\n")
        archive.writestr("out.perf", text)
    for data in (
        text.encode(),
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        text.replace("\t", "    ").encode(),
        gzip.compress(text[:999].encode()) + gzip.compress(text[999:].encode()),
        (tmp_path / "zip").read_bytes(),
    ):
        assert fold(symd, path, data) == expected
        assert symd.run("translate", "-f", "folded", "-", stdin=data).folded() == expected


def test_folded_stacks_of_other_tools(symd: Program, path: Path) -> None:
    text = "main;A::operator!=;[libc.so.6] 3\nmain;run (a.py:7) 4\nmain;run (a.py:7) 1\n"
    assert fold(symd, path, text) == parse_folded(text.replace("4\nmain;run (a.py:7) 1", "5"))
    report = translate(symd, path, text, "-f", "json").json()
    assert (report["cpu"]["samples"], report["cpu"]["processes"]) == (8, [])
    assert {row["name"]: (row["self"], row["total"]) for row in report["cpu"]["functions"]} == {
        "main": (0, 8),
        "A::operator!=": (0, 3),
        "[libc.so.6]": (3, 3),
        "run (a.py:7)": (5, 5),
    }
    assert report["trace"]["platform"] is report["trace"]["duration_ms"] is None


def test_differential_files_are_refused(symd: Program, path: Path) -> None:
    result = translate(symd, path, "main;parse 10 25\r\nmain;draw 7\t0\r\nmain 0 3\r\n")
    assert result.returncode != 0
    assert "differential" in result.stderr
    for text in ("main;worker 1 5\nmain;draw 7\n", "main line 3;run line 12 5\n"):
        assert fold(symd, path, text) == parse_folded(text)
    assert fold(symd, path, "main;worker 1; 5\n") == {"main;worker 1": 5}


def test_own_folded_stacks_give_the_same_tables(symd: Program, path: Path) -> None:
    text = TEXT.replace(" 250 ", " ")
    direct = translate(symd, path, text, "-f", "json").json()["cpu"]
    folded = translate(symd, path, text, "-f", "folded").stdout
    again = translate(symd, path, folded, "-f", "json").json()["cpu"]
    for table in "samples", "processes", "modules", "functions":
        assert again[table] == direct[table]


def as_flamegraph_spells(stack: str) -> str:
    root, *frames = stack.split(";")
    names = [root.rsplit(" (", 1)[0].replace(" ", "_")]
    for frame in frames:
        module, _, name = frame.partition("!")
        name = f"[{module}]" if name == "?" else re.sub(r"\(.*", "", name or module)
        names.append(name.removeprefix("L") if "/" in name else name)
    return ";".join(names)


@pytest.mark.parametrize("name", ["dd-stacks", "funcab-pid", "vertx-stacks"])
def test_the_corpus_gives_flamegraphs_stacks(symd: Program, corpus: Path, name: str) -> None:
    ours: Counter[str] = Counter()
    text = corpus / f"perf/perf-{name}-01.txt"
    for stack, weight in symd.folded(text).items():
        ours[as_flamegraph_spells(stack)] += weight
    theirs = (corpus / f"perf/perf-{name}-01-collapsed-all.txt").read_text()
    theirs = theirs.replace(";  ", ";[libc-2.15.so] ")  # perf left this name blank.
    assert ours == parse_folded(re.sub(r"_\[[kj]\]", "", theirs))


def test_a_fresh_recording(symd: Program, path: Path, tmp_path: Path) -> None:
    def perf(*arguments: Argument) -> subprocess.CompletedProcess[str]:
        command = ["perf", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)

    work = sys.executable, "-c", "sum(range(10**7))"
    if (
        not shutil.which("perf")
        or perf("record", "-No", "perf.data", "-e", "cpu-clock", "-g", *work).returncode
    ):
        pytest.skip("perf cannot record here")
    table = perf(
        "report", "-i", "perf.data", "--no-children", "-g", "none", "-F", "sample,dso", "-q"
    ).stdout
    expected = {name: int(count) for count, name in re.findall(r"(\d+) +(\S+)", table)}
    assert expected
    for fields in [], ["-F", "+pid,+misc"], ["--header"], ["-F", "comm,tid,ip,sym,dso"]:
        report = translate(
            symd, path, perf("script", "-i", "perf.data", *fields).stdout, "-f", "json"
        ).json()
        modules = report["cpu"]["modules"]
        assert {row["name"]: row["self"] for row in modules if row["self"]} == expected
        assert report["trace"]["notes"] == []
