#include "cache/keeper.h"

#include "base/thread.h"
#include "cache/upkeep.h"

#define TICK (500 * MILLISECOND)
#define SWEEP_INTERVAL (10 * MINUTE) // To see what other processes have added.
#define FULL_DISK_INTERVAL (5 * SECOND)
#define GRACE SECOND // For the search that fetched a file to copy or pin it.
#define SLACK_SHARE 10
#define REST_FACTOR 4 // After a sweep it rests this many times as long.

struct keeper {
    struct cache *cache;
    pthread_mutex_t lock;
    pthread_cond_t woken;
    bool is_running, has_swept;
    uint64_t limit, room;
    uint64_t size, growth; // At the last sweep, and since.
};

struct keeper *keeper_create(struct cache *cache)
{
    struct keeper *keeper = NEW(struct keeper);
    keeper->cache = cache;
    pthread_mutex_init(&keeper->lock, NULL);
    pthread_cond_init(&keeper->woken, NULL);
    return keeper;
}

// Others may be filling the cache too, so much growth is a reason to look even below the limit.
static bool has_outgrown(const struct keeper *keeper)
{
    return keeper->growth > keeper->limit / SLACK_SHARE ||
           (keeper->growth > 0 && keeper->size + keeper->growth > keeper->limit);
}

static bool wait_for_need(struct keeper *keeper)
{
    LOCK_SCOPE(&keeper->lock);
    if (!has_outgrown(keeper) && keeper->room == 0)
        thread_wait(&keeper->woken, &keeper->lock, deadline_in(TICK));
    return has_outgrown(keeper) || keeper->room > 0;
}

// `room` is what the sweep before could not free yet. Returns whether this one is unfinished.
static bool sweep(struct keeper *keeper, uint64_t *room)
{
    pthread_mutex_lock(&keeper->lock);
    uint64_t share = keeper->limit / SLACK_SHARE, growth = keeper->growth;
    struct upkeep_goal goal = {keeper->limit, share, share, MAX(keeper->room, *room),
                               .grace = GRACE};
    keeper->room = 0;
    pthread_mutex_unlock(&keeper->lock);
    struct upkeep_result result = upkeep_sweep(keeper->cache, &goal);
    *room = result.is_unfinished ? goal.room : 0;
    LOCK_SCOPE(&keeper->lock);
    keeper->size = result.size;
    keeper->has_swept = true;
    keeper->growth -= growth;
    return result.is_unfinished;
}

static _Noreturn void *keep(void *context)
{
    struct keeper *keeper = context;
    struct cache *cache = keeper->cache;
    struct deadline next_sweep = deadline_in(0);
    uint64_t swept_generation = 0, room = 0;
    for (bool was_short = false;;) {
        bool is_needed = wait_for_need(keeper), is_short = upkeep_shortage(cache, 0) > 0;
        catalogue_flush(cache->catalogue, deadline_in(0));
        indexes_close_removed(cache->indexes);
        uint64_t generation = catalogue_generation(cache->catalogue);
        is_needed |= generation != swept_generation || (is_short && !was_short);
        was_short = is_short;
        // A newer symd that has taken the cache over may mark its pins in other ways.
        if ((!is_needed && !deadline_passed(next_sweep)) || (generation == 0 && !is_short)) {
            nanosleep(&(struct timespec){.tv_nsec = is_needed ? TICK : 0}, NULL);
            continue;
        }
        int64_t start = monotonic_now();
        int64_t interval = is_short ? FULL_DISK_INTERVAL : SWEEP_INTERVAL;
        next_sweep = deadline_in(sweep(keeper, &room) ? TICK : interval);
        swept_generation = generation;
        struct timespec rested =
            deadline_timespec(deadline_in((monotonic_now() - start) * REST_FACTOR));
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &rested, NULL);
    }
}

void keeper_set_limit(struct keeper *keeper, uint64_t limit)
{
    LOCK_SCOPE(&keeper->lock);
    // Any growth at all has the new limit looked at.
    keeper->growth += keeper->is_running && limit < keeper->limit;
    keeper->limit = limit;
    keeper->is_running = keeper->is_running || thread_start(keep, keeper);
}

void keeper_note_growth(struct keeper *keeper, uint64_t size)
{
    LOCK_SCOPE(&keeper->lock);
    keeper->growth += size;
    if (has_outgrown(keeper))
        pthread_cond_signal(&keeper->woken);
}

void keeper_want_room(struct keeper *keeper, uint64_t size)
{
    if (upkeep_shortage(keeper->cache, size) == 0)
        return;
    LOCK_SCOPE(&keeper->lock);
    keeper->room = MAX(keeper->room, size);
    pthread_cond_signal(&keeper->woken);
}

struct cache_usage keeper_usage(struct keeper *keeper)
{
    LOCK_SCOPE(&keeper->lock);
    return (struct cache_usage){keeper->size + keeper->growth, keeper->limit, keeper->has_swept};
}
