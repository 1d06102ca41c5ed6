// The modules that the inputs of `symd prefetch` ask for.
#pragma once

#include "base/error.h"
#include "base/pool.h"
#include "client/symd.h"

#define MOST_WANTS 100000

/** A zeroed list is empty. No text in it is NULL, and names are clean base names. */
struct wants {
    VECTOR(struct symd_module) modules; // In order of first sight, until they are sorted.
    struct pool keys;                   // A module's key has the id after its place.
    struct arena arena;
};

void wants_deinit(struct wants *wants);

/** Copies the module. One that is there already, with the same files, only gains its weight. */
MUST_USE enum status wants_add(struct wants *wants, const struct symd_module *module,
                               struct error *err);

/** Puts the heaviest first. Nothing may be added afterwards. */
void wants_sort(struct wants *wants);

/** The id of a pool that stands for NAME/ID in any letter case. */
uint32_t wants_intern_key(struct pool *keys, const char *name, const char *id);
