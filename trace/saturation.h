// Finds the threads that were on a processor for nearly all of a long span.
#pragma once

#include "trace/analysis.h"

#define SATURATION_PERCENT 90
#define SHORTEST_SATURATION SECOND

struct stretch {
    struct span span;
    int64_t running;
};

/** Follows one thread. It starts zeroed. */
struct saturation_gauge {
    struct stretch current, best; // `best` has no length unless the thread was saturated.
};

/** Notes a time in which the thread ran. They come in order. */
void saturation_gauge_add(struct saturation_gauge *gauge, struct span run);

struct saturation {
    uint32_t thread;
    struct stretch stretch;
    bool is_from_samples;
    struct map samples_of_stack; // In the stretch. Filled only for the first few.
};

#define EXPLAINED_SATURATIONS 3

typedef VECTOR(struct saturation) saturation_list;

/** Lists them, longest first, from the samples and from each thread's gauge of its runs. */
void saturations_find(struct analysis *analysis, const struct saturation_gauge *of_runs,
                      saturation_list *found);

void saturations_free(saturation_list *list);
