#include "trace/stack_keys.h"

// Old slots are read and filled here and there, so their pages are small: 4 KiB, 4 MiB in all.
#define SLOT_PAGE_SHIFT 10
#define SLOT_PAGES 1024

#define CONFIRMATIONS_PER_DOUBT 100

void stack_keys_init(struct stack_keys *keys)
{
    *keys = (struct stack_keys){0};
    spill_init(&keys->slots, sizeof(uint32_t), SLOT_PAGE_SHIFT, SLOT_PAGES);
}

void stack_keys_deinit(struct stack_keys *keys)
{
    spill_deinit(&keys->slots);
    map_deinit(&keys->open_of_key);
    VECTOR_FREE(&keys->open);
    VECTOR_FREE(&keys->free_places);
}

static bool agree(struct stack_keys *keys, struct key_evidence left, struct key_evidence right)
{
    bool comparable = left.innermost != 0 && right.innermost != 0;
    if (left.is_kernel != right.is_kernel || (comparable && left.innermost != right.innermost)) {
        keys->contradicted++;
        return false;
    }
    keys->confirmed += comparable;
    return true;
}

static uint32_t take_place(struct stack_keys *keys)
{
    if (keys->free_places.count > 0)
        return keys->free_places.items[--keys->free_places.count];
    VECTOR_PUSH(&keys->open, (struct open_key){0});
    return (uint32_t)keys->open.count;
}

uint32_t stack_keys_use(struct stack_keys *keys, uint64_t key, struct key_evidence evidence)
{
    uint32_t place = map_get(&keys->open_of_key, key);
    if (place == 0) {
        place = take_place(keys);
        map_put(&keys->open_of_key, key, place);
    } else if (agree(keys, keys->open.items[place - 1].evidence, evidence)) {
        struct open_key *open = &keys->open.items[place - 1];
        open->evidence.innermost |= evidence.innermost;
        return open->slot;
    }
    uint32_t slot = (uint32_t)keys->slots.count;
    *(uint32_t *)spill_append(&keys->slots) = 0;
    keys->open.items[place - 1] = (struct open_key){evidence, slot};
    return slot;
}

void stack_keys_define(struct stack_keys *keys, uint64_t key, struct key_evidence evidence,
                       uint32_t fragment)
{
    uint32_t place = map_get(&keys->open_of_key, key);
    const struct open_key *open = &keys->open.items[place - 1];
    if (agree(keys, open->evidence, evidence))
        *(uint32_t *)spill_change(&keys->slots, open->slot) = fragment;
    map_remove(&keys->open_of_key, key);
    VECTOR_PUSH(&keys->free_places, place);
}

bool stack_keys_are_doubtful(const struct stack_keys *keys)
{
    return keys->contradicted * CONFIRMATIONS_PER_DOUBT > keys->confirmed;
}
