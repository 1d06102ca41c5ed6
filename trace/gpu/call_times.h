// The time that threads, DPCs and ISRs spent inside the graphics kernel and the display driver.
#pragma once

#include "trace/analysis.h"
#include "trace/runs.h"

/**
 * Times leave out the graphics DPCs and ISRs that ran on top of a thread. For a thread or a
 * process, only the count and the exclusive times take in more than its outermost calls.
 */
struct gpu_call_sum {
    uint64_t count;
    int64_t exclusive[GPU_LAYER_COUNT];
    int64_t vblank; // Exclusive time in the waits for a vertical blank, which is no layer's.
    int64_t total, longest, longest_at;
    uint64_t split_count;     // The calls for which the context switches tell these two:
    int64_t running, off_cpu; // what is left of `total` is not known.
};

static inline int64_t gpu_call_sum_exclusive(const struct gpu_call_sum *sum)
{
    return sum->exclusive[GPU_LAYER_UNKNOWN] + sum->exclusive[GPU_LAYER_KERNEL] +
           sum->exclusive[GPU_LAYER_DRIVER] + sum->vblank;
}

struct gpu_call_row {
    struct gpu_call_sum sum;
    uint32_t owner; // A thread or a process.
    uint32_t function;
};

typedef VECTOR(struct gpu_call_row) gpu_call_rows;

struct gpu_block_row {
    struct gpu_block first;
    uint32_t process;
    uint64_t count;
};

/** A zeroed one may be freed. Lists have the most time in the layers first, or the most blocks. */
struct gpu_call_times {
    struct span range;
    gpu_call_rows processes, threads;
    gpu_call_rows thread_functions; // But these are in order of thread before that.
    gpu_call_rows functions;        // Of all the chosen threads.
    bool has_interrupts;            // Not if the filter chooses threads.
    struct gpu_call_sum interrupts;
    gpu_call_rows interrupt_functions;
    VECTOR(struct gpu_block_row) blocks; // By process, reason and function.
};

/** It also marks the calls that the kernel's own events show to be a DPC's or an ISR's. */
void gpu_call_times_run(struct analysis *analysis, struct runs *runs, struct gpu_call_times *times);
void gpu_call_times_deinit(struct gpu_call_times *times);
