// What each process allocated, how full each segment was, and what long packets referred to.
// Segments belong to the whole machine, so only the filter's times apply to them.
#pragma once

#include "trace/analysis.h"
#include "trace/gpu/executions.h"

#define GPU_USE_POINTS 200
#define GPU_LARGEST_ALLOCATIONS 100
#define GPU_LONGEST_REFERRERS 10
#define GPU_FULL_PERCENT 90

struct gpu_tally {
    uint64_t count, unsized;
    uint64_t bytes; // Of those whose size is known.
};

struct gpu_owner_use {
    struct gpu_tally created, destroyed, evicted;
    struct gpu_tally alive;     // At the end of the range. Without a rundown, a lower bound.
    struct gpu_tally displaced; // Last seen in another segment than the one that it preferred.
    uint64_t local_peak;        // The highest that Windows reported on any adapter, or 0.
    uint32_t first_gauge;
};

struct gpu_use_point {
    int64_t time;
    uint64_t bytes;
};

struct gpu_gauge_use {
    uint32_t next; // Of the same process.
    bool has_start, has_value;
    uint64_t start, end;
    struct gpu_use_point peak;
    VECTOR(struct gpu_use_point) series; // The highest in each part of the range that has a change.
    struct gpu_tally evicted;
    struct gpu_tally crowded_out; // Evicted while the segment was full,
    struct span crowded;          // from the first of them to the last.
};

/** A zeroed one is empty. */
struct gpu_memory_use {
    VECTOR(struct gpu_owner_use) owners; // By process.
    struct gpu_owner_use all;
    VECTOR(struct gpu_gauge_use) gauges;    // Beside the model's.
    VECTOR(struct gpu_allocation) largest;  // That were alive in the range; the largest first.
    VECTOR(struct gpu_execution) referrers; // The longest packets with recorded references.
};

void gpu_memory_use_run(struct analysis *analysis, struct gpu_executions *executions,
                        const bool *takes_process, struct gpu_memory_use *use);
void gpu_memory_use_deinit(struct gpu_memory_use *use);

/** The allocations that a queue packet refers to. */
struct gpu_tally gpu_tally_references(struct gpu_memory *memory, uint32_t queue_packet);
