"""Real PDBs, against their publishers' dumps (.expect.tsv) and a second reader (.derived.tsv)."""

import csv
import re
import subprocess
from pathlib import Path

import pytest

from support.frames import Frame, resolve
from support.program import Program

Row = dict[str, str]

TABLES = [
    "breakpad/dump_syms_regtest64.expect.tsv",
    "breakpad/omap_reorder_bbs.expect.tsv",
    "breakpad/omap_reorder_funcs.expect.tsv",
    "breakpad/omap_stretched.expect.tsv",
    "cpython/_decimal.derived.tsv",
    "dump_syms/basic32-min.expect.tsv",
    "dump_syms/basic32.expect.tsv",
    "lumix/studio.derived.tsv",
    "samply/softokn3.derived.tsv",
    "seh_tests/xcpt4_arm64.derived.tsv",
    "symbolic/crash.expect.tsv",
    "symbolic/crash.inline.expect.tsv",
    "tecken/qipcap64.expect.tsv",
]

# Three functions' line tables start at this one's address. The second reader takes the first,
# but only the last has this function's size.
WRONG_IN_TABLES = {"__ppgsfailure"}

UNSUPPORTED = {
    "dotnet/HelloWorld.pdb": "managed .NET PDB",
    "dotnet/HelloWorld.pdz": "managed .NET PDB",
    "symbolic/portable.pdb": "portable .NET PDB",
    "symstore/longroot.pdb": "managed .NET PDB",
    "symstore/vc140.pdb": "type-only PDB",
}


def read_table(path: Path) -> list[Row]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def unpacked(pdb: Path, folder: Path) -> Path:
    if pdb.exists():
        return pdb
    subprocess.run(["cabextract", "-q", "-d", folder, pdb.with_suffix(".pd_")], check=True)
    return folder / pdb.name


def name_agrees(row: Row, name: str) -> bool:
    recorded = row["record_names"].split(" | ")
    if name in (row["function"], *recorded):
        return True
    if "public" not in row["flags"].split(",") and "@" not in row["record_names"]:
        return False
    # The tables have the linker's name. Dumpers spell templates and made-up names their own way.
    stem = re.split("<|::`", name.removeprefix("[thunk]:"))[0]
    return bool(stem) and any(stem in spelling for spelling in (row["function"], *recorded))


def agrees(row: Row, frames: list[Frame]) -> bool:
    flags = set(row["flags"].split(","))
    *inlined, outer = frames
    if not outer.function:
        return "omap-unmapped" in flags
    if not name_agrees(row, outer.function):
        return False
    if flags & {"folded", "multi"}:
        return True
    line = 0 if "hidden-line" in flags else int(row["line"] or 0)
    path = outer.file.replace("\\", "/")
    calls = [int(call.rpartition(":")[2]) for call in row["inline_frames"].split(" | ") if call]
    return (
        outer.line == line
        and ("file-rewritten" in flags or row["file"].replace("\\", "/").endswith(path))
        and (not row["inline_depth"] or [frame.line for frame in inlined] == calls)
    )


@pytest.mark.parametrize("table", TABLES)
def test_names_lines_and_inlines(symd: Program, corpus: Path, tmp_path: Path, table: str) -> None:
    rows = read_table(corpus / "pdb" / table)
    rows = [row for row in rows if row["function"] not in WRONG_IN_TABLES]
    pdb = unpacked(corpus / "pdb" / f"{table.partition('.')[0]}.pdb", tmp_path)
    answers = resolve(symd, pdb, (int(row["rva"], 16) for row in rows))
    assert rows
    assert [pair for pair in zip(rows, answers, strict=True) if not agrees(*pair)] == []


def test_every_native_pdb_answers_under_its_key(
    symd: Program, corpus: Path, tmp_path: Path
) -> None:
    for row in read_table(corpus / "pdb/files.tsv"):
        if row["file"] in UNSUPPORTED:
            continue
        link = tmp_path / "store" / row["key"]
        link.parent.mkdir(parents=True, exist_ok=True)
        pdb = unpacked((corpus / "pdb" / row["file"]).with_suffix(".pdb"), tmp_path)
        link.write_bytes(pdb.read_bytes())
        module, path = row["key"].rpartition("/")[0], f"srv*{tmp_path / 'store'}"
        answers = resolve(symd, module, range(0x1000, 0x20000, 0x40), "--symbol-path", path)
        assert any(frames[0].function for frames in answers), row["file"]


@pytest.mark.parametrize("name", UNSUPPORTED)
def test_other_kinds_are_refused_by_name(symd: Program, corpus: Path, name: str) -> None:
    result = symd.run("resolve", corpus / "pdb" / name, "1000", check=False)
    assert UNSUPPORTED[name] in result.stderr
