// Names a recorded profile's frames through the daemon, and folds it.
#pragma once

#include "client/symd.h"
#include "index/outcome.h"
#include "stacks/profile.h"
#include "trace/input.h"

struct naming_request {
    const struct stack_profile *recorded;
    struct trace_input *input;
    struct symd_client *client; // NULL names nothing.
    int64_t time_left;
    bool keep_offsets;
};

struct module_outcome {
    enum symbol_status status;
    const char *detail;
};

/** Fills `named`. Returns, from `arena`, the outcome for each module of the recorded profile. */
const struct module_outcome *naming_fold(const struct naming_request *request, struct arena *arena,
                                         struct stack_profile *named);
