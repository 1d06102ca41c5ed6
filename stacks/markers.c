#include "stacks/markers.h"

// Those that are not about the kernel half go with the user frames when a DPC's stack is folded.
static const struct {
    const char *text;
    enum stack_frame_kind kind;
    bool is_kernel;
} markers[MARKER_COUNT] = {
    [MARKER_DPC] = {"[dpc]", FRAME_INTERRUPT, true},
    [MARKER_ISR] = {"[isr]", FRAME_INTERRUPT, true},
    [MARKER_TRUNCATED] = {"[truncated]", FRAME_MARKER, false},
    [MARKER_NO_STACK] = {"[no stack]", FRAME_MARKER, true},
    [MARKER_NO_USER_HALF] = {"[no user stack]", FRAME_MARKER, false},
    [MARKER_NO_KERNEL_HALF] = {"[no kernel stack]", FRAME_MARKER, true},
};

uint32_t stack_marker_frame(struct stack_profile *profile, enum stack_marker marker)
{
    struct stack_frame frame = {
        .kind = markers[marker].kind,
        .text = stack_profile_text(profile, bytes_of(markers[marker].text)),
        .is_kernel = markers[marker].is_kernel,
    };
    return stack_profile_frame(profile, frame);
}

bool stack_marker_is(const struct stack_profile *profile, const struct stack_frame *frame,
                     enum stack_marker marker)
{
    return frame->kind == markers[marker].kind &&
           bytes_equal(pool_bytes(&profile->text, frame->text), bytes_of(markers[marker].text));
}

bool stack_label_is_marker(struct bytes label)
{
    for (enum stack_marker marker = 0; marker < MARKER_COUNT; marker++) {
        if (bytes_equal(label, bytes_of(markers[marker].text)))
            return true;
    }
    // Other tools write "[libc.so.6]" for code that has no name.
    return label.size > 0 && label.data[0] == '[' && label.data[label.size - 1] == ']' &&
           memchr(label.data, ' ', label.size);
}

uint32_t stack_label_frame(struct stack_profile *profile, struct bytes label)
{
    for (enum stack_marker marker = 0; marker < MARKER_COUNT; marker++) {
        if (bytes_equal(label, bytes_of(markers[marker].text)))
            return stack_marker_frame(profile, marker);
    }
    // Counted as the kernel's, it is kept under an interrupt.
    struct stack_frame frame = {
        .kind = FRAME_MARKER, .text = stack_profile_text(profile, label), .is_kernel = true};
    return stack_profile_frame(profile, frame);
}
