// Traces that were compressed with gzip.
#pragma once

#include "trace/input.h"

static inline bool trace_is_gzip(struct bytes prefix)
{
    return bytes_start_with(prefix, bytes_of("\x1f\x8b"));
}

/** Unpacks a regular file into a scratch file, which takes its place. */
MUST_USE enum status trace_gunzip(struct trace_file *file, const struct trace_observer *observer,
                                  struct error *err);
