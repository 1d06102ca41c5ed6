// Which part of a trace the user asked about. Every analysis obeys it.
#pragma once

#include "trace/trace.h"

/** An empty list lets everything through. */
struct trace_filter {
    VECTOR(const char *) processes; // Each a pid, or a name with or without ".exe", in any case.
    VECTOR(uint32_t) tids;
    int64_t from, to; // `to` is the first moment that is left out.
};

#define TRACE_FILTER_ALL ((struct trace_filter){.from = INT64_MIN, .to = INT64_MAX})

void trace_filter_deinit(struct trace_filter *filter);

bool trace_filter_is_set(const struct trace_filter *filter);

bool trace_filter_takes_process(const struct trace_filter *filter, uint32_t pid, struct bytes name);
bool trace_filter_takes_tid(const struct trace_filter *filter, uint32_t tid);
bool trace_filter_takes_thread(const struct trace_filter *filter, const struct trace *trace,
                               uint32_t thread);

static inline bool trace_filter_has_times(const struct trace_filter *filter)
{
    return filter->from != INT64_MIN || filter->to != INT64_MAX;
}

static inline bool trace_filter_takes_time(const struct trace_filter *filter, int64_t time)
{
    return time >= filter->from && time < filter->to;
}
