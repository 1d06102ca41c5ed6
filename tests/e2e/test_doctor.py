"""`symd doctor`. Real servers' URLs appear only under --offline, which contacts nothing."""

import json
import os
import signal
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from support.api import identity, post_json, send
from support.daemon import ask, daemon_pid, name_and_id, serve
from support.etl import Module
from support.game import GAME, image_of, pdb_of
from support.program import Argument, Environment, Program
from support.symbol_server import Behaviour, Certificate, SymbolServer, silent, status

MICROSOFT = "https://msdl.microsoft.com/download/symbols"
PDB = pdb_of(GAME, "main").to_bytes()
OTHER_BUILD = Module.named("other.exe")


def doctor(symd: Program, *args: Argument, env: Environment | None = None) -> Any:
    result = symd.run("doctor", "-f", "json", *args, env=env, check=False)
    report = result.json()
    assert result.returncode == (1 if report["problems"] else 0)
    return report


def places(report: Any) -> list[Any]:
    return [source for source in report["sources"] if source["kind"] != "cache"]


def put(folder: Path, key: str, file: bytes) -> Path:
    (folder / key).parent.mkdir(parents=True, exist_ok=True)
    (folder / key).write_bytes(file)
    return folder / key


@pytest.fixture(scope="module")
def certificate(tmp_path_factory: pytest.TempPathFactory) -> Certificate:
    return Certificate.create(tmp_path_factory.mktemp("tls"))


@pytest.fixture(params=["http", "tls"])
def either(
    request: pytest.FixtureRequest, symd: Program, certificate: Certificate
) -> Iterator[SymbolServer]:
    with SymbolServer(certificate if request.param == "tls" else None) as server:
        symd.env |= {"_NT_SYMBOL_PATH": f"srv*{server.url}/", "SSL_CERT_FILE": certificate.file}
        yield server


def test_near_misses_are_spotted_offline(symd: Program) -> None:
    slips = {
        "srv*C:\\sym*https://msdl.microsoft.com/downloads/symbols": MICROSOFT,
        "srv*https://msdl.microsoft.com/download": MICROSOFT,
        "srv*https://msdl.microsoft.com/download/symbols/symbols": MICROSOFT,
        "srv*https://msdl.microsoft.com//download/symbols": MICROSOFT,
        "srv*https://msld.microsoft.com/download/symbols": MICROSOFT,
        "srv*https://msdl.mircosoft.co/download/symbol": MICROSOFT,
        "srv*http://msdl.microsoft.com/download/symbols": MICROSOFT,
        "srv*https:/msdl.microsoft.com/download/symbols": MICROSOFT,
        "srv*https//msdl.microsoft.com/download/symbols": MICROSOFT,
        "srv*htps://msdl.microsoft.com/download/symbols": MICROSOFT,
        "srv*https://https://msdl.microsoft.com/download/symbols": MICROSOFT,
        "srv*https:\\\\msdl.microsoft.com\\download\\symbols": MICROSOFT,
        "srv*msdl.microsoft.com/download/symbols": MICROSOFT,
        "srv*https://symbols.mozila.org": "https://symbols.mozilla.org ",
        "srv*https://symbols.mozilla.com/": "https://symbols.mozilla.org ",
        "srv*https://symbols.mozilla.org/download/symbols": "https://symbols.mozilla.org ",
        "debuginfod*https://debuginfod.debian.org": "https://debuginfod.debian.net",
        f"srv:{MICROSOFT}": "srv*",
        f"svr*{MICROSOFT}": "srv*",
        f"cahce*kept;srv*{MICROSOFT}": "cache*",
    }
    for path, meant in slips.items():
        report = doctor(symd, "--offline", "--symbol-path", path)
        assert any(f"did you mean {meant}" in text for text in report["warnings"]), path
    report = doctor(symd, "--offline", env={"DEBUGINFOD_URLS": "https://debuginfod.ubunto.com"})
    assert "did you mean https://debuginfod.ubuntu.com" in report["warnings"][0]


def test_sound_urls_raise_no_alarm(symd: Program, tmp_path: Path) -> None:
    (tmp_path / "mirror/msdl.microsoft.com/download").mkdir(parents=True)
    for path in (
        "srv*",
        f"srv*{MICROSOFT}/",
        f"SRV*C:\\sym*{MICROSOFT.upper()}",
        "srv*https://msdl.microsoft.com:443/download/symbols",
        "srv*https://symbols.mozilla.org/try",
        "srv*https://symbols.example.com/download/symbols",
        "srv*https://symbols.godzilla.org",
        "srv*http://nexus/msdl.microsoft.com/download/symbols",
        "srv*https://msdl.microsoft.com.mirror.example/download/symbols",
        "mirror/msdl.microsoft.com/download",
    ):
        assert doctor(symd, "--offline", "--symbol-path", path)["problems"] == 0, path


def test_other_commands_make_the_same_suggestion(symd: Program) -> None:
    path = "srv*https://msdl.microsoft.com/downloads/symbols"
    assert f"did you mean {MICROSOFT}" in ask(symd, GAME, "--offline", "--symbol-path", path)[1]


def test_a_healthy_server_gets_one_harmless_request(symd: Program, either: SymbolServer) -> None:
    assert doctor(symd, "--offline")["daemon"]["status"] == "started"
    assert either.requests == []
    for count in (1, 2):
        report = doctor(symd)
        assert (report["problems"], report["daemon"]["status"]) == (0, "running")
        assert places(report)[0]["probe"]["latency_seconds"] > 0
        assert len(either.requests) == count
    assert either.keys[0].startswith("symd-doctor.pdb/")
    assert "//" not in either.requests[0].target


def test_each_fault_is_named_with_advice(symd: Program, either: SymbolServer) -> None:
    page = b"<!DOCTYPE html><html>Sign in</html>"
    faults: list[tuple[Behaviour, str, str]] = [
        (status(401), "401", "token"),
        (status(403), "403", "token"),
        (status(407), "407", "proxy"),
        (lambda exchange: exchange.reply(200, page, {"Content-Type": "text/html"}), "", "login"),
        (lambda exchange: exchange.reply(200, PDB), "200", "root of a symbol store"),
        (lambda exchange: exchange.reply(200, b""), "", "root of a symbol store"),
        (status(503), "503", "later"),
    ]
    for behaviour, text, advice in faults:
        either.behave(behaviour)
        probe = places(doctor(symd))[0]["probe"]
        assert probe["health"] == "problem"
        assert text in probe["text"]
        assert advice in probe["advice"]
    assert len(either.requests) == len(faults)


def test_a_server_that_is_set_aside_says_for_how_long(symd: Program, server: SymbolServer) -> None:
    server.behave(status(429, {"Retry-After": "600"}))
    ask(symd, GAME)
    source = places(doctor(symd, "--deadline", "5", name_and_id(GAME)))[0]
    assert "429" in source["probe"]["text"]
    assert source["module"]["ask_again_in_seconds"] > 30
    assert "set aside for" in symd.run("doctor", check=False).stdout


def test_connection_faults(symd: Program, certificate: Certificate) -> None:
    with SymbolServer(certificate) as tls, SymbolServer() as plain, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        urls = [tls.url, plain.url.replace("http", "https")]
        urls.append(f"http://127.0.0.1:{closed.getsockname()[1]}")
        report = doctor(symd, "--deadline", "5", "--symbol-path", ";".join(urls))
    untrusted, not_tls, refused = (source["probe"] for source in places(report))
    assert "SSL_CERT_FILE" in untrusted["advice"]
    assert not_tls["health"] == "problem"
    assert "port" in refused["advice"]


def test_dead_sources_cost_one_deadline_in_all(symd: Program) -> None:
    with ExitStack() as stack:
        servers = [stack.enter_context(SymbolServer()) for _ in range(9)]
        for server in servers[:-1]:
            server.behave(silent)
        start = time.monotonic()
        report = doctor(symd, "--deadline", "2", "--symbol-path", ";".join(s.url for s in servers))
        assert time.monotonic() - start < 8
    assert [source["probe"]["health"] for source in places(report)] == ["problem"] * 8 + ["ok"]


def test_the_path_is_shown_as_understood(symd: Program, tmp_path: Path) -> None:
    put(tmp_path / "share/Builds", GAME.store_path, PDB)
    put(tmp_path / "tiers", "index2.txt", b"")
    put(tmp_path / "loose", GAME.pdb_name, PDB)
    (tmp_path / "file").touch()
    (tmp_path / "symd.conf").write_text(
        "[symbols]\npath = srv*new*file/below*S:\\builds;tiers;srv*loose;gone;\\\\host\\share\n"
        f"[mounts]\nS: = {tmp_path}/share\n"
    )
    report = doctor(symd, "--config", "symd.conf")
    new, unwritable, share, tiers, loose, gone = places(report)
    assert report["config_file"] == new["origin"] == str(tmp_path / "symd.conf")
    assert (new["probe"]["health"], new["filled_from"]) == ("ok", [2, 3])
    assert not (tmp_path / "new").exists()
    assert "cannot be filled" in unwritable["probe"]["text"]
    assert (share["written"], share["probe"]["text"]) == ("S:\\builds", "a store")
    assert tiers["probe"]["text"] == "a two-tier store"
    assert "without srv*" in loose["probe"]["advice"]
    assert gone["probe"]["status"] == "not_found"
    assert "skipped \\\\host\\share" in report["warnings"][0]
    assert report["problems"] == 4

    env = {"_NT_ALT_SYMBOL_PATH": "tiers", "_NT_SYMBOL_PATH": "share"}
    assert [source["origin"] for source in places(doctor(symd, env=env))] == list(env)
    assert places(doctor(symd, "--symbol-path", "share", env=env))[0]["origin"] == "--symbol-path"


def test_no_path_is_a_problem(symd: Program) -> None:
    assert "_NT_SYMBOL_PATH" in doctor(symd)["path"]["advice"]


def test_every_source_answers_for_a_module(
    symd: Program, either: SymbolServer, tmp_path: Path
) -> None:
    good = put(tmp_path / "good", GAME.store_path, PDB)
    put(tmp_path / "stale", GAME.pdb_name, pdb_of(OTHER_BUILD, "main").to_bytes())
    symd.env["_NT_SYMBOL_PATH"] = f"srv*good;stale;srv*{either.url}"

    report = doctor(symd, name_and_id(GAME))
    found, stale, missing = (source["module"] for source in places(report))
    assert report["module"]["cache"]["status"] == "not_found"
    assert report["module"]["verdict"]["status"] == "found"
    assert (found["status"], found["place"]) == ("found", str(good))
    assert stale["status"] == "mismatched"
    assert GAME.debug_id in stale["text"]
    assert OTHER_BUILD.debug_id in stale["text"]
    assert (missing["status"], missing["remembered"]) == ("not_found", False)
    assert missing["place"] == f"{either.url}/{GAME.store_path}"

    either.publish(GAME.store_path, PDB)
    report = doctor(symd, "--offline", GAME.store_path.replace("/", "\\"))
    assert str(tmp_path / "good") in report["module"]["cache"]["text"]
    missing = places(report)[2]["module"]
    assert missing["remembered"]
    assert 23 * 3600 < missing["ask_again_in_seconds"] <= 24 * 3600
    assert places(doctor(symd, "--refresh", name_and_id(GAME)))[2]["module"]["status"] == "found"


def test_an_image_or_build_id_is_asked_for_by_its_own_key(
    symd: Program, server: SymbolServer
) -> None:
    assert doctor(symd, "game.exe/0d9f641e599000")["module"]["verdict"]["health"] == "problem"
    assert "game.exe/0D9F641E599000/game.exe" in server.keys
    build_id = "ab" * 20
    report = doctor(symd, f"libgame.so/{build_id}", "--symbol-path", f"debuginfod*{server.url}")
    assert places(report)[0]["module"]["place"] == f"{server.url}/buildid/{build_id}/debuginfo"


def test_a_new_daemon_knows_the_size_and_the_pins(symd: Program, tmp_path: Path) -> None:
    symd.run("add", put(tmp_path, GAME.pdb_name, PDB))
    symd.run("stop")
    report = doctor(symd, name_and_id(GAME))
    assert len(PDB) <= report["cache_bytes"] < report["cache_limit_bytes"]
    assert report["module"]["cache"]["text"].endswith("pinned")
    assert report["module"]["verdict"]["status"] == "found"


def test_a_file_stands_for_its_symbols(symd: Program, tmp_path: Path) -> None:
    image_of(GAME).write(tmp_path / "game.exe")
    assert doctor(symd, "game.exe")["module"]["key"] == name_and_id(GAME)
    (tmp_path / "out").mkdir()
    pdb_of(GAME, "main").write(tmp_path / "out/game.pdb")
    assert doctor(symd, "out/game.pdb")["module"]["key"] == name_and_id(GAME)
    for operand in ("game.pdb", "game.pdb/xyz", "."):
        result = symd.run("doctor", operand, check=False)
        assert (result.returncode, "give NAME/ID" in result.stderr) == (2, True)


def test_private_names_and_secrets_stay_private(
    symd: Program, server: SymbolServer, tmp_path: Path
) -> None:
    (tmp_path / "token").write_text("hush-token\n")
    (tmp_path / "symd.conf").write_text(
        f"[symbols]\nprivate = game*\n[source {server.url}/own]\ntoken_file = token\ntrusted = no\n"
    )
    with_login = server.url.replace("://", "://ann:hush-password@")
    symd.env |= {
        "SYMD_CONFIG": tmp_path / "symd.conf",
        "_NT_SYMBOL_PATH": f"srv*{server.url}/own;srv*{with_login}?sig=hush-query",
        "http_proxy": f"http://bob:hush-proxy@127.0.0.1:{server.server_port}",
    }
    server.behave(status(401))
    for form in ("text", "json"):
        result = symd.run("doctor", "-f", form, name_and_id(GAME), check=False)
        assert "hush" not in result.stdout + result.stderr
    sources = places(result.json())
    assert [source["login"] for source in sources] == ["a Bearer token", "credentials in the URL"]
    assert sources[0]["proxy"] == f"127.0.0.1:{server.server_port} with a login"
    assert [source["module"]["status"] for source in sources] == ["not_asked"] * 2
    assert server.requests
    assert not any("game" in key for key in server.keys)


def test_text_from_outside_stays_text(symd: Program) -> None:
    result = symd.run("doctor", "--symbol-path", "a\x1b[2Jb\nNo problems found.", check=False)
    assert "\x1b" not in result.stdout
    assert result.stdout.endswith("\n1 problem found.\n")
    assert "\nNo problems" not in result.stdout


def test_without_a_daemon_the_rest_is_still_shown(
    symd: Program, server: SymbolServer, tmp_path: Path
) -> None:
    doctor(symd)
    pid = daemon_pid(symd)
    os.kill(pid, signal.SIGSTOP)
    try:
        stuck = doctor(symd, "--deadline", "1")
    finally:
        os.kill(pid, signal.SIGCONT)
    assert "symd stop" in stuck["daemon"]["advice"]
    (tmp_path / "file").touch()
    homeless = doctor(symd, "--cache-dir", "file/cache")
    assert homeless["cache"]["health"] == homeless["daemon"]["health"] == "problem"
    for report in (stuck, homeless):
        assert [(s["place"], s["probe"]["health"]) for s in places(report)] == [
            (server.url, "unchecked")
        ]


def test_over_tcp_only_the_daemons_own_path_is_examined(symd: Program) -> None:
    with SymbolServer() as server:
        server.publish(GAME.store_path, PDB)
        path = server.url.replace("://", "://ann:hush@")
        url = serve(symd, "--listen", "127.0.0.1:0", "--symbol-path", path)
        remote = doctor(symd, "--server", url, name_and_id(GAME), env={"_NT_SYMBOL_PATH": "mine"})
        direct = post_json(url, "doctor", {"modules": [identity(GAME)]})
    for report in (remote, direct):
        assert [(s["place"], s["module"]["status"]) for s in places(report)] == [
            (server.url, "found")
        ]
        assert "hush" not in json.dumps(report)
    naming = b"SYMQ\1" + bytes(19) + b"\0/tmp" + bytes(8 + 4)
    assert send(url, naming, "POST /v1/doctor")[0] == 403
