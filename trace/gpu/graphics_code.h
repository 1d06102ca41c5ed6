// Tells the graphics runtimes, drivers and kernel from a program's own code, by module name.
#pragma once

#include "stacks/profile.h"

/** A zeroed one is ready. It remembers the verdict on each module. */
struct graphics_code {
    VECTOR(uint8_t) verdicts;
};

void graphics_code_deinit(struct graphics_code *code);

/** The part of a recorded stack that ends with its outermost frame of graphics code, or 0. */
uint32_t graphics_code_entry(struct graphics_code *code, const struct stack_profile *profile,
                             uint32_t stack);
