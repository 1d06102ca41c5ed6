// Works out the runs from the context switches.
//
// A run lies between two switches of a processor that name the same thread. Before a processor's
// first switch and after its last, the thread named there is taken to have run for as long as any
// processor's switches were recorded, unless the samples disagree. If the trace has lost or shed
// events, those ends count only as far as samples confirm them, and a run is dropped if its thread
// or processor was seen doing something else meanwhile, or if most of its samples are missing.
#pragma once

#include "trace/runs.h"
#include "trace/trace.h"

/** Whether switches may be missing. */
static inline bool schedule_is_doubtful(const struct trace *trace)
{
    return trace->switches.holes > 0 || trace_has_losses(&trace->facts);
}

/** The trace must have switches. `runs` is empty at first. */
void schedule_find_runs(struct trace *trace, struct runs *runs);
