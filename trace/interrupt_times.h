// The time in DPCs and ISRs by routine, driver and processor.
#pragma once

#include "base/histogram.h"
#include "trace/analysis.h"

/** Further routines share one row of each kind, which names no code. */
#define MOST_ROUTINES 4096

struct interrupt_run {
    struct span span;
    int64_t exclusive;
    uint32_t routine;
    uint16_t cpu;
};

/** Runs are clipped to the filter's range. */
struct interrupt_sum {
    int64_t total, exclusive;
    struct interrupt_run longest;
    struct histogram *lengths; // It has the count.
};

/** A driver that a port driver's routine ran, and the evidence. */
struct driver_behind {
    uint32_t module;
    uint64_t samples, framework_calls;
};

struct interrupt_routine {
    uint64_t address;
    uint32_t code; // A stack, which is kept if the routine has runs; or 0.
    uint32_t image, driver;
    bool is_dpc;
    bool is_in_core;    // Of the kernel or the HAL.
    int64_t good_until; // Until then, its address means this routine.

    struct interrupt_sum sum;
    uint64_t of_kind[INTERRUPT_KIND_COUNT];
    struct interrupt_run heaviest;       // By exclusive time, of those that held their processor.
    uint64_t samples;                    // Taken inside its runs.
    VECTOR(struct driver_behind) behind; // The best attested first.

    // Whatever the filter: its runs, and those that took a sample of something else.
    uint64_t all_runs, sampling_runs;
};

/** A stretch in which one driver took much of one processor. */
struct interrupt_storm {
    struct span span;
    int64_t busy; // Exclusive time.
    uint64_t runs;
    uint32_t routine; // That took the most.
    uint16_t cpu;
};

/** A module's DPCs, or its ISRs. */
struct interrupt_driver {
    uint32_t module; // Its first build; 0 for code in no image.
    bool is_dpc;
    struct interrupt_sum sum;
    uint64_t storms;
    struct interrupt_storm worst_storm;
};

struct interrupt_load {
    int64_t dpcs, isrs; // Exclusive time.
};

struct interrupt_times {
    VECTOR(struct interrupt_routine) routines; // These two have rows that the filter left empty.
    VECTOR(struct interrupt_driver) drivers;
    VECTOR(struct interrupt_load) cpus;
    bool on_chosen_threads; // The filter chose threads, and switches told what ran on top of them.
    bool ignores_threads;   // It chose threads, but nothing told.
};

void interrupt_times_run(struct analysis *analysis, struct interrupt_times *times);
void interrupt_times_deinit(struct interrupt_times *times);

static inline uint64_t interrupt_sum_count(const struct interrupt_sum *sum)
{
    return sum->lengths->count;
}

/** Whether it is the interrupt that takes the trace's samples. */
static inline bool interrupt_routine_takes_samples(const struct interrupt_routine *routine)
{
    return routine->is_in_core && routine->sampling_runs * 2 > routine->all_runs;
}
