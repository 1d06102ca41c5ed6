// What each processor was doing at one time, and the I/O that was in flight.
#pragma once

#include "trace/io_analysis.h"
#include "trace/runs.h"

struct moment_interrupt {
    struct span span;
    uint32_t code; // A stack of its routine.
    bool is_dpc;
};

struct moment_processor {
    uint16_t cpu;
    uint32_t thread; // 0 if it is not known.
    uint32_t start;  // A stack of the thread's start address, or 0.
    bool has_run;    // If not, the thread is only that of a sample close by.
    struct run run;
    uint32_t stack; // The nearest in that run, or 0.
    int64_t stack_time;
    bool is_sampled; // If not, the stack is another event's, such as the switch.
    VECTOR(struct moment_interrupt) interrupts; // Innermost first.
};

/** A zeroed one may be freed. Its stacks are kept. */
struct moment {
    int64_t time;
    VECTOR(struct moment_processor) processors; // Without those whose thread the filter leaves out.
    io_requests in_flight[IO_LAYER_COUNT];
};

void moment_find(struct analysis *analysis, struct runs *runs, struct io_facts *io, int64_t time,
                 struct moment *moment);
void moment_deinit(struct moment *moment);
