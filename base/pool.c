#include "base/pool.h"

#include "base/hash.h"

void pool_deinit(struct pool *pool)
{
    arena_deinit(&pool->arena);
    map_deinit(&pool->ids);
    VECTOR_FREE(&pool->strings);
}

uint32_t pool_intern(struct pool *pool, struct bytes text)
{
    if (text.size == 0)
        return 0;
    uint32_t fresh = (uint32_t)pool_id_limit(pool);
    // Strings whose hashes collide take the following keys.
    for (uint64_t key = hash_bytes(text);; key++) {
        uint32_t id = map_get_or_put(&pool->ids, key, fresh);
        if (id == fresh) {
            const char *copy = arena_text(&pool->arena, text);
            VECTOR_PUSH(&pool->strings, (struct bytes){(const uint8_t *)copy, text.size});
            return id;
        }
        if (bytes_equal(pool_bytes(pool, id), text))
            return id;
    }
}
