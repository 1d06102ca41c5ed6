#include "trace/interrupt_times.h"

#include "base/search.h"
#include "stacks/interrupted.h"
#include "trace/interrupt_storms.h"
#include "trace/port_drivers.h"

#define ROWS_PER_REPORT 262144
#define MOST_WAITING_SAMPLES 65536

struct waiting_sample {
    int64_t time;
    stack_ticket stack;
};

struct processor {
    uint64_t newest_row;       // One more than that of its last run that others can be inside.
    uint32_t thread;           // That is running, or 0 if that is not known.
    int64_t plain_sample_time; // Of its last sample that was taken in no ISR.
    VECTOR(struct waiting_sample) waiting[2]; // Taken in an ISR, or a DPC, that has not yet ended.
};

struct job {
    struct analysis *analysis;
    struct trace *trace;
    struct interrupt_times *times;
    struct span range;
    VECTOR(struct processor) cpus;
    uint64_t next_sample, next_switch, next_call;
    uint64_t *switches_before_holes;    // A bit for each switch.
    struct map routines[2], drivers[2]; // Of ISRs and of DPCs; one more than each place.
    struct map callbacks;               // The image that last held each.
    VECTOR(uint32_t) module_of_image;
    struct storm_watch storms;
    struct port_drivers ports;
};

static struct processor *processor_of(struct job *job, uint16_t cpu)
{
    while (UNLIKELY(job->cpus.count <= cpu))
        VECTOR_PUSH(&job->cpus, (struct processor){.plain_sample_time = INT64_MIN});
    return &job->cpus.items[cpu];
}

static uint32_t driver_of(struct job *job, uint32_t module, bool is_dpc)
{
    struct interrupt_times *times = job->times;
    uint32_t name = job->analysis->stacks.modules.items[module].name;
    uint32_t place =
        map_get_or_put(&job->drivers[is_dpc], name, (uint32_t)times->drivers.count + 1);
    if (place > times->drivers.count)
        VECTOR_PUSH(&times->drivers, (struct interrupt_driver){
                                         module, is_dpc, .sum.lengths = NEW(struct histogram)});
    return place - 1;
}

// When the address may next come to mean other code.
static int64_t image_ends(const struct images *images, uint32_t image, int64_t time)
{
    if (image != 0)
        return images->all.items[image].unloaded;
    const struct image_change *changes = images->kernel.changes.items;
    size_t count = images->kernel.changes.count;
    size_t next = SEARCH_FIRST(at, count, changes[at].time > time);
    return next < count ? changes[next].time : INT64_MAX;
}

static uint32_t add_routine(struct job *job, uint64_t address, bool is_dpc, uint32_t image)
{
    struct stack_profile *profile = &job->analysis->stacks;
    uint32_t module = image ? trace_image_module(job->trace, image, profile) : 0;
    VECTOR_PUSH(&job->times->routines, (struct interrupt_routine){
                                           .address = address,
                                           .image = image,
                                           .driver = driver_of(job, module, is_dpc),
                                           .is_dpc = is_dpc,
                                           .is_in_core = stack_module_is_core(
                                               bytes_of(stack_module_name(profile, module))),
                                           .good_until = INT64_MAX,
                                           .sum.lengths = NEW(struct histogram),
                                       });
    map_put(&job->routines[is_dpc], address, (uint32_t)job->times->routines.count);
    return (uint32_t)job->times->routines.count;
}

static uint32_t routine_of(struct job *job, const struct interrupt *interrupt)
{
    struct interrupt_times *times = job->times;
    bool is_dpc = interrupt_is_dpc(interrupt->kind);
    uint32_t place = map_get(&job->routines[is_dpc], interrupt->routine);
    if (place != 0 && interrupt->entry < times->routines.items[place - 1].good_until)
        return place - 1;
    if (times->routines.count >= MOST_ROUTINES || interrupt->routine == 0)
        return (map_get(&job->routines[is_dpc], 0) ?: add_routine(job, 0, is_dpc, 0)) - 1;

    const struct images *images = &job->trace->images;
    uint32_t image = images_find_at(images, KERNEL_SPACE, interrupt->routine, interrupt->entry);
    if (place == 0 || times->routines.items[place - 1].image != image)
        place = add_routine(job, interrupt->routine, is_dpc, image);
    times->routines.items[place - 1].good_until = image_ends(images, image, interrupt->entry);
    return place - 1;
}

static void take_samples_to(struct job *job, int64_t time)
{
    struct samples *samples = &job->trace->samples;
    for (; job->next_sample < samples->rows.count; job->next_sample++) {
        const struct sample *sample = spill_read(&samples->rows, job->next_sample);
        if (sample->flags & SAMPLE_IS_CLAIM)
            continue;
        if (sample->time > time)
            break;
        struct processor *cpu = processor_of(job, sample->cpu);
        bool in_isr = sample->flags & SAMPLE_IN_ISR;
        if (!in_isr)
            cpu->plain_sample_time = sample->time;
        if (!(sample->flags & (SAMPLE_IN_DPC | SAMPLE_IN_ISR)) ||
            !trace_filter_takes_time(job->analysis->filter, sample->time))
            continue;
        // Some are never claimed, since the kernel does not log all its own interrupts.
        if (cpu->waiting[!in_isr].count == MOST_WAITING_SAMPLES)
            cpu->waiting[!in_isr].count = 0;
        VECTOR_PUSH(&cpu->waiting[!in_isr],
                    (struct waiting_sample){sample->time, (stack_ticket)job->next_sample + 1});
    }
}

static struct driver_behind *behind(struct interrupt_routine *routine, uint32_t module)
{
    VECTOR_FOR (driver, &routine->behind) {
        if (driver->module == module)
            return driver;
    }
    VECTOR_PUSH(&routine->behind, (struct driver_behind){.module = module});
    return &routine->behind.items[routine->behind.count - 1];
}

static void claim_samples(struct job *job, struct interrupt_routine *routine,
                          const struct interrupt *interrupt)
{
    __auto_type waiting = &job->cpus.items[interrupt->cpu].waiting[routine->is_dpc];
    while (waiting->count > 0 && waiting->items[waiting->count - 1].time >= interrupt->entry) {
        uint32_t stack = analysis_stack(job->analysis, waiting->items[--waiting->count].stack);
        uint32_t module =
            port_drivers_behind(&job->ports, &job->analysis->stacks, routine->code, stack);
        routine->samples++;
        if (module != 0)
            behind(routine, module)->samples++;
    }
}

// The module that holds a framework's callback, or 0.
static uint32_t find_callback(struct job *job, uint64_t address, int64_t time)
{
    const struct images *images = &job->trace->images;
    uint32_t image = map_get(&job->callbacks, address);
    if (image == 0 || time >= images->all.items[image].unloaded) {
        if (job->callbacks.count >= MOST_ROUTINES)
            return 0;
        image = images_find_at(images, KERNEL_SPACE, address, time);
        if (image == 0)
            return 0;
        map_put(&job->callbacks, address, image);
    }
    VECTOR_PAD_TO(&job->module_of_image, (size_t)image + 1);
    uint32_t *module = &job->module_of_image.items[image];
    return *module = *module ?: trace_image_module(job->trace, image, &job->analysis->stacks);
}

static void claim_call(struct job *job, struct interrupt_routine *routine, uint64_t row,
                       int64_t time)
{
    struct spill *calls = &job->trace->interrupts.framework_calls;
    for (; job->next_call < calls->count; job->next_call++) {
        const struct framework_call *call = spill_read(calls, job->next_call);
        if (call->row > row)
            break;
        uint32_t module = call->row == row ? find_callback(job, call->routine, time) : 0;
        if (module != 0)
            behind(routine, module)->framework_calls++;
    }
}

static uint64_t *find_holes(struct switches *switches)
{
    uint64_t *bits = NEW_ARRAY(uint64_t, switches->rows.count / 64 + 1);
    AUTO_FREE uint64_t *last_of_cpu = NEW_ARRAY(uint64_t, UINT16_MAX + 1);
    for (uint64_t number = 0; number < switches->rows.count; number++) {
        struct context_switch row = switches_get(switches, number);
        uint64_t last = last_of_cpu[row.cpu];
        if ((row.flags & SWITCH_AFTER_HOLE) && !(row.flags & SWITCH_IS_FIRST))
            bits[last / 64] |= UINT64_C(1) << last % 64;
        last_of_cpu[row.cpu] = number;
    }
    return bits;
}

static bool is_on_chosen_thread(struct job *job, const struct interrupt *interrupt)
{
    struct switches *switches = &job->trace->switches;
    for (; job->next_switch < switches->rows.count; job->next_switch++) {
        uint64_t number = job->next_switch;
        struct context_switch row = switches_get(switches, number);
        if (row.time >= interrupt->exit)
            break;
        bool is_known = !(job->switches_before_holes[number / 64] >> number % 64 & 1);
        processor_of(job, row.cpu)->thread = is_known ? row.new_thread : 0;
    }
    return job->analysis->takes_thread[job->cpus.items[interrupt->cpu].thread];
}

static struct span span_of(const struct interrupt *interrupt)
{
    return (struct span){interrupt->entry, interrupt->exit};
}

// For the few runs that cross an end of the range. `last` is the processor's run before.
static int64_t exclusive_within(struct job *job, struct span span, uint64_t last)
{
    int64_t left = span_length(span);
    while (last != 0) {
        struct interrupt inner = interrupts_get(&job->trace->interrupts, last - 1);
        if (inner.exit <= span.from)
            break;
        left -= MIN(left, span_length(span_overlap(span_of(&inner), span)));
        last = inner.before ? last - inner.before : 0;
    }
    return left;
}

static void count_run(struct job *job, struct interrupt_routine *routine, struct interrupt_run run,
                      enum interrupt_kind kind)
{
    struct interrupt_sum *sum = &routine->sum;
    if (interrupt_sum_count(sum) == 0 || span_length(run.span) > span_length(sum->longest.span))
        sum->longest = run;
    sum->total += span_length(run.span);
    sum->exclusive += run.exclusive;
    histogram_add(sum->lengths, (uint64_t)span_length(run.span));
    routine->of_kind[kind]++;
    if (kind == INTERRUPT_PASSIVE_ISR)
        return;

    if (run.exclusive > routine->heaviest.exclusive)
        routine->heaviest = run;
    VECTOR_PAD_TO(&job->times->cpus, (size_t)run.cpu + 1);
    struct interrupt_load *load = &job->times->cpus.items[run.cpu];
    *(routine->is_dpc ? &load->dpcs : &load->isrs) += run.exclusive;
    if (routine->address != 0 && !interrupt_routine_takes_samples(routine))
        storm_watch_add(&job->storms, job->times, &run);
}

static void add_row(struct job *job, const struct interrupt *interrupt, uint64_t row)
{
    take_samples_to(job, interrupt->exit);
    uint32_t number = routine_of(job, interrupt);
    struct interrupt_routine *routine = &job->times->routines.items[number];
    struct processor *cpu = processor_of(job, interrupt->cpu);
    uint64_t last = cpu->newest_row;
    if (interrupt->kind == INTERRUPT_PASSIVE_ISR)
        last = 0;
    else
        cpu->newest_row = row + 1;
    routine->all_runs++;
    routine->sampling_runs += !routine->is_dpc && cpu->plain_sample_time >= interrupt->entry;
    if (job->times->on_chosen_threads && !is_on_chosen_thread(job, interrupt))
        return;

    struct interrupt_run run = {span_overlap(span_of(interrupt), job->range), interrupt->exclusive,
                                number, interrupt->cpu};
    if (span_length(run.span) != span_length(span_of(interrupt)))
        run.exclusive = exclusive_within(job, run.span, last);
    if (routine->code == 0 && routine->address != 0)
        routine->code =
            analysis_code_at(job->analysis, KERNEL_SPACE, routine->address, interrupt->entry);
    count_run(job, routine, run, interrupt->kind);
    claim_call(job, routine, row, interrupt->entry);
    if (interrupt->kind != INTERRUPT_PASSIVE_ISR && !interrupt_routine_takes_samples(routine))
        claim_samples(job, routine, interrupt);
}

static int best_attested_first(const void *left_item, const void *right_item)
{
    const struct driver_behind *left = left_item, *right = right_item;
    return COMPARE(right->framework_calls, left->framework_calls)
               ?: COMPARE(right->samples, left->samples) ?: COMPARE(left->module, right->module);
}

static void sum_drivers(struct interrupt_times *times)
{
    VECTOR_FOR (routine, &times->routines) {
        struct interrupt_sum *sum = &times->drivers.items[routine->driver].sum;
        if (interrupt_sum_count(sum) == 0 ||
            span_length(routine->sum.longest.span) > span_length(sum->longest.span))
            sum->longest = routine->sum.longest;
        sum->total += routine->sum.total;
        sum->exclusive += routine->sum.exclusive;
        histogram_merge(sum->lengths, routine->sum.lengths);
        VECTOR_SORT(&routine->behind, best_attested_first);
    }
}

static void job_deinit(struct job *job)
{
    for (size_t kind = 0; kind < 2; kind++) {
        VECTOR_FOR (cpu, &job->cpus)
            VECTOR_FREE(&cpu->waiting[kind]);
        map_deinit(&job->routines[kind]);
        map_deinit(&job->drivers[kind]);
    }
    VECTOR_FREE(&job->cpus);
    VECTOR_FREE(&job->module_of_image);
    map_deinit(&job->callbacks);
    free(job->switches_before_holes);
    port_drivers_deinit(&job->ports);
}

void interrupt_times_run(struct analysis *analysis, struct interrupt_times *times)
{
    struct trace *trace = analysis->trace;
    const struct trace_filter *filter = analysis->filter;
    if (trace->interrupts.rows.count == 0)
        return;
    SCOPED(job_deinit)
    struct job job = {analysis, trace, times, .range = {filter->from, filter->to}};
    if (filter->processes.count > 0 || filter->tids.count > 0) {
        times->on_chosen_threads = trace->switches.rows.count > 0;
        times->ignores_threads = !times->on_chosen_threads;
        job.switches_before_holes = find_holes(&trace->switches);
    }
    struct interrupt_search search = interrupts_during(&trace->interrupts, job.range);
    for (struct interrupt interrupt; interrupt_search_next(&search, &interrupt);) {
        add_row(&job, &interrupt, search.next - 1);
        if (search.next % ROWS_PER_REPORT == 0)
            analysis->observer->on_progress(analysis->observer->context, "Timing interrupts",
                                            search.next, trace->interrupts.rows.count);
    }
    storm_watch_finish(&job.storms, times);
    sum_drivers(times);
}

void interrupt_times_deinit(struct interrupt_times *times)
{
    VECTOR_FOR (routine, &times->routines) {
        free(routine->sum.lengths);
        VECTOR_FREE(&routine->behind);
    }
    VECTOR_FOR (driver, &times->drivers)
        free(driver->sum.lengths);
    VECTOR_FREE(&times->routines);
    VECTOR_FREE(&times->drivers);
    VECTOR_FREE(&times->cpus);
}
