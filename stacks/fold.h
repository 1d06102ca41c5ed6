// Folding: turns a profile of addresses into a profile of functions, merging the stacks that
// become equal. The total weight never changes.
#pragma once

#include "stacks/profile.h"

/** The addresses that must be looked up to name a profile's frames. */
struct stack_lookups {
    uint64_t *addresses;    // Grouped by module. A return address is given one byte back.
    size_t *module_starts;  // Module n has the addresses from entry n up to entry n + 1.
    uint32_t *nth_of_frame; // For each frame in a module, its place among that module's.
};

void stack_lookups_init(struct stack_lookups *lookups, const struct stack_profile *profile);
void stack_lookups_deinit(struct stack_lookups *lookups);

struct stack_naming {
    /** The function at a module's nth look-up, or empty bytes if it has no name. */
    struct bytes (*function_at)(void *context, uint32_t module, size_t nth);
    void *context;
    bool keep_offsets; // Frames with no name stay as module and offset.
};

/** Adds the stacks of `recorded` to `named`, in which builds of one module are one module. */
void stack_fold(const struct stack_profile *recorded, const struct stack_lookups *lookups,
                const struct stack_naming *naming, struct stack_profile *named);
