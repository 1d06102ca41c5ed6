"""Makes up the trace that Windows might record of the toy game. Nothing here is measured."""

import random

from support.etl import Module, Phase, Session, Trace
from toolchain import Binary

DURATION_MS = 3000

FRAME = "main", "game::run_frame"
STEP = *FRAME, "physics::World::step"
CONTACTS = *STEP, "physics::World::find_contacts"
SCENE = *FRAME, "render::draw_scene"
MIXER = "audio::mixer_thread", "audio::mix_voices"

# The share of each thread's time that each call path takes. The rest is idle.
MAIN_THREAD = {
    CONTACTS: 0.52,
    (*CONTACTS, "physics::World::resolve_contact"): 0.11,
    (*STEP, "physics::World::integrate"): 0.05,
    SCENE: 0.02,
    (*SCENE, "render::draw_sprite"): 0.14,
    (*SCENE, "render::clear_screen"): 0.08,
    (*SCENE, "present"): 0.05,
}
AUDIO_THREAD = {MIXER: 0.04, (*MIXER, "audio::next_sample"): 0.09}


def record(exe: Binary, dll: Binary) -> Trace:
    trace = Trace(Session(cpus=2, buffer_size=65536))
    kernel = trace.driver(Module.named("kernel.sys"), 0x100_0000)
    driver = trace.driver(Module.named("display.sys"), 0x200_0000)
    game = trace.process(4242, exe.module.name, Phase.OPENING_RUNDOWN)
    code = {"present": range(driver + 0x1000, driver + 0x1080)}
    for binary, base in [(exe, 0x7FF6_1000_0000), (dll, 0x7FFA_2000_0000)]:
        game.load(binary.module, base, Phase.OPENING_RUNDOWN)
        for name, offsets in binary.functions.items():
            code[name] = range(base + offsets.start, base + offsets.stop)
    main, audio = (game.thread(tid, Phase.OPENING_RUNDOWN) for tid in (4246, 4250))

    chance = random.Random(1)
    for moment in range(1, DURATION_MS):
        for cpu, (thread, shares) in enumerate([(main, MAIN_THREAD), (audio, AUDIO_THREAD)]):
            trace.at(moment)
            if chance.random() > sum(shares.values()):
                trace.idle_thread.sample(kernel + 0x1000, cpu=cpu)
                continue
            *callers, leaf = chance.choices(list(shares), list(shares.values()))[0]
            middles = [code[caller][len(code[caller]) // 2] for caller in callers]
            thread.sample(*middles, chance.choice(code[leaf]), cpu=cpu)
    trace.rundown()
    return trace
