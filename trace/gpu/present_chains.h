// Joins the steps and the queue packets that tell of one present.
#pragma once

#include "trace/gpu/frames.h"

struct present_chain {
    struct gpu_frame frame; // Without what depends on its stream.
    uint64_t swap_chain, window;
    int64_t handed_over; // To the compositor; or GPU_NO_TIME.
    uint32_t source;     // Of a flip.
    uint16_t steps;      // A bit for each type of step that it has had.
    uint8_t flags;       // Those of all its steps.
};

static inline bool present_chain_has(const struct present_chain *chain, enum present_step_type type)
{
    return chain->steps >> type & 1;
}

/** Appends a chain for each present, in time order. Call it after gpu_executions_find(). */
void present_chains_join(struct trace *trace, struct spill *chains);
