#include "trace/waits.h"

#include "base/deadline.h"
#include "base/search.h"

// 96 KiB pages, 24 MiB in all.
#define ROW_PAGE_SHIFT 11
#define ROW_PAGES 256

#define MOST_WAITS (UINT32_MAX - 1)
#define WAITS_PER_MARK 256
#define SWITCHES_PER_REPORT 65536

#define CLOCK_TICK (15625 * MICROSECOND) // The unit of a switch's wait time, at its longest.
#define RACE_TIME (100 * MICROSECOND)    // Events of two processors may be this far out of order.
#define CROWD_TIME (20 * MICROSECOND)
#define RACE_ROWS 64
#define MOST_LOSSES 65536      // Earlier ones become one.
#define SMALLEST_LINK_SHARE 10 // A link of a chain explains at least a tenth of the one before.

enum whereabouts {
    NOT_SEEN,
    ON_PROCESSOR,
    OFF_PROCESSOR,
    GONE,
};

/** What is known of a thread at one moment of the replay. */
struct progress {
    struct wait open;
    int64_t since;        // When it was switched in.
    int64_t last_waking;  // When it last woke another.
    uint64_t taken_early; // One more than the number of a switch-out that has been replayed.
    uint16_t cpu;
    uint8_t whereabouts;
    bool is_woken, awaits_second_wake;
    bool is_torn; // Its events contradict each other.
};

struct replay {
    struct waits *waits;
    struct analysis *analysis;
    struct trace *trace;
    struct progress *threads;
    struct span recorded; // Where every processor's switches are in the trace.
    struct coverage holes;
    // The holes that may hide any thread, merged, latest first. The rest come of cutting a trace
    // down to some processes, and hide only the threads that it does not describe.
    VECTOR(struct span) losses;
    VECTOR(int64_t) last_events; // Of each processor, if the file is cut short.
};

/** A processor, as seen when going back in time. */
struct later_switch {
    int64_t time;
    uint32_t thread; // That runs until then.
    bool after_hole;
};

// Each wake that does not name its waker gets the thread that its stack was taken on, or else the
// one that the processor's switches on both sides agree on. It takes those after `time`.
static void name_wakers(struct trace *trace, const struct later_switch *cpus, int64_t time,
                        uint64_t *left)
{
    for (; *left > 0; --*left) {
        struct wake wake = wakes_get(&trace->wakes, *left - 1);
        if (wake.time <= time)
            return;
        if (wake.waker == 0)
            ((struct wake *)spill_change(&trace->wakes.rows, *left - 1))->waker =
                wake.stack                  ? samples_get(&trace->samples, wake.stack - 1).thread
                : cpus[wake.cpu].after_hole ? 0
                                            : cpus[wake.cpu].thread;
    }
}

static bool is_idle(const struct replay *replay, uint32_t thread)
{
    return replay->trace->tasks.threads.items[thread].tid == 0;
}

static bool is_described(const struct replay *replay, uint32_t thread)
{
    return replay->trace->tasks.threads.items[thread].described && !is_idle(replay, thread);
}

// `before` and `after` are the threads on the processor at its two ends. One thread is at both
// where a batch of switches was lost, or between two captures.
static void add_hole(struct replay *replay, struct span span, uint32_t before, uint32_t after)
{
    coverage_add(&replay->holes, (struct coverage){1, span});
    if (!trace_has_losses(&replay->trace->facts) && before != after &&
        !is_described(replay, before) && !is_described(replay, after))
        return;
    for (; replay->losses.count > 0; replay->losses.count--) {
        struct span next = replay->losses.items[replay->losses.count - 1];
        if (next.from > span.to && replay->losses.count < MOST_LOSSES)
            break;
        span = (struct span){MIN(span.from, next.from), MAX(span.to, next.to)};
    }
    VECTOR_PUSH(&replay->losses, span);
}

static void see_event(struct replay *replay, uint16_t cpu, int64_t time)
{
    VECTOR_PAD_TO(&replay->last_events, (size_t)cpu + 1);
    replay->last_events.items[cpu] = MAX(replay->last_events.items[cpu], time);
}

// Each processor fills its own buffers, so in a file that is cut short they end at different times.
// No later switch shows that hole.
static void add_hole_at_end(struct replay *replay)
{
    struct trace *trace = replay->trace;
    if (trace->facts.missing_buffers == 0 && trace->facts.cut_bytes == 0)
        return;
    VECTOR_PAD_TO(&replay->last_events, MIN(trace->facts.cpus, UINT16_MAX));
    for (uint64_t number = 0; number < trace->switches.rows.count; number++) {
        struct context_switch row = switches_get(&trace->switches, number);
        see_event(replay, row.cpu, row.time);
    }
    for (uint64_t number = 0; number < trace->samples.rows.count; number++) {
        struct sample row = samples_get(&trace->samples, number);
        if (!(row.flags & SAMPLE_IS_CLAIM))
            see_event(replay, row.cpu, row.time);
    }
    struct span hole = {replay->recorded.to, replay->recorded.to};
    VECTOR_FOR (time, &replay->last_events)
        hole.from = MIN(hole.from, *time);
    if (span_length(hole) > 0)
        add_hole(replay, hole, 0, 0);
}

// A hole shows only at its end, so this goes back from the last switch.
static void survey(struct replay *replay)
{
    struct trace *trace = replay->trace;
    size_t cpu_count = MAX(trace->switches.chains.count, trace->switches.compact_chains.count);
    cpu_count = MAX(cpu_count, trace->wakes.newest_of_cpu.count);
    AUTO_FREE struct later_switch *cpus = NEW_ARRAY(struct later_switch, cpu_count);
    for (size_t cpu = 0; cpu < cpu_count; cpu++)
        cpus[cpu].thread = switches_running_on(&trace->switches, (uint16_t)cpu);
    uint64_t wakes_left = trace->wakes.rows.count;
    for (uint64_t number = trace->switches.rows.count; number-- > 0;) {
        struct context_switch row = switches_get(&trace->switches, number);
        name_wakers(trace, cpus, row.time, &wakes_left);
        struct later_switch *later = &cpus[row.cpu];
        if (later->after_hole)
            add_hole(replay, (struct span){row.time, later->time}, row.new_thread, later->thread);
        *later = (struct later_switch){row.time, row.old_thread, row.flags & SWITCH_AFTER_HOLE};
    }
    name_wakers(trace, cpus, INT64_MIN, &wakes_left);
}

// A stack whose keys could not be resolved has only markers, and is as good as none.
static uint32_t stack_of(const struct replay *replay, stack_ticket ticket)
{
    const struct stack_profile *stacks = &replay->analysis->stacks;
    uint32_t stack = analysis_stack(replay->analysis, ticket);
    for (uint32_t at = stack; at != 0; at = stacks->trie.nodes.items[at].parent) {
        if (stack_frame_is_code(stack_profile_leaf(stacks, at)))
            return stack;
    }
    return 0;
}

static void count_lost(struct replay *replay, uint32_t thread, struct span span)
{
    replay->waits->lost += replay->analysis->takes_thread[thread] &&
                           span_length(span_overlap(span, replay->waits->range)) > 0;
}

static void append(struct waits *waits, struct wait wait)
{
    struct thread_waits *thread = &waits->threads.items[wait.thread];
    wait.previous = thread->newest;
    *(struct wait *)spill_append(&waits->rows) = wait;
    thread->newest = (uint32_t)waits->rows.count;
    if (++thread->count % WAITS_PER_MARK == 0)
        VECTOR_PUSH(&thread->marks, (struct wait_mark){wait.to, thread->newest});
}

// The thread may have run unseen in a hole, unless the kernel's own count of the wait covers it.
// A short count proves nothing, since the kernel often starts it anew at the wake. Nor does
// any count prove time ready: the thread may have run for less than a tick, and then blocked.
static bool is_doubtful(const struct replay *replay, const struct wait *wait, uint32_t ticks)
{
    if (replay->holes.events == 0)
        return false;
    if (!is_described(replay, wait->thread))
        return true;
    const struct span *losses = replay->losses.items;
    size_t at = SEARCH_FIRST(i, replay->losses.count, losses[i].from < wait->to);
    if (at == replay->losses.count || losses[at].to <= wait->from)
        return false;
    return ticks == UNKNOWN_WAIT_TIME || span_length(wait_ready_span(wait)) > RACE_TIME ||
           wait->to - wait->from > (ticks + 1LL) * CLOCK_TICK;
}

static void close_wait(struct replay *replay, struct progress *progress, int64_t time,
                       uint32_t ticks)
{
    struct wait *wait = &progress->open;
    wait->to = time;
    if (!wait_blocks(wait)) {
        wait->woken = wait->from;
    } else if (!progress->is_woken) {
        const struct coverage *wakes = &replay->trace->facts.coverage[DATA_WAKES];
        bool sleeps_on = (wait->flags & WAIT_UNFINISHED) && wakes->events > 0 &&
                         wakes->span.from <= wait->from &&
                         time - wakes->span.to <= span_length(replay->recorded) / 10;
        wait->woken = time;
        wait->flags |= sleeps_on ? 0 : WAIT_UNSPLIT;
    }
    if (progress->is_torn || is_doubtful(replay, wait, ticks))
        count_lost(replay, wait->thread, wait_span(wait));
    else if (wait->to > wait->from || wait->reason != REASON_NOT_RECORDED)
        append(replay->waits, *wait);
}

// For a thread whose first event is a wake or a switch-in, at `time`.
static void open_first_wait(struct replay *replay, uint32_t number, int64_t time)
{
    const struct thread *thread = &replay->trace->tasks.threads.items[number];
    bool is_new = thread->began && thread->first_seen >= replay->recorded.from;
    struct progress *progress = &replay->threads[number];
    progress->whereabouts = OFF_PROCESSOR;
    progress->open = (struct wait){
        .from = is_new ? time : replay->recorded.from,
        .thread = number,
        .reason = REASON_NOT_RECORDED,
        .priority = UNKNOWN_PRIORITY,
        .flags = is_new ? WAIT_IS_START : 0,
    };
}

static void on_wake(struct replay *replay, const struct wake *wake)
{
    struct progress *progress = &replay->threads[wake->thread];
    struct wait *wait = &progress->open;
    if (progress->whereabouts == NOT_SEEN && !is_idle(replay, wake->thread))
        open_first_wait(replay, wake->thread, wake->time);
    bool is_second = progress->is_woken && progress->whereabouts == OFF_PROCESSOR;
    bool was_due = progress->awaits_second_wake;
    progress->is_woken = true;
    progress->awaits_second_wake = wake->flags & WAKE_SWAPPED_OUT;
    if (is_second && !was_due) {
        // Where switches are missing, it ran between the two.
        progress->is_torn |= replay->holes.events > 0;
        return;
    }
    wait->woken = wake->time;
    if (is_second)
        return;

    wait->waker_stack = stack_of(replay, wake->stack);
    wait->flags &= WAIT_IS_START;
    wait->waker = 0;
    if (wake->flags & WAKE_FROM_DPC) {
        wait->flags |= WAIT_ENDED_BY_DPC;
    } else if (!is_idle(replay, wake->waker) && wake->waker != wake->thread) {
        int64_t *last_waking = &replay->threads[wake->waker].last_waking;
        wait->waker = wake->waker;
        wait->flags |= wake->time - *last_waking < CROWD_TIME ? WAIT_ENDED_IN_CROWD : 0;
        *last_waking = wake->time;
    }
}

static void add_running(struct replay *replay, uint32_t thread, int64_t from, int64_t to)
{
    struct waits *waits = replay->waits;
    waits->threads.items[thread].running +=
        span_length(span_overlap((struct span){from, to}, waits->range));
}

static bool stays_ready(uint8_t state)
{
    return state == THREAD_READY || state == THREAD_RUNNING || state == THREAD_STANDBY ||
           state == THREAD_DEFERRED_READY;
}

static void switch_out(struct replay *replay, const struct context_switch *row)
{
    struct progress *progress = &replay->threads[row->old_thread];
    struct wait *wait = &progress->open;
    bool was_on = progress->whereabouts == ON_PROCESSOR;
    if (progress->whereabouts == OFF_PROCESSOR)
        count_lost(replay, row->old_thread, (struct span){wait->from, row->time});
    else if (!(row->flags & SWITCH_AFTER_HOLE))
        add_running(replay, row->old_thread, was_on ? progress->since : replay->recorded.from,
                    row->time);

    progress->is_woken &=
        was_on && !stays_ready(row->old_state) && row->time - wait->woken <= RACE_TIME;
    if (!progress->is_woken)
        *wait = (struct wait){0};
    wait->thread = row->old_thread;
    wait->from = wait->woken = row->time;
    wait->reason = stays_ready(row->old_state) ? REASON_PREEMPTED
                                               : MIN(row->wait_reason, REASON_NOT_RECORDED - 1);
    wait->priority = row->old_priority;
    progress->is_torn = false;
    progress->whereabouts = row->old_state == THREAD_TERMINATED ? GONE : OFF_PROCESSOR;
}

static void switch_in(struct replay *replay, const struct context_switch *row)
{
    struct progress *progress = &replay->threads[row->new_thread];
    if (progress->whereabouts == NOT_SEEN)
        open_first_wait(replay, row->new_thread, row->time);
    if (progress->whereabouts == OFF_PROCESSOR) {
        progress->open.stack = stack_of(replay, row->stack);
        if (progress->open.priority == UNKNOWN_PRIORITY)
            progress->open.priority = row->new_priority;
        close_wait(replay, progress, row->time, row->wait_time);
    } else if (progress->whereabouts == ON_PROCESSOR) {
        count_lost(replay, row->new_thread, (struct span){progress->since, row->time});
    }
    progress->whereabouts = ON_PROCESSOR;
    progress->since = row->time;
    progress->cpu = row->cpu;
    progress->is_woken = progress->awaits_second_wake = false;
    progress->open.flags = 0;
}

// A thread that moves may be logged on its new processor just before it leaves the old one.
static void take_late_switch_out(struct replay *replay, const struct context_switch *row,
                                 uint64_t number)
{
    struct switches *switches = &replay->trace->switches;
    struct progress *progress = &replay->threads[row->new_thread];
    if (progress->whereabouts != ON_PROCESSOR || progress->cpu == row->cpu)
        return;
    for (uint64_t at = number + 1; at < MIN(number + RACE_ROWS, switches->rows.count); at++) {
        struct context_switch late = switches_get(switches, at);
        if (late.time - row->time > RACE_TIME)
            return;
        if (late.cpu == progress->cpu && late.old_thread == row->new_thread) {
            late.time = row->time;
            switch_out(replay, &late);
            progress->taken_early = at + 1;
            return;
        }
    }
}

static void finish_thread(struct replay *replay, uint32_t thread)
{
    struct progress *progress = &replay->threads[thread];
    int64_t end = replay->recorded.to;
    if (progress->whereabouts == ON_PROCESSOR &&
        switches_running_on(&replay->trace->switches, progress->cpu) == thread)
        add_running(replay, thread, progress->since,
                    replay->last_events.count > 0 ? replay->last_events.items[progress->cpu] : end);
    if (progress->whereabouts != OFF_PROCESSOR || progress->open.from >= end)
        return;
    // To end, or to stay ready across holes, it must have run unseen.
    const struct thread *facts = &replay->trace->tasks.threads.items[thread];
    bool is_ready = progress->is_woken || !wait_blocks(&progress->open);
    progress->is_torn |= (facts->ended && facts->ended_at < end) ||
                         (is_ready && replay->holes.span.to > progress->open.woken);
    progress->open.flags |= WAIT_UNFINISHED;
    close_wait(replay, progress, end, UNKNOWN_WAIT_TIME);
}

static void replay_events(struct replay *replay)
{
    struct trace *trace = replay->trace;
    const struct trace_observer *observer = replay->analysis->observer;
    uint64_t count = trace->switches.rows.count, next_wake = 0;
    for (uint64_t number = 0; number < count; number++) {
        if (number % SWITCHES_PER_REPORT == 0)
            observer->on_progress(observer->context, "Following waits", number, count);
        struct context_switch row = switches_get(&trace->switches, number);
        for (; next_wake < trace->wakes.rows.count; next_wake++) {
            struct wake wake = wakes_get(&trace->wakes, next_wake);
            if (wake.time > row.time)
                break;
            if (wake.time >= replay->recorded.from)
                on_wake(replay, &wake);
        }
        if (row.time < replay->recorded.from)
            continue;
        if (!is_idle(replay, row.old_thread) &&
            replay->threads[row.old_thread].taken_early != number + 1)
            switch_out(replay, &row);
        if (!is_idle(replay, row.new_thread)) {
            take_late_switch_out(replay, &row, number);
            switch_in(replay, &row);
        }
    }
    for (uint32_t thread = 1; thread < trace->tasks.threads.count; thread++)
        finish_thread(replay, thread);
}

enum status waits_find(struct waits *waits, struct analysis *analysis, struct error *err)
{
    struct trace *trace = analysis->trace;
    if (trace->switches.rows.count == 0)
        return STATUS_OK;
    if (trace->switches.rows.count + trace->tasks.threads.count > MOST_WAITS)
        return FAIL(err, STATUS_OVER_LIMIT,
                    "the trace has more than the limit of %u context switches", MOST_WAITS);
    spill_init(&waits->rows, sizeof(struct wait), ROW_PAGE_SHIFT, ROW_PAGES);
    VECTOR_PAD_TO(&waits->threads, trace->tasks.threads.count);
    AUTO_FREE struct progress *threads = NEW_ARRAY(struct progress, trace->tasks.threads.count);
    struct replay replay = {
        .waits = waits,
        .analysis = analysis,
        .trace = trace,
        .threads = threads,
        .recorded = {switches_get(&trace->switches, 0).time,
                     switches_get(&trace->switches, trace->switches.rows.count - 1).time},
    };
    if (trace->facts.overwritten_buffers > 0)
        replay.recorded =
            span_overlap(replay.recorded, (struct span){trace->facts.complete_from, INT64_MAX});
    waits->range = span_overlap(replay.recorded, analysis->range);
    waits->has_wakes = trace->wakes.rows.count > 0;
    add_hole_at_end(&replay);
    survey(&replay);
    waits->holes = replay.holes.events;
    replay_events(&replay);
    VECTOR_FREE(&replay.losses);
    VECTOR_FREE(&replay.last_events);
    return STATUS_OK;
}

void waits_deinit(struct waits *waits)
{
    if (waits->threads.count > 0)
        spill_deinit(&waits->rows);
    VECTOR_FOR (thread, &waits->threads)
        VECTOR_FREE(&thread->marks);
    VECTOR_FREE(&waits->threads);
}

struct wait_walk waits_of_thread(struct waits *waits, uint32_t thread, struct span span)
{
    const struct thread_waits *own = &waits->threads.items[thread];
    size_t mark = SEARCH_FIRST(i, own->marks.count, own->marks.items[i].to > span.to);
    return (struct wait_walk){
        waits, span, mark < own->marks.count ? own->marks.items[mark].newest : own->newest};
}

bool wait_walk_next(struct wait_walk *walk, struct wait *wait)
{
    // Each link points to an earlier row.
    while (walk->next != 0) {
        *wait = waits_get(walk->waits, walk->next - 1);
        walk->next = wait->to > walk->span.from ? wait->previous : 0;
        if (wait->to > walk->span.from && wait->from < walk->span.to)
            return true;
    }
    return false;
}

void waits_follow(struct waits *waits, const struct wait *first, struct wait_chain *chain)
{
    *chain = (struct wait_chain){.links = {*first}, .count = 1};
    struct span window = wait_blocked_span(first);
    // The window ends earlier with each link, so two threads that woke each other make no loop.
    for (; chain->count < LONGEST_CHAIN; chain->count++) {
        uint32_t waker = chain->links[chain->count - 1].waker;
        int64_t bar = span_length(window) / SMALLEST_LINK_SHARE;
        struct wait wait, *link = &chain->links[chain->count];
        for (struct wait_walk walk = waits_of_thread(waits, waker, window);
             wait_walk_next(&walk, &wait);) {
            int64_t inside = span_length(span_overlap(wait_span(&wait), window));
            if (wait.to <= window.to && inside > bar) {
                *link = wait;
                bar = inside;
            }
        }
        if (link->thread == 0)
            return;
        window = span_overlap(window, wait_blocked_span(link));
    }
}
