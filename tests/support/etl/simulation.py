"""A simulated game: a render thread, a queue of frames, a GPU and a display. Times are in ms.

    game = Simulation(hz=60)
    usual = Frame(cpu=6, gpu=7)
    game.play(usual, 60)
    game.play(replace(usual, disk=80))
    game.play(usual, 60)
    game.finish().write(folder / "game.etl")

The thread builds a frame, submits it and presents it. It then blocks while more than `depth` frames
have yet to be shown. Nothing says which frames are slow: that follows from the knobs of `Frame`.
"""

import math
from dataclasses import dataclass
from enum import Enum, Flag, auto

from . import interrupts
from .gpu import Context, Gpu
from .gpu_calls import Caller, Function
from .identity import Module
from .io import Disk, Io, Name
from .kernel import Phase
from .log import Session
from .presents import Display, Presenter
from .scenario import Image, Thread, Trace
from .switches import State, switch
from .wakes import Reason, Scheduler

# Each module's functions, which lie at 0x1000, 0x2000 and so on.
FUNCTIONS = {
    "game.exe": "main update draw present read_back load_level join_jobs run_job limit_rate",
    "d3d11.dll": "Draw GetData Map",
    "dxgi.dll": "Present",
    "nvwgf2umx.dll": "compile_shader",
    "ntdll.dll": "NtWaitForSingleObject NtReadFile NtDelayExecution",
    "encoder.exe": "encode",
    "ntoskrnl.exe": "KiSwapContext",
    "net.sys": "receive_dpc",
}
KERNEL_MODULES = ("ntoskrnl.exe", "net.sys")
LEVEL_FILE = r"\Device\HarddiskVolume2\game\level2.pak"
WAKE_MS = 0.02  # From a wake to the switch, and between other steps that cannot coincide.


class Recorded(Flag):
    """What is in the trace besides the GPU's packets, the presents and the vsyncs."""

    NOTHING = 0
    SWITCHES = auto()  # With wakes.
    SAMPLES = auto()
    CALLS = auto()  # The graphics kernel's profiler events.
    DPCS = auto()
    DISK = auto()
    ALL = SWITCHES | SAMPLES | CALLS | DPCS | DISK


class Sync(Enum):
    """How a frame waits for its own GPU work."""

    QUERY = auto()
    LOCK = auto()
    POLL = auto()


@dataclass(frozen=True)
class Frame:
    cpu: float = 6  # In the game's own code.
    gpu: float = 7
    packets: int = 1  # That share the GPU's time.
    driver: float = 0  # In the user-mode driver and the graphics kernel.
    sync: Sync | None = None
    paging: float = 0  # On the copy engine, before the frame's work can start.
    rival: float = 0  # Another process's packet, which gets to the GPU first.
    dpc: float = 0
    disk: float = 0
    job: float = 0  # The thread waits for a worker that computes,
    job_disk: float = 0  # and then reads.
    preempted: float = 0
    sleep: float = 0
    idle: float = 0  # It waits for a window message.


class Simulation:
    def __init__(
        self,
        *,
        hz: float = 60,
        vsync: bool = True,
        depth: int = 2,
        recorded: Recorded = Recorded.ALL,
        hardware_scheduled: bool = False,
        session: Session | None = None,
    ) -> None:
        self.period, self.vsync, self.depth, self.recorded = 1000 / hz, vsync, depth, recorded
        self.trace = trace = Trace(session)
        trace.log(trace.kernel.sample_interval(1))
        self._start_programs()
        self._start_gpu(hardware_scheduled)
        self.now = 1.0  # On the render thread.
        self.handed_over = self.gpu_free = 0.0  # Of the newest packet.
        self.presents: list[float] = []
        self.shown: list[float] = []  # When each frame reached the display.
        self.flips: dict[int, int] = {}  # That each vsync shows, by its number.
        self.scheduler = Scheduler(trace, self.render, self.worker)
        self._switch_in(self.now, self.render)

    def _start_programs(self) -> None:
        trace, old = self.trace, Phase.OPENING_RUNDOWN
        game, encoder = trace.process(100, "game.exe", old), trace.process(200, "encoder.exe", old)
        self.images: dict[str, Image] = {}
        for nth, name in enumerate(FUNCTIONS, 1):
            module, base = Module.named(name), nth * 0x100_0000
            if name in KERNEL_MODULES:
                self.images[name] = trace.driver(module, base)
            else:
                owner = encoder if name == encoder.name else game
                self.images[name] = owner.load(module, base, old)
        self._addresses = {
            function: self.images[name] + place * 0x1000 + 0x10
            for name, functions in FUNCTIONS.items()
            for place, function in enumerate(functions.split(), 1)
        }
        self.render, self.worker = game.thread(7, old), game.thread(9, old)
        self.encoder = encoder.thread(21, old)
        self.io = Io(trace)
        if Recorded.DISK in self.recorded:
            self.io.name(Name.CREATE, 0x50, LEVEL_FILE)

    def _start_gpu(self, hardware_scheduled: bool) -> None:
        self.gpu = Gpu(self.trace)
        adapter = self.gpu.adapter()
        adapter.describe_node(0, engine=1)
        adapter.describe_node(1, engine=6)
        self.context: Context = adapter.device(100).context(node=0)
        self.rival_context: Context = adapter.device(200).context(node=0)
        self.paging_context = adapter.device(4).context(node=1)
        if hardware_scheduled:
            self.context = self.context.hardware_queue()
            self.rival_context = self.rival_context.hardware_queue()
        self.display = Display(adapter)
        self.presenter = Presenter(self.context, self.render.tid, interval=int(self.vsync))
        self.caller = Caller(self.gpu, 100, self.render.tid)

    def stack(self, functions: str) -> list[int]:
        return [self._addresses[function] for function in functions.split()]

    def play(self, frame: Frame, count: int = 1) -> None:
        for _ in range(count):
            self._stall(frame)
            self._run(frame.cpu, "main update")
            if frame.driver:
                self._call(Function.CREATE_ALLOCATION, self.now, self.now + frame.driver)
                self._run(frame.driver, "main draw Draw compile_shader")
            done = self._submit(frame)
            if frame.sync:
                self._synchronize(frame.sync, done)
            self._present(done)

    def finish(self) -> Trace:
        last = math.ceil(max(self.now, self.shown[-1]) / self.period)
        for number in range(1, last + 1):
            flips = [self.flips[number]] if number in self.flips else []
            self.display.vsync(number * self.period, *flips)
        if Recorded.SWITCHES in self.recorded:
            self.scheduler.block(self.now, self.render)
        self.trace.at(last * self.period + 1)
        return self.trace

    # The processors.

    def _switch_in(self, at: float, thread: Thread, functions: str = "") -> None:
        if Recorded.SWITCHES in self.recorded:
            self.scheduler.run(at, thread)
            if functions:
                self._log_switch_stack(at, thread, functions)

    def _log_switch_stack(self, at: float, thread: Thread, functions: str) -> None:
        self.trace.at(at)
        time, cpu = self.trace.now, self.scheduler.cpus[thread]
        for half in "KiSwapContext", functions:
            thread.stack(time, *self.stack(half), cpu=cpu)

    def _sample(self, thread: Thread, start: float, end: float, functions: str) -> None:
        if Recorded.SAMPLES not in self.recorded:
            return
        cpu, dpc = int(thread is self.worker), functions.endswith("_dpc")
        for tick in range(math.ceil(start + WAKE_MS / 2), math.ceil(end - WAKE_MS / 2)):
            self.trace.at(tick)
            thread.sample(*self.stack(functions), cpu=cpu, dpc=dpc)

    def _run(self, length: float, functions: str) -> None:
        self._sample(self.render, self.now, self.now + length, functions)
        self.now += length

    def _wait(
        self,
        thread: Thread,
        start: float,
        end: float,
        functions: str,
        reason: int = Reason.USER_REQUEST,
        waker: Thread | None = None,
    ) -> float:
        """Blocks a thread until `waker`, or else a DPC, wakes it. Returns when it runs again."""
        if Recorded.SWITCHES in self.recorded:
            self.scheduler.block(start, thread, reason)
            self.scheduler.wake(end, thread, waker or self.trace.idle_thread, dpc=not waker)
        self._switch_in(end + WAKE_MS, thread, functions)
        return end + 2 * WAKE_MS

    def _read(self, thread: Thread, start: float, length: float, caller: str) -> float:
        functions = f"{caller} load_level NtReadFile"
        if Recorded.DISK in self.recorded:
            self.trace.at(start)
            self.io.disk(Disk.READ, thread, length, *self.stack(functions), key=0x50, size=1 << 22)
        return self._wait(thread, start + WAKE_MS, start + length, functions, Reason.EXECUTIVE)

    def _join_job(self, frame: Frame) -> None:
        start, worker = self.now, self.worker
        end = start + frame.job + WAKE_MS
        self._switch_in(start, worker)
        self._sample(worker, start, end, "run_job")
        if frame.job_disk:
            end = self._read(worker, end, frame.job_disk, "run_job")
        self.now = self._wait(
            self.render, start, end, "main join_jobs NtWaitForSingleObject", waker=worker
        )
        if Recorded.SWITCHES in self.recorded:
            self.scheduler.block(end + WAKE_MS, worker, Reason.WR_QUEUE)

    def _preempt(self, length: float) -> None:
        start, self.now = self.now, self.now + length
        self._sample(self.encoder, start, self.now, "encode")
        if Recorded.SWITCHES in self.recorded:
            self.trace.at(start)
            switch(self.render, self.encoder, state=State.READY, reason=Reason.WR_PREEMPTED)
            self.trace.at(self.now)
            switch(self.encoder, self.render)
            self._log_switch_stack(self.now, self.render, "main update")
        self.now += WAKE_MS

    def _stall(self, frame: Frame) -> None:
        render = self.render
        if frame.dpc:
            if Recorded.DPCS in self.recorded:
                routine = self.stack("receive_dpc")[0]
                interrupts.run(self.trace, routine, self.now, self.now + frame.dpc)
            self._run(frame.dpc, "receive_dpc")
        if frame.disk:
            self.now = self._read(render, self.now, frame.disk, "main")
        if frame.job or frame.job_disk:
            self._join_job(frame)
        if frame.preempted:
            self._preempt(frame.preempted)
        if frame.sleep:
            end, functions = self.now + frame.sleep, "main limit_rate NtDelayExecution"
            self.now = self._wait(render, self.now, end, functions, Reason.DELAY_EXECUTION)
        if frame.idle:
            end = self.now + frame.idle
            self.now = self._wait(render, self.now, end, "main", Reason.WR_USER_REQUEST)

    # The GPU and the display.

    def _call(self, function: Function, start: float, end: float) -> None:
        if Recorded.CALLS in self.recorded:
            self.caller.call(function, start + 0.001, end - 0.001)

    def _submit(self, frame: Frame) -> float:
        """Returns when the frame's work is done."""
        handed_over = self.now
        if frame.rival:
            self.gpu_free = max(self.gpu_free, self.now) + frame.rival
            self.rival_context.work(self.now - WAKE_MS, self.gpu_free, tid=self.encoder.tid)
        if frame.paging:
            start = max(self.gpu_free, self.now)
            handed_over = start + frame.paging
            self.paging_context.work(start, handed_over, tid=8, paging=True)
        self.handed_over = handed_over = max(handed_over, self.handed_over)
        for _ in range(frame.packets):
            self.gpu_free = max(self.gpu_free, handed_over) + frame.gpu / frame.packets
            self.context.work(self.now, self.gpu_free, start=handed_over, tid=self.render.tid)
        self.now += WAKE_MS
        return self.gpu_free

    def _synchronize(self, sync: Sync, done: float) -> None:
        if sync is Sync.POLL:
            self._run(done + WAKE_MS - self.now, "main read_back GetData")
            return
        start, is_lock = self.now, sync is Sync.LOCK
        functions = f"main read_back {'Map' if is_lock else 'GetData'} NtWaitForSingleObject"
        self.now = self._wait(self.render, start, done + WAKE_MS, functions)
        self._call(Function.LOCK if is_lock else Function.WAIT_FOR_SYNC_OBJECT, start, self.now)

    def _present(self, done: float) -> None:
        start, ready = self.now, max(done, self.now + WAKE_MS)
        flip = self.presenter.flip(self.display, start, ready, immediate=not self.vsync)
        self.presents.append(start)
        if self.vsync:
            number = max(math.ceil(ready / self.period), next(reversed(self.flips), 0) + 1)
            self.flips[number] = flip
            ready = number * self.period
        self.shown.append(ready)
        self.now += WAKE_MS
        if len(self.shown) > self.depth and self.shown[-1 - self.depth] > self.now:
            room = self.shown[-1 - self.depth] + WAKE_MS
            functions = "main present Present NtWaitForSingleObject"
            self.now = self._wait(self.render, self.now, room, functions)
        self._call(Function.PRESENT, start, self.now)
