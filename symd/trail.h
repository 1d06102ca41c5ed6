// What each place said about a module: as a list for programs, and as one status and one sentence.
#pragma once

#include "base/buffer.h"
#include "cache/upstream/sources.h"
#include "index/outcome.h"

/** What one source said. */
struct visit {
    const struct source *source;
    enum symbol_status status;
    bool is_remembered;   // The source was not asked this time.
    int64_t latency;      // Of a server that was asked and answered; else 0.
    int64_t ask_again_at; // On the wall clock; 0 if it will be asked again at once.
};

struct trail {
    enum symbol_status status; // Of the place that came closest to having the symbols.
    struct buffer problems, misses;
    VECTOR(struct visit) visits; // One for each source, with the closest that it came.
};

#define TRAIL_NONE ((struct trail){.status = SYMBOLS_NOT_FOUND})

void trail_deinit(struct trail *trail);

/** A plain miss has no `reason`. */
void trail_add_excuse(struct trail *trail, const char *place, enum symbol_status status,
                      const char *reason);

void trail_add_visit(struct trail *trail, struct visit visit);

/** Whether the source has shown that it cannot be asked. */
bool trail_has_fault(const struct trail *trail, const struct source *source);

/** Moves the misses to the end of the problems. `otherwise` is said if there are neither. */
void trail_sum_up(struct trail *trail, const char *otherwise);
