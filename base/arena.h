// Memory for many small things that die together. A zeroed arena is empty. Not thread-safe.
#pragma once

#include "base/bytes.h"
#include "base/memory.h"

struct arena {
    struct arena_block *newest;
    uint8_t *free;
    size_t free_size;
};

void arena_deinit(struct arena *arena);

/** Zeroed room for `count` items, aligned for any type. It never moves. */
RETURNS_NONNULL void *arena_zeroed(struct arena *arena, size_t count, size_t item_size);

/** A NUL-ended copy. */
RETURNS_NONNULL char *arena_text(struct arena *arena, struct bytes text);
RETURNS_NONNULL PRINTF_LIKE(2, 3) char *arena_printf(struct arena *arena, const char *format, ...);

#define ARENA_ARRAY(arena, type, count) ((type *)arena_zeroed((arena), (count), sizeof(type)))
