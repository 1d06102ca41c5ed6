// Folding: turns a profile of addresses into a profile of functions, merging the stacks that
// become equal. The total weight never changes.
#pragma once

#include "stacks/profile.h"

/** The addresses that must be looked up to name a profile's frames. */
struct stack_lookups {
    uint64_t *addresses;   // Grouped by module. A return address is given one byte back.
    uint32_t *frames;      // Beside each, the frame that it is for.
    size_t *module_starts; // Module n has those from entry n up to entry n + 1.
    bool *is_needed;       // For each node; NULL if all are.
};

void stack_lookups_init(struct stack_lookups *lookups, const struct stack_profile *profile);
void stack_lookups_deinit(struct stack_lookups *lookups);

/** One frame of an address's answer. */
struct stack_site {
    struct bytes function, file; // Clean text, which must not move or change while folding.
    uint32_t line;               // 0 if it is not known.
};

typedef VECTOR(struct stack_site) stack_sites;

struct stack_naming {
    /** Appends the frames at a module's nth look-up, innermost first; none if it has no name. */
    void (*sites_at)(void *context, uint32_t module, size_t nth, stack_sites *sites);
    void *context;
    bool inlines;      // Each inlined call gets a frame.
    bool lines;        // Frames are told apart by their file and line.
    bool keep_offsets; // Frames with no name stay as module and offset.
};

/**
 * Adds the stacks of `recorded` to `named`, in which builds of one module are one module.
 *
 * Returns what each recorded stack became, or 0 for a spare one. The caller frees that.
 */
uint32_t *stack_fold(const struct stack_profile *recorded, const struct stack_lookups *lookups,
                     const struct stack_naming *naming, struct stack_profile *named);
