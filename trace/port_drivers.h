// A port driver, such as storport.sys, owns the DPCs and ISRs of the drivers that plug into it.
#pragma once

#include "stacks/profile.h"

/** A zeroed one is ready. */
struct port_drivers {
    VECTOR(uint8_t) class_of_module;
    VECTOR(const struct stack_frame *) frames;
};

void port_drivers_deinit(struct port_drivers *ports);

/**
 * The module that a port driver's routine had called when a sample was taken inside it, or 0 if
 * the stack does not show one. Both are stacks of addresses in `profile`.
 */
uint32_t port_drivers_behind(struct port_drivers *ports, const struct stack_profile *profile,
                             uint32_t routine, uint32_t sample);
