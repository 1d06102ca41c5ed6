// Calls, runs and interrupts are all kept in order of end. So this goes through them backwards,
// and meets each call before the calls and the gaps between runs that lie inside it.
#include "trace/gpu/call_times.h"

struct open_call {
    struct gpu_call call;
    int64_t inside, interrupted, off_cpu;
    bool is_split;
};

struct thread_rewind {
    VECTOR(struct open_call) open; // Outermost first.
    struct run run;                // The earliest so far; of thread 0 if there is none.
};

struct row_list {
    gpu_call_rows *rows;
    struct map places; // One more than them.
};

struct rewind {
    struct analysis *analysis;
    struct gpu_call_times *times;
    struct thread_rewind *threads;
    struct row_list of_threads, of_thread_functions, of_interrupt_functions;

    struct runs *runs;
    struct run_rewind run_place;
    struct run due_run; // Of thread 0 if there is no more.
    uint64_t interrupts_left;
    VECTOR(struct span) interrupt_of_cpu; // The one that began first, so far.
};

static struct gpu_call_sum *sum_in(struct row_list *list, uint32_t owner, uint32_t function)
{
    uint32_t fresh = (uint32_t)list->rows->count + 1;
    uint32_t place = map_get_or_put(&list->places, map_pair(owner, function), fresh);
    if (place == fresh)
        VECTOR_PUSH(list->rows, (struct gpu_call_row){.owner = owner, .function = function});
    return &list->rows->items[place - 1].sum;
}

static void add_sum(struct gpu_call_sum *sum, const struct gpu_call_sum *more, bool is_outermost)
{
    sum->count += more->count;
    sum->vblank += more->vblank;
    for (size_t layer = 0; layer < GPU_LAYER_COUNT; layer++)
        sum->exclusive[layer] += more->exclusive[layer];
    if (!is_outermost)
        return;
    if (more->longest >= sum->longest) {
        sum->longest = more->longest;
        sum->longest_at = more->longest_at;
    }
    sum->total += more->total;
    sum->split_count += more->split_count;
    sum->running += more->running;
    sum->off_cpu += more->off_cpu;
}

static struct gpu_call_sum sum_of(const struct open_call *open, struct span clipped)
{
    int64_t total = span_length(clipped) - open->interrupted;
    struct gpu_call_sum sum = {1, .total = total, .longest = total, .longest_at = clipped.from};
    int64_t exclusive = span_length(clipped) - open->inside;
    if (gpu_function_role(open->call.function) == GPU_ROLE_VBLANK_WAIT)
        sum.vblank = exclusive;
    else
        sum.exclusive[gpu_function_layer(open->call.function)] = exclusive;
    if (open->is_split) {
        sum.split_count = 1;
        sum.off_cpu = MIN(open->off_cpu, total);
        sum.running = total - sum.off_cpu;
    }
    return sum;
}

static bool is_in_range(struct span call, const struct trace_filter *filter)
{
    return call.from < filter->to && (call.to > filter->from || call.from == filter->from);
}

static void close_innermost(struct rewind *rewind, struct thread_rewind *thread)
{
    struct open_call *open = &thread->open.items[--thread->open.count];
    struct open_call *outer = thread->open.count > 0 ? open - 1 : NULL;
    const struct gpu_call *call = &open->call;
    struct span clipped = span_overlap(call->span, rewind->times->range);
    bool is_on_top = outer && call->in_interrupt && !outer->call.in_interrupt;
    if (outer) {
        outer->inside += span_length(clipped);
        outer->interrupted += is_on_top ? span_length(clipped) : open->interrupted;
    }
    if (!is_in_range(call->span, rewind->analysis->filter))
        return;
    open->is_split &= thread->run.span.from <= call->span.from;
    struct gpu_call_sum sum = sum_of(open, clipped);
    if (call->in_interrupt && rewind->times->has_interrupts) {
        add_sum(sum_in(&rewind->of_interrupt_functions, 0, call->function), &sum, true);
        add_sum(&rewind->times->interrupts, &sum, !outer || is_on_top);
    } else if (!call->in_interrupt && rewind->analysis->takes_thread[call->thread]) {
        add_sum(sum_in(&rewind->of_thread_functions, call->thread, call->function), &sum, true);
        add_sum(sum_in(&rewind->of_threads, call->thread, 0), &sum, !outer);
    }
}

static void close_calls_from(struct rewind *rewind, struct thread_rewind *thread, int64_t time)
{
    while (thread->open.count > 0 &&
           thread->open.items[thread->open.count - 1].call.span.from >= time)
        close_innermost(rewind, thread);
}

static void take_run(struct rewind *rewind, const struct run *run)
{
    struct thread_rewind *thread = &rewind->threads[run->thread];
    if (thread->open.count > 0 && thread->run.thread != 0) {
        struct span gap = {run->span.to, thread->run.span.from};
        bool may_have_run =
            rewind->analysis->trace->switches.holes > 0 && (run->is_cut || thread->run.is_cut);
        close_calls_from(rewind, thread, gap.to);
        VECTOR_FOR (open, &thread->open) {
            open->off_cpu += span_length(span_overlap(gap, rewind->times->range));
            open->is_split &= !may_have_run && open->call.span.from <= gap.from;
        }
    }
    thread->run = *run;
}

static void take_runs_from(struct rewind *rewind, int64_t time)
{
    while (rewind->due_run.thread != 0 && rewind->due_run.span.to >= time) {
        take_run(rewind, &rewind->due_run);
        if (!runs_previous(rewind->runs, &rewind->run_place, &rewind->due_run))
            rewind->due_run.thread = 0;
    }
}

static bool is_inside_interrupt(struct rewind *rewind, const struct gpu_call *call)
{
    struct interrupts *interrupts = &rewind->analysis->trace->interrupts;
    for (; rewind->interrupts_left > 0; rewind->interrupts_left--) {
        struct interrupt interrupt = interrupts_get(interrupts, rewind->interrupts_left - 1);
        if (interrupt.exit < call->span.to)
            break;
        VECTOR_PAD_TO(&rewind->interrupt_of_cpu, (size_t)interrupt.cpu + 1);
        struct span *first = &rewind->interrupt_of_cpu.items[interrupt.cpu];
        if (!interrupt_has_own_thread(interrupt.kind) &&
            (span_length(*first) == 0 || interrupt.entry < first->from))
            *first = (struct span){interrupt.entry, interrupt.exit};
    }
    if (call->cpu >= rewind->interrupt_of_cpu.count)
        return false;
    struct span first = rewind->interrupt_of_cpu.items[call->cpu];
    return span_length(first) > 0 && first.from <= call->span.from;
}

static void take_call(struct rewind *rewind, uint64_t row)
{
    struct gpu_calls *calls = &rewind->analysis->trace->gpu_calls;
    struct gpu_call call = gpu_calls_get(calls, row);
    if (!call.in_interrupt && is_inside_interrupt(rewind, &call)) {
        call.in_interrupt = true;
        *(struct gpu_call *)spill_change(&calls->rows, row) = call;
    }
    take_runs_from(rewind, call.span.to);
    struct thread_rewind *thread = &rewind->threads[call.thread];
    close_calls_from(rewind, thread, call.span.to);
    bool is_running = thread->run.thread != 0 && thread->run.span.from <= call.span.to;
    VECTOR_PUSH(&thread->open,
                (struct open_call){call, .is_split = is_running && !call.in_interrupt});
}

static int by_time(const void *left_row, const void *right_row)
{
    const struct gpu_call_row *left = left_row, *right = right_row;
    int order = COMPARE(gpu_call_sum_exclusive(&right->sum) - right->sum.vblank,
                        gpu_call_sum_exclusive(&left->sum) - left->sum.vblank);
    return order ? order
                 : COMPARE(map_pair(left->owner, left->function),
                           map_pair(right->owner, right->function));
}

static int by_owner(const void *left_row, const void *right_row)
{
    const struct gpu_call_row *left = left_row, *right = right_row;
    return left->owner != right->owner ? COMPARE(left->owner, right->owner) : by_time(left, right);
}

static void sum_up(const struct tasks *tasks, struct gpu_call_times *times)
{
    struct row_list processes = {.rows = &times->processes};
    struct row_list functions = {.rows = &times->functions};
    VECTOR_FOR (row, &times->threads)
        add_sum(sum_in(&processes, tasks->threads.items[row->owner].process, 0), &row->sum, true);
    VECTOR_FOR (row, &times->thread_functions)
        add_sum(sum_in(&functions, 0, row->function), &row->sum, true);
    map_deinit(&processes.places);
    map_deinit(&functions.places);
    VECTOR_SORT(&times->processes, by_time);
    VECTOR_SORT(&times->threads, by_time);
    VECTOR_SORT(&times->thread_functions, by_owner);
    VECTOR_SORT(&times->functions, by_time);
    VECTOR_SORT(&times->interrupt_functions, by_time);
}

static int by_count(const void *left_row, const void *right_row)
{
    const struct gpu_block_row *left = left_row, *right = right_row;
    return left->count != right->count ? COMPARE(right->count, left->count)
                                       : COMPARE(left->first.time, right->first.time);
}

static void count_blocks(struct analysis *analysis, struct gpu_call_times *times)
{
    struct gpu_calls *calls = &analysis->trace->gpu_calls;
    SCOPED(map_deinit) struct map places = {0};
    for (uint64_t row = 0; row < calls->blocks.count; row++) {
        struct gpu_block block = gpu_calls_get_block(calls, row);
        if (!analysis->takes_thread[block.thread] ||
            !trace_filter_takes_time(analysis->filter, block.time))
            continue;
        uint32_t process = analysis->trace->tasks.threads.items[block.thread].process;
        uint64_t key =
            map_mix(map_pair(process, block.reason)) ^ map_pair(block.function, block.is_in_call);
        uint32_t fresh = (uint32_t)times->blocks.count + 1;
        uint32_t place = map_get_or_put(&places, key, fresh);
        if (place == fresh)
            VECTOR_PUSH(&times->blocks, (struct gpu_block_row){block, process, 0});
        times->blocks.items[place - 1].count++;
    }
    VECTOR_SORT(&times->blocks, by_count);
}

void gpu_call_times_run(struct analysis *analysis, struct runs *runs, struct gpu_call_times *times)
{
    struct trace *trace = analysis->trace;
    count_blocks(analysis, times);
    times->range = analysis_range_of(analysis, DATA_GPU_CALLS);
    times->has_interrupts =
        analysis->filter->processes.count == 0 && analysis->filter->tids.count == 0;
    if (trace->gpu_calls.rows.count == 0)
        return;

    struct rewind rewind = {
        .analysis = analysis,
        .times = times,
        .threads = NEW_ARRAY(struct thread_rewind, trace->tasks.threads.count),
        .of_threads.rows = &times->threads,
        .of_thread_functions.rows = &times->thread_functions,
        .of_interrupt_functions.rows = &times->interrupt_functions,
        .runs = runs,
        .interrupts_left = trace->interrupts.rows.count,
    };
    runs_previous(runs, &rewind.run_place, &rewind.due_run);
    for (uint64_t row = trace->gpu_calls.rows.count; row-- > 0;)
        take_call(&rewind, row);
    take_runs_from(&rewind, INT64_MIN);
    for (size_t i = 0; i < trace->tasks.threads.count; i++) {
        close_calls_from(&rewind, &rewind.threads[i], INT64_MIN);
        VECTOR_FREE(&rewind.threads[i].open);
    }
    free(rewind.threads);
    map_deinit(&rewind.of_threads.places);
    map_deinit(&rewind.of_thread_functions.places);
    map_deinit(&rewind.of_interrupt_functions.places);
    VECTOR_FREE(&rewind.interrupt_of_cpu);
    sum_up(&trace->tasks, times);
}

void gpu_call_times_deinit(struct gpu_call_times *times)
{
    VECTOR_FREE(&times->processes);
    VECTOR_FREE(&times->threads);
    VECTOR_FREE(&times->thread_functions);
    VECTOR_FREE(&times->functions);
    VECTOR_FREE(&times->interrupt_functions);
    VECTOR_FREE(&times->blocks);
}
