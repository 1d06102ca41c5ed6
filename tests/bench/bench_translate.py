"""A whole warm translation, against md5sum reading the same events uncompressed."""

import json
import struct
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.answers import Answer
from bench.harness import Case, Context, Row, command_peer
from bench.inputs.busy_trace import busy_trace, compressed_twin
from support.program import Argument

FORMATS = "text", "json", "folded"
SIZES = {"20MB": 20, "200MB": 200, "2GB": 2000}


def case(
    context: Context, arguments: list[Argument], output_format: str, answer: Answer, expanded: Path
) -> Case:
    command = ["translate", "--format", output_format, *arguments]
    peer = command_peer(context, "md5sum", ["md5sum", expanded])
    return Case(command, partial(answer.check, output_format), peer)


def generated(context: Context, megabytes: int, storage: str, output_format: str) -> Case:
    trace = busy_trace(context.inputs, megabytes)
    path = compressed_twin(trace.path) if storage == "compressed" else trace.path
    answer = Answer(trace.samples, sum(trace.leaves.values()), trace.leaves)
    return case(context, ["--symbol-path", trace.store, path], output_format, answer, trace.path)


def of_expanded_size(trace: Path) -> Path:
    """A file as big as a trace with compressed buffers expands to. Any bytes hash as fast."""
    data, at, size = trace.read_bytes(), 0, 0
    while at < len(data):
        stored, used = struct.unpack_from("<I44xI", data, at)
        at, size = at + stored, size + used
    stand_in = trace.with_suffix(".expanded")
    stand_in.write_bytes((data * (size // len(data) + 1))[:size])
    return stand_in


def real(context: Context, name: str, storage: str, output_format: str) -> Case:
    """The corpus has no PDBs for these traces, so their frames get modules only."""
    assert context.corpus
    archive = context.corpus / f"traces/{name}.etl.zip"
    with zipfile.ZipFile(archive) as members:
        trace = Path(members.extract(f"{name}.etl", context.inputs))
    known = json.loads((context.corpus / f"traces/{name}.expect.json").read_text())
    answer = Answer(known["samples"], known["samples"] - known["samples_by_pid"]["0"])
    expanded = of_expanded_size(trace) if storage == "compressed" else trace
    return case(
        context, [archive if storage == "zipped" else trace], output_format, answer, expanded
    )


def rows(context: Context) -> Iterator[Row]:
    real_traces = [("slow_ppt", "plain"), ("slow_ppt", "zipped"), ("net.4.5.2.x64", "compressed")]
    for name, storage in real_traces if context.corpus else []:
        for output in FORMATS:
            prepare = partial(real, context, name, storage, output)
            yield Row(f"translate/{name}/{storage}/{output}", prepare)
    for size, megabytes in SIZES.items():
        for storage in "plain", "compressed":
            for output in FORMATS:
                prepare = partial(generated, context, megabytes, storage, output)
                yield Row(f"translate/busy-{size}/{storage}/{output}", prepare)
