// What a trace says about itself, and what reading it showed: the grounds for trusting a report.
#pragma once

#include "trace/coverage.h"
#include "trace/unknown_layouts.h"

enum trace_platform {
    PLATFORM_WINDOWS,
    PLATFORM_LINUX,
    PLATFORM_UNKNOWN,
};

#define MOST_SAMPLED_EVENTS 8

/** What Linux took samples of, such as "cycles". */
struct sampled_event {
    uint32_t name; // In the trace's text; 0 if not known.
    uint64_t samples;
};

struct trace_facts {
    enum trace_platform platform;
    uint64_t events;
    int64_t duration;                    // Nanoseconds from the start to the last event.
    uint32_t cpus;                       // 0 if not recorded.
    bool lacks_times, lacks_loss_counts; // The format does not give them.
    struct coverage coverage[TRACE_DATA_COUNT];

    int64_t sample_interval; // Nanoseconds; 0 if not recorded.
    bool sample_interval_varies;

    // Tables count samples. Stacks that are written out weigh their periods, if there are any.
    bool has_periods, period_varies;
    struct sampled_event event;                             // The one that is reported.
    struct sampled_event other_events[MOST_SAMPLED_EVENTS]; // Left out; unused ones are zeroed.

    bool needs_unwinding; // The stacks are in a form that only perf can read.
    bool is_incomplete;   // One of the trace's notes tells of damage.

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
    bool has_cut_sample;      // Text ends inside one.
    uint64_t unclear_stacks;  // Folded ones that do not say which build of a module they are in.
    struct unknown_layouts unknown;
};

/** Whether events may be missing from the middle of the trace. */
static inline bool trace_has_losses(const struct trace_facts *facts)
{
    return facts->events_lost > 0 || facts->buffers_lost > 0 || facts->has_loss_marks ||
           facts->overwritten_buffers > 0 || facts->damaged_buffers > 0 ||
           facts->missing_buffers > 0 || facts->damaged_events > 0;
}

static inline bool trace_loss_is_uncounted(const struct trace_facts *facts)
{
    return facts->events_lost == 0 && (facts->buffers_lost > 0 || facts->has_loss_marks);
}
