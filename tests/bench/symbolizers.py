"""The peers of `symd resolve`: how each is run, and how its answers are read."""

import json
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPResponse
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from bench.harness import TIMEOUT, Context, Cost, SkippedError, measure
from bench.inputs.symbol_files import SymbolFile
from support.processes import cpu_seconds, peak_mib

LIMIT = 30.0  # Seconds, after which a timed run of one of LLVM's tools is cut short.


class Answer(NamedTuple):
    function: str  # The one that physically holds the address.
    lines: tuple[int, ...]  # Of each frame, innermost first; 0 where unknown.


@dataclass(frozen=True)
class Symbolizer:
    """Both functions take a file of addresses."""

    answers: Callable[[Context, SymbolFile, Path], list[Answer]]
    cost: Callable[[Context, SymbolFile, Path], Cost]


def program(name: str) -> str:
    path = shutil.which(name)
    if not path:
        raise SkippedError(f"{name} is not installed")
    return path


def output_of(context: Context, command: list[str], stdin: Path) -> str:
    with stdin.open() as source:
        environment = context.symd.environment()
        return subprocess.check_output(
            command, stdin=source, env=environment, text=True, timeout=TIMEOUT
        )


def samply_setup(file: SymbolFile, folder: Path) -> tuple[str, dict[str, str]]:
    """Writes an empty profile that leads to the file. Returns its name and samply's environment."""
    environment = {"HOME": str(folder)}
    name = file.path.name.replace(".pd_", ".pdb")
    library = {"name": name, "debugName": name, "breakpadId": file.breakpad_id}
    if file.path.suffix == ".pd_":  # samply unpacks cabinets only from a store.
        entry = folder / "store" / name / file.breakpad_id
        entry.mkdir(parents=True)
        (entry / file.path.name).symlink_to(file.path)
        environment["_NT_SYMBOL_PATH"] = f"srv*{folder / 'store'}"
    else:
        library |= {"path": str(file.image), "debugPath": str(file.path)}
    (folder / "profile.json").write_text(json.dumps({"libs": [library], "threads": []}))
    return name, environment


@contextmanager
def samply_reply(file: SymbolFile, addresses: Path) -> Iterator[tuple[HTTPResponse, int, float]]:
    """Asks a new samply, which knows no server. Also gives its process id and when it started."""
    with TemporaryDirectory() as temporary:
        name, environment = samply_setup(file, Path(temporary))
        stack = [[0, int(address, 16)] for address in addresses.read_text().split()]
        body = json.dumps({"memoryMap": [[name, file.breakpad_id]], "stacks": [stack]}).encode()
        command = [program("samply"), "load", "--no-open", f"{temporary}/profile.json"]
        start = time.perf_counter()
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as server:
            try:
                assert server.stdout
                url = urlsplit(unquote(server.stdout.readline().partition("symbolServer=")[2]))
                assert url.hostname == "127.0.0.1"
                with closing(HTTPConnection(url.netloc, timeout=TIMEOUT)) as connection:
                    connection.request("POST", f"{url.path}/symbolicate/v5", body)
                    yield connection.getresponse(), server.pid, start
            finally:
                server.kill()


def samply_answers(_: Context, file: SymbolFile, addresses: Path) -> list[Answer]:
    def read(frame: Any) -> Answer:
        lines = (each.get("line", 0) for each in [*frame.get("inlines", []), frame])
        return Answer(frame.get("function", ""), tuple(lines))

    with samply_reply(file, addresses) as (reply, _pid, _start):
        return list(map(read, json.load(reply)["results"][0]["stacks"][0]))


def samply_cost(_: Context, file: SymbolFile, addresses: Path) -> Cost:
    with samply_reply(file, addresses) as (reply, pid, start):
        assert reply.read(11) == b'{"results":'
        while reply.read(1 << 20):
            pass
        return Cost(time.perf_counter() - start, cpu_seconds(pid), peak_mib(pid))


def llvm_command(file: SymbolFile) -> list[str]:
    relative = [] if file.build_id else ["--relative-address"]
    return [program("llvm-symbolizer-19"), f"--obj={file.image}", "--no-debuginfod", *relative]


def llvm_answers(context: Context, file: SymbolFile, addresses: Path) -> list[Answer]:
    output = output_of(context, [*llvm_command(file), "--output-style=JSON"], addresses)
    stacks = [json.loads(line)["Symbol"] for line in output.splitlines()]
    return [Answer(s[-1]["FunctionName"], tuple(frame["Line"] for frame in s)) for s in stacks]


def llvm_cost(context: Context, file: SymbolFile, addresses: Path) -> Cost:
    return measure(context.symd, llvm_command(file), addresses, LIMIT)


def gsym_questions(context: Context, file: SymbolFile, addresses: Path) -> Path:
    """Converts the file first, which is not timed."""
    table = context.inputs / f"{file.breakpad_id}.gsym"
    if not table.exists():
        unfinished = table.with_suffix(".part")
        convert = [program("llvm-gsymutil-19"), f"--convert={file.image}", "--quiet"]
        convert.append(f"--out-file={unfinished}")
        subprocess.run(convert, capture_output=True, check=True, timeout=TIMEOUT)
        unfinished.rename(table)
    questions = addresses.with_suffix(".gsym-questions")
    questions.write_text(addresses.read_text().replace("\n", f" {table}\n"))
    return questions


def gsym_command() -> list[str]:
    return [program("llvm-gsymutil-19"), "--addresses-from-stdin"]


def gsym_answers(context: Context, file: SymbolFile, addresses: Path) -> list[Answer]:
    def read(text: str) -> Answer:
        frames = text.strip().split("\n")
        lines = (re.search(r" @ .*:(\d+)", frame) for frame in frames)
        function = "" if text.startswith("error") else frames[-1].strip().partition(" + ")[0]
        return Answer(function, tuple(int(line[1]) if line else 0 for line in lines))

    output = output_of(context, gsym_command(), gsym_questions(context, file, addresses))
    return list(map(read, re.split(r"^0x\w+: ", output, flags=re.M)[1:]))


def gsym_cost(context: Context, file: SymbolFile, addresses: Path) -> Cost:
    return measure(context.symd, gsym_command(), gsym_questions(context, file, addresses), LIMIT)


SYMBOLIZERS = {
    "samply": Symbolizer(samply_answers, samply_cost),
    "llvm-symbolizer": Symbolizer(llvm_answers, llvm_cost),
    "llvm-gsymutil": Symbolizer(gsym_answers, gsym_cost),
}
