// How long each thread, process and processor ran, from the context switches.
#pragma once

#include "trace/runs.h"
#include "trace/saturation.h"

#define TOP_THREADS 10

/** Running time includes that of the DPCs and ISRs that ran on top. */
struct cpu_time {
    int64_t running, in_dpcs, in_isrs;
    int64_t at_edges; // In cut runs that are no part of the other figures.
    uint64_t intervals;
};

struct thread_time {
    struct cpu_time time;
    uint32_t thread;
    uint32_t start;      // A kept stack of its start address, or 0.
    int64_t longest_run; // In the range.
    uint8_t lowest_priority,
        highest_priority; // Of its runs; the first is UNKNOWN_PRIORITY if none.
};

struct process_time {
    struct cpu_time time;
    uint32_t process, threads;
};

/** What is left of the range is not known. */
struct processor_time {
    int64_t busy, idle;
    int64_t filtered_out;     // Busy, with threads that the filter leaves out.
    int64_t in_dpcs, in_isrs; // On top of any thread.
};

static inline int64_t processor_unknown_time(const struct processor_time *time, struct span range)
{
    return span_length(range) - time->busy - time->filtered_out - time->idle;
}

/** Of the threads that the trace describes and that lived in the range, idle ones apart. */
struct census {
    uint32_t processes, processes_started;
    uint32_t threads, threads_started, threads_ended;
};

/** A zeroed one may be freed. Without switches it has only the census and the saturations. */
struct thread_facts {
    struct span range;
    struct runs runs;
    VECTOR(struct thread_time) threads; // Those that ran, or that the filter names. Busiest first.
    VECTOR(struct process_time) processes; // Likewise.
    VECTOR(struct processor_time) processors;
    struct census census;
    saturation_list saturations;
};

MUST_USE enum status threads_run(struct analysis *analysis, struct error *err,
                                 struct thread_facts *facts);
void thread_facts_deinit(struct thread_facts *facts);

/** A kept stack of the thread's start address, or 0. */
uint32_t threads_find_start(struct analysis *analysis, const struct thread *thread);
