// Hands an input to the reader of its format.
#pragma once

#include "trace/input.h"
#include "trace/trace.h"

/** Damage is counted in the trace's facts, and is no failure. */
MUST_USE enum status trace_read(const struct trace_input *input,
                                const struct trace_observer *observer, struct error *err,
                                struct trace *trace);
