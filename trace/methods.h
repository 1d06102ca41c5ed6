// Code that the trace names itself, by address space and time: methods that were compiled as the
// program ran, and the symbols of a Linux kernel.
//
// Events in time order establish each method's lifetime. After the last of them, addresses can be
// looked up as of any moment, in any order.
#pragma once

#include "trace/images.h"

struct method {
    uint64_t start, size;
    uint32_t module, name; // In the trace's text.
    uint64_t id;           // The runtime's own, or 0. It joins events that have no name.
    int64_t loaded, unloaded;
    uint32_t space; // A process, or KERNEL_SPACE.
};

struct method_space;

struct methods {
    VECTOR(struct method) all;            // Method 0 is not used.
    VECTOR(struct method_space *) spaces; // The kernel's, then the processes'. NULL if empty.
    int64_t complete_from; // Before this, loads and unloads may have been overwritten.
};

void methods_init(struct methods *methods);
void methods_deinit(struct methods *methods);

/**
 * Notes an event about `seen`, whose fields up to `id` are set. A method that begins ends all that
 * it overlaps; one that is first heard of later was there from when its range was last free. For
 * a list without times, let each begin at INT64_MIN. Returns its number, or 0 if it is empty.
 */
uint32_t methods_describe(struct methods *methods, enum life_event event, int64_t time,
                          uint32_t space, struct method seen);

static inline size_t methods_place_of_space(uint32_t space)
{
    return space == KERNEL_SPACE ? 0 : (size_t)space + 1;
}

static inline bool methods_are_in(const struct methods *methods, uint32_t space)
{
    size_t place = methods_place_of_space(space);
    return place < methods->spaces.count && methods->spaces.items[place];
}

/**
 * The method that held `address` at `time`, or 0. Lowers `*until` to the moment at which the
 * answer next changes. The first call for a space indexes it, so no event may follow.
 */
uint32_t methods_find(const struct methods *methods, uint32_t space, uint64_t address, int64_t time,
                      int64_t *until);
