"""The demo, whose PDBs come from a real compiler and linker."""

import subprocess
import sys
from pathlib import Path

from support.program import ROOT, TIMEOUT, Program

SLOW_STACK = [
    "game.exe!main",
    "game.exe!game::run_frame",
    "physics.dll!physics::World::step",
    "physics.dll!physics::World::find_contacts",
]


def test_the_demo_names_the_hitch_and_its_cause(symd: Program, tmp_path: Path) -> None:
    env = symd.environment({"PYTHONPATH": ROOT / "tests"})
    command = [sys.executable, ROOT / "demo/main.py", symd.path, "demo"]

    done = subprocess.run(
        command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=TIMEOUT
    )

    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("This trace is generated")
    assert "a busy render thread" in " ".join(done.stdout.split())
    assert "physics::World::find_contacts" in done.stdout
    assert not list(tmp_path.glob("demo/cache*"))

    stacks = symd.folded("--symbol-path", "demo/symbols", "demo/sample.etl")
    assert stacks.most_common(1)[0][0].split(";") == ["game.exe (4242)", *SLOW_STACK]
    frames = {frame for stack in stacks for frame in stack.split(";")}
    assert {frame for frame in frames if frame.endswith("?")} == {"display.sys!?"}

    report = symd.json("--symbol-path", "demo/symbols", "demo/sample.etl")
    (hitch,) = report["gpu"]["hitches"]
    assert (hitch["cause"], hitch["stack"]) == ("render_thread", SLOW_STACK)
    assert 1480 < hitch["time_ms"] < 1520
    assert 75 < hitch["length_ms"] - hitch["usual_ms"] < 85
    assert [finding["kind"] for finding in report["findings"]] == ["frames_render_thread"]
    assert [round(display["hz"]) for display in report["gpu"]["vsync"]] == [60]
