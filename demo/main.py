"""Generates a sample trace with its PDBs, serves the PDBs on loopback and translates the trace.

Usage: main.py SYMD FOLDER, with tests/ on PYTHONPATH. scripts/demo does the set-up and runs this.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import recording
import toolchain
from support.symbol_server import SymbolServer

INTRODUCTION = """\
This trace is generated, not recorded. game.exe, physics.dll and their PDBs were
just built from demo/src. The samples, switches, frames and GPU packets are all
made up, with stacks of their real addresses. In one frame the physics takes
80 ms too long, for symd to find. display.sys has no PDB, to show how missing
symbols are reported.

$ export _NT_SYMBOL_PATH='{symbol_path}'
$ {symd} translate {trace} -o {report}
"""
CLOSING = """
That was part of {report}, which also has threads and waits.
The symbol server has stopped. To go on with the same trace:
  {symd} translate --symbol-path {store} {trace}
To translate a trace of your own:
  scripts/demo FILE"""

# The report's sections that are not shown, by how their headings start.
LEFT_OUT = (
    *("Top processes", "Top modules", "Top functions, by total", "Hottest stacks"),
    *("CPU time by process", "Top threads", "Use of the processors"),
    *("Waits", "Where busy threads waited", "Longest waits", "Ready but not running"),
    *("Graphics kernel", "Not recorded"),
)


def generate(folder: Path, store: Path, trace: Path) -> None:
    dll = toolchain.build(folder / "physics.dll", "/dll", "/noentry")
    exe = toolchain.build(folder / "game.exe", "/entry:main", "/subsystem:console", "physics.lib")
    for binary in (exe, dll):
        published = store / binary.module.store_path
        published.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(binary.pdb, published)
    recording.record(exe, dll).write(trace)


def translate(symd: str, trace: Path, report: Path, symbol_path: str, cache: Path) -> int:
    """Runs symd apart from the user's own symbol servers, cache and daemon."""
    others = "SYMD_SERVER", "_NT_ALT_SYMBOL_PATH", "DEBUGINFOD_URLS"
    env = {name: value for name, value in os.environ.items() if name not in others}
    env |= {"_NT_SYMBOL_PATH": symbol_path, "SYMD_CACHE_DIR": str(cache), "no_proxy": "127.0.0.1"}
    try:
        return subprocess.run(
            [symd, "translate", trace, "-o", report], env=env, check=False
        ).returncode
    finally:
        subprocess.run([symd, "stop"], env=env, check=False, capture_output=True)


def excerpt(report: str) -> str:
    sections = re.split(r"\n\n(?=[A-Z])", report.strip())
    return "\n\n".join(section for section in sections if not section.startswith(LEFT_OUT))


def main(symd: str, folder: Path) -> int:
    store, trace, report = folder / "symbols", folder / "sample.etl", folder / "sample.txt"
    names = {"symd": symd, "store": store, "trace": trace, "report": report}
    generate(folder / "bin", store, trace)
    # The cache starts empty, so that every run shows the downloads working.
    with SymbolServer() as server, TemporaryDirectory(prefix="cache-", dir=folder) as cache:
        for pdb in store.glob("*/*/*"):
            server.publish(str(pdb.relative_to(store)), pdb.read_bytes())
        symbol_path = f"srv*{server.url}"
        print(INTRODUCTION.format(symbol_path=symbol_path, **names), flush=True)
        status = translate(symd, trace, report, symbol_path, Path(cache).resolve())
    if status == 0:
        print(excerpt(report.read_text()))
        print(CLOSING.format(**names))
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
