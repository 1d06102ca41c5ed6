// The graphics kernel's allocations, segments and residency, and what packets refer to.
#include "trace/etl/dxg_kernel.h"

#define FIRST_PREFERENCE 0x1f // Of DXGK_SEGMENTPREFERENCE.
#define APERTURE_FLAGS 0x3    // Of DXGK_SEGMENTFLAGS.

static uint32_t adapter_of(struct etl_decoder *decoder, uint64_t handle)
{
    return gpu_adapter_of(&decoder->trace->gpu_devices, handle);
}

static uint32_t process_of(struct etl_decoder *decoder, int64_t time, uint32_t pid)
{
    return pid ? tasks_owner(&decoder->trace->tasks, LIFE_GOES_ON, time, pid) : UNKNOWN_PROCESS;
}

static bool decode_allocation(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint32_t pid = (uint32_t)cursor_pointer(&c, event->pointer_size);
    cursor_skip(&c, event->pointer_size); // The device.
    uint64_t adapter = cursor_pointer(&c, event->pointer_size);
    cursor_skip(&c, 4); // Flags.
    struct gpu_allocation told = {.size = cursor_u64(&c)};
    cursor_skip(&c, 12); // Its alignment, and the segments that it may be in.
    told.preferred = cursor_u32(&c) & FIRST_PREFERENCE;
    cursor_skip(&c, 12); // Its bank, eviction segments and priority.
    uint64_t handle = cursor_pointer(&c, event->pointer_size);
    if (c.overrun)
        return false;
    told.process = process_of(decoder, event->time, pid);
    told.adapter = adapter_of(decoder, adapter);
    struct gpu_memory *memory = &decoder->trace->gpu_memory;
    memory->has_rundown |= etl_kind_of(event)->is_rundown;
    gpu_memory_describe(memory, etl_kind_of(event)->variant, event->time, handle, told);
    return true;
}

static bool decode_view(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    cursor_skip(&c, 3ULL * event->pointer_size); // The pid, device and adapter.
    uint64_t view = cursor_pointer(&c, event->pointer_size);
    uint64_t handle = cursor_pointer(&c, event->pointer_size);
    if (c.overrun)
        return false;
    gpu_memory_describe_view(&decoder->trace->gpu_memory, etl_kind_of(event)->variant, view,
                             handle);
    return true;
}

static bool decode_references(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct gpu_memory *memory = &decoder->trace->gpu_memory;
    struct cursor c = etl_payload(event);
    cursor_skip(&c, event->pointer_size); // The context.
    uint64_t buffer = cursor_pointer(&c, event->pointer_size);
    uint64_t count = cursor_u32(&c);
    struct cursor views = cursor_over(cursor_bytes(&c, count * event->pointer_size));
    struct cursor writes = cursor_over(cursor_bytes(&c, count * 4));
    if (c.overrun)
        return false;
    uint32_t kept = 0;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t view = cursor_pointer(&views, event->pointer_size);
        struct gpu_reference reference = {gpu_allocation_of_view(memory, view),
                                          cursor_u32(&writes) != 0};
        if (reference.allocation != 0) {
            *(struct gpu_reference *)spill_append(&memory->cargo.references) = reference;
            kept++;
        }
    }
    gpu_cargo_claim_references(&memory->cargo, buffer, kept);
    return true;
}

enum placement {
    PLACED_BY_HANDLE,
    PLACED_BY_VIEW,
};

static bool decode_placement(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct gpu_memory *memory = &decoder->trace->gpu_memory;
    struct cursor c = etl_payload(event);
    uint64_t handle = cursor_pointer(&c, event->pointer_size);
    // Version 2 of a page-in names no segment, and leaves that to the paging operations.
    uint32_t segment = event->version < 2 ? cursor_u32(&c) : 0;
    if (c.overrun || segment == 0)
        return !c.overrun;
    uint32_t number = etl_kind_of(event)->variant == PLACED_BY_VIEW
                          ? gpu_allocation_of_view(memory, handle)
                          : gpu_allocation_of(memory, handle);
    gpu_memory_place(memory, event->time, number, 0, segment);
    return true;
}

static bool decode_committed(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct gpu_memory *memory = &decoder->trace->gpu_memory;
    struct cursor c = etl_payload(event);
    cursor_skip(&c, 2ULL * event->pointer_size); // The pid and device.
    uint64_t view = cursor_pointer(&c, event->pointer_size);
    cursor_skip(&c, 16); // Two flags and the size.
    uint32_t segment = cursor_u32(&c);
    if (c.overrun)
        return false;
    gpu_memory_place(memory, event->time, gpu_allocation_of_view(memory, view), 0, segment);
    return true;
}

static bool decode_eviction(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct gpu_memory *memory = &decoder->trace->gpu_memory;
    struct cursor c = etl_payload(event);
    uint64_t handle = cursor_pointer(&c, event->pointer_size);
    gpu_memory_evict(memory, event->time, gpu_allocation_of(memory, handle), 0, 0);
    return !c.overrun;
}

static bool decode_segment(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct gpu_memory *memory = &decoder->trace->gpu_memory;
    struct cursor c = etl_payload(event);
    uint32_t segment = cursor_u32(&c);
    uint64_t adapter = cursor_pointer(&c, event->pointer_size);
    cursor_skip(&c, 16); // Its addresses.
    uint64_t size = cursor_u64(&c);
    cursor_skip(&c, 4); // Banks.
    uint32_t flags = cursor_u32(&c);
    uint64_t commit_limit = cursor_u64(&c);
    cursor_skip(&c, event->pointer_size);
    unsigned group = flags & APERTURE_FLAGS ? GPU_MEMORY_NON_LOCAL : GPU_MEMORY_LOCAL;
    if (event->version > 0)
        group = cursor_u8(&c);
    if (c.overrun)
        return false;
    uint32_t gauge = gpu_segment_gauge(memory, adapter_of(decoder, adapter), segment);
    if (gauge != 0) {
        memory->gauges.items[gauge].size = commit_limit ? MIN(size, commit_limit) : size;
        memory->gauges.items[gauge].group = MIN(group, GPU_MEMORY_UNKNOWN);
    }
    return true;
}

static bool decode_segment_use(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct gpu_memory *memory = &decoder->trace->gpu_memory;
    struct cursor c = etl_payload(event);
    uint64_t adapter = cursor_pointer(&c, event->pointer_size);
    uint32_t segment = cursor_u32(&c);
    uint64_t bytes = cursor_u64(&c);
    if (c.overrun)
        return false;
    uint32_t gauge = gpu_segment_gauge(memory, adapter_of(decoder, adapter), segment);
    gpu_memory_report(memory, event->time, gauge, bytes);
    return true;
}

static bool decode_process_use(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct gpu_memory *memory = &decoder->trace->gpu_memory;
    struct cursor c = etl_payload(event);
    uint64_t bytes = cursor_u64(&c), bytes_before = cursor_u64(&c);
    uint64_t adapter = cursor_pointer(&c, event->pointer_size);
    uint32_t pid = cursor_u32(&c);
    uint16_t link = cursor_u16(&c);
    unsigned group = cursor_u8(&c);
    // Each of several linked GPUs has totals of its own, and the first stands for the adapter.
    if (c.overrun || link != 0 || adapter == 0)
        return !c.overrun;
    uint32_t gauge =
        gpu_process_gauge(memory, adapter_of(decoder, adapter),
                          process_of(decoder, event->time, pid), MIN(group, GPU_MEMORY_UNKNOWN));
    if (!memory->gauges.items[gauge].is_reported)
        memory->gauges.items[gauge].first_bytes = bytes_before;
    gpu_memory_report(memory, event->time, gauge, bytes);
    return true;
}

static const struct etl_kind kinds[] = {
    {&etl_dxg_kernel, 33, 1, 4, decode_allocation, DATA_GPU_MEMORY, .skipped_version = 2,
     .variant = LIFE_BEGINS},
    {&etl_dxg_kernel, 34, 1, 4, decode_allocation, DATA_GPU_MEMORY, .skipped_version = 2,
     .variant = LIFE_ENDS},
    {&etl_dxg_kernel, 35, 1, 4, decode_allocation, DATA_GPU_MEMORY, .skipped_version = 2,
     .variant = LIFE_GOES_ON, .is_rundown = true},
    {&etl_dxg_kernel, 36, 1, 2, decode_view, DATA_GPU_MEMORY, .variant = LIFE_BEGINS},
    {&etl_dxg_kernel, 37, 1, 2, decode_view, DATA_GPU_MEMORY, .variant = LIFE_ENDS},
    {&etl_dxg_kernel, 38, 1, 2, decode_view, DATA_GPU_MEMORY, .variant = LIFE_GOES_ON,
     .is_rundown = true},
    {&etl_dxg_kernel, 43, 0, 0, decode_references, .data = DATA_GPU_MEMORY},
    {&etl_dxg_kernel, 73, 0, 2, decode_placement, DATA_GPU_MEMORY, .variant = PLACED_BY_VIEW},
    {&etl_dxg_kernel, 74, 0, 0, decode_eviction, .data = DATA_GPU_MEMORY},
    {&etl_dxg_kernel, 78, 0, 1, decode_segment, DATA_GPU_MEMORY, .is_rundown = true},
    {&etl_dxg_kernel, 80, 0, 0, decode_committed, DATA_GPU_MEMORY, .is_rundown = true},
    {&etl_dxg_kernel, 227, 0, 0, decode_placement, DATA_GPU_MEMORY, .variant = PLACED_BY_HANDLE,
     .is_rundown = true},
    {&etl_dxg_kernel, 274, 0, 0, decode_segment_use, .data = DATA_GPU_MEMORY},
    {&etl_dxg_kernel, 367, 0, 0, decode_process_use, .data = DATA_GPU_MEMORY},
};

ETL_FAMILY(etl_gpu_memory_events, kinds);
