#include "base/heap.h"

void heap_deinit(struct heap *heap)
{
    VECTOR_FREE(&heap->nodes);
}

static bool precedes(const struct heap_node *left, const struct heap_node *right)
{
    return left->weight != right->weight ? left->weight > right->weight
                                         : left->arrival < right->arrival;
}

static struct heap_node *node_at(const struct heap *heap, size_t place)
{
    return heap->nodes.items[place - 1];
}

static void put(struct heap *heap, size_t place, struct heap_node *node)
{
    heap->nodes.items[place - 1] = node;
    node->place = place;
}

static void rise(struct heap *heap, size_t place, struct heap_node *node)
{
    for (; place > 1 && precedes(node, node_at(heap, place / 2)); place /= 2)
        put(heap, place, node_at(heap, place / 2));
    put(heap, place, node);
}

void heap_push(struct heap *heap, struct heap_node *node)
{
    node->arrival = heap->arrivals++;
    VECTOR_PUSH(&heap->nodes, node);
    rise(heap, heap->nodes.count, node);
}

struct heap_node *heap_pop(struct heap *heap)
{
    if (heap->nodes.count == 0)
        return NULL;
    struct heap_node *first = node_at(heap, 1);
    struct heap_node *last = node_at(heap, heap->nodes.count--);
    // The gap sinks to a leaf, from which the last node rises to its place.
    size_t gap = 1;
    for (size_t child = 2; child <= heap->nodes.count; gap = child, child *= 2) {
        if (child < heap->nodes.count && precedes(node_at(heap, child + 1), node_at(heap, child)))
            child++;
        put(heap, gap, node_at(heap, child));
    }
    rise(heap, gap, last);
    first->place = 0;
    return first;
}

void heap_promote(struct heap *heap, struct heap_node *node, uint64_t weight)
{
    node->weight = MAX(node->weight, weight);
    if (node->place != 0)
        rise(heap, node->place, node);
}
