"""Many small PDBs from a distant server, against one curl after another."""

import shutil
from collections.abc import Iterator
from functools import partial

from bench.harness import Case, Context, Row, SkippedError, command_peer
from support.etl import Module
from support.game import pdb_of
from support.prefetch import pdb_line
from support.program import Argument, Result
from support.symbol_server import SymbolServer, slow

MODULES = 200
FUNCTIONS = 250
LATENCY = 0.1  # Seconds, before each answer.
ONE_BY_ONE = 'for url; do curl -fsS -o /dev/null "$url" || exit; done'


def check(result: Result) -> None:
    assert [row["state"] for row in result.json()["modules"]] == ["fetched"] * MODULES


def distant_server(context: Context) -> Case:
    if not shutil.which("curl"):
        raise SkippedError("curl is not installed")
    server = context.servers.enter_context(SymbolServer())
    server.behave(slow(LATENCY))
    modules = [Module.named(f"part{nth}.dll") for nth in range(MODULES)]
    for module in modules:
        functions = (f"{module.name[:-4]}::function{nth}" for nth in range(FUNCTIONS))
        server.publish(module.store_path, pdb_of(module, *functions).to_bytes())
    manifest = context.inputs / "manifest.txt"
    manifest.write_text("\n".join(map(pdb_line, modules)))

    urls = [f"{server.url}/{module.store_path}" for module in modules]
    peer = command_peer(context, "curl in turn", ["sh", "-c", ONE_BY_ONE, "sh", *urls])
    options: list[Argument] = ["--format", "json", "--symbol-path", f"srv*{server.url}"]
    return Case(["prefetch", *options, manifest], check, peer, is_cold=True)


def rows(context: Context) -> Iterator[Row]:
    yield Row("prefetch/200-modules-100-ms-away", partial(distant_server, context))
