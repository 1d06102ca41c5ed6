// Tries one URL until the server answers or the tries are used up, and tells the server's health.
#pragma once

#include "cache/upstream/health.h"

enum retry_state {
    RETRY_UNASKED,
    RETRY_RESTING,
    RETRY_RUNNING,
    RETRY_DONE
};

/** The caller sets its part of the transfer, and zeroes the rest. */
struct retry {
    enum retry_state state;
    struct transfer transfer; // Holds the outcome when it is done.
    const char *path;
    struct deadline rest;
    uint64_t failures, longest_body, noted_size;
    unsigned renewals, timeouts;
    bool has_delivered;
};

/** What the retries for one module share. */
struct retry_terms {
    struct health *health;
    const struct module_key *module;
    bool is_probe; // One try, whatever the server's health.
    int64_t started_at;
    unsigned timeouts; // Those of requests that ran together count as one.
};

/** `path` must stay alive. The first try starts with the next step. */
void retry_begin(struct retry *retry, const char *path);

/** Moves on as far as it can without waiting. Call it often. */
void retry_step(struct retry *retry, struct retry_terms *terms);

/** Makes it unasked again. */
void retry_reset(struct retry *retry);
