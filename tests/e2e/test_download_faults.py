"""Servers that fail: what is tried again, what is resumed, and what is set aside."""

import gzip
import socket
import threading
import time
from collections import Counter
from pathlib import Path

import pytest

from support.crowd import found_count
from support.daemon import ask, daemon_folder, daemon_pid, serve, wait_until
from support.etl import Module
from support.game import GAME, pdb_of
from support.program import Program
from support.stubs import compile_stub
from support.symbol_server import (
    Behaviour,
    Exchange,
    Gate,
    SymbolServer,
    cut_short,
    drip,
    healthy,
    in_pieces,
    in_turn,
    redirect,
    silent,
    status,
)

PDB = pdb_of(GAME, "main").to_bytes()
HALF = len(PDB) // 2
PARTS = [Module.named(f"part{nth}.dll") for nth in range(100)]

STALLED_RESOLVER = r"""
#include <netdb.h>
#include <unistd.h>
int getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                struct addrinfo **found)
{
    sleep(100);
    return EAI_AGAIN;
}
"""

FULL_DISK = r"""
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
ssize_t write(int fd, const void *data, size_t size)
{
    struct stat facts;
    if (fstat(fd, &facts) == 0 && S_ISREG(facts.st_mode) && access(getenv("FULL"), F_OK) == 0)
        return errno = ENOSPC, -1;
    return syscall(SYS_write, fd, data, size);
}
"""


def configure(symd: Program, **settings: object) -> None:
    lines = [f"{key} = {value}" for key, value in {"back_off": "5ms", **settings}.items()]
    serve(symd, config="\n".join(["[downloads]", *lines]))


def preload(symd: Program, source: str) -> None:
    symd.env["LD_PRELOAD"] = compile_stub(symd.cwd, source)
    symd.env["ASAN_OPTIONS"] = f"{symd.env['ASAN_OPTIONS']}:verify_asan_link_order=0"


def publish(server: SymbolServer, modules: list[Module]) -> None:
    for module in modules:
        server.publish(module.store_path, pdb_of(module, "main").to_bytes())


def ranges(server: SymbolServer) -> list[str | None]:
    return [request.headers.get("range") for request in server.requests]


def test_passing_faults_are_outlasted(symd: Program, upstream: SymbolServer) -> None:
    upstream.publish(GAME.store_path, PDB)
    upstream.behave(in_turn(status(503), status(429, {"Retry-After": "1"}), status(203), healthy))
    configure(symd)
    start = time.monotonic()

    assert ask(symd, GAME) == ("main", "")
    assert time.monotonic() - start >= 1
    assert upstream.keys == [GAME.store_path] * 4


def test_a_timeout_is_tried_again(symd: Program, upstream: SymbolServer) -> None:
    upstream.publish(GAME.store_path, PDB)
    upstream.behave(in_turn(silent, healthy))
    configure(symd, first_byte_timeout="2s")

    assert ask(symd, GAME) == ("main", "")


def test_a_long_retry_after_is_obeyed_without_waiting(symd: Program, server: SymbolServer) -> None:
    server.behave(status(429, {"Retry-After": "3600"}))

    assert [ask(symd, module)[0] for module in PARTS[:2]] == ["unreachable"] * 2
    assert len(server.requests) == 1


def test_a_download_outlives_an_impatient_command(symd: Program, upstream: SymbolServer) -> None:
    upstream.publish(GAME.store_path, PDB)
    upstream.behave(gate := Gate())
    assert ask(symd, GAME, "--deadline", "500ms")[0] == "pending"
    gate.release()

    assert ask(symd, GAME) == ("main", "")
    assert upstream.keys == [GAME.store_path]


def test_a_drip_is_dropped_though_it_could_be_resumed(
    symd: Program, upstream: SymbolServer
) -> None:
    upstream.publish(GAME.store_path, PDB)
    upstream.behave(in_turn(in_pieces(1, stalls=True), drip(1, 0.05)))
    configure(symd, low_speed_time="200ms")

    assert ask(symd, GAME)[0] == "unreachable"
    assert len(upstream.requests) <= 4


def test_a_silent_server_costs_one_round_of_timeouts(symd: Program, upstream: SymbolServer) -> None:
    upstream.behave(silent)
    configure(symd, first_byte_timeout="1s", back_off="500ms")
    with SymbolServer() as second:
        publish(second, [*PARTS, GAME])
        symd.env["_NT_SYMBOL_PATH"] = f"srv*{upstream.url};srv*{second.url}"
        assert found_count(symd, PARTS) == 100
        asked = len(upstream.requests)
        answer, warnings = ask(symd, GAME)

    assert asked <= 34  # The first two to time out leave their places to others.
    assert (answer, len(upstream.requests)) == ("main", asked)
    assert "no answer in 1 s" in warnings


def test_a_stalled_resolver_costs_one_round_of_threads(
    symd: Program, upstream: SymbolServer
) -> None:
    publish(upstream, PARTS)
    preload(symd, STALLED_RESOLVER)
    configure(symd, connect_timeout="1s", back_off="500ms")
    symd.env["_NT_SYMBOL_PATH"] = f"srv*http://stalled.invalid;srv*{upstream.url}"
    assert found_count(symd, PARTS) == 100
    assert "stalled.invalid: no connection in 1 s" in ask(symd, GAME, "--refresh")[1]

    assert len(list(Path(f"/proc/{daemon_pid(symd)}/task").iterdir())) < 70


@pytest.mark.parametrize("fault", [status(503), status(203)], ids=["503", "login"])
def test_a_failing_server_is_not_asked_for_every_module(
    symd: Program, upstream: SymbolServer, fault: Behaviour
) -> None:
    upstream.behave(fault)
    configure(symd, per_server=4)

    assert found_count(symd, PARTS) == 0
    assert len(set(upstream.keys)) < 20


def test_bad_files_do_not_set_a_healthy_server_aside(symd: Program, upstream: SymbolServer) -> None:
    publish(upstream, PARTS[:20])
    for bad in PARTS[:4]:
        upstream.behave(status(500), bad.store_path)
    configure(symd, back_off="100ms")
    assert found_count(symd, PARTS[:19]) == 15
    for _ in range(3):
        assert ask(symd, PARTS[0])[0] == "unreachable"

    assert ask(symd, PARTS[19]) == ("main", "")


def test_a_server_that_sends_one_file_at_a_time_is_not_set_aside(
    symd: Program, server: SymbolServer
) -> None:
    turn = threading.Lock()
    behaviour = in_turn(drip(len(PDB) // 50, 0.05), healthy)

    def one_at_a_time(exchange: Exchange) -> None:
        with turn:
            behaviour(exchange)

    publish(server, PARTS[:8])
    server.behave(one_at_a_time)
    configure(symd, first_byte_timeout="1s", low_speed=1, tries=8)

    assert found_count(symd, PARTS[:8]) == 8


def test_a_dead_redirect_target_is_named_and_shuts_out_no_other_file(
    symd: Program, server: SymbolServer
) -> None:
    publish(server, PARTS[:1])
    configure(symd)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        target = f"127.0.0.1:{closed.getsockname()[1]}"
        server.behave(redirect(f"http://{target}/hunter2"), GAME.store_path)
        warnings = ask(symd, GAME)[1]

    assert ask(symd, PARTS[0]) == ("main", "")
    assert f"it redirects to {target}: cannot connect" in warnings
    assert "hunter2" not in warnings


@pytest.mark.parametrize("fault", [status(500), silent], ids=["500", "silent"])
def test_a_failing_tier_marker_is_not_waited_for_by_every_module(
    symd: Program, server: SymbolServer, fault: Behaviour
) -> None:
    server.behave(fault, "index2.txt")
    configure(symd, first_byte_timeout="1s", tries=2)
    assert found_count(symd, PARTS[:6]) == 0
    assert server.keys.count("index2.txt") == 2
    answer, warnings = ask(symd, GAME)
    assert (answer, "index2.txt: " in warnings) == ("unreachable", True)

    server.behave(healthy, "index2.txt")
    assert ask(symd, GAME, "--refresh")[0] == "not_found"


def test_an_error_page_that_never_ends_is_not_waited_for(
    symd: Program, server: SymbolServer
) -> None:
    def endless(exchange: Exchange) -> None:
        exchange.begin(404, 100)
        silent(exchange)

    server.behave(endless)
    assert ask(symd, GAME, "--deadline", "10s")[0] == "not_found"


def test_a_download_that_waits_leaves_its_place(symd: Program, server: SymbolServer) -> None:
    publish(server, PARTS[:2])
    server.behave(in_turn(status(500), healthy))
    configure(symd, per_server=1, back_off="1s")

    assert found_count(symd, PARTS[:2]) == 2
    assert server.keys[0] == server.keys[2] != server.keys[1]


def test_refresh_gives_one_trial_to_a_command(symd: Program, upstream: SymbolServer) -> None:
    publish(upstream, PARTS[:20])
    upstream.behave(silent)
    configure(symd, first_byte_timeout="1s")
    assert found_count(symd, PARTS[:20]) == 0
    upstream.requests.clear()
    assert found_count(symd, PARTS[:20], "--refresh") == 0
    assert len(upstream.requests) == 1

    upstream.behave(healthy)
    assert found_count(symd, PARTS[:20]) == 0
    assert found_count(symd, PARTS[:20], "--refresh") == 20


def test_a_server_that_comes_back_is_used_again(symd: Program, upstream: SymbolServer) -> None:
    publish(upstream, PARTS[:5])
    upstream.behave(status(503))
    configure(symd, set_aside="300ms")
    assert found_count(symd, PARTS[:5]) == 0
    upstream.behave(healthy)

    wait_until(lambda: found_count(symd, PARTS[:5]) == 5)


def test_a_bad_proxy_shuts_out_no_other_command(symd: Program, upstream: SymbolServer) -> None:
    upstream.publish(GAME.store_path, PDB)
    configure(symd)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = {"all_proxy": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        assert "cannot connect" in ask(symd, GAME, env=proxy)[1]

    assert ask(symd, GAME) == ("main", "")


@pytest.mark.parametrize("stalls", [False, True], ids=["cut", "stalled"])
def test_progress_renews_the_tries(symd: Program, upstream: SymbolServer, stalls: bool) -> None:
    size = len(PDB) // 4 + 1
    upstream.publish(GAME.store_path, PDB)
    upstream.behave(in_pieces(size, stalls=stalls))
    configure(symd, tries=2, low_speed_time="300ms")

    assert ask(symd, GAME) == ("main", "")
    assert ranges(upstream) == [None, *(f"bytes={size * nth}-" for nth in (1, 2, 3))]


def test_renewals_have_a_bound(symd: Program, server: SymbolServer) -> None:
    server.publish(GAME.store_path, PDB)
    server.behave(in_pieces(1))
    configure(symd, tries=2)

    assert ask(symd, GAME)[0] == "unreachable"
    assert len(server.requests) == 101


def rest(start: int, total: int = len(PDB), tag: str = '"1"') -> Behaviour:
    headers = {"ETag": tag, "Content-Range": f"bytes {start}-{total - 1}/{total}"}
    return lambda exchange: exchange.reply(206, b"x" * (total - start), headers)


WRONG_RESTS = {
    "ignored": healthy,
    "changed": in_pieces(len(PDB), tag='"2"'),
    "other tag": rest(HALF, tag='"2"'),
    "other start": rest(HALF - 1),
    "other size": rest(HALF, len(PDB) + 1),
    "refused": status(416),
}


@pytest.mark.parametrize("kind", WRONG_RESTS)
def test_a_wrong_rest_is_never_joined(symd: Program, upstream: SymbolServer, kind: str) -> None:
    upstream.publish(GAME.store_path, PDB)
    upstream.behave(in_turn(in_pieces(HALF), WRONG_RESTS[kind], healthy))
    configure(symd)

    assert ask(symd, GAME) == ("main", "")
    assert ranges(upstream)[:2] == [None, f"bytes={HALF}-"]
    assert [path.read_bytes() for path in symd.cache_dir.glob("files/*/*/*.pdb")] == [PDB]


def half_of_gzip(exchange: Exchange) -> None:
    packed = gzip.compress(PDB, 0)
    exchange.begin(200, len(packed), {"ETag": '"1"', "Content-Encoding": "gzip"})
    exchange.wfile.write(packed[:HALF])
    exchange.close_connection = True


@pytest.mark.parametrize(
    "first", [half_of_gzip, cut_short, in_pieces(HALF, 'W/"1"')], ids=["gzip", "untagged", "weak"]
)
def test_what_cannot_be_resumed_starts_over(
    symd: Program, upstream: SymbolServer, first: Behaviour
) -> None:
    upstream.publish(GAME.store_path, PDB)
    upstream.behave(in_turn(first, healthy))
    configure(symd)

    assert ask(symd, GAME) == ("main", "")
    assert ranges(upstream) == [None, None]


def test_a_full_disk_is_not_the_servers_fault(symd: Program, upstream: SymbolServer) -> None:
    publish(upstream, PARTS[:5])
    preload(symd, FULL_DISK)
    symd.env["FULL"] = full = symd.cwd / "full"
    configure(symd)
    before = set(daemon_folder(symd).rglob("*"))
    full.touch()
    for module in PARTS[:5]:
        assert "cannot be kept in the cache: " in ask(symd, module)[1]
    assert set(daemon_folder(symd).rglob("*")) == before
    full.unlink()

    assert found_count(symd, PARTS[:5]) == 5
    assert set(Counter(upstream.keys).values()) == {2}
