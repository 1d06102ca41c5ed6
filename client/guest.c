// Takes the place of base/memory_policy.c in libsymd, since the process is not ours.
#include "base/memory.h"

// Only small allocations end here. Those that grow with a batch fail with SYMD_OVER_LIMIT.
void memory_exhausted(void)
{
    abort();
}

// Advice would stay on the host's heap after the block was freed.
void memory_prepare_huge_block(void *block, size_t size)
{
    (void)block, (void)size;
}
