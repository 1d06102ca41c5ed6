// Picks the waits that stand out: the longest, and the stalls among them.
// docs/waits.md explains the thresholds.
#include "trace/wait_totals.h"

#define LONGEST_LISTED 20 // Of the waits that hold up work, and as many of the others.

#define STALL_BUSY_SHARE 5 // Outside the wait, the thread runs for a fifth of its time,
#define STALL_LEAST_RUNNING (100 * MILLISECOND)
#define HABIT_LONG_WAITS 3 // and fewer long waits than this end at the same place.

struct judging {
    struct wait_totals *totals;
    struct analysis *analysis;
    struct map long_waits_of_place;
    struct map resting_stacks; // Where threads were when the trace began.
};

static void survey_places(struct judging *job)
{
    VECTOR_FOR (group, &job->totals->groups) {
        if (group->long_waits == 0)
            continue;
        if (group->reason == REASON_NOT_RECORDED && group->has_stack)
            map_put(&job->resting_stacks, group->stack, 1);
        map_put(&job->long_waits_of_place, group->place,
                map_get(&job->long_waits_of_place, group->place) + group->long_waits);
    }
}

static bool is_stall(struct judging *job, const struct wait_group *group)
{
    const struct waiter *waiter = &job->totals->waiters.items[group->thread];
    int64_t other_time =
        waiter->running + waiter->sum.ready + wait_sum_waiting(&waiter->sum) - group->sum.longest;
    if (group->sum.longest < LONG_WAIT || waiter->running < STALL_LEAST_RUNNING ||
        waiter->running < other_time / STALL_BUSY_SHARE)
        return false;
    return wait_reason_nature(group->reason) != NATURE_UNCLEAR ||
           (map_get(&job->long_waits_of_place, group->place) < HABIT_LONG_WAITS &&
            !map_get(&job->resting_stacks, group->stack));
}

struct candidate {
    const struct wait_group *group;
    bool holds_up_work, is_stall;
};

static int stalls_and_longest_first(const void *left_item, const void *right_item)
{
    const struct candidate *left = left_item, *right = right_item;
    return COMPARE(right->is_stall, left->is_stall)
               ?: COMPARE(right->holds_up_work, left->holds_up_work)
               ?: COMPARE(right->group->sum.longest, left->group->sum.longest)
               ?: COMPARE(left->group->longest, right->group->longest);
}

// Of other threads' waits, one says little unless it was asked about or tells where or why.
static bool is_worth_showing(const struct judging *job, const struct long_wait *entry)
{
    const struct wait *wait = &entry->chain.links[0];
    if (entry->holds_up_work || job->totals->longest.items[0].holds_up_work)
        return entry->holds_up_work;
    return trace_filter_is_set(job->analysis->filter) ||
           (wait_reason_nature(wait->reason) != NATURE_REST &&
            (wait->stack != 0 || wait_has_waker(wait)));
}

static void list_longest(struct judging *job, struct waits *waits)
{
    struct wait_totals *totals = job->totals;
    AUTO_VECTOR VECTOR(struct candidate) candidates = {0};
    VECTOR_FOR (group, &totals->groups) {
        if (group->reason >= REASON_NOT_RECORDED || group->is_unfinished || group->sum.longest == 0)
            continue;
        bool stalls = wait_reason_nature(group->reason) != NATURE_REST && is_stall(job, group);
        VECTOR_PUSH(
            &candidates,
            (struct candidate){group, stalls || wait_group_holds_up_work(totals, group), stalls});
    }
    VECTOR_SORT(&candidates, stalls_and_longest_first);
    size_t listed[2] = {0};
    VECTOR_FOR (candidate, &candidates) {
        if (listed[candidate->holds_up_work]++ >= LONGEST_LISTED)
            continue;
        struct long_wait entry = {.length = candidate->group->sum.longest,
                                  .holds_up_work = candidate->holds_up_work,
                                  .is_stall = candidate->is_stall};
        struct wait first = waits_get(waits, candidate->group->longest);
        waits_follow(waits, &first, &entry.chain);
        VECTOR_PUSH(&totals->longest, entry);
    }
}

static void keep_longest(struct judging *job)
{
    struct stack_profile *stacks = &job->analysis->stacks;
    size_t top_rows = 0;
    VECTOR_FOR (entry, &job->totals->longest) {
        entry->is_top_row = top_rows < TOP_WAITS && is_worth_showing(job, entry);
        top_rows += entry->is_top_row;
        if (job->analysis->only_top_rows && !entry->is_top_row)
            continue;
        for (size_t i = 0; i < entry->chain.count; i++) {
            stack_profile_keep(stacks, entry->chain.links[i].stack);
            stack_profile_keep(stacks, entry->chain.links[i].waker_stack);
        }
    }
}

// Groups become one row when their stacks get the same names, so it takes those to rank them.
static bool may_be_shown(const struct judging *job, const struct wait_group *group)
{
    return !job->analysis->only_top_rows || wait_group_holds_up_work(job->totals, group);
}

static void keep_groups(struct judging *job)
{
    VECTOR_FOR (group, &job->totals->groups) {
        if (may_be_shown(job, group))
            stack_profile_keep(&job->analysis->stacks, group->stack);
    }
    VECTOR_FOR (edge, &job->totals->edges) {
        if (may_be_shown(job, &job->totals->groups.items[edge->group]))
            stack_profile_keep(&job->analysis->stacks, edge->stack);
    }
}

void wait_totals_judge(struct wait_totals *totals, struct waits *waits, struct analysis *analysis)
{
    struct judging job = {.totals = totals, .analysis = analysis};
    survey_places(&job);
    list_longest(&job, waits);
    keep_longest(&job);
    keep_groups(&job);
    map_deinit(&job.long_waits_of_place);
    map_deinit(&job.resting_stacks);
}
