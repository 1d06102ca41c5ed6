"""POST /v1/resolve and /v1/fold, in both encodings."""

import json
import re
import subprocess
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random
from typing import Any

import pytest

from support.api import Json, encode_fold, identity, post_binary, post_json, send
from support.daemon import name_and_id, serve, wait_until
from support.game import DRIVER, GAME, KERNEL, NTDLL, Game, pdb_of
from support.pdb_writer import Inline, Line, Pdb
from support.pe_writer import Export, Image
from support.program import ROOT, Program
from support.symbol_server import Gate, SymbolServer

Post = Callable[[str, str, Json], Json]
both_encodings = pytest.mark.parametrize("post", [post_json, post_binary])

AWKWARD = 'operator""\\<é>\t'


def with_draw(pdb: Pdb) -> Pdb:
    lines = [Line(0x3000, 20, "draw.cpp"), Line(0x3010, 21, "draw.cpp")]
    clamp = Inline("clamp", [(0x3010, 0x10, 70)], file="math.h")
    return pdb.add_function("draw", 0x3000, 0x40, lines, [clamp])


@pytest.fixture
def url(symd: Program, server: SymbolServer) -> str:
    """A daemon that can fetch the symbols of all but the driver."""
    game = with_draw(pdb_of(GAME, "main", "update")).add_function(AWKWARD, 0x4000, 0x10)
    game.add_function("twin_a", 0x5000, 0x10).add_function("twin_b", 0x5000, 0x10)
    server.publish(GAME.store_path, game.to_bytes())
    server.publish(NTDLL.store_path, pdb_of(NTDLL, "start", "wait").to_bytes())
    server.publish(KERNEL.store_path, pdb_of(KERNEL, "idle", "syscall").to_bytes())
    return serve(symd, "--listen", "127.0.0.1:0")


def qualities(module: Json) -> list[str]:
    return [answer["quality"] for answer in module["answers"]]


def folded(reply: Json) -> dict[str, int]:
    return {";".join(stack["frames"]): stack["weight"] for stack in reply["stacks"]}


def test_the_manuals_examples(url: str, server: SymbolServer) -> None:
    pdb = with_draw(Pdb().add_function("main", 0x1000, 0x100))
    server.publish(f"game.pdb/{pdb.debug_id}/game.pdb", pdb.to_bytes())
    manual = (ROOT / "docs/http.md").read_text().replace("http://127.0.0.1:8002", url)
    examples = re.findall(r"```sh\n(.*?)```\n```json\n(.*?)```", manual, re.DOTALL)

    assert len(examples) == manual.count("curl -s") == 2
    for command, reply in examples:
        output = subprocess.check_output(["/bin/sh", "-c", command], env={}, timeout=60)
        assert json.loads(output) == json.loads(reply)


def test_json_binary_and_the_command_agree(symd: Program, url: str) -> None:
    addresses = [*range(0xFF8, 0x5020, 4), 0x3014, 2**32 + 0x1000, 2**64 - 1]
    modules = [identity(module, addresses=addresses) for module in (GAME, DRIVER, NTDLL)]
    request = {"modules": [*modules, {"addresses": [1]}, identity(GAME, addresses=[])]}
    post_json(url, "resolve", request)  # From now on the driver's miss is a remembered one.
    reply = post_json(url, "resolve", request)

    assert reply == post_binary(url, "resolve", request)
    statuses = [module["status"] for module in reply["modules"]]
    assert statuses == ["found", "not_found", "found", "no_identity", "found"]
    printed = symd.run("resolve", "-f", "json", name_and_id(GAME), *map(hex, addresses)).stdout
    assert reply["modules"][0]["answers"] == [json.loads(line) for line in printed.splitlines()]
    answers = {answer["address"]: answer for answer in reply["modules"][0]["answers"]}
    assert answers["0x4000"]["frames"][0]["function"] == AWKWARD.replace("\t", "\ufffd")
    assert answers["0x5000"]["aliases"] == ["twin_b"]
    assert answers["0xffffffffffffffff"]["quality"] == "no_symbol"


@both_encodings
@pytest.mark.parametrize(
    ("options", "fields"),
    [([], {}), (["--no-inlines"], {"inlines": False}), (["--lines"], {"lines": True})],
)
def test_fold_gives_the_stacks_of_translate(
    symd: Program, url: str, tmp_path: Path, post: Post, options: list[str], fields: Json
) -> None:
    game, random = Game(), Random(1)
    bases = [game.exe, game.ntdll, game.kernel, game.driver]
    offsets = [0x1000, 0x1010, 0x1100, 0x2000, 0x2100, 0x3010, 0x3011, 0x3020, 0x3040]
    stacks = []
    for _ in range(300):
        modules = random.choices([0, 1], k=random.randint(1, 4))
        modules += random.choices([2, 3], k=random.randint(0, 2))
        frames = [(module, random.choice(offsets)) for module in modules]
        weight = random.randint(1, 3)
        game.main.sample(*(bases[module] + offset for module, offset in frames), count=weight)
        stacks.append({"weight": weight, "frames": ["game.exe (100)", *frames]})
    listed = [identity(m, kernel=m in (KERNEL, DRIVER)) for m in (GAME, NTDLL, KERNEL, DRIVER)]

    reply = post(url, "fold", {"modules": listed, "stacks": stacks, **fields})

    assert folded(reply) == symd.folded(game.trace.write(tmp_path / "game.etl"), *options)
    weights = [stack["weight"] for stack in reply["stacks"]]
    assert weights == sorted(weights, reverse=True)
    assert sum(weights) == sum(stack["weight"] for stack in stacks)
    assert [module["status"] for module in reply["modules"]] == [*["found"] * 3, "not_found"]


@both_encodings
def test_the_kernel_frames_that_a_dpc_landed_on_are_dropped(url: str, post: Post) -> None:
    kernel, driver = (0, 0x2010), (1, 0x10)
    frames = ["[dpc]", kernel, driver, kernel, kernel, kernel]
    request = {
        "modules": [identity(KERNEL, kernel=True), identity(DRIVER, kernel=True)],
        "stacks": [{"frames": [root, *frames]} for root in ("game.exe (100)", "Idle (0)")],
    }

    call = ";ntoskrnl.exe!syscall"
    assert folded(post(url, "fold", request)) == {
        f"game.exe (100);[dpc]{call * 3}": 1,
        f"Idle (0);[dpc]{call};gpu.sys!?{call * 3}": 1,
    }


@both_encodings
def test_kinds_of_frames(url: str, post: Post) -> None:
    stacks: list[list[Any]] = [
        [(0, 0x1100), (1, 0x1100), (0, 0x1100)],
        [(0, 0x2000, "exact"), (0, 0x2000), (None, 0x7FF6_1000)],
        ["a\nb", (0, 0x1010), "[dpc]", (0, 0x2010), (2, 0x2010)],
        [(0, 0x1010), (3, 0x1010)],
        [],
    ]
    request = {
        "modules": [identity(GAME), identity(GAME), identity(KERNEL, kernel=True)],
        "stacks": [{"frames": frames} for frames in stacks] + [{"frames": ["no"], "weight": 0}],
        "keep_offsets": True,
    }
    reply = post(url, "fold", request)

    assert folded(reply) == {
        "game.exe!main;game.exe!main;game.exe+0x1100": 1,
        "game.exe!update;game.exe+0x2000;[unknown]": 1,
        "a\ufffdb;game.exe!main;[dpc];ntoskrnl.exe!syscall": 1,
        "game.exe!main;[bad frame]": 1,
        "[no stack]": 1,
    }
    assert reply["warnings"] == ["stacks[3].frames[1]: there is no such module"]


@both_encodings
def test_an_image_without_its_pdb(url: str, server: SymbolServer, post: Post) -> None:
    image = Image(exports=[Export("Present", 0x1000)])
    server.publish(f"app.dll/{image.code_id}/app.dll", image.to_bytes())
    listed = {"code_file": "app.dll", "code_id": image.code_id}
    reply = post(url, "fold", {"modules": [listed], "stacks": [{"frames": [(0, 0x1000)]}]})

    assert folded(reply) == {"app.dll!Present": 1}
    (module,) = reply["modules"]
    assert (module["status"], module["shortfall"]) == ("found", "not_found")


def test_bad_addresses_and_modules_spare_the_rest(url: str) -> None:
    bad = ["main", -1, 1.5, 2.0**53, 2**64, None, [1, [2]], ""]
    modules = [
        identity(GAME, addresses=["1000", *bad, " 0X2004 "]),
        "game.pdb",
        identity(GAME, addresses=[0x1000], file="/etc/passwd"),
        identity(GAME, addresses=[0x1000], debug_id=7),
        identity(NTDLL, addresses=["x", 4096.0], code_id=None),
    ]
    reply = post_json(url, "resolve", {"modules": modules})
    game, text, unknown, mistyped, ntdll = reply["modules"]

    assert qualities(game) == ["function", *["bad_address"] * len(bad), "function"]
    assert [answer["address"] for answer in game["answers"][:3]] == ["0x1000", "main", "-1"]
    assert reply["warnings"][0].startswith("modules[0].addresses[1]: an address is a hex string")
    assert text["detail"] == "modules[1]: expected an object, not a string"
    assert unknown["detail"].startswith("modules[2].file: no such field; there are debug_file,")
    assert mistyped["detail"] == "modules[3].debug_id: expected a string, not a number"
    assert qualities(unknown) == qualities(mistyped) == ["no_identity"]
    assert qualities(ntdll) == ["bad_address", "function"]


def test_bad_frames_keep_their_weight(url: str) -> None:
    bad = [7, [0], [-1, 0], [0, "x"], [0, 1, "exactly"], [0, 1, "exact", 1], {}, [[0], 1]] * 3
    stacks = [{"frames": [[0, 0x1010], frame]} for frame in bad]
    reply = post_json(url, "fold", {"stacks": stacks, "modules": [identity(GAME)]})

    assert folded(reply) == {"game.exe!main;[bad frame]": len(bad)}
    assert reply["warnings"][3].startswith("stacks[3].frames[1][1]: an offset is")
    assert reply["warnings"][20:] == ["and more"]


def test_refusals_say_what_and_where(url: str) -> None:
    cases = [
        (b"", 400, "line 1, column 1: JSON parse error: premature EOF"),
        (b'{"modules": [\n {},\n ]}', 400, "line 3, column 2: JSON parse error"),
        (b"{} {}", 400, "trailing garbage"),
        (b'{"stacks": [{"frames": ["\xff"]}]}', 400, "invalid bytes in UTF8"),
        ("{}".encode("utf-16"), 400, "not UTF-8"),
        (b"[]", 400, "expected an object, not an array"),
        (b'{"symbol_path": "/tmp"}', 400, "symbol_path: no such field"),
        (b'{"modules": [], "modules": []}', 400, "modules: the field is given twice"),
        (b'{"deadline": "soon"}', 400, "deadline: 'soon' is not a time"),
        (b'{"lines": 1}', 400, "lines: expected true or false, not a number"),
        (b'{"stacks": [{}, {"weight": 0.5}]}', 400, "stacks[1].weight: expected a whole number"),
        (b'{"stacks": [{"weight": 18446744073709551615}, {}]}', 413, "add up past 64 bits"),
        (b'{"modules": ' + b"[" * 100_000, 413, "nested over 32 deep"),
        (b'{"modules": [' + b"{}," * 100_001, 413, "more than 100000 modules"),
    ]
    for body, code, complaint in cases:
        status, reply = send(url, body, "POST /v1/fold")
        assert (status, complaint in json.loads(reply)["error"]) == (code, True), reply
    assert b"stacks: no such field" in send(url, b'{"stacks": []}')[1]


def test_a_damaged_binary_fold_is_refused(url: str) -> None:
    good = encode_fold({"modules": [identity(GAME)], "stacks": [{"frames": ["a", (0, 1)]}]})
    assert {send(url, good[:size], "POST /v1/fold")[0] for size in range(len(good))} == {400}
    changed = (good[:at] + b"\xff" + good[at + 1 :] for at in range(len(good)))
    assert {send(url, body, "POST /v1/fold")[0] for body in changed} <= {200, 400, 403, 413}
    assert send(url, good, "POST /v1/fold")[0] == 200


def test_the_content_type_outranks_the_first_byte(url: str) -> None:
    binary = {"Content-Type": "application/x-symd-batch"}
    assert send(url, b"{}", headers=binary)[1].startswith(b"the body is not a symd batch")
    assert b'{"error"' in send(url, b"SYMQ", headers={"Content-Type": "Application/JSON; a=b"})[1]
    assert send(url, b"\xef\xbb\xbf\r\n{}\r\n") == (200, b'{"warnings":[],"modules":[]}\n')


@both_encodings
def test_a_slow_module_is_pending_and_then_found(
    url: str, server: SymbolServer, post: Post
) -> None:
    request = {"modules": [identity(module, addresses=[0x1000]) for module in (GAME, NTDLL)]}
    post(url, "resolve", {"modules": request["modules"][:1]})
    server.behave(gate := Gate())

    game, ntdll = post(url, "resolve", {**request, "deadline": 0.05})["modules"]
    assert (qualities(game), qualities(ntdll)) == (["function"], ["pending"])
    gate.release()
    assert qualities(post(url, "resolve", request)["modules"][1]) == ["function"]
    assert server.keys.count(NTDLL.store_path) == 1


def test_waiting_requests_leave_room_for_others(url: str, server: SymbolServer) -> None:
    def ask(module: Any) -> str:
        reply = post_json(url, "resolve", {"modules": [identity(module)], "deadline": "1h"})
        return str(reply["modules"][0]["status"])

    ask(GAME)
    server.behave(gate := Gate())
    with ThreadPoolExecutor(140) as pool:
        waiting = [pool.submit(ask, NTDLL) for _ in range(140)]
        wait_until(lambda: sum(request.done() for request in waiting) == 140 - 64)
        assert ask(GAME) == "found"
        gate.release()
    assert Counter(request.result() for request in waiting) == {"found": 64, "pending": 76}


def test_offline_and_refresh(url: str, server: SymbolServer) -> None:
    def status(**fields: bool) -> str:
        reply = post_json(url, "resolve", {"modules": [identity(DRIVER)], **fields})
        return str(reply["modules"][0]["status"])

    assert status(offline=True) != "found"
    assert server.keys == []
    assert status() == "not_found"
    server.publish(DRIVER.store_path, pdb_of(DRIVER, "submit").to_bytes())
    assert (status(), status(refresh=True)) == ("not_found", "found")
