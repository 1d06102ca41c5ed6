"""What `symd resolve` makes of images whose PDB is missing."""

import struct
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from support.frames import Frame, index_of, refusal, resolve
from support.pdb_writer import Unwind
from support.pe_writer import ARM64, DATA, EXECUTABLE, X86, Export, Image
from support.program import TIMEOUT, Program

RETURN_ZERO = bytes.fromhex("33c0 c3")

SOURCE = """
__declspec(dllexport) int variable = 1;
volatile int sink;
int (*volatile callback)(int);
__declspec(dllexport) int leaf(int x) { return x + 1; }
static int hidden_leaf(int x) { return x * sink; }
static int hidden(int x) { return callback(x) + callback(hidden_leaf(x)); }
__declspec(dllexport) int __stdcall outer(int x) { return hidden(x) + hidden(sink); }
__declspec(dllexport) int branchy(int x) {
    if (x > 3) { sink = callback(x); return callback(1); }
    for (int i = 0; i < x; i++) sink = callback(i);
    return hidden_leaf(sink);
}
"""


def check(symd: Program, image: Image, expected: dict[int, str]) -> None:
    answers = resolve(symd, image.write(symd.cwd / "app.dll"), expected)
    assert dict(zip(expected, (frames[0].function for frames in answers), strict=True)) == expected


def sample() -> Image:
    return Image(
        exports=[Export("Present", 0x1000)], unwind=[Unwind(0x1000, 0x1040), Unwind(0x9000, 0x9100)]
    )


def test_an_unnamed_function_is_one_bucket_marked_as_such(symd: Program, tmp_path: Path) -> None:
    path = sample().write(tmp_path / "app.dll")
    assert resolve(symd, path, [0x103F, 0x9010, 0x90F0]) == [
        [Frame("Present", 0x3F, "", 0, "export")],
        [Frame("sub_9000", 0x10, "", 0, "export")],
        [Frame("sub_9000", 0xF0, "", 0, "export")],
    ]
    check(symd, sample(), {0xFFF: "", 0x1040: "", 0x8FFF: "", 0x9100: ""})


def test_chained_parts_belong_to_their_function(symd: Program) -> None:
    image = sample()
    image.unwind += [Unwind(0x5000, 0x5010, 0x1000), Unwind(0x6000, 0x6010, 0x5000)]
    image.unwind += [Unwind(0x2000, 0x2010, 0x9000)]
    check(symd, image, {0x5008: "Present", 0x6008: "Present", 0x6010: "", 0x2008: "sub_9000"})


def test_an_exported_leaf_does_not_cover_the_leaf_after_it(symd: Program) -> None:
    image = Image(exports=[Export("Zero", 0x1000)], code={0x1000: RETURN_ZERO * 2})
    check(symd, image, {0x1000: "Zero", 0x1002: "Zero", 0x1003: ""})


def test_a_leaf_ends_at_the_next_export_or_unwind_entry(symd: Program) -> None:
    exports = [Export("first", 0x1000), Export("second", 0x1010)]
    image = Image(exports=exports, unwind=[Unwind(0x1020, 0x1030)])
    check(symd, image, {0x100F: "first", 0x101F: "second", 0x1020: "sub_1020", 0x1030: ""})


def test_an_export_inside_a_function_ends_it(symd: Program) -> None:
    image = sample()
    image.exports.append(Export("Inner", 0x1020))
    image.code[0x1020] = RETURN_ZERO
    check(symd, image, {0x101F: "Present", 0x1022: "Inner", 0x1023: ""})


def test_padding_ends_a_function_only_in_a_rearranged_image(symd: Program) -> None:
    image = replace(sample(), code={0x1010: b"\x90" * 5})
    check(symd, image, {0x1020: "Present"})
    check(symd, replace(image, is_rearranged=True), {0x100F: "Present", 0x1020: ""})


def test_forwarders_and_data_name_nothing(symd: Program) -> None:
    exports = [Export("Sleep", "kernel32.Sleep"), Export("?table@@3PAHA", 0x1000)]
    image = Image(exports=[*exports, Export("variable", DATA)])
    check(symd, image, {0x1000: "", DATA: ""})
    in_code = Image(exports=exports, data_flags=EXECUTABLE)
    check(symd, in_code, dict.fromkeys(range(DATA, DATA + 0x100), ""))


def test_ordinals_aliases_and_mangled_names(symd: Program, tmp_path: Path) -> None:
    image = sample()
    image.exports += [Export("?draw@Mesh@@QEAAXH@Z", 0x1000), Export("", 0x3000)]
    image.code[0x3000] = RETURN_ZERO
    check(symd, image, {0x1000: "Mesh::draw", 0x3002: "sub_3000", 0x3003: ""})
    answer = symd.run("resolve", "--format", "json", tmp_path / "app.dll", "1000").json()
    assert answer["aliases"] == ["Present"]


def test_x86_names_lose_only_their_decoration(symd: Program) -> None:
    names = {0x1000: "_open", 0x1010: "_Sleep@4", 0x1020: "@Raise@4"}
    image = Image(X86, exports=[Export(name, address) for address, name in names.items()])
    check(symd, image, {0x1000: "_open", 0x1010: "Sleep", 0x1020: "Raise"})


def test_arm64_leaf_ends_with_its_return(symd: Program) -> None:
    add, ret = 0x11000400, 0xD65F03C0
    code = {0x1000: struct.pack("<4I", add, ret, add, ret)}
    image = Image(ARM64, exports=[Export("next", 0x1000)], code=code)
    check(symd, image, {0x1004: "next", 0x1008: ""})


def test_an_image_that_names_no_pdb(symd: Program) -> None:
    check(symd, replace(sample(), pdb_path=""), {0x1000: "Present"})


@pytest.mark.parametrize("machine", ["i686", "x86_64", "aarch64"])
def test_a_linked_image_never_contradicts_its_pdb(
    symd: Program, tmp_path: Path, machine: str
) -> None:
    (tmp_path / "app.c").write_text(SOURCE)
    for command in (
        f"clang-19 --target={machine}-pc-windows-msvc -c -O1 -fno-inline -g -gcodeview app.c",
        "lld-link-19 /dll /noentry /nodefaultlib /debug /pdbaltpath:missing.pdb app.o",
    ):
        subprocess.run(command.split(), cwd=tmp_path, check=True, timeout=TIMEOUT)
    pdb = (tmp_path / "app.pdb").rename(tmp_path / "reference.pdb")
    addresses = range(0x1000, 0x4100)
    pairs = zip(
        resolve(symd, tmp_path / "app.dll", addresses), resolve(symd, pdb, addresses), strict=True
    )

    named, missed = set(), set()
    for address, ([ours], [*_, true]) in zip(addresses, pairs, strict=True):
        if ours.function:
            assert ours.function in (true.function, f"sub_{address - true.offset:x}")
            assert ours.offset == true.offset
            named.add(true.function)
        else:
            missed.add(true.function)
    assert named - {"hidden"} == {"leaf", "outer", "branchy"}
    if machine != "i686":
        assert missed == {"", "hidden_leaf"}


def test_a_cut_image_is_refused(symd: Program, tmp_path: Path) -> None:
    whole = sample().to_bytes()
    for size in (2, 63, 66, 100, 340, 0x400, 0x8000, len(whole) - 1):
        said = refusal(symd, tmp_path / f"{size}.dll", whole[:size])
        assert "cut short" in said
        assert "malformed" in said


@pytest.mark.parametrize(
    ("offset", "value", "cause"),
    [
        (88, 0, "neither PE32 nor PE32+"),
        (200, 0x500000, "export table lies outside"),
        (228, 0x500000, "unwind table lies outside"),
        (380, 0x1000, "section 2 overlaps"),
        (0x10410 + 24, 0xFFFFFFFF, "lists of exports are cut short"),
        (-4, 0xFFFFFFF0, "names its PDB is cut short"),
    ],
)
def test_a_damaged_image_is_refused(
    symd: Program, tmp_path: Path, offset: int, value: int, cause: str
) -> None:
    damaged = bytearray(sample().to_bytes())
    struct.pack_into("<I", damaged, offset, value)
    assert cause in refusal(symd, tmp_path / "app.dll", bytes(damaged))


def test_a_chain_that_loops_names_nothing(symd: Program, tmp_path: Path) -> None:
    whole = bytearray(sample().to_bytes())
    at = whole.index(struct.pack("<II", 0x9000, 0x9100))
    struct.pack_into("<I", whole, at + 8, DATA + at - 0x10400 + 1)
    (tmp_path / "app.dll").write_bytes(whole)
    answers = resolve(symd, tmp_path / "app.dll", [0x1000, 0x9000])
    assert [frames[0].function for frames in answers] == ["Present", ""]


def test_the_index_is_the_same_at_any_thread_count(symd: Program, tmp_path: Path) -> None:
    starts = range(0x1000, 0x11000, 8)
    image = Image(
        exports=[Export(f"f{start}", start) for start in starts[::3]],
        unwind=[Unwind(start, start + 6) for start in starts],
    )
    path = image.write(tmp_path / "app.dll")
    assert index_of(symd, path, threads=1) == index_of(symd, path, threads=7)
