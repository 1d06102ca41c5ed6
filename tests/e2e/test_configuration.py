"""The configuration file, as every command reads it."""

import base64
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from support.daemon import ask, daemon_pid, name_and_id, serve
from support.etl import Module
from support.game import GAME, NTDLL, Game, pdb_of
from support.program import Program
from support.symbol_server import Certificate, SymbolServer

PDB = pdb_of(GAME, "main")
TOKEN = "s3cret-t0ken=="

Configure = Callable[[str], Path]


@pytest.fixture
def configure(symd: Program) -> Configure:
    """Writes the user's own file."""

    def write(text: str) -> Path:
        file = Path(str(symd.env["HOME"]), ".config/symd/symd.conf")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    return write


@pytest.fixture
def other() -> Iterator[SymbolServer]:
    with SymbolServer() as running:
        yield running


def logins(server: SymbolServer) -> set[str | None]:
    return {request.headers.get("authorization") for request in server.requests}


def test_which_file_is_read(symd: Program, tmp_path: Path, configure: Configure) -> None:
    def folder_searched(*options: str) -> str:
        return ask(symd, GAME, *options)[1]

    configure("[symbols]\npath = /from-home")
    assert "/from-home" in folder_searched()
    (tmp_path / "symd").mkdir()
    for name in ("symd/symd", "variable", "option"):
        (tmp_path / f"{name}.conf").write_text(f"[symbols]\npath = /from-{name}")
    symd.env["XDG_CONFIG_HOME"] = tmp_path
    assert "/from-symd" in folder_searched()
    symd.env["SYMD_CONFIG"] = "variable.conf"
    assert "/from-variable" in folder_searched()
    assert "/from-option" in folder_searched("--config", "option.conf")
    assert "no symbol path is set" in folder_searched("--config", "/dev/null")
    assert "no symbol path is set" in folder_searched("--symbol-path", "")
    symd.env["_NT_SYMBOL_PATH"] = "/from-shell"
    assert "/from-variable" not in folder_searched()


@pytest.mark.parametrize("command", ["translate", "resolve", "fold", "prefetch", "serve", "stop"])
def test_every_command_refuses_a_bad_file(
    symd: Program, configure: Configure, command: str
) -> None:
    file = configure("[symbols]\nprivat = Secret*.pdb")
    result = symd.run(command, check=False, timeout=10)
    assert result.returncode == 2
    assert f"{file}:2: 'privat' is not a setting" in result.stderr

    missing = symd.run(command, "--config", "absent.conf", check=False, timeout=10)
    assert missing.returncode == 2
    assert "absent.conf: No such file" in missing.stderr
    file.unlink()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[symbol]", ":1: the sections are"),
        ("[source]", ":1: write it like [source https://"),
        ("[source https://*.example.com]", ":1: write it like [source https://"),
        (f"[source https://ann:{TOKEN}@h]", ":1: give the URL of a [source] without a login"),
        ("[source http://h/]\n[source HTTP://H:80]", ":2: http://h:80/ is in this file twice"),
        (f"[source http://h]\n{TOKEN}", ":2: the settings of a [source] are"),
        (f"[source http://h]\nuser = ann:{TOKEN}", ":2: user: give only the name"),
        ("[source http://h]\ntrusted = maybe", ":2: trusted: 'maybe' is neither yes nor no"),
        ("[symbols]\ntrusted = yes", ":2: trusted belongs under [source URL]"),
        ("[symbols]\nprivate = a*.pdb b*.pdb", ":2: private: put commas between patterns"),
        ("[symbols]\nprivate = a*.pdb;b*.pdb", ":2: private: put commas between patterns"),
        ("[symbols]\nprivate = 'a*.pdb'", ":2: private: write the value without quotes"),
        ("[symbols]\nprivate = C:\\a\\*.pdb", ":2: private: 'C:\\a\\*.pdb' has a folder in it"),
        ("[symbols]\nprivate =\xa0a*.pdb", ":2: private: the value has a no-break space"),
        ("[mounts]\n/mnt/d = D:\\", ":2: write a mount like"),
        ("[mounts]\nD:\\ = E:\\", ":2: 'E:\\' is a Windows path"),
        ("[mounts]\nD: = /a\nd:\\ = /b", ":3: d: is in this file twice"),
        (f"[downloads]\nproxy = ann:{TOKEN}@h:port", ":2: proxy: write it like"),
    ],
)
def test_a_bad_rule_is_named_with_its_line(
    symd: Program, tmp_path: Path, text: str, complaint: str
) -> None:
    (tmp_path / "symd.conf").write_text(text)
    result = symd.run("stop", "--config", "symd.conf", check=False)

    assert result.returncode == 2
    assert f"symd.conf{complaint}" in result.stderr
    assert TOKEN.rstrip("=") not in result.stderr


def test_the_example_is_valid_with_every_setting_on(symd: Program, tmp_path: Path) -> None:
    lines = (Path(__file__).parents[2] / "conf/symd.conf").read_text().splitlines()
    settings = [line.removeprefix("#") for line in lines if not line.startswith("# ")]
    (tmp_path / "symd.conf").write_text("\n".join(settings))

    symd.run("stop", "--config", "symd.conf")


def test_the_cache_folder(symd: Program, tmp_path: Path, configure: Configure) -> None:
    configure(f"[cache]\ndir = {tmp_path}/configured")
    ask(symd, GAME)
    assert not (tmp_path / "configured").exists()

    unset = {"SYMD_CACHE_DIR": ""}
    ask(symd, GAME, env=unset)
    assert (tmp_path / "configured").exists()
    assert symd.run("stop", env=unset).stderr == ""


def test_an_edit_needs_no_restart_and_files_do_not_mix(
    symd: Program, tmp_path: Path, configure: Configure
) -> None:
    PDB.write(tmp_path / "d/game.pdb")
    pdb_of(NTDLL, "start").write(tmp_path / "d/ntdll.pdb")
    (tmp_path / "other.conf").write_text("[mounts]\nD: = d")
    symd.env["_NT_SYMBOL_PATH"] = "D:\\"
    assert ask(symd, GAME, "--config", "other.conf") == ("main", "")
    daemon = daemon_pid(symd)

    assert ask(symd, NTDLL)[0] == "not_found"
    configure(f"[mounts]\nD: = {tmp_path}/d")
    assert ask(symd, NTDLL) == ("start", "")
    assert daemon_pid(symd) == daemon


@pytest.mark.parametrize(
    ("path", "place"),
    [
        ("D:\\Build\\RELEASE", "d/build/Release"),
        ("d:/build/x/../release/", "d/build/Release"),
        ("D:\\My Drops\\7", "drops/7"),
        ("D:\\My Drops2", "d/my drops2"),
        ("srv*\\\\Builds\\SYM\\a", f"sym/A/game.pdb/{GAME.debug_id}"),
        ("//builds/sym", "sym"),
    ],
)
def test_mounts(symd: Program, tmp_path: Path, path: str, place: str) -> None:
    PDB.write(tmp_path / place / "game.pdb")
    mounts = "[mounts]\nD:\\my drops\\ = drops\nd: = d\n\\\\builds\\sym = sym/"
    (tmp_path / "symd.conf").write_text(mounts)

    assert ask(symd, GAME, "--config", "symd.conf", "--symbol-path", path) == ("main", "")


def test_a_mapped_cache_is_filled(symd: Program, server: SymbolServer, tmp_path: Path) -> None:
    server.publish(GAME.store_path, PDB.to_bytes())
    (tmp_path / "c/users").mkdir(parents=True)
    (tmp_path / "symd.conf").write_text("[mounts]\nC:\\ = c")
    path = f"srv*C:\\Users\\Sym*{server.url}"

    assert ask(symd, GAME, "--config", "symd.conf", "--symbol-path", path) == ("main", "")
    assert (tmp_path / "c/users/Sym" / GAME.store_path).read_bytes() == PDB.to_bytes()


@pytest.mark.parametrize("saved", ["{}", "{}\n", "\ufeff {} \r\n\r\n"])
def test_a_token_goes_to_its_own_server_alone(
    symd: Program, server: SymbolServer, other: SymbolServer, configure: Configure, saved: str
) -> None:
    server.publish(GAME.store_path, PDB.to_bytes())
    file = configure(f"[source {server.url}/]\ntoken_file = token")
    file.with_name("token").write_text(saved.format(TOKEN))

    assert ask(symd, GAME, "--symbol-path", f"{other.url};{server.url}") == ("main", "")
    assert logins(server) == {f"Bearer {TOKEN}"}
    assert logins(other) == {None}
    assert TOKEN not in Path(f"/proc/{daemon_pid(symd)}/cmdline").read_text()
    kept = [path for path in symd.cache_dir.rglob("*") if path.is_file()]
    assert not any(TOKEN.encode() in path.read_bytes() for path in kept)


@pytest.mark.parametrize("suffix", ["-old", "/../elsewhere"])
def test_a_url_that_only_starts_alike_gets_no_token(
    symd: Program, server: SymbolServer, configure: Configure, suffix: str
) -> None:
    file = configure(f"[source {server.url}]\ntoken_file = token")
    file.with_name("token").write_text(TOKEN)
    ask(symd, GAME, "--symbol-path", server.url + suffix)

    assert logins(server) == {None}


def test_the_longest_url_wins_and_a_new_token_applies_at_once(
    symd: Program, server: SymbolServer, configure: Configure
) -> None:
    origin = server.url.removesuffix("/symbols")
    file = configure(
        f"[source {server.url}]\nuser = ann\ntoken_file = token\n"
        f"[source {origin}]\ntoken_file = absent"
    )
    file.with_name("token").write_text("old")
    url = serve(symd, "--listen", "127.0.0.1:0")
    file.with_name("token").write_text("pass word")
    ask(symd, GAME, "--server", url)

    assert logins(server) == {f"Basic {base64.b64encode(b'ann:pass word').decode()}"}


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (None, "No such file"),
        (b"\n", "is empty"),
        (f"{TOKEN}\nmore".encode(), "the token alone, on one line"),
        (f"Bearer {TOKEN}".encode(), "the token alone, on one line"),
        (TOKEN.encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_token_file_that_is_no_good(
    symd: Program, server: SymbolServer, configure: Configure, content: bytes | None, complaint: str
) -> None:
    token = configure(f"[source {server.url}]\ntoken_file = token").with_name("token")
    if content:
        token.write_bytes(content)
    warnings = ask(symd, GAME)[1]

    assert "is asked without its token" in warnings
    assert str(token) in warnings
    assert complaint in warnings
    assert TOKEN not in warnings


def test_a_token_over_plain_http_gets_a_warning(symd: Program, configure: Configure) -> None:
    file = configure("[source http://symbols.example]\ntoken_file = token")
    file.with_name("token").write_text(TOKEN)
    warnings = ask(symd, GAME, "--offline", "--symbol-path", "http://symbols.example")[1]

    assert "is sent unencrypted" in warnings


@pytest.mark.parametrize("pattern", ["secret*.PDB", "a.pdb, SecretGame.exe", "SecretGame"])
def test_a_private_name_goes_to_trusted_servers_alone(
    symd: Program, server: SymbolServer, other: SymbolServer, configure: Configure, pattern: str
) -> None:
    game, secret = Game(), Module.named("SecretGame.exe")
    game.main.sample(game.process.load(secret, 0x1000_0000) + 0x1010, game.ntdll + 0x1010)
    configure(f"[symbols]\nprivate = {pattern}\n[source {other.url}]\ntrusted = yes")
    symd.env["_NT_SYMBOL_PATH"] = f"{server.url};{other.url}"
    symd.run("translate", game.trace.write(symd.cwd / "game.etl"))
    for name in ("SECRETGAME.pdb", "SecretGame.exe.pdb"):
        symd.run("resolve", f"{name}/{secret.debug_id}", "1000")

    assert NTDLL.store_path in server.keys
    assert not [key for key in server.keys if "secret" in key.lower()]
    assert secret.store_path in other.keys
    assert any(key.startswith("SecretGame.exe/") for key in other.keys)


def test_private_patterns_of_daemon_and_command_add_up(
    symd: Program, server: SymbolServer, tmp_path: Path
) -> None:
    serve(symd, config="[symbols]\nprivate = game.pdb")
    del symd.env["_NT_SYMBOL_PATH"]
    (tmp_path / "mine.conf").write_text("[symbols]\nprivate = nt*.pdb")
    for module in (GAME, NTDLL):
        result = symd.run("resolve", "--config", "mine.conf", name_and_id(module), "1000")
        assert "the name is private" in result.stderr

    assert server.keys == []


@pytest.mark.parametrize("in_file", [True, False])
def test_a_proxy_without_a_scheme(
    symd: Program, server: SymbolServer, other: SymbolServer, configure: Configure, in_file: bool
) -> None:
    other.publish(GAME.store_path, PDB.to_bytes())
    proxy = f"127.0.0.1:{other.server_port}"
    if in_file:
        configure(f"[downloads]\nproxy = {proxy}")
    else:
        symd.env |= {"_NT_SYMBOL_PROXY": proxy, "http_proxy": server.url}

    assert ask(symd, GAME) == ("main", "")
    assert server.keys == []


def test_a_private_ca(symd: Program, tmp_path: Path, configure: Configure) -> None:
    certificate = Certificate.create(tmp_path)
    with SymbolServer(certificate) as server:
        server.publish(GAME.store_path, PDB.to_bytes())
        configure(f"[symbols]\npath = {server.url}\n[downloads]\nca_file = {certificate.file}")

        assert ask(symd, GAME) == ("main", "")


def test_the_size_limit_is_that_of_the_last_file_to_set_one(symd: Program, tmp_path: Path) -> None:
    def limit_in_gib(*options: str) -> float:
        report = symd.run("doctor", "-f", "json", *options, check=False).json()
        return float(report["cache_limit_bytes"] / 2**30)

    big = tmp_path / "big.conf"
    big.write_text("[cache]\nmax_size = 500G")
    assert limit_in_gib() == 20
    assert limit_in_gib("--config", "big.conf") == 500
    assert limit_in_gib() == 500
    symd.run("stop")
    assert limit_in_gib() == 500
    big.write_text("[cache]")
    assert limit_in_gib("--config", "big.conf") == 20


def test_workers_follow_the_file_of_the_command_that_starts_the_daemon(
    symd: Program, tmp_path: Path
) -> None:
    PDB.write(tmp_path / "game.pdb")
    (tmp_path / "hasty.conf").write_text("[workers]\ntimeout = 0.001ms")

    assert ask(symd, GAME, "--config", "hasty.conf", "--symbol-path", ".")[0] == "over_limit"
