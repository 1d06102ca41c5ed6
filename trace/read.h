// Hands an input to the reader of its format.
#pragma once

#include "trace/input.h"
#include "trace/ready.h"

/** Damage is counted in the trace's facts, and is no failure. Text is filtered as it is read, and
 * fills `ready` in place of the trace's samples. */
MUST_USE enum status trace_read(const struct trace_input *input, const struct trace_filter *filter,
                                const struct trace_observer *observer, struct error *err,
                                struct trace *trace, struct ready_stacks *ready);
