"""Reports name a source that found none of the modules asked of it."""

from pathlib import Path

import pytest

from support.game import GAME, NTDLL, Game, image_of, pdb_of
from support.symbol_server import SymbolServer, slow, status


@pytest.fixture
def trace(game: Game, tmp_path: Path) -> Path:
    game.main.sample(game.ntdll + 0x1010, game.exe + 0x1010)
    return game.trace.write(tmp_path / "game.etl")


def notes(symd, trace: Path, *options) -> list[str]:
    return [note for note in symd.json(trace, *options)["trace"]["notes"] if "asked of it" in note]


def test_a_mistyped_address_is_named_on_every_run(symd, server, trace):
    server.publish(GAME.store_path, pdb_of(GAME, "draw").to_bytes())
    mistyped = f"{server.url}s"

    for _ in range(2):
        [note] = notes(symd, trace, "--symbol-path", f"srv*{mistyped}")
        assert note.startswith(f"{mistyped} found none of the 2 modules asked of it (not_found)")
    warnings = symd.run("translate", "-f", "folded", trace, "--symbol-path", mistyped).stderr
    assert "found none of the 2 modules" in warnings


def test_a_source_keeps_the_credit_for_what_is_cached(symd, server, trace):
    server.publish(GAME.store_path, pdb_of(GAME, "draw").to_bytes())

    assert notes(symd, trace) == []
    assert notes(symd, trace) == []


def test_a_source_of_images_alone_has_found_something(symd, server, trace):
    server.publish(NTDLL.image_store_path, image_of(NTDLL).to_bytes())

    assert notes(symd, trace) == []


def test_only_the_source_that_failed_is_named(symd, server, trace, tmp_path):
    for module in (GAME, NTDLL):
        server.publish(module.store_path, pdb_of(module, "draw").to_bytes())
    with SymbolServer() as locked:
        locked.behave(status(401))
        path = f"srv*{locked.url};srv*{tmp_path}/filled*{server.url}"

        [note] = notes(symd, trace, "--symbol-path", path)

    assert note.startswith(f"{locked.url} found none of the 2 modules asked of it (denied)")


@pytest.mark.usefixtures("server")
def test_a_server_that_was_not_asked_is_not_blamed(symd, trace):
    assert notes(symd, trace, "--offline") == []


def test_prefetch_names_the_source_however_long_the_others_take(symd, server, trace):
    for module in (GAME, NTDLL):
        server.publish(module.store_path, pdb_of(module, "draw").to_bytes())
    server.behave(slow(10.5), GAME.store_path)  # Prefetch asks the daemon for 10 s at a time.
    path = f"srv*{server.url}s;srv*{server.url}"

    warnings = symd.run("prefetch", "--strict", trace, "--symbol-path", path).stderr

    assert f"{server.url}s found none of the 2 modules" in warnings
    assert warnings.count("asked of it") == 1
