"""Makes up the trace that Windows might record of the toy game. Nothing here is measured.

The game draws 60 frames a second. Once its bodies pile up, and the physics takes 80 ms longer.
Times are in milliseconds.
"""

import math
import random

from support.etl import Module, Phase, Session, Thread, Trace
from support.etl.gpu import Gpu
from support.etl.gpu_calls import Caller, Function
from support.etl.presents import Display, Presenter
from support.etl.wakes import Reason, Scheduler
from toolchain import Binary

DURATION = 3000
REFRESH = 1000 / 60
PILE_UP_AT, PILE_UP_TIME = 1500, 80
WAKE_TIME = 0.02

CallPath = tuple[str, ...]
Shares = dict[CallPath, int]

FRAME = "main", "game::run_frame"
STEP = *FRAME, "physics::World::step"
CONTACTS = *STEP, "physics::World::find_contacts"
SCENE = *FRAME, "render::draw_scene"
PRESENT = *FRAME, "render::present", "driver"
MIXER = "audio::mixer_thread", "audio::mix_voices"

# How each kind of work is shared among its call paths.
PHYSICS: Shares = {
    CONTACTS: 80,
    (*CONTACTS, "physics::World::resolve_contact"): 15,
    (*STEP, "physics::World::integrate"): 5,
}
DRAWING: Shares = {(*SCENE, "render::draw_sprite"): 65, (*SCENE, "render::clear_screen"): 35}
MIXING: Shares = {MIXER: 30, (*MIXER, "audio::next_sample"): 70}


class Machine:
    """Two processors, with one of the game's threads on each."""

    def __init__(self, exe: Binary, dll: Binary) -> None:
        self.trace = trace = Trace(Session(cpus=2, buffer_size=65536))
        self.chance = random.Random(1)
        trace.log(trace.kernel.sample_interval(1))
        driver = trace.driver(Module.named("display.sys"), 0x200_0000)
        self.game = trace.process(4242, exe.module.name, Phase.OPENING_RUNDOWN)
        self.code = {"driver": range(driver + 0x1000, driver + 0x1080)}
        for binary, base in [(exe, 0x7FF6_1000_0000), (dll, 0x7FFA_2000_0000)]:
            self.game.load(binary.module, base, Phase.OPENING_RUNDOWN)
            for name, offsets in binary.functions.items():
                self.code[name] = range(base + offsets.start, base + offsets.stop)
        self.main, self.audio = (
            self.game.thread(tid, Phase.OPENING_RUNDOWN, self.code[start].start)
            for tid, start in [(4246, FRAME[0]), (4250, MIXER[0])]
        )
        self.scheduler = Scheduler(trace, self.main, self.audio)

    def stack(self, path: CallPath) -> list[int]:
        return [self.code[name][len(self.code[name]) // 2] for name in path]

    def work(self, thread: Thread, start: float, length: float, shares: Shares) -> float:
        """Samples the thread at each whole millisecond. Returns when the work ends."""
        for moment in range(math.ceil(start), math.ceil(start + length)):
            *callers, leaf = self.chance.choices(list(shares), list(shares.values()))[0]
            frames = *self.stack(tuple(callers)), self.chance.choice(self.code[leaf])
            self.trace.at(moment)
            thread.sample(*frames, cpu=self.scheduler.cpus[thread])
        return start + length

    def wait(
        self, thread: Thread, start: float, end: float, path: CallPath, reason: Reason
    ) -> float:
        """Blocks the thread until a DPC wakes it. Returns when it goes on."""
        self.scheduler.block(start, thread, reason)
        self.scheduler.wake(end, thread, self.trace.idle_thread, dpc=True)
        self.scheduler.run(end + WAKE_TIME, thread, *self.stack(path))
        return end + 2 * WAKE_TIME


def draw_frames(machine: Machine) -> None:
    main, vary = machine.main, machine.chance.uniform
    gpu = Gpu(machine.trace)
    adapter = gpu.adapter()
    adapter.describe_node(0)
    context = adapter.device(machine.game.pid).context()
    display, presenter = Display(adapter), Presenter(context, main.tid, swap_chain=0x1000)
    caller = Caller(gpu, machine.game.pid, main.tid)

    now, shown = 1.0, 0  # The second is the number of a vsync.
    machine.scheduler.run(now - WAKE_TIME, main)
    while now < DURATION - REFRESH:
        pile_up = PILE_UP_TIME if PILE_UP_AT <= now < PILE_UP_AT + REFRESH else 0
        now = machine.work(main, now, vary(4, 5) + pile_up, PHYSICS)
        submitted = machine.work(main, now, vary(2, 3), DRAWING)
        done = submitted + vary(5, 6)
        context.work(submitted, done, tid=main.tid)

        # The present returns once its frame is on the screen.
        last_shown, shown = shown, math.ceil(done / REFRESH)
        returns = shown * REFRESH + 2 * WAKE_TIME
        flip = presenter.flip(display, submitted + WAKE_TIME, done, returns=returns)
        now = machine.work(main, submitted, 0.5, {PRESENT: 1})
        caller.call(Function.DDI_PRESENT, submitted + 0.1, now - 0.1)
        for missed in range(last_shown + 1, shown):
            display.vsync(missed * REFRESH)
        display.vsync(shown * REFRESH, flip)
        now = machine.wait(main, now, shown * REFRESH, PRESENT, Reason.USER_REQUEST)
        caller.call(Function.PRESENT, submitted + WAKE_TIME, now)
    machine.scheduler.block(now + WAKE_TIME, main)


def mix_sound(machine: Machine) -> None:
    audio, now = machine.audio, 1.0
    machine.scheduler.run(now - WAKE_TIME, audio)
    for due in range(10, DURATION, 10):
        now = machine.work(audio, now, machine.chance.uniform(1, 1.5), MIXING)
        end = due + machine.chance.random()
        now = machine.wait(audio, now, end, MIXER[:1], Reason.DELAY_EXECUTION)
    machine.scheduler.block(now, audio)


def record(exe: Binary, dll: Binary) -> Trace:
    machine = Machine(exe, dll)
    draw_frames(machine)
    mix_sound(machine)
    machine.trace.at(DURATION + 1)
    machine.trace.rundown()
    return machine.trace
