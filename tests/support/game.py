"""The cast that most generated traces start with."""

from collections.abc import Callable

from support.etl import Module, Phase, Session, Trace
from support.pdb_writer import Pdb, Unwind
from support.pe_writer import Export, Image

KERNEL = Module.named("ntoskrnl.exe")
DRIVER = Module.named("gpu.sys")
NTDLL = Module.named("ntdll.dll")
GAME = Module.named("game.exe")

Stacks = Callable[..., dict[str, int]]  # The `stacks` fixture.


def pdb_of(module: Module, *functions: str) -> Pdb:
    """The module's PDB, with the functions at 0x1000, 0x2000 and so on, each 0x100 long."""
    assert module.guid
    pdb = Pdb(module.guid, module.age)
    for place, name in enumerate(functions, 1):
        pdb.add_function(name, place * 0x1000, 0x100)
    return pdb


def image_of(module: Module) -> Image:
    """The module's image, which exports Draw at 0x1000 and has another function at 0x2000."""
    assert module.guid
    return Image(
        link_time=module.link_time,
        size=module.size,
        checksum=module.checksum,
        pdb_path=module.pdb_path,
        guid=module.guid,
        exports=[Export("Draw", 0x1000)],
        unwind=[Unwind(0x1000, 0x1100), Unwind(0x2000, 0x2100)],
    )


class Game:
    """A trace of game.exe (pid 100) with one thread (tid 7), on a machine with one driver."""

    def __init__(self, session: Session | None = None, *, merged: bool = True) -> None:
        self.trace = Trace(session, merged=merged)
        self.kernel = self.trace.driver(KERNEL, 0x100_0000)
        self.driver = self.trace.driver(DRIVER, 0x200_0000)
        self.process = self.trace.process(100, "game.exe", Phase.OPENING_RUNDOWN)
        self.exe = self.process.load(GAME, 0x40_0000, Phase.OPENING_RUNDOWN)
        self.ntdll = self.process.load(NTDLL, 0x7700_0000, Phase.OPENING_RUNDOWN)
        self.main = self.process.thread(7, Phase.OPENING_RUNDOWN)

    def play(self, rounds: int = 1) -> dict[str, int]:
        """Logs a little of everything and returns the stacks that `--addresses` should give."""
        trace, main, exe, kernel = self.trace, self.main, self.exe, self.kernel
        for turn in range(rounds):
            cpu = turn % trace.session.cpus
            trace.switch(trace.idle_thread, main, cpu)
            main.sample(exe + 0x1010, exe + 0x2010, count=3, cpu=cpu)
            main.sample(exe + 0x1010, self.ntdll + 0x3010, kernel + 0x4010, count=2, cpu=cpu)
            trace.dpc(self.driver + 0x1000, 0.05, cpu)
            main.stack_key(main.bare_sample(exe + 0x3010, cpu=cpu), 0xA0, user=True, cpu=cpu)
            trace.switch(main, trace.idle_thread, cpu)
            trace.idle_thread.sample(kernel + 0x1010, cpu=cpu)
        trace.define_key(0xA0, exe + 0x1010, exe + 0x3010, rundown=True)
        root = "game.exe (100);game.exe+0x1010"
        return {
            f"{root};game.exe+0x2010": 3 * rounds,
            f"{root};ntdll.dll+0x3010;ntoskrnl.exe+0x4010": 2 * rounds,
            f"{root};game.exe+0x3010": rounds,
        }
