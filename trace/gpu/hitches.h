// Finds the slow frames and the long stretches in which something held a frame rate down, and names
// their causes. docs/hitches.md states the rules.
#pragma once

#include "base/deadline.h"
#include "trace/gpu/account.h"
#include "trace/gpu/frames.h"

#define TOP_HITCHES 5

/** Each has a few of its frames examined, so a bottleneck may reach this far past its span. */
#define BOTTLENECK_WINDOW (500 * MILLISECOND)

/** A cause with its evidence. The stacks are kept if the report shows them. */
struct verdict {
    uint32_t process, thread; // That presented.
    struct span span;
    enum frame_cause cause;
    enum account_basis basis;
    struct clue clue;
    uint32_t code; // A stack of the clue's routine, or 0.
    int64_t times[FRAME_CAUSE_COUNT];
    struct gpu_use gpu;
};

struct hitch {
    struct verdict verdict;
    uint64_t row;      // Of the frames.
    int64_t usual;     // The frame time around it.
    int64_t explained; // How much more time went to the cause than in a usual frame.
};

/** A stretch of a stream with one cause. Its times are those of the frames that were examined. */
struct bottleneck {
    struct verdict verdict;
    uint64_t frames;
    int64_t examined;
};

/** What one cause did to one process. */
struct hitch_group {
    uint64_t count;
    int64_t lost; // Beyond the usual frame times.
    struct hitch worst;
    int64_t held_down; // The length of all its bottlenecks,
    uint64_t stretches;
    struct bottleneck longest;
};

struct hitch_place {
    uint64_t row, number; // In the frames, and in the hitches.
};

/** A zeroed one is empty, and may be freed. */
struct hitches {
    struct spill rows; // Of struct hitch, as they were found.
    VECTOR(struct hitch_place) places;
    VECTOR(struct bottleneck) bottlenecks;
    VECTOR(struct hitch_group) groups;
    struct hitch worst[TOP_HITCHES];
    uint64_t judged; // Frames.
};

/** The accountant must have its first members. Only the frames within `whole` are judged. */
MUST_USE enum status hitches_run(struct accountant *accountant, struct gpu_frames *frames,
                                 struct span whole, struct error *err, struct hitches *hitches);
void hitches_deinit(struct hitches *hitches);

/** In order of time. There are as many as `places`. */
struct hitch hitches_get(struct hitches *hitches, size_t nth);

static inline int64_t hitch_excess(const struct hitch *hitch)
{
    return span_length(hitch->verdict.span) - hitch->usual;
}

static inline int64_t bottleneck_frame_time(const struct bottleneck *bottleneck)
{
    return span_length(bottleneck->verdict.span) / (int64_t)bottleneck->frames;
}

/** Whether a row of the frames is a hitch. */
bool hitches_find(struct hitches *hitches, uint64_t row, struct hitch *hitch);
