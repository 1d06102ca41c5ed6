// Zip archives of traces, as PerfView, Visual Studio and people make them.
#pragma once

#include "trace/input.h"

/** Unpacks the archive's traces into `input` and lists its symbol files there. Takes over `*fd`. */
MUST_USE enum status trace_archive_read(struct trace_input *input, const char *path, int *fd,
                                        const struct trace_observer *observer, struct error *err);
