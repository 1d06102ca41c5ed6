// Gathers what each place said about a module into one status and one sentence.
#pragma once

#include "base/buffer.h"
#include "index/outcome.h"

struct excuses {
    enum symbol_status status; // Of the place that came closest to having the symbols.
    struct buffer problems, misses;
};

#define EXCUSES_NONE ((struct excuses){.status = SYMBOLS_NOT_FOUND})

void excuses_deinit(struct excuses *excuses);

/** A plain miss has no `reason`. */
void excuses_add(struct excuses *excuses, const char *place, enum symbol_status status,
                 const char *reason);

/** Moves the misses to the end of the problems. `otherwise` is said if there are neither. */
void excuses_sum_up(struct excuses *excuses, const char *otherwise);
