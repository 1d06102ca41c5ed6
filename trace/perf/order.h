// Puts records in time order. perf empties each processor's buffer in turn and then marks the end
// of a round, so nothing that is still to come is older than the newest record of the round before.
#pragma once

#include "base/buffer.h"
#include "trace/perf/events.h"

struct perf_timed_record {
    struct perf_record record; // Without its trailer.
    uint64_t time;
    uint32_t event, tid;
};

struct perf_waiting {
    uint64_t time;
    size_t place; // In the buffer.
};

/** Zero it, and set the first two. */
struct perf_order {
    void (*on_record)(void *context, const struct perf_timed_record *record);
    void *context;

    struct buffer records, spare;
    VECTOR(struct perf_waiting) waiting;
    uint64_t newest, safe_until;
    uint64_t given_until, late_records;
};

void perf_order_deinit(struct perf_order *order);

/** Copies the record. If too many are waiting, the older half goes out. */
void perf_order_add(struct perf_order *order, const struct perf_timed_record *record);

void perf_order_end_round(struct perf_order *order);
void perf_order_finish(struct perf_order *order);
