// A look at which modules are busy while the trace is still being read, so that their symbols can
// be on the way before it ends.
#pragma once

#include "trace/filter.h"

struct hot_modules {
    struct stack_profile profile; // Only its modules are used.
    VECTOR(uint64_t) frames;      // For each module, how many of the frames looked at are in it.
    uint64_t samples_seen;
};

void hot_modules_init(struct hot_modules *hot);
void hot_modules_deinit(struct hot_modules *hot);

/** Looks at a bounded number of the samples since the last call. Returns whether a module is new.
 */
bool hot_modules_update(struct hot_modules *hot, struct trace *trace,
                        const struct trace_filter *filter);
