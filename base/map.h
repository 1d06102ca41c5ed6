// A hash table from 64-bit keys to non-zero 32-bit values, which are usually indexes into a
// vector. A zeroed map is empty. Not thread-safe while it is being changed.
#pragma once

#include "base/macros.h"

struct __attribute__((packed, aligned(4))) map_slot {
    uint64_t key;
    uint32_t value; // Zero marks a free slot.
};

struct map {
    struct map_slot *slots;
    size_t count, capacity; // The capacity is a power of two.
};

/** Spreads the bits of `value`. Chain it, as map_mix(hash ^ next), to hash a sequence. */
static inline uint64_t map_mix(uint64_t value)
{
    __uint128_t product = (__uint128_t)(value ^ 0x2d358dccaa6c78a5U) * 0x9e3779b97f4a7c15U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t map_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

void map_deinit(struct map *map);

/** Makes room for `extra` more keys. */
void map_reserve(struct map *map, size_t extra);

void map_remove(struct map *map, uint64_t key);

/** The slot that holds `key`, or the free one where it would go. The map must have slots. */
static inline struct map_slot *map_probe(const struct map *map, uint64_t key)
{
    size_t mask = map->capacity - 1;
    size_t at = map_mix(key) & mask;
    // A quarter of the slots are always free, so this ends.
    while (map->slots[at].value != 0 && map->slots[at].key != key)
        at = (at + 1) & mask;
    return &map->slots[at];
}

/** Starts loading the slot of a key that is needed soon. The map must have slots. */
static inline void map_prefetch(const struct map *map, uint64_t key)
{
    __builtin_prefetch(&map->slots[map_mix(key) & (map->capacity - 1)]);
}

/** The value of `key`, or zero. */
static inline uint32_t map_get(const struct map *map, uint64_t key)
{
    return map->slots ? map_probe(map, key)->value : 0;
}

/** The value of `key`, which becomes `value` if it had none. */
static inline uint32_t map_get_or_put(struct map *map, uint64_t key, uint32_t value)
{
    if (UNLIKELY(!map->slots || map->count >= map->capacity / 4 * 3))
        map_reserve(map, 1);
    struct map_slot *slot = map_probe(map, key);
    if (slot->value == 0) {
        *slot = (struct map_slot){key, value};
        map->count++;
    }
    return slot->value;
}

static inline void map_put(struct map *map, uint64_t key, uint32_t value)
{
    if (map_get_or_put(map, key, value) != value)
        map_probe(map, key)->value = value;
}
