"""Fixtures that every end-to-end test may use."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from support.etl import Trace
from support.game import Game, Stacks
from support.program import Argument, Program
from support.symbol_server import Certificate, SymbolServer


@pytest.fixture
def symd(tmp_path: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Program]:
    """The program, run in `tmp_path` with an empty cache that is kept elsewhere."""
    program = Program(tmp_path_factory.mktemp("symd"), cwd=tmp_path)
    yield program
    program.close()
    if reports := program.sanitizer_reports():
        pytest.fail("\n".join(reports), pytrace=False)


@pytest.fixture
def server(symd: Program) -> Iterator[SymbolServer]:
    """An empty symbol server, which is the whole of the symbol path."""
    with SymbolServer() as running:
        symd.env["_NT_SYMBOL_PATH"] = f"srv*{running.url}"
        yield running


@pytest.fixture(scope="session")
def certificate(tmp_path_factory: pytest.TempPathFactory) -> Certificate:
    return Certificate.create(tmp_path_factory.mktemp("tls"))


@pytest.fixture(params=["http", "https"])
def upstream(
    symd: Program, certificate: Certificate, request: pytest.FixtureRequest
) -> Iterator[SymbolServer]:
    """The same as `server`, once plain and once over TLS."""
    with SymbolServer(certificate if request.param == "https" else None) as running:
        symd.env |= running.environment()
        yield running


@pytest.fixture(scope="session")
def corpus() -> Path:
    """The folder of real traces and PDBs."""
    folder = os.environ.get("SYMD_CORPUS")
    if not folder:
        pytest.skip("SYMD_CORPUS does not name a corpus of real files")
    return Path(folder).resolve(strict=True)


@pytest.fixture
def game() -> Game:
    return Game()


@pytest.fixture
def stacks(symd: Program, tmp_path: Path) -> Stacks:
    """Translates a generated trace to folded stacks of `module+0xoffset` frames."""

    def translate(trace: Trace, *options: Argument) -> dict[str, int]:
        return dict(symd.folded("--addresses", trace.write(tmp_path / "trace.etl"), *options))

    return translate
