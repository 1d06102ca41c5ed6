#include "trace/gpu/frame_totals.h"

#include "base/deadline.h"
#include "base/search.h"

#define SHORTEST_SLICE (100 * MILLISECOND)

static void time_sum_add(struct time_sum *sum, int64_t length)
{
    if (__builtin_add_overflow(sum->total, length, &sum->total))
        sum->total = INT64_MAX;
    sum->longest = MAX(sum->longest, length);
    sum->count++;
}

static void add_missed(struct missed_vsyncs *missed, const struct gpu_frame *frame)
{
    if (frame->missed_vsyncs < 0)
        return;
    missed->judged++;
    missed->late += frame->missed_vsyncs > 0;
    missed->vsyncs += (uint64_t)frame->missed_vsyncs;
}

static struct frame_slice *slice_at(struct stream_totals *stream, int64_t from)
{
    if (stream->slices.count == 0 || stream->slices.items[stream->slices.count - 1].from < from)
        VECTOR_PUSH(&stream->slices, (struct frame_slice){.from = from});
    return &stream->slices.items[stream->slices.count - 1];
}

static void add_frame(struct stream_totals *stream, struct frame_slice *slice,
                      const struct gpu_frame *frame)
{
    if (stream->presents++ == 0)
        stream->span.from = frame->presented;
    stream->span.to = frame->presented;
    stream->stream = frame->stream;
    stream->runtime = frame->runtime;
    stream->of_path[frame->path]++;
    stream->followed_compositions +=
        frame->path == PATH_COMPOSED && (frame->is_dropped || frame->displayed != GPU_NO_TIME);
    stream->has_upper_bounds |= frame->is_busy_upper_bound;
    stream->dropped += frame->is_dropped;
    add_missed(&stream->missed, frame);
    if (frame->is_pause)
        time_sum_add(&stream->pauses, span_length(gpu_frame_span(frame)));
    if (gpu_frame_measure(frame, FRAME_TIME) > stream->measures[FRAME_TIME].longest)
        stream->longest_at = frame->previous;

    slice->presents++;
    for (enum frame_measure measure = 0; measure < FRAME_MEASURE_COUNT; measure++) {
        int64_t length = gpu_frame_measure(frame, measure);
        if (length != GPU_NO_TIME) {
            durations_add(&stream->measures[measure], length);
            time_sum_add(&slice->sums[measure], length);
        }
    }
}

static int most_presents_first(const void *left, const void *right)
{
    const struct stream_totals *first = left, *second = right;
    if (first->presents != second->presents)
        return first->presents > second->presents ? -1 : 1;
    return (first->stream > second->stream) - (first->stream < second->stream);
}

static int by_place(const void *left, const void *right)
{
    const struct display_totals *first = left, *second = right;
    uint64_t one = map_pair(first->display.adapter, first->display.source);
    uint64_t other = map_pair(second->display.adapter, second->display.source);
    return (one > other) - (one < other);
}

static void add_frames(struct frame_totals *totals, struct gpu_frames *frames)
{
    VECTOR_PAD_TO(&totals->streams, frames->streams.count);
    int64_t start = gpu_frame_at(frames, 0).presented / SHORTEST_SLICE * SHORTEST_SLICE;
    int64_t length = gpu_frame_at(frames, frames->rows.count - 1).presented - start;
    int64_t slice = (length / MOST_FRAME_SLICES / SHORTEST_SLICE + 1) * SHORTEST_SLICE;
    totals->slice_length = slice;
    for (uint64_t row = 0; row < frames->rows.count; row++) {
        struct gpu_frame frame = gpu_frame_at(frames, row);
        struct stream_totals *stream = &totals->streams.items[frame.stream];
        add_frame(stream, slice_at(stream, start + (frame.presented - start) / slice * slice),
                  &frame);
        if (frame.display != 0)
            add_missed(&totals->displays.items[frame.display - 1].missed, &frame);
    }
}

void frame_totals_run(struct frame_totals *totals, struct gpu_frames *frames,
                      const struct presents *presents)
{
    for (uint32_t number = 1; number < presents->displays.count; number++)
        VECTOR_PUSH(&totals->displays,
                    (struct display_totals){number, .display = presents->displays.items[number]});
    if (frames->rows.count > 0)
        add_frames(totals, frames);
    VECTOR_SORT(&totals->displays, by_place);
    VECTOR_SORT(&totals->streams, most_presents_first);
    totals->streams.count =
        SEARCH_FIRST(i, totals->streams.count, totals->streams.items[i].presents == 0);
    VECTOR_FOR (stream, &totals->streams) {
        for (size_t measure = 0; measure < FRAME_MEASURE_COUNT; measure++)
            durations_sort(&stream->measures[measure]);
    }
}

void frame_totals_deinit(struct frame_totals *totals)
{
    VECTOR_FOR (stream, &totals->streams) {
        for (size_t measure = 0; measure < FRAME_MEASURE_COUNT; measure++)
            durations_deinit(&stream->measures[measure]);
        VECTOR_FREE(&stream->slices);
    }
    VECTOR_FREE(&totals->streams);
    VECTOR_FREE(&totals->displays);
}
