// The modules that traces need. Files of one capture are read together, since the identities of
// one file's images can be in another.
#pragma once

#include "cli/prefetch/wants.h"
#include "trace/etl/log.h"
#include "trace/trace.h"

struct waiting_log {
    struct trace_file file; // Not open. Its name is its path.
    struct etl_log header;
    bool is_taken;
};

/** A zeroed list is empty. */
struct trace_logs {
    VECTOR(struct waiting_log) waiting;
    struct arena arena;
};

void trace_logs_deinit(struct trace_logs *logs);

/** Notes an .etl file, of which only the header is read for now. */
MUST_USE enum status trace_logs_add(struct trace_logs *logs, const struct trace_file *file,
                                    struct error *err);

/** Opens the files of the next capture. STATUS_OK with no files is the end. */
MUST_USE enum status trace_logs_take_capture(struct trace_logs *logs, struct error *err,
                                             struct trace_input *input);

/** Draws the progress bar. */
extern const struct trace_observer traces_observer;

/** Reads one capture, and adds the modules that translating it needs, or all that it loaded. */
MUST_USE enum status traces_want_capture(struct trace_input *input, bool all, struct wants *wants,
                                         struct error *err);

/** Adds the modules that have frames in these stacks, or all that the profile knows. */
MUST_USE enum status traces_want_profile(const struct stack_profile *profile,
                                         struct trace_input *input, bool all, struct wants *wants,
                                         struct error *err);
