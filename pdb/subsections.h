// The parts of a compiland's line information.
#pragma once

#include "base/cursor.h"

enum subsection_kind {
    DEBUG_S_LINES = 0xf2,
    DEBUG_S_FILECHKSMS = 0xf4,
    DEBUG_S_INLINEELINES = 0xf6,
    DEBUG_S_CROSSSCOPEIMPORTS = 0xf7,
    DEBUG_S_CROSSSCOPEEXPORTS = 0xf8,
};

/** Takes the next subsection from `c`, and returns its kind. */
static inline uint32_t subsection_next(struct cursor *c, struct cursor *body)
{
    uint32_t kind = cursor_u32(c);
    uint32_t size = cursor_u32(c);
    *body = cursor_over(cursor_bytes(c, size));
    cursor_skip(c, MIN(-size & 3, cursor_left(c)));
    return kind;
}
