"""ELF files and their DWARF, with llvm-symbolizer as the reference."""

import re
import shutil
from pathlib import Path

import pytest

from support import elf
from support.elf_samples import RUST_SOURCE, build
from support.frames import index_of, refusal, resolve
from support.program import Program

LLD = "-fuse-ld=lld-19"
BARE = "-nostdlib -Wl,-e,main"


def chains(symd: Program, path: Path) -> set[tuple[str, ...]]:
    """The names at every address of code, outermost first."""
    answers = resolve(symd, path, elf.code_addresses(path))
    return {tuple(frame.function for frame in reversed(frames)) for frames in answers}


def names(symd: Program, path: Path) -> set[str]:
    return {name for chain in chains(symd, path) for name in chain}


def without_dwarf(path: Path) -> Path:
    elf.run("llvm-objcopy-19", "--strip-debug", "-R.note.gnu.build-id", path, f"{path}.bare")
    return Path(f"{path}.bare")


@pytest.mark.parametrize(
    "command",
    [
        *(
            f"{compiler} -gdwarf-{version}"
            for compiler in ("gcc", "g++", "clang-19", "clang++-19")
            for version in (2, 3, 4, 5)
        ),
        "gcc -gz=zlib",
        "gcc -gdwarf64",
        "gcc -no-pie -fno-function-sections",
        "g++ -flto",
        "g++ -O0",
        "g++ -fdebug-types-section",
        f"gcc -m32 -gz=zlib {BARE}",
        f"gcc -m32 -gdwarf-4 {BARE}",
        f"clang-19 {LLD} -gz=zstd",
        f"clang-19 {LLD} -gdwarf64",
        f"clang++-19 {LLD} -flto",
        f"clang++-19 {LLD} -gline-tables-only",
        f"clang-19 {LLD} -fbasic-block-sections=all",
        f"clang-19 {LLD} --target=aarch64-linux-gnu {BARE}",
        f"clang-19 {LLD} --target=armv7-linux-gnueabi -mthumb {BARE}",
    ],
)
def test_every_address_agrees_with_llvm(symd: Program, tmp_path: Path, command: str) -> None:
    # The unused function is kept, since LLVM gives its lines to the code that took its place.
    program = build(tmp_path, *command.split(), "-Wl,--no-gc-sections")
    assert elf.disagreements(symd, program, elf.code_addresses(program)) == []
    assert any(chain[-2:] == ("outer", "inner") for chain in chains(symd, program))


@pytest.mark.parametrize(
    "command",
    [
        "gcc -gdwarf-4",
        "gcc -gdwarf-5",
        f"clang-19 {LLD} -gdwarf-4",
        f"clang-19 {LLD} -gdwarf-5",
        f"clang-19 {LLD} -Wl,-z,dead-reloc-in-nonalloc=.debug_*=0xffffffffffffffff",
    ],
)
def test_dropped_code_names_nothing(symd: Program, tmp_path: Path, command: str) -> None:
    program = build(tmp_path, *command.split())
    assert "dropped" not in dict(elf.functions(program))
    frames = [frame for found in resolve(symd, program, range(0x4000)) for frame in found]
    assert {frame.function for frame in frames} - {"_start"} == {
        *("", "main", "work", "complain", "outer", "inner")
    }
    assert 17 not in {frame.line for frame in frames}


def test_sections_compressed_the_old_way(symd: Program, tmp_path: Path) -> None:
    plain, packed = build(tmp_path, "gcc"), build(tmp_path, "gcc", "-gz=zlib-gnu", name="packed")
    assert b".zdebug_info" in packed.read_bytes()
    assert chains(symd, packed) == chains(symd, plain)


@pytest.mark.parametrize("command", ["gcc -fno-ipa-icf -fuse-ld=gold", f"clang-19 {LLD}"])
def test_folded_code_never_has_anothers_line(symd: Program, tmp_path: Path, command: str) -> None:
    lines = {"second": 1, "first": 2}
    (tmp_path / "a.c").write_text("".join(f"int {f}(int x) {{ return x * 7; }}\n" for f in lines))
    options = ["-O2", "-g", "-shared", "-ffunction-sections", "-Wl,--icf=all,-Bsymbolic"]
    elf.run(*command.split(), *options, "a.c", cwd=tmp_path)
    code = dict(elf.functions(tmp_path / "a.out"))
    assert code["first"] == code["second"]
    for (frame,) in resolve(symd, tmp_path / "a.out", code["first"]):
        assert frame.line in (0, lines[frame.function])


def test_a_private_function_never_takes_its_twins_name(symd: Program, tmp_path: Path) -> None:
    lines = {"longer_name": 1, "b": 2}
    body = "static __attribute__((noipa)) int {}(int x) {{ return x * 7; }}\n"
    source = "".join(map(body.format, lines)) + "int use(int x) { return longer_name(b(x)); }"
    (tmp_path / "a.cpp").write_text(source)
    options = ["-O2", "-g", "-shared", "-ffunction-sections", "-fno-toplevel-reorder"]
    elf.run("g++", *options, "-c", "a.cpp", cwd=tmp_path)
    elf.run("ld.lld-19", "-shared", "--icf=all", "a.o", cwd=tmp_path)
    (twins,) = {code for name, code in elf.functions(tmp_path / "a.out") if "use" not in name}
    ((frame,),) = resolve(symd, tmp_path / "a.out", twins[:1])
    assert frame.line == lines[frame.function]


def test_a_call_has_its_position_and_cold_code_its_parent(symd: Program, tmp_path: Path) -> None:
    program = build(tmp_path, "gcc")
    answers = resolve(symd, program, dict(elf.functions(program))["work.cold"])
    assert {frames[-1].function for frames in answers} == {"work"}
    assert [
        ("inner", f"{tmp_path}/sample.h", 4),
        ("outer", f"{tmp_path}/sample.h", 9),
        ("work", f"{tmp_path}/sample.c", 10),
    ] in [[(frame.function, frame.file, frame.line) for frame in frames] for frames in answers]


@pytest.mark.parametrize("command", ["g++", "g++ -gdwarf-3", "g++ -flto", "clang++-19"])
def test_cpp_names_are_those_of_the_symbols(symd: Program, tmp_path: Path, command: str) -> None:
    program = build(tmp_path, *command.split())
    found = chains(symd, program)
    assert {chain[0] for chain in found} == names(symd, without_dwarf(program))
    draw = "render::Mesh<unsigned long>::draw"
    assert found >= {
        ("render::Mesh<unsigned long>::Mesh",),
        ("render::(anonymous namespace)::Cache::flush",),
        (draw, "render::(anonymous namespace)::Cache::touch"),
        (draw, "render::prepare"),
        (draw, "plain_c"),
    }


@pytest.mark.parametrize("scheme", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust(symd: Program, tmp_path: Path, scheme: list[str]) -> None:
    (tmp_path / "game.rs").write_text(RUST_SOURCE)
    elf.run("rustc", "-O", "-g", *scheme, "game.rs", cwd=tmp_path)
    program = tmp_path / "game"
    (step,) = (code for name, code in elf.functions(program) if "4Body4step" in name)
    assert (
        elf.disagreements(symd, program, [*step, *elf.random_code_addresses(program, 2000)]) == []
    )
    (symbol,) = resolve(symd, without_dwarf(program), step[:1])[0]
    assert re.sub("[<>]", "", symbol.function) == "game::physics::Body::step"
    assert (symbol.function, symbol.function.replace("step", "mass")) in {
        tuple(frame.function for frame in frames[:-3:-1]) for frames in resolve(symd, program, step)
    }


def test_assembly_has_lines_under_its_symbol(symd: Program, tmp_path: Path) -> None:
    (tmp_path / "a.s").write_text(".globl f\n.type f,@function\nf: nop\nret\n.size f,.-f\nnop\n")
    elf.run("clang-19", "-g", "-shared", "-nostdlib", "a.s", "-o", "a.so", cwd=tmp_path)
    start = dict(elf.functions(tmp_path / "a.so"))["f"].start
    answers = resolve(symd, tmp_path / "a.so", range(start, start + 3))
    assert [(frame.function, frame.line) for (frame,) in answers] == [("f", 3), ("f", 4), ("", 0)]


@pytest.mark.parametrize("strip", ["--strip-debug", "--strip-all"])
def test_symbols_reach_as_far_as_their_sizes(symd: Program, tmp_path: Path, strip: str) -> None:
    library = build(tmp_path, "gcc", "-shared", "-fPIC")
    code = dict(elf.functions(library))
    elf.run("objcopy", strip, library)
    expected = {address: name for name, addresses in code.items() for address in addresses}
    cold = "work" if strip == "--strip-debug" else ""  # Only .symtab has local symbols.
    expected |= dict.fromkeys(code["work.cold"], cold)
    addresses = range(max(expected) + 64)
    answers = [frame for (frame,) in resolve(symd, library, addresses)]
    assert [frame.function for frame in answers] == [expected.get(at, "") for at in addresses]
    assert answers[code["main"].start].quality == "function"


@pytest.mark.parametrize("installed", ["/lib/x86_64-linux-gnu/libc.so.6", "/usr/bin/python3.11"])
def test_debians_debug_files_agree_with_llvm(symd: Program, installed: str) -> None:
    path = elf.filed_by_id(elf.SYSTEM_DEBUG_FOLDER, elf.build_id(Path(installed)))
    wrong = elf.disagreements(symd, path, elf.random_code_addresses(path, 10_000))
    assert len(wrong) <= 50, wrong[:5]


def test_the_index_does_not_depend_on_the_number_of_processes(symd: Program) -> None:
    identity = elf.build_id(Path("/lib/x86_64-linux-gnu/libc.so.6"))
    path = elf.filed_by_id(elf.SYSTEM_DEBUG_FOLDER, identity)
    assert index_of(symd, path, 1) == index_of(symd, path, 2) == index_of(symd, path, 7)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("gcc -gsplit-dwarf", "split into .dwo files"),
        ("gcc -gsplit-dwarf -gdwarf-4", "split into .dwo files"),
        ("clang-19 -gsplit-dwarf", "split into .dwo files"),
        ("gcc -c", "relocatable object"),
        ("clang-19 -c --target=powerpc64-linux-gnu", "big-endian"),
    ],
)
def test_unreadable_kinds_are_named(
    symd: Program, tmp_path: Path, command: str, cause: str
) -> None:
    contents = build(tmp_path, *command.split()).read_bytes()
    said = refusal(symd, tmp_path / "copy", contents)
    assert cause in said
    assert "(unsupported)" in said


@pytest.mark.parametrize(
    ("flag", "section", "skip", "cause"),
    [
        ("-g", ".debug_info", 0, "DWARF is damaged"),
        ("-g", ".debug_info", 60, "DWARF is damaged"),
        ("-g", ".debug_abbrev", 0, "DWARF is damaged"),
        ("-g", ".debug_rnglists", 12, "DWARF is damaged"),
        ("-g", ".debug_line", 0, "line table"),
        ("-gz=zlib", ".debug_info", 40, "compressed section .debug_info is damaged"),
    ],
)
def test_damage_refuses_the_file(
    symd: Program, tmp_path: Path, flag: str, section: str, skip: int, cause: str
) -> None:
    program = build(tmp_path, "gcc", flag)
    listed = re.search(rf"{section} +\w+ +\w+ (\w+)", elf.run("readelf", "-SW", program))
    assert listed
    contents = bytearray(program.read_bytes())
    start = int(listed[1], 16) + skip
    contents[start : start + 40] = b"\x7f" * 40
    said = refusal(symd, tmp_path / "copy", bytes(contents))
    assert cause in said
    assert "(malformed)" in said


@pytest.mark.parametrize("size", [4, 40, 5000, -1])
def test_a_file_that_is_cut_short_is_refused(symd: Program, tmp_path: Path, size: int) -> None:
    contents = build(tmp_path, "gcc").read_bytes()
    assert "cut short" in refusal(symd, tmp_path / "copy", contents[:size])


class TestDwz:
    @staticmethod
    def shrink(folder: Path, *options: str, version: int = 5) -> Path:
        """Makes app, whose names are in common.dwz, and app.whole as it was before."""
        program = build(folder, "g++", f"-gdwarf-{version}")
        build(folder, "g++", f"-gdwarf-{version}", "-O1", name="other")
        shutil.copy(program, folder / "app.whole")
        elf.run("dwz", "-m", "common.dwz", *options, "app", "other", cwd=folder)
        return program

    @pytest.mark.parametrize("version", [4, 5])
    def test_answers_stay_the_same(self, symd: Program, tmp_path: Path, version: int) -> None:
        program = self.shrink(tmp_path, version=version)
        addresses = elf.code_addresses(program)
        expected = resolve(symd, tmp_path / "app.whole", addresses)
        symd.env["SYMD_CACHE_DIR"] = tmp_path / "empty"
        assert resolve(symd, program, addresses) == expected

    def test_a_file_of_strings_alone(self, symd: Program, tmp_path: Path) -> None:
        for name, kind in {"a": "int", "b": "char"}.items():
            (tmp_path / f"{name}.c").write_text(f"{kind} shared_name(void) {{ return 1; }}")
            elf.run("gcc", "-g", "-shared", f"{name}.c", "-o", name, cwd=tmp_path)
        elf.run("dwz", "-m", "common.dwz", "a", "b", cwd=tmp_path)
        assert ".debug_info" not in elf.run("readelf", "-SW", tmp_path / "common.dwz")
        assert elf.disagreements(symd, tmp_path / "a", elf.code_addresses(tmp_path / "a")) == []
        assert names(symd, tmp_path / "a") == {"shared_name"}

    def test_a_file_that_arrives_later(self, symd: Program, tmp_path: Path) -> None:
        program = self.shrink(tmp_path)
        away = (tmp_path / "common.dwz").rename(tmp_path / "away")
        assert "needs the dwz file" in symd.run("resolve", program, "1000", check=False).stderr
        away.rename(tmp_path / "common.dwz")
        assert "render::prepare" in names(symd, program)

    @pytest.mark.parametrize("place", ["by id", "by name"])
    def test_an_unpacked_package(self, symd: Program, tmp_path: Path, place: str) -> None:
        program = self.shrink(tmp_path, "-M", "/usr/lib/debug/.dwz/symd-test.debug")
        common, root = tmp_path / "common.dwz", tmp_path / "debug"
        by_id = elf.filed_by_id(root, elf.build_id(common))
        filed = elf.filed_by_id(root, elf.build_id(program))
        for file, to in {
            common: by_id if place == "by id" else root / ".dwz/symd-test.debug",
            program: filed,
        }.items():
            to.parent.mkdir(parents=True, exist_ok=True)
            file.rename(to)
        assert "render::prepare" in names(symd, filed)

    def test_a_missing_or_foreign_file_is_reported(self, symd: Program, tmp_path: Path) -> None:
        contents = self.shrink(tmp_path).read_bytes()
        (tmp_path / "common.dwz").unlink()
        assert "needs the dwz file common.dwz" in refusal(symd, tmp_path / "first", contents)
        shutil.copy(tmp_path / "app.whole", tmp_path / "common.dwz")
        assert "needs the dwz file common.dwz" in refusal(symd, tmp_path / "second", contents)

    def test_the_standard_form_is_refused(self, symd: Program, tmp_path: Path) -> None:
        contents = self.shrink(tmp_path, "--dwarf-5").read_bytes()
        assert ".debug_sup" in refusal(symd, tmp_path / "copy", contents)


def test_functions_of_a_section_that_gold_dropped_name_nothing(
    symd: Program, tmp_path: Path
) -> None:
    (tmp_path / "live.c").write_text("volatile int v;\nint main(void) { return v; }\n")
    dead = "".join(f"void dead{n}(int x) {{ v = x * {n} + v; v++; }}\n" for n in range(80))
    (tmp_path / "dead.c").write_text("extern volatile int v;\n" + dead)
    elf.run("gcc", "-g", "-fuse-ld=gold", "-Wl,--gc-sections", "live.c", "dead.c", cwd=tmp_path)

    names = {frames[0].function for frames in resolve(symd, tmp_path / "a.out", range(0x1000))}

    assert "main" in names
    assert not [name for name in names if name.startswith("dead")]


def test_a_folded_static_function_keeps_its_name_where_inlined(
    symd: Program, tmp_path: Path
) -> None:
    (tmp_path / "a.cpp").write_text(
        "volatile int v;\n"
        "static int longer(int x) { v = x * 3; v += 7; return v; }\n"
        "static int b(int x) { v = x * 3; v += 7; return v; }\n"
        "int (*volatile first)(int) = longer, (*volatile second)(int) = b;\n"
        "__attribute__((noinline)) int user(int x) { return longer(x) + 11; }\n"
        "int main(int count, char **) { return first(count) + second(count) + user(count); }\n"
    )
    options = ["-O2", "-g", "-ffunction-sections", "-fno-ipa-icf", "-fuse-ld=gold", "-Wl,--icf=all"]
    elf.run("g++", *options, "a.cpp", cwd=tmp_path)

    answers = resolve(symd, tmp_path / "a.out", range(0x1000))

    calls = {frames[0].function for frames in answers if frames[-1].function == "user"}
    assert calls == {"user", "longer"}
