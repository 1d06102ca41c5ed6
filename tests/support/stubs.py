"""Libraries that replace functions of the C library through LD_PRELOAD."""

import subprocess
from pathlib import Path

from support.program import TIMEOUT


def compile_stub(folder: Path, source: str) -> Path:
    library = folder / "stub.so"
    command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", str(library)]
    subprocess.run(command, input=source.encode(), check=True, timeout=TIMEOUT)
    return library
