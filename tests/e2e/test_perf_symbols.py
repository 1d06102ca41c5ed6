"""Naming a perf.data's frames: binaries, the kernel and JIT maps, and fresh recordings."""

import os
import re
import shutil
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from support.elf import build_id, functions, run
from support.perf_data import KERNEL, KERNEL_NAME, Recording
from support.program import TIMEOUT, Argument, Program
from support.symbol_server import SymbolServer

SOURCE = """
#include <sys/wait.h>
#include <unistd.h>
void spin(long n) { for (volatile long i = 0; i < n; i++) {} }
void light(void) { spin(20000000); }
void heavy(void) { spin(60000000); for (int i = 0; i < 200000; i++) getppid(); }
int main(void) { if (fork() == 0) light(); else heavy(); wait(0); return 0; }
"""
BASE, TEXT, MOVED = 0x7F0000000000, 0xFFFFFFFF81000000, 0xFFFFFFFF9A000000
KERNEL_ID = "1f" * 20
NAMED = {"app (10);app!heavy;app!spin": 1}
LAYOUTS = [
    [],
    ["-no-pie"],
    ["-no-pie", "-Wl,-z,noseparate-code"],
    ["-fuse-ld=lld"],
    ["-fuse-ld=lld", "-Wl,-z,max-page-size=65536"],
]


def compile_app(folder: Path, *flags: str) -> Path:
    run("gcc", "-g", "-O0", *flags, "-xc", "-", "-o", folder / "app", stdin=SOURCE)
    return folder / "app"


def recording_of(app: Path, has_id: bool = True, extra_pages: int = 0) -> Recording:
    """One sample in the code segment, which is mapped as a loader does it."""
    found = re.search(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", run("readelf", "-lW", app))
    assert found
    offset, address, size = (int(number, 16) for number in found.groups())
    start, end = address & -0x1000, address + size + 0xFFF & -0x1000
    recording, facts = Recording(), app.stat()
    recording.comm(10, "app", is_exec=True)
    inode = os.major(facts.st_dev), os.minor(facts.st_dev), facts.st_ino
    length = end - start + 0x1000 * extra_pages
    recording.mmap(10, app, BASE + start, length, offset & -0x1000, inode=inode)
    code = dict(functions(app))
    recording.sample(10, BASE + code["spin"].start, BASE + code["heavy"].stop)
    if has_id:
        recording.builds.append((str(app), build_id(app)))
    return recording


def write_later(recording: Recording, folder: Path) -> Path:
    """A real recording ends well after its programs were built."""
    path = recording.write(folder)
    os.utime(path, (time.time() + 1,) * 2)
    return path


def leaves(symd: Program, path: Path) -> set[str]:
    return {stack.rpartition(";")[2] for stack in symd.folded(path)}


def in_perf_cache(symd: Program, identity: str, name: str) -> Path:
    folder = Path(str(symd.env["HOME"])) / ".debug/.build-id" / identity[:2] / identity[2:]
    folder.mkdir(parents=True)
    return folder / name


def publish_debug_file(symd: Program, server: SymbolServer, binary: Path) -> None:
    run("objcopy", "--only-keep-debug", binary, binary.with_suffix(".debug"))
    server.publish(
        f"buildid/{build_id(binary)}/debuginfo", binary.with_suffix(".debug").read_bytes()
    )
    del symd.env["_NT_SYMBOL_PATH"]
    symd.env["DEBUGINFOD_URLS"] = server.url
    binary.with_suffix(".debug").unlink()
    binary.unlink()


@pytest.mark.parametrize("flags", LAYOUTS, ids=" ".join)
@pytest.mark.parametrize("is_here", [True, False])
def test_file_offsets_become_addresses(
    symd: Program, server: SymbolServer, flags: list[str], is_here: bool
) -> None:
    app = compile_app(symd.cwd, *flags)
    path = recording_of(app).write(symd.cwd)
    if not is_here:
        publish_debug_file(symd, server, app)
    symd.run("translate", "--addresses", path, "-o", "stacks.folded")
    assert symd.run("fold", "stacks.folded").folded() == NAMED
    assert symd.folded(path) == NAMED


def test_a_debug_file_cannot_place_an_odd_mapping(symd: Program, server: SymbolServer) -> None:
    app = compile_app(symd.cwd, "-no-pie")
    path = recording_of(app, extra_pages=1).write(symd.cwd)
    assert symd.folded(path) == NAMED
    publish_debug_file(symd, server, app)
    assert leaves(symd, path) == {"app!?"}
    assert "binary itself" in symd.json(path)["symbols"][0]["detail"]


def test_prefetch_serves_a_later_offline_run(symd: Program, server: SymbolServer) -> None:
    app = compile_app(symd.cwd, "-no-pie")
    path, identity = recording_of(app).write(symd.cwd), build_id(app)
    publish_debug_file(symd, server, app)
    assert symd.run("prefetch", "--list", path).stdout.split() == [f"app,elf-buildid-{identity},1"]
    symd.run("prefetch", "--strict", path)
    assert symd.folded("--offline", path) == NAMED


def test_a_rebuilt_binary_yields_to_perfs_copy(symd: Program) -> None:
    app = compile_app(symd.cwd)
    path, identity = recording_of(app).write(symd.cwd), build_id(app)
    old = app.rename(symd.cwd / "old")
    compile_app(symd.cwd, "-O2")
    assert leaves(symd, path) == {"app!?"}
    old.rename(in_perf_cache(symd, identity, "elf"))
    assert symd.folded(path) == NAMED


def test_a_stripped_binary_leads_to_its_debug_file(symd: Program) -> None:
    app = compile_app(symd.cwd)
    path = recording_of(app).write(symd.cwd)
    run("objcopy", "--only-keep-debug", app, symd.cwd / "symbols.dbg")
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={symd.cwd}/symbols.dbg", app)
    assert symd.folded(path) == NAMED


def test_a_build_id_in_the_record_outranks_the_list(symd: Program) -> None:
    app = compile_app(symd.cwd, "-Wl,--build-id=md5")
    recording = Recording(builds=[(str(app), "ab" * 20)])
    recording.comm(10, "app", is_exec=True)
    recording.mmap(10, app, BASE + 0x1000, 0x1000, 0x1000, build_id=build_id(app))
    recording.sample(10, BASE + dict(functions(app))["spin"].start)
    assert leaves(symd, recording.write(symd.cwd)) == {"app!spin"}


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]])
def test_without_a_build_id_only_the_very_file_serves(symd: Program, flags: list[str]) -> None:
    app = compile_app(symd.cwd, *flags)
    recording = recording_of(app, has_id=False)
    recording.now = time.monotonic_ns()
    path = write_later(recording, symd.cwd)
    os.link(app, symd.cwd / "as-perf-does")
    os.utime(app, (1, 1))
    assert symd.folded(path) == NAMED
    os.utime(app, (time.time() + 60,) * 2)
    assert leaves(symd, path) == {"app!?"}
    shutil.copy(app, symd.cwd / "copy")
    (symd.cwd / "copy").rename(app)
    os.link(app, symd.cwd / "again")
    os.utime(app, (1, 1))
    assert leaves(symd, path) == {"app!?"}


def test_a_path_that_meant_two_files_does_not_take_the_listed_id(symd: Program) -> None:
    app = compile_app(symd.cwd)
    recording = recording_of(app)
    recording.comm(11, "app", is_exec=True)
    recording.mmap(11, app, BASE + 0x1000, 0x1000, 0x1000, inode=(1, 1, 1))
    recording.sample(11, BASE + dict(functions(app))["spin"].start)
    assert "app (11);app!?" in symd.folded(recording.write(symd.cwd))


def kernel_recording(start: int, identity: str, *addresses: int) -> Recording:
    recording = Recording(builds=[(KERNEL_NAME, identity)])
    recording.kernel_mmap(f"{KERNEL_NAME}_text", start, 0x100000, start)
    recording.kernel_mmap("/gone/snd-hda.ko.xz", 0xFFFFFFFFC0001000, 0x1000)
    recording.kernel_mmap("/gone/other.ko", 0xFFFFFFFFC0002000, 0x1000)
    recording.comm(10, "kworker")
    for address in addresses:
        recording.sample(10, KERNEL, address)
    return recording


@pytest.mark.parametrize(("start", "in_module"), [(TEXT, "play"), (MOVED, "?")])
def test_kallsyms_from_perfs_cache(symd: Program, start: int, in_module: str) -> None:
    in_perf_cache(symd, KERNEL_ID, "kallsyms").write_text(
        f"{TEXT:x} T _text\n{TEXT + 0x100:x} t tick.isra.0\n{TEXT + 0x200:x} D table\n"
        "ffffffffc0002000 t stale\t[unloaded]\nffffffffc0001000 t play\t[snd_hda]\n"
    )
    addresses = start + 0x1FF, start + 0x200, 0xFFFFFFFFC0001010, 0xFFFFFFFFC0002010
    assert leaves(symd, kernel_recording(start, KERNEL_ID, *addresses).write(symd.cwd)) == {
        f"{KERNEL_NAME}!tick",
        f"{KERNEL_NAME}!?",
        f"snd-hda.ko.xz!{in_module}",
        "other.ko!?",
    }


def test_the_running_kernel_does_not_name_another(symd: Program) -> None:
    path = kernel_recording(TEXT, KERNEL_ID, TEXT + 0x5000).write(symd.cwd)
    assert leaves(symd, path) == {f"{KERNEL_NAME}!?"}


def test_a_moved_kernel_through_vmlinux(symd: Program, server: SymbolServer) -> None:
    vmlinux = symd.cwd / "vmlinux"
    source = 'asm(".text; .globl _text; _text: nop"); void idle(void) {} void tick(void) {}'
    flags = ["-g", "-nostdlib", "-static", "-fno-toplevel-reorder", f"-Wl,-Ttext={TEXT:#x},-e0"]
    run("gcc", *flags, "-xc", "-", "-o", vmlinux, stdin=source)
    address = dict(functions(vmlinux))["tick"].start - TEXT + MOVED
    path = kernel_recording(MOVED, build_id(vmlinux), address).write(symd.cwd)
    publish_debug_file(symd, server, vmlinux)
    assert leaves(symd, path) == {f"{KERNEL_NAME}!tick"}


def test_bpf_programs_are_named_by_their_records(symd: Program) -> None:
    recording = kernel_recording(TEXT, KERNEL_ID)
    start = 0xFFFFFFFFC0100000
    recording.add(
        17, start.to_bytes(8, "little") + b"\x40\0\0\0\1\0\0\0bpf_prog_x".ljust(24, b"\0")
    )
    recording.sample(10, KERNEL, start + 1)
    assert leaves(symd, recording.write(symd.cwd)) == {"[bpf]!bpf_prog_x"}


def jit_recording(folder: Path, host: str = "") -> tuple[Path, Path]:
    recording = Recording(host=host, now=time.monotonic_ns())
    recording.comm(10, "java", is_exec=True)
    recording.mmap(10, "//anon", 0x10000)
    recording.sample(10, 0x10005, 0x10120)
    recording.exit(10)
    names = folder / "perf-10.map"
    names.write_bytes(b"\xef\xbb\xbf10000 10 int A.b(int, long)\r\nnoise\n\n0x10100  0x20\tmain ")
    return recording.write(folder), names


def test_a_jit_map_beside_the_recording(symd: Program) -> None:
    path, _ = jit_recording(symd.cwd, host="elsewhere")
    assert symd.folded(path) == {"java (10);[jit]!main;[jit]!int A.b(int, long)": 1}


def test_jit_code_with_two_names_gets_neither(symd: Program) -> None:
    recording = Recording()
    recording.mmap(10, "//anon", 0x10000)
    expected = {
        0x0F: "old",
        0x10: "?",
        0x1F: "?",
        0x20: "old",
        0x38: "?",
        0x40: "last",
        0x68: "same",
    }
    for offset in expected:
        recording.sample(10, 0x10000 + offset, tid=100 + offset)
    (symd.cwd / "perf-10.map").write_text(
        "10030 20 last\n10000 40 old\n10010 10 new\n10060 10 same\n10064 10 same\n"
    )
    path = recording.write(symd.cwd)
    for offset, name in expected.items():
        result = symd.run("translate", "-f", "folded", "--thread", str(100 + offset), path)
        assert [stack.split(";")[-1] for stack in result.folded()] == [f"[jit]!{name}"]
        assert "several names" in result.stderr


@pytest.mark.parametrize("cause", ["", "older", "long after", "a link", "another machine"])
def test_a_jit_map_in_a_shared_folder_needs_evidence(symd: Program, cause: str) -> None:
    shared = symd.cwd / "shared"
    shared.mkdir()
    shared.chmod(0o1777)
    path, names = jit_recording(shared, host="elsewhere" * (cause == "another machine"))
    os.utime(names, (time.time() + {"older": -600, "long after": 600}.get(cause, 0),) * 2)
    if cause == "a link":
        names.symlink_to(names.rename(shared / "real"))
    result = symd.run("translate", "-f", "folded", path)
    assert ("[jit]!main" in result.stdout) == (cause == "")
    assert cause in result.stderr


def perf(symd: Program, *arguments: Argument) -> bytes:
    command = ["perf", *map(str, arguments)]
    done = subprocess.run(
        command, cwd=symd.cwd, env=symd.environment(), capture_output=True, timeout=TIMEOUT
    )
    if done.returncode != 0 and arguments[0] == "record":
        pytest.skip(f"perf cannot record here: {done.stderr.decode()[:200]}")
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "options", [[], ["-z"], ["--buildid-mmap"], ["-e", "page-faults"], ["-o", "-"]], ids=" ".join
)
def test_a_fresh_recording_agrees_with_perf_report(symd: Program, options: list[str]) -> None:
    app = compile_app(symd.cwd, "-no-pie")
    piped = perf(symd, "record", "-e", "cpu-clock", "-g", "-o", "perf.data", *options, app)
    if piped:
        (symd.cwd / "perf.data").write_bytes(piped)
    view = ["report", "--stdio", "-i", "perf.data", "-g", "none", "-t", ";"]
    table = perf(symd, *view, "--no-children", "-F", "period,dso,sym").decode()
    table = table.partition("of event 'page-faults")[0]
    modules: Counter[str] = Counter()
    named: Counter[str] = Counter()
    for period, module, name in re.findall(r"^ *(\d+) *;(\S+) *;\[.\] (\S+)", table, re.MULTILINE):
        modules[module] += int(period)
        if module in ("app", KERNEL_NAME) and not re.search(
            "^0x|@plt|^_init|^_fini|^__do_gl", name
        ):
            named[f"{module}!{name.partition('.')[0]}"] += int(period)

    stacks = symd.folded("--no-inlines", "perf.data")
    own_modules: Counter[str] = Counter()
    own_named: Counter[str] = Counter()
    for stack, period in stacks.items():
        leaf = stack.rpartition(";")[2]
        own_modules[leaf.partition("!")[0]] += period
        own_named[leaf] += period
    assert own_modules == modules
    assert named["app!spin"] == own_named["app!spin"] > 0
    # The two may choose differently among the names that share an address.
    assert (named - own_named).total() <= named.total() // 5
    for caller in "heavy", "light":
        assert any(stack.endswith(f"app!main;app!{caller};app!spin") for stack in stacks)


def test_a_fresh_dwarf_recording_gets_the_command(symd: Program) -> None:
    options = ["-e", "cpu-clock", "-F", "200", "--call-graph", "dwarf", "-o", "perf.data"]
    perf(symd, "record", *options, compile_app(symd.cwd))
    result = symd.run("translate", "-f", "folded", "perf.data")
    assert "perf script -i perf.data" in result.stderr
    assert all(stack.split(";")[1] == "[no stack]" for stack in result.folded())
    assert any(stack.endswith("app!spin") for stack in result.folded())
