"""`symd resolve`: its input, its formats and its exit status."""

import json
from pathlib import Path
from subprocess import PIPE

import pytest

from support.daemon import name_and_id, wait_until
from support.game import GAME, pdb_of
from support.pdb_writer import SOURCE, Inline, Line
from support.program import Program
from support.symbol_server import Gate, SymbolServer

MAIN, UPDATE = "0x1000  main+0x0  [function]\n", "0x2004  update+0x4  [function]\n"


@pytest.fixture(autouse=True)
def pdb(tmp_path: Path) -> Path:
    inline = Inline("clamp", [(0x3010, 0x10, 70)], file="math.h")
    symbols = pdb_of(GAME, "main", "update").add_function("=cmd\t\x1b[0m", 0x4000, 0x10)
    symbols.add_function("draw", 0x3000, 0x40, [Line(0x3000, 20), Line(0x3010, 21)], [inline])
    return symbols.write(tmp_path / "game.pdb")


def test_text(symd: Program) -> None:
    assert symd.run("resolve", "game.pdb", "2004", "0x3014", "9000").stdout.splitlines() == [
        UPDATE.rstrip(),
        "0x3014  clamp  math.h:70  [inlined]",
        f"0x3014  draw+0x14  {SOURCE}:21",
        "0x9000  ?  [no_symbol]",
    ]


def test_tsv(symd: Program) -> None:
    output = symd.run("resolve", "--format", "tsv", "game.pdb", "9000", "3014", "2004").stdout

    assert [line.split("\t") for line in output.splitlines()] == [
        ["0x9000", "0", "", "", "", "", "no_symbol"],
        ["0x3014", "1", "clamp", "0x14", "math.h", "70", "lines"],
        ["0x3014", "0", "draw", "0x14", SOURCE, "21", "lines"],
        ["0x2004", "0", "update", "0x4", "", "", "function"],
    ]


def test_json(symd: Program) -> None:
    output = symd.run("resolve", "--format", "json", "game.pdb", "3014", "9000").stdout
    frames = [
        {"depth": 1, "function": "clamp", "file": "math.h", "line": 70},
        {"depth": 0, "function": "draw", "file": SOURCE, "line": 21},
    ]

    assert [json.loads(line) for line in output.splitlines()] == [
        {
            "address": "0x3014",
            "quality": "lines",
            "offset": "0x14",
            "frames": frames,
            "aliases": [],
        },
        {"address": "0x9000", "quality": "no_symbol", "offset": None, "frames": [], "aliases": []},
    ]


def test_a_name_stays_text_in_a_terminal_and_a_spreadsheet(symd: Program) -> None:
    cells = symd.run("resolve", "--format", "tsv", "game.pdb", "4000").stdout.split("\t")

    assert len(cells) == 7
    assert cells[2].startswith("'=cmd")
    assert cells[2].isprintable()


@pytest.mark.parametrize(
    "text",
    ["1000\n2004", "\ufeff0x1000\r\n0X2004\r\n", "\n  00001000\t\n\n2004 \n", "1000\r2004\r"],
)
def test_a_list_as_people_save_it(symd: Program, text: str) -> None:
    result = symd.run("resolve", "game.pdb", stdin=text)

    assert (result.stdout, result.stderr) == (MAIN + UPDATE, "")


def test_a_list_in_utf16_is_refused(symd: Program) -> None:
    result = symd.run("resolve", "game.pdb", stdin="1000\n".encode("utf-16"), check=False)

    assert (result.returncode, result.stdout) == (1, "")
    assert "UTF-16" in result.stderr


@pytest.mark.parametrize(
    "bad", ["main", "0x", "-1", "10 00", "1" + "0" * 16, "f" * 200_000], ids=lambda text: text[:20]
)
def test_a_bad_address_spoils_only_its_own_line(symd: Program, bad: str) -> None:
    result = symd.run("resolve", "game.pdb", stdin=f"1000\n{bad}\n2004\n")

    assert result.stdout == f"{MAIN}?  ?  [bad_address]\n{UPDATE}"
    assert "is not an address" in result.stderr


def test_an_address_is_not_cut_to_32_bits(symd: Program) -> None:
    assert symd.run("resolve", "game.pdb", "100001000").stdout == "0x100001000  ?  [no_symbol]\n"


@pytest.mark.parametrize("threads", [1, 4])
def test_a_long_list_keeps_its_order(symd: Program, tmp_path: Path, threads: int) -> None:
    lines = [f"{0x1000 + nth % 251:#x}" for nth in range(140_000)]
    lines[50_000] = "?"
    (tmp_path / "list").write_text("\n".join(lines))
    with (tmp_path / "list").open() as addresses:
        command = symd.start("resolve", "game.pdb", stdin=addresses, env={"SYMD_THREADS": threads})
        answers = [line.split()[:2] for line in symd.finish(command).stdout.splitlines()]

    assert answers == [
        [line, "?" if line == "?" else f"main+{int(line, 16) - 0x1000:#x}"] for line in lines
    ]


def test_a_long_list_asks_for_a_missing_module_once(
    symd: Program, server: SymbolServer, tmp_path: Path
) -> None:
    (tmp_path / "list").write_text("1000\n" * 140_000)
    with (tmp_path / "list").open() as addresses:
        arguments = "resolve", "--refresh", name_and_id(GAME)
        result = symd.finish(symd.start(*arguments, stdin=addresses, env={"SYMD_THREADS": 4}))

    assert result.stdout.count("[not_found]\n") == 140_000
    assert result.stderr.count("\n") == 1
    assert len(server.keys) == len(set(server.keys)) > 0


def test_a_pipe_is_answered_line_by_line(symd: Program, server: SymbolServer, pdb: Path) -> None:
    server.publish(GAME.store_path, pdb.read_bytes())
    server.behave(gate := Gate())
    command = symd.start("resolve", "--deadline", "200ms", name_and_id(GAME), stdin=PIPE, bufsize=0)

    def exchange(line: bytes) -> str:
        assert command.stdin
        assert command.stdout
        command.stdin.write(line)
        return command.stdout.readline().decode()

    assert exchange(b"1000\n") == "0x1000  ?  [pending]\n"
    gate.release()
    wait_until(lambda: exchange(b"1000\n") == MAIN)
    assert exchange(b"2004\n") == UPDATE
    assert symd.finish(command).returncode == 0


def test_a_rebuilt_file_gives_its_new_names(symd: Program, pdb: Path) -> None:
    assert symd.run("resolve", "game.pdb", "1000").stdout == MAIN
    pdb_of(GAME, "start").write(pdb)

    assert symd.run("resolve", "game.pdb", "1000").stdout == MAIN.replace("main", "start")


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["--strict", "game.pdb", "1000"], 0, ""),
        (["--strict", "game.pdb", "9000"], 3, ""),
        (["--strict", "game.pdb", "main"], 3, "'main' is not an address"),
        ([name_and_id(GAME), "1000"], 0, "no symbol path is set"),
        (["--strict", name_and_id(GAME), "1000"], 3, "no symbol path is set"),
        (["absent.pdb", "1000"], 1, "there is no file absent.pdb"),
        (["notes.txt", "1000"], 1, "malformed"),
        ([".", "1000"], 1, "not a regular file"),
        ([], 2, "name a file or NAME/ID"),
        (["--format", "xml", "game.pdb"], 2, "'xml' is not text, tsv or json"),
    ],
)
def test_exit_status(
    symd: Program, tmp_path: Path, arguments: list[str], status: int, said: str
) -> None:
    (tmp_path / "notes.txt").write_text("not symbols")
    result = symd.run("resolve", *arguments, check=False)

    assert result.returncode == status
    assert said in result.stderr
