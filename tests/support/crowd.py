"""Asks for the symbols of many modules with one command."""

from collections.abc import Sequence

from support.etl import Module
from support.game import Game
from support.program import Argument, Program


def found_count(symd: Program, modules: Sequence[Module], *options: Argument) -> int:
    game = Game()
    for nth, module in enumerate(modules):
        game.main.sample(game.process.load(module, 0x1000_0000 + nth * 0x10_0000) + 0x1000)
    rows = symd.json(game.trace.write(symd.cwd / "crowd.etl"), *options)["symbols"]
    return sum(row["status"] == "found" for row in rows)
