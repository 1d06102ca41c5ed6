// Finds where a DPC or an ISR starts in a stack. The frames outside that are only what it landed
// on. It goes by the stack alone, so that stacks fold alike with or without their trace.
#pragma once

#include "stacks/profile.h"

/** What a frame's module and name tell. */
enum frame_role {
    ROLE_IN_KERNEL_IMAGE = 1,
    ROLE_ENTERS_DPC = 2,
    ROLE_ENTERS_ISR = 4,
    ROLE_NEVER_IN_DPC = 8,
    ROLE_NEVER_IN_ISR = 16,
};

/** The set of those for every frame of a module, and the further ones for a kernel function. */
uint8_t stack_module_roles(struct bytes name);
uint8_t stack_kernel_function_roles(struct bytes name);

/** Whether it is the kernel or the HAL, and so no driver. */
bool stack_module_is_core(struct bytes name);

/** Follows a stack inwards from its marker. A zeroed one is outside any interrupt. */
struct interrupt_walk {
    bool is_inside, is_isr;
    uint8_t shape;
    uint8_t kernel_run; // How many frames in a row have been in the kernel's image.
};

/** Starts at the marker that ends `stack`. */
struct interrupt_walk interrupt_walk_start(const struct stack_profile *profile, uint32_t stack);

/** Notes a marker on the way. */
void interrupt_walk_pass(struct interrupt_walk *walk, const struct stack_profile *profile,
                         const struct stack_frame *marker);

#define WALK_KEEPS_ALL UINT32_MAX

/** Takes a kernel frame. Returns how many of the frames before it may be the interrupt's own. */
uint32_t interrupt_walk_step(struct interrupt_walk *walk, uint8_t roles, uint8_t outer_roles);
