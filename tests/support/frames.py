"""Asks `symd resolve` about addresses, and reads its answers."""

from collections.abc import Iterable
from dataclasses import dataclass

from support.program import Argument, Program


@dataclass(frozen=True)
class Frame:
    function: str
    offset: int
    file: str
    line: int
    quality: str


def resolve(
    symd: Program, module: Argument, addresses: Iterable[int], *options: Argument
) -> list[list[Frame]]:
    """The frames at each address, innermost first. An address without a name has one, unnamed."""
    request = "".join(f"{address:x}\n" for address in addresses)
    output = symd.run("resolve", "--format", "tsv", *options, module, stdin=request).stdout
    answers: list[list[Frame]] = []
    frames: list[Frame] = []
    for row in output.split("\n")[:-1]:
        _, depth, function, offset, file, line, quality = row.split("\t")
        frames.append(Frame(function, int(offset or "0", 0), file, int(line or "0"), quality))
        if depth in ("0", ""):
            answers.append(frames)
            frames = []
    return answers
