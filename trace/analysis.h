// What every analysis works with. All their stacks are nodes of one profile, so that one batch
// names them. An analysis must keep each stack that it will show: see stack_profile_keep().
#pragma once

#include "trace/filter.h"

struct analysis {
    struct trace *trace;
    const struct trace_filter *filter;
    const struct trace_observer *observer;
    struct span range;  // The trace's time, as far as the filter takes it.
    bool *takes_thread; // The filter's verdict on each thread.
    bool only_top_rows; // Only the stacks that the text shows are to be kept.

    struct stack_profile stacks; // Its weights are the samples'.
    stack_weights periods;       // The sum of their periods, if the trace has those.
    struct spill row_stacks;     // The stack of each row of the samples.
};

/** The trace must have been read to its end. */
void analysis_init(struct analysis *analysis, struct trace *trace,
                   const struct trace_filter *filter, const struct trace_observer *observer);
void analysis_deinit(struct analysis *analysis);

/** The part of the range that one kind of data covers, which is what its rates are measured over.
 */
struct span analysis_range_of(const struct analysis *analysis, enum trace_data data);

/** The stack that holds only a process. */
uint32_t analysis_process_stack(struct analysis *analysis, uint32_t number);

/** An event's stack, from its process inwards; 0 if it has none. Take them roughly in time order.
 */
static inline uint32_t analysis_stack(struct analysis *analysis, stack_ticket ticket)
{
    return ticket ? *(const uint32_t *)spill_read(&analysis->row_stacks, ticket - 1) : 0;
}

/** `stack` with a marker inside it, such as "[wait: UserRequest]". */
uint32_t analysis_mark(struct analysis *analysis, uint32_t stack, const char *marker);

/** A kept stack whose only frame is `address`. It is slow, so remember the result. */
uint32_t analysis_code_at(struct analysis *analysis, uint32_t space, uint64_t address,
                          int64_t time);
