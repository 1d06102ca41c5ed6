// A profile's tree as a flat list, each node before its descendants, with the sums that reports
// need. Subtrees with no weight are left out. It borrows the profile, which must not change
// meanwhile.
#pragma once

#include "stacks/profile.h"

struct stack_row {
    uint64_t self, total; // The weight that ends here, and that plus all the descendants'.
    uint32_t node, frame;
    uint32_t end; // The row after its last descendant.
    bool is_idle; // Set on the idle process alone, not on its descendants.
};

struct stack_outline {
    const struct stack_profile *profile;
    struct stack_row *rows; // Row 0 is the root, so its total is that of the whole profile.
    uint32_t count;
};

/** Siblings are in the order of `frame_ranks`, each below the number of frames; NULL for any. */
void stack_outline_init(struct stack_outline *outline, const struct stack_profile *profile,
                        const uint32_t *frame_ranks);
void stack_outline_deinit(struct stack_outline *outline);

/** Moves `*row` on past the idle process unless that is wanted. Returns whether a row is left. */
static inline bool stack_outline_find_row(const struct stack_outline *outline, bool with_idle,
                                          uint32_t *row)
{
    while (!with_idle && *row < outline->count && outline->rows[*row].is_idle)
        *row = outline->rows[*row].end;
    return *row < outline->count;
}

struct stack_sum {
    uint64_t self, total; // A stack counts once in `total`, however often it recurs.
    uint32_t group;       // A frame or module number.
};

typedef VECTOR(struct stack_sum) stack_sums;

enum stack_grouping {
    BY_PROCESS,  // The frames that are processes.
    BY_FUNCTION, // The frames that are code.
    BY_MODULE,
};

enum stack_part {
    BUSY_STACKS = 1,
    IDLE_STACKS = 2,
    ALL_STACKS = BUSY_STACKS | IDLE_STACKS,
};

/** Appends the groups that have any weight, in the order of their numbers. */
void stack_outline_sum(const struct stack_outline *outline, enum stack_grouping grouping,
                       enum stack_part part, stack_sums *sums);
