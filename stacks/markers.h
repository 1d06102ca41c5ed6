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

bool stack_marker_is(const struct stack_profile *profile, const struct stack_frame *frame,
                     enum stack_marker marker);

/** Whether it is one of those, or an analysis's own, such as "[wait: UserRequest]". */
bool stack_label_is_marker(struct bytes label);

/** The frame for text that is no address: one of the markers, or else text that stays as it is. */
uint32_t stack_label_frame(struct stack_profile *profile, struct bytes label);
