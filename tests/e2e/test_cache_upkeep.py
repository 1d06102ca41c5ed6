"""The cache's size limit, its repairs and `symd cache`."""

import os
import random
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

from support import elf
from support.cache import full_pdb, function_of, kept_file, listed, size_on_disk, write
from support.daemon import ask, daemon_pid, name_and_id, serve, wait_until
from support.elf_samples import build
from support.etl import Module
from support.frames import resolve
from support.game import GAME, NTDLL
from support.program import Program
from support.symbol_server import SymbolServer, drip

MIB = 1 << 20


def publish(server: SymbolServer, count: int, size: int = 0) -> list[Module]:
    modules = [Module.named(f"m{nth}.dll") for nth in range(count)]
    for module in modules:
        server.publish(module.store_path, full_pdb(module, size))
    return modules


def answers(symd: Program, module: Module, *options: str) -> bool:
    return ask(symd, module, *options)[0] == function_of(module)


def add(symd: Program, module: Module, size: int = 0) -> None:
    file = write(symd.cwd / module.pdb_name, full_pdb(module, size))
    symd.run("add", file)
    file.unlink()


def test_the_disk_stays_bounded_under_readers(symd: Program, server: SymbolServer) -> None:
    pinned, hot, *others = publish(server, 42, 5 * MIB)
    serve(symd, config="[cache]\nmax_size = 50M")
    add(symd, GAME, 5 * MIB)
    assert answers(symd, pinned)
    symd.run("cache", "pin", pinned.pdb_name)
    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(lambda it: answers(symd, hot) and answers(symd, it), others))

    wait_until(lambda: answers(symd, hot) and size_on_disk(symd) <= 50 * MIB)
    assert {"game.pdb", pinned.pdb_name, hot.pdb_name} <= listed(symd).keys()
    assert server.keys.count(hot.store_path) == 1
    wait_until(lambda: len(os.listdir(symd.cache_dir / "files")) == len(listed(symd)))


def test_a_file_over_the_limit_answers_and_evicts_no_other(
    symd: Program, server: SymbolServer
) -> None:
    [small] = publish(server, 1)
    server.publish(GAME.store_path, full_pdb(GAME, 3 * MIB))
    serve(symd, config="[cache]\nmax_size = 1M")
    assert answers(symd, small)
    assert answers(symd, GAME)

    wait_until(lambda: size_on_disk(symd) <= MIB)
    assert answers(symd, small, "--offline")
    assert answers(symd, GAME, "--offline")


def test_gc_takes_the_least_recently_used(symd: Program, server: SymbolServer) -> None:
    modules = publish(server, 4, MIB)
    add(symd, GAME, MIB)
    for module in (*modules, modules[0]):
        assert answers(symd, module)
    symd.run("stop")
    stale = write(symd.cache_dir / f"index/old.pdb/{GAME.debug_id}.v1", b"old")
    outside = write(symd.cwd / "store" / NTDLL.store_path, full_pdb(NTDLL))
    (symd.cache_dir / "files/ntdll.pdb").symlink_to(outside.parents[1])
    foreign = write(symd.cache_dir / "private/letter.txt", b"mine")

    symd.run("cache", "verify")
    symd.run("cache", "gc", "--max-size", "3.5M")
    assert [*listed(symd)] == ["game.pdb", "m0.pdb", "m3.pdb"]
    result = symd.run("cache", "gc", "--max-size", "0", "-f", "json")
    assert (result.json()["removed"], [*listed(symd)]) == (2, ["game.pdb"])
    assert "pinned is over the limit" in result.stderr
    assert (stale.exists(), outside.exists(), foreign.exists()) == (False, True, True)


def test_pin_unpin_and_forget(symd: Program, server: SymbolServer) -> None:
    first, second = publish(server, 2)
    assert answers(symd, first)
    assert answers(symd, second)
    add(symd, GAME)
    symd.run("cache", "pin", name_and_id(first).swapcase())
    assert listed(symd, "M0.PDB")["m0.pdb"]["origin"] == server.url
    assert symd.run("cache", "pin", "absent.pdb", check=False).returncode == 1

    result = symd.run("cache", "forget", "*", check=False)
    assert (result.returncode, [*listed(symd)]) == (1, ["game.pdb", "m0.pdb"])
    assert "--force" in result.stderr
    symd.run("cache", "unpin", "m?.*")
    symd.run("cache", "forget", "m0.pdb")
    symd.run("cache", "forget", "--force", GAME.store_path.replace("/", "\\"))
    assert listed(symd) == {}
    assert ask(symd, GAME, "--offline")[0] == "not_found"


def test_forget_clears_a_miss(symd: Program, server: SymbolServer) -> None:
    assert ask(symd, GAME)[0] == ask(symd, NTDLL)[0] == "not_found"
    wait_until(lambda: symd.run("cache", "status", "-f", "json").json()["misses"] == 2)
    for module in (GAME, NTDLL):
        server.publish(module.store_path, full_pdb(module))
    symd.run("cache", "forget", "GAME*")

    assert answers(symd, GAME)
    assert ask(symd, NTDLL)[0] == "not_found"


def test_verify_repairs_and_says_so(symd: Program, server: SymbolServer) -> None:
    modules = publish(server, 4)
    assert all(answers(symd, module) for module in modules)
    symd.run("stop")
    write(kept_file(symd, modules[0]), full_pdb(modules[0])[:5000])
    write(kept_file(symd, modules[1]), full_pdb(GAME))
    [index] = symd.cache_dir.glob("index/m2.pdb/*")
    sound = index.read_bytes()
    index.write_bytes(sound.replace(b"main", b"pain"))
    result = symd.run("cache", "verify", "-f", "json", check=False)

    details = [entry["detail"] for entry in result.json()["entries"]]
    assert (result.returncode, result.json()["sound"]) == (3, 1)
    for detail, word in zip(details, ["cut short", "another build", "rebuilt"], strict=True):
        assert word in detail
    assert index.read_bytes() == sound
    symd.run("cache", "verify")


def test_an_added_file_that_cannot_be_read_stays(symd: Program, server: SymbolServer) -> None:
    add(symd, GAME)
    kept = write(kept_file(symd, GAME), b"a format of the future")
    shutil.rmtree(symd.cache_dir / "index")
    assert not answers(symd, GAME, "--offline")
    assert symd.run("cache", "verify", check=False).returncode == 1
    assert kept.read_bytes() == b"a format of the future"

    server.publish(GAME.store_path, full_pdb(GAME))
    assert answers(symd, GAME)
    symd.run("cache", "verify")
    assert listed(symd)["game.pdb"]["added"]


def scramble(catalogue: Path, start: int) -> None:
    with catalogue.open("r+b") as file:
        file.seek(start)
        file.write(random.Random(start).randbytes(catalogue.stat().st_size - start))


DAMAGE: dict[str, Callable[[Path], None]] = {
    "deleted": Path.unlink,
    "emptied": lambda path: os.truncate(path, 0),
    "cut": lambda path: os.truncate(path, 8192),
    "scrambled": lambda path: scramble(path, 0),
    "pages": lambda path: scramble(path, 8192),
}


@pytest.mark.parametrize("is_running", [True, False])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_lost_catalogue_loses_no_pin(
    symd: Program, server: SymbolServer, damage: str, is_running: bool
) -> None:
    pinned, loose = publish(server, 2)
    add(symd, GAME)
    assert answers(symd, pinned)
    assert answers(symd, loose)
    symd.run("cache", "pin", pinned.pdb_name)
    pid = daemon_pid(symd)
    if not is_running:
        symd.run("stop")
    DAMAGE[damage](symd.cache_dir / "catalogue")

    assert ask(symd, NTDLL)[0] == ask(symd, NTDLL)[0] == "not_found"
    assert (daemon_pid(symd) == pid) == is_running
    symd.run("cache", "gc", "--max-size", "0")
    kept = {name: (it["added"], it["quality"], it["origin"]) for name, it in listed(symd).items()}
    assert kept == {
        "game.pdb": (True, "lines", str(symd.cwd / "game.pdb")),
        "m0.pdb": (False, "lines", server.url),
    }


def test_files_of_the_first_layout_are_adopted(symd: Program, tmp_path: Path) -> None:
    program = build(tmp_path, "gcc", "-Wl,--build-id=sha1")
    module = f"app/{elf.build_id(program)}"
    write(symd.cache_dir / f"files/{module}/app", program.read_bytes())
    write(kept_file(symd, GAME), full_pdb(GAME))
    old = write(symd.cache_dir / "catalogue.v1", b"verdicts")

    assert answers(symd, GAME)
    address = dict(elf.functions(program))["work"].start
    assert resolve(symd, module, [address])[0][0].quality == "lines"
    assert (len(listed(symd)), old.exists()) == (2, False)


@pytest.fixture
def small_disk(tmp_path: Path) -> Iterator[Path]:
    """A file system of 8 MiB, mounted in a namespace of its own."""
    (tmp_path / "disk").mkdir()
    script = "mount -t tmpfs -o size=8m none disk && echo mounted && read -r end"
    command = ["unshare", "-rm", "sh", "-c", script]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=tmp_path, stdin=pipe, stdout=pipe) as holder:
        assert holder.stdout
        if not holder.stdout.readline():
            pytest.skip("this system lets no user mount a tmpfs")
        yield Path(f"/proc/{holder.pid}/cwd/disk")


def test_a_full_disk(symd: Program, server: SymbolServer, small_disk: Path) -> None:
    symd.cache_dir = symd.env["SYMD_CACHE_DIR"] = small_disk / "cache"
    add(symd, GAME, MIB)
    serve(symd)
    for module in publish(server, 5, 2 * MIB):
        wait_until(partial(answers, symd, module))

    too_big = write(symd.cwd / "ntdll.pdb", full_pdb(NTDLL, 9 * MIB))
    result = symd.run("add", too_big, check=False)
    assert result.returncode == 1
    assert "No space left" in result.stderr
    with pytest.raises(OSError, match="No space"):
        write(small_disk / "filler", bytes(8 * MIB))
    assert answers(symd, GAME)
    symd.run("stop")
    assert answers(symd, GAME)
    assert listed(symd)["game.pdb"]["added"]
    (small_disk / "filler").unlink()
    symd.run("cache", "verify")
    symd.run("stop")


def test_200_kills_leave_a_cache_that_verifies(symd: Program, server: SymbolServer) -> None:
    # The leak checker complains when it is killed at work, and it slows every exit.
    symd.env["ASAN_OPTIONS"] = f"{symd.env['ASAN_OPTIONS']}:detect_leaks=0"
    chance = random.Random(4)
    modules = publish(server, 60, MIB // 4)
    server.behave(drip(MIB // 16, 0.002))
    for module in modules[:6]:
        write(symd.cwd / "build" / module.pdb_name, full_pdb(module, MIB // 4))
    add(symd, GAME)
    write(symd.cwd / "small.conf", b"[cache]\nmax_size = 3M")
    started = time.monotonic()
    symd.run("add", "build")
    usual_time = time.monotonic() - started
    symd.run("cache", "forget", "--force", "m*")

    def is_under_way(asked: int, clients: list[subprocess.Popen[bytes]]) -> bool:
        return len(server.requests) > asked or all(it.poll() is not None for it in clients)

    for turn in range(200):
        clients = []
        if turn % 5 == 3:
            victim = symd.start("add", "build")
        elif turn % 10 == 4:
            victim = symd.start("cache", "gc", "--max-size", "1M")
        else:
            victim = symd.start("serve", "--config", "small.conf", "--listen", "127.0.0.1:0")
            assert victim.stderr
            url = victim.stderr.readline().split()[-1].decode()
            asked = len(server.requests)
            for module in chance.sample(modules, 2):
                request = ("--server", url, name_and_id(module), "1000")
                clients.append(symd.start("resolve", *request))
            wait_until(partial(is_under_way, asked, clients))
        time.sleep(chance.uniform(0, min(usual_time, 0.06)))
        for process in (victim, *clients):
            process.send_signal(signal.SIGKILL)
            symd.finish(process)

    report = symd.run("cache", "verify", "-f", "json").json()
    assert report["sound"] > 1
    assert len(server.requests) > 60
    assert answers(symd, GAME, "--offline")
    assert all(answers(symd, module) for module in modules)
    symd.run("cache", "gc")
    assert [*symd.cache_dir.rglob(".symd-*"), *symd.cache_dir.glob("tmp-*")] == []
