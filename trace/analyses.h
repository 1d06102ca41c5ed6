// Reads a trace and runs the analyses that an output needs, each after those that it builds on.
#pragma once

#include "trace/attribution.h"
#include "trace/gpu/call_times.h"
#include "trace/gpu/frame_totals.h"
#include "trace/gpu/hitches.h"
#include "trace/gpu/memory_use.h"
#include "trace/gpu/paging.h"
#include "trace/gpu/queues.h"
#include "trace/input.h"
#include "trace/interrupt_times.h"
#include "trace/io_analysis.h"
#include "trace/moment.h"
#include "trace/ready.h"
#include "trace/threads.h"
#include "trace/wait_totals.h"

/** Which stacks an output of stacks shows. */
enum trace_view {
    VIEW_CPU,
    VIEW_WAIT,
    VIEW_DISK,
};

struct analyses_request {
    struct trace_filter filter;
    enum trace_view view;
    bool only_stacks;   // Nothing but the view is needed.
    bool only_top_rows; // Of each list, so the stacks of the rest need no symbols.
    bool with_idle;
    bool only_moment; // Nothing is shown but what was happening at `moment`.
    int64_t moment;
};

/** A zeroed one may be freed. The result of an analysis that did not run is zeroed. */
struct analyses {
    struct trace trace;
    struct ready_stacks ready; // Empty unless the input is text, and once the analyses have run.
    struct analysis common;
    struct cpu_facts cpu;
    struct moment moment;
    struct thread_facts threads;
    struct gpu_call_times gpu_calls;
    struct gpu_executions gpu_executions;
    struct gpu_queues gpu_queues;
    struct gpu_memory_use gpu_memory;
    struct gpu_paging gpu_paging;
    struct hitches hitches;
    struct io_facts io;
    struct interrupt_times interrupts;
    struct waits waits;
    struct wait_totals wait_totals;
    struct gpu_frames frames;
    struct frame_totals frame_totals;
};

/** It borrows the request and the observer. */
MUST_USE enum status analyses_read(struct analyses *analyses, const struct trace_input *input,
                                   const struct analyses_request *request,
                                   const struct trace_observer *observer, struct error *err);
MUST_USE enum status analyses_run(struct analyses *analyses, const struct analyses_request *request,
                                  const struct trace_observer *observer, struct error *err);
void analyses_deinit(struct analyses *analyses);

/** The weights of the recorded stacks in a view. */
const stack_weights *analyses_view(const struct analyses *analyses, enum trace_view view);
