"""Runs the benchmarks, and prints each one's ratio beside its peer."""

import argparse
import hashlib
import importlib
import os
import shutil
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.harness import Case, Context, Outcome, Row, SkippedError, run_case
from support.program import ROOT, Program

HERE = Path(__file__).parent
LINE = "{:<44} {:>8} {:>8} {:>6} {:>6}  {:<15} {:>8} {:>6}  {}"
HEADING = "", "wall ms", "CPU ms", "MiB", "daemon", "peer", "wall ms", "MiB", "symd / peer"


def inputs_folder() -> Path:
    """The folder of generated inputs, emptied if the code that generates them has changed."""
    folder = ROOT / "build/bench"
    sources = sorted([*HERE.glob("inputs/*.*"), *ROOT.glob("tests/support/etl/*.py")])
    sources += sorted(ROOT.glob("tests/support/*_writer.py"))
    stamp = folder / hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    if not stamp.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        stamp.touch()
    return folder


def all_rows(context: Context) -> list[Row]:
    names = sorted(path.stem for path in HERE.glob("bench_*.py"))
    return [row for name in names for row in importlib.import_module(f"bench.{name}").rows(context)]


def describe(name: str, case: Case, outcome: Outcome) -> str:
    own, peer, daemon_peak = outcome
    ratios = {
        "time": own.wall_seconds / peer.wall_seconds,
        "memory": own.peak_mib / peer.peak_mib,
        "memory in all": (own.peak_mib + daemon_peak) / peer.peak_mib,
    }
    more, less = (">", "<") if peer.was_cut_short else ("", "")
    return LINE.format(
        name,
        f"{own.wall_seconds * 1000:.0f}",
        f"{own.cpu_seconds * 1000:.0f}",
        f"{own.peak_mib:.1f}",
        f"{daemon_peak:.1f}" if daemon_peak else "-",
        case.peer.name,
        f"{more}{peer.wall_seconds * 1000:.0f}",
        f"{more}{peer.peak_mib:.1f}",
        ", ".join(f"{less}{ratios[measure]:.3g} x {measure}" for measure in case.compare),
    )


def run_rows(symd: Program, rows: list[Row], runs: int) -> None:
    print(LINE.format(*HEADING), flush=True)
    for row in rows:
        try:
            case = row.prepare()
            print(describe(row.name, case, run_case(symd, case, runs)), flush=True)
        except SkippedError as reason:
            print(f"{row.name:<44} SKIPPED: {reason}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("words", nargs="*", help="run the rows whose names hold all of these")
    parser.add_argument("--list", action="store_true", help="only print the rows' names")
    parser.add_argument("--runs", type=int, default=5, help="timed runs of each side [5]")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")

    corpus = os.environ.get("SYMD_CORPUS")
    if not corpus:
        print("SKIPPED: the rows on real files, since SYMD_CORPUS is not set.", file=sys.stderr)
    with (
        TemporaryDirectory() as folder,
        closing(Program(Path(folder), ROOT)) as symd,
        ExitStack() as servers,
    ):
        context = Context(inputs_folder(), Path(corpus) if corpus else None, symd, servers)
        every_row = all_rows(context)
        rows = [row for row in every_row if all(word in row.name for word in options.words)]
        if not rows:
            parser.error("no row has such a name; --list prints them")
        if options.list:
            print("\n".join(row.name for row in rows))
        else:
            run_rows(symd, rows, options.runs)


main()
