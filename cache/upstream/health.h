// Whether a server is worth asking, judged from how its latest tries ended. A zeroed one is well.
//
// A few failures with no answer between them set a server aside. When that time is over it is on
// trial: it gets one download at a time, and its first timeout sets it aside for twice as long.
#pragma once

#include "cache/upstream/transfer.h"

#define HEALTH_STRIKES 3
#define HEALTH_REFRESHERS 16

/** A server that asks for a longer wait is not waited for. */
#define HEALTH_LONGEST_WAIT (30 * SECOND)

struct health {
    int64_t answered_at;  // On the monotonic clock.
    struct deadline busy; // It is sending a file, so other requests may only be waiting their turn.
    unsigned timeouts;
    struct cache_key failed_modules[HEALTH_STRIKES];
    unsigned failed_count;

    struct deadline pause; // It has asked us to slow down until then.
    struct deadline aside;
    unsigned times_aside;
    bool is_on_trial;
    enum symbol_status status; // Why it was set aside.
    struct error reason;

    uint64_t refreshers[HEALTH_REFRESHERS];
    size_t refresher_count;
};

static inline bool health_is_set_aside(const struct health *health)
{
    return !deadline_passed(health->aside);
}

void health_note_answer(struct health *health);

/** For a file that is coming at a useful pace. */
void health_note_delivery(struct health *health, const struct transfer *transfer);

/** For a try that has failed. Without `counts`, a timeout is one that is already known. */
void health_note_fault(struct health *health, const struct transfer *transfer, bool counts);

/** For a module whose every try has failed, the first of which began at `since`. */
void health_note_failure(struct health *health, const struct transfer *transfer,
                         const struct module_key *module, int64_t since);

/** Puts a server that is set aside on trial. Returns false if this asker has had its turn. */
bool health_refresh(struct health *health, uint64_t asker);
