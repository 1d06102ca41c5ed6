// Finds lock convoys. A trace does not name locks, so the place of a wait stands for its lock: the
// call that blocked, whichever way it was reached, or else the whole stack.
// docs/waits.md explains the thresholds.
#include "trace/wait_totals.h"

#define CONVOY_THREADS 3
#define CONVOY_HANDOVERS_EACH 10
#define CONVOY_PERCENT 75 // Of the waits at the place end in a handover.
#define CONVOY_LEAST_BLOCKED (20 * MILLISECOND)
#define CONVOY_BLOCKED_SHARE 10 // Of its threads' time.

// The stages of a pipeline may share a call too, but hand over only about once a frame.
#define PER_SECOND_AT_STACK 50
#define PER_SECOND_AT_CALL 500

/** One thread's waits at one place. */
struct member {
    uint32_t place;
    struct convoy share;
    uint64_t given; // Handovers to the others.
};

struct place {
    struct convoy convoy;
    int64_t longest_handover;
    bool is_convoy;
};

struct search {
    struct wait_totals *totals;
    struct analysis *analysis;
    bool by_call;
    bool *is_explained; // For each group: it waits where a convoy has been found.

    // All these numbers are one more than an index.
    struct map place_numbers, member_numbers;
    uint32_t *member_of_group;
    VECTOR(struct place) places;
    VECTOR(struct member) members;
};

// Without stacks, only a lock's own reason shows that the threads wait for the same kind of thing.
static bool may_be_convoy(const struct search *search, const struct wait_group *group)
{
    enum wait_nature nature = wait_reason_nature(group->reason);
    if (group->reason >= REASON_NOT_RECORDED || group->is_unfinished)
        return false;
    if (search->by_call)
        return group->has_stack && wait_reason_suits_lock(group->reason);
    return nature == NATURE_LOCK || (nature == NATURE_UNCLEAR && group->has_stack);
}

static uint64_t key_of_place(const struct search *search, const struct wait_group *group)
{
    if (!search->by_call)
        return group->place;
    const struct stack_profile *stacks = &search->analysis->stacks;
    uint32_t call = stack_profile_caller(stacks, group->stack);
    uint32_t process = search->analysis->trace->tasks.threads.items[group->thread].process;
    // A stack without a user half shows no call, only the scheduler.
    if (stack_profile_leaf(stacks, call)->is_kernel)
        return map_mix(group->place);
    return map_mix(map_pair(process, (uint32_t)stacks->trie.nodes.items[call].frame)) +
           group->reason;
}

static void add_share(struct convoy *sum, const struct convoy *more)
{
    if (sum->count == 0)
        sum->span = more->span;
    sum->span.from = MIN(sum->span.from, more->span.from);
    sum->span.to = MAX(sum->span.to, more->span.to);
    sum->group = more->group;
    sum->count += more->count;
    sum->handovers += more->handovers;
    sum->blocked += more->blocked;
}

static void enrol(struct search *search, uint32_t number)
{
    const struct wait_group *group = &search->totals->groups.items[number];
    uint32_t place = map_get_or_put(&search->place_numbers, key_of_place(search, group),
                                    (uint32_t)search->places.count + 1);
    VECTOR_PAD_TO(&search->places, place);
    uint32_t member = map_get_or_put(&search->member_numbers, map_pair(place, group->thread),
                                     (uint32_t)search->members.count + 1);
    VECTOR_PAD_TO(&search->members, member);
    search->member_of_group[number] = member;
    search->members.items[member - 1].place = place;
    struct convoy share = {.group = number,
                           .count = group->sum.count,
                           .blocked = group->sum.blocked,
                           .span = group->span};
    add_share(&search->members.items[member - 1].share, &share);
}

// A handover is a lone wake by a thread that often waits at the same place.
static void count_handovers(struct search *search, const struct wait_edge *edge)
{
    uint32_t number = search->member_of_group[edge->group];
    if (number == 0 || !search->members.items)
        return;
    struct member *heir = &search->members.items[number - 1];
    uint32_t waker = map_get(&search->member_numbers, map_pair(heir->place, edge->waker));
    if (waker == 0 || search->members.items[waker - 1].share.count < CONVOY_HANDOVERS_EACH)
        return;
    heir->share.handovers += edge->handovers;
    search->members.items[waker - 1].given += edge->handovers;
    struct place *place = &search->places.items[heir->place - 1];
    if (edge->blocked > place->longest_handover) {
        place->longest_handover = edge->blocked;
        place->convoy.waker_stack = edge->stack;
    }
}

static bool is_convoy(const struct convoy *convoy, int64_t least_per_second)
{
    int64_t length = span_length(convoy->span);
    return convoy->threads >= CONVOY_THREADS &&
           convoy->handovers * 100 >= convoy->count * CONVOY_PERCENT &&
           convoy->blocked >= CONVOY_LEAST_BLOCKED &&
           convoy->blocked / convoy->threads >= length / CONVOY_BLOCKED_SHARE &&
           length / (int64_t)convoy->handovers <= SECOND / least_per_second;
}

static void judge_places(struct search *search)
{
    VECTOR_FOR (member, &search->members) {
        if (member->share.handovers < CONVOY_HANDOVERS_EACH ||
            (search->by_call && member->given < CONVOY_HANDOVERS_EACH))
            continue;
        struct convoy *convoy = &search->places.items[member->place - 1].convoy;
        convoy->threads++;
        add_share(convoy, &member->share);
    }
    VECTOR_FOR (place, &search->places) {
        const struct convoy *convoy = &place->convoy;
        place->is_convoy =
            is_convoy(convoy, search->by_call ? PER_SECOND_AT_CALL : PER_SECOND_AT_STACK);
        if (!place->is_convoy)
            continue;
        VECTOR_PUSH(&search->totals->convoys, *convoy);
        struct stack_profile *stacks = &search->analysis->stacks;
        stack_profile_keep(stacks, search->totals->groups.items[convoy->group].stack);
        stack_profile_keep(stacks, convoy->waker_stack);
    }
}

static void mark_explained(struct search *search)
{
    AUTO_FREE bool *is_in_convoy = NEW_ARRAY(bool, search->members.count + 1);
    VECTOR_FOR (member, &search->members)
        is_in_convoy[member - search->members.items + 1] =
            search->places.items[member->place - 1].is_convoy;
    for (uint32_t group = 0; group < search->totals->groups.count; group++)
        search->is_explained[group] |= is_in_convoy[search->member_of_group[group]];
}

static void find(struct search search)
{
    struct wait_totals *totals = search.totals;
    search.member_of_group = NEW_ARRAY(uint32_t, totals->groups.count + 1);
    for (uint32_t group = 0; group < totals->groups.count; group++) {
        if (!search.is_explained[group] && may_be_convoy(&search, &totals->groups.items[group]))
            enrol(&search, group);
    }
    VECTOR_FOR (edge, &totals->edges)
        count_handovers(&search, edge);
    judge_places(&search);
    mark_explained(&search);
    free(search.member_of_group);
    map_deinit(&search.place_numbers);
    map_deinit(&search.member_numbers);
    VECTOR_FREE(&search.places);
    VECTOR_FREE(&search.members);
}

void wait_totals_find_convoys(struct wait_totals *totals, struct analysis *analysis)
{
    AUTO_FREE bool *is_explained = NEW_ARRAY(bool, totals->groups.count + 1);
    struct search search = {
        .totals = totals, .analysis = analysis, .by_call = true, .is_explained = is_explained};
    find(search);
    search.by_call = false;
    find(search);
}
