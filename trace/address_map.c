#include "trace/address_map.h"

size_t address_map_search(const address_map *map, uint64_t address)
{
    size_t low = 0;
    for (size_t count = map->count; count > 0; count /= 2) {
        size_t middle = low + count / 2;
        low = map->items[middle].end <= address ? middle + (count & 1) : low;
    }
    return low;
}

uint32_t address_map_find(const address_map *map, uint64_t address)
{
    size_t place = address_map_search(map, address);
    return place < map->count && map->items[place].start <= address ? map->items[place].image : 0;
}

void address_map_insert(address_map *map, struct mapping mapping)
{
    size_t place = address_map_search(map, mapping.start);
    VECTOR_RESERVE(map, 1);
    memmove(map->items + place + 1, map->items + place, (map->count - place) * sizeof(mapping));
    map->items[place] = mapping;
    map->count++;
}

void address_map_remove(address_map *map, size_t place)
{
    map->count--;
    memmove(map->items + place, map->items + place + 1, (map->count - place) * sizeof(*map->items));
}
