#include "trace/schedule.h"

#include "base/deadline.h"

// Events this close to a switch may name the thread on either side of it.
#define SLACK MILLISECOND

#define FEWEST_SAMPLES_TO_MISS 4

/** What a processor's samples show between two of its switches. */
struct witness {
    struct span span;   // From the first to the last.
    uint32_t thread;    // Of the first; 0 if there is none.
    uint64_t count;     // Of that thread.
    int64_t differs_at; // When one first names another thread than that.
};

struct processor {
    int64_t since;
    int64_t contradicted_at;
    struct witness samples;
    uint32_t thread; // 0 if not known.
    uint8_t priority;
    bool has_switched;
};

typedef VECTOR(struct run) run_list;

struct schedule {
    struct trace *trace;
    struct span window;
    bool is_doubtful;
    VECTOR(struct processor) cpus;
    uint32_t *cpu_of_thread; // One more than the processor that it last came onto.
    uint64_t next_sample;
    run_list ends; // The runs that no switch ends.
};

static struct processor processor_from(int64_t since, uint32_t thread)
{
    return (struct processor){
        .since = since,
        .contradicted_at = INT64_MAX,
        .samples.differs_at = INT64_MAX,
        .thread = thread,
        .priority = UNKNOWN_PRIORITY,
    };
}

static struct processor *processor_of(struct schedule *schedule, uint16_t cpu)
{
    while (schedule->cpus.count <= cpu)
        VECTOR_PUSH(&schedule->cpus, processor_from(schedule->window.from, 0));
    return &schedule->cpus.items[cpu];
}

static void contradict(struct processor *processor, int64_t time)
{
    if (time > processor->since + SLACK)
        processor->contradicted_at = MIN(processor->contradicted_at, time);
}

// A thread is on one processor at a time.
static void see_thread(struct schedule *schedule, uint32_t thread, uint16_t cpu, int64_t time)
{
    uint32_t last = schedule->cpu_of_thread[thread];
    if (thread != 0 && last != 0 && last - 1 != cpu &&
        schedule->cpus.items[last - 1].thread == thread)
        contradict(&schedule->cpus.items[last - 1], time);
}

static void see_sample(struct schedule *schedule, const struct sample *sample)
{
    struct processor *processor = processor_of(schedule, sample->cpu);
    struct witness *witness = &processor->samples;
    if (processor->thread != 0 && processor->thread != sample->thread) {
        contradict(processor, sample->time);
        return;
    }
    if (witness->thread == 0) {
        witness->thread = sample->thread;
        witness->span.from = sample->time;
    }
    if (witness->thread != sample->thread) {
        witness->differs_at = MIN(witness->differs_at, sample->time);
        return;
    }
    witness->span.to = sample->time;
    witness->count++;
}

static void see_samples_before(struct schedule *schedule, int64_t time)
{
    struct samples *samples = &schedule->trace->samples;
    for (; schedule->next_sample < samples->rows.count; schedule->next_sample++) {
        const struct sample *sample = spill_read(&samples->rows, schedule->next_sample);
        if (sample->flags & SAMPLE_IS_CLAIM)
            continue;
        if (sample->time >= time)
            break;
        if (sample->time >= schedule->window.from)
            see_sample(schedule, sample);
    }
}

// The run that a processor's first switch ends. It has no length if it is not known.
static struct span first_run(const struct schedule *schedule, const struct processor *processor,
                             const struct context_switch *row)
{
    const struct witness *witness = &processor->samples;
    const struct thread *thread = &schedule->trace->tasks.threads.items[row->old_thread];
    int64_t settled = row->time - SLACK;
    bool is_confirmed = witness->thread == row->old_thread && witness->differs_at >= settled;
    bool is_refuted = !is_confirmed && witness->thread != 0 && witness->span.from < settled;
    if (is_refuted || (schedule->is_doubtful && !is_confirmed) ||
        schedule->cpu_of_thread[row->old_thread] != 0)
        return (struct span){0};
    int64_t from = schedule->is_doubtful ? witness->span.from : schedule->window.from;
    return span_overlap((struct span){from, row->time},
                        (struct span){thread->began ? thread->first_seen : from, row->time});
}

// Whatever took the samples away took switches too. But a processor that sleeps is not sampled.
static bool lacks_samples(const struct trace *trace, const struct run *run, uint64_t samples)
{
    const struct trace_facts *facts = &trace->facts;
    if (facts->sample_interval == 0 || facts->sample_interval_varies ||
        trace->tasks.threads.items[run->thread].tid == 0)
        return false;
    struct span sampled = span_overlap(run->span, facts->coverage[DATA_SAMPLES].span);
    uint64_t expected = (uint64_t)(span_length(sampled) / facts->sample_interval);
    return expected >= FEWEST_SAMPLES_TO_MISS && samples < expected / 2;
}

static void see_switch(struct schedule *schedule, const struct context_switch *row,
                       struct runs *runs)
{
    struct processor *processor = processor_of(schedule, row->cpu);
    struct run run = {
        .span = {processor->since, row->time},
        .thread = row->old_thread,
        .cpu = row->cpu,
        .priority =
            processor->priority == UNKNOWN_PRIORITY ? row->old_priority : processor->priority,
        .is_cut = !processor->has_switched,
    };
    if (run.is_cut)
        run.span = first_run(schedule, processor, row);
    bool is_broken =
        (row->flags & SWITCH_AFTER_HOLE) ||
        (schedule->is_doubtful && (processor->contradicted_at < row->time - SLACK ||
                                   lacks_samples(schedule->trace, &run, processor->samples.count)));
    if (run.is_cut ? span_length(run.span) > 0 : !is_broken)
        runs_add(runs, run);

    see_thread(schedule, row->old_thread, row->cpu, row->time);
    see_thread(schedule, row->new_thread, row->cpu, row->time);
    *processor = processor_from(row->time, row->new_thread);
    processor->priority = row->new_priority;
    processor->has_switched = true;
    schedule->cpu_of_thread[row->new_thread] = (uint32_t)row->cpu + 1;
}

// Where no switch names the thread, only the samples do.
static void add_last_run(struct schedule *schedule, uint16_t cpu)
{
    const struct processor *processor = &schedule->cpus.items[cpu];
    const struct witness *witness = &processor->samples;
    struct run run = {
        .span = {processor->since, schedule->window.to},
        .thread = processor->thread ?: witness->thread,
        .cpu = cpu,
        .priority = processor->priority,
        .is_cut = true,
    };
    if (run.thread == 0 || witness->differs_at != INT64_MAX ||
        processor->contradicted_at != INT64_MAX)
        return;
    if (processor->thread == 0)
        run.span = witness->span;
    else if (schedule->is_doubtful)
        run.span.to = witness->thread != 0 ? witness->span.to : run.span.from;
    const struct thread *thread = &schedule->trace->tasks.threads.items[run.thread];
    if (thread->ended)
        run.span.to = MIN(run.span.to, thread->ended_at);
    if (span_length(run.span) > 0)
        VECTOR_PUSH(&schedule->ends, run);
}

static int by_end(const void *left_item, const void *right_item)
{
    const struct run *left = left_item, *right = right_item;
    return COMPARE(left->span.to, right->span.to) ?: COMPARE(left->cpu, right->cpu);
}

void schedule_find_runs(struct trace *trace, struct runs *runs)
{
    struct schedule schedule = {
        .trace = trace,
        .window = trace->facts.coverage[DATA_SWITCHES].span,
        .is_doubtful = schedule_is_doubtful(trace),
        .cpu_of_thread = NEW_ARRAY(uint32_t, trace->tasks.threads.count),
    };
    for (uint64_t number = 0; number < trace->switches.rows.count; number++) {
        struct context_switch row = switches_get(&trace->switches, number);
        see_samples_before(&schedule, row.time);
        see_switch(&schedule, &row, runs);
    }
    for (size_t cpu = 0; cpu < schedule.cpus.count; cpu++)
        add_last_run(&schedule, (uint16_t)cpu);
    VECTOR_SORT(&schedule.ends, by_end);
    VECTOR_FOR (run, &schedule.ends)
        runs_add_last(runs, *run);
    VECTOR_FREE(&schedule.ends);
    VECTOR_FREE(&schedule.cpus);
    free(schedule.cpu_of_thread);
}
