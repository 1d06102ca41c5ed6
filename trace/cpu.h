// The CPU analysis: every sample becomes a stack of modules and offsets under its process.
#pragma once

#include "trace/filter.h"

/** Of the samples that pass the filter. The counts of flawed stacks leave idle samples out. */
struct cpu_facts {
    uint64_t samples, idle;
    uint64_t idle_interrupts; // Samples of DPCs and ISRs that ran on an idle processor.
    uint64_t without_stack, without_half, truncated;
    int64_t first_time, last_time;
};

struct cpu_profile {
    struct stack_profile stacks;
    struct cpu_facts facts;
};

/** Call it once, after the whole trace is read. `cpu->stacks` must be initialised. */
MUST_USE enum status cpu_analyse(struct trace *trace, const struct trace_filter *filter,
                                 const struct trace_observer *observer, struct error *err,
                                 struct cpu_profile *cpu);
