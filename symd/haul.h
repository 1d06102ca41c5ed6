// What a search found for one key, and what is then done with the file: pinning it, and copying it
// into the stores on its source's left. Both can stall on a mount.
#pragma once

#include "symd/candidate.h"

/** A zeroed haul is empty. */
struct haul {
    struct cached_index *index;
    struct module_key key;
    enum symbol_quality quality; // Of the file. The cache's index may be from a better one.
    bool is_private; // It is from a file that the caller named, or a PE image that stands in.
    char *path;      // NULL if the file is the cache's own.
    VECTOR(const struct source *) stores;
};

void haul_deinit(struct haul *haul);

/** Whether its index was made from a better file than the one that it has. */
static inline bool haul_lacks_best_file(const struct haul *haul)
{
    return haul->quality < index_quality(cached_index_reader(haul->index));
}

/** Takes the index over. `keeps_own` tells for each source whether it must be left as it is. */
void haul_replace(struct haul *haul, const struct candidate *candidate,
                  const struct finding *finding, const struct sources *sources,
                  const bool *keeps_own);

MUST_USE enum status haul_pin(const struct haul *haul, struct cache *cache, struct error *err);

void haul_fill_stores(const struct haul *haul, struct cache *cache, struct folders *folders,
                      const struct sources *sources);
