"""Inline frames and lines in stacks, and `symd fold`, which must agree with `symd translate`."""

from pathlib import Path

import pytest

from support.etl import Module
from support.game import DRIVER, GAME, KERNEL, NTDLL, Game, pdb_of
from support.pdb_writer import Inline, Line
from support.program import Program

ROOT = "game.exe (100);game.exe!main"


@pytest.fixture
def store(symd: Program, tmp_path: Path) -> Path:
    """game.exe has main, and update with clamp inlined into it and min into that."""
    folder = tmp_path / "store"
    header, source = "C:\\src\\math.h", "C:\\src\\world.cpp"
    innermost = Inline("min", [(0x2018, 8, 3)], header)
    clamp = Inline("clamp", [(0x2010, 0x20, 9)], header, inlines=[innermost])
    lines = [Line(0x2000, 40, source), Line(0x2010, 41, source), Line(0x2030, 42, source)]
    pdb = pdb_of(GAME, "main")
    pdb.add_function("update", 0x2000, 0x100, lines=lines, inlines=[clamp])
    pdb.write_to_store(folder, "game.pdb")
    pdb_of(NTDLL, "before", "syscall").write_to_store(folder, "ntdll.pdb")
    pdb_of(KERNEL, "fault").write_to_store(folder, "ntoskrnl.pdb")
    pdb_of(DRIVER, "on_dpc").write_to_store(folder, "gpu.pdb")
    symd.env["_NT_SYMBOL_PATH"] = folder
    return folder


@pytest.fixture
def inlined(game: Game, store: Path, tmp_path: Path) -> Path:
    for offset, count in [(0x2004, 1), (0x2010, 2), (0x2018, 4), (0x2034, 8)]:
        game.main.sample(game.exe + 0x1010, game.exe + offset, count=count)
    return game.trace.write(tmp_path / "game.etl")


def test_inlined_calls_are_marked_frames(symd, inlined):
    clamp = f"{ROOT};game.exe!update;game.exe!clamp [inlined]"

    assert symd.folded(inlined) == {
        f"{ROOT};game.exe!update": 9,
        clamp: 2,
        f"{clamp};game.exe!min [inlined]": 4,
    }


def test_without_inlines_their_time_is_their_callers(symd, inlined):
    assert symd.folded(inlined, "--no-inlines") == {f"{ROOT};game.exe!update": 15}


def test_lines_tell_frames_apart(symd, inlined):
    update = f"{ROOT};game.exe!update (world.cpp:"
    clamp = f"{update}41);game.exe!clamp (math.h:9) [inlined]"

    assert symd.folded(inlined, "--lines") == {
        f"{update}40)": 1,
        clamp: 2,
        f"{clamp};game.exe!min (math.h:3) [inlined]": 4,
        f"{update}42)": 8,
    }


def test_json_has_inlined_calls_and_lines(symd, inlined):
    functions = symd.json(inlined, "--lines")["cpu"]["functions"]

    assert [row for row in functions if row["name"] == "clamp"] == [
        {
            "module": "game.exe",
            "name": "clamp",
            "inlined": True,
            "file": "C:\\src\\math.h",
            "line": 9,
            "self": 2,
            "total": 6,
        }
    ]


@pytest.fixture
def awkward(game: Game, store: Path, tmp_path: Path) -> Path:
    """Has each thing that the text of addresses must carry for the names to come out right."""
    main, exe = game.main, game.exe
    main.sample(exe + 0x1100, exe + 0x2018)  # The call is the last thing in main.
    main.sample(exe + 0x1010, game.ntdll + 0x2000, game.kernel + 0x1010)  # A fault at an entry.
    main.sample(exe + 0x1010, 0x5000_0000)
    when = main.bare_sample(game.driver + 0x1010, dpc=True)
    main.stack(when, game.driver + 0x1010)
    main.stack(when, exe + 0x1010)
    for build, function in enumerate(["old", "new"], 1):
        module = Module.named("plugin.dll", build=build)
        pdb_of(module, function).write_to_store(store, "plugin.pdb")
        image = game.process.load(module, 0x1000_0000)
        main.sample(exe + 0x1010, image + 0x1010, count=build)
        image.unload()
    return game.trace.write(tmp_path / "game.etl")


AWKWARD = {
    f"{ROOT};game.exe!update;game.exe!clamp [inlined];game.exe!min [inlined]": 1,
    f"{ROOT};ntdll.dll!syscall;ntoskrnl.exe!fault": 1,
    f"{ROOT};[unknown]": 1,
    "game.exe (100);[dpc];gpu.sys!on_dpc": 1,
    f"{ROOT};plugin.dll!old": 1,
    f"{ROOT};plugin.dll!new": 2,
}


def addresses(symd: Program, trace: Path, *options: str) -> str:
    return symd.run("translate", "--addresses", trace, *options).stdout


def test_fold_names_what_translate_left_as_addresses(symd, awkward):
    assert symd.run("fold", stdin=addresses(symd, awkward)).folded() == AWKWARD


@pytest.mark.parametrize("options", [[], ["--lines"], ["--no-inlines"]])
def test_fold_writes_the_same_bytes_as_translate(symd, awkward, tmp_path, options):
    (tmp_path / "game.stacks").write_text(addresses(symd, awkward))

    folded = symd.run("fold", "game.stacks", *options).stdout

    assert folded == symd.run("translate", "-f", "folded", awkward, *options).stdout


def test_fold_agrees_with_translate_on_a_real_trace(symd, corpus):
    trace = corpus / "traces/slow_ppt.etl.zip"

    folded = symd.run("fold", stdin=addresses(symd, trace, "--idle")).folded()

    assert folded == symd.folded(trace, "--idle")


@pytest.mark.parametrize("line_end", [" \r\n\r\n", "\r"])
def test_a_file_saved_elsewhere_gives_the_same(symd, awkward, line_end):
    text = "\ufeff" + addresses(symd, awkward).replace("\n", line_end).rstrip()

    assert symd.run("fold", stdin=text).folded() == AWKWARD


def test_joined_files_each_keep_their_own_builds(symd, store, tmp_path):
    text = ""
    for build, function in enumerate(["old", "new"], 1):
        game, module = Game(), Module.named("plugin.dll", build=build)
        pdb_of(module, function).write_to_store(store, "plugin.pdb")
        game.main.sample(game.process.load(module, 0x1000_0000) + 0x1010, count=build)
        text += addresses(symd, game.trace.write(tmp_path / "game.etl"))

    assert symd.run("fold", stdin=text).folded() == {
        "game.exe (100);plugin.dll!old": 1,
        "game.exe (100);plugin.dll!new": 2,
    }


def test_a_frame_that_lost_its_build_is_not_guessed(symd, awkward):
    lines = addresses(symd, awkward).splitlines(keepends=True)
    text = "".join(line for line in lines if not line.startswith("# builds"))

    result = symd.run("fold", "--strict", stdin=text, check=False)

    assert result.folded()[f"{ROOT};plugin.dll!?"] == 3
    assert (result.returncode, "# builds=" in result.stderr) == (3, True)


def test_other_frames_pass_through_and_merge(symd):
    text = "a;operator+;b c 1\na;lib.so+0x10 5\na;operator+;b c 2\n"

    assert symd.run("fold", stdin=text).stdout == "a;lib.so+0x10 5\na;operator+;b c 3\n"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (b"a 1\na;b\n", "standard input:2: expected frames"),
        (b"a 1.5\n", "standard input:1: expected frames"),
        ("a 1\n".encode("utf-16"), "UTF-16"),
        (b"a 18446744073709551615\nb 1\n", "64 bits"),
        (b"a" * (17 << 20), "16 MiB"),
    ],
    ids=["no count", "fraction", "utf-16", "overflow", "long line"],
)
def test_bad_input_is_refused_with_its_cause(symd, text, said):
    result = symd.run("fold", stdin=text, check=False)

    assert (result.returncode, result.stdout) == (1, "")
    assert said in result.stderr


def test_translate_names_a_file_of_addresses_too(symd, awkward):
    stacks = addresses(symd, awkward)
    assert symd.run("translate", "-f", "folded", "-", stdin=stacks).folded() == AWKWARD
    named = symd.run("fold", stdin=stacks).stdout
    assert symd.run("translate", "-f", "folded", "-", stdin=named).stdout == named
