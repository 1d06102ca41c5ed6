"""Joining samples to their stacks: halves, keys, interrupts and markers."""

from pathlib import Path

import pytest

from support.etl import Session
from support.game import Game, Stacks
from support.program import Program

ROOT = "game.exe (100)"
FRAME_LIMIT = 192


def test_the_kernel_half_goes_inside_the_user_half(game: Game, stacks: Stacks) -> None:
    game.main.sample(game.exe + 0x10, game.ntdll + 0x20, game.kernel + 0x30, game.driver + 0x40)

    assert stacks(game.trace) == {
        f"{ROOT};game.exe+0x10;ntdll.dll+0x20;ntoskrnl.exe+0x30;gpu.sys+0x40": 1
    }


def test_one_event_may_hold_both_halves(game: Game, stacks: Stacks) -> None:
    game.main.stack(game.main.bare_sample(game.kernel + 0x30), game.exe + 0x10, game.kernel + 0x30)

    assert stacks(game.trace) == {f"{ROOT};game.exe+0x10;ntoskrnl.exe+0x30": 1}


def test_one_user_half_completes_every_kernel_half_before_it(game: Game, stacks: Stacks) -> None:
    first = game.trace.now
    game.main.sample(game.kernel + 0x10)
    game.main.sample(game.kernel + 0x20)
    game.main.stack(first, game.exe + 0x30, game.ntdll + 0x40)

    assert stacks(game.trace) == {
        f"{ROOT};game.exe+0x30;ntdll.dll+0x40;ntoskrnl.exe+0x10": 1,
        f"{ROOT};game.exe+0x30;ntdll.dll+0x40;ntoskrnl.exe+0x20": 1,
    }


def test_a_user_half_asked_for_by_a_switch_serves_later_samples(game: Game, stacks: Stacks) -> None:
    switch = game.trace.switch(game.trace.idle_thread, game.main)
    game.main.stack(switch, game.kernel + 0x10)
    game.main.sample(game.kernel + 0x20)
    game.main.stack(switch, game.exe + 0x30)

    assert stacks(game.trace) == {f"{ROOT};game.exe+0x30;ntoskrnl.exe+0x20": 1}


def test_a_kernel_half_does_not_borrow_a_later_user_stack(game: Game, stacks: Stacks) -> None:
    game.main.sample(game.kernel + 0x10)
    game.main.sample(game.exe + 0x20, game.exe + 0x30)

    assert stacks(game.trace) == {
        f"{ROOT};[no user stack];ntoskrnl.exe+0x10": 1,
        f"{ROOT};game.exe+0x20;game.exe+0x30": 1,
    }


def test_a_kernel_half_does_not_borrow_from_a_later_system_call(game: Game, stacks: Stacks) -> None:
    game.main.sample(game.kernel + 0x10)
    game.main.sample(game.exe + 0x20, game.kernel + 0x30)

    assert stacks(game.trace) == {
        f"{ROOT};[no user stack];ntoskrnl.exe+0x10": 1,
        f"{ROOT};game.exe+0x20;ntoskrnl.exe+0x30": 1,
    }


def test_a_user_half_may_come_much_later_on_another_cpu(game: Game, stacks: Stacks) -> None:
    other = game.process.thread(8)
    first = game.trace.now
    game.main.sample(game.kernel + 0x10)
    other.sample(game.exe + 0x20, count=15_000)
    game.main.stack(first, game.exe + 0x30, cpu=1)

    assert stacks(game.trace) == {
        f"{ROOT};game.exe+0x30;ntoskrnl.exe+0x10": 1,
        f"{ROOT};game.exe+0x20": 15_000,
    }


def test_a_system_thread_needs_no_user_half(game: Game, stacks: Stacks) -> None:
    game.trace.process(4, "System").thread(12).sample(game.kernel + 0x10, game.driver + 0x20)

    assert stacks(game.trace) == {"System (4);ntoskrnl.exe+0x10;gpu.sys+0x20": 1}


def test_threads_sampled_at_the_same_tick_keep_their_own_stacks(game: Game, stacks: Stacks) -> None:
    for cpu, thread in enumerate([game.main, game.process.thread(8)]):
        game.trace.at(5)
        thread.sample(game.exe + 0x10 + cpu, game.kernel + 0x20 + cpu, cpu=cpu)

    assert stacks(game.trace) == {
        f"{ROOT};game.exe+0x10;ntoskrnl.exe+0x20": 1,
        f"{ROOT};game.exe+0x11;ntoskrnl.exe+0x21": 1,
    }


def test_idle_threads_are_told_apart_by_cpu(stacks: Stacks) -> None:
    game = Game(Session(cpus=4))
    for cpu in range(4):
        game.trace.at(5)
        game.trace.idle_thread.sample(game.kernel + 0x10 + cpu, game.kernel + 0x20, cpu=cpu)

    assert stacks(game.trace, "--idle") == {
        f"Idle (0);ntoskrnl.exe+{0x10 + cpu:#x};ntoskrnl.exe+0x20": 1 for cpu in range(4)
    }


def test_the_stack_of_a_switch_is_not_a_sample(game: Game, stacks: Stacks) -> None:
    game.main.bare_sample(game.exe + 0x10)
    switch = game.trace.switch(game.trace.idle_thread, game.main)
    game.main.stack(switch, game.kernel + 0x20)
    game.main.stack(switch, game.exe + 0x30)

    assert stacks(game.trace) == {f"{ROOT};[no stack];game.exe+0x10": 1}


@pytest.mark.parametrize("kind", ["dpc", "isr"])
def test_an_interrupt_is_not_billed_to_the_code_it_interrupted(
    symd: Program, game: Game, tmp_path: Path, kind: str
) -> None:
    frames = game.exe + 0x10, game.kernel + 0x20, game.driver + 0x30
    game.main.sample(*frames, count=4, dpc=kind == "dpc", isr=kind == "isr")
    game.main.sample(game.exe + 0x10)
    path = game.trace.write(tmp_path / "game.etl")

    assert symd.folded(path) == {
        f"{ROOT};[{kind}];ntoskrnl.exe!?;gpu.sys!?": 4,
        f"{ROOT};game.exe!?": 1,
    }
    totals = {module["name"]: module["total"] for module in symd.json(path)["cpu"]["modules"]}
    assert totals == {"game.exe": 1, "ntoskrnl.exe": 4, "gpu.sys": 4}


def test_a_full_stack_without_a_thread_start_is_truncated(game: Game, stacks: Stacks) -> None:
    deep = [game.exe + 0x10] * (FRAME_LIMIT - 1)
    game.main.sample(*deep, count=2)
    game.main.sample(game.ntdll + 0x20, *deep, count=3)
    game.main.sample(game.exe + 0x30, *deep, count=5)

    tail = ";game.exe+0x10" * len(deep)
    assert stacks(game.trace) == {
        f"{ROOT}{tail}": 2,
        f"{ROOT};ntdll.dll+0x20{tail}": 3,
        f"{ROOT};[truncated];game.exe+0x30{tail}": 5,
    }


def test_a_recycled_key_stands_for_its_next_definition(game: Game, stacks: Stacks) -> None:
    for leaf, count in [(0x20, 2), (0x30, 3)]:
        for _ in range(count):
            game.main.stack_key(game.main.bare_sample(game.exe + leaf), 0xA0, user=True)
        game.trace.define_key(0xA0, game.exe + 0x10, game.exe + leaf, rundown=leaf == 0x30, cpu=1)

    assert stacks(game.trace) == {
        f"{ROOT};game.exe+0x10;game.exe+0x20": 2,
        f"{ROOT};game.exe+0x10;game.exe+0x30": 3,
    }


@pytest.mark.parametrize("user_key", [False, True])
@pytest.mark.parametrize("kernel_key", [False, True])
def test_keys_and_plain_halves_mix(
    game: Game, stacks: Stacks, kernel_key: bool, user_key: bool
) -> None:
    kernel_half, user_half = [game.kernel + 0x30, game.driver + 0x40], [game.exe + 0x10]
    time = game.main.bare_sample(kernel_half[-1])
    halves = [(0xA0, kernel_half, kernel_key), (0xB0, user_half, user_key)]
    for key, frames, is_key in halves:
        if is_key:
            game.main.stack_key(time, key, user=frames is user_half)
        else:
            game.main.stack(time, *frames)
    for key, frames, _ in halves:
        game.trace.define_key(key, *frames)

    assert stacks(game.trace) == {f"{ROOT};game.exe+0x10;ntoskrnl.exe+0x30;gpu.sys+0x40": 1}


def test_a_key_that_is_never_defined_still_counts(game: Game, stacks: Stacks) -> None:
    game.trace.define_key(0xA0, game.exe + 0x10, game.exe + 0x20)
    game.main.stack_key(game.main.bare_sample(game.exe + 0x30), 0xA0, user=True)

    assert stacks(game.trace) == {f"{ROOT};[no stack];game.exe+0x30": 1}


def test_an_undefined_user_key_leaves_the_kernel_half(game: Game, stacks: Stacks) -> None:
    time = game.trace.now
    game.main.sample(game.kernel + 0x10, game.driver + 0x20)
    game.main.stack_key(time, 0xA0, user=True)

    assert stacks(game.trace) == {f"{ROOT};[no user stack];ntoskrnl.exe+0x10;gpu.sys+0x20": 1}


def test_a_frame_outside_every_image_is_unknown(
    symd: Program, game: Game, stacks: Stacks, tmp_path: Path
) -> None:
    end = game.exe.module.size
    game.main.sample(game.exe + 0, game.exe + end, game.exe + (end - 1))

    assert stacks(game.trace) == {f"{ROOT};game.exe+0x0;0x500000;game.exe+0xfffff": 1}
    assert symd.folded(game.trace.write(tmp_path / "game.etl")) == {
        f"{ROOT};game.exe!?;[unknown];game.exe!?": 1
    }


def test_a_stack_may_share_its_samples_tick_on_a_lower_cpu(game: Game, stacks: Stacks) -> None:
    game.trace.at(5)
    time = game.main.bare_sample(game.exe + 0x20, cpu=1)
    game.trace.at(5)
    game.main.stack(time, game.exe + 0x10, game.exe + 0x20, cpu=0)

    assert stacks(game.trace) == {f"{ROOT};game.exe+0x10;game.exe+0x20": 1}


def test_a_sample_and_a_switch_in_one_tick_give_one_stack(game: Game, stacks: Stacks) -> None:
    game.trace.at(5)
    switch = game.trace.switch(game.trace.idle_thread, game.main)
    game.main.stack(switch, game.kernel + 0x10, game.kernel + 0x20)
    game.trace.at(5)
    time = game.main.bare_sample(game.kernel + 0x40)
    game.trace.wait()
    game.main.stack(time, game.kernel + 0x30, game.kernel + 0x40)
    game.main.stack(time, game.exe + 0x50)

    assert stacks(game.trace) == {f"{ROOT};game.exe+0x50;ntoskrnl.exe+0x30;ntoskrnl.exe+0x40": 1}


def test_a_kernel_half_does_not_borrow_from_the_next_owner_of_its_tid(
    game: Game, stacks: Stacks
) -> None:
    game.main.sample(game.kernel + 0x10)
    game.main.exit()
    game.process.thread(game.main.tid).sample(game.exe + 0x20, game.kernel + 0x30)

    assert stacks(game.trace) == {
        f"{ROOT};[no user stack];ntoskrnl.exe+0x10": 1,
        f"{ROOT};game.exe+0x20;ntoskrnl.exe+0x30": 1,
    }
