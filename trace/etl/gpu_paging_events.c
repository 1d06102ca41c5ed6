// The operations that the graphics kernel writes into paging buffers.
#include "trace/etl/dxg_kernel.h"

#define BYTES_PER_PAGE 4096

/** Each is the layout of what follows the fields that all operations share. */
enum layout {
    TRANSFER,
    VIRTUAL_TRANSFER,
    FILL,
    VIRTUAL_FILL,
    MAP,
    UNMAP,
    DISCARD,
    PAGE_TABLE,
};

/** DXGK_MEMORY_TRANSFER_DIRECTION. */
enum direction {
    LOCAL_TO_SYSTEM,
    SYSTEM_TO_LOCAL,
};

static struct gpu_operation read_transfer(struct cursor *c, bool is_virtual)
{
    cursor_skip(c, is_virtual ? 8 : 4); // Where in the allocation it starts.
    uint64_t bytes = cursor_u64(c);
    uint32_t source = cursor_u32(c);
    cursor_skip(c, is_virtual ? 0 : 8);
    uint32_t target = cursor_u32(c);
    bool leaves = target == 0, arrives = source == 0;
    if (is_virtual) {
        cursor_skip(c, 24); // Addresses.
        uint32_t direction = cursor_u32(c);
        leaves = direction == LOCAL_TO_SYSTEM;
        arrives = direction == SYSTEM_TO_LOCAL;
    }
    if (leaves)
        return (struct gpu_operation){bytes, .segment = source, .kind = GPU_PAGE_OUT};
    return (struct gpu_operation){bytes, .segment = target,
                                  .kind = arrives ? GPU_PAGE_IN : GPU_PAGE_MOVE};
}

static struct gpu_operation read_operation(struct cursor *c, enum layout layout)
{
    struct gpu_operation operation = {.kind = GPU_PAGE_TABLE};
    if (layout == TRANSFER || layout == VIRTUAL_TRANSFER) {
        operation = read_transfer(c, layout == VIRTUAL_TRANSFER);
    } else if (layout == FILL || layout == VIRTUAL_FILL) {
        operation.kind = GPU_PAGE_FILL;
        cursor_skip(c, layout == VIRTUAL_FILL ? 8 : 0);
        operation.bytes = cursor_u64(c);
        cursor_skip(c, 4); // The pattern.
        operation.segment = cursor_u32(c);
    } else if (layout == MAP || layout == UNMAP) {
        operation.kind = layout == MAP ? GPU_PAGE_MAP : GPU_PAGE_UNMAP;
        operation.segment = cursor_u32(c);
        cursor_skip(c, 8);
        operation.bytes = cursor_u64(c) * BYTES_PER_PAGE;
    } else if (layout == DISCARD) {
        operation.kind = GPU_PAGE_DISCARD;
        cursor_skip(c, 4); // Flags.
        operation.segment = cursor_u32(c);
    }
    return operation;
}

static bool decode_operation(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct gpu_memory *memory = &decoder->trace->gpu_memory;
    struct cursor c = etl_payload(event);
    uint64_t adapter_handle = cursor_pointer(&c, event->pointer_size);
    uint64_t buffer = cursor_pointer(&c, event->pointer_size);
    bool goes_on = cursor_u32(&c);
    uint64_t handle = cursor_pointer(&c, event->pointer_size);
    struct gpu_operation operation = read_operation(&c, etl_kind_of(event)->variant);
    if (c.overrun)
        return false;
    // An operation that overflows its buffer is logged again with the next, and counts there.
    if (goes_on)
        operation.bytes = 0;
    // Page tables are also updated for allocations that are gone.
    if (operation.kind != GPU_PAGE_TABLE)
        operation.allocation = gpu_allocation_of(memory, handle);
    gpu_cargo_add_operation(&memory->cargo, buffer, operation);

    uint32_t adapter = gpu_adapter_of(&decoder->trace->gpu_devices, adapter_handle);
    if (operation.kind == GPU_PAGE_OUT)
        gpu_memory_evict(memory, event->time, operation.allocation, adapter, operation.segment);
    else if (operation.kind == GPU_PAGE_UNMAP || operation.kind == GPU_PAGE_DISCARD)
        gpu_memory_release(memory, event->time, operation.allocation);
    else
        gpu_memory_place(memory, event->time, operation.allocation, adapter, operation.segment);
    return true;
}

static bool decode_commit(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct gpu_memory *memory = &decoder->trace->gpu_memory;
    struct cursor c = etl_payload(event);
    uint64_t adapter = cursor_pointer(&c, event->pointer_size);
    uint64_t handle = cursor_pointer(&c, event->pointer_size);
    uint32_t segment = cursor_u32(&c);
    if (c.overrun)
        return false;
    uint32_t number = gpu_allocation_of(memory, handle);
    if (etl_kind_of(event)->variant == UNMAP)
        gpu_memory_release(memory, event->time, number);
    else
        gpu_memory_place(memory, event->time, number,
                         gpu_adapter_of(&decoder->trace->gpu_devices, adapter), segment);
    return true;
}

static const struct etl_kind kinds[] = {
    {&etl_dxg_kernel, 53, 0, 0, decode_operation, DATA_GPU_MEMORY, .variant = TRANSFER},
    {&etl_dxg_kernel, 54, 0, 0, decode_operation, DATA_GPU_MEMORY, .variant = FILL},
    {&etl_dxg_kernel, 55, 0, 0, decode_operation, DATA_GPU_MEMORY, .variant = DISCARD},
    {&etl_dxg_kernel, 58, 0, 0, decode_operation, DATA_GPU_MEMORY, .variant = MAP},
    {&etl_dxg_kernel, 59, 0, 0, decode_operation, DATA_GPU_MEMORY, .variant = UNMAP},
    {&etl_dxg_kernel, 60, 0, 0, decode_operation, DATA_GPU_MEMORY, .variant = TRANSFER},
    {&etl_dxg_kernel, 306, 0, 1, decode_operation, DATA_GPU_MEMORY, .variant = VIRTUAL_TRANSFER},
    {&etl_dxg_kernel, 307, 0, 1, decode_operation, DATA_GPU_MEMORY, .variant = VIRTUAL_FILL},
    {&etl_dxg_kernel, 309, 0, 1, decode_operation, DATA_GPU_MEMORY, .variant = PAGE_TABLE},
    {&etl_dxg_kernel, 313, 0, 0, decode_commit, DATA_GPU_MEMORY, .variant = MAP},
    {&etl_dxg_kernel, 314, 0, 0, decode_commit, DATA_GPU_MEMORY, .variant = UNMAP},
    {&etl_dxg_kernel, 510, 0, 0, decode_operation, DATA_GPU_MEMORY, .variant = MAP},
};

ETL_FAMILY(etl_gpu_paging_events, kinds);
