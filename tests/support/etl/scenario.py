"""Tells a trace as a story. Stacks are outermost first here, as in a folded line.

    trace = Trace()
    game = trace.process(100, "game.exe")
    exe = game.load(Module.named("game.exe"), 0x40_0000)
    game.thread(7).sample(exe + 0x1000, exe + 0x2000, count=30)
    trace.write(folder / "game.etl")

Each step happens a moment after the one before, and samples are a millisecond apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from . import log
from .headers import NO_ID, KernelEvent, KernelHeader, Origin, classic_record, kernel_record
from .identity import Module, identity_events
from .kernel import Kernel, Phase
from .log import Record, Session

STEP_MS = 0.001
SAMPLE_INTERVAL_MS = 1.0


class Trace:
    """A recording. A test may change `header`, `counters`, `pebs_index` and `merged` as it goes."""

    def __init__(self, session: Session | None = None, *, merged: bool = True) -> None:
        self.session = session or Session()
        self.kernel = Kernel(self.session.pointer_size)
        self.merged = merged  # Whether images come with their identities.
        self.header: KernelHeader | None = None  # Overrides each kernel event's usual header.
        self.counters: Sequence[int] = ()  # Hardware counters, logged with each sample.
        self.pebs_index: int | None = None
        self.elapsed_ms = 0.0
        self.records: list[Record] = []
        self.processes: list[Process] = []
        self.idle = self.process(0, "Idle", Phase.OPENING_RUNDOWN)
        self.idle_thread = self.idle.thread(0, Phase.OPENING_RUNDOWN)

    @property
    def now(self) -> int:
        return self.session.timestamp(self.session.uptime_ms + self.elapsed_ms)

    def at(self, milliseconds: float) -> None:
        """Sets the time since the start. Going back lets several CPUs share a moment."""
        self.elapsed_ms = milliseconds

    def wait(self, milliseconds: float = STEP_MS) -> None:
        self.elapsed_ms += milliseconds

    def origin(self, pid: int = NO_ID, tid: int = NO_ID) -> Origin:
        return Origin(self.now, pid, tid, self.session.pointer_size)

    def add(self, record: bytes, cpu: int = 0) -> None:
        """Logs a finished record, which should carry the time `now`."""
        self.records.append(Record(self.now, cpu, record))

    def log(
        self, event: KernelEvent, cpu: int = 0, header: KernelHeader = KernelHeader.PERFINFO
    ) -> None:
        """Logs a kernel event. Its header names System, so that readers must use the payload."""
        self.add(kernel_record(event, self.origin(4, 8), self.header or header), cpu)
        self.wait()

    def process(self, pid: int, name: str, phase: Phase | None = Phase.START) -> "Process":
        """A new process. With no `phase`, its start is not in the trace."""
        process = Process(self, pid, name)
        self.processes.append(process)
        process.log(phase)
        return process

    def driver(
        self, module: Module, offset: int, phase: Phase | None = Phase.OPENING_RUNDOWN
    ) -> "Image":
        """A kernel module, this far into the kernel's half of memory."""
        return self.idle.load(module, self.kernel.address(offset), phase)

    def define_key(self, key: int, *frames: int, rundown: bool = False, cpu: int = 0) -> None:
        """Says what a stack key has stood for, as the kernel does when it drops the key."""
        self.log(self.kernel.key_content(key, frames[::-1], rundown=rundown), cpu)

    def switch(self, old: "Thread", new: "Thread", cpu: int = 0) -> int:
        """Logs a context switch and returns its time. Its stack would be that of `new`."""
        time = self.now
        self.log(self.kernel.context_switch(old.tid, new.tid), cpu)
        return time

    def dpc(self, routine: int, milliseconds: float, cpu: int = 0) -> None:
        entry_time = self.now
        self.wait(milliseconds)
        self.log(self.kernel.dpc(entry_time, routine), cpu)

    def rundown(self, phase: Phase = Phase.CLOSING_RUNDOWN) -> None:
        """Lists all that is alive, as the kernel does: threads and images before their process."""
        for process in self.processes:
            for thread in process.threads:
                thread.log(phase)
            for image in process.images:
                image.log(phase)
            process.log(phase)

    def buffers(self) -> list[bytes]:
        """The file in pieces, for a test to damage or reorder. The first is the log header."""
        buffers = log.event_buffers(self.session, self.records)
        return [log.header_buffer(self.session, self.elapsed_ms, 1 + len(buffers)), *buffers]

    def to_bytes(self) -> bytes:
        return b"".join(self.buffers())

    def write(self, path: Path) -> Path:
        path.write_bytes(self.to_bytes())
        return path


@dataclass(eq=False)
class Process:
    trace: Trace
    pid: int
    name: str
    threads: list["Thread"] = field(default_factory=list)
    images: list["Image"] = field(default_factory=list)

    def log(self, phase: Phase | None) -> None:
        if phase:
            event = self.trace.kernel.process(phase, self.pid, self.name)
            self.trace.log(event, header=KernelHeader.SYSTEM)

    def thread(self, tid: int, phase: Phase | None = Phase.START, start: int = 0) -> "Thread":
        thread = Thread(self, tid, start)
        self.threads.append(thread)
        thread.log(phase)
        return thread

    def load(self, module: Module, base: int, phase: Phase | None = Phase.START) -> "Image":
        image = Image(self, module, base)
        self.images.append(image)
        image.log(phase)
        return image

    def exit(self) -> None:
        for thread in list(self.threads):
            thread.exit()
        for image in list(self.images):
            image.unload()
        self.log(Phase.END)
        self.trace.processes.remove(self)


@dataclass(eq=False)
class Image:
    """A module in a process. `image + offset` is an address."""

    process: Process
    module: Module
    base: int

    def __add__(self, offset: int) -> int:
        return self.base + offset

    def log(self, phase: Phase | None) -> None:
        if not phase:
            return
        trace, pid, module = self.process.trace, self.process.pid, self.module
        if trace.merged:
            for identity in identity_events(module, pid, self.base, trace.session.pointer_size):
                trace.add(classic_record(identity, trace.origin(pid, 8)))
        link_time = module.link_time if phase is Phase.START else 0
        event = trace.kernel.image(
            phase,
            pid,
            self.base,
            module.size,
            module.path,
            link_time=link_time,
            checksum=module.checksum,
        )
        trace.log(event, header=KernelHeader.SYSTEM)

    def unload(self) -> None:
        self.log(Phase.END)
        self.process.images.remove(self)


@dataclass(eq=False)
class Thread:
    process: Process
    tid: int
    start: int = 0

    @property
    def trace(self) -> Trace:
        return self.process.trace

    def log(self, phase: Phase | None) -> None:
        if phase:
            event = self.trace.kernel.thread(phase, self.process.pid, self.tid, start=self.start)
            self.trace.log(event, header=KernelHeader.SYSTEM)

    def exit(self) -> None:
        self.log(Phase.END)
        self.process.threads.remove(self)

    def sample(
        self, *frames: int, count: int = 1, cpu: int = 0, dpc: bool = False, isr: bool = False
    ) -> None:
        """Logs samples, each followed by whichever halves of the stack are given."""
        trace = self.trace
        kernel_half = [frame for frame in frames if trace.kernel.owns(frame)]
        user_half = [frame for frame in frames if not trace.kernel.owns(frame)]
        for _ in range(count):
            taken_ms = trace.elapsed_ms
            time = self.bare_sample(frames[-1], cpu=cpu, dpc=dpc, isr=isr)
            for half in filter(None, (kernel_half, user_half)):
                self.stack(time, *half, cpu=cpu)
            trace.at(taken_ms + SAMPLE_INTERVAL_MS)

    def bare_sample(
        self, address: int, *, cpu: int = 0, dpc: bool = False, isr: bool = False
    ) -> int:
        """Logs a sample without its stack and returns its time, by which stacks refer to it."""
        trace = self.trace
        origin = trace.origin(self.process.pid, self.tid)
        event = trace.kernel.sample(address, self.tid, dpc=dpc, isr=isr)
        header = trace.header or KernelHeader.PERFINFO
        trace.add(kernel_record(event, origin, header, trace.counters, trace.pebs_index), cpu)
        trace.wait()
        return origin.time

    def stack(self, owner_time: int, *frames: int, cpu: int = 0) -> None:
        """Logs one half of the stack of the event at `owner_time`."""
        event = self.trace.kernel.stack(owner_time, self.process.pid, self.tid, frames[::-1])
        self.trace.log(event, cpu)

    def stack_key(self, owner_time: int, key: int, *, user: bool, cpu: int = 0) -> None:
        """Logs a key in place of one half of a stack."""
        event = self.trace.kernel.key_use(owner_time, self.process.pid, self.tid, key, user=user)
        self.trace.log(event, cpu)
