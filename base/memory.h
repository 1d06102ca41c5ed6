// Heap memory. These calls never return NULL: with overcommit an allocation fails only under a
// limit that we set on a worker, whose parent reads MEMORY_EXIT_STATUS as "over the limit".
// So check a count that comes from input against the bytes left before allocating for it.
#pragma once

#include "base/macros.h"

#include <stdlib.h>

#define MEMORY_EXIT_STATUS 71
#define MEMORY_HUGE_BLOCK_SIZE (4 * MIB)

#define RETURNS_NONNULL __attribute__((returns_nonnull, warn_unused_result))

/** Says so on standard error and ends the process with MEMORY_EXIT_STATUS. */
_Noreturn void memory_exhausted(void);

/** Called for each new block of MEMORY_HUGE_BLOCK_SIZE or more. */
void memory_prepare_huge_block(void *block, size_t size);

/**
 * Serves the next allocations from huge pages. A short command that fills many small tables
 * otherwise spends a third of its time in page faults. It changes the whole process's allocator.
 */
void memory_prefer_huge_pages(void);

/** Zeroed room for `count` items. Release with free(). */
RETURNS_NONNULL void *memory_zeroed(size_t count, size_t item_size);

/** Grows or shrinks `block`, which may be NULL. New bytes are not initialised. */
RETURNS_NONNULL void *memory_resize(void *block, size_t count, size_t item_size);

/** The one call that may return NULL, leaving `block` as it was. For libsymd's big blocks. */
MUST_USE void *memory_try_resize(void *block, size_t count, size_t item_size);

RETURNS_NONNULL char *memory_copy_text(const char *text);
RETURNS_NONNULL PRINTF_LIKE(1, 2) char *memory_printf(const char *format, ...);

#define NEW(type) ((type *)memory_zeroed(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)memory_zeroed((count), sizeof(type)))

static inline void memory_release(void *pointer_variable)
{
    free(*(void **)pointer_variable);
}

/** Marks a pointer variable whose block is freed at the end of its scope. */
#define AUTO_FREE SCOPED(memory_release)
