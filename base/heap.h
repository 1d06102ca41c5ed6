// A queue that gives its heaviest item first, and equal ones in order of arrival. Items embed a
// node. A zeroed heap is empty. Not thread-safe.
#pragma once

#include "base/vector.h"

struct heap_node {
    uint64_t weight, arrival;
    size_t place; // Counted from 1; 0 while the node is in no heap.
};

struct heap {
    VECTOR(struct heap_node *) nodes;
    uint64_t arrivals;
};

void heap_deinit(struct heap *heap);

void heap_push(struct heap *heap, struct heap_node *node);

/** NULL if the heap is empty. */
struct heap_node *heap_pop(struct heap *heap);

/** Raises a node's weight to at least `weight`. The node is in this heap or in none. */
void heap_promote(struct heap *heap, struct heap_node *node, uint64_t weight);
