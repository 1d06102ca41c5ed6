// Describes a profile's modules to libsymd, each with the symbol files that came with the trace.
#pragma once

#include "client/symd.h"
#include "stacks/profile.h"
#include "trace/input.h"

/** A zeroed batch is empty. It copies what it is given, but borrows the input's paths. */
struct module_batch {
    struct arena arena;
    VECTOR(struct symd_module) modules;
};

void module_batch_deinit(struct module_batch *batch);

/** Adds a module that has a key. The result is valid until the next is added. */
struct symd_module *module_batch_add(struct module_batch *batch,
                                     const struct stack_profile *profile, uint32_t number,
                                     uint64_t weight, struct trace_input *input);
