// Adapters, their nodes, and the devices and contexts through which processes use them. Handles are
// reused, so each lifetime is an entry of its own, known by its number here; entry 0 of each list
// stands for the unknown. Feed the events in time order.
//
// An entry is made by the first event that mentions it, and a rundown may describe it only at the
// end. So read nodes and owners after gpu_devices_finish().
#pragma once

#include "trace/tasks.h"

/** DXGK_ENGINE_TYPE, and one more. */
enum gpu_engine {
    GPU_ENGINE_OTHER,
    GPU_ENGINE_3D,
    GPU_ENGINE_VIDEO_DECODE,
    GPU_ENGINE_VIDEO_ENCODE,
    GPU_ENGINE_VIDEO_PROCESSING,
    GPU_ENGINE_SCENE_ASSEMBLY,
    GPU_ENGINE_COPY,
    GPU_ENGINE_OVERLAY,
    GPU_ENGINE_CRYPTO,
    GPU_ENGINE_VIDEO_CODEC,
    GPU_ENGINE_UNKNOWN,
};

/** Reports number adapters from 0, so they show one less than the number here. */
struct gpu_adapter {
    uint64_t handle;
};

/** One engine of an adapter, which runs one packet at a time. */
struct gpu_node {
    uint32_t adapter, ordinal; // The adapter may be unknown.
    uint32_t link;             // Which of several linked GPUs behind the adapter; nearly always 0.
    uint32_t name;             // The driver's, in the trace's text; 0 if not known.
    enum gpu_engine engine;
};

struct gpu_device {
    uint32_t adapter, process;
    bool is_described, has_ended;
};

/** A context, or one of its hardware-scheduled queues, which has its node and owner. */
struct gpu_context {
    uint64_t handle;
    uint32_t node, process; // Either may stay unknown.
    uint32_t device;
    uint32_t parent;        // The context of a hardware-scheduled queue; otherwise 0.
    uint32_t ordinal, link; // Of its node, if it is described.
    uint32_t submitter;     // The process that queued its work; the kernel only if no other did.
    bool is_described, has_ended;
};

struct gpu_devices {
    VECTOR(struct gpu_adapter) adapters;
    VECTOR(struct gpu_node) nodes;
    VECTOR(struct gpu_device) devices;
    VECTOR(struct gpu_context) contexts;
    struct map adapter_of_handle, node_of_place, device_of_handle, context_of_handle;
};

void gpu_devices_init(struct gpu_devices *devices);
void gpu_devices_deinit(struct gpu_devices *devices);

/** These give the entry that now has a handle, which is added if there is none. 0 for a null one.
 */
uint32_t gpu_adapter_of(struct gpu_devices *devices, uint64_t handle);
uint32_t gpu_device_of(struct gpu_devices *devices, uint64_t handle);
uint32_t gpu_context_of(struct gpu_devices *devices, uint64_t handle);

/** Gives a handle to a new context. */
uint32_t gpu_context_anew(struct gpu_devices *devices, uint64_t handle);

uint32_t gpu_node_of(struct gpu_devices *devices, uint32_t adapter, uint32_t ordinal,
                     uint32_t link);

/** The entry to which `event` happened, for the caller to describe. */
struct gpu_device *gpu_device_for(struct gpu_devices *devices, enum life_event event,
                                  uint64_t handle);
struct gpu_context *gpu_context_for(struct gpu_devices *devices, enum life_event event,
                                    uint64_t handle);

/** Gives each context the best node and owner that the trace reveals. Call it after the last event.
 */
void gpu_devices_finish(struct gpu_devices *devices);

/** Such as "3D"; NULL if it is not known. */
const char *gpu_engine_name(enum gpu_engine engine);
