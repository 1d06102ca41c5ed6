"""Parsing a big PDB holds up nobody else, and is done once."""

import os
import signal
import struct
from contextlib import suppress
from pathlib import Path
from subprocess import Popen

import pytest

from support.daemon import ask, daemon_pid, has_ended, name_and_id, serve, wait_until
from support.etl import Module
from support.game import GAME, pdb_of
from support.pdb_writer import S_GPROC32, record
from support.processes import family
from support.program import Program

ATTEMPTS = 20


@pytest.fixture
def store(symd: Program, tmp_path: Path) -> Path:
    pdb_of(GAME, "main").write(tmp_path / "store" / GAME.store_path)
    symd.env["_NT_SYMBOL_PATH"] = f"srv*{tmp_path / 'store'}"
    return tmp_path / "store"


def write_big_pdb(module: Module, store: Path) -> Path:
    pdb = pdb_of(module, "big_main")
    procedure = record(S_GPROC32, struct.pack("<12xI12xIHx", 16, 0x8000, 1) + b"folded\0")
    pdb.compilands[0].raw_records = procedure * 500_000
    return pdb.write(store / module.store_path)


def freeze_reader_of(path: Path, daemon: int, command: Popen[bytes]) -> int | None:
    """Stops the daemon's worker once it has the file mapped. None if it was too quick."""

    def reads(pid: int) -> bool:
        with suppress(OSError):
            return str(path) in Path(f"/proc/{pid}/maps").read_text()
        return False

    def is_stopped(pid: int) -> bool:
        with suppress(OSError):
            return "State:\tT" in Path(f"/proc/{pid}/status").read_text()
        return False

    while command.poll() is None:  # The command has a deadline.
        worker = next((pid for pid in family(daemon) if pid != daemon and reads(pid)), None)
        if worker:
            with suppress(ProcessLookupError):
                os.kill(worker, signal.SIGSTOP)
            wait_until(lambda: is_stopped(worker) or has_ended(worker))  # noqa: B023
            return worker if is_stopped(worker) else None
    return None


def test_others_are_answered_during_a_parse(symd: Program, store: Path) -> None:
    small = Module.named("small.dll")
    pdb_of(small, "small_main").write(store / small.store_path)
    assert ask(symd, GAME) == ("main", "")
    for attempt in range(ATTEMPTS):
        big = Module.named(f"big{attempt}.dll")
        path = write_big_pdb(big, store)
        command = symd.start("resolve", name_and_id(big), "1000")
        if worker := freeze_reader_of(path, daemon_pid(symd), command):
            break
    assert worker, "no worker was caught at work"

    assert ask(symd, GAME) == ("main", "")
    assert ask(symd, small) == ("small_main", "")
    assert ask(symd, big, "--deadline", "0s")[0] == "pending"
    assert command.poll() is None

    os.kill(worker, signal.SIGCONT)
    assert "big_main+0x0" in symd.finish(command).stdout


@pytest.mark.parametrize("by_file", [False, True], ids=["by id", "by file"])
def test_a_restart_does_not_parse_again(symd: Program, store: Path, by_file: bool) -> None:
    parsed, new = Module.named("parsed.dll"), Module.named("new.dll")
    paths = {module: write_big_pdb(module, store) for module in (parsed, new)}

    def answer(module: Module) -> str:
        operand = paths[module] if by_file else name_and_id(module)
        result = symd.run("resolve", operand, "1000", check=False)
        return result.stdout + result.stderr

    assert "big_main" in answer(parsed)
    symd.run("stop")
    serve(symd, config="[workers]\ntimeout = 1ms\n")  # Too short for any parse.

    assert "big_main" in answer(parsed)
    assert "over_limit" in answer(new)
