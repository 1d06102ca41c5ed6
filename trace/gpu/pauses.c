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

struct rest {
    int64_t idle;     // Waiting for a window message, or suspended.
    int64_t possible; // That, and any wait that may be for something to do.
};

static struct rest find_rest(struct waits *waits, uint32_t thread, struct span span)
{
    struct rest rest = {0};
    struct wait_walk walk = waits_of_thread(waits, thread, span);
    for (struct wait wait; wait_walk_next(&walk, &wait);) {
        int64_t length = span_length(span_overlap(wait_blocked_span(&wait), span));
        switch (wait.reason) {
        case REASON_SUSPENDED:
        case REASON_WR_SUSPENDED:
        case REASON_WINDOW_MESSAGE:
            rest.idle += length;
            break;

        case REASON_USER_REQUEST:
        case REASON_NOT_RECORDED:
            rest.possible += length;
            break;

        default:
            if (wait_reason_nature(wait.reason) == NATURE_REST ||
                wait_reason_suits_lock(wait.reason))
                rest.possible += length;
        }
    }
    rest.possible += rest.idle;
    return rest;
}

static bool waits_cover(const struct waits *waits, const struct trace *trace, uint32_t thread,
                        struct span span)
{
    struct span recorded = trace->facts.coverage[DATA_SWITCHES].span;
    if (thread >= waits->threads.count || span.from < recorded.from || span.to > recorded.to)
        return false;
    return waits->threads.items[thread].count > 0 || waits->threads.items[thread].running > 0;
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
        struct rest rest = find_rest(waits, frame->thread, span);
        if (rest.idle >= length / 2)
            return true;
        if (rest.possible < length / 2)
            return false;
    }
    // The compositor presents only when something has changed.
    return length >= LONGEST_UNEXPLAINED_FRAME || stream->is_compositor || !stream->is_steady;
}
