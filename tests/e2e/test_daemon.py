"""How the daemon starts, gives way and stops, and the limits on its workers."""

import os
import select
import shutil
import signal
import stat
from pathlib import Path

import pytest

from support.daemon import (
    ask,
    daemon_folder,
    daemon_pid,
    has_ended,
    name_and_id,
    serve,
    wait_until,
)
from support.game import GAME, pdb_of
from support.program import Program
from support.symbol_server import SymbolServer


@pytest.fixture(autouse=True)
def published(server: SymbolServer) -> None:
    server.publish(GAME.store_path, pdb_of(GAME, "main").to_bytes())


def test_racing_commands_share_one_daemon(symd: Program, server: SymbolServer) -> None:
    commands = [symd.start("resolve", name_and_id(GAME), "1000") for _ in range(8)]
    results = [symd.finish(command) for command in commands]

    assert {(result.stdout, result.stderr) for result in results} == {
        ("0x1000  main+0x0  [function]\n", "")
    }
    assert len(server.requests) == 1


def test_the_daemon_keeps_nothing_of_its_starter(symd: Program) -> None:
    reading, writing = os.pipe()
    with open(reading, "rb") as pipe:
        with open(writing, "wb"):
            symd.run("resolve", name_and_id(GAME), "1000", pass_fds=[writing])
        assert select.select([pipe], [], [], 10)[0], "the daemon holds the pipe open"

    pid = daemon_pid(symd)
    assert os.readlink(f"/proc/{pid}/cwd") == "/"
    assert os.getsid(pid) != os.getsid(0)


def test_a_cache_path_too_long_for_a_socket_address(symd: Program, tmp_path: Path) -> None:
    cache = tmp_path / ("long " * 40) / ("deep" * 50)

    assert ask(symd, GAME, env={"SYMD_CACHE_DIR": cache}) == ("main", "")
    assert any(cache.glob("daemon-*/socket"))


def test_the_socket_is_its_owners_alone(symd: Program) -> None:
    symd.run("resolve", name_and_id(GAME), "1000", umask=0)

    assert stat.S_IMODE(daemon_folder(symd).stat().st_mode) == 0o700
    assert stat.S_IMODE((daemon_folder(symd) / "socket").stat().st_mode) == 0o600


def test_a_cache_that_cannot_be_made_is_named(symd: Program, tmp_path: Path) -> None:
    (tmp_path / "file").touch()
    answer, warnings = ask(symd, GAME, "--cache-dir", "file/cache")

    assert answer == "unreachable"
    assert f"{tmp_path}/file/cache" in warnings


def test_a_daemon_whose_cache_is_deleted_leaves(symd: Program) -> None:
    ask(symd, GAME)
    old = daemon_pid(symd)
    shutil.rmtree(symd.cache_dir)

    assert ask(symd, GAME) == ("main", "")
    wait_until(lambda: has_ended(old))
    assert not has_ended(daemon_pid(symd))


def another_build(symd: Program, folder: Path) -> Path:
    """A copy of the program that differs in a padding byte of its ELF header."""
    copy = Path(shutil.copy(symd.path, folder / "symd"))
    with copy.open("r+b") as file:
        file.seek(15)
        file.write(b"\1")
    return copy


def test_a_daemon_of_another_build_gives_way(symd: Program, tmp_path: Path) -> None:
    own, symd.path = symd.path, another_build(symd, tmp_path)
    ask(symd, GAME)
    old = daemon_pid(symd)
    symd.path = own

    assert ask(symd, GAME) == ("main", "")
    assert Path(f"/proc/{daemon_pid(symd)}/exe").resolve() == own
    wait_until(lambda: has_ended(old))


def test_a_daemon_in_the_foreground_serves_other_builds(symd: Program, tmp_path: Path) -> None:
    serve(symd)
    pid = daemon_pid(symd)
    symd.path = another_build(symd, tmp_path)

    assert ask(symd, GAME) == ("main", "")
    assert daemon_pid(symd) == pid


def test_serve_replaces_the_daemon_that_started_by_itself(symd: Program) -> None:
    ask(symd, GAME)
    old = daemon_pid(symd)
    serve(symd)

    assert daemon_pid(symd) != old
    assert ask(symd, GAME) == ("main", "")


def test_a_second_serve_is_refused(symd: Program) -> None:
    serve(symd)
    second = symd.run("serve", check=False)

    assert second.returncode == 1
    assert "another 'symd serve' is using this cache" in second.stderr


@pytest.mark.parametrize("frozen", [False, True])
def test_stop(symd: Program, frozen: bool) -> None:
    ask(symd, GAME)
    pid = daemon_pid(symd)
    if frozen:
        os.kill(pid, signal.SIGSTOP)

    assert symd.run("stop").stderr == ""
    assert "no daemon is running" in symd.run("stop").stderr
    assert not (daemon_folder(symd) / "socket").exists()
    wait_until(lambda: has_ended(pid))


def test_stop_creates_no_cache(symd: Program) -> None:
    assert symd.run("stop", "--quiet").stderr == ""
    assert not symd.cache_dir.exists()


def test_an_idle_daemon_exits(symd: Program, tmp_path: Path) -> None:
    (tmp_path / "symd.conf").write_text("[server]\nidle_exit = 100ms")

    assert "listening" in symd.run("serve", "--config", "symd.conf").stderr


def test_a_worker_that_takes_too_long_is_ended(symd: Program) -> None:
    serve(symd, config="[workers]\ntimeout = 1us")
    answer, warnings = ask(symd, GAME)

    assert answer == "over_limit"
    assert "indexing it took more than the limit" in warnings


def test_a_worker_that_needs_too_much_memory_is_ended(symd: Program) -> None:
    if any(name in symd.path.read_bytes() for name in (b"__asan_init", b"__tsan_init")):
        pytest.skip("workers have no memory limit under a sanitizer")
    serve(symd, config="[workers]\nmemory = 1M")
    answer, warnings = ask(symd, GAME)

    assert answer == "over_limit"
    assert "more than the limit of 1 MiB of memory" in warnings
