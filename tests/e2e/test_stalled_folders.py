"""Folders that do not answer, and pipes where files should be."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.daemon import ask, wait_until
from support.etl import Module, Phase
from support.game import GAME, Game, pdb_of
from support.program import ROOT, TIMEOUT, Program
from support.symbol_server import SymbolServer

PDB = pdb_of(GAME, "main")


@dataclass(frozen=True)
class Share:
    folder: Path
    flag: Path

    @property
    def blocked_calls(self) -> int:
        return self.flag.stat().st_size

    def recover(self) -> None:
        self.flag.unlink()


def dead_share(symd: Program, *, only_for_writes: bool = False) -> Share:
    """A folder, mounted as S:, that stalls every process of the program until it recovers."""
    share = Share(symd.cwd / "share", symd.cwd / "dead")
    share.folder.mkdir()
    share.flag.touch()
    stub = symd.cwd / "stall.so"
    macros = ["_GNU_SOURCE", f'STALL_FOLDER="{share.folder}"', f'STALL_FLAG="{share.flag}"']
    macros.append(f"STALL_WRITES={only_for_writes:d}")
    command = ["gcc", "-shared", "-fPIC", "-w", *(f"-D{macro}" for macro in macros)]
    subprocess.run(
        [*command, "-o", stub, ROOT / "tests/support/stall/stall.c"], check=True, timeout=TIMEOUT
    )
    (symd.cwd / "symd.conf").write_text("[symbols]\nfolder_timeout = 500ms\n[mounts]\nS: = share")
    symd.env |= {"LD_PRELOAD": stub, "SYMD_CONFIG": "symd.conf"}
    symd.env["ASAN_OPTIONS"] = f"{symd.env['ASAN_OPTIONS']}:verify_asan_link_order=0"
    return share


def test_doctor_names_a_dead_mount_and_a_dead_cache(symd: Program, server: SymbolServer) -> None:
    share = dead_share(symd)
    options = ("doctor", "-f", "json", "--symbol-path", f"S:\\builds;{server.url}")
    folder, _, upstream = symd.run(*options, check=False).json()["sources"]
    assert "mount" in folder["probe"]["advice"]
    assert upstream["probe"]["health"] == "ok"

    stuck = symd.run(*options, "--cache-dir", share.folder, "--deadline", "1", check=False).json()
    assert stuck["cache"]["status"] == "unreachable"
    assert len(stuck["sources"]) == 3


def test_a_dead_mount_is_waited_for_once(
    symd: Program, server: SymbolServer, game: Game, tmp_path: Path
) -> None:
    share = dead_share(symd)
    for nth in range(100):
        module = Module.named(f"part{nth}.dll")
        server.publish(module.store_path, pdb_of(module, "work").to_bytes())
        base = game.process.load(module, 0x1_0000_0000 + (nth << 28), Phase.OPENING_RUNDOWN)
        game.main.sample(base + 0x1010)
    path = f"S:\\builds;srv*S:\\symbols*{share.folder}/more*{server.url}"
    stacks = symd.folded(game.trace.write(tmp_path / "game.etl"), "--symbol-path", path)

    assert stacks == {f"game.exe (100);part{nth}.dll!work": 1 for nth in range(100)}
    assert share.blocked_calls == 1


def test_a_mount_is_named_while_dead_and_used_once_back(symd: Program) -> None:
    share = dead_share(symd)
    PDB.write(share.folder / "game.pdb")
    symd.env["_NT_SYMBOL_PATH"] = share.folder
    answer, warnings = ask(symd, GAME)
    assert answer == "unreachable"
    assert f"{share.folder}: its file system does not answer" in warnings

    share.recover()
    wait_until(lambda: ask(symd, GAME)[0] == "main")


def test_a_store_that_takes_no_writes_holds_nothing_up(symd: Program, server: SymbolServer) -> None:
    share = dead_share(symd, only_for_writes=True)
    server.publish(GAME.store_path, PDB.to_bytes())
    assert ask(symd, GAME, "--symbol-path", f"srv*share*local*{server.url}") == ("main", "")
    wait_until((symd.cwd / "local" / GAME.store_path).exists)
    assert share.blocked_calls == 1

    share.recover()
    copy = share.folder / GAME.store_path
    wait_until(copy.exists)
    assert copy.read_bytes() == PDB.to_bytes()
    assert list(copy.parent.iterdir()) == [copy]


@pytest.mark.parametrize(
    "place",
    [
        "share",
        "share/game.pdb",
        "share/index2.txt",
        f"share/{GAME.store_path}",
        f"share/game.pdb/{GAME.debug_id}/file.ptr",
    ],
)
def test_a_pipe_is_passed_over(
    symd: Program, server: SymbolServer, tmp_path: Path, place: str
) -> None:
    (tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
    os.mkfifo(tmp_path / place)
    server.publish(GAME.store_path, PDB.to_bytes())

    assert ask(symd, GAME, "--symbol-path", f"share;srv*share*{server.url}")[0] == "main"
    assert (tmp_path / place).is_fifo()
