"""The spellings under which a server may keep a module."""

import gzip
import socket
import subprocess
from dataclasses import replace
from pathlib import Path
from uuid import UUID

import pytest

from support import elf
from support.crowd import found_count
from support.daemon import ask, serve, wait_until
from support.elf_samples import build
from support.etl import Module
from support.game import GAME, Game, pdb_of
from support.msf_writer import msfz_bytes
from support.program import TIMEOUT, Program
from support.stubs import compile_stub
from support.symbol_server import Exchange, SymbolServer, bucket, healthy, slow, status

PDB = pdb_of(GAME, "main").to_bytes()
FOLDER = f"game.pdb/{GAME.debug_id}"
BUILD_ID = "000102030405060708090a0b0c0d0e0f10111213"

# debuginfod has no option that keeps it to loopback.
BIND_TO_LOOPBACK = r"""
#include <arpa/inet.h>
#include <sys/syscall.h>
#include <unistd.h>
int bind(int fd, const struct sockaddr *address, socklen_t size)
{
    if (address->sa_family == AF_INET6)
        inet_pton(AF_INET6, "::ffff:127.0.0.1", &((struct sockaddr_in6 *)address)->sin6_addr);
    if (address->sa_family == AF_INET)
        inet_pton(AF_INET, "127.0.0.1", &((struct sockaddr_in *)address)->sin_addr);
    return syscall(SYS_bind, fd, address, size);
}
"""


def breakpad(identity: str, function: str = "main") -> bytes:
    return f"MODULE any x86_64 {identity} game\nFUNC 1000 100 0 {function}\n".encode()


def cabinet(folder: Path) -> bytes:
    (folder / "game.pdb").write_bytes(PDB)
    subprocess.run(["gcab", "-cz", "out.cab", "game.pdb"], cwd=folder, check=True, timeout=TIMEOUT)
    return (folder / "out.cab").read_bytes()


def function_at(symd: Program, build_id: str, address: int) -> str:
    answer = symd.run("resolve", "-f", "json", f"libGame.so/{build_id}", f"{address:x}").json()
    return str(answer["frames"][0]["function"] if answer["frames"] else answer["quality"])


@pytest.fixture(scope="module")
def program(tmp_path_factory: pytest.TempPathFactory) -> tuple[Path, str, int]:
    """An ELF file, its 16-byte build id, and the address of `main`."""
    path = build(tmp_path_factory.mktemp("elf"), "gcc", "-O0", "-Wl,--build-id=md5")
    return path, elf.build_id(path), dict(elf.functions(path))["main"].start


@pytest.mark.parametrize(
    "layout", ["plain", "cabinet", "lower", "lower cabinet", "msfz", "two tiers", "breakpad"]
)
def test_every_layout_gives_the_same_answer(
    symd: Program, upstream: SymbolServer, tmp_path: Path, layout: str
) -> None:
    layouts = {
        "plain": {GAME.store_path: PDB},
        "cabinet": {f"{FOLDER}/game.pd_": cabinet(tmp_path)},
        "lower": {GAME.store_path.lower(): PDB},
        "lower cabinet": {f"{FOLDER.lower()}/game.pd_": cabinet(tmp_path)},
        "msfz": {f"{FOLDER}/msfz0/game.pdb": msfz_bytes(pdb_of(GAME, "main").streams())},
        "two tiers": {"index2.txt": b"", f"ga/{FOLDER}/game.pd_": cabinet(tmp_path)},
        "breakpad": {f"{FOLDER}/game.sym": breakpad(GAME.debug_id)},
    }
    upstream.behave(bucket(layouts[layout]))

    assert ask(symd, GAME) == ("main", "")


def test_a_plain_hit_is_one_request(symd: Program, upstream: SymbolServer) -> None:
    packed = gzip.compress(PDB)
    upstream.behave(lambda exchange: exchange.reply(200, packed, {"Content-Encoding": "gzip"}))

    assert ask(symd, GAME) == ("main", "")
    [request] = upstream.requests
    assert "gzip" in request.headers["accept-encoding"]
    assert "application/msfz0" in request.headers["accept"]


def test_the_url_is_kept_as_typed(symd: Program, upstream: SymbolServer) -> None:
    ask(symd, GAME, "--symbol-path", f"srv*{upstream.url}/AbC/?Sig=X")

    assert len(upstream.requests) == 8
    for request in upstream.requests:
        assert request.target.startswith("/symbols/AbC/")
        assert "//" not in request.target
        assert request.target.endswith("?Sig=X")


def test_keys_are_spelled_as_symsrv_does(
    symd: Program, upstream: SymbolServer, game: Game, tmp_path: Path
) -> None:
    guid = UUID("000abcde-0000-0000-0000-00000000000f")
    module = replace(Module.named("Odd.dll", size=0x599000, age=10), link_time=0xD9F641E, guid=guid)
    game.main.sample(game.process.load(module, 0x1000_0000) + 0x1000)
    symd.json(game.trace.write(tmp_path / "game.etl"))

    assert upstream.plain_keys == [
        "Odd.pdb/000ABCDE00000000000000000000000Fa/Odd.pdb",
        "Odd.dll/0D9F641E599000/Odd.dll",
    ]
    assert "Odd.pdb/000ABCDE00000000000000000000000FA/Odd.sym" in upstream.keys
    assert "odd.dll/0d9f641e599000/odd.dl_" in upstream.keys


def test_the_other_spellings_are_asked_together(symd: Program, upstream: SymbolServer) -> None:
    def after_all_have_come(exchange: Exchange) -> None:
        upstream.wait_for_requests(8)
        healthy(exchange)

    upstream.behave(after_all_have_come)
    upstream.behave(healthy, GAME.store_path)

    assert ask(symd, GAME, "--deadline", "20s")[0] == "not_found"


def test_the_best_spelling_wins_though_it_is_slower(
    symd: Program, server: SymbolServer, tmp_path: Path
) -> None:
    server.publish(f"{FOLDER}/game.sym", breakpad(GAME.debug_id, "second_best"))
    server.publish(f"{FOLDER}/game.pd_", cabinet(tmp_path))
    server.behave(slow(0.3), f"{FOLDER}/game.pd_")

    assert ask(symd, GAME) == ("main", "")


def test_a_fault_does_not_let_a_poorer_file_in(symd: Program, server: SymbolServer) -> None:
    serve(symd, config="[downloads]\nback_off = 1ms")
    server.publish(f"{FOLDER}/game.sym", breakpad(GAME.debug_id, "second_best"))
    server.behave(status(503), f"{FOLDER}/game.pd_")

    assert ask(symd, GAME)[0] == "unreachable"


def test_a_miss_ends_when_nothing_is_remembered(symd: Program, server: SymbolServer) -> None:
    serve(symd, config="[cache]\nmiss_expiry = 0")

    assert ask(symd, GAME)[0] == "not_found"
    assert server.keys.count("index2.txt") == 1


def test_a_servers_layout_is_learnt(symd: Program, server: SymbolServer) -> None:
    modules = [Module.named(name) for name in ("first.dll", "a.dll", "éèe.dll")]
    server.publish("index2.txt", b"")
    for tier, module in zip(("fi", "a", "éè"), modules, strict=True):
        server.publish(f"{tier}/{module.store_path}", pdb_of(module, "main").to_bytes())
    assert ask(symd, modules[0])[0] == "main"
    server.requests.clear()

    assert [ask(symd, module)[0] for module in modules[1:]] == ["main"] * 2
    assert len(server.requests) == 2


def test_the_tier_marker_is_asked_for_once(symd: Program, server: SymbolServer) -> None:
    modules = [Module.named(f"part{nth}.dll") for nth in range(20)]
    server.behave(slow(0.3), "index2.txt")
    server.publish("index2.txt", b"")
    for module in modules:
        server.publish(f"pa/{module.store_path}", pdb_of(module, "main").to_bytes())

    assert found_count(symd, modules) == 20
    assert server.keys.count("index2.txt") == 1


@pytest.mark.parametrize(
    ("code", "outcome"), [(400, "not_found"), (403, "not_found"), (503, "unreachable")]
)
def test_odd_names_may_be_refused_after_a_404(
    symd: Program, server: SymbolServer, code: int, outcome: str
) -> None:
    serve(symd, config="[downloads]\nback_off = 1ms")
    server.behave(status(code))
    server.behave(status(404), GAME.store_path)

    assert ask(symd, GAME)[0] == outcome


def test_a_bucket_that_hides_its_misses(symd: Program, server: SymbolServer) -> None:
    server.behave(bucket({GAME.store_path.lower(): PDB}, otherwise=status(403)))

    assert ask(symd, GAME) == ("main", "")
    assert ask(symd, Module.named("other.dll"))[0] == "denied"


@pytest.mark.parametrize(
    ("pointer", "outcome", "reason"),
    [
        ("PATH:{}/root/game.pdb\r\n", "main", ""),
        ("{}/game.pdb", "denied", "outside the configured roots"),
        ("MSG: withdrawn", "not_found", "withdrawn"),
    ],
)
def test_a_pointer(
    symd: Program, upstream: SymbolServer, tmp_path: Path, pointer: str, outcome: str, reason: str
) -> None:
    (tmp_path / "root").mkdir()
    for folder in (tmp_path, tmp_path / "root"):
        (folder / "game.pdb").write_bytes(PDB)
    (tmp_path / "roots.conf").write_text(f"[symbols]\npointer_root = {tmp_path}/root")
    symd.env["SYMD_CONFIG"] = tmp_path / "roots.conf"
    upstream.publish(f"{FOLDER}/file.ptr", pointer.format(tmp_path).encode())
    answer, warnings = ask(symd, GAME)

    assert answer == outcome
    assert reason in warnings


@pytest.mark.parametrize(
    ("element", "key"),
    [
        ("srv", "_.debug/elf-buildid-sym-{}00000000/_.debug"),
        ("srv", "libgame.so/elf-buildid-{}00000000/libgame.so"),
        ("debuginfod", "buildid/{}/debuginfo"),
        ("debuginfod", "buildid/{}/executable"),
    ],
)
def test_elf_keys(
    symd: Program, upstream: SymbolServer, program: tuple[Path, str, int], element: str, key: str
) -> None:
    path, build_id, address = program
    upstream.behave(bucket({key.format(build_id): path.read_bytes()}))
    symd.env["_NT_SYMBOL_PATH"] = f"{element}*{upstream.url}"

    assert function_at(symd, build_id, address) == "main"


def test_breakpad_for_elf(symd: Program, server: SymbolServer) -> None:
    shortened = "030201000504070608090A0B0C0D0E0F0"
    server.behave(bucket({f"libGame.so/{shortened}/libGame.so.sym": breakpad(shortened)}))
    assert function_at(symd, BUILD_ID, 0x1000) == "main"
    symd.run("stop")
    server.behave(status(404))

    assert function_at(symd, BUILD_ID, 0x1000) == "main"


def test_the_real_debuginfod_server(symd: Program, program: tuple[Path, str, int]) -> None:
    path, build_id, address = program
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    symd.env |= {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}"}
    command = ["debuginfod", "-d", ":memory:", "-p", str(port), "-F", str(path.parent)]
    env = {"PATH": "/usr/bin", "LD_PRELOAD": str(compile_stub(symd.cwd, BIND_TO_LOOPBACK))}
    with subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL) as daemon:
        try:
            arguments = ("resolve", "--refresh", f"app/{build_id}", f"{address:x}")
            wait_until(lambda: "main+0x0" in symd.run(*arguments).stdout)
            assert function_at(symd, BUILD_ID, 0x1000) == "not_found"
        finally:
            daemon.kill()


def test_a_miss_is_one_round_in_all(symd: Program, upstream: SymbolServer) -> None:
    for _ in range(2):
        assert [ask(symd, GAME)[0] for _ in range(2)] == ["not_found"] * 2
        symd.run("stop")

    assert len(upstream.keys) == len(set(upstream.keys)) == 8
