// Builds stacks from the frame lines of `perf script`. Most lines and stacks repeat, so both are
// remembered by their hashes, in tables of a fixed size.
#pragma once

#include "stacks/profile.h"

struct script_stack {
    struct stack_profile *profile;
    VECTOR(uint32_t) frames;    // Innermost first.
    VECTOR(uint32_t) addresses; // The low half of each frame's.
    bool has_inlined;
    struct memo *line_memos, *stack_memos;
};

void script_stack_init(struct script_stack *stack, struct stack_profile *profile);
void script_stack_deinit(struct script_stack *stack);

static inline void script_stack_clear(struct script_stack *stack)
{
    stack->frames.count = stack->addresses.count = 0;
    stack->has_inlined = false;
}

/** Adds the next frame outwards. Returns false if the line is none. */
MUST_USE bool script_stack_add(struct script_stack *stack, struct bytes line);

/** Applies a line of -F +srcline to the frame that was added last. */
void script_stack_add_source(struct script_stack *stack, struct bytes line);

/** The profile's stack that has the frames inside `root`. */
uint32_t script_stack_finish(struct script_stack *stack, uint32_t root);
