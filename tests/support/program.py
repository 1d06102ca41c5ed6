"""Runs the program under test, apart from the user's own cache, daemon and settings."""

import json
import os
import subprocess
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
TIMEOUT = 120.0  # Seconds. Far more than any command needs, even under a sanitizer.

Argument = str | int | Path
Environment = Mapping[str, Argument]


def program_path() -> Path:
    return Path(os.environ.get("SYMD_PROGRAM") or ROOT / "build/bin/symd").resolve()


def parse_folded(text: str) -> Counter[str]:
    """Maps each stack of folded output, as written, to its count."""
    stacks: Counter[str] = Counter()
    for line in text.split("\n"):
        if line and not line.startswith("#"):
            stack, _, count = line.rpartition(" ")
            stacks[stack] += int(count)
    return stacks


@dataclass(frozen=True)
class Result:
    """A finished command. Output that is not UTF-8 fails the test that reads it as text."""

    returncode: int
    stdout_bytes: bytes
    stderr_bytes: bytes

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode()

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode()

    def json(self) -> Any:
        return json.loads(self.stdout)

    def folded(self) -> Counter[str]:
        return parse_folded(self.stdout)


class Program:
    """symd with a home, a cache and a daemon of its own, all under `folder`.

    Commands run in `cwd` and see only `env`, so no proxy or symbol path leaks in. A test may add
    to `env`, or pass `env=` to one command.
    """

    def __init__(self, folder: Path, cwd: Path) -> None:
        self.path = program_path()
        self.cwd = cwd
        self.cache_dir = folder / "cache"
        self._reports = folder / "sanitizer"
        self._started: list[subprocess.Popen[bytes]] = []
        self._cache_dirs: set[str] = set()
        home = folder / "home"
        for needed in (home, self._reports):
            needed.mkdir(parents=True, exist_ok=True)
        log = f"log_path={self._reports}/report"
        self.env: dict[str, Argument] = {
            "PATH": os.defpath,
            "HOME": home,
            "LANG": "C.UTF-8",
            "SYMD_CACHE_DIR": self.cache_dir,
            "ASAN_OPTIONS": log,
            "TSAN_OPTIONS": log,
            "UBSAN_OPTIONS": f"{log}:print_stacktrace=1",
        }

    def environment(self, extra: Environment | None = None) -> dict[str, str]:
        return {name: str(value) for name, value in {**self.env, **(extra or {})}.items()}

    def start(
        self, *args: Argument, env: Environment | None = None, **options: Any
    ) -> subprocess.Popen[bytes]:
        """Starts a command in the background, with its output in pipes. `options` go to Popen."""
        environment = self.environment(env)
        self._cache_dirs.add(environment.get("SYMD_CACHE_DIR", ""))
        defaults: dict[str, Any] = {
            "cwd": self.cwd,
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        }
        process: subprocess.Popen[bytes] = subprocess.Popen(
            [self.path, *map(str, args)], env=environment, **(defaults | options)
        )
        self._started.append(process)
        return process

    @staticmethod
    def finish(
        process: subprocess.Popen[bytes], stdin: bytes | None = None, timeout: float = TIMEOUT
    ) -> Result:
        """Waits for a command from `start`, and for its pipes to close."""
        stdout, stderr = process.communicate(stdin, timeout)
        return Result(process.returncode, stdout or b"", stderr or b"")

    def run(
        self,
        *args: Argument,
        env: Environment | None = None,
        stdin: str | bytes | None = None,
        check: bool = True,
        timeout: float = TIMEOUT,
        **options: Any,
    ) -> Result:
        """Runs a command to its end. With `check`, it must exit with status 0."""
        if stdin is not None:
            options["stdin"] = subprocess.PIPE
        process = self.start(*args, env=env, **options)
        result = self.finish(process, stdin.encode() if isinstance(stdin, str) else stdin, timeout)
        if check and result.returncode != 0:
            said = result.stderr_bytes.decode(errors="replace")
            raise AssertionError(f"symd {args} exited with {result.returncode}:\n{said}")
        return result

    def folded(self, *args: Argument, env: Environment | None = None) -> Counter[str]:
        """The stacks of `symd translate --format folded ARGS`."""
        return self.run("translate", "--format", "folded", *args, env=env).folded()

    def json(self, *args: Argument, env: Environment | None = None) -> Any:
        """The report of `symd translate --format json ARGS`."""
        return self.run("translate", "--format", "json", *args, env=env).json()

    def close(self) -> None:
        """Ends the commands still running, then the daemon of each SYMD_CACHE_DIR used."""
        for process in self._started:
            with process:
                process.kill()
        for cache_dir in list(self._cache_dirs):
            self.run("stop", env={"SYMD_CACHE_DIR": cache_dir}, check=False)

    def sanitizer_reports(self) -> list[str]:
        """What sanitizers wrote in any process, the daemon and its workers included."""
        return [path.read_text(errors="replace") for path in sorted(self._reports.iterdir())]
