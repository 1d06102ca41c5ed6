// The modules that a command line means: NAME/ID, NAME or ID, in any letter case and with
// wildcards.
#pragma once

#include "base/arena.h"
#include "base/vector.h"

struct cache_pattern {
    const char *typed;
    const char *name, *id; // The id is NULL if there was only one part.
    bool has_matched;
};

struct cache_patterns {
    struct arena arena;
    VECTOR(struct cache_pattern) all;
};

void cache_patterns_add(struct cache_patterns *patterns, const char *typed);
void cache_patterns_deinit(struct cache_patterns *patterns);

/** With no patterns, everything matches. It fits catalogue_filter. */
bool cache_patterns_match(void *patterns, const char *name, const char *id);
