// Reads the text that `perf script` writes.
#pragma once

#include "trace/input.h"
#include "trace/ready.h"

/** Obeys the filter's threads and times, or fails if the text lacks them. */
MUST_USE enum status script_read(const struct trace_input *input, const struct trace_filter *filter,
                                 const struct trace_observer *observer, struct error *err,
                                 struct trace *trace, struct ready_stacks *stacks);
