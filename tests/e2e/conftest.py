"""Fixtures that every end-to-end test may use."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from support.program import Program


@pytest.fixture
def symd(tmp_path: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Program]:
    """The program, run in `tmp_path` with an empty cache that is kept elsewhere."""
    program = Program(tmp_path_factory.mktemp("symd"), cwd=tmp_path)
    yield program
    program.close()
    if reports := program.sanitizer_reports():
        pytest.fail("\n".join(reports), pytrace=False)


@pytest.fixture(scope="session")
def corpus() -> Path:
    """The folder of real traces and PDBs."""
    folder = os.environ.get("SYMD_CORPUS")
    if not folder:
        pytest.skip("SYMD_CORPUS does not name a corpus of real files")
    return Path(folder).resolve(strict=True)
