// Builds stacks from the frame lines of `perf script`. Most lines, names and stacks repeat, so they
// are remembered by their hashes, in tables of a fixed size.
#pragma once

#include "base/hash.h"
#include "stacks/profile.h"

struct script_stack {
    struct stack_profile *profile;
    VECTOR(uint32_t) frames;    // Innermost first.
    VECTOR(uint32_t) addresses; // The low half of each frame's.
    bool has_inlined;
    struct memo *line_memos, *name_memos, *stack_memos;
};

void script_stack_init(struct script_stack *stack, struct stack_profile *profile);
void script_stack_deinit(struct script_stack *stack);

static inline void script_stack_clear(struct script_stack *stack)
{
    stack->frames.count = stack->addresses.count = 0;
    stack->has_inlined = false;
}

struct hashed_line {
    struct bytes text;
    XXH128_hash_t hash;
};

/** It also starts loading what script_stack_add() will need, so call it some lines ahead. */
struct hashed_line script_stack_hash(const struct script_stack *stack, struct bytes line);

/** Adds the next frame outwards. Returns false if the line is none. */
MUST_USE bool script_stack_add(struct script_stack *stack, const struct hashed_line *line);

/** Applies a line of -F +srcline to the frame that was added last. */
void script_stack_add_source(struct script_stack *stack, struct bytes line);

/** The profile's stack that has the frames inside `root`. */
uint32_t script_stack_finish(struct script_stack *stack, uint32_t root);
