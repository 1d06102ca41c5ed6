"""Ids and addresses mean what they meant when the sample was taken."""

from dataclasses import replace
from pathlib import Path

from support.etl import Module, Phase, Session, Trace, log
from support.game import GAME, KERNEL, NTDLL, Game, Stacks
from support.program import Program

BASE = 0x1000_0000


def test_a_reused_pid_and_tid_belong_to_each_process_in_turn(
    symd: Program, stacks: Stacks, tmp_path: Path
) -> None:
    trace = Trace()
    for name, count in [("a.exe", 30), ("b.exe", 70)]:
        process = trace.process(100, name)
        exe = process.load(Module.named(name), BASE)
        process.thread(7).sample(exe + 0x10, count=count)
        process.exit()

    assert stacks(trace) == {"a.exe (100);a.exe+0x10": 30, "b.exe (100);b.exe+0x10": 70}
    processes = symd.json(trace.write(tmp_path / "reuse.etl"))["cpu"]["processes"]
    assert [(row["pid"], row["name"], row["samples"]) for row in processes] == [
        (100, "b.exe", 70),
        (100, "a.exe", 30),
    ]


def test_a_tid_may_move_to_another_process(game: Game, stacks: Stacks) -> None:
    tool = game.trace.process(200, "tool.exe")
    tool_exe = tool.load(Module.named("tool.exe"), game.exe.base)
    game.main.sample(game.exe + 0x10, count=2)
    game.main.exit()
    tool.thread(7).sample(tool_exe + 0x10, count=3)

    assert stacks(game.trace) == {
        "game.exe (100);game.exe+0x10": 2,
        "tool.exe (200);tool.exe+0x10": 3,
    }


def test_a_new_process_does_not_inherit_the_images_of_its_pid(game: Game, stacks: Stacks) -> None:
    game.process.log(Phase.END)  # The unloads were lost.
    game.trace.process(100, "next.exe").thread(8).sample(game.exe + 0x10)

    assert stacks(game.trace) == {"next.exe (100);0x400010": 1}


def test_a_thread_with_no_start_takes_its_pid_from_its_stack(game: Game, stacks: Stacks) -> None:
    game.process.thread(8, phase=None).sample(game.exe + 0x10, count=2)

    assert stacks(game.trace) == {"game.exe (100);game.exe+0x10": 2}


def test_a_sample_of_an_unknown_thread_is_not_taken_for_idle(game: Game, stacks: Stacks) -> None:
    game.process.thread(8, phase=None).bare_sample(game.kernel + 0x10)

    ((stack, count),) = stacks(game.trace).items()
    assert count == 1
    assert stack.endswith(";[no stack];ntoskrnl.exe+0x10")
    assert not stack.startswith(("Idle", "game.exe"))


def test_a_thread_is_still_sampled_just_after_its_end(game: Game, stacks: Stacks) -> None:
    game.main.exit()
    game.main.bare_sample(game.kernel + 0x10)

    assert stacks(game.trace) == {"game.exe (100);[no stack];ntoskrnl.exe+0x10": 1}


def test_an_address_belongs_to_each_image_in_turn(game: Game, stacks: Stacks) -> None:
    for name, count in [("first.dll", 2), ("second.dll", 3)]:
        image = game.process.load(Module.named(name), BASE)
        game.main.sample(image + 0x10, count=count)
        image.unload()
    game.trace.wait(5000)
    game.main.sample(BASE + 0x10)

    assert stacks(game.trace) == {
        "game.exe (100);first.dll+0x10": 2,
        "game.exe (100);second.dll+0x10": 3,
        "game.exe (100);0x10000010": 1,
    }


def test_an_image_does_not_own_its_addresses_before_it_loads(game: Game, stacks: Stacks) -> None:
    game.main.sample(BASE + 0x10)
    game.trace.wait(5000)
    game.process.load(Module.named("late.dll"), BASE)
    game.trace.rundown()

    assert stacks(game.trace) == {"game.exe (100);0x10000010": 1}


def test_a_key_defined_after_an_unload_uses_the_images_of_its_use(
    game: Game, stacks: Stacks
) -> None:
    for name in ["first.dll", "second.dll"]:
        image = game.process.load(Module.named(name), BASE)
        game.main.stack_key(game.main.bare_sample(image + 0x10), 0xA0, user=True)
        image.unload()
    game.trace.define_key(0xA0, game.exe + 0x20, BASE + 0x10)

    assert stacks(game.trace) == {
        "game.exe (100);game.exe+0x20;first.dll+0x10": 1,
        "game.exe (100);game.exe+0x20;second.dll+0x10": 1,
    }


def test_processes_that_share_a_key_keep_their_own_images(game: Game, stacks: Stacks) -> None:
    tool = game.trace.process(200, "tool.exe")
    tool.load(Module.named("tool.exe"), game.exe.base)
    for thread in [game.main, tool.thread(8)]:
        thread.stack_key(thread.bare_sample(game.exe + 0x10), 0xA0, user=True)
    game.trace.define_key(0xA0, game.exe + 0x10)

    assert stacks(game.trace) == {
        "game.exe (100);game.exe+0x10": 1,
        "tool.exe (200);tool.exe+0x10": 1,
    }


def test_a_driver_may_be_replaced(game: Game, stacks: Stacks) -> None:
    game.main.sample(game.exe + 0x10, game.driver + 0x20)
    game.driver.unload()
    game.trace.idle.load(Module.named("disk.sys"), game.driver.base)
    game.main.sample(game.exe + 0x10, game.driver + 0x20)

    assert stacks(game.trace) == {
        "game.exe (100);game.exe+0x10;gpu.sys+0x20": 1,
        "game.exe (100);game.exe+0x10;disk.sys+0x20": 1,
    }


def test_a_closing_rundown_changes_nothing(game: Game, stacks: Stacks) -> None:
    expected = game.play(3)
    game.trace.rundown()
    game.main.sample(game.exe + 0x5010)

    assert stacks(game.trace) == expected | {"game.exe (100);game.exe+0x5010": 1}


def test_samples_taken_during_the_opening_rundown_are_attributed(stacks: Stacks) -> None:
    trace = Trace()
    process = trace.process(100, "game.exe", phase=None)
    exe, main = process.load(GAME, BASE, phase=None), process.thread(7, phase=None)
    main.sample(exe + 0x10, cpu=1)
    main.bare_sample(exe + 0x20, cpu=1)
    trace.rundown(Phase.OPENING_RUNDOWN)

    assert stacks(trace) == {
        "game.exe (100);game.exe+0x10": 1,
        "game.exe (100);[no stack];game.exe+0x20": 1,
    }


def test_an_image_known_only_from_its_unload_owns_what_came_before(
    game: Game, stacks: Stacks
) -> None:
    image = game.process.load(Module.named("early.dll"), BASE, phase=None)
    game.main.sample(image + 0x10)
    image.unload()

    assert stacks(game.trace) == {"game.exe (100);early.dll+0x10": 1}


def test_a_wrapped_circular_log_is_named_by_its_closing_rundown(
    symd: Program, tmp_path: Path
) -> None:
    game = Game(Session(cpus=1, circular=True, buffer_size=4096))
    game.main.sample(game.exe + 0x10, count=500)  # These are overwritten, with the opening rundown.
    for _ in range(200):
        game.trace.switch(game.trace.idle_thread, game.main)
    game.trace.wait(10_000)
    for name in ["first.dll", "second.dll"]:
        image = game.process.load(Module.named(name), BASE)
        game.main.sample(game.exe + 0x20, image + 0x30, game.kernel + 0x40, count=100)
        image.unload()
    game.main.bare_sample(game.exe + 0x50)
    game.trace.rundown()
    header, *buffers = game.trace.buffers()
    kept = log.wrap_around(buffers, slots=9)
    assert kept[-1] != buffers[-1], "the file should end with older buffers"
    path = tmp_path / "circular.etl"
    path.write_bytes(header + b"".join(kept))

    assert symd.folded("--addresses", path) == {
        "game.exe (100);game.exe+0x20;first.dll+0x30;ntoskrnl.exe+0x40": 100,
        "game.exe (100);game.exe+0x20;second.dll+0x30;ntoskrnl.exe+0x40": 100,
        "game.exe (100);[no stack];game.exe+0x50": 1,
    }
    identities = {row["module"]: row["debug_id"] for row in symd.json(path)["symbols"]}
    assert identities["game.exe"] == GAME.debug_id
    assert identities["ntoskrnl.exe"] == KERNEL.debug_id


def test_module_names_keep_their_letter_case(game: Game, stacks: Stacks) -> None:
    image = game.process.load(replace(NTDLL, name="WindowsCodecs.DLL"), BASE)
    game.main.sample(image + 0x10)

    assert stacks(game.trace) == {"game.exe (100);WindowsCodecs.DLL+0x10": 1}


def test_a_process_known_only_from_its_end_is_not_the_next_one(stacks: Stacks) -> None:
    trace = Trace(Session(circular=True))
    for name, phase in [("old.exe", None), ("new.exe", Phase.START)]:
        process = trace.process(100, name, phase)
        exe, thread = process.load(Module.named(name), BASE, phase), process.thread(7, phase)
        thread.bare_sample(exe + 0x20)
        thread.sample(exe + 0x10)
        if phase is None:
            process.exit()
    trace.rundown()

    assert stacks(trace) == {
        "old.exe (100);[no stack];old.exe+0x20": 1,
        "old.exe (100);old.exe+0x10": 1,
        "new.exe (100);[no stack];new.exe+0x20": 1,
        "new.exe (100);new.exe+0x10": 1,
    }


def test_a_load_replaces_an_image_whose_unload_was_lost(game: Game, stacks: Stacks) -> None:
    for name, base in [("first.dll", BASE), ("second.dll", BASE - 0x1000), ("third.dll", BASE)]:
        game.process.load(Module.named(name), base)
        game.main.sample(BASE + 0x10)

    assert stacks(game.trace) == {
        "game.exe (100);first.dll+0x10": 1,
        "game.exe (100);second.dll+0x1010": 1,
        "game.exe (100);third.dll+0x10": 1,
    }
