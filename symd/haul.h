// What a search found for one key, and what is then done with the file: pinning it, and copying it
// into the stores on its source's left. Both can stall on a mount.
#pragma once

#include "symd/candidate.h"

/** A zeroed haul is empty. */
struct haul {
    struct cached_index *index;
    struct module_key key;
    bool is_private; // It is from a file that the caller named, or an image that stands in.
    char *path;      // NULL if the file is the cache's own.
    VECTOR(const struct source *) stores;
};

void haul_deinit(struct haul *haul);

static inline enum symbol_quality haul_quality(const struct haul *haul)
{
    return haul->index ? index_quality(cached_index_reader(haul->index)) : QUALITY_NONE;
}

/** Takes `index` over. `keeps_own` tells for each source whether it must be left as it is. */
void haul_replace(struct haul *haul, const struct candidate *candidate, struct cached_index *index,
                  const struct sources *sources, const bool *keeps_own);

MUST_USE enum status haul_pin(const struct haul *haul, struct cache *cache, struct error *err);

void haul_fill_stores(const struct haul *haul, struct cache *cache, struct folders *folders,
                      const struct sources *sources);
