"""What is asked of symbol servers, and what is made of their answers."""

import socket
from base64 import b64encode
from pathlib import Path

import pytest

from support.daemon import ask, name_and_id, serve
from support.etl import Module
from support.game import GAME, Game, pdb_of
from support.program import Program
from support.symbol_server import (
    Behaviour,
    Certificate,
    Gate,
    SymbolServer,
    cut_short,
    drip,
    healthy,
    redirect,
    silent,
    slow,
    stalls_midway,
    status,
)

PDB = pdb_of(GAME, "main").to_bytes()


def six_of_400(game: Game, server: SymbolServer, path: Path) -> list[str]:
    """Writes a trace with samples in few of its modules. Returns their keys, hottest first."""
    modules = [Module.named(f"part{nth}.dll") for nth in range(400)]
    images = [game.process.load(m, 0x1000_0000 + n * 0x10_0000) for n, m in enumerate(modules)]
    samples = {250: 60, 3: 50, 399: 40, 120: 30, 0: 20, 77: 10}
    for nth, count in sorted(samples.items()):
        game.main.sample(images[nth] + 0x1010, count=count)
        server.publish(modules[nth].store_path, pdb_of(modules[nth], "work").to_bytes())
    game.trace.write(path)
    return [modules[nth].store_path for nth in samples]


def test_only_modules_with_frames_are_fetched_and_all_at_once(
    symd: Program, server: SymbolServer, game: Game, tmp_path: Path
) -> None:
    keys = six_of_400(game, server, tmp_path / "game.etl")
    server.behave(gate := Gate())
    command = symd.start("translate", "--format", "json", "game.etl")
    server.wait_for_requests(6)
    gate.release()

    assert [row["status"] for row in symd.finish(command).json()["symbols"]] == ["found"] * 6
    assert sorted(server.keys) == sorted(keys)


def test_the_hottest_module_is_fetched_first(
    symd: Program, server: SymbolServer, game: Game, tmp_path: Path
) -> None:
    keys = six_of_400(game, server, tmp_path / "game.etl")
    serve(symd, config="[downloads]\nper_server = 1")
    symd.run("translate", "--strict", "game.etl")

    assert server.keys == keys


def test_many_askers_share_one_download(symd: Program, server: SymbolServer) -> None:
    server.publish(GAME.store_path, PDB)
    server.behave(gate := Gate())
    commands = [symd.start("resolve", name_and_id(GAME), "1000") for _ in range(6)]
    server.wait_for_requests(1)
    assert ask(symd, GAME, "--deadline", "300ms")[0] == "pending"
    gate.release()

    assert all("main+0x0" in symd.finish(command).stdout for command in commands)
    assert server.keys == [GAME.store_path]


def test_a_name_stays_one_part_of_the_url(symd: Program, server: SymbolServer) -> None:
    module = Module.named("My Game#2?é%41.exe")
    server.publish(module.store_path, pdb_of(module, "main").to_bytes())

    assert ask(symd, module, "--symbol-path", f"srv*{server.url}/")[0] == "main"
    assert server.keys == [module.store_path]


def test_https_needs_a_trusted_certificate(symd: Program, certificate: Certificate) -> None:
    with SymbolServer(certificate) as secure:
        secure.publish(GAME.store_path, PDB)
        symd.env["_NT_SYMBOL_PATH"] = f"srv*{secure.url}"
        answer, warnings = ask(symd, GAME)
        assert (answer, secure.keys) == ("unreachable", [])
        assert "its certificate is not trusted" in warnings

        assert ask(symd, GAME, env={"SSL_CERT_FILE": certificate.file})[0] == "main"


def test_https_is_not_redirected_to_http(
    symd: Program, server: SymbolServer, certificate: Certificate
) -> None:
    with SymbolServer(certificate) as secure:
        secure.behave(redirect(server.url))
        symd.env |= {"_NT_SYMBOL_PATH": f"srv*{secure.url}", "SSL_CERT_FILE": certificate.file}
        answer, warnings = ask(symd, GAME)

    assert (answer, server.keys) == ("unreachable", [])
    assert "less safe protocol" in warnings


def test_a_redirect_is_followed_without_the_password(symd: Program, server: SymbolServer) -> None:
    with SymbolServer() as mirror:
        mirror.publish(GAME.store_path, PDB)
        server.behave(redirect(mirror.url))
        url = server.url.replace("//", "//ann:p%40ss@")
        assert ask(symd, GAME, "--symbol-path", f"srv*{url}")[0] == "main"

    assert server.requests[0].headers["authorization"] == f"Basic {b64encode(b'ann:p@ss').decode()}"
    assert "authorization" not in mirror.requests[0].headers


def test_a_redirect_loop_ends(symd: Program, server: SymbolServer) -> None:
    server.behave(redirect(server.url))

    assert ask(symd, GAME)[0] == "unreachable"
    assert len(server.requests) == 11


@pytest.mark.parametrize(
    ("fault", "outcome", "reason"),
    [
        (status(401), "denied", "access denied (HTTP 401)"),
        (status(403), "denied", "access denied (HTTP 403)"),
        (status(203), "denied", "login failed"),
        (status(429), "unreachable", "HTTP 429"),
        (status(503), "unreachable", "HTTP 503"),
        (cut_short, "unreachable", "the download broke off"),
    ],
)
def test_a_passing_fault_is_named_and_not_remembered(
    symd: Program, server: SymbolServer, fault: Behaviour, outcome: str, reason: str
) -> None:
    server.publish(GAME.store_path, PDB)
    server.behave(fault)
    serve(symd, config="[downloads]\nback_off = 1ms")
    answer, warnings = ask(symd, GAME)
    assert answer == outcome
    assert reason in warnings

    server.behave(healthy)
    assert ask(symd, GAME) == ("main", "")


@pytest.mark.parametrize(
    ("setting", "fault", "reason"),
    [
        ("first_byte_timeout = 200ms", silent, "no answer in 0.2 s"),
        ("low_speed_time = 200ms", drip(1, 0.02), "below 1024 bytes a second for 0.2 s"),
        ("low_speed_time = 200ms", stalls_midway, "below 1024 bytes a second for 0.2 s"),
    ],
    ids=["silent", "drip", "stall"],
)
def test_a_server_that_is_too_slow_is_dropped(
    symd: Program, server: SymbolServer, setting: str, fault: Behaviour, reason: str
) -> None:
    server.publish(GAME.store_path, PDB)
    server.behave(fault)
    serve(symd, config=f"[downloads]\n{setting}")
    answer, warnings = ask(symd, GAME)

    assert answer == "unreachable"
    assert reason in warnings


@pytest.mark.parametrize("pace", [slow(1.2), drip(len(PDB) // 24, 0.05)], ids=["late", "steady"])
def test_a_download_may_outlast_the_connect_and_speed_times(
    symd: Program, server: SymbolServer, pace: Behaviour
) -> None:
    server.publish(GAME.store_path, PDB)
    server.behave(pace)
    serve(symd, config="[downloads]\nconnect_timeout = 1s\nlow_speed_time = 1s")

    assert ask(symd, GAME) == ("main", "")


def test_a_handshake_that_never_ends_gives_way_to_the_next_source(
    symd: Program, server: SymbolServer
) -> None:
    server.publish(GAME.store_path, PDB)
    serve(symd, config="[downloads]\nconnect_timeout = 500ms")
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        url = f"https://127.0.0.1:{deaf.getsockname()[1]}"
        answer, warnings = ask(symd, GAME, "--symbol-path", f"srv*{url};srv*{server.url}")

    assert answer == "main"
    assert f"{url}: no connection in 0.5 s" in warnings


def test_a_file_over_the_size_limit(symd: Program, server: SymbolServer) -> None:
    server.publish(GAME.store_path, PDB)
    serve(symd, config="[symbols]\nmax_file_size = 4K")
    answer, warnings = ask(symd, GAME)

    assert answer == "over_limit"
    assert "over the limit of 4096 bytes" in warnings


@pytest.mark.parametrize(
    "form",
    [
        "http://ann:hunter2@{}",
        "http://hunter2@{}",
        "http://{}?sig=hunter2",
        "http://ann:a*hunter2@{}",
        "http://ann:a;hunter2@{}",
        "http://127.0.0.1:{port};hunter2@{}",
        "ftp://ann:hunter2@{}",
    ],
)
def test_a_secret_in_a_url_is_in_no_output_and_not_in_the_cache(
    symd: Program, server: SymbolServer, game: Game, tmp_path: Path, form: str
) -> None:
    game.play()
    game.trace.write(tmp_path / "game.etl")
    server.publish(GAME.store_path, b"damaged")
    server.behave(status(401), Module.named("ntdll.dll").store_path)
    url = form.format(server.url.removeprefix("http://"), port=server.server_port)
    symd.env["_NT_SYMBOL_PATH"] = f"srv*{url}"
    result = symd.run("translate", "game.etl", "-o", "out.json", "-o", "out.txt")
    symd.run("stop")

    files = [path for path in symd.cache_dir.rglob("*") if path.is_file()]
    assert symd.cache_dir / "catalogue" in files
    written = [path.read_bytes() for path in (*files, tmp_path / "out.json", tmp_path / "out.txt")]
    assert not any(b"hunter2" in text for text in (*written, result.stderr_bytes))
