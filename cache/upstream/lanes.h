// Work on file systems that may stop answering, such as a share whose server has gone.
//
// Each place has a lane: one thread that takes its trips in turn. Callers wait as long as that
// thread gets on. So a dead place costs one thread and one wait, and is used again as soon as the
// thread comes back. Any thread may call.
#pragma once

#include "base/error.h"

#include <pthread.h>
#include <sys/queue.h>

struct lanes;

/** Embed it in what the work needs. That must be on the heap, and borrow nothing short-lived. */
struct trip {
    void (*run)(struct trip *trip);
    void (*destroy)(struct trip *trip);

    struct lane *lane;
    enum {
        TRIP_WAITING,
        TRIP_RUNNING,
        TRIP_ENDED,
        TRIP_ABANDONED
    } state;
    pthread_cond_t ended;
    TAILQ_ENTRY(trip) link;
};

/** Lives as long as the process. */
struct lanes *lanes_create(void);

/**
 * Runs the trip, unless the lane makes no progress for `patience`, which is STATUS_TIMED_OUT.
 *
 * On success the caller destroys the trip. On failure it is no longer the caller's.
 */
MUST_USE enum status lanes_run(struct lanes *lanes, const char *place, int64_t patience,
                               struct trip *trip, struct error *err);

/** Says, from `run`, that the file system has just answered. */
void trip_note_progress(struct trip *trip);
