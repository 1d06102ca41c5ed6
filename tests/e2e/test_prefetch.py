"""Fetching: what `symd prefetch` reports, and how long it waits."""

import os
import signal
import zipfile
from pathlib import Path

import pytest

from support.daemon import daemon_pid
from support.etl import Module
from support.game import DRIVER, GAME, KERNEL, NTDLL, Game, image_of, pdb_of
from support.minidump_writer import Loaded, minidump, nb10
from support.prefetch import lines_of, pdb_line, prefetch, publish, states
from support.program import Program
from support.symbol_server import Gate, SymbolServer, drip, silent


@pytest.fixture
def trace(game: Game, tmp_path: Path) -> Path:
    game.play()
    game.main.sample(game.exe + 0x1010, game.driver + 0x1010)
    return game.trace.write(tmp_path / "game.etl")


def manifest(symd: Program, *lines: str) -> Path:
    path = symd.cwd / "wanted.txt"
    path.write_text("\n".join(lines))
    return path


def test_the_report_tells_fetched_from_cached_and_missing(
    symd: Program, server: SymbolServer, trace: Path
) -> None:
    publish(server, GAME, NTDLL)
    image = image_of(DRIVER).to_bytes()
    server.publish(DRIVER.image_store_path, image)
    prefetch(symd, manifest(symd, pdb_line(NTDLL)))

    rows = prefetch(symd, trace)
    assert states(rows) == {
        "game.exe": "fetched",
        "gpu.sys": "fetched",
        "ntdll.dll": "cached",
        "ntoskrnl.exe": "missing",
    }
    driver = rows["gpu.sys"]
    assert (driver["image_only"], driver["status"]) == (True, "not_found")
    assert (driver["source"], driver["files"][0]["bytes"]) == (server.url, len(image))
    assert server.url in rows["ntoskrnl.exe"]["detail"]

    asked = len(server.requests)
    result = symd.run("prefetch", "--strict", trace, check=False)
    assert result.returncode == 3
    assert (
        "4 modules: 0 fetched, 3 cached already, 1 missing; only the image for 1" in result.stdout
    )
    assert "image only; not_found" in result.stdout
    assert len(server.requests) == asked


def test_a_manifest_is_reported_as_its_trace_would_be(symd: Program, server: SymbolServer) -> None:
    publish(server, GAME, NTDLL)
    for module in (NTDLL, DRIVER):
        server.publish(module.image_store_path, image_of(module).to_bytes())

    rows = prefetch(symd, manifest(symd, *lines_of(GAME, NTDLL, DRIVER, KERNEL)))
    assert {name: (row["state"], len(row["files"])) for name, row in rows.items()} == {
        "game.pdb": ("fetched", 1),
        "ntdll.dll": ("fetched", 2),
        "gpu.sys": ("fetched", 1),
        "ntoskrnl.pdb": ("missing", 0),
    }
    assert server.keys.count(NTDLL.store_path) == 1
    symd.run("prefetch", "--strict", manifest(symd, *lines_of(GAME, NTDLL)))


def test_a_dump_without_identities_goes_by_its_images(symd: Program, server: SymbolServer) -> None:
    publish(server, GAME)
    old = image_of(NTDLL)
    old.pdb_path = ""
    server.publish(GAME.image_store_path, image_of(GAME).to_bytes())
    server.publish(NTDLL.image_store_path, old.to_bytes())
    modules = [Loaded.of(GAME, b""), Loaded.of(NTDLL, nb10(1, 2, "ntdll.pdb")), Loaded("/bare")]
    (symd.cwd / "crash.dmp").write_bytes(minidump(modules))

    rows = prefetch(symd, "crash.dmp")
    assert rows["game.exe"]["debug_id"] == GAME.debug_id
    assert [(row["status"], row["image_only"]) for row in rows.values()] == [
        ("found", False),
        ("unsupported", True),
        ("no_identity", False),
    ]


def test_symbols_in_one_traces_archive_do_not_count_for_another(
    symd: Program, server: SymbolServer, game: Game, tmp_path: Path
) -> None:
    game.main.sample(game.exe + 0x1010)
    with zipfile.ZipFile(tmp_path / "game.zip", "w") as archive:
        archive.writestr("game.etl", game.trace.to_bytes())
        archive.writestr("game.pdb", pdb_of(GAME, "main").to_bytes())

    assert states(prefetch(symd, "--strict", "game.zip")) == {"game.exe": "local"}
    assert not server.requests
    both = symd.run("prefetch", "game.zip", game.trace.write(tmp_path / "bare.etl"))
    assert "1 with the input, 1 missing" in both.stdout


def test_no_symbol_path_is_said_plainly(symd: Program, trace: Path) -> None:
    result = symd.run("prefetch", trace)
    assert "no symbol path is set" in result.stderr
    assert "4 missing" in result.stdout


def test_a_rerun_after_an_interruption_downloads_nothing_twice(
    symd: Program, server: SymbolServer, trace: Path
) -> None:
    publish(server, GAME, NTDLL, KERNEL, DRIVER)
    server.behave(gate := Gate(), KERNEL.store_path)
    first = symd.start("prefetch", trace, "--bundle", "out.zip")
    server.wait_for_requests(4)
    first.send_signal(signal.SIGINT)
    assert symd.finish(first).returncode == -signal.SIGINT
    assert list(symd.cwd.iterdir()) == [trace]

    second = symd.start("prefetch", "--strict", trace)
    gate.release()
    assert symd.finish(second).returncode == 0
    assert len(server.requests) == 4


def test_a_deadline_ends_the_wait(symd: Program, server: SymbolServer, trace: Path) -> None:
    publish(server, GAME)
    prefetch(symd, manifest(symd, pdb_line(GAME)))
    server.behave(silent)

    rows = prefetch(symd, trace, "--deadline", "500ms")
    assert rows["game.exe"]["state"] == "cached"
    assert (rows["ntdll.dll"]["state"], rows["ntdll.dll"]["status"]) == ("missing", "pending")
    assert server.url in rows["ntdll.dll"]["detail"]


def test_a_slow_download_is_waited_for_but_a_frozen_daemon_is_not(
    symd: Program, server: SymbolServer, tmp_path_factory: pytest.TempPathFactory
) -> None:
    """Both take longer than the 10 s for which the daemon is asked at a time, so they overlap."""
    pdb = pdb_of(GAME, "main").to_bytes()
    server.publish(GAME.store_path, pdb)
    server.behave(drip(len(pdb) // 24, 0.5), GAME.store_path)
    server.behave(silent, NTDLL.store_path)
    other = {"SYMD_CACHE_DIR": tmp_path_factory.mktemp("other")}
    (symd.cwd / "slow.txt").write_text(pdb_line(GAME))
    symd.run("prefetch", "--deadline", "1s", manifest(symd, pdb_line(NTDLL)))
    slow = symd.start("prefetch", "--strict", "slow.txt", env=other)

    os.kill(daemon := daemon_pid(symd), signal.SIGSTOP)
    try:
        frozen = prefetch(symd, "wanted.txt")
    finally:
        os.kill(daemon, signal.SIGCONT)
    assert states(frozen) == {"ntdll.pdb": "missing"}
    assert symd.finish(slow).returncode == 0
    assert server.keys.count(GAME.store_path) == 1


def test_the_hottest_module_is_asked_for_first(
    symd: Program, server: SymbolServer, game: Game, tmp_path: Path
) -> None:
    modules = [Module.named(f"part{nth}.dll") for nth in range(1, 6)]
    for nth, module in enumerate(modules, 1):
        game.main.sample(game.process.load(module, nth << 28) + 0x1010, count=nth)
    publish(server, *modules)
    (tmp_path / "one.conf").write_text("[downloads]\nper_server = 1\n")

    prefetch(symd, game.trace.write(tmp_path / "game.etl"), "--config", "one.conf")
    assert server.keys == [module.store_path for module in reversed(modules)]


def test_offline_asks_no_server_while_another_command_does(
    symd: Program, server: SymbolServer, trace: Path
) -> None:
    publish(server, GAME, NTDLL, KERNEL, DRIVER)
    server.behave(gate := Gate())
    online = symd.start("prefetch", "--strict", manifest(symd, pdb_line(GAME)))
    server.wait_for_requests(1)

    rows = prefetch(symd, "--offline", "--refresh", trace)
    assert set(states(rows).values()) == {"missing"}
    symd.folded("--offline", trace)
    gate.release()
    assert symd.finish(online).returncode == 0
    assert server.keys == [GAME.store_path]
