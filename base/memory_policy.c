// What the symd program does to its own process. libsymd, a guest in another's, links
// client/guest.c in place of this file.
#include "base/memory.h"

#include <malloc.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE_SIZE_MASK ((uintptr_t)4095)
#define HUGE_HEAP_SIZE (256 * MIB)

void memory_exhausted(void)
{
    fputs("symd: out of memory\n", stderr);
    _exit(MEMORY_EXIT_STATUS);
}

// Filling a big table is mostly page faults, and a huge page takes one in place of 512.
void memory_prepare_huge_block(void *block, size_t size)
{
    size_t lead = (uintptr_t)block & PAGE_SIZE_MASK;
    madvise((char *)block - lead, size + lead, MADV_HUGEPAGE);
}

void memory_prefer_huge_pages(void)
{
    // One heap for all threads, grown at once by more than they will want, and never given back.
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_TOP_PAD, HUGE_HEAP_SIZE);
    mallopt(M_TRIM_THRESHOLD, 2 * HUGE_HEAP_SIZE);
    mallopt(M_MMAP_THRESHOLD, 2 * MEMORY_HUGE_BLOCK_SIZE);
    AUTO_FREE void *block = memory_resize(NULL, MEMORY_HUGE_BLOCK_SIZE, 1);
    memory_prepare_huge_block(block, HUGE_HEAP_SIZE);
}
