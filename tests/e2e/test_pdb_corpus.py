"""Real PDBs, against their publishers' dumps (.expect.tsv) and a second reader (.derived.tsv)."""

import csv
import re
import subprocess
from pathlib import Path

import pytest

from support.frames import Frame, resolve
from support.program import TIMEOUT, Program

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


def source_of(table: Path) -> Path:
    """The PDB that a table is about, or its cabinet."""
    pdb = table.with_name(f"{table.name.partition('.')[0]}.pdb")
    return pdb if pdb.exists() else pdb.with_suffix(".pd_")


def respelled(name: str) -> str:
    name = name.replace(")const __ptr64", ")const ").replace(" __ptr64", "")
    name = re.sub(r"A0x[0-9a-f]{8}::", "`anonymous namespace'::", name)
    return re.sub(r"(\w+)(<.*>)::(~?)\1$", r"\1\2::\3\1\2", name)


def name_agrees(row: Row, name: str) -> bool:
    recorded = row["record_names"].split(" | ")
    if name in (row["function"], *map(respelled, recorded)):
        return True
    if "public" not in row["flags"].split(",") and "@" not in row["record_names"]:
        return False
    # The tables have the linker's name. Dumpers spell templates and made-up names their own way.
    stem = re.split("<|::`", name.removeprefix("[thunk]:"))[0]
    return bool(stem) and any(stem in spelling for spelling in (row["function"], *recorded))


def call_agrees(call: str, frame: Frame) -> bool:
    """The tables add parameters or leave the class out, and call a constructor `{ctor}`."""
    function, _, position = call.rpartition(" @ ")
    path, _, line = position.rpartition(":")
    own_name = re.findall(r"[\w{}]+", function.partition("(")[0])[-1]
    return (
        frame.line == int(line)
        and path.replace("\\", "/").endswith(frame.file.replace("\\", "/").rpartition("/")[2])
        and (own_name in frame.function or own_name in ("{ctor}", "{dtor}"))
    )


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
    calls = [call for call in row["inline_frames"].split(" | ") if call]
    return (
        outer.line == line
        and ("file-rewritten" in flags or row["file"].replace("\\", "/").endswith(path))
        and (not row["inline_depth"] or len(inlined) == len(calls))
        and all(map(call_agrees, calls, inlined))
    )


@pytest.mark.parametrize("table", TABLES)
def test_names_lines_and_inlines(symd: Program, corpus: Path, table: str) -> None:
    rows = read_table(corpus / "pdb" / table)
    rows = [row for row in rows if row["function"] not in WRONG_IN_TABLES]
    pdb = source_of(corpus / "pdb" / table)
    answers = resolve(symd, pdb, (int(row["rva"], 16) for row in rows))
    assert rows
    assert [pair for pair in zip(rows, answers, strict=True) if not agrees(*pair)] == []


def test_a_stripped_pdb_gives_the_same_names(symd: Program, corpus: Path) -> None:
    addresses = range(0x1000, 0x80000, 5)
    full = resolve(symd, corpus / "pdb/dump_syms/basic32.pd_", addresses)
    stripped = resolve(symd, corpus / "pdb/dump_syms/basic32-min.pdb", addresses)
    pairs = {
        (record[-1].function, public[-1].function)
        for record, public in zip(full, stripped, strict=True)
        if record[-1].function and public[-1].function and record[-1].offset == public[-1].offset
    }
    differing = [pair for pair in pairs if pair[0] != pair[1]]
    assert len(pairs) > 2000
    assert len(differing) < len(pairs) / 100, differing


def test_calls_inlined_across_compilands_have_names(symd: Program, corpus: Path) -> None:
    answers = resolve(symd, corpus / "pdb/syzygy/test_dll_iltcg.dll.pdb", range(0x1000, 0x20000))
    names = {frame.function for frames in answers for frame in frames[:-1]}
    assert "Used::Used" in names
    assert "" not in names


def test_fastlink_pdb_has_lines_and_thunks(symd: Program, corpus: Path) -> None:
    answers = resolve(symd, corpus / "pdb/symbolic/CppConsoleApp.pdb", range(0x11000, 0x18000))
    found = {(frame.function, frame.quality) for (frame,) in answers}
    assert {("main", "lines"), ("[thunk]:main", "public")} <= found


def test_every_native_pdb_answers_under_its_key(
    symd: Program, corpus: Path, tmp_path: Path
) -> None:
    for row in read_table(corpus / "pdb/files.tsv"):
        if row["file"] in UNSUPPORTED:
            continue
        link = tmp_path / "store" / row["key"]
        link.parent.mkdir(parents=True, exist_ok=True)
        link.write_bytes((corpus / "pdb" / row["file"]).read_bytes())
        module, path = row["key"].rpartition("/")[0], f"srv*{tmp_path / 'store'}"
        answers = resolve(symd, module, range(0x1000, 0x20000, 0x40), "--symbol-path", path)
        assert any(frames[0].function for frames in answers), row["file"]


@pytest.mark.parametrize("name", UNSUPPORTED)
def test_other_kinds_are_refused_by_name(symd: Program, corpus: Path, name: str) -> None:
    result = symd.run("resolve", corpus / "pdb" / name, "1000", check=False)
    assert UNSUPPORTED[name] in result.stderr


def test_every_other_file_resolves(symd: Program, corpus: Path) -> None:
    files = {path for path in corpus.glob("pdb/*/*") if path.suffix != ".tsv"}
    files -= {corpus / "pdb" / name for name in UNSUPPORTED}
    assert files
    for path in files:
        answers = resolve(symd, path, range(0x1000, 0x20000, 0x40))
        assert any(frames[0].function for frames in answers), path


@pytest.mark.parametrize(
    "name", ["lumix/studio.pd_", "dump_syms/basic32.pd_"], ids=["LZX", "MSZIP"]
)
def test_a_cabinet_equals_what_cabextract_makes_of_it(
    symd: Program, corpus: Path, tmp_path: Path, name: str
) -> None:
    cabinet = corpus / "pdb" / name
    subprocess.run(["cabextract", "-q", "-d", tmp_path, cabinet], check=True, timeout=TIMEOUT)
    addresses = range(0x1000, 0x200000, 61)
    expected = resolve(symd, tmp_path / cabinet.with_suffix(".pdb").name, addresses)
    assert any(frames[0].line for frames in expected)
    assert resolve(symd, cabinet, addresses) == expected


def dump_agrees(row: Row, frames: list[Frame]) -> bool:
    """The row is a sample of the dump, so only the signature is lost."""
    *inlined, outer = frames
    line = 0 if "hidden-line" in row["flags"] else int(row["line"] or 0)
    calls = [int(call.rpartition(":")[2]) for call in row["inline_frames"].split(" | ") if call]
    return (
        outer.function != ""
        and outer.function in row["function"]
        and (outer.line, outer.file) == (line, row["file"] if line else "")
        and [frame.line for frame in inlined] == calls
    )


@pytest.mark.parametrize(
    "table", [name for name in TABLES if name.count(".") == 2 and "expect" in name]
)
def test_breakpad_files(symd: Program, corpus: Path, table: str) -> None:
    rows = read_table(corpus / "pdb" / table)
    dump = corpus / "pdb" / table.replace(".expect.tsv", ".sym")
    answers = resolve(symd, dump, (int(row["rva"], 16) for row in rows))
    assert rows
    assert [pair for pair in zip(rows, answers, strict=True) if not dump_agrees(*pair)] == []


def test_two_dumpers_names_merge_with_the_pdbs(symd: Program, corpus: Path) -> None:
    folder = corpus / "pdb/dump_syms"
    rows = read_table(folder / "basic32.expect.tsv")
    # Microsoft's reader drops words from template arguments, and the dumpers choose among aliases.
    rows = [row for row in rows if row["flags"] == "func" and "<" not in row["record_names"]]
    addresses = [int(row["rva"], 16) for row in rows]
    assert len(addresses) > 500
    pdb, google, mozilla = (
        [frames[-1].function.lstrip("_") for frames in resolve(symd, folder / name, addresses)]
        for name in ("basic32.pd_", "basic32.sym", "basic32.rust.sym")
    )
    assert google == pdb
    assert mozilla == pdb
