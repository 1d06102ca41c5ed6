// Reads little-endian fields from untrusted bytes. A read past the end yields zero, moves to the
// end and sets `overrun`, so a record needs one check and a loop that reads must finish.
#pragma once

#include "base/bytes.h"

struct cursor {
    const uint8_t *pos, *end;
    bool overrun;
};

static inline struct cursor cursor_over(struct bytes bytes)
{
    const uint8_t *start = bytes.data ? bytes.data : (const uint8_t *)"";
    return (struct cursor){start, start + bytes.size, false};
}

static inline size_t cursor_left(const struct cursor *c)
{
    return (size_t)(c->end - c->pos);
}

static inline void cursor_fail(struct cursor *c)
{
    c->pos = c->end;
    c->overrun = true;
}

/** Returns whether the bytes were there. */
static inline bool cursor_skip(struct cursor *c, uint64_t size)
{
    if (UNLIKELY(size > cursor_left(c))) {
        cursor_fail(c);
        return false;
    }
    c->pos += size;
    return true;
}

static inline struct bytes cursor_bytes(struct cursor *c, uint64_t size)
{
    const uint8_t *start = c->pos;
    return (struct bytes){start, cursor_skip(c, size) ? size : 0};
}

static inline struct bytes cursor_rest(struct cursor *c)
{
    return cursor_bytes(c, cursor_left(c));
}

static inline uint8_t cursor_u8(struct cursor *c)
{
    return cursor_skip(c, 1) ? c->pos[-1] : 0;
}

static inline uint16_t cursor_u16(struct cursor *c)
{
    return cursor_skip(c, 2) ? load_u16(c->pos - 2) : 0;
}

static inline uint32_t cursor_u32(struct cursor *c)
{
    return cursor_skip(c, 4) ? load_u32(c->pos - 4) : 0;
}

static inline uint64_t cursor_u64(struct cursor *c)
{
    return cursor_skip(c, 8) ? load_u64(c->pos - 8) : 0;
}

/** A pointer-sized field of a 32-bit (`size` 4) or 64-bit program. */
static inline uint64_t cursor_pointer(struct cursor *c, unsigned size)
{
    return size == 4 ? cursor_u32(c) : cursor_u64(c);
}

/** A NUL-ended string. The result leaves the NUL out, but unless it overran one follows it. */
static inline struct bytes cursor_string(struct cursor *c)
{
    const uint8_t *nul = memchr(c->pos, 0, cursor_left(c));
    if (!nul) {
        cursor_fail(c);
        return (struct bytes){c->pos, 0};
    }
    struct bytes text = {c->pos, (size_t)(nul - c->pos)};
    c->pos = nul + 1;
    return text;
}

/** A NUL-ended UTF-16 string, without the NUL. */
static inline struct bytes cursor_utf16(struct cursor *c)
{
    const uint8_t *start = c->pos;
    while (cursor_u16(c) != 0) {
    }
    return (struct bytes){start, c->overrun ? 0 : (size_t)(c->pos - start) - 2};
}
