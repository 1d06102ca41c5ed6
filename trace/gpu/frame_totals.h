// What the frames in the filter add up to, by stream and by display.
#pragma once

#include "base/durations.h"
#include "trace/gpu/frames.h"

#define MOST_FRAME_SLICES 200

struct time_sum {
    int64_t total, longest;
    uint64_t count;
};

struct missed_vsyncs {
    uint64_t judged; // The flips of which it can be known.
    uint64_t late;   // Those that missed any.
    uint64_t vsyncs;
};

struct display_totals {
    uint32_t number;
    struct display display;
    struct missed_vsyncs missed;
};

/** The frames of a stream that were presented in one slice of time. */
struct frame_slice {
    int64_t from;
    uint64_t presents;
    struct time_sum sums[FRAME_MEASURE_COUNT];
};

struct stream_totals {
    uint32_t stream;
    uint64_t presents;
    uint64_t followed_compositions, dropped; // Frames whose fate in the compositor is known.
    bool has_upper_bounds;                   // Among its busy times.
    struct span span;                        // From the first present to the last.
    uint8_t runtime;
    uint64_t of_path[PATH_COUNT];
    struct durations measures[FRAME_MEASURE_COUNT];
    int64_t longest_at; // When the longest frame began.
    struct time_sum pauses;
    struct missed_vsyncs missed;
    VECTOR(struct frame_slice) slices; // Only those with presents.
};

/** A zeroed one is empty, and may be freed. */
struct frame_totals {
    VECTOR(struct stream_totals) streams;   // Those with presents, the most first.
    VECTOR(struct display_totals) displays; // In order of adapter and source.
    int64_t slice_length;
};

void frame_totals_run(struct frame_totals *totals, struct gpu_frames *frames,
                      const struct presents *presents);
void frame_totals_deinit(struct frame_totals *totals);
