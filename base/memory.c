#include "base/memory.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE_SIZE_MASK ((uintptr_t)4095)
#define HUGE_BLOCK_SIZE (4 * MIB)
#define HUGE_HEAP_SIZE (256 * MIB)

void memory_exhausted(void)
{
    fputs("symd: out of memory\n", stderr);
    _exit(MEMORY_EXIT_STATUS);
}

// Filling a big table is mostly page faults, and a huge page takes one in place of 512.
static void *checked(void *block, size_t size)
{
    if (!block)
        memory_exhausted();
    if (size >= HUGE_BLOCK_SIZE) {
        size_t lead = (uintptr_t)block & PAGE_SIZE_MASK;
        madvise((char *)block - lead, size + lead, MADV_HUGEPAGE);
    }
    return block;
}

void memory_prefer_huge_pages(void)
{
    // One heap for all threads, grown at once by more than they will want, and never given back.
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_TOP_PAD, HUGE_HEAP_SIZE);
    mallopt(M_TRIM_THRESHOLD, 2 * HUGE_HEAP_SIZE);
    mallopt(M_MMAP_THRESHOLD, 2 * HUGE_BLOCK_SIZE);
    free(checked(malloc(HUGE_BLOCK_SIZE), HUGE_HEAP_SIZE));
}

void *memory_zeroed(size_t count, size_t item_size)
{
    return checked(calloc(MAX(count, 1), item_size), count * item_size);
}

void *memory_resize(void *block, size_t count, size_t item_size)
{
    return checked(reallocarray(block, MAX(count, 1), item_size), count * item_size);
}

char *memory_copy_text(const char *text)
{
    return checked(strdup(text), 0);
}

char *memory_printf(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text, 0);
}
