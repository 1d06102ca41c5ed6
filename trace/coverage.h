// The kinds of data that a trace may hold, and the time that each covers.
#pragma once

#include "base/macros.h"

enum trace_data {
    DATA_STRUCTURE, // Processes, threads, images and stacks, which everything needs.
    DATA_SAMPLES,
    DATA_SWITCHES,
    DATA_WAKES,
    DATA_DPCS,
    DATA_ISRS,
    DATA_DISK,
    DATA_FILES,
    DATA_METHODS,
    DATA_GPU,
    DATA_FRAMES,
    DATA_GPU_MEMORY,
    DATA_GPU_CALLS,
    TRACE_DATA_COUNT,
};

/** A set of those. */
typedef uint32_t trace_data_set;

#define DATA_BIT(data) (UINT32_C(1) << (data))
#define ALL_DATA UINT32_MAX

/** In nanoseconds from the start of the trace. */
struct span {
    int64_t from, to;
};

/** What the two have in common. It has no length if that is nothing. */
static inline struct span span_overlap(struct span left, struct span right)
{
    int64_t from = MAX(left.from, right.from);
    return (struct span){from, MAX(from, MIN(left.to, right.to))};
}

static inline int64_t span_length(struct span span)
{
    return span.to - span.from;
}

/** A zeroed one says that nothing was recorded. */
struct coverage {
    uint64_t events;
    struct span span; // From the first to the last.
};

static inline void coverage_add(struct coverage *coverage, struct coverage more)
{
    if (more.events == 0)
        return;
    if (coverage->events == 0)
        coverage->span = more.span;
    coverage->span.from = MIN(coverage->span.from, more.span.from);
    coverage->span.to = MAX(coverage->span.to, more.span.to);
    coverage->events += more.events;
}
