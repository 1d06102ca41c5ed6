"""`symd serve`: its settings, and what its port accepts."""

import struct
from pathlib import Path

import pytest

from support.api import send
from support.daemon import ask, serve
from support.game import GAME, Game, pdb_of
from support.program import Program
from support.symbol_server import SymbolServer

PDB = pdb_of(GAME, "main")


@pytest.fixture
def url(symd: Program, server: SymbolServer) -> str:
    """A daemon's port. The daemon has the symbol path, and later commands have none."""
    server.publish(GAME.store_path, PDB.to_bytes())
    listening = serve(symd, "--listen", "127.0.0.1:0")
    del symd.env["_NT_SYMBOL_PATH"]
    return listening


def batch(symbol_path: str = "", file: str = "", name: str = GAME.pdb_name) -> bytes:
    """A request for the function at 0x1000 of the game."""

    def texts(*items: str) -> bytes:
        return "".join(f"{item}\0" for item in items).encode()

    body = b"SYMQ" + struct.pack("<IIIQ", 1, 0, 1000, 7) + texts("", symbol_path, *[""] * 7)
    body += struct.pack("<I", 1) + texts(name, GAME.debug_id, "", "")
    body += struct.pack("<BQI", 0, 0, bool(file)) + (texts(file, "") if file else b"")
    body += struct.pack("<I", 1)
    return body + bytes(-len(body) % 8) + struct.pack("<Q", 0x1000)


def test_translate_through_a_port(symd: Program, url: str, game: Game, tmp_path: Path) -> None:
    game.main.sample(game.exe + 0x1010, count=2)
    trace = game.trace.write(tmp_path / "game.etl")
    env = {"SYMD_SERVER": f"{url}/", "SYMD_CACHE_DIR": str(tmp_path / "unused")}

    assert symd.folded(trace, env=env) == {"game.exe (100);game.exe!main": 2}
    assert not (tmp_path / "unused").exists()


def test_a_client_sends_no_path_to_a_server(symd: Program, url: str, tmp_path: Path) -> None:
    pdb_of(GAME, "private").write(tmp_path / "game.pdb")
    assert ask(symd, GAME, "--server", url, "--symbol-path", tmp_path)[0] == "main"

    named = symd.run("resolve", "--server", url, "game.pdb", "1000", check=False)
    assert named.returncode == 2
    assert "a server cannot read your files" in named.stderr


def test_a_request_over_the_port_cannot_name_places(url: str, tmp_path: Path) -> None:
    file = PDB.write(tmp_path / "game.pdb")
    for body in (batch(file=str(file)), batch(symbol_path=str(tmp_path))):
        assert send(url, body) == (403, b"a request over TCP cannot name a path, URL or proxy\n")


def test_a_module_name_is_no_path(url: str, server: SymbolServer) -> None:
    for name in ("..", "a/..", "../../game.pdb"):
        assert send(url, batch(name=name))[0] == 200

    server.wait_for_requests(1)
    assert server.keys == [GAME.store_path]


def test_bad_requests_are_refused_and_harm_nothing(symd: Program, url: str) -> None:
    good = batch()
    assert {send(url, good[:size])[0] for size in range(len(good))} == {400}
    assert send(url, good + b"\0")[0] == 400
    assert send(url, b"SYMBOLS") == (400, b"the body is not a symd batch that starts with SYMQ\n")
    assert b"format version 9" in send(url, b"SYMQ\x09" + good[5:])[1]
    assert send(url, b"", headers={"Content-Length": str(1 << 30)})[0] == 413
    assert send(url, good, headers={"Origin": "null"})[0] == 403
    assert send(url, b"", "GET /v1/resolve")[0] == 405
    assert send(url, good, "POST /v2/resolve")[0] == 404

    assert send(url, good)[0] == 200
    assert ask(symd, GAME, "--server", url) == ("main", "")


def test_a_server_that_is_no_symd(symd: Program, server: SymbolServer) -> None:
    answer, warnings = ask(symd, GAME, "--server", server.url)

    assert answer == "unreachable"
    assert "HTTP 501" in warnings


def test_a_port_that_is_taken(symd: Program, server: SymbolServer) -> None:
    result = symd.run("serve", "--listen", f"127.0.0.1:{server.server_port}", check=False)

    assert result.returncode == 1
    assert "Address already in use" in result.stderr


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_settings_as_people_save_them(symd: Program, tmp_path: Path, newline: str) -> None:
    """Paths in the file are relative to the file."""
    PDB.write(tmp_path / "etc/my pdbs/game.pdb")
    text = "\ufeff# Ours\n[Server]\n  LISTEN=127.0.0.1:0 \n\n[symbols]\n\tpath = absent ; my pdbs"
    (tmp_path / "etc/symd.conf").write_text(text, newline=newline)

    assert ask(symd, GAME, "--server", serve(symd, "--config", "etc/symd.conf")) == ("main", "")


def test_options_outrank_the_file(symd: Program, tmp_path: Path) -> None:
    PDB.write(tmp_path / "new/game.pdb")
    serve(symd, "--symbol-path", "new", config="[symbols]\npath = old")

    assert ask(symd, GAME) == ("main", "")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[cache]\n\nsize = 4", ":3: 'size' is not a setting"),
        ("[cache]\r\n\r\nlisten = 127.0.0.1:0", ":3: listen belongs under [server]"),
        ("[workers]\ncount = 1\ncount = 2", ":3: count is already set on line 2"),
        ("[workers]\ncount = 0", ":2: count: '0' is not a number from 1 to 256"),
        ("[workers]\nmemory = 1,5G", ":2: memory: '1,5G' is not a size"),
        ("[workers]\ntimeout = soon", ":2: timeout: 'soon' is not a time"),
        ("[workers]\ntimeout = 0", ":2: timeout: it must be more than 0"),
        ("[cache]\ndir = big  # fast disk", ":2: dir: put the comment on a line of its own"),
        ("[workers]\ncount = 2 ; cores", ":2: count: put the comment on a line of its own"),
        ('[workers]\ncount = "2"', ":2: count: write the value without quotes"),
        ("[workers] count = 1", ":1: expected [section] or name = value"),
        ("[workers\ncount = 1", ":1: expected [section] or name = value"),
        ("[server]\nlisten", ":2: expected [section] or name = value"),
        ("[server]\nlisten = 8002", ":2: listen: '8002' is not an address"),
        ("[server]\nlisten = 0.0.0.0:0\nend", ":2: listen: '0.0.0.0' is not a loopback address"),
        ("[\0s\0e\0", " is not UTF-8 text"),
        pytest.param("#" * 70_000, " is over the limit", id="long"),
    ],
)
def test_a_bad_setting_is_named_with_its_line(
    symd: Program, tmp_path: Path, text: str, complaint: str
) -> None:
    (tmp_path / "symd.conf").write_text(text)
    result = symd.run("serve", "--config", "symd.conf", check=False, timeout=10)

    assert result.returncode == 2
    assert f"symd.conf{complaint}" in result.stderr
