#include "trace/threads.h"

#include "trace/schedule.h"

// The log header may claim any number.
#define MOST_SILENT_PROCESSORS 4096

#define LONG_CUT_RUN_PERCENT 1

static struct processor_time *processor_of(struct thread_facts *facts, uint16_t cpu)
{
    VECTOR_PAD_TO(&facts->processors, (size_t)cpu + 1);
    return &facts->processors.items[cpu];
}

// Only two switches measure a run. But a thread that spins may have none, and must not vanish.
static bool is_counted(const struct trace *trace, const struct run *run)
{
    int64_t recorded = span_length(trace->facts.coverage[DATA_SWITCHES].span);
    return !run->is_cut || (trace->tasks.threads.items[run->thread].tid != 0 &&
                            span_length(run->span) >= recorded / 100 * LONG_CUT_RUN_PERCENT);
}

static void add_run(struct thread_time *total, const struct run *run, int64_t length)
{
    total->time.intervals++;
    total->time.running += length;
    total->longest_run = MAX(total->longest_run, length);
    if (run->priority != UNKNOWN_PRIORITY) {
        total->lowest_priority = MIN(total->lowest_priority, run->priority);
        total->highest_priority = MAX(total->highest_priority, run->priority);
    }
}

static void sum_runs(const struct analysis *analysis, struct thread_facts *facts,
                     struct thread_time *totals, struct saturation_gauge *gauges)
{
    const struct thread *threads = analysis->trace->tasks.threads.items;
    struct run_search search = runs_search(&facts->runs, facts->range, 0);
    for (struct run run; runs_next(&search, &run);) {
        struct span span = span_overlap(run.span, facts->range);
        struct processor_time *processor = processor_of(facts, run.cpu);
        bool is_taken = analysis->takes_thread[run.thread];
        if (is_taken && is_counted(analysis->trace, &run))
            add_run(&totals[run.thread], &run, span_length(span));
        else if (is_taken)
            totals[run.thread].time.at_edges += span_length(span);
        if (threads[run.thread].tid == 0) {
            processor->idle += span_length(span);
        } else if (is_taken) {
            processor->busy += span_length(span);
            saturation_gauge_add(&gauges[run.thread], span);
        } else {
            processor->filtered_out += span_length(span);
        }
    }
}

// Both tables are in order of end. So going backwards, an interrupt's run is its processor's
// latest.
static void sum_interrupts(const struct analysis *analysis, struct thread_facts *facts,
                           struct thread_time *totals)
{
    struct interrupts *interrupts = &analysis->trace->interrupts;
    AUTO_VECTOR VECTOR(struct run) run_of_cpu = {0};
    struct run_rewind rewind = {0};
    struct run due;
    bool has_due = runs_previous(&facts->runs, &rewind, &due);
    for (uint64_t row = interrupts->rows.count; row > 0; row--) {
        struct interrupt interrupt = interrupts_get(interrupts, row - 1);
        for (; has_due && due.span.to >= interrupt.exit;
             has_due = runs_previous(&facts->runs, &rewind, &due)) {
            VECTOR_PAD_TO(&run_of_cpu, (size_t)due.cpu + 1);
            run_of_cpu.items[due.cpu] = due;
        }
        if (interrupt_has_own_thread(interrupt.kind) || interrupt.cpu >= run_of_cpu.count)
            continue;
        const struct run *run = &run_of_cpu.items[interrupt.cpu];
        struct span span = span_overlap((struct span){interrupt.entry, interrupt.exit},
                                        span_overlap(run->span, facts->range));
        int64_t time = MIN(interrupt.exclusive, span_length(span));
        struct processor_time *processor = processor_of(facts, interrupt.cpu);
        struct cpu_time *under = &totals[run->thread].time;
        bool is_dpc = interrupt_is_dpc(interrupt.kind);
        *(is_dpc ? &processor->in_dpcs : &processor->in_isrs) += time;
        if (is_counted(analysis->trace, run))
            *(is_dpc ? &under->in_dpcs : &under->in_isrs) += time;
    }
}

uint32_t threads_find_start(struct analysis *analysis, const struct thread *thread)
{
    if (thread->start_address == 0)
        return 0;
    const struct trace *trace = analysis->trace;
    uint32_t space = thread->kernel_only ? KERNEL_SPACE : thread->process;
    int64_t time = thread->first_seen;
    // The program is mapped after its first thread starts, and stays for as long as that runs.
    if (thread->is_first && images_find_at(&trace->images, space, thread->start_address, time) == 0)
        time = (thread->ended ? thread->ended_at : trace->facts.duration) - 1;
    return analysis_code_at(analysis, space, thread->start_address, time);
}

static int busiest_thread_first(const void *left_item, const void *right_item)
{
    const struct thread_time *left = left_item, *right = right_item;
    return COMPARE(right->time.running, left->time.running) ?: COMPARE(left->thread, right->thread);
}

static int busiest_process_first(const void *left_item, const void *right_item)
{
    const struct process_time *left = left_item, *right = right_item;
    return COMPARE(right->time.running, left->time.running)
               ?: COMPARE(left->process, right->process);
}

static void list_threads(struct analysis *analysis, struct thread_facts *facts,
                         struct thread_time *totals)
{
    const struct tasks *tasks = &analysis->trace->tasks;
    for (uint32_t thread = 1; thread < tasks->threads.count; thread++) {
        bool is_named = analysis->filter->tids.count > 0 && analysis->takes_thread[thread];
        if (totals[thread].time.intervals == 0 && totals[thread].time.at_edges == 0 && !is_named)
            continue;
        VECTOR_PUSH(&facts->threads, totals[thread]);
    }
    VECTOR_SORT(&facts->threads, busiest_thread_first);
    size_t rows = 0;
    VECTOR_FOR (entry, &facts->threads) {
        const struct thread *thread = &tasks->threads.items[entry->thread];
        if (analysis->only_top_rows && rows == TOP_THREADS)
            break;
        entry->start = threads_find_start(analysis, thread);
        rows += tasks->processes.items[thread->process].pid != 0; // Idle ones may be hidden.
    }
}

static void list_processes(const struct tasks *tasks, struct thread_facts *facts)
{
    AUTO_FREE struct process_time *totals = NEW_ARRAY(struct process_time, tasks->processes.count);
    VECTOR_FOR (entry, &facts->threads) {
        uint32_t process = tasks->threads.items[entry->thread].process;
        struct process_time *total = &totals[process];
        total->process = process;
        total->threads++;
        total->time.running += entry->time.running;
        total->time.in_dpcs += entry->time.in_dpcs;
        total->time.in_isrs += entry->time.in_isrs;
        total->time.at_edges += entry->time.at_edges;
        total->time.intervals += entry->time.intervals;
    }
    for (size_t process = 0; process < tasks->processes.count; process++) {
        if (totals[process].threads > 0)
            VECTOR_PUSH(&facts->processes, totals[process]);
    }
    VECTOR_SORT(&facts->processes, busiest_process_first);
}

static void measure(struct analysis *analysis, struct thread_facts *facts,
                    struct saturation_gauge *gauges)
{
    struct trace *trace = analysis->trace;
    size_t count = trace->tasks.threads.count;
    AUTO_FREE struct thread_time *totals = NEW_ARRAY(struct thread_time, count);
    for (uint32_t thread = 0; thread < count; thread++)
        totals[thread] =
            (struct thread_time){.thread = thread, .lowest_priority = UNKNOWN_PRIORITY};
    VECTOR_PAD_TO(&facts->processors, MIN(trace->facts.cpus, MOST_SILENT_PROCESSORS));

    facts->range = analysis_range_of(analysis, DATA_SWITCHES);
    runs_init(&facts->runs);
    schedule_find_runs(trace, &facts->runs);
    if (span_length(facts->range) > 0) {
        sum_runs(analysis, facts, totals, gauges);
        sum_interrupts(analysis, facts, totals);
    }
    list_threads(analysis, facts, totals);
    list_processes(&trace->tasks, facts);
}

static struct census take_census(const struct analysis *analysis)
{
    const struct tasks *tasks = &analysis->trace->tasks;
    const struct trace_filter *filter = analysis->filter;
    AUTO_FREE bool *is_seen = NEW_ARRAY(bool, tasks->processes.count);
    struct census census = {0};
    for (uint32_t number = 1; number < tasks->threads.count; number++) {
        const struct thread *thread = &tasks->threads.items[number];
        if (!thread->described || !analysis->takes_thread[number] ||
            (thread->began && thread->first_seen >= filter->to) ||
            (thread->ended && thread->ended_at < filter->from))
            continue;
        census.threads++;
        census.threads_started += thread->began && thread->first_seen >= filter->from;
        census.threads_ended += thread->ended && thread->ended_at < filter->to;
        const struct process *process = &tasks->processes.items[thread->process];
        if (!is_seen[thread->process]) {
            census.processes++;
            census.processes_started += process->began && process->first_seen >= filter->from;
        }
        is_seen[thread->process] = true;
    }
    return census;
}

enum status threads_run(struct analysis *analysis, struct error *err, struct thread_facts *facts)
{
    AUTO_FREE struct saturation_gauge *gauges =
        NEW_ARRAY(struct saturation_gauge, analysis->trace->tasks.threads.count);
    if (analysis->trace->switches.rows.count > 0)
        measure(analysis, facts, gauges);
    if (analysis->trace->facts.platform == PLATFORM_WINDOWS)
        facts->census = take_census(analysis);
    saturations_find(analysis, gauges, &facts->saturations);
    return runs_check(&facts->runs, err);
}

void thread_facts_deinit(struct thread_facts *facts)
{
    runs_deinit(&facts->runs);
    VECTOR_FREE(&facts->threads);
    VECTOR_FREE(&facts->processes);
    VECTOR_FREE(&facts->processors);
    saturations_free(&facts->saturations);
}
