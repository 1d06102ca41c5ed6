#include "trace/gpu/devices.h"

// Far above what any machine has, and small enough for a key.
#define ORDINAL_LIMIT 1024

void gpu_devices_init(struct gpu_devices *devices)
{
    *devices = (struct gpu_devices){0};
    VECTOR_PAD_TO(&devices->adapters, 1);
    VECTOR_PUSH(&devices->nodes, (struct gpu_node){.engine = GPU_ENGINE_UNKNOWN});
    VECTOR_PAD_TO(&devices->devices, 1);
    VECTOR_PAD_TO(&devices->contexts, 1);
}

void gpu_devices_deinit(struct gpu_devices *devices)
{
    VECTOR_FREE(&devices->adapters);
    VECTOR_FREE(&devices->nodes);
    VECTOR_FREE(&devices->devices);
    VECTOR_FREE(&devices->contexts);
    map_deinit(&devices->adapter_of_handle);
    map_deinit(&devices->node_of_place);
    map_deinit(&devices->device_of_handle);
    map_deinit(&devices->context_of_handle);
}

static uint32_t number_of(struct map *numbers, uint64_t handle, size_t next)
{
    return handle ? map_get_or_put(numbers, handle, (uint32_t)next) : 0;
}

uint32_t gpu_adapter_of(struct gpu_devices *devices, uint64_t handle)
{
    uint32_t number = number_of(&devices->adapter_of_handle, handle, devices->adapters.count);
    if (number == devices->adapters.count)
        VECTOR_PUSH(&devices->adapters, (struct gpu_adapter){handle});
    return number;
}

uint32_t gpu_device_of(struct gpu_devices *devices, uint64_t handle)
{
    uint32_t number = number_of(&devices->device_of_handle, handle, devices->devices.count);
    VECTOR_PAD_TO(&devices->devices, number + 1);
    return number;
}

uint32_t gpu_context_of(struct gpu_devices *devices, uint64_t handle)
{
    uint32_t number = number_of(&devices->context_of_handle, handle, devices->contexts.count);
    if (number == devices->contexts.count)
        VECTOR_PUSH(&devices->contexts, (struct gpu_context){.handle = handle});
    return number;
}

uint32_t gpu_context_anew(struct gpu_devices *devices, uint64_t handle)
{
    map_remove(&devices->context_of_handle, handle);
    return gpu_context_of(devices, handle);
}

uint32_t gpu_node_of(struct gpu_devices *devices, uint32_t adapter, uint32_t ordinal, uint32_t link)
{
    if (ordinal >= ORDINAL_LIMIT)
        return 0;
    uint64_t place = map_pair(adapter, link * ORDINAL_LIMIT + ordinal);
    uint32_t number = number_of(&devices->node_of_place, place, devices->nodes.count);
    if (number == devices->nodes.count)
        VECTOR_PUSH(&devices->nodes,
                    (struct gpu_node){adapter, ordinal, link, .engine = GPU_ENGINE_UNKNOWN});
    return number;
}

// An entry keeps its handle after its end, for its last packets, until another is described.
struct gpu_device *gpu_device_for(struct gpu_devices *devices, enum life_event event,
                                  uint64_t handle)
{
    const struct gpu_device *last =
        &devices->devices.items[map_get(&devices->device_of_handle, handle)];
    if (event == LIFE_BEGINS || (last->has_ended && event == LIFE_GOES_ON))
        map_remove(&devices->device_of_handle, handle);
    uint32_t number = gpu_device_of(devices, handle);
    struct gpu_device *device = &devices->devices.items[number];
    device->is_described = true;
    device->has_ended = event == LIFE_ENDS;
    return device;
}

struct gpu_context *gpu_context_for(struct gpu_devices *devices, enum life_event event,
                                    uint64_t handle)
{
    const struct gpu_context *last =
        &devices->contexts.items[map_get(&devices->context_of_handle, handle)];
    if (event == LIFE_BEGINS || (last->has_ended && event == LIFE_GOES_ON))
        map_remove(&devices->context_of_handle, handle);
    uint32_t number = gpu_context_of(devices, handle);
    struct gpu_context *context = &devices->contexts.items[number];
    context->is_described = true;
    context->has_ended = event == LIFE_ENDS;
    return context;
}

static void place_context(struct gpu_devices *devices, struct gpu_context *context)
{
    const struct gpu_device *device = &devices->devices.items[context->device];
    context->process = device->process ? device->process : context->submitter;
    if (!context->is_described || context->parent != 0)
        return;
    uint32_t adapter = device->adapter;
    if (adapter == 0)
        adapter = devices->nodes.items[context->node].adapter;
    if (adapter == 0 && devices->adapters.count == 2)
        adapter = 1;
    context->node = gpu_node_of(devices, adapter, context->ordinal, context->link);
}

void gpu_devices_finish(struct gpu_devices *devices)
{
    devices->devices.items[0] = (struct gpu_device){0};
    devices->contexts.items[0] = (struct gpu_context){0};
    VECTOR_FOR (context, &devices->contexts)
        place_context(devices, context);
    VECTOR_FOR (queue, &devices->contexts) {
        const struct gpu_context *parent = &devices->contexts.items[queue->parent];
        queue->node = parent->node ? parent->node : queue->node;
        queue->process = parent->process ? parent->process : queue->process;
    }
    // Linked GPUs are alike, and only the first is described.
    for (size_t i = 1; i < devices->nodes.count; i++) {
        struct gpu_node node = devices->nodes.items[i];
        uint32_t first = gpu_node_of(devices, node.adapter, node.ordinal, 0);
        devices->nodes.items[i].engine = devices->nodes.items[first].engine;
        devices->nodes.items[i].name = devices->nodes.items[first].name;
    }
}

const char *gpu_engine_name(enum gpu_engine engine)
{
    static const char *const names[GPU_ENGINE_UNKNOWN + 1] = {
        "other",          "3D",   "video decode", "video encode", "video processing",
        "scene assembly", "copy", "overlay",      "crypto",       "video codec",
    };
    return names[engine];
}
