#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>

#define BLOCK_SIZE (64 * KIB)

struct arena_block {
    struct arena_block *older;
    alignas(max_align_t) uint8_t data[];
};

void arena_deinit(struct arena *arena)
{
    while (arena->newest) {
        struct arena_block *older = arena->newest->older;
        free(arena->newest);
        arena->newest = older;
    }
    *arena = (struct arena){0};
}

static uint8_t *add_block(struct arena *arena, size_t size)
{
    struct arena_block *block = memory_zeroed(1, sizeof(*block) + size);
    block->older = arena->newest;
    arena->newest = block;
    return block->data;
}

static void *take(struct arena *arena, size_t size, size_t alignment)
{
    if (size > BLOCK_SIZE / 4)
        return add_block(arena, size);
    size_t padding = -(uintptr_t)arena->free & (alignment - 1);
    if (!arena->free || padding + size > arena->free_size) {
        arena->free = add_block(arena, BLOCK_SIZE);
        arena->free_size = BLOCK_SIZE;
        padding = 0;
    }
    uint8_t *start = arena->free + padding;
    arena->free = start + size;
    arena->free_size -= padding + size;
    return start;
}

void *arena_zeroed(struct arena *arena, size_t count, size_t item_size)
{
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size) || size > PTRDIFF_MAX)
        memory_exhausted();
    return take(arena, size, alignof(max_align_t));
}

char *arena_text(struct arena *arena, struct bytes text)
{
    char *copy = take(arena, text.size + 1, 1);
    if (text.size > 0)
        memcpy(copy, text.data, text.size);
    return copy;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);

    char *text = take(arena, size, 1);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}
