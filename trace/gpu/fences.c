#include "trace/gpu/fences.h"

#define PAGE_SHIFT 10
#define RESIDENT_PAGES 128

// Of one fence. Past these, a wait stays untied.
#define MOST_QUEUED_SIGNALS 1024
#define MOST_OPEN_WAITS 64

void gpu_fences_init(struct gpu_fences *fences)
{
    *fences = (struct gpu_fences){0};
    spill_init(&fences->waits, sizeof(struct gpu_fence_use), PAGE_SHIFT, RESIDENT_PAGES);
    spill_init(&fences->signals, sizeof(struct gpu_fence_use), PAGE_SHIFT, RESIDENT_PAGES);
}

void gpu_fences_deinit(struct gpu_fences *fences)
{
    spill_deinit(&fences->waits);
    spill_deinit(&fences->signals);
    map_deinit(&fences->last_open_wait);
    map_deinit(&fences->last_signal);
    map_deinit(&fences->paging_contexts);
}

void gpu_fences_see_paging(struct gpu_fences *fences, uint32_t context)
{
    map_put(&fences->paging_contexts, context, true);
}

static void push(struct spill *uses, struct map *heads, uint64_t fence, struct gpu_fence_use use)
{
    use.earlier = map_get(heads, fence);
    *(struct gpu_fence_use *)spill_append(uses) = use;
    map_put(heads, fence, (uint32_t)uses->count);
}

static uint32_t first_signal_to_reach(struct gpu_fences *fences, uint64_t fence, uint64_t value)
{
    uint32_t packet = 0, number = map_get(&fences->last_signal, fence);
    for (int steps = 0; number != 0; steps++) {
        const struct gpu_fence_use *signal = spill_read(&fences->signals, number - 1);
        if (signal->value < value)
            break;
        if (steps == MOST_QUEUED_SIGNALS)
            return 0;
        packet = signal->packet;
        number = signal->earlier;
    }
    return packet;
}

void gpu_fences_see_wait(struct gpu_fences *fences, uint32_t packet, uint64_t fence, uint64_t value)
{
    struct gpu_fence_use wait = {
        .value = value, .packet = packet, .signal = first_signal_to_reach(fences, fence, value)};
    if (wait.signal != 0)
        *(struct gpu_fence_use *)spill_append(&fences->waits) = wait;
    else
        push(&fences->waits, &fences->last_open_wait, fence, wait);
}

void gpu_fences_see_signal(struct gpu_fences *fences, uint32_t context, uint32_t packet,
                           uint64_t fence, uint64_t value)
{
    uint32_t number = map_get(&fences->last_open_wait, fence);
    map_remove(&fences->last_open_wait, fence);
    bool follows_paging = map_get(&fences->paging_contexts, context);
    if (follows_paging)
        push(&fences->signals, &fences->last_signal, fence,
             (struct gpu_fence_use){.value = value, .packet = packet});
    else
        map_remove(&fences->last_signal, fence); // The handle has another use now.
    for (int steps = 0; follows_paging && number != 0 && steps < MOST_OPEN_WAITS; steps++) {
        struct gpu_fence_use *wait = spill_change(&fences->waits, number - 1);
        uint32_t next = wait->earlier;
        if (wait->value <= value) {
            wait->signal = packet;
        } else {
            wait->earlier = map_get(&fences->last_open_wait, fence);
            map_put(&fences->last_open_wait, fence, number);
        }
        number = next;
    }
}
