"""Proxies and logins, and where credentials must not go."""

import shutil
import subprocess
from base64 import b64encode
from pathlib import Path

import pytest

from support.daemon import ask, serve
from support.game import GAME, pdb_of
from support.program import Program
from support.proxy import Proxy
from support.stubs import compile_stub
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

# Puts $SYSTEM_CAS in the place of the system's folder of certificates.
OTHER_SYSTEM_CAS = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static const char *moved(const char *path, char *room)
{
    if (strncmp(path, "/etc/ssl/certs/", 15) != 0)
        return path;
    snprintf(room, 4096, "%s/%s", getenv("SYSTEM_CAS"), path + 15);
    return room;
}
int stat(const char *path, void *facts)
{
    int (*real)(const char *, void *) = dlsym(RTLD_NEXT, "stat");
    return real(moved(path, (char[4096]){0}), facts);
}
int lstat(const char *path, void *facts)
{
    int (*real)(const char *, void *) = dlsym(RTLD_NEXT, "lstat");
    return real(moved(path, (char[4096]){0}), facts);
}
FILE *fopen64(const char *path, const char *mode)
{
    return fopen(moved(path, (char[4096]){0}), mode);
}
"""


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


def test_a_private_ca_leaves_the_systems_trusted(symd: Program, certificate: Certificate) -> None:
    system = symd.cwd / "system"
    system.mkdir()
    shutil.copy(certificate.file, system)
    subprocess.run(["openssl", "rehash", system], check=True)
    symd.env |= {
        "LD_PRELOAD": compile_stub(symd.cwd, OTHER_SYSTEM_CAS),
        "ASAN_OPTIONS": f"{symd.env['ASAN_OPTIONS']}:verify_asan_link_order=0",
        "SYSTEM_CAS": system,
        "SSL_CERT_FILE": Certificate.create(symd.cwd, "company").file,
    }
    serve(symd)
    with SymbolServer(certificate) as public:
        public.publish(GAME.store_path, PDB)
        symd.env["_NT_SYMBOL_PATH"] = f"srv*{public.url}"
        assert ask(symd, GAME, env={"SSL_CERT_DIR": symd.cwd})[0] == "unreachable"
        assert ask(symd, GAME) == ("main", "")


def test_a_private_name_is_not_redirected_to_a_public_server(
    symd: Program, server: SymbolServer
) -> None:
    use_token(symd, server, "trusted = yes\n[symbols]\nprivate = game.pdb")
    with SymbolServer() as public, SymbolServer() as storage:
        symd.env["_NT_SYMBOL_PATH"] = f"srv*{server.url};srv*{public.url}"
        server.behave(redirect(public.url))
        answer, warnings = ask(symd, GAME)
        assert (answer, public.requests) == ("denied", [])
        assert "redirects to one that is not trusted" in warnings

        storage.publish(GAME.store_path, PDB)
        server.behave(redirect(storage.url))
        assert ask(symd, GAME) == ("main", "")


@pytest.mark.parametrize("password", ["#hunter2", "/hunter2", "12/hunter2", "a@b/hunter2"])
def test_a_password_that_reads_as_a_path_is_not_shown(symd: Program, password: str) -> None:
    path = f"srv*https://ann:{password}@127.0.0.1/symbols"
    report = symd.run("doctor", "--offline", "--symbol-path", path, check=False).stdout

    assert "hunter2" not in report
    assert "in a password, write" in report
