// How often each display refreshes, and the vsyncs that a flip missed.
#pragma once

#include "trace/analysis.h"

struct refresh {
    uint64_t vsyncs;  // In the analysis's range.
    int64_t period;   // Over the whole trace; 0 if it has too few vsyncs to tell.
    bool is_variable; // Then `period` is the mean of the times between vsyncs.
};

/** Returns one for each display, by number. The caller frees them. */
struct refresh *refresh_measure(const struct analysis *analysis);

/** The vsyncs after `due` that came before `displayed`, which is one too; -1 if they are unknown.
 */
int32_t refresh_count_missed(const struct refresh *refresh, int64_t due, int64_t displayed);
