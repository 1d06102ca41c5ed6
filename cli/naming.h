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
    bool no_inlines, lines, keep_offsets;
};

/** The options, for a command's list, that set what a request makes of frames. */
#define NAMING_OPTIONS(request)                                                                    \
    {"no-inlines", NULL, cli_set_flag, &(request)->no_inlines, "give inlined calls no frames", 0}, \
        {"lines", NULL, cli_set_flag, &(request)->lines, "tell frames apart by file and line", 0}

struct module_outcome {
    enum symbol_status status;
    const char *detail;
    const char *inferred_key; // The NAME/ID that its image led to, or NULL.
};

/** Apart from `stacks`, which the caller frees, it lives in the arena that was given. */
struct naming_result {
    uint32_t *stacks;                      // What each recorded stack became.
    const struct module_outcome *outcomes; // For each module of the recorded profile.
    const char *const *source_notes; // A sentence on each source that had nothing, up to a NULL.
};

/** Fills `named`. */
struct naming_result naming_fold(const struct naming_request *request, struct arena *arena,
                                 struct stack_profile *named);
