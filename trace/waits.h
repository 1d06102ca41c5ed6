// Each stretch that a thread spent off its processor: blocked from its switch-out to its wake, and
// ready from there to its switch-in. The table ignores the filters, since a chain of wakers leads
// out of them.
#pragma once

#include "trace/analysis.h"
#include "trace/wait_reasons.h"

enum wait_flag {
    WAIT_UNSPLIT = 1,    // Its wake is not in the trace, so `woken` is only `to`.
    WAIT_UNFINISHED = 2, // `to` is where the switches stop.
    WAIT_ENDED_BY_DPC = 4,
    WAIT_ENDED_IN_CROWD = 8, // Its waker had woken another a moment before.
    WAIT_IS_START = 16,      // A new thread's time until it first ran.
};

struct wait {
    int64_t from, woken, to;
    uint32_t thread;
    uint32_t waker;              // 0 for a DPC, or if it is not known.
    uint32_t stack, waker_stack; // 0 if not recorded. They are not kept.
    uint32_t previous;           // One more than the number of the thread's wait before.
    uint8_t reason, priority, flags;
};

/** The way into a thread's waits at one time. */
struct wait_mark {
    int64_t to;
    uint32_t newest; // As `previous`.
};

struct thread_waits {
    uint32_t newest, count;
    VECTOR(struct wait_mark) marks;
    int64_t running; // Inside `range`.
};

/** A zeroed one may be freed. */
struct waits {
    struct spill rows; // In the order of their ends.
    VECTOR(struct thread_waits) threads;
    struct span range; // What the switches cover and the filter takes.
    bool has_wakes;
    uint64_t holes; // In the processors' runs of switches.
    uint64_t lost;  // Waits in the filter that are left out, as a hole may hide a part of them.
};

/** The caller checks `rows` when it has read them. */
MUST_USE enum status waits_find(struct waits *waits, struct analysis *analysis, struct error *err);
void waits_deinit(struct waits *waits);

static inline struct wait waits_get(struct waits *waits, uint64_t number)
{
    return *(const struct wait *)spill_read(&waits->rows, number);
}

static inline struct span wait_span(const struct wait *wait)
{
    return (struct span){wait->from, wait->to};
}

static inline struct span wait_blocked_span(const struct wait *wait)
{
    return (struct span){wait->from, wait->woken};
}

static inline struct span wait_ready_span(const struct wait *wait)
{
    return (struct span){wait->woken, wait->to};
}

/** Whether the thread was ever blocked in it. */
static inline bool wait_blocks(const struct wait *wait)
{
    return wait->reason != REASON_PREEMPTED && !(wait->flags & WAIT_IS_START);
}

static inline bool wait_has_waker(const struct wait *wait)
{
    return wait->waker != 0 || (wait->flags & WAIT_ENDED_BY_DPC);
}

/** A walk over the waits of one thread that reach into a span, newest first. */
struct wait_walk {
    struct waits *waits;
    struct span span;
    uint32_t next;
};

struct wait_walk waits_of_thread(struct waits *waits, uint32_t thread, struct span span);
bool wait_walk_next(struct wait_walk *walk, struct wait *wait);

#define LONGEST_CHAIN 8

/** A wait, and after each the longest wait of its waker that ended inside it. */
struct wait_chain {
    struct wait links[LONGEST_CHAIN];
    size_t count;
};

void waits_follow(struct waits *waits, const struct wait *first, struct wait_chain *chain);
