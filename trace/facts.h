// What a trace says about itself, and what reading it showed: the grounds for trusting a report.
#pragma once

#include "trace/coverage.h"

struct trace_facts {
    uint64_t events;
    int64_t duration; // Nanoseconds from the start to the last event.
    uint32_t cpus;
    struct coverage coverage[TRACE_DATA_COUNT];

    int64_t sample_interval; // Nanoseconds; 0 if not recorded.
    bool sample_interval_varies;

    // Lost while recording. A log that was never closed has only marks on its buffers.
    uint64_t events_lost, buffers_lost;
    bool has_loss_marks;

    // A circular log overwrote its oldest buffers, and before this time has only some processors'.
    uint64_t overwritten_buffers;
    int64_t complete_from;

    uint64_t damaged_buffers; // With the cut one, if the file ends inside a buffer.
    uint64_t cut_bytes;       // What there is of that buffer.
    uint64_t missing_buffers; // Written, the log header says, but not in the file.
    uint64_t damaged_events;  // Too short for their layout, or at an impossible time.
    uint64_t unknown_events;  // Of a type that symd decodes, in a version that it does not know.
};

static inline bool trace_loss_is_uncounted(const struct trace_facts *facts)
{
    return facts->events_lost == 0 && (facts->buffers_lost > 0 || facts->has_loss_marks);
}
