#include "trace/gpu/memory.h"

#include "base/deadline.h"

#define PAGE_SHIFT 10
#define RESIDENT_PAGES 128

// Allocations are looked up in no order, so their pages are small and many.
#define ALLOCATION_PAGE_SHIFT 7
#define ALLOCATION_PAGES 8192

static const struct gpu_allocation unknown = {.created = GPU_NO_TIME, .destroyed = GPU_NO_TIME};

void gpu_memory_init(struct gpu_memory *memory)
{
    *memory = (struct gpu_memory){0};
    spill_init(&memory->allocations, sizeof(struct gpu_allocation), ALLOCATION_PAGE_SHIFT,
               ALLOCATION_PAGES);
    spill_init(&memory->changes, sizeof(struct gpu_gauge_change), PAGE_SHIFT, RESIDENT_PAGES);
    spill_init(&memory->evictions, sizeof(struct gpu_eviction), PAGE_SHIFT, RESIDENT_PAGES);
    VECTOR_PAD_TO(&memory->gauges, 1);
    gpu_cargo_init(&memory->cargo);
    gpu_fences_init(&memory->fences);
}

void gpu_memory_deinit(struct gpu_memory *memory)
{
    spill_deinit(&memory->allocations);
    spill_deinit(&memory->changes);
    spill_deinit(&memory->evictions);
    VECTOR_FREE(&memory->gauges);
    map_deinit(&memory->allocation_of_handle);
    map_deinit(&memory->allocation_of_view);
    map_deinit(&memory->segment_gauges);
    map_deinit(&memory->process_gauges);
    gpu_cargo_deinit(&memory->cargo);
    gpu_fences_deinit(&memory->fences);
}

enum status gpu_memory_check(const struct gpu_memory *memory, struct error *err)
{
    TRY(spill_check(&memory->allocations, err));
    TRY(spill_check(&memory->changes, err));
    TRY(spill_check(&memory->evictions, err));
    TRY(spill_check(&memory->fences.waits, err));
    TRY(spill_check(&memory->fences.signals, err));
    return gpu_cargo_check(&memory->cargo, err);
}

static uint32_t find_gauge(struct gpu_memory *memory, struct map *gauges, uint64_t key,
                           struct gpu_gauge fresh)
{
    uint32_t number = map_get_or_put(gauges, key, (uint32_t)memory->gauges.count);
    if (number == memory->gauges.count)
        VECTOR_PUSH(&memory->gauges, fresh);
    return number;
}

uint32_t gpu_segment_gauge(struct gpu_memory *memory, uint32_t adapter, uint32_t segment)
{
    if (adapter == 0 || segment == 0)
        return 0;
    struct gpu_gauge fresh = {.adapter = adapter, .segment = segment, .group = GPU_MEMORY_UNKNOWN};
    return find_gauge(memory, &memory->segment_gauges, map_pair(adapter, segment), fresh);
}

uint32_t gpu_process_gauge(struct gpu_memory *memory, uint32_t adapter, uint32_t process,
                           enum gpu_memory_group group)
{
    struct gpu_gauge fresh = {.adapter = adapter, .process = process, .group = group};
    uint64_t key = map_pair(adapter * (GPU_MEMORY_UNKNOWN + 1) + group, process);
    return find_gauge(memory, &memory->process_gauges, key, fresh);
}

static void set_gauge(struct gpu_memory *memory, int64_t time, uint32_t number, uint64_t bytes)
{
    struct gpu_gauge *gauge = &memory->gauges.items[number];
    gauge->bytes_before = gauge->bytes;
    gauge->bytes = bytes;
    gauge->changed = time;
    *(struct gpu_gauge_change *)spill_append(&memory->changes) =
        (struct gpu_gauge_change){time, bytes, number, gauge->is_reported};
}

void gpu_memory_report(struct gpu_memory *memory, int64_t time, uint32_t gauge, uint64_t bytes)
{
    if (gauge == 0)
        return;
    memory->gauges.items[gauge].is_reported = true;
    set_gauge(memory, time, gauge, bytes);
}

static void set_resident(struct gpu_memory *memory, int64_t time, struct gpu_allocation *allocation,
                         bool is_resident)
{
    if (allocation->is_resident == is_resident)
        return;
    allocation->is_resident = is_resident;
    uint32_t number = gpu_segment_gauge(memory, allocation->adapter, allocation->segment);
    const struct gpu_gauge *gauge = &memory->gauges.items[number];
    if (number != 0 && allocation->size > 0 && !gauge->is_reported)
        set_gauge(memory, time, number,
                  is_resident ? gauge->bytes + allocation->size : gauge->bytes - allocation->size);
}

static struct gpu_allocation *change(struct gpu_memory *memory, uint32_t number)
{
    return spill_change(&memory->allocations, number - 1);
}

static uint32_t find(struct gpu_memory *memory, struct map *handles, uint64_t handle)
{
    if (handle == 0)
        return 0;
    uint32_t number = map_get_or_put(handles, handle, (uint32_t)memory->allocations.count + 1);
    if (number > memory->allocations.count)
        *(struct gpu_allocation *)spill_append(&memory->allocations) = unknown;
    return number;
}

uint32_t gpu_allocation_of(struct gpu_memory *memory, uint64_t handle)
{
    return find(memory, &memory->allocation_of_handle, handle);
}

uint32_t gpu_allocation_of_view(struct gpu_memory *memory, uint64_t view)
{
    uint32_t known = map_get(&memory->allocation_of_view, view);
    if (known != 0 || view == 0)
        return known;
    uint32_t number = find(memory, &memory->allocation_of_view, view);
    change(memory, number)->same_as = number;
    return number;
}

struct gpu_allocation gpu_allocation(struct gpu_memory *memory, uint32_t number)
{
    if (number == 0)
        return unknown;
    const struct gpu_allocation *found = spill_read(&memory->allocations, number - 1);
    if (found->same_as != 0)
        found = spill_read(&memory->allocations, found->same_as - 1);
    return *found;
}

void gpu_memory_describe(struct gpu_memory *memory, enum life_event event, int64_t time,
                         uint64_t handle, struct gpu_allocation told)
{
    if (handle == 0)
        return;
    if (event == LIFE_BEGINS) {
        // The handle's last holder is gone, even if its end was lost.
        gpu_memory_release(memory, time, map_get(&memory->allocation_of_handle, handle));
        map_remove(&memory->allocation_of_handle, handle);
    }
    struct gpu_allocation *allocation = change(memory, gpu_allocation_of(memory, handle));
    bool stays = allocation->is_resident && event != LIFE_ENDS;
    if (event == LIFE_ENDS || allocation->size == 0) {
        set_resident(memory, time, allocation, false);
        allocation->size = allocation->size ?: told.size;
        allocation->adapter = allocation->adapter ?: told.adapter;
        allocation->process = allocation->process ?: told.process;
        allocation->preferred = told.preferred;
        set_resident(memory, time, allocation, stays);
    }
    if (event == LIFE_BEGINS)
        allocation->created = time;
    if (event == LIFE_ENDS) {
        allocation->destroyed = time;
        map_remove(&memory->allocation_of_handle, handle);
    }
    memory->has_allocation_events = true;
}

void gpu_memory_describe_view(struct gpu_memory *memory, enum life_event event, uint64_t view,
                              uint64_t handle)
{
    uint32_t number = gpu_allocation_of(memory, handle);
    uint32_t earlier = event == LIFE_BEGINS ? 0 : map_get(&memory->allocation_of_view, view);
    if (number == 0 || view == 0)
        return;
    if (earlier != 0 && change(memory, earlier)->same_as == earlier) {
        struct gpu_allocation *stand_in = change(memory, earlier);
        uint32_t segment = stand_in->segment;
        stand_in->same_as = number;
        struct gpu_allocation *allocation = change(memory, number);
        allocation->segment = allocation->segment ?: segment;
    }
    if (event == LIFE_ENDS)
        map_remove(&memory->allocation_of_view, view);
    else
        map_put(&memory->allocation_of_view, view, number);
}

void gpu_memory_place(struct gpu_memory *memory, int64_t time, uint32_t number, uint32_t adapter,
                      uint32_t segment)
{
    if (number == 0 || segment == 0)
        return;
    struct gpu_allocation *allocation = change(memory, number);
    if (allocation->is_resident && allocation->segment == segment)
        return;
    set_resident(memory, time, allocation, false);
    allocation->adapter = allocation->adapter ?: adapter;
    allocation->segment = segment;
    allocation->is_evicted = false;
    set_resident(memory, time, allocation, true);
}

void gpu_memory_release(struct gpu_memory *memory, int64_t time, uint32_t number)
{
    if (number != 0)
        set_resident(memory, time, change(memory, number), false);
}

void gpu_memory_evict(struct gpu_memory *memory, int64_t time, uint32_t number, uint32_t adapter,
                      uint32_t segment)
{
    if (number == 0)
        return;
    struct gpu_allocation *allocation = change(memory, number);
    uint32_t source =
        gpu_segment_gauge(memory, adapter ?: allocation->adapter, segment ?: allocation->segment);
    const struct gpu_gauge *gauge = &memory->gauges.items[source];
    // Windows may have reported the new total already.
    bool is_fresh = gauge->is_reported && time - gauge->changed < MILLISECOND;
    uint64_t use = MAX(gauge->bytes, is_fresh ? gauge->bytes_before : 0);
    struct gpu_eviction eviction = {time, use, number, source};
    set_resident(memory, time, allocation, false);
    allocation->segment = segment ?: allocation->segment;
    if (!allocation->is_evicted) {
        allocation->is_evicted = true;
        *(struct gpu_eviction *)spill_append(&memory->evictions) = eviction;
    } else if (source != 0) {
        // Several events tell of one eviction, and only some of them name its segment.
        struct gpu_eviction *last = spill_change(&memory->evictions, memory->evictions.count - 1);
        if (last->allocation == number && last->gauge == 0)
            *last = eviction;
    }
}

void gpu_memory_see_packet(struct gpu_memory *memory, uint32_t number,
                           const struct gpu_queue_packet *packet)
{
    gpu_cargo_see_packet(&memory->cargo, number, packet->dma_buffer);
    if (packet->type == GPU_QUEUE_PAGING)
        gpu_fences_see_paging(&memory->fences, packet->context);
}
