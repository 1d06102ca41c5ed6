// Ties each wait for a paging fence to the signal that ends it. A paging fence is one that is
// signalled by a context that has queued paging packets. Feed the events in time order.
#pragma once

#include "base/map.h"
#include "base/spill.h"

struct gpu_fence_use {
    uint64_t value;
    uint32_t packet;  // A queue packet.
    uint32_t earlier; // One more than the row of the fence's previous signal, or open wait.
    uint32_t signal;  // Of a wait: the queue packet that ends it; 0 unless that follows paging.
};

struct gpu_fences {
    struct spill waits, signals; // Of gpu_fence_use.
    struct map last_open_wait, last_signal;
    struct map paging_contexts;
};

void gpu_fences_init(struct gpu_fences *fences);
void gpu_fences_deinit(struct gpu_fences *fences);

void gpu_fences_see_paging(struct gpu_fences *fences, uint32_t context);
void gpu_fences_see_wait(struct gpu_fences *fences, uint32_t packet, uint64_t fence,
                         uint64_t value);
void gpu_fences_see_signal(struct gpu_fences *fences, uint32_t context, uint32_t packet,
                           uint64_t fence, uint64_t value);
