// Reads a perf.data into the trace model.
#pragma once

#include "trace/input.h"
#include "trace/trace.h"

/** It also looks on this machine for the files that the recording names. */
MUST_USE enum status perf_read(const struct trace_input *input,
                               const struct trace_observer *observer, struct error *err,
                               struct trace *trace);
