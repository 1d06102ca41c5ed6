"""Where the symbol path leads, and which stores are filled on the way."""

import json
import re
from pathlib import Path
from typing import Any

import pytest

from support.daemon import ask, wait_until
from support.etl import Module
from support.game import GAME, pdb_of
from support.program import Program
from support.symbol_server import SymbolServer

PDB = pdb_of(GAME, "main")


def stores_with_the_pdb(folder: Path) -> list[str]:
    copies = sorted(folder.glob(f"*/{GAME.store_path}"))
    assert all(copy.read_bytes() == PDB.to_bytes() for copy in copies)
    return [copy.parents[2].name for copy in copies]


@pytest.mark.parametrize(
    ("path", "place"),
    [
        ("pdbs", "game.pdb"),
        ("pdbs", "GAME.PDB"),
        ("pdbs", GAME.store_path),
        ("srv*pdbs", GAME.store_path),
        ("SRV*pdbs/", GAME.store_path.lower()),
        ("cache*pdbs", GAME.store_path),
        ("symsrv*symsrv.dll*pdbs", GAME.store_path),
        ("absent;;./pdbs;", "game.pdb"),
    ],
)
def test_folders_and_stores(symd: Program, tmp_path: Path, path: str, place: str) -> None:
    PDB.write(tmp_path / "pdbs" / place)

    assert ask(symd, GAME, "--symbol-path", path) == ("main", "")


def test_a_file_that_appears_in_a_folder_is_found_at_once(symd: Program, tmp_path: Path) -> None:
    symd.env["_NT_SYMBOL_PATH"] = tmp_path
    assert ask(symd, GAME)[0] == "not_found"
    (tmp_path / "game.pdb").write_bytes(b"half a cop")
    assert ask(symd, GAME)[0] == "malformed"
    PDB.write(tmp_path / "game.pdb")
    assert ask(symd, GAME)[0] == "main"


def test_the_alternative_path_comes_first(
    symd: Program, server: SymbolServer, tmp_path: Path
) -> None:
    PDB.write(tmp_path / "private/game.pdb")

    assert ask(symd, GAME, env={"_NT_ALT_SYMBOL_PATH": "private"})[0] == "main"
    assert server.keys == []


@pytest.mark.parametrize(
    ("path", "filled"),
    [
        ("srv*a*b*{url}", ["a", "b"]),
        ("cache*a;b;srv*c;srv*{url};cache*d", ["a"]),
        ("srv*a*{url}*b", ["a"]),
        ("srv*a*origin*b", ["a"]),
        ("cache*a;origin", ["a"]),
    ],
)
def test_a_hit_fills_the_stores_on_its_left(
    symd: Program, server: SymbolServer, tmp_path: Path, path: str, filled: list[str]
) -> None:
    server.publish(GAME.store_path, PDB.to_bytes())
    PDB.write(tmp_path / "origin" / GAME.store_path)
    assert ask(symd, GAME, "--symbol-path", path.format(url=server.url))[0] == "main"

    wait_until(lambda: len(stores_with_the_pdb(tmp_path)) > len(filled))
    assert stores_with_the_pdb(tmp_path) == [*filled, "origin"]


def test_a_store_that_cannot_be_made_is_passed_over(
    symd: Program, server: SymbolServer, tmp_path: Path
) -> None:
    (tmp_path / "taken").write_text("notes")
    server.publish(GAME.store_path, PDB.to_bytes())

    assert ask(symd, GAME, "--symbol-path", f"srv*taken*{server.url}")[0] == "main"
    assert (tmp_path / "taken").read_text() == "notes"


@pytest.mark.parametrize("path", ["srv*C:\\Symbols*{}", "cache*c:/Symbols;srv*{}"])
def test_a_cache_on_a_drive_is_never_created(
    symd: Program, server: SymbolServer, tmp_path: Path, path: str
) -> None:
    server.publish(GAME.store_path, PDB.to_bytes())

    assert ask(symd, GAME, "--symbol-path", path.format(server.url)) == ("main", "")
    assert [*tmp_path.iterdir(), *symd.cache_dir.parent.rglob("*Symbols*")] == []


@pytest.mark.parametrize("folder", ["D:\\build", "\\\\builds\\symbols"])
def test_a_windows_folder_is_skipped_with_a_note(symd: Program, folder: str) -> None:
    answer, warnings = ask(symd, GAME, "--symbol-path", folder)

    assert answer == "not_found"
    assert f"skipped {folder} in the symbol path" in warnings
    assert "no symbol path is set" not in warnings


def moved_here(text: str, folder: Path, server: SymbolServer) -> str:
    """A path of the corpus with every URL turned into the server's, and every folder into ours."""
    text = re.sub(r"(^|[;* ])(?=/)", rf"\1{folder}", text).replace("../out", "out")
    return re.sub(r'(?i)https?://[^;*" ]+', server.url, text)


def expected_place(store: Any, folder: Path, server: SymbolServer, home: object) -> str | None:
    value = store.get("value", "")
    if store["type"] == "drive":
        return f"{folder}/{value[0].upper()}{value[2:]}".replace("\\", "/")
    if store["type"] == "unc":
        return f"{folder}/{value[2:]}".replace("\\", "/")
    if store["type"] == "dir":
        return str(folder / moved_here(value, folder, server).replace("~", str(home)))
    return server.url if store["type"] == "url" else None


def test_every_path_of_the_corpus_leads_to_its_last_place(
    symd: Program, server: SymbolServer, tmp_path: Path, corpus: Path
) -> None:
    mounts = [f"{drive}: = {drive}" for drive in "CD"]
    mounts += [f"\\\\{host} = {host}" for host in ("builds", "host", "office")]
    (tmp_path / "symd.conf").write_text("\n".join(["[mounts]", *mounts]))
    symd.env["SYMD_CONFIG"] = "symd.conf"
    cases = json.loads((corpus / "symbol-paths.json").read_text())["cases"]
    for nth, case in enumerate(cases):
        if case["input"] == "srv*":  # It stands for a real server.
            continue
        for name, key in (("_NT_SYMBOL_PATH", "input"), ("_NT_ALT_SYMBOL_PATH", "alt")):
            symd.env[name] = moved_here(case.get(key, ""), tmp_path, server)
        stores = [s for part in case["elements"] for s in part.get("stores") or [part["store"]]]
        places = [expected_place(s, tmp_path, server, symd.env["HOME"]) for s in stores]
        report = symd.run("doctor", "--offline", "-f", "json", check=False).json()
        understood = [source["place"] for source in report["sources"]]
        assert [str(p).lower() for p in understood] == [str(p).lower() for p in places], case

        last = next((place for place in reversed(places) if place), None)
        if not last or case["elements"][0]["kind"] == "debuginfod":
            continue
        module = Module.named(f"case{nth}.dll")
        if last == server.url:
            server.publish(module.store_path, pdb_of(module, "main").to_bytes())
        else:
            pdb_of(module, "main").write(Path(last, module.store_path))
        answer, warnings = ask(symd, module)
        assert (answer, bool(warnings)) == ("main", bool(case["warnings"])), case


def test_debuginfod_servers_come_last_and_yield_to_the_option(
    symd: Program, server: SymbolServer
) -> None:
    def sources(*options: str) -> list[tuple[str, str]]:
        report = symd.run("doctor", "--offline", "-f", "json", *options, check=False).json()
        return [(source["kind"], source["place"]) for source in report["sources"]]

    both = [("debuginfod", f"{server.url}/a"), ("debuginfod", f"{server.url}/b")]
    symd.env["DEBUGINFOD_URLS"] = f" ima:ignore {server.url}/a/  {server.url}/b\n"
    assert sources()[-3:] == [("server", server.url), *both]
    assert sources("--symbol-path", "/pdbs") == [("folder", "/pdbs")]
    del symd.env["_NT_SYMBOL_PATH"]
    assert sources() == both
