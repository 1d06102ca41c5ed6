"""What the tests of `symd prefetch` share."""

from typing import Any

from support.etl import Module
from support.game import pdb_of
from support.program import Argument, Environment, Program
from support.symbol_server import SymbolServer


def pdb_line(module: Module) -> str:
    return f"{module.pdb_name},{module.debug_id},1"


def image_line(module: Module) -> str:
    return f"{module.name},{module.link_time:08X}{module.size:x},2"


def lines_of(*modules: Module) -> list[str]:
    return [line for module in modules for line in (pdb_line(module), image_line(module))]


def publish(server: SymbolServer, *modules: Module) -> None:
    for module in modules:
        pdb = pdb_of(module, "first", "second", "third", "fourth")
        server.publish(module.store_path, pdb.to_bytes())


def prefetch(symd: Program, *args: Argument, env: Environment | None = None) -> dict[str, Any]:
    """The rows of the JSON report, by module."""
    rows = symd.run("prefetch", "--format", "json", *args, env=env).json()["modules"]
    by_name = {row["module"]: row for row in rows}
    assert len(by_name) == len(rows)
    return by_name


def states(rows: dict[str, Any]) -> dict[str, str]:
    return {name: row["state"] for name, row in rows.items()}
