"""What `symd resolve` makes of generated PDBs."""

import json
import struct
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pytest

from support import pdb_writer
from support.frames import Frame, resolve
from support.msf_writer import DEFLATE, ZSTD, msfz_bytes, words
from support.pdb_writer import (
    Contribution,
    Inline,
    Line,
    Pdb,
    Public,
    Section,
    Unwind,
    record,
    subsection,
)
from support.program import Program

LITERAL = "??_C@_05ABCDEFGH@hello?$AA@"


def brief(frames: list[Frame]) -> str:
    """Such as "inner:5 < outer:11"."""
    return " < ".join(f"{f.function}:{f.line}" if f.line else f.function for f in frames)


def check(symd: Program, pdb: Pdb | Path, expected: dict[int, str]) -> None:
    path = pdb if isinstance(pdb, Path) else pdb.write(symd.cwd / "app.pdb")
    answers = map(brief, resolve(symd, path, expected))
    assert dict(zip(expected, answers, strict=True)) == expected


def sample() -> Pdb:
    inner = Inline("clamp", [(0x1012, 2, 70)], namespace="math")
    outer = Inline("draw", [(0x1010, 8, 5), (0x1020, 4, 3)], member_of="Mesh", inlines=[inner])
    lines = [Line(0x1000, 10), Line(0x1010, 11), Line(0x1020, 12)]
    pdb = Pdb().add_function("main", 0x1000, 0x40, lines, [outer])
    for nth in range(300):
        pdb.add_function(f"filler{nth}", 0x2000 + 16 * nth, 16, compiland=1 + nth % 5)
        pdb.add_public(f"?public{nth}@@YAXXZ", 0x8000 + 16 * nth)
    return pdb


SAMPLE_ANSWERS = {
    0x0FFF: "",
    0x1000: "main:10",
    0x1010: "Mesh::draw:5 < main:11",
    0x1013: "math::clamp:70 < Mesh::draw:5 < main:11",
    0x1018: "main:11",
    0x1023: "Mesh::draw:3 < main:12",
    0x1040: "",
    **{0x2001 + 16 * nth: f"filler{nth}" for nth in range(300)},
    **{0x8001 + 16 * nth: f"public{nth}" for nth in range(300)},
}


@pytest.mark.parametrize("page_size", [512, 1024, 4096, 8192, 16384, 32768])
def test_any_page_size_and_order(symd: Program, page_size: int) -> None:
    check(symd, replace(sample(), page_size=page_size, scatter_pages=True), SAMPLE_ANSWERS)


def test_directory_whose_page_list_takes_several_pages(symd: Program) -> None:
    pdb = replace(sample(), page_size=512, edit_streams=lambda s: s.insert(len(s), bytes(9 << 20)))
    check(symd, pdb, SAMPLE_ANSWERS)


def test_streams_beyond_4_gib(symd: Program, tmp_path: Path) -> None:
    path = replace(sample(), page_size=8192).write(tmp_path / "app.pdb", gap=5 << 30)
    check(symd, path, SAMPLE_ANSWERS)


@pytest.mark.parametrize("method", [ZSTD, DEFLATE])
def test_compressed_container(symd: Program, tmp_path: Path, method: int) -> None:
    path = tmp_path / "app.pdb"
    path.write_bytes(msfz_bytes(sample().streams(), method))
    check(symd, path, SAMPLE_ANSWERS)


def test_frames_have_offsets_files_and_qualities(symd: Program, tmp_path: Path) -> None:
    path = sample().write(tmp_path / "app.pdb")
    assert resolve(symd, path, [0x1004, 0x2005, 0x8006]) == [
        [Frame("main", 4, pdb_writer.SOURCE, 10, "lines")],
        [Frame("filler0", 5, "", 0, "function")],
        [Frame("public0", 6, "", 0, "public")],
    ]


def test_identity_has_the_dbi_age(symd: Program, tmp_path: Path) -> None:
    pdb = replace(sample(), age=1, info_age=3)
    store = tmp_path / "store"
    options = ("--symbol-path", f"srv*{store}")
    pdb.write_to_store(store, "app.pdb")
    assert brief(resolve(symd, f"app.pdb/{pdb.debug_id}", [0x1000], *options)[0]) == "main:10"

    by_info_age = f"app.pdb/{replace(pdb, age=3).debug_id}"
    pdb.write(store / by_info_age / "app.pdb")
    result = symd.run("resolve", "--format", "tsv", *options, by_info_age, "1000", check=False)
    assert "main" not in result.stdout
    assert "mismatched" in result.stdout


def test_lines_merge_across_files_and_skip_markers(symd: Program) -> None:
    lines = [
        Line(0x1000, 1),
        Line(0x1000, 2),
        Line(0x1004, 50, "other.h"),
        Line(0x1008, 3),
        Line(0x100C, 0xFEEFEE),
        Line(0x1010, 0xF00F00),
        Line(0x1014, 0),
    ]
    expected = {0x1000: "f:2", 0x1004: "f:50", 0x1008: "f:3", 0x100C: "f", 0x1010: "f", 0x1014: "f"}
    check(symd, Pdb().add_function("f", 0x1000, 0x20, lines), expected)


def test_columns_are_skipped(symd: Program) -> None:
    lines = [Line(0x1000, 1), Line(0x1004, 50, "other.h"), Line(0x1008, 3)]
    pdb = Pdb(has_columns=True).add_function("f", 0x1000, 0x10, lines)
    check(symd, pdb, {0x1000: "f:1", 0x1004: "f:50", 0x1008: "f:3"})


# Opcodes with their operands, and the inlined function's line at some offsets. 0 is outside it.
ANNOTATIONS = {
    "code and line in one step": ("0b44 0b32 0402", {3: 0, 4: 3, 6: 2, 7: 2, 8: 0}),
    "length before step": ("0c0204 0602 0c0308", {4: 1, 6: 0, 12: 2, 14: 2, 15: 0}),
    "range ended by the next": ("0304 0602 0c0206", {4: 1, 9: 1, 10: 2, 12: 0}),
    "length moves on": ("0304 0402 0304 0402", {5: 1, 6: 0, 9: 0, 10: 1, 12: 0}),
    "long operands": ("06c0020000 038100 0401", {0xFF: 0, 0x100: 0x10001, 0x101: 0}),
    "columns": ("0905 0a02 0d07 0304 0402", {4: 1, 6: 0}),
}


@pytest.mark.parametrize("call_count", [None, 0x0B0B0B0B])
@pytest.mark.parametrize("case", ANNOTATIONS)
def test_inline_annotations(symd: Program, case: str, call_count: int | None) -> None:
    code, lines = ANNOTATIONS[case]
    inline = Inline("g", [], annotations=bytes.fromhex(code), call_count=call_count)
    expected = {0x1000 + at: f"g:{line} < f:9" if line else "f:9" for at, line in lines.items()}
    check(symd, Pdb().add_function("f", 0x1000, 0x200, [Line(0x1000, 9)], [inline]), expected)


def test_an_inlined_call_can_change_file(symd: Program, tmp_path: Path) -> None:
    first = Inline("first", [(0x1000, 1, 1)], file="a.h")
    second = Inline("second", [], file="b.h", annotations=bytes.fromhex("0304 0500 0302 0402"))
    path = Pdb().add_function("f", 0x1000, 0x10, [], [first, second]).write(tmp_path / "app.pdb")
    innermost = [frames[0] for frames in resolve(symd, path, [0x1005, 0x1006])]
    assert [(f.function, f.file) for f in innermost] == [("second", "b.h"), ("second", "a.h")]


def test_a_function_has_one_name_from_every_source(symd: Program) -> None:
    inlines = [
        Inline("{dtor}", [(0x1000, 1, 0)], member_of="Box<char * __ptr64>"),
        Inline("f", [(0x1001, 1, 0)], namespace="?A0x1234abcd"),
    ]
    pdb = Pdb().add_function("main", 0x1000, 2, inlines=inlines)
    pdb.add_function("Box<char *>::~Box", 0x2000, 1).add_public("??1?$Box@PEAD@@QEAA@XZ", 0x3000)
    pdb.add_function("`anonymous namespace'::f", 0x2001, 1).add_public(
        "?f@?A0x1234abcd@@YAXXZ", 0x3001
    )
    expected = {}
    for nth, name in enumerate(["Box<char *>::~Box<char *>", "`anonymous namespace'::f"]):
        expected |= {0x1000 + nth: f"{name} < main", 0x2000 + nth: name, 0x3000 + nth: name}
    check(symd, pdb, expected)


def test_a_funclet_is_a_function_of_its_own(symd: Program) -> None:
    pdb = Pdb(machine=pdb_writer.ARM64).add_function("_f", 0x1000, 0x30)
    pdb.add_function("`_f'::`1'::dtor$0", 0x1010, 0x10).add_public("_exit", 0x2000)
    check(symd, pdb, {0x100F: "_f", 0x1010: "`_f'::`1'::dtor$0", 0x1020: "_f", 0x2000: "_exit"})


@pytest.mark.parametrize("section", [0, 2, 0xFFFF])
def test_a_public_in_no_section_is_skipped(symd: Program, section: int) -> None:
    def move_second(streams: list[bytes]) -> None:
        records = streams[pdb_writer.RECORDS_STREAM]
        moved = records.replace(b"\1\0second", struct.pack("<H", section) + b"second")
        streams[pdb_writer.RECORDS_STREAM] = moved

    pdb = Pdb(edit_streams=move_second).add_public("first", 0x1000).add_public("second", 0x1010)
    check(symd, pdb, {0x10: "", 0x1010: "first"})


def test_old_x86_pdb_with_no_machine_and_unaligned_sections(symd: Program) -> None:
    pdb = Pdb(machine=0, sections=[Section(".text", 0x580, 0x100), Section("PAGE", 0x680, 0x80)])
    pdb.add_public("@first@8", 0x580).add_public("_second@4", 0x690)
    check(symd, pdb, {0x67F: "first", 0x680: "", 0x690: "second", 0x700: ""})


def test_the_index_does_not_depend_on_the_threads(symd: Program, tmp_path: Path) -> None:
    path = sample().write(tmp_path / "app.pdb")
    for threads in (1, 2, 7):
        settings = {"SYMD_THREADS": str(threads), "SYMD_CACHE_DIR": f"{tmp_path}/cache{threads}"}
        symd.run("resolve", path, "1000", env=settings)
    first, second, third = (index.read_bytes() for index in tmp_path.glob("cache*/private/*"))
    assert first == second == third


def test_cold_code_belongs_to_its_parent(symd: Program) -> None:
    inline = Inline("log", [(0x1004, 2, 7), (0x5004, 2, 8)])
    lines = [Line(0x1000, 1), Line(0x5000, 2)]
    pdb = Pdb().add_function("parent", 0x1000, 0x10, lines, [inline], cold=[(0x5000, 0x10)])
    pdb.add_public("memset", 0x4000).add_public(LITERAL, 0x4F00, is_function=False)
    expected = {0x4EFF: "memset", 0x4F00: "", 0x5000: "parent:2", 0x5004: "log:8 < parent:2"}
    check(symd, pdb, expected | {0x5010: ""})


def test_public_ends_with_its_section_and_contribution(symd: Program) -> None:
    pdb = Pdb(sections=[Section(".text", 0x1000, 0x100), Section(".data", 0x2000, 0x100, False)])
    pdb.contributions = [Contribution(0x1000, 0x20), Contribution(0x1040, 0x20, is_code=False)]
    pdb.add_public("first", 0x1000).add_public("table", 0x1040, is_function=False)
    pdb.add_public("label", 0x1080, is_function=False).add_public("variable", 0x2000)
    pdb.publics.append(Public("dead", 0x1010, is_live=False))
    expected = {0x101F: "first", 0x1020: "", 0x1040: "", 0x10FF: "label", 0x1100: "", 0x2000: ""}
    check(symd, pdb, expected)


def test_unwind_tables_bound_publics_and_join_their_parts(symd: Program) -> None:
    pdb = Pdb().add_public("split", 0x1000).add_public("leaf", 0x2000)
    pdb.unwind = [
        Unwind(0x1000, 0x1010),
        Unwind(0x1010, 0x1020, parent=0x1000),
        Unwind(0x1020, 0x1030),
        Unwind(0x2010, 0x2020),
        Unwind(0x3000, 0x3010, parent=0x1010),
    ]
    expected = {0x101F: "split", 0x1020: "", 0x200F: "leaf", 0x2010: "", 0x3004: "split"}
    check(symd, pdb, expected)


def test_rearranged_image(symd: Program) -> None:
    pdb = Pdb(final_sections=[Section(".text", 0x1800, 0x1000)])
    pdb.add_function("first", 0x1000, 0x20, [Line(0x1000, 1), Line(0x1010, 2)])
    pdb.add_function("second", 0x1020, 0x20).add_public("third", 0x1040)
    pdb.omap = [
        (0x1800, 0x1020),
        (0x1820, 0x1010),
        (0x1830, 0),
        (0x1840, 0x1000),
        (0x1850, 0x1040),
        (0x1860, 0x80000000),
    ]
    expected = {0x1800: "second", 0x1820: "first:2", 0x1840: "first:1", 0x185F: "third"}
    check(symd, pdb, expected | {0x1000: "", 0x1830: "", 0x1860: ""})


def test_inlined_calls_in_a_rearranged_image(symd: Program) -> None:
    pdb = Pdb(omap=[(0x2000, 0x1010), (0x2010, 0x1000), (0x2020, 0)])
    pdb.add_function("f", 0x1000, 0x20, [Line(0x1000, 1)], [Inline("g", [(0x100E, 4, 7)])])
    check(symd, pdb, {0x2001: "g:7 < f:1", 0x2002: "f:1", 0x201D: "f:1", 0x201E: "g:7 < f:1"})


def test_cold_code_of_a_public_in_a_rearranged_image(symd: Program) -> None:
    pdb = Pdb().add_public("parent", 0x1000).add_public(LITERAL, 0x1010, is_function=False)
    pdb.omap = [(0x2000, 0x1000), (0x2010, 0), (0x3000, 0x1010), (0x3020, 0)]
    pdb.unwind = [Unwind(0x2000, 0x2010), Unwind(0x3000, 0x3010, parent=0x2000)]
    check(symd, pdb, {0x2000: "parent", 0x300F: "parent", 0x3010: ""})


def test_folded_functions_give_the_kept_copy_and_its_aliases(symd: Program, tmp_path: Path) -> None:
    pdb = Pdb(contributions=[Contribution(0x1000, 0x10, compiland=1)])
    pdb.add_function("apple", 0x1000, 0x10, [Line(0x1000, 1)])
    pdb.add_function("zebra", 0x1000, 0x10, [Line(0x1000, 2)], compiland=1)
    pdb.add_function("mango", 0x1000, 0x10, [Line(0x1000, 3)], compiland=1)
    path = pdb.write(tmp_path / "app.pdb")
    check(symd, path, {0x1004: "mango:3"})
    report = symd.run("resolve", "--format", "json", path, "1004").json()
    assert '"aliases": ["zebra", "apple"]' in json.dumps(report)


def test_incremental_thunk_is_named_after_its_target(symd: Program) -> None:
    pdb = Pdb().add_function("work", 0x2000, 0x10)
    pdb.compilands[0].trampolines = [(0x1005, 0x2000), (0x100A, 0x3000)]
    check(symd, pdb, {0x1009: "[thunk]:work", 0x100A: ""})


def test_thunks_added_by_relinking_are_only_in_the_table(symd: Program) -> None:
    pdb = Pdb(thunk_targets=[0x2000, 0x2010]).add_function("work", 0x2000, 0x10)
    pdb.add_public("added", 0x2010).compilands[0].trampolines = [(0x1005, 0x2010)]
    check(symd, pdb, {0x1004: "", 0x1005: "[thunk]:work", 0x100E: "[thunk]:added", 0x100F: ""})


def test_lines_without_procedures_go_to_the_public(symd: Program) -> None:
    pdb = Pdb(machine=pdb_writer.X86).add_public("_work@8", 0x1000)
    pdb.add_function(None, 0x1000, 0x10, [Line(0x1000, 4)])
    pdb.add_function(None, 0x1010, 0x10, [Line(0x1010, 9)])
    check(symd, pdb, {0x100F: "work:4", 0x1010: ""})


def test_assemblers_procedure_is_undecorated(symd: Program) -> None:
    pdb = Pdb(machine=pdb_writer.X86).add_function("@filter@8", 0x1000, 1)
    check(symd, pdb.add_function("_exit", 0x1001, 1), {0x1000: "filter", 0x1001: "_exit"})


def test_precompiled_dotnet_image(symd: Program) -> None:
    sections = [Section(".data", 0x1000, 0x1200), Section(".text", 0x3000, 0x400)]
    pdb = Pdb(machine=0, sections=sections, has_section_headers=False)
    pdb.add_public("App.Run(Int32)$##6000012", 0x3010)
    check(symd, pdb, {0x300F: "", 0x3010: "App.Run", 0x3400: ""})


def test_names_are_clean_text(symd: Program) -> None:
    pdb = Pdb().add_function("a\tb\n\x1b[2J\udcff", 0x1000, 1).add_function("x" * 9000, 0x1001, 1)
    check(symd, pdb, {0x1000: "a\ufffdb\ufffd\ufffd[2J\ufffd", 0x1001: "x" * 4096 + "…"})


def with_records(records: bytes = b"", lines: bytes = b"") -> bytes:
    pdb = sample()
    pdb.compilands[2].raw_records, pdb.compilands[2].raw_lines = records, lines
    return pdb.to_bytes()


def with_half_of(stream: int) -> bytes:
    def cut(streams: list[bytes]) -> None:
        streams[stream] = streams[stream][: len(streams[stream]) // 2]

    return replace(sample(), edit_streams=cut).to_bytes()


def with_page_size(size: int) -> bytes:
    data = sample().to_bytes()
    return data[:32] + words([size]) + data[36:]


# A table for the compiland's first function, with a row in a file that is not listed.
UNKNOWN_FILE = struct.pack("<IHHI", 0x1010, 1, 0, 16) + words([800, 1, 20, 0, 1])

REFUSED: dict[str, tuple[Callable[[], bytes], str]] = {
    "text": (lambda: b"some notes", "not a PDB"),
    "cut header": (lambda: sample().to_bytes()[:40], "cut short"),
    "cut tail": (lambda: sample().to_bytes()[:-1], "cut short"),
    "cut MSFZ": (lambda: msfz_bytes(sample().streams())[:-1], "cut short"),
    "page size": (lambda: with_page_size(0), "page size"),
    "empty record": (lambda: with_records(bytes(8)), "symbol record"),
    "long record": (lambda: with_records(struct.pack("<HH", 500, 0x1110)), "symbol record"),
    "short procedure": (lambda: with_records(record(0x1110, bytes(8))), "symbol record"),
    "empty subsection": (lambda: with_records(lines=bytes(8)), "line information"),
    "unknown file": (lambda: with_records(lines=subsection(0xF2, UNKNOWN_FILE)), "unknown file"),
    "cut info": (lambda: with_half_of(pdb_writer.INFO_STREAM), "identity"),
    "cut DBI": (lambda: with_half_of(pdb_writer.DBI_STREAM), "DBI stream"),
    "cut paths": (lambda: with_half_of(pdb_writer.NAMES_STREAM), "file names"),
    "cut publics": (lambda: with_half_of(pdb_writer.PUBLICS_STREAM), "ends before"),
    "cut records": (lambda: with_half_of(pdb_writer.RECORDS_STREAM), "ends before"),
    "cut compiland": (lambda: with_half_of(pdb_writer.FIRST_COMPILAND_STREAM), "ends before"),
    "OMAP order": (lambda: replace(sample(), omap=[(9, 1), (8, 1)]).to_bytes(), "out of order"),
    "portable": (lambda: b"BSJB" + bytes(60), "portable .NET PDB"),
    "VC6": (lambda: b"Microsoft C/C++ program database 2.00\r\n\x1aJG\0\0", "Visual C++ 6"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusal_gives_the_cause_and_no_name(symd: Program, tmp_path: Path, case: str) -> None:
    make, cause = REFUSED[case]
    path = tmp_path / "app.pdb"
    path.write_bytes(make())
    result = symd.run("resolve", "--format", "tsv", path, "1000", check=False)
    assert "main" not in result.stdout
    assert cause in result.stderr


def test_padding_after_a_moved_block_is_not_the_next_functions_entry(symd: Program) -> None:
    pdb = Pdb().add_function("first", 0x1000, 0x10).add_function("second", 0x1010, 0x10)
    pdb.omap = [(0x2000, 0x1000), (0x2014, 0), (0x3000, 0x1010), (0x3010, 0)]

    [[frame]] = resolve(symd, pdb.write(symd.cwd / "app.pdb"), [0x3004])

    assert (frame.function, frame.offset) == ("second", 4)
