// Sums of the waits that the filter takes, clipped to its range, and those that stand out.
#pragma once

#include "base/deadline.h"
#include "trace/waits.h"

struct wait_sum {
    uint64_t count, preemptions;
    int64_t blocked, unsplit; // Unsplit time is blocked and then ready, in unknown parts.
    int64_t ready, preempted; // The second is a part of the first.
    int64_t longest;          // Blocked or unsplit.
};

void wait_sum_add(struct wait_sum *sum, const struct wait_sum *more);

static inline int64_t wait_sum_waiting(const struct wait_sum *sum)
{
    return sum->blocked + sum->unsplit;
}

/** The waits of one thread with one stack and reason. */
struct wait_group {
    uint32_t thread;
    uint32_t stack; // It is only the process if none was recorded.
    uint32_t place; // The same, with the reason's marker.
    uint8_t reason;
    bool has_stack, is_unfinished;
    struct wait_sum sum;
    struct span span;
    uint32_t long_waits;
    uint32_t longest; // Its number in the table.
};

/** Those of a group's waits that one thread ended, or that DPCs did. */
struct wait_edge {
    uint32_t group;
    uint32_t waker;            // 0 for DPCs.
    uint32_t stack;            // The waker's, as it ended the longest.
    uint64_t count, handovers; // A handover wakes one thread alone.
    int64_t blocked, longest;
};

struct waiter {
    uint32_t thread;
    struct wait_sum sum;
    int64_t running;
    struct wait readiest; // The finished one with the most ready time. Its stack is not kept.
    int64_t longest_ready;
    bool is_busy;
};

/** Threads that take turns at one place. Its stacks are kept. */
struct convoy {
    uint32_t group; // One of them.
    uint32_t threads;
    uint32_t waker_stack;
    uint64_t count, handovers;
    int64_t blocked;
    struct span span;
};

struct long_wait {
    struct wait_chain chain; // Its stacks are kept.
    int64_t length;
    bool holds_up_work; // Its thread is busy, and it is no rest.
    bool is_stall;      // It is also long, and not the thread's habit.
    bool is_top_row;    // The text shows it.
};

/** A zeroed one may be freed. */
struct wait_totals {
    struct wait_sum all, unfinished;
    struct wait_sum of_reason[REASON_COUNT];
    VECTOR(struct waiter) waiters; // One for each thread of the trace.
    VECTOR(struct wait_group) groups;
    VECTOR(struct wait_edge) edges;
    stack_weights weights; // In microseconds. Only for the view.

    VECTOR(struct long_wait) longest; // Those that hold up work first, and then by length.
    VECTOR(struct convoy) convoys;
};

/** A wait of at least this length may be a stall. */
#define LONG_WAIT (100 * MILLISECOND)

#define TOP_WAITS 3

void wait_totals_run(struct wait_totals *totals, struct waits *waits, struct analysis *analysis);
void wait_totals_deinit(struct wait_totals *totals);

/** Fills `weights`. */
void wait_totals_weigh(struct wait_totals *totals, struct analysis *analysis);

/** Fills `longest`, and keeps the stacks of the rows that will be shown. */
void wait_totals_judge(struct wait_totals *totals, struct waits *waits, struct analysis *analysis);

/** Fills `convoys`. */
void wait_totals_find_convoys(struct wait_totals *totals, struct analysis *analysis);

/** Whether a group's thread is busy, and its waits are whole, no rest and no trifle. */
bool wait_group_holds_up_work(const struct wait_totals *totals, const struct wait_group *group);
