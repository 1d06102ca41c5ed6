// Stack keys. To save space the kernel logs a key in place of a stack, and writes the key's frames
// only when it evicts the key or the trace ends. The key is then free to mean something else.
//
// So each stretch of a key's life gets a slot, which its uses refer to and its content fills.
#pragma once

#include "base/map.h"
#include "base/spill.h"
#include "base/vector.h"

/** What a use of a key, or its content, shows about the stack. */
struct key_evidence {
    uint64_t innermost; // 0 if it is not known.
    bool is_kernel;
};

struct open_key {
    struct key_evidence evidence;
    uint32_t slot;
};

struct stack_keys {
    struct spill slots;     // The fragment that each was filled with, or 0.
    struct map open_of_key; // One more than its place in `open`.
    VECTOR(struct open_key) open;
    VECTOR(uint32_t) free_places;

    // A key that contradicts itself was reused, and the event with its earlier content was lost.
    uint64_t confirmed, contradicted;
};

void stack_keys_init(struct stack_keys *keys);
void stack_keys_deinit(struct stack_keys *keys);

/** Returns the slot that will hold the frames. */
uint32_t stack_keys_use(struct stack_keys *keys, uint64_t key, struct key_evidence evidence);

static inline bool stack_keys_is_open(const struct stack_keys *keys, uint64_t key)
{
    return map_get(&keys->open_of_key, key) != 0;
}

/** Fills and closes the slot of an open key, unless its uses showed another stack. */
void stack_keys_define(struct stack_keys *keys, uint64_t key, struct key_evidence evidence,
                       uint32_t fragment);

static inline uint32_t stack_keys_fragment(struct stack_keys *keys, uint32_t slot)
{
    return *(const uint32_t *)spill_read(&keys->slots, slot);
}

/** Whether so many contents were lost that a use with no evidence of its own cannot be believed. */
bool stack_keys_are_doubtful(const struct stack_keys *keys);
