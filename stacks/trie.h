// Stacks that share their outer frames. A stack is the number of its innermost node; node 0 is the
// empty stack, and a parent's number is always below its children's.
#pragma once

#include "base/map.h"
#include "base/vector.h"

struct stack_node {
    uint64_t frame; // Its meaning is the owner's: an address, or a number in a table.
    uint32_t parent;
    uint32_t first_child;
};

struct stack_trie {
    VECTOR(struct stack_node) nodes;
    // Most nodes have one child, so only second and later children cost a table entry.
    struct map later_children;
};

void stack_trie_init(struct stack_trie *trie);
void stack_trie_deinit(struct stack_trie *trie);

/** The slow path of stack_trie_child(). */
uint32_t stack_trie_other_child(struct stack_trie *trie, uint32_t parent, uint64_t frame);

/** The stack `parent` with `frame` inside it, which is added if it is new. */
static inline uint32_t stack_trie_child(struct stack_trie *trie, uint32_t parent, uint64_t frame)
{
    uint32_t first = trie->nodes.items[parent].first_child;
    if (first != 0 && trie->nodes.items[first].frame == frame)
        return first;
    return stack_trie_other_child(trie, parent, frame);
}
