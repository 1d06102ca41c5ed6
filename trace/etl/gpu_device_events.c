// The graphics kernel's adapters, nodes, devices, contexts and hardware-scheduled queues.
#include "base/text.h"
#include "trace/etl/dxg_kernel.h"

const struct etl_provider etl_dxg_kernel = {
    "DxgKrnl",
    {0x802ec45a, 0x1e99, 0x4b83, "\x99\x20\x87\xc9\x82\x77\xba\x9d"},
    .is_manifest = true};

static const struct etl_provider classic_context = {
    "DxgKrnl context", .guid = {0xfdf76a97, 0x330d, 0x4993, "\x99\x7e\x9b\x81\x97\x9c\xbd\x40"}};

static bool decode_adapter(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    cursor_skip(&c, event->pointer_size); // The device object.
    gpu_adapter_of(&decoder->trace->gpu_devices, cursor_pointer(&c, event->pointer_size));
    return !c.overrun;
}

static bool decode_node(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint64_t adapter = cursor_pointer(&c, event->pointer_size);
    uint32_t ordinal = cursor_u32(&c);
    uint32_t engine = cursor_u32(&c);
    struct bytes name = cursor_utf16(&c);
    if (c.overrun)
        return false;

    struct gpu_devices *devices = &decoder->trace->gpu_devices;
    uint32_t number = gpu_node_of(devices, gpu_adapter_of(devices, adapter), ordinal, 0);
    if (number == 0)
        return true;
    decoder->text.size = 0;
    text_add_utf16(&decoder->text, name);
    struct gpu_node *node = &devices->nodes.items[number];
    node->engine = MIN(engine, GPU_ENGINE_UNKNOWN);
    node->name = name.size ? pool_intern(&decoder->trace->text, buffer_bytes(&decoder->text)) : 0;
    return true;
}

static bool decode_device(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint32_t pid = (uint32_t)cursor_pointer(&c, event->pointer_size);
    uint64_t adapter = cursor_pointer(&c, event->pointer_size);
    cursor_skip(&c, 4); // The client type.
    uint64_t handle = cursor_pointer(&c, event->pointer_size);
    if (c.overrun)
        return false;

    struct trace *trace = decoder->trace;
    struct gpu_device *device =
        gpu_device_for(&trace->gpu_devices, etl_kind_of(event)->variant, handle);
    device->adapter = gpu_adapter_of(&trace->gpu_devices, adapter);
    if (pid != 0 && device->process == UNKNOWN_PROCESS)
        device->process = tasks_owner(&trace->tasks, LIFE_GOES_ON, event->time, pid);
    return true;
}

static bool decode_context(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint64_t device = cursor_pointer(&c, etl_dxg_handle_size(event));
    uint32_t ordinal = cursor_u32(&c);
    uint32_t affinity = cursor_u32(&c);
    cursor_skip(&c, 24); // The sizes of its buffers, and flags.
    uint64_t handle = cursor_pointer(&c, etl_dxg_handle_size(event));
    if (c.overrun)
        return false;

    struct gpu_devices *devices = &decoder->trace->gpu_devices;
    struct gpu_context *context = gpu_context_for(devices, etl_kind_of(event)->variant, handle);
    if (context->device == 0)
        context->device = gpu_device_of(devices, device);
    context->ordinal = ordinal;
    context->link = affinity ? (uint32_t)__builtin_ctz(affinity) : 0;
    return true;
}

// Packets name the kernel's object for the queue, which is the last field.
static bool decode_hardware_queue(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint64_t context = cursor_pointer(&c, event->pointer_size);
    cursor_skip(&c, event->pointer_size);
    uint64_t handle = cursor_pointer(&c, event->pointer_size);
    if (c.overrun)
        return false;

    struct gpu_devices *devices = &decoder->trace->gpu_devices;
    uint32_t parent = gpu_context_of(devices, context);
    if (parent != 0)
        gpu_context_for(devices, etl_kind_of(event)->variant, handle)->parent = parent;
    return true;
}

// The scheduler's choice of a context reveals its node where no rundown does.
static bool decode_selection(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint64_t adapter = cursor_pointer(&c, event->pointer_size);
    uint64_t handle = cursor_pointer(&c, event->pointer_size);
    uint32_t ordinal = cursor_u32(&c);
    if (c.overrun)
        return false;

    struct gpu_devices *devices = &decoder->trace->gpu_devices;
    uint32_t number = gpu_context_of(devices, handle);
    struct gpu_context *context = &devices->contexts.items[number];
    if (number != 0 && context->node == 0)
        context->node = gpu_node_of(devices, gpu_adapter_of(devices, adapter), ordinal, 0);
    return true;
}

// None of these is a packet, so none counts towards the time that packets cover.
#define KIND(provider, code, newest, decode, life)                                                 \
    {&(provider), code, 0, newest, decode, DATA_GPU, life, .is_rundown = true}

static const struct etl_kind kinds[] = {
    KIND(etl_dxg_kernel, 23, 0, decode_selection, 0),
    KIND(etl_dxg_kernel, 24, 0, decode_adapter, 0),
    KIND(etl_dxg_kernel, 26, 0, decode_adapter, 0),
    KIND(etl_dxg_kernel, 27, 2, decode_device, LIFE_BEGINS),
    KIND(etl_dxg_kernel, 28, 2, decode_device, LIFE_ENDS),
    KIND(etl_dxg_kernel, 29, 2, decode_device, LIFE_GOES_ON),
    KIND(etl_dxg_kernel, 30, 0, decode_context, LIFE_BEGINS),
    KIND(etl_dxg_kernel, 31, 0, decode_context, LIFE_ENDS),
    KIND(etl_dxg_kernel, 32, 0, decode_context, LIFE_GOES_ON),
    KIND(etl_dxg_kernel, 250, 0, decode_node, 0),
    KIND(etl_dxg_kernel, 422, 0, decode_hardware_queue, LIFE_BEGINS),
    KIND(etl_dxg_kernel, 423, 0, decode_hardware_queue, LIFE_ENDS),
    KIND(etl_dxg_kernel, 424, 0, decode_hardware_queue, LIFE_GOES_ON),
    KIND(etl_dxg_kernel, 436, 0, decode_selection, 0),
    KIND(classic_context, 1, UINT8_MAX, decode_context, LIFE_BEGINS),
    KIND(classic_context, 2, UINT8_MAX, decode_context, LIFE_ENDS),
    KIND(classic_context, 3, UINT8_MAX, decode_context, LIFE_GOES_ON),
};

ETL_FAMILY(etl_gpu_device_events, kinds);
