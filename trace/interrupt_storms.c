// A stretch scores the driver's time, less a quarter of all the time that passes. It ends when the
// score has gone or has long been falling, and it counts as far as its peak.
#include "trace/interrupt_storms.h"

#include "base/deadline.h"

#define ONE_PART_IN 4
#define LONGEST_LULL (100 * MILLISECOND)
#define SHORTEST_STORM (50 * MILLISECOND)
#define FEWEST_RUNS 10

/** Of a driver on a processor. */
struct stretch {
    struct interrupt_storm so_far;
    int64_t peak, leader_busy;
    uint64_t number;
    bool is_storm;
    struct interrupt_storm at_peak;
};

/** A routine's part in a stretch. */
struct routine_share {
    uint32_t stretch;
    uint64_t number;
    int64_t busy;
};

static int64_t score_at(const struct interrupt_storm *storm, int64_t time)
{
    return storm->busy * ONE_PART_IN - (time - storm->span.from);
}

static void close_stretch(struct interrupt_times *times, const struct stretch *stretch)
{
    const struct interrupt_storm *storm = &stretch->at_peak;
    if (!stretch->is_storm)
        return;
    struct interrupt_driver *driver =
        &times->drivers.items[times->routines.items[storm->routine].driver];
    driver->storms++;
    if (storm->busy > driver->worst_storm.busy)
        driver->worst_storm = *storm;
}

static struct routine_share *share_of(struct storm_watch *watch, uint32_t driver,
                                      const struct interrupt_run *run)
{
    uint32_t place = map_get_or_put(&watch->share_places, map_pair(run->routine, run->cpu),
                                    (uint32_t)watch->shares.count + 1);
    if (place > watch->shares.count) {
        uint32_t stretch = map_get_or_put(&watch->stretch_places, map_pair(driver, run->cpu),
                                          (uint32_t)watch->stretches.count + 1);
        VECTOR_PAD_TO(&watch->stretches, stretch);
        VECTOR_PUSH(&watch->shares, (struct routine_share){.stretch = stretch - 1});
    }
    return &watch->shares.items[place - 1];
}

void storm_watch_add(struct storm_watch *watch, struct interrupt_times *times,
                     const struct interrupt_run *run)
{
    struct routine_share *share = share_of(watch, times->routines.items[run->routine].driver, run);
    struct stretch *stretch = &watch->stretches.items[share->stretch];
    struct interrupt_storm *storm = &stretch->so_far;
    if (storm->runs == 0 ||
        score_at(storm, run->span.from) < MAX(stretch->peak - LONGEST_LULL, 0)) {
        close_stretch(times, stretch);
        *storm = (struct interrupt_storm){.span = run->span, .cpu = run->cpu};
        stretch->is_storm = false;
        stretch->peak = stretch->leader_busy = 0;
        stretch->number++;
    }
    share->busy = (share->number == stretch->number ? share->busy : 0) + run->exclusive;
    share->number = stretch->number;
    if (share->busy >= stretch->leader_busy) {
        stretch->leader_busy = share->busy;
        storm->routine = run->routine;
    }
    storm->span = (struct span){MIN(storm->span.from, run->span.from), run->span.to};
    storm->busy += run->exclusive;
    storm->runs++;
    int64_t score = score_at(storm, storm->span.to);
    if (storm->runs >= FEWEST_RUNS && span_length(storm->span) >= SHORTEST_STORM &&
        score > stretch->peak) {
        stretch->is_storm = true;
        stretch->at_peak = *storm;
    }
    stretch->peak = MAX(stretch->peak, score);
}

void storm_watch_finish(struct storm_watch *watch, struct interrupt_times *times)
{
    VECTOR_FOR (stretch, &watch->stretches)
        close_stretch(times, stretch);
    map_deinit(&watch->share_places);
    map_deinit(&watch->stretch_places);
    VECTOR_FREE(&watch->shares);
    VECTOR_FREE(&watch->stretches);
}
