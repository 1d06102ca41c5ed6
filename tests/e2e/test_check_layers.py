"""scripts/check-layers, on a made-up tree."""

import shutil
import subprocess
from pathlib import Path

import pytest

from support.program import ROOT, TIMEOUT

SOUND_TREE = {
    "base/CMakeLists.txt": "symd_layer(base SOURCES a.c)",
    "index/CMakeLists.txt": "symd_layer(index\n  USES base\n  LIBRARIES other)",
    "pdb/CMakeLists.txt": "symd_layer(pdb USES index)",
    "pdb/a.c": '#include "base/a.h"\n#include "index/a.h"\n#include "pdb/a.h"\n',
}


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({}, ""),
        ({"index/deep/a.h": '\n#include "pdb/a.h"'}, "index/deep/a.h:2: index does not use pdb\n"),
        (
            {"index/CMakeLists.txt": "symd_layer(index USES base pdb)"},
            "index/CMakeLists.txt: index may not use pdb\n",
        ),
    ],
    ids=["sound", "include points up", "cycle"],
)
def test_check_layers(tmp_path: Path, changes: dict[str, str], complaint: str) -> None:
    for name, text in (SOUND_TREE | changes).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "scripts").mkdir()
    script = shutil.copy(ROOT / "scripts/check-layers", tmp_path / "scripts")

    done = subprocess.run([script], capture_output=True, text=True, timeout=TIMEOUT)

    assert (done.returncode != 0, done.stderr) == (bool(complaint), complaint)
