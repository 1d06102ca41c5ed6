"""The code that a DPC or an ISR landed on is not billed for it, in `translate` or in `fold`."""

from pathlib import Path

import pytest

from support.etl import Module
from support.game import KERNEL, Game, pdb_of
from support.program import Program

FUNCTIONS = [
    "NtReadFile",
    "KiIdleLoop",
    "KiDpcInterrupt",
    "KiRetireDpcList",
    "KiExecuteAllDpcs",
    "KiExecuteDpc",
    "KiInterruptDispatchNoLock",
    "KiCallInterruptServiceRoutine",
    "KeSetEvent",
]

# The marker, the recorded stack, and after a bar the part of it that is billed. A word with a dot
# is a module, "nt" is a kernel function with no name, and any other word is one with a name.
CASES = {
    "a system call": "dpc game.exe NtReadFile ntfs.sys KiDpcInterrupt | KiRetireDpcList "
    "KiExecuteAllDpcs gpu.sys KeSetEvent",
    "the idle loop": "dpc KiIdleLoop | KiRetireDpcList gpu.sys",
    "a threaded DPC": "dpc game.exe nt | KiExecuteDpc gpu.sys",
    "an ISR on a DPC": "isr KiIdleLoop KiRetireDpcList net.sys KiInterruptDispatchNoLock | "
    "KiCallInterruptServiceRoutine gpu.sys",
    "the dispatcher itself": "isr game.exe NtReadFile net.sys | KiInterruptDispatchNoLock",
    "a name outranks the shape": "dpc game.exe | KiRetireDpcList gpu.sys nt nt nt",
    "a DPC by its shape": "dpc game.exe nt nt net.sys nt ntfs.sys | nt nt nt nt gpu.sys nt nt nt",
    "a driver that has no ISR": "isr game.exe nt win32k.sys nt ntfs.sys | nt gpu.sys nt",
    "an idle DPC has no such shape": "dpc | nt nt gpu.sys nt nt nt",
    "an ISR has no such shape": "isr game.exe | nt gpu.sys nt nt nt",
    "a walk that broke off": "dpc game.exe | net.sys nt nt nt gpu.sys",
    "a file system in a DPC": "dpc game.exe | nt nt nt gpu.sys nt ntfs.sys nt",
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES.keys())
def test_only_the_interrupts_own_frames_are_billed(
    symd: Program, game: Game, tmp_path: Path, case: str
) -> None:
    pdb_of(KERNEL, *FUNCTIONS).write_to_store(tmp_path / "store", "ntoskrnl.pdb")
    symd.env["_NT_SYMBOL_PATH"] = tmp_path / "store"
    code = {"nt": game.kernel + 0xF010, "game.exe": game.exe + 0x10, "gpu.sys": game.driver + 0x10}
    for place, name in enumerate(["ntfs.sys", "win32k.sys", "net.sys"], 3):
        code[name] = game.trace.driver(Module.named(name), place * 0x100_0000) + 0x10
    labels = {word: f"{word}!?" for word in code} | {"nt": "ntoskrnl.exe!?"}
    for place, name in enumerate(FUNCTIONS, 1):
        code[name], labels[name] = game.kernel + place * 0x1000 + 0x10, f"ntoskrnl.exe!{name}"
    kind, *words = case.replace("|", "").split()
    billed = [labels[word] for word in case.split("|")[1].split()]
    thread, root = game.trace.idle_thread, "Idle (0)"
    if "game.exe" in words:
        thread, root = game.main, "game.exe (100)"
    thread.sample(*(code[word] for word in words), dpc=kind == "dpc", isr=kind == "isr")
    path = game.trace.write(tmp_path / "game.etl")

    addresses = symd.run("translate", "--addresses", "--idle", path).stdout

    expected = {";".join([root, f"[{kind}]", *billed]): 1}
    assert symd.folded(path, "--idle") == expected
    assert symd.run("fold", stdin=addresses).folded() == expected
    assert addresses.splitlines()[-1].count("+0x") == len(words)
    functions = symd.json(path)["cpu"]["functions"]
    assert {f"{row['module']}!{row['name']}" for row in functions} == set(billed)


def test_a_dpc_between_kernel_samples_that_share_a_user_half(symd, game, tmp_path):
    first = game.trace.now
    game.main.sample(game.kernel + 0x10)
    game.main.sample(game.kernel + 0x10, game.driver + 0x20, dpc=True)
    game.main.sample(game.kernel + 0x30)
    game.main.stack(first, game.exe + 0x40)

    assert symd.folded(game.trace.write(tmp_path / "game.etl")) == {
        "game.exe (100);game.exe!?;ntoskrnl.exe!?": 2,
        "game.exe (100);[dpc];ntoskrnl.exe!?;gpu.sys!?": 1,
    }


def test_real_traces(symd: Program, corpus: Path) -> None:
    """Neither has symbols for its kernel."""
    for name, interrupted in ("slow_ppt", "win32k.sys"), ("net.4.5.2.x64", "BasicRender.sys"):
        path = corpus / f"traces/{name}.etl.zip"
        addresses = symd.run("translate", "--addresses", "--idle", path).stdout

        stacks = symd.folded(path, "--idle")

        def in_interrupts(lines: list[str]) -> str:
            return "".join(line for line in lines if ";[dpc];" in line or ";[isr];" in line)

        assert interrupted in in_interrupts(addresses.splitlines())
        assert interrupted not in in_interrupts(list(stacks))
        assert symd.run("fold", stdin=addresses).folded() == stacks
