#include "trace/moment.h"

#include "base/deadline.h"
#include "base/search.h"
#include "trace/threads.h"

// A sample stands for the time around it. Where the interval is not known, this is Windows' own.
#define USUAL_SAMPLE_INTERVAL MILLISECOND

// Each way from the moment.
#define MOST_ROWS_SEARCHED 200000

static bool is_in_interrupt(const struct sample *row)
{
    return row->flags & (SAMPLE_IN_DPC | SAMPLE_IN_ISR);
}

// Whether a row shows what the processor was doing at the moment, as far as the trace tells.
static bool tells_of(const struct moment_processor *processor, const struct sample *row,
                     struct span sampled)
{
    if (!processor->has_run)
        return !(row->flags & SAMPLE_IS_CLAIM) && row->time >= sampled.from &&
               row->time <= sampled.to;
    if (row->thread != processor->thread || row->time < processor->run.span.from ||
        row->time > processor->run.span.to)
        return false;
    VECTOR_FOR (interrupt, &processor->interrupts) {
        if (row->time >= interrupt->span.from && row->time <= interrupt->span.to)
            return true;
    }
    return !is_in_interrupt(row);
}

static void find_stacks(struct analysis *analysis, struct moment *moment)
{
    struct samples *samples = &analysis->trace->samples;
    int64_t time = moment->time,
            reach = analysis->trace->facts.sample_interval ?: USUAL_SAMPLE_INTERVAL;
    uint64_t middle = SEARCH_FIRST(i, samples->rows.count, samples_get(samples, i).time >= time);
    uint64_t end = MIN(middle + MOST_ROWS_SEARCHED, samples->rows.count);
    for (uint64_t number = middle - MIN(middle, MOST_ROWS_SEARCHED); number < end; number++) {
        struct sample row = samples_get(samples, number);
        if (row.cpu >= moment->processors.count)
            continue;
        struct moment_processor *processor = &moment->processors.items[row.cpu];
        if (!tells_of(processor, &row, (struct span){time - reach, time + reach}) ||
            (processor->stack != 0 &&
             llabs(row.time - time) >= llabs(processor->stack_time - time)))
            continue;
        processor->thread = row.thread;
        processor->stack = analysis_stack(analysis, (stack_ticket)number + 1);
        processor->stack_time = row.time;
        processor->is_sampled = !(row.flags & SAMPLE_IS_CLAIM);
    }
}

static struct moment_processor *processor_at(struct moment *moment, uint16_t cpu)
{
    while (moment->processors.count <= cpu) {
        struct moment_processor next = {.cpu = (uint16_t)moment->processors.count};
        VECTOR_PUSH(&moment->processors, next);
    }
    return &moment->processors.items[cpu];
}

static void find_runs(struct analysis *analysis, struct runs *runs, struct moment *moment)
{
    struct span instant = {moment->time, moment->time};
    struct run_search run_search = runs_search(runs, instant, 0);
    for (struct run run; runs_next(&run_search, &run);) {
        struct moment_processor *processor = processor_at(moment, run.cpu);
        processor->thread = run.thread;
        processor->run = run;
        processor->has_run = true;
    }
    struct interrupt_search search = interrupts_during(&analysis->trace->interrupts, instant);
    for (struct interrupt found; interrupt_search_next(&search, &found);) {
        struct moment_interrupt interrupt = {
            {found.entry, found.exit},
            analysis_code_at(analysis, KERNEL_SPACE, found.routine, found.entry),
            interrupt_is_dpc(found.kind)};
        struct moment_processor *processor = processor_at(moment, found.cpu);
        VECTOR_PUSH(&processor->interrupts, interrupt);
    }
}

static void keep_wanted_processors(struct analysis *analysis, struct moment *moment)
{
    const struct trace_filter *filter = analysis->filter;
    bool takes_unknown = filter->processes.count + filter->tids.count == 0;
    size_t kept = 0;
    VECTOR_FOR (processor, &moment->processors) {
        if (processor->thread ? !analysis->takes_thread[processor->thread] : !takes_unknown) {
            VECTOR_FREE(&processor->interrupts);
            continue;
        }
        stack_profile_keep(&analysis->stacks, processor->stack);
        processor->start =
            threads_find_start(analysis, &analysis->trace->tasks.threads.items[processor->thread]);
        moment->processors.items[kept++] = *processor;
    }
    moment->processors.count = kept;
}

void moment_find(struct analysis *analysis, struct runs *runs, struct io_facts *io, int64_t time,
                 struct moment *moment)
{
    moment->time = time;
    if (analysis->trace->facts.cpus > 0)
        processor_at(moment, (uint16_t)(MIN(analysis->trace->facts.cpus, UINT16_MAX) - 1));
    find_runs(analysis, runs, moment);
    find_stacks(analysis, moment);
    keep_wanted_processors(analysis, moment);
    for (enum io_layer layer = 0; layer < IO_LAYER_COUNT; layer++) {
        io_find(analysis, io, layer, (struct span){time, time + 1}, &moment->in_flight[layer]);
        VECTOR_FOR (request, &moment->in_flight[layer])
            stack_profile_keep(&analysis->stacks, request->stack);
    }
}

void moment_deinit(struct moment *moment)
{
    VECTOR_FOR (processor, &moment->processors)
        VECTOR_FREE(&processor->interrupts);
    VECTOR_FREE(&moment->processors);
    for (enum io_layer layer = 0; layer < IO_LAYER_COUNT; layer++)
        VECTOR_FREE(&moment->in_flight[layer]);
}
