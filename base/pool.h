// Interns byte strings: equal ones get the same id. Ids count up from 1 in order of first sight,
// and 0 is the empty string. A zeroed pool is empty. Not thread-safe while it is being changed.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/vector.h"

struct pool {
    struct arena arena;
    struct map ids;
    VECTOR(struct bytes) strings;
};

void pool_deinit(struct pool *pool);

uint32_t pool_intern(struct pool *pool, struct bytes text);

/** Valid until pool_deinit(). A NUL follows the bytes. */
static inline struct bytes pool_bytes(const struct pool *pool, uint32_t id)
{
    return id == 0 ? bytes_of("") : pool->strings.items[id - 1];
}

static inline const char *pool_text(const struct pool *pool, uint32_t id)
{
    return (const char *)pool_bytes(pool, id).data;
}

/** One more than the highest id. */
static inline size_t pool_id_limit(const struct pool *pool)
{
    return pool->strings.count + 1;
}
