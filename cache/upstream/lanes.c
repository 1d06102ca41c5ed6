#include "cache/upstream/lanes.h"

#include "base/memory.h"
#include "base/thread.h"

#include <stdatomic.h>
#include <string.h>

#define IDLE_TIME (2 * SECOND)

struct lane {
    struct lanes *owner;
    char *place;
    _Atomic int64_t last_progress;
    bool is_busy;
    pthread_cond_t has_trips;
    TAILQ_HEAD(, trip) waiting;
    LIST_ENTRY(lane) link;
};

struct lanes {
    pthread_mutex_t lock;
    LIST_HEAD(, lane) open;
};

struct lanes *lanes_create(void)
{
    struct lanes *lanes = NEW(struct lanes);
    pthread_mutex_init(&lanes->lock, NULL);
    return lanes;
}

void trip_note_progress(struct trip *trip)
{
    atomic_store_explicit(&trip->lane->last_progress, monotonic_now(), memory_order_relaxed);
}

static void close_lane(struct lane *lane)
{
    LIST_REMOVE(lane, link);
    free(lane->place);
    free(lane);
}

static void make_trip(struct lane *lane, struct trip *trip)
{
    TAILQ_REMOVE(&lane->waiting, trip, link);
    trip->state = TRIP_RUNNING;
    pthread_mutex_unlock(&lane->owner->lock);
    trip->run(trip);
    trip_note_progress(trip);
    pthread_mutex_lock(&lane->owner->lock);
    if (trip->state == TRIP_ABANDONED) {
        trip->destroy(trip);
    } else {
        trip->state = TRIP_ENDED;
        pthread_cond_signal(&trip->ended);
    }
}

static void *serve(void *context)
{
    struct lane *lane = context;
    LOCK_SCOPE(&lane->owner->lock);
    do {
        while (!TAILQ_EMPTY(&lane->waiting))
            make_trip(lane, TAILQ_FIRST(&lane->waiting));
        lane->is_busy = false;
    } while (thread_wait(&lane->has_trips, &lane->owner->lock, deadline_in(IDLE_TIME)) ||
             !TAILQ_EMPTY(&lane->waiting));
    close_lane(lane);
    return NULL;
}

static struct lane *lane_to(struct lanes *lanes, const char *place)
{
    struct lane *lane;
    LIST_FOREACH(lane, &lanes->open, link)
    {
        if (strcmp(lane->place, place) == 0)
            return lane;
    }
    lane = NEW(struct lane);
    lane->owner = lanes;
    lane->place = memory_copy_text(place);
    pthread_cond_init(&lane->has_trips, NULL);
    TAILQ_INIT(&lane->waiting);
    LIST_INSERT_HEAD(&lanes->open, lane, link);
    if (thread_start(serve, lane))
        return lane;
    close_lane(lane);
    return NULL;
}

enum status lanes_run(struct lanes *lanes, const char *place, int64_t patience, struct trip *trip,
                      struct error *err)
{
    LOCK_SCOPE(&lanes->lock);
    struct lane *lane = trip->lane = lane_to(lanes, place);
    if (!lane) {
        trip->destroy(trip);
        return FAIL(err, STATUS_SYSTEM, "cannot start a thread to look at it");
    }
    if (!lane->is_busy)
        trip_note_progress(trip);
    lane->is_busy = true;
    trip->state = TRIP_WAITING;
    pthread_cond_init(&trip->ended, NULL);
    TAILQ_INSERT_TAIL(&lane->waiting, trip, link);
    pthread_cond_signal(&lane->has_trips);
    while (trip->state != TRIP_ENDED) {
        struct deadline overdue = {lane->last_progress + patience};
        if (deadline_passed(overdue))
            break;
        thread_wait(&trip->ended, &lanes->lock, overdue);
    }
    if (trip->state == TRIP_ENDED)
        return STATUS_OK;
    if (trip->state == TRIP_RUNNING) {
        trip->state = TRIP_ABANDONED;
    } else {
        TAILQ_REMOVE(&lane->waiting, trip, link);
        trip->destroy(trip);
    }
    return FAIL(err, STATUS_TIMED_OUT, "its file system does not answer");
}
