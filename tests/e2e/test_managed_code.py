"""Code that was compiled as the program ran, and precompiled .NET images."""

import random
import re
import zipfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from support.etl import Module, managed
from support.etl.headers import ManifestEvent, classic_record
from support.etl.identity import identity_events
from support.etl.managed import Method, Moment, assembly
from support.game import GAME, Game, pdb_of
from support.pdb_writer import Pdb, Section
from support.program import Program

ROOT = "game.exe (100);"
WORLD = ROOT + "App.dll!App.World."
UNKNOWN = ROOT + "[unknown]"
HEAP = 0x1000_0000


@pytest.fixture
def app(game: Game) -> Game:
    assembly(game.process, "load", "App.dll")
    return game


def folded(symd: Program, game: Game) -> Counter[str]:
    return symd.folded(game.trace.write(symd.cwd / "game.etl"))


@pytest.mark.parametrize("pointer_size", [4, 8])
@pytest.mark.parametrize("version", [0, 1, 2])
def test_a_method_lasts_from_load_to_unload(
    symd: Program, app: Game, version: int, pointer_size: int
) -> None:
    method = Method(app.process, "Step", HEAP)
    app.main.sample(HEAP)
    method.log("load", version=version, pointer_size=pointer_size)
    app.main.sample(HEAP, count=2)
    app.main.sample(HEAP + 0x100, count=4)
    app.main.sample(HEAP + 0x100, HEAP + 0xFF, count=8)  # A call is the last thing in it.
    method.log("unload", version=version, pointer_size=pointer_size)
    app.main.sample(HEAP, count=16)

    assert folded(symd, app) == {
        UNKNOWN: 21,
        WORLD + "Step": 2,
        WORLD + "Step;App.dll!App.World.Step": 8,
    }


@pytest.mark.parametrize("moment", ["opening", "closing", "unload"])
def test_a_method_without_a_load_was_there_since_its_range_was_free(
    symd: Program, game: Game, moment: Moment
) -> None:
    old = Method(game.process, "Old", HEAP, size=0x20).log("load")
    game.main.sample(HEAP)
    game.main.sample(HEAP + 0x80, count=2)
    old.log("unload")
    game.main.sample(HEAP + 0x80, count=4)
    Method(game.process, "New", HEAP).log(moment)
    assembly(game.process, moment, "App.dll")

    assert folded(symd, game) == {WORLD + "Old": 1, UNKNOWN: 2, WORLD + "New": 4}


def test_neither_method_is_named_if_the_change_was_lost(symd: Program, app: Game) -> None:
    Method(app.process, "Old", HEAP).log("load")
    app.main.sample(HEAP)
    Method(app.process, "New", HEAP).log("closing")

    assert folded(symd, app) == {UNKNOWN: 1}


def test_memory_that_is_reused_at_random(symd: Program, app: Game) -> None:
    rng = random.Random(1)
    alive: list[Method] = []
    expected: Counter[str] = Counter()

    def label(address: int) -> str:
        names = [method.name for method in alive if 0 <= address - method.start < method.size]
        return f"App.dll!App.World.{names[0]}" if names else "[unknown]"

    for turn in range(600):
        new = Method(app.process, f"M{turn}", HEAP + rng.randrange(64) * 16, rng.randrange(1, 200))
        new.log("load")
        end = new.start + new.size
        alive = [old for old in alive if old.start >= end or old.start + old.size <= new.start]
        alive.append(new)
        if turn % 3 == 0:
            alive.pop(rng.randrange(len(alive))).log("unload")
        for _ in range(5):
            caller, callee = (HEAP + rng.randrange(8) * 128 for _ in range(2))
            app.main.sample(caller, callee)
            expected[f"{ROOT}{label(caller - 1)};{label(callee)}"] += 1

    assert folded(symd, app) == expected


def test_each_process_has_its_own_methods(symd: Program, app: Game) -> None:
    Method(app.process, "Step", HEAP).log("load")
    app.main.sample(HEAP)
    app.trace.process(200, "other.exe").thread(9).sample(HEAP)
    app.process.exit()
    app.trace.process(100, "next.exe").thread(7).sample(HEAP)

    assert folded(symd, app) == {
        WORLD + "Step": 1,
        "other.exe (200);[unknown]": 1,
        "next.exe (100);[unknown]": 1,
    }


def test_an_assemblys_id_is_reused(symd: Program, app: Game) -> None:
    for name in "First.dll", "Second.dll":
        assembly(app.process, "load", name, module=2)
        method = Method(app.process, "Run", HEAP, module=2).log("load")
        app.main.sample(HEAP)
        method.log("unload")
        assembly(app.process, "unload", name, module=2)

    assert folded(symd, app) == {
        ROOT + "First.dll!App.World.Run": 1,
        ROOT + "Second.dll!App.World.Run": 1,
    }


def test_tiers_stubs_helpers_and_events_without_names(symd: Program, app: Game) -> None:
    step = Method(app.process, "Step", HEAP).log("load")
    replace(step, start=HEAP + 0x100).log("load", version=2)
    stub = replace(step, name="IL_STUB_PInvoke", type="dynamicClass", flags=managed.DYNAMIC)
    replace(stub, start=HEAP + 0x200).log("load")
    Method(app.process, "@NewObject", HEAP + 0x300, 8, "NULL", 0, managed.HELPER).log("opening")
    replace(step, start=HEAP + 0x400).log("load", verbose=False)
    late = replace(step, name="Late", start=HEAP + 0x500).log("load", verbose=False)
    for place in range(6):
        app.main.sample(HEAP + place * 0x100)
    late.log("closing")

    assert folded(symd, app) == {
        WORLD + "Step": 2,
        ROOT + "App.dll!dynamicClass.IL_STUB_PInvoke": 1,
        ROOT + "[jit]!@NewObject": 1,
        ROOT + "App.dll![token 0x06000012]": 1,
        WORLD + "Late": 1,
    }


@pytest.mark.parametrize("pointer_size", [4, 8])
def test_script_functions(symd: Program, game: Game, pointer_size: int) -> None:
    managed.script(game.process, 3, "https://example.test/js/app.js?key=a/b", pointer_size)
    managed.script_function(game.process, 3, "render", HEAP, pointer_size)
    managed.script_function(game.process, 4, "", HEAP + 0x100, pointer_size)
    game.main.sample(HEAP + 0x110, HEAP)

    assert folded(symd, game) == {ROOT + "[jit]![anonymous];app.js!render": 1}


def test_events_that_cannot_be_read_are_counted(symd: Program, app: Game) -> None:
    Method(app.process, "Step", HEAP).log("load", version=3)
    managed.log(app.process, ManifestEvent(managed.RUNTIME, 143, 1, bytes(30)))
    app.main.sample(HEAP)

    assert folded(symd, app) == {UNKNOWN: 1}
    facts = symd.json("game.etl")["trace"]
    assert (facts["unknown_events"], facts["damaged_events"]) == (1, 1)


def test_fold_gives_what_translate_gives(symd: Program, game: Game, tmp_path: Path) -> None:
    pdb_of(GAME, "main", "next").write(tmp_path / "game.pdb")
    assembly(game.process, "load", "game.exe")  # It is an image's name too.
    Method(game.process, "Step!+0x10 ", HEAP).log("load")
    stack = game.exe + 0x1100, HEAP + 1
    game.main.sample(*stack)
    game.main.sample(*stack, game.driver + 0x1000, count=2)
    assembly(game.process, "load", "Hi!.dll", module=2)
    inner = Method(game.process, "Run", HEAP + 0x100, module=2).log("load")
    game.main.sample(*stack, inner.start + 1, game.driver + 0x1000, count=4, dpc=True)
    path = ROOT + "game.exe!main;game.exe!App.World.Step!+0x10"
    expected = {path: 1, path + ";gpu.sys!?": 2, ROOT + "[dpc];gpu.sys!?": 4}
    assert folded(symd, game) == expected

    addresses = symd.run("translate", "--addresses", "game.etl").stdout
    assert "game.exe+0x1100;game.exe!App.World.Step" in addresses
    assert symd.run("fold", "--symbol-path", tmp_path, stdin=addresses).folded() == expected


def test_json_counts_by_process(symd: Program, app: Game) -> None:
    assert symd.json(app.trace.write(symd.cwd / "game.etl"))["managed"] is None
    step = Method(app.process, "Step", HEAP).log("load")
    Method(app.process, "Idle", HEAP + 0x100).log("load")
    app.main.sample(HEAP)
    app.main.sample(HEAP + 1, app.exe + 1, count=2)
    app.main.sample(HEAP + 1, app.driver + 1, count=4, dpc=True)
    app.main.sample(HEAP + 0x900, count=8)
    step.log("closing")
    path = app.trace.write(symd.cwd / "game.etl")

    counts = {"methods": 2, "samples": 3, "self_samples": 1, "unnamed_samples": 8}
    assert symd.json(path)["managed"] == [
        {"pid": 100, "process": "game.exe", "rundown": True, **counts}
    ]
    assert symd.json(path, "--process", "0")["managed"] == []


@pytest.mark.parametrize("runtime", ["clr.dll", "coreclr.dll", "v8.dll"])
@pytest.mark.parametrize("has_rundown", [False, True])
def test_the_report_says_how_to_record_a_missing_rundown(
    symd: Program, app: Game, runtime: str, has_rundown: bool
) -> None:
    app.process.load(Module.named(runtime), 0x2000_0000)
    app.main.sample(HEAP)
    if has_rundown:
        Method(app.process, "Other", HEAP + 0x100).log("closing")

    text = " ".join(symd.run("translate", app.trace.write(symd.cwd / "game.etl")).stdout.split())
    assert ("wpr -start CPU -start DotNET" in text) == ("clr" in runtime and not has_rundown)


def precompiled_pdb(module: Module, symbol: str) -> bytes:
    assert module.guid
    sections = [Section(".data", 0x1000, 0x1200), Section(".text", 0x3000, 0x400)]
    pdb = Pdb(module.guid, module.age, machine=0, sections=sections, has_section_headers=False)
    return pdb.add_public(symbol, 0x3010).to_bytes()


@pytest.mark.parametrize("is_zipped", [False, True])
@pytest.mark.parametrize(
    ("image", "symbol"),
    [
        ("App.ni.dll", "App.World.Step(Int32)$##6000012"),
        ("App.dll", "int32 App.World::Step(int32)$##6000012"),
    ],
)
def test_a_precompiled_image_is_named_by_the_pdb_that_perfview_made(
    symd: Program, game: Game, tmp_path: Path, image: str, symbol: str, is_zipped: bool
) -> None:
    native = replace(Module.named("App.ni.dll"), name=image)
    of_assembly = identity_events(Module.named("App.dll"), 100, HEAP, 8)[1]._replace(type=37)
    game.trace.add(classic_record(of_assembly, game.trace.origin(100, 8)))
    game.main.sample(game.process.load(native, HEAP) + 0x3020)
    path, pdb = game.trace.write(tmp_path / "game.etl"), precompiled_pdb(native, symbol)
    if is_zipped:
        with zipfile.ZipFile(path := tmp_path / "game.etl.zip", "w") as archive:
            archive.writestr("game.etl", game.trace.to_bytes())
            archive.writestr("symbols\\" + native.store_path.replace("/", "\\"), pdb)
    else:
        stored = tmp_path / "game.etl.NGENPDB" / native.store_path
        stored.parent.mkdir(parents=True)
        stored.write_bytes(pdb)

    assert symd.folded(path) == {f"{ROOT}{image}!App.World.Step": 1}


def test_an_assemblys_pdb_never_names_its_precompiled_image(symd: Program, game: Game) -> None:
    mixed = Module.named("Data.dll")
    pdb_of(mixed, "native_part").write(symd.cwd / "Data.pdb")
    game.main.sample(game.process.load(mixed, HEAP) + 0x1010)
    game.main.sample(game.process.load(replace(mixed, name="Data.ni.dll"), 2 * HEAP) + 0x1010)

    assert folded(symd, game) == {ROOT + "Data.dll!native_part": 1, ROOT + "Data.ni.dll!?": 1}
    text = symd.run("translate", "game.etl").stdout
    assert "even in a merged trace" in text
    assert "xperf -merge" not in text


def test_a_real_trace_agrees_with_perfview(symd: Program, corpus: Path) -> None:
    path = corpus / "traces/net.4.5.2.x64.etl.zip"
    baseline = (corpus / "traces/net.4.5.2.x64.baseline.txt").read_text()
    (unloads,) = re.findall(r"COUNT \S+DotNETRuntime/Method/UnloadVerbose:(\d+)", baseline)

    # The program starts and ends within the trace, so it unloads each of its methods.
    program = symd.json(path)["managed"][0]
    assert (program["process"], program["methods"]) == ("Test.x64.exe", int(unloads))
    assert program["self_samples"] > 40 * program["unnamed_samples"]
    stacks = symd.folded(path)
    call = "Test.x64.exe!Test.Program.Main;mscorlib.dll!System.DateTime.get_Now"
    assert sum(count for stack, count in stacks.items() if call in stack) > 4000
    addresses = symd.run("translate", "--addresses", path).stdout
    assert symd.run("fold", stdin=addresses).folded() == stacks


@pytest.mark.parametrize("name", ["diaghub.zip", "TraceLoggingTester.etl.zip"])
def test_real_traces_of_dotnet_core_without_samples(symd: Program, corpus: Path, name: str) -> None:
    report = symd.json(corpus / "traces" / name)

    assert report["trace"]["unknown_events"] == 0
    assert sum(process["methods"] for process in report["managed"]) > 5000
    assert {process["samples"] for process in report["managed"]} == {None}
