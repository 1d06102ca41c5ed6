// The body of POST /v1/fold, and its reply. docs/http.md describes the format.
#pragma once

#include "wire/request.h"

#define WIRE_FOLD_PATH "/v1/fold"

#define WIRE_NO_MODULE UINT32_MAX

enum wire_fold_kind {
    FOLD_ADDRESS, // A return address, unless it ends its stack's user or kernel half.
    FOLD_EXACT,   // Never a return address.
    FOLD_LABEL,   // `offset` is a number in the labels.
    FOLD_BAD,     // As is any higher kind.
};

struct wire_fold_frame {
    uint64_t offset;
    uint32_t module; // A number in the request's modules, which has not been checked.
    uint32_t kind;
};

/** Each stack takes the next `depth` frames, outermost first. */
struct wire_stack {
    uint64_t weight, depth;
};

struct wire_fold {
    struct wire_request request; // Its modules have no addresses.
    bool inlines, lines, keep_offsets;
    const uint8_t *is_kernel; // For each module.
    const char **labels;
    const struct wire_stack *stacks;
    const struct wire_fold_frame *frames;
    size_t label_count, stack_count, frame_count;
};

/** The fold borrows from the arena and from `body`, which must be aligned as by malloc(). */
MUST_USE enum status wire_fold_decode(struct bytes body, struct arena *arena, struct error *err,
                                      struct wire_fold *fold);

/** Named and merged stacks. A zeroed one is empty. */
struct wire_folded {
    VECTOR(const char *) labels; // Clean text.
    VECTOR(struct wire_stack) stacks;
    VECTOR(uint32_t) frames; // Numbers in the labels.
};

void wire_folded_deinit(struct wire_folded *folded);

/** Appends the stacks to a reply whose modules are complete. */
void wire_folded_add(struct buffer *out, const struct wire_folded *folded);
