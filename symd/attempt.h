// An attempt gets an index out of one candidate: it downloads the file if need be, has a worker
// read it, and caches the index or the verdict. Everyone who wants the same candidate shares one
// attempt, and it runs to its end whether or not they stay. Any thread may call.
#pragma once

#include "symd/candidate.h"
#include "symd/config.h"
#include "wire/reply.h"

struct attempts;

struct attempt_waiter {
    struct finding finding;
    /** Called on any thread once `finding` is set. It must not wait. */
    void (*on_end)(struct attempt_waiter *waiter);
    struct attempt *attempt;
};

struct attempt_progress {
    enum wire_stage stage;
    uint64_t bytes_received, bytes_expected;
    char text[512]; // Such as "downloading from URL".
};

/** Lives as long as the process, as must its arguments. */
struct attempts *attempts_create(const struct config *config, struct cache *cache,
                                 struct folders *folders);

/** Returns true if the waiter's finding could be set from the cache. If not, on_end() follows. */
bool attempts_try(struct attempts *attempts, const struct candidate *candidate,
                  const struct search_terms *terms, uint64_t weight, struct attempt_waiter *waiter);

/** These two do nothing, and the first returns false, if the waiter is not waiting. */
bool attempts_describe(struct attempts *attempts, const struct attempt_waiter *waiter,
                       struct attempt_progress *progress);
void attempts_promote(struct attempts *attempts, const struct attempt_waiter *waiter,
                      uint64_t weight);
