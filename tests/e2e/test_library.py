"""libsymd, through programs that are built against its header and shared library alone."""

import re
import subprocess
from pathlib import Path

import pytest

from support.game import GAME, pdb_of
from support.pdb_writer import SOURCE, Inline, Line
from support.program import ROOT, TIMEOUT, Program, program_path
from support.symbol_server import SymbolServer, silent

TREE = program_path().parents[1]
LIBRARY = TREE / "lib/libsymd.so"
SANITIZERS = re.findall(r"SYMD_SANITIZE:STRING=(.+)", (TREE / "CMakeCache.txt").read_text())


def build(compiler: list[str], source: str, folder: Path) -> Path:
    program = folder / Path(source).stem
    flags = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", *(f"-fsanitize={s}" for s in SANITIZERS)]
    link = [f"-I{TREE}/include", f"-L{LIBRARY.parent}", f"-Wl,-rpath,{LIBRARY.parent}", "-lsymd"]
    subprocess.run([*compiler, *flags, ROOT / source, *link, "-o", program], check=True)
    return program


@pytest.fixture(scope="module")
def example(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return build(["cc", "-std=c99"], "examples/resolve.c", tmp_path_factory.mktemp("example"))


@pytest.fixture(scope="module")
def host(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return build(["c++", "-std=c++17"], "tests/library/host.cpp", tmp_path_factory.mktemp("host"))


@pytest.fixture(autouse=True)
def published(symd: Program, server: SymbolServer) -> None:
    pdb = pdb_of(GAME, "main", "update")
    clamp = Inline("clamp", [(0x3010, 0x10, 70)], file="math.h")
    pdb.add_function("draw", 0x3000, 0x40, [Line(0x3000, 20)], [clamp])
    server.publish(GAME.store_path, pdb.to_bytes())
    symd.run("stop", check=False)  # So that the fixture stops the daemon that the library starts.
    symd.env["PATH"] = f"/nonexistent:{symd.path.parent}"


def run(symd: Program, *command: str | Path) -> tuple[int, str, str]:
    done = subprocess.run(
        command,
        env=symd.environment(),
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
        check=False,
    )
    return done.returncode, done.stdout, done.stderr


def test_the_example(symd: Program, example: Path) -> None:
    lines = f"0x2004 update\n0x3014 clamp math.h:70 [inlined]\n0x3014 draw {SOURCE}:20\n0x9000 ?\n"
    asked = (GAME.pdb_name, GAME.debug_id, "2004", "0x3014", "9000")
    assert run(symd, example, *asked) == (0, lines, "")

    code, _, complaint = run(symd, example, "absent.pdb", GAME.debug_id, "1000")
    assert (code, "absent.pdb: not found in" in complaint) == (1, True)


def test_without_the_program(symd: Program, example: Path) -> None:
    symd.env["PATH"] = "/nonexistent"
    code, _, complaint = run(symd, example, GAME.pdb_name, GAME.debug_id, "1000")

    assert code == 1
    assert "cannot start the daemon: cannot run symd" in complaint


@pytest.mark.parametrize(
    "scenario",
    [
        "threads",
        "leaves_no_trace",
        "ignores_children",
        "is_interrupted",
        "has_no_standard_streams",
        "has_other_options",
        pytest.param(
            "runs_out_of_memory",
            marks=pytest.mark.skipif(
                bool(SANITIZERS), reason="a sanitizer needs its address space"
            ),
        ),
    ],
)
def test_a_host_that(symd: Program, server: SymbolServer, host: Path, scenario: str) -> None:
    assert run(symd, host, scenario, GAME.debug_id) == (0, "", "")
    assert server.keys == [GAME.store_path]


def test_a_silent_server_leaves_a_module_pending(
    symd: Program, server: SymbolServer, host: Path
) -> None:
    server.behave(silent)
    assert run(symd, host, "runs_out_of_time", GAME.debug_id) == (0, "", "")


def symbols(kind: str) -> set[str]:
    listing = subprocess.check_output(["nm", "-D", "-j", kind, LIBRARY], text=True)
    return {line.partition("@")[0] for line in listing.split()}


def test_it_exports_its_header_and_nothing_else() -> None:
    declared = re.findall(r"\nSYMD_API [^(]*\b(symd_\w+)\(", (TREE / "include/symd.h").read_text())
    assert symbols("--defined-only") == {*declared, "SYMD_1"}


@pytest.mark.skipif(bool(SANITIZERS), reason="a sanitizer adds libraries")
def test_it_needs_little() -> None:
    dynamic = subprocess.check_output(["readelf", "-d", LIBRARY], text=True)
    needed = set(re.findall(r"NEEDED.*\[(lib\w+)", dynamic))

    assert "[libsymd.so.1]" in dynamic
    assert needed <= {"libc", "libm", "libcurl", "libunistring"}
    meddling = {"mallopt", "madvise", "signal", "sigaction", "stdout", "stderr", "exit", "_exit"}
    assert not symbols("--undefined-only") & meddling
