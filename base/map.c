#include "base/map.h"

#include "base/memory.h"

#include <string.h>

void map_deinit(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}

void map_reserve(struct map *map, size_t extra)
{
    size_t capacity = MAX(map->capacity, 16);
    while (map->count + extra > capacity / 4 * 3)
        capacity *= 2;
    if (map->slots && capacity == map->capacity)
        return;

    // Writing the zeros takes one fault a page; probing fresh pages first would take two.
    struct map grown = {memory_resize(NULL, capacity, sizeof(struct map_slot)), map->count,
                        capacity};
    explicit_bzero(grown.slots, capacity * sizeof(struct map_slot));
    for (size_t i = 0; map->slots && i < map->capacity; i++) {
        if (map->slots[i].value != 0)
            *map_probe(&grown, map->slots[i].key) = map->slots[i];
    }
    free(map->slots);
    *map = grown;
}

void map_remove(struct map *map, uint64_t key)
{
    if (map_get(map, key) == 0)
        return;
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(map_probe(map, key) - map->slots);
    // Later keys of the same run move up, or the hole would hide them.
    for (size_t at = (hole + 1) & mask; map->slots[at].value != 0; at = (at + 1) & mask) {
        size_t home = map_mix(map->slots[at].key) & mask;
        if (((at - home) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].value = 0;
    map->count--;
}
