// Turns every sample, and every other event's stack, into a stack of modules and offsets under its
// process, and weighs the profile by the samples that pass the filter.
#pragma once

#include "trace/analysis.h"

/** Of the samples that pass the filter. The counts of flawed stacks leave idle samples out. */
struct cpu_facts {
    uint64_t samples, idle;
    uint64_t idle_interrupts; // Samples of DPCs and ISRs that ran on an idle processor.
    uint64_t without_stack, without_half, truncated;
    int64_t first_time, last_time;
};

/** It comes before the other analyses. If the profile may have spare stacks, it fills `row_stacks`.
 */
void attribution_run(struct analysis *analysis, bool weighs_samples, struct cpu_facts *facts);
