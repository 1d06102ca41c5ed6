#include "trace/gpu/depth.h"

#include "base/search.h"

// Packets leave nearly in order. One that overtakes more than this is taken to leave later.
#define MOST_OVERTAKEN 256

void queue_depth_deinit(struct queue_depth *depth)
{
    VECTOR_FREE(&depth->departures);
}

static void let_go(struct queue_depth *depth, int64_t time)
{
    size_t count = depth->departures.count;
    int64_t *times = depth->departures.items;
    while (depth->gone < count && times[depth->gone] <= time)
        depth->gone++;
    if (depth->gone * 2 <= count)
        return;
    depth->departures.count -= depth->gone;
    memmove(times, times + depth->gone, depth->departures.count * sizeof(*times));
    depth->gone = 0;
}

static void expect_departure(struct queue_depth *depth, int64_t time)
{
    VECTOR_PUSH(&depth->departures, time);
    int64_t *times = depth->departures.items;
    size_t last = depth->departures.count - 1, at = last;
    for (; at > depth->gone && last - at < MOST_OVERTAKEN && times[at - 1] > time; at--)
        times[at] = times[at - 1];
    times[at] = time;
}

// How many of the packets so far are still there after `time`.
static uint32_t staying_past(const struct queue_depth *depth, int64_t time)
{
    const int64_t *times = depth->departures.items + depth->gone;
    size_t count = depth->departures.count - depth->gone;
    return (uint32_t)(count - SEARCH_FIRST(i, count, times[i] > time));
}

void queue_depth_add(struct queue_depth *depth, struct span range, struct span stay)
{
    stay = span_overlap(stay, range);
    let_go(depth, stay.from);
    expect_departure(depth, stay.to);
    int64_t step = queue_depth_step(range);
    uint32_t count = (uint32_t)(depth->departures.count - depth->gone);
    for (int64_t at = (stay.from - range.from) / step; at < DEPTH_STEPS; at++) {
        struct span part = {range.from + at * step, range.from + (at + 1) * step};
        depth->held[at] += span_length(span_overlap(part, stay));
        depth->most[at] = MAX(depth->most[at], count);
        if (stay.to <= part.to)
            break;
        count = staying_past(depth, part.to);
    }
}

double queue_depth_mean(const struct queue_depth *depth, struct span range)
{
    double held = 0;
    for (size_t at = 0; at < DEPTH_STEPS; at++)
        held += (double)depth->held[at];
    return held / (double)MAX(span_length(range), 1);
}

uint32_t queue_depth_most(const struct queue_depth *depth)
{
    uint32_t most = 0;
    for (size_t at = 0; at < DEPTH_STEPS; at++)
        most = MAX(most, depth->most[at]);
    return most;
}
