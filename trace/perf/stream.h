// Walks a perf.data's records in the order of the file, and expands those that are compressed.
#pragma once

#include "trace/perf/header.h"

struct perf_consumer {
    void (*on_record)(void *context, const struct perf_record *record);
    enum status (*on_progress)(void *context, uint64_t bytes_read, struct error *err);
    void *context;
};

enum perf_ending {
    PERF_ENDS_WHOLE,
    PERF_ENDS_CUT,     // Inside a record.
    PERF_ENDS_DAMAGED, // Records have no marks to find the next one by, so the rest was left.
};

MUST_USE enum status perf_stream_read(const struct trace_file *file,
                                      const struct perf_header *header,
                                      const struct perf_consumer *consumer, struct error *err,
                                      enum perf_ending *ending);
