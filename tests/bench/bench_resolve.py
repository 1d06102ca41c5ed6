"""`symd resolve` with inline frames and lines, against other symbolizers on the same addresses."""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from io import BytesIO
from itertools import islice, product

from bench.harness import Case, Context, Measure, Peer, Row, measure_symd
from bench.inputs.big_pdb import Shape
from bench.inputs.symbol_files import SymbolFile, generated_pdb, libjvm, studio
from bench.symbolizers import SYMBOLIZERS, Answer
from support.program import Argument, Result

COUNTS = {"first": 1, "100k": 100_000, "1M": 1_000_000}
CHECKED = 2000  # The addresses at the start of each list whose answers are compared.
AGREEMENT = 0.95  # Each peer misreads some records; the tests hold symd to the files' publishers.

Source = Callable[[Context], SymbolFile]


def arguments(file: SymbolFile) -> list[Argument]:
    return ["resolve", "--format", "tsv", "--deadline", "30m", file.path]


def read_answers(result: Result) -> Iterator[Answer]:
    lines: list[int] = []
    for row in BytesIO(result.stdout_bytes):
        _, depth, function, _, _, line, _ = row.decode().split("\t")
        lines.append(int(line or "0"))
        if depth == "0":
            yield Answer(function, tuple(lines))
            lines = []


def agrees(own: Answer, peer: Answer) -> bool:
    """Peers add parameters, spell template arguments their own way, or leave names mangled."""
    words = re.findall(r"\w+", own.function.partition("<")[0])
    return own.lines == peer.lines and all(word in peer.function for word in words)


@cache
def peer_answers(context: Context, file: SymbolFile, name: str) -> list[Answer]:
    return SYMBOLIZERS[name].answers(context, file, file.addresses(context.inputs, CHECKED))


def check(expected: list[Answer], count: int, result: Result) -> None:
    """Peers give padding and unnamed code the name before, so symd may leave some more unnamed."""
    assert result.stdout_bytes.count(b"\t0\t") == count, "some addresses have no answer"
    pairs = list(zip(islice(read_answers(result), CHECKED), expected[:count], strict=True))
    named = [pair for pair in pairs if pair[0].function]
    lost = [peer for own, peer in pairs if not own.function and any(peer.lines)]
    assert len(lost) < len(named) / 5, "too many addresses have no name"
    differing = [pair for pair in named if not agrees(*pair)]
    assert len(differing) <= (1 - AGREEMENT) * len(named), (len(differing), differing[:5])


@cache
def shared_peer(context: Context, file: SymbolFile, name: str, count: int) -> Peer:
    addresses = file.addresses(context.inputs, count)
    return Peer(name, partial(SYMBOLIZERS[name].cost, context, file, addresses))


def against_peer(context: Context, source: Source, count: int, is_cold: bool, peer: str) -> Case:
    file = source(context)
    compare: list[Measure] = ["time", "memory in all"]
    return Case(
        arguments(file),
        partial(check, peer_answers(context, file, peer), count),
        shared_peer(context, file, peer, count),
        compare,
        file.addresses(context.inputs, count),
        is_cold,
    )


def ten_times_the_functions(context: Context) -> Case:
    """Both PDBs lack inline frames, with which the larger would take 3 GB."""
    small, large = (generated_pdb(context, Shape(n, layers=0)) for n in (100_000, 1_000_000))
    count = COUNTS["100k"]
    questions = small.addresses(context.inputs, count)
    tenth = partial(measure_symd, context.symd, arguments(small), questions, is_cold=True)
    return Case(
        arguments(large),
        partial(check, peer_answers(context, large, "samply"), count),
        Peer("a tenth", tenth),
        stdin=large.addresses(context.inputs, count),
        is_cold=True,
    )


def rows(context: Context) -> Iterator[Row]:
    files: dict[str, tuple[Source, list[str]]] = {
        "big-pdb": (partial(generated_pdb, shape=Shape()), ["samply", "llvm-symbolizer"]),
        "studio": (studio, ["samply"] if context.corpus else []),  # LLVM needs the image too.
        "libjvm": (libjvm, list(SYMBOLIZERS)),
    }
    for name, (source, peers) in files.items():
        for (size, count), state, peer in product(COUNTS.items(), ("cold", "warm"), peers):
            if (state, peer) != ("cold", "llvm-gsymutil"):  # It answers from a converted file.
                prepare = partial(against_peer, context, source, count, state == "cold", peer)
                yield Row(f"resolve/{name}/{size}/{state}/{peer}", prepare)
    yield Row("resolve/ten-times-the-functions", partial(ten_times_the_functions, context))
