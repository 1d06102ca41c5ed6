#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void *prepared(void *block, size_t size)
{
    if (block && size >= MEMORY_HUGE_BLOCK_SIZE)
        memory_prepare_huge_block(block, size);
    return block;
}

static void *checked(void *block)
{
    if (!block)
        memory_exhausted();
    return block;
}

void *memory_zeroed(size_t count, size_t item_size)
{
    return checked(prepared(calloc(MAX(count, 1), item_size), count * item_size));
}

void *memory_try_resize(void *block, size_t count, size_t item_size)
{
    return prepared(reallocarray(block, MAX(count, 1), item_size), count * item_size);
}

void *memory_resize(void *block, size_t count, size_t item_size)
{
    return checked(memory_try_resize(block, count, item_size));
}

char *memory_copy_text(const char *text)
{
    return checked(strdup(text));
}

char *memory_printf(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}
