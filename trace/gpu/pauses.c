#include "trace/gpu/pauses.h"

#include "base/deadline.h"

// Windows' reasons for a wait.
enum {
    REASON_SUSPENDED = 5,
    REASON_USER_REQUEST,
    REASON_WR_SUSPENDED = 12,
    REASON_WINDOW_MESSAGE
};

#define SHORTEST_PAUSE (100 * MILLISECOND)
#define LONGEST_UNEXPLAINED_FRAME SECOND

// The longest that the runtime or the GPU is known to have held the stream up.
static int64_t time_held(const struct gpu_frame *before, const struct gpu_frame *frame)
{
    int64_t until = MAX(MAX(before->returned, before->gpu_done), before->presented);
    return MAX(until - before->presented, frame->gpu_busy);
}

static bool waits_cover(const struct waits *waits, const struct trace *trace, uint32_t thread,
                        struct span span)
{
    struct span recorded = trace->facts.coverage[DATA_SWITCHES].span;
    if (thread >= waits->threads.count || span.from < recorded.from || span.to > recorded.to)
        return false;
    return waits->threads.items[thread].count > 0 || waits->threads.items[thread].running > 0;
}

static bool is_idle(const struct wait *wait)
{
    return wait->reason == REASON_SUSPENDED || wait->reason == REASON_WR_SUSPENDED ||
           wait->reason == REASON_WINDOW_MESSAGE;
}

static bool may_be_for_work(const struct wait *wait)
{
    return wait->reason == REASON_USER_REQUEST || wait->reason == REASON_NOT_RECORDED ||
           wait_reason_nature(wait->reason) == NATURE_REST || wait_reason_suits_lock(wait->reason);
}

// Whether another thread of the process ended the wait, and had no rest for most of `span`.
static bool awaits_busy_thread(struct waits *waits, const struct trace *trace,
                               const struct wait *wait, struct span span)
{
    const struct thread *threads = trace->tasks.threads.items;
    if (wait->waker == 0 || threads[wait->waker].process != threads[wait->thread].process ||
        !waits_cover(waits, trace, wait->waker, span))
        return false;
    int64_t rest = 0;
    struct wait_walk walk = waits_of_thread(waits, wait->waker, span);
    for (struct wait own; wait_walk_next(&walk, &own);) {
        if (may_be_for_work(&own))
            rest += span_length(span_overlap(wait_blocked_span(&own), span));
    }
    return rest < span_length(span) / 2;
}

struct rest {
    int64_t idle;     // Waiting for a window message, or suspended.
    int64_t possible; // That, and any wait that may be for something to do.
};

static struct rest find_rest(struct waits *waits, const struct trace *trace, uint32_t thread,
                             struct span span)
{
    struct rest rest = {0};
    struct wait_walk walk = waits_of_thread(waits, thread, span);
    for (struct wait wait; wait_walk_next(&walk, &wait);) {
        struct span blocked = span_overlap(wait_blocked_span(&wait), span);
        if (is_idle(&wait))
            rest.idle += span_length(blocked);
        if (may_be_for_work(&wait) && !awaits_busy_thread(waits, trace, &wait, blocked))
            rest.possible += span_length(blocked);
    }
    return rest;
}

bool pause_lies_between(const struct frame_stream *stream, const struct gpu_frame *before,
                        const struct gpu_frame *frame, const struct trace *trace,
                        struct waits *waits)
{
    struct span span = {before->presented, frame->presented};
    int64_t length = span_length(span);
    bool is_long = length >= SHORTEST_PAUSE && length > 2 * stream->typical;
    if (!is_long && length < LONGEST_UNEXPLAINED_FRAME)
        return false;
    if (time_held(before, frame) >= length / 2)
        return false;
    if (waits_cover(waits, trace, frame->thread, span)) {
        struct rest rest = find_rest(waits, trace, frame->thread, span);
        if (rest.idle >= length / 2)
            return true;
        if (rest.possible < length / 2)
            return false;
    }
    // The compositor presents only when something has changed.
    return length >= LONGEST_UNEXPLAINED_FRAME || stream->is_compositor || !stream->is_steady;
}
