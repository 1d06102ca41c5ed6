"""Traces with events missing or out of the usual order must lose names, never get wrong ones."""

from pathlib import Path

import pytest

from support.etl import Clock, Module, Phase, Session, Trace, log
from support.game import GAME, Game, Stacks, pdb_of
from support.program import Program

OLD, NEW = Module.named("plugin.dll"), Module.named("plugin.dll", build=2)
BASE = 0x1000_0000
ROOT = "game.exe (100);"


@pytest.fixture
def store(symd: Program, tmp_path: Path) -> Path:
    folder = tmp_path / "store"
    for module, function in [(OLD, "old"), (NEW, "new")]:
        (folder / module.store_path).parent.mkdir(parents=True)
        pdb_of(module, function).write(folder / module.store_path)
    symd.env["_NT_SYMBOL_PATH"] = folder
    return folder


def test_two_captures_of_one_process_keep_their_own_builds(symd, store, tmp_path):
    paths = []
    for minute, module in [(10, OLD), (15, NEW)]:
        game = Game(Session(uptime_ms=minute * 60_000))
        plugin = game.process.load(module, BASE, Phase.OPENING_RUNDOWN)
        game.main.sample(plugin + 0x1010, count=minute)
        game.trace.rundown()
        paths.append(game.trace.write(tmp_path / f"{minute}.etl"))

    assert symd.folded(*paths) == {ROOT + "plugin.dll!old": 10, ROOT + "plugin.dll!new": 15}


def test_a_reload_whose_events_were_lost_names_neither_build(symd, store, game, tmp_path):
    plugin = game.process.load(OLD, BASE, Phase.OPENING_RUNDOWN)
    game.main.sample(plugin + 0x1010, count=10)
    game.process.images.clear()
    game.main.sample(game.process.load(NEW, BASE, None) + 0x1010, count=20)
    game.trace.rundown()

    assert symd.folded(game.trace.write(tmp_path / "game.etl")) == {ROOT + "plugin.dll!?": 30}


def test_samples_that_outlived_a_wrapped_log_are_not_named_from_its_end(symd, store, tmp_path):
    game = Game(Session(circular=True))
    plugin = game.process.load(OLD, BASE, Phase.OPENING_RUNDOWN)
    game.main.sample(plugin + 0x1010, count=40, cpu=1)
    plugin.unload()
    game.main.sample(game.process.load(NEW, BASE) + 0x1010, count=3000, cpu=0)
    game.trace.rundown()
    header, *buffers = game.trace.buffers()
    path = tmp_path / "ring.etl"
    path.write_bytes(b"".join([header, *log.wrap_around(buffers, 8)]))

    stacks = symd.folded(path)

    assert stacks.keys() == {ROOT + "[unknown]", ROOT + "plugin.dll!new"}
    assert stacks[ROOT + "[unknown]"] == 40
    assert symd.json(path)["trace"]["overwritten_buffers"] == len(buffers) - 8


def test_a_tid_whose_end_and_start_were_lost_follows_its_stacks(game: Game, stacks: Stacks):
    tool = game.trace.process(200, "tool.exe")
    program = tool.load(Module.named("tool.exe"), 0x40_0000)
    game.main.sample(game.exe + 1, count=30)
    game.process.threads.clear()
    tool.thread(7, None).sample(program + 2, count=70)

    assert stacks(game.trace) == {ROOT + "game.exe+0x1": 30, "tool.exe (200);tool.exe+0x2": 70}


def test_samples_of_one_coarse_tick_keep_their_own_stacks(stacks: Stacks):
    game = Game(Session(clock=Clock.SYSTEM_TIME))
    for number in range(600):
        kind, tick, cpu = number % 3 + 1, 10 + 15.625 * (number // 16), number // 5 % 2
        game.trace.at(tick)
        sample = game.main.bare_sample(game.exe + 0x100 * kind, cpu=cpu)
        game.trace.at(tick)
        game.main.stack(sample, game.exe + 0x1000 * kind, game.exe + 0x100 * kind, cpu=cpu)

    assert stacks(game.trace) == {
        f"{ROOT}game.exe+0x{kind}000;game.exe+0x{kind}00": 200 for kind in (1, 2, 3)
    }


def test_time_starts_at_an_event_that_is_older_than_the_header(stacks: Stacks):
    trace = Trace()
    process = trace.process(100, "game.exe", None)
    program, thread = process.load(GAME, 0x40_0000, None), process.thread(7, None)
    trace.at(-5000)
    thread.sample(program + 1, count=4000)
    trace.rundown()

    assert stacks(trace, "--to", "2s") == {ROOT + "game.exe+0x1": 2000}


@pytest.mark.parametrize("flag", [0x02, 0x04])
def test_a_loss_that_was_not_counted_is_not_zero(symd, game, tmp_path, flag):
    game.play()
    buffers = [bytearray(buffer) for buffer in game.trace.buffers()]
    buffers[1][52] |= flag
    (tmp_path / "game.etl").write_bytes(b"".join(buffers))

    assert symd.json("game.etl")["trace"]["events_lost"] is None


@pytest.mark.parametrize(("later_samples", "interval"), [(0, 0.125), (1, None)])
def test_an_interval_counts_once_a_sample_follows(symd, game, tmp_path, later_samples, interval):
    for milliseconds, count in [(0.125, 5), (1, later_samples)]:
        game.trace.log(game.trace.kernel.sample_interval(milliseconds))
        game.main.sample(game.exe + 1, count=count)

    assert symd.json(game.trace.write(tmp_path / "game.etl"))["cpu"]["interval_ms"] == interval


def test_a_name_in_an_unknown_code_page_is_taken_from_the_image(symd, tmp_path):
    trace = Trace()
    process = trace.process(100, "spXel.exe")
    process.thread(7).sample(process.load(Module.named("späel.exe"), 0x40_0000) + 1)
    (tmp_path / "game.etl").write_bytes(trace.to_bytes().replace(b"spXel", b"sp\xe4el"))

    assert symd.folded("game.etl", "--process", "späel") == {"späel.exe (100);späel.exe!?": 1}


@pytest.mark.parametrize("folder", ["symbols", "game.NGENPDB", "game.etl.NGENPDB"])
def test_a_lower_case_store_beside_the_trace_is_found(symd, game, tmp_path, folder):
    path = tmp_path / folder / GAME.store_path.lower()
    path.parent.mkdir(parents=True)
    pdb_of(GAME, "main").write(path)
    game.main.sample(game.exe + 0x1010)

    assert symd.folded(game.trace.write(tmp_path / "game.etl")) == {ROOT + "game.exe!main": 1}
