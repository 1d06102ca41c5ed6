// The intervals in which threads ran, idle ones included. No filter applies to them.
#pragma once

#include "base/spill.h"
#include "trace/coverage.h"

struct run {
    struct span span;
    uint32_t thread;
    uint16_t cpu;
    uint8_t priority; // As it came in, or else as it left; or UNKNOWN_PRIORITY.
    bool is_cut;      // A switch is lacking at one end, so it may have been longer.
};

// The few long runs are kept apart, so that a search need look only a little ahead.
enum run_class {
    RUNS_BRIEF,
    RUNS_LENGTHY,
    RUNS_LAST, // Those that no switch ends.
    RUN_CLASS_COUNT,
};

/** A zeroed one may be searched and freed. */
struct runs {
    struct spill tables[RUN_CLASS_COUNT]; // In order of end.
    int64_t longest[RUN_CLASS_COUNT];
};

void runs_init(struct runs *runs);
void runs_deinit(struct runs *runs);
MUST_USE enum status runs_check(const struct runs *runs, struct error *err);

/** Call each in order of end. */
void runs_add(struct runs *runs, struct run run);
void runs_add_last(struct runs *runs, struct run run);

struct run_search {
    struct runs *runs;
    struct span span;
    uint32_t thread;
    uint64_t places[RUN_CLASS_COUNT];
    struct run due[RUN_CLASS_COUNT]; // At those places; of thread 0 if there is no more.
};

/**
 * Finds the runs that overlap `span`, of one thread or, for 0, of all. A span of no length finds
 * the run of each processor at that moment, where it is known.
 */
struct run_search runs_search(struct runs *runs, struct span span, uint32_t thread);

/** Gives them whole, in order of end. */
bool runs_next(struct run_search *search, struct run *run);

/** How many of each class have been given. It starts zeroed. */
struct run_rewind {
    uint64_t given[RUN_CLASS_COUNT];
};

/** Gives every run, the last to end first. */
bool runs_previous(struct runs *runs, struct run_rewind *rewind, struct run *run);
