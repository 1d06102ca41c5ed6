"""Starts, finds and questions the daemon of a `Program`."""

import fcntl
import os
import struct
import time
from collections.abc import Callable
from pathlib import Path

from support.etl import Module
from support.program import Argument, Environment, Program

FLOCK = struct.Struct("hhqqi4x")


def wait_until(holds: Callable[[], object], timeout: float = 30) -> None:
    deadline = time.monotonic() + timeout
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(f"still not so after {timeout} s")
        time.sleep(0.01)


def daemon_folder(symd: Program) -> Path:
    return symd.cache_dir / f"daemon-{os.geteuid()}"


def daemon_pid(symd: Program) -> int:
    """The process that holds the lock in the program's own cache. There must be one."""
    with (daemon_folder(symd) / "lock").open("rb") as lock:
        answer = fcntl.fcntl(lock, fcntl.F_GETLK, FLOCK.pack(fcntl.F_WRLCK, 0, 0, 1, 0))
    kind, _, _, _, pid = FLOCK.unpack(answer)
    assert kind != fcntl.F_UNLCK, "no daemon is running"
    assert pid > 0
    return int(pid)


def has_ended(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return True


def serve(symd: Program, *options: Argument, config: str = "") -> str:
    """Runs `symd serve` until the test ends. Returns the last word of its greeting: its URL."""
    if config:
        (symd.cwd / "symd.conf").write_text(config)
        options = (*options, "--config", "symd.conf")
    process = symd.start("serve", *options)
    assert process.stderr
    said = ""
    for line in process.stderr:
        said += line.decode()
        if "listening" in said:
            return said.split()[-1]
    raise AssertionError(f"symd serve ended:\n{said}")


def name_and_id(module: Module) -> str:
    return f"{module.pdb_name}/{module.debug_id}"


def ask(
    symd: Program, module: Module, *options: Argument, env: Environment | None = None
) -> tuple[str, str]:
    """The function at 0x1000, or the reason that there is none; and the warnings."""
    result = symd.run("resolve", "-f", "json", *options, name_and_id(module), "1000", env=env)
    answer = result.json()
    return answer["frames"][0]["function"] if answer["frames"] else answer["quality"], result.stderr
