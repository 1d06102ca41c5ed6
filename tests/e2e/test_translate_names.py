"""From frames to names and totals."""

from dataclasses import replace
from pathlib import Path
from typing import Any
from unicodedata import east_asian_width

import pytest

from support.etl import Module
from support.game import GAME, KERNEL, NTDLL, Game, pdb_of
from support.program import Program

ROOT = "game.exe (100)"
BASE = 0x1000_0000


@pytest.fixture
def store(symd: Program, tmp_path: Path) -> Path:
    """A symbol store that is on the symbol path."""
    folder = tmp_path / "store"
    folder.mkdir()
    symd.env["_NT_SYMBOL_PATH"] = folder
    return folder


def publish(store: Path, module: Module, *functions: str) -> None:
    pdb_of(module, *functions).write(store / module.store_path)


def self_and_total(rows: Any) -> dict[str, tuple[int, int]]:
    return {row["name"]: (row["self"], row["total"]) for row in rows}


def test_addresses_in_one_function_merge(symd: Program, game: Game, store: Path) -> None:
    publish(store, GAME, "main", "update")
    game.main.sample(game.exe + 0x1010, game.exe + 0x2000, count=2)
    game.main.sample(game.exe + 0x1020, game.exe + 0x20FF, count=3)
    game.main.sample(game.exe + 0x1020, game.exe + 0x2100)

    assert symd.folded(game.trace.write(store.parent / "game.etl")) == {
        f"{ROOT};game.exe!main;game.exe!update": 5,
        f"{ROOT};game.exe!main;game.exe!?": 1,
    }


def test_a_call_at_a_functions_end_belongs_to_that_function(
    symd: Program, game: Game, store: Path
) -> None:
    """The return address of a call that never returns is the next function's first byte."""
    pdb = pdb_of(GAME, "caller", "callee").add_function("neighbour", 0x1100, 0x100)
    pdb.write(store / GAME.store_path)
    game.main.sample(game.exe + 0x1100, game.exe + 0x2000)
    game.main.sample(game.exe + 0x1100)

    assert symd.folded(game.trace.write(store.parent / "game.etl")) == {
        f"{ROOT};game.exe!caller;game.exe!callee": 1,
        f"{ROOT};game.exe!neighbour": 1,
    }


def test_recursion_and_truncation_leave_totals_right(
    symd: Program, game: Game, store: Path
) -> None:
    publish(store, GAME, "main", "search", "score")
    main, search, score = (game.exe + offset for offset in (0x1010, 0x2010, 0x3010))
    game.main.sample(main, search, search, search, count=2)
    game.main.sample(main, search, score, search, score, count=3)
    game.main.sample(*[search] * 192, count=5)

    cpu = symd.json(game.trace.write(store.parent / "game.etl"))["cpu"]

    assert cpu["samples"] == 10
    assert self_and_total(cpu["modules"]) == {"game.exe": (10, 10)}
    assert self_and_total(cpu["functions"]) == {"main": (0, 5), "search": (7, 10), "score": (3, 3)}


def test_two_builds_at_one_address_get_their_own_names(
    symd: Program, game: Game, store: Path
) -> None:
    for build in [1, 2]:
        module = Module.named("logic.dll", build=build)
        publish(store, module, f"version_{build}")
        image = game.process.load(module, BASE)
        game.main.sample(image + 0x1010, count=build)
        image.unload()

    assert symd.folded(game.trace.write(store.parent / "game.etl")) == {
        f"{ROOT};logic.dll!version_1": 1,
        f"{ROOT};logic.dll!version_2": 2,
    }


def test_a_wow64_process_has_two_ntdlls(symd: Program, game: Game, store: Path) -> None:
    native = replace(Module.named("ntdll.dll", build=64), folder="\\SystemRoot\\System32")
    wow = replace(Module.named("ntdll.dll", build=32), pdb_path="wntdll.pdb")
    publish(store, native, "NtWait64")
    publish(store, wow, "NtWait32")
    outer, inner = game.process.load(wow, BASE), game.process.load(native, 0x7FFA_0000_0000)
    game.main.sample(outer + 0x1010, inner + 0x1010)

    assert symd.folded(game.trace.write(store.parent / "game.etl")) == {
        f"{ROOT};ntdll.dll!NtWait32;ntdll.dll!NtWait64": 1
    }


def test_each_module_with_frames_has_a_status(symd: Program, game: Game, store: Path) -> None:
    aged = Module.named("aged.dll", age=26)
    bare = replace(Module.named("bare.dll"), guid=None)
    publish(store, GAME, "main")
    publish(store, aged, "old")
    publish(store, NTDLL, "cut")
    (store / NTDLL.store_path).write_bytes((store / NTDLL.store_path).read_bytes()[:5000])
    images = [game.process.load(module, (1 + n) * BASE) for n, module in enumerate([aged, bare])]
    for count, image in enumerate([game.exe, game.ntdll, game.kernel, *images], 1):
        game.main.sample(image + 0x1010, count=count)

    symbols = symd.json(game.trace.write(store.parent / "game.etl"))["symbols"]

    assert {row["module"]: (row["status"], row["samples"]) for row in symbols} == {
        "game.exe": ("found", 1),
        "ntdll.dll": ("malformed", 2),
        "ntoskrnl.exe": ("not_found", 3),
        "aged.dll": ("found", 4),
        "bare.dll": ("no_identity", 5),
    }
    keys = {row["module"]: (row["debug_file"], (row["debug_id"] or "").upper()) for row in symbols}
    assert keys["ntoskrnl.exe"] == ("ntoskrnl.pdb", KERNEL.debug_id)
    assert keys["aged.dll"] == ("aged.pdb", aged.debug_id)


def test_an_identity_may_follow_its_image(symd: Program, game: Game, store: Path) -> None:
    module = Module.named("late.dll")
    publish(store, module, "run")
    image = game.process.load(module, BASE)
    game.trace.records[-3:] = game.trace.records[-3:][::-1]
    game.main.sample(image + 0x1010)

    assert symd.folded(game.trace.write(store.parent / "game.etl")) == {f"{ROOT};late.dll!run": 1}


def test_an_image_does_not_take_the_identity_of_the_one_before(
    symd: Program, game: Game, store: Path
) -> None:
    first, second = Module.named("logic.dll", build=1), Module.named("logic.dll", build=2)
    publish(store, first, "version_1")
    game.process.load(first, BASE).unload()
    game.trace.merged = False
    game.main.sample(game.process.load(second, BASE) + 0x1010)

    assert symd.folded(game.trace.write(store.parent / "game.etl")) == {f"{ROOT};logic.dll!?": 1}


def test_an_unmerged_trace_gives_offsets_and_says_why(symd: Program, store: Path) -> None:
    publish(store, GAME, "main")
    game = Game(merged=False)
    expected = game.play()
    path = game.trace.write(store.parent / "game.etl")

    assert symd.folded(path) == expected
    assert {row["status"] for row in symd.json(path)["symbols"]} == {"no_identity"}
    assert "merge" in symd.run("translate", path).stdout


def test_addresses_carry_identities_and_need_no_symbols(
    symd: Program, game: Game, store: Path
) -> None:
    publish(store, GAME, "main")
    expected = game.play()
    path = game.trace.write(store.parent / "game.etl")

    result = symd.run("translate", "--format=folded", "--addresses", path)

    assert result.folded() == expected
    comments = [line for line in result.stdout.splitlines() if line.startswith("#")]
    assert any("game.pdb" in line and GAME.debug_id in line for line in comments)


def test_strict_needs_every_module_named(symd: Program, game: Game, store: Path) -> None:
    publish(store, GAME, "main")
    game.main.sample(game.exe + 0x1010)
    path = store.parent / "game.etl"
    symd.run("translate", "--strict", game.trace.write(path))
    game.main.sample(game.ntdll + 0x1010)

    result = symd.run("translate", "--strict", "--format=json", game.trace.write(path), check=False)

    assert result.returncode == 3
    assert result.json()["cpu"]["samples"] == 2


HOSTILE_NAMES = {
    "semicolon": "a;b",
    "newline": "a 99\nb\r",
    "escape codes": "a\x1b[2J\x1b]0;title\x07\x9bb",
    "direction override": "a\u202eb",
    "lone surrogate or bad byte": "a\udcffb",
    "comment": "#a",
    "quotes": "a\"%s%n'b",
    "wide": "日本語" * 30,
    "long": "a" * 240,
}


@pytest.mark.parametrize("name", HOSTILE_NAMES.values(), ids=HOSTILE_NAMES.keys())
def test_names_stay_text(symd: Program, game: Game, store: Path, name: str) -> None:
    named = replace(Module.named("named.dll"), name=f"{name}.dll")
    missing = replace(Module.named("missing.dll"), name=f"{name}.exe", pdb_path=f"{name}.pdb")
    publish(store, named, name)
    process = game.trace.process(200, name)
    outer, inner = process.load(missing, BASE), process.load(named, 2 * BASE)
    process.thread(8).sample(outer + 0x1010, inner + 0x1010, count=3)
    path = game.trace.write(store.parent / "game.etl")

    for options in [["text"], ["json"], ["folded"], ["folded", "--addresses"]]:
        result = symd.run("translate", path, "--format", *options)
        assert (result.stdout + result.stderr).replace("\n", "").isprintable(), options
        if options[0] == "folded":
            ((stack, count),) = result.folded().items()
            assert (stack.count(";"), count) == (2, 3)
        elif options[0] == "json":
            assert result.json()["cpu"]["samples"] == 3
        else:
            assert max(map(columns, result.stdout.splitlines())) <= 80


def columns(line: str) -> int:
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in line)
