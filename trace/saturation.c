#include "trace/saturation.h"

#include "base/deadline.h"
#include "trace/schedule.h"

// Positive while the thread ran for more than SATURATION_PERCENT of it.
static double surplus(struct stretch stretch)
{
    return (double)stretch.running - (double)span_length(stretch.span) * SATURATION_PERCENT / 100;
}

// The best stretch is the one with the greatest surplus, so it leaves out ragged ends.
void saturation_gauge_add(struct saturation_gauge *gauge, struct span run)
{
    struct stretch *current = &gauge->current;
    run.from = MAX(run.from, current->span.to);
    if (run.to <= run.from)
        return;
    current->span.to = run.from;
    if (surplus(*current) <= 0)
        *current = (struct stretch){.span.from = run.from};
    current->span.to = run.to;
    current->running += span_length(run);
    if (span_length(current->span) >= SHORTEST_SATURATION &&
        surplus(*current) > surplus(gauge->best))
        gauge->best = *current;
}

static bool is_counted(const struct analysis *analysis, const struct sample *sample)
{
    return !(sample->flags & SAMPLE_IS_CLAIM) && analysis->takes_thread[sample->thread] &&
           trace_filter_takes_time(analysis->filter, sample->time);
}

// A sample stands for the interval before it, give or take the timer's jitter.
static void gauge_samples(struct analysis *analysis, struct saturation_gauge *gauges)
{
    const struct trace_facts *facts = &analysis->trace->facts;
    int64_t interval = facts->sample_interval;
    if (interval == 0 || facts->sample_interval_varies || facts->lacks_times)
        return;
    struct spill *rows = &analysis->trace->samples.rows;
    for (uint64_t row = 0; row < rows->count; row++) {
        const struct sample *sample = spill_read(rows, row);
        if (!is_counted(analysis, sample))
            continue;
        struct saturation_gauge *gauge = &gauges[sample->thread];
        int64_t before = gauge->current.span.to;
        bool follows = gauge->current.running > 0 && sample->time - before < interval * 3 / 2;
        int64_t from = follows ? before : MAX(sample->time - interval, analysis->range.from);
        saturation_gauge_add(gauge, (struct span){from, sample->time});
    }
}

// Switches are exact, so samples speak only for time of which those may say nothing.
static bool samples_know_better(const struct analysis *analysis, struct stretch of_samples,
                                struct stretch of_runs)
{
    struct span recorded = analysis_range_of(analysis, DATA_SWITCHES);
    int64_t length = span_length(of_samples.span);
    int64_t unrecorded = length - span_length(span_overlap(of_samples.span, recorded));
    return length / 2 > span_length(of_runs.span) &&
           (unrecorded > length / 2 || schedule_is_doubtful(analysis->trace));
}

static int longest_first(const void *left_item, const void *right_item)
{
    const struct saturation *left = left_item, *right = right_item;
    return COMPARE(right->stretch.running, left->stretch.running)
               ?: COMPARE(left->thread, right->thread);
}

static void count_stacks(struct analysis *analysis, struct saturation *explained, size_t count)
{
    struct spill *rows = &analysis->trace->samples.rows;
    for (uint64_t row = 0; row < rows->count && count > 0; row++) {
        const struct sample *sample = spill_read(rows, row);
        for (struct saturation *one = explained; one < explained + count; one++) {
            if (sample->thread != one->thread || !is_counted(analysis, sample) ||
                sample->time < one->stretch.span.from || sample->time > one->stretch.span.to)
                continue;
            uint32_t stack = analysis_stack(analysis, (stack_ticket)row + 1);
            map_put(&one->samples_of_stack, stack, map_get(&one->samples_of_stack, stack) + 1);
        }
    }
}

void saturations_find(struct analysis *analysis, const struct saturation_gauge *of_runs,
                      saturation_list *found)
{
    const struct tasks *tasks = &analysis->trace->tasks;
    AUTO_FREE struct saturation_gauge *of_samples =
        NEW_ARRAY(struct saturation_gauge, tasks->threads.count);
    gauge_samples(analysis, of_samples);
    for (uint32_t thread = 1; thread < tasks->threads.count; thread++) {
        struct saturation one = {
            .thread = thread,
            .is_from_samples =
                samples_know_better(analysis, of_samples[thread].best, of_runs[thread].best),
        };
        one.stretch = (one.is_from_samples ? of_samples : of_runs)[thread].best;
        if (one.stretch.running > 0 && tasks->threads.items[thread].tid != 0)
            VECTOR_PUSH(found, one);
    }
    VECTOR_SORT(found, longest_first);
    count_stacks(analysis, found->items, MIN(found->count, EXPLAINED_SATURATIONS));
}

void saturations_free(saturation_list *list)
{
    VECTOR_FOR (one, list)
        map_deinit(&one->samples_of_stack);
    VECTOR_FREE(list);
}
