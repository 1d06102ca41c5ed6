// A kernel's list of its symbols, in the form of /proc/kallsyms.
#pragma once

#include "base/buffer.h"

struct kernel_symbol {
    uint64_t address;
    const char *name;
    const char *module; // Without brackets; empty for the kernel itself.
    bool is_code;
};

/** A zeroed list is empty. */
struct kallsyms {
    struct buffer text;
    VECTOR(struct kernel_symbol) symbols; // By address. Those whose address is hidden are left out.
};

void kallsyms_deinit(struct kallsyms *list);

/** Fills an empty list, which stays empty if the file cannot be read. */
void kallsyms_read(const char *path, struct kallsyms *list);

/** The address of one of the kernel's own symbols, or 0. */
uint64_t kallsyms_address_of(const struct kallsyms *list, const char *name);

/** The place of the first symbol above `address`, or the count. */
size_t kallsyms_above(const struct kallsyms *list, uint64_t address);
