"""Proxies and logins, and where credentials must not go."""

from base64 import b64encode
from pathlib import Path

import pytest

from support.daemon import ask, serve
from support.game import GAME, pdb_of
from support.program import Program
from support.proxy import Proxy
from support.symbol_server import (
    Certificate,
    Exchange,
    SymbolServer,
    healthy,
    in_turn,
    redirect,
)

PDB = pdb_of(GAME, "main").to_bytes()
LOGIN_PAGE = b"\xef\xbb\xbf\r\n\r\n<!DOCTYPE html><title>Sign in</title>"


def use_token(symd: Program, server: SymbolServer, more: str = "") -> None:
    token, config = symd.cwd / "token", symd.cwd / "token.conf"
    token.write_text("hunter2\n")
    token.chmod(0o600)
    config.write_text(f"[source {server.url}]\ntoken_file = {token}\n{more}")
    symd.env["SYMD_CONFIG"] = config


def test_a_proxy_sees_the_request_and_its_redirect(symd: Program, upstream: SymbolServer) -> None:
    tls = upstream.url.startswith("https")
    with SymbolServer() as front, Proxy() as proxy:
        upstream.publish(GAME.store_path, PDB)
        front.behave(redirect(upstream.url))
        symd.env |= {"_NT_SYMBOL_PATH": f"srv*{front.url}", "_NT_SYMBOL_PROXY": proxy.address}
        assert ask(symd, GAME) == ("main", "")

    assert proxy.requests == [
        f"GET {front.url}/{GAME.store_path}",
        f"CONNECT 127.0.0.1:{upstream.server_port}"
        if tls
        else f"GET {upstream.url}/{GAME.store_path}",
    ]


def test_each_hop_takes_the_proxy_of_its_scheme(
    symd: Program, server: SymbolServer, certificate: Certificate
) -> None:
    with SymbolServer(certificate) as storage, Proxy() as plain, Proxy() as secure:
        storage.publish(GAME.store_path, PDB)
        server.behave(redirect(storage.url))
        symd.env |= {"http_proxy": plain.address, "https_proxy": secure.address}
        assert ask(symd, GAME, env={"SSL_CERT_FILE": certificate.file}) == ("main", "")

    assert plain.requests == [f"GET {server.url}/{GAME.store_path}"]
    assert secure.requests == [f"CONNECT 127.0.0.1:{storage.server_port}"]


def test_no_proxy(symd: Program, upstream: SymbolServer) -> None:
    upstream.publish(GAME.store_path, PDB)
    with Proxy() as proxy:
        symd.env |= {"all_proxy": proxy.address, "no_proxy": "127.0.0.1"}
        assert (ask(symd, GAME), proxy.requests) == (("main", ""), [])


def test_a_proxy_login(symd: Program, upstream: SymbolServer) -> None:
    upstream.publish(GAME.store_path, PDB)
    with Proxy("ann:right") as proxy:
        answer, warnings = ask(symd, GAME, env={"all_proxy": f"http://ann:hunter2@{proxy.address}"})
        assert (answer, len(proxy.requests)) == ("denied", 1)
        assert "the proxy wants a login (HTTP 407)" in warnings
        assert "hunter2" not in warnings

        assert ask(symd, GAME, env={"all_proxy": f"http://ann:right@{proxy.address}"})[0] == "main"
    assert "proxy-authorization" not in upstream.requests[0].headers


@pytest.mark.parametrize("code", [200, 203, 302])
def test_a_login_page_gives_way_to_a_token(
    symd: Program, upstream: SymbolServer, code: int
) -> None:
    def guard(exchange: Exchange) -> None:
        if exchange.headers["Authorization"] == "Bearer hunter2":
            healthy(exchange)
        else:
            exchange.reply(code, LOGIN_PAGE, {"Location": "/symbols/login"})

    upstream.publish(GAME.store_path, PDB)
    upstream.publish("login", LOGIN_PAGE)
    upstream.behave(guard, GAME.store_path)
    serve(symd, config="[downloads]\nback_off = 1ms")
    answer, warnings = ask(symd, GAME)
    assert answer == "denied"
    assert "login failed" in warnings
    assert list(symd.cache_dir.glob("files/*")) == []

    use_token(symd, upstream)
    assert ask(symd, GAME) == ("main", "")


@pytest.mark.parametrize(
    ("user", "header"),
    [("", "Bearer hunter2"), ("user = ann", f"Basic {b64encode(b'ann:hunter2').decode()}")],
)
def test_a_token_stays_with_its_origin(
    symd: Program, upstream: SymbolServer, certificate: Certificate, user: str, header: str
) -> None:
    use_token(symd, upstream, user)
    with SymbolServer(certificate) as storage:
        storage.publish(GAME.store_path, PDB)
        upstream.behave(in_turn(redirect("/symbols"), redirect(storage.url)))
        assert ask(symd, GAME, env={"SSL_CERT_FILE": certificate.file}) == ("main", "")
    symd.run("stop")

    assert [request.headers["authorization"] for request in upstream.requests] == [header] * 2
    assert "authorization" not in storage.requests[0].headers
    files: list[Path] = [path for path in symd.cache_dir.rglob("*") if path.is_file()]
    assert files
    assert not any(b"hunter2" in path.read_bytes() for path in files)


def test_secrets_in_the_url_do_not_follow_a_redirect_without_a_scheme(
    symd: Program, server: SymbolServer
) -> None:
    with SymbolServer() as storage:
        storage.publish(GAME.store_path, PDB)
        server.behave(redirect(storage.url.removeprefix("http:")))
        url = server.url.replace("//", "//ann:hunter2@")
        assert ask(symd, GAME, "--symbol-path", f"srv*{url}?sig=hunter2") == ("main", "")

    assert "hunter2" not in repr(storage.requests)
    assert "authorization" not in storage.requests[0].headers
