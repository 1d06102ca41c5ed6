// The images that are mapped in one address space at one moment. A zeroed map is empty.
#pragma once

#include "base/vector.h"

struct mapping {
    uint64_t start, end;
    uint32_t image;
};

/** Sorted, with no overlaps. */
typedef VECTOR(struct mapping) address_map;

/** The place of the first mapping that ends above `address`, or the map's count. */
size_t address_map_search(const address_map *map, uint64_t address);

/** The image that holds `address`, or 0. */
uint32_t address_map_find(const address_map *map, uint64_t address);

/** The mapping must not overlap another. */
void address_map_insert(address_map *map, struct mapping mapping);
void address_map_remove(address_map *map, size_t place);
