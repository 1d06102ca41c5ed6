"""A made-up busy machine: its modules, processes, and the stacks that its threads run."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from support.etl import Image, Module, Phase, Thread, Trace
from support.pdb_writer import Line, Pdb

PROCESSES = 40
THREADS_PER_PROCESS = 8
FUNCTIONS_PER_MODULE = 2000
FUNCTION_SIZE = 0x100
CODE_START = 0x1000

DRIVERS = [Module.named(f"driver{n}.sys") for n in range(20)]
SYSTEM_DLLS = [Module.named(f"system{n}.dll") for n in range(40)]
PROGRAMS = [[Module.named(f"app{n}.exe"), Module.named(f"engine{n}.dll")] for n in range(PROCESSES)]
MODULES = DRIVERS + SYSTEM_DLLS + [module for program in PROGRAMS for module in program]

Frames = tuple[int, ...]  # Outermost first.


def function_name(module: Module, offset: int) -> str:
    number = (offset - CODE_START) // FUNCTION_SIZE
    return f"{module.name.partition('.')[0]}::Subsystem{number // 40}::operation_{number}"


def write_pdbs(store: Path) -> None:
    for module in MODULES:
        assert module.guid
        pdb = Pdb(module.guid, module.age)
        for number in range(FUNCTIONS_PER_MODULE):
            start = CODE_START + number * FUNCTION_SIZE
            lines = [Line(start + step * 0x40, number * 10 + step + 1) for step in range(4)]
            name = function_name(module, start)
            pdb.add_function(name, start, FUNCTION_SIZE, lines, compiland=number // 200)
        pdb.write(store / module.store_path)


@dataclass(frozen=True)
class Stack:
    thread: Thread
    user: Frames
    kernel: Frames
    leaf_name: str


@dataclass
class CallTree:
    """The stacks seen so far among some images. A new one branches off an old one."""

    images: list[Image]
    depths: range
    seen: list[Frames] = field(default_factory=lambda: [()])

    def grow(self, chance: random.Random) -> Frames:
        old = chance.choice(self.seen)
        # Most new stacks differ from an old one only near the leaf.
        frames = list(old[: max(0, len(old) - 1 - int(chance.expovariate(0.25)))])
        depth = max(len(frames) + 1, self.depths.start)
        depth = min(depth + int(chance.expovariate(0.2)), self.depths.stop - 1)
        image = chance.choice(self.images)
        while len(frames) < depth:
            if chance.random() < 0.2:
                image = chance.choice(self.images)
            function = int(FUNCTIONS_PER_MODULE * chance.random() ** 3)
            # A function has a few call sites, but a sample can fall anywhere in it.
            step = 4 if len(frames) == depth - 1 else 0x40
            within = chance.randrange(8, FUNCTION_SIZE, step)
            frames.append(image + (CODE_START + function * FUNCTION_SIZE + within))
        self.seen.append(tuple(frames))
        return self.seen[-1]

    def name_of(self, address: int) -> str:
        image = next(i for i in self.images if i.base <= address < i.base + i.module.size)
        return f"{image.module.name}!{function_name(image.module, address - image.base)}"


class Machine:
    """Fills `trace` with an opening rundown."""

    def __init__(self, trace: Trace) -> None:
        phase = Phase.OPENING_RUNDOWN
        self.drivers = [trace.driver(module, (1 + n) << 24) for n, module in enumerate(DRIVERS)]
        self.processes = []
        for number, own in enumerate(PROGRAMS):
            process = trace.process(1000 + 4 * number, own[0].name, phase)
            for place, module in enumerate(own):
                process.load(module, 0x7FF6_0000_0000 + (2 * number + place << 24), phase)
            for place, module in enumerate(SYSTEM_DLLS):
                process.load(module, 0x7FFA_0000_0000 + (place << 24), phase)
            for place in range(THREADS_PER_PROCESS):
                process.thread(2000 + 4 * (number * THREADS_PER_PROCESS + place), phase)
            self.processes.append(process)

    def new_stacks(self, seed: int) -> Iterator[Stack]:
        """Stacks of 20 to 60 frames, a third ending in the kernel. A few processes own most."""
        chance = random.Random(seed)
        kernel_tree = CallTree(self.drivers, range(3, 13))
        user_trees = [CallTree(p.images[:2] * 8 + p.images, range(20, 49)) for p in self.processes]
        while True:
            number = int(PROCESSES * chance.random() ** 4)
            thread = chance.choice(self.processes[number].threads)
            user = user_trees[number].grow(chance)
            if chance.random() < 1 / 3:
                kernel = kernel_tree.grow(chance)
                yield Stack(thread, user, kernel, kernel_tree.name_of(kernel[-1]))
            else:
                yield Stack(thread, user, (), user_trees[number].name_of(user[-1]))
