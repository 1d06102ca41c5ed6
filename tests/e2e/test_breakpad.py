"""What `symd resolve` makes of Breakpad's text files."""

from collections.abc import Callable
from pathlib import Path

import pytest

from support.frames import Frame, index_of, refusal, resolve
from support.program import Program

ID = "00112233445566778899AABBCCDDEEFF1"
HEAD = f"MODULE windows x86_64 {ID} app.pdb\n"

# `clamp` is one record under two callers, as Mozilla's dumper writes it.
SAMPLE = f"""{HEAD}INFO CODE_ID 5AB380779000 app.exe
FILE 0 c:\\my game\\main.cpp
FILE 70000 mesh.h
INLINE_ORIGIN 0 Mesh::draw(int) const
INLINE_ORIGIN 1 clamp(float)
INLINE_ORIGIN 2 Mesh::size()
FUNC 1000 40 0 main(int, char**)
INLINE 0 11 0 0 1010 8
INLINE 1 5 70000 1 1014 8
INLINE 0 12 0 2 1018 8 1030 4
1000 10 10 0
1010 4 4 70000
1014 8 70 70000
101c 4 9 70000
1020 4 15732480 0
FUNC m 2000 10 0 folded()
PUBLIC 2008 0 inside
PUBLIC m 3000 0 bounded
PUBLIC 4000 0 open
PUBLIC 4100 0 <unknown in app.pdb>
PUBLIC 5000 0 last
STACK CFI INIT 3000 20 .cfa: $rsp 8 +
STACK WIN 4 1000 40 0 0 0 0 0 0 1 $T0 $ebp =
"""

ANSWERS = {
    0x0FFF: "",
    0x1000: "main:10",
    0x1010: "Mesh::draw:4 < main:11",
    0x1014: "clamp:70 < Mesh::draw:5 < main:11",
    0x1018: "clamp:70 < Mesh::size:5 < main:12",
    0x101C: "Mesh::size:9 < main:12",
    0x1020: "main",
    0x1030: "Mesh::size < main:12",
    0x1040: "",
    0x2008: "folded",
    0x2010: "",
    0x301F: "bounded",
    0x3020: "",
    0x40FF: "open",
    0x4100: "",
    0x5000: "last",
    0x5001: "",
}

NAMES = {
    "static int helper(struct info *, unsigned long)": "helper",
    "char const * __cdecl ns::name(void)": "ns::name",
    "std::vector<int, A<int> > make<int>(void (*)(int))": "make<int>",
    "Mesh::size() const &&": "Mesh::size",
    "Less::operator()": "Less::operator()",
    "Less::operator()(int) const": "Less::operator()",
    "bool operator<(A const&, A const&)": "operator<",
    "operator delete(void *)": "operator delete",
    "Handle::operator unsigned int() const": "Handle::operator unsigned int",
    "A::`scalar deleting destructor'(unsigned int)": "A::`scalar deleting destructor'",
    "(anonymous namespace)::run(int)": "(anonymous namespace)::run",
    "f(int) const::{lambda()#1}::operator()() const": "f(int) const::{lambda()#1}::operator()",
    "work(int) [clone .cold]": "work",
    "non-virtual thunk to Shape::Release()": "[thunk]:Shape::Release",
    "[thunk]:Shape::Release`adjustor{8}' (void)": "[thunk]:Shape::Release",
    "<Vec<T> as core::ops::Drop>::drop": "<Vec<T> as core::ops::Drop>::drop",
    "?draw@Mesh@@QEAAXH@Z": "Mesh::draw",
    "@Raise@4()": "Raise",
}


def write(symd: Program, text: str) -> Path:
    path = symd.cwd / "app.sym"
    path.write_text(text)
    return path


def brief(frames: list[Frame]) -> str:
    return " < ".join(f"{f.function}:{f.line}" if f.line else f.function for f in frames)


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: ("\n" + text.replace("\n", " \n\n")).encode(),
        lambda text: text.replace("1010 4", "FUTURE_RECORD 1 2\n1010 4").encode(),
    ],
    ids=["plain", "BOM and CRLF", "UTF-16", "blank lines", "unknown record"],
)
def test_functions_lines_inlines_and_publics(
    symd: Program, tmp_path: Path, save: Callable[[str], bytes]
) -> None:
    (tmp_path / "app.sym").write_bytes(save(SAMPLE))
    answers = map(brief, resolve(symd, tmp_path / "app.sym", ANSWERS))
    assert dict(zip(ANSWERS, answers, strict=True)) == ANSWERS


def test_frames_have_files_and_qualities(symd: Program) -> None:
    inlined, [function], [public] = resolve(symd, write(symd, SAMPLE), [0x1014, 0x2004, 0x4008])
    assert [frame.file for frame in inlined] == ["mesh.h", "mesh.h", "c:\\my game\\main.cpp"]
    assert function == Frame("folded", 4, "", 0, "function")
    assert public == Frame("open", 8, "", 0, "public")


def test_the_older_form_of_inlines(symd: Program) -> None:
    text = HEAD + "FILE 0 a.h\nFILE 1 b.h\nINLINE_ORIGIN 0 0 a()\nINLINE_ORIGIN 1 -1 b()\n"
    text += "FUNC 1000 20 0 main\nINLINE 0 11 0 1000 10\nINLINE 1 5 1 1000 8\n1000 8 70 1\n"
    [frames] = resolve(symd, write(symd, text), [0x1000])
    assert brief(frames) == "b:70 < a:5 < main:11"
    assert [frame.file for frame in frames] == ["b.h", "a.h", ""]


def test_a_run_of_pieces_shares_the_lines_after_it(symd: Program) -> None:
    text = HEAD + "FILE 0 a.c\nFUNC 1000 8 0 f()\nFUNC 2000 8 0 f()\n1000 8 5 0\n2000 8 6 0\n"
    assert resolve(symd, write(symd, text), [0x1001, 0x2002]) == [
        [Frame("f", 1, "a.c", 5, "lines")],
        [Frame("f", 2, "a.c", 6, "lines")],
    ]


def test_signatures_are_reduced_to_qualified_names(symd: Program) -> None:
    text = f"MODULE Linux x86_64 {ID} app\n"
    text += "".join(f"FUNC {nth:x} 1 0 {name}\n" for nth, name in enumerate(NAMES))
    answers = resolve(symd, write(symd, text), range(len(NAMES)))
    assert dict(zip(NAMES, map(brief, answers), strict=True)) == NAMES


def test_a_windows_module_has_the_pdbs_spelling(symd: Program) -> None:
    text = HEAD + "FUNC 0 1 0 (anonymous namespace)::run()\nFUNC a 1 0 <name omitted>\n"
    answers = resolve(symd, write(symd, text), [0, 10])
    assert list(map(brief, answers)) == ["`anonymous namespace'::run", "sub_a"]


@pytest.mark.parametrize(
    ("sound", "damaged", "cause"),
    [
        ("$T0 $ebp =\n", "$T0", "cut short"),
        (ID, "", "has no id"),
        ("FUNC 1000 40", "FUNC 1000 4z", "line 8"),
        ("0 0 1010 8", "0 9 1010 8", "line 9"),
        ("1000 10 10 0", "1000 10 10 3", "line 12"),
        ("1010 4 4 70000", "1010 4 4", "line 13"),
        ("folded", "fol\0\0\0", "line 17"),
        ("inside\n", "inside\n2008 4 1 0\n", "line 19"),
        ("inside\n", f"inside\n{HEAD}", "line 19"),
        ("FILE 70000", "FILE 0", "line 4"),
    ],
)
def test_a_cut_or_damaged_file_is_refused(
    symd: Program, tmp_path: Path, sound: str, damaged: str, cause: str
) -> None:
    said = refusal(symd, tmp_path / "app.sym", SAMPLE.replace(sound, damaged).encode())
    assert cause in said
    assert "malformed" in said


def test_a_big_file_gives_the_same_index_at_any_thread_count(symd: Program) -> None:
    starts = range(0x1000, 0x81000, 0x10)
    text = HEAD + "FILE 0 a.c\nINLINE_ORIGIN 0 inner()\n"
    text += "".join(
        f"FUNC {at:x} 10 0 f{at}()\nINLINE 0 1 0 0 {at:x} 8\n{at:x} 8 {at} 0\n" for at in starts
    )
    path = write(symd, text)
    assert index_of(symd, path, threads=1) == index_of(symd, path, threads=7)
    answers = map(brief, resolve(symd, path, starts))
    assert list(answers) == [f"inner:{at} < f{at}:1" for at in starts]
