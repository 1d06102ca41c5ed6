// Stacks that come ready made, as text. They need no attribution, so they skip the sample table.
#pragma once

#include "trace/attribution.h"

struct ready_stacks {
    struct stack_profile profile;
    stack_weights periods;
};

void ready_stacks_deinit(struct ready_stacks *stacks);

/** Drops those of other processes. Fails if the stacks do not tell what the filter asks. */
MUST_USE enum status ready_stacks_filter(struct ready_stacks *stacks,
                                         const struct trace_filter *filter, struct error *err);

/** In place of attribution_run(). It moves the stacks into the analysis. */
void ready_stacks_hand_over(struct ready_stacks *stacks, struct analysis *analysis,
                            struct cpu_facts *facts);
