// The vsync interrupt is switched off while nothing waits for it, so a count over the trace's time
// would be too low. The period comes from the times between neighbouring vsyncs instead.
#include "trace/gpu/refresh.h"

#include "base/deadline.h"
#include "base/durations.h"

#define SHORTEST_PERIOD (MILLISECOND / 2) // Closer events tell of one vsync.
#define LONGEST_PERIOD (50 * MILLISECOND)
#define FEWEST_GAPS 3
#define FEWEST_TO_VARY 16
#define JITTER (MILLISECOND / 4) // Of the DPC that logs a vsync.

struct last_vsync {
    int64_t time;
    uint32_t number;
    bool exists;
};

static void add_vsync(const struct analysis *analysis, const struct present_step *step,
                      struct last_vsync *last, struct durations *gaps, struct refresh *refresh)
{
    int64_t gap = step->time - last->time;
    uint32_t passed = (uint32_t)step->handle - last->number;
    if (last->exists && gap < SHORTEST_PERIOD)
        return;
    refresh->vsyncs += trace_filter_takes_time(analysis->filter, step->time);
    // The number need not advance while the interrupt is off, or at all.
    int64_t period = gap / MAX(passed, 1U);
    if (last->exists && period >= SHORTEST_PERIOD && period <= LONGEST_PERIOD)
        durations_add(gaps, period);
    *last = (struct last_vsync){step->time, (uint32_t)step->handle, true};
}

static void judge(struct durations *gaps, struct refresh *refresh)
{
    durations_sort(gaps);
    int64_t median = durations_percentile(gaps, 50);
    if (gaps->count < FEWEST_GAPS)
        return;
    int64_t slack = MAX(median / 25, JITTER), total = 0, near = 0;
    size_t in_step = 0;
    VECTOR_FOR (gap, &gaps->kept) {
        in_step += llabs(*gap - (*gap + median / 2) / median * median) <= slack;
        // A late DPC makes one gap long and the next short, so both must count.
        if (llabs(*gap - median) < median / 2) {
            total += *gap;
            near++;
        }
    }
    refresh->is_variable = gaps->count >= FEWEST_TO_VARY && in_step < gaps->kept.count * 3 / 4;
    refresh->period = refresh->is_variable ? durations_mean(gaps) : total / MAX(near, 1);
}

struct refresh *refresh_measure(const struct analysis *analysis)
{
    struct presents *presents = &analysis->trace->presents;
    size_t count = presents->displays.count;
    struct refresh *refreshes = NEW_ARRAY(struct refresh, count);
    AUTO_FREE struct durations *gaps = NEW_ARRAY(struct durations, count);
    AUTO_FREE struct last_vsync *last = NEW_ARRAY(struct last_vsync, count);
    for (uint64_t row = 0; row < presents->steps.count; row++) {
        struct present_step step = presents_step(presents, row);
        if (step.type == STEP_VSYNC)
            add_vsync(analysis, &step, &last[step.display], &gaps[step.display],
                      &refreshes[step.display]);
    }
    for (size_t display = 0; display < count; display++) {
        judge(&gaps[display], &refreshes[display]);
        durations_deinit(&gaps[display]);
    }
    return refreshes;
}

int32_t refresh_count_missed(const struct refresh *refresh, int64_t due, int64_t displayed)
{
    if (refresh->period == 0 || refresh->is_variable)
        return -1;
    return (int32_t)MIN(MAX(displayed - due, 0) / refresh->period, INT32_MAX);
}
