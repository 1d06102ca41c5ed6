// The frames in square brackets, which say something about a stack.
#pragma once

#include "stacks/profile.h"

enum stack_marker {
    MARKER_DPC,
    MARKER_ISR,
    MARKER_TRUNCATED,
    MARKER_NO_STACK,
    MARKER_NO_USER_HALF,
    MARKER_NO_KERNEL_HALF,
    MARKER_COUNT,
};

uint32_t stack_marker_frame(struct stack_profile *profile, enum stack_marker marker);

/** The marker that is spelled so, or MARKER_COUNT. */
enum stack_marker stack_marker_find(struct bytes label);
