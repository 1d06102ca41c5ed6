// Picks the waits that stand out: the longest, the stalls among them, and lock convoys.
// docs/waits.md explains the thresholds.
#include "trace/wait_totals.h"

#define LONGEST_LISTED 20 // Of the waits that hold up work, and as many of the others.

#define STALL_BUSY_SHARE 5 // Outside the wait, the thread runs for a fifth of its time,
#define STALL_LEAST_RUNNING (100 * MILLISECOND)
#define HABIT_LONG_WAITS 3 // and fewer long waits than this end at the same place.

#define CONVOY_THREADS 3
#define CONVOY_HANDOVERS_EACH 10
#define CONVOY_PERCENT 75 // Of the waits at the place end in a handover.
#define CONVOY_PER_SECOND 50
#define CONVOY_LEAST_BLOCKED (20 * MILLISECOND)
#define CONVOY_BLOCKED_SHARE 10 // Of its threads' time.

/** All threads' waits with one stack and reason. */
struct place {
    struct convoy convoy;
    uint32_t long_waits;
    int64_t longest_handover;
};

struct judging {
    struct wait_totals *totals;
    struct map place_numbers; // One more than their places.
    VECTOR(struct place) places;
    struct map resting_stacks; // Where threads were when the trace began.
};

static struct place *place_of(struct judging *job, const struct wait_group *group)
{
    uint32_t number =
        map_get_or_put(&job->place_numbers, group->place, (uint32_t)job->places.count + 1);
    if (number > job->places.count)
        VECTOR_PUSH(&job->places, (struct place){0});
    return &job->places.items[number - 1];
}

// Without stacks, only a lock's own reason shows that the threads wait for the same kind of thing.
static bool may_be_convoy(const struct wait_group *group)
{
    enum wait_nature nature = wait_reason_nature(group->reason);
    return group->reason < REASON_NOT_RECORDED && !group->is_unfinished &&
           (nature == NATURE_LOCK || (nature == NATURE_UNCLEAR && group->has_stack));
}

// For each group, how often another thread that waits at its place woke it alone.
static uint64_t *count_handovers(struct judging *job)
{
    struct wait_totals *totals = job->totals;
    SCOPED(map_deinit) struct map regulars = {0};
    VECTOR_FOR (group, &totals->groups) {
        if (may_be_convoy(group) && group->sum.count >= CONVOY_HANDOVERS_EACH)
            map_put(&regulars, map_pair(group->place, group->thread), 1);
    }
    uint64_t *handovers = NEW_ARRAY(uint64_t, totals->groups.count + 1);
    VECTOR_FOR (edge, &totals->edges) {
        const struct wait_group *group = &totals->groups.items[edge->group];
        if (!map_get(&regulars, map_pair(group->place, edge->waker)))
            continue;
        handovers[edge->group] += edge->handovers;
        struct place *place = place_of(job, group);
        if (edge->blocked > place->longest_handover) {
            place->longest_handover = edge->blocked;
            place->convoy.waker_stack = edge->stack;
        }
    }
    return handovers;
}

static void survey_places(struct judging *job)
{
    struct wait_totals *totals = job->totals;
    AUTO_FREE uint64_t *handovers = count_handovers(job);
    for (uint32_t number = 0; number < totals->groups.count; number++) {
        const struct wait_group *group = &totals->groups.items[number];
        if (group->reason == REASON_NOT_RECORDED && group->has_stack &&
            group->sum.longest >= LONG_WAIT)
            map_put(&job->resting_stacks, group->stack, 1);
        struct place *place = place_of(job, group);
        place->long_waits += group->long_waits;
        if (handovers[number] < CONVOY_HANDOVERS_EACH)
            continue;
        struct convoy *convoy = &place->convoy;
        if (convoy->threads++ == 0)
            convoy->span = group->span;
        convoy->span.from = MIN(convoy->span.from, group->span.from);
        convoy->span.to = MAX(convoy->span.to, group->span.to);
        convoy->group = number;
        convoy->count += group->sum.count;
        convoy->handovers += handovers[number];
        convoy->blocked += group->sum.blocked;
    }
}

static bool is_convoy(const struct convoy *convoy)
{
    int64_t length = span_length(convoy->span);
    return convoy->threads >= CONVOY_THREADS &&
           convoy->handovers * 100 >= convoy->count * CONVOY_PERCENT &&
           convoy->blocked >= CONVOY_LEAST_BLOCKED &&
           convoy->blocked / convoy->threads >= length / CONVOY_BLOCKED_SHARE &&
           length / (int64_t)convoy->handovers <= SECOND / CONVOY_PER_SECOND;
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
           (place_of(job, group)->long_waits < HABIT_LONG_WAITS &&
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

static void list_longest(struct judging *job, struct waits *waits, struct stack_profile *stacks)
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
        for (size_t i = 0; i < entry.chain.count; i++) {
            stack_profile_keep(stacks, entry.chain.links[i].stack);
            stack_profile_keep(stacks, entry.chain.links[i].waker_stack);
        }
        VECTOR_PUSH(&totals->longest, entry);
    }
}

void wait_totals_judge(struct wait_totals *totals, struct waits *waits, struct analysis *analysis)
{
    struct judging job = {.totals = totals};
    VECTOR_FOR (edge, &totals->edges)
        stack_profile_keep(&analysis->stacks, edge->stack);
    survey_places(&job);
    VECTOR_FOR (place, &job.places) {
        if (is_convoy(&place->convoy))
            VECTOR_PUSH(&totals->convoys, place->convoy);
    }
    list_longest(&job, waits, &analysis->stacks);
    map_deinit(&job.place_numbers);
    map_deinit(&job.resting_stacks);
    VECTOR_FREE(&job.places);
}
