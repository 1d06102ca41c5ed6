// Reads Windows ETW traces, with no Windows API.
#pragma once

#include "trace/input.h"
#include "trace/trace.h"

/** Reads all the input's files as one capture. Damage is counted in the facts, and is no failure.
 */
MUST_USE enum status etl_read(const struct trace_input *input,
                              const struct trace_observer *observer, struct error *err,
                              struct trace *trace);
