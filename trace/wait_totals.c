#include "trace/wait_totals.h"

#include <stdio.h>

#define BUSY_SHARE 20 // A busy thread runs for a twentieth of the range, or more.
#define LEAST_HOLD_UP MILLISECOND

struct summing {
    struct wait_totals *totals;
    struct analysis *analysis;
    struct span range;
    struct map group_numbers, edge_numbers; // One more than their places.
    uint32_t *roots;                        // For each thread, the stack of its process alone.
};

void wait_sum_add(struct wait_sum *sum, const struct wait_sum *more)
{
    sum->count += more->count;
    sum->preemptions += more->preemptions;
    sum->blocked += more->blocked;
    sum->unsplit += more->unsplit;
    sum->ready += more->ready;
    sum->preempted += more->preempted;
    sum->longest = MAX(sum->longest, more->longest);
}

static struct wait_sum sum_of(const struct wait *wait, struct span range)
{
    int64_t waiting = span_length(span_overlap(wait_blocked_span(wait), range));
    int64_t ready = span_length(span_overlap(wait_ready_span(wait), range));
    return (struct wait_sum){
        .count = wait_blocks(wait),
        .preemptions = wait->reason == REASON_PREEMPTED,
        .blocked = wait->flags & WAIT_UNSPLIT ? 0 : waiting,
        .unsplit = wait->flags & WAIT_UNSPLIT ? waiting : 0,
        .ready = ready,
        .preempted = wait->reason == REASON_PREEMPTED ? ready : 0,
        .longest = waiting,
    };
}

static struct wait_group new_group(struct summing *job, const struct wait *wait)
{
    struct analysis *analysis = job->analysis;
    uint32_t *root = &job->roots[wait->thread];
    if (*root == 0)
        *root = analysis_process_stack(analysis,
                                       analysis->trace->tasks.threads.items[wait->thread].process);
    struct wait_group group = {
        .thread = wait->thread,
        .stack = wait->stack ?: *root,
        .reason = wait_blocks(wait) ? wait->reason : REASON_PREEMPTED,
        .has_stack = wait->stack != 0,
        .is_unfinished = wait->flags & WAIT_UNFINISHED,
        .span = span_overlap(wait_span(wait), job->range),
    };
    if (group.is_unfinished)
        group.stack = analysis_mark(analysis, group.stack, "[unfinished]");
    if (wait_blocks(wait)) {
        char marker[64];
        snprintf(marker, sizeof(marker), "[wait: %s]", wait_reason_name(wait->reason).text);
        group.place = analysis_mark(analysis, group.stack, marker);
    }
    return group;
}

static uint32_t group_of(struct summing *job, const struct wait *wait)
{
    struct wait_totals *totals = job->totals;
    uint8_t reason = wait_blocks(wait) ? wait->reason : REASON_PREEMPTED;
    bool is_unfinished = wait->flags & WAIT_UNFINISHED;
    // The key is a hash, so one that is taken gives way to the next.
    for (uint64_t key = map_mix(map_pair(wait->thread, wait->stack)) + reason;; key++) {
        uint32_t number =
            map_get_or_put(&job->group_numbers, key, (uint32_t)totals->groups.count + 1) - 1;
        if (number == totals->groups.count) {
            VECTOR_PUSH(&totals->groups, new_group(job, wait));
            return number;
        }
        const struct wait_group *group = &totals->groups.items[number];
        if (group->thread == wait->thread && (group->has_stack ? group->stack : 0) == wait->stack &&
            group->reason == reason && group->is_unfinished == is_unfinished)
            return number;
    }
}

static void add_to_edge(struct summing *job, uint32_t group, const struct wait *wait,
                        int64_t blocked)
{
    struct wait_totals *totals = job->totals;
    uint32_t place = map_get_or_put(&job->edge_numbers, map_pair(group, wait->waker),
                                    (uint32_t)totals->edges.count + 1);
    if (place > totals->edges.count)
        VECTOR_PUSH(&totals->edges, (struct wait_edge){.group = group, .waker = wait->waker});
    struct wait_edge *edge = &totals->edges.items[place - 1];
    if (edge->count++ == 0 || blocked > edge->longest) {
        edge->longest = blocked;
        edge->stack = wait->waker_stack;
    }
    edge->handovers += !(wait->flags & WAIT_ENDED_IN_CROWD);
    edge->blocked += blocked;
}

static void add_wait(struct summing *job, const struct wait *wait, uint32_t number)
{
    struct wait_sum sum = sum_of(wait, job->range);
    uint32_t group_number = group_of(job, wait);
    struct wait_group *group = &job->totals->groups.items[group_number];
    if (group->sum.count == 0 || sum.longest > group->sum.longest)
        group->longest = number;
    group->long_waits += sum.longest >= LONG_WAIT;
    group->span.to = MIN(wait->to, job->range.to);
    wait_sum_add(&group->sum, &sum);
    if (wait_blocks(wait) && (wait->waker != 0 || (wait->flags & WAIT_ENDED_BY_DPC)))
        add_to_edge(job, group_number, wait, sum.blocked);

    struct waiter *waiter = &job->totals->waiters.items[wait->thread];
    if (sum.ready > waiter->longest_ready && !(wait->flags & WAIT_UNFINISHED)) {
        waiter->longest_ready = sum.ready;
        waiter->readiest = *wait;
    }
}

static void add_up_groups(struct wait_totals *totals)
{
    VECTOR_FOR (group, &totals->groups) {
        wait_sum_add(&totals->all, &group->sum);
        wait_sum_add(&totals->of_reason[group->reason], &group->sum);
        wait_sum_add(&totals->waiters.items[group->thread].sum, &group->sum);
        if (group->is_unfinished)
            wait_sum_add(&totals->unfinished, &group->sum);
    }
}

void wait_totals_run(struct wait_totals *totals, struct waits *waits, struct analysis *analysis)
{
    AUTO_FREE uint32_t *roots = NEW_ARRAY(uint32_t, waits->threads.count + 1);
    struct summing job = {
        .totals = totals, .analysis = analysis, .range = waits->range, .roots = roots};
    for (uint32_t thread = 0; thread < waits->threads.count; thread++) {
        int64_t running = waits->threads.items[thread].running;
        VECTOR_PUSH(&totals->waiters,
                    (struct waiter){
                        .thread = thread,
                        .running = running,
                        .is_busy = running > 0 && running >= span_length(job.range) / BUSY_SHARE,
                    });
    }
    for (uint32_t number = 0; number < waits->rows.count && span_length(job.range) > 0; number++) {
        const struct wait *wait = spill_read(&waits->rows, number);
        if (analysis->takes_thread[wait->thread] && wait->from < job.range.to &&
            wait->to > job.range.from)
            add_wait(&job, wait, number);
    }
    add_up_groups(totals);
    map_deinit(&job.group_numbers);
    map_deinit(&job.edge_numbers);
}

void wait_totals_deinit(struct wait_totals *totals)
{
    VECTOR_FREE(&totals->waiters);
    VECTOR_FREE(&totals->groups);
    VECTOR_FREE(&totals->edges);
    VECTOR_FREE(&totals->weights);
    VECTOR_FREE(&totals->longest);
    VECTOR_FREE(&totals->convoys);
}

void wait_totals_weigh(struct wait_totals *totals, struct analysis *analysis)
{
    struct stack_profile *stacks = &analysis->stacks;
    VECTOR_FOR (group, &totals->groups) {
        if (wait_sum_waiting(&group->sum) > 0)
            stack_weights_add(&totals->weights, stack_profile_keep(stacks, group->place),
                              (uint64_t)wait_sum_waiting(&group->sum));
        if (group->sum.ready > 0)
            stack_weights_add(
                &totals->weights,
                stack_profile_keep(stacks, analysis_mark(analysis, group->stack, "[ready]")),
                (uint64_t)group->sum.ready);
    }
    VECTOR_FOR (weight, &totals->weights)
        *weight = (*weight + MICROSECOND / 2) / MICROSECOND;
}

bool wait_group_holds_up_work(const struct wait_totals *totals, const struct wait_group *group)
{
    return totals->waiters.items[group->thread].is_busy && !group->is_unfinished &&
           wait_sum_waiting(&group->sum) >= LEAST_HOLD_UP && group->reason < REASON_NOT_RECORDED &&
           wait_reason_nature(group->reason) != NATURE_REST;
}
