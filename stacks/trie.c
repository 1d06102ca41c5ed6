#include "stacks/trie.h"

void stack_trie_init(struct stack_trie *trie)
{
    *trie = (struct stack_trie){0};
    VECTOR_PUSH(&trie->nodes, (struct stack_node){0});
}

void stack_trie_deinit(struct stack_trie *trie)
{
    VECTOR_FREE(&trie->nodes);
    map_deinit(&trie->later_children);
}

// The child that has this frame, or else `fresh`, which is entered as that child.
static uint32_t find_later_child(struct stack_trie *trie, uint32_t parent, uint64_t frame,
                                 uint32_t fresh)
{
    // Children whose hashes collide take the following keys.
    for (uint64_t key = map_mix(frame) + ((uint64_t)parent << 16);; key++) {
        uint32_t child = map_get_or_put(&trie->later_children, key, fresh);
        if (child == fresh ||
            (trie->nodes.items[child].frame == frame && trie->nodes.items[child].parent == parent))
            return child;
    }
}

uint32_t stack_trie_other_child(struct stack_trie *trie, uint32_t parent, uint64_t frame)
{
    if (trie->nodes.count == INT32_MAX)
        memory_exhausted();
    uint32_t fresh = (uint32_t)trie->nodes.count;
    uint32_t child = fresh;
    if (trie->nodes.items[parent].first_child == 0)
        trie->nodes.items[parent].first_child = fresh;
    else
        child = find_later_child(trie, parent, frame, fresh);
    if (child == fresh)
        VECTOR_PUSH(&trie->nodes, (struct stack_node){.frame = frame, .parent = parent});
    return child;
}
